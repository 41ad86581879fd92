"""How the files differ: by content where scans kept it, and otherwise by what each run is said to have changed."""

import re
from collections.abc import Iterator, Sequence

from .align import MOST_LINES, Versions, stored_versions, stretches
from .fields import contrast, differences
from .sides import ComparedRun
from .steps import ComparedCalls
from .view import OP_NAMES, FileDiff, Op

_MOST_PATCHES = 200
_CONTEXT = 2
_PATCHED_FILE = re.compile(r"^diff --git a/.* b/(.*?)\r?$", re.MULTILINE)


def compare_files(a: ComparedRun, b: ComparedRun, calls_a: ComparedCalls, calls_b: ComparedCalls) -> list[FileDiff]:
    states = differing_states(a, b, a.seq, b.seq)
    if states is None:
        patches_a, patches_b = _submitted(a), _submitted(b)
        if patches_a and patches_b:
            return list(_as_submitted(patches_a, patches_b))
        return list(_as_inferred(a, b, {what for _, what in (*calls_a.written, *calls_b.written)}))
    files = []
    for number, (path, (before, after)) in enumerate(states.items()):
        if before and after and before.partition(":")[2] == after.partition(":")[2]:
            note, patch = f"the same bytes, {before.partition(':')[0]} -> {after.partition(':')[0]}", None
        elif (after or before or "").startswith("named:"):
            note, patch = _by_field(_content(a, path), _content(b, path))
        elif number >= _MOST_PATCHES:
            note, patch = f"only the first {_MOST_PATCHES} files are read", None
        else:
            note, patch = _compared(stored_versions(a.log, before, b.log, after))
        op = _op(in_a=before is not None, in_b=after is not None)
        files.append(FileDiff(path=path, op=op, basis="observed", note=note, patch=patch))
    return files


def differing_states(
    a: ComparedRun, b: ComparedRun, a_seq: int, b_seq: int
) -> dict[str, tuple[str | None, str | None]] | None:
    """By path, in order, each artifact that differs between those events. None if a side's files were not seen."""
    left, right = a.files_at(a_seq), b.files_at(b_seq)
    if left is None or right is None:
        return None
    left, right = left | a.state.named, right | b.state.named
    paths = sorted({path for path, _ in left.items() ^ right.items()})
    return {path: (left.get(path), right.get(path)) for path in paths}


def _content(side: ComparedRun, name: str) -> object:
    reports = side.log.find(run=side.state.run, kind="artifact.changed", until=side.seq, body={"changes[0].path": name})
    record = side.log.get(reports.last())
    return getattr(record and record.event, "content", None)


def _by_field(before: object, after: object) -> tuple[str, str | None]:
    if before is None or after is None:
        return "a side has no content for it: only a digest was given, or it was erased", None
    fields = [contrast(field) for field in differences(before, after)]
    patch = "".join(f"{each}\n" for each in fields) if len(fields) > 3 else None
    return "; ".join(fields[:3]) or "only redacted text differs", patch


def _op(*, in_a: bool, in_b: bool) -> Op:
    return "changed" if in_a and in_b else "only_a" if in_a else "only_b"


def _compared(versions: Versions) -> tuple[str, str | None]:
    """A note, and a patch if there can be one."""
    if versions.obstacle:
        return versions.obstacle, None
    if versions.before == versions.after:
        return "only redacted text differs" if versions.before else "empty", None
    lines = list(_unified(versions.before, versions.after))
    note = f"+{sum(line[0] == '+' for line in lines):,} -{sum(line[0] == '-' for line in lines):,}"
    return note + (", with secrets redacted" if versions.redacted else ""), "".join(lines)


def _unified(before: Sequence[str], after: Sequence[str]) -> Iterator[str]:
    hunks: list[list[tuple[range, range]]] = []  # The lines that go and come, grouped where their contexts would meet.
    for gone, come in ((gone, come) for gone, come, is_equal in stretches(before, after) if not is_equal):
        if not hunks or gone.start - hunks[-1][-1][0].stop > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append((gone, come))
    for hunk in hunks:
        (first_gone, first_come), (last_gone, last_come) = hunk[0], hunk[-1]
        lead, trail = min(_CONTEXT, first_gone.start), min(_CONTEXT, len(before) - last_gone.stop)
        old = range(first_gone.start - lead, last_gone.stop + trail)
        new = range(first_come.start - lead, last_come.stop + trail)
        yield f"@@ -{_span(old)} +{_span(new)} @@\n"
        at = old.start
        for gone, come in hunk:
            yield from _marked(" ", before[at : gone.start])
            yield from _marked("-", before[gone.start : gone.stop])
            yield from _marked("+", after[come.start : come.stop])
            at = gone.stop
        yield from _marked(" ", before[at : old.stop])


def _span(lines: range) -> str:
    """An empty one is numbered by the line before it."""
    return f"{lines.start + 1 if lines else lines.start},{len(lines)}"


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    return (mark + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n") for line in lines)


def _as_submitted(a: dict[str, list[str]], b: dict[str, list[str]]) -> Iterator[FileDiff]:
    for path in sorted(a.keys() | b.keys()):
        if a.get(path) != b.get(path):
            op = _op(in_a=path in a, in_b=path in b)
            note = "each submitted another change" if op == "changed" else f"{OP_NAMES[op]} submitted a change"
            patch = _apart(a.get(path, []), b.get(path, []))
            yield FileDiff(path=path, op=op, basis="reported", note=note, patch=patch)


def _as_inferred(a: ComparedRun, b: ComparedRun, written_differently: set[str]) -> Iterator[FileDiff]:
    left, right = (set(side.audit.changed_files if side.audit else ()) for side in (a, b))
    for path in sorted(left | right):
        op = _op(in_a=path in left, in_b=path in right)
        if op != "changed":
            yield FileDiff(path=path, op=op, basis="inferred", note=f"{OP_NAMES[op]} changed it")
        elif path in written_differently:
            yield FileDiff(path=path, op=op, basis="inferred", note="both changed it, by other steps")


def _apart(ours: list[str], theirs: list[str]) -> str:
    """The lines of two patches that only one of them has."""
    lines = []
    for left, right, is_equal in stretches(ours[:MOST_LINES], theirs[:MOST_LINES]):
        if not is_equal:
            lines += [*(f"A {ours[at]}\n" for at in left), *(f"B {theirs[at]}\n" for at in right)]
    return "".join(lines)


def _submitted(side: ComparedRun) -> dict[str, list[str]]:
    """The lines that the run's final patch adds to each file, or removes."""
    parts = _PATCHED_FILE.split((None if side.is_history else side.described.patch) or "")
    return {
        path: [line for line in body.partition("\n@@")[2].splitlines() if line.startswith(("+", "-"))]
        for path, body in zip(parts[1::2], parts[2::2], strict=True)
    }
