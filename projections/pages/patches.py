"""One file's change, line by line."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.phrases import count
from runcard.ledger.core.changes import verb
from runcard.ledger.core.events import UNSEEN, Basis, Change, Edit
from runcard.ledger.store.contents import Content
from runcard.ledger.store.log import Log

from ..versions import Versions, content_of, stored_versions, stretches, versions_between, versions_of

_CONTEXT = 3
_EDITS = {"write": "was written whole", "replace": "had text replaced", "delete": "was deleted", "move": "was moved to"}


class PatchLine(Struct, frozen=True, gc=False):
    mark: str  # +, -, a space, or @ for a gap.
    text: str
    number: int | None = None
    never_ran: bool = False  # A statement begins here that no test runs.


class Patch(Struct, frozen=True):
    path: str
    basis: Basis
    note: str
    lines: Sequence[PatchLine] = ()

    def marked(self, mark: str) -> int:
        return sum(line.mark == mark for line in self.lines)


def observed_patch(log: Log, change: Change) -> Patch:
    if UNSEEN in (change.before, change.after):
        return Patch(change.path, "reported", verb(change))
    return _observed(change, stored_versions(log, change.before, log, change.after))


def patch_from(log: Log, before: bytes, change: Change) -> Patch:
    """From text that is not in the ledger. It is redacted as if it were."""
    log.learn_erasures()
    old = Content("whole", log.redactor.content(before))
    return _observed(change, versions_between(old, content_of(log, change.after)))


def _observed(change: Change, versions: Versions) -> Patch:
    note = verb(change)
    if versions.redacted:
        note += "; secrets are redacted"
    return _aligned(Patch(change.path, "observed", note), versions, numbered=True)


def reported_patch(edit: Edit) -> Patch:
    """What a tool was asked to do. Where in the file the text lies is not in the record."""
    asked = Patch(edit.path, "reported", f"{_EDITS[edit.op]} {edit.to or ''}".strip())
    patch = _aligned(asked, versions_of(edit.old or "", edit.new or ""), numbered=edit.op == "write")
    if edit.replace_all and patch.lines:
        return replace(patch, lines=[PatchLine("@", "wherever it occurs in the file"), *patch.lines])
    return patch


def printed_lines(patch: str) -> list[PatchLine]:
    """A patch that `diff` has already made."""
    if not patch:
        return []
    return [_printed_line(line) for line in patch.rstrip("\n").split("\n")]


def _printed_line(line: str) -> PatchLine:
    if line.startswith(("+", "-", " ")):
        return PatchLine(line[0], line[1:])
    if line.startswith(("A ", "B ")):
        return PatchLine(line[0], line[2:])
    return PatchLine("@", line)


def _aligned(patch: Patch, versions: Versions, *, numbered: bool) -> Patch:
    if versions.obstacle:
        return replace(patch, note=f"{patch.note}; {versions.obstacle}")
    if versions.before == versions.after:
        return patch
    lines = list(_lines(versions.before, versions.after))
    if not numbered:
        lines = [replace(line, number=None) for line in lines]
    return replace(patch, lines=lines)


def _lines(before: list[str], after: list[str]) -> Iterator[PatchLine]:
    found = list(stretches(before, after))
    for place, (old, new, is_equal) in enumerate(found):
        if not is_equal:
            yield from _marked("-", before, old)
            yield from _marked("+", after, new)
            continue
        head = 0 if place == 0 else _CONTEXT
        tail = 0 if place == len(found) - 1 else _CONTEXT
        skipped = len(new) - head - tail
        if skipped > 1:
            yield from _marked(" ", after, new[:head])
            yield PatchLine("@", f"{count(skipped, 'line')} unchanged")
            yield from _marked(" ", after, new[head + skipped :])
        else:
            yield from _marked(" ", after, new)


def _marked(mark: str, lines: list[str], indexes: range) -> Iterator[PatchLine]:
    return (PatchLine(mark, lines[index].removesuffix("\n"), index + 1) for index in indexes)
