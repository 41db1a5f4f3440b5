"""What one pass over a screen leaves for the metrics. Fields that no chosen metric needs are None."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cellgauge.outputs.archive import load_archive, save_archive
from cellgauge.perturbation.needs import MEANS_ONLY, NEEDS, need_cells

SIGNIFICANCE = 0.05
#: The distances between cells take up to this many of each perturbation.
MOST_PROJECTED = 2000
_TESTS = ("de", "count_de")
_TABLE_ONLY = ("de.p_value", "de.statistic", "de.means", "de.control_means", "count_de.statistic", "count_de.means")
#: The arrays that have no row for the control, and those that have none for a perturbation either.
_WITHOUT_CONTROL = ("energy", "offsets", "effective_controls", "n_contexts")
_OF_THE_FILE = ("levels", "axes")


@dataclass(frozen=True)
class DE:
    """The differential expression of each perturbation against the controls.

    Arrays are perturbations × genes unless stated. The table that they stand for has no row for a gene that was
    filtered out, or that a user's own DE table leaves out: see `present`.

    Attributes
    ----------
    log2_fold_change
        log2 of the perturbation's mean over the control's, with `epsilon` added to both. It can be infinite.
    fdr
        The Benjamini-Hochberg FDR within each perturbation, and NaN where the table has no row.
    p_value, statistic
        The p-value and U of the two-sided Mann-Whitney test.
    means, sizes
        Each group's mean of each gene in count space, and its number of cells. The control is a last row.
    epsilon
        What was added to the means before they were divided.
    control_means, control_sizes
        With `control_within`, each perturbation's matched controls: their means in count space, and their number.

    Notes
    -----
    `p_value` and the fields after it are kept for writing the DE table. A metric should not rely on them, but for the
    `p_value` of `Summary.count_de`. With a user's own DE table, the fold changes and FDRs are that table's.
    """

    log2_fold_change: np.ndarray
    fdr: np.ndarray
    p_value: np.ndarray | None = None
    statistic: np.ndarray | None = None
    means: np.ndarray | None = None
    sizes: np.ndarray | None = None
    epsilon: float = 0.0
    control_means: np.ndarray | None = None
    control_sizes: np.ndarray | None = None

    @cached_property
    def present(self) -> np.ndarray:
        """True where the table has a row for the perturbation and gene."""
        return ~np.isnan(self.fdr)

    @cached_property
    def significant(self) -> np.ndarray:
        """True where the FDR, compared in float32, is below 0.05."""
        return self.fdr.astype(np.float32) < np.float32(SIGNIFICANCE)

    @cached_property
    def change(self) -> np.ndarray:
        """The log2 fold changes as they are compared: in float32, and 0 where there is no row."""
        return np.where(self.present, self.log2_fold_change.astype(np.float32), np.float32(0))

    @cached_property
    def places(self) -> np.ndarray:
        """Each significant gene's place in its perturbation's list, from 0.

        The list runs from the largest absolute fold change down, with ties in gene order. A gene that is not
        significant has the number of genes as its place.
        """
        places = np.full(self.fdr.shape, self.fdr.shape[1], np.int32)
        for row, significant, change in zip(places, self.significant, self.change, strict=True):
            genes = np.flatnonzero(significant)
            row[genes[np.argsort(-np.abs(change[genes]), kind="stable")]] = np.arange(len(genes))
        return places

    def take(self, rows: np.ndarray) -> DE:
        """Keep the fold changes, FDRs and p-values of these perturbations' rows, and drop the other fields."""
        return DE(self.log2_fold_change[rows], self.fdr[rows], None if self.p_value is None else self.p_value[rows])


@dataclass(frozen=True)
class Summary:
    """All that the metrics know of one context of a file.

    An array has one row for each perturbation and a last one for the control, unless stated. A field is None unless a
    chosen metric needs it; the need has the field's name, but for `bulk_noise`, which comes with `bulk`.

    Attributes
    ----------
    perturbations, genes
        The names of the rows, without the control, and of the columns.
    sizes
        The number of cells in each group.
    notes
        How the file was read: its scale, the target sum, the cells left out.
    unavailable
        Why a need cannot be met, by need. A file of mean profiles has no cells to test, for example.
    means, variances
        The mean and the variance (n − 1) of the normalised values, groups × genes. With `control_within`, the
        means are less the `offsets`, so that a row less the control's is still the effect.
    offsets, effective_controls
        With `control_within`, each perturbation's matched control profile less the pooled one; and the number of cells
        whose plain mean would be as sure as that profile. They have no row for the control.
    levels
        The real file's `Levels.shares`, against which the other files' scales are checked. It has no row for a
        perturbation, and is made along with `means` unless those are of counts left as they are.
    fingerprint
        Of the real file's control cells, by which two data sets are known to be of the same screen.
    n_contexts
        Where training contexts were pooled, how many of them each perturbation's row is the mean of.
    axes, projected
        The real cells' principal components, genes × 50, and the perturbed cells along them: see `cells_in_components`.
    embedding
        The means of the `embed_key` entry, groups × dimensions, if that is set.
    energy
        Each perturbation's energy distance from the controls. It has no row for the control.
    de
        The differential expression of the normalised values.
    count_means
        The means of the raw counts, groups × genes.
    bulk
        log1p of each group's summed counts scaled to 50,000, groups × genes.
    bulk_noise
        The jackknife variance of each group's bulk profile, summed over the genes.
    count_de
        The differential expression of CPM, over the genes above 5 CPM in the controls.
    """

    perturbations: list[str]
    genes: list[str]
    sizes: np.ndarray
    notes: dict[str, Any] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)
    means: np.ndarray | None = None
    variances: np.ndarray | None = None
    levels: np.ndarray | None = None
    embedding: np.ndarray | None = None
    energy: np.ndarray | None = None
    de: DE | None = None
    count_means: np.ndarray | None = None
    bulk: np.ndarray | None = None
    bulk_noise: np.ndarray | None = None
    count_de: DE | None = None
    offsets: np.ndarray | None = None
    effective_controls: np.ndarray | None = None
    fingerprint: str = ""
    n_contexts: np.ndarray | None = None
    axes: np.ndarray | None = None
    projected: np.ndarray | None = None

    @property
    def cells_in_components(self) -> list[np.ndarray]:
        """For each perturbation, up to 2,000 of its cells × the components. This needs `projected`."""
        if self.projected is None:
            raise TypeError("the metric reads `projected`, which is not among its `needs`")
        return np.split(self.projected, np.cumsum(np.minimum(self.sizes[:-2], MOST_PROJECTED)))

    @property
    def has_controls(self) -> bool:
        """Whether the arrays have the control's row. Only a training file's summary may lack it."""
        return len(self.sizes) > len(self.perturbations)

    def take(self, perturbations: Sequence[str]) -> Summary:
        """Keep these perturbations, in this order, and the control."""
        if list(perturbations) == self.perturbations:
            return self
        place = {name: i for i, name in enumerate(self.perturbations)}
        rows = np.array([place[name] for name in perturbations])
        with_control = np.append(rows, -1) if self.has_controls else rows
        taken: dict[str, Any] = {"perturbations": list(perturbations)}
        for name, value in vars(self).items():
            if isinstance(value, DE):
                taken[name] = value.take(rows)
            elif name == "projected" and value is not None:
                cells = self.cells_in_components
                taken[name] = np.concatenate([cells[row] for row in rows])
            elif isinstance(value, np.ndarray) and name not in _OF_THE_FILE:
                taken[name] = value[rows if name in _WITHOUT_CONTROL else with_control]
        return replace(self, **taken)

    def as_prediction(self, profiles: np.ndarray, notes: Mapping[str, Any] | None = None) -> Summary:
        """Make a prediction of means only, with this summary's controls. One profile stands for all perturbations."""
        assert self.means is not None
        means = np.vstack([np.broadcast_to(profiles, self.means[:-1].shape), self.means[-1]])
        lacking = [need for need in NEEDS if need_cells([need]) or (need == "embedding" and self.embedding is not None)]
        notes = self.notes | {"controls": "real", **(notes or {})}
        return Summary(self.perturbations, self.genes, self.sizes, notes, dict.fromkeys(lacking, MEANS_ONLY), means)

    def save(self, paths: Mapping[str, str]) -> None:
        """Write the summary to the one path."""
        (path,) = paths.values()
        fields = {name: value for name, value in vars(self).items() if name not in _TESTS}
        for test in _TESTS:
            if de := getattr(self, test):
                fields |= {f"{test}.{name}": getattr(de, name) for name in DE.__dataclass_fields__}
        save_archive(path, fields)

    @staticmethod
    def load(paths: Mapping[str, str]) -> Summary:
        """Read all that the metrics use: not the arrays that only the DE table needs."""
        return Summary._read(paths, _TABLE_ONLY)

    @staticmethod
    def load_whole(paths: Mapping[str, str]) -> Summary:
        """Read all that `save` wrote."""
        return Summary._read(paths, ())

    @staticmethod
    def load_profiles(paths: Mapping[str, str]) -> Summary:
        """Read all but the differential expression."""
        return Summary._read(paths, tuple(f"{test}." for test in _TESTS))

    @staticmethod
    def _read(paths: Mapping[str, str], skip: tuple[str, ...]) -> Summary:
        (path,) = paths.values()
        fields = load_archive(path, skip)
        for test in _TESTS:
            parts = {name.split(".")[1]: fields.pop(name) for name in list(fields) if name.startswith(f"{test}.")}
            fields[test] = DE(**parts) if "fdr" in parts else None
        return Summary(**fields)
