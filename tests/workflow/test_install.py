"""Outside the checkout: from a built wheel, from a git URL, and as a Snakemake module. The demo runs here."""

import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from support import BIN, ROOT, atlas, jobs, predicted, real, run, saved, snakemake

pytestmark = pytest.mark.xdist_group("install")
MODULE = """
import cellgauge

module gauge:
    snakefile: cellgauge.SNAKEFILE
    config: {"results": "scores", "embedding": {"methods": {"m": "m"}}}

use rule * from gauge as gauge_*

rule mine:
    input: rules.gauge_embedding.input
    default_target: True
"""


@pytest.fixture(scope="module")
def uv():
    if not (found := os.environ.get("UV") or shutil.which("uv")):
        pytest.skip("uv is not on PATH")
    return found


@pytest.fixture(scope="module")
def environment(uv, tmp_path_factory):
    """The locked dependencies without cellgauge, and a repository of the working tree."""
    folder = tmp_path_factory.mktemp("installed")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / "repository" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / "repository" / name)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Add all"],
    ):
        run("git", *command, cwd=folder / "repository")
    run(uv, "venv", "--python", sys.executable, folder / "venv")
    run(uv, "export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", "-o", folder / "locked.txt", cwd=ROOT)
    run(uv, "pip", "install", "--python", folder / "venv/bin/python", "-r", folder / "locked.txt", cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_commands_and_workspace(uv, environment, source):
    programs, package = environment / "venv/bin", f"git+file://{environment}/repository"
    if source == "wheel":
        run(uv, "build", "--python", sys.executable, "-o", "dist", environment / "repository")
        (package,) = Path("dist").glob("*.whl")
    run(uv, "pip", "install", "--python", programs / "python", "--reinstall-package", "cellgauge", package)
    assert str(environment) in run(programs / "python", "-c", "import cellgauge; print(cellgauge.SNAKEFILE)")

    assert "ARI" in run(programs / "cellgauge", "benchmark", "--embedding", saved(atlas(), "m/colon.h5ad"))
    flags = [
        "-ap",
        saved(predicted(), "pred.h5ad"),
        "-ar",
        saved(real(), "real.h5ad"),
        "--profile",
        "vcc" if source == "wheel" else "pds",
    ]
    assert "discrimination_score_l1" in run(programs / "cellgauge", "run", *flags)
    run(programs / "cellgauge", "init", "space")
    if source == "git":  # once the config is edited, the demo is gone
        Path("space/config/config.yaml").write_text("embedding: {methods: {m: ../m}}")
    output = run(programs / "snakemake", "--cores", "2", cwd="space")
    assert Path("space/results/report.html").exists() and ("demo_data" in jobs(output)) == (source == "wheel")
    if source == "wheel":
        assert_the_demo_tells_good_from_poor(Path("space/results"))


def assert_the_demo_tells_good_from_poor(results):
    assert list(pd.read_csv(results / "leaderboard/embedding.csv").method) == ["integrated", "pca", "noisy"]
    board = pd.read_csv(results / "leaderboard/perturbation.csv").set_index(["model", "metric"])
    assert list(board.index.unique("model")) == ["good", "baseline", "poor"]
    assert board.diff_vs_baseline["good", "pearson_delta"] > 0 and board.p_vs_baseline["good", "pearson_delta"] < 0.05
    assert board.diff_vs_baseline["poor", "pearson_delta"] < 0
    good, poor = (
        pd.read_csv(results / f"perturbation/screen/{name}/score.csv").from_baseline.iloc[-1]
        for name in ("good", "poor")
    )
    assert good > 0.3 > 0.1 > poor


def test_the_checkout_plans_the_demo_elsewhere_unless_given_a_config(tmp_path):
    assert jobs(snakemake(tmp_path, None, "-n"))["neighbours"] == 6
    planned = jobs(snakemake(tmp_path, {"embedding": {"methods": {"m": saved(atlas(), "colon.h5ad")}}}, "-n"))
    assert planned["neighbours"] == 1 and not {"demo_data", "compare"} & planned.keys()


def test_the_workflow_as_a_module():
    saved(atlas(), "m/colon.h5ad")
    Path("Snakefile").write_text(MODULE)
    assert "gauge_neighbours" in jobs(run(BIN / "snakemake", "--cores", "2"))
    assert len(pd.read_csv("scores/benchmark/m_bio_conservation_leiden_metrics_long.csv")) == 9
