"""The metric registry. Profiles, tables, ranking, the report and the docs all read it."""

import importlib
import os
import runpy
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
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
    #: What a value counts as where the prediction leaves it undefined. None: on a leaderboard, the worst value seen.
    no_skill: float | None = None
    #: The best possible value, toward which the score against the baseline runs. None: 0 for an error, else 1.
    perfect: float | None = None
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
#: Those of the plugins in use, which hold for one call and its thread.
_PLUGIN_METRICS: ContextVar[dict[Job, dict[str, Metric]] | None] = ContextVar("plugin metrics", default=None)
#: runpy stands in for a module in `sys.modules` while it runs a file.
_plugin_lock = threading.RLock()


def register[F: Callable[..., Any]](job: Job, name: str, **record: Any) -> Callable[[F], F]:
    """Decorator that enters a function as a metric; `record` holds the other fields of `Metric`."""

    def enter(function: F) -> F:
        known = _METRICS[job].get(name)
        if known and known.function.__module__.startswith("cellgauge."):
            raise InputError(f"{name!r} is a built-in {job} metric. Give yours another name.")
        record.setdefault("description", " ".join((function.__doc__ or name).split("\n\n")[0].split()))
        built_in = function.__module__.startswith("cellgauge.")
        home = _METRICS if built_in else _PLUGIN_METRICS.get() or _METRICS
        home[job][name] = Metric(name, job, function, **record)
        return function

    return enter


def metrics(job: Job) -> dict[str, Metric]:
    """A job's metrics in column order: the built-in ones, then the user's."""
    importlib.import_module(f"cellgauge.{job}.metrics")
    plugins = _PLUGIN_METRICS.get()
    return _METRICS[job] | (plugins[job] if plugins else {})


class Plugins:
    """The metrics that the user's Python files register, as those files are now."""

    def __init__(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        self._metrics: dict[Job, dict[str, Metric]] = {job: {} for job in JOBS}
        for path in map(Path, paths):
            if not path.is_file():
                raise InputError(f"{path}: no such plugin file. Correct the path in `plugins`.")
            with self.in_use(), _plugin_lock:
                runpy.run_path(str(path))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _PLUGIN_METRICS.set(self._metrics)
        try:
            yield
        finally:
            _PLUGIN_METRICS.reset(token)


def use_plugins(paths: Iterable[str | os.PathLike[str]]) -> AbstractContextManager[None]:
    """Run the user's Python files. Their metrics are known within the block, and only there."""
    return Plugins(paths).in_use()
