"""Leiden partitions of one graph at many resolutions, equal to scanpy's cell for cell."""

import random
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import chain
from operator import itemgetter
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from cellgauge.kernels.workers import process_map
from cellgauge.progress import progress
from cellgauge.startup import owns_process, without_optional

ITERATIONS = 2
KEPT_DRAWS, DRAWS_AT_ONCE = 32_768, 4096
# Below this many edges in all runs, starting processes takes longer than the work.
EDGES_WORTH_SHARING = 400_000

#: Takes (resolution, seed) pairs, and gives each cell's cluster for each pair.
type Partitioner = Callable[[Sequence[tuple[float, int]]], list[np.ndarray]]

#: igraph has one random number generator for the process. So in a caller's session it runs in workers.
_generator_lock = threading.Lock()
#: The graph that this process built last, by its token: a worker is sent the same edges with every run.
_built: dict[uuid.UUID, tuple[Any, memoryview]] = {}


class NumpyStream:
    """This hands igraph the draws of `numpy.random.RandomState(seed)`, as scanpy does.

    igraph calls back for each draw, so they are made in bulk and handed out with no Python frame.
    `random` and `tomaxint` both use two words of the generator, and igraph always asks for 32 bits of the latter.
    """

    def __init__(self, seed: int) -> None:
        draws = chain.from_iterable(_bulks(seed))
        self.getrandbits = partial(next, map(itemgetter(0), draws))
        self.random = partial(next, map(itemgetter(1), draws))

    def randint(self, *_: float) -> NoReturn:
        """Raise an error: igraph requires this method, but its Leiden is not known to call it."""
        raise RuntimeError("igraph's Leiden drew a kind of random number that it is not known to use")

    gauss = randint


def _bulks(seed: int) -> Iterator[Iterable[tuple[int, float]]]:
    yield _first_draws(seed)
    state = np.random.RandomState(seed)
    state.randint(2**32, size=2 * KEPT_DRAWS, dtype=np.uint32)
    while True:
        yield _draws(state, DRAWS_AT_ONCE)


@lru_cache(maxsize=4)
def _first_draws(seed: int) -> list[tuple[int, float]]:
    """A scan starts the same stream at every resolution, and a small graph needs no more than these."""
    return [*_draws(np.random.RandomState(seed), KEPT_DRAWS)]


def _draws(state: np.random.RandomState, n: int) -> Iterator[tuple[int, float]]:
    first, second = state.randint(2**32, size=(n, 2), dtype=np.uint32).T
    uniform = ((first >> 5) * 2.0**26 + (second >> 6)) / 2.0**53
    return zip((first << 31 | second >> 1).tolist(), uniform.tolist(), strict=True)


def partitioner(weights: sparse.csr_array, flavor: str = "igraph") -> Partitioner:
    """Prepare a graph once for any number of runs of Leiden clustering (Traag et al., 2019).

    Parameters
    ----------
    weights
        The graph's symmetric edge weights, cells × cells.
    flavor
        The implementation, "igraph" or "leidenalg", as in scanpy.

    Returns
    -------
    Partitioner
        A function that takes (resolution, seed) pairs, and gives an array of each cell's cluster for each pair.
    """
    graph = _Graph(weights, flavor)
    if owns_process():  # forked workers then share it
        graph.build()

    def run_all(runs: Sequence[tuple[float, int]]) -> list[np.ndarray]:
        memberships = process_map(graph.partition, runs, weights.nnz * len(runs) > EDGES_WORTH_SHARING, isolated=True)
        return list(progress(memberships, "Leiden", len(runs)))

    return run_all


@cache
def _igraph() -> ModuleType:
    with without_optional("matplotlib"):  # for its drawings, which would add half a second
        import igraph
    return igraph


class _Graph:
    def __init__(self, weights: sparse.csr_array, flavor: str) -> None:
        self._token = uuid.uuid4()
        self._flavor = flavor
        self._n_cells = weights.shape[0]
        # scanpy gives igraph each edge in both directions. One edge of twice the weight gives the same moves, sooner.
        edges = weights.tocoo() if flavor == "leidenalg" else 2 * sparse.triu(weights, format="coo")
        self._edges = edges.row, edges.col, edges.data

    def build(self) -> tuple[Any, memoryview]:
        if self._token not in _built:
            _built.clear()
            # Views hand igraph one number at a time. Lists of them would take several times the graph's memory.
            starts, ends, strengths = (part.data for part in self._edges)
            directed = self._flavor == "leidenalg"
            _built[self._token] = _igraph().Graph(self._n_cells, zip(starts, ends, strict=True), directed), strengths
        return _built[self._token]

    def partition(self, run: tuple[float, int]) -> np.ndarray:
        run_leiden = _with_leidenalg if self._flavor == "leidenalg" else _with_igraph
        with _generator_lock:
            clustering = run_leiden(*self.build(), *run)
        return np.array(clustering.membership, np.int32)


def _with_igraph(graph: Any, strengths: memoryview, resolution: float, seed: int) -> Any:
    _igraph().set_random_number_generator(NumpyStream(seed))
    try:
        return graph.community_leiden("modularity", strengths, resolution=resolution, n_iterations=ITERATIONS)
    finally:
        _igraph().set_random_number_generator(random)


def _with_leidenalg(graph: Any, strengths: memoryview, resolution: float, seed: int) -> Any:
    import leidenalg

    return leidenalg.find_partition(
        graph,
        leidenalg.RBConfigurationVertexPartition,
        weights=strengths,
        resolution_parameter=resolution,
        seed=seed,
        n_iterations=ITERATIONS,
    )
