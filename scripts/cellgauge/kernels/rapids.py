"""Our two calls into rapids-singlecell."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellgauge.errors import InputError
from cellgauge.kernels import gpu, rank_sums
from cellgauge.kernels.blocks import Block
from cellgauge.kernels.group_sums import group_sizes
from cellgauge.kernels.rank_sums import Tests

# The library's working copies on the card, per stored value, with room to spare.
CARD_BYTES_PER_VALUE = 128
MOST_BLOCK_VALUES = 2**25


def block_values() -> int:
    """How many stored values a block of genes may hold on this card."""
    free, _ = gpu.gpu_library("cupy").cuda.runtime.memGetInfo()
    return int(min(free // CARD_BYTES_PER_VALUE, MOST_BLOCK_VALUES))


def rank_block(genes: Block, groupings: Sequence[np.ndarray]) -> list[Tests]:
    """As `rank_sums.rank_block`, on the card, and checked against it on a sample of the genes."""
    shape = (len(groupings[0]), len(genes.indptr) - 1)
    cells = sparse.csc_matrix((_as_float32(genes), genes.indices, genes.indptr), shape=shape)
    results = [_wilcoxon(genes, cells, groups) for groups in groupings]
    sample = gpu.sample(shape[1])
    for (u, p), (cpu_u, cpu_p) in zip(results, rank_sums.rank_block(genes.take(sample), groupings), strict=True):
        gpu.confirm("rank sums", u[:, sample], cpu_u)
        gpu.confirm("p-values", p[:, sample], cpu_p, rtol=1e-5, atol=1e-30)
    return results


def _as_float32(genes: Block) -> np.ndarray:
    """The library ranks in float32. Values that are finer go as their ranks, which keeps their order and ties."""
    values = genes.data.astype(np.float32)
    if not np.array_equal(values, genes.data):
        for start, stop in pairwise(genes.indptr):
            values[start:stop] = 1 + np.unique(genes.data[start:stop], return_inverse=True)[1]
    return values


def _wilcoxon(genes: Block, cells: sparse.csc_matrix, groups: np.ndarray) -> Tests:
    sizes = group_sizes(groups)
    control = len(sizes) - 1
    u, p = np.empty((2, control, cells.shape[1]))
    # The library refuses a group of one cell, so those few are the CPU kernel's.
    lone = (sizes[:-1] < 2) | (sizes[-1] < 2)
    if lone.any():
        renumbered = np.append(np.where(lone, lone.cumsum() - 1, -1), [lone.sum(), -1]).astype(np.int32)
        u[lone], p[lone] = rank_sums.rank_block(genes, [renumbered[groups]])[0]
    if lone.all():
        return u, p
    kept = np.append(~lone, [True, False])[groups]
    adata = AnnData(cells[kept])
    adata.obs["group"] = pd.Categorical(groups[kept].astype(str))
    gpu.gpu_library("rapids_singlecell").tl.rank_genes_groups(
        adata,
        "group",
        reference=str(control),
        method="wilcoxon",
        tie_correct=True,
        use_continuity=True,
        return_u_values=True,
        use_raw=False,
        multi_gpu=False,
    )
    found = adata.uns["rank_genes_groups"]
    for group in np.flatnonzero(~lone):
        columns = found["names"][str(group)].astype(int)  # the output is sorted by score
        u[group, columns], p[group, columns] = found["scores"][str(group)], found["pvals"][str(group)]
    return u, np.where(u == sizes[:-1, None] * sizes[-1] / 2, 1, p)


def leiden(weights: sparse.csr_array, runs: Sequence[tuple[float, int]]) -> list[np.ndarray]:
    """cuGraph's partitions, which differ from igraph's and from run to run."""
    library = gpu.gpu_library("rapids_singlecell")
    found = {}
    for seed in {seed for _, seed in runs}:
        resolutions = [resolution for resolution, own in runs if own == seed]
        adata = AnnData(shape=(weights.shape[0], 0))
        library.tl.leiden(adata, resolutions, adjacency=sparse.csr_matrix(weights), random_state=seed)
        for resolution in resolutions:
            column = adata.obs[f"leiden_{resolution}" if len(resolutions) > 1 else "leiden"]
            found[resolution, seed] = column.astype(np.int32).to_numpy()
    _confirm_quality(weights, min(found), found[min(found)])
    return [found[run] for run in runs]


def _confirm_quality(weights: sparse.csr_array, run: tuple[float, int], membership: np.ndarray) -> None:
    """Partitions cannot be compared cell for cell, but a sound one is about as modular as the CPU's."""
    from cellgauge.kernels.leiden import partitioner

    def modularity(clusters: np.ndarray) -> float:
        edges = weights.tocoo()
        inside = edges.data[clusters[edges.row] == clusters[edges.col]].sum(dtype=float)
        degrees = np.bincount(clusters[edges.row], edges.data)
        return float(inside / degrees.sum() - run[0] * ((degrees / degrees.sum()) ** 2).sum())

    on_gpu, on_cpu = modularity(membership), modularity(partitioner(weights)([run])[0])
    if on_gpu < on_cpu - 0.1:
        raise InputError(
            f"the GPU's Leiden partition at resolution {run[0]} has modularity {on_gpu:.2f}, "
            f"and the CPU's {on_cpu:.2f}. Use `flavor: igraph`."
        )
