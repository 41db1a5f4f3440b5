"""Result tables as CSV files: every digit kept, text left as text, and an undefined value an empty cell."""

import csv
from collections.abc import Collection, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, Self

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from cellgauge.names import as_cell, from_cell
from cellgauge.outputs.atomic import PathLike, atomic

#: The layout of the result tables and DE tables; see docs/outputs.md.
TABLE_FORMAT = 1
#: The columns of our tables that hold text, even where it looks like a number or reads `NA`.
TEXT_COLUMNS = frozenset(
    {"sample_id", "method", "metric", "note", "metric_group", "label", "batch", "fingerprint", "barcode", "true_label"}
    | {"dataset", "context", "model", "best_model", "baseline_kind", "perturbation", "cause", "reason"}
    | {"group", "kind", "other", "beats", "outcome", "flags", "flag", "detail", "verdict", "predicted", "gene"}
)


def write_table(path: PathLike, table: pd.DataFrame) -> None:
    """Write `table` without its index, whole or not at all; with tabs if the path ends in .tsv."""
    columns = [map(_cell, column.tolist(), column.isna().tolist(), strict=True) for _, column in table.items()]
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        # csv quotes a line break only if it is in the line terminator, so it is given both kinds. Rows end in one.
        rows = SimpleNamespace(write=lambda row: file.write(f"{row[:-2]}\n"))
        writer = csv.writer(rows, delimiter=_delimiter(path), lineterminator="\r\n")
        writer.writerow(map(as_cell, table.columns))
        writer.writerows(zip(*columns, strict=True))


def read_table(path: PathLike, text: Collection[str] = TEXT_COLUMNS) -> pd.DataFrame:
    """Read one of our own tables back. The columns in `text` are text, and the others numbers."""
    table = arrow_csv.read_csv(
        path,
        arrow_csv.ReadOptions(use_threads=False),
        arrow_csv.ParseOptions(delimiter=_delimiter(path), newlines_in_values=True),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(text, pa.string()), null_values=[""]),
    )
    columns = zip(table.column_names, table.columns, strict=True)
    return pd.DataFrame({from_cell(name): _values(column) for name, column in columns})


def stack(tables: Iterable[pd.DataFrame], columns: Iterable[str] = ()) -> pd.DataFrame:
    """Put tables under one another. Without any row, the result has the first table's columns, or else `columns`."""
    listed = [*tables] or [pd.DataFrame(columns=[*columns])]
    return pd.concat([table for table in listed if len(table)] or listed[:1], ignore_index=True)


class Tables(Mapping[str, pd.DataFrame]):
    """This holds a stage's tables by name. One that is on disk is read when it is first used."""

    def __init__(self, tables: Mapping[str, pd.DataFrame | str]) -> None:
        self._tables = dict(tables)

    def save(self, paths: Mapping[str, str]) -> None:
        """Write each table to the path of the same name."""
        for name, path in paths.items():
            write_table(path, self[name])

    @classmethod
    def load(cls, paths: Mapping[str, str]) -> Self:
        """Open the tables that `save` wrote to these paths."""
        return cls(paths)

    def __getitem__(self, name: str) -> pd.DataFrame:
        if isinstance(table := self._tables[name], str):
            table = self._tables[name] = read_table(table)
        return table

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


def _delimiter(path: PathLike) -> str:
    return "\t" if str(path).endswith(".tsv") else ","


def _values(column: pa.ChunkedArray) -> Any:
    if pa.types.is_string(column.type):
        return pd.array([*map(from_cell, column.to_pylist())], dtype="str")
    return (column.cast(pa.float64()) if pa.types.is_null(column.type) else column).to_numpy()


def _cell(value: Any, undefined: bool) -> Any:
    if undefined:
        return ""
    return as_cell(value) if isinstance(value, str) else value
