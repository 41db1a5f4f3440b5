"""Many small files beside release 0.1.0, and scoring in a loop through `Reference`."""

import os
import sys
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import anndata

import peers
from cellgauge.demo.simulate import SimulatedScreen, simulate_atlas
from cellgauge.outputs.h5ad import write_h5ad
from speed.inputs import Atlases, Screens
from speed.measure import CORES, fresh, measure, median_of_three, print_header, print_row
from speed.workloads import BIN, old_snakemake, snakemake
from support import tables_in

LINES = ("a", "b", "c")
IN_A_LOOP = """
import anndata, cellgauge, sys, time
real, prediction = map(anndata.read_h5ad, sys.argv[1:])
prediction = prediction[::10].copy()

def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start

reference = cellgauge.Reference(real)
reference.score(prediction)  # the first call loads the compiled code
fresh = seconds(lambda: cellgauge.MetricsEvaluator(prediction, real, pert_col="target_gene").compute(write_csv=False))
print("\\nseconds", fresh, seconds(lambda: reference.score(prediction.copy())))
"""


def screens_in_lines(work):
    """A real screen and three models, each with three contexts of 20 perturbations × 40 cells and 1,000 genes."""
    paths = {}
    for draw, (name, skill) in enumerate({"real": 1.0, "good": 0.9, "fair": 0.5, "poor": 0.1}.items()):
        paths[name] = str(work / f"lines_{name}.h5ad")
        if not os.path.exists(paths[name]):
            screen = SimulatedScreen(20, 40, 200, 1000, draw=draw, skill=skill)
            lines = {line: replace(screen, seed=seed).anndata() for seed, line in enumerate(LINES)}
            write_h5ad(paths[name], anndata.concat(lines, label="line", index_unique="-"))
    return {"real": paths.pop("real"), "predictions": paths, "celltype_col": "line"}


def small_study(work, n_methods):
    """28 embedding files of 1,500 cells × 50, and 3 models × 3 contexts with the ceiling."""
    methods = {}
    for method, dataset in product(range(n_methods), range(28 // n_methods)):
        if not (path := work / "small_study" / f"method{method}_tissue{dataset}.h5ad").exists():
            write_h5ad(path, simulate_atlas(1500, 50, 10, noise=1 + method / 20, seed=dataset))
        methods.setdefault(f"method{method}", {"files": {}})["files"][f"tissue{dataset}"] = str(path)
    perturbation = {"ceiling": True, "datasets": {"lines": screens_in_lines(work)}}
    return {"embedding": {"methods": methods, "batch_key": "batch"}, "perturbation": perturbation}


def small_studies(work):
    peers.install("0.1.0")
    program = "import cellgauge; cellgauge.run_study('config.yaml').save('results')"
    ways = {
        "0.1.0": old_snakemake,
        "Snakemake": snakemake,
        "cellgauge study": lambda *_: [BIN / "cellgauge", "study", "config.yaml", "--cores", CORES],
        "run_study": lambda *_: [sys.executable, "-c", program],
    }

    def run_afresh(way, config):
        snakemake(config, run := fresh(work))
        return measure(way(config, run), run)

    warm_up = small_study(work, 28)
    warm_up["embedding"]["methods"] = {"one": warm_up["embedding"]["methods"]["method0"]}
    for way in (old_snakemake, snakemake):
        run_afresh(way, warm_up)
    print_header("a small study", *ways)
    for n_methods in (7, 28):
        config, measured, written = small_study(work, n_methods), [], []
        for way in ways.values():
            measured.append(median_of_three(partial(run_afresh, way, config)))
            written.append(tables_in(work / "run/results").keys())
        assert all(names >= written[0] for names in written)
        old, *ours = measured
        cells = [f"{one.seconds:.1f} s (**{old.seconds / one.seconds:.1f}×**), {one.peak_gb:.1f} GB" for one in ours]
        print_row(f"{n_methods} methods × {28 // n_methods} data set(s)", f"{old.seconds:.0f} s", *cells)


def reference(work):
    output = measure([sys.executable, "-c", IN_A_LOOP, *Screens().make(work)], work).output
    evaluator, kept = map(float, output.split("\nseconds")[1].split()[:2])
    print_header("workload", "a fresh evaluator", "`Reference`")
    title = "one more prediction, a tenth of the screen, `full`"
    print_row(title, f"{evaluator:.1f} s", f"{kept:.2f} s (**{evaluator / kept:.1f}×**)")


def planning(work):
    peers.install("0.1.0")
    (source,), methods = Atlases((1500,), 50).make(work).iterdir(), {}
    for method in range(20):
        (folder := Path(work, "many", f"method{method}")).mkdir(parents=True, exist_ok=True)
        methods[folder.name] = str(folder)
        for dataset in range(100):
            if not (link := folder / f"tissue{dataset}.h5ad").exists():
                os.link(source, link)
    config = {"embedding": {"methods": methods, "batch_key": "batch"}}
    run = fresh(work)
    old, ours = (measure(way(config, run, "-n"), run).seconds for way in (old_snakemake, snakemake))
    print_header("workload", "0.1.0", "Snakemake")
    print_row("a dry run of 2,000 files, with their check", f"{old:.1f} s", f"{ours:.1f} s (**{old / ours:.1f}×**)")


def cost_of_the_answer(work):
    """The default target with three methods, beside the metric tables alone."""
    (atlas,) = Atlases((20_000,), 512).make(work).iterdir()
    real, prediction = map(str, Screens().make(work))
    names = ("a", "b", "c")
    embedding = {"methods": {name: str(atlas) for name in names}, "batch_key": "batch"}
    screens = {"datasets": {"screen": {"real": real, "predictions": dict.fromkeys(names, prediction)}}}
    print_header("three methods on", "the metric tables", "the default target")
    for title, section, whole, tables in (
        ("20,000 × 512", "embedding", embedding, embedding),
        ("the screen, `full`", "perturbation", screens, screens | {"baseline": False}),
    ):
        alone = measure(snakemake({section: tables}, run := fresh(work), section), run).seconds
        answer = measure(snakemake({section: whole}, run := fresh(work)), run).seconds
        print_row(title, f"{alone:.1f} s", f"{answer:.1f} s (**{answer / alone:.2f}×**)")


def tenfold(work):
    """The default target on a study, and on one with ten times its methods, data sets or models."""
    atlases = sorted(map(str, Atlases((1500,) * 40, 50, 10).make(work).iterdir()))
    real, prediction = map(str, Screens(50, 60, 600, 2000).make(work))

    def embeddings(n_methods, n_datasets):
        files = {f"tissue{i}": path for i, path in enumerate(atlases[:n_datasets])}
        methods = {f"method{i}": {"files": files} for i in range(n_methods)}
        return {"embedding": {"methods": methods, "batch_key": "batch"}}

    def screen(n_models):
        predictions = {f"model{i}": prediction for i in range(n_models)}
        return {"perturbation": {"datasets": {"screen": {"real": real, "predictions": predictions}}}}

    print_header("the default target", "as it is", "ten times as many")
    for title, *configs in (
        ("4 methods, on 4 data sets", embeddings(4, 4), embeddings(40, 4)),
        ("4 data sets, with 4 methods", embeddings(4, 4), embeddings(4, 40)),
        ("4 models", screen(4), screen(40)),
    ):
        runs = (measure(snakemake(config, run := fresh(work)), run) for config in configs)
        print_row(title, *(f"{one.seconds:.1f} s, {one.peak_gb:.1f} GB" for one in runs))


BENCHMARKER = """
import anndata, sys
from scib_metrics.benchmark import Benchmarker
adata = anndata.read_h5ad(sys.argv[1])
keys, n_jobs = list(adata.obsm), int(sys.argv[2])
table = Benchmarker(adata, "batch", "cell_type", keys, pre_integrated_embedding_obsm_key=keys[0], n_jobs=n_jobs)
table.benchmark()
table.get_results().to_csv("scib.csv")
"""


def scib_table(work):
    if not (path := work / "eight_embeddings.h5ad").exists():
        methods = {f"X_{i}": simulate_atlas(10_000, 30, batch_shift=0.7 - i / 10, noise=1 + i / 10) for i in range(8)}
        write_h5ad(path, anndata.AnnData(obs=methods["X_0"].obs, obsm={key: own.X for key, own in methods.items()}))
    flags = ["--batch-key", "batch", "--reference", "X_0", "--metrics", "scib"]
    ours = [measure([BIN / "cellgauge", "compare", path, *flags], fresh(work)) for _ in range(2)][-1]
    peer = measure([sys.executable, "-c", BENCHMARKER, path, CORES], fresh(work))
    print_header("workload", "`Benchmarker`", "`cellgauge compare`")
    print_row(
        "the scIB table, 8 embeddings of 10,000 × 30",
        f"{peer.seconds:.0f} s, {peer.peak_gb:.1f} GB",
        f"{ours.seconds:.1f} s (**{peer.seconds / ours.seconds:.1f}×**), {ours.peak_gb:.1f} GB",
    )
