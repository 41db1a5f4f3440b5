"""A matrix in a file or in memory, read in checked blocks of rows whatever its layout."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cellgauge.errors import InputError
from cellgauge.inputs.labels import as_text
from cellgauge.kernels.threads import spans, thread_map

if TYPE_CHECKING:
    from cellgauge.kernels.blocks import Block, RowBlocks
    from cellgauge.kernels.spool import Spool

DENSE_READ_VALUES = 2**22
#: A read grows up to this to take whole chunks, which would otherwise be unpacked several times.
LONGEST_READ_VALUES = 2**25
#: So many stored values, from each of a few places, show whether a file is worth taking for counts.
GLANCED_VALUES = 2**14


@dataclass(frozen=True)
class Matrix:
    """A matrix is dense, CSR or CSC, in a file or in memory. Its values are checked as they are read."""

    #: The file and the entry, for messages.
    name: str
    layout: Literal["dense", "csr", "csc"]
    shape: tuple[int, int]
    #: These three have `dtype` and `shape`, and give an array when sliced.
    data: Any
    indices: Any = None
    indptr: Any = None
    #: Whether it is slow to unpack, and so is kept after the first pass.
    compressed: bool = False
    chunk_rows: int = 1
    #: The index and the column names, if the matrix is a data frame.
    row_names: list[str] | None = None
    column_names: list[str] | None = None
    #: Reads the cells' names, for messages.
    barcodes: Callable[[], list[str]] | None = None

    @staticmethod
    def of(name: str, x: Any) -> Matrix:
        """Wrap an array or a SciPy sparse matrix."""
        if hasattr(x, "tocsr"):
            x = x if x.format == "csc" else x.tocsr()
            return Matrix(name, x.format, x.shape, x.data, x.indices, x.indptr)
        x = np.asarray(x)
        return Matrix(name, "dense", x.shape, x)

    @staticmethod
    def of_frame(name: str, frame: Any) -> Matrix:
        """Copy a data frame's numbers, with a missing one as NaN."""
        if not frame.shape[1] or any(dtype.kind not in "biuf" for dtype in frame.dtypes):
            raise InputError(f"{name} is a data frame that is not all numbers. Keep its numeric columns only.")
        dtypes = (getattr(dtype, "subtype", dtype) for dtype in frame.dtypes)  # AnnData.to_df gives sparse columns
        wide = any(dtype.kind == "f" and dtype.itemsize >= 8 for dtype in dtypes)
        values = frame.to_numpy(np.float64 if wide else np.float32, na_value=np.nan)
        rows, columns = ([as_text(label) for label in axis] for axis in frame.axes)
        return Matrix(name, "dense", values.shape, values, row_names=rows, column_names=columns)

    def __post_init__(self) -> None:
        if len(self.shape) != 2 or self.data.dtype.kind not in "biuf":
            raise InputError(f"{self.name} is not a two-dimensional matrix of numbers. Name one that is.")
        if 0 in self.shape:
            raise InputError(
                f"{self.name} has no {'cells' if self.shape[0] == 0 else 'columns'}. Check how it was made."
            )

    @property
    def stored_values(self) -> int:
        """Return how many values are stored, which for a dense matrix is all of them."""
        return self.shape[0] * self.shape[1] if self.layout == "dense" else int(self.data.shape[0])

    @property
    def dtype(self) -> type[np.floating]:
        """Return the type that values are read as: float64 for floats of 64 bits or more, and otherwise float32."""
        return np.float64 if self.data.dtype.kind == "f" and self.data.dtype.itemsize >= 8 else np.float32

    def glances(self) -> list[Any]:
        """Read a few stored values from the start, the middle and the end."""
        length = max(1, GLANCED_VALUES // self.shape[1]) if self.layout == "dense" else GLANCED_VALUES
        n = self.data.shape[0]
        return [self.data[start : start + length] for start in (0, n // 2, max(0, n - length))]

    def dense(self, rows: np.ndarray) -> np.ndarray:
        """Read the sorted `rows` into a new dense array. This is for embeddings: a screen is never read this way."""
        out = np.zeros((len(rows), self.shape[1]), self.dtype)
        if self.layout != "dense":
            from cellgauge.kernels.sparse_loops import add_to_dense

            for batch in self.blocks().take(rows).batches("reading"):
                for span, block in batch:
                    add_to_dense(*block, np.arange(span.start, span.stop, dtype=np.int32), out, squared=False)
            return out
        for span in self._dense_spans(DENSE_READ_VALUES):
            start, stop = np.searchsorted(rows, [span.start, span.stop])
            out[start:stop] = self.data[span][rows[start:stop] - span.start]
            self._require_finite(out[start:stop], rows)
        return out

    def blocks(self, spool: Spool | None = None) -> RowBlocks:
        """Return the matrix as sparse blocks of rows, which are loaded on demand. A CSC matrix is read at once.

        What is unpacked is kept in `spool`, or in one of its own.
        """
        from cellgauge.kernels.blocks import Block, RowBlocks, balanced_spans, block_values, read_rows, read_runs
        from cellgauge.kernels.rearrange import Transposer

        values = block_values(self.stored_values)
        if self.layout == "dense":
            runs = self._dense_spans(values)

            def pick_dense(i: int, rows: np.ndarray) -> Block:
                return self._dense_block(read_runs(self.data, runs[i].start + rows, runs[i].start + rows + 1))

            stored = RowBlocks(self.shape[1], runs, lambda i: self._dense_block(self.data[runs[i]]), pick_dense)
        else:
            major, minor = self.shape if self.layout == "csr" else self.shape[::-1]
            indptr = np.asarray(self.indptr[:], np.int64)
            sound = len(indptr) == major + 1 and indptr[0] == 0 and (np.diff(indptr) >= 0).all()
            self._require_sound(sound and indptr[-1] <= min(self.stored_values, self.indices.shape[0]))
            runs = balanced_spans(indptr, values)

            def load(i: int) -> Block:
                bounds = indptr[runs[i].start : runs[i].stop + 1]
                span = slice(bounds[0], bounds[-1])
                return self._sparse_block(Block(bounds - bounds[0], self.indices[span], self.data[span]), minor)

            def pick(i: int, rows: np.ndarray) -> Block:
                return self._sparse_block(read_rows(indptr, self.indices, self.data, runs[i].start + rows), minor)

            stored = RowBlocks(minor, runs, load, pick)
        if self.layout != "csc":
            return stored.spooled(spool) if self.compressed else stored
        transposer = Transposer(self.shape[0], spool)
        for batch in stored.batches("reading columns"):
            thread_map(lambda item: transposer.add(*item), batch)
        return transposer.columns(values)

    def _dense_spans(self, values: int) -> list[slice]:
        n_rows = max(1, values // self.shape[1])
        whole_chunks = max(1, round(n_rows / self.chunk_rows)) * self.chunk_rows
        return spans(self.shape[0], min(whole_chunks, max(n_rows, LONGEST_READ_VALUES // self.shape[1])))

    def _dense_block(self, stored: np.ndarray) -> Block:
        from cellgauge.kernels.blocks import Block
        from cellgauge.kernels.sparse_loops import from_dense

        values = np.ascontiguousarray(stored, self.dtype)
        self._require_finite(values)
        return Block(*from_dense(values))

    def _sparse_block(self, stored: Block, n_columns: int) -> Block:
        from cellgauge.kernels.blocks import Block
        from cellgauge.kernels.sparse_loops import strictly_increasing

        indptr, indices, data = stored.with_data(np.ascontiguousarray(stored.data, self.dtype))
        # The compiled loops trust these indices.
        self._require_sound(indices.size == 0 or (indices.min() >= 0 and indices.max() < n_columns))
        self._require_finite(data)
        block = Block(indptr, np.ascontiguousarray(indices, np.int32), data)
        if strictly_increasing(block.indptr, block.indices):
            return block
        from scipy import sparse

        tidy = sparse.csr_array(block[::-1], shape=(len(indptr) - 1, n_columns), copy=True)
        tidy.sum_duplicates()
        return Block(tidy.indptr.astype(np.int64), tidy.indices.astype(np.int32), tidy.data)

    def _require_finite(self, values: np.ndarray, among: np.ndarray | None = None) -> None:
        if np.isfinite(values).all():
            return
        rows = self._rows_not_finite()
        rows = rows if among is None else np.intersect1d(rows, among)
        first = f"{self.barcodes()[rows[0]]!r}, in row {rows[0] + 1:,}" if self.barcodes else f"in row {rows[0] + 1:,}"
        raise InputError(
            f"{self.name} holds NaN or infinite values in {len(rows):,} of {self.shape[0]:,} rows; the first is "
            f"{first}. Mend or drop them."
        )

    def _rows_not_finite(self) -> np.ndarray:
        runs = self._dense_spans(DENSE_READ_VALUES) if self.layout == "dense" else spans(self.stored_values, 2**22)
        spoilt, indptr = np.zeros(self.shape[0], bool), self.indptr[:] if self.layout == "csr" else ()
        for span in runs:
            with np.errstate(over="ignore"):
                bad = ~np.isfinite(np.asarray(self.data[span], self.dtype))
            if self.layout == "dense":
                spoilt[span] = bad.any(axis=1)
            elif self.layout == "csc":
                np.put(spoilt, self.indices[span][bad], True, mode="clip")
            else:
                np.put(
                    spoilt, np.searchsorted(indptr, span.start + np.flatnonzero(bad), "right") - 1, True, mode="clip"
                )
        return np.flatnonzero(spoilt)

    def _require_sound(self, sound: bool | np.bool_) -> None:
        if not sound:
            raise InputError(f"{self.name} is damaged: its sparse indices do not fit its shape. Write the file again.")
