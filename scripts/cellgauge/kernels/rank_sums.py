"""Mann-Whitney tests of every group against the controls, from one sort of each gene's non-zero values."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from cellgauge.kernels.blocks import Block, RowBlocks
from cellgauge.kernels.jit import jit
from cellgauge.kernels.threads import spans, thread_map
from cellgauge.progress import progress

#: A block of genes fits in the processor's cache at this many values.
CPU_BLOCK_VALUES = 2**18
BLOCKS_PER_STEP = 128
_PLACE_BITS = np.uint64(32)
_PLACE_MASK = np.uint64(2**32 - 1)
#: The sign bit of a key, which no positive value has.
_NO_FLOAT = np.uint64(2**63)

#: The U statistics and the p-values, each groups × genes.
type Tests = tuple[np.ndarray, np.ndarray]
type BlockTest = Callable[[Block, Sequence[np.ndarray]], list[Tests]]


def rank_tests(genes: RowBlocks, groupings: Sequence[np.ndarray], test: BlockTest) -> list[Tests]:
    """Test each gene in each group against the control, by the rank-sum test of Mann and Whitney (1947).

    The test is two-sided, and uses the normal approximation with corrections for ties and for continuity.

    Parameters
    ----------
    genes
        The expression as genes × cells. Only positive values may be stored.
    groupings
        One or more arrays that give each cell a group. The highest group is the control, and -1 leaves the cell out.
    test
        The function that tests one block of genes: `rank_block`, or the result of `rapids.block_test` on a GPU.

    Returns
    -------
    list of (u, p)
        For each grouping, the U statistics and the p-values. Each is groups × genes, without the control.
    """
    shapes = [(int(groups.max()), genes.n_rows) for groups in groupings]
    results = [(np.empty(shape), np.empty(shape)) for shape in shapes]

    def fill(i: int) -> None:
        for (u, p), (block_u, block_p) in zip(results, test(genes.load(i), groupings), strict=True):
            u[:, genes.spans[i]], p[:, genes.spans[i]] = block_u, block_p

    steps = spans(len(genes.spans), BLOCKS_PER_STEP)
    for step in progress(steps, "rank sums", len(steps)):
        thread_map(fill, range(step.start, step.stop))
    return results


def rank_block(genes: Block, groupings: Sequence[np.ndarray]) -> list[Tests]:
    """Test one block of genes on the CPU. The groupings and the results are as for `rank_tests`."""
    runs = _sorted_runs(genes)
    results = []
    for groups in groupings:
        u, excess, variance = _sweep(genes.indptr, *runs, groups, int(groups.max()))
        results.append((u.T, _two_sided_p(excess, variance, np.full(u.shape[1], 0.5)).T))
    return results


def stratified_block(strata: np.ndarray, genes: Block, groupings: Sequence[np.ndarray]) -> list[Tests]:
    """As `rank_block`, but a cell is ranked only against the controls of its own stratum (van Elteren, 1960).

    For a group that lies in one stratum, this is the plain test against that stratum's controls. U is the sum over
    strata. Every stratum that has a group's cells must have controls.
    """
    runs = _sorted_runs(genes)
    results = []
    for groups in groupings:
        control = int(groups.max())
        u, excess, variance = np.zeros((3, len(genes.indptr) - 1, control))
        continuity = np.full(control, 0.5)
        for stratum in np.flatnonzero(np.bincount(strata[(groups >= 0) & (groups < control)])):
            within = np.where(strata == stratum, groups, -1).astype(np.int32)
            sizes = np.bincount(within[within >= 0])
            weights = 1 / (sizes[:-1] + sizes[-1] + 1)
            part = _sweep(genes.indptr, *runs, within, control)
            u, excess, variance = u + part[0], excess + weights * part[1], variance + weights**2 * part[2]
            continuity = np.where(sizes[:-1] > 0, np.minimum(continuity, weights / 2), continuity)
        results.append((u.T, _two_sided_p(excess, variance, continuity).T))
    return results


def _sorted_runs(genes: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Positive floats sort as their bits do, so value and place share a key that NumPy's vectorised sort can take.
    keys = _pack(genes.data.astype(np.float32, copy=False).view(np.uint32))
    for start, stop in pairwise(genes.indptr.tolist()):
        keys[start:stop].sort()
    if genes.data.dtype == np.float64:
        _split_float32_ties(genes.indptr, keys, genes.data)
    return _unpack(genes.indptr, keys, genes.indices)


def benjamini_hochberg(p: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Adjust the p-values of each row for the false discovery rate (Benjamini and Hochberg, 1995).

    Parameters
    ----------
    p
        The p-values, groups × genes.
    tested
        A mask of the entries that count as tests. It is broadcast to the shape of `p`.

    Returns
    -------
    np.ndarray
        The FDR of each tested entry, and NaN elsewhere.
    """
    fdr = np.empty_like(p)
    tested = np.broadcast_to(tested, p.shape)

    def adjust(span: slice) -> None:
        values = np.where(tested[span], p[span], np.finfo(np.float32).max)
        order = np.argsort(values, axis=1)
        scaled = np.take_along_axis(values, order, axis=1)
        scaled *= tested[span].sum(axis=1, keepdims=True) / np.arange(1, p.shape[1] + 1)
        np.put_along_axis(values, order[:, ::-1], np.minimum.accumulate(scaled[:, ::-1], axis=1), axis=1)
        fdr[span] = np.where(tested[span], np.minimum(values, 1), np.nan)

    thread_map(adjust, spans(len(p), 16))
    return fdr


@jit
def _pack(bits: np.ndarray) -> np.ndarray:
    keys = np.empty(bits.size, np.uint64)
    for place in range(bits.size):
        keys[place] = np.uint64(bits[place]) << _PLACE_BITS | np.uint64(place)
    return keys


@jit
def _split_float32_ties(indptr: np.ndarray, keys: np.ndarray, values: np.ndarray) -> None:
    """Order the values that only float64 tells apart, and rewrite the keys so that only equal values tie."""
    for gene in range(indptr.size - 1):
        first, end = indptr[gene], indptr[gene + 1]
        at = first + 1
        while at < end:
            key, last = keys[np.uint64(at)], keys[np.uint64(at - 1)]
            # Ties are many and false ones few, so both are tested in one branch.
            if (key >> _PLACE_BITS == last >> _PLACE_BITS) & (values[key & _PLACE_MASK] != values[last & _PLACE_MASK]):
                start = at - 1
                while start > first and keys[start - 1] >> _PLACE_BITS == key >> _PLACE_BITS:
                    start -= 1
                while at < end and keys[at] >> _PLACE_BITS == key >> _PLACE_BITS:
                    at += 1
                _shell_sort(keys[start:at], values)
                rank = start
                for i in range(start, at):
                    rank = rank if values[keys[i] & _PLACE_MASK] == values[keys[rank] & _PLACE_MASK] else i
                    keys[i] = _NO_FLOAT | np.uint64(rank) << _PLACE_BITS | keys[i] & _PLACE_MASK
            at += 1


@jit
def _shell_sort(keys: np.ndarray, values: np.ndarray) -> None:
    """Sort keys by the value at their place. The runs are short and many, so this allocates nothing."""
    gap = keys.size
    while gap > 1:
        gap = max(1, gap * 5 // 11)
        for i in range(gap, keys.size):
            key, at = keys[i], i
            while at >= gap and values[keys[at - gap] & _PLACE_MASK] > values[key & _PLACE_MASK]:
                keys[at] = keys[at - gap]
                at -= gap
            keys[at] = key


@jit
def _unpack(indptr: np.ndarray, keys: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cell of each sorted value, and where within the gene its run of ties starts and stops."""
    cells, starts, stops = (
        np.empty(keys.size, np.uint32),
        np.empty(keys.size, np.uint32),
        np.empty(keys.size, np.uint32),
    )
    for gene in range(indptr.size - 1):
        first, size = np.uint64(indptr[gene]), np.uint64(indptr[gene + 1] - indptr[gene])
        start, stop = np.uint64(0), size
        before = after = _PLACE_MASK
        for i in range(size):
            key = keys[first + i]
            cells[first + i] = rows[key & _PLACE_MASK]
            start = start if key >> _PLACE_BITS == before else np.uint64(i)
            starts[first + i], before = start, key >> _PLACE_BITS
            back = size - i - np.uint64(1)
            value = keys[first + back] >> _PLACE_BITS
            stop = stop if value == after else size - i
            stops[first + back], after = stop, value
    return cells, starts, stops


@jit
def _sweep(
    indptr: np.ndarray, cells: np.ndarray, starts: np.ndarray, stops: np.ndarray, groups: np.ndarray, control: int
) -> np.ndarray:
    """U, its excess over chance and its variance, 3 × genes × groups, by counting the controls below each value."""
    slots = np.empty(groups.size, np.uint32)
    sizes = np.zeros(control + 2)
    for cell, group in enumerate(groups):
        slots[cell] = group if group >= 0 else control + 1
        sizes[slots[cell]] += 1
    moments = np.zeros((3, indptr.size - 1, control))
    controls_before = np.zeros(groups.size + 1, np.int64)
    control_places = np.empty(groups.size + 1, np.uint32)
    tested_places, tested_slots = np.empty_like(control_places), np.empty_like(control_places)
    # For each group: non-zero cells, twice the wins, its latest run, its cells so far in that run.
    tally, ties = np.empty((control, 4), np.int64), np.empty(control)
    for gene in range(indptr.size - 1):
        span = slice(indptr[gene], indptr[gene + 1])
        gene_cells, gene_starts, gene_stops = cells[span], starts[span], stops[span]
        n_controls = n_tested = np.uint64(0)
        for i in range(gene_cells.size):  # without a branch, as the groups come in no order
            slot = slots[gene_cells[i]]
            control_places[n_controls] = tested_places[n_tested] = i
            tested_slots[n_tested] = slot
            n_controls += np.uint64(slot == control)
            n_tested += np.uint64(slot < control)
            controls_before[np.uint64(i + 1)] = n_controls
        control_ties = 0.0
        for place in control_places[:n_controls]:  # each of t tied values adds t² − 1 to t³ − t
            control_ties += (controls_before[gene_stops[place]] - controls_before[gene_starts[place]]) ** 2 - 1
        tally[:] = 0
        ties[:] = 0
        for j in range(n_tested):
            slot, start = tested_slots[j], gene_starts[tested_places[j]]
            below, through = controls_before[start], controls_before[gene_stops[tested_places[j]]]
            in_run = tally[slot, 3] * (tally[slot, 2] == start)
            # One more member of a tie of t adds 3t(t+1) to t³ − t.
            tied = in_run + through - below
            ties[slot] += 3 * tied * (tied + 1)
            tally[slot, 0] += 1
            tally[slot, 1] += below + through
            tally[slot, 2], tally[slot, 3] = start, in_run + 1
        control_zeros = sizes[control] - n_controls
        for group in range(control):
            if sizes[group] == 0:
                continue
            zeros = sizes[group] - tally[group, 0]
            u = tally[group, 1] / 2 + control_zeros * (tally[group, 0] + zeros / 2)
            all_ties = ties[group] + control_ties + (zeros + control_zeros) ** 3 - (zeros + control_zeros)
            n, pairs = sizes[group] + sizes[control], sizes[group] * sizes[control]
            moments[0, gene, group], moments[1, gene, group] = u, u - pairs / 2
            moments[2, gene, group] = pairs / 12 * (n + 1 - all_ties / (n * (n - 1)))
    return moments


@jit
def _two_sided_p(excess: np.ndarray, variance: np.ndarray, continuity: np.ndarray) -> np.ndarray:
    p = np.ones(excess.shape)
    for gene, group in np.ndindex(excess.shape):
        corrected = abs(excess[gene, group]) - continuity[group]
        if corrected > 0:
            p[gene, group] = math.erfc(corrected / math.sqrt(2 * variance[gene, group]))
    return p
