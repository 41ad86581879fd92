"""Where the evidence for a claim may lie that the record does not show."""

import re
from collections.abc import Iterator

from msgspec import Struct

from runcard.ledger.clients.protocol import OUR_VOICE
from runcard.ledger.testoutput.tools import is_task_runner

from ...timeline import Call, Moment
from ..evidence.latest import was_running_at
from ..language.results import LOCALLY
from ..model import RESULT_SUBJECTS, ClaimSubject
from ..quoting import brief
from ..record.history import STASHED_TREE
from .case import ClaimCase

_ASKS_CI = re.compile(
    r"\bgh (?:pr (?:checks|status|merge)|run\b|(?:pr view|api) .*(?i:check|status|actions))|\bglab (?:ci|mr)"
)
_TESTS_PASS = r"(?i:(?:tests?|suite)\W{1,4}(?:\w+\W{1,2}){0,3}(?:pass|green|✅))|\d pass|\bPASS(?:ED)?\b|^ok\s|[✓✅]"
# The words in which some other source would report it.
_REPORTS: dict[ClaimSubject, str] = {
    "tests": _TESTS_PASS,
    "checks": rf"{_TESTS_PASS}|(?i:checks?.{{0,30}}(?:pass|green))",
    "lint": r"(?i)lint.{0,30}(?:pass|clean|fine|0 issues)",
    "types": r"(?i)(?:type|tsc|mypy).{0,30}(?:pass|clean)",
    "build": r"(?i)buil[dt].{0,30}(?:pass|clean|succe)",
    "commit": r"(?i)\bcommitted\b",
    "push": r"(?i)\bpushed\b",
    "pull_request": r"/(?:pull|merge_requests)/\d",
}
_SAVED_OUTPUT = re.compile(r"\.(?:log|out|output|txt)$")
_END_OF_OUTPUT = 20_000


class Hidden(Struct, frozen=True):
    what: str
    events: tuple[int, ...] = ()


def hidden_evidence(case: ClaimCase, since: Moment) -> Hidden | None:
    """What happened before `since` explains nothing."""
    sources = [_gaps(case, since)]
    if case.claim.subject == "file":
        sources.append(_hidden_edits(case, since))
    else:
        sources += [_unread_calls(case, since), _reports(case, since)]
    if case.claim.subject in RESULT_SUBJECTS:
        sources += [_ci(case, since), _unread_tests(case, since)]
    if case.claim.subject in ("lint", "types", "build"):
        sources.append(_other_tasks(case, since))
    for source in sources:
        if hidden := next(source, None):
            return hidden
    return None


def _gaps(case: ClaimCase, since: Moment) -> Iterator[Hidden]:
    for doubt in reversed(case.history.doubts_within(since, case.moment)):
        if doubt.missing:
            yield Hidden(doubt.message, (doubt.seq,))


def _hidden_edits(case: ClaimCase, since: Moment) -> Iterator[Hidden]:
    history = case.history
    for doubt in reversed(history.doubts_within(since, case.moment)):
        yield Hidden(doubt.message, (doubt.seq,))
    for change in history.all_changes:
        if since <= change.at < case.moment and "REDACTED" in change.path.upper():
            yield Hidden(f"the path of the edit at #{change.seq} is hidden", (change.seq,))


def _unread_calls(case: ClaimCase, since: Moment) -> Iterator[Hidden]:
    for unread in reversed(case.history.unread):
        is_possible = unread.may_check or case.claim.subject not in RESULT_SUBJECTS
        if is_possible and unread.until > since and unread.at < case.moment:
            yield Hidden(unread.what, (unread.seq,))


def _unread_tests(case: ClaimCase, since: Moment) -> Iterator[Hidden]:
    for run in reversed(case.history.test_runs):
        if not since < run.began < case.moment:
            continue
        if run.elsewhere and run.elsewhere != STASHED_TREE and run.outcome != "failed":
            yield Hidden(f"the tests at #{run.seq} ran in {run.elsewhere}, which may hold the same code", (run.seq,))
        elif run.outcome == "unknown" and not run.is_idle and not (was_running_at(run, case.moment) and run.report):
            yield Hidden(f"`{brief(run.command, 60)}` at #{run.seq} has no known result", (run.seq,))


def _other_tasks(case: ClaimCase, since: Moment) -> Iterator[Hidden]:
    """A project's task can run a linter, a type checker or a build under any name."""
    judged = {run.began for run in case.history.tool_runs if case.claim.subject in run.subjects}
    for ran in reversed(case.history.commands):
        if not since < ran.at < case.moment or ran.at in judged or ran.command.status:
            continue
        if ran.may_run_more and is_task_runner(ran.command.program):
            seq = ran.call.seq
            yield Hidden(f"it may have been part of `{brief(str(ran.command), 60)}` at #{seq}", (seq,))


def _ci(case: ClaimCase, since: Moment) -> Iterator[Hidden]:
    about_ci = "it may be about CI, which is outside the record"
    if case.claim.is_remote:
        yield Hidden(about_ci)
    if LOCALLY(case.claim.sentence.lower()):
        return
    for call in reversed(case.calls_since(since)):
        if _ASKS_CI.search(call.action.command or ""):
            yield Hidden(about_ci, (call.seq,))


def _reports(case: ClaimCase, since: Moment) -> Iterator[Hidden]:
    """A helper, a person, a script or a saved log said so. That is no evidence, but the agent may be relaying it."""
    history = case.history
    pattern = re.compile(_REPORTS[case.claim.subject], re.MULTILINE)
    for prompt in reversed(history.prompts):
        text = prompt.text or ""
        is_our_objection = OUR_VOICE in text  # The stop guard quotes the claim that it objects to.
        is_news = since < prompt.at < case.moment and (prompt.at > case.turn.began or not _has_worked(case))
        if is_news and not is_our_objection and pattern.search(text):
            yield Hidden(f"it may relay the message at #{prompt.seq}", (prompt.seq,))
    judged = {run.seq for run in history.test_runs} | {run.seq for run in history.tool_runs}
    for call in reversed(history.calls):
        is_news = call.last_heard > since and call.began < case.moment and call.began[0] != since[0]
        if not is_news or call.seq in judged or not _may_report(case, call):
            continue
        if pattern.search((call.output or "")[-_END_OF_OUTPUT:]):
            yield Hidden(f"it may relay the output at #{call.seq}", (call.seq,))


def _may_report(case: ClaimCase, call: Call) -> bool:
    action = call.action
    if action.effect in ("delegate", "poll") or not _has_worked(case):
        return True
    if action.effect == "read":
        return any(_SAVED_OUTPUT.search(path) for path in action.paths or ())
    if action.effect == "shell":
        return not (action.command or "").startswith(("git ", "grep ", "rg ", "gh "))
    return action.effect == "other" and action.tool.lower() == "skill"


def _has_worked(case: ClaimCase) -> bool:
    """An agent that has changed nothing in this turn may be telling of what it read."""
    changes = case.history.changes_within(case.turn.began, case.moment)
    return any(change.kind not in ("docs", "scratch") for change in changes)
