"""Compare two summaries, and lay the values out as cell-eval's tables."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cellgauge.errors import InputError
from cellgauge.inputs.screen import Screen
from cellgauge.outputs.atomic import write_text
from cellgauge.outputs.tables import TABLE_FORMAT, read_table, write_table
from cellgauge.perturbation.comparison import Comparison
from cellgauge.perturbation.profiles import CHALLENGE, needs_of, records
from cellgauge.perturbation.settings import CeilingSettings, CompareSettings
from cellgauge.perturbation.summary.record import Summary
from cellgauge.perturbation.targets import Targets
from cellgauge.progress import progress
from cellgauge.registry import Metric

if TYPE_CHECKING:
    from cellgauge.perturbation.summary.halves import Halves

STATISTICS = ("count", "null_count", "mean", "std", "min", "25%", "50%", "75%", "max")
#: What can cause a value to be undefined.
REAL, PREDICTION = "real", "prediction"


@dataclass(frozen=True)
class Results:
    """One model's metrics in one context."""

    #: A row for each perturbation.
    values: pd.DataFrame
    #: A row for each of `STATISTICS`; a ceiling has one row, and no column that names it.
    aggregates: pd.DataFrame
    #: Each undefined value, with the file that causes it and why.
    undefined: pd.DataFrame
    #: What was scored, and how each file was read.
    notes: dict[str, Any]

    def statistic(self, name: str = "mean") -> dict[str, float]:
        """Give one row of the aggregates, by metric. A ceiling has only one, so there `name` is ignored."""
        table = self.aggregates
        row = table.set_index("statistic").loc[name] if "statistic" in table else table.iloc[0]
        return row.to_dict()

    def save(self, paths: Mapping[str, str]) -> None:
        """Write the four files of `paths.result_paths`, the results last."""
        write_table(paths["undefined"], self.undefined)
        notes = json.dumps({"format": TABLE_FORMAT, **self.notes}, indent=2, ensure_ascii=False)
        write_text(paths["notes"], notes + "\n")
        write_table(paths["aggregates"], self.aggregates)
        write_table(paths["results"], self.values)

    @staticmethod
    def load(paths: Mapping[str, str]) -> Results:
        """Read what `save` wrote, in this release or an earlier one."""
        notes = json.loads(Path(paths["notes"]).read_text(encoding="utf-8"))
        if notes.pop("format") > TABLE_FORMAT:
            raise InputError(f"{paths['notes']}: these results are from a later release. Upgrade cellgauge.")
        values = read_table(paths["results"], ["perturbation"])
        aggregates = read_table(paths["aggregates"], [])
        return Results(values, aggregates, read_table(paths["undefined"]), notes)


def compare(
    real: Screen,
    real_summary: Summary,
    predicted: Summary,
    train_summary: Summary | None,
    limited_to: Summary | None,
    settings: CompareSettings,
) -> Results:
    """Compute the chosen metrics of one prediction in one context.

    Parameters
    ----------
    real
        The real file, whose metadata gives the perturbations' target genes.
    real_summary, predicted
        The summaries of the real file, and of a model's prediction or a baseline.
    train_summary
        The training file's summary, if there is one. It sets the centre of the calibrated metrics.
    limited_to
        If given, only this summary's perturbations are scored, so that a baseline meets the same ones as a model.
    settings
        The metrics, and how targets are found.

    Returns
    -------
    Results
        Each perturbation's values, their aggregates, and the reason for each undefined value.
    """
    if limited_to:
        predicted = predicted.take(limited_to.perturbations)
    return _tabulate(pair_up(real, real_summary, predicted, settings, train_summary), settings)


def ceiling(real: Screen, halves: Halves, train_summary: Summary | None, settings: CeilingSettings) -> Results:
    """Score one half against the other, and extrapolate the means to all cells by Spearman and Brown's formula."""
    results = _tabulate(pair_up(real, halves.first, halves.second, settings, train_summary), settings)
    means = [(metric, defined_mean(results.values[metric.name].to_numpy())) for metric in records(settings.metrics)]
    extrapolated = {metric.name: [2 * r / (1 + r) if metric.reliability and r > 0 else np.nan] for metric, r in means}
    return replace(
        results, aggregates=pd.DataFrame(extrapolated), notes=results.notes | {"seed": settings.ceiling_seed}
    )


def pair_up(
    screen: Screen, real: Summary, pred: Summary, settings: CompareSettings, train: Summary | None = None
) -> Comparison:
    """Make what the metrics are given. `screen` is the real file, whose metadata resolves the targets."""
    wanted = "targets" in needs_of(settings.metrics)
    targets = Targets.resolve(screen, pred.perturbations, real.genes, settings) if wanted else None
    real = real.take(pred.perturbations)
    return Comparison(real, pred, targets, train, as_published=settings.as_published, top_genes=settings.top_genes)


def _tabulate(pair: Comparison, settings: CompareSettings) -> Results:
    perturbations, metrics = pair.real.perturbations, records(settings.metrics)
    values, aggregates = {}, {}
    undefined = []
    for metric in progress(metrics, "metrics", len(metrics)):
        values[metric.name], causes = _with_causes(metric, pair)
        undefined += [(perturbations[row], metric.name, *cause) for row, cause in causes.items()]
        at_fault = [row for row, (cause, _) in causes.items() if cause == PREDICTION]
        aggregates[metric.name] = _aggregate(values[metric.name], metric, at_fault)
    notes: dict[str, Any] = {
        "context": settings.context,
        "as_published": settings.as_published,
        "real": pair.real.notes,
        "prediction": pair.pred.notes,
        "n_perturbations": len(perturbations),
        "n_genes": len(pair.real.genes),
    }
    if pair.targets:
        notes["share_of_targets_resolved"] = pair.targets.n_resolved / len(perturbations)
    return Results(
        pd.DataFrame({"perturbation": perturbations} | values),
        pd.DataFrame({"statistic": STATISTICS} | aggregates),
        pd.DataFrame(undefined, columns=["perturbation", "metric", "cause", "reason"]),
        notes,
    )


def _with_causes(metric: Metric, pair: Comparison) -> tuple[np.ndarray, dict[int, tuple[str, str]]]:
    """Compute a metric's values, and for each undefined one the file that causes it and the reason."""
    real_gaps, pred_gaps = _gaps_of_both(metric, pair)
    values = _values_but(real_gaps | pred_gaps, metric, pair)
    if not np.isnan(values).any():
        return values, {}
    # The real data is the cause exactly where a perfect prediction would have no value either.
    real_at_fault = np.isnan(_values_but(real_gaps, metric, replace(pair, pred=pair.real)))
    return values, {
        row: (REAL, real_gaps.get(row, metric.undefined_when))
        if real_at_fault[row]
        else (PREDICTION, pred_gaps.get(row, metric.undefined_when))
        for row in np.flatnonzero(np.isnan(values)).tolist()
    }


def values_of(metric: Metric, pair: Comparison) -> np.ndarray:
    """Compute a metric's values, which are NaN where either summary lacks what it needs."""
    real_gaps, pred_gaps = _gaps_of_both(metric, pair)
    return _values_but(real_gaps | pred_gaps, metric, pair)


def _values_but(gaps: Mapping[int, str], metric: Metric, pair: Comparison) -> np.ndarray:
    values = np.full(len(pair.real.perturbations), np.nan)
    if len(gaps) < len(values):
        values[:] = evaluate(metric, pair)
        values[list(gaps)] = np.nan
    return values


def _gaps_of_both(metric: Metric, pair: Comparison) -> tuple[dict[int, str], dict[int, str]]:
    real_needs = ["de" if need == "real_de" else need for need in metric.needs]
    return _gaps(pair.real, real_needs, metric), _gaps(pair.pred, metric.needs, metric)


def _gaps(summary: Summary, needs: Sequence[str], metric: Metric) -> dict[int, str]:
    """Find the perturbations for which a summary lacks what a metric needs, and say why."""
    for need in needs:
        if need in summary.unavailable:
            return dict.fromkeys(range(len(summary.perturbations)), summary.unavailable[need])
    if "de" in needs and summary.de and summary.notes.get("de") == "precomputed" and not metric.panel_wide:
        return dict.fromkeys(np.flatnonzero(~summary.de.present.any(axis=1)).tolist(), "the DE table has no row for it")
    return {}


def evaluate(metric: Metric, pair: Comparison) -> np.ndarray:
    """Call a metric and give one value for each perturbation. A panel-wide value is repeated for all of them."""
    values = np.asarray(metric.function(pair), dtype=float)
    n = len(pair.real.perturbations)
    if values.shape != (() if metric.panel_wide else (n,)):
        wanted = (
            "one number"
            if metric.panel_wide
            else f"one for each of the {n} perturbations, or register it as `panel_wide`"
        )
        raise InputError(f"metric {metric.name!r} returned values of shape {values.shape}. Return {wanted}.")
    return np.broadcast_to(values, n)


def defined_mean(values: np.ndarray) -> float:
    """Give the mean of the values that are not NaN, or NaN if there are none."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if defined.size else np.nan


def _aggregate(values: np.ndarray, metric: Metric, at_fault: list[int]) -> list[float]:
    """Compute the `STATISTICS` of one metric. `at_fault` has the rows that the prediction left undefined.

    Those count as no skill, or else leaving out the hard perturbations would pay. If the metric states no such value,
    or nothing is defined at all, there is no mean. The challenge's metrics, and those without a direction, skip them.
    """
    n_defined = int(np.count_nonzero(~np.isnan(values)))
    counted = values.copy()
    if at_fault and metric.direction and CHALLENGE not in metric.profiles:
        counted[at_fault] = np.nan if metric.no_skill is None else metric.no_skill
        if metric.no_skill is None or not n_defined:
            counted[:] = np.nan
    mean = defined_mean(counted)
    counted = np.sort(counted[~np.isnan(counted)])
    n = len(counted)
    # A quantile is the nearest value, halves rounding up.
    quantiles = [counted[int(q * (n - 1) + 0.5)] if n else np.nan for q in (0, 0.25, 0.5, 0.75, 1)]
    spread = counted.std(ddof=1) if n > 1 else np.nan
    return [float(n_defined), float(len(values) - n_defined), mean, spread, *quantiles]
