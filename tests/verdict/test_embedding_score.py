"""The embedding score: its definition, its properties, its flags, and the verdict on real embeddings."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import cellgauge
from cellgauge import InputError, compare_embeddings
from cellgauge.embedding.chance import chance_levels
from cellgauge.kernels import neighbours
from cellgauge.kernels.agreement import adjusted_mutual_information, agreement_by_unit
from embedding_trials import called_different, covered, simulated
from support import assert_near, assert_same, atlas, saved

SCORES = ["score", "score_low", "score_high", "biology", "mixing"]
FAMILIES = [["NMI", "HOM", "COM", "FMI", "ARI"], ["ASW"], ["cLISI", "Acc@kNN", "GC"]]


def methods(n_cells=400, **options):
    cells, rng = atlas(n_cells, **options), np.random.default_rng(0)
    cells.obsm = {
        "mixed": atlas(n_cells, batch_shift=0.0, **options).X,
        "apart": atlas(n_cells, batch_shift=1.0, **options).X,
        "noise": rng.normal(size=(n_cells, 12)),
    }
    return cells


def board_of(cells, *arguments, **settings):
    return compare_embeddings(cells, *arguments, **{"batch_key": "batch"} | settings).leaderboard.set_index("method")


@pytest.fixture(scope="module")
def symphony(shared):
    path = shared / "data/embeddings/methods/symphony.h5ad"
    return path, compare_embeddings(path, batch_key="donor", reference="X_pca")


def test_on_symphony_noise_is_last_and_what_saw_the_labels_does_not_win(symphony):
    study = symphony[1]
    board = study.leaderboard.set_index("method")
    assert board["flags"][board["flags"] != ""].to_dict() == {
        "X_umap": "picture",
        "X_random": "at_chance",
        "X_onehot": "saw_labels",
    }
    assert board["rank"].idxmax() == board.score.idxmin() == "X_random" and board.score["X_random"] < 0.05
    assert board.mean_rank.idxmin() == "X_onehot" and board.mean_rank["X_random"] < board.mean_rank["X_nmf"]
    assert (
        pd.isna(board["rank"]["X_onehot"])
        and board.rank_supervised["X_onehot"] == 1
        and board.p_first.sum() == pytest.approx(1)
    )
    assert study.verdict.startswith("Leaving aside X_onehot, which has probably seen the labels, X_lda leads")
    pairs = study.tables["embedding_pairs"].set_index(["method", "other"])
    assert pairs.diff_low["X_harmony", "X_pca"] > 0.1
    assert pairs.diff_low["X_harmony", "X_scanorama"] < 0 < pairs.diff_high["X_harmony", "X_scanorama"]


def test_other_methods_move_no_score_and_one_hot_labels_are_seen_without_a_reference(symphony):
    path, study = symphony
    few = ["X_onehot", "X_umap", "X_harmony", "X_supnet"]
    alone = compare_embeddings(path, few, batch_key="donor", supervised=["X_supnet"])
    board = alone.leaderboard.set_index("method")
    assert_same(board.loc[few, SCORES], study.leaderboard.set_index("method").loc[few, SCORES], rtol=0, atol=0)
    assert (
        board["flags"][few].tolist() == ["saw_labels", "picture", "", "supervised"]
        and board.structure_kept.isna().all()
    )
    assert "X_umap leads" in alone.verdict and "the best without a flag is X_harmony" in alone.verdict


def test_honest_embeddings_of_two_cell_lines_are_not_accused(shared):
    board = board_of(
        {"pca": shared / "data/embeddings/pca/cell_lines.h5ad"},
        batch_key=None,
        label_transfer=False,
        leiden={"resolutions": [0.1]},
    )
    assert board["Acc@kNN"]["pca"] > 0.98 and "saw_labels" not in board["flags"]["pca"]


def test_the_score_is_its_definition():
    cells, weights = methods(), {"cluster_agreement": 2, "local_structure": 0.5}
    study = compare_embeddings(cells, "apart", batch_key="batch", family_weights=weights, leiden={"seeds": 3})
    study.save("out")
    row = study.leaderboard.iloc[0]
    seeds = pd.read_csv("out/benchmark/bio_conservation_leiden_seeds/apart/dataset_apart.csv").set_index("metric")[
        "mean"
    ]
    values, chance = row.to_dict() | seeds.to_dict(), chance_levels(tuple(sorted(cells.obs.cell_type.value_counts())))
    families = [np.mean([(values[name] - chance[name]) / (1 - chance[name]) for name in family]) for family in FAMILIES]
    biology, mixing = np.average(families, weights=[2, 1, 0.5]), row[["kBET", "BRAS", "CiLISI"]].mean()
    assert_near(row[["biology", "mixing", "score"]], [biology, mixing, biology**0.6 * mixing**0.4])
    without_batches = board_of(cells, "apart", batch_key=None).iloc[0]
    assert without_batches.score == without_batches.biology and np.isnan(without_batches.mixing)


@pytest.mark.parametrize(("n_cells", "n_dims", "n_types"), [(200, 2, 3), (500, 10, 12), (1500, 200, 6), (3000, 30, 2)])
def test_noise_scores_about_0_whatever_its_size_and_offset(n_cells, n_dims, n_types):
    cells = atlas(n_cells, n_types=n_types)
    cells.obsm["noise"] = 1000 + 50 * np.random.default_rng(1).normal(size=(n_cells, n_dims))
    study = compare_embeddings(cells, batch_key="batch", label_transfer=False)
    row = study.leaderboard.iloc[0]
    assert (
        row.biology < 0.03 and row.score < 0.12 and row.mixing > 0.7 and study.verdict.startswith("There is no signal")
    )


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=12, max_size=60))
def test_agreement_from_counts_is_scikit_learns(pairs):
    (labels, clusters), units = np.transpose(pairs), np.arange(len(pairs)) % 3
    found = agreement_by_unit(labels, clusters, units)
    functions = ["normalized_mutual_info", "homogeneity", "completeness", "fowlkes_mallows", "adjusted_rand"]
    for name, function in zip(FAMILIES[0], functions, strict=True):
        score = getattr(metrics, f"{function}_score")
        assert_near(found[name], [score(labels[units != unit], clusters[units != unit]) for unit in range(-1, 3)])


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 3)), min_size=3, max_size=60))
def test_adjusted_mutual_information_is_scikit_learns(pairs):
    first, second = np.transpose(pairs)
    for other in (second, second + first, 0 * second, 9 - first, np.arange(len(first))):
        expected = metrics.adjusted_mutual_info_score(first, other) if len({*first}) < len(first) else None
        assert expected is None or adjusted_mutual_information(first, other) == pytest.approx(expected, abs=1e-10)
    assert adjusted_mutual_information(np.arange(5), np.arange(5)) == 1


def test_equal_embeddings_are_seldom_told_apart():
    assert called_different(simulated(300, 3, 0.2), 30) <= 0.1


def test_intervals_over_a_few_data_sets_cover_their_mean():
    assert min(covered(30, (2, 3, 4, 10), 60, n_cells=200).values()) >= 0.9


def test_threads_and_names_change_nothing_and_a_copy_ties():
    cells = methods()
    cells.obsm["copy"] = cells.obsm["mixed"]
    one, three = (board_of(cells, num_threads=threads) for threads in (1, 3))
    assert_same(one, three, rtol=0, atol=0)
    assert one.loc["copy", SCORES].tolist() == one.loc["mixed", SCORES].tolist()
    assert one.p_first[["mixed", "copy"]].tolist() == [0.5, 0.5] and one["rank"].tolist() == [1, 1, 3, 4]


def test_the_order_is_by_the_score_unless_another_is_asked_for():
    cells = methods()
    by_score, by_rank, by_scib = (
        board_of(cells, rank_by=key, reference="apart") for key in ("score", "mean_rank", "scib")
    )
    for board, column, ascending in (
        (by_score, "score", False),
        (by_rank, "mean_rank", True),
        (by_scib, "scib_total", False),
    ):
        assert board["rank"].tolist() == board[column].rank(ascending=ascending).tolist() == [1, 2, 3]
    assert_same(by_rank.loc[by_score.index, [*SCORES, "mean_rank"]], by_score[[*SCORES, "mean_rank"]])
    study = compare_embeddings(cells, batch_key="batch", metrics="batch")
    assert study.leaderboard.score.isna().all() and study.verdict.startswith("By mean rank, which cannot say how sure")
    with pytest.raises(InputError, match="`reference`: there is no method 'aprt'"):
        board_of(cells, reference="aprt")


def test_a_method_that_lacks_a_data_set_or_drops_cells_is_not_ranked():
    first, second = atlas(seed=1), atlas(seed=2)
    entries = {
        "a": (first, second),
        "b": (atlas(seed=1, noise=2), atlas(seed=2, noise=2)),
        "lacks": (first,),
        "drops": (first[20:].copy(), second),
    }
    study = compare_embeddings({name: {"files": dict(zip("xy", own, strict=False))} for name, own in entries.items()})
    assert study.leaderboard.set_index("method")["rank"].dropna().to_dict() == {"a": 1, "b": 2}
    by_dataset = study.tables["embedding_by_dataset"].dropna(subset="rank").groupby("dataset").method.agg(set)
    assert by_dataset.to_dict() == {"x": {"a", "b", "lacks"}, "y": {"a", "b", "drops"}}
    assert "not ranked" in study.tables["embedding_verdicts"].note[0]


def with_levels(cells):
    cells.obs["broad"] = cells.obs.cell_type.astype(str).isin(["type_00", "type_01"]).astype(str)
    cells.obs["partial"] = cells.obs.cell_type.where(np.arange(cells.n_obs) % 9 > 0)
    cells.obs["site"] = (np.arange(cells.n_obs) % 2).astype(str)
    return cells


def test_several_columns_are_scored_as_each_is_alone_with_one_search(monkeypatch):
    cells, searches, search = with_levels(methods(n_types=6)), [], neighbours.search
    labels, batches = ["cell_type", "broad", "partial"], ["batch", "site"]
    monkeypatch.setattr(
        neighbours,
        "search",
        lambda x, k, codes, *more, **named: (
            searches.append((len(x), k, codes is not None)) or search(x, k, codes, *more, **named)
        ),
    )
    study = compare_embeddings(cells, "mixed", label_key=labels, batch_key=batches, label_transfer=False)
    assert sorted(n for n, k, with_labels in searches if with_labels) == [355, 400]  # `partial` lacks some cells
    long = study.tables["embedding_metrics"]
    for label in labels:
        for batch in batches:
            found = long[long.sample_id == f"dataset__{label}__{batch}"].reset_index(drop=True)
            assert_same(
                found[["metric", "value", "note"]],
                cellgauge.score_embedding(cells, label, batch, obsm="mixed")[["metric", "value", "note"]],
            )
    scores = study.tables["embedding_by_dataset"].set_index("dataset").score
    assert study.leaderboard.score[0] == scores["dataset"] == pytest.approx(scores.drop("dataset").mean())


@pytest.mark.parametrize("shuffled_copies", [False, True])
def test_one_file_under_six_names_gives_no_more_certainty_than_once(shuffled_copies):
    cells, rng = methods(), np.random.default_rng(0)
    files = {
        f"d{i}": saved(cells[rng.permutation(400)].copy(), f"d{i}.h5ad") if shuffled_copies else cells for i in range(6)
    }
    study = compare_embeddings({name: {"files": files, "obsm": name} for name in ("mixed", "apart")}, batch_key="batch")
    six, once = study.leaderboard.set_index("method"), board_of(cells, ["mixed", "apart"])
    assert ((six.score_high - six.score_low) / (once.score_high - once.score_low)).between(0.8, 1.25).all()
    assert (
        six.mean_rank_low.isna().all()
        and "are of the same cells, and count as one" in study.tables["embedding_verdicts"].note[0]
    )


def test_batches_are_the_units_where_there_are_enough():
    cells = atlas(800, n_batches=10, batch_shift=0)
    rng = np.random.default_rng(0)
    # Some batches are embedded far worse than others, so the score depends on which were sampled.
    cells.obsm["uneven"] = (
        cells.X + rng.normal(size=cells.shape) * (3 * (cells.obs.batch.cat.codes.to_numpy() % 2))[:, None]
    )
    by_batch, by_cell = (board_of(cells, batch_key=key, metrics="bio").iloc[0] for key in ("batch", None))
    assert by_batch.score == by_cell.score and by_batch.score_high - by_batch.score_low > 1.3 * (
        by_cell.score_high - by_cell.score_low
    )
