"""A file that may hold runs, parsed only as far as an importer asks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from ..transcript import Transcript
from ..values import lenient_json, objects, storable
from .decoding import read_utf8

R = TypeVar("R")

_HEAD_RECORDS = 40
_HEAD_BYTES = 64 << 10
_LONGEST_HEAD_BYTES = 256 << 20
COMPRESSED = (".gz", ".zst")
_SPREAD_OVER_LINES = re.compile(rb"\s*(?:\[\s*[{\]]|\{[ \t\r]*\n)")


class Damage(NamedTuple):
    line: int
    what: str  # The end of the sentence below.

    def sentence(self, path: Path) -> str:
        return str(storable(f"Line {self.line} of {path.name} {self.what}."))


class Format(NamedTuple):
    """An importer. `recognises` must be cheap, and `side_files` lists what `read` pulls in beside the source."""

    name: str
    recognises: Callable[[Source], bool]
    read: Callable[[Source], Iterator[Transcript]]
    side_files: Callable[[Source], list[Path]] | None = None


class _Spread(NamedTuple):
    """The records of an array or of indented JSON."""

    records: list[dict[str, Any]]
    is_cut: bool


class Source:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.damage: list[Damage] = []  # What the latest pass over `records` has read past.
        self._broke_off = False

    @property
    def stem(self) -> str:
        """The file's name without `.jsonl`, `.jsonl.zst` and the like."""
        return (self.path.with_suffix("") if self.path.suffix in COMPRESSED else self.path).stem

    @cached_property
    def data(self) -> bytes:
        """The whole text, as UTF-8."""
        data, self._broke_off = read_utf8(self.path)
        return data

    @cached_property
    def start(self) -> bytes:
        """The first few kilobytes of `data`, without reading the rest."""
        return read_utf8(self.path, _HEAD_BYTES)[0]

    @cached_property
    def head(self) -> list[dict[str, Any]]:
        """The first records. A file that is one JSON object has that object as its only record."""
        return list(islice(self.peek(), _HEAD_RECORDS))

    @property
    def first(self) -> dict[str, Any]:
        """The first record, or nothing."""
        return self.head[0] if self.head else {}

    @cached_property
    def document(self) -> Any:
        """The whole file as one JSON value, or None if it is not one."""
        return lenient_json(self.data)

    def peek(self) -> Iterator[dict[str, Any]]:
        """Records from the start, reading no more of the file than the caller consumes."""
        if _SPREAD_OVER_LINES.match(self.start):
            yield from self._spread.records
            return
        data, size, given = self.start, _HEAD_BYTES, 0
        while True:
            more = size < _LONGEST_HEAD_BYTES and len(data) >= size // 4  # UTF-32 shrinks to a quarter.
            whole_lines = data[: data.rfind(b"\n") + 1] if more else data
            for _, record in islice(_lines(whole_lines, dict, []), given, None):
                given += 1
                yield record
            if not more:
                return
            size *= 8
            data = read_utf8(self.path, size)[0]

    def records(self, shape: type[R]) -> Iterator[tuple[int, R]]:
        """Each record with its line number, as a `dict` or as a struct that names the fields to keep."""
        self.damage = []
        if _SPREAD_OVER_LINES.match(self.data) and self._spread.records:
            for number, record in enumerate(self._spread.records, 1):
                yield from _converted(number, record, shape, self.damage)
            if self._spread.is_cut:
                self.damage.append(Damage(self.data.count(b"\n") + 1, "ends JSON that is cut off or malformed"))
        else:
            yield from _lines(self.data, shape, self.damage)
        if self._broke_off:
            self.damage.append(Damage(self.data.count(b"\n") + 1, "is where the compressed data breaks off"))

    def values(self) -> Iterator[Any]:
        """The file's one JSON value, or else each line's, where a line may hold a list."""
        self.damage = []
        if self.document is not None:
            yield self.document
        elif isinstance(lenient_json(self.data.lstrip().partition(b"\n")[0]), list):
            for number, line in enumerate(self.data.split(b"\n"), 1):
                if (value := lenient_json(line)) is not None:
                    yield value
                elif line.strip():
                    self.damage.append(Damage(number, "is cut off or malformed"))
        else:
            yield from (record for _, record in self.records(dict))

    @cached_property
    def _spread(self) -> _Spread:
        if self.document is not None:
            values = self.document if isinstance(self.document, list) else [self.document]
            return _Spread(objects(values), is_cut=False)
        from .recovery import leading_records

        source = self.data.decode("utf-8", "replace")
        records, end = leading_records(source)
        return _Spread(records, is_cut=end < len(source))


@cache
def _decoder(shape: type[R]) -> msgspec.json.Decoder[R]:
    return msgspec.json.Decoder(shape)


def _lines(data: bytes, shape: type[R], damage: list[Damage]) -> Iterator[tuple[int, R]]:
    decode: Callable[[memoryview], R] = _decoder(shape).decode  # type: ignore[arg-type]
    view = memoryview(data)
    start = number = 0
    while start < len(data):
        number += 1
        end = data.find(b"\n", start)  # Only LF ends a line: U+2028 may stand unescaped inside a string.
        if end < 0:
            end = len(data)
        try:
            record = decode(view[start:end])
        except (ValueError, RecursionError):
            if line := data[start:end].strip():
                from .recovery import salvage

                records, what = salvage(line, finished=end < len(data))
                if what:
                    damage.append(Damage(number, what))
                for found in records:
                    yield from _converted(number, found, shape, damage)
        else:
            yield number, record
        start = end + 1


def _converted(number: int, record: dict[str, Any], shape: type[R], damage: list[Damage]) -> Iterator[tuple[int, R]]:
    try:
        converted = msgspec.convert(record, shape)
    except msgspec.ValidationError as error:
        damage.append(Damage(number, f"holds a record of an unexpected shape ({error})"))
    else:
        yield number, converted
