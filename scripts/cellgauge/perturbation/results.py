"""Compare two summaries, and lay the values out as cell-eval's tables."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cellgauge import registry
from cellgauge.errors import InputError
from cellgauge.inputs.screen import Screen
from cellgauge.outputs.atomic import PathLike, write_text
from cellgauge.outputs.tables import TABLE_FORMAT, Table, from_rows, write_table
from cellgauge.perturbation.comparison import Comparison
from cellgauge.perturbation.profiles import needs_of, records
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.summary import Summary
from cellgauge.perturbation.targets import Targets
from cellgauge.progress import progress
from cellgauge.registry import Metric

STATISTICS = ("count", "null_count", "mean", "std", "min", "25%", "50%", "75%", "max")
REAL, PREDICTION = "real", "prediction"


@dataclass(frozen=True)
class Results:
    values: Table
    aggregates: Table
    #: Each undefined value, with the side that causes it and why.
    undefined: Table
    notes: dict[str, Any]

    def write(self, paths: Mapping[str, PathLike]) -> None:
        write_table(paths["undefined"], self.undefined)
        write_text(
            paths["notes"], json.dumps({"format": TABLE_FORMAT, **self.notes}, indent=2, ensure_ascii=False) + "\n"
        )
        write_table(paths["aggregates"], self.aggregates)
        write_table(paths["results"], self.values)


def result_paths(start: str, ceiling: bool = False, basename: str | None = None) -> dict[str, str]:
    """`start` is a folder with its slash, then the context's prefix."""
    kind = "ceiling_" if ceiling else ""
    basename = basename or f"{kind}results.csv"
    stem = basename.removesuffix(".csv").removesuffix("results")
    stem += "" if not stem or stem.endswith("_") else "_"
    return {
        "results": f"{start}{basename}",
        "aggregates": f"{start}agg_{basename}",
        "undefined": f"{start}{stem}undefined.csv",
        "notes": f"{start}{stem}notes.json",
    }


def pair_up(
    screen: Screen, real: Summary, pred: Summary, settings: ScreenSettings, train: Summary | None = None
) -> Comparison:
    """`screen` is the real file, whose metadata resolves the targets."""
    registry.load_plugins(settings.plugins)
    wanted = "targets" in needs_of(settings.metrics)
    targets = Targets.resolve(screen, pred.perturbations, real.genes, settings) if wanted else None
    return Comparison(real.take(pred.perturbations), pred, targets, train)


def compare(pair: Comparison, settings: ScreenSettings) -> Results:
    perturbations, metrics = pair.real.perturbations, records(settings.metrics)
    perfect = replace(pair, pred=pair.real)
    values, undefined = {}, []
    for metric in progress(metrics, "metrics", len(metrics)):
        lacking = next((pair.pred.unavailable[need] for need in metric.needs if need in pair.pred.unavailable), None)
        values[metric.name] = own = np.full(len(perturbations), np.nan) if lacking else evaluate(metric, pair)
        if np.isnan(own).any():
            # The real data is the cause exactly where a perfect prediction would have no value either.
            hopeless = np.isnan(evaluate(metric, perfect))
            for row in np.flatnonzero(np.isnan(own)):
                cause = (
                    (REAL, metric.undefined_when) if hopeless[row] else (PREDICTION, lacking or metric.undefined_when)
                )
                undefined.append((perturbations[row], metric.name, *cause))
    notes: dict[str, Any] = {
        "context": settings.context,
        "as_published": settings.as_published,
        "real": pair.real.notes,
        "prediction": pair.pred.notes,
    }
    notes |= {"n_perturbations": len(perturbations), "n_genes": len(pair.real.genes)}
    if pair.targets:
        notes["share_of_targets_resolved"] = pair.targets.n_resolved / len(perturbations)
    return Results(
        {"perturbation": perturbations} | values,
        {"statistic": STATISTICS} | {name: _aggregate(column) for name, column in values.items()},
        from_rows(("perturbation", "metric", "cause", "reason"), undefined),
        notes,
    )


def ceiling(halves: Comparison, settings: ScreenSettings) -> Results:
    """The halves' results; their means are extrapolated to all the cells by Spearman and Brown's formula."""
    results = compare(halves, settings)
    means = [(metric, defined_mean(results.values[metric.name])) for metric in records(settings.metrics)]
    extrapolated = {metric.name: [2 * r / (1 + r) if metric.reliability and r > 0 else np.nan] for metric, r in means}
    return replace(results, aggregates=extrapolated, notes=results.notes | {"seed": settings.ceiling_seed})


def evaluate(metric: Metric, pair: Comparison) -> np.ndarray:
    values, n = np.asarray(metric.function(pair), dtype=float), len(pair.real.perturbations)
    if values.shape != (() if metric.panel_wide else (n,)):
        wanted = (
            "one number"
            if metric.panel_wide
            else f"one for each of the {n} perturbations, or register it as `panel_wide`"
        )
        raise InputError(f"metric {metric.name!r} returned values of shape {values.shape}. Return {wanted}.")
    return np.broadcast_to(values, n)


def defined_mean(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if defined.size else np.nan


def _aggregate(values: np.ndarray) -> list[float]:
    defined = np.sort(values[~np.isnan(values)])
    n = len(defined)
    # A quantile is the nearest value, halves rounding up.
    quantiles = [defined[int(q * (n - 1) + 0.5)] if n else np.nan for q in (0, 0.25, 0.5, 0.75, 1)]
    return [
        float(n),
        float(len(values) - n),
        defined_mean(values),
        defined.std(ddof=1) if n > 1 else np.nan,
        *quantiles,
    ]
