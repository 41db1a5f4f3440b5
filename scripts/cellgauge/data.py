"""Small random screens for trying things out, under the names and arguments of `cell_eval.data`."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from cellgauge.errors import InputError

PERT_COL = "perturbation"
CELLTYPE_COL = "celltype"
CONTROL_VAR = "control"


def build_random_anndata(
    n_cells: int = 1000,
    n_genes: int = 100,
    n_perts: int = 10,
    n_celltypes: int = 3,
    pert_col: str = PERT_COL,
    celltype_col: str = CELLTYPE_COL,
    control_var: str = CONTROL_VAR,
    random_state: int | None = 42,
    as_sparse: bool = False,
    normlog: bool = True,
    normtotal: float = 1e4,
) -> AnnData:
    """Counts with no effect in them, log1p-normalised unless `normlog` is off. Labels are dealt out evenly."""
    rng = np.random.default_rng(random_state)
    x = rng.poisson(rng.gamma(2, 5, (n_cells, n_genes))).astype(np.float32)
    if normlog:
        x = np.log1p(x / np.maximum(x.sum(axis=1, keepdims=True), 1) * np.float32(normtotal))
    labels = np.array([control_var, *(f"pert_{i}" for i in range(n_perts))])
    contexts, groups = np.divmod(rng.permutation(n_cells), len(labels))
    obs = {pert_col: labels[groups], celltype_col: [f"celltype_{i % n_celltypes}" for i in contexts]}
    return AnnData(
        sparse.csr_matrix(x) if as_sparse else x, obs=pd.DataFrame(obs, index=np.arange(n_cells).astype(str))
    )


def downsample_cells(adata: AnnData, fraction: float = 0.5, random_state: int | None = 0) -> AnnData:
    """A copy that has each cell with probability `fraction`."""
    if not 0 <= fraction <= 1:
        raise InputError(f"`fraction` is {fraction}. Give one from 0 to 1.")
    return adata[np.random.default_rng(random_state).random(adata.n_obs) < fraction].copy()
