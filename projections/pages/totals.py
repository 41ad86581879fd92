"""One diff for each file that a run changed, however many steps it took."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.phrases import count, listed
from runcard.ledger.core.events import Change, Edit
from runcard.ledger.store.log import Log

from ..audit.record.history import History, SeenChange
from .moves import moves_in
from .patches import Patch, PatchLine, observed_patch, reported_patch

_FEWEST_LETTERS = 12  # Text with fewer letters and digits could be anywhere in a file, so it does not place an edit.


class FileTotal(Struct, frozen=True):
    patch: Patch
    kind: str
    seqs: list[int]


class FileStory(Struct):
    shown: str
    changes: list[SeenChange] = []  # After a move, they begin with those that were made under its old name.
    moved_from: str | None = None
    moved_to: str | None = None


def changes_by_file(history: History) -> dict[str, FileStory]:
    """By path, with scratch files last."""
    moves = moves_in(history)
    targets = {id(move.gone): move.arrived for move in moves}
    sources = {id(move.arrived): move.gone for move in moves}
    files: dict[str, FileStory] = {}
    for change in history.changes:
        if change.at >= history.end:
            continue
        file = files.setdefault(change.shown, FileStory(change.shown))
        file.moved_to = None
        if target := targets.get(id(change)):
            file.moved_to = target.shown
        if source := sources.get(id(change)):
            file.moved_from = source.shown
            if change.basis != "observed":  # A scan has the bytes, and needs no edits.
                earlier = files.get(source.shown, FileStory(source.shown)).changes
                file.changes = [each for each in earlier if each is not source]
                change = replace(change, how="modify", edits=(Edit(path=source.path, op="move"),))
        file.changes.append(change)
    return dict(sorted(files.items(), key=lambda pair: (pair[1].changes[-1].kind == "scratch", pair[0])))


def total_of(log: Log, history: History, file: FileStory) -> FileTotal:
    first, last = file.changes[0], file.changes[-1]
    if file.moved_to:
        patch = Patch(file.shown, last.basis, f"was moved to {file.moved_to}")
    elif last.how == "delete" and first.how == "create":
        patch = Patch(file.shown, last.basis, "was made, and then deleted")
    elif first.states and last.states and first.basis == last.basis == "observed":
        before, after = first.states[0], last.states[1]
        patch = observed_patch(log, Change(file.shown, before, after))
        if before == after:
            patch = replace(patch, note="is as it was")
    else:
        patch = _from_edits(history, file)
    if file.moved_from:
        patch = replace(patch, note=f"was moved here from {file.moved_from}; {patch.note}")
    return FileTotal(patch, last.kind, list(dict.fromkeys(change.seq for change in file.changes)))


def _from_edits(history: History, file: FileStory) -> Patch:
    """A transcript has no files, only the text that each edit replaced."""
    first, last = file.changes[0], file.changes[-1]
    if last.how == "delete":
        return Patch(file.shown, last.basis, "was deleted")

    edits = _edits_since_last_write(file.changes)
    unseen = list(dict.fromkeys(f"#{change.seq}" for change in file.changes if not change.edits))
    note = "changed"
    if edits and edits[0].op == "write":
        edits[0] = replace(edits[0], old=_text_overwritten(history, first))
        note = "was added" if first.how == "create" else "was written whole"
    elif file.moved_from and not (edits or unseen):
        note = "no edit of it is in the record"
    if unseen:
        note += f"; the record lacks the lines of {count(len(unseen), 'change')}, at {listed(unseen)}"
    basis = "reported" if edits else last.basis
    return Patch(file.shown, basis, note, _lines_of(combined(edits)))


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
        if lines and of_edit and not edit.replace_all:
            lines.append(PatchLine("@", "elsewhere in the file"))
        lines += of_edit
    return lines


def combined(edits: Iterable[Edit]) -> list[Edit]:
    """Edits of one file, with each that rewrites an earlier one's text folded into that one."""
    parts: list[Edit] = []
    for edit in edits:
        if edit.replace_all and edit.old:
            parts = _replaced_throughout(parts, edit)
            continue
        place = len(parts)
        for index in reversed(range(len(parts))):
            if parts[index].replace_all:  # It stands for many places, and this edit changes only one.
                continue
            if joined := _joined(parts[index], edit):
                is_inside = (edit.old or "") in (parts[index].new or "")
                edit = joined
                place = index
                del parts[index]
                if is_inside:
                    break
        parts.insert(place, edit)
    return parts


def _replaced_throughout(parts: list[Edit], edit: Edit) -> list[Edit]:
    """It rewrites what earlier edits left. It may also touch text that none showed, unless one wrote the file whole."""
    old, new = edit.old or "", edit.new or ""
    rewritten = [replace(part, new=(part.new or "").replace(old, new)) for part in parts]
    if any(part.op == "write" for part in parts):
        return rewritten
    return [*rewritten, edit]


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
