"""The summary fields of profile vcc2026, which come from raw counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cellgauge.kernels.blocks import Block, RowBlocks
from cellgauge.kernels.group_sums import GroupSums, group_sizes, in_lanes
from cellgauge.kernels.jackknife import add_shifts
from cellgauge.kernels.rearrange import Transposer
from cellgauge.kernels.threads import thread_map
from cellgauge.perturbation.settings import SummarySettings
from cellgauge.perturbation.summary.cells import Cells
from cellgauge.perturbation.summary.differential import differential_expression, rank_tests

BULK_TOTAL = 5e4
CPM_FLOOR = 5
EPSILON = 1e-9


def count_fields(cells: Cells, groupings: Sequence[np.ndarray], settings: SummarySettings) -> list[dict[str, Any]]:
    """Compute each grouping's `count_means` and, as needed, its `count_de`, `bulk` and `bulk_noise`."""
    assert cells.totals is not None
    totals = cells.totals
    n_genes = cells.blocks.n_columns
    tests_wanted = "count_de" in settings.needs
    millions = np.where(totals > 0, totals / 1e6, 1)
    counts = GroupSums(groupings, n_genes)
    by_gene = Transposer(n_genes)
    cpm = GroupSums(groupings if tests_wanted else [], n_genes)

    def per_million(item: tuple[slice, Block]) -> tuple[slice, Block]:
        span, block = item
        by_gene.add(span, block)  # as counts, which take less room than CPM in float64
        values = np.repeat(millions[span], np.diff(block.indptr))
        return span, block.with_data(np.divide(block.data, values, out=values))

    def cpm_by_gene(n_values: int) -> RowBlocks:
        return by_gene.columns(n_values).map(
            lambda _, genes: genes.with_data(genes.data / millions.take(genes.indices))
        )

    for batch in cells.blocks.batches("reading counts"):
        counts.add(batch)
        if tests_wanted:
            cpm.add(thread_map(per_million, batch))

    sizes = [group_sizes(groups) for groups in groupings]
    fields: list[dict[str, Any]] = [
        {"count_means": sums / n[:, None]} for sums, n in zip(counts.sums, sizes, strict=True)
    ]
    if tests_wanted:
        all_tests = rank_tests(cpm_by_gene, groupings, "count_de" in settings.on_gpu)
        for part, tests, sums, n in zip(fields, all_tests, cpm.sums, sizes, strict=True):
            means = np.divide(sums, n[:, None], out=sums)
            part["count_de"] = differential_expression(tests, means, n, means[-1] > CPM_FLOOR, EPSILON)
    if "bulk" in settings.needs:
        pooled = [np.bincount(groups[groups >= 0], totals[groups >= 0]) for groups in groupings]
        noises = _bulk_noise(cells, groupings, sizes, counts.sums, pooled)
        for part, sums, total, noise in zip(fields, counts.sums, pooled, noises, strict=True):
            part["bulk"] = np.log1p(BULK_TOTAL * sums / np.where(total > 0, total, 1)[:, None])
            part["bulk_noise"] = noise
    return fields


def _bulk_noise(
    cells: Cells,
    groupings: Sequence[np.ndarray],
    sizes: list[np.ndarray],
    sums: list[np.ndarray],
    pooled: list[np.ndarray],
) -> list[np.ndarray]:
    """Compute the jackknife variance of each bulk profile, summed over genes.

    That needs the groups' sums first, so it reads the cells again.
    """
    shifts = [np.zeros_like(group_sums) for group_sums in sums]
    squares = [np.zeros(len(group_sums)) for group_sums in sums]

    def add(i: int, span: slice, block: Block, groups: np.ndarray) -> None:
        assert cells.totals is not None
        add_shifts(*block, groups, cells.totals[span], pooled[i], sums[i], BULK_TOTAL, shifts[i], squares[i])

    for batch in cells.blocks.batches("jackknife"):
        in_lanes(batch, groupings, add)
    return [
        (n - 1) / n * np.maximum(square - (shift**2).sum(axis=1) / n, 0)
        for n, shift, square in zip(sizes, shifts, squares, strict=True)
    ]
