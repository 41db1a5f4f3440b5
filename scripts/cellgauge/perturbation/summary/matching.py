"""Controls that are matched to each perturbation by plate or batch, as `control_within` asks."""

from dataclasses import dataclass

import numpy as np

from cellgauge.kernels.group_sums import group_sizes


@dataclass(frozen=True)
class Matching:
    """How one grouping's perturbed cells and controls fall into strata."""

    #: Each control cell's stratum, and -1 for every other cell.
    controls: np.ndarray
    #: The share of each perturbation's cells in each stratum, perturbations × strata.
    shares: np.ndarray

    @staticmethod
    def of(groups: np.ndarray, strata: np.ndarray) -> Matching:
        """Count the cells. Every stratum that has perturbed cells must have controls."""
        control = groups.max()
        controls = np.where(groups == control, strata, -1).astype(np.int32)
        perturbed = (groups >= 0) & (groups < control)
        counts = np.zeros((control, controls.max() + 1))
        np.add.at(counts, (groups[perturbed], strata[perturbed]), 1)
        return Matching(controls, counts / counts.sum(axis=1, keepdims=True))

    @property
    def n_controls(self) -> np.ndarray:
        """The number of control cells in each perturbation's strata."""
        return (self.shares > 0) @ group_sizes(self.controls)

    @property
    def effective_controls(self) -> np.ndarray:
        """For each perturbation, the number of cells whose plain mean is as sure as its matched profile."""
        return 1 / np.einsum("ps,s->p", self.shares**2, self._per_control)

    def profiles(self, sums: np.ndarray) -> np.ndarray:
        """From the sums of each stratum's controls, make each perturbation's control profile."""
        return np.einsum("ps,sg->pg", self.shares * self._per_control, sums)

    @property
    def _per_control(self) -> np.ndarray:
        return 1 / np.maximum(group_sizes(self.controls), 1)
