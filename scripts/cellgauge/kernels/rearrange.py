"""Two rearrangements of a matrix that is seen once, block by block: by column, and by another order of rows."""

from types import ModuleType
from typing import Any

import numpy as np

from cellgauge.kernels import sparse_loops
from cellgauge.kernels.blocks import Block, KeptBlock, RowBlocks, balanced_spans
from cellgauge.kernels.gpu import gpu_library
from cellgauge.kernels.spool import Spool

# A run of columns takes one read from every block. Keeping the reads this long keeps time in step with size.
VALUES_PER_READ = 2**13


class Transposer:
    """This takes a matrix in blocks of rows, and gives it back by column."""

    def __init__(self, n_columns: int, spool: Spool | None = None) -> None:
        self._n_columns = n_columns
        self._spool = spool or Spool()
        self._pieces: dict[int, KeptBlock] = {}
        self._n_rows: list[int] = []

    def add(self, span: slice, block: Block) -> None:
        """Keep a block, which holds the rows `span` of the matrix. Blocks may come in any order."""
        piece = Block(*sparse_loops.transpose(*block, self._n_columns, span.start))
        self._pieces[span.start] = KeptBlock(piece, self._spool)
        self._n_rows.append(span.stop)

    def columns(self, values: int) -> RowBlocks:
        """Return the transposed matrix, in blocks of about `values` stored values, or more for a very large matrix."""
        pieces = [self._pieces[start] for start in sorted(self._pieces)]
        indptr = sum((piece.indptr for piece in pieces), np.zeros(self._n_columns + 1, np.int64))
        runs = balanced_spans(indptr, max(values, VALUES_PER_READ * len(pieces)))

        def load(i: int) -> Block:
            parts = [piece.rows(runs[i].start, runs[i].stop) for piece in pieces]
            offsets = np.cumsum([0] + [part.indptr[-1] for part in parts[:-1]])
            bounds = np.stack([part.indptr for part in parts], axis=1) + offsets
            indices, data = np.concatenate([p.indices for p in parts]), np.concatenate([p.data for p in parts])
            merged = Block(*sparse_loops.gather_runs(bounds[:-1].ravel(), bounds[1:].ravel(), indices, data))
            return merged._replace(indptr=merged.indptr[:: len(parts)].copy())

        return RowBlocks(max(self._n_rows), runs, load)


class Reorderer:
    """This takes a matrix in blocks of rows, and gives back dense runs of its rows in another order."""

    def __init__(self, order: np.ndarray, n_rows: int, n_columns: int, spool: Spool) -> None:
        """`order` lists the rows to keep, in their new order."""
        self._places = np.full(n_rows, -1, np.int32)
        self._places[order] = np.arange(len(order))
        self._n_columns = n_columns
        self._spool = spool
        self._pieces: list[tuple[np.ndarray, KeptBlock]] = []

    def add(self, span: slice, block: Block) -> None:
        """Keep the wanted rows of a block, which holds the rows `span` of the matrix."""
        places = self._places[span]
        rows = np.argsort(places)[np.count_nonzero(places < 0) :]
        self._pieces.append((places[rows], KeptBlock(block.take(rows), self._spool)))

    def dense(self, xp: ModuleType, span: slice) -> Any:
        """Return a run of the reordered rows as a float32 array of the library `xp`, NumPy or CuPy."""
        tile = xp.zeros((span.stop - span.start, self._n_columns), np.float32)
        parts = []
        for places, piece in self._pieces:
            start, stop = places.searchsorted((span.start, span.stop)).tolist()
            if start < stop:
                parts.append((places[start:stop] - span.start, piece.rows(start, stop)))
        if xp is not np:
            _scatter_on_gpu(xp, parts, tile)
            return tile
        for rows, block in parts:
            sparse_loops.add_to_dense(*block, rows, tile, squared=False)
        return tile


def _scatter_on_gpu(cupy: ModuleType, parts: list[tuple[np.ndarray, Block]], tile: Any) -> None:
    """Only the stored values travel, and from pinned memory. Filling the tile on the host takes three times as long."""
    ends = np.concatenate([block.indptr[1:] - block.indptr[:-1] for _, block in parts]).cumsum()
    if not ends[-1]:
        return
    columns, values = (gpu_library("cupyx").empty_pinned(int(ends[-1]), dtype) for dtype in (np.int32, np.float32))
    np.concatenate([block.indices for _, block in parts], out=columns)
    np.concatenate([block.data for _, block in parts], out=values)
    rows = cupy.asarray(np.concatenate([tile_rows for tile_rows, _ in parts]))
    rows = rows[cupy.searchsorted(cupy.asarray(ends), cupy.arange(len(values)), side="right")]
    tile[rows, cupy.asarray(columns)] = cupy.asarray(values)
