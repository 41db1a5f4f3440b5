"""Screens that once gave a wrong number, through the workflow, the command and Python."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import cellgauge
from cellgauge import InputError
from cellgauge.cli.main import main
from forms import counts, logged, mean_rows, median_total, noisy, panel, perturbed, with_values
from support import CONTROL, assert_near, assert_same, evaluator, reasons, results, saved, snakemake

pytestmark = pytest.mark.xdist_group("screen faults")
CELLS, LOGGED = counts(), logged(counts())
GENES = {"genes": "panel.txt"}
PLUGIN = """
import cellgauge

@cellgauge.register_perturbation_metric("closeness", profiles=["vcc2026"], perfect=0.0)
def closeness(pair):
    return -abs(pair.pred_means - pair.real_means).mean(axis=1)
"""


@dataclass
class Case:
    real: anndata.AnnData
    pred: anndata.AnnData
    #: A check of results.csv, agg_results.csv and undefined.csv, or the refusal's words.
    right: object
    options: dict = field(default_factory=dict)
    profile: str = "vcc"
    input_type: str | None = None
    train: anndata.AnnData | None = None
    real_de: pd.DataFrame | None = None


def no_error(values, *_):
    assert values.mae.max() < 1e-5 and len(values) == 6


def perfect_on_counts(values, *_):
    assert (values.pds_cosine == 1).all() and (values.de_wilcoxon_sig_jaccard == 1).all()


def error_of(pred, real):
    def check(values, *_):
        assert_near(values.mae, np.abs(mean_rows(pred).X - mean_rows(real).X)[:6].mean(axis=1), rtol=1e-4)

    return check


def numbered(adata):
    return anndata.AnnData(
        adata.X.copy(), obs=adata.obs, var=pd.DataFrame({"gene_names": list(adata.var_names)}, map(str, range(240)))
    )


def unlabelled(adata, text="nan"):
    adata = adata.copy()
    adata.obs["target_gene"] = np.where(np.arange(360) % 10, adata.obs.target_gene, text)
    return adata


def effects(adata):
    means = mean_rows(adata)
    return with_values(means[:6], means.X[:6] - means.X[6])


def correlation_of_effects(values, *_):
    expected = [np.corrcoef(a, b)[0, 1] for a, b in zip(effects(logged(counts(1))).X, effects(LOGGED).X, strict=True)]
    assert_near(values.pearson_delta, expected, rtol=1e-4)
    assert values.overlap_at_N.isna().all()


def resampled_controls():
    return with_values(CELLS, counts(1).X[np.random.default_rng(0).integers(240, 360, 360)])


def no_skill(values, *_):
    assert values.pearson_delta_centered.mean() < 0.45 and values.r2_delta_weighted.mean() < 0.2


def right_on_one():
    means = mean_rows(LOGGED)
    means.X[1:6] = means.X[6]
    return means


def no_gain_from_gaps(values, aggregates, _):
    assert values.pearson_delta.isna().sum() == aggregates.pearson_delta["null_count"] == 5
    assert_near(aggregates.pearson_delta["mean"], 1 / 6, rtol=1e-5)


def undefined_by_the_real_data(perturbations, reason):
    def check(values, aggregates, undefined):
        assert list(values.index[values.overlap_at_N.isna()]) == perturbations
        own = undefined[undefined.metric == "overlap_at_N"]
        assert set(zip(own.cause, own.reason, strict=True)) == {("real", reason)}
        assert_near(aggregates.overlap_at_N["mean"], values.overlap_at_N.mean())

    return check


def shallow_fractions():
    deep = counts(1, 20_000).X
    return with_values(CELLS, np.minimum(deep / deep.sum(axis=1, keepdims=True) * counts(0, 120).X.sum(1)[:, None], 14))


def has_the_plugin(values, *_):
    assert (values.closeness < 0).all()


MODEL = noisy(logged(counts(1)))
CASES = {
    "panel": Case(CELLS, panel(CELLS), no_error, GENES),
    "panel vcc2026": Case(CELLS, panel(CELLS), perfect_on_counts, GENES, "vcc2026"),
    "logged real panel": Case(panel(LOGGED), CELLS, no_error, GENES),
    "logged panels": Case(panel(LOGGED), LOGGED, no_error, GENES),
    "normalised in the panel": Case(CELLS, logged(panel(CELLS)), "lacks genes that hold.*renormalise", GENES),
    "renormalised": Case(CELLS, logged(panel(CELLS)), no_error, GENES | {"renormalise": True}),
    "other total": Case(CELLS, MODEL, "the scales differ.*target.sum:? 10000"),
    "other total no controls": Case(CELLS, perturbed(MODEL), "the scales differ.*target.sum:? 10000"),
    "other total stated": Case(CELLS, MODEL, error_of(MODEL, LOGGED), {"target_sum": 10000}),
    "log2": Case(logged(CELLS, median_total(CELLS), 2, stated=True), CELLS, no_error),
    "log2 model": Case(LOGGED, noisy(logged(counts(1), base=2)), "base 2.*input.type.* log2"),
    "shallow fractions": Case(counts(0, 120), shallow_fractions(), "look like counts.*input.type.* counts"),
    "target unlike the real": Case(LOGGED, CELLS, no_error, {"target_sum": 4000}),
    "effects": Case(LOGGED, effects(logged(counts(1))), "changes from the control.*input.type.* delta"),
    "clipped effects": Case(
        LOGGED, with_values(effects(LOGGED), effects(LOGGED).X + 0.08), "input.type.* delta", {"clip_negative": True}
    ),
    "effects stated": Case(LOGGED, effects(logged(counts(1))), correlation_of_effects, {}, "minimal", "delta"),
    "numbered genes": Case(numbered(LOGGED), numbered(LOGGED[:, ::-1]), no_error),
    "numbered and named genes": Case(LOGGED, numbered(LOGGED[:, ::-1]), no_error),
    "missing labels": Case(unlabelled(CELLS), unlabelled(CELLS, "NA"), no_error),
    "training on another line": Case(CELLS, resampled_controls(), no_skill, {}, "calibrated", train=counts(biology=1)),
    "right on one": Case(LOGGED, right_on_one(), no_gain_from_gaps, {}, "minimal"),
    "one real row each": Case(
        mean_rows(LOGGED),
        logged(counts(1)),
        undefined_by_the_real_data([f"G{i}" for i in range(6)], "one row per perturbation"),
    ),
    "a table without some": Case(
        CELLS,
        counts(1),
        undefined_by_the_real_data(["G1", "G4"], "the DE table has no row for it"),
        real_de=cellgauge.differential_expression(CELLS).query("target not in ('G1', 'G4')"),
    ),
    "a plugin in vcc2026": Case(CELLS, counts(1), has_the_plugin, {"baseline": True}, "vcc2026"),
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Every case as a data set of one run, and the output of that run."""
    folder, datasets = tmp_path_factory.mktemp("screens"), {}
    (folder / "panel.txt").write_text("\n".join(panel(CELLS).var_names))
    (folder / "plugin.py").write_text(PLUGIN)
    for name, case in CASES.items():
        files = {
            role: saved(own.copy(), folder / f"{name}.{role}.h5ad")
            for role, own in vars(case).items()
            if isinstance(own, anndata.AnnData)
        }
        real = {"path": files["real"]}
        if case.real_de is not None:
            case.real_de.to_csv(real.setdefault("de", str(folder / f"{name}.de.csv")), index=False)
        datasets[name] = {"real": real, "predictions": {"m": {"path": files["pred"], "input_type": case.input_type}}}
        datasets[name] |= {"profile": case.profile, **case.options} | ({"train": files["train"]} if case.train else {})
    models = {"whole": saved(CELLS.copy(), folder / "whole.h5ad"), "panel": saved(panel(CELLS), folder / "part.h5ad")}
    datasets["board"] = {"real": models["whole"], "predictions": models, "profile": "vcc", **GENES}
    mixed = models | {"whole": saved(logged(CELLS, median_total(CELLS)), folder / "logs.h5ad")}
    datasets["mixed board"] = datasets["board"] | {"predictions": mixed}
    config = {"plugins": ["plugin.py"], "perturbation": {"baseline": False, "datasets": datasets}}
    tables = [
        f"results/perturbation/{name}/{model}/results.csv"
        for name, own in datasets.items()
        for model in own["predictions"]
    ]
    score = "results/perturbation/a plugin in vcc2026/m/vcc2026_score.csv"
    return folder, datasets, snakemake(folder, config, *tables, score, "--keep-going", succeeds=False)


def read(folder):
    return [pd.read_csv(folder / f"{name}.csv", index_col=0) for name in ("results", "agg_results", "undefined")]


def by_workflow(name, study, _):
    if errors := re.findall(rf"error: .*/{name}\.(?:pred|real)\.h5ad: .*", study[2]):
        raise InputError(errors[0])
    return read(study[0] / "results/perturbation" / name / "m")


def by_command(name, study, capsys):
    own, flags = study[1][name], []
    options = {
        "adata_real": own["real"]["path"],
        "adata_pred": own["predictions"]["m"]["path"],
        "de_real": own["real"].get("de"),
        "input_type_pred": CASES[name].input_type,
    } | {key: value for key, value in own.items() if key not in ("real", "predictions", "baseline")}
    for key, value in options.items():
        flags += [f"--{key.replace('_', '-')}", *[str(value)] * (value is not True)] * (value is not None)
    if main(["run", *flags, "-o", name + ".out", "--plugin", "plugin.py"]):
        raise InputError(capsys.readouterr().err)
    return read(Path(name + ".out"))


def by_python(name, _, __):
    case = CASES[name]
    options = {key: value for key, value in case.options.items() if key != "baseline"}
    pred = {"path": case.pred, "input_type": case.input_type}
    own = evaluator(pred, case.real, train=case.train, de_real=case.real_de, plugins=["plugin.py"], **options)
    values, aggregates = own.compute(case.profile, write_csv=False)
    return values.set_index("perturbation"), aggregates.set_index("statistic"), pd.DataFrame(values.attrs["undefined"])


@pytest.mark.parametrize("interface", [by_workflow, by_command, by_python])
@pytest.mark.parametrize("name", CASES)
def test_the_right_number_or_a_refusal_that_names_the_setting(name, interface, study, capsys, monkeypatch):
    monkeypatch.chdir(study[0])
    if isinstance(right := CASES[name].right, str):
        with pytest.raises(InputError, match=right):
            interface(name, study, capsys)
    else:
        right(*interface(name, study, capsys))


def test_all_models_of_a_board_meet_the_same_real_values(study):
    folder = study[0] / "results/perturbation"
    for model in ("board/whole", "board/panel", "mixed board/whole"):
        no_error(*read(folder / model))
    assert re.search(r"part\.h5ad: its cells cannot be normalised as the real ones are.*`renormalise: true`", study[2])
    assert "Traceback" not in study[2]


def test_a_plugin_in_vcc2026_is_scored_alike_everywhere(study, monkeypatch):
    monkeypatch.chdir(study[0])
    found = pd.read_csv("results/perturbation/a plugin in vcc2026/m/vcc2026_score.csv")
    expected = evaluator(counts(1), CELLS, plugins=["plugin.py"]).compute_score("vcc2026")
    assert "closeness" in set(found.metric)
    assert_same(found.drop(columns="note"), expected.drop(columns="note"))


def test_logged_values_that_are_left_alone_claim_no_target():
    notes = results(MODEL, CELLS, "vcc", target_sum=1e4).attrs["notes"]
    assert (notes["real"]["target_sum"], notes["prediction"]["target_sum"]) == (1e4, None)


def test_a_de_table_and_an_embedding_follow_their_files_own_names():
    real, pred = numbered(LOGGED), numbered(logged(counts(1))[:, ::-1])
    assert_same(results(pred, real, "de", de_pred=cellgauge.differential_expression(pred)), results(pred, real, "de"))
    real.obsm["space"] = pd.DataFrame(real.X[:, :9], real.obs_names, list("abcdefghi"))
    pred.obsm["space"] = pd.DataFrame(real.X[:, :9], real.obs_names, list("abcdefghi")).iloc[:, ::-1]
    assert (results(pred, real, "anndata", embed_key="space").discrimination_score_l2 == 1).all()


def test_numbered_genes_with_repeated_names_in_another_order_are_refused():
    real, pred = numbered(LOGGED), numbered(LOGGED[:, ::-1])
    for adata in (real, pred):
        adata.var["gene_names"] = adata.var.gene_names.replace({"G200": "G201"})
    with pytest.raises(InputError, match="repeats the names 'G201'"):
        results(pred, real, "vcc")
    assert results(real, real, "vcc").mae.max() == 0


def test_a_gene_a_control_or_a_kept_label_may_be_spelt_like_a_missing_value():
    adata = CELLS.copy()
    adata.obs["target_gene"] = adata.obs.target_gene.replace({"G0": "nan", "G1": "NA", CONTROL: "None"})
    adata.var_names = ["nan", *adata.var_names[1:]]
    found = results(adata, adata, "vcc", control_pert="None")
    assert (
        list(found.index) == ["G2", "G3", "G4", "G5", "nan"] and found.attrs["notes"]["real"]["unlabelled_cells"] == 40
    )
    assert "NA" in results(adata, adata, "vcc", control_pert="None", keep_labels=["NA"]).index


@pytest.mark.parametrize("profile", ["vcc", "vcc2026"])
def test_the_baseline_adds_the_training_effect_to_the_real_controls(profile):
    """The same effects from another line, at another depth, make about the baseline that the real line's make."""
    column = {"vcc": "unclipped", "vcc2026": "baseline"}[profile]
    own, other = (
        evaluator(counts(1), CELLS, train=train).compute_score(profile)[column]
        for train in (counts(2), counts(2, 12_000, biology=1))
    )
    assert_near(*(found.iloc[int(profile == "vcc2026")] for found in (own, other)), atol=0.35)


def test_gaps_never_raise_the_score():
    decent = with_values(mean_rows(LOGGED), mean_rows(LOGGED).X + np.random.default_rng(0).normal(0, 0.15, (7, 240)))
    gaps, whole = (
        evaluator(own, LOGGED, clip_negative=True)
        .compute_score("minimal")
        .set_index("metric")
        .from_baseline.pearson_delta
        for own in (right_on_one(), decent)
    )
    assert gaps == 0 < whole


def test_a_predictions_table_without_some_perturbations_has_no_skill_there():
    table = cellgauge.differential_expression(CELLS).query("target != 'G1'")
    values, aggregates = evaluator(CELLS, CELLS, de_pred=table).compute("de", write_csv=False)
    assert reasons(values)["de_direction_match", "prediction"] == "the DE table has no row for it"
    assert_near(aggregates.set_index("statistic").de_direction_match["mean"], 5.5 / 6)


def test_one_perturbation_cannot_be_told_from_others():
    one = CELLS[CELLS.obs.target_gene.isin(["G0", CONTROL])]
    assert reasons(results(one, one, "pds")) == {("discrimination_score_l1", "real"): "a single perturbation"}
    assert results(one, one, "pds", as_published=True).discrimination_score_l1.G0 == 1


def test_a_plugin_without_a_no_skill_value_has_no_mean_where_it_leaves_gaps(own_registry):
    @cellgauge.register_perturbation_metric("picky", direction="lower", profiles=["mine"])
    def picky(pair):
        return np.where(pair.pred_effects.any(axis=1), 0.1, np.nan)

    assert np.isnan(evaluator(right_on_one(), LOGGED).compute("mine", write_csv=False)[1].picky[2])


def test_a_metric_states_its_perfect_value(own_registry):
    def score(value, **record):
        cellgauge.register_perturbation_metric("wide", **record)(lambda pair: None)
        tables = (pd.DataFrame({"statistic": ["mean"], "mae": [0.5], "wide": [own]}) for own in (value, 10.0))
        return cellgauge.score_agg_metrics(*tables).set_index("metric").unclipped

    assert_near([score(value, perfect=100).wide for value in (2.0, 55.0)], [-8 / 90, 0.5])
    assert_near(score(0.0, direction="lower", perfect=-10).wide, 0.5)
    assert "wide" not in score(55.0, perfect=np.inf)
    with pytest.raises(InputError, match=r"past its perfect value of 1.*perfect="):
        score(2.0)


def test_vcc2026_gives_no_score_on_a_screen_with_no_net_signal(shared):
    halves = [anndata.read_h5ad(shared / f"data/screens/papalexi_{side}.h5ad") for side in ("pred", "real")]
    paths = [saved(own[own.obs.bio_rep == "rep_3"].copy(), f"{i}.h5ad") for i, own in enumerate(halves)]
    assert main(["run", "-ap", paths[0], "-ar", paths[1], "--pert-col", "grna_target", "--profile", "vcc2026"]) == 0
    config = {"datasets": {"s": {"real": paths[1], "predictions": {"m": paths[0]}}}, "pert_col": "grna_target"}
    snakemake(
        ".", {"perturbation": config | {"profile": "vcc2026"}}, table := "results/perturbation/s/m/vcc2026_score.csv"
    )
    in_python = evaluator(*paths, pert_col="grna_target").compute_score("vcc2026")
    for found in (in_python, pd.read_csv("cell-eval-outdir/vcc2026_score.csv"), pd.read_csv(table)):
        assert found.score.isna().all() and found.note.str.contains("no net signal").all()


def test_a_de_table_with_rows_for_unlabelled_cells_still_serves():
    cells = unlabelled(CELLS)
    table = cellgauge.differential_expression(cells, keep_labels=["nan"])
    assert "nan" in set(table.target)
    assert_same(results(cells, cells, "de", de_real=table), results(cells, cells, "de"))


@pytest.mark.parametrize("profile", ["calibrated", "vcc2026"])
def test_a_training_file_without_controls_must_be_of_the_real_line(profile):
    assert evaluator(counts(1), CELLS, train=perturbed(counts(2))).compute_score(profile).size
    with pytest.raises(InputError, match="as another cell line's would"):
        evaluator(counts(1), CELLS, train=perturbed(counts(biology=1))).compute_score(profile)
    respelt = counts(2)
    respelt.obs["target_gene"] = respelt.obs.target_gene.replace({CONTROL: "Control"})
    with pytest.raises(InputError, match="'Control' would pass for a perturbation"):
        evaluator(counts(1), CELLS, train=respelt)


def test_numbers_with_gaps_give_way_to_names_unless_the_names_bear_them_out():
    real, pred = numbered(LOGGED), numbered(LOGGED[:, ::-1])
    real.var_names = pred.var_names = [str(3 * i) for i in range(240)]
    assert results(pred, real, "vcc").mae.max() == 0
    renamed = real[:, ::-1].copy()
    renamed.var["gene_names"] = renamed.var.gene_names.replace({"G200": "a newer symbol"})
    assert results(renamed, real, "vcc").mae.max() == 0
