"""Gene lists and tables that users supply: UTF-8 text, Parquet, or a data frame."""

import csv
import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cellgauge.errors import InputError, few
from cellgauge.inputs.labels import Labels, as_text
from cellgauge.inputs.reads import WHOLE, note_read
from cellgauge.names import from_cell

if TYPE_CHECKING:
    import pandas as pd

type TableSource = str | os.PathLike[str] | pd.DataFrame
#: A file of gene names, or the names.
type GeneList = str | Sequence[str]

MISSING_NUMBERS = ["", "NA", "N/A", "#N/A", "null"]
SAVE_AS = "Save it as comma-separated UTF-8, with the header on the first line."
ONE_TO_A_LINE = "Save it as UTF-8, with one name to a line and no index."
GENE_HEADER = re.compile(r"genes?|gene[ _.]?(name|symbol|id)s?", re.IGNORECASE)


def require_file(path: str | os.PathLike[str]) -> None:
    """Raise an InputError if there is no file at `path`."""
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such file. Correct the path; a relative one starts at {os.getcwd()}.")


def repeated_names(names: Sequence[str]) -> list[str]:
    """List the names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def require_unique(names: Sequence[str], file: object, what: str) -> None:
    """Raise an InputError if a name occurs more than once. `what` says what they are names of."""
    if repeated := repeated_names(names):
        raise InputError(f"{file}: duplicate {what}: {few(repeated)}. Make them unique.")


def require_same(
    what: str, wanted: Sequence[str], origin: str, found: Sequence[str], file: str, fix: str, allow_extra: bool = False
) -> None:
    """Raise an InputError if the names `found` in `file` differ from those `wanted` by `origin`, order aside.

    `what` says what they are names of, and `fix` ends the message. With `allow_extra` only missing names are a fault.
    """
    wanted_set, found_set = set(wanted), set(found)
    missing = [name for name in wanted if name not in found_set]
    extra = [] if allow_extra else [name for name in found if name not in wanted_set]
    faults = [
        f"{len(names):,} {kind} ({few(names)})" for kind, names in (("missing", missing), ("extra", extra)) if names
    ]
    if faults:
        raise InputError(f"{file}: its {what} differ from those of {origin}: {' and '.join(faults)}. {fix}")


def list_name(genes: GeneList) -> str:
    """Give what a message calls a gene list."""
    return genes if isinstance(genes, str) else "the gene list"


def read_gene_list(source: GeneList) -> list[str]:
    """Take gene names from a list, or from a UTF-8 file that has one to a line, under a usual header or none."""
    genes = _lines(source) if isinstance(source, str) else [*map(as_text, source)]
    if not genes:
        raise InputError(f"{list_name(source)}: it names no gene. {ONE_TO_A_LINE}")
    require_unique(genes, list_name(source), "genes")
    return genes


def _lines(path: str) -> list[str]:
    require_file(path)
    note_read(path, WHOLE)
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            lines = [[cell.strip() for cell in row if cell.strip()] for row in csv.reader(file)]
    except UnicodeDecodeError, csv.Error:
        raise InputError(f"{path}: not UTF-8 text. {ONE_TO_A_LINE}") from None
    if wide := next((number for number, line in enumerate(lines, 1) if len(line) > 1), None):
        raise InputError(f"{path}: line {wide} has several columns. {ONE_TO_A_LINE}")
    names = [line[0] for line in lines if line]
    return names[1:] if names and GENE_HEADER.fullmatch(names[0]) else names


def as_pandas(frame: Any) -> pd.DataFrame:
    """Give a data frame or a single column as a data frame of pandas', which it may not be."""
    import pyarrow as pa

    frame = frame.to_frame() if hasattr(frame, "to_frame") else frame
    return frame if hasattr(frame, "iloc") else pa.table(frame).to_pandas()


def text_as_numbers(values: Any, table: str, column: str) -> np.ndarray:
    """Turn an Arrow column of text or floats into float64, with NaN where a value is missing."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_in(values, pa.array(MISSING_NUMBERS)), None, values)
    try:
        return values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{table}: column {column!r} is not all numbers ({error}). Write plain numbers, with a decimal point."
        ) from None


class UserTable:
    """This reads a table that a user supplies. Opening it reads the header, and `load` reads the rows.

    Columns are found by name, in any order or letter case. Text stays text, as a gene may be called NA.

    Parameters
    ----------
    source
        A data frame, or the path of a CSV, TSV or Parquet file.
    role
        What messages call a data frame, which has no file name.
    """

    def __init__(self, source: TableSource, role: str) -> None:
        import pyarrow as pa

        self._source = source
        self._path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        self.name = self._path or role
        self._rows: pa.Table | None = None
        if self._path:
            require_file(self._path)
        elif not hasattr(source, "columns"):
            raise InputError(f"{role} is a {type(source).__name__}. Pass a path or a data frame.")
        note_read(source, WHOLE)
        self._stored_names = [str(name) for name in self._read(None)]
        self.columns = [name.strip() for name in self._stored_names]

    def has(self, column: str) -> bool:
        """Tell whether the table has this column, in any letter case."""
        return column.casefold() in map(str.casefold, self.columns)

    def require(self, *columns: str) -> None:
        """Raise an InputError if the table lacks any of these columns."""
        if missing := [column for column in columns if not self.has(column)]:
            raise InputError(
                f"{self.name}: it lacks the column(s) {few(missing)}, and has {few(self.columns)}. {SAVE_AS}"
            )

    def load(self, *columns: str) -> UserTable:
        """Read these columns, without the rows that are blank in all of them."""
        self.require(*columns)
        require_unique([name.casefold() for name in self.columns if name], self.name, "columns")
        stored = {name.strip().casefold(): name for name in self._stored_names}
        table = self._read([stored[column.casefold()] for column in columns])
        self._rows = _without_blank_rows(table.rename_columns(columns))
        return self

    def labels(self, column: str) -> Labels:
        """Return a loaded column as labels. It is an error if a row has none."""
        assert self._rows is not None
        encoded = self._rows[column].combine_chunks().dictionary_encode()
        names = [from_cell(name) if isinstance(name, str) else name for name in encoded.dictionary.to_pylist()]
        labels = Labels.from_categories(encoded.indices.fill_null(-1).to_numpy(), names)
        if (labels.codes < 0).any():
            raise InputError(
                f"{self.name}: column {column!r} is empty in {(labels.codes < 0).sum():,} row(s). Fill or drop them."
            )
        return labels

    def numbers(self, column: str) -> np.ndarray:
        """Return a loaded column as float64, with NaN where a value is missing."""
        assert self._rows is not None
        return text_as_numbers(self._rows[column], self.name, column)

    def whole(self) -> pd.DataFrame:
        """Read every column of a file, with any index. A text file stays text, less its blank rows."""
        import pandas as pd

        if self._is_parquet:
            return self._read(self._stored_names).to_pandas()
        return _without_blank_rows(self._read([])).to_pandas(types_mapper=pd.ArrowDtype)

    @property
    def _is_parquet(self) -> bool:
        return str(self._path).lower().endswith((".parquet", ".pq"))

    def _read(self, columns: list[str] | None) -> Any:
        """Read the given columns, which for a text file are all if none is given; or only their names if it is None."""
        import pyarrow as pa
        from pyarrow import csv as arrow_csv
        from pyarrow import parquet

        try:
            if self._path is None:
                frame: Any = self._source
                return frame.columns if columns is None else pa.table(frame[columns]).select(columns)
            if self._is_parquet:
                return (
                    parquet.read_schema(self._path).names
                    if columns is None
                    else parquet.read_table(self._path, columns=columns)
                )
            parsing = arrow_csv.ParseOptions(
                delimiter="\t" if self._path.lower().removesuffix(".gz").endswith(".tsv") else ",",
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
            )
            if columns is None:
                with arrow_csv.open_csv(self._path, parse_options=parsing) as reader:
                    return reader.schema.names
            as_text = arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(columns or self._stored_names, pa.string()), include_columns=columns
            )
            return arrow_csv.read_csv(self._path, parse_options=parsing, convert_options=as_text)
        except (pa.ArrowException, UnicodeDecodeError, OSError) as error:
            cause = "".join(filter(str.isprintable, str(error)))[:140]
            widths = re.search(r"Expected (\d+) columns, got (\d+)", cause)
            if widths and int(widths[2]) == int(widths[1]) + 1 > 2:
                raise InputError(
                    f"{self.name}: a row has one value more than the header has names ({cause}). "
                    "Name every column: in R's write.table, set col.names = NA."
                ) from None
            raise InputError(f"{self.name}: cannot be read as a table ({cause}). {SAVE_AS}") from None


def _without_blank_rows(table: Any) -> Any:
    """Also turn all but floats into text, without the spaces around it."""
    import pyarrow as pa
    import pyarrow.compute as pc

    columns, filled = [], np.zeros(len(table), bool)
    for column in table.columns:
        if not pa.types.is_floating(column.type):
            column = pc.utf8_trim_whitespace(column.cast(pa.large_string())).fill_null("")
            filled |= pc.not_equal(column, "").to_numpy()
        else:
            filled |= column.is_valid().to_numpy()
        columns.append(column)
    table = pa.table(columns, table.column_names)
    return table if filled.all() else table.filter(filled)
