"""What an embedding of pure noise gets on a data set's labels. It depends on their sizes alone."""

from functools import lru_cache

import numpy as np

from cellgauge.embedding.metric_input import Embedding
from cellgauge.embedding.metrics import structure
from cellgauge.embedding.neighbourhoods import neighbours_of
from cellgauge.embedding.settings import LISI_NEIGHBOURS
from cellgauge.embedding.subsample import stratified_sample
from cellgauge.inputs.labels import Labels
from cellgauge.kernels.agreement import agreement_by_unit

MOST_CELLS, DIMENSIONS = 2000, 30
CLUSTERINGS = 5


@lru_cache(maxsize=64)
def chance_levels(sizes: tuple[int, ...]) -> dict[str, float]:
    """Give each biology metric's value for noise, where the labels have these numbers of cells.

    The neighbours are those of Gaussian noise for a sample of the cells. The clusters of noise are of about one size
    and unrelated to the labels, so they are drawn at random. Its silhouette rises to 0 with the cells and dimensions.
    """
    rng, n_labels = np.random.default_rng(0), len(sizes)
    codes = np.repeat(np.arange(n_labels, dtype=np.int32), sizes)
    drawn = [agreement_by_unit(codes, rng.integers(n_labels, size=len(codes))) for _ in range(CLUSTERINGS)]
    levels = {name: float(np.mean([values[name] for values in drawn])) for name in drawn[0]}

    labels = Labels(codes, [*map(str, range(n_labels))])
    most_cells = max(MOST_CELLS, 10 * n_labels)
    labels = labels.select(stratified_sample(codes, most_cells)) if len(codes) > most_cells else labels
    x = rng.standard_normal((len(labels.codes), DIMENSIONS), np.float32)
    neighbourhoods = neighbours_of(x, LISI_NEIGHBOURS)
    noise = Embedding(labels, None, lambda: x, lambda: neighbourhoods, as_published=False)
    metrics = {
        "cLISI": structure.label_purity,
        "Acc@kNN": structure.neighbour_accuracy,
        "GC": structure.graph_connectivity,
    }
    return levels | {"ASW": 0.0} | {name: float(metric(noise).value) for name, metric in metrics.items()}
