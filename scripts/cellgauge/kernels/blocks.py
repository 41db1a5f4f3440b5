"""A sparse matrix as blocks of rows that are loaded on demand, so that no step holds all of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cellgauge.kernels import sparse_loops
from cellgauge.kernels.spool import Spilled, Spool
from cellgauge.kernels.threads import spans, thread_count, thread_map
from cellgauge.progress import progress

BLOCK_VALUES = 2**21
MOST_BLOCKS = 512


class Block(NamedTuple):
    """CSR arrays: int64, int32, and float32 or float64. Shared with the source, so never written to."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    def take(self, rows: np.ndarray) -> "Block":
        return Block(*sparse_loops.gather_runs(self.indptr[rows], self.indptr[rows + 1], self.indices, self.data))

    def with_data(self, data: np.ndarray) -> "Block":
        return Block(self.indptr, self.indices, data)


class KeptBlock:
    """A block in a spool, from which runs of rows can be read."""

    def __init__(self, block: Block, spool: Spool) -> None:
        self.indptr = block.indptr
        self._indices: np.ndarray | Spilled = spool.keep(block.indices)
        self._data: np.ndarray | Spilled = spool.keep(block.data)

    def rows(self, start: int = 0, stop: int | None = None) -> Block:
        indptr = self.indptr[start : None if stop is None else stop + 1]
        values = slice(indptr[0], indptr[-1])
        return Block(indptr - indptr[0], self._indices[values], self._data[values])


def block_values(total: int) -> int:
    """Stored values per block. Blocks grow with a very large matrix, as each costs an index over the columns."""
    return int(np.clip(total // MOST_BLOCKS, BLOCK_VALUES, 8 * BLOCK_VALUES))


def balanced_spans(indptr: np.ndarray, values: int) -> list[slice]:
    """Runs of rows that hold about `values` stored values each."""
    cuts = np.searchsorted(indptr, np.arange(values, indptr[-1], values))
    return [slice(a, b) for a, b in pairwise(sorted({0, *cuts.tolist(), len(indptr) - 1}))]


@dataclass(frozen=True)
class RowBlocks:
    n_columns: int
    spans: list[slice]
    #: The block at a position in `spans`; safe to call from any thread.
    load: Callable[[int], Block]

    @property
    def n_rows(self) -> int:
        return self.spans[-1].stop if self.spans else 0

    def batches(self, what: str) -> Iterator[list[tuple[slice, Block]]]:
        """The blocks in order, one for each thread at a time."""
        batches = spans(len(self.spans), thread_count())
        for batch in progress(batches, what, len(batches)):
            yield thread_map(lambda i: (self.spans[i], self.load(i)), range(batch.start, batch.stop))

    def map(self, change: Callable[[slice, Block], Block]) -> "RowBlocks":
        return RowBlocks(self.n_columns, self.spans, lambda i: change(self.spans[i], self.load(i)))

    def take(self, rows: np.ndarray) -> "RowBlocks":
        """The sorted `rows`, which may repeat. A block that holds none of them is never loaded."""
        if np.array_equal(rows, np.arange(self.n_rows)):
            return self
        pieces = []
        for i, span in enumerate(self.spans):
            start, stop = np.searchsorted(rows, [span.start, span.stop]).tolist()
            longest = 2 * (span.stop - span.start)
            pieces += [(i, slice(start + part.start, start + part.stop)) for part in spans(stop - start, longest)]

        def load(at: int) -> Block:
            i, piece = pieces[at]
            return self.load(i).take(rows[piece] - self.spans[i].start)

        return RowBlocks(self.n_columns, [piece for _, piece in pieces], load)

    def take_columns(self, columns: np.ndarray) -> "RowBlocks":
        if np.array_equal(columns, np.arange(self.n_columns)):
            return self
        new_column = np.full(self.n_columns, -1, np.int32)
        new_column[columns] = np.arange(len(columns))
        return RowBlocks(
            len(columns), self.spans, lambda i: Block(*sparse_loops.map_columns(*self.load(i), new_column))
        )

    def followed_by(self, other: "RowBlocks") -> "RowBlocks":
        shifted = [slice(span.start + self.n_rows, span.stop + self.n_rows) for span in other.spans]
        own = len(self.spans)
        return RowBlocks(
            self.n_columns, self.spans + shifted, lambda i: self.load(i) if i < own else other.load(i - own)
        )

    def spooled(self) -> "RowBlocks":
        """Load each block once and keep it, for a source that is slow to read again."""
        spool = Spool()
        kept: dict[int, KeptBlock] = {}

        def load(i: int) -> Block:
            if i not in kept:
                kept[i] = KeptBlock(self.load(i), spool)
            return kept[i].rows()

        return RowBlocks(self.n_columns, self.spans, load)
