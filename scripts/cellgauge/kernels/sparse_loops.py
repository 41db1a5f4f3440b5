"""Compiled loops over the three arrays of a block of sparse rows.

Indices are cast to unsigned where they are hot, which spares numba's test for negative ones.
"""

import numpy as np

from cellgauge.kernels.jit import jit, jit_reordered

type Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]

SMALL_COUNTS = 32
BAND = 512


@jit
def from_dense(x: np.ndarray) -> Arrays:
    """Return the CSR arrays (indptr, indices, data) of a dense matrix."""
    stored = 0
    for value in x.ravel():
        stored += value != 0
    indptr = np.zeros(len(x) + 1, np.int64)
    indices, data = np.empty(stored + 1, np.int32), np.empty(stored + 1, x.dtype)
    at = np.uint64(0)
    for i in range(len(x)):
        for j, value in enumerate(x[i]):
            indices[at], data[at] = j, value
            at += np.uint64(value != 0)
        indptr[i + 1] = at
    return indptr, indices[:stored], data[:stored]


@jit
def strictly_increasing(indptr: np.ndarray, indices: np.ndarray) -> bool:
    """Tell whether the column indices of every row are sorted and free of duplicates."""
    faults = 0
    for i in range(indptr.size - 1):
        row = indices[indptr[i] : indptr[i + 1]]
        later = row[1:]
        for j in range(later.size):
            faults += later[j] <= row[j]
    return faults == 0


@jit
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for j in range(source.size):
        target[j] = source[j]


@jit
def gather_runs(starts: np.ndarray, stops: np.ndarray, indices: np.ndarray, data: np.ndarray) -> Arrays:
    """Build CSR arrays whose row i holds the stored values `starts[i]:stops[i]`."""
    indptr = np.zeros(starts.size + 1, np.int64)
    for i in range(starts.size):
        indptr[i + 1] = indptr[i] + stops[i] - starts[i]
    new_indices, new_data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], data.dtype)
    for i in range(starts.size):
        _copy(indices[starts[i] : stops[i]], new_indices[indptr[i] :])
        _copy(data[starts[i] : stops[i]], new_data[indptr[i] :])
    return indptr, new_indices, new_data


@jit
def map_columns(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, new_column: np.ndarray) -> Arrays:
    """Renumber the columns, dropping those that map to -1."""
    new_indptr, new_indices, new_data = np.zeros_like(indptr), np.empty_like(indices), np.empty_like(data)
    at = 0
    for i in range(indptr.size - 1):
        for j in range(indptr[i], indptr[i + 1]):
            new_indices[at], new_data[at] = new_column[indices[j]], data[j]
            at += new_indices[at] >= 0
        new_indptr[i + 1] = at
    return new_indptr, new_indices[:at], new_data[:at]


@jit
def transpose(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, n_columns: int, first_row: int) -> Arrays:
    """Transpose a block, dropping stored zeros. Its rows become the columns numbered from `first_row`."""
    new_indptr = np.zeros(n_columns + 1, np.int64)
    sizes = new_indptr[1:]
    for j in range(indices.size):
        sizes[np.uint32(indices[j])] += data[j] != 0
    for column in range(n_columns):
        new_indptr[column + 1] += new_indptr[column]
    free = new_indptr[:-1].astype(np.uint32)
    rows, values = np.empty(new_indptr[-1], np.int32), np.empty(new_indptr[-1], data.dtype)
    cursors = indptr[:-1].astype(np.uint64)
    # A band of columns at a time keeps the places being written in the cache. Unsorted rows only lose that gain.
    for band_end in range(BAND, n_columns + BAND, BAND):
        for i in range(cursors.size):
            j, row_end = cursors[i], np.uint64(indptr[i + 1])
            while j < row_end and indices[j] < band_end:
                if data[j] != 0:
                    target = np.uint32(indices[j])
                    at = free[target]
                    rows[at], values[at] = first_row + i, data[j]
                    free[target] = at + 1
                j += np.uint64(1)
            cursors[i] = j
    return new_indptr, rows, values


@jit
def add_to_dense(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, rows: np.ndarray, out: np.ndarray, squared: bool
) -> None:
    """Add row i, or its squares in float64, to `out[rows[i]]`, unless that is -1."""
    for i, row in enumerate(rows):
        if row >= 0:
            line = out[row]
            for j in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                if squared:
                    line[np.uint32(indices[j])] += np.float64(data[j]) * np.float64(data[j])
                else:
                    line[np.uint32(indices[j])] += data[j]


@jit_reordered
def row_moments(indptr: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Return each row's sum, its sum of squares, and its numbers of non-zero, fractional and clearly fractional values.

    The result is 5 × rows. A value is clearly fractional if it is more than 0.001 from a whole number.
    """
    moments = np.zeros((5, indptr.size - 1))
    for i in range(indptr.size - 1):
        total = squares = non_zero = fractional = clearly = 0.0
        row = data[indptr[i] : indptr[i + 1]]
        for j in range(row.size):
            value = np.float64(row[j])
            off = abs(value - np.rint(value))
            total += value
            squares += value * value
            non_zero += 1.0 if value != 0 else 0.0
            fractional += 1.0 if off > 0 else 0.0
            clearly += 1.0 if off > 1e-3 else 0.0
        moments[0, i], moments[1, i], moments[2, i] = total, squares, non_zero
        moments[3, i], moments[4, i] = fractional, clearly
    return moments


@jit
def log_normalise(indptr: np.ndarray, counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Compute log1p(count / size) in float32 for each stored count, given one size factor for each cell.

    A cell has few distinct small counts, so each of those is worked out once.
    """
    logged = np.empty(counts.size, np.float32)
    known = np.empty(SMALL_COUNTS, np.float32)
    for i, size in enumerate(sizes):
        known[:] = -1
        for j in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            count = counts[j]
            slot = np.uint32(min(count, np.float32(SMALL_COUNTS - 1)))
            if np.float32(slot) != count:
                logged[j] = np.log1p(count / size)
                continue
            if known[slot] < 0:
                known[slot] = np.log1p(count / size)
            logged[j] = known[slot]
    return logged


@jit_reordered
def row_sums(indptr: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Sum the stored values of each row, in float64."""
    sums = np.empty(indptr.size - 1)
    for i in range(sums.size):
        row, total = data[indptr[i] : indptr[i + 1]], 0.0
        for j in range(row.size):
            total += row[j]
        sums[i] = total
    return sums
