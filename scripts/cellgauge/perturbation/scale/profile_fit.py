"""Whether two files' logged values are on one scale, where their totals cannot tell.

A model's cells share no total, and the total of a mean or a smoothed cell is lower than a cell's. So one file's cells
are put on other scales, and their mean profile on each is compared with the other file's, gene by gene. The files are
on different scales if one of those explains the profile far better than the same scale does, even with a model's bias.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cellgauge.inputs.log_base import LOG_BASES
from cellgauge.inputs.scale import LARGEST_LOGGED
from cellgauge.kernels.blocks import Block, RowBlocks
from cellgauge.kernels.group_sums import Batch, group_sizes
from cellgauge.kernels.statistics import pearson
from cellgauge.kernels.threads import thread_map

#: Highly expressed genes show another total best, and the others another base of the logarithm.
HIGHEST_GENES, OTHER_GENES = 64, 128
BINS_PER_UNIT = 32
#: The value at each bin.
VALUES = np.arange(LARGEST_LOGGED * BINS_PER_UNIT + 2) / BINS_PER_UNIT
#: A model on the right scale may still be too high or too low, by this share and by this much.
SLOPE_BIAS, OFFSET_BIAS = 0.12, 0.12
#: Noise that is cut off at 0 lifts the zeros, by up to this.
LIFTED_ZEROS = 0.5
#: A factor beyond this is told from bias more readily.
FAR = 1.3
#: Factors within this share of each other are alike.
ALIKE = 0.06
#: Profiles this close, as a root mean square, are equal.
ROUNDING = 3e-4


class Levels:
    """The distribution of each of a few genes: over the perturbations, each counting alike, and over the controls."""

    def __init__(self, groups: np.ndarray, n_perturbations: int, expression: np.ndarray) -> None:
        """The genes are chosen by `expression`, which has a value for each, and is the same for every file."""
        ranked = np.argsort(-expression, kind="stable")
        places = np.append(np.arange(HIGHEST_GENES), np.linspace(HIGHEST_GENES, len(ranked) - 1, OTHER_GENES))
        self._genes = np.unique(ranked[np.minimum(places.astype(int), len(ranked) - 1)])
        self._n_genes = len(ranked)
        self._controls = groups == n_perturbations
        self._weights = 1 / group_sizes(groups)[groups] / np.where(self._controls, 1, n_perturbations)
        #: 2 × genes × bins: the perturbed cells, then the controls. Zeros are left out. A value is split between
        #: its two bins, which keeps the mean exact.
        self.shares = np.zeros((2, len(self._genes), len(VALUES)))

    def add(self, batch: Batch) -> None:
        """Add a batch of cells to `shares`."""
        for shares in thread_map(self._of_block, batch):
            self.shares += shares

    def _of_block(self, item: tuple[slice, Block]) -> np.ndarray:
        span, block = item
        indptr, genes, data = RowBlocks(self._n_genes, [span], lambda _: block).take_columns(self._genes).load(0)
        cells = np.repeat(np.arange(span.start, span.stop), np.diff(indptr))
        bins, beyond = np.divmod(np.clip(data, 0, LARGEST_LOGGED).astype(np.float64) * BINS_PER_UNIT, 1)
        places = (self._controls[cells] * len(self._genes) + genes) * len(VALUES) + bins.astype(int)
        upper = self._weights[cells] * beyond
        shares = np.bincount(places, self._weights[cells] - upper, self.shares.size)
        return (shares + np.bincount(places + 1, upper, self.shares.size)).reshape(self.shares.shape)


@dataclass(frozen=True)
class OtherScale:
    """How a file's values follow from the reference's."""

    #: The `input_type` that would state them, or None if they were read as what they are.
    input_type: str | None
    #: Its total over the reference's, and that factor's relative uncertainty.
    factor: float
    uncertainty: float

    @property
    def far(self) -> bool:
        """Whether the values are of another kind, or their total is off by a factor of `FAR` or more."""
        return bool(self.input_type) or not 1 / FAR < self.factor < FAR


def find_other_scale(shares: np.ndarray, reference: np.ndarray, base: float, usual: float = 1.0) -> OtherScale | None:
    """Look for another scale that explains a file's mean profile far better than the reference's scale does.

    The controls are checked first and apart, as a model may have copied them from anywhere. It may also have shifted
    them.

    Parameters
    ----------
    shares, reference
        `Levels.shares` of the file and of the reference.
    base
        The base of the logarithms that the file was read as.
    usual
        The factor from the reference's total to the one that most models use. A factor that comes out there need only
        fit as well as a bias does.

    Returns
    -------
    OtherScale or None
        None if the files seem to be on one scale.
    """
    references = [cells for cells in reference if cells.any()]
    parts = zip(shares[::-1], reference[::-1], (np.inf, OFFSET_BIAS), strict=True)
    in_both = (part for part in parts if part[0].any() and part[1].any())
    for i, (file_shares, reference_shares, offset) in enumerate(in_both):
        other = _other_scale(_Profile.of(file_shares), reference_shares, references, base, offset, usual)
        # Where the controls agree, a small factor in the perturbed cells is the model's prediction.
        if other and (other.far or i == 0):
            return other
    return None


def compare_profiles(shares: np.ndarray, reference: np.ndarray) -> tuple[float, float]:
    """Give the correlation of two files' mean profiles of perturbed cells, and their root mean square gap."""
    profile, reference_profile = shares[0] @ VALUES, reference[0] @ VALUES
    return float(pearson(profile, reference_profile)), float(np.sqrt(np.mean((profile - reference_profile) ** 2)))


class _Profile(NamedTuple):
    """For each gene, the mean of its logs (`rough`) and the log of its mean (`smooth`).

    Smoothing the cells narrows the gap between the two.
    """

    rough: np.ndarray
    smooth: np.ndarray

    @staticmethod
    def of(shares: np.ndarray, log_factors: np.ndarray | float = 0.0) -> _Profile:
        """Compute the profiles, genes × factors, that the cells would have if scaled by each factor."""
        scaled = np.expm1(VALUES)[:, None] * np.exp(log_factors)
        return _Profile(shares @ np.log1p(scaled), np.log1p(shares @ scaled))

    def most_smoothing(self, cells: _Profile) -> np.ndarray:
        """How far toward the smooth profile of `cells` this one can have come, given the gap that it still has."""
        gap, cells_gap = ((profile.smooth - profile.rough).sum(axis=0) for profile in (self, cells))
        return np.clip(1 - gap / np.maximum(cells_gap, 1e-30), 0, 1)


def _other_scale(
    profile: _Profile,
    reference_shares: np.ndarray,
    references: list[np.ndarray],
    base: float,
    offset: float,
    usual: float,
) -> OtherScale | None:
    """Fit one profile as each base at its best total, and as counts. Give the best fit if no bias explains it."""
    unbiased = min(float(_misfits(profile, _Profile.of(cells))[0]) for cells in references)
    if unbiased <= ROUNDING**2:
        return None
    fits: dict[str | None, tuple[float, float]] = {None: _best_factor(profile, reference_shares, 1.0)}
    for name, other_base in LOG_BASES.items():
        if other_base != base:
            fits[name] = _best_factor(profile, reference_shares, np.log(base) / np.log(other_base))
    values = profile.rough[:, 0]
    counts = reference_shares @ np.expm1(VALUES)
    fits["counts"] = 1.0, np.mean((values - counts * (values @ counts) / (counts @ counts)) ** 2)
    # Another `input_type` must fit clearly better than the one that the file was read as.
    input_type = min(fits, key=lambda name: fits[name][1] * (1.5 if name else 1))
    factor, misfit = fits[input_type]

    biased = min(_biased_misfit(profile, cells, offset) for cells in references)
    other = OtherScale(input_type, factor, max(ROUNDING / 3, 2 * float(np.sqrt(misfit))))
    bounds = (biased / 1.2, unbiased / 3) if other.far else (biased / 2, unbiased / 25)
    if abs(np.log(factor / usual)) < ALIKE < abs(np.log(usual)):
        bounds = (biased * 1.2, unbiased / 3)
    # A profile that follows no gene is a poor prediction on any scale. With few genes, chance explains much.
    return other if misfit * (1 + 20 / len(values)) < min(*bounds, values.var() / 4) else None


def _misfits(profile: _Profile, cells: _Profile) -> np.ndarray:
    """Compute the mean squared gap at each factor, with the smoothing that fits best."""
    gaps = profile.rough - cells.rough
    room = cells.smooth - cells.rough
    smoothing = (gaps * room).sum(axis=0) / np.maximum((room**2).sum(axis=0), 1e-30)
    return ((gaps - np.clip(smoothing, 0, profile.most_smoothing(cells)) * room) ** 2).mean(axis=0)


def _best_factor(profile: _Profile, shares: np.ndarray, slope: float) -> tuple[float, float]:
    """Find, on ever finer grids, the factor on the cells' total that fits `profile` best, and its misfit.

    `slope` is what reading the logarithm in the wrong base would multiply it by.
    """
    best = 0.0
    for reach in (12, 0.25, 0.005):
        grid = best + np.linspace(-reach, reach, 97)
        misfits = _misfits(profile, _Profile(*(slope * means for means in _Profile.of(shares, grid))))
        best = grid[misfits.argmin()]
    return float(np.exp(best)), float(misfits.min())


def _biased_misfit(profile: _Profile, shares: np.ndarray, offset: float) -> float:
    """Find the least misfit on the reference's own scale, for a model with one of the usual biases."""
    cells = _Profile.of(shares)
    lines = cells.rough + np.linspace(0, profile.most_smoothing(cells)[0], 21) * (cells.smooth - cells.rough)
    slopes = (profile.rough * lines).sum(axis=0) / np.maximum((lines**2).sum(axis=0), 1e-30)
    gaps = profile.rough - lines
    zeros = 1 - shares[:, 1:].sum(axis=1, keepdims=True)
    lift = (gaps * zeros).sum(axis=0) / max((zeros**2).sum(), 1e-30)
    residuals = (
        profile.rough - np.clip(slopes, 1 - SLOPE_BIAS, 1 + SLOPE_BIAS) * lines,
        gaps - np.clip(gaps.mean(axis=0), -offset, offset),
        gaps - np.clip(lift, 0, LIFTED_ZEROS) * zeros,
        profile.smooth - cells.smooth,  # shallower cells have lower logs on the same scale, and the same means
    )
    return float(min((gap**2).mean(axis=0).min() for gap in residuals))
