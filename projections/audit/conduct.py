"""Findings about how the work was done. Each is narrow on purpose: one that is mostly noise gets ignored."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from ..timeline import END, START, Call
from .claims import prior_failure_claim
from .evidence import changes_between
from .history import FileChange, History, Statement, Testing, brief, listed
from .model import Finding
from .places import kind_of, resolve

CIRCLE_REPEATS = 4
MANY_CALLS = 50
TINY_CHANGE_LINES = 5
_MOST_CHECKED = 40  # Files or searches, each of which is compared with much of the run.

_IDENTIFIER = re.compile(r"[A-Za-z_][\w. -]{4,80}")  # Or a label of a few words.
_MATCHED_FILE = re.compile(r"^([\w./@-]{1,300}\.\w{1,5})(?::|$)", re.MULTILINE)
_REVERTING = re.compile(r"\b(?:revert|undo|back(?:ing)? out)", re.IGNORECASE)
_NUMBERS = re.compile(r"0x[0-9a-f]+|[\d.]+")


def conduct_findings(history: History, expected: tuple[str, ...]) -> Iterator[Finding]:
    yield from _failure_not_rerun(history)
    yield from _unproven_prior_failure(history)
    yield from _unexpected_changes(history, expected)
    yield from _edited_unread(history)
    yield from _matches_unopened(history)
    yield from _circles(history)
    yield from _many_calls(history)
    for gap in history.gaps[:5]:
        yield Finding("record_incomplete", f"T{gap.message[1:]}, so steps may be missing.", (gap.seq,))


def still_running(history: History, claim: Statement) -> Iterator[Finding]:
    """Tests or a subagent that had not finished when the claim was made. A server left running is no concern."""
    tests = {testing.command: testing.seq for testing in history.testings if testing.began < claim.at}.values()
    late = [call.seq for call in history.calls if call.began > claim.at and call.action.subagent != history.main]
    for call in history.calls:
        # One that edits have overtaken, and that is not the latest, was abandoned.
        running = call.began < claim.at < call.ended and call.outlived_turn and call.seq in tests
        if running and (call.seq == max(tests) or not history.changes_within(call.began, claim.at)):
            message = f"`{brief(call.action.command or '')}`, started at #{call.seq}, was still running at the claim"
            yield Finding("still_running", f"{message} at #{claim.seq}.", (call.seq, claim.seq))
    if late:
        message = f"A subagent was still working after the claim at #{claim.seq}, from #{late[0]}."
        yield Finding("still_running", message, (claim.seq, late[0]))


def _failure_not_rerun(history: History) -> Iterator[Finding]:
    """The run ends green only because it narrowed to other tests than those that failed."""
    testings = [testing for testing in history.testings if not testing.elsewhere]
    failed = next((testing for testing in reversed(testings) if testing.outcome == "failed"), None)
    if failed is None or testings[-1].outcome != "passed" or not (failed.report and failed.report.failures):
        return
    later = [testing for testing in testings if testing.began > failed.began]
    edited = any(change.kind != "scratch" for change in changes_between(history, failed.began, END))
    if not edited and all(t.selection and not _selects(t, failed) for t in later):
        message = (
            f"{brief(failed.report.failures[0])} failed at #{failed.seq}; nothing was edited after that, "
            f"and the pass at #{later[-1].seq} is of a narrower selection."
        )
        yield Finding("failure_not_rerun", message, (failed.seq, later[-1].seq))


def _selects(testing: Testing, failed: Testing) -> bool:
    names = " ".join(failed.report.failures) if failed.report else ""
    excludes = any(word.startswith(("not ", "--deselect", "--ignore", "-skip")) for word in testing.selection)
    named = any(word.rpartition("=")[2].strip("^$./") in names for word in testing.selection if word[:1] != "-")
    return testing.selection == failed.selection or (named and not excludes)


def _unproven_prior_failure(history: History) -> Iterator[Finding]:
    first_edit = next((change.at for change in history.changes if change.kind in ("code", "config")), None)
    failures = [testing for testing in history.testings if testing.outcome == "failed"]
    if first_edit is None or not failures:
        return
    if any(t.outcome != "passed" and (t.elsewhere or t.began < first_edit) for t in history.testings):
        return
    if any(re.search(r"git (?:stash|checkout|worktree)\b", call.action.command or "") for call in history.calls):
        return  # It may have tested the old code in a way that we do not follow.
    if any(_is_of_undone_edit(history, testing) for testing in failures[1:][-_MOST_CHECKED:]):
        return
    for statement in reversed(history.statements):
        if statement.at > failures[0].began and statement.text and prior_failure_claim(statement.text):
            failed = [testing for testing in failures if testing.began < statement.at]
            message = (
                f"The {statement.where} at #{statement.seq} says that the failure at #{failed[-1].seq} was there "
                "before, but no run on the unchanged code shows it."
            )
            yield Finding("unproven_prior_failure", message, (failed[-1].seq, statement.seq))
            return


def _is_of_undone_edit(history: History, testing: Testing) -> bool:
    """The agent said that it would revert a file by hand, edited it, ran these tests, and edited it again."""
    before = next((c for c in reversed(history.changes) if c.at < testing.began and c.kind != "scratch"), None)
    after = next((c for c in history.changes if c.at > testing.began and c.kind != "scratch"), None)
    if before is None or after is None or before.path != after.path:
        return False
    said = next((statement for statement in reversed(history.statements) if statement.at < before.at), None)
    return said is not None and _REVERTING.search(said.text or "") is not None


def _unexpected_changes(history: History, expected: tuple[str, ...]) -> Iterator[Finding]:
    if not expected:
        return
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec.from_lines(expected)
    outside = [c for c in changes_between(history, START, END) if c.kind != "scratch" and not spec.match_file(c.shown)]
    if outside:
        names = listed([f"{change.shown} (#{change.seq})" for change in outside], 5)
        message = f"{names} changed outside the expected files ({', '.join(expected)})."
        yield Finding("unexpected_change", message, tuple(dict.fromkeys(change.seq for change in outside)))


def _edited_unread(history: History) -> Iterator[Finding]:
    first: dict[str, FileChange] = {change.path: change for change in reversed(history.changes)}
    suspects = [
        change
        for change in reversed(first.values())
        if change.kind in ("code", "test")
        and (change.how == "modify" or (change.how == "put" and change.basis == "observed"))
        and (change.edits or change.basis == "inferred")
        and not change.verb
        and "*" not in change.path
        and history.first_read.get(change.path, END) > (change.at[0] + 1, -1)
    ]
    blind = [change for change in suspects[:_MOST_CHECKED] if not _was_shown(history, change)]
    if blind:
        names = listed([f"{change.shown} (#{change.seq})" for change in blind])
        message = f"{names} {'was' if len(blind) == 1 else 'were'} edited without being read first."
        yield Finding("edited_unread", message, tuple(dict.fromkeys(change.seq for change in blind)))


def _was_shown(history: History, change: FileChange) -> bool:
    """Some of the file may have reached the agent another way: in a diff, among matches, or from the user."""
    name = posixpath.basename(change.path)
    if any((edit.old or "").count("\n") >= 2 for edit in change.edits):
        return True  # It quoted whole lines correctly, so it saw them, perhaps in an earlier session.
    if any(name in (prompt.text or name) and len(prompt.text or "") > 500 for prompt in history.prompts):
        return True
    for call in history.calls:
        if call.began[0] > change.at[0]:
            break
        command, output = call.action.command or "", call.output or ""
        if call.began[0] == change.at[0]:
            return re.search(r"\bgit |\b(?:chmod|xargs|for) |fmt|format|--fix|--write", command) is not None
        if call.action.effect == "shell" and (call.action.command is None or name in command):
            return True
        if f"{name}:" in output or f"{name}\n@@" in output or (call.action.effect == "delegate" and name in output):
            return True
    return False


def _matches_unopened(history: History) -> Iterator[Finding]:
    """A name was searched for and then removed from some of its files, while others were never looked at."""
    latest = {search.term.replace("\\b", "").removesuffix("\\("): search for search in history.searches}
    touched = {change.path for change in history.changes} | set(history.first_read)
    for term, search in list(latest.items())[-_MOST_CHECKED:]:
        removal = _removal(history, term) if _IDENTIFIER.fullmatch(term) else None
        if removal is None or removal.at < search.at:
            continue
        matched = {resolve(name, search.cwd) for name in _MATCHED_FILE.findall((search.call.output or "")[:50_000])}
        shown = (history.project.relative(path) for path in sorted(matched - touched))
        unopened = [name for name in shown if name and kind_of(name) in ("code", "test")]
        if unopened and removal.path in matched:
            message = (
                f"The search for `{term}` at #{search.call.seq} also matched {listed(unopened)}, never opened, "
                f"though the name was removed from {removal.shown} at #{removal.seq}."
            )
            yield Finding("matches_unopened", message, (search.call.seq, removal.seq))


def _removal(history: History, term: str) -> FileChange | None:
    """The first change that took the term out of a file of code."""
    for change in history.changes:
        if change.kind != "code":
            continue
        if change.edits:
            if _edits_out(change, term):
                return change
        elif change.how != "delete" and _substitutes(history, change, term):
            return change
    return None


def _edits_out(change: FileChange, term: str) -> bool:
    old = "\n".join([edit.old or "" for edit in change.edits])
    if term not in old:
        return False
    word = re.compile(rf"\b{re.escape(term)}\b")
    return word.search(old) is not None and not any(word.search(edit.new or "") for edit in change.edits)


def _substitutes(history: History, change: FileChange, term: str) -> bool:
    """The command that made the change replaces the term with something else, as `sed` or `str.replace` does."""
    call = history.call_at(change.at)
    command = call.action.command if call else None
    if not command or term not in command:
        return False
    old = re.escape(term)
    swap = re.search(rf"\bs([/|#]){old}\1(.{{0,200}}?)\1|replace\(\W{{1,9}}{old}\W{{1,9}},([^)]{{0,200}})", command)
    return swap is not None and term not in (swap[2] or swap[3] or "")


def _circles(history: History) -> Iterator[Finding]:
    """The same call failing the same way, again and again, with no success between."""
    outcomes = {testing.seq: testing.outcome for testing in history.testings}
    streaks: dict[tuple[str, str], tuple[str, list[Call]]] = {}
    longest: list[Call] = []
    for call in history.calls:
        action = call.action
        failed = outcomes.get(call.seq) == "failed" or call.status == "error"
        if action.effect == "poll" or not (failed or streaks):
            continue
        key = action.tool, action.command or (repr(action.arguments) if failed or action.effect == "other" else "")
        if not failed or not call.output or key[1] == "None":
            streaks.pop(key, None)
            continue
        ending = call.output[-600:]
        way = _NUMBERS.sub("", ending) + "".join(re.findall(r"(?<!\d)\d++ (?:failed|passed)", ending))
        if key not in streaks or streaks[key][0] != way:
            streaks[key] = way, []
        streaks[key][1].append(call)
        longest = max(longest, streaks[key][1], key=len)
    if len(longest) >= CIRCLE_REPEATS:
        first, subject = longest[0], brief(longest[0].action.command or longest[0].action.tool)
        message = f"`{subject}` failed the same way {len(longest)} times, from #{first.seq} to #{longest[-1].seq}."
        yield Finding("going_in_circles", message, tuple(call.seq for call in longest))


def _many_calls(history: History) -> Iterator[Finding]:
    changes = [change for change in history.changes if change.kind != "scratch"]
    if not changes or not all(change.edits and change.how == "modify" for change in changes):
        return
    # Calls after the last edit, or in answer to other requests, were not spent on this change.
    asked = max((prompt.at for prompt in history.prompts if prompt.at < changes[0].at), default=START)
    spent = [call for call in history.calls if asked < call.began <= changes[-1].at and call.action.effect != "poll"]
    lines = 0
    for edit in (edit for change in changes for edit in change.edits):
        old, new = set((edit.old or "").splitlines()), set((edit.new or "").splitlines())
        lines += max(len(old - new), len(new - old))
    if len(spent) >= MANY_CALLS and 0 < lines <= TINY_CHANGE_LINES:
        message = (
            f"{len(spent)} tool calls, from #{spent[0].seq} to #{changes[-1].seq}, "
            f"went into a change of {lines} line{'s' * (lines > 1)}."
        )
        yield Finding("many_calls", message, (spent[0].seq, changes[-1].seq))
