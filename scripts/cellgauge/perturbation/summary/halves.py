"""Two disjoint halves of the real cells, which the ceiling and the challenge's replicate compare."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from typing import NamedTuple

import numpy as np

from cellgauge.inputs.labels import Labels
from cellgauge.inputs.screen import Screen
from cellgauge.kernels.group_sums import group_sizes
from cellgauge.perturbation.checks import require_halves
from cellgauge.perturbation.needs import BYTES_PER_PASS, summary_bytes
from cellgauge.perturbation.settings import HalvesSettings, SummarySettings
from cellgauge.perturbation.summary.cells import Sample, real_cells
from cellgauge.perturbation.summary.record import Summary
from cellgauge.perturbation.summary.values import summarise_parts

#: How many cells are tried as the one to change places with a cell that was dealt to its own perturbation.
SWAP_TRIES = 64


class Halves(NamedTuple):
    """The half that plays the real data, and the half that plays the prediction."""

    first: Summary
    second: Summary
    #: The second half, in which each perturbation has cells of the others in place of its own.
    shuffled: Summary | None = None

    def save(self, paths: Mapping[str, str]) -> None:
        """Write each half to the path of its name."""
        for name, path in paths.items():
            getattr(self, name).save({name: path})

    @staticmethod
    def load(paths: Mapping[str, str]) -> Halves:
        """Read what the metrics use of the halves."""
        return Halves(**{name: Summary.load({name: path}) for name, path in paths.items()})

    @staticmethod
    def load_profiles(paths: Mapping[str, str]) -> Halves:
        """Read the two halves, without their differential expression."""
        return Halves(*(Summary.load_profiles({name: paths[name]}) for name in ("first", "second")))


def summarise_halves(real: Screen, settings: HalvesSettings) -> Halves:
    """Split the real cells once, for the ceiling, the calibration and the contexts' specificity."""
    (halves,) = summarise_splits(real_cells(real, settings), settings, [settings.ceiling_seed], settings.with_shuffled)
    return halves


def summarise_splits(
    sample: Sample, settings: SummarySettings, seeds: Sequence[int], with_shuffled: bool = False
) -> Iterator[Halves]:
    """Split each group of cells in two, once for each seed, and yield the summaries of the halves.

    Perturbations of one cell are dropped, and named in the notes. As many splits as fit in memory share one pass.
    """
    sizes = group_sizes(sample.groups)
    require_halves(sizes, sample.name)
    kept = [name for name, size in zip(sample.perturbations, sizes, strict=False) if size >= 2]
    sample = replace(
        sample, notes=sample.notes | {"dropped_perturbations": sorted(set(sample.perturbations) - set(kept))}
    )
    members = Labels(sample.groups, [*sample.perturbations, ""]).members()
    places = np.cumsum(sizes >= 2) - 1
    strata = sample.layers["values"].strata if "values" in sample.layers else None
    n_each = 2 + with_shuffled

    def split(seed: int) -> list[np.ndarray]:
        rng = np.random.default_rng(seed)
        halves = np.full((2, len(sample.groups)), -1, np.int32)
        for group in sample.category_order:
            cells = rng.permutation(members[group])
            half = sizes[group] // 2
            if strata is not None and half:  # dealt out in turn, so that both halves have controls in every stratum
                cells = cells[np.argsort(strata[cells], kind="stable")]
                cells, half = np.append(cells[::2], cells[1::2]), len(cells) - half
            halves[0, cells[:half]] = halves[1, cells[half : 2 * half]] = places[group]
        return [*halves, *([_shuffled(halves[1], rng)] if with_shuffled else [])]

    at_once = max(1, BYTES_PER_PASS // max(1, n_each * summary_bytes(len(kept), len(sample.genes), settings.needs)))
    for start in range(0, len(seeds), at_once):
        groupings = [half for seed in seeds[start : start + at_once] for half in split(seed)]
        summaries = summarise_parts(sample, settings, kept, groupings)
        yield from (Halves(*parts) for parts in batched(summaries, n_each, strict=True))


def _shuffled(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Deal the perturbed cells out again, so that each perturbation has as many as before, from the others.

    One that has over half of all the cells keeps some of its own, as there are too few others.
    """
    perturbed = np.flatnonzero((groups >= 0) & (groups < groups.max()))
    own = groups[perturbed]
    dealt = rng.permutation(own)
    for cell in np.flatnonzero(dealt == own):
        partners = rng.integers(len(own), size=SWAP_TRIES)
        for partner in partners[(own[partners] != dealt[cell]) & (dealt[partners] != own[cell])][:1]:
            dealt[[cell, partner]] = dealt[[partner, cell]]
    shuffled = groups.copy()
    shuffled[perturbed] = dealt
    return shuffled
