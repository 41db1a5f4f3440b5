"""Small result tables, as columns by name. The standard library writes them, as pandas is slow to import."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from cellgauge.outputs.atomic import PathLike, atomic
from cellgauge.outputs.names import as_cell, from_cell

type Table = dict[str, Any]

#: The layout of the result tables and DE tables; see docs/outputs.md.
TABLE_FORMAT = 1


def from_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    listed = list(rows)
    return {name: [row[i] for row in listed] for i, name in enumerate(columns)}


def stack(tables: Sequence[Table]) -> Table:
    return {name: [value for table in tables for value in table[name]] for name in tables[0]}


def write_table(path: PathLike, table: Mapping[Any, Any], delimiter: str = ",") -> None:
    """Floats keep every digit; an undefined value is an empty cell."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        # csv quotes a line break only if it is in the line terminator, so it is given both kinds. Rows end in one.
        rows = SimpleNamespace(write=lambda row: file.write(f"{row[:-2]}\n"))
        writer = csv.writer(rows, delimiter=delimiter, lineterminator="\r\n")
        writer.writerow(map(as_cell, table))
        writer.writerows(zip(*(map(_cell, table[name]) for name in table), strict=True))


def read_table(path: PathLike) -> Table:
    """One of our own tables, every cell as text."""
    with open(path, encoding="utf-8", newline="") as file:
        header, *rows = ([from_cell(cell) for cell in row] for row in csv.reader(file))
    return from_rows(header, rows)


def numbers(cells: Iterable[Any]) -> np.ndarray:
    return np.array([np.nan if cell == "" else float(cell) for cell in cells])


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return as_cell(value)
    return "" if value is None or value != value else value
