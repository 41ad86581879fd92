"""The lines that a change altered, and how to show a few of them."""

import re
import textwrap
from collections.abc import Iterator

from msgspec import Struct
from rapidfuzz.distance import Indel, Levenshtein, Prefix

from ...core.events import ChangedLines

_MOST_LINES = 4
_WIDTH = 110
_BEFORE_THE_DIFFERENCE = 40


class Hunk(Struct, frozen=True):
    path: str
    line: int  # Of its first old line, or of the old line that follows an insertion.
    before: tuple[str, ...]
    after: tuple[str, ...]

    def covers(self, line: int) -> bool:
        return self.line <= line < self.line + len(self.before)

    @property
    def changed_words(self) -> set[str]:
        before, after = (set(re.findall(r"\w+", "\n".join(side))) for side in (self.before, self.after))
        return before ^ after


def hunks_between(path: str, before: list[str], after: list[str], first_line: int) -> Iterator[Hunk]:
    """Indentation and blank lines are no change."""
    stripped = [line.strip() for line in before], [line.strip() for line in after]
    old_start = new_start = 0
    for block in Levenshtein.opcodes(*stripped).as_matching_blocks():
        old, new = before[old_start : block.a], after[new_start : block.b]
        if any(line.strip() for line in (*old, *new)):
            yield Hunk(path, first_line + old_start, tuple(old), tuple(new))
        old_start, new_start = block.a + block.size, block.b + block.size


def shown(hunk: Hunk, words: set[str], failed_at: int | None) -> ChangedLines:
    """Of a long hunk, the lines from the one that failed, or else from the one that has most of `words`."""
    start = 0
    if len(hunk.before) > _MOST_LINES and failed_at is not None and hunk.covers(failed_at):
        start = failed_at - hunk.line
    elif len(hunk.before) > _MOST_LINES:
        telling = words & hunk.changed_words
        start = max(range(len(hunk.before)), key=lambda at: len(telling & set(re.findall(r"\w+", hunk.before[at]))))
    before = _few(hunk.before[start:])
    start_after = 0
    if before and len(hunk.after) > _MOST_LINES:
        start_after = max(range(len(hunk.after)), key=lambda at: Indel.normalized_similarity(before[0], hunk.after[at]))
    after = _few(hunk.after[start_after:])
    lines = textwrap.dedent("\n".join([*before, *after])).split("\n")
    before, after = lines[: len(before)], lines[len(before) : len(before) + len(after)]
    return ChangedLines(path=hunk.path, line=hunk.line + start, before=_cut(before, after), after=_cut(after, before))


def _few(lines: tuple[str, ...]) -> list[str]:
    return [line.rstrip().expandtabs(4) for line in lines if line.strip()][:_MOST_LINES]


def _cut(lines: list[str], others: list[str]) -> tuple[str, ...]:
    """Each long line, from a little before the place where it differs from the most similar of the others."""
    found = []
    for line in lines:
        same = max((Prefix.similarity(line, other) for other in others), default=0)
        start = max(same - _BEFORE_THE_DIFFERENCE, 0) if len(line) > _WIDTH else 0
        opening = "..." if start else ""
        closing = "..." if len(line) > start + _WIDTH else ""
        found.append(opening + line[start : start + _WIDTH] + closing)
    return tuple(found)
