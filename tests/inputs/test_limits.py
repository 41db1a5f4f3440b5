"""Oversized inputs are refused from their metadata, by a process with little memory and little time."""

import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

from support import BIN, CONTROL, run, saved

CAPS = ["prlimit", "--as=2500000000", "--cpu=30"]
EMBEDDING = ["benchmark", "--embedding", "big.h5ad"]
SCREEN = ["run", "-ar", "big.h5ad", "-ap", "big.h5ad"]


def hollow(n_cells, n_columns, n_labels):
    """A small file that declares a large matrix: HDF5 stores no chunk that was never written."""
    names = [CONTROL, *(f"{i}" for i in range(1, n_labels))]
    labels = pd.Categorical.from_codes(np.arange(min(n_cells, 200_000)) % n_labels, names)
    adata = AnnData(obs=pd.DataFrame({"cell_type": labels, "target_gene": labels}, np.arange(len(labels)).astype(str)))
    with h5py.File(saved(adata, "big.h5ad"), "r+") as file:
        file.create_dataset("X", (n_cells, n_columns), "f4", chunks=(64, 1), fillvalue=1)
        del file["var/_index"]
        file["var/_index"] = np.arange(min(n_columns, 100_000)).astype("S")
        if n_cells > len(labels):
            del file["obs/_index"]
            file.create_dataset("obs/_index", (n_cells,), "S4", chunks=(64,))


@pytest.mark.parametrize(
    ("command", "shape", "message"),
    [
        (EMBEDDING, (6_000_000, 50, 3), "6,000,000 cells in an embedding, and the limit is 5,000,000"),
        (EMBEDDING, (1000, 40_000, 3), "40,000 dimensions"),
        (EMBEDDING, (50_000, 50, 11_000), "11,000 labels"),
        (EMBEDDING, (200_000, 4096, 3), "finding neighbours needs about 6.9 GB of memory"),
        (SCREEN, (200_000_000, 50, 3), "200,000,000 cells"),
        (SCREEN, (1000, 600_000, 3), "600,000 genes"),
        (SCREEN, (120_000, 50, 60_000), "60,000 perturbations"),
        (SCREEN, (80_000, 30_000, 40_001), "1,200,000,000 perturbations × genes"),
        (SCREEN, (200_000, 30_000, 5001), "a summary of 5,000 perturbations × 30,000 genes needs about"),
    ],
)
def test_refusal(command, shape, message):
    hollow(*shape)
    (line,) = run(*CAPS, BIN / "cellgauge", *command, succeeds=False, OPENBLAS_NUM_THREADS="1").splitlines()
    assert line.startswith("error: big.h5ad: ") and message in line
