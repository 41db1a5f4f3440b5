"""Detect from all of a file's values whether it holds counts or logged values, and refuse what is neither."""

from dataclasses import dataclass

import numpy as np

from cellgauge.errors import InputError
from cellgauge.inputs.annotated import StatedScale
from cellgauge.inputs.log_base import LOG_BASES, SAME_MEASURED_TOTAL, SAME_TOTAL, Evidence, find_base, one_total
from cellgauge.kernels.blocks import Block, RowBlocks
from cellgauge.kernels.sparse_loops import row_moments, row_sums
from cellgauge.kernels.threads import thread_map

#: Values that are logged to the natural base are expected to stay below this.
LARGEST_LOGGED = 15
SAMPLED_CELLS = 64
#: With negative values of more than this share of the positive ones' mass, a prediction may well hold effects.
SIGNED_AS_EFFECTS = 0.05


@dataclass(frozen=True)
class Scale:
    """This describes the scale of a whole file. It is detected once, and serves every context and stage."""

    #: The base of the logarithm, or None for counts.
    log_base: float | None
    #: Whether the cells hold counts, or logged values from which their counts can be had again.
    measured: bool
    #: Each cell's total in count space: over the genes that it is to be normalised over, and over all of its file's.
    totals: np.ndarray
    file_totals: np.ndarray
    #: Each cell's sum of squares, which tells cells apart.
    squares: np.ndarray
    #: The negative values' mass, over the positive ones'.
    negative_share: float
    #: Each gene's sum over a few of the cells: enough to tell the high ones.
    expression: np.ndarray
    #: Whether its negative values are scored as they are, and not as 0.
    signed: bool

    @property
    def counts(self) -> bool:
        """Tell whether the file holds counts and not logged values."""
        return self.log_base is None

    def median_total(self, rows: np.ndarray) -> float:
        """Return the median total of these cells, leaving out empty ones. It is 1 if all are empty."""
        totals = self.totals[rows].astype(np.float32)
        return float(np.median(totals[totals > 0])) if totals.any() else 1.0

    def share_a_total(self, rows: np.ndarray, over_all_genes: bool = False) -> bool:
        """Tell whether these cells were normalised to one total."""
        totals = (self.file_totals if over_all_genes else self.totals)[rows]
        return one_total(
            totals[totals > 0], self.squares[rows][totals > 0], SAME_MEASURED_TOTAL if self.measured else SAME_TOTAL
        )


@dataclass(frozen=True)
class Expectation:
    """This holds what is known of a file before its values are read."""

    in_uns: StatedScale
    input_type: str | None = None
    clip_negative: bool = False
    #: The base of logged values that show none, and state none.
    usual_base: float = np.e
    #: Whether the file could hold effects.
    prediction: bool = False
    #: Whether it is a prediction of means, whose small negative values need no clipping.
    means: bool = False
    #: Whether to take a logarithm for a natural one, as cell-eval does, unless `input_type` gives its base.
    as_published: bool = False


def clipped(block: Block) -> Block:
    """Return the block with its negative values set to 0."""
    return block.with_data(np.maximum(block.data, 0)) if block.data.min(initial=0) < 0 else block


def detect_scale(
    blocks: RowBlocks,
    name: str,
    expected: Expectation,
    telling_rows: np.ndarray | None = None,
    genes: np.ndarray | None = None,
) -> Scale:
    """Detect whether a matrix holds counts or logged values, and to which base.

    It takes one pass over the file, and a second if the logarithm is not the natural one.

    Parameters
    ----------
    blocks
        The values, cells × genes.
    name
        What messages call the matrix.
    expected
        What the config and the file's `uns` say about the values.
    telling_rows
        The cells from which a sample is taken to detect the base. None is all of them.
    genes
        A mask of the genes that each cell's total is taken over. None is all of them.

    Returns
    -------
    Scale
        The base, or None for counts, with each cell's totals.

    Raises
    ------
    InputError
        If the values are on another scale, such as z-scores, or contradict `expected`.
    """
    rows = np.arange(blocks.n_rows) if telling_rows is None else telling_rows
    sample = np.unique(rows[np.linspace(0, len(rows) - 1, min(len(rows), SAMPLED_CELLS)).astype(int)])
    scan = _Pass(blocks, sample, genes, np.e)
    totals, _, _, _, clearly_fractional = scan.moments
    negative_share = scan.negative_mass / max(float(totals.sum()), 1e-30)
    stated = expected.input_type or expected.in_uns.baseline
    counts = stated == "counts" or (stated is None and not clearly_fractional.any())
    signed = bool(scan.n_negative) and expected.means and not counts and not expected.clip_negative
    if scan.n_negative and not (signed and negative_share <= SIGNED_AS_EFFECTS):
        _refuse_negatives(name, scan.n_negative / (blocks.n_rows * blocks.n_columns), negative_share, expected)
    if counts:
        return Scale(None, True, scan.listed_sums, totals, scan.moments[1], negative_share, scan.expression(), False)

    evidence = _evidence(scan, stated, expected)
    if stated is None:
        _refuse_other_scales(name, scan.moments, scan.largest * np.log(evidence.base))
    if evidence.base != np.e:
        scan = _Pass(blocks, sample, genes, evidence.base)
    if not expected.in_uns.baseline and scan.n_large > 0.01 * scan.moments[2].sum():
        raise InputError(
            f"{name}: `input_type` says log1p, but many values reach {scan.largest:.4g}. Correct `input_type`."
        )
    totals, file_totals = scan.unlogged_totals
    return Scale(
        evidence.base,
        evidence.measured and not signed,
        totals,
        file_totals,
        scan.moments[1],
        negative_share,
        scan.expression(),
        signed,
    )


def _evidence(scan: _Pass, stated: str | None, expected: Expectation) -> Evidence:
    """Choose the base of the logarithm. The values outweigh `uns`, which may have been copied from another file."""
    if stated or expected.as_published:
        bases = [LOG_BASES[stated or "lognorm"]]
    else:
        possible = scan.largest * np.log(expected.usual_base) < LARGEST_LOGGED
        likeliest = expected.in_uns.log_base or (expected.usual_base if possible else np.e)
        bases = list(dict.fromkeys([likeliest, *LOG_BASES.values()]))
    return find_base(scan.sampled_cells(), bases) or Evidence(bases[0], measured=False)


class _Pass:
    """One pass over a matrix gathers each cell's moments and totals, taking negative values as 0."""

    def __init__(self, blocks: RowBlocks, sample: np.ndarray, genes: np.ndarray | None, base: float) -> None:
        self._sample = sample
        self._genes = genes
        self._log_of_base = float(np.log(base))
        self._n_genes = blocks.n_columns
        self._cells: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        #: Each cell's moments, as `row_moments` gives them.
        self.moments = np.empty((5, blocks.n_rows))
        #: Each cell's sum over `genes`, of the values as they are.
        self.listed_sums = np.empty(blocks.n_rows)
        #: Each cell's total with the logarithm undone: first over `genes`, then over all genes.
        self.unlogged_totals = np.empty((2, blocks.n_rows))
        extremes = np.array(
            [of_block for batch in blocks.batches("checking values") for of_block in thread_map(self._add, batch)]
        )
        self.largest = float(extremes[:, 0].max())
        self.n_large, self.n_negative, self.negative_mass = extremes[:, 1:].sum(axis=0).tolist()

    def sampled_cells(self) -> list[np.ndarray]:
        """Return the positive values of each sampled cell."""
        return [values[values > 0] for _, (_, values) in sorted(self._cells.items())]

    def expression(self) -> np.ndarray:
        return np.sum([np.bincount(*self._cells[row], self._n_genes) for row in sorted(self._cells)], axis=0)

    def _add(self, item: tuple[slice, Block]) -> tuple[float, int, int, float]:
        span, (indptr, indices, data) = item
        negative = data[data < 0] if data.min(initial=0) < 0 else data[:0]
        if negative.size:
            data = np.maximum(data, 0)
        self.moments[:, span] = row_moments(indptr, data)
        for row in self._sample[(self._sample >= span.start) & (self._sample < span.stop)].tolist():
            stored = slice(indptr[row - span.start], indptr[row - span.start + 1])
            self._cells[row] = indices[stored].copy(), data[stored].copy()

        def unlogged(values: np.ndarray) -> np.ndarray:
            with np.errstate(over="ignore", invalid="ignore"):
                # Unlike expm1, exp runs on vector instructions. What that loses is far below float32's hold on a total.
                natural_logs = values if self._log_of_base == 1 else values * self._log_of_base
                return row_sums(indptr, np.exp(natural_logs)) - np.diff(indptr)

        self.listed_sums[span], self.unlogged_totals[:, span] = self.moments[0, span], unlogged(data)
        if self._genes is not None:
            listed = data * self._genes[indices]
            self.listed_sums[span], self.unlogged_totals[0, span] = row_sums(indptr, listed), unlogged(listed)
        largest = data.max(initial=0)
        limit = LARGEST_LOGGED / self._log_of_base
        n_large = int(np.count_nonzero(data >= limit)) if largest >= limit else 0
        return largest, n_large, negative.size, -negative.sum(dtype=float)


def _refuse_negatives(name: str, of_values: float, of_mass: float, expected: Expectation) -> None:
    share = f"{100 * of_values:.3g} % of the values are negative"
    effects = expected.prediction and of_mass > SIGNED_AS_EFFECTS
    if of_mass > 0.5:
        fix = "If they are changes from the control, set `input_type: delta`; if not, give" if effects else "Give"
        or_effects = " or effects" if effects else ""
        raise InputError(
            f"{name}: {share}, as in z-scores{or_effects}. {fix} counts or log1p values, "
            "from a `layer` or `raw` if need be."
        )
    if not expected.clip_negative:
        other = " If they are changes from the control, set `input_type: delta` instead." if effects else ""
        raise InputError(f"{name}: {share}. Set `clip_negative` to treat them as 0.{other}")


def _refuse_other_scales(name: str, moments: np.ndarray, largest: float) -> None:
    totals, squares, non_zero, fractional, _ = moments
    filled = non_zero > 0
    if filled.sum() >= 10 and one_total(totals[filled], squares[filled], 1e-5):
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
            f"{LARGEST_LOGGED}). If they are normalised but not logged, apply log1p or set `input_type: counts`; "
            "if their logarithm is to base 2, set `input_type: log2`."
        )
