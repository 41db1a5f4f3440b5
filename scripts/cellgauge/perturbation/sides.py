"""The summaries of the real file, a prediction and a training file."""

from dataclasses import replace

from cellgauge.inputs.de_table import read_de_table
from cellgauge.inputs.screen import Screen
from cellgauge.kernels.group_sums import group_sizes
from cellgauge.perturbation.cells import Sample, predicted_cells, real_cells, training_cells
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.summarise import summarise
from cellgauge.perturbation.summary import DE, Summary

#: What a prediction with one row per perturbation cannot give.
NEED_CELLS = ("de", "count_de", "energy")


def without(settings: ScreenSettings, *needs: str) -> ScreenSettings:
    return replace(settings, needs=[need for need in settings.needs if need not in needs])


def summarise_real(real: Screen, settings: ScreenSettings) -> Summary:
    return _with_supplied_de(real, real_cells(real, settings), settings)


def summarise_prediction(prediction: Screen, real: Screen, truth: Summary, settings: ScreenSettings) -> Summary:
    sample = predicted_cells(prediction, real, truth.notes, settings)
    single_rows = group_sizes(sample.groups)[:-1].max() == 1
    lacking = [need for need in NEED_CELLS if single_rows and not (need == "de" and prediction.source.de is not None)]
    summary = _with_supplied_de(prediction, sample, without(settings, "variances", *lacking))
    return replace(summary, unavailable=dict.fromkeys(lacking, "one row per perturbation"))


def summarise_training(train: Screen, real: Screen, truth: Summary, settings: ScreenSettings) -> Summary:
    """The means alone. The last row is the control's only if the file has controls."""
    settings = without(settings, "variances", "bulk", *NEED_CELLS)
    return summarise(training_cells(train, real, truth.notes, settings), settings)


def _with_supplied_de(screen: Screen, sample: Sample, settings: ScreenSettings) -> Summary:
    if screen.source.de is None or "de" not in settings.needs:
        return summarise(sample, settings)
    change, _, fdr = read_de_table(screen, settings.celltype_col, settings.context, sample.perturbations, sample.genes)
    summary = summarise(sample, without(settings, "de"))
    return replace(summary, de=DE(change, fdr), notes=summary.notes | {"de": "precomputed"})
