import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from cellgauge.kernels import array_neighbours, neighbours
from cellgauge.kernels.threads import use_threads
from support import assert_near, run

KINDS = {
    "plain": lambda x, rng: x,
    "tiny": lambda x, rng: x * 1e-3,
    "huge": lambda x, rng: x * 1e18,
    "offset": lambda x, rng: x + 1e4,
    "far clusters": lambda x, rng: x * 1e-3 + 1e2 * rng.integers(3, size=(len(x), 1)),
    "a grid of ties": lambda x, rng: np.rint(x),
    "duplicates": lambda x, rng: x[rng.integers(3, size=len(x))],
}


def brute_force(x, k):
    distances = cdist(x, x)
    rows = np.argsort(distances - np.eye(len(x)), axis=1, kind="stable")[:, :k]
    return rows, np.take_along_axis(distances, rows, axis=1), distances


def cells(kind, seed, n, dims):
    rng = np.random.default_rng(seed)
    return KINDS[kind](rng.normal(size=(n, dims)), rng).astype(np.float32), rng.permutation(n) % min(n, 5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("search", ["cpu", "array namespace"])
@given(seed=st.integers(0, 99), n=st.integers(3, 260), dims=st.sampled_from([1, 3, 40]), tile=st.integers(5, 300))
def test_neighbours_and_sums_are_those_of_float64_whatever_the_tile(kind, search, seed, n, dims, tile):
    x, labels = cells(kind, seed, n, dims)
    k = min(20, n - 1)
    found = (
        neighbours.search(x, k, labels, tile)
        if search == "cpu"
        else array_neighbours.search(np, x, k, labels, 64 * tile)
    )
    rows, distances = neighbours.settle(x, found, k)
    expected_rows, expected_distances, everything = brute_force(x, k)
    np.testing.assert_array_equal(rows, expected_rows)
    assert_near(distances, expected_distances, atol=0)
    sums = everything @ (labels[:, None] == np.arange(labels.max() + 1))
    assert_near(found.label_sums, sums, rtol=2e-5, atol=1e-6 * sums.max())


def test_float64_input_keeps_differences_that_float32_would_lose():
    x = 1 + 1e-10 * np.random.default_rng(0).normal(size=(200, 8))
    np.testing.assert_array_equal(neighbours.exact_neighbours(x, 10)[0], brute_force(x, 10)[0])


def test_sums_do_not_depend_on_threads_to_the_last_bit():
    x, labels = cells("plain", 0, 1500, 30)
    with use_threads(4):
        threaded = neighbours.search(x, 15, labels, tile=128)
    np.testing.assert_array_equal(threaded.label_sums, neighbours.search(x, 15, labels, tile=128).label_sums)


def test_the_run_that_compiles_gives_the_same_bits_as_one_that_loads(tmp_path):
    program = (
        "import numpy as np; from cellgauge.kernels.neighbours import search, settle\n"
        "x = np.random.default_rng(0).normal(size=(1200, 37)).astype('f4'); found = search(x, 9, np.arange(1200) % 3)\n"
        "print(hash(found.label_sums.tobytes() + settle(x, found, 9)[1].tobytes()))"
    )
    first, second = (
        run(sys.executable, "-c", program, NUMBA_CACHE_DIR=str(tmp_path), PYTHONHASHSEED="0") for _ in range(2)
    )
    assert first == second


def test_ordinary_data_needs_no_second_search():
    x, _ = cells("offset", 0, 2000, 64)
    found = neighbours.search(x, 90, None)
    assert (neighbours.settle(x, found, 90)[1][:, -1] ** 2 < found.horizon).all()
