"""A sparse matrix as blocks of rows that are loaded on demand, so that no step holds all of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cellgauge.kernels import sparse_loops
from cellgauge.kernels.spool import Spilled, Spool
from cellgauge.kernels.threads import spans, thread_count, thread_map
from cellgauge.progress import progress

BLOCK_VALUES = 2**21
MOST_BLOCKS = 512
#: Up to this share of a block's rows are read one by one, which is then quicker than loading the block.
PICKED_SHARE = 1 / 8


class Block(NamedTuple):
    """A block holds some rows of a sparse matrix as CSR arrays: int64, int32, and float32 or float64.

    The arrays may be shared with their source, so they must never be written to.
    """

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    def take(self, rows: np.ndarray) -> Block:
        """Copy the given rows, in that order, into a new block."""
        return Block(*sparse_loops.gather_runs(self.indptr[rows], self.indptr[rows + 1], self.indices, self.data))

    def with_data(self, data: np.ndarray) -> Block:
        """Return a block that has other values at the same positions."""
        return Block(self.indptr, self.indices, data)


def read_runs(array: Any, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Read the sorted runs `starts[i]:stops[i]` of an array, end to end.

    An array that can skip what lies between them has a function `read_runs` of its own.
    """
    if skipping := getattr(array, "read_runs", None):
        return skipping(starts, stops)
    first = int(starts[0])
    covering = array[first : int(stops[-1])]
    return np.concatenate([covering[start:stop] for start, stop in zip(starts - first, stops - first, strict=True)])


def read_rows(indptr: np.ndarray, indices: Any, data: Any, rows: np.ndarray) -> Block:
    """Read only these sorted rows of a CSR matrix whose `indices` and `data` may lie on disk."""
    starts, stops = indptr[rows], indptr[rows + 1]
    return Block(np.append(0, np.cumsum(stops - starts)), *(read_runs(part, starts, stops) for part in (indices, data)))


class KeptBlock:
    """A kept block lies in a spool, in memory or on disk, and runs of its rows can be read back."""

    def __init__(self, block: Block, spool: Spool) -> None:
        self.indptr = block.indptr
        self._indices: np.ndarray | Spilled = spool.keep(block.indices)
        self._data: np.ndarray | Spilled = spool.keep(block.data)

    def rows(self, start: int = 0, stop: int | None = None) -> Block:
        """Read back the rows from `start` up to `stop`, or all of them by default."""
        indptr = self.indptr[start : None if stop is None else stop + 1]
        values = slice(indptr[0], indptr[-1])
        return Block(indptr - indptr[0], self._indices[values], self._data[values])

    def pick(self, rows: np.ndarray) -> Block:
        """Read back only these sorted rows."""
        return read_rows(self.indptr, self._indices, self._data, rows)


def block_values(total: int) -> int:
    """Choose how many stored values a block holds, for a matrix that has `total` of them.

    Blocks grow with a very large matrix, because each block costs an index over the columns.
    """
    return int(np.clip(total // MOST_BLOCKS, BLOCK_VALUES, 8 * BLOCK_VALUES))


def balanced_spans(indptr: np.ndarray, values: int) -> list[slice]:
    """Split the rows into runs that hold about `values` stored values each."""
    cuts = np.searchsorted(indptr, np.arange(values, indptr[-1], values))
    return [slice(a, b) for a, b in pairwise(sorted({0, *cuts.tolist(), len(indptr) - 1}))]


@dataclass(frozen=True)
class RowBlocks:
    """A sparse matrix is read through this, one block of rows at a time. `spans` gives each block's rows."""

    n_columns: int
    spans: list[slice]
    #: Loads the block at a position in `spans`. It is safe to call from any thread.
    load: Callable[[int], Block]
    #: Loads only some rows of that block. Without it, each context of a pooled screen would load the whole matrix.
    pick: Callable[[int, np.ndarray], Block] | None = None

    @property
    def n_rows(self) -> int:
        """Return the number of rows in all blocks together."""
        return self.spans[-1].stop if self.spans else 0

    def batches(self, what: str) -> Iterator[list[tuple[slice, Block]]]:
        """Yield the blocks in order with their spans, one for each thread at a time. `what` labels the progress."""
        batches = spans(len(self.spans), thread_count())
        for batch in progress(batches, what, len(batches)):
            yield thread_map(lambda i: (self.spans[i], self.load(i)), range(batch.start, batch.stop))

    def map(self, change: Callable[[slice, Block], Block]) -> RowBlocks:
        """Return a matrix whose blocks pass through `change(span, block)` as they are loaded."""
        return RowBlocks(self.n_columns, self.spans, lambda i: change(self.spans[i], self.load(i)))

    def map_rows(self, change: Callable[[Block], Block]) -> RowBlocks:
        """As `map`, for a change that treats every row alike, so that rows can still be picked."""
        return RowBlocks(
            self.n_columns, self.spans, lambda i: change(self.load(i)), lambda i, rows: change(self._rows(i, rows))
        )

    def _rows(self, i: int, rows: np.ndarray) -> Block:
        if self.pick and len(rows) <= PICKED_SHARE * (self.spans[i].stop - self.spans[i].start):
            return self.pick(i, rows)
        return self.load(i).take(rows)

    def take(self, rows: np.ndarray) -> RowBlocks:
        """Keep only `rows`, which must be sorted and may repeat. A block that holds none of them is never loaded."""
        if np.array_equal(rows, np.arange(self.n_rows)):
            return self
        pieces = []
        for i, span in enumerate(self.spans):
            start, stop = np.searchsorted(rows, [span.start, span.stop]).tolist()
            longest = 2 * (span.stop - span.start)
            pieces += [(i, slice(start + part.start, start + part.stop)) for part in spans(stop - start, longest)]

        def load(at: int) -> Block:
            i, piece = pieces[at]
            return self._rows(i, rows[piece] - self.spans[i].start)

        return RowBlocks(self.n_columns, [piece for _, piece in pieces], load)

    def take_columns(self, columns: np.ndarray) -> RowBlocks:
        """Keep only `columns`, numbered in the order given."""
        if np.array_equal(columns, np.arange(self.n_columns)):
            return self
        new_column = np.full(self.n_columns, -1, np.int32)
        new_column[columns] = np.arange(len(columns))
        renumbered = self.map_rows(lambda block: Block(*sparse_loops.map_columns(*block, new_column)))
        return replace(renumbered, n_columns=len(columns))

    @staticmethod
    def stacked(parts: Sequence[RowBlocks]) -> RowBlocks:
        """Put the rows of several matrices one below the other."""
        starts = np.cumsum([0, *(part.n_rows for part in parts)]).tolist()
        owners = [part for part in parts for _ in part.spans]
        places = [i for part in parts for i in range(len(part.spans))]
        shifted = [
            slice(start + span.start, start + span.stop)
            for start, part in zip(starts, parts, strict=False)
            for span in part.spans
        ]
        return RowBlocks(
            parts[0].n_columns,
            shifted,
            lambda at: owners[at].load(places[at]),
            lambda at, rows: owners[at]._rows(places[at], rows),
        )

    def spooled(self, spool: Spool | None = None) -> RowBlocks:
        """Load each block once and keep it, for a source that is slow to read again."""
        spool = spool or Spool()
        kept: dict[int, KeptBlock] = {}

        def keep(i: int) -> KeptBlock:
            if i not in kept:
                kept[i] = KeptBlock(self.load(i), spool)
            return kept[i]

        return RowBlocks(self.n_columns, self.spans, lambda i: keep(i).rows(), lambda i, rows: keep(i).pick(rows))
