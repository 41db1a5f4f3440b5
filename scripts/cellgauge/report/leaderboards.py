"""Write both leaderboards."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cellgauge.outputs.tables import write_table
from cellgauge.report.embedding_board import embedding_board
from cellgauge.report.finished import Finished
from cellgauge.report.perturbation_board import perturbation_board, read_panels

WHOLE_NUMBERS = ("rank", "rank_low", "rank_high", "panel", "n_perturbations", "n_no_skill")


def write_leaderboards(settings: dict[str, Any], paths: Mapping[str, str]) -> None:
    if "embedding" in settings:
        _write(paths["embedding"], embedding_board(Finished.of(settings, "embedding"), settings["family_weights"]))
    if "perturbation" in settings:
        run = Finished.of(settings, "perturbation")
        _write(paths["perturbation"], perturbation_board(run, read_panels(run)))


def _write(path: str, board: pd.DataFrame) -> None:
    whole = {
        name: [int(value) if value == value else None for value in board[name]]
        for name in WHOLE_NUMBERS
        if name in board
    }
    write_table(path, {name: board[name].tolist() for name in board} | whole)
