"""A query's result as a page."""

from __future__ import annotations

from ..render.document import Cell, Document, Section, one_line, quiet, text_of
from .result import Table

MOST_ROWS = 1000
_LONGEST_CELL = 500
_NARROWEST = 22  # A column that would be squeezed below this is unreadable.
_GAP = 2


def as_document(table: Table, width: int | None) -> Document:
    """A table; or, where that cannot fit the width, each row as a list of its own."""
    rows = [[_cell(value) for value in row] for row in table.rows[:MOST_ROWS]]
    headings = [one_line(name) for name in table.columns]
    needed = sum(_least_width(name, [row[at] for row in rows]) for at, name in enumerate(headings))
    if width is None or needed + _GAP * (len(headings) - 1) <= width:
        return Document("", None, [Section(None, rows, headings)])
    return Document("", None, [Section(None, list(zip(headings, row, strict=True))) for row in rows])


def _least_width(heading: str, cells: list[Cell]) -> int:
    widest = max((len(text_of(cell)) for cell in cells), default=0)
    return max(len(heading), min(widest, _NARROWEST))


def _cell(value: object) -> Cell:
    if value is None:
        return quiet("null")
    return f"{value:.12g}" if isinstance(value, float) else one_line(str(value), _LONGEST_CELL)
