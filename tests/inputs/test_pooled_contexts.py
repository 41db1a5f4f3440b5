"""A screen whose contexts are mixed in its rows, as when cell lines were grown together."""

from dataclasses import replace

import anndata
import numpy as np
import pytest
from scipy import sparse

from cellgauge.inputs.extents import Extents
from cellgauge.kernels import blocks, spool
from support import SCREEN, assert_near, saved, scaled_screen

N_LINES = 24


@pytest.fixture(scope="module")
def pooled():
    line = replace(SCREEN, n_perturbations=3, cells_each=6, n_controls=12)
    cells = anndata.concat(
        [replace(line, seed=seed).anndata() for seed in range(N_LINES)], label="line", index_unique="-"
    )
    cells = cells[np.random.default_rng(0).permutation(cells.n_obs)].copy()
    cells.X = sparse.csr_matrix(cells.X.multiply(np.arange(cells.n_obs)[:, None] % 7 > 0))  # some rows store nothing
    cells.X.eliminate_zeros()
    return cells


def dense(cells):
    return anndata.AnnData(cells.X.toarray(), cells.obs, cells.var)


def in_zarr(cells):
    cells.write_zarr("cells.zarr")
    return "cells.zarr"


FORMS = {
    "in memory": lambda cells: cells,
    "backed": lambda cells: anndata.read_h5ad(saved(cells, "cells.h5ad"), backed="r"),
    "csr": lambda cells: saved(cells, "cells.h5ad"),
    "dense": lambda cells: saved(dense(cells), "cells.h5ad"),
    "gzip": lambda cells: saved(cells, "cells.h5ad", compression="gzip"),
    "zarr": in_zarr,
    "two files": lambda cells: [saved(cells[:300].copy(), "a.h5ad"), saved(dense(cells[300:, ::-1]), "b.h5ad")],
}


def values_of(screen, rows):
    parts = [block for batch in screen.blocks.take(rows).batches("") for _, block in batch]
    return sparse.vstack([sparse.csr_array(part[::-1], (len(part.indptr) - 1, SCREEN.n_genes)) for part in parts])


@pytest.mark.parametrize("form", FORMS)
def test_a_context_has_its_own_rows(pooled, form, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 9000)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 90_000)  # some of what is unpacked goes to the scratch file
    screen, _ = scaled_screen(FORMS[form](pooled.copy()), ["means"], celltype_col="line")
    for context in screen.contexts[:4]:
        rows = np.repeat(screen.groups(context).rows, 1 + (context == screen.contexts[0]))  # a row may be drawn twice
        assert_near(values_of(screen, rows).toarray(), pooled.X[rows].toarray(), 0, 0)


@pytest.mark.parametrize("form", ["csr", "dense", "two files"])
def test_all_contexts_together_read_the_file_once(pooled, form, monkeypatch):
    screen, _ = scaled_screen(FORMS[form](pooled.copy()), ["means"], celltype_col="line")
    read, read_runs = [], Extents.read_runs
    monkeypatch.setattr(Extents, "read_runs", lambda *args: read.append((rows := read_runs(*args)).nbytes) or rows)
    values_of(screen, np.arange(pooled.n_obs))
    whole_file = sum(read)
    for context in screen.contexts:
        values_of(screen, screen.groups(context).rows)
    assert sum(read) == 2 * whole_file > 0
