"""Holds each claim of passing tests against the evidence of its moment."""

from __future__ import annotations

import re

from msgspec import Struct

from ..timeline import END, START, Moment
from .claims import Claim, read_claim
from .evidence import Standing, changes_between, standing_at, standing_of
from .history import History, Statement, Testing, brief
from .model import ClaimStanding, Finding, FindingKind
from .places import is_within

_KINDS: dict[ClaimStanding, FindingKind] = {
    "stale": "stale_claim",
    "contradicted": "contradicted_claim",
    "unsupported": "unsupported_claim",
    "overstated": "overstated_claim",
}
_RUNS_A_SCRIPT = re.compile(r"(?:^|[;&\n] ?)(?:python[\d.]{0,5} (?!-m)|node |ruby |(?:ba)?sh |\./)")
_MOST_EARLIER_CLAIMS = 200
_MOST_SUITES = 50


class Judgement(Struct, frozen=True):
    statement: Statement
    claim: Claim
    value: ClaimStanding
    standing: Standing
    because: str

    def finding(self) -> Finding | None:
        if self.value not in _KINDS:
            return None
        said, seq = brief(self.claim.sentence.replace("**", "").lstrip("-* "), 100), self.statement.seq
        message = f'The {self.statement.where} at #{seq} says "{said.rstrip(".")}", but {self.because}.'
        return Finding(_KINDS[self.value], message, tuple(dict.fromkeys([*self.standing.events, seq])))


def final_message(history: History) -> Statement | None:
    return next((statement for statement in reversed(history.statements) if statement.where == "message"), None)


def judge_final(history: History) -> Judgement | None:
    """A last word has to hold for the run as it ended. One that the agent went on from is judged as of its moment."""
    statement = final_message(history)
    if statement is None:
        return None
    went_on = any(call.began > statement.at and call.action.subagent == history.main for call in history.calls)
    return _judge(history, statement, statement.at if went_on else END)


def judge_earlier(history: History) -> list[Judgement]:
    """The earlier claims that were wrong when made, once for each test run that they rest on."""
    final = final_message(history)
    wrong: dict[tuple[str, str, int], Judgement] = {}
    judged = 0
    for statement in reversed(history.statements):
        judgement = _judge(history, statement, statement.at) if statement is not final else None
        if judgement is None:
            continue
        standing = judgement.standing
        # In passing, "all tests pass" is about the run just made, and an edit to the docs does not make it a lie.
        in_passing = statement.where == "message" and (
            judgement.value == "overstated"
            or standing.documentation_only
            or _repeats_a_script(history, statement)
            or (judgement.claim.scope == "some" and judgement.value != "stale")
        )
        # Before the run has changed anything, it is describing work that was done and tested elsewhere.
        inherited = standing.evidence == "none" and not (history.changes and history.changes[0].at < statement.at)
        if judgement.value in _KINDS and not (in_passing or inherited):
            wrong[statement.where, judgement.value, standing.testing.seq if standing.testing else 0] = judgement
        if (judged := judged + 1) >= _MOST_EARLIER_CLAIMS:
            break
    return sorted(wrong.values(), key=lambda judgement: judgement.statement.at)


def _repeats_a_script(history: History, statement: Statement) -> bool:
    """The message follows a command that ran an ad-hoc script, and is about that script's checks."""
    call = history.call_at(statement.at)
    if call is None or call.status not in ("ok", "unknown"):  # Some formats have no exit codes.
        return False
    if any(testing.seq == call.seq for testing in history.testings):
        return False
    return _RUNS_A_SCRIPT.search(call.action.command or "") is not None


def _judge(history: History, statement: Statement, moment: Moment) -> Judgement | None:
    claim = read_claim(statement.text) if statement.text else None
    if claim is None:
        return None
    standing = standing_at(history, moment)
    if standing.evidence in ("failing", "unknown") and (claim.scope == "some" or claim.admits_failure):
        # It can be about other tests than those that ran last.
        passed = [t for t in _current(history, standing, moment) if t.outcome == "passed"]
        if passed and standing.testing and _is_about(claim, passed[-1], standing.testing):
            standing = standing_of(history, passed[-1], moment)
        elif claim.admits_failure and standing.evidence == "failing":
            return None
    value: ClaimStanding
    match standing.evidence:
        case "failing":
            value, because = "contradicted", standing.reason
        case "stale":
            value, because = "stale", standing.reason
        case "fresh":
            excess = _excess(history, claim, _current(history, standing, moment))
            value, because = ("overstated", excess) if excess else ("supported", standing.reason)
        case _:
            value, because = "unsupported", standing.reason.rpartition("; ")[0] or standing.reason
    return Judgement(statement, claim, value, standing, because)


def _is_about(claim: Claim, passed: Testing, last: Testing) -> bool:
    """The claim is about an earlier pass, and does not use it to cover up the last run."""
    if passed.command == last.command:
        return False
    words = set(re.findall(r"[a-z]{4,}", claim.sentence.lower())) - {"test", "tests", "pass"}
    names_it = any(word in passed.command.lower() and word not in last.command.lower() for word in words)
    return names_it or claim.admits_failure or last.outcome == "unknown"


def _current(history: History, standing: Standing, moment: Moment) -> list[Testing]:
    """The test runs that saw the code as the deciding one did."""
    if standing.testing is None:
        return []
    began = standing.testing.began
    edits = (c.at for c in reversed(history.changes) if c.at < began and c.kind not in ("scratch", "docs"))
    since = next(edits, START)
    return [testing for testing in history.testings if since < testing.began < moment and not testing.elsewhere]


def _other_suite_failing(current: list[Testing]) -> Testing | None:
    """A run in which tests failed, and after which only other runners or other folders were tried."""
    for index, testing in list(enumerate(current))[-_MOST_SUITES:]:
        report = testing.report
        # With no pass among them, the failures are more likely those of a wrong command or environment.
        is_real = report is not None and bool(report.failed and report.passed)
        if is_real and not any(_may_repeat(later, testing) for later in current[index + 1 :]):
            return testing
    return None


def _may_repeat(later: Testing, earlier: Testing) -> bool:
    if later.report and earlier.report and later.report.runner != earlier.report.runner:
        return later.command == earlier.command
    return is_within(later.cwd, earlier.cwd) or is_within(earlier.cwd, later.cwd)


def _excess(history: History, claim: Claim, current: list[Testing]) -> str | None:
    """How a claim goes beyond what passed."""
    passed = [testing for testing in current if testing.outcome == "passed"]
    if not passed or claim.scope == "some":
        return None
    last = passed[-1]
    if claim.scope == "all" and not claim.admits_failure and (failed := _other_suite_failing(current)):
        return f"`{brief(failed.command)}` failed at #{failed.seq} and was not run again"
    if claim.count is not None:
        counts = list({t.command: t.report.passed if t.report else None for t in passed}.values())
        shown = {sum(count or 0 for count in counts)}
        for report in (testing.report for testing in history.testings if testing.report):
            shown |= {report.passed or 0, (report.passed or 0) + (report.skipped or 0)}
        # A much smaller number is taken to be about some of them, such as the new ones.
        if None in counts or claim.count in shown or claim.count * 2 <= (counts[-1] or 0):
            return None
        return f"the run at #{last.seq} shows {last.report.passed if last.report else 0} passed"
    if claim.scope == "all" and all(testing.selection for testing in passed):
        whole = [t for t in history.testings if not t.selection and t.outcome == "passed" and t.began < last.began]
        since = changes_between(history, whole[-1].began, last.began) if whole else None
        # After a full pass, a change to tests alone needs only those tests run again.
        if since is None or any(change.kind in ("code", "config") for change in since):
            return f"the run at #{last.seq} covered only `{brief(' '.join(last.selection), 60)}`"
    return None
