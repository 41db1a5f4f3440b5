"""Every GPU comparison and timing. From tests/: `python -m speed.gpu`. It needs CuPy; RAPIDS is optional."""

import argparse
import importlib.util
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np

from cellgauge.demo.simulate import SimulatedScreen, simulate_atlas
from cellgauge.embedding.distance_pass import find_neighbours
from cellgauge.embedding.settings import NeighbourSettings
from cellgauge.kernels import gpu
from cellgauge.kernels.threads import thread_map, use_threads
from cellgauge.perturbation.summary.cells import real_cells
from cellgauge.perturbation.summary.values import summarise as summarise_screen
from speed.inputs import Atlases
from speed.measure import CORES, measure, print_header, print_row
from speed.workloads import snakemake
from support import embedding_file, scaled_screen

EMBEDDINGS = [(2000, 512), (11_600, 512), (50_000, 512), (200_000, 50), (500_000, 512), (1_000_000, 50)]
#: Sixteen draws of each make a screen: the benchmark's, and one context of the 2026 challenge.
SCREENS = [SimulatedScreen(100, 12, 300, 8000), SimulatedScreen(300, 25, 1150, 18_533)]
STAGES = {"energy distances": "energy", "DE": "de", "DE of vcc2026, in float64": "count_de"}
HEADER = (f"{CORES} cores", "GPU", "GPU, first call", "GPU memory", "largest difference")


def timed(work, device):
    """The result, the seconds, and what CuPy's pool took from the GPU."""
    pool = gpu.gpu_library("cupy").get_default_memory_pool()
    pool.free_all_blocks()
    start = time.perf_counter()
    result = work(device)
    return result, time.perf_counter() - start, f"{pool.total_bytes() / 1e9:.1f} GB"


def compare(title, work, difference, on_cpu=True):
    first_seconds = timed(work, "gpu")[1]  # CuPy compiles some kernels anew for a new size
    found, seconds, memory = timed(work, "gpu")
    expected, cpu_seconds, _ = timed(work, "cpu") if on_cpu else (None, None, None)
    cpu, gap = (f"{cpu_seconds:.2f} s", f"{difference(found, expected):.0e}") if on_cpu else ("", "")
    print_row(title, cpu, f"{seconds:.2f} s", f"{first_seconds:.2f} s", memory, gap)


def embeddings(most_cpu_cells):
    def difference(found, expected):
        np.testing.assert_array_equal(found.rows, expected.rows)
        return np.abs(found.silhouette - expected.silhouette).max()

    for device in ("cpu", "gpu"):  # compiles the kernels
        find_neighbours(embedding_file(simulate_atlas(9000, 8)), NeighbourSettings(90, device))
    print_header("neighbours and silhouette", *HEADER)
    for cells, dims in EMBEDDINGS:
        file = embedding_file(simulate_atlas(cells, dims))
        assert file.x.size  # read before the clock starts
        compare(
            f"{cells:,} × {dims}",
            lambda on, file=file: find_neighbours(file, NeighbourSettings(90, on)),
            difference,
            cells <= most_cpu_cells,
        )


def screens(_):
    def difference(found, expected):
        if found.energy is not None:
            return np.abs(found.energy / expected.energy - 1).max()
        found, expected = (own.de or own.count_de for own in (found, expected))
        np.testing.assert_array_equal(found.statistic, expected.statistic)
        return np.abs(found.p_value - expected.p_value).max()

    def stages(screen):
        for title, need in STAGES.items():
            if need == "energy" or importlib.util.find_spec("rapids_singlecell"):
                scaled, settings = scaled_screen(screen, [need] if need == "count_de" else ["means", need])
                by_device = {"cpu": settings, "gpu": replace(settings, on_gpu=[need])}
                sample = real_cells(scaled, settings)
                yield title, lambda on, chosen=by_device, cells=sample: summarise_screen(cells, chosen[on])

    for _, work in stages(SimulatedScreen(4, 30, 100, 50).anndata()):  # compiles the kernels
        work("cpu"), work("gpu")
    print_header("a screen's summary", *HEADER)
    for part in SCREENS:
        draws = thread_map(lambda draw, part=part: replace(part, draw=draw).anndata(), range(16))
        screen = anndata.concat(draws, index_unique="-")
        del draws
        for title, work in stages(screen):
            compare(f"{title}, {screen.n_obs:,} × {screen.n_vars:,}", work, difference)


def through_snakemake(_):
    print_header("neighbours and silhouette, from a file through Snakemake", "GPU", "host memory")
    for cells in (2000, 500_000):
        with tempfile.TemporaryDirectory() as work:
            config = {"device": "gpu", "embedding": {"methods": {"m": str(Atlases((cells,), 512).make(work))}}}
            run = measure(snakemake(config, work, "results/records/neighbours_gpu/m/tissue0.json"), work)
        print_row(f"{cells:,} × 512", f"{run.seconds:.1f} s", f"{run.peak_gb:.1f} GB")


def comparisons(_):
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-n0", "-m", "gpu", "kernels/test_gpu.py"],
        cwd=Path(__file__).parents[1],
        check=True,
    )


def main():
    parts = {part.__name__: part for part in (comparisons, embeddings, screens, through_snakemake)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--most-cpu-cells", type=int, default=200_000, help="larger embeddings run on the GPU alone")
    args = parser.parse_args()
    with gpu.claim(gpu.CUPY):  # without a GPU the comparisons would only be skipped
        print(gpu.gpu_library("cupy").cuda.runtime.getDeviceProperties(0)["name"].decode(), flush=True)
    with use_threads(CORES):
        for part in args.parts:
            parts[part](args.most_cpu_cells)


if __name__ == "__main__":
    main()
