"""Rows as CSV in which no text can become a formula, or drive a terminal."""

from collections.abc import Iterable, Sequence

import msgspec

from .document import inert

# With their full-width forms, which some spreadsheets also take.
_FORMULA_MARKS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def to_csv(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Text is always quoted, so that a spreadsheet that splits at `;` or a tab finds no new cell in it."""
    lines = (",".join(map(_cell, row)) for row in (columns, *rows))
    return "".join((line or '""') + "\n" for line in lines)  # Readers skip a blank line, which a lone null would be.


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, int | float):
        return str(value)
    text = inert(value if isinstance(value, str) else msgspec.json.encode(value).decode())
    if text.lstrip().startswith(_FORMULA_MARKS) or text.startswith("\t"):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"'
