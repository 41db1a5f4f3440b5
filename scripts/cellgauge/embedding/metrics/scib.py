"""The columns of scib-metrics' `Benchmarker` (Luecken et al., Nat Methods 2022), under the names of its functions.

They have a table of their own, and stay out of the score and the mean rank.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from cellgauge import sources
from cellgauge.embedding.metric_input import Embedding, Score
from cellgauge.embedding.metrics import kbet, mixing, structure
from cellgauge.errors import InputError
from cellgauge.kernels.agreement import agreement_by_unit
from cellgauge.kernels.statistics import ratio
from cellgauge.kernels.threads import spans
from cellgauge.registry import register, registered

KMEANS_SEEDS = 5
TOO_FEW = "insufficient_labels_or_cells"

scib_metric = partial(register, "embedding", family="scib", profiles=("scib",), ranked=False, source=sources.SCIB)


@scib_metric("isolated_labels")
def isolated_labels(embedding: Embedding) -> Score:
    """Whether the cell types that occur in the fewest batches stand apart: a silhouette width from 0 to 1."""
    assert embedding.batches is not None
    if (widths := embedding.neighbourhoods.silhouette) is None:
        return Score.undefined(TOO_FEW)
    members = embedding.labels.members()
    n_batches = [len(np.unique(embedding.batches.codes[cells])) for cells in members]
    isolated = [widths[cells].mean() for cells, n in zip(members, n_batches, strict=True) if n == min(n_batches)]
    return Score((float(np.mean(isolated)) + 1) / 2)


def _kmeans_agreement(embedding: Embedding) -> dict[str, Score]:
    labels = embedding.labels.codes
    if not 1 < len(embedding.labels.names) < embedding.n_cells:
        return dict.fromkeys(("nmi", "ari"), Score.undefined(TOO_FEW))
    if embedding.as_published:
        try:
            from scib_metrics import nmi_ari_cluster_labels_kmeans
        except ImportError as error:
            raise InputError(
                f"with `as_published`, the scIB table takes k-means from scib-metrics, which cannot be imported here "
                f"({error}). Install cellgauge with its extra [scib], or unset `as_published`."
            ) from None
        published = nmi_ari_cluster_labels_kmeans(np.array(embedding.x), labels)  # it changes the array
        return {name: Score(float(value), "as_published=true") for name, value in published.items()}
    from cellgauge.kernels.kmeans import kmeans

    x = (embedding.x - embedding.x.mean(axis=0, dtype=np.float64)).astype(np.float32)
    runs = kmeans(x, len(embedding.labels.names), range(KMEANS_SEEDS), n_starts=1)
    by_seed, note = [agreement_by_unit(labels, clusters) for clusters in runs], f"mean_of_seeds={KMEANS_SEEDS}"
    return {name: Score(float(np.mean([found[name.upper()] for found in by_seed])), note) for name in ("nmi", "ari")}


@scib_metric("kmeans_nmi")
def kmeans_nmi(embedding: Embedding) -> Score:
    """How well k-means clusters match the cell types, as NMI averaged over five seeds."""
    return embedding.once(_kmeans_agreement)["nmi"]


@scib_metric("kmeans_ari")
def kmeans_ari(embedding: Embedding) -> Score:
    """How well k-means clusters match the cell types, as ARI averaged over five seeds."""
    return embedding.once(_kmeans_agreement)["ari"]


def _register_ours(name: str, ours: str, function: Callable[[Embedding], Score], rescaled: bool = False) -> None:
    """Register one of the thirteen under scIB's name. It is not computed again if its own table has it."""

    known = registered("embedding")[ours]
    description = f"scIB's name for {ours}{', rescaled to 0 to 1' * rescaled}. {known.description}"

    @scib_metric(name, description=description, alias=ours, source=sources.SCIB if rescaled else known.source)
    def same(embedding: Embedding) -> Score:
        score = embedding.known.get(ours) or function(embedding)
        return replace(score, value=(score.value + 1) / 2 if rescaled else score.value, per_label={})


_register_ours("silhouette_label", "ASW", structure.silhouette, rescaled=True)
_register_ours("clisi_knn", "cLISI", structure.label_purity)
_register_ours("bras", "BRAS", mixing.batch_silhouette)
_register_ours("ilisi_knn", "iLISI", mixing.batch_diversity)
_register_ours("kbet_per_label", "kBET", kbet.kbet)
_register_ours("graph_connectivity", "GC", structure.graph_connectivity)


@scib_metric("silhouette_batch")
def silhouette_batch(embedding: Embedding) -> Score:
    """Whether the batches overlap within each cell type, by the Euclidean silhouette."""
    from cellgauge.kernels.neighbours import search, silhouette_widths

    by_label = (
        silhouette_widths(search(embedding.x[cells], 1, batches).label_sums, batches)
        for _, cells, batches in embedding.mixed_labels(fewest_cells=2)
    )
    scores = [np.mean(1 - np.abs(widths)) for widths in by_label if widths is not None]
    return Score(float(np.mean(scores))) if scores else Score.undefined("no_label_with_2_batches_and_repeated_cells")


@scib_metric("pcr_comparison", needs=("unintegrated",), undefined_when="no_variance_between_batches_to_compare")
def pcr_comparison(embedding: Embedding) -> Score:
    """How much less of the variance the batches explain than in the unintegrated embedding."""
    assert embedding.batches is not None and embedding.unintegrated is not None
    members = embedding.batches.members()
    before, after = (_share_between(x, members) for x in (embedding.unintegrated, embedding.x))
    return Score(float(np.maximum(ratio(before - after, before), 0)))


def _share_between(x: np.ndarray, batches: list[np.ndarray]) -> np.ndarray:
    """The sum of squares between the batches over the total, which is what regressing every component on them gives."""
    mean = x.mean(axis=0, dtype=np.float64)
    between = sum(len(cells) * np.square(x[cells].mean(axis=0, dtype=np.float64) - mean).sum() for cells in batches)
    return ratio(np.array(between), np.array(sum(np.square(x[span] - mean).sum() for span in spans(len(x), 4096))))
