"""What each perturbation stage costs, from the size of one context and its settings."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from cellgauge.cost import COMPILED, FLOPS, MB, PLAIN, Cost
from cellgauge.inputs.screen import Screen
from cellgauge.kernels.spool import MEMORY_BYTES as SPOOL_BYTES
from cellgauge.perturbation.needs import BYTES_PER_PASS, rearranged_bytes, summary_bytes
from cellgauge.perturbation.profiles import needs_of
from cellgauge.perturbation.settings import CompareSettings, HalvesSettings, SummarySettings


@dataclass(frozen=True)
class ScreenSize:
    """What a file's metadata says of the work on one context of it."""

    cells: int
    controls: int
    perturbations: int
    genes: int
    values: int
    #: The stored values of all contexts, through which each context may have to be read.
    file_values: int
    bytes_per_value: int = 8
    #: Compressed or CSC: the file is unpacked once, and kept.
    unpacked: bool = False

    @staticmethod
    def of(screen: Screen, context: str | None) -> ScreenSize:
        """The size of one context, or with None of the whole file."""
        groups, matrix = screen.groups(context), screen.matrix
        return ScreenSize(
            cells=len(groups.rows),
            controls=int((groups.codes == len(groups.perturbations)).sum()),
            perturbations=len(groups.perturbations),
            genes=matrix.shape[1],
            values=matrix.stored_values * len(groups.rows) // matrix.shape[0],
            file_values=matrix.stored_values,
            bytes_per_value=4 + np.dtype(matrix.dtype).itemsize,
            unpacked=matrix.compressed or matrix.layout == "csc",
        )

    def with_controls_of(self, real: ScreenSize) -> ScreenSize:
        """The size of a prediction whose stage reads the real controls too."""
        values, file_values = (
            self.values + real.values * real.controls // real.cells,
            self.file_values + real.file_values,
        )
        return replace(self, controls=real.controls, values=values, file_values=file_values)


def find_scale(size: ScreenSize, _: object) -> Cost:
    """One pass over the whole file."""
    return Cost(size.file_values / 1e7, COMPILED + _unpacked(size) + _block(size) + 200 * size.cells, _block(size), 3)


def summary(size: ScreenSize, settings: SummarySettings) -> Cost:
    """One pass, with the sort and the distances that the needs call for."""
    return _summaries(size, settings.needs, 1)


def baseline(size: ScreenSize, settings: SummarySettings) -> Cost:
    """As a summary of the real file. The published baseline has no zeros."""
    return summary(replace(size, values=size.cells * size.genes) if settings.as_published else size, settings)


def halves(size: ScreenSize, settings: HalvesSettings) -> Cost:
    """Two or three summaries from one pass."""
    return _summaries(size, settings.needs, 2 + settings.with_shuffled)


def replicate(size: ScreenSize, settings: SummarySettings) -> Cost:
    """Five pairs of halves."""
    return _summaries(size, settings.needs, 10)


def compare(size: ScreenSize, settings: CompareSettings) -> Cost:
    """Two summaries in memory, and the distances between all pairs of perturbations."""
    seconds = size.perturbations * size.genes * (size.perturbations / 5e8 + 2e-6)
    n_bytes = COMPILED + 1.5 * summary_bytes(size.perturbations, size.genes, needs_of(settings.metrics))
    return Cost(seconds, n_bytes, 16 * MB)


def calibration(size: ScreenSize, settings: CompareSettings) -> Cost:
    """Two comparisons, with the real summary and three halves in memory."""
    cost = compare(size, settings)
    return replace(cost, seconds=2 * cost.seconds, n_bytes=2 * cost.n_bytes - COMPILED + _profiles_bytes(size))


def profiles(size: ScreenSize, _: object) -> Cost:
    """Arithmetic on a few arrays of perturbations × genes, beside two summaries with their tests."""
    seconds = size.perturbations * size.genes * (size.perturbations / 2e9 + 2e-7)
    return Cost(seconds, COMPILED + _profiles_bytes(size), 16 * MB)


def de_table(size: ScreenSize, _: object) -> Cost:
    """A whole summary in memory, written in parts."""
    entries = size.perturbations * size.genes
    return Cost(entries / 2e5, PLAIN + 64 * entries, seconds_per_thread=math.inf)


def submission(size: ScreenSize, _: object) -> Cost:
    """The file is written again, and compressed."""
    return Cost(size.file_values / 2e6, COMPILED + 200 * MB + _unpacked(size), 100 * MB, seconds_per_thread=60)


def _summaries(size: ScreenSize, needs: Collection[str], n_summaries: int) -> Cost:
    energy, one = "energy" in needs, summary_bytes(size.perturbations, size.genes, needs)
    summaries = min(n_summaries * one, max(BYTES_PER_PASS, 3 * one))
    tile = 4 * min(size.genes * 1024, 2**24) * energy
    n_bytes: float = COMPILED + _unpacked(size) + rearranged_bytes(size.values, needs, size.bytes_per_value) + summaries
    n_bytes += _block(size) + tile * (1 + min(4, size.controls / 1024)) + 200 * size.cells
    seconds = (size.file_values + 4 * size.values * n_summaries) / 1e7
    seconds += 2 * size.cells * size.genes * size.controls / FLOPS * energy
    return Cost(seconds, n_bytes, _block(size) + tile, seconds_per_thread=3)


def _profiles_bytes(size: ScreenSize) -> int:
    return 200 * size.perturbations * size.genes


def _block(size: ScreenSize) -> int:
    return 40 * min(size.file_values, max(2**21, size.file_values // 512), 2**24)


def _unpacked(size: ScreenSize) -> int:
    return min(size.file_values * size.bytes_per_value * size.unpacked, SPOOL_BYTES)
