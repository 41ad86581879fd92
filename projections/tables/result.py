"""A query's result, its limits and its document, whichever engine answered."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from runcard.ledger.base.errors import BadInput

from ..render.document import Cell, Document, Section, one_line, quiet, text_of

MOST_ROWS = 1000
_LONGEST_CELL = 500
_NARROWEST = 22  # A column that would be squeezed below this is unreadable.
_GAP = 2
MAX_VALUE_BYTES = 32 << 20
MAX_RESULT_BYTES = 256 << 20
_CELL_BYTES = 50  # About what Python spends on a value, beside its content.


class Table(Struct, frozen=True):
    columns: list[str]
    rows: list[tuple[Any, ...]]


def collected(names: Iterable[str], found: Iterable[Iterable[object]]) -> Table:
    rows = []
    size = 0
    for values in found:
        row = tuple(value.hex() if isinstance(value, bytes) else value for value in values)
        rows.append(row)
        size += _CELL_BYTES * (len(row) + 1)
        size += sum(len(str(value)) for value in row if isinstance(value, str | list | dict))
        if size > MAX_RESULT_BYTES:
            raise BadInput(f"The result is over {MAX_RESULT_BYTES >> 20} MB. Add a LIMIT, or select fewer columns.")
    return Table(_distinct(names), rows)


def timed_out(timeout_s: float, *, can_be_raised: bool = True) -> BadInput:
    remedy = "Narrow it, or raise --timeout." if can_be_raised else "Narrow it."
    return BadInput(f"The query ran for over {timeout_s:g} s. {remedy}")


def _distinct(names: Iterable[str]) -> list[str]:
    """A join can repeat a name, and a row object would then lose a value."""
    columns: list[str] = []
    for name in names:
        unique = name
        number = 1
        while unique in columns:
            unique = f"{name}:{number}"
            number += 1
        columns.append(unique)
    return columns


def as_document(table: Table, width: int | None) -> Document:
    """A table; or, where that cannot fit the width, each row as a list of its own."""
    rows = [list(map(_cell, row)) for row in table.rows[:MOST_ROWS]]
    headings = [one_line(name) for name in table.columns]
    if width is None or _least_width(headings, rows) <= width:
        return Document("", None, [Section(None, rows, headings)])
    return Document("", None, [Section(None, list(zip(headings, row, strict=True))) for row in rows])


def _least_width(headings: list[str], rows: list[list[Cell]]) -> int:
    width = _GAP * (len(headings) - 1)
    for column, heading in enumerate(headings):
        widest = max((len(text_of(row[column])) for row in rows), default=0)
        width += max(len(heading), min(widest, _NARROWEST))
    return width


def _cell(value: object) -> Cell:
    if value is None:
        return quiet("null")
    if isinstance(value, float):
        return f"{value:.12g}"
    return one_line(str(value), _LONGEST_CELL)
