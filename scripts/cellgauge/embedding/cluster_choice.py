"""Which partition of a scan is scored."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellgauge.embedding.clusterings import Clusterings
from cellgauge.embedding.resolutions import FURTHER_RESOLUTIONS, RESOLUTIONS, places_to_scan
from cellgauge.inputs.labels import Labels
from cellgauge.kernels.agreement import agreement_by_unit


@dataclass(frozen=True)
class ClusterChoice:
    """The clusterings that are scored, and how they were chosen."""

    #: For each seed that made the whole scan, each cell's cluster.
    clusters: list[np.ndarray]
    #: The same for all seeds, which the score averages; and the first seed's runs within a cluster of its choice.
    scored: list[np.ndarray]
    nearly_chosen: list[np.ndarray]
    #: What the tables say of the first seed's choice.
    note: str
    #: A row for each run: its seed, resolution, number of clusters, NMI and ARI, and whether it was chosen.
    scan: pd.DataFrame


def choose_clusters(clusterings: Clusterings, labels: Labels) -> ClusterChoice:
    """Choose, for each seed, the clustering whose number of clusters is nearest the number of labels.

    A tie goes to the higher NMI, and then to the lower resolution.
    """
    resolutions, seeds = (np.array(column) for column in zip(*clusterings.runs, strict=True))
    n_clusters = np.array([np.count_nonzero(np.bincount(clusters)) for clusters in clusterings.memberships])
    in_full = seeds < seeds[0] + clusterings.n_full_seeds
    # A scan that serves other labels too may have more runs than these call for.
    kept = np.ones(len(seeds), bool)
    for seed in np.unique(seeds[in_full]) if clusterings.open_ended else ():
        runs = np.flatnonzero(seeds == seed)
        places = [*map((RESOLUTIONS + FURTHER_RESOLUTIONS).index, resolutions[runs])]
        counts = dict(zip(places, n_clusters[runs].tolist(), strict=True))
        kept[runs] = np.isin(places, [*places_to_scan(counts, len(labels.names), len(labels.codes))])
    memberships = clusterings.memberships[kept]
    resolutions, seeds, n_clusters, in_full = resolutions[kept], seeds[kept], n_clusters[kept], in_full[kept]
    agreements = [agreement_by_unit(labels.codes, clusters) for clusters in memberships]
    nmi, ari = (np.concatenate([agreement[name] for agreement in agreements]) for name in ("NMI", "ARI"))
    # Equal partitions under other cluster numbers differ in the last digits of their NMI.
    preference = np.lexsort((resolutions, -nmi.round(12), np.abs(n_clusters - len(labels.names))))
    chosen = [preference[seeds[preference] == seed][0] for seed in np.unique(seeds)]
    note = "clustering=kmeans"
    if clusterings.algorithm != "kmeans":
        note = (
            f"clustering=leiden;selection=match_n_labels;resolution={resolutions[chosen[0]]};"
            f"n_clusters={n_clusters[chosen[0]]};target_n_labels={len(labels.names)};scan_n={(seeds == seeds[0]).sum()}"
        )
        if clusterings.algorithm != "igraph":
            note += f";flavor={clusterings.algorithm}"
    scan = {"seed": seeds, "resolution": resolutions, "n_clusters": n_clusters, "NMI": nmi, "ARI": ari}
    table = pd.DataFrame(scan | {"chosen": np.isin(range(len(seeds)), chosen)})[in_full]
    first = (seeds == seeds[0]) & (np.abs(n_clusters - n_clusters[chosen[0]]) <= 1)
    scored = [*memberships[chosen]]
    return ClusterChoice(scored[: clusterings.n_full_seeds], scored, [*memberships[first]], note, table)
