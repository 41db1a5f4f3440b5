"""What the page is made of. Each section is a list of these, and page.html has the markup of each kind."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite

from markupsafe import Markup, escape

from cellgauge.report.cells import Cell, Column
from cellgauge.report.drawing import Drawn
from cellgauge.report.glossary import Term

#: A text with more characters may take several lines.
LONGEST_UNBROKEN = 24


@dataclass(frozen=True)
class Heading:
    """A title. One with an `anchor` is in the page's menu."""

    text: str
    level: int = 3
    anchor: str = ""


@dataclass(frozen=True)
class Text:
    """A paragraph. Its `style` is verdict, warning or plain; without one it is a note."""

    text: str
    style: str = ""


@dataclass(frozen=True)
class Bullets:
    """A list of sentences."""

    items: Sequence[str]


@dataclass(frozen=True)
class Definitions:
    """Names with their meanings, written out."""

    terms: Sequence[Term]


@dataclass(frozen=True)
class Table:
    """A table that can be sorted and downloaded. `name` is that of its files."""

    name: str
    columns: Sequence[Column]

    @property
    def rows(self) -> Markup:
        """The rows' markup. A large study has 100,000 cells, which would take the template ten times as long."""
        rows = zip(*([*map(_cell, column.cells)] for column in self.columns), strict=True)
        return Markup("".join(f"<tr>{''.join(row)}</tr>\n" for row in rows))


@dataclass(frozen=True)
class Picture:
    """A figure that is saved too, under its `name`."""

    name: str
    drawn: Drawn
    title: str
    caption: str = ""


@dataclass(frozen=True)
class Scan:
    """One method's Leiden scan, as a chart. It is drawn in the page, as a study can have hundreds."""

    name: str
    caption: str
    #: For each seed, the points of each curve, in the chart's pixels.
    curves: Sequence[Mapping[str, str]]
    #: Where the scored resolution is, and the ends of the axis.
    chosen: float
    ends: tuple[str, str]


@dataclass(frozen=True)
class Explorer:
    """A table of perturbations, and the genes of a chosen one. The browser fills both from `real` and `models`."""

    name: str
    table: Table
    genes: Table
    #: As JSON.
    real: Markup
    models: Mapping[str, Markup]


@dataclass(frozen=True)
class Chooser:
    """Shows one of several parts at a time. Paper gets them all, or without `print_all` the chosen one."""

    label: str
    parts: Mapping[str, Sequence[Block]]
    print_all: bool = False


@dataclass(frozen=True)
class Details:
    """Blocks that are folded away at first."""

    summary: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Row:
    """Figures that stand side by side where there is room."""

    blocks: Sequence[Block]


type Block = Heading | Text | Bullets | Definitions | Table | Picture | Scan | Explorer | Chooser | Details | Row


def every_block(blocks: Iterable[Block]) -> Iterator[Block]:
    """Go through the blocks and all that are within them."""
    for block in blocks:
        yield block
        if isinstance(block, Chooser):
            yield from every_block(inner for part in block.parts.values() for inner in part)
        elif isinstance(block, Details | Row):
            yield from every_block(block.blocks)
        elif isinstance(block, Explorer):
            yield block.table


def breakable(name: str) -> Markup:
    """Escape a name, and let a line end after each of its underscores."""
    return escape(name).replace("_", Markup("_<wbr>"))


def explained(title: str, term: Term | None) -> Markup:
    """Mark up a title, which is a button that shows its meaning if it has one."""
    if term is None:
        return breakable(title)
    return Markup('<button class="term" popovertarget="{}">{}</button>').format(term.id, breakable(title))


def _cell(cell: Cell) -> str:
    text, number, shade, hint, high, term = cell
    attributes = f' title="{escape(hint)}"' if hint else ""
    if number is None:
        if len(text) > LONGEST_UNBROKEN:
            return f'<td class="text long"{attributes}>{explained(text, term)}</td>'
        return f'<td class="text"{attributes}>{explained(text, term) if term else escape(text)}</td>'
    attributes += f' data-n="{number:.6g}"' if isfinite(number) else ' data-n=""'
    if high is not None:
        attributes += f' data-high="{high:.6g}"' if isfinite(high) else ' data-high=""'
    if shade is not None:
        attributes += f' class="s{shade}"'
    return f"<td{attributes}>{escape(text)}</td>"
