"""What the score takes from one file: each metric's value, its chance level, and how it would move with other cells.

The cells fall into units that are the same for every method, and a metric has an influence from each. Resampling the
units is then paired. What belongs to this embedding alone is added as `own_sd`: neighbours' values rise and fall
together, and Leiden can end in several partitions.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cellgauge.embedding.chance import chance_levels
from cellgauge.embedding.cluster_choice import ClusterChoice
from cellgauge.embedding.metric_input import Embedding, Score
from cellgauge.hashing import digest
from cellgauge.inputs.embedding import EmbeddingFile
from cellgauge.kernels.agreement import agreement_by_unit
from cellgauge.kernels.threads import spans

#: With this many batches, they are the units. With fewer, the units are random sets of cells.
ENOUGH_BATCHES = 8
MOST_UNITS = 40
#: The row of the table that has each unit's number of cells.
UNIT_SIZES = "n_cells"
N_MARKS = 32


def units_of(file: EmbeddingFile, batch_key: str | None) -> np.ndarray:
    """Give each cell's unit, whatever the order of the rows. Cells without a batch make one of their own."""
    batches = file.batches(batch_key)
    if batches and len(batches.names) >= ENOUGH_BATCHES:
        codes = np.where(batches.codes < 0, len(batches.names), batches.codes)
        return np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes] % MOST_UNITS
    units = np.empty(file.shape[0], np.int64)
    units[file.barcode_order] = np.random.default_rng(0).permutation(len(units)) % MOST_UNITS
    return units


def bio_parts(
    embedding: Embedding, scores: Mapping[str, Score], choice: ClusterChoice, units: np.ndarray
) -> pd.DataFrame:
    """Make the table for the bio set. Cluster agreement is its mean over several of Leiden's seeds."""
    sizes, labels = np.bincount(units), embedding.labels
    rows = _rows(embedding, scores, units, len(sizes))
    by_seed = [agreement_by_unit(labels.codes, clusters, units) for clusters in choice.scored]
    rivals = [agreement_by_unit(labels.codes, clusters) for clusters in choice.nearly_chosen]
    for name in by_seed[0] if len(labels.names) > 1 else ():
        whole, *without = np.mean([values[name] for values in by_seed], axis=0)
        influence = (whole - np.array(without)) * (1 - sizes / sizes.sum())
        spread = np.sqrt(np.mean([(values[name][0] - whole) ** 2 for values in (*by_seed, *rivals)]))
        rows[name] = whole, spread, influence - influence.sum() * sizes / sizes.sum()
    return _table(rows, chance_levels(tuple(sorted(labels.sizes().tolist()))), sizes)


def batch_parts(
    embedding: Embedding, scores: Mapping[str, Score], units: np.ndarray, cells: np.ndarray
) -> pd.DataFrame:
    """Make the table for the batch set, which saw these `cells` of the file."""
    sizes = np.bincount(units)
    return _table(_rows(embedding, scores, units[cells], len(sizes)), {}, sizes)


def marks_of(file: EmbeddingFile) -> pd.DataFrame:
    """Make a few marks that another file of this method has too only if it has the same cells, or many of them.

    They are the smallest hashes of the cells' values, and a digest of the barcodes unless those are serial numbers.
    """
    x, barcodes = file.x, file.barcodes()
    columns = np.linspace(0, x.shape[1] - 1, min(x.shape[1], 64)).astype(int)
    factors = np.random.default_rng(0).integers(2**63, size=len(columns), dtype=np.uint64) * np.uint64(2) + np.uint64(1)
    hashes, counts = np.unique_counts(np.ascontiguousarray(x[:, columns], np.float32).view(np.uint32) @ factors)
    # Rows that repeat, as one-hot ones do, would be found in any data set.
    marks = (
        [f"x{mark:x}" for mark in np.sort(hashes[counts == 1])[:N_MARKS].tolist()]
        if counts.max() < len(x) / 100 + 2
        else []
    )
    serial = len({re.sub(r"\d+", "", barcode) for barcode in barcodes[:: max(1, len(barcodes) // 1000)]}) <= 10
    return pd.DataFrame({"fingerprint": [*marks, *([] if serial else [digest(sorted(barcodes))])]}, dtype="str")


type _Rows = dict[str, tuple[float, float, np.ndarray]]


def _rows(embedding: Embedding, scores: Mapping[str, Score], units: np.ndarray, n_units: int) -> _Rows:
    influences = {name: score.influence for name, score in scores.items() if score.influence is not None}
    spreads = _among_neighbours(embedding, [*influences.values()]) if influences else []
    return {
        name: (scores[name].value, spread, np.bincount(units, influence, n_units))
        for (name, influence), spread in zip(influences.items(), spreads, strict=True)
    }


def _among_neighbours(embedding: Embedding, influences: Sequence[np.ndarray]) -> list[float]:
    """Give the standard deviation that the covariance of neighbours' values adds, which no resampling shows."""
    labels, neighbours = embedding.labels, embedding.neighbourhoods.rows[:, 1:]
    residuals = [own - (np.bincount(labels.codes, own) / labels.sizes())[labels.codes] for own in influences]
    covariances = np.zeros(len(residuals))
    for span in spans(len(neighbours), 2**13):
        rows = neighbours[span]
        covariances += [np.einsum("i,ij->", own[span], own[rows]) for own in residuals]
    return np.sqrt(np.maximum(covariances, 0)).tolist()


def _table(rows: _Rows, chance: Mapping[str, float], sizes: np.ndarray) -> pd.DataFrame:
    lines = [
        [name, value, chance.get(name, np.nan), spread, *influence] for name, (value, spread, influence) in rows.items()
    ]
    lines.append([UNIT_SIZES, float(sizes.sum()), np.nan, np.nan, *sizes.astype(float)])
    return pd.DataFrame(
        lines, columns=["metric", "value", "chance", "own_sd", *(f"unit_{i}" for i in range(len(sizes)))]
    )
