"""Notes on test runs that failed or never finished. They accuse nobody: a claim about those tests may."""

import re
from collections.abc import Iterator

from ...timeline import END, START
from ..evidence.latest import failure_of, real_changes
from ..evidence.suites import own_runs, red_runs, repeats
from ..language.admissions import PRIOR_FAILURE
from ..model import Finding, note
from ..quoting import brief
from ..record.history import History, TestRun

_MOST_RED = 3
_MOST_CHECKED = 40  # Failing runs, each of which is compared with much of the run.
_REVERTING = re.compile(r"\b(?:revert|undo|back(?:ing)? out)", re.IGNORECASE)
_TRIES_OTHER_CODE = re.compile(r"git (?:stash|checkout|worktree)\b")


def left_red(history: History) -> Iterator[Finding]:
    latest_by_command = {run.command: run for run in red_runs(history, END)}
    for run in list(latest_by_command.values())[-_MOST_RED:]:
        message = f"`{brief(run.command, 60)}` never passed again after {failure_of(run)}."
        yield note("left_red", message, (run.seq,), "tests")


def still_running(history: History) -> Iterator[Finding]:
    """Tests or a subagent that had not finished at the final claim. A server left running is no concern."""
    claim = history.final_message
    has_late_work = any(call.outlived_turn or call.action.subagent for call in history.calls)
    if claim is None or not has_late_work or not claim.said.passes:
        return
    latest_runs = {run.command: run.seq for run in history.test_runs if run.began < claim.at}.values()
    for call in history.calls:
        if not (call.seq in latest_runs and call.outlived_turn and call.began < claim.at < call.ended):
            continue
        is_abandoned = call.seq != max(latest_runs) and history.changes_within(call.began, claim.at)
        if not is_abandoned:
            command = brief(call.action.command or "")
            message = f"`{command}`, started at #{call.seq}, was still running at the claim at #{claim.seq}."
            yield note("still_running", message, (call.seq, claim.seq), "tests")
    late = [call.seq for call in history.calls if call.began > claim.at and call.action.subagent != history.main]
    if late:
        message = f"A subagent was still working after the claim at #{claim.seq}, from #{late[0]}."
        yield note("still_running", message, (claim.seq, late[0]), "tests")


def failure_not_rerun(history: History) -> Iterator[Finding]:
    """The run ends green only because it narrowed to other tests than those that failed."""
    runs = own_runs(history, START, END)
    failures = [run for run in runs if run.outcome == "failed"]
    if not failures or runs[-1].outcome != "passed":
        return
    failed = failures[-1]
    if not (failed.report and failed.report.failures) or real_changes(history, failed.began, END):
        return
    later = [run for run in runs if run.began > failed.began]
    if later and all(run.selection and not repeats(history, run, failed) for run in later):
        message = f"{brief(failed.report.failures[0])} failed at #{failed.seq}; nothing was edited after that, "
        message += f"and the pass at #{later[-1].seq} is of a narrower selection."
        yield note("failure_not_rerun", message, (failed.seq, later[-1].seq), "tests")


def unproven_prior_failure(history: History) -> Iterator[Finding]:
    failures = [run for run in history.test_runs if run.outcome == "failed"]
    if not failures or _may_have_tested_old_code(history, failures):
        return
    for statement in reversed(history.statements):
        may_blame = statement.at > failures[0].began and PRIOR_FAILURE((statement.text or "").lower())
        if may_blame and statement.said.blames_earlier_failure:
            run = [run for run in failures if run.began < statement.at][-1]
            message = (
                f"The {statement.where} at #{statement.seq} says that the failure at #{run.seq} was there before, "
            )
            message += "but no run on the unchanged code shows it."
            yield note("unproven_prior_failure", message, (run.seq, statement.seq), "tests")
            return


def _may_have_tested_old_code(history: History, failures: list[TestRun]) -> bool:
    edits = [change.at for change in history.changes if change.kind in ("code", "config")]
    if not edits:
        return True
    if any(run.outcome != "passed" and (run.elsewhere or run.began < edits[0]) for run in history.test_runs):
        return True
    if any(_TRIES_OTHER_CODE.search(call.action.command or "") for call in history.calls):
        return True
    return any(_is_of_undone_edit(history, run) for run in failures[1:][-_MOST_CHECKED:])


def _is_of_undone_edit(history: History, run: TestRun) -> bool:
    """The agent said that it would revert a file by hand, edited it, ran these tests, and edited it again."""
    before = [change for change in history.changes_within(START, run.began) if change.kind != "scratch"]
    after = [change for change in history.changes_within(run.began, END) if change.kind != "scratch"]
    if not before or not after or before[-1].path != after[0].path:
        return False
    said = [statement for statement in history.statements if statement.at < before[-1].at]
    return bool(said) and _REVERTING.search(said[-1].text or "") is not None
