"""Outside the checkout: from a built wheel, from a git URL, and as a Snakemake module. The demo runs here."""

import os
import re
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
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
DEPLOYED = """
configfile: "config/config.yaml"

module cellgauge:
    snakefile: "http://127.0.0.1:{port}/workflow/Snakefile"
    config: config

use rule * from cellgauge
"""


@pytest.fixture(scope="module")
def uv():
    if not (found := os.environ.get("UV") or shutil.which("uv")):
        pytest.skip("uv is not on PATH")
    return found


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Add all"]):
        run("git", *command, cwd=folder)
    return folder


def environment(uv):
    """The programs of a new environment, which has the locked dependencies but neither cellgauge nor its extras."""
    run(uv, "venv", "--python", sys.executable, "venv")
    locked = Path("locked.txt").absolute()
    run(uv, "export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", "-o", locked, cwd=ROOT)
    run(uv, "pip", "install", "--python", "venv/bin/python", "-r", locked)
    return Path("venv/bin").absolute()


def test_a_wheel_without_jax(uv, repository):
    programs = environment(uv)
    run(uv, "build", "--python", sys.executable, "-o", "dist", repository)
    run(uv, "pip", "install", "--python", programs / "python", *Path("dist").glob("*.whl"))
    facts = "import cellgauge, importlib.util as u; print(u.find_spec('jax'), cellgauge.SNAKEFILE)"
    assert re.fullmatch(rf"None {programs.parent}/.*\n", run(programs / "python", "-c", facts))

    cells = atlas()
    cells.obsm = {"sharp": cells.X, "blurred": atlas(noise=3).X}
    compare = [programs / "cellgauge", "compare", saved(cells, "cells.h5ad"), "--batch-key", "batch"]
    assert "  1. sharp" in run(*compare, "--obsm", "blurred", "sharp") and Path("results/report.html").exists()
    run(*compare, "--scib-metrics")
    refusal = run(*compare, "--scib-metrics", "--as-published", succeeds=False)
    assert "Install cellgauge with its extra [scib]" in refusal and "Traceback" not in refusal

    run(programs / "cellgauge", "init", "space")
    assert "demo_data" in jobs(run(programs / "snakemake", "--cores", "2", cwd="space"))
    assert_the_demo_tells_good_from_poor(Path("space/results"))


def test_the_catalogs_recipe_says_what_to_install_and_then_runs(uv, repository):
    """snakedeploy copies config/, and writes a Snakefile that fetches the workflow as a module, file by file."""
    programs = environment(uv)
    shutil.copytree(repository / "config", "config")
    saved(real(), "real.h5ad"), saved(predicted(), "pred.h5ad")
    screen = "{real: real.h5ad, predictions: {m: pred.h5ad}}"
    Path("config/config.yaml").write_text(f"perturbation: {{profile: pds, datasets: {{s: {screen}}}}}")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=repository)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        Path("workflow").mkdir()
        Path("workflow/Snakefile").write_text(DEPLOYED.format(port=server.server_port))
        command, local = [programs / "snakemake", "--cores", "2"], {"no_proxy": "127.0.0.1", "PYTHONPATH": ""}
        refusal = run(*command, succeeds=False, **local)
        assert "needs the Python package cellgauge" in refusal and "Traceback" not in refusal
        run(uv, "pip", "install", "--python", programs / "python", f"git+file://{repository}")
        run(*command, **local)
        server.shutdown()
    assert Path("results/report.html").exists() and Path("results/perturbation/s/m/score.csv").exists()


def assert_the_demo_tells_good_from_poor(results):
    assert list(pd.read_csv(results / "leaderboard/embedding.csv").method) == ["integrated", "pca", "noisy"]
    board = pd.read_csv(results / "leaderboard/perturbation.csv").set_index(["model", "metric"])
    overall = pd.read_csv(results / "leaderboard/perturbation_overall.csv").set_index("model")
    assert list(overall.index[:3]) == list(board.index.unique("model")[:3]) == ["good", "additive", "linear"]
    assert set(overall.index[3:]) == {"poor", "gaming", "baseline", "no_change"} and overall.score[3:].abs().max() < 0.1
    assert overall.beats.dropna().to_dict() == {"good": "additive; linear; baseline; no_change"}
    assert overall["flags"].dropna().to_dict() == {"gaming": "cell_numbers"}
    assert board["mean"]["gaming", "de_sig_genes_recall"] > 2 * board["mean"]["baseline", "de_sig_genes_recall"]
    assert board.diff_vs_baseline["good", "pearson_delta"] > 0 and board.p_vs_baseline["good", "pearson_delta"] < 0.05
    assert board.diff_vs_baseline["poor", "pearson_delta"] < 0
    good, poor = (
        pd.read_csv(results / f"perturbation/screen/{name}/score.csv").from_baseline.iloc[-1]
        for name in ("good", "poor")
    )
    assert good > 0.3 > 0.1 > poor


def test_the_checkout_plans_the_demo_elsewhere_unless_given_a_config(tmp_path):
    assert {"demo_data", "leiden_scan", "compare"} <= jobs(snakemake(tmp_path, None, "-n")).keys()
    planned = jobs(snakemake(tmp_path, {"embedding": {"methods": {"m": saved(atlas(), "colon.h5ad")}}}, "-n"))
    assert planned["leiden_scan"] == 1 and not {"demo_data", "compare"} & planned.keys()


def test_the_workflow_as_a_module():
    saved(atlas(), "m/colon.h5ad")
    Path("Snakefile").write_text(MODULE)
    assert "gauge_leiden_scan" in jobs(run(BIN / "snakemake", "--cores", "2"))
    assert len(pd.read_csv("scores/benchmark/m_bio_conservation_leiden_metrics_long.csv")) == 9
