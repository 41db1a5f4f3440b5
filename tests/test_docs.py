"""The docs' examples run, and their lists match the code."""

import inspect
import re
import shlex
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import yaml

import cellgauge
from cellgauge import registry
from cellgauge.cli.main import main
from cellgauge.config.schema import schema
from cellgauge.config.validation import resolve
from cellgauge.embedding.metrics import embedding_metrics
from cellgauge.inputs.limits import LIMITS
from cellgauge.perturbation.baselines import BASELINES, Baseline
from cellgauge.perturbation.baselines.effects import with_effects
from cellgauge.perturbation.metrics import perturbation_metrics
from cellgauge.perturbation.summary.training import training_effects
from real_splits import means_of
from support import ROOT, atlas, blocks, predicted, real, run, saved
from walkthroughs import WALKTHROUGHS, follow, take_pictures

PAGES = [ROOT / "README.md", ROOT / "config/README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["docs/switching.md", "docs/python.md", "docs/benchmarker.md"])
def test_examples_run(page):
    saved(atlas(), "embeddings/scgpt/colon.h5ad"), saved(real(), "real.h5ad"), saved(predicted(), "pred.h5ad")
    cells = atlas()
    cells.obsm = {"X_pca": cells.X, "X_scVI": atlas(batch_shift=0).X}
    saved(cells, "atlas.h5ad")
    Path("genes.csv").write_text("\n".join(real().var_names))
    for line in "".join(blocks(page, "bash")).splitlines():
        assert line.startswith("cellgauge ") and main(shlex.split(line)[1:]) == 0
    assert blocks(page, "python")
    run(sys.executable, "-c", "\n".join(blocks(page, "python")))


@pytest.mark.parametrize("page", WALKTHROUGHS)
def test_a_walk_through_prints_and_shows_what_its_page_says(page, tmp_path):
    (promised,), (printed, *in_python) = blocks(page, "text"), follow(page)
    assert promised in printed
    assert all(promised.splitlines()[-1].strip() in own for own in in_python)
    take_pictures(page, tmp_path)
    assert len([*tmp_path.glob("*.png")]) == (ROOT / page).read_text().count("![")


def test_the_citation_is_of_this_release():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == cellgauge.__version__


def test_the_developers_examples_work(own_registry, monkeypatch):
    names = {
        "np": np,
        "register": registry.register,
        "Score": cellgauge.Score,
        "with_effects": with_effects,
        "training_effects": training_effects,
    }
    module = types.ModuleType("additions")
    vars(module).update(names)
    exec("\n".join(blocks("docs/development.md", "python")), vars(module))
    monkeypatch.setitem(sys.modules, "additions", module)
    monkeypatch.setitem(BASELINES, "median", Baseline("additions:median_response", "", lambda split: None))
    cells = real()
    cells.obs["cell_type"], cells.obsm["X_own"] = cells.obs.target_gene, cells.X.getnnz(axis=1)[:, None] * 1.0
    assert (
        cellgauge.score_embedding(cells, obsm="X_own", expression=cells).set_index("metric").value.sparsity_kept > 0.9
    )
    study = cellgauge.compare_predictions(real(True), {"m": predicted(True)}, train=real(True), subset=True)
    board = study.tables["perturbation"].set_index(["model", "metric"])
    means = means_of(real(True), "target_gene")[:-1]
    assert board["mean"]["median", "mae"] == pytest.approx((means - means.median()).abs().mean(axis=None))
    assert "it predicts means only" in board.note["median", "roc_auc"] and "median" in set(study.leaderboard.model)


def test_the_config_page_has_every_key_and_a_valid_example():
    def keys(rules):
        for key, own in rules.get("properties", {}).items():
            yield from (key, *keys(own))
        if isinstance(rules.get("additionalProperties"), dict):
            yield from keys(rules["additionalProperties"])

    text = (ROOT / "config/README.md").read_text()
    assert [key for key in keys(schema()) if not re.search(rf"`{key}[`:]|## {key}", text)] == []
    assert set(re.findall(r"^\| `(\w+)` \|", text, re.MULTILINE)) <= set(keys(schema()))
    for page in ("config/README.md", "README.md"):
        assert resolve(yaml.safe_load(blocks(page, "yaml")[0]))["results"] == "results"


def test_the_metrics_page_is_the_registry():
    tables, references = (ROOT / "docs/metrics.md").read_text().split("## References")
    rows = dict(re.findall(r"^\| `([\w@]+)` \|(.*)", tables, re.MULTILINE))
    known = embedding_metrics() | perturbation_metrics()
    assert rows.keys() == known.keys()
    assert [name for name, metric in known.items() if metric.description not in rows[name]] == []
    for name, metric in known.items():
        assert rows[name].endswith(f"| {metric.source.split(' (')[0]} |") and metric.source in references, name


def test_the_limits_are_stated():
    stated = re.findall(r"\| ([\d,]+) \|$", (ROOT / "docs/inputs.md").read_text(), re.MULTILINE)
    assert sorted(stated) == sorted(f"{most:,}" for most, _ in LIMITS.values())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in file.read_text().lower(), anchor


def test_a_notebook_can_show_every_public_signature():
    """That evaluates the annotations, so none may name a library that is imported for the type checker alone."""
    public = [getattr(cellgauge, name) for name in cellgauge.__all__]
    methods = [
        own
        for cls in filter(inspect.isclass, public)
        for name, own in vars(cls).items()
        if name == "__init__" or name[0] != "_"
    ]
    for function in filter(inspect.isfunction, public + methods):
        assert inspect.signature(function).return_annotation is not inspect.Signature.empty, function
