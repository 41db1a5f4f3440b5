"""Add metrics to the registry, and list it."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from cellgauge.embedding import needs as embedding_needs
from cellgauge.embedding.metrics import embedding_metrics
from cellgauge.errors import InputError, choices
from cellgauge.perturbation import needs as perturbation_needs
from cellgauge.perturbation.metrics import perturbation_metrics
from cellgauge.registry import Direction, Section, register, use_plugins

if TYPE_CHECKING:
    import pandas as pd

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def register_perturbation_metric(
    name: str,
    *,
    needs: Sequence[str] = ("means",),
    profiles: Sequence[str] = ("full",),
    direction: Direction = "higher",
    no_skill: float | None = None,
    perfect: float | None = None,
    panel_wide: bool = False,
    family: str = "custom",
    **record: Any,
) -> Decorator:
    """Make a decorator that adds a function as a perturbation metric.

    The function takes a `Comparison`, and returns one value for each perturbation. Its docstring describes the metric.

    Parameters
    ----------
    name
        The metric's column.
    needs
        What must be computed for it; docs/python.md lists them.
    profiles
        The profiles that hold it. A new name makes a new profile.
    direction
        Whether "higher" or "lower" is better. None reports it without scoring or ranking it.
    no_skill
        What a value counts as where the prediction leaves it undefined.
    perfect
        The best possible value, if that is not 0 for an error and 1 otherwise. An infinite one keeps the metric out of
        `score.csv`.
    panel_wide
        The function returns one number for all perturbations together.
    family
        Its family in the list of metrics.
    **record
        Further fields of `cellgauge.registry.Metric`: `description`, `ranked`, `reliability`, `undefined_when`,
        `uses_controls`, `negative_control`, `worst` and `source`.
    """
    record |= {"needs": _known(name, "needs", needs, perturbation_needs.NEEDS), "profiles": _names(profiles)}
    record |= {"no_skill": no_skill, "perfect": perfect, "panel_wide": panel_wide}
    return _register("perturbation", name, direction, family, record)


def register_embedding_metric(
    name: str,
    *,
    group: str = "bio",
    needs: Sequence[str] = (),
    direction: Direction = "higher",
    family: str = "custom",
    **record: Any,
) -> Decorator:
    """Make a decorator that adds a function as an embedding metric.

    The function takes an `Embedding`, and returns a number or a `Score`. Its docstring describes the metric.

    Parameters
    ----------
    name
        The metric's name in the tables.
    group
        Its table, "bio" or "batch". A batch metric sees only the cells that have a batch.
    needs
        "expression" gives it the same cells' `expression` and the `genes`, and "reference" their PCA `reference`. Both
        come from the data set's `expression`, and the metric is undefined without it. "clusters" adds its spread over
        Leiden's seeds.
    direction
        Whether "higher" or "lower" is better. None reports it without ranking it.
    family
        The family that it is ranked in.
    **record
        Further fields of `cellgauge.registry.Metric`: `description`, `ranked` and `undefined_when`.
    """
    profiles = _known(name, "group", group, ("bio", "batch"))
    available = [need for need, record in embedding_needs.NEEDS.items() if {*profiles} <= {*record.metric_sets}]
    record |= {"needs": _known(name, "needs", needs, available), "profiles": profiles}
    return _register("embedding", name, direction, family, record)


def list_metrics(plugins: Sequence[str] = ()) -> "pd.DataFrame":  # noqa: UP037  # for inspect.signature
    """List every metric that is built in or registered.

    Parameters
    ----------
    plugins
        Python files whose metrics are listed too.

    Returns
    -------
    pandas.DataFrame
        For each metric its section (`job`), family, direction, profiles and description.
    """
    import pandas as pd

    with use_plugins(plugins):
        sections = {"embedding": embedding_metrics(), "perturbation": perturbation_metrics()}
    rows = [
        (section, metric.name, metric.family, metric.direction or "", ", ".join(metric.profiles), metric.description)
        for section, metrics in sections.items()
        for metric in metrics.values()
    ]
    return pd.DataFrame(rows, columns=["job", "metric", "family", "better", "in", "description"])


def _register(section: Section, name: str, direction: Direction, family: str, record: dict[str, Any]) -> Decorator:
    _known(name, "direction", direction or "higher", ("higher", "lower"))
    return register(section, name, direction=direction, family=family, **record)


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _known(metric: str, argument: str, given: str | Sequence[str], known: Collection[str]) -> tuple[str, ...]:
    for name in _names(given):
        if name not in known:
            raise InputError(f"metric {metric!r}: `{argument}` cannot be {name!r}. {choices(name, known)}")
    return _names(given)
