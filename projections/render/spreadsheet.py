"""Rows as CSV in which no text can become a formula, or drive a terminal."""

from collections.abc import Iterable, Sequence

import msgspec

from .document import inert

# With their full-width forms, which some spreadsheets also take.
_FORMULA_MARKS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def to_csv(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Text is always quoted, so that a spreadsheet that splits at `;` or a tab finds no new cell in it."""
    lines = []
    for row in (columns, *rows):
        line = ",".join(map(_cell, row))
        lines.append(line or '""')  # A lone null would make a blank line, which readers skip.
    return "\n".join(lines) + "\n"


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, int | float):
        return str(value)
    if not isinstance(value, str):
        value = msgspec.json.encode(value).decode()
    text = inert(value)
    if text.lstrip().startswith(_FORMULA_MARKS) or text.startswith("\t"):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"'
