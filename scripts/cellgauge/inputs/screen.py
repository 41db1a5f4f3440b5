"""A screen's metadata: its genes, groups and contexts, and whether two screens can be compared."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cellgauge.errors import InputError, Problems, choices
from cellgauge.inputs.composite import SEPARATOR, Columns, Composite, column_names, joined_name
from cellgauge.inputs.labels import MISSING_SPELLINGS, Label, Labels
from cellgauge.inputs.limits import require_within
from cellgauge.inputs.screen_source import ScreenSource
from cellgauge.inputs.text import require_same

if TYPE_CHECKING:
    from cellgauge.inputs.scale import Scale
    from cellgauge.kernels.blocks import RowBlocks


@dataclass(frozen=True)
class Groups:
    """This holds the labelled cells of one context, grouped by perturbation."""

    rows: np.ndarray
    #: Each row's position in `perturbations`; the controls come after the last.
    codes: np.ndarray
    perturbations: list[str]
    #: The groups, control included, in the order of the column's categories.
    category_order: list[int]
    n_unlabelled: int

    @property
    def has_controls(self) -> bool:
        """Tell whether the context has any control cells."""
        return len(self.perturbations) in self.category_order

    @property
    def one_row_each(self) -> bool:
        """Tell whether each perturbation is a single row, such as its mean."""
        return int((self.codes < len(self.perturbations)).sum()) == len(self.perturbations)


class Screen:
    """This opens a perturbation screen and checks its genes, labels and contexts. The values are read on demand.

    Parameters
    ----------
    source
        The files, with the place and the stated scale of their values.
    role
        What messages call an AnnData, which has no file name.
    pert_col
        The column of obs that holds each cell's perturbation, or several whose values are joined.
    control_pert
        The label, or labels, of the control cells. With several columns, a value of one of them will do.
    celltype_col
        The column or columns of each cell's context, or None if there are no contexts.
    keep_labels
        Labels that are real although they spell a missing value, such as "NA".
    control_within
        The column or columns of each cell's stratum, within which controls are matched. A file may lack them.
    ignore_labels
        Perturbations whose cells are left out.
    """

    #: Only the copy that `with_scale` gives has one.
    scale: Scale

    def __init__(
        self,
        source: ScreenSource,
        role: str,
        pert_col: Columns,
        control_pert: Label | Sequence[Label],
        celltype_col: Columns | None,
        keep_labels: Sequence[Label] = (),
        control_within: Columns | None = None,
        ignore_labels: Sequence[Label] = (),
    ) -> None:
        self.source = source
        self.pert_col, self.pert_columns = joined_name(pert_col), column_names(pert_col)
        self.celltype_col = joined_name(celltype_col) if celltype_col else None
        self.control_within = control_within
        self._wanted = [control_pert] if isinstance(control_pert, str | int | float) else list(control_pert)
        self._groups: dict[str | None, Groups] = {}
        #: What its own labels have become, where they are spelt otherwise in the real file.
        self.spellings: Mapping[str, str] = {}
        label_columns = [name for own in (pert_col, celltype_col, control_within) for name in column_names(own or ())]
        self.file = file = source.open(role, pert_col, label_columns)
        self.name = file.name
        problems = Problems()
        #: The genes' names as the file has them. In `genes` a repeated one is numbered.
        self.stored_genes: list[str] = []
        with problems.collect():
            self.matrix = file.matrix("layers", None, "layer")
            require_within("genes", self.matrix.shape[1], self.name)
            self.stored_genes = file.names("var")
            if len(self.stored_genes) != self.matrix.shape[1]:
                raise InputError(f"{self.matrix.name} does not have one column for each gene. Write the file again.")
        self.genes = _made_unique(self.stored_genes)
        with problems.collect():
            # The fly has a gene called nan, and some screens call their controls None.
            kept = [*keep_labels, *MISSING_SPELLINGS.intersection(self.genes)]
            self._composite = Composite.read(file, pert_col, "pert_col", kept, self._wanted)
            #: By each of `ignore_labels`, the labels that it leaves out.
            self.ignored = {wanted: self._composite.find(wanted) for wanted in ignore_labels}
            left_out, labels = {name for names in self.ignored.values() for name in names}, self._composite.labels
            self.labels = labels.only([name for name in labels.names if name not in left_out]) if left_out else labels
            require_within("perturbations", len(self.labels.names), self.name)
        with problems.collect():
            #: Each cell's context, and its stratum. None without the setting, or for strata without the columns.
            self.context_labels = self.strata = None
            if celltype_col:
                self.context_labels = Composite.read(file, celltype_col, "celltype_col", keep_labels).labels
            if control_within and all(name in file.keys["obs"] for name in column_names(control_within)):
                self.strata = Composite.read(file, control_within, "control_within", keep_labels).labels
        problems.raise_any()
        self.controls = [*dict.fromkeys(name for wanted in self._wanted for name in self._composite.find(wanted))]

    def values_of(self, label: str) -> tuple[str, ...]:
        """Give the values that a perturbation's label was joined from. Another file's is split from its end."""
        return self._composite.values.get(label) or tuple(label.rsplit(SEPARATOR, len(self._composite.columns) - 1))

    def relabelled(self, spellings: Mapping[str, str]) -> Screen:
        """Return a copy of the screen in which these labels are spelt anew. An empty spelling leaves one out."""
        screen = copy.copy(self)
        names = [spellings.get(name, name) for name in self.labels.names]
        screen.labels, screen.spellings, screen._groups = (
            Labels.from_categories(self.labels.codes, names),
            spellings,
            {},
        )
        return screen

    def with_scale(self, scale: Scale) -> Screen:
        """Return a copy of the screen that carries the scale detected from its values."""
        scaled = copy.copy(self)
        scaled.scale = scale
        return scaled

    @cached_property
    def blocks(self) -> RowBlocks:
        """Return the stored values in blocks of rows. A compressed or CSC file is unpacked only once."""
        return self.matrix.blocks()

    @cached_property
    def contexts(self) -> list[str | None]:
        """List the contexts that have labelled cells. Without `celltype_col`, None is the only one."""
        contexts = self.context_labels
        return [*sorted(contexts.select(self.labels.codes >= 0).names)] if contexts else [None]

    @property
    def holds_means(self) -> bool:
        """Tell whether each perturbation is a single row in every context."""
        return all(self.groups(context).one_row_each for context in self.contexts)

    def where(self, context: str | None) -> str:
        """Name the file, and the context if there is one, for a message."""
        return self.name if context is None else f"{self.name}, context {context!r}"

    def seems_counts(self) -> bool:
        """Guess whether the file holds counts, from its stated scale or else from a few of its values.

        The guess is for planning only. `detect_scale` later checks the whole file.
        """
        if stated := self.source.input_type or self.file.stated_scale().baseline:
            return stated == "counts"
        samples = self.matrix.glances()
        with np.errstate(invalid="ignore"):  # infinite values are reported when the whole file is read
            return not any((np.abs(values - np.rint(values)) > 1e-3).any() for values in map(np.float64, samples))

    def groups(self, context: str | None) -> Groups:
        """Return the labelled cells of a context, grouped by perturbation."""
        if context not in self._groups:
            self._groups[context] = self._find_groups(context)
        return self._groups[context]

    def groups_or_all(self, context: str | None) -> Groups:
        """As `groups`, but a context that the file lacks stands for all of its cells."""
        return self.groups(context if context in self.contexts else None)

    def _find_groups(self, context: str | None) -> Groups:
        inside = placed = np.ones(self.file.n_cells, bool)
        if self.context_labels and context is not None:
            inside = self.context_labels.only([context]).codes == 0
            placed = self.context_labels.codes >= 0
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
        """Raise an InputError unless every label in `control_pert` occurs in the file."""
        for wanted in self._wanted:
            if not self._composite.find(wanted):
                raise InputError(
                    f"{self.name}: no cell has the control label {str(wanted)!r} in column {self.pert_col!r}. "
                    f"Correct `control_pert`. {choices(str(wanted), self.labels.names)}"
                )

    def require_ignored_labels(self) -> None:
        """Raise an InputError if `ignore_labels` has a control, or a label that the file lacks."""
        for wanted, names in self.ignored.items():
            if {*names} & {*self.controls}:
                raise InputError(f"{self.name}: {str(wanted)!r} is the control. Take it out of `ignore_labels`.")
            if not names and str(wanted) not in MISSING_SPELLINGS:
                raise InputError(
                    f"{self.name}: no cell has the label {str(wanted)!r}. "
                    f"Correct `ignore_labels`. {choices(str(wanted), self.labels.names)}"
                )

    def require_usable(self, context: str | None, controls: bool) -> None:
        """Raise an InputError if a context has no perturbed cells, or no controls when `controls` asks for them."""
        groups = self.groups(context)
        if controls and not groups.has_controls:
            raise InputError(f"{self.where(context)}: it has no control cells. Add some, or drop that context.")
        if not groups.perturbations:
            raise InputError(f"{self.where(context)}: it has no perturbed cells. Check `pert_col` and `celltype_col`.")

    def gene_columns(
        self, genes: Sequence[str], origin: str, allow_extra: bool, fix: str, own_names: Sequence[str] | None = None
    ) -> np.ndarray:
        """Find the column of each of `genes` in this screen. It is an error if one is missing.

        Parameters
        ----------
        genes
            The genes to look for.
        origin
            Where they come from, for the error message.
        allow_extra
            Whether the screen may have other genes too.
        fix
            The advice that ends the error message.
        own_names
            Names to use in place of this file's gene names.

        Returns
        -------
        np.ndarray
            One column number for each of `genes`.
        """
        require_same("genes", genes, origin, own_names or self.genes, self.name, fix, allow_extra)
        return Labels(np.arange(len(genes)), list(genes)).only(own_names or self.genes).codes


def _made_unique(names: list[str]) -> list[str]:
    """Number the repeats of a name as anndata's `var_names_make_unique` does: A, A-1, A-2."""
    taken, repeats, unique = set(names), Counter[str](), []
    for name in names:
        numbered = name
        while repeats[name] and (numbered := f"{name}-{repeats[name]}") in taken:
            repeats[name] += 1
        repeats[name] += 1
        taken.add(numbered)
        unique.append(numbered)
    return unique
