"""From profiles to metrics, and from metrics to the summary fields they need."""

import math
from collections.abc import Iterable, Sequence

from cellgauge import registry
from cellgauge.errors import InputError, choices
from cellgauge.registry import Metric

CHALLENGE = "vcc2026"
#: Needs that are met from raw counts; the others are met from the normalised values.
COUNT_NEEDS = frozenset({"count_means", "bulk", "count_de"})
_IMPLIED = {
    "real_de": "de",
    "de": "means",
    "means": "levels",
    "energy": "means",
    "variances": "means",
    "centre": "means",
    "bulk": "count_means",
}


def known_profiles() -> list[str]:
    return list(dict.fromkeys(group for metric in registry.metrics("perturbation").values() for group in metric.groups))


def choose_metrics(profile: str | Sequence[str], skip_metrics: Sequence[str] = ()) -> list[str]:
    """The columns of the profiles, in the registry's order."""
    profiles = [profile] if isinstance(profile, str) else list(profile)
    known = registry.metrics("perturbation")
    for name in profiles:
        if name not in known_profiles():
            raise InputError(f"`profile`: there is no {name!r}. {choices(name, known_profiles())}")
    skippable = [name for metric in known.values() for name in (metric.name, metric.alias) if name]
    for name in skip_metrics:
        if name not in skippable:
            raise InputError(f"`skip_metrics`: there is no metric {name!r}. {choices(name, skippable)}")
    chosen = [
        m.name for m in known.values() if set(m.groups) & set(profiles) and not {m.name, m.alias} & set(skip_metrics)
    ]
    if not chosen:
        raise InputError("`skip_metrics` leaves no metric of the profile. Skip fewer.")
    return chosen


def records(names: Iterable[str]) -> list[Metric]:
    return [registry.metrics("perturbation")[name] for name in names]


def needs_of(names: Iterable[str]) -> list[str]:
    needs = {need for metric in records(names) for need in metric.needs}
    while implied := {_IMPLIED[need] for need in needs & _IMPLIED.keys()} - needs:
        needs |= implied
    return sorted(needs - {"real_de"})


def challenge_metrics(names: Iterable[str]) -> list[str]:
    return [metric.name for metric in records(names) if CHALLENGE in metric.groups]


def baseline_scored(names: Iterable[str]) -> list[str]:
    """The columns of score.csv. The challenge's have a scale of their own, and one with no bound has none."""
    scored = (metric for metric in records(names) if metric.direction and CHALLENGE not in metric.groups)
    return [metric.name for metric in scored if metric.perfect is None or math.isfinite(metric.perfect)]
