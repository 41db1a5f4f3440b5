"""How much memory the arrays of a summary take: for refusing early, and for asking a scheduler."""

from collections.abc import Collection

from cellgauge.inputs.limits import require_memory
from cellgauge.kernels.spool import MEMORY_BYTES

#: Splits share one read and one sort while their summaries fit in this.
BYTES_PER_PASS = 2**30
#: Bytes for each perturbation × gene, while the summary is made and while it is compared.
BYTES_PER_ENTRY = {"means": 16, "variances": 24, "de": 56, "count_means": 8, "bulk": 24, "count_de": 64}


def summary_bytes(n_perturbations: int, n_genes: int, needs: Collection[str]) -> int:
    return (n_perturbations + 1) * n_genes * sum(BYTES_PER_ENTRY.get(need, 0) for need in needs)


def rearranged_bytes(n_values: int, needs: Collection[str], bytes_per_value: int = 8) -> int:
    """The copies by gene and by group, as far as they stay in memory."""
    by_gene = max(bytes_per_value * ("de" in needs), 12 * ("count_de" in needs))
    return sum(min(n_values * each, MEMORY_BYTES) for each in (by_gene, bytes_per_value * ("energy" in needs)))


def require_room(
    name: str, n_perturbations: int, n_genes: int, needs: Collection[str], n_summaries: int = 1, n_values: int = 0
) -> None:
    step = f"a summary of {n_perturbations:,} perturbations × {n_genes:,} genes"
    needed = n_summaries * summary_bytes(n_perturbations, n_genes, needs) + rearranged_bytes(n_values, needs)
    require_memory(needed, name, step, "restrict `genes`, or choose a smaller profile")
