"""Time cellgauge beside its peers, and print Markdown tables. From tests/: `python -m speed.benchmark --help`."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path

import peers
from speed import formats, memory, stages, studies
from speed.inputs import RealFiles, Screens
from speed.measure import CORES, fresh, measure, median_of_three, print_header, print_row
from speed.workloads import SUITES, WARM_UPS

INTERFACES = ("Snakemake", "command", "Python")
DE_IN_MEMORY = """
import anndata, sys, time, {library}
adata = anndata.read_h5ad(sys.argv[1])
seconds = []
for cells in (adata[:2000].copy(), adata, adata, adata):  # the first call compiles or loads the code
    start = time.perf_counter()
    {call}
    seconds.append(time.perf_counter() - start)
print("\\nseconds", sorted(seconds[1:])[1])
"""
DE_CALLS = {
    "illico": f"illico.asymptotic_wilcoxon(cells, True, 'target_gene', 'non-targeting', n_threads={CORES})",
    "cellgauge": "cellgauge.differential_expression(cells)",
}


def time_ours(workload, files, work, interface, **environment):
    run = fresh(work)
    command = workload.ours(files, run).get(interface)
    return command and measure(command, run, **environment)


def time_theirs(workload, files, work):
    return measure(workload.theirs(files, run := fresh(work)), run)


def compare(workloads, work, with_peers, interfaces):
    print_header("workload", "peer", *interfaces)
    for workload in workloads:
        files = workload.files.make(work)
        for path in files if isinstance(files, list) else files.iterdir():
            with open(path, "rb") as file:  # so that neither side pays for the disk
                while file.read(2**24):
                    pass
        peer = median_of_three(partial(time_theirs, workload, files, work)) if with_peers and workload.peer else None
        cells = []
        for interface in interfaces:
            own = median_of_three(partial(time_ours, workload, files, work, interface))
            ratio = f" (**{peer.seconds / own.seconds:.1f}×**)" if peer and own else ""
            cells.append(f"{own.seconds:.1f} s{ratio}, {own.peak_gb:.1f} GB" if own else "")
        print_row(
            workload.title, f"{workload.peer} {peer.seconds:.0f} s, {peer.peak_gb:.1f} GB" if peer else "", *cells
        )


def differential_expression(work):
    path, seconds = Screens().make(work)[0], {}
    peers.install("illico")
    for library, python in (("illico", peers.program("illico", "python")), ("cellgauge", sys.executable)):
        output = measure(
            [python, "-c", DE_IN_MEMORY.format(library=library, call=DE_CALLS[library]), path], work
        ).output
        seconds[library] = float(output.split("\nseconds")[1].split()[0])
    print_header("workload", "peer", "Python")
    ours = f"{seconds['cellgauge']:.2f} s (**{seconds['illico'] / seconds['cellgauge']:.1f}×**)"
    print_row("DE of one file, in memory", f"illico {seconds['illico']:.1f} s", ours)


def cold_start(work):
    print_header("workload", "Snakemake, with nothing compiled")
    for workload in (SUITES["main"]["atlas"], SUITES["main"]["full"]):
        cache = str(work / "run" / "compiled")
        print_row(
            workload.title,
            f"{time_ours(workload, workload.files.make(work), work, 'Snakemake', NUMBA_CACHE_DIR=cache).seconds:.1f} s",
        )


def main():
    extras = {"de": differential_expression, "cold": cold_start, "stages": stages.report, "memory": memory.report}
    extras |= {"study": studies.small_studies, "reference": studies.reference, "planning": studies.planning}
    extras |= {"answer": studies.cost_of_the_answer, "scib": studies.scib_table, "tenfold": studies.tenfold}
    extras |= {"formats": formats.containers, "submission": formats.submission}
    single = {name: workload for suite in SUITES.values() for name, workload in suite.items()}
    parser = argparse.ArgumentParser(description="Time cellgauge beside its peers.")
    parser.add_argument("parts", nargs="*", default=["main", "de", "cold"], help=", ".join([*SUITES, *extras, *single]))
    parser.add_argument(
        "--work", type=Path, default=Path(__file__).parents[2] / "results/speed", help="keeps the inputs"
    )
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    args = parser.parse_args()
    work = args.work.absolute()
    work.mkdir(parents=True, exist_ok=True)
    chosen = {
        part: list(SUITES[part].values()) if part in SUITES else [single[part]]
        for part in args.parts
        if part not in extras
    }
    wanted = set() if args.no_peers else {workload.peer for own in chosen.values() for workload in own} - {None}
    for peer in wanted:
        peers.install(peer)
    for workload in WARM_UPS:
        time_ours(workload, workload.files.make(work), work, "command")
        if workload.peer in wanted:
            time_theirs(workload, workload.files.make(work), work)
    for part in args.parts:
        if part in extras:
            extras[part](work)
            continue
        workloads = [
            own for own in chosen[part] if "CELLGAUGE_TEST_DATA" in os.environ or not isinstance(own.files, RealFiles)
        ]
        compare(workloads, work, not args.no_peers, args.through)


if __name__ == "__main__":
    main()
