"""Which partition of a scan is scored."""

from dataclasses import dataclass

import numpy as np

from cellgauge.embedding.partitions import Partitions
from cellgauge.inputs.labels import Labels
from cellgauge.outputs.tables import Table
from cellgauge.startup import without_optional

with without_optional("pandas"):
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score


@dataclass(frozen=True)
class Selection:
    #: One membership for each seed.
    clusters: list[np.ndarray]
    note: str
    scan: Table


def select(partitions: Partitions, labels: Labels) -> Selection:
    """For each seed, the cluster count nearest the number of labels; then the higher NMI, then the lower resolution."""
    resolutions, seeds = (np.array(column) for column in zip(*partitions.runs, strict=True))
    n_clusters = np.array([np.count_nonzero(np.bincount(clusters)) for clusters in partitions.memberships])
    nmi = np.array([normalized_mutual_info_score(labels.codes, clusters) for clusters in partitions.memberships])
    ari = [adjusted_rand_score(labels.codes, clusters) for clusters in partitions.memberships]
    # Equal partitions under other cluster numbers differ in the last digits of their NMI.
    preference = np.lexsort((resolutions, -nmi.round(12), np.abs(n_clusters - len(labels.names))))
    chosen = [preference[seeds[preference] == seed][0] for seed in np.unique(seeds)]
    note = "clustering=kmeans"
    if partitions.algorithm != "kmeans":
        note = (
            f"clustering=leiden;selection=match_n_labels;resolution={resolutions[chosen[0]]};"
            f"n_clusters={n_clusters[chosen[0]]};target_n_labels={len(labels.names)};scan_n={(seeds == seeds[0]).sum()}"
        )
        note += "" if partitions.algorithm == "igraph" else f";flavor={partitions.algorithm}"
    scan = {"seed": seeds, "resolution": resolutions, "n_clusters": n_clusters, "NMI": nmi, "ARI": ari}
    return Selection(list(partitions.memberships[chosen]), note, scan | {"chosen": np.isin(range(len(seeds)), chosen)})
