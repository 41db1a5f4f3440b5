"""Estimates with their resamples, from which come intervals, paired differences and the chance of being first.

Units are resampled by the Bayesian bootstrap (Rubin, 1981), which gives each a random weight and never drops one. A
bootstrap is too narrow when units are few, so each resample's departure from the estimate is stretched as Student's t
is wider than the normal. Estimates over the same units see the same resamples, so their differences are paired.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

RESAMPLES = 2000
LEVEL = 0.95
#: Values that differ by less are equal, as a prediction stored in float32 is to itself in float64.
TIE = 1e-6
#: A lead that may be less than this, which a verdict would print as 0, is not established.
SMALLEST_LEAD = 0.005
DATASETS_SEED = 2**31


class Draws(NamedTuple):
    """Resamples of some units."""

    #: Each unit's share of each resample, resamples × units.
    weights: np.ndarray
    stretch: np.ndarray


@lru_cache(maxsize=8)
def draws(n: int, seed: int = 0) -> Draws:
    """Resample `n` units, two or more. Units that vary independently of each other take different seeds."""
    rng = np.random.default_rng([seed, n])
    return Draws(rng.dirichlet(np.ones(n), RESAMPLES), np.sqrt((n + 1) / rng.chisquare(n - 1, RESAMPLES)))


def uneven_stretch(shares: np.ndarray, seed: int = 0) -> np.ndarray:
    """Give the stretch for a mean in which the units have these shares. A few large ones leave it far less sure.

    A large unit pulls the mean toward itself, and so hides its own departure. The degrees of freedom are from Kish's
    effective number of units. For equal shares this has the distribution of `Draws.stretch`.
    """
    n, squares = len(shares), np.square(shares)
    hidden = squares.sum() / max((squares * (1 - 2 * shares + squares.sum())).sum(), 1e-12)
    return np.sqrt(hidden * (n + 1) / n) * _student_factors(n, seed, max(1 / squares.sum() - 1, 1))


@lru_cache(maxsize=64)
def _student_factors(n: int, seed: int, degrees: float) -> np.ndarray:
    """What turns a normal into Student's t, at the same quantiles in each resample as its `Draws.stretch`."""
    return np.sqrt(degrees / chdtri(degrees, chdtrc(n - 1, (n + 1) / draws(n, seed).stretch ** 2)))


def mean_departures(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """Give how far the mean of the values moves in each resample of them. That of one value stays where it is."""
    if len(values) < 2:
        return np.zeros(RESAMPLES)
    weights, stretch = draws(len(values), seed)
    return stretch * np.einsum("ri,i->r", weights, values - values.mean())


@dataclass(frozen=True)
class Estimate:
    """A value, and how far it moves in each resample. `departures` is None where the units are too few to tell."""

    value: float
    departures: np.ndarray | None = None

    @staticmethod
    def of_mean(values: np.ndarray) -> Estimate:
        """Estimate the mean of the population that the values were drawn from."""
        return Estimate(
            values.mean() if len(values) else math.nan, mean_departures(values) if len(values) > 1 else None
        )

    def __sub__(self, other: Estimate) -> Estimate:
        if self.departures is None or other.departures is None:
            return Estimate(self.value - other.value)
        return Estimate(self.value - other.value, self.departures - other.departures)

    def interval(self, lowest: float = -math.inf, highest: float = math.inf) -> tuple[float, float]:
        """Give the ends of the 95 % interval, kept within the values that are possible; or NaN."""
        if self.departures is None:
            return math.nan, math.nan
        tail = round(RESAMPLES * (1 - LEVEL) / 2) - 1
        low, high = self.value + np.partition(self.departures, [tail, -tail - 1])[[tail, -tail - 1]]
        return min(max(low, lowest), highest), min(max(high, lowest), highest)

    @property
    def is_above_zero(self) -> bool:
        """Whether the whole interval is."""
        return self.interval()[0] > TIE

    @property
    def is_a_lead(self) -> bool:
        """Whether, as a difference of scores, it is an established lead."""
        return self.interval()[0] > SMALLEST_LEAD


def mean_over(estimates: Sequence[Estimate], seed: int) -> Estimate:
    """Average independent estimates, such as those of several data sets, which are then resampled too."""
    if len(estimates) == 1:
        return estimates[0]
    values = np.array([estimate.value for estimate in estimates])
    within = sum(estimate.departures for estimate in estimates if estimate.departures is not None)
    return Estimate(values.mean(), within / len(values) + mean_departures(values, seed))


def chances_of_first(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """Give each one's share of the resamples in which it is highest. Ties are shared. Without resamples it is NaN."""
    resampled = [
        estimate.value + estimate.departures for estimate in estimates.values() if estimate.departures is not None
    ]
    if not resampled or len(resampled) < len(estimates):
        return dict.fromkeys(estimates, math.nan)
    first = resampled >= np.max(resampled, axis=0) - TIE
    return dict(zip(estimates, (first / first.sum(axis=0)).mean(axis=1).tolist(), strict=True))


def ordered_pairs(
    names: Sequence[str], difference: Callable[[str, str], Estimate | None], widest: float
) -> list[tuple[str, str, float, float, float]]:
    """Give each ordered pair that has a difference, with its value and its interval within ±`widest`."""
    ends = {}
    for name, other in combinations(names, 2):
        if (estimate := difference(name, other)) is not None:
            low, high = estimate.interval(-widest, widest)
            ends[name, other], ends[other, name] = (estimate.value, low, high), (0 - estimate.value, 0 - high, 0 - low)
    return [(*pair, *ends[pair]) for pair in product(names, names) if pair in ends]
