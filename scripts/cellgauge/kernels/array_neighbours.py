"""The distance pass against an array namespace: CuPy on a card, NumPy in the tests."""

from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np

from cellgauge.kernels.gpu import to_host
from cellgauge.kernels.neighbours import Candidates, candidate_count, horizon
from cellgauge.kernels.threads import spans
from cellgauge.progress import progress

TILE_VALUES = 2**27
BUNDLE = 64


def search(xp: ModuleType, x: np.ndarray, k: int, labels: np.ndarray, tile_values: int = TILE_VALUES) -> Candidates:
    """As `neighbours.search`, in float64: close pairs then need no repair, and no card can use reduced precision."""
    n = len(x)
    width = candidate_count(n, k)
    padded = -(-n // BUNDLE) * BUNDLE
    order = np.argsort(labels, kind="stable").astype(np.int32)
    label_bounds = np.concatenate([[0], np.cumsum(np.bincount(labels))]).tolist()
    centre = x.mean(axis=0, dtype=np.float64)
    cells, norms = xp.zeros((padded, x.shape[1])), xp.full(padded, np.inf)
    for span in spans(n, max(1, tile_values // x.shape[1])):
        cells[span] = xp.asarray(x[order[span]] - centre)
        norms[span] = (cells[span] ** 2).sum(axis=1)

    rows, worst = np.empty((n, width), np.int32), np.empty(n)
    sums = np.empty((n, len(label_bounds) - 1))
    tiles = spans(n, max(1, tile_values // padded))
    for span in progress(tiles, "distances", len(tiles)):
        distances = (-2 * cells[span]) @ cells.T
        distances += norms
        distances += norms[span, None]
        xp.sqrt(xp.maximum(distances, 0, out=distances), out=distances)
        itself = xp.arange(span.stop - span.start), xp.arange(span.start, span.stop)
        distances[itself] = 0
        by_label = [distances[:, a:b].sum(axis=1) for a, b in pairwise(label_bounds)]
        sums[order[span]] = to_host(xp.stack(by_label, axis=1))
        distances[itself] = np.inf
        columns = _smallest(xp, distances, width)
        rows[order[span]] = order[to_host(columns)]
        worst[order[span]] = to_host(xp.take_along_axis(distances, columns, axis=1).max(axis=1)) ** 2
    cell_norms = to_host(norms[:n])[np.argsort(order)]
    return Candidates(rows, horizon(worst, cell_norms, x.shape[1], float(np.finfo(np.float64).eps)), sums)


def _smallest(xp: ModuleType, values: Any, count: int) -> Any:
    """The columns of each row's `count` smallest values, largest first.

    They lie in the `count` bundles with the smallest minima, which spares sorting whole rows.
    """
    n_bundles = values.shape[1] // BUNDLE
    bundles = xp.argsort(values.reshape(len(values), BUNDLE, n_bundles).min(axis=1), axis=1)[:, :count]
    columns = (bundles[:, :, None] + n_bundles * xp.arange(BUNDLE)).reshape(len(values), -1)
    best = xp.argsort(xp.take_along_axis(values, columns, axis=1), axis=1)[:, :count]
    return xp.take_along_axis(columns, best[:, ::-1], axis=1)
