"""Read an HDF5 array's rows from where HDF5 says that they lie.

h5py reads and unpacks under one lock, so its threads take turns. This serves the two forms that anndata usually writes,
plain and gzip, to any number of threads at once.
"""

import zlib
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np


@dataclass(frozen=True)
class Extents:
    """The runs of a file's bytes that hold an array, each with some whole rows of it."""

    path: str
    dtype: np.dtype
    shape: tuple[int, ...]
    #: Each run's first row, with the end of the last run after them; and its place in the file.
    first_rows: np.ndarray
    offsets: np.ndarray
    #: The bytes of each run, if they are packed with gzip.
    packed_sizes: np.ndarray | None = None

    @staticmethod
    def of(array: Any) -> "Extents | None":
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
        rows = np.empty((max(0, stop - start), *self.shape[1:]), self.dtype)
        row_bytes = self.dtype.itemsize * int(np.prod(self.shape[1:]))
        runs = range(self.first_rows.searchsorted(start, "right") - 1, self.first_rows.searchsorted(stop))
        with open(self.path, "rb") as file:
            for run in runs if len(rows) else ():
                first, end = self.first_rows[run : run + 2].tolist()
                part = rows[max(0, first - start) : end - start].reshape(-1).view(np.uint8)
                skipped = max(0, start - first) * row_bytes
                if self.packed_sizes is None:
                    file.seek(self.offsets[run] + skipped)
                    whole = file.readinto(part.data) == part.size
                else:
                    file.seek(self.offsets[run])
                    plain = zlib.decompress(file.read(self.packed_sizes[run]), bufsize=(end - first) * row_bytes)
                    if whole := len(plain) == (end - first) * row_bytes:
                        part[:] = np.frombuffer(plain, np.uint8, part.size, skipped)
                if not whole:
                    raise OSError("a part of an array is cut short")
        return rows
