"""Differential expression: from rank tests and means to fold changes and FDRs."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cellgauge.kernels import rank_sums
from cellgauge.kernels.blocks import RowBlocks
from cellgauge.kernels.rank_sums import Tests
from cellgauge.kernels.threads import thread_count, use_threads
from cellgauge.perturbation.summary.record import DE

#: One block is on the GPU while the others are loaded and checked.
GPU_BLOCKS_IN_HAND = 4


def rank_tests(
    by_gene: Callable[[int], RowBlocks], groupings: Sequence[np.ndarray], on_gpu: bool, strata: np.ndarray | None = None
) -> list[Tests]:
    """Test every gene of every perturbation against the controls: Mann-Whitney's U and p, for each grouping.

    `by_gene` gives the genes × cells in blocks of about so many values. With `strata`, each cell meets only the
    controls of its own.
    """
    if on_gpu:
        from cellgauge.kernels import rapids

        with use_threads(min(thread_count(), GPU_BLOCKS_IN_HAND)):
            return rank_sums.rank_tests(by_gene(rapids.block_values()), groupings, rapids.block_test())
    test = rank_sums.rank_block if strata is None else partial(rank_sums.stratified_block, strata)
    return rank_sums.rank_tests(by_gene(rank_sums.CPU_BLOCK_VALUES), groupings, test)


def differential_expression(
    tests: Tests,
    means: np.ndarray,
    sizes: np.ndarray,
    tested: np.ndarray,
    epsilon: float,
    control_means: np.ndarray | None = None,
    control_sizes: np.ndarray | None = None,
) -> DE:
    """Make fold changes and FDRs from one grouping's rank tests and means.

    Parameters
    ----------
    tests
        U and p, each perturbations × genes.
    means, sizes
        Each group's means in count space, and its number of cells. The control is last.
    tested
        Which genes a perturbation's table keeps: one mask for all, or a row for each.
    epsilon
        What is added to both means of a fold change.
    control_means, control_sizes
        With matched controls, those of each perturbation.

    Returns
    -------
    DE
        The FDRs are over the `tested` genes, and NaN for the others. A fold change of 0/0 counts as no change.
    """
    statistic, p_value = tests
    with np.errstate(divide="ignore", invalid="ignore"):
        change = np.log2((means[:-1] + epsilon) / ((means[-1] if control_means is None else control_means) + epsilon))
    change[np.isnan(change)] = 0
    fdr = rank_sums.benjamini_hochberg(p_value, tested)
    return DE(change, fdr, p_value, statistic, means, sizes, epsilon, control_means, control_sizes)


def above_cpm(count_sums: np.ndarray, floor: float) -> np.ndarray:
    """Mark the genes whose pooled CPM is above `floor` in the perturbation or in the control."""
    totals = count_sums.sum(axis=1, keepdims=True)
    above = count_sums / np.where(totals > 0, totals, 1) * 1e6 > floor
    return above[:-1] | above[-1]
