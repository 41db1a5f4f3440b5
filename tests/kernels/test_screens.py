"""The kernels that work on blocks of a screen."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.spatial.distance import cdist

from cellgauge.kernels import blocks, rank_sums, rearrange, spool
from cellgauge.kernels.blocks import Block
from cellgauge.kernels.energy import GroupedCells, energy_distances
from cellgauge.kernels.manhattan import manhattan
from cellgauge.kernels.statistics import pearson, spearman
from support import assert_near, assert_same, predicted, real, results

EVERYTHING = ["full", "vcc2026", "calibrated"]


def as_block(x):
    matrix = sparse.csr_array(x)
    return Block(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)


@given(seed=st.integers(0, 999), n=st.integers(8, 300), levels=st.sampled_from([1, 3, 1000]), fine=st.booleans())
def test_rank_sums_are_scipys(seed, n, levels, fine):
    rng = np.random.default_rng(seed)
    x = rng.integers(levels + 1, size=(n, 12)) * (rng.random((n, 12)) < np.linspace(0, 1, 12))
    x[:, 1] = 5
    # Differences that only float64 holds must not become ties.
    x = x * (1 + 1e-12 * rng.integers(4, size=x.shape)) if fine else x.astype(np.float32)
    groupings = [(rng.permutation(n) % 5 - 1).astype(np.int32) for _ in range(2)]
    for groups, (u, p) in zip(groupings, rank_sums.rank_block(as_block(x.T), groupings), strict=True):
        for group in range(3):
            expected = stats.mannwhitneyu(
                x[groups == group].astype(float), x[groups == 3].astype(float), method="asymptotic"
            )
            assert_near(u[group], expected.statistic)
            assert_near(p[group], np.nan_to_num(expected.pvalue, nan=1), atol=0)


def test_fdr_is_scipys_over_the_tested_genes():
    rng = np.random.default_rng(0)
    p, tested = rng.random((40, 70)).round(2) ** 3, rng.random((40, 70)) < 0.7
    fdr = rank_sums.benjamini_hochberg(p, tested)
    assert np.isnan(fdr[~tested]).all()
    for row in range(40):
        assert_near(fdr[row, tested[row]], stats.false_discovery_control(p[row, tested[row]]))


@given(seed=st.integers(0, 999), tile=st.integers(3, 80))
def test_energy_distances_are_scipys_whatever_the_tile(seed, tile):
    rng = np.random.default_rng(seed)
    groups = [(50 + rng.normal(shift, size=(rng.integers(1, 60), 20))).astype(np.float32) for shift in (0, 0.5, 2, 0)]
    x, control = np.concatenate(groups), groups[-1]
    cells = GroupedCells(
        lambda _, span: x[span].copy(), np.array(list(map(len, groups))), np.array([own.mean(0) for own in groups])
    )
    expected = [
        2 * cdist(own, control).mean() - cdist(own, own).mean() - cdist(control, control).mean() for own in groups[:-1]
    ]
    assert_near(energy_distances(np, cells, tile), expected, atol=1e-5)


def test_small_statistics_are_scipys():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 37, 3000))
    assert_near(manhattan(a, b), cdist(a, b, "cityblock"))
    assert_near(pearson(a, b), stats.pearsonr(a, b, axis=1).statistic)
    assert_near(spearman(a[0].round(), b[0].round()), stats.spearmanr(a[0].round(), b[0].round()).statistic)
    assert np.isnan(pearson(np.full(9, 0.1) + 1e-17, b[0, :9]))
    assert np.isnan(spearman(a[0, :1], b[0, :1]))


@pytest.mark.parametrize("threads", [1, 2, 4])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_small_blocks_a_scratch_file_and_threads_change_nothing(monkeypatch, threads, layout):
    expected = results(predicted(), real(), EVERYTHING)
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 700)
    monkeypatch.setattr(rank_sums, "CPU_BLOCK_VALUES", 500)
    monkeypatch.setattr(rearrange, "VALUES_PER_READ", 1)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 9000)
    reads = []
    monkeypatch.setattr(spool.os, "preadv", lambda *args, read=spool.os.preadv: reads.append(1) or read(*args))
    pair = predicted(), real()
    for adata in pair:
        adata.X = adata.X.asformat(layout)
    assert_same(results(*pair, EVERYTHING, num_threads=threads), expected, rtol=1e-12, atol=1e-14)
    assert reads
