"""Tables and small charts as the page's template wants them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

SHADES = 9


class Cell(NamedTuple):
    text: str
    #: What a numeric column sorts by; empty for an undefined value, and None for text.
    number: float | str | None = None
    shade: int | None = None
    hint: str = ""


@dataclass(frozen=True)
class Grid:
    #: (title, hint)
    columns: list[tuple[str, str]]
    rows: list[tuple[Cell, ...]]

    @staticmethod
    def of(columns: Mapping[str, Sequence[Cell]], hints: Mapping[str, str] | None = None) -> "Grid":
        return Grid(
            [(name, (hints or {}).get(name, "")) for name in columns], list(zip(*columns.values(), strict=True))
        )


def show(value: float, decimals: int | None = None) -> str:
    if math.isnan(value):
        return "–"
    if decimals is None and value != 0 and abs(value) < 0.01:
        return f"{value:.2g}".replace("-", "−")
    return f"{value:z,.{decimals if decimals is not None else 3 if abs(value) < 10 else 1}f}".replace("-", "−")


def texts(values: Iterable[Any]) -> list[Cell]:
    return [Cell(value if isinstance(value, str) else "") for value in values]


def shaded(
    values: Iterable[float],
    direction: str | None = None,
    decimals: int | None = None,
    limits: Sequence[float] | None = None,
) -> list[Cell]:
    """Darker is better, between `limits` or else the column's extremes; no shade without a direction."""
    numbers = [float(value) for value in values]
    finite = [value for value in numbers if math.isfinite(value)]
    low, high = limits or (min(finite, default=0), max(finite, default=0))

    def shade(value: float) -> int | None:
        if not direction or not math.isfinite(value) or high <= low:
            return None
        share = (value - low) / (high - low)
        return round((SHADES - 1) * (share if direction == "higher" else 1 - share))

    return [
        Cell(show(value, decimals), "" if math.isnan(value) else float(f"{value:.6g}"), shade(value))
        for value in numbers
    ]


def ranges(lows: pd.Series, highs: pd.Series, decimals: int | None = None) -> list[Cell]:
    cells = shaded(lows, decimals=decimals)
    ends = [dict.fromkeys([cell.text, show(high, decimals)]) for cell, high in zip(cells, highs, strict=True)]
    return [cell._replace(text=" to ".join(own)) for cell, own in zip(cells, ends, strict=True)]


@dataclass(frozen=True)
class Axis:
    """From data to pixels."""

    low: float
    high: float
    start: float
    end: float

    @staticmethod
    def covering(values: Iterable[float], start: float, end: float) -> "Axis":
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        margin = 0.5 * (max(finite) == min(finite))
        return Axis(min(finite) - margin, max(finite) + margin, start, end)

    def __call__(self, value: Any) -> Any:
        return np.round(self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1)
