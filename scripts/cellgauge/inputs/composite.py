"""Labels that are made of several columns, such as a drug and its dose."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellgauge.errors import InputError, few
from cellgauge.inputs.annotated import Annotated
from cellgauge.inputs.labels import Label, Labels

SEPARATOR = "_"

#: A setting that names one column of obs, or several.
type Columns = str | Sequence[str]


def column_names(columns: Columns) -> list[str]:
    """List the columns that a setting names."""
    return [columns] if isinstance(columns, str) else [*columns]


def joined_name(columns: Columns) -> str:
    """Name the one column that stands for them all in a table."""
    return SEPARATOR.join(column_names(columns))


@dataclass(frozen=True)
class Composite:
    """Each cell's label, and the values that each label was joined from."""

    labels: Labels
    #: By label, its value in each column, which is empty where it has none.
    values: dict[str, tuple[str, ...]]
    columns: list[Labels]

    @staticmethod
    def read(
        file: Annotated, columns: Columns, setting: str, kept: Sequence[Label], controls: Sequence[Label] = ()
    ) -> Composite:
        """Read and join the columns that `setting` names.

        A cell that lacks one of its values has no label, unless another marks it as one of the `controls`: a vehicle
        often has no dose. `kept` are the values that are real although they spell a missing one.
        """
        parts = [file.column(name, setting).without_missing([*kept, *controls]) for name in column_names(columns)]
        if len(parts) == 1:
            return Composite(parts[0], {name: (name,) for name in parts[0].names}, parts)
        distinct, codes = np.unique(np.stack([part.codes for part in parts], axis=1), axis=0, return_inverse=True)
        rows = [*zip(*(Labels(distinct[:, i], part.names).texts() for i, part in enumerate(parts)), strict=True)]
        marks = [mark for control in controls if (mark := _find_value(parts, control))]
        usable = [all(row) or any(row[column] == value for column, value in marks) for row in rows]
        names = [SEPARATOR.join(filter(None, row)) if use else "" for row, use in zip(rows, usable, strict=True)]
        if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
            raise InputError(
                f"{file.name}: different values of the columns of `{setting}` join to the same label, {few(repeated)}. "
                "Join them yourself, into one column."
            )
        values = {name: row for name, row in zip(names, rows, strict=True) if name}
        return Composite(Labels.from_categories(codes, names), values, parts)

    def find(self, wanted: Label) -> list[str]:
        """List the labels that a setting means: the one that it spells, or else all that have it as a value."""
        if (name := self.labels.find(wanted)) is not None:
            return [name]
        mark = _find_value(self.columns, wanted)
        return [name for name, row in self.values.items() if mark and row[mark[0]] == mark[1]]


def _find_value(columns: list[Labels], wanted: Label) -> tuple[int, str] | None:
    """Find the first column that has a value, and how it is spelt there."""
    found = ((i, name) for i, column in enumerate(columns) if (name := column.find(wanted)) is not None)
    return next(found, None)
