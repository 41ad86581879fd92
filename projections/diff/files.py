"""How the files differ: by content where scans kept it, and otherwise by what each run is said to have changed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...ledger.phrases import count
from ...ledger.store import contents
from .align import stretches
from .model import FileDiff, Op
from .sides import Reading
from .steps import Script

_MOST_PATCHES = 200
_MOST_LINES = 50_000  # Aligning takes a bit for each pair of lines.
_CONTEXT = 2
_PATCHED_FILE = re.compile(r"^diff --git a/.* b/(.*?)\r?$", re.MULTILINE)
_UNSHOWN = {"erased": "its content was erased", "missing": "its content was not kept"}


def compare_files(a: Reading, b: Reading, script_a: Script, script_b: Script) -> list[FileDiff]:
    left, right = a.files_at(a.seq), b.files_at(b.seq)
    if left is None or right is None:
        return list(_as_told(a, b, {what for _, what in (*script_a.written, *script_b.written)}))
    left, right = left | a.state.named, right | b.state.named
    paths = sorted({path for path, _ in left.items() ^ right.items()})
    return [_as_seen(a, b, path, left.get(path), right.get(path), at < _MOST_PATCHES) for at, path in enumerate(paths)]


def _as_seen(a: Reading, b: Reading, path: str, before: str | None, after: str | None, read: bool) -> FileDiff:
    op: Op = "only_b" if before is None else "only_a" if after is None else "changed"
    if before and after and before.partition(":")[2] == after.partition(":")[2]:
        note, patch = f"the same bytes, {before.partition(':')[0]} -> {after.partition(':')[0]}", None
    elif not read:
        note, patch = f"only the first {_MOST_PATCHES} files are read", None
    else:
        empty = contents.Content("whole", b"")
        old, new = (contents.fetch(side.log, state) if state else empty for side, state in ((a, before), (b, after)))
        note, patch = _compared(old, new)
    return FileDiff(path=path, op=op, basis="observed", note=note, patch=patch)


def _compared(old: contents.Content, new: contents.Content) -> tuple[str, str | None]:
    if old.data is None or new.data is None:
        return _UNSHOWN[old.state if old.data is None else new.state], None
    if b"\0" in old.data or b"\0" in new.data:
        return f"binary, {len(old.data):,} -> {count(len(new.data), 'byte')}", None
    if old.data == new.data:
        return "only redacted text differs" if old.data else "empty", None
    before, after = (
        [line.decode(errors="backslashreplace") for line in data.splitlines(keepends=True)]
        for data in (old.data, new.data)
    )
    if max(len(before), len(after)) > _MOST_LINES:
        return f"too long to align, {len(before):,} -> {count(len(after), 'line')}", None
    lines = list(_unified(before, after))
    note = f"+{sum(line[0] == '+' for line in lines):,} -{sum(line[0] == '-' for line in lines):,}"
    return note + (", with secrets redacted" if "redacted" in (old.state, new.state) else ""), "".join(lines)


def _unified(before: Sequence[str], after: Sequence[str]) -> Iterator[str]:
    hunks: list[list[tuple[range, range]]] = []
    for gone, come, is_equal in stretches(before, after):
        if not is_equal and hunks and gone.start - hunks[-1][-1][0].stop <= 2 * _CONTEXT:
            hunks[-1].append((gone, come))
        elif not is_equal:
            hunks.append([(gone, come)])
    for hunk in hunks:
        at = max(hunk[0][0].start - _CONTEXT, 0)
        start, end = at + hunk[0][1].start - hunk[0][0].start, min(hunk[-1][0].stop + _CONTEXT, len(before))
        length = end - at + sum(len(come) - len(gone) for gone, come in hunk)
        yield f"@@ -{at + (end > at)},{end - at} +{start + (length > 0)},{length} @@\n"
        for gone, come in hunk:
            yield from _marked(" ", before[at : gone.start])
            yield from _marked("-", before[gone.start : gone.stop])
            yield from _marked("+", after[come.start : come.stop])
            at = gone.stop
        yield from _marked(" ", before[at:end])


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    return (mark + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n") for line in lines)


def _as_told(a: Reading, b: Reading, written_differently: set[str]) -> Iterator[FileDiff]:
    patches_a, patches_b = _submitted(a), _submitted(b)
    have_patches = bool(patches_a and patches_b)
    left, right = (
        {*patches} if have_patches else {*(side.audit.changed_files if side.audit else ())}
        for side, patches in ((a, patches_a), (b, patches_b))
    )
    basis, verb = ("reported", "submitted a change") if have_patches else ("inferred", "changed it")
    for path in sorted(left | right):
        op: Op = "only_a" if path not in right else "only_b" if path not in left else "changed"
        note, patch = f"only {op[-1].upper()} {verb}", None
        if have_patches:
            ours, theirs = patches_a.get(path, []), patches_b.get(path, [])
            if op == "changed" and ours == theirs:
                continue
            note, patch = "each submitted another change" if op == "changed" else note, _apart(ours, theirs)
        elif op == "changed":
            if path not in written_differently:
                continue
            note = "both changed it, by other steps"
        yield FileDiff(path=path, op=op, basis=basis, note=note, patch=patch)  # type: ignore[arg-type]


def _apart(ours: list[str], theirs: list[str]) -> str:
    """The lines of two patches that only one of them has."""
    lines = []
    for left, right, is_equal in stretches(ours[:_MOST_LINES], theirs[:_MOST_LINES]):
        if not is_equal:
            lines += [*(f"A {ours[at]}\n" for at in left), *(f"B {theirs[at]}\n" for at in right)]
    return "".join(lines)


def _submitted(reading: Reading) -> dict[str, list[str]]:
    """The lines that the run's final patch adds to each file, or removes."""
    parts = _PATCHED_FILE.split((None if reading.is_history else reading.described.patch) or "")
    return {
        path: [line for line in body.partition("\n@@")[2].splitlines() if line.startswith(("+", "-"))]
        for path, body in zip(parts[1::2], parts[2::2], strict=True)
    }
