"""Tables on the terminal."""

from collections.abc import Mapping
from typing import Any


def print_table(table: Mapping[str, Any]) -> None:
    columns = [[name, *map(_text, cells)] for name, cells in table.items()]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if value == value else "NaN"
    return "".join(character if character.isprintable() else "?" for character in str(value))
