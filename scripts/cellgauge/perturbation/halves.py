"""Two disjoint halves of the real cells, which the ceiling and the challenge's replicate compare."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cellgauge.inputs.labels import Labels
from cellgauge.kernels.group_sums import group_sizes
from cellgauge.perturbation.cells import Sample
from cellgauge.perturbation.checks import require_halves
from cellgauge.perturbation.footprint import BYTES_PER_PASS, summary_bytes
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.summarise import summarise_parts
from cellgauge.perturbation.summary import Summary


def summarise_halves(
    sample: Sample, settings: ScreenSettings, seeds: Sequence[int]
) -> Iterator[tuple[Summary, Summary]]:
    """For each seed, the half that plays the real data and the half that plays the prediction."""
    sizes = group_sizes(sample.groups)
    require_halves(sizes, sample.name)
    kept = [name for name, size in zip(sample.perturbations, sizes, strict=False) if size >= 2]
    sample = replace(
        sample, notes=sample.notes | {"dropped_perturbations": sorted(set(sample.perturbations) - set(kept))}
    )
    members = Labels(sample.groups, [*sample.perturbations, ""]).members()
    places = np.cumsum(sizes >= 2) - 1

    def split(seed: int) -> list[np.ndarray]:
        rng, halves = np.random.default_rng(seed), np.full((2, len(sample.groups)), -1, np.int32)
        for group in sample.category_order:
            cells, half = rng.permutation(members[group]), sizes[group] // 2
            halves[0, cells[:half]] = halves[1, cells[half : 2 * half]] = places[group]
        return list(halves)

    at_once = max(1, BYTES_PER_PASS // max(1, 2 * summary_bytes(len(kept), len(sample.genes), settings.needs)))
    for start in range(0, len(seeds), at_once):
        groupings = [half for seed in seeds[start : start + at_once] for half in split(seed)]
        summaries = summarise_parts(sample, settings, kept, groupings)
        yield from zip(summaries[::2], summaries[1::2], strict=True)
