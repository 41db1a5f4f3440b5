"""The principal axes of a matrix that is read in blocks, and its rows' coordinates along them."""

from collections.abc import Callable, Iterator

import numpy as np

from cellgauge.kernels.blocks import RowBlocks
from cellgauge.kernels.sparse_loops import add_to_dense
from cellgauge.kernels.threads import serial_blas, spans, stream

#: Up to this many columns, the whole covariance matrix is made, and the axes are exact.
EXACT_UP_TO = 2048
#: Beyond that, a subspace of twice the wanted width is refined this many times (Halko, Martinsson and Tropp, 2011).
ITERATIONS = 6
TILE_VALUES = 2**22


def principal_axes(rows: RowBlocks, n_axes: int) -> np.ndarray:
    """Find the directions in which the rows vary most, as columns × axes. The blocks are read several times."""
    n_axes = min(n_axes, rows.n_rows, rows.n_columns)
    with serial_blas():
        mean = sum(_over_tiles(rows, lambda tile: tile.sum(axis=0, dtype=np.float64))) / rows.n_rows
        mean = np.asarray(mean, np.float32)

        def scatter_times(basis: np.ndarray | None) -> np.ndarray:
            def of_tile(tile: np.ndarray) -> np.ndarray:
                tile -= mean
                return tile.T @ (tile if basis is None else tile @ basis)

            return sum(_over_tiles(rows, of_tile), np.zeros(()))

        if rows.n_columns <= EXACT_UP_TO:
            return np.linalg.eigh(scatter_times(None)).eigenvectors[:, : -n_axes - 1 : -1].astype(np.float32)
        image = np.random.default_rng(0).standard_normal((rows.n_columns, 2 * n_axes))
        for _ in range(ITERATIONS):
            basis = np.linalg.qr(image).Q.astype(np.float32)
            image = scatter_times(basis)
        return (basis @ np.linalg.eigh(basis.T @ image).eigenvectors[:, : -n_axes - 1 : -1]).astype(np.float32)


def project(rows: RowBlocks, axes: np.ndarray) -> np.ndarray:
    """Give each row's coordinates along the axes, as rows × axes."""
    with serial_blas():
        return np.concatenate([*_over_tiles(rows, lambda tile: tile @ axes)])


def _over_tiles(rows: RowBlocks, work: Callable[[np.ndarray], np.ndarray]) -> Iterator[np.ndarray]:
    """Apply `work` to dense float32 tiles of the rows, on threads, and yield the results in order."""
    height = max(1, TILE_VALUES // rows.n_columns)
    for batch in rows.batches("principal components"):
        tiles = [(block, part) for span, block in batch for part in spans(span.stop - span.start, height)]

        def on_tile(i: int, tiles: list = tiles) -> np.ndarray:
            block, part = tiles[i]
            tile = np.zeros((part.stop - part.start, rows.n_columns), np.float32)
            places = np.arange(len(tile), dtype=np.int32)
            add_to_dense(
                block.indptr[part.start : part.stop + 1], block.indices, block.data, places, tile, squared=False
            )
            return work(tile)

        yield from stream(on_tile, range(len(tiles)))
