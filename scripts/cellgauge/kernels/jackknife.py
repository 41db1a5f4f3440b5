"""How much leaving out one cell moves a group's bulk profile."""

import numpy as np

from cellgauge.kernels.jit import inlined, jit_reordered

# Up to here, nine terms of the series for log1p are exact to 1e-13 of the value.
_SERIES_LIMIT = 0.04


@inlined
def _series(z: float) -> float:
    return z * (
        1 - z * (1 / 2 - z * (1 / 3 - z * (1 / 4 - z * (1 / 5 - z * (1 / 6 - z * (1 / 7 - z * (1 / 8 - z / 9)))))))
    )


@jit_reordered
def add_shifts(
    indptr: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    groups: np.ndarray,
    totals: np.ndarray,
    group_totals: np.ndarray,
    group_counts: np.ndarray,
    scale: float,
    shift_sums: np.ndarray,
    square_sums: np.ndarray,
) -> None:
    """Leave out each cell of a block in turn, and add up how its group's bulk profile shifts.

    The profile is log1p(scale × counts / total). The shifts give its jackknife variance.

    Parameters
    ----------
    indptr, indices, counts
        The block's CSR arrays, cells × genes.
    groups, totals
        Each cell's group, or -1 to skip the cell, and its total count.
    group_totals, group_counts
        Each group's total count, and its summed counts as groups × genes.
    scale
        The total that a profile is normalised to.
    shift_sums, square_sums
        The results, which are added to in place: the sums of the shifts, groups × genes, and each group's sum of
        squared shifts over all genes.
    """
    shifts, every_gene = np.empty(group_counts.shape[1]), np.arange(group_counts.shape[1], dtype=np.int32)
    for i, group in enumerate(groups):
        if group < 0:
            continue
        pooled, rest = group_counts[group], group_totals[group] - totals[i]
        before = scale / group_totals[group] if group_totals[group] > 0 else 0.0
        after = scale / rest if rest > 0 else 0.0
        shifts[:] = 0
        for j in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            shifts[np.uint32(indices[j])] = counts[j]
        for gene in range(shifts.size):
            shifts[gene] = (after * (pooled[gene] - shifts[gene]) - before * pooled[gene]) / (1 + before * pooled[gene])
        sums, squares = shift_sums[group], 0.0
        for gene in range(shifts.size):  # without a branch, so that it runs on vector instructions
            shift = _series(shifts[gene]) if abs(shifts[gene]) <= _SERIES_LIMIT else 0.0
            sums[gene] += shift
            squares += shift * shift
        # A gene that the cell lacks shifts by no more than the scale does.
        steady = abs(after - before) <= _SERIES_LIMIT / 2 * before
        for column in indices[indptr[i] : indptr[i + 1]] if steady else every_gene:
            if abs(shifts[np.uint32(column)]) > _SERIES_LIMIT:
                shift = float(np.log1p(shifts[column]))
                sums[column] += shift
                squares += shift * shift
        square_sums[group] += squares
