"""Scores from aggregate tables: against the baseline, and on the 2026 challenge's scale."""

from collections.abc import Mapping

import numpy as np

from cellgauge import registry
from cellgauge.errors import InputError, choices, few
from cellgauge.inputs.screen import require_same
from cellgauge.inputs.text import TableSource, UserTable
from cellgauge.outputs.tables import Table, from_rows, numbers
from cellgauge.perturbation.profiles import baseline_scored, challenge_metrics, records

AVERAGE = "avg_score"
PANEL_SIZE = "n_perturbations"
#: The two clipped scores. An undefined value scores the lower bound.
CHALLENGE_BOUNDS = {"expr_mse_unbiased_capped_norm": (0.0, 1.0), "de_wilcoxon_lfc_nmae": (-6.0, np.inf)}

type Values = Mapping[str, float]


def row_of(aggregates: Table, statistic: str = "mean") -> dict[str, float]:
    """From an aggregate table of ours. One with no `statistic` column has a single row."""
    row = list(aggregates["statistic"]).index(statistic) if "statistic" in aggregates else 0
    return {name: float(numbers(column)[row]) for name, column in aggregates.items() if name != "statistic"}


def score_tables(user: TableSource, baseline: TableSource, statistic: str = "mean") -> Table:
    """From two `agg_results` tables as the user supplies them."""
    tables = UserTable(user, "the model's table"), UserTable(baseline, "the baseline's table")
    own, base = (_supplied_row(table, statistic) for table in tables)
    require_same("metrics", list(own), tables[0].name, list(base), tables[1].name, "Run both with the same profile.")
    if not baseline_scored(own):
        raise InputError(
            f"{tables[0].name}: none of its columns is scored this way. For vcc2026, `cellgauge run` writes the score."
        )
    return score(own, base)


def _supplied_row(table: UserTable, statistic: str) -> dict[str, float]:
    table.require("statistic")
    known = {name.casefold(): name for name in registry.metrics("perturbation")}
    if unknown := [name for name in table.columns if name and name.casefold() not in {*known, "statistic"}]:
        raise InputError(
            f"{table.name}: unknown metric(s) {few(unknown)}. Drop them, or load the plugin that registers them."
        )
    names = [name for name in known.values() if table.has(name)]
    rows = [name.casefold() for name in table.load("statistic", *names).labels("statistic").texts()]
    if rows.count(statistic.casefold()) != 1:
        raise InputError(f"{table.name}: it needs exactly one row {statistic!r}. {choices(statistic, rows)}")
    return {name: float(table.numbers(name)[rows.index(statistic.casefold())]) for name in names}


def score(user: Values, baseline: Values) -> Table:
    """The share of the way from the baseline to a perfect value; error metrics first."""
    metrics = sorted(records(baseline_scored(user)), key=lambda metric: metric.direction != "lower")
    u, b = (np.array([values[metric.name] for metric in metrics]) for values in (user, baseline))
    with np.errstate(divide="ignore", invalid="ignore"):
        unclipped = np.where([metric.direction == "lower" for metric in metrics], 1 - u / b, (u - b) / (1 - b))
        floored = np.where(np.isfinite(unclipped), np.maximum(unclipped, 0), 0)
        return {
            "metric": [*(metric.name for metric in metrics), AVERAGE],
            "from_baseline": np.append(floored, floored.mean()),
            "unclipped": np.append(unclipped, unclipped.mean()),
        }


def challenge_score(aggregates: Table, baseline_aggregates: Table, replicate_row: Table) -> Table:
    """The share of the way from the baseline to the replicate."""
    user, baseline, replicate = row_of(aggregates), row_of(baseline_aggregates), row_of(replicate_row)
    first = next(iter(user))
    whole_panel = row_of(aggregates, "count")[first] + row_of(aggregates, "null_count")[first] == replicate[PANEL_SIZE]
    rows = []
    for metric in records(challenge_metrics(user)):
        u, b, r = user[metric.name], baseline[metric.name], replicate[metric.name]
        low, high = CHALLENGE_BOUNDS.get(metric.name, (-np.inf, np.inf))
        if not whole_panel:
            value, note = np.nan, "the replicate is of all perturbations, and the model was scored on a subset"
        elif np.isnan(b) or np.isnan(r):
            value, note = np.nan, f"the {'baseline' if np.isnan(b) else 'replicate'} is undefined"
        elif not (r < b if metric.direction == "lower" else r > b):
            value, note = np.nan, "the replicate is no better than the baseline"
        elif np.isnan(u):
            value, note = low if metric.name in CHALLENGE_BOUNDS else -b / (r - b), "the model's value is undefined"
        else:
            value, note = float(np.clip((u - b) / (r - b), low, high)), ""
        rows.append((metric.name, value, u, b, r, note))
    mean = np.mean([row[1] for row in rows])
    rows.append((AVERAGE, mean, np.nan, np.nan, np.nan, "a metric has no score" if np.isnan(mean) else ""))
    return from_rows(("metric", "score", "value", "baseline", "replicate", "note"), rows)
