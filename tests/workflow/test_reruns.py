"""What a change makes Snakemake run again."""

import copy
import shutil
from pathlib import Path

import pytest

from cellgauge.plan.config import schema
from support import ROOT, atlas, jobs, predicted, real, saved, snakemake

pytestmark = pytest.mark.xdist_group("reruns")

REPORT = {"leaderboards", "html_report", "provenance"}
BIO, BATCH = {"bio_metrics", "bio_tables", *REPORT}, {"batch_metrics", "batch_tables", *REPORT}
SCAN = {"leiden_scan", *BIO}
EMBEDDING = {"neighbours", *SCAN, *BATCH}
COMPARE = {"compare", "score", *REPORT}
MODELS = {"summarise_prediction", "summarise_baseline", "pred_de_table", *COMPARE}
CEILING = {"summarise_halves", "ceiling", *REPORT}
SCREEN = {"summarise_real", "real_de_table", *MODELS, *CEILING}
TIDY = {"tidy"}
ON_GPU = {
    name: f"{name}_gpu"
    for name in ("neighbours", "summarise_real", "summarise_prediction", "summarise_baseline", "summarise_halves")
}

FLIPS = {
    "results": ("elsewhere", EMBEDDING | SCREEN | TIDY),
    "device": ("gpu", {ON_GPU.get(name, name) for name in EMBEDDING | SCREEN}),
    "as_published": (True, BIO | BATCH | SCREEN),
    "allow_missing": (True, {"provenance"}),
    "plugins": (["plugin.py"], BIO | BATCH | COMPARE | TIDY | {"ceiling"}),
    "report.umap": (True, {"picture", "html_report", "provenance"}),
    "embedding.device": ("gpu", {ON_GPU.get(name, name) for name in EMBEDDING}),
    "embedding.label_key": ("other", EMBEDDING),
    "embedding.batch_key": ("other", BATCH),
    "embedding.metrics": ("bio", REPORT | TIDY),
    "embedding.batch_max_cells": (100, BATCH),
    "embedding.ignore_labels": (["type_00"], EMBEDDING),
    "embedding.keep_labels": (["NA"], EMBEDDING),
    "embedding.scib_metrics": (True, {"further_metrics", "further_tables", *REPORT, *TIDY}),
    "embedding.allow_expression": (True, EMBEDDING),
    "embedding.clustering": ("kmeans", {"kmeans"} | BIO | BATCH | TIDY),
    "embedding.family_weights": ({"batch_mixing": 2}, REPORT),
    "embedding.leiden.flavor": ("rapids", {"leiden_scan_gpu", *BIO}),
    "embedding.leiden.neighbors": (20, SCAN),
    "embedding.leiden.seed": (1, SCAN),
    "embedding.leiden.seeds": (2, SCAN),
    "embedding.leiden.resolutions": ([1], SCAN),
    "perturbation.device": ("gpu", {ON_GPU.get(name, name) for name in SCREEN}),
    "perturbation.pert_col": ("other", SCREEN),
    "perturbation.control_pert": ("G00000", SCREEN),
    "perturbation.celltype_col": ("line", SCREEN | TIDY | {"judge_scale"}),
    "perturbation.keep_labels": (["NA"], SCREEN),
    "perturbation.renormalise": (True, SCREEN),
    "perturbation.gpu_de": (True, {"provenance"}),
    "perturbation.profile": ("de", SCREEN),
    "perturbation.skip_metrics": (["mse"], COMPARE | {"ceiling"}),
    "perturbation.ceiling": (False, REPORT | TIDY),
    "perturbation.ceiling_seed": (1, CEILING),
    "perturbation.baseline": (False, REPORT | TIDY),
    "perturbation.embed_key": ("X_own", SCREEN),
    "perturbation.target_sum": (1000, SCREEN),
    "perturbation.allow_discrete": (True, SCREEN),
    "perturbation.clip_negative": (True, SCREEN),
    "perturbation.epsilon": (0.1, SCREEN),
    "perturbation.cpm_filter": (5, SCREEN),
    "perturbation.target_gene_map": ({"G00000": "G00050"}, COMPARE | {"ceiling"}),
    "perturbation.gene_col": ("other", SCREEN),
    "perturbation.genes": ("genes.txt", SCREEN | TIDY),
    "perturbation.subset": (
        True,
        {"summarise_prediction", "pred_de_table", "compare_baseline_on_subset", *COMPARE, *TIDY},
    ),
    "perturbation.submission_genes": ("genes.txt", {"prep", "provenance", *TIDY}),
}
CONFIG = {
    "embedding": {"methods": {"m": "colon.h5ad"}, "batch_key": "batch"},
    "perturbation": {"ceiling": True, "datasets": {"s": {"real": "real.h5ad", "predictions": {"m": "pred.h5ad"}}}},
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder, cells = tmp_path_factory.mktemp("finished"), atlas()
    cells.obs["other"] = cells.obs.batch
    saved(cells, folder / "colon.h5ad")
    for name, adata in (("real", real()), ("pred", predicted())):
        adata.obs["other"], adata.obs["line"], adata.obsm["X_own"] = (
            adata.obs.target_gene,
            "a",
            adata.X[:, :3].toarray(),
        )
        saved(adata, folder / f"{name}.h5ad")
    (folder / "genes.txt").write_text("\n".join(real().var_names))
    (folder / "plugin.py").write_text("")
    snakemake(folder, CONFIG)
    return folder


def changed(key, value):
    section = config = copy.deepcopy(CONFIG)
    *parents, last = key.split(".")
    for parent in parents:
        section = section.setdefault(parent, {})
    section[last] = value
    return config


def test_every_setting_has_a_flip():
    def keys(rules, start=""):
        for key, own in rules["properties"].items():
            yield from keys(own, f"{start}{key}.") if "properties" in own else [start + key]

    assert set(keys(schema())) - FLIPS.keys() == {"embedding.methods", "embedding.datasets", "perturbation.datasets"}


@pytest.mark.parametrize("key", FLIPS)
def test_a_setting_reruns_what_depends_on_it(finished, key):
    value, expected = FLIPS[key]
    assert jobs(snakemake(finished, changed(key, value), "-n")).keys() == expected


def test_a_new_method_and_model_run_only_their_own_jobs(finished):
    config = changed("embedding.methods.new", "colon.h5ad")
    config["perturbation"]["datasets"]["s"]["predictions"]["new"] = "pred.h5ad"
    assert jobs(snakemake(finished, config, "-n")) == dict.fromkeys(EMBEDDING | MODELS - {"summarise_baseline"}, 1) | {
        "tidy": 2
    }


def test_edited_code_reruns_the_jobs_that_it_reaches(finished):
    checkout = Path("checkout").absolute()
    for name in ("scripts", "workflow", "config", "envs"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "Snakefile", checkout)
    triggers = ["-n", "--rerun-triggers", "params", "input"]  # the copy's scripts are newer than the results
    for file, expected in (
        ("report/page.html", {"html_report"}),
        ("kernels/diffusion.py", BIO | BATCH | {"provenance"}),
    ):
        with open(checkout / "scripts/cellgauge" / file, "a") as source:
            source.write("\n")
        assert jobs(snakemake(finished, CONFIG, *triggers, root=checkout)).keys() == expected
