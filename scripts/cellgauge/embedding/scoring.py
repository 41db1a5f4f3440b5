"""Run one set of metrics on one file, and lay the scores out as tables."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cellgauge.embedding.cluster_choice import choose_clusters
from cellgauge.embedding.clusterings import Clusterings
from cellgauge.embedding.distance_pass import neighbourhoods_of
from cellgauge.embedding.metric_input import Embedding, Score
from cellgauge.embedding.metrics import metrics_in
from cellgauge.embedding.needs import NEEDS
from cellgauge.embedding.neighbourhoods import Neighbourhoods, neighbours_of
from cellgauge.embedding.paths import FURTHER_SETS, METRIC_SETS
from cellgauge.embedding.score_parts import batch_parts, bio_parts, marks_of, units_of
from cellgauge.embedding.settings import LISI_NEIGHBOURS, BatchSettings, MetricSettings, NeighbourMetricSettings
from cellgauge.embedding.subsample import cells_with_a_batch
from cellgauge.inputs.embedding import EmbeddingFile
from cellgauge.inputs.labels import Labels
from cellgauge.outputs.tables import Tables
from cellgauge.progress import progress
from cellgauge.registry import Metric

if TYPE_CHECKING:
    from cellgauge.embedding.expression import Expression
    from cellgauge.outputs.h5ad import StoredAnnData


def bio_metrics(
    file: EmbeddingFile,
    neighbourhoods: Neighbourhoods,
    clusterings: Clusterings,
    reference: StoredAnnData | None,
    expression: Expression | None,
    settings: NeighbourMetricSettings,
) -> Tables:
    """Score how well an embedding keeps the biology, with the metrics of the bio set.

    Parameters
    ----------
    file
        The embedding and its labels.
    neighbourhoods
        The neighbours and silhouette widths of all its cells.
    clusterings
        The candidate clusterings, of which one is chosen for each seed.
    reference, expression
        The data set's PCA reference and expression matrix, if it has them and a metric needs them.
    settings
        The names of the method and the data set, and the options of the metrics.

    Returns
    -------
    tables
        `metrics`, `per_label` and `cells`, as for every metric set. Besides, `labels` has each cell's cluster, `scan`
        every candidate clustering, and `seeds` the cluster metrics' spread over the seeds. A leaderboard also gets
        `score_parts`, `marks`, and the `confusion` of `Acc@kNN`'s predictions.
    """
    choice = choose_clusters(clusterings, file.labels)
    embedding = Embedding(
        file.labels,
        file.batches(settings.batch_key),
        lambda: file.x,
        lambda: neighbourhoods.of_level(settings.level),
        settings.as_published,
        choice.clusters[0],
        **_other_matrices(file, slice(None), reference, expression),
    )
    scores = _score_all(embedding, "bio")
    spread = []
    for metric in (metric for metric in metrics_in("bio") if "clusters" in metric.needs):
        score = scores[metric.name]
        scores[metric.name] = replace(score, note=_joined(score.note, choice.note))
        values = [
            score.value,
            *(_score(metric, replace(embedding, clusters=other)).value for other in choice.clusters[1:]),
        ]
        deviation = np.std(values, ddof=1) if len(values) > 1 else np.nan
        spread.append((metric.name, len(values), np.mean(values), deviation, min(values), max(values)))
    tables = _tables(file, embedding, None, scores, [_count("identical_cells", neighbourhoods.n_identical)], settings)
    if settings.ranked:
        parts = bio_parts(embedding, scores, choice, units_of(file, settings.unit_key))
        tables |= {
            "score_parts": parts,
            "marks": marks_of(file),
            "confusion": _confusion(file.labels, scores["Acc@kNN"]),
        }
    column = "kmeans_label" if clusterings.algorithm == "kmeans" else "leiden_label"
    labels = {"barcode": file.barcodes(), "true_label": file.labels.texts(), column: choice.clusters[0].astype(int)}
    seeds = pd.DataFrame(spread, columns=["metric", "n_seeds", "mean", "std", "min", "max"])
    return _named(tables | {"labels": pd.DataFrame(labels), "scan": choice.scan, "seeds": seeds}, settings)


def batch_metrics(
    file: EmbeddingFile,
    neighbourhoods: Neighbourhoods | None,
    reference: StoredAnnData | None,
    expression: Expression | None,
    unintegrated: EmbeddingFile | None,
    known: Mapping[str, Tables],
    settings: BatchSettings,
) -> Tables:
    """Score the metrics of the batch or the scib set, on the cells that have a batch.

    Parameters
    ----------
    file
        The embedding, its labels and its batches.
    neighbourhoods
        The neighbours of all the file's cells. They are used only if all cells are scored. Otherwise, or if this is
        None, the scored cells' neighbours are found when they are first needed.
    reference, expression
        The data set's PCA reference and expression matrix, if it has them and a metric needs them.
    unintegrated
        The embedding from before integration, if there is one and a metric needs it.
    known
        For the scib set, the file's other tables, whose values it takes over if they are of the same cells.
    settings
        The metric set, the names of the method and the data set, and the options of the metrics.

    Returns
    -------
    tables
        `metrics` has the scores, `per_label` those of each label, and `cells` a fingerprint of the file's cells.
    """
    all_batches = file.batches(settings.batch_key)
    assert all_batches is not None
    cells, notes = cells_with_a_batch(file.labels, all_batches, settings.batch_max_cells)
    uses_all_cells = len(cells) == file.shape[0]
    batches = all_batches.select(cells)
    load_x = cache(lambda: file.x if uses_all_cells else file.x[cells])
    labels = file.labels.select(cells)

    @cache
    def load_neighbourhoods() -> Neighbourhoods:
        if uses_all_cells and neighbourhoods:
            return neighbourhoods.of_level(settings.level)
        if settings.metric_set == "scib":
            return neighbourhoods_of(load_x(), [labels.codes], LISI_NEIGHBOURS, "cpu")
        return neighbours_of(load_x(), LISI_NEIGHBOURS)

    rows = (
        row
        for name, tables in known.items()
        if uses_all_cells or name == "batch"
        for row in tables["metrics"].itertuples()
    )
    embedding = Embedding(
        labels,
        batches,
        load_x,
        load_neighbourhoods,
        settings.as_published,
        unintegrated=_same_cells(file, cells, unintegrated),
        known={row.metric: Score(row.value, row.note.partition(";")[0] if np.isnan(row.value) else "") for row in rows},
        **_other_matrices(file, cells, reference, expression),
    )
    if len(batches.names) < 2:
        scores = {metric.name: Score.undefined("insufficient_batches") for metric in metrics_in(settings.metric_set)}
    else:
        scores = _score_all(embedding, settings.metric_set)
        if settings.metric_set == "batch":
            notes.append(_count("identical_cells", load_neighbourhoods().n_identical))
    tables = _tables(file, embedding, all_batches, scores, notes, settings)
    if settings.ranked and settings.metric_set == "batch":
        tables["score_parts"] = batch_parts(embedding, scores, units_of(file, settings.unit_key), cells)
    return _named(tables, settings)


def further_metrics(
    file: EmbeddingFile, unintegrated: EmbeddingFile | None, label_graph: Tables | None, settings: MetricSettings
) -> Tables:
    """Score the guards or label transfer, which see all the cells and take no neighbours from the distance pass.

    `unintegrated` is the embedding from before integration, and `label_graph` scGraph's reference.
    """
    distances = None
    if label_graph:
        by_pair = label_graph["distances"].pivot(index="label", columns="other", values="distance")
        distances = by_pair.reindex(index=file.labels.names, columns=file.labels.names).to_numpy(float)
    batches = file.batches(settings.batch_key)
    embedding = Embedding(
        file.labels,
        batches,
        lambda: file.x,
        cache(lambda: neighbours_of(file.x, LISI_NEIGHBOURS)),
        settings.as_published,
        unintegrated=_same_cells(file, slice(None), unintegrated),
        label_graph=distances,
        barcode_order=file.barcode_order,
    )
    return _named(_tables(file, embedding, batches, _score_all(embedding, settings.metric_set), [], settings), settings)


def _same_cells(file: EmbeddingFile, cells: np.ndarray | slice, other: EmbeddingFile | None) -> np.ndarray | None:
    """Give another embedding's values for these of the file's cells, if it has all the file's."""
    rows = file.rows_in_embedding(other) if other else None
    return None if other is None or rows is None else other.x[rows[cells]]


def _confusion(labels: Labels, accuracy: Score) -> pd.DataFrame:
    """Count the cells of each label by the label that their neighbours gave them."""
    predicted = np.full(len(labels.codes), -1) if accuracy.predicted is None else accuracy.predicted
    pairs, counts = np.unique_counts((labels.codes.astype(np.int64) * len(labels.names) + predicted)[predicted >= 0])
    label, called = (np.array(labels.names, object)[codes] for codes in np.divmod(pairs, len(labels.names)))
    return pd.DataFrame({"label": label, "predicted": called, "n_cells": counts})


def _other_matrices(
    file: EmbeddingFile, cells: np.ndarray | slice, reference: StoredAnnData | None, expression: Expression | None
) -> dict[str, Any]:
    """Give the fields of `Embedding` that come from the expression file, if it has all of `file`'s cells."""
    fields: dict[str, Any] = {}
    if reference and (rows := file.rows_in(reference.adata.obs_names.tolist())) is not None:
        fields["reference"] = np.asarray(reference.adata.X)[rows[cells]]
    if expression and (rows := file.rows_in(expression.barcodes)) is not None:
        fields |= {"expression": expression.matrix[rows[cells]], "genes": expression.genes}
    return fields


def _score_all(embedding: Embedding, metric_set: str) -> dict[str, Score]:
    metrics = metrics_in(metric_set)
    return {
        metric.name: _score(metric, embedding) for metric in progress(metrics, f"{metric_set} metrics", len(metrics))
    }


def _score(metric: Metric, embedding: Embedding) -> Score:
    """Compute one metric. It is undefined if the embedding lacks something that it needs."""
    for need in metric.needs:
        if getattr(embedding, need) is None:
            return Score.undefined(NEEDS[need].missing)
    result = metric.function(embedding)
    score = result if isinstance(result, Score) else Score(float(result))
    return replace(score, note=metric.undefined_when) if np.isnan(score.value) and not score.note else score


def _tables(
    file: EmbeddingFile,
    embedding: Embedding,
    all_batches: Labels | None,
    scores: dict[str, Score],
    notes: list[str],
    settings: MetricSettings,
) -> dict[str, pd.DataFrame]:
    """Make the tables that every metric set has.

    `all_batches` is None for the bio set, which does not depend on them.
    """
    notes = [
        *notes,
        *file.notes,
        _count("unlabelled_cells", file.n_unlabelled),
        _count("ignored_cells", file.n_ignored),
    ]
    long = {
        "metric": [*scores],
        "value": [float(score.value) for score in scores.values()],
        "note": [_joined(score.note, *notes) for score in scores.values()],
        "metric_group": METRIC_SETS[settings.metric_set],
        "n_cells": embedding.n_cells,
        "n_dims": file.shape[1],
        "n_labels": len(embedding.labels.names),
        "n_batches": len(embedding.batches.names) if all_batches and embedding.batches else np.nan,
    }
    n_cells = dict(zip(embedding.labels.names, embedding.labels.sizes().tolist(), strict=True))
    per_label = [
        (name, label, value, n_cells[label])
        for name, score in scores.items()
        for label, value in score.per_label.items()
    ]
    tables = {
        "metrics": pd.DataFrame(long),
        "per_label": pd.DataFrame(per_label, columns=["metric", "label", "value", "n_cells"]),
    }
    if settings.metric_set in FURTHER_SETS:
        return tables
    return tables | {"cells": pd.DataFrame({"fingerprint": [_fingerprint(file, all_batches, settings.same_cells)]})}


def _named(tables: dict[str, pd.DataFrame], settings: MetricSettings) -> Tables:
    """Start each table with columns for the data set and the method."""
    for table in tables.values():
        table.insert(0, "method", settings.method)
        table.insert(0, "sample_id", settings.dataset)
    return Tables(tables)


def _joined(*notes: str) -> str:
    return ";".join(filter(None, notes))


def _count(what: str, count: int) -> str:
    return f"{what}={count}" if count else ""


def _fingerprint(file: EmbeddingFile, batches: Labels | None, same_cells: bool) -> str:
    """Hash a file's barcodes, labels and any `batches`, whatever the order of its cells.

    Only files with the same fingerprint are ranked against each other. With `same_cells` the barcodes do not count.
    """
    columns = [*([] if same_cells else [file.barcodes()]), file.labels.texts(), *([batches.texts()] if batches else [])]
    return hashlib.sha256(json.dumps(sorted(map("\0".join, zip(*columns, strict=True)))).encode()).hexdigest()[:16]
