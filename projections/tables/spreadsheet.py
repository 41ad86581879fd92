"""Rows as CSV in which no text can become a formula, or drive a terminal."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence

import msgspec

from ..render.document import inert

# With their full-width forms, which some spreadsheets also take.
_FORMULA_MARKS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def to_csv(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Text is always quoted, so that a spreadsheet that splits at `;` or a tab finds no new cell in it."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_defused, columns))
    writer.writerows(map(_defused, row) for row in rows)
    return buffer.getvalue()


def _defused(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = inert(value if isinstance(value, str) else msgspec.json.encode(value).decode())
    return "'" + text if text.lstrip().startswith(_FORMULA_MARKS) or text.startswith("\t") else text
