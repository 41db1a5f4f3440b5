"""A table whose rows are cells or perturbations: CSV, TSV, Parquet, or a data frame."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from cellgauge.errors import InputError, few
from cellgauge.inputs.annotated import Annotated, Axis
from cellgauge.inputs.labels import Labels, are_row_numbers, as_text
from cellgauge.inputs.matrix import Matrix
from cellgauge.inputs.reads import WHOLE, identity, note_read, require_unchanged
from cellgauge.inputs.text import (
    MISSING_NUMBERS,
    SAVE_AS,
    TableSource,
    UserTable,
    as_pandas,
    require_unique,
    text_as_numbers,
)

if TYPE_CHECKING:
    import pandas as pd

#: What pandas and R call an index that had no name.
UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.1")
NUMBERED = re.compile(r"(.*?)(\d+)")
FRACTION = re.compile(r"-?\d*\.\d+([eE][+-]?\d+)?")


class Table(Annotated):
    """Every column is one of obs. X is those that hold numbers, or those that `with_values_in` chooses."""

    def __init__(self, source: TableSource, role: str = "the data frame") -> None:
        path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        name = path or role
        self._frame = _read(path, tuple(identity(path))) if path else _tidy(as_pandas(source), role)
        self._chosen: Sequence[str] | None = None
        super().__init__(source, name, len(self._frame), {"obs": [*self._frame]}, has_x=True)
        self._note(WHOLE)
        self.held_bytes = int(self._frame.memory_usage().sum())

    def choose_dimensions(self, label_columns: Collection[str]) -> None:
        """Take as X the columns of an embedding: those numbered in a row, such as PC1 to PC50, or else all numbers.

        So a count of genes beside them, or a batch that is a number, is no dimension.
        """
        columns = [name for name in self._frame if name not in label_columns]
        by_prefix: dict[str, list[str]] = defaultdict(list)
        for numbered in filter(None, map(NUMBERED.fullmatch, columns)):
            by_prefix[numbered[1]].append(numbered[0])
        runs = (names for start, names in by_prefix.items() if _are_consecutive(names, start))
        series = [names for names in runs if any(map(self._is_numeric, names))]
        series.sort(key=len, reverse=True)
        if series[1:] and len(series[0]) <= 2 * len(series[1]):
            raise InputError(
                f"{self.name}: the columns {few(series[0], 2)} could be the embedding, and so could "
                f"{few(series[1], 2)}. Keep one set."
            )
        longest = series[0] if series else []
        others = [*filter(self._is_numeric, {*columns}.difference(longest))]
        self._chosen = longest if len(longest) > len(others) else [*filter(self._is_numeric, columns)]
        taken = {*self._columns}
        self.keys["obs"] = [name for name in self._frame if name not in taken]

    def choose_genes(self, label_columns: Collection[str], pert_col: str) -> None:
        """Take as X all numbers but the labels. Without a column `pert_col`, the rows' names are the perturbations."""
        import pandas as pd

        self._chosen = [name for name in self._frame if name not in label_columns and self._is_numeric(name)]
        if pert_col not in self._frame and not are_row_numbers(self._row_names):
            self._frame = pd.concat([self._frame, pd.Series(self._row_names, self._frame.index, name=pert_col)], axis=1)
            self.keys["obs"].append(pert_col)

    def describe_values(self) -> str:
        """Say for a note which columns were taken."""
        return f"columns={self._columns[0]}..{self._columns[-1]}"

    def _note(self, part: str) -> None:
        note_read(self._source, WHOLE)

    def _names(self, axis: Axis) -> list[str]:
        return self._row_names if axis == "obs" else [*self._columns]

    def _column(self, axis: Axis, key: str) -> Labels:
        labels = Labels.from_column(self._frame[key])
        if not all(map(_is_number, labels.names)):
            return labels
        # pandas writes a whole number as 1.0 beside a fraction or a missing value.
        names = [name.removesuffix(".0") for name in labels.names]
        return Labels.from_categories(labels.codes, names, labels.continuous)

    def _matrix(self, place: str, key: str | None, name: str) -> Matrix:
        import pandas as pd

        if len(self._columns) == 1 and holds_vectors(self._frame[self._columns[0]]):
            return Matrix.of(self.name, self._vectors(self._columns[0]))
        columns = {column: self._numbers(column) for column in self._columns}
        return Matrix.of(self.name, Matrix.of_frame(self.name, pd.DataFrame(columns)).data)

    @property
    def _columns(self) -> Sequence[str]:
        if vectors := [
            name for name, dtype in self._frame.dtypes.items() if dtype.kind == "O" and holds_vectors(self._frame[name])
        ]:
            if vectors[1:]:
                raise InputError(f"{self.name}: the columns {few(vectors)} each hold vectors. Keep one.")
            return vectors
        if columns := [*filter(self._is_numeric, self._frame)] if self._chosen is None else self._chosen:
            return columns
        raise InputError(
            f"{self.name}: no column ({few(self._frame, 3)[:80]}) holds numbers with a decimal point. {SAVE_AS}"
        )

    @cached_property
    def _row_names(self) -> list[str]:
        """The index; but where that is only numbers, a column of text that names each."""
        index = [as_text(name) for name in self._frame.index]
        if not all(name.isdecimal() for name in index):
            return index
        texts = (
            self._frame[name]
            for name in self._frame
            if not (self._is_numeric(name) or holds_vectors(self._frame[name]))
        )
        names = next((column for column in texts if column.is_unique), None)
        return index if names is None else [as_text(name) for name in names]

    def _vectors(self, column: str) -> np.ndarray:
        try:
            return np.stack(self._frame[column].tolist())
        except ValueError:
            raise InputError(
                f"{self.name}: the vectors of {column!r} differ in length, or one is missing. Give every row one."
            ) from None

    def _is_numeric(self, column: str) -> bool:
        """Text counts if most of its first values are numbers, so that a stray word is an error and drops no column."""
        import pandas as pd

        values = self._frame[column]
        if not isinstance(values.dtype, pd.ArrowDtype):
            return values.dtype.kind in "iuf"
        first = [text for text in values[:20].tolist() if text not in MISSING_NUMBERS]
        first = first or values[~values.isin(MISSING_NUMBERS)][:20].tolist()
        return 2 * sum(map(_is_number, first)) > len(first)

    def _numbers(self, column: str) -> Any:
        import pandas as pd
        import pyarrow as pa

        values = self._frame[column].array
        return (
            text_as_numbers(pa.array(values), self.name, column) if isinstance(values.dtype, pd.ArrowDtype) else values
        )


def holds_vectors(column: pd.Series) -> bool:
    """Tell whether each row of a column is a whole vector, as in many Parquet files of embeddings."""
    return column.dtype.kind == "O" and isinstance(next(iter(column.dropna()), None), list | np.ndarray)


@lru_cache(maxsize=1)
def _read(path: str, version: tuple[int, ...]) -> pd.DataFrame:
    """The check and the steps of one process open the same `version` of a file several times over."""
    frame = _tidy(UserTable(path, "").whole(), path)
    require_unchanged(path, [*version])
    if frame.shape[1] == 1 and {";", "\t"} & {*frame.columns[0]}:
        raise InputError(f"{path}: its header is one column, with semicolons or tabs in it. {SAVE_AS}")
    if 2 * sum(bool(FRACTION.fullmatch(name)) for name in frame) > frame.shape[1]:
        raise InputError(f"{path}: its first line holds values, and no names of columns. Add a header, or save a .npy.")
    return frame


def _tidy(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Name the columns by text, and make an unnamed one the index. An index with a name is a column too."""
    if any(frame.index.names) and not frame.columns.isin(frame.index.names).any():
        frame = frame.reset_index().set_axis(frame.index.get_level_values(0))
    frame = frame.set_axis([as_text(column).strip() for column in frame.columns], axis=1)
    unnamed = np.array([bool(UNNAMED.fullmatch(column)) for column in frame.columns], bool)
    # A table that was read and saved again has two, and the later one is the older. Spreadsheets add blank ones.
    indexes = (frame.iloc[:, i].to_numpy(object) for i in np.flatnonzero(unnamed)[::-1])
    if (
        index := next((own for own in indexes if any(as_text(name) not in ("", "nan") for name in own)), None)
    ) is not None:
        frame = frame.set_axis(index)
    frame = frame.loc[:, ~unnamed]
    require_unique([*frame.columns], name, "columns")
    return frame


def _are_consecutive(names: list[str], start: str) -> bool:
    numbers = {int(name.removeprefix(start)) for name in names}
    return 1 < len(names) == max(numbers) - min(numbers) + 1


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
