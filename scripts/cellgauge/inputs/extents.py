"""Read an HDF5 array's rows from where HDF5 says that they lie.

h5py reads and unpacks under one lock, so its threads take turns. This serves the two forms that anndata usually writes,
plain and gzip, to any number of threads at once.
"""

import math
import zlib
from dataclasses import dataclass
from io import BufferedReader
from typing import Any

import h5py
import numpy as np


@dataclass(frozen=True)
class Extents:
    """The stretches of a file's bytes that hold an array, each with some whole rows of it."""

    path: str
    dtype: np.dtype
    shape: tuple[int, ...]
    #: Each extent's first row, with the end of the last one after them; and its place in the file.
    first_rows: np.ndarray
    offsets: np.ndarray
    #: The bytes of each extent, if they are packed with gzip.
    packed_sizes: np.ndarray | None = None

    @staticmethod
    def of(array: Any) -> Extents | None:
        """Locate an h5py array. It is None for one that only HDF5 can put together."""
        file, properties = array.file, array.id.get_create_plist()
        filters = [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]
        # A file that this process has open for writing may have changes that are not on disk yet.
        as_on_disk = file.driver == "sec2" and file.mode == "r" and not file.userblock_size
        as_in_memory = array.dtype.kind in "iuf" and array.id.get_type() == h5py.h5t.py_create(array.dtype)
        if not (as_on_disk and as_in_memory and array.size) or filters not in ([], [h5py.h5z.FILTER_DEFLATE]):
            return None
        described = file.filename, array.dtype, array.shape
        if not array.chunks:
            offset = array.id.get_offset()
            return None if offset is None else Extents(*described, np.array([0, len(array)]), np.array([offset]))
        if array.chunks[1:] != array.shape[1:]:
            return None
        chunks: list[tuple[int, ...]] = []
        array.id.chunk_iter(
            lambda own: chunks.append((own.chunk_offset[0], own.byte_offset, own.size, own.filter_mask))
        )
        first_rows, offsets, sizes, skipped_filters = np.array(sorted(chunks), np.int64).reshape(-1, 4).T
        if skipped_filters.any() or not np.array_equal(first_rows, np.arange(0, len(array), array.chunks[0])):
            return None
        bounds = np.append(first_rows, first_rows[-1] + array.chunks[0])
        if filters:
            return Extents(*described, bounds, offsets, sizes)
        starts = np.append(True, offsets[1:] != offsets[:-1] + sizes[:-1])  # chunks that adjoin are read as one
        return Extents(*described, bounds[np.append(starts, True)], offsets[starts])

    def read(self, span: slice) -> np.ndarray:
        """Read a run of rows into a new array."""
        start, stop, _ = span.indices(self.shape[0])
        return self.read_runs(np.array([start]), np.array([max(start, stop)]))

    def read_runs(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Read the runs of rows `starts[i]:stops[i]` into one new array, end to end."""
        rows = np.empty(((stops - starts).sum(), *self.shape[1:]), self.dtype)
        room, row_bytes = rows.reshape(-1).view(np.uint8).data, self.dtype.itemsize * math.prod(self.shape[1:])
        first_extents = self.first_rows.searchsorted(starts, "right") - 1
        with open(self.path, "rb") as file:
            for start, stop, extent in np.column_stack([starts, stops, first_extents]).tolist():
                while start < stop:
                    first, end = self.first_rows[extent : extent + 2].tolist()
                    n_bytes = (min(stop, end) - start) * row_bytes
                    self._fill(room[:n_bytes], file, extent, (start - first) * row_bytes, (end - first) * row_bytes)
                    room, start, extent = room[n_bytes:], end, extent + 1
        return rows

    def _fill(self, part: memoryview, file: BufferedReader, extent: int, skipped: int, extent_bytes: int) -> None:
        """Fill `part` with an extent's bytes, from `skipped` bytes into it."""
        if self.packed_sizes is None:
            file.seek(self.offsets[extent] + skipped)
            whole = file.readinto(part) == len(part)
        else:
            file.seek(self.offsets[extent])
            plain = zlib.decompress(file.read(self.packed_sizes[extent]), bufsize=extent_bytes)
            if whole := len(plain) == extent_bytes:
                part[:] = memoryview(plain)[skipped : skipped + len(part)]
        if not whole:
            raise OSError("a part of an array is cut short")
