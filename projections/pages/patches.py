"""One file's change, line by line."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from ...ledger.events import UNSEEN, Basis, Change, Edit
from ...ledger.phrases import count, verb
from ...ledger.store import contents
from ...ledger.store.log import Log
from ..diff.align import stretches

_CONTEXT = 3
_MOST_ALIGNED = 50_000
_UNSHOWN = {"erased": "its content was erased", "missing": "its content was not kept"}
_EDITS = {"write": "was written whole", "replace": "had text replaced", "delete": "was deleted", "move": "was moved to"}


class PatchLine(Struct, frozen=True, gc=False):
    mark: str  # +, -, a space, or @ for a gap.
    text: str
    number: int | None = None


class Patch(Struct, frozen=True):
    path: str
    basis: Basis
    note: str
    lines: Sequence[PatchLine] = ()


def observed_patch(log: Log, change: Change) -> Patch:
    if UNSEEN in (change.before, change.after):
        return Patch(change.path, "reported", verb(change))
    empty = contents.Content("whole", b"")
    old, new = (contents.fetch(log, state) if state else empty for state in (change.before, change.after))
    if old.data is None or new.data is None:
        return Patch(
            change.path, "observed", f"{verb(change)}; {_UNSHOWN[(new if old.data is not None else old).state]}"
        )
    if b"\0" in old.data or b"\0" in new.data:
        sizes = f"{len(old.data):,} to {count(len(new.data), 'byte')}"
        return Patch(change.path, "observed", f"{verb(change)}; binary, from {sizes}")
    note = verb(change) + ("; secrets are redacted" if "redacted" in (old.state, new.state) else "")
    before, after = (data.decode(errors="backslashreplace") for data in (old.data, new.data))
    return _aligned(Patch(change.path, "observed", note), before, after, numbered=True)


def reported_patch(edit: Edit) -> Patch:
    """What a tool was asked to do. Where in the file the text lies is not in the record."""
    asked = Patch(edit.path, "reported", f"{_EDITS[edit.op]} {edit.to or ''}".strip())
    return _aligned(asked, edit.old or "", edit.new or "", numbered=edit.op == "write")


def printed_lines(patch: str) -> list[PatchLine]:
    """A patch that `diff` has already made."""
    lines = patch.rstrip("\n").split("\n")
    return [PatchLine(line[0], line[1:]) if line[:1] in ("+", "-", " ") else _heading(line) for line in lines]


def _heading(line: str) -> PatchLine:
    return PatchLine(line[0], line[2:]) if line[:2] in ("A ", "B ") else PatchLine("@", line)


def _aligned(patch: Patch, old: str, new: str, *, numbered: bool) -> Patch:
    before, after = _split(old), _split(new)
    if max(len(before), len(after)) > _MOST_ALIGNED:
        return Patch(patch.path, patch.basis, f"{patch.note}; too long to align")
    lines = [
        PatchLine(mark, text.removesuffix("\n"), index + 1 if numbered and index >= 0 else None)
        for mark, text, index in (_lines(before, after) if before != after else ())
    ]
    return Patch(patch.path, patch.basis, patch.note, lines)


def _split(text: str) -> list[str]:
    """Only at newlines, so that line numbers are an editor's. Each line keeps its own."""
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])


def _lines(before: list[str], after: list[str]) -> Iterator[tuple[str, str, int]]:
    found = list(stretches(before, after))
    for place, (gone, come, is_equal) in enumerate(found):
        if not is_equal:
            yield from (("-", before[index], index) for index in gone)
            yield from (("+", after[index], index) for index in come)
            continue
        head, tail = _CONTEXT * (place > 0), _CONTEXT * (place < len(found) - 1)
        skipped = come[head : len(come) - tail] if len(come) > head + tail + 1 else range(0)
        for index in come:
            if index not in skipped:
                yield " ", after[index], index
            elif index == skipped[0]:
                yield "@", f"{count(len(skipped), 'line')} unchanged", -1
