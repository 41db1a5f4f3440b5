"""Screens as users bring them."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import cellgauge
from cellgauge import InputError
from cellgauge.cli.main import main
from cellgauge.perturbation.profiles import choose_metrics
from support import CONTROL, assert_near, assert_same, evaluator, predicted, real, reasons, results, saved

EVERYTHING = ["full", "vcc2026", "calibrated"]


def dense(adata, change=lambda x: x):
    adata.X = change(adata.X.toarray())
    return adata


def without(adata, *labels):
    return adata[~adata.obs.target_gene.isin(labels)].copy()


def in_contexts(adata, names=("HepG2/C3A", "K562")):
    adata.obs["line"] = np.array(names)[adata.obs.groupby("target_gene").cumcount() % len(names)]
    return adata


def test_genes_and_rows_in_another_order():
    assert_same(
        results(predicted()[::-1, ::-1], real()[::-1], EVERYTHING), results(predicted(), real(), EVERYTHING), rtol=1e-5
    )


def test_missing_extra_or_duplicate_genes():
    guess = predicted()[:, 7:].copy()
    guess.var_names = ["NEW", *guess.var_names[1:]]
    with pytest.raises(
        InputError,
        match=r"pred\.h5ad: its genes differ .* 8 missing \('G00000'.*8 in all.* and 1 extra \('NEW'\).*`genes`",
    ):
        results(saved(guess, "pred.h5ad"), real())
    guess.var_names = ["NEW", "NEW", *guess.var_names[2:]]
    with pytest.raises(InputError, match="duplicate genes: 'NEW'"):
        results(guess, real())


def test_a_gene_list_restricts_after_normalisation():
    Path("genes.txt").write_text("\n".join(real().var_names[:50][::-1]))
    logged = predicted(logged=True)
    expected = results(logged[:, :50], {"path": real(logged=True)[:, :50], "input_type": "lognorm"})
    found = results(logged[:, :70], real(), genes="genes.txt", target_sum=1e4)
    assert_near(found[choose_metrics("anndata")], expected[choose_metrics("anndata")], rtol=1e-5)
    assert_near(found.de_nsig_counts_pred, expected.de_nsig_counts_pred)


def test_missing_or_extra_perturbations_unless_subset():
    guess, truth = without(predicted(True), "G00001", "G00002"), without(real(True), "G00003")
    with pytest.raises(InputError, match=r"2 missing \('G00001', 'G00002'\) and 1 extra \('G00003'\).*`subset: true`"):
        results(guess, truth)
    shared = without(guess, "G00003"), without(truth, "G00001", "G00002")
    assert_same(results(guess, truth, subset=True), results(*shared), rtol=1e-5)


def test_missing_contexts_and_contexts_without_controls():
    guess, truth = in_contexts(predicted(), ["K562", "RPE1"]), in_contexts(real())
    with pytest.raises(InputError, match=r"contexts differ .* 1 missing \('HepG2/C3A'\) and 1 extra \('RPE1'\)"):
        results(guess, truth, celltype_col="line", context="K562")
    assert len(results(guess, truth, celltype_col="line", context="K562", subset=True)) == 8
    lacking = truth[(truth.obs.line != "K562") | (truth.obs.target_gene != CONTROL)]
    for pair in ((truth, lacking), (lacking, truth)):
        with pytest.raises(InputError, match="context 'K562': it has no control cells"):
            results(*pair, celltype_col="line", context="HepG2/C3A")


def test_each_context_is_scored_alone_under_a_safe_name():
    guess, truth = in_contexts(predicted()), in_contexts(real())
    truth.X = truth.X.multiply(np.where(truth.obs.line == "K562", 3, 1)[:, None]).tocsr()
    assert (
        main(
            ["run", "-ap", saved(guess, "p.h5ad"), "-ar", saved(truth, "r.h5ad"), "--celltype-col", "line", "-o", "out"]
        )
        == 0
    )
    for name, prefix in (("HepG2/C3A", "HepG2-C3A"), ("K562", "K562")):
        expected = results(guess[guess.obs.line == name], truth[truth.obs.line == name])
        assert_same(pd.read_csv(f"out/{prefix}_results.csv", index_col=0), expected)


def test_a_precomputed_table_needs_the_context_column():
    guess, truth, options = in_contexts(predicted()), in_contexts(real()), {"celltype_col": "line", "context": "K562"}
    table = cellgauge.differential_expression(truth, celltype_col="line")
    assert_same(results(guess, truth, de_real=table, **options), results(guess, truth, **options))
    with pytest.raises(InputError, match="has no column 'line'"):
        results(guess, truth, de_real=table.drop(columns="line"), **options)


def test_small_negative_predictions():
    guess = dense(predicted(True), lambda x: x - np.float32(0.02))
    share = f"{100 * (guess.X < 0).mean():.3g} % of the values are negative"
    with pytest.raises(InputError, match=f"{share}. Set `clip_negative`"):
        results(guess, real(True))
    found = results(guess, real(True), clip_negative=True)
    assert (guess.X < 0).any()
    guess.X = np.maximum(guess.X, 0)
    assert_same(found, results(guess, real(True)))


def test_one_row_per_perturbation():
    guess = predicted(True)
    means = guess.to_df().groupby(guess.obs.target_gene.astype(str)).mean()
    found = results(anndata.AnnData(means.to_numpy(), obs={"target_gene": means.index}, var=guess.var), real(True))
    lacking = [*choose_metrics("de", ["de_nsig_counts_real"]), "pearson_edistance"]
    assert found[lacking].isna().all(axis=None)
    assert all(reasons(found)[name, "prediction"] == "one row per perturbation" for name in lacking)
    assert_same(found.drop(columns=lacking), results(guess, real(True)).drop(columns=lacking), rtol=1e-4)


def test_a_prediction_without_controls_uses_the_real_ones():
    truth, guess = real(), without(predicted(), CONTROL)
    found = results(guess, truth, EVERYTHING)
    assert found.attrs["notes"]["prediction"]["controls"] == "real"
    assert_same(
        found,
        results(anndata.concat([guess, truth[truth.obs.target_gene == CONTROL]], index_unique="-"), truth, EVERYTHING),
        rtol=1e-5,
    )


def test_several_control_labels_are_pooled():
    pair = predicted(), real()
    for adata in pair:
        adata.obs["target_gene"] = [
            f"NT{i % 2}" if name == CONTROL else name for i, name in enumerate(adata.obs.target_gene)
        ]
    assert_same(results(*pair, control_pert=["NT0", "NT1"]), results(predicted(), real()))


def test_counts_against_log1p_are_on_one_scale():
    assert results(real(), real(logged=True), "vcc").mae.max() < 1e-6
    assert results(real(logged=True), real(), "vcc", target_sum=1e4).mae.max() < 1e-6
    assert results(real(logged=True), real(), "vcc").mae.max() < 1e-6
    assert results({"path": real(logged=True), "input_type": "lognorm"}, real(), "vcc").mae.min() > 0.1
    with pytest.raises(InputError, match="Unset `allow_discrete`"):
        results(real(logged=True), real(), "vcc", allow_discrete=True)


def test_fractional_counts_must_be_stated():
    halved = dense(real(), lambda x: x / 2)
    with pytest.raises(InputError, match="`input_type: counts`"):
        results(halved, real())
    assert results({"path": halved, "input_type": "counts"}, real(), "vcc").mae.max() == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: np.vstack([x[:100], np.log1p(x[100:])]), "100 of 330 cells hold counts and the others do not"),
        (lambda x: np.vstack([np.minimum(x[:3], 9), np.log1p(x[3:])]), "3 of 330 cells hold counts"),
        (lambda x: x / x.sum(1, keepdims=True) * 1e4, "normalised but not logged"),
        (lambda x: x / x.sum(1, keepdims=True), "normalised but not logged"),
        (lambda x: sc.pp.scale(np.log1p(x)), "as in z-scores"),
    ],
)
@pytest.mark.parametrize("clip_negative", [False, True])
def test_other_scales_are_refused(change, message, clip_negative):
    with pytest.raises(InputError, match=rf"pred\.h5ad: X: .*{message}"):
        results(saved(dense(predicted(), change), "pred.h5ad"), real(), clip_negative=clip_negative)


def test_unlabelled_cells_are_counted_and_empty_cells_stay_zero():
    truth = real()
    truth.obs.iloc[:9, 0] = np.nan
    found = results(predicted(), truth)
    assert found.attrs["notes"]["real"]["unlabelled_cells"] == 9
    assert_same(found, results(predicted(), real()[9:]))
    emptied = dense(real(), lambda x: x * (np.arange(330) >= 20)[:, None])
    logged = emptied.copy()
    sc.pp.normalize_total(logged, target_sum=np.median(emptied.X.sum(1)[20:]))
    sc.pp.log1p(logged)
    assert results(logged, emptied, "vcc").mae.max() < 1e-6
    assert np.isfinite(results(emptied, emptied, EVERYTHING).pds_cosine).all()


def test_a_lone_cell_and_all_zero_genes():
    truth = dense(real(), lambda x: x * (np.arange(120) < 110))
    truth = truth[(truth.obs.target_gene != "G00001") | ~truth.obs.target_gene.duplicated()]
    table = cellgauge.differential_expression(truth)
    assert (table[table.feature == "G00115"][["log2_fold_change", "percent_change", "p_value"]] == [0, 0, 1]).all(
        axis=None
    )
    found = results(truth, truth, EVERYTHING)
    assert not np.isinf(found).any(axis=None) and {cause for _, cause in reasons(found)} == {"real"}
    assert found.pearson_delta.notna().all() and list(found.index[found.wmse.isna()]) == ["G00001"]


@pytest.mark.parametrize("n_perturbations", [1, 2, 3])
def test_very_few_perturbations(n_perturbations):
    dropped = [f"G{i:05d}" for i in range(8 - n_perturbations)]
    found = results(without(predicted(), *dropped), without(real(), *dropped), EVERYTHING)
    assert found.mae.notna().all() and found.clustering_agreement.isna().all() == (n_perturbations < 3)
    assert {name for name, _ in reasons(found)} == set(found.columns[found.isna().any()])


def test_no_significant_gene_anywhere():
    truth = real()
    controls = np.flatnonzero(truth.obs.target_gene == CONTROL)
    truth.X = truth.X[
        controls[truth.obs.groupby("target_gene").cumcount().to_numpy() % 30]
    ]  # the same cells in every group
    found = results(predicted(), truth)
    assert (found[["de_nsig_counts_real", "overlap_at_N", "precision_at_N"]] == 0).all(axis=None)
    assert reasons(found)["de_sig_genes_recall", "real"] == "no significant gene"


def test_every_predicted_cell_alike():
    guess = dense(predicted(True), lambda x: np.tile(x.mean(0), (len(x), 1)))
    found = results(guess, real(True), ["full", "calibrated"])
    assert found[["pearson_delta", "pearson_edistance"]].isna().all(axis=None)
    assert {("pearson_delta", "prediction"), ("pearson_edistance", "prediction")} <= reasons(found).keys()
    assert_near(found.discrimination_score_cosine, [1 - 3.5 / 8] * 8)
    assert (found.de_nsig_counts_pred == 0).all()


def test_fold_change_without_its_log():
    table = cellgauge.differential_expression(real()).rename(columns={"log2_fold_change": "fold_change"})
    with pytest.raises(InputError, match="a ratio in one pdex release"):
        evaluator(predicted(), real(), de_real=table)


def test_a_subset_of_metrics_or_perturbations_keeps_each_de_value():
    whole = results(predicted(), real())
    assert_same(results(predicted(), real(), "vcc"), whole[choose_metrics("vcc")], rtol=0, atol=0)
    part = results(without(predicted(), "G00000", "G00006"), real(), "de", subset=True).drop(columns="de_spearman_sig")
    assert_same(part, whole.loc[part.index, part.columns], rtol=0, atol=0)
