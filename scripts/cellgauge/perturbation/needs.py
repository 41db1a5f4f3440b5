"""What a perturbation metric may ask for, and all that follows from each: the one place where that is written."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from cellgauge.inputs.limits import require_memory
from cellgauge.kernels.gpu import CUPY, RAPIDS
from cellgauge.kernels.spool import MEMORY_BYTES

#: Splits of the cells share one read and one sort while their summaries fit in this.
BYTES_PER_PASS = 2**30
#: The reasons why a summary cannot meet the needs that take cells.
ONE_ROW_EACH, EFFECTS, MEANS_ONLY = "one row per perturbation", "effects, not cells", "it predicts means only"
WITHOUT_CELLS = (ONE_ROW_EACH, EFFECTS, MEANS_ONLY)


@dataclass(frozen=True)
class Need:
    """Something that a metric reads: a field of `Summary`, or one that `Comparison` derives."""

    #: Another need without which it cannot be met.
    implies: str | None = None
    #: False for one that the comparison works out, and that so changes no summary.
    in_summary: bool = True
    #: Met from raw counts. The others are met from the normalised values.
    counts: bool = False
    #: It takes cells, so a file with one row for each perturbation cannot meet it.
    cells: bool = False
    #: Whether the summary of a training file has it too.
    of_training: bool = True
    #: It is undefined unless some perturbation names a gene.
    named_targets: bool = False
    #: The library with which a GPU can meet it. RAPIDS is no faster than the CPU, so it is used only with `gpu_de`.
    gpu_library: str | None = None
    #: What the name of its DE table starts with, if it has one.
    de_table: str | None = None
    #: Memory for each perturbation × gene, while the summary is made and while it is compared.
    bytes_per_entry: int = 0
    #: Whether the cells are copied "by gene", "by group" or "sampled".
    copy: str | None = None


NEEDS = {
    "means": Need(bytes_per_entry=16),
    "variances": Need("means", of_training=False, bytes_per_entry=24),
    # The prediction's variances too, which a file of means does not have.
    "cell_variances": Need("variances", in_summary=False, cells=True),
    "projected": Need("means", cells=True, of_training=False, copy="sampled"),
    "de": Need(
        "means", cells=True, of_training=False, gpu_library=RAPIDS, de_table="", bytes_per_entry=56, copy="by gene"
    ),
    # The real file's test alone, which a prediction without cells leaves defined.
    "real_de": Need("de", in_summary=False),
    "energy": Need("means", cells=True, of_training=False, gpu_library=CUPY, copy="by group"),
    "embedding": Need(),
    "centre": Need("means", in_summary=False),
    "targets": Need(in_summary=False),
    "count_means": Need(counts=True, bytes_per_entry=8),
    "bulk": Need("count_means", counts=True, of_training=False, named_targets=True, bytes_per_entry=24),
    "count_de": Need(
        counts=True,
        cells=True,
        of_training=False,
        named_targets=True,
        gpu_library=RAPIDS,
        de_table="vcc2026_",
        bytes_per_entry=64,
        copy="by gene",
    ),
}


def with_implied(needs: Iterable[str]) -> list[str]:
    """These needs and all that they imply, sorted."""
    found = set(needs)
    while implied := {NEEDS[need].implies or need for need in found} - found:
        found |= implied
    return sorted(found)


def need_counts(needs: Iterable[str]) -> bool:
    """Whether any of these needs is met from raw counts."""
    return any(NEEDS[need].counts for need in needs)


def need_cells(needs: Iterable[str]) -> bool:
    """Whether any of these needs is beyond mean profiles of the normalised values."""
    return any(NEEDS[need].cells or NEEDS[need].counts for need in needs)


def needs_on_gpu(needs: Iterable[str], device: str, gpu_de: bool) -> list[str]:
    """Those of the needs that these settings send to the GPU."""
    libraries = [CUPY, *([RAPIDS] if gpu_de else [])] if device == "gpu" else []
    return [need for need in needs if NEEDS[need].gpu_library in libraries]


def summary_bytes(n_perturbations: int, n_genes: int, needs: Collection[str]) -> int:
    """The memory of one summary's arrays."""
    return (n_perturbations + 1) * n_genes * sum(NEEDS[need].bytes_per_entry for need in needs)


def rearranged_bytes(n_values: int, needs: Collection[str], bytes_per_value: int = 8) -> int:
    """The memory of the copies by gene and by group, as far as they stay out of the scratch file."""
    return len({NEEDS[need].copy for need in needs} - {None}) * min(n_values * bytes_per_value, MEMORY_BYTES)


def require_room(
    name: str, n_perturbations: int, n_genes: int, needs: Collection[str], n_summaries: int = 1, n_values: int = 0
) -> None:
    """Refuse at once if the summaries of the file `name` cannot fit in this process's memory."""
    step = f"a summary of {n_perturbations:,} perturbations × {n_genes:,} genes"
    needed = n_summaries * summary_bytes(n_perturbations, n_genes, needs) + rearranged_bytes(n_values, needs)
    require_memory(needed, name, step, "restrict `genes`, or choose a smaller profile")
