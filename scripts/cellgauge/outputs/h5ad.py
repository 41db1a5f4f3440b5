"""Write an .h5ad file whole or not at all."""

from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import sparse_dataset, write_elem
from scipy import sparse

from cellgauge.kernels.blocks import Block, RowBlocks
from cellgauge.outputs.atomic import PathLike, atomic


def as_csr(block: Block, n_columns: int, dtype: np.dtype | type) -> sparse.csr_matrix:
    matrix = sparse.csr_matrix(block[::-1], shape=(len(block.indptr) - 1, n_columns), dtype=dtype, copy=True)
    matrix.sort_indices()
    return matrix


def gather_csr(blocks: RowBlocks) -> sparse.csr_matrix:
    """The whole matrix in memory, as float32."""
    parts = [as_csr(block, blocks.n_columns, np.float32) for batch in blocks.batches("reading") for _, block in batch]
    return sparse.vstack(parts, format="csr")


def write_h5ad(path: PathLike, adata: AnnData) -> None:
    with atomic(path) as partial:
        adata.write_h5ad(partial)


def write_h5ad_in_blocks(
    path: PathLike,
    blocks: RowBlocks,
    dtype: np.dtype,
    obs: pd.DataFrame,
    var: pd.DataFrame,
    uns: dict[str, str] | None = None,
) -> None:
    """X is CSR, and never in memory as a whole."""
    with atomic(path) as partial:
        AnnData(obs=obs, var=var, uns=uns).write_h5ad(partial)
        with h5py.File(partial, "r+") as file:
            empty = sparse.csr_matrix((0, blocks.n_columns), dtype=dtype)
            write_elem(file, "X", empty, dataset_kwargs={"indptr_dtype": np.int64, "chunks": (2**16,)})
            x: Any = sparse_dataset(file["X"])
            for batch in blocks.batches("writing"):
                for _, block in batch:
                    x.append(as_csr(block, blocks.n_columns, dtype))
