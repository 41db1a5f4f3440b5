"""Each form that models write gives the tidy file's numbers, through Python, the commands and the workflow."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cellgauge
from cellgauge.cli.main import main
from cellgauge.names import safe_id
from inputs.model_outputs import (
    PROFILE,
    as_zarr,
    by_command,
    embedding_forms,
    flags_of,
    in_two_columns,
    mean_forms,
    means,
    prediction_forms,
    shuffled,
    truth,
    with_pairs,
    with_repeated_genes,
)
from support import (
    CONTROL,
    assert_near,
    assert_same,
    atlas,
    predicted,
    real,
    results,
    saved,
    scores,
    snakemake,
)


def test_embeddings_in_python_and_by_the_command():
    forms = embedding_forms()
    expected = scores(atlas()).value
    for name, entry in forms.items():
        found = scores(entry["path"], obsm=entry.get("obsm"), obs=entry.get("obs"))
        assert_near(found.value, expected, rtol=1e-5)
        assert ("obs_matched_by=" + ("barcode" if "barcode" in name else "row") in found.note.ASW) == ("obs" in entry)
        assert main(["benchmark", "--embedding", entry["path"], "--method", "m", *flags_of(entry)]) == 0
        table = pd.read_csv("results/benchmark/m_bio_conservation_leiden_metrics_long.csv")
        assert_near(table.value, expected[table.metric], rtol=1e-5)


def test_arrays_and_frames_in_memory_are_ranked_beside_an_anndata():
    cells = atlas()
    frame = pd.DataFrame(cells.X, cells.obs_names)
    methods = {"anndata": cells, "array": cells.X, "sparse": sparse.csr_array(cells.X), "frame": frame}
    methods |= {"labelled": frame.join(cells.obs), "own": {"path": frame, "obs": shuffled(cells)}}
    board = cellgauge.compare_embeddings(methods, obs=cells.obs, batch_key="batch", num_threads=1).leaderboard
    assert board.score.nunique() == 1 and board["rank"].notna().all() and len(board) == 6


def test_predictions_in_python_and_by_the_command():
    forms, expected = prediction_forms(), results(with_pairs(predicted()), truth(), PROFILE)
    saved(truth(), "real.h5ad")
    for entry in forms.values():
        assert_same(results(entry, "real.h5ad", PROFILE), expected)
        assert_same(by_command(entry), expected)
    in_memory = [anndata.read_h5ad(path) for path in forms["a list of files"]["path"]]
    assert_same(results(in_memory, truth(), PROFILE), expected)
    assert_same(results({"path": anndata.read_h5ad("raw.h5ad"), "raw": True}, truth(), PROFILE), expected)


def test_each_form_serves_as_the_real_file_too():
    everything = ["full", "vcc2026"]
    forms, expected = prediction_forms(), results(truth(), with_pairs(predicted()), everything)
    for name in forms.keys() - {"other spellings", "obsm with names"}:
        assert_same(results(truth(), forms[name], everything), expected)


def test_the_sparse_data_frames_of_to_df_are_read_as_their_values():
    cells, expected = predicted(logged=True), results(predicted(logged=True), real(), PROFILE)
    frame = cells.to_df()
    assert isinstance(frame.dtypes.iloc[0], pd.SparseDtype)
    in_obsm = anndata.AnnData(obs=cells.obs, obsm={"pred": frame})
    for entry in (frame.join(cells.obs), {"path": in_obsm, "obsm": "pred"}):
        assert_same(results(entry, real(), PROFILE), expected)


def test_means_and_effects_keep_their_small_negative_values():
    forms, table, cells = mean_forms(), means(), with_pairs(real(logged=True))
    real_means = cells.to_df().astype(float).groupby(cells.obs.target_gene.astype(str).to_numpy()).mean()
    errors = (table - real_means.drop(CONTROL)).abs().mean(axis=1)
    assert (table < 0).sum().sum() > 10
    saved(cells, "real.h5ad")
    for entry in [*forms.values(), table]:
        assert_near(results(entry, cells, PROFILE).mae, errors, rtol=1e-5)
    for entry in forms.values():
        assert_near(by_command(entry).mae, errors, rtol=1e-5)
    clipped = (table.clip(lower=0) - real_means.drop(CONTROL)).abs().mean(axis=1)
    assert_near(results(table, cells, PROFILE, clip_negative=True).mae, clipped, rtol=1e-5)
    with pytest.raises(cellgauge.InputError, match="input_type: delta"):
        results("effects.csv.gz", cells, PROFILE)


def test_every_form_through_the_workflow():
    embeddings, predictions, tables = embedding_forms(), prediction_forms(), mean_forms()
    days = atlas()
    days.obs["batch"] = 6.5 + days.obs.batch.cat.codes / 2
    sorted_rows = shuffled(atlas())
    pd.DataFrame(sorted_rows.X).join(sorted_rows.obs.reset_index(drop=True)).to_csv("geneformer.csv")
    methods = {name: entry | {"files": {"d": entry.pop("path")}} for name, entry in embeddings.items()}
    methods = {name: {key: entry[key] for key in entry.keys() - {"path"}} for name, entry in methods.items()}
    methods |= {"days": {"files": {"d": saved(days, "days.h5ad")}}, "sorted": {"files": {"d": "geneformer.csv"}}}
    Path("genes.csv").write_text("\n".join(["gene_name", *real().var_names]))
    repeated = [saved(with_repeated_genes(make()), f"repeated_{make.__name__}.h5ad") for make in (real, predicted)]
    doses = [saved(in_two_columns(make()), f"doses_{make.__name__}.h5ad") for make in (real, predicted)]
    datasets = {
        "cells": {"real": as_zarr(truth(), "real.zarr"), "predictions": predictions, "genes": "genes.csv"},
        "means": {"real": saved(with_pairs(real(logged=True)), "logged.h5ad"), "predictions": tables},
        "repeated": {"real": repeated[0], "predictions": {"m": repeated[1]}},
        "doses": {
            "real": doses[0],
            "predictions": {"m": doses[1]},
            "pert_col": ["drug", "dose"],
            "control_pert": "DMSO",
        },
    }
    config = {
        "embedding": {"methods": methods, "batch_key": "batch", "same_cells": True, "label_transfer": False},
        "perturbation": {"profile": "vcc", "baseline": False, "datasets": datasets},
    }
    snakemake(".", config)
    board = pd.read_csv("results/leaderboard/embedding.csv", index_col="method")
    assert board["rank"].drop("days").notna().all()
    assert_near(board.ASW, [board.ASW.tidy] * len(methods), rtol=1e-5)
    assert_near(board.drop("sorted")[["NMI", "iLISI", "kBET"]].std(), [0] * 3, atol=1e-6)

    def table(dataset, model):
        return pd.read_csv(f"results/perturbation/{dataset}/{safe_id(model)}/results.csv", index_col=0)

    for dataset, forms in (("cells", predictions), ("means", tables)):
        for name in forms:
            assert_same(table(dataset, name), table(dataset, "tidy"), rtol=1e-5)
    plain = results(predicted(), real(), "vcc")
    assert_same(table("repeated", "m"), plain)
    assert_near(sorted(table("doses", "m").mae), sorted(plain.mae))
    assert "Nothing to be done" in snakemake(".", config)


def test_the_layout_of_anndata_0_14():
    cells, screen = atlas(), predicted(logged=True)
    cells.obsm["frame"], screen.raw, screen.layers["counts"] = cells.to_df(), predicted(), predicted().X
    screen.X, screen.uns["log1p"] = screen.X / np.log(2), {"base": 2}
    for name, adata in (("cells", cells.copy()), ("screen", screen.copy())):
        adata.obs["type/state"], adata.obsm["org/model"] = adata.obs.iloc[:, 0], adata.X
        adata.write_h5ad(f"new_{name}.h5ad", compat="0.14"), adata.write_zarr(f"new_{name}.zarr", compat="0.14")
    expected = scores(cells).value, results(predicted(), real(), PROFILE)
    for ending in ("h5ad", "zarr"):
        for obsm in (None, "frame", "org/model"):
            assert_near(scores(f"new_cells.{ending}", obsm=obsm, label_key="type/state").value, expected[0])
        for place in ({"raw": True}, {"layer": "counts"}):
            assert_same(results({"path": f"new_screen.{ending}"} | place, real(), PROFILE), expected[1])
        assert_same(results(f"new_screen.{ending}", real(), PROFILE), results(screen, real(), PROFILE))
    assert_same(by_command({"path": "new_screen.h5ad", "layer": "counts"}, saved(real(), "real.h5ad")), expected[1])
    snakemake(".", {"embedding": {"methods": {"m": {"path": "new_cells.zarr", "obsm": "org/model"}}}}, "embedding")
    table = pd.read_csv("results/benchmark/m_bio_conservation_leiden_metrics_long.csv")
    assert_near(table.value, expected[0][table.metric])
