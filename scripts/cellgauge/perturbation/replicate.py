"""The top of the 2026 challenge's scale: how well one half of the real cells predicts the other."""

from dataclasses import replace

import numpy as np

from cellgauge.inputs.screen import Screen
from cellgauge.outputs.tables import Table
from cellgauge.perturbation.cells import real_cells
from cellgauge.perturbation.checks import can_split
from cellgauge.perturbation.halves import summarise_halves
from cellgauge.perturbation.profiles import challenge_metrics, needs_of, records
from cellgauge.perturbation.results import defined_mean, evaluate, pair_up
from cellgauge.perturbation.score import PANEL_SIZE
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.summary import Summary

SEEDS = np.random.SeedSequence(0).generate_state(5).tolist()


def replicate(real: Screen, truth: Summary, settings: ScreenSettings) -> Table:
    """Each metric's mean over five splits, as one row, with the number of perturbations."""
    names = challenge_metrics(settings.metrics)
    settings = replace(settings, metrics=names, needs=needs_of(names))
    panel: Table = {PANEL_SIZE: [len(truth.perturbations)]}
    if not can_split(truth.sizes):
        return panel | {name: [np.nan] for name in names}
    splits = []
    for first, second in summarise_halves(real_cells(real, settings), settings, SEEDS):
        pair = replace(pair_up(real, first, second, settings), whole_count_de=truth.take(first.perturbations).count_de)
        splits.append([defined_mean(evaluate(metric, pair)) for metric in records(names)])
    return panel | {name: [defined_mean(values)] for name, values in zip(names, np.transpose(splits), strict=True)}
