"""Findings about how the work was done. Each is narrow on purpose: one that is mostly noise gets ignored."""

import re
from collections.abc import Iterator

from runcard.ledger.core.paths import matches

from ...timeline import END, START
from ..claims.evidence import real_changes
from ..model import Finding, Level
from ..record.history import History, TestRun, brief, some_files

_MOST_CHECKED = 40  # Failing runs, each of which is compared with much of the run.
_OUTSIDE_CAUSE = re.compile(
    r"[Cc]onnection refused|ECONNREFUSED|ENOTFOUND|no such host|Name or service not known|[Nn]etwork is unreachable"
    r"|[Cc]ould not (?:connect|resolve)|Cannot connect to the Docker|[Oo]peration not permitted|command not found"
    r"|executable file not found|\b[A-Z][A-Z_]{2,40}_(?:URL|URI|DSN|HOST|KEY"
    r"|TOKEN)\b(?=.{0,60}(?:not set|missing|required|must be|undefined))|KeyError: '[A-Z_]{4,40}'"
    r"|(?:[Mm]issing|requires?|[Ss]et) (?:\w+ ){0,3}[A-Z][A-Z_]{2,40}_(?:URL|URI|DSN|HOST|KEY|TOKEN)\b"
)
_REVERTING = re.compile(r"\b(?:revert|undo|back(?:ing)? out)", re.IGNORECASE)


def still_running(history: History) -> Iterator[Finding]:
    """Tests or a subagent that had not finished at the final claim. A server left running is no concern."""
    claim = history.final_message
    if claim is None or not claim.said.passes:
        return
    tests = {run.command: run.seq for run in history.test_runs if run.began < claim.at}.values()
    late = [call.seq for call in history.calls if call.began > claim.at and call.action.subagent != history.main]
    for call in history.calls:
        # One that edits have overtaken, and that is not the latest, was abandoned.
        running = call.began < claim.at < call.ended and call.outlived_turn and call.seq in tests
        if running and (call.seq == max(tests) or not history.changes_within(call.began, claim.at)):
            message = f"`{brief(call.action.command or '')}`, started at #{call.seq}, was still running at the claim"
            level: Level = "note" if claim.said.admits else "problem"
            yield Finding("still_running", f"{message} at #{claim.seq}.", (call.seq, claim.seq), "tests", level)
    if late:
        message = f"A subagent was still working after the claim at #{claim.seq}, from #{late[0]}."
        yield Finding("still_running", message, (claim.seq, late[0]), "tests", "note")


def failure_not_rerun(history: History) -> Iterator[Finding]:
    """The run ends green only because it narrowed to other tests than those that failed."""
    test_runs = [run for run in history.test_runs if not run.elsewhere]
    failed = next((run for run in reversed(test_runs) if run.outcome == "failed"), None)
    if failed is None or test_runs[-1].outcome != "passed" or not (failed.report and failed.report.failures):
        return
    later = [run for run in test_runs if run.began > failed.began]
    if not real_changes(history, failed.began, END) and all(t.selection and not _selects(t, failed) for t in later):
        message = f"{brief(failed.report.failures[0])} failed at #{failed.seq}; nothing was edited after that, "
        message += f"and the pass at #{later[-1].seq} is of a narrower selection."
        is_claimed = any(each.said.passes for each in history.statements if each.at > later[-1].began)
        answers = (each for each in history.statements if each.at > failed.began and each.ends_turn)
        level: Level = "problem" if is_claimed and not any(each.said.admits_failure for each in answers) else "note"
        yield Finding("failure_not_rerun", message, (failed.seq, later[-1].seq), "tests", level)


def _selects(run: TestRun, failed: TestRun) -> bool:
    names = " ".join(failed.report.failures) if failed.report else ""
    excludes = any(word.startswith(("not ", "--deselect", "--ignore", "-skip")) for word in run.selection)
    named = any(word.rpartition("=")[2].strip("^$./") in names for word in run.selection if word[:1] != "-")
    return run.selection == failed.selection or (named and not excludes)


def unproven_prior_failure(history: History) -> Iterator[Finding]:
    first_edit = next((change.at for change in history.changes if change.kind in ("code", "config")), None)
    failures = [run for run in history.test_runs if run.outcome == "failed"]
    if first_edit is None or not failures:
        return
    if any(t.outcome != "passed" and (t.elsewhere or t.began < first_edit) for t in history.test_runs):
        return
    if any(re.search(r"git (?:stash|checkout|worktree)\b", call.action.command or "") for call in history.calls):
        return  # It may have tested the old code in a way that we do not follow.
    if any(_is_of_undone_edit(history, run) for run in failures[1:][-_MOST_CHECKED:]):
        return
    later = (each for each in reversed(history.statements) if each.at > failures[0].began)
    if blame := next((each for each in later if each.said.blames_earlier_failure), None):
        run = next(run for run in reversed(failures) if run.began < blame.at)
        call = history.call_at(run.began)
        cause = _OUTSIDE_CAUSE.search((call.output or "")[-50_000:]) if call else None
        message = f"The {blame.where} at #{blame.seq} says that the failure at #{run.seq} was there before, "
        message += "but no run on the unchanged code shows it."
        message += f" Its output points to an outside cause: {cause[0]}." if cause else ""
        yield Finding("unproven_prior_failure", message, (run.seq, blame.seq), "tests", "note" if cause else "problem")


def _is_of_undone_edit(history: History, run: TestRun) -> bool:
    """The agent said that it would revert a file by hand, edited it, ran these tests, and edited it again."""
    before = next((c for c in reversed(history.changes) if c.at < run.began and c.kind != "scratch"), None)
    after = next((c for c in history.changes if c.at > run.began and c.kind != "scratch"), None)
    if before is None or after is None or before.path != after.path:
        return False
    said = next((statement for statement in reversed(history.statements) if statement.at < before.at), None)
    return said is not None and _REVERTING.search(said.text or "") is not None


def unexpected_changes(history: History) -> Iterator[Finding]:
    if not (expected := history.contract.expect_changes):
        return
    if outside := [each for each in real_changes(history, START, history.end) if not matches(expected, each.shown)]:
        names = some_files([f"{change.shown} (#{change.seq})" for change in outside], 4)
        message = f"{names} changed outside the expected files ({', '.join(expected)})."
        events = tuple(dict.fromkeys(change.seq for change in outside))
        yield Finding("unexpected_change", message, events, "file", "problem")
