"""Run a group of metrics on one file, and lay the scores out as tables."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from cellgauge import registry
from cellgauge.embedding.neighbourhoods import Neighbourhoods, neighbours_of
from cellgauge.embedding.partitions import Partitions
from cellgauge.embedding.settings import LISI_NEIGHBOURS, EmbeddingSettings
from cellgauge.embedding.tables import GROUP_NAMES, LONG_COLUMNS
from cellgauge.embedding.view import Embedding, Score
from cellgauge.inputs.annotated import Source
from cellgauge.inputs.embedding import EmbeddingFile
from cellgauge.outputs.tables import Table, from_rows
from cellgauge.progress import progress
from cellgauge.registry import Metric

SUBSAMPLE_SEED = 17

#: A file's tables by kind, as in `tables.file_paths`.
type FileTables = dict[str, Table]


@dataclass(frozen=True)
class _Scored:
    file: EmbeddingFile
    settings: EmbeddingSettings
    group: str
    embedding: Embedding

    def named(self, table: Table) -> Table:
        length = len(next(iter(table.values())))
        return {"sample_id": [self.settings.dataset] * length, "method": [self.settings.method] * length} | table

    def tables(self, scores: dict[str, Score], notes: list[str]) -> FileTables:
        file, batches = self.file, self.embedding.batches if self.group != "bio" else None
        notes = [*notes, _count("unlabelled_cells", file.n_unlabelled), _count("ignored_cells", file.n_ignored)]
        sizes = self.embedding.n_cells, file.shape[1], len(self.embedding.labels.names), batches and len(batches.names)
        long = [
            (name, score.value, ";".join(filter(None, [score.note, *notes])), GROUP_NAMES[self.group], *sizes)
            for name, score in scores.items()
        ]
        n_cells = dict(zip(self.embedding.labels.names, self.embedding.labels.sizes().tolist(), strict=True))
        per_label = [
            (name, label, value, n_cells[label])
            for name, score in scores.items()
            for label, value in score.per_label.items()
        ]
        return {
            "metrics": self.named(from_rows(LONG_COLUMNS[2:], long)),
            "per_label": self.named(from_rows(("metric", "label", "value", "n_cells"), per_label)),
            "cells": self.named({"fingerprint": [_fingerprint(file, self.group != "bio")]}),
        }


def group_metrics(group: str) -> list[Metric]:
    return [metric for metric in registry.metrics("embedding").values() if group in metric.groups]


def score_bio(
    file: EmbeddingFile, neighbourhoods: Neighbourhoods, partitions: Partitions, settings: EmbeddingSettings
) -> FileTables:
    from cellgauge.embedding.selection import select

    selection = select(partitions, file.labels)
    embedding = Embedding(
        file.labels,
        file.batches,
        lambda: file.x,
        lambda: neighbourhoods,
        selection.clusters[0],
        None,
        settings.as_published,
    )
    metrics = group_metrics("bio")
    scores = {metric.name: _run(metric, embedding) for metric in progress(metrics, "bio metrics", len(metrics))}
    spread = []
    for metric in (metric for metric in metrics if "clusters" in metric.needs):
        own = scores[metric.name]
        scores[metric.name] = replace(own, note=";".join(filter(None, [own.note, selection.note])))
        values = [own.value] + [
            _run(metric, replace(embedding, clusters=other)).value for other in selection.clusters[1:]
        ]
        deviation = np.std(values, ddof=1) if len(values) > 1 else np.nan
        spread.append((metric.name, len(values), np.mean(values), deviation, min(values), max(values)))
    scored = _Scored(file, settings, "bio", embedding)
    clusters = {"barcode": file.barcodes, "true_label": file.labels.texts()}
    return scored.tables(scores, [_count("identical_cells", neighbourhoods.n_identical)]) | {
        "labels": scored.named(clusters | {f"{settings.clustering}_label": selection.clusters[0].tolist()}),
        "scan": scored.named(selection.scan),
        "seeds": scored.named(from_rows(("metric", "n_seeds", "mean", "std", "min", "max"), spread)),
    }


def score_batches(
    group: str,
    file: EmbeddingFile,
    neighbourhoods: Neighbourhoods | None,
    settings: EmbeddingSettings,
    reference: Source | None = None,
) -> FileTables:
    """The batch or the scib group. `neighbourhoods` serve only where no cell is left out."""
    assert file.batches is not None
    cells = np.flatnonzero(file.batches.codes >= 0)
    notes = [_count("cells_without_batch", file.shape[0] - len(cells))]
    if 0 < settings.batch_max_cells < len(cells):
        strata = file.labels.codes[cells].astype(np.int64) * len(file.batches.names) + file.batches.codes[cells]
        n_all, cells = len(cells), cells[stratified_sample(strata, settings.batch_max_cells)]
        notes.append(f"stratified_subsample=cell_type_x_batch;full_n_cells={n_all};used_n_cells={len(cells)}")
    whole = len(cells) == file.shape[0]
    x: Callable[[], np.ndarray] = cache(lambda: file.x if whole else file.x[cells])
    near = cache(lambda: neighbourhoods if whole and neighbourhoods else neighbours_of(x(), LISI_NEIGHBOURS))
    batches, aligned = (
        file.batches.select(cells),
        None if reference is None else _same_cells(reference, file, cells, settings),
    )
    embedding = Embedding(file.labels.select(cells), batches, x, near, None, aligned, settings.as_published)
    metrics = group_metrics(group)
    if len(batches.names) < 2:
        scores = {metric.name: Score.undefined("insufficient_batches") for metric in metrics}
    else:
        scores = {
            metric.name: _run(metric, embedding) for metric in progress(metrics, f"{group} metrics", len(metrics))
        }
        notes.append(_count("identical_cells", near().n_identical) if group == "batch" else "")
    return _Scored(file, settings, group, embedding).tables(scores, notes)


def stratified_sample(strata: np.ndarray, size: int) -> np.ndarray:
    """Sorted positions: one from each stratum, and the rest of `size` in proportion, by largest remainder."""
    _, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    shares = sizes * size / len(strata)
    quotas = np.maximum(1, shares.astype(int))
    while (surplus := quotas.sum() - max(size, len(sizes))) != 0:
        owed = np.where((quotas > 1) if surplus > 0 else (quotas < sizes), shares - quotas, np.nan)
        quotas[np.nanargmin(owed) if surplus > 0 else np.nanargmax(owed)] -= np.sign(surplus)
    shuffled = np.lexsort((np.random.default_rng(SUBSAMPLE_SEED).random(len(strata)), strata))
    place_in_stratum = np.arange(len(strata)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return np.sort(shuffled[place_in_stratum < np.repeat(quotas, sizes)])


def _run(metric: Metric, embedding: Embedding) -> Score:
    result = metric.function(embedding)
    score = result if isinstance(result, Score) else Score(float(result))
    return replace(score, note=metric.undefined_when) if np.isnan(score.value) and not score.note else score


def _count(what: str, count: int) -> str:
    return f"{what}={count}" if count else ""


def _fingerprint(file: EmbeddingFile, with_batches: bool) -> str:
    """Equal for files with the same cells and labels, in any order: only those are ranked against each other."""
    columns = [file.barcodes, file.labels.texts(), *([file.batches.texts()] if with_batches and file.batches else [])]
    return hashlib.sha256(json.dumps(sorted(map("\0".join, zip(*columns, strict=True)))).encode()).hexdigest()[:16]


def _same_cells(
    source: Source, file: EmbeddingFile, cells: np.ndarray, settings: EmbeddingSettings
) -> np.ndarray | None:
    reference = replace(settings, obsm=None).open(source)
    if reference.barcodes == file.barcodes:
        return reference.x[cells]
    counts = Counter(reference.barcodes)
    if any(counts[barcode] != 1 for barcode in file.barcodes):
        return None
    row = {barcode: i for i, barcode in enumerate(reference.barcodes)}
    return reference.x[[row[file.barcodes[cell]] for cell in cells]]
