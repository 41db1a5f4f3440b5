"""A file's cells for one context: on the real file's scale and in its gene order, as blocks that load on demand."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cellgauge.errors import InputError
from cellgauge.inputs.scale import Scale, clipped, judge_scale
from cellgauge.inputs.screen import BASELINE_MARKS, Screen
from cellgauge.kernels.blocks import Block, RowBlocks
from cellgauge.kernels.sparse_loops import log_normalise
from cellgauge.perturbation.checks import gene_columns, scored_genes, shared_perturbations
from cellgauge.perturbation.footprint import require_room
from cellgauge.perturbation.settings import ScreenSettings

#: Needs that are met from raw counts; the others are met from the normalised values.
COUNT_NEEDS = frozenset({"count_means", "bulk", "count_de"})
MOST_COUNTS_PER_CELL = 1e6
SCALE_TOLERANCE = 1.5


@dataclass(frozen=True)
class Cells:
    blocks: RowBlocks
    #: Each cell's perturbation; the controls come after the last.
    groups: np.ndarray
    #: Each cell's total over all of its file's genes; of raw counts only.
    totals: np.ndarray | None = None

    def take(self, rows: np.ndarray, groups: np.ndarray) -> "Cells":
        return Cells(
            self.blocks.take(rows), groups.astype(np.int32), None if self.totals is None else self.totals[rows]
        )

    def controls(self, group: int) -> "Cells":
        """The control cells alone, as `group`."""
        rows = np.flatnonzero(self.groups == self.groups.max())
        return self.take(rows, np.full(len(rows), group))

    def with_controls_of(self, real: "Cells", n_perturbations: int) -> "Cells":
        rows = np.flatnonzero(self.groups < n_perturbations)
        own, controls = self.take(rows, self.groups[rows]), real.controls(n_perturbations)
        totals = None if own.totals is None or controls.totals is None else np.append(own.totals, controls.totals)
        return Cells(own.blocks.followed_by(controls.blocks), np.append(own.groups, controls.groups), totals)


@dataclass(frozen=True)
class Sample:
    """The same cells in the forms that the chosen metrics need: `values`, raw `counts`, and the `embedding` entry."""

    name: str
    perturbations: list[str]
    genes: list[str]
    forms: dict[str, Cells]
    notes: dict[str, Any] = field(default_factory=dict)
    #: The groups in the order of the column's categories, which splits follow.
    category_order: Sequence[int] = ()

    @property
    def groups(self) -> np.ndarray:
        return (self.forms.get("values") or self.forms["counts"]).groups

    @property
    def discrete(self) -> bool:
        """Whether `values` are counts, left as they are."""
        return self.notes["scale"] == "counts" and self.notes["target_sum"] is None


def real_cells(real: Screen, settings: ScreenSettings) -> Sample:
    real.require_control_labels()
    real.require_usable(settings.context, controls=True)
    return _load(real, real, settings, real.groups(settings.context).perturbations, None)


def training_cells(train: Screen, real: Screen, real_notes: dict[str, Any], settings: ScreenSettings) -> Sample:
    train.require_usable(settings.context, controls=False)
    return _load(train, real, settings, train.groups(settings.context).perturbations, real_notes)


def predicted_cells(prediction: Screen, real: Screen, real_notes: dict[str, Any], settings: ScreenSettings) -> Sample:
    """The real controls stand in for the raw counts' always, and for the others if the prediction has none."""
    perturbations = shared_perturbations(prediction, real, settings.context, settings.subset)
    sample = _load(prediction, real, settings, perturbations, real_notes)
    borrowed = [form for form in sample.forms if form == "counts" or not prediction.controls]
    if not borrowed:
        return sample
    truth = real_cells(real, settings)
    forms = {form: sample.forms[form].with_controls_of(truth.forms[form], len(perturbations)) for form in borrowed}
    notes = sample.notes | {"controls": "own" if prediction.controls else "real"}
    return replace(sample, forms=sample.forms | forms, notes=notes)


def judged_blocks(screen: Screen, clip_negative: bool) -> tuple[RowBlocks, Scale]:
    blocks = screen.matrix.blocks()
    marked = next((scale for scale, mark in BASELINE_MARKS.items() if mark in screen.file.keys["uns"]), None)
    scale = judge_scale(blocks, screen.matrix.name, screen.source.input_type or marked, clip_negative, bool(marked))
    return blocks.map(clipped) if clip_negative else blocks, scale


def normalised(counts: RowBlocks, totals: np.ndarray, target_sum: float) -> RowBlocks:
    """In float32, as scanpy does: other arithmetic breaks other ties, and moves p-values."""
    sizes = np.where(totals > 0, totals.astype(np.float32) / np.float32(target_sum), np.float32(1))

    def normalise(span: slice, block: Block) -> Block:
        return block.with_data(log_normalise(block.indptr, block.data.astype(np.float32, copy=False), sizes[span]))

    return counts.map(normalise)


def _load(
    screen: Screen, real: Screen, settings: ScreenSettings, perturbations: list[str], real_notes: dict[str, Any] | None
) -> Sample:
    columns, found = np.array(gene_columns(screen, real, settings)), screen.groups(settings.context)
    place = {name: i for i, name in enumerate(perturbations)}
    groups = np.array([place.get(name, -1) for name in found.perturbations] + [len(place)], np.int32)[found.codes]
    rows, groups = found.rows[groups >= 0], groups[groups >= 0]
    n_values = screen.matrix.stored_values * len(rows) // screen.file.n_cells
    require_room(screen.where(settings.context), len(perturbations), len(columns), settings.needs, n_values=n_values)
    blocks, scale = judged_blocks(screen, settings.clip_negative)
    blocks, totals = blocks.take(rows).take_columns(columns), scale.totals[rows]

    forms, target_sum = {}, None
    if set(settings.needs) & COUNT_NEEDS:
        if not scale.counts or totals.max() > MOST_COUNTS_PER_CELL:
            cause = f"a cell has {totals.max():,.0f} counts" if scale.counts else "it holds log1p values"
            raise InputError(
                f"{screen.matrix.name}: {cause}, and profile vcc2026 needs raw counts, at most 1,000,000 to a cell. "
                "Give counts, from a `layer` if need be."
            )
        forms["counts"] = Cells(blocks, groups, totals)
    if "means" in settings.needs or not forms:
        controls = rows[groups == len(place)] if found.has_controls else rows
        target_sum = _target_sum(screen, scale, found.rows, controls, real_notes, settings)
        forms["values"] = Cells(
            normalised(blocks, totals, target_sum) if scale.counts and target_sum else blocks, groups
        )
    if "embedding" in settings.needs and settings.embed_key:
        forms["embedding"] = Cells(
            screen.file.matrix("obsm", settings.embed_key, "embed_key").blocks().take(rows), groups
        )
    notes = {
        "scale": "counts" if scale.counts else "log1p",
        "target_sum": target_sum,
        "unlabelled_cells": found.n_unlabelled,
    }
    return Sample(
        screen.where(settings.context), perturbations, scored_genes(real, settings), forms, notes, found.category_order
    )


def _target_sum(
    screen: Screen,
    scale: Scale,
    rows: np.ndarray,
    controls: np.ndarray,
    real_notes: dict[str, Any] | None,
    settings: ScreenSettings,
) -> float | None:
    """The total that counts are scaled to, or that logged values are taken to have. None leaves counts alone."""
    if settings.allow_discrete and real_notes and scale.counts != (real_notes["scale"] == "counts"):
        raise InputError(
            f"{screen.name}: it and the real file differ in scale, counts against log1p, which `allow_discrete` "
            "would compare as they are. Unset `allow_discrete`."
        )
    if settings.allow_discrete and scale.counts:
        return None
    if real_notes is None or (settings.as_published and scale.counts and screen.controls):
        return settings.target_sum or scale.median_total(rows)
    target = float(real_notes["target_sum"])
    checked = not scale.counts and screen.source.input_type is None
    own = scale.shared_total(controls) if checked else None
    if own and not 1 / SCALE_TOLERANCE <= own / target <= SCALE_TOLERANCE:
        fix = (
            f"Set `target_sum: {own:.0f}`"
            if real_notes["scale"] == "counts"
            else "Normalise both files to one `target_sum`"
        )
        raise InputError(
            f"{screen.where(settings.context)}: its cells were normalised to a total of {own:,.0f}, "
            f"and the real file's to {target:,.0f}, so the scales differ. "
            f"{fix}, or state this file's `input_type` to skip the check."
        )
    return target
