"""cell-eval's metrics of the panel as a whole."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cellgauge import sources
from cellgauge.kernels.agreement import adjusted_mutual_information
from cellgauge.kernels.statistics import pearson
from cellgauge.perturbation.comparison import Comparison, required
from cellgauge.registry import register

NEIGHBOURS = 15
PREDICTED_RESOLUTIONS = (0.2, 0.4, 0.6, 0.8, 1.0, 1.5, 2.0)
# Energy distances come from float32 products.
ENERGY_ROUNDING = 1e-5

panel_metric = partial(
    register,
    "perturbation",
    family="panel",
    profiles=("full", "anndata"),
    no_skill=0.0,
    panel_wide=True,
    worst=-1,
    source=sources.CELL_EVAL,
)


@panel_metric("pearson_edistance", needs=("energy",), undefined_when="no two perturbations differ in energy distance")
def energy_correlation(pair: Comparison) -> float:
    """Whether perturbations whose cells move further from the controls are predicted to: a Pearson correlation.

    An energy distance is 2·d(perturbed, control) − d(perturbed, perturbed) − d(control, control), each a mean over all
    pairs of cells.
    """
    return float(pearson(required(pair.real.energy), required(pair.pred.energy), ENERGY_ROUNDING))


@panel_metric(
    "clustering_agreement",
    needs=("means",),
    uses_controls=False,
    negative_control="all",
    undefined_when="under three perturbations",
)
def clustering_agreement(pair: Comparison) -> float:
    """Whether the perturbations cluster alike in the real and predicted data: the best adjusted mutual information.

    Leiden clusters of the real mean profiles at resolution 1 are compared with those of the predicted ones at each of
    `PREDICTED_RESOLUTIONS`.
    """
    if len(pair.real_means) < 3:
        return np.nan
    (real,) = _partitions(pair.real_means, [1.0])
    predicted = _partitions(pair.pred_means, PREDICTED_RESOLUTIONS)
    return max(0.0, *(adjusted_mutual_information(real, clusters) for clusters in predicted))


def _partitions(profiles: np.ndarray, resolutions: Sequence[float]) -> list[np.ndarray]:
    """Cluster the profiles with Leiden, once at each resolution."""
    from cellgauge.kernels.graph import connectivities
    from cellgauge.kernels.leiden import partitioner
    from cellgauge.kernels.neighbours import exact_neighbours

    graph = connectivities(*exact_neighbours(profiles, min(NEIGHBOURS, len(profiles) - 1)))
    return partitioner(graph)([(resolution, 0) for resolution in resolutions])
