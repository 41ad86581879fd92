"""A query's result as a page."""

from __future__ import annotations

from ..render.document import Cell, Document, Section, one_line, quiet, text_of
from .query import Table

MOST_ROWS = 1000
_LONGEST_CELL = 500
_NARROWEST = 22  # A column that would be squeezed below this is unreadable.


def as_document(table: Table, width: int | None) -> Document:
    """A table; or, where that cannot fit the width, each row as a list of its own."""
    rows = [[_cell(value) for value in row] for row in table.rows[:MOST_ROWS]]
    headings = [one_line(name) for name in table.columns]
    needed = (
        max(len(name), min(max((len(text_of(row[at])) for row in rows), default=0), _NARROWEST)) + 2
        for at, name in enumerate(headings)
    )
    if width is None or sum(needed) - 2 <= width:
        return Document("", None, [Section(None, rows, headings)])
    return Document("", None, [Section(None, list(zip(headings, row, strict=True))) for row in rows])


def _cell(value: object) -> Cell:
    if value is None:
        return quiet("null")
    return f"{value:.12g}" if isinstance(value, float) else one_line(str(value), _LONGEST_CELL)
