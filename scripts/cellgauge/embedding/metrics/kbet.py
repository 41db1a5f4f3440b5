"""kBET, label by label, in a diffusion space of the neighbour graph."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cellgauge import sources
from cellgauge.embedding.metric_input import Embedding, Score
from cellgauge.embedding.neighbourhoods import neighbours_of
from cellgauge.kernels.threads import serial_blas
from cellgauge.progress import progress
from cellgauge.registry import register

if TYPE_CHECKING:
    from scipy import sparse

GRAPH_NEIGHBOURS = 50
EIGENVECTORS = 100
ALPHA = 0.05
CELLS_WORTH_SHARING = 2000


class _LabelGraph(NamedTuple):
    """One label's part of the neighbour graph, with all that its test needs."""

    label: str
    cells: np.ndarray
    weights: sparse.csr_array
    components: np.ndarray
    batches: np.ndarray
    n_neighbours: int
    n_vectors: int


@register(
    "embedding",
    "kBET",
    family="batch_mixing",
    profiles=("batch",),
    source=sources.KBET,
    label_lacks="under 10 cells, or a single batch",
)
def kbet(embedding: Embedding) -> Score:
    """The share of cells whose neighbours come from the batches in the same mix as their whole cell type does.

    Unlike scib-metrics, a small label does not cut the eigenvectors of those after it, unless `as_published`.
    """
    from scipy.sparse.csgraph import connected_components

    from cellgauge.kernels.graph import connectivities

    labels = list(embedding.mixed_labels(fewest_cells=10))
    if not labels:
        return Score.undefined("no_label_with_10_cells_and_2_batches")
    graph = connectivities(*embedding.neighbourhoods.nearest(GRAPH_NEIGHBOURS))
    scores, label_graphs = {}, []
    most_vectors = EIGENVECTORS
    for name, cells, batches in labels:
        # The size of a neighbourhood is a quarter of the mean batch size, kept within 10 to 70.
        k0 = int(np.clip(len(cells) / (batches.max() + 1) // 4, 10, 70))
        weights = graph[cells][:, cells]
        n_components, components = connected_components(weights, directed=False)
        # If the label's graph is in pieces, the small ones are dropped.
        kept = np.flatnonzero((np.bincount(components)[components] >= 3 * k0) | (n_components == 1))
        scores[name] = 0.0
        if len(kept) < 0.75 * len(cells):
            continue
        n_vectors = min(most_vectors, len(kept) - 1)
        if embedding.as_published:
            most_vectors = n_vectors
        if len(kept) <= k0 + 1:
            scores[name] = 1.0
        elif np.ptp(batches[kept]) > 0:
            weights = weights if len(kept) == len(cells) else weights[kept][:, kept]
            label_graphs.append(
                _LabelGraph(name, cells[kept], weights, components[kept], batches[kept], k0 + 1, n_vectors)
            )
    del graph  # the labels have their parts of it
    passed = np.full(embedding.n_cells, np.nan)
    for label_graph, accepted in _acceptance(label_graphs):
        scores[label_graph.label], passed[label_graph.cells] = float(np.mean(accepted)), accepted
    note, influence = (
        "as_published=true" if embedding.as_published else "",
        embedding.influence_on_mean(passed, len(scores)),
    )
    return Score(float(np.mean(list(scores.values()))), note, scores, influence)


def _diffusion_space(graph: _LabelGraph) -> np.ndarray:
    from cellgauge.kernels.diffusion import diffusion_space

    with serial_blas():
        return diffusion_space(graph.weights, graph.components, graph.n_vectors).astype(np.float32)


def _acceptance(graphs: list[_LabelGraph]) -> Iterator[tuple[_LabelGraph, np.ndarray]]:
    """Give, for each label, whether each of its cells' neighbours' batches pass the χ² test."""
    from scipy.special import chdtrc

    from cellgauge.kernels.graph import directed_graph
    from cellgauge.kernels.workers import process_map

    graphs = sorted(graphs, key=lambda graph: -len(graph.batches))
    # The labels are shared among processes and not threads, as ARPACK holds the GIL.
    worth_sharing = sum(len(graph.batches) for graph in graphs) > CELLS_WORTH_SHARING
    spaces = list(progress(process_map(_diffusion_space, graphs, worth_sharing), "diffusion spaces", len(graphs)))
    for graph, space in zip(graphs, spaces, strict=True):
        batches = np.unique(graph.batches, return_inverse=True)[1]
        expected = np.bincount(batches) / len(batches) * graph.n_neighbours
        neighbour_batches = batches[neighbours_of(space, graph.n_neighbours).rows]
        counts = directed_graph(neighbour_batches, np.ones(neighbour_batches.shape))[:, : len(expected)]
        counts.sum_duplicates()
        statistic = counts.power(2) @ (1 / expected) - graph.n_neighbours
        yield graph, chdtrc(len(expected) - 1, np.maximum(statistic, 0)) >= ALPHA
