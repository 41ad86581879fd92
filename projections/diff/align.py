"""Lines up two sequences, of calls or of a file's lines, with as many equal pairs as there can be."""

import itertools
from collections.abc import Hashable, Iterator, Sequence

from msgspec import Struct
from rapidfuzz.distance import Indel

from runcard.ledger.base.phrases import count
from runcard.ledger.store import contents
from runcard.ledger.store.log import Log

IndexPair = tuple[int | None, int | None]
Key = tuple[str, bytes]  # What kind of call it is, and its arguments.

_MOST_WEIGHED = 400  # A gap with more possible pairs than this is paired by kind alone.
_WEIGHED_BYTES = 500
MOST_LINES = 50_000  # Aligning takes a bit for each pair of lines.
_WHY_NOT_SHOWN = {"erased": "its content was erased", "missing": "its content was not kept"}


def align(a: Sequence[Key], b: Sequence[Key]) -> Iterator[IndexPair]:
    """Equal calls are matched first. What lies between them is paired where it is of the same kind."""
    for rows, columns, is_equal in stretches(a, b):
        if is_equal:
            yield from zip(rows, columns, strict=True)
        elif len(rows) == len(columns) == 1 and a[rows[0]][0] == b[columns[0]][0]:
            yield rows[0], columns[0]
        elif 1 < len(rows) * len(columns) <= _MOST_WEIGHED:
            yield from _most_alike(a, b, rows, columns)
        else:
            yield from _by_kind(a, b, rows, columns)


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


def _by_kind(a: Sequence[Key], b: Sequence[Key], rows: range, columns: range) -> Iterator[IndexPair]:
    kinds_a = [a[row][0] for row in rows]
    kinds_b = [b[column][0] for column in columns]
    for left, right, is_equal in stretches(kinds_a, kinds_b):
        if is_equal:
            for i, j in zip(left, right, strict=True):
                yield rows[i], columns[j]
        else:
            for i in left:
                yield rows[i], None
            for j in right:
                yield None, columns[j]


def _most_alike(a: Sequence[Key], b: Sequence[Key], rows: range, columns: range) -> Iterator[IndexPair]:
    """Pairs the calls of a gap so that their arguments are, in total, as alike as they can be."""
    best, paired = _best_scores([a[row] for row in rows], [b[column] for column in columns])
    i = j = 0
    while i < len(rows) or j < len(columns):
        if (i, j) in paired:
            yield rows[i], columns[j]
            i += 1
            j += 1
        elif i < len(rows) and best[i][j] == best[i + 1][j]:
            yield rows[i], None
            i += 1
        else:
            yield None, columns[j]
            j += 1


def _best_scores(a: list[Key], b: list[Key]) -> tuple[list[list[float]], set[tuple[int, int]]]:
    """`best[i][j]` is the best score for `a[i:]` and `b[j:]`. The set has each (i, j) where pairing them gives it."""
    best = [[0.0] * (len(b) + 1) for _ in range(len(a) + 1)]
    paired = set()
    for i in reversed(range(len(a))):
        kind, left = a[i]
        for j in reversed(range(len(b))):
            other_kind, right = b[j]
            best[i][j] = max(best[i + 1][j], best[i][j + 1])
            if kind != other_kind:
                continue
            likeness = Indel.normalized_similarity(left[:_WEIGHED_BYTES], right[:_WEIGHED_BYTES])
            # Cubed, so that one close pair outweighs several that share only their argument names.
            score = best[i + 1][j + 1] + likeness**3
            if score >= best[i][j]:
                best[i][j] = score
                paired.add((i, j))
    return best, paired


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
