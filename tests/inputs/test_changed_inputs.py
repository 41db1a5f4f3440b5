"""A change within a store, to a table of labels or to a folder of files reruns what it should."""

import shutil
from pathlib import Path

import anndata
import yaml
import zarr

from cellgauge.cli.main import main
from inputs.model_outputs import (
    as_zarr,
    embedding_forms,
    prediction_forms,
    truth,
)
from support import (
    atlas,
    saved,
    steps_to_do,
)


def test_a_change_within_a_store_or_to_the_labels_or_a_further_file_is_seen():
    forms, _ = embedding_forms(), prediction_forms()
    screen = {"real": as_zarr(truth(), "real.zarr"), "predictions": {"m": "plates"}}
    methods = {"npy": forms["npy by row"], "h5mu": forms["a named modality"]}
    config = {"embedding": {"methods": methods}, "perturbation": {"profile": "pds", "datasets": {"s": screen}}}
    Path("config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    assert main(["study", "config.yaml"]) == 0 and not steps_to_do(config)
    inputs = yaml.safe_load(Path("results/provenance.yaml").read_text())["inputs"]
    assert all(inputs[path]["read"] for path in ("real.zarr", "two.h5mu/rna", "labels.csv", "plates/2.h5ad"))
    shutil.copytree("real.zarr", "copy.zarr"), shutil.rmtree("real.zarr"), Path("copy.zarr").rename("real.zarr")
    assert not steps_to_do(config)
    saved(truth()[:20].copy(), "plates/3.h5ad")
    assert {"summarise_prediction", "summarise_real", "leiden_scan"} & steps_to_do(config).keys() == {
        "summarise_prediction"
    }

    zarr.open_array("real.zarr/X/data")[5] += 1
    atlas().obs[::-1].set_axis(atlas().obs_names).to_csv("labels.csv")
    assert steps_to_do(config)["summarise_real"] == steps_to_do(config)["leiden_scan"] == 1


def test_a_label_column_that_obs_gains_is_seen():
    cells = atlas()
    saved(cells, "own.h5ad"), saved(anndata.AnnData(obs=cells.obs[["batch"]]), "labels.h5ad")
    config = {"embedding": {"methods": {"m": {"path": "own.h5ad", "obs": "labels.h5ad"}}}}
    Path("config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    assert main(["study", "config.yaml"]) == 0 and not steps_to_do(config)
    saved(anndata.AnnData(obs=cells.obs.assign(cell_type=cells.obs.batch)), "labels.h5ad")
    assert steps_to_do(config)["bio_metrics"] == 1
