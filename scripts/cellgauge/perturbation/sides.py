"""The summaries of the real file, a prediction and a training file."""

from dataclasses import replace

import numpy as np

from cellgauge.errors import InputError
from cellgauge.inputs.de_table import read_de_table
from cellgauge.inputs.screen import Screen
from cellgauge.kernels.group_sums import group_sizes
from cellgauge.kernels.statistics import ratio
from cellgauge.perturbation.cells import Sample, predicted_cells, predicted_effects, real_cells, training_cells
from cellgauge.perturbation.checks import gene_columns
from cellgauge.perturbation.comparison import required
from cellgauge.perturbation.normalisation import scale_of
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.summarise import summarise
from cellgauge.perturbation.summarise_counts import BULK_TOTAL
from cellgauge.perturbation.summary import DE, Summary

#: What a file with one row per perturbation cannot give.
NEED_CELLS = ("de", "count_de", "energy")
#: Of a training file, in units of the largest real effect.
LARGEST_MEAN_EFFECT = 1.5


def without(settings: ScreenSettings, *needs: str) -> ScreenSettings:
    return replace(settings, needs=[need for need in settings.needs if need not in needs])


def summarise_real(real: Screen, settings: ScreenSettings) -> Summary:
    sample, levels = real_cells(real, settings), list[np.ndarray]()
    if "levels" in settings.needs and not sample.discrete:
        sample = replace(sample, on_levels=levels.append)
    summary = _summarise(real, real, sample, settings, _lack_of_cells(sample))
    return replace(summary, levels=levels[0] if levels else None)


def summarise_prediction(prediction: Screen, real: Screen, truth: Summary, settings: ScreenSettings) -> Summary:
    settings = without(settings, "variances")
    if prediction.source.input_type != "delta":
        sample = predicted_cells(prediction, real, truth.levels, settings)
        return _summarise(prediction, real, sample, settings, _lack_of_cells(sample))
    summary = _summarise(
        prediction, real, predicted_effects(prediction, real, settings), settings, "effects, not cells"
    )
    effects = required(summary.means) * np.log(scale_of(real, real, settings).log_base or np.e)
    control = required(truth.means)[-1]
    return replace(
        summary, means=np.vstack([control + effects, control]), sizes=np.append(summary.sizes, truth.sizes[-1])
    )


def summarise_training(train: Screen, real: Screen, truth: Summary, settings: ScreenSettings) -> Summary:
    """The means alone. The last row is the control's only if the file has controls."""
    settings = without(settings, "variances", "bulk", *NEED_CELLS)
    summary = summarise(training_cells(train, real, truth.levels, settings), settings)
    if not summary.has_controls and not settings.as_published:
        _require_same_origin(train.where(settings.context), summary, truth)
    return summary


def _require_same_origin(name: str, train: Summary, truth: Summary) -> None:
    """Effects against the real controls are effects only if the training cells come from the same line and batch."""
    own, real = (
        side.means if side.means is not None else _logged(required(side.count_means)) for side in (train, truth)
    )
    gap, effects = np.linalg.norm(own.mean(axis=0) - real[-1]), np.linalg.norm(real[:-1] - real[-1], axis=1)
    if gap > LARGEST_MEAN_EFFECT * effects.max():
        raise InputError(
            f"{name}: it has no control cells, and its mean lies far further from the real controls than any real "
            "perturbation, as another cell line's would. Add its own controls, or unset `train`."
        )


def _logged(counts: np.ndarray) -> np.ndarray:
    return np.log1p(BULK_TOTAL * ratio(counts, counts.sum(axis=1, keepdims=True), otherwise=0.0))


def _lack_of_cells(sample: Sample) -> str | None:
    return "one row per perturbation" if group_sizes(sample.groups)[:-1].max() == 1 else None


def _summarise(screen: Screen, real: Screen, sample: Sample, settings: ScreenSettings, no_cells: str | None) -> Summary:
    """`no_cells` is the reason why the rows cannot be tested. A DE table that the user supplied stands in for ours."""
    supplied = screen.source.de is not None and "de" in settings.needs
    unavailable = {need: no_cells for need in NEED_CELLS if no_cells and not (need == "de" and supplied)}
    if not supplied:
        return replace(summarise(sample, without(settings, *unavailable)), unavailable=unavailable)
    genes = [screen.genes[column] for column in gene_columns(screen, real, settings)]
    change, _, fdr = read_de_table(screen, settings.celltype_col, settings.context, sample.perturbations, genes)
    summary = summarise(sample, without(settings, "de", *unavailable))
    return replace(summary, de=DE(change, fdr), unavailable=unavailable, notes=summary.notes | {"de": "precomputed"})
