"""The metric registry. Profiles, tables, ranking, the report and the docs all read it."""

import importlib
import runpy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cellgauge.errors import InputError

type Job = Literal["embedding", "perturbation"]
type Direction = Literal["higher", "lower"] | None


@dataclass(frozen=True)
class Metric:
    name: str
    job: Job
    function: Callable[[Any], Any]
    description: str
    family: str
    #: Which way is better. None marks a value that is reported but neither scored nor ranked.
    direction: Direction = "higher"
    #: The embedding table, or the perturbation profiles, that hold it.
    groups: tuple[str, ...] = ()
    #: The summary fields it reads; only those of the chosen metrics are computed.
    needs: tuple[str, ...] = ()
    #: What a prediction gets on the leaderboard where it leaves the value undefined. None: the worst value seen.
    no_skill: float | None = None
    #: One value for all perturbations together.
    panel_wide: bool = False
    #: Whether the ceiling extrapolates it from half the cells to all of them.
    reliability: bool = False
    #: False keeps it on the leaderboard but out of the ranking.
    ranked: bool = True
    undefined_when: str = "the metric returned NaN"
    #: A second name for `skip_metrics`, shared by the columns of one metric.
    alias: str | None = None


JOBS: tuple[Job, ...] = ("embedding", "perturbation")
_METRICS: dict[Job, dict[str, Metric]] = {job: {} for job in JOBS}
_PLUGINS_RUN: set[Path] = set()


def register[F: Callable[..., Any]](job: Job, name: str, **record: Any) -> Callable[[F], F]:
    """Decorator that enters a function as a metric; `record` holds the other fields of `Metric`."""

    def enter(function: F) -> F:
        known = _METRICS[job].get(name)
        if known and known.function.__module__.startswith("cellgauge."):
            raise InputError(f"{name!r} is a built-in {job} metric. Give yours another name.")
        record.setdefault("description", " ".join((function.__doc__ or name).split("\n\n")[0].split()))
        _METRICS[job][name] = Metric(name, job, function, **record)
        return function

    return enter


def metrics(job: Job) -> dict[str, Metric]:
    """A job's metrics in column order: the built-in ones, then the user's."""
    importlib.import_module(f"cellgauge.{job}.metrics")
    return _METRICS[job]


def load_plugins(paths: Iterable[str | Path]) -> None:
    """Run the user's Python files, which register further metrics."""
    for path in map(Path, paths):
        if not path.is_file():
            raise InputError(f"{path}: no such plugin file. Correct the path in `plugins`.")
        if path.resolve() not in _PLUGINS_RUN:
            runpy.run_path(str(path))
            _PLUGINS_RUN.add(path.resolve())
