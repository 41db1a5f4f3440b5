"""The same embedding and the same prediction, in each form that models and other tools write them.

Each function writes its files into the current folder, and gives each form's entry in a config.
"""

import gzip
import warnings
from pathlib import Path

import anndata
import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import zarr

from cellgauge.cli.main import main
from support import CONTROL, atlas, predicted, real, saved

PROFILE = "minimal"
DIMS = [f"PC{i}" for i in range(1, 13)]


def as_zarr(adata, path, zarr_format=3):
    with warnings.catch_warnings(action="ignore"):
        anndata.io.write_elem(zarr.open_group(path, mode="w", zarr_format=zarr_format), "/", adata)
    return path


def as_mudata(path, **modalities):
    with h5py.File(path, "w") as file:
        first = next(iter(modalities.values()))
        for key, element in {"mod": modalities, "obs": first.obs, "obsm": {"X_joint": first.X}}.items():
            anndata.io.write_elem(file, key, element)
    return path


def shuffled(adata):
    return adata[np.random.default_rng(0).permutation(adata.n_obs)].copy()


def embedding_forms():
    cells = atlas()
    frame, labels = pd.DataFrame(cells.X, cells.obs_names), cells.obs
    saved(cells, "tidy.h5ad"), np.save("bare.npy", cells.X), labels.to_csv("labels.csv")
    more = pd.concat([shuffled(cells).obs, labels[:5].rename(index="other_{}".format)])
    more.rename_axis("barcode").to_csv("more_labels.tsv", sep="\t")
    numbered = labels.assign(batch=labels.batch.cat.codes, n_genes=np.arange(300) * 100.5)
    frame.join(labels).to_csv("with_labels.csv"), frame.to_csv("barcodes.tsv", sep="\t")
    frame.to_csv("rows.csv.gz", index=False), frame.rename(columns=str).to_parquet("indexed.parquet")
    frame.set_axis(DIMS, axis=1).assign(n_genes=numbered.n_genes).join(labels).reset_index().to_csv("metadata.csv")
    labels.assign(embedding=[*cells.X]).to_parquet("vectors.parquet")
    nested = anndata.AnnData(obs=labels)
    with h5py.File(saved(nested, "nested.h5ad"), "r+") as file:
        anndata.io.write_elem(file["obsm"].create_group("org"), "model", cells.X)
    return {
        "tidy": {"path": "tidy.h5ad"},
        "zarr 3": {"path": as_zarr(cells, "three.zarr")},
        "zarr 2 without an ending": {"path": as_zarr(cells, "two", 2)},
        "the only modality": {"path": as_mudata("one.h5mu", rna=cells)},
        "a named modality": {"path": as_mudata("two.h5mu", adt=atlas(noise=3), rna=cells) + "/rna"},
        "a joint embedding": {"path": as_mudata("joint.h5mu", rna=cells, adt=atlas(noise=3)), "obsm": "X_joint"},
        "zstd": {"path": saved(cells, "zstd.h5ad", compression=hdf5plugin.FILTERS["zstd"])},
        "npy by row": {"path": "bare.npy", "obs": "labels.csv"},
        "npy with an h5ad's labels": {"path": "bare.npy", "obs": "tidy.h5ad"},
        "csv with labels": {"path": "with_labels.csv"},
        "csv with metadata": {"path": "metadata.csv"},
        "gzipped csv by row": {"path": "rows.csv.gz", "obs": "labels.csv"},
        "tsv by barcode": {"path": "barcodes.tsv", "obs": "more_labels.tsv"},
        "parquet by barcode": {"path": "indexed.parquet", "obs": "more_labels.tsv"},
        "parquet of vectors": {"path": "vectors.parquet"},
        "a slash in obsm": {"path": "nested.h5ad", "obsm": "org/model"},
    }


def with_pairs(adata, spellings=("G00000+G00001", "G00002+ctrl")):
    names = dict(zip(("G00000", "G00002"), spellings, strict=True))
    adata.obs["target_gene"] = adata.obs.target_gene.map(lambda label: names.get(label, label))
    return adata


def truth():
    return with_pairs(real())


def prediction_forms():
    """Each scores as `tidy` does against `truth`."""
    cells = with_pairs(predicted())
    with h5py.File(saved(cells, "blosc.h5ad"), "r+") as file:
        values = file["X"].pop("data")[:]
        file["X"].create_dataset("data", data=values, **hdf5plugin.Blosc())
    in_raw = with_pairs(predicted(logged=True))[:, :50].copy()
    in_raw.raw = cells
    in_obsm = anndata.AnnData(truth().X[: cells.n_obs], cells.obs, cells.var, obsm={"X_hvg": cells.X.toarray()})
    marks = pd.DataFrame({"highly_variable": [False] * 9 + [True] * 120}, [*"abcdefghi", *cells.var_names])
    variable = anndata.AnnData(obs=cells.obs, var=marks, obsm={"X_hvg": cells.X.toarray()})
    named = anndata.AnnData(obs=cells.obs, obsm={"pred": cells.to_df().sparse.to_dense().iloc[:, ::-1]})
    own_names = cells.copy()
    own_names.obs = pd.DataFrame({"condition": cells.obs.target_gene.cat.rename_categories({CONTROL: "untouched"})})
    own_names.var = pd.DataFrame({"symbol": cells.var_names}, [f"ENSG{i}" for i in range(cells.n_vars)])
    dense = anndata.AnnData(cells.X.toarray(), cells.obs, cells.var)
    plates = [cells[rows].copy() for rows in np.array_split(np.arange(cells.n_obs), 3)]
    plates[1], plates[2].X = plates[1][:, ::-1].copy(), plates[2].X.tocsc()
    paths = [saved(plate, f"plates/{i}.h5ad", compression="gzip" * (i == 0) or None) for i, plate in enumerate(plates)]
    dense.to_df().join(cells.obs).to_parquet("cells.parquet")
    return {
        "tidy": {"path": saved(cells, "pred.h5ad")},
        "zarr": {"path": as_zarr(cells, "pred.zarr")},
        "dense zarr 2": {"path": as_zarr(dense, "dense.zarr", 2)},
        "a modality": {"path": as_mudata("pred.h5mu", rna=cells, guides=cells[:, :3].copy()) + "/rna"},
        "blosc": {"path": "blosc.h5ad"},
        "raw": {"path": saved(in_raw, "raw.h5ad"), "raw": True},
        "raw in zarr": {"path": as_zarr(in_raw, "raw.zarr"), "raw": True},
        "obsm of all genes": {"path": saved(in_obsm, "infer.h5ad"), "obsm": "X_hvg"},
        "obsm of the variable genes": {"path": saved(variable, "variable.h5ad"), "obsm": "X_hvg"},
        "obsm with names": {"path": saved(named, "named.h5ad"), "obsm": "pred"},
        "other spellings": {"path": saved(with_pairs(predicted(), ("G00001+G00000", "G00002")), "spelt.h5ad")},
        "its own names": {
            "path": saved(own_names, "own.h5ad"),
            **{"pert_col": "condition", "control_pert": "untouched", "gene_col": "symbol"},
        },
        "a list of files": {"path": paths},
        "a glob": {"path": "plates/*.h5ad"},
        "a table of cells": {"path": "cells.parquet"},
    }


def means():
    """Predicted means as a linear model gives them, perturbations × genes, a few of them below 0."""
    cells = with_pairs(real(logged=True))
    table = cells.to_df().sparse.to_dense().groupby(cells.obs.target_gene.astype(str).to_numpy()).mean().drop(CONTROL)
    return table.astype(float) + np.random.default_rng(0).normal(0, 0.06, table.shape)


def mean_forms():
    """Each scores as `tidy` does against the logged `truth`."""
    table, cells = means(), with_pairs(real(logged=True))
    tidy = anndata.AnnData(table.to_numpy(), pd.DataFrame({"target_gene": table.index}, table.index), cells.var)
    table.rename(index={"G00000+G00001": "G00001+G00000", "G00002+ctrl": "ctrl+G00002"}).to_csv("means.csv")
    table.rename_axis("condition").to_parquet("means.parquet")
    table.rename_axis("target_gene").iloc[::-1, ::-1].to_csv("means.tsv", sep="\t")
    effects = table - cells[cells.obs.target_gene == CONTROL].X.toarray().mean(axis=0, dtype=float)
    Path("effects.csv.gz").write_bytes(gzip.compress(effects.to_csv().encode()))
    return {
        "tidy": {"path": saved(tidy, "means.h5ad")},
        **{ending: {"path": f"means.{ending}"} for ending in ("csv", "tsv", "parquet")},
        "effects": {"path": "effects.csv.gz", "input_type": "delta"},
    }


def flags_of(entry, ending=""):
    keys = {key: value for key, value in entry.items() if key != "path"}
    flags = ([f"--{key.replace('_', '-')}{ending}", *([] if value is True else [value])] for key, value in keys.items())
    return [word for flag in flags for word in flag]


def by_command(prediction, real_path="real.h5ad", *more):
    paths = np.atleast_1d(prediction["path"]).tolist()
    assert (
        main(["run", "-ap", *paths, "-ar", real_path, "--profile", PROFILE, *flags_of(prediction, "-pred"), *more]) == 0
    )
    return pd.read_csv("cell-eval-outdir/results.csv", index_col=0)


def in_two_columns(adata):
    codes = adata.obs.target_gene.cat.codes
    drugs = np.where(adata.obs.target_gene == CONTROL, "DMSO", np.where(codes % 2, "dex", "nutlin"))
    adata.obs = pd.DataFrame(
        {"drug": drugs, "dose": np.where(drugs == "DMSO", np.nan, codes // 2 + 0.5)}, adata.obs_names
    )
    return adata


def with_repeated_genes(adata):
    adata.var_names = [*adata.var_names[:-2], adata.var_names[50], adata.var_names[50]]
    return adata
