"""Findings about how the work was done. Each is narrow on purpose: one that is mostly noise gets ignored."""

from __future__ import annotations

import re
from collections.abc import Iterator

from runcard.ledger.core.paths import matches

from ..timeline import END, START
from .claims import prior_failure_claim
from .evidence import changes_between
from .history import History, Statement, Testing, brief, some_files
from .model import Finding

_MOST_CHECKED = 40  # Failing runs, each of which is compared with much of the run.
_REVERTING = re.compile(r"\b(?:revert|undo|back(?:ing)? out)", re.IGNORECASE)


def conduct_findings(history: History, expected: tuple[str, ...]) -> Iterator[Finding]:
    yield from _failure_not_rerun(history)
    yield from _unproven_prior_failure(history)
    yield from _unexpected_changes(history, expected)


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
    outside = [
        c for c in changes_between(history, START, END) if c.kind != "scratch" and not matches(expected, c.shown)
    ]
    if outside:
        names = some_files([f"{change.shown} (#{change.seq})" for change in outside], 4)
        message = f"{names} changed outside the expected files ({', '.join(expected)})."
        yield Finding("unexpected_change", message, tuple(dict.fromkeys(change.seq for change in outside)))
