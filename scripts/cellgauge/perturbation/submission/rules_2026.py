"""What the 2026 challenge asks of a submission: its panel of perturbations in every context, as raw counts."""

from typing import TYPE_CHECKING

import numpy as np

from cellgauge.errors import InputError, Problems, few
from cellgauge.inputs.screen import Screen
from cellgauge.inputs.text import UserTable, require_same
from cellgauge.perturbation.settings import SubmissionSettings

if TYPE_CHECKING:
    from cellgauge.kernels.blocks import Block

MOST_COUNTS_PER_CELL = 1_000_000
#: The challenge's scoring machine holds no more.
MOST_STORED_VALUES = 4_750_000_000
#: A value further than this from a whole number is no count.
ROUNDING = 1e-6
NOT_COUNTS = "and a 2026 submission holds whole counts. Give counts, from a `layer` or `raw` if need be."


def check_metadata(prediction: Screen, settings: SubmissionSettings, problems: Problems) -> None:
    """Add every fault that the labels, and a glance at the values, can show."""
    name = prediction.name
    if prediction.controls:
        n_controls = int((prediction.labels.only(prediction.controls).codes >= 0).sum())
        problems.add(f"{name}: it has {n_controls:,} control cells, and a 2026 submission has none. Drop them.")
    if prediction.source.input_type not in (None, "counts") or not prediction.seems_counts():
        problems.add(f"{name}: its values are fractional or logged, {NOT_COUNTS}")
    if prediction.context_labels is None:
        problems.add(f"{name}: a 2026 submission gives each cell's context. Set `celltype_col`.")
        return
    if n_unplaced := int(((prediction.labels.codes >= 0) & (prediction.context_labels.codes < 0)).sum()):
        problems.add(f"{name}: {n_unplaced:,} cells have no context in {prediction.celltype_col!r}. Fill or drop them.")
    contexts = [*map(str, prediction.contexts)]
    with problems.collect():
        fix = "Predict exactly those of the challenge's controls."
        require_same("contexts", settings.submission_contexts or contexts, "the challenge", contexts, name, fix)
    for context in contexts:
        with problems.collect():
            _check_context(prediction, context, settings)


class CountCheck:
    """This checks each block of a submission's values on its way to the archive, so that they are read once."""

    def __init__(self, prediction: Screen, rows: np.ndarray) -> None:
        self._prediction, self._rows = prediction, rows
        self._totals, self._n_stored = np.zeros(len(rows)), np.zeros(len(rows), np.int64)

    def __call__(self, span: slice, block: Block) -> Block:
        """Refuse a block that does not hold counts, or else return it."""
        from cellgauge.kernels.sparse_loops import row_sums

        name = self._prediction.matrix.name
        if block.data.min(initial=0) < 0:
            raise InputError(f"{name}: it has negative values, {NOT_COUNTS}")
        if (block.data - np.trunc(block.data)).max(initial=0) > ROUNDING:
            raise InputError(f"{name}: it has fractional values, {NOT_COUNTS}")
        self._totals[span], self._n_stored[span] = row_sums(block.indptr, block.data), np.diff(block.indptr)
        if (most := self._totals[span].max()) > MOST_COUNTS_PER_CELL:
            row = self._rows[span][self._totals[span].argmax()] + 1
            raise InputError(
                f"{name}: the cell in row {row:,} has {most:,.0f} counts, and at most {MOST_COUNTS_PER_CELL:,} are "
                "allowed. Predict the depth of the controls."
            )
        return block

    def finish(self) -> int:
        """Check what only all blocks together show, and give the number of stored values."""
        labels, name = self._prediction.labels.select(self._rows), self._prediction.name
        totals = np.bincount(labels.codes, self._totals)
        if empty := [label for label, total in zip(labels.names, totals, strict=True) if not total]:
            raise InputError(f"{name}: every count of {few(empty)} is 0, which the challenge refuses. Predict them.")
        if (n_stored := int(self._n_stored.sum())) > MOST_STORED_VALUES:
            raise InputError(
                f"{name}: {n_stored:,} values are stored, and the challenge takes {MOST_STORED_VALUES:,}. "
                "Predict sparser cells."
            )
        return n_stored


def _check_context(prediction: Screen, context: str, settings: SubmissionSettings) -> None:
    groups, where = prediction.groups(context), prediction.where(context)
    wanted, origin = (
        dict.fromkeys(prediction.groups(None).perturbations, settings.submission_cells),
        "its other contexts",
    )
    if origin_path := settings.submission_perturbations:
        wanted, origin = _official(origin_path, context, settings.submission_cells), origin_path
    require_same("perturbations", [*wanted], origin, groups.perturbations, where, "Predict exactly those.")
    sizes = dict(zip(groups.perturbations, np.bincount(groups.codes).tolist(), strict=False))
    if wrong := [label for label, size in sizes.items() if size != wanted[label]]:
        raise InputError(
            f"{where}: {len(wrong):,} perturbation(s) have the wrong number of cells; {wrong[0]!r} has "
            f"{sizes[wrong[0]]:,}, and must have {wanted[wrong[0]]:,}. Predict exactly so many."
        )


def _official(path: str, context: str, usual_cells: int) -> dict[str, int]:
    """Read the challenge's perturbations, with the cells that each must have."""
    table = UserTable(path, "")
    table.load("target_gene", *filter(table.has, ("context", "n_cells")))
    labels = table.labels("target_gene").texts()
    contexts = table.labels("context").texts() if table.has("context") else [context] * len(labels)
    sizes = (
        np.nan_to_num(table.numbers("n_cells"), nan=usual_cells)
        if table.has("n_cells")
        else [usual_cells] * len(labels)
    )
    rows = zip(labels, contexts, sizes, strict=True)
    return {label: int(size) for label, own, size in rows if own == context and label != "non-targeting"}
