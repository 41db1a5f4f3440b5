"""The tables of a run's jobs, and the jobs that did not finish."""

import json
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cellgauge.errors import InputError
from cellgauge.outputs.tables import TABLE_FORMAT, numbers, read_table, stack

type Entry = dict[str, Any]

NUMERIC = {
    "value",
    "n_cells",
    "resolution",
    "n_clusters",
    "NMI",
    "ARI",
    "n_seeds",
    "std",
    "x",
    "y",
    "score",
    "baseline",
    "replicate",
}


@dataclass(frozen=True)
class Finished:
    entries: list[Entry]
    gaps: list[Entry]

    @staticmethod
    def of(settings: dict[str, Any], job: str) -> "Finished":
        unfinished = set(settings.get("unfinished", ()))
        sorted_entries: dict[bool, list[Entry]] = defaultdict(list)
        for entry in settings[job]:
            paths = entry["tables"].values()
            sorted_entries[unfinished.isdisjoint(paths) and all(map(os.path.exists, paths))].append(entry)
        return Finished(sorted_entries[True], sorted_entries[False])

    def frame(self, table: str, columns: list[str]) -> pd.DataFrame:
        """These columns of every entry's `table`, stacked."""
        tables = [read_table(entry["tables"][table]) for entry in self.entries if table in entry["tables"]]
        return as_frame(stack([dict.fromkeys(columns, ()), *tables]))


def as_frame(table: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(
        {name: numbers(cells) if name in NUMERIC else pd.Series(cells, dtype=object) for name, cells in table.items()}
    )


def read_notes(path: str) -> dict[str, Any]:
    notes = json.loads(Path(path).read_text(encoding="utf-8"))
    if notes["format"] > TABLE_FORMAT:
        raise InputError(f"{path}: these results are from a later release. Upgrade cellgauge.")
    return notes
