"""SciPy and igraph in rapids-singlecell's place, with the habits of its 0.18 source.

It ranks in float32, refuses groups of one cell, sorts its output by score, and names Leiden's columns by resolution.
"""

import os
from types import SimpleNamespace

import numpy as np
import pandas as pd

calls = []


def rank_genes_groups(adata, groupby, **options):
    from scipy.stats import mannwhitneyu

    calls.append(("rank_genes_groups", (adata, groupby), options))
    assert options["method"] == "wilcoxon" and options["tie_correct"] and options["return_u_values"]
    x, groups = adata.X.toarray().astype(np.float32), adata.obs[groupby]
    if groups.value_counts().min() < 2:
        raise ValueError("groups with fewer than two samples")
    found = {"names": {}, "scores": {}, "pvals": {}}
    for group in set(groups.cat.categories) - {options["reference"]}:
        samples = x[groups == group].astype(float), x[groups == options["reference"]].astype(float)
        u, p = mannwhitneyu(*samples, method="asymptotic", use_continuity=options["use_continuity"])
        order = np.argsort(-u)
        found["names"][group] = adata.var_names.to_numpy(object)[order]
        found["scores"][group] = u[order] + bool(os.environ.get("STAND_IN_ERROR"))
        found["pvals"][group] = np.nan_to_num(p[order], nan=1)
    adata.uns["rank_genes_groups"] = {key: pd.DataFrame(own).to_records(index=False) for key, own in found.items()}


def leiden(adata, resolution, **options):
    import igraph

    calls.append(("leiden", (adata, resolution), options))
    graph = igraph.Graph.Weighted_Adjacency(options["adjacency"], mode="max")
    for own in resolution:
        clusters = graph.community_leiden("modularity", "weight", resolution=own).membership
        # The fault that users have reported: a cluster for each cell, at all but the lowest resolution.
        clusters = range(adata.n_obs) if os.environ.get("STAND_IN_ERROR") and own > min(resolution) else clusters
        adata.obs[f"leiden_{own}" if len(resolution) > 1 else "leiden"] = pd.Categorical(map(str, clusters))


tl = SimpleNamespace(rank_genes_groups=rank_genes_groups, leiden=leiden)
