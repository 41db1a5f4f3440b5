"""The perturbation leaderboard: one row for each data set, context, model and metric."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cellgauge import registry
from cellgauge.outputs.tables import numbers, read_table
from cellgauge.perturbation.results import PREDICTION
from cellgauge.perturbation.score import row_of
from cellgauge.perturbation.settings import BASELINE
from cellgauge.registry import Metric
from cellgauge.report.finished import Entry, Finished, read_notes
from cellgauge.report.ranking import metric_ranks, places
from cellgauge.report.uncertainty import holm, mean_interval, signed_rank_p

COLUMNS = [
    *("dataset", "context", "panel", "model", "rank", "mean_rank", "metric", "direction"),
    *("mean", "ci_low", "ci_high", "n_perturbations", "n_no_skill", "baseline", "baseline_kind", "ceiling"),
    *("diff_vs_baseline", "p_vs_baseline", "best_model", "diff_vs_best", "p_vs_best", "note"),
]
PANEL_WIDE = "one value for the whole panel, so it has no interval and no test"


@dataclass(frozen=True)
class Model:
    #: perturbations × metrics
    values: pd.DataFrame
    undefined: pd.DataFrame
    notes: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def read(entry: Entry) -> "Model":
        table = read_table(entry["tables"]["results"])
        perturbations = table.pop("perturbation")
        values = pd.DataFrame({name: numbers(cells) for name, cells in table.items()}, perturbations)
        return Model(
            values, pd.DataFrame(read_table(entry["tables"]["undefined"])), read_notes(entry["tables"]["notes"])
        )

    def at_fault(self, metric: str) -> np.ndarray:
        """The perturbations whose value is undefined because of the prediction."""
        own = self.undefined[(self.undefined.metric == metric) & (self.undefined.cause == PREDICTION)]
        return self.values.index.isin(own.perturbation)


@dataclass
class Panel:
    """Models scored on the same perturbations of one context: only these are ranked against each other."""

    dataset: str
    context: str
    number: int = 1
    models: dict[str, Model] = field(default_factory=dict)
    ceiling: dict[str, float] = field(default_factory=dict)
    note: str = ""

    @property
    def metrics(self) -> list[Metric]:
        return [registry.metrics("perturbation")[name] for name in next(iter(self.models.values())).values]

    @property
    def baseline_kind(self) -> str:
        return self.models[BASELINE].notes.get("prediction", {}).get("baseline", "") if BASELINE in self.models else ""

    def filled(self, metric: Metric) -> tuple[pd.DataFrame, pd.DataFrame]:
        """perturbations × models, with no-skill values where a prediction left a gap; and where that was."""
        values = pd.DataFrame({name: model.values[metric.name] for name, model in self.models.items()})
        gaps = pd.DataFrame({name: model.at_fault(metric.name) for name, model in self.models.items()}, values.index)
        if not metric.direction:
            return values, gaps & False
        worst = values.min(axis=None) if metric.direction == "higher" else values.max(axis=None)
        return values.mask(gaps, worst if metric.no_skill is None else metric.no_skill), gaps


def read_panels(run: Finished) -> list[Panel]:
    by_context: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in run.entries:
        by_context[entry["dataset"], entry["context"]].append(entry)
    panels = []
    for key, entries in by_context.items():
        found: dict[tuple[str, ...], Panel] = defaultdict(lambda key=key: Panel(*key))  # type: ignore[misc]
        for entry in entries:
            if entry["kind"] in ("model", "subset_baseline"):
                model = Model.read(entry)
                found[tuple(model.values.index)].models[entry["model"] if entry["kind"] == "model" else BASELINE] = (
                    model
                )
        for entry in entries:
            if entry["kind"] == "ceiling":
                dropped = read_notes(entry["tables"]["notes"])["real"]["dropped_perturbations"]
                whole = tuple(sorted([*read_table(entry["tables"]["results"])["perturbation"], *dropped]))
                if whole in found:
                    found[whole].ceiling = row_of(read_table(entry["tables"]["aggregates"]))
        kept = [
            found[names]
            for names in sorted(found, key=len, reverse=True)
            if list(found[names].models) != [BASELINE] or len(found) == 1
        ]
        for number, panel in enumerate(kept, 1):
            panel.number = number
            panel.note = "ranked only against the models scored on the same perturbations" * (len(kept) > 1)
        panels += kept
    return panels


def perturbation_board(run: Finished, panels: list[Panel]) -> pd.DataFrame:
    gaps = [
        {key: entry[key] for key in ("dataset", "context", "model")} | {"note": "did not finish"}
        for entry in run.gaps
        if entry["kind"] == "model"
    ]
    return pd.DataFrame([*(row for panel in panels for row in panel_rows(panel)), *gaps], columns=COLUMNS)


def panel_rows(panel: Panel) -> list[dict[str, Any]]:
    """Best model first."""
    rows = {metric.name: _metric_rows(panel, metric) for metric in panel.metrics}
    means = pd.DataFrame({name: {model: row["mean"] for model, row in own.items()} for name, own in rows.items()})
    mean_rank = metric_ranks(means, "perturbation").mean(axis=1) * (1 if len(means) > 1 else np.nan)
    rank = places(mean_rank)
    shared = {
        "dataset": panel.dataset,
        "context": panel.context,
        "panel": panel.number,
        "baseline_kind": panel.baseline_kind,
    }
    return [
        shared | {"model": model, "rank": rank[model], "mean_rank": mean_rank[model]} | own[model]
        for model in rank.sort_values(kind="stable").index
        for own in rows.values()
    ]


def _metric_rows(panel: Panel, metric: Metric) -> dict[str, dict[str, Any]]:
    values, gaps = panel.filled(metric)
    means = values.mean()
    contenders = means.drop(BASELINE, errors="ignore").dropna() if metric.direction else means[:0]
    best = None if contenders.empty else contenders.idxmax() if metric.direction == "higher" else contenders.idxmin()
    rivals = {"baseline": BASELINE if BASELINE in values and metric.direction else None, "best": best}
    differences = {
        (model, rival): (values[model] - values[rival]).dropna().to_numpy()
        for model in values
        for rival in rivals.values()
        if rival is not None and rival != model
    }
    tests = {
        frozenset(pair): signed_rank_p(own) for pair, own in differences.items() if len(own) and not metric.panel_wide
    }
    adjusted = dict(zip(tests, holm(list(tests.values())), strict=True))

    rows = {}
    for model in values:
        own = values[model].dropna().to_numpy()
        low, high = (np.nan, np.nan) if metric.panel_wide else mean_interval(own)
        undefined = panel.models[model].undefined
        reasons = undefined[undefined.metric == metric.name].groupby(["cause", "reason"]).size()
        notes = [
            f"{count} undefined because of the {cause.replace('real', 'real data')}: {why}"
            for (cause, why), count in reasons.items()
        ]
        rows[model] = {
            "metric": metric.name,
            "direction": metric.direction,
            "mean": means[model],
            "ci_low": low,
            "ci_high": high,
            "n_perturbations": len(own),
            "n_no_skill": int(gaps[model].sum()),
            "baseline": means.get(BASELINE, np.nan),
            "ceiling": panel.ceiling.get(metric.name, np.nan),
            "best_model": best,
            "note": "; ".join(filter(None, [PANEL_WIDE * metric.panel_wide, *notes, panel.note])),
        }
        for role, rival in rivals.items():
            if len(gap := differences.get((model, rival), np.array([]))):
                rows[model] |= {
                    f"diff_vs_{role}": gap.mean(),
                    f"p_vs_{role}": adjusted.get(frozenset((model, rival)), np.nan),
                }
    return rows
