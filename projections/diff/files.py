"""How the files differ: by content where scans kept it, and otherwise by what each run is said to have changed."""

import re
from collections.abc import Iterator, Sequence

from ..versions import MOST_LINES, Versions, stored_versions, stretches
from .fields import contrast, differences
from .sides import ComparedRun
from .steps import ComparedCalls
from .view import OP_NAMES, FileDiff, Op

_MOST_PATCHES = 200
_CONTEXT = 2
_PATCHED_FILE = re.compile(r"^diff --git a/.* b/(.*?)\r?$", re.MULTILINE)


def compare_files(
    a: ComparedRun, b: ComparedRun, calls_a: ComparedCalls, calls_b: ComparedCalls, only: Sequence[str] = ()
) -> list[FileDiff]:
    """`only` names files and folders. By default, it is all of them."""

    def is_wanted(path: str) -> bool:
        return not only or any(given in (".", path) or path.startswith(f"{given}/") for given in only)

    states = differing_states(a, b, a.seq, b.seq)
    if states is not None:
        return list(_as_observed(a, b, {path: pair for path, pair in states.items() if is_wanted(path)}))
    patches_a, patches_b = _submitted(a), _submitted(b)
    if patches_a and patches_b:
        found = _as_submitted(patches_a, patches_b)
    else:
        found = _as_inferred(a, b, {what for _, what in (*calls_a.written, *calls_b.written)})
    return [file for file in found if is_wanted(file.path)]


def _as_observed(
    a: ComparedRun, b: ComparedRun, states: dict[str, tuple[str | None, str | None]]
) -> Iterator[FileDiff]:
    for number, (path, (before, after)) in enumerate(states.items()):
        old_kind, _, old_digest = (before or "").partition(":")
        new_kind, _, new_digest = (after or "").partition(":")
        patch = None
        if before and after and old_digest == new_digest:
            note = f"the same bytes, {old_kind} -> {new_kind}"
        elif (after or before or "").startswith("named:"):
            note, patch = _by_field(_content(a, path), _content(b, path))
        elif number >= _MOST_PATCHES:
            note = f"only the first {_MOST_PATCHES} files are read; name its path to see it"
        else:
            note, patch = _compared(stored_versions(a.log, before, b.log, after))
        op = _op(in_a=before is not None, in_b=after is not None)
        yield FileDiff(path=path, op=op, basis="observed", note=note, patch=patch)


def differing_states(
    a: ComparedRun, b: ComparedRun, a_seq: int, b_seq: int
) -> dict[str, tuple[str | None, str | None]] | None:
    """By path, in order, each artifact that differs between those events. None if a side's files were not seen."""
    left, right = a.files_at(a_seq), b.files_at(b_seq)
    if left is None or right is None:
        return None
    left = left | a.state.named
    right = right | b.state.named
    paths = sorted({path for path, _ in left.items() ^ right.items()})
    return {path: (left.get(path), right.get(path)) for path in paths}


def _content(side: ComparedRun, name: str) -> object:
    reports = side.log.find(run=side.state.run, kind="artifact.changed", until=side.seq, body={"changes[0].path": name})
    record = side.log.get(reports.last())
    if record is None:
        return None
    return getattr(record.event, "content", None)


def _by_field(before: object, after: object) -> tuple[str, str | None]:
    if before is None or after is None:
        return "a side has no content for it: only a digest was given, or it was erased", None
    fields = [contrast(field) for field in differences(before, after)]
    patch = None
    if len(fields) > 3:
        patch = "\n".join(fields) + "\n"
    return "; ".join(fields[:3]) or "only redacted text differs", patch


def _op(*, in_a: bool, in_b: bool) -> Op:
    if in_a and in_b:
        return "changed"
    if in_a:
        return "only_a"
    return "only_b"


def _compared(versions: Versions) -> tuple[str, str | None]:
    """A note, and a patch if there can be one."""
    if versions.obstacle:
        return versions.obstacle, None
    if not versions.before and not versions.after:
        return "empty", None
    if versions.before == versions.after:
        return "only redacted text differs", None
    lines = list(_unified(versions.before, versions.after))
    marks = [line[0] for line in lines]
    note = f"+{marks.count('+'):,} -{marks.count('-'):,}"
    if versions.redacted:
        note += ", with secrets redacted"
    return note, "".join(lines)


def _hunks(before: Sequence[str], after: Sequence[str]) -> list[list[tuple[range, range]]]:
    """The removed and added lines of each change. Changes whose contexts would meet share a hunk."""
    hunks: list[list[tuple[range, range]]] = []
    previous_end = 0
    for removed, added, is_equal in stretches(before, after):
        if is_equal:
            continue
        if not hunks or removed.start - previous_end > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append((removed, added))
        previous_end = removed.stop
    return hunks


def _unified(before: Sequence[str], after: Sequence[str]) -> Iterator[str]:
    for hunk in _hunks(before, after):
        first_removed, first_added = hunk[0]
        last_removed, last_added = hunk[-1]
        lead = min(_CONTEXT, first_removed.start)
        trail = min(_CONTEXT, len(before) - last_removed.stop)
        old = range(first_removed.start - lead, last_removed.stop + trail)
        new = range(first_added.start - lead, last_added.stop + trail)
        yield f"@@ -{_span(old)} +{_span(new)} @@\n"
        at = old.start
        for removed, added in hunk:
            yield from _marked(" ", before[at : removed.start])
            yield from _marked("-", before[removed.start : removed.stop])
            yield from _marked("+", after[added.start : added.stop])
            at = removed.stop
        yield from _marked(" ", before[at : old.stop])


def _span(lines: range) -> str:
    if not lines:
        return f"{lines.start},0"  # An empty span is numbered by the line before it.
    return f"{lines.start + 1},{len(lines)}"


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        if line.endswith("\n"):
            yield mark + line
        else:
            yield f"{mark}{line}\n\\ No newline at end of file\n"


def _as_submitted(a: dict[str, list[str]], b: dict[str, list[str]]) -> Iterator[FileDiff]:
    for path in sorted(a.keys() | b.keys()):
        if a.get(path) == b.get(path):
            continue
        op = _op(in_a=path in a, in_b=path in b)
        note = f"{OP_NAMES[op]} submitted a change"
        if op == "changed":
            note = "each submitted another change"
        patch = _unshared_lines(a.get(path, []), b.get(path, []))
        yield FileDiff(path=path, op=op, basis="reported", note=note, patch=patch)


def _as_inferred(a: ComparedRun, b: ComparedRun, written_differently: set[str]) -> Iterator[FileDiff]:
    left, right = _changed_files(a), _changed_files(b)
    for path in sorted(left | right):
        op = _op(in_a=path in left, in_b=path in right)
        if op != "changed":
            yield FileDiff(path=path, op=op, basis="inferred", note=f"{OP_NAMES[op]} changed it")
        elif path in written_differently:
            yield FileDiff(path=path, op=op, basis="inferred", note="both changed it, by other steps")


def _changed_files(side: ComparedRun) -> set[str]:
    if not side.audit:
        return set()
    return set(side.audit.changed_files)


def _unshared_lines(ours: list[str], theirs: list[str]) -> str:
    """The lines of two patches that only one of them has."""
    lines = []
    for left, right, is_equal in stretches(ours[:MOST_LINES], theirs[:MOST_LINES]):
        if not is_equal:
            lines += [f"A {ours[at]}\n" for at in left]
            lines += [f"B {theirs[at]}\n" for at in right]
    return "".join(lines)


def _submitted(side: ComparedRun) -> dict[str, list[str]]:
    """The lines that the run's final patch adds to each file, or removes."""
    if side.is_history or not side.described.patch:
        return {}
    parts = _PATCHED_FILE.split(side.described.patch)  # A preamble, then each path and its part of the patch.
    changed = {}
    for path, body in zip(parts[1::2], parts[2::2], strict=True):
        _, _, hunks = body.partition("\n@@")
        changed[path] = [line for line in hunks.splitlines() if line.startswith(("+", "-"))]
    return changed
