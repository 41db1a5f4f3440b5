"""An embedding file: its labelled cells, checked from the metadata, and their values on demand."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cellgauge.errors import InputError, Problems, few
from cellgauge.inputs.annotated import Annotated, Source, open_annotated
from cellgauge.inputs.labels import Label, Labels
from cellgauge.inputs.limits import require_memory, require_within
from cellgauge.inputs.matrix import Matrix

EXPRESSION_COLUMNS = 1000
SAMPLED_VALUES = 2**16


class EmbeddingFile:
    def __init__(
        self,
        source: Source,
        obsm: str | None = None,
        label_key: str = "cell_type",
        batch_key: str | None = None,
        ignore_labels: Sequence[Label] = (),
        allow_expression: bool = False,
    ) -> None:
        self._file = file = open_annotated(source, "the embedding")
        self.name = file.name
        require_within("cells in an embedding", file.n_cells, file.name)
        problems = Problems()
        with problems.collect():
            self._matrix = file.matrix("obsm", obsm, "obsm")
            if obsm is None and not allow_expression and _looks_like_expression(self._matrix):
                raise InputError(
                    f"{file.name}: X looks like expression ({self._matrix.shape[1]:,} columns, "
                    "non-negative, mostly zero). Set `obsm` to an embedding "
                    f"(there are: {few(file.keys['obsm'], 12)}), or set `allow_expression`."
                )
            require_within("dimensions", self._matrix.shape[1], file.name)
        with problems.collect():
            labels = read_categories(file, label_key, "label_key")
        with problems.collect():
            batches = read_categories(file, batch_key, "batch_key") if batch_key else None
        problems.raise_any()

        ignored = {labels.find(label) for label in ignore_labels}
        scored = labels.only(sorted(set(labels.names) - ignored))
        #: The file's rows that are scored. Everything below has one entry for each.
        self.rows = np.flatnonzero(scored.codes >= 0)
        if not self.rows.size:
            raise InputError(
                f"{file.name}: no cell has a label in {label_key!r}. Check `label_key` and `ignore_labels`."
            )
        self.labels = scored.select(self.rows)
        self.batches = batches.select(self.rows).sorted() if batches else None
        self.n_unlabelled = int((labels.codes < 0).sum())
        self.n_ignored = file.n_cells - len(self.rows) - self.n_unlabelled
        self.shape = (len(self.rows), self._matrix.shape[1])
        self.n_bytes = self.shape[0] * self.shape[1] * np.dtype(self._matrix.dtype).itemsize

    @cached_property
    def x(self) -> np.ndarray:
        require_memory(self.n_bytes, self.name, "reading the embedding", "score fewer cells or dimensions")
        return self._matrix.dense(self.rows)

    @cached_property
    def barcodes(self) -> list[str]:
        names = self._file.names("obs")
        return [names[row] for row in self.rows.tolist()]


def read_categories(file: Annotated, key: str, setting: str) -> Labels:
    labels = file.column(key, setting)
    n_labels, n_cells = len(labels.names), int((labels.codes >= 0).sum())
    if labels.continuous or n_labels == n_cells > 2 or n_labels > max(100, n_cells / 2):
        kind = "is continuous" if labels.continuous else "has nearly a value per cell"
        raise InputError(
            f"{file.name}: column {key!r} {kind} ({n_labels:,} values for {n_cells:,} cells). "
            f"Set `{setting}` to a column of categories."
        )
    require_within("labels", n_labels, file.name)
    return labels


def _looks_like_expression(matrix: Matrix) -> bool:
    n_cells, n_columns = matrix.shape
    if n_columns < EXPRESSION_COLUMNS:
        return False
    sample = matrix.data[: max(16, SAMPLED_VALUES // n_columns) if matrix.layout == "dense" else SAMPLED_VALUES]
    filled = np.count_nonzero(sample) / max(sample.size, 1) * matrix.stored_values / (n_cells * n_columns)
    return bool(filled < 0.5 and (sample >= 0).all())
