import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import scib_metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from scib_metrics.nearest_neighbors import NeighborsResults
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import cellgauge
from cellgauge.embedding.metrics.structure import stratified_folds
from cellgauge.embedding.pca_reference import pca_reference
from cellgauge.embedding.settings import ReferenceSettings
from cellgauge.embedding.subsample import stratified_sample
from support import assert_near, assert_same, atlas, real, scores

AGREEMENT = {
    "ARI": metrics.adjusted_rand_score,
    "NMI": metrics.normalized_mutual_info_score,
    "HOM": metrics.homogeneity_score,
    "COM": metrics.completeness_score,
    "FMI": metrics.fowlkes_mallows_score,
}
oracles = pytest.mark.xdist_group("scanpy")


def exact(x, n_neighbors, **_):
    distances = cdist(x, x)
    rows = np.argsort(distances - np.eye(len(x)), axis=1, kind="stable")[:, :n_neighbors]
    return NeighborsResults(rows, np.take_along_axis(distances, rows, axis=1).astype(np.float32))


def columns(adata):
    return adata.X, adata.obs.cell_type.to_numpy(str), adata.obs.batch.to_numpy(str)


def knn_accuracy(x, labels):
    return cross_val_score(
        KNeighborsClassifier(5), x, labels, cv=StratifiedKFold(5, shuffle=True, random_state=42)
    ).mean()


@given(st.lists(st.integers(5, 23), min_size=2, max_size=6), st.integers(0, 99))
def test_the_folds_are_scikit_learns(sizes, seed):
    labels = np.random.default_rng(seed).permutation(np.repeat(2 * np.arange(len(sizes)), sizes))
    folds = stratified_folds(labels)
    for fold, (_, tested) in enumerate(StratifiedKFold(5, shuffle=True, random_state=42).split(labels, labels)):
        assert np.flatnonzero(folds == fold).tolist() == tested.tolist()


@pytest.fixture
def scib_kbet(monkeypatch):
    monkeypatch.setattr(scib_metrics.nearest_neighbors, "pynndescent", exact)
    return lambda x, labels, batches: scib_metrics.kbet_per_label(exact(x, 50), batches, labels, return_df=True)[1].kBET


@oracles
def test_all_thirteen_against_their_oracles(scib_kbet):
    adata = atlas(700, n_types=2, noise=1.5)
    x, labels, batches = columns(adata)
    tables = cellgauge.score_embedding(adata, batch_key="batch", all_tables=True)
    within = [
        (scib_metrics.lisi_knn(exact(x[own], 90), batches[own], 30) - 1) / 2
        for own in labels == np.unique(labels)[:, None]
    ]
    expected = {name: score(labels, tables["labels"].leiden_label) for name, score in AGREEMENT.items()} | {
        "ASW": metrics.silhouette_score(x.astype(float), labels),
        "cLISI": scib_metrics.clisi_knn(exact(x, 90), labels, 30),
        "Acc@kNN": knn_accuracy(x, labels),
        "GC": scib_metrics.graph_connectivity(exact(x, 15), labels),
        "kBET": scib_kbet(x, labels, batches).mean(),
        "BRAS": scib_metrics.bras(x, labels, batches),
        "iLISI": scib_metrics.ilisi_knn(exact(x, 90), batches, 30),
        "CiLISI": np.concatenate(within).mean(),
    }
    assert_near(tables["metrics"].set_index("metric").value[list(expected)], list(expected.values()), atol=1e-5)

    per_label = tables["per_label"].pivot(index="label", columns="metric", values="value")
    assert set(per_label) == {"ASW", "cLISI", "Acc@kNN", "GC", "kBET", "BRAS", "CiLISI"}
    assert_near(per_label.ASW, pd.Series(metrics.silhouette_samples(x, labels)).groupby(labels).mean(), atol=1e-6)
    assert_near(per_label.kBET, scib_kbet(x, labels, batches))
    assert_near(per_label.CiLISI, [own.mean() for own in within], atol=1e-5)


@oracles
def test_kbet_of_a_label_in_several_pieces(scib_kbet):
    adata = atlas(480, n_types=1, n_batches=4, batch_shift=0.25)
    adata.X[:, 0] += 1000 * (np.arange(480) % 3)
    assert_near(scores(adata, metrics="batch").value.kBET, scib_kbet(*columns(adata))[0], atol=0.005)


@oracles
def test_kbet_carries_a_small_label_over_only_as_published(scib_kbet):
    adata = atlas(500, n_types=1, batch_shift=0.25)
    adata.X[:14] += 100
    found = {}
    for small in ("a", "z"):
        adata.obs["cell_type"] = [small] * 14 + ["m"] * 486
        found[small] = scores(adata, metrics="batch").value.kBET
        assert_near(
            scores(adata, metrics="batch", as_published=True).value.kBET, scib_kbet(*columns(adata)).mean(), atol=0.003
        )
    assert found["a"] == found["z"]
    adata.obs["cell_type"] = ["a"] * 14 + ["m"] * 486
    assert abs(scores(adata, metrics="batch", as_published=True).value.kBET - found["a"]) > 0.01


@oracles
def test_further_scib_metrics_leave_the_papers_alone():
    expression = real()
    expression.obs["cell_type"] = np.where(np.arange(330) % 2, "a", "b")
    expression.obs["batch"] = (expression.obs.target_gene == "non-targeting").astype(str)
    expression.obsm["X_own"] = x = atlas(330).X
    found = scores(expression[::-1], obsm="X_own", scib_metrics=True, expression=expression)
    labels, batches = expression.obs.cell_type.to_numpy(str), expression.obs.batch.to_numpy(str)
    before = pca_reference(ReferenceSettings(expression, None, False, None, ["cell_type"], False)).adata.X
    assert_near(found.value.isolated_labels, scib_metrics.isolated_labels(x, labels, batches), atol=1e-5)
    assert_near(found.value.silhouette_batch, scib_metrics.silhouette_batch(x, labels, batches), atol=1e-5)
    assert_near(
        found.value.pcr_comparison, scib_metrics.pcr_comparison(before, x, batches, categorical=True), atol=1e-4
    )
    assert_same(found[found.metric_group != "scib"], scores(expression[::-1], obsm="X_own"))
    assert (
        scores(expression, obsm="X_own", scib_metrics=True).note.pcr_comparison
        == "no_reference_method_or_expression_file_with_these_cells"
    )


@oracles
def test_the_reference_is_scanpys_pca_of_variable_genes(monkeypatch):
    monkeypatch.setattr("cellgauge.embedding.pca_reference.VARIABLE_GENES", 80)
    adata = real()
    found = pca_reference(ReferenceSettings(adata, None, False, None, ["target_gene"], False)).adata
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=80)
    sc.pp.pca(adata, n_comps=50)
    assert_near(found.X, adata.obsm["X_pca"], atol=1e-3)
    assert list(found.obs.target_gene) == list(adata.obs.target_gene)


def test_kmeans_is_scikit_learns():
    x, labels, _ = columns(adata := atlas())
    clusters = KMeans(4, random_state=1, n_init=10).fit_predict(x.astype(float))
    found = scores(adata, clustering="kmeans").value
    assert_near(found[list(AGREEMENT)], [score(labels, clusters) for score in AGREEMENT.values()])


def test_accuracy_searches_again_where_rare_labels_fill_a_neighbourhood():
    x, labels, _ = columns(adata := atlas(600))
    x[:130] = 30 + x[:130] / 10
    labels[:120] = [f"r{i // 4}" for i in range(120)]
    labels[123:130], x[123:130] = "type_01", x[200:207] * 1.01
    adata.obs["cell_type"] = labels
    found = scores(adata, metrics="bio").loc["Acc@kNN"]
    assert_near(found.value, knn_accuracy(x[120:], labels[120:]))
    assert found.note == "dropped_cells=120"


def test_the_scan_goes_on_until_it_reaches_the_labels_and_picks_the_nearest():
    tables = cellgauge.score_embedding(atlas(900, n_types=40, noise=1.4), all_tables=True)
    scan, n_labels = tables["scan"], tables["metrics"].n_labels[0]
    assert 30 < len(scan) <= 36 and (scan.n_clusters[:-1] < n_labels).all()
    best = (
        scan.assign(gap=(scan.n_clusters - n_labels).abs())
        .sort_values(["gap", "NMI"], ascending=[True, False])
        .index[0]
    )
    assert list(scan.index[scan.chosen]) == [best]


def test_further_seeds_give_a_spread_and_leave_the_tables_alone():
    adata, resolutions = atlas(600, noise=2), {"resolutions": [0.5, 1.0]}
    tables = cellgauge.score_embedding(adata, leiden=resolutions | {"seeds": 3}, all_tables=True)
    singles = [cellgauge.score_embedding(adata, leiden=resolutions | {"seed": seed}) for seed in range(3)]
    assert_same(tables["metrics"], singles[0])
    values = [single.set_index("metric").value.ARI for single in singles]
    assert np.ptp(values) > 0
    assert_near(
        tables["seeds"].set_index("metric").loc["ARI", ["mean", "std"]], [np.mean(values), np.std(values, ddof=1)]
    )


@given(seed=st.integers(0, 999), size=st.integers(1, 399))
def test_the_subsample_is_proportional_with_one_of_each_stratum(seed, size):
    strata = np.random.default_rng(seed).geometric(0.4, 400)
    chosen, sizes = stratified_sample(strata, size), np.bincount(strata)
    taken = np.bincount(strata[chosen], minlength=len(sizes))
    assert len(set(chosen)) == max(size, np.count_nonzero(sizes))
    assert ((taken > 0) == (sizes > 0)).all()
    assert np.abs(taken - sizes * size / 400).max() <= 1 + np.count_nonzero((sizes > 0) & (sizes * size < 400))


def test_batch_max_cells_scores_the_subsample_alone():
    adata = atlas()
    found = scores(adata, batch_max_cells=150)
    kept = stratified_sample(adata.obs.cell_type.cat.codes.to_numpy() * 3 + adata.obs.batch.cat.codes.to_numpy(), 150)
    assert_near(found.value[-4:], scores(adata[kept], metrics="batch").value)
    assert found.note.kBET == "stratified_subsample=cell_type_x_batch;full_n_cells=300;used_n_cells=150"
    assert (found.n_cells.ASW, found.n_cells.kBET) == (300, 150)


@settings(max_examples=5)
@given(seed=st.integers(0, 99))
def test_row_order_and_names_change_only_the_seeded_steps(seed):
    adata = atlas(seed=seed)
    expected = scores(adata).value
    renamed = adata.copy()
    renamed.obs = renamed.obs.map(lambda name: f"{9 - int(name[-1])} é/x")
    # A tied vote goes to the label that sorts first.
    assert_near(scores(renamed).value.drop("Acc@kNN"), expected.drop("Acc@kNN"), atol=1e-12)
    unseeded = expected.index.difference([*AGREEMENT, "Acc@kNN"])
    assert_near(
        scores(adata[np.random.default_rng(seed).permutation(300)]).value[unseeded], expected[unseeded], atol=1e-6
    )


def test_every_table_is_identical_at_1_2_and_4_threads_and_from_run_to_run():
    adata = atlas(2200, 40)
    first, *others = (
        cellgauge.score_embedding(adata, batch_key="batch", num_threads=n, all_tables=True) for n in (1, 1, 2, 4)
    )
    for other in others:
        for kind, table in first.items():
            pd.testing.assert_frame_equal(other[kind], table, check_exact=True)
