"""A summary's differential expression as a long table, written a few perturbations at a time."""

import os
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from cellgauge.kernels.threads import spans, stream
from cellgauge.outputs.atomic import PathLike, atomic
from cellgauge.outputs.names import as_cell
from cellgauge.outputs.tables import TABLE_FORMAT
from cellgauge.perturbation.comparison import required
from cellgauge.perturbation.summary import DE, Summary

ROWS_PER_PART = 2**17
_NAMES = pa.dictionary(pa.int32(), pa.string())
SCHEMA = pa.schema(
    {"target": _NAMES, "feature": _NAMES, "target_mean": pa.float64(), "ref_mean": pa.float64()}
    | {"target_membership": pa.int64(), "ref_membership": pa.int64()}
    | dict.fromkeys(("log2_fold_change", "percent_change", "p_value", "statistic", "fdr"), pa.float64())
)


def de_table(summary: Summary, test: str = "de") -> pa.Table:
    part, parts = _parts(summary, test, str)
    return pa.concat_tables([SCHEMA.empty_table(), *map(part, parts)])


def write_de_table(path: PathLike, summary: Summary, test: str = "de") -> None:
    """Parquet or CSV, by the path's ending. A summary that could not be tested gives the header alone."""
    with atomic(path) as partial_path, partial_path.open("wb") as file:
        if os.fspath(path).endswith(".parquet"):
            from pyarrow import parquet

            repeating = ["target", "feature", "target_membership", "ref_membership"]
            with parquet.ParquetWriter(file, SCHEMA, use_dictionary=repeating, store_schema=False) as writer:
                writer.add_key_value_metadata({"cellgauge_format": str(TABLE_FORMAT)})
                for table in stream(*_parts(summary, test, str)):
                    writer.write_table(table)
        else:
            part, parts = _parts(summary, test, as_cell)
            plain = not set("".join(summary.genes + summary.perturbations)) & set(',"\r\n')
            file.write(",".join(SCHEMA.names).encode() + b"\n")
            file.writelines(stream(lambda span: _as_csv(part(span), plain), parts))


def _as_csv(table: pa.Table, plain: bool) -> pa.Buffer:
    from pyarrow import csv

    sink = pa.BufferOutputStream()
    csv.write_csv(table, sink, csv.WriteOptions(include_header=False, quoting_style="none" if plain else "needed"))
    return sink.getvalue()


def _parts(summary: Summary, test: str, text: Callable[[str], str]) -> tuple[Callable[[slice], pa.Table], list[slice]]:
    de = getattr(summary, test)
    names = [_strings([text(name) for name in own]) for own in (summary.perturbations, summary.genes)]
    parts = spans(len(summary.perturbations), max(1, ROWS_PER_PART // len(summary.genes)))
    return partial(_part, de, names), parts if de else []


def _part(de: DE, names: list[pa.Array], span: slice) -> pa.Table:
    present, means, sizes = ~np.isnan(de.fdr[span]), required(de.means), required(de.sizes)
    rows, genes = np.nonzero(present)
    rows += span.start
    target, reference = means[span][present], means[-1][genes]
    with np.errstate(divide="ignore", invalid="ignore"):
        percent = np.where(target == reference, 0, (target - reference) / (reference + de.epsilon))
    change, p_value, statistic, fdr = (
        required(own)[span][present] for own in (de.log2_fold_change, de.p_value, de.statistic, de.fdr)
    )
    values = [target, reference, sizes[rows], np.full(len(rows), sizes[-1]), change, percent, p_value, statistic, fdr]
    labels = [
        pa.DictionaryArray.from_arrays(_numbers(codes.astype(np.int32)), own)
        for codes, own in zip((rows, genes), names, strict=True)
    ]
    return pa.Table.from_arrays([*labels, *map(_numbers, values)], schema=SCHEMA)


# pa.array imports pandas, which takes longer than writing most tables; these two wrap buffers instead.
def _numbers(values: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def _strings(names: list[str]) -> pa.Array:
    encoded = [name.encode() for name in names]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.Array.from_buffers(
        pa.string(), len(names), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    )
