"""Score one embedding."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from cellgauge.api.options import embedding_settings
from cellgauge.embedding.evaluation import evaluate
from cellgauge.inputs.annotated import Source
from cellgauge.inputs.embedding import require_ignored_labels
from cellgauge.kernels.threads import use_threads
from cellgauge.outputs.tables import stack
from cellgauge.registry import use_plugins


def score_embedding(
    embedding: Source,
    label_key: str = "cell_type",
    batch_key: str | None = None,
    *,
    obsm: str | None = None,
    metrics: str | None = None,
    scib_metrics: bool = False,
    expression: Source | None = None,
    num_threads: int = -1,
    all_tables: bool = False,
    **options: Any,
) -> pd.DataFrame | dict[str, pd.DataFrame]:
    """The long table of the metrics, or with `all_tables` also per_label, labels, scan and seeds, by name.

    `options` are keys of the config's embedding section, and `method` and `dataset`, which name the rows.
    """
    if isinstance(embedding, str | os.PathLike):
        options.setdefault("dataset", Path(embedding).stem)
    settings, groups = embedding_settings(
        metrics, scib_metrics, label_key=label_key, batch_key=batch_key, obsm=obsm, **options
    )
    file = settings.open(embedding)
    require_ignored_labels(settings.ignore_labels, {file.name: file.all_labels})
    with use_threads(num_threads), use_plugins(settings.plugins):
        by_group = evaluate(file, settings, groups, expression).values()
    kinds = dict.fromkeys(kind for tables in by_group for kind in tables if kind != "cells")
    frames = {kind: pd.DataFrame(stack([tables[kind] for tables in by_group if kind in tables])) for kind in kinds}
    return frames if all_tables else frames["metrics"]
