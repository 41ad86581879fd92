"""Two versions of a file, and which of their lines are the same."""

import itertools
from collections.abc import Hashable, Iterator, Sequence

from msgspec import Struct
from rapidfuzz.distance import Indel

from runcard.ledger.base.phrases import count
from runcard.ledger.store import contents
from runcard.ledger.store.log import Log

MOST_LINES = 50_000  # Aligning takes a bit for each pair of lines.
_WHY_NOT_SHOWN = {"erased": "its content was erased", "missing": "its content was not kept"}


def stretches(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[range, range, bool]]:
    """The stretches of a longest common subsequence, and the gaps between them, in order."""
    codes: dict[Hashable, int] = {}
    numbers = itertools.count()  # rapidfuzz compares hashes, and small distinct integers cannot collide.
    left = list(map(codes.setdefault, a, numbers))
    right = list(map(codes.setdefault, b, numbers))
    row = column = 0
    for block in Indel.editops(left, right).as_matching_blocks():
        if (row, column) != (block.a, block.b):
            yield range(row, block.a), range(column, block.b), False
        row, column = block.a + block.size, block.b + block.size
        if block.size:
            yield range(block.a, row), range(block.b, column), True


class Versions(Struct, frozen=True):
    """A file's lines before and after, or else the `obstacle` to showing them."""

    before: list[str] = []
    after: list[str] = []
    obstacle: str | None = None
    redacted: bool = False


def stored_versions(log_before: Log, before: str | None, log_after: Log, after: str | None) -> Versions:
    """Of two artifact states. A file that is not there is empty."""
    return versions_between(content_of(log_before, before), content_of(log_after, after))


def versions_between(old: contents.Content, new: contents.Content) -> Versions:
    if old.data is None:
        return Versions(obstacle=_WHY_NOT_SHOWN[old.state])
    if new.data is None:
        return Versions(obstacle=_WHY_NOT_SHOWN[new.state])
    if b"\0" in old.data or b"\0" in new.data:
        return Versions(obstacle=f"binary, {len(old.data):,} -> {count(len(new.data), 'byte')}")
    old_text = old.data.decode(errors="backslashreplace")
    new_text = new.data.decode(errors="backslashreplace")
    return versions_of(old_text, new_text, redacted="redacted" in (old.state, new.state))


def versions_of(old: str, new: str, *, redacted: bool = False) -> Versions:
    before, after = _split(old), _split(new)
    if max(len(before), len(after)) > MOST_LINES:
        return Versions(obstacle=f"too long to align, {len(before):,} -> {count(len(after), 'line')}")
    return Versions(before, after, redacted=redacted)


def content_of(log: Log, state: str | None) -> contents.Content:
    if not state:
        return contents.Content("whole", b"")
    return contents.fetch(log, state)


def _split(text: str) -> list[str]:
    """Only at newlines, as git does. Each line keeps its own."""
    *whole, last = text.split("\n")
    lines = [line + "\n" for line in whole]
    if last:
        lines.append(last)
    return lines
