"""UMAP coordinates of a subsample, for the report's pictures. No metric uses them."""

import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData

from cellgauge.embedding.settings import PictureSettings
from cellgauge.inputs.embedding import EmbeddingFile
from cellgauge.outputs.tables import Tables

MOST_CELLS = 3000
FEWEST_CELLS = 5


def umap_table(file: EmbeddingFile, settings: PictureSettings) -> Tables:
    """Compute UMAP coordinates for a sample of the cells, in a table with each cell's label and batch."""
    cells = np.sort(np.random.default_rng(0).permutation(file.shape[0])[:MOST_CELLS])
    adata = AnnData(file.x[cells])
    x, y = np.zeros((2, len(cells)))
    if len(cells) >= FEWEST_CELLS:
        sc.pp.neighbors(adata, n_neighbors=min(15, len(cells) - 1), use="X")
        sc.tl.umap(adata, random_state=0)
        x, y = np.asarray(adata.obsm["X_umap"]).T
    batches = file.batches(settings.batch_key)
    colours = {"label": file.labels.select(cells).texts(), "batch": batches.select(cells).texts() if batches else ""}
    return Tables({"umap": pd.DataFrame({"x": x.astype(float), "y": y.astype(float)} | colours)})
