"""The peers' numbers on the real data, through Snakemake."""

import anndata
import numpy as np
import pandas as pd
import pytest

import cellgauge
from support import assert_near, saved, snakemake

pytestmark = pytest.mark.xdist_group("real data")
TOLERANCE = {"rtol": 1e-4, "atol": 1e-5}
CONTEXTS = [("mcfaline", "A172_"), ("mcfaline", "T98G_"), ("mcfaline", "U87MG_"), ("papalexi", ""), ("h1", "")]


def screen(shared, name, **options):
    paths = [str(shared / f"data/screens/{name}_{side}.h5ad") for side in ("real", "pred")]
    return {"real": paths[0], "predictions": {"m": paths[1]}, **options}


@pytest.fixture(scope="module")
def default(shared, tmp_path_factory):
    folder, keys = tmp_path_factory.mktemp("default"), pd.read_csv(shared / "expected/embedding.csv")
    deeper = anndata.read_h5ad(shared / "data/screens/h1_real.h5ad")
    deeper.X *= 2
    config = {
        "embedding": {
            "methods": {method: str(shared / "data/embeddings" / method) for method in ("pca", "harmony")},
            "datasets": {
                row.sample_id: {"label_key": row.label_key, "batch_key": row.batch_key} for row in keys.itertuples()
            },
        },
        "perturbation": {
            "baseline": False,
            "datasets": {
                "mcfaline": screen(
                    shared, "mcfaline", pert_col="condition", control_pert="control", celltype_col="cell_type"
                ),
                "deeper": screen(
                    shared,
                    "h1",
                    predictions={"m": saved(deeper, folder / "deeper.h5ad")},
                    profile="vcc",
                    skip_metrics=["overlap_at_N"],
                ),
            },
        },
    }
    snakemake(folder, config, "embedding", "perturbation", "leaderboards")
    return folder / "results"


@pytest.fixture(scope="module")
def published(shared, tmp_path_factory):
    datasets = {
        "h1": screen(shared, "h1"),
        "papalexi": screen(shared, "papalexi", pert_col="grna_target", baseline=False),
    }
    folder = tmp_path_factory.mktemp("published")
    snakemake(folder, {"as_published": True, "perturbation": {"ceiling": True, "datasets": datasets}}, "perturbation")
    return folder / "results"


@pytest.fixture
def tables(shared, default, published):
    """Ours and cell-eval's."""

    def read(dataset, ours, theirs=None, index=0):
        path = (default if dataset == "mcfaline" else published) / "perturbation" / dataset / ours
        expected = pd.read_csv(shared / "expected/cell-eval" / dataset / (theirs or path.name), index_col=index)
        return (
            pd.read_parquet(path).set_index(index) if path.suffix == ".parquet" else pd.read_csv(path, index_col=index)
        ), expected

    return read


def test_every_embedding_value(shared, default):
    expected = pd.read_csv(shared / "expected/embedding.csv").dropna(subset="tolerance")
    found = pd.concat(map(pd.read_csv, (default / "benchmark").glob("*_leiden_metrics_long.csv"))).fillna({"note": ""})
    both = expected.fillna({"scfoundry_note": ""}).merge(found, on=["method", "sample_id", "metric"])
    assert len(found) == 65 and len(both) == 55
    assert both[~((both.value - both.expected).abs() <= both.tolerance)].empty
    assert list(both.note) == list(both.scfoundry_note)


@pytest.mark.parametrize(("dataset", "method"), [("symphony", "pca"), ("synovium", "pca"), ("synovium", "harmony")])
def test_leiden_partitions_cell_for_cell(shared, default, dataset, method):
    name = f"{dataset}_{method}_leiden_labels.tsv"
    ours = default / "benchmark/bio_conservation_leiden_predictions" / method / name
    assert ours.read_text() == (shared / "expected/leiden_labels" / name).read_text()


def test_harmony_beats_pca_on_batch_mixing(default):
    board = pd.read_csv(default / "leaderboard/embedding.csv", index_col="method")
    assert board.rank_batch_mixing.to_dict() == {"harmony": 1, "pca": 2}
    assert board.note.harmony == "lacks data set(s) 'cell_lines', 'stephenson', 'symphony'"


@pytest.mark.parametrize(("dataset", "prefix"), CONTEXTS)
def test_per_perturbation_results(tables, dataset, prefix):
    found, expected = tables(dataset, f"m/{prefix}results.csv")
    if dataset == "mcfaline":  # nothing is significant: cell-eval drops three columns, and calls a fourth 1
        empty = ["de_spearman_sig", "de_direction_match", "de_spearman_lfc_sig", "de_sig_genes_recall"]
        assert found[empty].isna().all(axis=None)
        found, expected = found.drop(columns=empty), expected.drop(columns="de_spearman_sig")
    assert list(found) == list(expected) and list(found.index) == sorted(expected.index)
    assert_near(found, expected.loc[found.index], **TOLERANCE)


@pytest.mark.parametrize(("dataset", "prefix"), CONTEXTS)
def test_aggregates_where_cell_eval_has_no_nan(tables, dataset, prefix):
    found, expected = tables(dataset, f"m/{prefix}agg_results.csv")
    columns = expected.columns[expected.loc["mean"].notna()].drop(["de_spearman_sig"] * (dataset == "mcfaline"))
    assert len(columns) > 20
    assert_near(found[columns], expected[columns], **TOLERANCE)


@pytest.mark.parametrize("side", ["real", "pred"])
@pytest.mark.parametrize(("dataset", "prefix"), CONTEXTS)
def test_de_tables(tables, dataset, prefix, side):
    name = f"{prefix}{side}_de"
    found, expected = tables(
        dataset, f"{'m/' * (side == 'pred')}{name}.parquet", f"{name}.csv.gz", ["target", "feature"]
    )
    assert list(found) == list(expected) and len(found) == len(expected)
    loose = {} if dataset == "mcfaline" else {"p_value": 1e-3, "fdr": 1e-3, "statistic": 10}
    for column in expected:
        assert_near(found[column], expected[column].loc[found.index], rtol=1e-4, atol=loose.get(column, 1e-5))


def test_twice_the_depth_has_no_error(default):
    assert (pd.read_csv(default / "perturbation/deeper/m/results.csv").mae == 0).all()
    assert not list((default / "perturbation/deeper").rglob("*_de.parquet"))


@pytest.mark.parametrize(("dataset", "defined_only_here"), [("h1", []), ("papalexi", ["de_spearman_lfc_sig"])])
def test_ceilings(tables, dataset, defined_only_here):
    halves, expected = tables(dataset, "ceiling_results.csv")
    assert_near(halves, expected.loc[halves.index], **TOLERANCE)
    found, ceiling = tables(dataset, "agg_ceiling_results.csv", index=None)
    for column in [*defined_only_here, "pr_auc", "roc_auc"]:  # one undefined perturbation spoils cell-eval's mean
        assert np.isnan(ceiling.loc[0, column])
        ceiling.loc[0, column] = 2 * expected[column].mean() / (1 + expected[column].mean())
    assert_near(found, ceiling, **TOLERANCE)


def test_the_h1_baseline_and_score(shared, published, tables):
    found, expected = tables("h1", "baseline/agg_results.csv", "baseline_agg_results.csv")
    assert_near(
        found.loc["mean"].drop(["pr_auc", "roc_auc"]), expected.loc["mean"].drop(["pr_auc", "roc_auc"]), **TOLERANCE
    )
    found, expected = tables("h1", "m/score.csv")
    differing = ["pr_auc", "roc_auc", "avg_score"]
    assert_near(found.from_baseline.drop(differing), expected.from_baseline.drop(differing), **TOLERANCE)
    assert round(found.from_baseline.avg_score, 3) == 0.208
    stored = [shared / "expected/cell-eval/h1" / name for name in ("agg_results.csv", "baseline_agg_results.csv")]
    rescored = cellgauge.score_agg_metrics(*stored).set_index("metric")
    assert list(rescored.index) == list(expected.index)
    assert_near(rescored.from_baseline, expected.from_baseline)
    assert '"as_published": true' in (published / "perturbation/h1/baseline/notes.json").read_text()
