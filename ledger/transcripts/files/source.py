"""A file that may hold runs, parsed only as far as an importer asks."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from ...base.text import parse_json, storable, text_stream
from ..transcript import Transcript
from ..values import one_or_many
from .compression import check_size, open_unpacked
from .recovery import leading_records, salvage

R = TypeVar("R")

COMPRESSED = (".gz", ".zst")
ZIP = "PK\x03\x04"
DATABASE = "SQLite format 3"
_HEAD_RECORDS = 40
_START_CHARACTERS = 64 << 10
_SPREAD_OVER_LINES = re.compile(r"\s*(?:\[\s*[{\]]|\{[ \t]*\n)")  # An array of records, or indented JSON.


class Damage(NamedTuple):
    line: int
    what: str  # The end of the sentence below.
    recovered: bool = False

    def sentence(self, path: Path) -> str:
        return str(storable(f"Line {self.line} of {path.name} {self.what}."))


class FileFormat(NamedTuple):
    """An importer. `recognises` must be cheap, and `side_files` lists what `read` pulls in beside the source."""

    name: str
    recognises: Callable[[SourceFile], bool]
    read: Callable[[SourceFile], Iterator[Transcript]]
    side_files: Callable[[SourceFile], list[Path]] | None = None
    reads_databases: bool = False
    before_a_reply: tuple[str, ...] | None = None  # For `require_known_shape`, in a format that has one run a file.


def read_text(path: Path, most_characters: int = -1) -> str:
    if most_characters < 0:
        check_size(path)
    with open_unpacked(path) as stream:
        return text_stream(stream).read(most_characters)


def file_of(path: Path) -> Path:
    """A path below a file, as in `sessions.db/ID`, names one session in that file."""
    return path.parent if os.path.isfile(path.parent) else path


class SourceFile:
    """Readers call `records`, or take `document` if the file is one JSON value. `start` and `head` are to sniff it."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.damage: list[Damage] = []  # What the latest whole pass over `records` has skipped.

    @property
    def stem(self) -> str:
        """The file's name without `.jsonl`, `.jsonl.zst` and the like."""
        if self.path.suffix in COMPRESSED:
            return self.path.with_suffix("").stem
        return self.path.stem

    @cached_property
    def file(self) -> Path:
        return file_of(self.path)

    @cached_property
    def start(self) -> str:
        return read_text(self.file, _START_CHARACTERS)

    @cached_property
    def head(self) -> list[dict[str, Any]]:
        """The first records. A file that is one JSON object has that object as its only record."""
        return [record for _, record in islice(self.records(dict), _HEAD_RECORDS)]

    @cached_property
    def first(self) -> dict[str, Any]:
        for _, record in self.records(dict):
            return record
        return {}

    @cached_property
    def document(self) -> Any:
        """None if the file is not one JSON value."""
        return parse_json(read_text(self.path))

    def records(self, shape: type[R]) -> Iterator[tuple[int, R]]:
        """Each record with its line number, as a `dict` or as a struct that names the fields to keep.

        No more of the file is read than the caller consumes.
        """
        damage: list[Damage] = []
        spread = self._spread_records(damage)
        for number, record in enumerate(spread, 1):
            yield from _converted(number, record, shape, damage)
        if not spread:
            damage.clear()
            yield from _line_records(self.path, shape, damage)
        self.damage = damage

    def _spread_records(self, damage: list[Damage]) -> list[dict[str, Any]]:
        """The records of a file that does not have one on each line."""
        if not _SPREAD_OVER_LINES.match(self.start):
            return []
        if self.document is not None:
            return one_or_many(self.document)
        text = read_text(self.path)
        records, end = leading_records(text)
        if end < len(text):
            damage.append(Damage(text.count("\n") + 1, "ends JSON that is cut off or malformed"))
        return records


def _line_records(path: Path, shape: type[R], damage: list[Damage]) -> Iterator[tuple[int, R]]:
    decoder = msgspec.json.Decoder(shape)
    number = 0
    line = "\n"
    with open_unpacked(path) as stream, text_stream(stream) as lines:
        for number, line in enumerate(lines, 1):
            try:
                record = decoder.decode(line)
            except (ValueError, RecursionError):
                records, what, is_whole = salvage(line.strip(), finished=line.endswith("\n"))
                if what:
                    damage.append(Damage(number, what, is_whole))
                for found in records:
                    yield from _converted(number, found, shape, damage)
            else:
                yield number, record
        if stream.raw.is_cut:
            if line.endswith("\n"):
                number += 1
            damage.append(Damage(number, "is where the compressed data breaks off"))


def _converted(number: int, record: dict[str, Any], shape: type[R], damage: list[Damage]) -> Iterator[tuple[int, R]]:
    try:
        converted = msgspec.convert(record, shape)
    except msgspec.ValidationError as error:
        damage.append(Damage(number, f"holds a record of an unexpected shape ({error})"))
    else:
        yield number, converted
