"""Settings of the perturbation job. config/README.md describes each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cellgauge.inputs.labels import Label
from cellgauge.inputs.screen import Screen, ScreenSource

BASELINE = "baseline"


@dataclass(frozen=True)
class ScreenSettings:
    pert_col: str = "target_gene"
    control_pert: Label | Sequence[Label] = "non-targeting"
    celltype_col: str | None = None
    #: The context being scored.
    context: str | None = None
    genes: str | None = None
    subset: bool = False
    target_sum: float | None = None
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
    plugins: Sequence[str] = ()
    #: The chosen columns, and the summary fields they need; see `profiles`.
    metrics: Sequence[str] = ()
    needs: Sequence[str] = ()

    @staticmethod
    def with_screens(values: dict[str, Any]) -> tuple["ScreenSettings", dict[str, Screen]]:
        """From a rule's plain dict, which also has a hash of the code, and the files by role."""
        settings = ScreenSettings(**{key: value for key, value in values.items() if key not in ("code", "files")})
        return settings, {role: settings.open(ScreenSource(**file), role) for role, file in values["files"].items()}

    def open(self, source: ScreenSource, role: str) -> Screen:
        return Screen(source, role, self.pert_col, self.control_pert, self.celltype_col)
