"""Score single-cell embeddings and perturbation predictions. docs/python.md describes the interface."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cellgauge.api.embedding import score_embedding as score_embedding
    from cellgauge.api.metrics import list_metrics as list_metrics
    from cellgauge.api.metrics import register_embedding_metric as register_embedding_metric
    from cellgauge.api.metrics import register_perturbation_metric as register_perturbation_metric
    from cellgauge.api.perturbation import MetricsEvaluator as MetricsEvaluator
    from cellgauge.api.screens import build_base_mean_adata as build_base_mean_adata
    from cellgauge.api.screens import differential_expression as differential_expression
    from cellgauge.api.screens import score_agg_metrics as score_agg_metrics
    from cellgauge.errors import InputError as InputError
    from cellgauge.plan.bundle import SNAKEFILE as SNAKEFILE

__version__ = "0.1.0"

# Each name is imported when it is first used, as every job and every `--help` passes through here.
_HOMES = {
    "InputError": "errors",
    "SNAKEFILE": "plan.bundle",
    "MetricsEvaluator": "api.perturbation",
    "build_base_mean_adata": "api.screens",
    "differential_expression": "api.screens",
    "list_metrics": "api.metrics",
    "register_embedding_metric": "api.metrics",
    "register_perturbation_metric": "api.metrics",
    "score_agg_metrics": "api.screens",
    "score_embedding": "api.embedding",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "data":
        return importlib.import_module("cellgauge.data")
    if name not in _HOMES:
        raise AttributeError(f"module 'cellgauge' has no attribute {name!r}")
    return getattr(importlib.import_module(f"cellgauge.{_HOMES[name]}"), name)
