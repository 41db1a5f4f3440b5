"""Agreement of the chosen clusters with the labels, as scikit-learn defines its scores by default."""

from cellgauge import sources
from cellgauge.embedding.metric_input import Embedding, Score
from cellgauge.kernels.agreement import agreement_by_unit
from cellgauge.registry import register

DESCRIPTIONS = {
    "NMI": "Normalised mutual information: how well the clusters match the cell types, from 0 to 1.",
    "HOM": "Homogeneity: whether each cluster holds just one cell type, from 0 to 1.",
    "COM": "Completeness: whether each cell type stays in one cluster, from 0 to 1.",
    "FMI": "Fowlkes-Mallows index: whether cells of one type share a cluster, and others do not.",
    "ARI": "Adjusted Rand index: how well the clusters match the cell types; 0 is chance.",
}


def _register(name: str, description: str) -> None:
    @register(
        "embedding",
        name,
        description=description,
        family="cluster_agreement",
        profiles=("bio",),
        needs=("clusters",),
        source=sources.SCFOUNDRY,
    )
    def agreement(embedding: Embedding) -> Score:
        assert embedding.clusters is not None
        if len(embedding.labels.names) < 2 and not embedding.as_published:
            return Score.undefined("insufficient_labels_or_cells")
        return Score(float(agreement_by_unit(embedding.labels.codes, embedding.clusters)[name][0]))


for _name, _description in DESCRIPTIONS.items():
    _register(_name, _description)
