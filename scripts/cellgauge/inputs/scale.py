"""Whether a file holds counts or log1p values, judged on all of it, and refusing what is neither."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cellgauge.errors import InputError
from cellgauge.kernels.blocks import Block, RowBlocks
from cellgauge.kernels.sparse_loops import row_moments, row_sums
from cellgauge.kernels.threads import thread_map

LARGEST_LOGGED = 15
#: Totals this close, relatively, are one total: float16 storage moves them by less.
SAME_TOTAL = 2e-3


@dataclass(frozen=True)
class Scale:
    counts: bool
    #: Each cell's total in count space: of its counts, or of expm1 of its logged values.
    totals: np.ndarray
    #: Each cell's sum of squares, which tells cells apart.
    squares: np.ndarray

    def median_total(self, rows: np.ndarray) -> float:
        totals = self.totals[rows].astype(np.float32)
        return float(np.median(totals[totals > 0])) if totals.any() else 1.0

    def shared_total(self, rows: np.ndarray) -> float | None:
        """The one total of cells that differ from each other, if they have one: they were normalised to it."""
        rows = rows[self.totals[rows] > 0]
        return (
            float(np.median(self.totals[rows]))
            if _one_total(self.totals[rows], self.squares[rows], SAME_TOTAL)
            else None
        )


def _one_total(totals: np.ndarray, squares: np.ndarray, tolerance: float) -> bool:
    return len(totals) > 1 and np.ptp(totals) <= tolerance * totals.max() and np.ptp(squares) > 1e-6 * squares.max()


def clipped(_: slice, block: Block) -> Block:
    return block.with_data(np.maximum(block.data, 0)) if block.data.min(initial=0) < 0 else block


def judge_scale(
    blocks: RowBlocks,
    name: str,
    stated: Literal["counts", "lognorm"] | None,
    clip_negative: bool,
    trusted: bool = False,
) -> Scale:
    """One pass over the file. `trusted` marks a baseline of ours, whose values may be large."""
    cells = np.empty((6, blocks.n_rows))
    extremes = np.zeros((len(blocks.spans), 4))
    position = {span.start: i for i, span in enumerate(blocks.spans)}

    def survey(item: tuple[slice, Block]) -> None:
        span, block = item
        data, largest = block.data, block.data.max(initial=0)
        negative = data[data < 0] if data.min(initial=0) < 0 else data[:0]
        if negative.size:
            data = np.maximum(data, 0)
        cells[:5, span] = row_moments(block.indptr, data)
        with np.errstate(over="ignore", invalid="ignore"):
            # Unlike expm1, exp runs on vector instructions. What that loses is far below float32's hold on a total.
            cells[5, span] = row_sums(block.indptr, np.exp(data)) - np.diff(block.indptr)
        n_large = np.count_nonzero(data >= LARGEST_LOGGED) if largest >= LARGEST_LOGGED else 0
        extremes[position[span.start]] = largest, n_large, negative.size, -negative.sum(dtype=float)

    for batch in blocks.batches("checking values"):
        thread_map(survey, batch)
    totals, squares, non_zero, fractional, clearly_fractional, unlogged_totals = cells
    largest, (n_large, n_negative, negative_mass) = extremes[:, 0].max(), extremes[:, 1:].sum(axis=0)

    share = f"{100 * n_negative / (blocks.n_rows * blocks.n_columns):.3g} % of the values are negative"
    if negative_mass > totals.sum() / 2:
        raise InputError(f"{name}: {share}, as in z-scores. Give counts or log1p values, from a `layer` if need be.")
    if n_negative and not clip_negative:
        raise InputError(f"{name}: {share}. Set `clip_negative` to treat them as 0.")
    if stated == "counts" or (stated is None and not clearly_fractional.any()):
        return Scale(True, totals, squares)
    if stated is None:
        _refuse_other_scales(name, totals, squares, non_zero, fractional, largest)
    elif not trusted and n_large > 0.01 * non_zero.sum():
        raise InputError(f"{name}: `input_type` says log1p, but many values reach {largest:.4g}. Correct `input_type`.")
    return Scale(False, unlogged_totals, squares)


def _refuse_other_scales(
    name: str, totals: np.ndarray, squares: np.ndarray, non_zero: np.ndarray, fractional: np.ndarray, largest: float
) -> None:
    filled = non_zero > 0
    if filled.sum() >= 10 and _one_total(totals[filled], squares[filled], 1e-5):
        raise InputError(
            f"{name}: every cell sums to {totals.max():.4g}, so values are normalised but not logged. "
            "Apply log1p, or set `input_type: counts`."
        )
    whole = filled & (fractional == 0)
    # A logged cell with one distinct value may be whole by chance; one with several is not.
    varied = (non_zero >= 5) & (squares * non_zero > totals**2 * (1 + 1e-9))
    if (whole & varied).any() or whole.sum() > max(1, 0.05 * filled.sum()):
        raise InputError(
            f"{name}: {whole.sum():,} of {filled.sum():,} cells hold counts and the others do not. "
            "Put all cells on one scale; for fractional counts, set `input_type: counts`."
        )
    if largest >= LARGEST_LOGGED:
        raise InputError(
            f"{name}: values are fractional and reach {largest:.4g}, so they are neither counts nor log1p (below "
            f"{LARGEST_LOGGED}). If they are normalised but not logged, apply log1p or set `input_type: counts`."
        )
