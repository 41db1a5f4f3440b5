"""cell-eval's 28 columns against SciPy, scikit-learn and scanpy, and each listed difference from cell-eval."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn import metrics

import cellgauge
from cellgauge.demo.simulate import SimulatedScreen
from cellgauge.perturbation.profiles import choose_metrics
from cellgauge.perturbation.summary import values as summarise
from support import CONTROL, assert_near, assert_same, evaluator, predicted, real, reasons, results

NAMES = [f"G{i:05d}" for i in range(8)]


def groups(adata, x=None):
    x = adata.X.toarray() if x is None else x
    return {name: x[rows].astype(float) for name, rows in adata.obs.groupby("target_gene").indices.items()}


def effects(adata, x=None):
    cells = groups(adata, x)
    return np.array([cells[name].mean(0) - cells[CONTROL].mean(0) for name in NAMES])


def scipy_de(adata, epsilon=0.0, means=lambda x: np.expm1(x.mean(0))):
    cells, parts = groups(adata), []
    for name in NAMES:
        u, p = stats.mannwhitneyu(cells[name], cells[CONTROL], method="asymptotic")
        p, target, reference = np.nan_to_num(p, nan=1), means(cells[name]), means(cells[CONTROL])
        part = pd.DataFrame({"target": name, "feature": adata.var_names, "target_mean": target, "ref_mean": reference})
        part["target_membership"], part["ref_membership"] = len(cells[name]), len(cells[CONTROL])
        with np.errstate(divide="ignore"):
            part["log2_fold_change"] = np.log2((part.target_mean + epsilon) / (part.ref_mean + epsilon)).fillna(0)
        part["percent_change"] = ((part.target_mean - part.ref_mean) / (part.ref_mean + epsilon)).fillna(0)
        parts.append(part.assign(p_value=p, statistic=u, fdr=stats.false_discovery_control(p)))
    return pd.concat(parts, ignore_index=True)


def our_de(adata, **options):
    return cellgauge.differential_expression(adata, **options).astype({"target": str, "feature": str})


def top(table):
    return list(table[table.fdr < 0.05].sort_values("log2_fold_change", key=lambda x: -x.abs(), kind="stable").feature)


@pytest.mark.parametrize("epsilon", [0.0, 0.5])
def test_de_table_is_scipys(epsilon):
    assert_same(our_de(real(logged=True), epsilon=epsilon), scipy_de(real(logged=True), epsilon))


def test_discrete_values_are_tested_as_they_are():
    assert_same(our_de(real(), allow_discrete=True), scipy_de(real(), means=lambda x: np.expm1(np.log1p(x).mean(0))))


@pytest.mark.parametrize("target_sum", [None, 1e4])
def test_counts_are_normalised_as_scanpy_does(target_sum):
    sc.pp.normalize_total(logged := real(), target_sum=target_sum)
    sc.pp.log1p(logged)
    found, expected = our_de(real(), target_sum=target_sum), scipy_de(logged)
    assert_near(found.target_mean, expected.target_mean, rtol=1e-6)
    assert (found.statistic != expected.statistic).mean() < 0.02  # the last bit of log1p depends on the processor


def test_cpm_filter_drops_genes_that_are_low_in_both_groups():
    adata = real(logged=True)
    cpm = {name: np.expm1(x).mean(0) / np.expm1(x).mean(0).sum() * 1e6 for name, x in groups(adata).items()}
    expected = scipy_de(adata)[np.concatenate([(cpm[name] > 2000) | (cpm[CONTROL] > 2000) for name in NAMES])]
    expected["fdr"] = expected.groupby("target").p_value.transform(stats.false_discovery_control)
    assert 200 < len(expected) < 800
    assert_same(our_de(adata, cpm_filter=2000), expected.reset_index(drop=True))


def test_de_metrics_from_their_definitions():
    found, truth, guess = results(predicted(True), real(True), "de"), scipy_de(real(True)), scipy_de(predicted(True))
    counts = []
    for name in NAMES:
        a, b, row = truth[truth.target == name], guess[guess.target == name], found.loc[name]
        hits = a.fdr < 0.05
        for kind, k in (("overlap", len(top(a))), ("precision", len(top(b)))):
            assert_near(row[f"{kind}_at_N"], len(set(top(a)[:k]) & set(top(b)[:k])) / max(k, 1))
        assert (row.de_nsig_counts_real, row.de_nsig_counts_pred) == (len(top(a)), len(top(b)))
        if hits.sum() > 1:
            changes, confidence = (
                (a.log2_fold_change[hits], b.log2_fold_change[hits]),
                -np.log10(b.fdr.clip(1e-10).astype("f4")),
            )
            assert_near(row.de_direction_match, np.mean(np.sign(changes[0]) == np.sign(changes[1])))
            assert_near(row.de_spearman_lfc_sig, stats.spearmanr(*changes).statistic)
            assert_near(row.de_sig_genes_recall, (b.fdr[hits] < 0.05).mean())
            assert_near(row.pr_auc, metrics.average_precision_score(hits, confidence))
            assert_near(row.roc_auc, metrics.roc_auc_score(hits, confidence))
        counts += [(len(top(a)), len(top(b)))] * bool(hits.any())
    assert (found.de_nsig_counts_real > 1).sum() >= 4
    assert_near(found.de_spearman_sig, stats.spearmanr(counts).statistic)


def test_expression_metrics_from_their_definitions():
    truth, guess = real(True), predicted(True)
    found, a, b = results(guess, truth, "anndata"), effects(truth), effects(guess)
    gaps = np.array([groups(truth)[name].mean(0) - groups(guess)[name].mean(0) for name in NAMES])
    assert_near(found.pearson_delta, stats.pearsonr(a, b, axis=1).statistic)
    assert_near(
        found[["mse", "mae", "mse_delta", "mae_delta"]].T,
        [own.mean(1) for gap in (gaps, a - b) for own in (gap**2, abs(gap))],
    )
    for name, metric in (("l1", "cityblock"), ("l2", "euclidean"), ("cosine", "cosine")):
        ranks = [stats.rankdata(cdist(np.delete(b, i, 1)[[i]], np.delete(a, i, 1), metric)[0])[i] - 1 for i in range(8)]
        assert_near(found[f"discrimination_score_{name}"], 1 - np.array(ranks) / 8)

    def energy(cells):
        control = cells[CONTROL]
        return [
            2 * cdist(cells[n], control).mean() - cdist(cells[n], cells[n]).mean() - cdist(control, control).mean()
            for n in NAMES
        ]

    assert_near(
        found.pearson_edistance, stats.pearsonr(energy(groups(truth)), energy(groups(guess))).statistic, atol=1e-5
    )


@pytest.mark.xdist_group("scanpy")
def test_clustering_agreement_is_scanpys():
    screen = SimulatedScreen(60, 10, 20, 100)
    pair = screen.predicted().anndata(True), screen.anndata(True)

    def partitions(adata, resolutions):
        means = sc.AnnData(np.array([x.mean(0) for name, x in sorted(groups(adata).items()) if name != CONTROL]))
        sc.pp.neighbors(means, use="X")
        return [sc.tl.leiden(means, own, flavor="igraph", n_iterations=2, out=True) for own in resolutions]

    (truth,) = partitions(pair[1], [1.0])
    expected = max(
        metrics.adjusted_mutual_info_score(truth, own)
        for own in partitions(pair[0], [0.2, 0.4, 0.6, 0.8, 1.0, 1.5, 2.0])
    )
    assert expected > 0
    assert_near(results(*pair, "anndata").clustering_agreement, expected)


def test_embed_key_moves_l2_and_cosine_only():
    truth, guess = real(True), predicted(True)
    for seed, adata in enumerate((truth, guess)):
        adata.obsm["X_own"] = np.random.default_rng(seed).normal(size=(adata.n_obs, 5))
    found, plain = results(guess, truth, "anndata", embed_key="X_own"), results(guess, truth, "anndata")
    for name, metric in (("l2", "euclidean"), ("cosine", "cosine")):
        ranks = stats.rankdata(
            cdist(*(effects(own, own.obsm["X_own"]) for own in (guess, truth)), metric), axis=1
        ).diagonal()
        assert_near(found.pop(f"discrimination_score_{name}"), 1 - (ranks - 1) / 8)
    assert_same(found, plain[found.columns])


def test_profiles_and_skips():
    assert len(choose_metrics("full")) == 28
    assert choose_metrics("full") == choose_metrics("de") + choose_metrics("anndata")
    assert choose_metrics("vcc") == ["overlap_at_N", "mae", "discrimination_score_l1"]
    assert choose_metrics("pds") == ["discrimination_score_l1"]
    assert choose_metrics("minimal", ["de_nsig_counts", "mse"]) == [
        "overlap_at_N",
        "precision_at_N",
        "pearson_delta",
        "mae",
        "discrimination_score_l1",
    ]
    with pytest.raises(cellgauge.InputError, match="Did you mean 'mse'"):
        choose_metrics("full", ["msee"])


@pytest.mark.parametrize(
    ("profile", "expected"),
    [("pds", []), ("vcc", ["tests"] * 2), (["full", "minimal", "calibrated"], ["tests", "energy"] * 2)],
)
def test_only_what_the_metrics_need_is_computed_and_once(monkeypatch, profile, expected):
    calls = []
    for name, function in (("tests", "rank_tests"), ("energy", "energy_distances")):
        run = getattr(summarise, function)
        monkeypatch.setattr(summarise, function, lambda *args, name=name, run=run: calls.append(name) or run(*args))
    results(predicted(), real(), profile)
    assert calls == expected


@settings(max_examples=5)
@given(seed=st.integers(0, 99))
def test_row_order_gene_order_and_label_names_change_nothing(seed):
    rng, profile = np.random.default_rng(seed), ["full", "vcc2026", "calibrated"]
    truth, guess = real()[rng.permutation(330)].copy(), predicted()[rng.permutation(330), rng.permutation(120)].copy()
    renamed = {name: f"guide {number}" for name, number in zip(NAMES, rng.permutation(8), strict=True)}
    for adata in (truth, guess):
        adata.obs["target_gene"] = adata.obs.target_gene.cat.rename_categories(renamed)
    found = results(guess, truth, profile, target_gene_map={new: old for old, new in renamed.items()}).loc[
        list(renamed.values())
    ]
    expected = results(predicted(), real(), profile)
    seeded = ["clustering_agreement"]
    assert_near(found.drop(columns=seeded), expected.drop(columns=seeded), rtol=1e-5)


# The differences from cell-eval


def de_frame(changes, fdr=0.01):
    rows = [(name, f"G{gene:05d}", change, fdr, fdr) for name in NAMES for gene, change in changes.items()]
    return pd.DataFrame(rows, columns=["target", "feature", "log2_fold_change", "p_value", "fdr"])


def test_undefined_values_are_counted_and_left_out_of_the_aggregates():
    truth = scipy_de(real(True)).assign(fdr=lambda table: table.fdr.where(table.target != NAMES[7], 1))
    values, aggregates = evaluator(predicted(), real(), de_real=truth).compute("de")
    column, described = values.roc_auc.dropna(), aggregates.set_index("statistic").roc_auc
    assert 2 < len(column) < 8
    quantiles = np.sort(column)[[int(q * (len(column) - 1) + 0.5) for q in (0, 0.25, 0.5, 0.75, 1)]]
    assert_near(described, [len(column), 8 - len(column), column.mean(), column.std(), *quantiles])


def test_a_failing_metric_fails_the_job(own_registry):
    cellgauge.register_perturbation_metric("broken")(lambda pair: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        evaluator(predicted(), real()).compute()


def test_tied_distances_share_their_mean_rank():
    truth = real(True)
    rows = np.concatenate([np.flatnonzero(truth.obs.target_gene == own) for own in [NAMES[7]] * 3 + [CONTROL]])
    twins = sc.AnnData(truth.X[rows], obs={"target_gene": ["a"] * 30 + ["b"] * 30 + ["c"] * 30 + [CONTROL] * 90})
    assert_near(results(twins, twins, "anndata").filter(like="discrimination"), np.full((3, 3), 1 - 1 / 3))


def test_tied_fold_changes_are_in_gene_order_and_lists_are_cut_at_k():
    tied = de_frame(dict.fromkeys(reversed(range(100)), np.inf) | {0: -np.inf})
    first_fifty = de_frame({gene: 200 - gene for gene in range(50)} | dict.fromkeys(range(100, 110), 1))
    found = results(predicted(), real(), "de", de_real=tied, de_pred=first_fifty).iloc[0]
    assert_near(found[["overlap_at_50", "overlap_at_N", "precision_at_50", "precision_at_100"]], [1, 0.5, 1, 50 / 60])
    assert_near(found[["de_direction_match", "de_sig_genes_recall"]], [49 / 50, 0.5])


def test_count_correlation_is_undefined_without_a_significant_gene():
    found = results(predicted(), real(), "de", de_real=de_frame({1: 1.0, 2: 1.0}, fdr=0.5))
    assert found.de_spearman_sig.isna().all() and ("de_spearman_sig", "real") in reasons(found)


@pytest.mark.parametrize("way", ["none", "map", "table", "obs column", "var column", "pair"])
def test_labels_are_resolved_to_their_genes(way):
    # Only the targets move, so a prediction has skill exactly as long as they are not left out.
    x = np.full((8, 6), 1.5, np.float32)
    x[[0, 1, 2, 3, 4, 5], [0, 0, 1, 1, 2, 2]] = 0.1
    labels, options = ["a", "b", "c"], {}
    adata = sc.AnnData(sparse.csr_matrix(x), var=pd.DataFrame({"symbol": list("abcdef")}, list("ABCDEF")))
    pd.DataFrame({"perturbation": labels, "gene": list("ABC")}).to_csv("map.csv", index=False)
    adata.obs["gene"] = [*"AABBCC", "", ""]
    labels = ["A+D", "B+E", "F+C"] if way == "pair" else labels
    options = {"map": {"target_gene_map": {"a": "A", "b": "B", "c": ["C"]}}, "table": {"target_gene_map": "map.csv"}}
    options |= {"obs column": {"gene_col": "gene"}, "var column": {"gene_col": "symbol"}}
    adata.obs["target_gene"] = np.repeat([*labels, CONTROL], 2)
    found = results(adata, adata, "anndata", **options.get(way, {}))
    assert found.attrs["notes"]["share_of_targets_resolved"] == (way != "none")
    assert_near(found.discrimination_score_cosine, [1 if way == "none" else 1 - 1 / 3] * 3)


def test_depth_is_no_error_unless_as_published():
    deeper = real()
    deeper.X *= 2
    assert (results(deeper, real(), "vcc").mae == 0).all()
    assert (results(deeper, real(), "vcc", as_published=True).mae > 0.05).all()


def test_the_baseline_resamples_controls_unless_as_published():
    cells = groups(real(True))
    response, rng = np.mean([cells[name].mean(0) for name in NAMES], axis=0), np.random.default_rng(0)
    scaled = cells[CONTROL] * np.divide(
        response, cells[CONTROL].mean(0), out=np.zeros(120), where=cells[CONTROL].any(0)
    )
    baseline, published = (cellgauge.build_base_mean_adata(real(True), as_published=own) for own in (False, True))
    for name in NAMES:
        assert_near(
            np.sort(groups(baseline)[name], axis=0), np.sort(scaled[rng.integers(0, 90, size=30)], axis=0), rtol=1e-6
        )
        assert_near(
            groups(published)[name],
            np.tile(np.mean([own.mean(0) for own in cells.values()], axis=0), (30, 1)),
            rtol=1e-6,
        )
    assert_near(groups(baseline)[CONTROL], cells[CONTROL])
    called = [results(own, real(True), "de").de_nsig_counts_pred.mean() for own in (baseline, published)]
    assert called[0] < 60 < called[1]


def test_the_ceiling_compares_seeded_halves():
    adata, rng = real(True), np.random.default_rng(5)
    adata.obs["target_gene"] = adata.obs.target_gene.cat.reorder_categories([*NAMES[4:], CONTROL, *NAMES[:4]])
    adata = adata[(adata.obs.target_gene != NAMES[2]) | ~adata.obs.target_gene.duplicated()][1:].copy()
    shuffled = [
        rng.permutation(np.flatnonzero(adata.obs.target_gene == name)) for name in adata.obs.target_gene.cat.categories
    ]
    first, second = (
        adata[np.concatenate([rows[i * (len(rows) // 2) :][: len(rows) // 2] for rows in shuffled])] for i in (0, 1)
    )
    values, ceiling = evaluator(None, adata).compute_ceiling(seed=5)
    assert_same(values.set_index("perturbation"), results(second, first), rtol=1e-5)
    assert values.attrs["notes"]["real"]["dropped_perturbations"] == [NAMES[2]]
    assert_near(ceiling.pearson_delta, 2 * values.pearson_delta.mean() / (1 + values.pearson_delta.mean()))
    assert ceiling[["mae", "pearson_edistance", "de_nsig_counts_real"]].isna().all(axis=None)


def test_score_on_paper():
    user = pd.DataFrame(
        {
            "statistic": ["mean"],
            "pearson_delta": 0.6,
            "roc_auc": np.nan,
            "mae": 3.0,
            "mse": 1.0,
            "de_nsig_counts_real": 4,
        }
    )
    found = cellgauge.score_agg_metrics(user, user.assign(pearson_delta=0.2, roc_auc=0.5, mae=2.0, mse=4.0))
    assert list(found.metric) == ["mse", "mae", "roc_auc", "pearson_delta", "avg_score"]
    assert_near(found.from_baseline, [0.75, 0, 0, 0.5, 1.25 / 4])
    assert_near(found.unclipped, [0.75, -0.5, np.nan, 0.5, np.nan])
