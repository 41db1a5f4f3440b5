"""Leiden partitions of one graph at many resolutions, equal to scanpy's cell for cell."""

import random
from collections.abc import Callable, Sequence
from typing import NoReturn

import igraph
import numpy as np
from scipy import sparse

from cellgauge.kernels.threads import process_map
from cellgauge.progress import progress

ITERATIONS = 2
# Below this many edges, starting processes takes longer than the work.
EDGES_WORTH_A_FORK = 5000

#: (resolution, seed) pairs in, one membership for each out
type Partitioner = Callable[[Sequence[tuple[float, int]]], list[np.ndarray]]


class NumpyStream:
    """The draws of `numpy.random.RandomState(seed)`, as igraph asks for them.

    Python's generator is the same Mersenne Twister and several times cheaper to call, so it takes over the state.
    """

    def __init__(self, seed: int) -> None:
        _, key, position, *_ = np.random.RandomState(seed).get_state()
        twister = random.Random()
        twister.setstate((3, (*map(int, key), int(position)), None))
        word = twister.getrandbits
        self.random = twister.random
        self.getrandbits = lambda bits: ((word(32) << 32 | word(32)) >> 1) & ((1 << bits) - 1)

    def randint(self, *_: float) -> NoReturn:
        raise RuntimeError("igraph's Leiden drew a kind of random number that it is not known to use")

    gauss = randint


def partitioner(weights: sparse.csr_array, flavor: str = "igraph") -> Partitioner:
    """Build the graph once, for any number of runs."""
    if flavor == "rapids":
        from cellgauge.kernels.rapids import leiden

        return lambda runs: leiden(weights, runs)
    partition = _with_leidenalg(weights) if flavor == "leidenalg" else _with_igraph(weights)
    mapper = process_map if weights.nnz > EDGES_WORTH_A_FORK else map
    return lambda runs: list(progress(mapper(partition, runs), "Leiden", len(runs)))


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
