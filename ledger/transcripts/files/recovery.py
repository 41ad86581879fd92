"""The slow path: whole records out of text that is not one clean JSON value."""

import json
import re
from typing import Any, NamedTuple

from ...base.text import storable

_MAX_FALSE_STARTS = 2000  # Each one can scan the rest of the line.
_DECODER = json.JSONDecoder(strict=False)
_OPENING = re.compile(r'\{\s*"')
_PADDING = re.compile(r"[\s\x00\ufeff]*")


class Salvage(NamedTuple):
    records: list[dict[str, Any]]
    damage: str | None  # What was wrong with the line, as the end of a sentence.
    is_whole: bool = False  # Nothing was lost to it.


def salvage(source: str, *, finished: bool) -> Salvage:
    """Every whole record on a line. A line that is not `finished` may be one that its writer is still writing."""
    records, start = leading_records(source)
    if start == len(source):
        if "\0" in source:
            return Salvage(records, "holds NUL bytes")
        return Salvage(records, f"holds {len(records)} records" if len(records) > 1 else None, is_whole=True)
    later = _records_after_a_cut(source, start, finished)
    if not finished and not later and source[start] == "{" and "\0" not in source:
        return Salvage(records, None)
    return Salvage(records + later, "holds a record that is cut off, malformed or nested too deeply")


def leading_records(source: str) -> tuple[list[dict[str, Any]], int]:
    """The objects that follow one another from the start of `source`, and where they end."""
    records = []
    start = _skip_padding(source, 0)
    while found := _object_at(source, start):
        records.append(storable(found[0]))
        start = _skip_padding(source, found[1])
    return records, start


def _records_after_a_cut(source: str, cut: int, finished: bool) -> list[dict[str, Any]]:
    records = []
    start, false_starts = cut + 1, 0
    while false_starts < _MAX_FALSE_STARTS and (opening := _OPENING.search(source, start)):
        found = _object_at(source, opening.start())
        if found is None:
            start, false_starts = opening.end(), false_starts + 1
            continue
        start = _skip_padding(source, found[1])
        # A part of the cut record is followed by more of it, or is where the writer has got to.
        is_part = source[start : start + 1] in (",", "}", "]") or (
            not finished and source[max(0, opening.start() - 8) : opening.start()].rstrip().endswith((":", ",", "["))
        )
        if not is_part:
            records.append(storable(found[0]))
    return records


def _object_at(source: str, start: int) -> tuple[dict[str, Any], int] | None:
    if not source.startswith("{", start):
        return None
    try:
        return _DECODER.raw_decode(source, start)
    except (ValueError, RecursionError):
        return None


def _skip_padding(source: str, start: int) -> int:
    padding = _PADDING.match(source, start)
    return padding.end() if padding else start
