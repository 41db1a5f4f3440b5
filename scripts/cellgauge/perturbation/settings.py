"""Settings of the perturbation job. config/README.md describes each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cellgauge.inputs.labels import Label
from cellgauge.inputs.screen import Screen, ScreenSource

BASELINE = "baseline"
#: `renormalise`, where the user has not set it and the predictions call for it.
AS_NEEDED = "as needed"


@dataclass(frozen=True)
class ScreenSettings:
    pert_col: str = "target_gene"
    control_pert: Label | Sequence[Label] = "non-targeting"
    celltype_col: str | None = None
    keep_labels: Sequence[Label] = ()
    #: The context being scored.
    context: str | None = None
    genes: str | None = None
    subset: bool = False
    target_sum: float | None = None
    renormalise: bool | str = False
    #: With `renormalise`, the real file's genes that a prediction lacks, which no total counts.
    unshared_genes: Sequence[str] = ()
    allow_discrete: bool = False
    clip_negative: bool = False
    epsilon: float = 0.0
    cpm_filter: float | None = None
    embed_key: str | None = None
    target_gene_map: str | Mapping[str, str | Sequence[str]] | None = None
    gene_col: str | None = None
    ceiling_seed: int = 0
    as_published: bool = False
    device: str = "cpu"
    gpu_de: bool = False
    plugins: Sequence[str] = ()
    #: The chosen columns, and the summary fields they need; see `profiles`.
    metrics: Sequence[str] = ()
    needs: Sequence[str] = ()

    def open(self, source: ScreenSource, role: str) -> Screen:
        return Screen(source, role, self.pert_col, self.control_pert, self.celltype_col, self.keep_labels)
