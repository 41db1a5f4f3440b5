"""A column of labels as text, however it was stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

#: What converters make of a missing label: pandas' `astype(str)`, R's NA as text, and R's NA as an integer.
MISSING_SPELLINGS = frozenset({"nan", "NaN", "NA", "<NA>", "None", "NaT", str(-(2**31))})
_YAML_BOOLEANS = {True: ("true", "yes", "on"), False: ("false", "no", "off")}

#: A label as a config or a caller may give it.
type Label = str | int | float | bool


@dataclass(frozen=True)
class Labels:
    """Labels hold a column as a categorical does: a list of names, and a code for each cell."""

    #: Each cell's position in `names`, or -1 where it has no label.
    codes: np.ndarray
    #: The labels in use, in the order of the column's categories, or sorted if it has none.
    names: list[str]
    #: Whether the column was not categorical and held fractional numbers.
    continuous: bool = False

    @staticmethod
    def from_categories(codes: np.ndarray, categories: Iterable[object], continuous: bool = False) -> Labels:
        """Make labels from a categorical's codes and categories. Blank and unused categories are dropped."""
        texts = [as_text(category) for category in categories]
        everything = Labels(np.maximum(np.asarray(codes, np.int64), -1).astype(np.int32), texts, continuous)
        return everything.only([text for text in dict.fromkeys(texts) if text.strip()]).select(slice(None))

    @staticmethod
    def from_values(values: np.ndarray, missing: np.ndarray | None = None) -> Labels:
        """Make labels from one value for each cell. A cell has none if it is NaN, blank or marked in `missing`."""
        present = np.ones(len(values), bool) if missing is None else ~missing
        continuous = False
        if values.dtype.kind == "f":
            present &= ~np.isnan(values)
            continuous = bool(np.any(values[present] != np.rint(values[present])))
        elif values.dtype.kind == "O":
            values = np.array([as_text(value) for value in values], dtype=np.dtypes.StringDType())
        codes = np.full(len(values), -1)
        categories, codes[present] = np.unique(values[present], return_inverse=True)
        return Labels.from_categories(codes, categories, continuous)

    @staticmethod
    def from_column(column: Any) -> Labels:
        """Make labels from a column of a data frame, or any array that could be one."""
        import pandas as pd

        column = pd.Series(column, copy=False)
        if isinstance(column.dtype, pd.CategoricalDtype):
            return Labels.from_categories(column.cat.codes.to_numpy(), column.cat.categories.to_numpy())
        return Labels.from_values(column.to_numpy(), column.isna().to_numpy())

    def only(self, names: Sequence[str]) -> Labels:
        """Renumber the labels to their positions in `names`. A cell with any other label then has none."""
        place = {name: i for i, name in enumerate(names)}
        renumbered = np.array([place.get(name, -1) for name in self.names] + [-1], np.int32)
        return Labels(renumbered[self.codes], list(names), self.continuous)

    def without_missing(self, kept: Iterable[Label]) -> Labels:
        """Drop the labels that spell out a missing value, such as "nan", unless they are among `kept`."""
        missing = MISSING_SPELLINGS.intersection(self.names)
        if missing:
            missing -= set(map(as_text, kept))
        return self.only([name for name in self.names if name not in missing]) if missing else self

    def select(self, cells: np.ndarray | slice) -> Labels:
        """Keep only these cells, and drop the labels that none of them has."""
        chosen = Labels(self.codes[cells], self.names, self.continuous)
        return chosen.only([name for name, size in zip(self.names, chosen.sizes(), strict=True) if size])

    def sorted(self) -> Labels:
        """Renumber the labels so that their names are in sorted order."""
        return self.only(sorted(self.names))

    @property
    def could_name_each(self) -> bool:
        """Tell whether most rows have a label of their own, which is no number, as gene symbols are."""
        numeric = self.continuous or all(name.lstrip("-").replace(".", "", 1).isdecimal() for name in self.names)
        return not numeric and 2 * len(self.names) > len(self.codes)

    def sizes(self) -> np.ndarray:
        """Count the cells of each label."""
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def members(self) -> list[np.ndarray]:
        """Return the cells of each label, in file order."""
        bounds = np.cumsum([np.count_nonzero(self.codes < 0), *self.sizes()])
        return np.split(np.argsort(self.codes, kind="stable"), bounds)[1:-1]

    def texts(self) -> list[str]:
        """Return each cell's label as text, which is empty where it has none."""
        return np.array([*self.names, ""], dtype=object)[self.codes].tolist()

    def find(self, wanted: Label) -> str | None:
        """Find the label that a setting means, or return None if there is not exactly one.

        YAML turns `no` into False and `0.0` into a number before we see them, so those match their spellings.
        """
        if isinstance(wanted, bool):
            alike = [name for name in self.names if name.lower() in _YAML_BOOLEANS[wanted]]
        elif as_text(wanted) in self.names:
            return as_text(wanted)
        else:
            alike = [name for name in self.names if _number(name) == _number(wanted)]
        return alike[0] if len(alike) == 1 else None


def are_row_numbers(names: Sequence[str]) -> bool:
    """Tell whether names only count the rows, from 0 as pandas does or from 1 as R does, in any order."""
    if not all(name.isdecimal() for name in names):
        return False
    numbers = sorted(map(int, names))
    return numbers in (list(range(len(names))), list(range(1, len(names) + 1)))


def as_text(value: object) -> str:
    """Turn a stored value into text. Bytes are decoded, and a whole number such as 1.0 becomes "1"."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def _number(value: Label) -> float:
    try:
        return float(value)
    except ValueError:
        return np.nan
