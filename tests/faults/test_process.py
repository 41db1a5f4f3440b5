"""A guest in the caller's process, and a good citizen in its own."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import psutil
import pytest

import cellgauge
from cellgauge import InputError
from cellgauge.cli.main import main
from cellgauge.outputs.tables import read_table
from support import BIN, ROOT, assert_same, atlas, evaluator, predicted, real, results, run, saved, scores, snakemake

TESTS = {"PYTHONPATH": str(ROOT / "tests")}
THREADS = """
import os, random, threading
from concurrent.futures import ThreadPoolExecutor
import igraph, numpy as np, threadpoolctl
from support import assert_same, atlas, predicted, real, results, scores

def refuse():
    raise AssertionError("forked")

def multiply():
    a = np.ones((600, 600))
    while not done.is_set():
        a @ a

def igraph_draws():
    return igraph.Graph.Erdos_Renyi(30, 0.3).get_edgelist()

def blas_threads():
    return [own["num_threads"] for own in threadpoolctl.threadpool_info() if own["user_api"] == "blas"]

os.fork = refuse
calls = [lambda: scores(atlas(2500), num_threads=2), lambda: results(predicted(), real(), num_threads=2)]
expected, before, done = [call() for call in calls], blas_threads(), threading.Event()
igraph.set_random_number_generator(random.Random(1))
draws = igraph_draws()
igraph.set_random_number_generator(random.Random(1))
threading.Thread(target=multiply, daemon=True).start()
calls.append(lambda: scores(atlas(2500), num_threads=3))  # these workers start beside the product
with ThreadPoolExecutor(4) as pool:
    for found, own in zip(pool.map(lambda call: call(), calls + calls[:2]), [*expected, expected[0], *expected]):
        assert_same(found, own, rtol=0, atol=0)
done.set()
assert igraph_draws() == draws and blas_threads() == before
print("finished")
"""
WORKERS = """
import os, sys, time
from cellgauge import InputError
from cellgauge.kernels.threads import use_threads
from cellgauge.kernels.workers import process_map
from cellgauge.startup import claim_process

def wait(seconds):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(seconds)

if sys.argv[1] == "a command":
    claim_process()
with use_threads(2):
    try:
        list(process_map(wait, [200, 200]))
    except InputError as error:
        print(error, list(process_map(abs, [-1, -2])))
"""
KERNEL = """
import sys, numpy as np
from cellgauge.kernels.sparse_loops import row_sums
for dtype in sys.argv[1:]:
    assert row_sums(np.array([0, 3]), np.arange(3).astype(dtype))[0] == 3
print("loaded", sum(row_sums.stats.cache_hits.values()))
"""


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_calls_from_several_threads_beside_a_matrix_product():
    assert "finished" in run("timeout", "300", sys.executable, "-c", THREADS, **TESTS)


@pytest.mark.parametrize("owner", ["a command", "a session"])
@pytest.mark.parametrize("victim", ["worker", "parent"])
def test_a_killed_worker_is_an_error_and_a_killed_parent_leaves_no_orphan(owner, victim):
    command = [sys.executable, "-c", WORKERS, owner]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as parent:
        workers = [int(parent.stdout.readline()) for _ in range(2)]
        os.kill(workers[0] if victim == "worker" else parent.pid, signal.SIGKILL)
        until(lambda: all(map(has_ended, workers)))
        if victim == "worker":
            said = parent.communicate(timeout=60)[0]
            assert "a worker process was killed" in said and said.endswith("[1, 2]\n") and parent.returncode == 0


def test_a_call_from_a_worker_of_the_callers_own_pool():
    program = (
        "import multiprocessing; from support import atlas, scores\n"
        "with multiprocessing.get_context('spawn').Pool(1) as pool: print(pool.apply(scores, [atlas()]).value.ARI)"
    )
    assert float(run(sys.executable, "-c", program, **TESTS)) == scores(atlas()).value.ARI


def test_a_read_only_install_and_home():
    mount = f"mount --bind -o ro {ROOT} {ROOT}"
    private = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-c"]
    if subprocess.run([*private, mount], capture_output=True).returncode:
        pytest.skip("a read-only view cannot be mounted here")
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(ROOT / "no such folder"))
    output = run(*private, f"{mount} && {BIN}/cellgauge benchmark --embedding {saved(atlas(), 'm/a.h5ad')}", **nowhere)
    assert output.count("Set NUMBA_CACHE_DIR") == 1 and "ARI" in output and "Traceback" not in output


def test_first_jobs_that_compile_at_once_share_no_cache_file(tmp_path):
    types, environment = ["f4", "f8", "i4"], os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    jobs = [
        subprocess.Popen([sys.executable, "-c", KERNEL, own], env=environment, stdout=subprocess.DEVNULL)
        for own in types
    ]
    assert [job.wait() for job in jobs] == [0, 0, 0] and len(list(tmp_path.rglob("*.nbi"))) == 3
    assert run(sys.executable, "-c", KERNEL, *types, NUMBA_CACHE_DIR=str(tmp_path)) == "loaded 3\n"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_prep_leaves_no_copy(tmp_path, stop):
    saved(real(), "g.h5ad"), Path("scratch").mkdir(), Path("genes.txt").write_text("\n".join(real().var_names))
    # It stops itself once the uncompressed copy is whole.
    program = (
        "import os, sys, time; from compression import zstd; from cellgauge.cli.main import main\n"
        f"zstd.open = lambda *_, **__: (os.kill(os.getpid(), {int(stop)}), time.sleep(60))\n"
        "sys.exit(main())"
    )
    flags = ["prep", "-i", "g.h5ad", "-g", "genes.txt"]
    assert "Traceback" not in run(
        sys.executable, "-c", program, *flags, succeeds=False, TMPDIR=str(tmp_path / "scratch")
    )
    assert {path.name for path in Path().rglob("*")} == {"g.h5ad", "scratch", "genes.txt"}


def test_sigterm_removes_a_half_written_output():
    program = (
        "import os, time; from cellgauge.outputs.atomic import atomic; from cellgauge.startup import claim_process\n"
        "claim_process()\n"
        "with atomic('out.csv') as partial: partial.write_text('half'); os.kill(os.getpid(), 15); time.sleep(60)"
    )
    run(sys.executable, "-c", program, succeeds=False)
    assert not os.listdir()


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_the_path_of_a_file_that_is_open(mode):
    backed = anndata.read_h5ad(path := saved(atlas(), "cells.h5ad"), backed=mode)
    assert_same(scores(path), scores(backed, dataset="cells"))


def test_line_breaks_in_a_label_break_no_row():
    odd = {"G00001": "a\rb", "G00002": "c\r\nd", "G00003": "e\nf"}
    for name, adata in (("real", real()), ("pred", predicted())):
        adata.obs["target_gene"] = adata.obs.target_gene.cat.rename_categories(odd)
        saved(adata, f"{name}.h5ad")
    assert main(["run", "-ap", "pred.h5ad", "-ar", "real.h5ad", "--profile", "vcc", "-o", "command"]) == 0
    expected = evaluator("pred.h5ad", "real.h5ad", outdir="python").compute("vcc")[0].set_index("perturbation")
    datasets = {"s": {"real": "real.h5ad", "predictions": {"m": "pred.h5ad"}}}
    snakemake(".", {"perturbation": {"profile": "vcc", "baseline": False, "datasets": datasets}}, "leaderboards")
    assert set(pd.read_csv("results/leaderboard/perturbation.csv").n_perturbations) == {8}
    for folder in ("command", "python", "results/perturbation/s/m"):
        assert_same(pd.read_csv(f"{folder}/results.csv", index_col=0), expected)
        assert read_table(f"{folder}/results.csv")["perturbation"].tolist() == list(expected.index)
    assert_same(results("pred.h5ad", "real.h5ad", "vcc", de_real="command/real_de.csv"), expected)


def test_a_closed_pipe_costs_no_table():
    saved(real(), "real.h5ad")
    reader, writer = os.pipe()
    os.close(reader)
    command = [BIN / "cellgauge", "run", "-ap", "real.h5ad", "-ar", "real.h5ad", "--profile", "pds", "--ceiling"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"") and Path("cell-eval-outdir/ceiling_results.csv").exists()


def test_damaged_metadata_is_named():
    content, messages = Path(saved(real()[:, :20].copy(), "real.h5ad")).read_bytes(), []
    marks = (b"TREE", b"SNOD", b"HEAP", b"GCOL", b"encoding-type", b"column-order", b"shape", b"_index")
    for mark in marks:
        for place in {content.find(mark), content.rfind(mark)}:
            for shift in (0, len(mark) + 3):
                damaged = bytearray(content)
                damaged[place + shift : place + shift + 2] = b"\xff\xfe"
                Path("bad.h5ad").write_bytes(damaged)
                try:
                    cellgauge.differential_expression("bad.h5ad")
                except InputError as error:
                    messages.append(str(error))
    assert len(messages) > len(marks) and all(own.startswith("bad.h5ad: ") for own in messages)


@pytest.mark.parametrize(
    "call",
    [
        lambda: scores(atlas(), obsm=["A", "B"]),
        lambda: results({"path": predicted(), "layer": ["counts"]}, real()),
        lambda: results(predicted(), real(), de_real=np.zeros(3)),
    ],
)
def test_a_list_where_one_thing_belongs(call):
    with pytest.raises(InputError, match=r"is not of type|Pass a path or a data frame"):
        call()
