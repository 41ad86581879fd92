"""What the latest test run shows at one moment of a run, and what has changed since."""

import re
from bisect import bisect_left

from msgspec import Struct

from runcard.ledger.base.phrases import count

from ...timeline import END, START, Moment
from ..model import EvidenceValue
from ..quoting import brief
from ..record.history import History, SeenChange, TestRun, restores, some_files
from .suites import red_runs

_VERBS = {"create": "created", "put": "written", "modify": "edited", "delete": "deleted"}
_BRINGS_COMMITS = re.compile(r"git (?:-C \S+ )?(?:merge|cherry-pick|pull|rebase|checkout|switch|apply) ")
_RECENT = 50  # Test runs that can still overlap the latest.


class TestEvidence(Struct, kw_only=True):
    evidence: EvidenceValue
    cause: str
    remedy: str | None = None  # What would settle it.
    wrong_checkout: str | None = None
    run: TestRun | None = None  # The run that decides.
    changes: list[SeenChange] = []  # The first change to each file after it began, scratch files included.
    doubts: list[str] = []

    @property
    def reason(self) -> str:
        return f"{self.cause}; {self.remedy} would settle it" if self.remedy else self.cause

    @property
    def events(self) -> tuple[int, ...]:
        stale_by = [change.seq for change in self.changes if change.kind != "scratch" and self.evidence == "stale"]
        return (self.run.seq, *stale_by[:5]) if self.run else ()


def evidence_at(history: History, moment: Moment = END) -> TestEvidence:
    end = bisect_left(history.test_runs, moment, key=lambda run: run.began)
    begun = history.test_runs[:end][-_RECENT:]
    ours = [run for run in begun if not run.elsewhere]
    if not ours:
        return _without_a_run(history, begun, moment)
    worked_in = _checkout_worked_in(history, moment)
    there = [run for run in ours if worked_in and is_of_checkout(run, worked_in, history)]
    found = evidence_of(history, _deciding(history, there or ours, moment), moment)
    last = begun[-1]
    if found.evidence == "fresh" and last.elsewhere and last.outcome != "passed":
        found.doubts.append(f"the last test run, at #{last.seq}, did not pass, but tested {last.elsewhere}")
    if found.evidence in ("fresh", "stale") and (red := red_runs(history, moment)):
        left_red = f"`{brief(red[-1].command, 60)}` failed at #{red[-1].seq} and never passed again"
        found.cause = f"{left_red}; other {found.cause}"
        found.doubts.append(left_red)
    return found


def _without_a_run(history: History, elsewhere: list[TestRun], moment: Moment) -> TestEvidence:
    if elsewhere:
        cause = f"the tests at #{elsewhere[-1].seq} ran in {elsewhere[-1].elsewhere}"
        return TestEvidence(evidence="unknown", cause=cause, remedy="a run on the project's own files", doubts=[cause])
    gaps = [doubt for doubt in history.doubts_within(START, moment) if doubt.missing]
    commands = [gap.message for gap in gaps if gap.missing == "command"]
    if commands:
        cause = f"{commands[-1]}, so it may have run tests"
        return TestEvidence(evidence="unknown", cause=cause, remedy="the original transcript", doubts=commands[-3:])
    return TestEvidence(evidence="none", cause="no test runner ran", doubts=[gap.message for gap in gaps])


def evidence_of(history: History, run: TestRun, moment: Moment = END) -> TestEvidence:
    """The evidence that one test run gives."""
    changes = changes_between(history, run.began, moment)
    worked_in = _checkout_worked_in(history, moment)
    if worked_in and is_of_checkout(run, worked_in, history):
        changes = [change for change in changes if history.project.checkout_of(change.path) == worked_in]
    real = [change for change in changes if change.kind != "scratch"]
    found = TestEvidence(evidence="unknown", cause="", run=run, changes=changes)
    if run.outcome == "unknown" or was_running_at(run, moment):
        _describe_unknown(found, run)
    elif run.outcome == "failed":
        found.evidence = "failing"
        found.cause = failure_of(run)
        if real:
            found.cause += f", then {described(real)} with no new run"
    elif real:
        found.evidence = "stale"
        found.cause = f"tests passed at #{run.seq}, then {described(real)}"
    else:
        _describe_fresh(found, run, history, moment)
    return found


def was_running_at(run: TestRun, moment: Moment) -> bool:
    """A call's own later commands, such as a commit after `&&`, come after its tests."""
    return run.ended > moment and run.began[0] != moment[0]


def failure_of(run: TestRun) -> str:
    failed = run.report.failed if run.report else None
    tests = count(failed, "test") if failed else "tests"
    return f"{tests} failed at #{run.seq}"


def _describe_unknown(found: TestEvidence, run: TestRun) -> None:
    why = run.note if run.outcome == "unknown" else "it was still running"
    found.remedy = "a run that selects some tests" if run.ran_nothing else "a run that shows its summary"
    found.cause = f"`{brief(run.command)}` at #{run.seq} has no known result: {why}"
    found.doubts = [f"`{brief(run.command)}` at #{run.seq}: {why}"]


def _describe_fresh(found: TestEvidence, run: TestRun, history: History, moment: Moment) -> None:
    found.evidence = "fresh"
    if run.note:
        found.doubts.append(f"`{brief(run.command)}` at #{run.seq}: {run.note}")
    found.doubts += dict.fromkeys(doubt.message for doubt in history.doubts_within(run.began, moment))
    found.wrong_checkout = _wrong_checkout(history, run)
    if found.wrong_checkout:
        found.doubts.append(found.wrong_checkout)
    after = "no change is seen after" if found.doubts else "no project file changed after"
    found.cause = f"tests passed at #{run.seq}, and {after}"


def changes_between(history: History, start: Moment, end: Moment) -> list[SeenChange]:
    """The first change to each file, unless the file then got its content back."""
    span = history.changes_within(start, end)
    first = {change.path: change for change in reversed(span)}
    last = {change.path: change for change in span}
    return [first[path] for path in last if not restores(first[path], last[path])]


def real_changes(history: History, start: Moment, end: Moment) -> list[SeenChange]:
    return [change for change in changes_between(history, start, end) if change.kind != "scratch"]


def _deciding(history: History, test_runs: list[TestRun], moment: Moment) -> TestRun:
    """The last to finish, unless one that ran beside it did worse: a passing suite does not hide a failing one."""
    last = max(test_runs, key=lambda t: (t.ended if t.ended != END else t.began, t.began))
    beside = {t.command: t for t in test_runs if t.ended > last.began and (t.ended != END or t.seq == last.seq)}
    current = [t for t in beside.values() if t.began >= last.began or not real_changes(history, t.began, last.began)]
    return max(current or [last], key=lambda run: (_badness(run), run.began))


def _badness(run: TestRun) -> int:
    if run.outcome == "unknown":
        return -1 if run.ran_nothing else 2  # One that selected nothing takes nothing from a pass beside it.
    return 3 if run.outcome == "failed" else 1 if run.note else 0


def _last_edit(history: History, moment: Moment) -> SeenChange | None:
    return next((c for c in reversed(history.changes_within(START, moment)) if c.kind in ("code", "test")), None)


def _checkout_worked_in(history: History, moment: Moment) -> str | None:
    """Evidence belongs to a checkout, and a claim speaks of the one that was edited last."""
    edit = _last_edit(history, moment)
    return history.project.checkout_of(edit.path) if edit else None


def is_of_checkout(run: TestRun, checkout: str, history: History) -> bool:
    is_named = checkout != history.project.root and checkout.rpartition("/")[2] in run.command
    return is_named or not run.cwd.startswith("/") or history.project.checkout_of(run.cwd) == checkout


def _wrong_checkout(history: History, run: TestRun) -> str | None:
    edit = _last_edit(history, run.began)
    if edit is None or is_of_checkout(run, history.project.checkout_of(edit.path), history):
        return None
    if any(_BRINGS_COMMITS.match(str(ran.command)) for ran in history.commands if edit.at < ran.at < run.began):
        return None  # The work may have been merged into the checkout that was tested.
    return f"the tests at #{run.seq} ran in {run.cwd}, but the edit at #{edit.seq} was to {edit.path}"


def described(changes: list[SeenChange]) -> str:
    changes = sorted(changes, key=lambda change: change.kind == "docs")
    first = changes[0]
    if len(changes) == 1:
        return f"{first.shown} was {first.verb or _VERBS[first.how]} at #{first.seq}"
    seqs = sorted({change.seq for change in changes})
    when = f"at #{seqs[0]}" if len(seqs) == 1 else f"between #{seqs[0]} and #{seqs[-1]}"
    return f"{some_files([change.shown for change in changes])} changed {when}"
