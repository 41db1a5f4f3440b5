"""Add metrics to the registry, and list it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from cellgauge import registry
from cellgauge.errors import InputError, choices
from cellgauge.outputs.tables import Table, from_rows
from cellgauge.registry import Direction

if TYPE_CHECKING:
    import pandas as pd

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PERTURBATION_NEEDS = (
    "means",
    "variances",
    "de",
    "energy",
    "embedding",
    "centre",
    "targets",
    "count_means",
    "bulk",
    "count_de",
)


def register_perturbation_metric(
    name: str,
    *,
    needs: Sequence[str] = ("means",),
    profiles: Sequence[str] = ("full",),
    direction: Direction = "higher",
    no_skill: float | None = None,
    perfect: float | None = None,
    panel_wide: bool = False,
    **record: Any,
) -> Decorator:
    """Decorate a function from a `Comparison` to one value for each perturbation. Its docstring describes it.

    `no_skill` is what a value counts as where the prediction leaves it undefined. `perfect` is the best possible value,
    if that is not 0 for an error and 1 otherwise; an infinite one keeps the metric out of `score.csv`.
    """
    needs, profiles = ((own,) if isinstance(own, str) else tuple(own) for own in (needs, profiles))
    for need in needs:
        _require(name, "needs", need, PERTURBATION_NEEDS)
    record |= {"needs": needs, "groups": profiles, "no_skill": no_skill, "perfect": perfect, "panel_wide": panel_wide}
    return _register("perturbation", name, direction, record)


def register_embedding_metric(
    name: str, *, group: str = "bio", direction: Direction = "higher", **record: Any
) -> Decorator:
    """Decorate a function from an `Embedding` to a number or a `Score`. Its docstring describes it."""
    _require(name, "group", group, ("bio", "batch"))
    return _register("embedding", name, direction, record | {"groups": (group,)})


def _register(job: registry.Job, name: str, direction: Direction, record: dict[str, Any]) -> Decorator:
    _require(name, "direction", direction or "higher", ("higher", "lower"))
    registry.metrics(job)  # the built-in ones come first
    return registry.register(job, name, direction=direction, **{"family": "custom"} | record)


def _require(name: str, argument: str, value: str, known: Sequence[str]) -> None:
    if value not in known:
        raise InputError(f"metric {name!r}: `{argument}` cannot be {value!r}. {choices(value, known)}")


def metric_table() -> Table:
    rows = [
        (job, metric.name, metric.family, metric.direction or "", ", ".join(metric.groups), metric.description)
        for job in registry.JOBS
        for metric in registry.metrics(job).values()
    ]
    return from_rows(("job", "metric", "family", "better", "in", "description"), rows)


def list_metrics(plugins: Sequence[str] = ()) -> "pd.DataFrame":
    """Every metric that is built in or registered, and those of the `plugins`."""
    import pandas as pd

    with registry.use_plugins(plugins):
        return pd.DataFrame(metric_table())
