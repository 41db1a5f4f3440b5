"""Candidate clusterings of an embedding: the Leiden scan, or k-means."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from cellgauge.embedding.neighbourhoods import Neighbourhoods
from cellgauge.embedding.resolutions import FURTHER_RESOLUTIONS, RESOLUTIONS, likeliest_next, places_to_scan
from cellgauge.embedding.settings import ScanSettings
from cellgauge.inputs.embedding import EmbeddingFile
from cellgauge.kernels.threads import thread_count
from cellgauge.outputs.archive import Archived
from cellgauge.stage import NoSettings

KMEANS_SEED = 1
#: The score takes the mean over at least this many seeds.
SCORED_SEEDS = 3


@dataclass(frozen=True)
class Clusterings(Archived):
    """The candidate clusterings of one embedding, from which `choose_clusters` picks."""

    #: "kmeans", or the flavor of Leiden.
    algorithm: str
    #: The resolution and the seed of each run. The first seed is the one that the tables keep.
    runs: list[tuple[float, int]]
    #: Each cell's cluster in each run, as runs × cells.
    memberships: np.ndarray
    #: The seeds that made the whole scan. Any others ran only near the ones that the first seed would choose.
    n_full_seeds: int = 1
    #: Whether the labels decided the resolutions, and not a list of the user's.
    open_ended: bool = False


def leiden_scan(neighbourhoods: Neighbourhoods, settings: ScanSettings) -> Clusterings:
    """Cluster the neighbour graph with Leiden at each resolution and seed.

    Unless the settings list the resolutions, each seed has those of `places_to_scan` for every column of labels.
    """
    from cellgauge.kernels.graph import connectivities
    from cellgauge.kernels.leiden import Partitioner, partitioner

    graph = connectivities(*neighbourhoods.nearest(settings.neighbors))
    if settings.gpu_library:
        from cellgauge.kernels import rapids

        partition: Partitioner = partial(rapids.leiden, graph)
    else:
        partition = partitioner(graph, settings.flavor)
    del graph  # igraph has a copy of its own
    seeds = range(settings.seed, settings.seed + settings.seeds)
    n_cells, memberships = len(neighbourhoods.rows), dict[tuple[float, int], np.ndarray]()
    resolutions = sorted(set(map(float, settings.resolutions or RESOLUTIONS + FURTHER_RESOLUTIONS)))
    counts: dict[int, dict[int, int]] = {seed: {} for seed in seeds}
    every_place = set(range(len(resolutions)))

    def places(seed: int, n_labels: int) -> set[int]:
        return every_place if settings.resolutions else places_to_scan(counts[seed], n_labels, n_cells)

    def wanted(seed: int) -> set[int]:
        return {place for n_labels in neighbourhoods.n_labels or [0] for place in places(seed, n_labels)}

    while needed := {seed: missing for seed in seeds if (missing := wanted(seed) - counts[seed].keys())}:
        # Every thread gets a run, and those that prove needless are dropped. Each round on a GPU costs a check.
        at_once = len(RESOLUTIONS) if settings.gpu_library else -(-thread_count() // len(needed))
        runs = []
        for seed, missing in needed.items():
            n_runs = at_once * -(-len(missing) // at_once)
            chosen = likeliest_next(missing, every_place - counts[seed].keys())[:n_runs]
            runs += [(resolutions[place], seed) for place in chosen]
        runs.sort(reverse=True)  # the slow runs go first, so that no process is left alone with one
        memberships |= zip(runs, partition(runs), strict=True)
        for resolution, seed in runs:
            counts[seed][resolutions.index(resolution)] = int(memberships[resolution, seed].max()) + 1
    kept = [(resolutions[place], seed) for seed in seeds for place in wanted(seed)]
    memberships = {run: memberships[run] for run in kept}
    near = {
        resolutions[place]
        for n_labels in neighbourhoods.n_labels
        for place in _near_the_choice({own: counts[seeds[0]][own] for own in places(seeds[0], n_labels)}, n_labels)
    }
    runs = [*product(sorted(near, reverse=True), range(seeds.stop, seeds.start + SCORED_SEEDS))]
    if settings.ranked and runs:
        memberships |= zip(runs, partition(runs), strict=True)
    runs = sorted(memberships, key=lambda run: run[::-1])  # by seed, then by resolution
    smallest_type = np.min_scalar_type(max(clusters.max() for clusters in memberships.values()))
    stacked = np.array([memberships[run] for run in runs], smallest_type)
    return Clusterings(settings.flavor, runs, stacked, settings.seeds, not settings.resolutions)


def _near_the_choice(counts: Mapping[int, int], n_labels: int) -> set[int]:
    """Give the places of the first, the middle and the last of the runs whose count is nearest the labels'.

    If those are under three, the ones beside them make up the number.
    """
    best_gap = min(abs(count - n_labels) for count in counts.values())
    best = sorted(place for place, count in counts.items() if abs(count - n_labels) == best_gap)
    middle = best[len(best) // 2]
    return {min(best[0], max(middle - 1, 0)), middle, max(best[-1], min(middle + 1, max(counts)))}


def kmeans(file: EmbeddingFile, settings: NoSettings) -> Clusterings:
    """Cluster the cells with scikit-learn's k-means, into as many clusters as there are labels."""
    from cellgauge.kernels import kmeans as kernel

    clusters = kernel.kmeans(file.x.astype(np.float64), len(file.labels.names), [KMEANS_SEED], n_starts=10)
    return Clusterings("kmeans", [(np.nan, KMEANS_SEED)], np.array(clusters))
