"""Energy distances from dense tiles, written for either array library: NumPy on the CPU, or CuPy on a GPU."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from cellgauge.kernels.gpu import to_host
from cellgauge.kernels.threads import serial_blas, spans, thread_count, thread_map
from cellgauge.progress import progress

TILE_ROWS = 1024
TILE_VALUES = 2**24
#: The other cells are made dense once for each such set of control tiles. On a GPU that is the slow part.
CONTROL_TILES_HELD = 4
CONTROL_TILES_ON_GPU = 32
# float32 products leave about this share of a mean distance in doubt.
ROUNDING = 1e-6


class _Tile(NamedTuple):
    span: slice
    cells: Any
    squared_norms: Any


@dataclass(frozen=True)
class GroupedCells:
    """These cells are sorted by group, with the control last. `sizes` and `means` have one entry for each group."""

    #: Gives a run of the cells as a new float32 array of the given library, NumPy or CuPy.
    dense: Callable[[ModuleType, slice], Any]
    sizes: np.ndarray
    means: np.ndarray

    def first(self, n_groups: int, n_cells: int) -> GroupedCells:
        """Take a small sample: the first `n_cells` cells of the first `n_groups` groups, and of the control."""
        starts = (np.cumsum(self.sizes) - self.sizes).tolist()
        groups = [*range(min(n_groups, len(starts) - 1)), -1]
        parts = [self.dense(np, slice(starts[g], starts[g] + min(n_cells, int(self.sizes[g])))) for g in groups]
        cells = np.concatenate(parts)
        return GroupedCells(
            lambda xp, span: xp.array(cells[span]), np.array([len(part) for part in parts]), self.means[groups]
        )


def energy_distances(xp: ModuleType, cells: GroupedCells, tile_rows: int = TILE_ROWS) -> np.ndarray:
    """Compute the energy distance between each group of cells and the control (Székely and Rizzo, 2013).

    It is 2 × mean d(group, control) − mean d(group, group) − mean d(control, control), where d is the Euclidean
    distance. Each mean is over all pairs, which within a group of n cells is n² of them.

    Parameters
    ----------
    xp
        The array library, NumPy or CuPy.
    cells
        The cells, sorted by group.
    tile_rows
        The most cells that one dense tile holds.

    Returns
    -------
    np.ndarray
        One distance for each group but the control. A distance within rounding error of 0 is 0.
    """
    tile_rows = max(1, min(tile_rows, TILE_VALUES // cells.means.shape[1]))
    bounds = np.concatenate([[0], np.cumsum(cells.sizes)]).tolist()
    first_control = bounds[-2]

    def tiles(start: int, stop: int) -> list[slice]:
        return [slice(start + span.start, start + span.stop) for span in spans(stop - start, tile_rows)]

    def load(span: slice, group: int = -1) -> _Tile:
        # About the group's mean a dot product cancels least, and not at all where every cell is alike.
        centred = cells.dense(xp, span)
        centred -= xp.asarray(cells.means[group], dtype=np.float32)
        return _Tile(span, centred, xp.einsum("ij,ij->i", centred, centred))

    def within(group: int) -> Any:
        group_tiles = tiles(bounds[group], bounds[group + 1])
        total = 0.0
        for i, span in enumerate(group_tiles):
            tile = load(span, group)
            total += _row_sums(xp, tile, tile).sum()
            total += sum(2 * _row_sums(xp, tile, load(earlier, group)).sum() for earlier in group_tiles[:i])
        return total

    def add_distances_to(held: list[_Tile], span: slice) -> None:
        tile = next((other for other in held if other.span == span), None) or load(span)
        for other in held:
            if span.start < first_control or other is tile:
                to_control[span] += _row_sums(xp, tile, other)
            elif other.span.start < span.start:
                to_control[span] += 2 * _row_sums(xp, tile, other)

    # The sums stay on a GPU until the end, so that the host gathers the next tile while it works.
    to_control = xp.zeros(bounds[-1])
    controls, others = tiles(first_control, bounds[-1]), tiles(0, first_control)
    # CuPy's choice of GPU holds for the calling thread only.
    each = thread_map if xp is np else lambda work, items: list(map(work, items))
    with serial_blas():
        for run in spans(len(controls), CONTROL_TILES_HELD if xp is np else CONTROL_TILES_ON_GPU):
            add = partial(add_distances_to, each(load, controls[run]))
            waiting = others + controls[run.start :][::-1]
            steps = spans(len(waiting), 16 * thread_count())
            for step in progress(steps, f"energy distances {run.stop}/{len(controls)}", len(steps)):
                each(add, waiting[step])
        within_sums = np.array([float(total) for total in each(within, range(len(bounds) - 2))])
        spread = within_sums / cells.sizes[:-1].astype(float) ** 2
    between = np.add.reduceat(to_host(to_control), bounds[:-1]) / cells.sizes / cells.sizes[-1]
    energy = 2 * between[:-1] - spread - between[-1]
    return np.where(np.abs(energy) <= ROUNDING * between[:-1], 0, energy)


def _row_sums(xp: ModuleType, a: _Tile, b: _Tile) -> Any:
    """For each cell of `a`, the sum of its distances to the cells of `b`."""
    squared = a.cells @ b.cells.T
    squared *= -2
    squared += a.squared_norms[:, None]
    squared += b.squared_norms
    if a is b:
        xp.fill_diagonal(squared, 0)
    return xp.sqrt(xp.maximum(squared, 0, out=squared), out=squared).sum(axis=1, dtype=np.float64)
