"""From a caller's options to a job's settings, held to the rules of the config."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cellgauge.embedding.settings import EmbeddingSettings, metric_groups
from cellgauge.errors import InputError, choices
from cellgauge.inputs.annotated import Source
from cellgauge.inputs.screen import INPUT_TYPES, ScreenSource
from cellgauge.inputs.text import TableSource
from cellgauge.perturbation.profiles import choose_metrics, needs_of
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.plan.config import validate_options

#: A path or an AnnData, or a mapping with `path`, `layer` and `input_type`.
type ScreenLike = Source | Mapping[str, Any]

_SET_BY_US = {"metrics", "needs", "context", "n_neighbours", "unshared_genes"}


def _given(options: Mapping[str, Any], known: Sequence[str]) -> dict[str, Any]:
    for name in options.keys() - set(known):
        raise InputError(f"there is no option {name!r}. {choices(name, known)}")
    return {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
        if value is not None
    }


def screen_settings(**options: Any) -> ScreenSettings:
    options = _given(options, [name for name in ScreenSettings.__dataclass_fields__ if name not in _SET_BY_US])
    validate_options("perturbation", options)
    return ScreenSettings(**options)


def with_profile(
    settings: ScreenSettings, profile: str | Sequence[str], skip_metrics: Sequence[str] | None
) -> ScreenSettings:
    metrics = choose_metrics(profile, [skip_metrics] if isinstance(skip_metrics, str) else skip_metrics or ())
    return replace(settings, metrics=metrics, needs=needs_of(metrics))


def screen_source(screen: ScreenLike, de: TableSource | None = None) -> ScreenSource:
    entry = _given(screen, ["path", "layer", "input_type"]) if isinstance(screen, Mapping) else {"path": screen}
    if "path" not in entry or entry.get("input_type") not in (None, *INPUT_TYPES):
        raise InputError(f"a file's mapping needs a `path`, and its `input_type` is one of {', '.join(INPUT_TYPES)}.")
    return ScreenSource(**entry, de=de)


def embedding_settings(metrics: str | None, scib_metrics: bool, **options: Any) -> tuple[EmbeddingSettings, list[str]]:
    """The settings, and the groups of metrics to compute."""
    options = _given(options, [name for name in EmbeddingSettings.__dataclass_fields__ if name not in _SET_BY_US])
    checked = {name: value for name, value in options.items() if name not in ("method", "dataset", "obsm")}
    validate_options("embedding", checked | {"metrics": metrics})
    settings = EmbeddingSettings.of(options)
    groups = metric_groups(metrics, settings.batch_key, scib_metrics)
    if not settings.batch_key and groups != ["bio"]:
        raise InputError("the batch and scIB metrics need a `batch_key`. Set one.")
    return settings, groups
