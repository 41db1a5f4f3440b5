"""An embedding's summary: each cell's exact neighbours and its silhouette width."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cellgauge.outputs.archive import Archived


@dataclass(frozen=True)
class Neighbourhoods(Archived):
    """Each cell's exact nearest neighbours in an embedding, by Euclidean distance.

    Attributes
    ----------
    rows
        The row numbers of each cell's neighbours, as cells × k. The cell itself comes first, then the others from the
        nearest on. Ties go to the lower row.
    distances
        The distance to each of those neighbours, as cells × k, in float32.
    widths, n_labels
        For each column of labels that the search served, the cells' silhouette widths and the number of labels. The
        first is the one that is scored. There are none if only the neighbours were searched for.
    """

    rows: np.ndarray
    distances: np.ndarray
    widths: np.ndarray | None = None
    n_labels: Sequence[int] = ()

    @property
    def silhouette(self) -> np.ndarray | None:
        """Each cell's silhouette width by label. None if there is only one label, or no two cells share one."""
        return None if self.widths is None or np.isnan(self.widths[0, 0]) else self.widths[0]

    def of_level(self, level: int) -> Neighbourhoods:
        """The same neighbours, with this column of labels first."""
        return replace(
            self, widths=None if self.widths is None else self.widths[level:], n_labels=self.n_labels[level:]
        )

    def nearest(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Give the `rows` and `distances` of each cell's first k neighbours, or of all if fewer were kept."""
        return self.rows[:, :k], self.distances[:, :k]

    @property
    def n_identical(self) -> int:
        """The number of cells whose embedding equals another cell's."""
        return int((self.distances[:, 1:2] == 0).sum())


def usable_k(n_cells: int, k: int) -> int:
    """Limit the length of a list of neighbours to one less than the number of cells, but keep it at least 1."""
    return max(1, min(k, n_cells - 1))


def neighbours_of(x: np.ndarray, k: int) -> Neighbourhoods:
    """Find the k exact neighbours of each row of `x`, which may be a part of an embedding or another space."""
    from cellgauge.kernels.neighbours import exact_neighbours

    k = usable_k(len(x), k)
    if k == 1:
        return Neighbourhoods(np.arange(len(x))[:, None], np.zeros((len(x), 1), np.float32))
    rows, distances = exact_neighbours(x, k)
    return Neighbourhoods(rows, distances.astype(np.float32))


def summary_bytes(n_cells: int, n_dims: int, n_labels: int, k: int) -> int:
    """Estimate the bytes that the distance pass needs besides the embedding.

    They hold the embedding's float32 copy, the candidate neighbours, and the sums of distances to each label.
    """
    return n_cells * max(4 * n_dims + 16 * (k + 14) + 16 * n_labels, 24 * k + 24 * n_labels)
