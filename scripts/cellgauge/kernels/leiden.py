"""Leiden partitions of one graph at many resolutions, equal to scanpy's cell for cell."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, count
from operator import itemgetter
from typing import NoReturn

import numpy as np
from scipy import sparse

from cellgauge.kernels.threads import process_map
from cellgauge.progress import progress
from cellgauge.startup import without_optional

with without_optional("matplotlib"):
    import igraph

ITERATIONS = 2
DRAWS_AT_ONCE = 4096
# Below this many edges in all runs, starting processes takes longer than the work.
EDGES_WORTH_A_FORK = 400_000

#: (resolution, seed) pairs in, one membership for each out
type Partitioner = Callable[[Sequence[tuple[float, int]]], list[np.ndarray]]


class NumpyStream:
    """The draws of `numpy.random.RandomState(seed)`, as scanpy hands them to igraph.

    igraph calls back for each draw, so they are made in bulk and handed out with no Python frame.
    `random` and `tomaxint` both use two words of the generator, and igraph always asks for 32 bits of the latter.
    """

    def __init__(self, seed: int) -> None:
        state = np.random.RandomState(seed)

        def bulk(_: int) -> Iterator[tuple[int, float]]:
            first, second = state.randint(2**32, size=(DRAWS_AT_ONCE, 2), dtype=np.uint32).T
            uniform = ((first >> 5) * 2.0**26 + (second >> 6)) / 2.0**53
            return zip((first << 31 | second >> 1).tolist(), uniform.tolist(), strict=True)

        draws = chain.from_iterable(map(bulk, count()))
        self.getrandbits = partial(next, map(itemgetter(0), draws))
        self.random = partial(next, map(itemgetter(1), draws))

    def randint(self, *_: float) -> NoReturn:
        raise RuntimeError("igraph's Leiden drew a kind of random number that it is not known to use")

    gauss = randint


def partitioner(weights: sparse.csr_array, flavor: str = "igraph") -> Partitioner:
    """Build the graph once, for any number of runs."""
    if flavor == "rapids":
        from cellgauge.kernels.rapids import leiden

        return lambda runs: leiden(weights, runs)
    partition = _with_leidenalg(weights) if flavor == "leidenalg" else _with_igraph(weights)

    def run_all(runs: Sequence[tuple[float, int]]) -> list[np.ndarray]:
        mapper = process_map if weights.nnz * len(runs) > EDGES_WORTH_A_FORK else map
        return list(progress(mapper(partition, runs), "Leiden", len(runs)))

    return run_all


def _graph(edges: sparse.coo_array, directed: bool) -> igraph.Graph:
    return igraph.Graph(edges.shape[0], zip(edges.row.tolist(), edges.col.tolist(), strict=True), directed)


def _with_igraph(weights: sparse.csr_array) -> Callable[[tuple[float, int]], np.ndarray]:
    # scanpy enters each edge in both directions. One edge of twice the weight gives the same moves, sooner.
    edges = sparse.triu(weights, format="coo")
    graph, strengths = _graph(edges, directed=False), (2 * edges.data).tolist()

    def partition(run: tuple[float, int]) -> np.ndarray:
        resolution, seed = run
        igraph.set_random_number_generator(NumpyStream(seed))
        try:
            found = graph.community_leiden("modularity", strengths, resolution=resolution, n_iterations=ITERATIONS)
        finally:
            igraph.set_random_number_generator(random)
        return np.array(found.membership, np.int32)

    return partition


def _with_leidenalg(weights: sparse.csr_array) -> Callable[[tuple[float, int]], np.ndarray]:
    import leidenalg

    edges = weights.tocoo()
    graph, strengths = _graph(edges, directed=True), edges.data.tolist()

    def partition(run: tuple[float, int]) -> np.ndarray:
        resolution, seed = run
        found = leidenalg.find_partition(
            graph,
            leidenalg.RBConfigurationVertexPartition,
            weights=strengths,
            resolution_parameter=resolution,
            seed=seed,
            n_iterations=ITERATIONS,
        )
        return np.array(found.membership, np.int32)

    return partition
