"""What an embedding metric is given, and what it returns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from cellgauge.embedding.neighbourhoods import Neighbourhoods
from cellgauge.inputs.labels import Labels

if TYPE_CHECKING:
    from scipy import sparse


@dataclass(frozen=True)
class Score:
    """What a metric gives for one embedding. A metric may also return a plain number.

    Attributes
    ----------
    value
        The score, or NaN if it is undefined.
    note
        Text for the tables' `note` column, such as the reason for a NaN.
    per_label
        The score of each label by its name, if the metric has such scores. The report shows them as a heat map.
    influence
        For a metric of the score, what each cell adds to its sampling error. They sum to 0.
    predicted
        For `Acc@kNN`, each cell's predicted label, or -1.
    """

    value: float
    note: str = ""
    per_label: dict[str, float] = field(default_factory=dict)
    influence: np.ndarray | None = None
    predicted: np.ndarray | None = None

    @staticmethod
    def undefined(reason: str) -> Score:
        """Make a score of NaN, with `reason` as its note."""
        return Score(np.nan, reason)


@dataclass(frozen=True)
class Embedding:
    """The scored cells of one file, as a metric is given them.

    The metrics of the batch and scib sets see only the cells with a batch, or a subsample of those if `batch_max_cells`
    is set. All arrays have the cells in the same order.

    Attributes
    ----------
    labels
        The cells' labels. `labels.codes` holds each cell's position in `labels.names`.
    batches
        The cells' batches in the same way, or None without a `batch_key`. In the bio set, a cell without a batch has
        the code -1.
    load_x, load_neighbourhoods
        The functions behind `x` and `neighbourhoods`. A metric reads those two properties instead.
    as_published
        Whether the run repeats scFoundry's behaviour where cellgauge would otherwise depart from it.
    clusters
        Each cell's cluster in the chosen clustering. Only the bio set has it. A metric that names it in its `needs` is
        also computed for each further Leiden seed.
    reference
        The same cells in the PCA reference, as cells × components. A metric must name it in its `needs`.
    expression
        The same cells' expression as it is stored, as cells × genes. A metric must name it in its `needs`.
    genes
        The names of the columns of `expression`.
    unintegrated
        The same cells in the method that `reference` names, or else in a PCA of the expression. It is a need.
    label_graph
        scGraph's distances between the labels in the expression, as labels × labels. It is a need.
    barcode_order
        The cells in the order of their barcodes, in which a seeded draw takes the same ones from every method's file.
    known
        The scores that another table has already found for the same cells, by metric.
    """

    labels: Labels
    batches: Labels | None
    load_x: Callable[[], np.ndarray]
    load_neighbourhoods: Callable[[], Neighbourhoods]
    as_published: bool
    clusters: np.ndarray | None = None
    reference: np.ndarray | None = None
    expression: sparse.csr_matrix | None = None
    genes: list[str] | None = None
    unintegrated: np.ndarray | None = None
    label_graph: np.ndarray | None = None
    barcode_order: np.ndarray | None = None
    known: Mapping[str, Score] = field(default_factory=dict)
    _results: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False, repr=False)

    def once[T](self, work: Callable[[Embedding], T]) -> T:
        """Give `work(self)`, which several metrics share, and compute it only the first time."""
        if work not in self._results:
            self._results[work] = work(self)
        return self._results[work]

    @property
    def x(self) -> np.ndarray:
        """The embedding itself, as cells × dimensions. It is read when it is first used."""
        return self.load_x()

    @property
    def neighbourhoods(self) -> Neighbourhoods:
        """Each cell's exact nearest neighbours among these cells."""
        return self.load_neighbourhoods()

    @property
    def n_cells(self) -> int:
        """The number of scored cells."""
        return len(self.labels.codes)

    def by_label(self, values: np.ndarray, summary: Callable[[np.ndarray], float] = np.mean) -> dict[str, float]:
        """Summarise a value of each cell within each label.

        Parameters
        ----------
        values
            One value for each cell.
        summary
            The function that turns one label's values into a number. By default it is their mean.

        Returns
        -------
        per_label
            The number for each label by its name, as `Score.per_label` takes it.
        """
        return {
            name: float(summary(values[cells]))
            for name, cells in zip(self.labels.names, self.labels.members(), strict=True)
        }

    def influence_on_mean(self, values: np.ndarray, of_labels: int = 0) -> np.ndarray:
        """Give each cell's influence on the mean of those of the `values` that are not NaN.

        With `of_labels`, it is on a mean over that many labels, of each one's own mean.
        """
        groups = self.labels.codes if of_labels else np.zeros(self.n_cells, int)
        scored = ~np.isnan(values)
        counts = np.maximum(np.bincount(groups, scored), 1)
        means = np.bincount(groups, np.where(scored, values, 0)) / counts
        return np.where(scored, values - means[groups], 0) / counts[groups] / (of_labels or 1)

    def mixed_labels(self, fewest_cells: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Go through the labels whose cells come from two batches or more.

        Parameters
        ----------
        fewest_cells
            Labels with fewer cells than this are left out.

        Yields
        ------
        name, cells, batches
            The label's name, the rows of its cells, and those cells' batches, renumbered from 0 without gaps.
        """
        assert self.batches is not None
        for name, cells in zip(self.labels.names, self.labels.members(), strict=True):
            batches = np.unique(self.batches.codes[cells], return_inverse=True)[1]
            if len(cells) >= fewest_cells and batches.any():
                yield name, cells, batches
