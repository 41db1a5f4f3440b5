"""Threads, memory and run time of each stage, from its input's shape and stored values.

The memory figures are checked against measured peaks by tests/speed/memory.py. Times allow for a core
some ten times slower than today's, as a job that is cut off costs more than one that waits.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

from cellgauge.embedding.neighbourhoods import summary_bytes as distance_pass_bytes
from cellgauge.kernels.spool import MEMORY_BYTES as SPOOL_BYTES
from cellgauge.perturbation.footprint import BYTES_PER_PASS, rearranged_bytes, summary_bytes

MOST_THREADS = 16
MB = 2**20
#: Python with NumPy and h5py; with numba, while it compiles; with scanpy or JAX; with CUDA's libraries.
PLAIN, COMPILED, HEAVY, CUDA = 150 * MB, 330 * MB, 900 * MB, 4000 * MB
FLOPS = 5e9


@dataclass(frozen=True)
class Cost:
    #: Work for one core, and memory on one thread and for each further one.
    seconds: float
    n_bytes: float
    bytes_per_thread: float = 0
    #: The work that makes another thread worth having. Small jobs run side by side instead. Infinite: one thread.
    seconds_per_thread: float = 10

    def threads(self, attempt: int = 1) -> int:
        if math.isinf(self.seconds_per_thread):
            return 1
        return min(MOST_THREADS, max(1, int(self.seconds / self.seconds_per_thread)) * attempt)

    def mem_mb(self, threads: int, attempt: int = 1, gpu: bool = False) -> int:
        needed = 1.15 * (self.n_bytes + (threads - 1) * self.bytes_per_thread) + gpu * CUDA
        return math.ceil(needed / MB) * 2 ** (attempt - 1)

    def minutes(self, threads: int, attempt: int = 1) -> int:
        return math.ceil(5 + self.seconds / threads / 60) * 2 ** (attempt - 1)


SMALL = Cost(10, PLAIN)
PAGE = Cost(60, HEAVY, seconds_per_thread=math.inf)


@dataclass(frozen=True)
class EmbeddingSize:
    cells: int
    dims: int
    labels: int
    largest_label: int
    n_bytes: int


@dataclass(frozen=True)
class ScreenSize:
    """Of one context, but for `file_values`."""

    cells: int
    controls: int
    perturbations: int
    genes: int
    values: int
    file_values: int
    bytes_per_value: int = 8
    #: Compressed or CSC: the file is unpacked once, and kept.
    unpacked: bool = False


def neighbours(size: EmbeddingSize, k: int) -> Cost:
    n_bytes = COMPILED + size.n_bytes + distance_pass_bytes(size.cells, size.dims, size.labels, k)
    return Cost(size.cells**2 * (size.dims + 60) / FLOPS, n_bytes, 8 * MB + 8192 * size.dims, seconds_per_thread=3)


def leiden_scan(size: EmbeddingSize, k: int, seeds: int) -> Cost:
    graph = 220 * size.cells * k
    return Cost(size.cells * seeds * k / 7500, PLAIN + size.cells * (800 + 150 * seeds) + graph, 20 * MB + graph / 2)


def kmeans(size: EmbeddingSize) -> Cost:
    return Cost(
        size.cells * size.dims * size.labels * 1000 / FLOPS, 2 * PLAIN + size.n_bytes + 24 * size.cells * size.dims
    )


def bio_metrics(size: EmbeddingSize, seeds: int) -> Cost:
    return Cost(
        size.cells * seeds / 2000, 1.9 * PLAIN + size.n_bytes + size.cells * (1200 + 60 * seeds), seconds_per_thread=20
    )


def batch_metrics(size: EmbeddingSize) -> Cost:
    label = size.largest_label * (7000 + 12 * size.dims)
    seconds = size.cells / 500 + size.cells * size.largest_label * (size.dims + 200) / FLOPS
    return Cost(seconds, COMPILED + size.n_bytes + 4000 * size.cells + label, 20 * MB + 2000 * size.largest_label, 25)


def further_metrics(size: EmbeddingSize) -> Cost:
    return Cost(
        60 + 4 * size.cells**2 * size.dims / FLOPS, HEAVY + 8 * size.n_bytes + 8192 * size.cells, seconds_per_thread=120
    )


def picture(size: EmbeddingSize) -> Cost:
    return Cost(120, HEAVY + size.n_bytes, seconds_per_thread=math.inf)


def pca_reference(stored_values: int) -> Cost:
    return Cost(60 + stored_values / 1e6, HEAVY + 28 * stored_values, seconds_per_thread=math.inf)


def judge_scale(size: ScreenSize) -> Cost:
    return Cost(size.file_values / 1e7, COMPILED + _unpacked(size) + _block(size) + 200 * size.cells, _block(size), 3)


def _block(size: ScreenSize) -> int:
    return 40 * min(size.file_values, max(2**21, size.file_values // 512), 2**24)


def summarise(size: ScreenSize, needs: Collection[str], n_summaries: int = 1) -> Cost:
    energy, one = "energy" in needs, summary_bytes(size.perturbations, size.genes, needs)
    summaries = min(n_summaries * one, max(BYTES_PER_PASS, 2 * one))
    block = _block(size)
    tile = 4 * min(size.genes * 1024, 2**24) * energy
    n_bytes: float = COMPILED + _unpacked(size) + rearranged_bytes(size.values, needs, size.bytes_per_value) + summaries
    n_bytes += block + tile * (1 + min(4, size.controls / 1024)) + 200 * size.cells
    seconds = (size.file_values + 4 * size.values * n_summaries) / 1e7
    seconds += 2 * size.cells * size.genes * size.controls / FLOPS * energy
    return Cost(seconds, n_bytes, block + tile, seconds_per_thread=3)


def _unpacked(size: ScreenSize) -> int:
    return min(size.file_values * size.bytes_per_value * size.unpacked, SPOOL_BYTES)


def compare(size: ScreenSize, needs: Collection[str]) -> Cost:
    seconds = size.perturbations * size.genes * (size.perturbations / 5e8 + 2e-6)
    return Cost(seconds, COMPILED + 1.5 * summary_bytes(size.perturbations, size.genes, needs), 16 * MB)


def de_table(size: ScreenSize) -> Cost:
    entries = size.perturbations * size.genes
    return Cost(entries / 2e5, PLAIN + 64 * entries, seconds_per_thread=math.inf)


def prep(size: ScreenSize) -> Cost:
    return Cost(size.file_values / 2e6, COMPILED + 200 * MB + _unpacked(size), 100 * MB, seconds_per_thread=60)
