"""Where the embedding tables go, and a method's tables from those of its files."""

from collections.abc import Mapping, Sequence

from cellgauge.outputs.atomic import PathLike
from cellgauge.outputs.tables import Table, from_rows, stack, write_table

GROUP_NAMES = {"bio": "bio_conservation", "batch": "batch_mixing", "scib": "scib"}
LONG_COLUMNS = (
    "sample_id",
    "method",
    "metric",
    "value",
    "note",
    "metric_group",
    "n_cells",
    "n_dims",
    "n_labels",
    "n_batches",
)


def _stem(group: str, clustering: str) -> str:
    return GROUP_NAMES[group] + ("_leiden" if clustering == "leiden" and group != "scib" else "")


def file_paths(root: str, group: str, clustering: str, method: str, dataset: str) -> dict[str, str]:
    """One file's tables by kind. `method` and `dataset` are safe ids, or wildcards."""

    def path(folder: str, ending: str = ".csv") -> str:
        return f"{root}/{_stem(group, clustering)}_{folder}/{method}/{dataset}_{method}{ending}"

    paths = {kind: path(kind) for kind in ("metrics", "per_label", "cells")}
    if group == "bio":
        paths |= {
            "labels": path("predictions", f"_{clustering}_labels.tsv"),
            "scan": path("scan"),
            "seeds": path("seeds"),
        }
    return paths


def method_paths(root: str, group: str, clustering: str, method: str) -> dict[str, str]:
    return {form: f"{root}/{method}_{_stem(group, clustering)}_metrics_{form}.csv" for form in ("long", "wide")}


def write_file_tables(tables: Mapping[str, Table], paths: Mapping[str, PathLike]) -> None:
    for kind, table in tables.items():
        write_table(paths[kind], table, "\t" if kind == "labels" else ",")


def widen(long: Table) -> Table:
    metrics = sorted(set(long["metric"]))
    rows: dict[tuple[str, str], dict[str, object]] = {}
    for dataset, method, metric, value in zip(*(long[column] for column in LONG_COLUMNS[:4]), strict=True):
        rows.setdefault((dataset, method), {})[metric] = value
    return from_rows([*LONG_COLUMNS[:2], *metrics], ([*key, *map(rows[key].get, metrics)] for key in sorted(rows)))


def write_method_tables(files: Sequence[Table], long: PathLike, wide: PathLike) -> None:
    table = stack(files)
    write_table(long, table)
    write_table(wide, widen(table))
