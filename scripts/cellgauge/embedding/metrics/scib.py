"""Further scIB metrics, from scib-metrics. They have a table of their own and stay out of the ranking."""

from functools import partial

import numpy as np

from cellgauge.embedding.view import Embedding, Score
from cellgauge.registry import register

scib_metric = partial(register, "embedding", family="scib", groups=("scib",), ranked=False)


def _centred(x: np.ndarray) -> np.ndarray:
    """scib-metrics works in float32, where a common offset would cost digits."""
    return (x - x.mean(axis=0, dtype=np.float64)).astype(np.float32)


@scib_metric("isolated_labels")
def isolated_labels(embedding: Embedding) -> Score:
    """Silhouette width, from 0 to 1, of the labels that occur in the fewest batches."""
    import scib_metrics

    assert embedding.batches is not None
    if not 1 < len(embedding.labels.names) < embedding.n_cells:
        return Score.undefined("insufficient_labels_or_cells")
    return Score(
        float(scib_metrics.isolated_labels(_centred(embedding.x), embedding.labels.codes, embedding.batches.codes))
    )


@scib_metric("silhouette_batch")
def silhouette_batch(embedding: Embedding) -> Score:
    """Within each label, how little the Euclidean silhouette sets the batches apart."""
    import scib_metrics

    assert embedding.batches is not None
    if not any(batches.max() + 1 < len(cells) for _, cells, batches in embedding.mixed_labels(fewest_cells=2)):
        return Score.undefined("no_label_with_2_batches_and_repeated_cells")
    return Score(
        float(scib_metrics.silhouette_batch(_centred(embedding.x), embedding.labels.codes, embedding.batches.codes))
    )


@scib_metric("pcr_comparison")
def pcr_comparison(embedding: Embedding) -> Score:
    """How much less of the variance the batches explain than in the PCA reference."""
    import scib_metrics

    assert embedding.batches is not None
    if embedding.reference is None:
        return Score.undefined("no_expression_file_with_these_cells")
    before, after = _centred(embedding.reference), _centred(embedding.x)
    return Score(float(scib_metrics.pcr_comparison(before, after, embedding.batches.codes, categorical=True)))
