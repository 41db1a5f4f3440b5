"""Sums over groups of rows, shared among threads so that each group's rows are added in file order."""

from collections.abc import Callable, Sequence

import numpy as np

from cellgauge.kernels.blocks import Block
from cellgauge.kernels.sparse_loops import add_to_dense
from cellgauge.kernels.threads import thread_count, thread_map

type Batch = list[tuple[slice, Block]]


def group_sizes(groups: np.ndarray) -> np.ndarray:
    return np.bincount(groups[groups >= 0])


def in_lanes(
    batch: Batch, groupings: Sequence[np.ndarray], add: Callable[[int, slice, Block, np.ndarray], None]
) -> None:
    """Call `add(grouping, span, block, groups)`. A lane sees some of the groups, and the other rows as -1."""
    lanes = -(-thread_count() // len(groupings))

    def run(task: int) -> None:
        which, lane = divmod(task, lanes)
        for span, block in batch:
            groups = groupings[which][span]
            add(which, span, block, np.where(groups % lanes == lane, groups, -1))

    thread_map(run, range(lanes * len(groupings)))


class GroupSums:
    """For each grouping, the groups × columns sums of the values, or of a `term` of them."""

    def __init__(
        self, groupings: Sequence[np.ndarray], n_columns: int, term: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> None:
        self._groupings, self._term = groupings, term
        self.sums = [np.zeros((groups.max() + 1, n_columns)) for groups in groupings]

    def add(self, batch: Batch) -> None:
        if term := self._term:
            batch = thread_map(lambda item: (item[0], item[1].with_data(term(item[1].data.astype(np.float64)))), batch)
        in_lanes(batch, self._groupings, lambda which, _, block, groups: add_to_dense(*block, groups, self.sums[which]))
