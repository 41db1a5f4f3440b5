"""An embedding file: its labelled cells, checked from the metadata, and their values on demand."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from cellgauge.errors import InputError, Problems, choices, few
from cellgauge.inputs.annotated import Annotated, Source
from cellgauge.inputs.formats import open_annotated
from cellgauge.inputs.labels import MISSING_SPELLINGS, Label, Labels, are_row_numbers, as_text
from cellgauge.inputs.limits import require_memory, require_within
from cellgauge.inputs.matrix import Matrix
from cellgauge.inputs.table import Table
from cellgauge.inputs.views import WithLabels, with_labels

#: X may be taken for expression from this many columns up.
EXPRESSION_COLUMNS = 1000
#: Fewer are enough if obsm has an entry that the user could have meant.
EXPRESSION_COLUMNS_BESIDE_OBSM = 50
#: Entries of obsm with up to this many columns are for plotting, as a UMAP is.
PICTURE_COLUMNS = 3
#: Columns of var that only genes have.
GENE_COLUMNS = frozenset({"highly_variable", "gene_ids", "feature_name", "dispersions", "vst.variable"})
SAMPLED_VALUES = 2**18
#: A column of fractions with up to this many values, each in several cells, holds doses or time points.
MOST_FRACTIONAL_LABELS = 50
#: Past this, float32 cannot hold the squared distances to a stray cell beside those among the others.
LARGEST_VALUE = 1e25


class EmbeddingFile:
    """This opens an embedding and checks its labels. The values are loaded when `x` is first used.

    Parameters
    ----------
    source
        A path, an AnnData, a data frame or an array.
    role
        What messages call an AnnData, which has no file name.
    obsm
        The entry of obsm that holds the embedding, or None for X.
    label_key
        The column of obs that holds the labels.
    ignore_labels
        Labels whose cells are not scored.
    keep_labels
        Labels that are real although they spell a missing value, such as "NA".
    allow_expression
        Whether to accept an X that looks like gene expression.
    obs
        A table or an AnnData that holds the labels.
    obs_is_shared
        Whether `obs` serves every method, so that a file with all its labels and no barcodes can do without.
    label_columns
        All columns of labels and batches, which a table's dimensions never are.
    """

    def __init__(
        self,
        source: Source,
        role: str,
        obsm: str | None,
        label_key: str,
        ignore_labels: Sequence[Label],
        keep_labels: Sequence[Label],
        allow_expression: bool,
        obs: Source | None = None,
        obs_is_shared: bool = False,
        label_columns: Sequence[str] = (),
    ) -> None:
        opened = open_annotated(source, role)
        #: What the tables say of how it was read.
        self.notes: list[str] = []
        if isinstance(opened, Table):
            opened.choose_dimensions(label_columns)
            self.notes.append(opened.describe_values())
        self._file = file = with_labels(opened, obs, label_columns if obs_is_shared else ())
        if isinstance(file, WithLabels):
            self.notes.append(f"obs_matched_by={'barcode' if file.by_barcode else 'row'}")
        self._keep_labels = keep_labels
        self.name = file.name
        require_within("cells in an embedding", file.n_cells, file.name)
        problems = Problems()
        with problems.collect():
            self._matrix = file.matrix("obsm", obsm, "obsm")
            if obsm is None and not allow_expression and (signs := _signs_of_expression(file, self._matrix)):
                raise InputError(
                    f"{file.name}: X looks like expression ({self._matrix.shape[1]:,} columns, {signs}). "
                    f"Set `obsm` to an embedding (there are: {few(file.keys['obsm'], 12)}), or set `allow_expression`."
                )
            require_within("dimensions", self._matrix.shape[1], file.name)
        with problems.collect():
            labels, scored = scored_labels(file, label_key, ignore_labels, keep_labels)
        problems.raise_any()

        #: Every label of the file, the ignored ones too.
        self.all_labels = labels.names
        #: The file's rows that are scored. Everything below has one entry for each.
        self.rows = np.flatnonzero(scored.codes >= 0)
        if not self.rows.size:
            raise InputError(
                f"{file.name}: no cell has a label in {label_key!r}. Check `label_key` and `ignore_labels`."
            )
        self.labels = scored.select(self.rows)
        self.n_unlabelled = int((labels.codes < 0).sum())
        self.n_ignored = file.n_cells - len(self.rows) - self.n_unlabelled
        self.shape = (len(self.rows), self._matrix.shape[1])
        self.n_bytes = self.shape[0] * self.shape[1] * np.dtype(self._matrix.dtype).itemsize
        #: What stays in memory beside the embedding, for a format that is read whole.
        self.held_bytes = file.held_bytes

    @cached_property
    def x(self) -> np.ndarray:
        """Read the embedding of the scored cells, as cells × dimensions."""
        require_memory(self.n_bytes, self.name, "reading the embedding", "score fewer cells or dimensions")
        x = self._matrix.dense(self.rows)
        if max(x.max(), -x.min()) > LARGEST_VALUE:
            cell = self.barcodes()[int(np.abs(x).max(axis=1).argmax())]
            raise InputError(f"{self._matrix.name}: cell {cell!r} has a value past {LARGEST_VALUE:g}. Mend or drop it.")
        return x

    def barcodes(self) -> list[str]:
        """Return the names of the scored cells."""
        names = self._file.names("obs")
        return [names[row] for row in self.rows.tolist()]

    @cached_property
    def barcode_order(self) -> np.ndarray:
        """Return the scored cells' positions in the order of their names."""
        return np.argsort(np.array(self.barcodes(), np.dtypes.StringDType()), kind="stable")

    def labels_in(self, key: str, setting: str = "label_key") -> Labels:
        """Return the scored cells' labels in another column."""
        return read_categories(self._file, key, setting, self._keep_labels).select(self.rows).sorted()

    def batches(self, batch_key: str | None) -> Labels | None:
        """Return the batch of each scored cell, or None without a `batch_key`."""
        return self.labels_in(batch_key, "batch_key") if batch_key else None

    def rows_in_embedding(self, other: EmbeddingFile) -> np.ndarray | None:
        """As `rows_in`. Row numbers say nothing of which cell is which, unless the labels bear them out."""
        rows = self.rows_in(other.barcodes())
        if rows is None or not are_row_numbers(self._file.names("obs")):
            return rows
        return rows if other.labels.select(rows).texts() == self.labels.texts() else None

    def rows_in(self, barcodes: list[str]) -> np.ndarray | None:
        """Find each scored cell among another file's `barcodes`. Return None if one is not there exactly once."""
        if barcodes == self._file.names("obs"):
            return self.rows
        if barcodes == (scored := self.barcodes()):
            return np.arange(len(scored))
        counts = Counter(barcodes)
        if any(counts[barcode] != 1 for barcode in scored):
            return None
        row = {barcode: i for i, barcode in enumerate(barcodes)}
        return np.array([row[barcode] for barcode in scored])


def scored_labels(
    file: Annotated, label_key: str, ignore_labels: Sequence[Label], keep_labels: Sequence[Label]
) -> tuple[Labels, Labels]:
    """Read a column of labels: all of them, and those that are scored, sorted."""
    labels = read_categories(file, label_key, "label_key", keep_labels)
    return labels, labels.only(sorted(set(labels.names) - {labels.find(label) for label in ignore_labels}))


def read_categories(file: Annotated, key: str, setting: str, keep_labels: Sequence[Label]) -> Labels:
    """Read a column of labels or batches, and refuse one that is continuous or has nearly a value for each cell."""
    labels = file.column(key, setting).without_missing(keep_labels)
    n_labels, n_cells = len(labels.names), int((labels.codes >= 0).sum())
    continuous = labels.continuous and n_labels > min(MOST_FRACTIONAL_LABELS, n_cells / 10)
    if continuous or n_labels == n_cells > 2 or n_labels > max(100, n_cells / 2):
        kind = "is continuous" if continuous else "has nearly a value per cell"
        raise InputError(
            f"{file.name}: column {key!r} {kind} ({n_labels:,} values for {n_cells:,} cells). "
            f"Set `{setting}` to a column of categories."
        )
    require_within("labels", n_labels, file.name)
    return labels


def require_ignored_labels(ignore_labels: Sequence[Label], labels_by_file: Mapping[str, list[str]]) -> None:
    """Check `ignore_labels` against the labels of the files that it is set for.

    Each must be a label of one of the files, and no file may spell it in another letter case instead.
    """
    problems = Problems()
    files = {name: Labels(np.zeros(0, np.int32), names) for name, names in labels_by_file.items()}
    for wanted in ignore_labels:
        text = as_text(wanted)
        lacking = [name for name, labels in files.items() if labels.find(wanted) is None]
        respelt = [
            name
            for name in lacking
            if any(label.casefold() == text.casefold() and label not in ignore_labels for label in files[name].names)
        ]
        if respelt or (lacking and len(lacking) == len(files) and text not in MISSING_SPELLINGS):
            named = respelt or lacking
            known = dict.fromkeys(label for name in named for label in files[name].names)
            where = named[0] if len(named) == 1 else few(named, 3)
            problems.add(f"{where}: no cell has the label {text!r}. Correct `ignore_labels`. {choices(text, known)}")
    problems.raise_any()


def _signs_of_expression(file: Annotated, matrix: Matrix) -> str | None:
    """Say why the matrix looks like gene expression and not an embedding, or return None if it does not."""
    n_cells, n_columns = matrix.shape
    if n_columns < EXPRESSION_COLUMNS_BESIDE_OBSM:
        return None
    entries = {key for key, width in file.obsm_widths().items() if width > PICTURE_COLUMNS}
    # scanpy leaves a PCA beside any wide embedding that it has searched for neighbours.
    beside_obsm = bool(entries) and not (entries == {"X_pca"} and are_row_numbers(file.names("var")))
    if n_columns < EXPRESSION_COLUMNS and not beside_obsm:
        return None
    sample = matrix.data[: max(64, SAMPLED_VALUES // n_columns) if matrix.layout == "dense" else SAMPLED_VALUES]
    filled = np.count_nonzero(sample) / max(sample.size, 1) * matrix.stored_values / (n_cells * n_columns)
    if filled < 0.5 and (sample >= 0).all():
        return "non-negative, mostly zero"
    if not beside_obsm:
        return None
    if named := GENE_COLUMNS.intersection(file.keys["var"]):
        return f"with {min(named)!r} in var"
    if (sample >= 0).all() and (sample == np.rint(sample)).all():
        return "whole and non-negative"
    if matrix.layout != "dense":
        sample = matrix.dense(np.arange(min(n_cells, max(64, SAMPLED_VALUES // n_columns))))
    if np.isfinite(sample).all():
        # Most genes are off in most cells, which scaling and regressing keep. An embedding leans neither way.
        centred = sample - sample.mean(axis=0, dtype=np.float64)
        if np.mean((centred**3).mean(axis=0) > 0.5 * centred.std(axis=0) ** 3) > 0.5:
            return "most of them with the long upper tail of a gene"
    return None
