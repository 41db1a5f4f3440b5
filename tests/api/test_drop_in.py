"""The calls that State and cell-eval's README make, run with each package."""

import sys

import pandas as pd
import pytest

import peers
from cellgauge import InputError
from support import assert_same, evaluator, predicted, real, results, run, saved

CALLS = """
import anndata, importlib, sys
MetricsEvaluator = importlib.import_module(sys.argv[1]).MetricsEvaluator
real, pred = (anndata.read_h5ad(f"{name}.h5ad") for name in ("real", "pred"))
embed = {"embed_key": "X_state"}
MetricsEvaluator(
    adata_pred=pred[pred.obs.line == "HepG2/C3A"], adata_real=real[real.obs.line == "HepG2/C3A"],
    control_pert="non-targeting", pert_col="target_gene", outdir=sys.argv[1], prefix="HepG2/C3A",
    pdex_kwargs=dict(exp_post_agg=True, is_log1p=True), num_threads=1,
).compute(
    profile="full",
    metric_configs={"discrimination_score": embed, "pearson_edistance": embed | {"n_jobs": -1}},
    skip_metrics=["pearson_edistance", "clustering_agreement"],
)
skipped = {}
if sys.argv[1] == "cell_eval":
    skipped = {"skip_metrics": ["clustering_agreement"]}  # it is not compared, and the peer compiles it for a minute
    from cell_eval.data import build_random_anndata, downsample_cells
    (real := build_random_anndata()).write_h5ad("random.h5ad")
    downsample_cells(real, fraction=0.5).write_h5ad("half.h5ad")
MetricsEvaluator(
    adata_pred=anndata.read_h5ad("half.h5ad"), adata_real=anndata.read_h5ad("random.h5ad"),
    control_pert="control", pert_col="perturbation", num_threads=1, outdir=sys.argv[1],
).compute(**skipped)
"""
#: Ties are broken otherwise in the rest.
COMPARED = ["mae", "pearson_delta", "discrimination_score_l2", "de_nsig_counts_real", "de_nsig_counts_pred"]


def test_states_call_and_the_readmes_give_cell_evals_tables():
    if not peers.program("cell-eval").exists():
        pytest.skip("`python tests/peers.py cell-eval` installs the peer")
    for name, adata in (("real", real(logged=True)), ("pred", predicted(logged=True))):
        adata.obs["line"], adata.obsm["X_state"] = "HepG2/C3A", adata.X[:, 100:].toarray()
        saved(adata, f"{name}.h5ad")
    run(peers.program("cell-eval", "python"), "-c", CALLS, "cell_eval")
    assert "no metric is called 'discrimination_score'" in run(sys.executable, "-c", CALLS, "cellgauge")
    for name in ("HepG2-C3A_results.csv", "results.csv"):
        ours, theirs = (pd.read_csv(f"{folder}/{name}", index_col=0) for folder in ("cellgauge", "cell_eval"))
        assert_same(ours[COMPARED], theirs[COMPARED].sort_index(), rtol=1e-4)


def test_an_argument_that_would_change_a_number_is_used_or_refused():
    pair = predicted(), real()
    assert_same(results(*pair, "de", pdex_kwargs={"epsilon": 1, "threads": 9}), results(*pair, "de", epsilon=1))
    for given in ({"geometric_mean": False}, {"is_log1p": False}, {"reference": "G00001"}, {"metric": "anderson"}):
        with pytest.raises(InputError, match=f"{next(iter(given))} can only be"):
            evaluator(*pair, pdex_kwargs=given)
    with pytest.raises(InputError, match="can only give one `embed_key`"):
        evaluator(*pair).compute(metric_configs={"pearson_edistance": {"embed_key": "X_state"}})
