"""Sums over groups of rows, shared among threads so that each group's rows are added in file order."""

from collections.abc import Callable, Sequence

import numpy as np

from cellgauge.kernels.blocks import Block
from cellgauge.kernels.sparse_loops import add_to_dense
from cellgauge.kernels.threads import thread_count, thread_map

type Batch = list[tuple[slice, Block]]


def group_sizes(groups: np.ndarray) -> np.ndarray:
    """Count the rows of each group. Rows in group -1 are left out."""
    return np.bincount(groups[groups >= 0])


def in_lanes(
    batch: Batch, groupings: Sequence[np.ndarray], add: Callable[[int, slice, Block, np.ndarray], None]
) -> None:
    """Call `add(grouping, span, block, groups)` on threads, for every grouping and every block of the batch.

    The groups are shared among lanes, so that no two threads add to the same group. A lane sees the rows of its groups,
    and the other rows as -1. `grouping` is a position in `groupings`.
    """
    lanes = -(-thread_count() // len(groupings))

    def run(task: int) -> None:
        which, lane = divmod(task, lanes)
        for span, block in batch:
            groups = groupings[which][span]
            add(which, span, block, np.where(groups % lanes == lane, groups, -1))

    thread_map(run, range(lanes * len(groupings)))


class GroupSums:
    """This adds up the rows of each group, as the blocks of a matrix are read.

    Parameters
    ----------
    groupings
        One or more arrays that give each row's group, or -1 to leave the row out.
    n_columns
        The number of columns of the matrix.
    term
        A function of the stored values, whose results are summed in their place.

    Attributes
    ----------
    sums
        For each grouping, the sums so far, groups × columns.
    """

    def __init__(
        self, groupings: Sequence[np.ndarray], n_columns: int, term: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> None:
        self._groupings, self._term = groupings, term
        self.sums = [np.zeros((groups.max() + 1, n_columns)) for groups in groupings]

    def add(self, batch: Batch) -> None:
        """Add a batch of blocks to the sums."""
        squared = self._term is np.square  # the kernel squares as it adds, which spares a copy
        if (term := self._term) and not squared:
            batch = thread_map(lambda item: (item[0], item[1].with_data(term(item[1].data.astype(np.float64)))), batch)
        in_lanes(
            batch, self._groupings, lambda i, _, block, groups: add_to_dense(*block, groups, self.sums[i], squared)
        )
