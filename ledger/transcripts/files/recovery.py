"""Recovers whole records from text that is not one clean JSON value. It is slow, so it is only a fallback."""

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
        if len(records) > 1:
            return Salvage(records, f"holds {len(records)} records", is_whole=True)
        return Salvage(records, None, is_whole=True)
    later = _records_after_a_cut(source, start, finished)
    is_being_written = not finished and not later and source[start] == "{" and "\0" not in source
    if is_being_written:
        return Salvage(records, None)
    return Salvage(records + later, "holds a record that is cut off, malformed or nested too deeply")


def leading_records(source: str) -> tuple[list[dict[str, Any]], int]:
    """The objects that follow one another from the start of `source`, and where they end."""
    records = []
    start = _skip_padding(source, 0)
    while found := _object_at(source, start):
        record, end = found
        records.append(storable(record))
        start = _skip_padding(source, end)
    return records, start


def _records_after_a_cut(source: str, cut: int, finished: bool) -> list[dict[str, Any]]:
    records = []
    start = cut + 1
    false_starts = 0
    while false_starts < _MAX_FALSE_STARTS:
        opening = _OPENING.search(source, start)
        if opening is None:
            break
        found = _object_at(source, opening.start())
        if found is None:
            start = opening.end()
            false_starts += 1
            continue
        record, end = found
        start = _skip_padding(source, end)
        if not _is_inside_the_cut_record(source, opening.start(), start, finished):
            records.append(storable(record))
    return records


def _is_inside_the_cut_record(source: str, start: int, end: int, finished: bool) -> bool:
    if source.startswith((",", "}", "]"), end):
        return True
    if finished:
        return False
    # Nothing need follow it yet on an unfinished line, so what comes before it decides.
    before = source[max(0, start - 8) : start]
    return before.rstrip().endswith((":", ",", "["))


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
