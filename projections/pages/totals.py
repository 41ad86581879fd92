"""One diff for each file that a run changed, however many steps it took."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.phrases import count, listed
from runcard.ledger.core.events import Change, Edit
from runcard.ledger.store.log import Log

from ..audit.record.history import History, SeenChange
from .patches import Patch, PatchLine, observed_patch, reported_patch

_FEWEST_LETTERS = 12  # Text with fewer letters and digits could be anywhere in a file, so it does not place an edit.


class FileTotal(Struct, frozen=True):
    patch: Patch
    kind: str
    seqs: list[int]


def changes_by_file(history: History) -> dict[str, list[SeenChange]]:
    """By path, with scratch files last."""
    files: dict[str, list[SeenChange]] = {}
    for change in history.changes:
        if change.at < history.end:
            files.setdefault(change.shown, []).append(change)
    return dict(sorted(files.items(), key=lambda pair: (pair[1][0].kind == "scratch", pair[0])))


def total_of(log: Log, history: History, changes: Sequence[SeenChange]) -> FileTotal:
    first, last = changes[0], changes[-1]
    if first.states and last.states and first.basis == last.basis == "observed":
        before, after = first.states[0], last.states[1]
        patch = observed_patch(log, Change(first.shown, before, after))
        if before == after:
            patch = replace(patch, note="is as it was")
    else:
        patch = _from_edits(history, changes)
    return FileTotal(patch, first.kind, list(dict.fromkeys(change.seq for change in changes)))


def _from_edits(history: History, changes: Sequence[SeenChange]) -> Patch:
    """A transcript has no files, only the text that each edit replaced."""
    first, last = changes[0], changes[-1]
    if last.how == "delete":
        note = "was made, and then deleted" if first.how == "create" else "was deleted"
        return Patch(first.shown, last.basis, note)

    edits = _edits_since_last_write(changes)
    note = "changed"
    if edits and edits[0].op == "write":
        edits[0] = replace(edits[0], old=_text_overwritten(history, first))
        note = "was added" if first.how == "create" else "was written whole"
    unseen = list(dict.fromkeys(f"#{change.seq}" for change in changes if not change.edits))
    if unseen:
        note += f"; the record lacks the lines of {count(len(unseen), 'change')}, at {listed(unseen)}"
    basis = "reported" if edits else last.basis
    return Patch(first.shown, basis, note, _lines_of(combined(edits)))


def _edits_since_last_write(changes: Sequence[SeenChange]) -> list[Edit]:
    """Writing a file whole undoes the edits before it."""
    edits: list[Edit] = []
    for change in changes:
        for edit in change.edits:
            if edit.op == "write":
                edits = [edit]
            elif edit.op == "replace":
                edits.append(edit)
    return edits


def _text_overwritten(history: History, first: SeenChange) -> str | None:
    if first.how != "put":
        return None
    text = history.text_before(first)
    if text and not text.endswith("\n"):
        text += "\n"
    return text


def _lines_of(edits: list[Edit]) -> list[PatchLine]:
    lines: list[PatchLine] = []
    for edit in edits:
        of_edit = reported_patch(edit).lines
        if lines and of_edit:
            lines.append(PatchLine("@", "elsewhere in the file"))
        lines += of_edit
    return lines


def combined(edits: Iterable[Edit]) -> list[Edit]:
    """Edits of one file, with each that rewrites an earlier one's text folded into that one."""
    parts: list[Edit] = []
    for edit in edits:
        place = len(parts)
        for index in reversed(range(len(parts))):
            if joined := _joined(parts[index], edit):
                is_inside = (edit.old or "") in (parts[index].new or "")
                edit = joined
                place = index
                del parts[index]
                if is_inside:
                    break
        parts.insert(place, edit)
    return parts


def _joined(first: Edit, then: Edit) -> Edit | None:
    """One edit with the effect of both, if `then` touches the text that `first` left."""
    was = first.old or ""
    left = first.new or ""
    found = then.old or ""
    put = then.new or ""
    if found and found in left:
        return replace(first, new=left.replace(found, put, 1))
    if _is_distinctive(left) and left in found:
        return replace(first, old=found.replace(left, was, 1), new=put)
    if shared := _overlap(left, found):
        return replace(first, old=was + found[shared:], new=left[:-shared] + put)
    if shared := _overlap(found, left):
        return replace(first, old=found[:-shared] + was, new=put + left[shared:])
    return None


def _overlap(upper: str, lower: str) -> int:
    """The length of the lines that end one text and begin the other."""
    first_line = lower.partition("\n")[0]
    if not first_line:
        return 0
    start = upper.find(first_line)
    while start >= 0:
        if lower.startswith(upper[start:]) and _is_distinctive(upper[start:]):
            return len(upper) - start
        start = upper.find(first_line, start + 1)
    return 0


def _is_distinctive(text: str) -> bool:
    return sum(map(str.isalnum, text)) >= _FEWEST_LETTERS
