"""A query's result and its limits, whichever engine answered."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from runcard.ledger.base.errors import BadInput

MAX_RESULT_BYTES = 256 << 20
_CELL_BYTES = 50  # About what Python spends on a value, beside its content.


class Table(Struct, frozen=True):
    columns: list[str]
    rows: list[tuple[Any, ...]]


def collected(names: Iterable[str], found: Iterable[Iterable[object]]) -> Table:
    rows, size = [], 0
    for values in found:
        row = tuple(value.hex() if isinstance(value, bytes) else value for value in values)
        rows.append(row)
        size += _CELL_BYTES * (len(row) + 1)
        size += sum(len(str(value)) for value in row if isinstance(value, str | list | dict))
        if size > MAX_RESULT_BYTES:
            raise BadInput(f"The result is over {MAX_RESULT_BYTES >> 20} MB. Add a LIMIT, or select fewer columns.")
    return Table(_distinct(names), rows)


def timed_out(timeout_s: float) -> BadInput:
    return BadInput(f"The query ran for over {timeout_s:g} s. Narrow it, or raise --timeout.")


def _distinct(names: Iterable[str]) -> list[str]:
    """A join can repeat a name, and a row object would then lose a value."""
    columns: list[str] = []
    for name in names:
        unique, number = name, 1
        while unique in columns:
            unique, number = f"{name}:{number}", number + 1
        columns.append(unique)
    return columns
