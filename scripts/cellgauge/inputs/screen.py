"""A screen's metadata: its genes, groups and contexts, and whether two screens can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cellgauge.errors import InputError, Problems, choices, few
from cellgauge.inputs.annotated import Source, open_annotated
from cellgauge.inputs.labels import Label, Labels
from cellgauge.inputs.limits import require_within
from cellgauge.inputs.text import TableSource, require_unique

#: Keys in `uns` that mark a baseline written by us, and give its scale: its values need not look like either.
BASELINE_MARKS: dict[Literal["counts", "lognorm"], str] = {
    "counts": "cellgauge_baseline_counts",
    "lognorm": "cellgauge_baseline_lognorm",
}


@dataclass(frozen=True)
class ScreenSource:
    path: Source
    layer: str | None = None
    input_type: Literal["counts", "lognorm"] | None = None
    #: A precomputed DE table.
    de: TableSource | None = None


@dataclass(frozen=True)
class Groups:
    """The labelled cells of one context."""

    rows: np.ndarray
    #: Each row's position in `perturbations`; the controls come after the last.
    codes: np.ndarray
    perturbations: list[str]
    #: The groups, control included, in the order of the column's categories.
    category_order: list[int]
    n_unlabelled: int

    @property
    def has_controls(self) -> bool:
        return len(self.perturbations) in self.category_order


class Screen:
    def __init__(
        self,
        source: ScreenSource,
        role: str,
        pert_col: str,
        control_pert: Label | Sequence[Label],
        celltype_col: str | None,
    ) -> None:
        self.source = source
        self.file = file = open_annotated(source.path, role)
        self.name = file.name
        problems = Problems()
        with problems.collect():
            self.matrix = file.matrix("layers", source.layer, "layer")
            require_within("genes", self.matrix.shape[1], self.name)
            self.genes = file.names("var")
            if len(self.genes) != self.matrix.shape[1]:
                raise InputError(f"{self.matrix.name} does not have one column for each gene. Write the file again.")
            require_unique(self.genes, self.name, "genes")
        with problems.collect():
            self.labels = file.column(pert_col, "pert_col")
            require_within("perturbations", len(self.labels.names), self.name)
        with problems.collect():
            self._contexts = file.column(celltype_col, "celltype_col") if celltype_col else None
        problems.raise_any()
        self._pert_col = pert_col
        self._wanted = [control_pert] if isinstance(control_pert, str | int | float) else list(control_pert)
        self.controls = [name for wanted in self._wanted if (name := self.labels.find(wanted)) is not None]

    @property
    def contexts(self) -> list[str | None]:
        """The contexts with labelled cells; without `celltype_col`, None is the only one."""
        return [*sorted(self._contexts.select(self.labels.codes >= 0).names)] if self._contexts else [None]

    def where(self, context: str | None) -> str:
        return self.name if context is None else f"{self.name}, context {context!r}"

    def groups(self, context: str | None) -> Groups:
        inside = placed = np.ones(self.file.n_cells, bool)
        if self._contexts and context is not None:
            inside, placed = self._contexts.only([context]).codes == 0, self._contexts.codes >= 0
        rows = np.flatnonzero(inside & (self.labels.codes >= 0))
        labels = self.labels.select(rows)
        perturbations = sorted(set(labels.names) - set(self.controls))
        place = {name: i for i, name in enumerate(perturbations)}
        places = [place.get(name, len(perturbations)) for name in labels.names]
        n_unlabelled = int((inside | ~placed).sum()) - len(rows)
        return Groups(
            rows, np.array(places, np.int32)[labels.codes], perturbations, [*dict.fromkeys(places)], n_unlabelled
        )

    def require_control_labels(self) -> None:
        for wanted in self._wanted:
            if self.labels.find(wanted) is None:
                raise InputError(
                    f"{self.name}: no cell has the control label {str(wanted)!r} in column {self._pert_col!r}. "
                    f"Correct `control_pert`. {choices(str(wanted), self.labels.names)}"
                )

    def require_usable(self, context: str | None, controls: bool) -> None:
        groups = self.groups(context)
        if controls and not groups.has_controls:
            raise InputError(f"{self.where(context)}: it has no control cells. Add some, or drop that context.")
        if not groups.perturbations:
            raise InputError(f"{self.where(context)}: it has no perturbed cells. Check `pert_col` and `celltype_col`.")

    def gene_columns(self, genes: Sequence[str], origin: str, allow_extra: bool, fix: str) -> np.ndarray:
        """The column of each of `genes`, which come from `origin`."""
        require_same("genes", genes, origin, self.genes, self.name, fix, allow_extra)
        return Labels(np.arange(len(genes)), list(genes)).only(self.genes).codes


def require_same(
    what: str, wanted: Sequence[str], origin: str, found: Sequence[str], file: str, fix: str, allow_extra: bool = False
) -> None:
    wanted_set, found_set = set(wanted), set(found)
    missing = [name for name in wanted if name not in found_set]
    extra = [] if allow_extra else [name for name in found if name not in wanted_set]
    faults = [
        f"{len(names):,} {kind} ({few(names)})" for kind, names in (("missing", missing), ("extra", extra)) if names
    ]
    if faults:
        raise InputError(f"{file}: its {what} differ from those of {origin}: {' and '.join(faults)}. {fix}")
