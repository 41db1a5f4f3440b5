"""A file's cells for one context: on the real file's scale and in its gene order, as blocks that load on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from cellgauge.errors import InputError
from cellgauge.inputs.screen import Screen
from cellgauge.kernels.blocks import RowBlocks
from cellgauge.perturbation.checks import shared_perturbations
from cellgauge.perturbation.genes import embedding_columns, gene_columns, scored_genes
from cellgauge.perturbation.needs import need_counts, require_room
from cellgauge.perturbation.scale.normalisation import (
    matching_normalisation,
    real_normalisation,
    require_whole_counts,
    usable_blocks,
)
from cellgauge.perturbation.scale.refusal import needs_checking, require_one_scale, require_one_scale_in_all_files
from cellgauge.perturbation.settings import PredictionSettings, SummarySettings
from cellgauge.perturbation.strata import strata_of

MOST_COUNTS_PER_CELL = 1e6


@dataclass(frozen=True)
class Cells:
    """One layer of a file's cells, with the group that each cell belongs to."""

    blocks: RowBlocks
    #: Each cell's perturbation; the controls come after the last.
    groups: np.ndarray
    #: Each cell's total over the genes that it is normalised over; of raw counts only.
    totals: np.ndarray | None = None
    #: Each cell's stratum, if controls are matched.
    strata: np.ndarray | None = None

    def take(self, rows: np.ndarray, groups: np.ndarray) -> Cells:
        """Keep these rows, and put them in these groups."""
        totals, strata = (None if values is None else values[rows] for values in (self.totals, self.strata))
        return Cells(self.blocks.take(rows), groups.astype(np.int32), totals, strata)

    def controls(self, group: int) -> Cells:
        """Keep the control cells alone, and number their group `group`."""
        rows = np.flatnonzero(self.groups == self.groups.max())
        return self.take(rows, np.full(len(rows), group))

    def with_controls_of(self, real: Cells, n_perturbations: int) -> Cells:
        """Keep the perturbed cells, and follow them with the controls of `real` in place of any that they had."""
        rows = np.flatnonzero(self.groups < n_perturbations)
        perturbed = self.take(rows, self.groups[rows])
        controls = real.controls(n_perturbations)
        totals, strata = (
            None if first is None or second is None else np.append(first, second)
            for first, second in ((perturbed.totals, controls.totals), (perturbed.strata, controls.strata))
        )
        groups = np.append(perturbed.groups, controls.groups)
        return Cells(RowBlocks.stacked([perturbed.blocks, controls.blocks]), groups, totals, strata)


@dataclass(frozen=True)
class Sample:
    """The same cells in the layers that the chosen metrics need: `values`, raw `counts`, and the `embedding` entry."""

    name: str
    perturbations: list[str]
    genes: list[str]
    layers: dict[str, Cells]
    notes: dict[str, Any] = field(default_factory=dict)
    #: The groups in the order of the column's categories, which splits follow.
    category_order: Sequence[int] = ()
    #: It is called with `Levels.shares` of the values once they are read, before the slow steps.
    on_levels: Callable[[np.ndarray], None] | None = None
    #: How high each scored gene is in the real file, by which `Levels` chooses its genes.
    expression: np.ndarray = field(default_factory=lambda: np.zeros(0))
    #: The real cells' principal components. The real sample has none, as they are fitted to it.
    axes: np.ndarray | None = None

    @property
    def groups(self) -> np.ndarray:
        """Each cell's place in `perturbations`; the controls come after the last."""
        return (self.layers.get("values") or self.layers["counts"]).groups

    @property
    def discrete(self) -> bool:
        """Whether `values` are counts, left as they are."""
        return self.notes["scale"] == "counts" and self.notes["target_sum"] is None


def real_cells(real: Screen, settings: SummarySettings) -> Sample:
    """Prepare the real file's cells of one context, which must have controls."""
    real.require_control_labels()
    real.require_usable(settings.context, controls=True)
    return _load(real, real, settings, real.groups(settings.context).perturbations)


def training_cells(train: Screen, real: Screen, real_levels: np.ndarray | None, settings: SummarySettings) -> Sample:
    """Prepare a training file's cells of one context, on the real file's scale. It need not have controls."""
    train.require_usable(settings.context, controls=False)
    return _load(train, real, settings, train.groups(settings.context).perturbations, real_levels, training=True)


def predicted_cells(
    prediction: Screen, real: Screen, real_levels: np.ndarray | None, settings: PredictionSettings
) -> Sample:
    """Prepare a prediction's cells of one context, on the real file's scale.

    The layer of raw counts always takes the real controls. The other layers take them if the prediction has none.
    """
    perturbations = shared_perturbations(prediction, real, settings.context, settings.subset)
    sample = _load(prediction, real, settings, perturbations, real_levels)
    borrowed = [layer for layer in sample.layers if layer == "counts" or not prediction.controls]
    if not borrowed:
        return sample
    real_sample = real_cells(real, settings)
    layers = {
        layer: sample.layers[layer].with_controls_of(real_sample.layers[layer], len(perturbations))
        for layer in borrowed
    }
    notes = sample.notes | {"controls": "own" if prediction.controls else "real"}
    return replace(sample, layers=sample.layers | layers, notes=notes)


def predicted_effects(prediction: Screen, real: Screen, settings: PredictionSettings) -> Sample:
    """Prepare a prediction that holds effects: its perturbations' rows as they are, of either sign.

    Control rows are left out, as the control has no effect by definition.
    """
    perturbations = shared_perturbations(prediction, real, settings.context, settings.subset)
    rows, groups = _scored_rows(prediction, settings.context, perturbations)
    perturbed = groups < len(perturbations)
    blocks = prediction.blocks.take(rows[perturbed])
    cells = Cells(blocks.take_columns(np.array(gene_columns(prediction, real, settings))), groups[perturbed])
    n_unlabelled = prediction.groups(settings.context).n_unlabelled
    notes = {"scale": "effects", "target_sum": None, "unlabelled_cells": n_unlabelled, "controls": "real"}
    name = prediction.where(settings.context)
    return Sample(name, perturbations, scored_genes(real, settings), {"values": cells}, notes)


def _scored_rows(screen: Screen, context: str | None, perturbations: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Give the rows of these perturbations and of the controls, and the group of each."""
    labelled = screen.groups(context)
    place = {name: i for i, name in enumerate(perturbations)}
    group_of_code = [place.get(name, -1) for name in labelled.perturbations] + [len(place)]
    groups = np.array(group_of_code, np.int32)[labelled.codes]
    return labelled.rows[groups >= 0], groups[groups >= 0]


def _load(
    screen: Screen,
    real: Screen,
    settings: SummarySettings,
    perturbations: list[str],
    real_levels: np.ndarray | None = None,
    training: bool = False,
) -> Sample:
    """Prepare the layers that the metrics need. With `real_levels`, a doubtful scale is checked as they are read."""
    columns = np.array(gene_columns(screen, real, settings))
    labelled = screen.groups(settings.context)
    rows, groups = _scored_rows(screen, settings.context, perturbations)
    n_values = screen.matrix.stored_values * len(rows) // screen.file.n_cells
    require_room(screen.where(settings.context), len(perturbations), len(columns), settings.needs, n_values=n_values)
    require_one_scale_in_all_files(screen, settings)
    blocks = usable_blocks(screen).take(rows).take_columns(columns)
    scale = screen.scale
    totals = scale.totals[rows]

    layers = {}
    target_sum = None
    on_levels = None
    if need_counts(settings.needs):
        if not scale.counts or totals.max() > MOST_COUNTS_PER_CELL:
            cause = f"a cell has {totals.max():,.0f} counts" if scale.counts else "it holds log1p values"
            raise InputError(
                f"{screen.matrix.name}: {cause}, and profile vcc2026 needs raw counts, at most 1,000,000 to a cell. "
                "Give counts, from a `layer` or `raw` if need be."
            )
        if not training:
            require_whole_counts(screen, real, settings)
        layers["counts"] = Cells(blocks, groups, totals)
    if "means" in settings.needs or not layers:
        if screen is real:
            normalisation = real_normalisation(real, settings)
        else:
            normalisation = matching_normalisation(screen, real, settings, training)
            if real_levels is not None and needs_checking(screen, normalisation, real, settings):
                on_levels = partial(require_one_scale, screen, normalisation, real, real_levels, settings)
        layers["values"] = Cells(
            normalisation.apply(blocks, rows), groups, strata=strata_of(screen, real, settings.context, rows, training)
        )
        target_sum = normalisation.target
    if "embedding" in settings.needs and settings.embed_key:
        embedded = screen.file.matrix("obsm", settings.embed_key, "embed_key").blocks().take(rows)
        dimensions = np.array(embedding_columns(screen, real, settings.embed_key))
        layers["embedding"] = Cells(embedded.take_columns(dimensions), groups)
    notes = {
        "scale": "counts" if scale.counts else "log1p",
        "target_sum": target_sum,
        "unlabelled_cells": labelled.n_unlabelled,
    }
    if scale.log_base not in (None, np.e):
        notes["log_base"] = scale.log_base
    if settings.renormalise:
        notes["normalised_over_genes"] = len(real.genes) - len(settings.unshared_genes)
    name = screen.where(settings.context)
    genes = scored_genes(real, settings)
    expression = real.scale.expression[gene_columns(real, real, settings)]
    return Sample(name, perturbations, genes, layers, notes, labelled.category_order, on_levels, expression)
