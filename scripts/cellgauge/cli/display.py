"""Tables on the terminal."""

from typing import TYPE_CHECKING, Any

from cellgauge.errors import printable

if TYPE_CHECKING:
    import pandas as pd


def print_table(table: pd.DataFrame) -> None:
    """Print the columns side by side, aligned to the left."""
    columns = [[_text(name), *map(_text, cells)] for name, cells in table.items()]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if value == value else "NaN"
    return printable(str(value))
