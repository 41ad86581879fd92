"""Fold marks into runs, for every format that a table of rules can describe."""

from __future__ import annotations

from collections import Counter

from msgspec.structs import replace

from .counts import counts_of, report_of
from .marks import Format, Mark, Needs, RunnerOutput, Sign, first_names
from .report import Outcome, Report, combine

_PROGRESS = (Sign.START, Sign.PASS, Sign.FAIL, Sign.SKIP)
_CLOSERS = (Sign.SUMMARY, Sign.PARTIAL, Sign.EMPTY, Sign.DONE, Sign.HALT)


class _Session:
    """The marks of one invocation, as they arrive."""

    def __init__(self, form: Format, known: Needs, awaits_build: bool) -> None:
        self.runner = form.runners[0]
        self.known = known
        self.awaits_build = awaits_build
        self.start = self.end = -1
        self.credible = False  # Some mark shows a test run by itself.
        self.seen: Counter[Sign] = Counter()
        self.progress: Counter[Sign] = Counter()  # Since the last result.
        self.shows_failure = False
        self.counts_skips_as_passes = False
        self.planned: int | None = None
        self.names: list[str] = []
        self.suites: list[Report] = []
        self.suite_names: set[str] = set()

    def add(self, mark: Mark) -> None:
        sign, credible = mark.rule.sign, mark.rule.needs <= self.known
        self.end = mark.start
        self.start = self.end if self.start < 0 else self.start
        self.runner = mark.rule.runner or self.runner
        self.credible |= credible and sign is not Sign.NAME
        self.seen[sign] += 1
        if sign in _PROGRESS:
            self.progress[sign] += 1
            self.shows_failure |= sign is Sign.FAIL and credible
        if sign in (Sign.FAIL, Sign.NAME, Sign.BROKEN):
            self.names.append(mark.group("name"))
        elif sign is Sign.PLAN:
            self.planned = (self.planned or 0) + counts_of(mark)["total"]
        elif sign in (Sign.SUITE, Sign.SUMMARY, Sign.PARTIAL):
            self._add_result(mark)

    def _add_result(self, mark: Mark) -> None:
        counts = counts_of(mark)
        if mark.group("skips_pass"):
            self.counts_skips_as_passes = True
            counts["skipped"] = self.progress[Sign.SKIP]
        if counts.get("passed"):
            counts["passed"] = max(counts["passed"] - self.seen.pop(Sign.NO_TEST, 0), 0)
        self.suites.append(report_of(self.runner, counts))
        self.suite_names.add(mark.group("name"))
        self.seen[Sign.BROKEN] += bool(mark.group("broken"))
        self.seen[Sign.ABORT] += bool(mark.group("cut"))
        self.progress.clear()
        self.shows_failure = False

    def ends_before(self, mark: Mark) -> bool:
        """Whether the mark must belong to another invocation."""
        sign = mark.rule.sign
        if sign is Sign.BEGIN:
            return self.start >= 0
        if sign is Sign.SUITE and mark.group("name") and mark.group("name") in self.suite_names:
            return True
        # With no header to tie them together, a failure and a later clean summary are two runs, each of them cut.
        if sign in (Sign.SUMMARY, Sign.PARTIAL, Sign.EMPTY) and self.shows_failure and not self.seen[Sign.BEGIN]:
            return not counts_of(mark).get("failed") and not mark.group("broken")
        return False

    def run(self) -> RunnerOutput:
        report = self._from_results() if self.suites else self._from_progress()
        if self.seen[Sign.BROKEN] and report.outcome != "failed":
            report = replace(report, outcome="failed", failed=report.failed or None)
        elif report.outcome != "failed" and (self.seen[Sign.ABORT] or self.seen[Sign.HALT]):
            gave_up_at_once = self.seen[Sign.HALT] and not self.suites and not self.seen[Sign.PASS]
            report = replace(report, outcome="failed" if gave_up_at_once else "unfinished", complete=False)
        if report.outcome == "failed":
            report = replace(report, failures=first_names(self.names))
        closed = self.seen[Sign.SUMMARY] or self.seen[Sign.DONE]
        return RunnerOutput(
            report, self.start, self.end, ((self.start, self.end),) if self.seen[Sign.BEGIN] and closed else ()
        )

    def _from_results(self) -> Report:
        report = replace(combine(self.suites), runner=self.runner)
        ended = any(self.seen[sign] for sign in _CLOSERS)
        if self.progress and not ended and report.outcome != "failed":
            return replace(report, outcome="failed" if self.progress[Sign.FAIL] else "unfinished", complete=False)
        return replace(report, complete=not self.seen[Sign.PARTIAL] and (ended or not self.awaits_build))

    def _from_progress(self) -> Report:
        passed, failed, skipped = (self.progress[sign] for sign in (Sign.PASS, Sign.FAIL, Sign.SKIP))
        if self.planned == passed + failed + skipped:
            return report_of(self.runner, {"passed": passed, "failed": failed, "skipped": skipped})
        if failed:
            return Report(runner=self.runner, outcome="failed", complete=False)
        if self.seen[Sign.EMPTY] or (self.seen[Sign.DONE] and not passed and (skipped or self.seen[Sign.BEGIN])):
            return Report(runner=self.runner, outcome="empty", passed=0, failed=0)
        if self.seen[Sign.DONE]:
            return Report(runner=self.runner, outcome="passed", failed=0, complete=bool(passed))
        outcome: Outcome = "failed" if self.seen[Sign.BROKEN] else "unfinished"
        return Report(runner=self.runner, outcome=outcome, complete=outcome == "failed")

    def is_fragment(self) -> bool:
        return not self.suites and not any(self.seen[sign] for sign in (Sign.BEGIN, *_CLOSERS))

    def is_postscript_to(self, earlier: _Session, outcome: Outcome) -> bool:
        """Details follow some summaries, and a header on another stream can arrive after its run."""
        signs = {sign for sign, count in self.seen.items() if count}
        if signs == {Sign.BEGIN}:
            return not earlier.seen[Sign.BEGIN]
        details = {Sign.NAME, Sign.SKIP} if earlier.counts_skips_as_passes else {Sign.NAME}
        if outcome == "failed":
            details |= {Sign.FAIL, Sign.BROKEN, Sign.HALT, Sign.ABORT}
        return signs <= details


def fold(form: Format, marks: list[Mark], known: Needs) -> list[RunnerOutput]:
    runs: list[RunnerOutput] = []
    previous: _Session | None = None
    for session in _sessions(form, _telling(marks), known):
        if previous and session.is_postscript_to(previous, runs[-1].report.outcome):
            runs[-1] = _amended(runs[-1], session)
        elif session.credible:
            run = session.run()
            # Details on stderr can also arrive before their run's header.
            if previous and previous.is_fragment() and run.report.outcome == "failed":
                runs.pop()
                run = _amended(run, previous)
            runs.append(run)
            previous = session
    traces = [mark for mark in marks if mark.rule.sign is Sign.TRACE and mark.rule.needs <= known]
    if traces and not runs:
        at = traces[0].start
        report = Report(runner=traces[0].rule.runner or form.runners[0], outcome="unfinished", complete=False)
        return [RunnerOutput(report, at, at)]
    return runs


def _telling(marks: list[Mark]) -> list[Mark]:
    """Anything may print a lone `OK`, so it is a result only as the last word of a run with no other."""
    marks = [mark for mark in marks if mark.rule.sign is not Sign.TRACE]
    last_word = marks[-1] if marks and all(mark.rule.sign is not Sign.SUMMARY for mark in marks) else None
    return [
        mark
        for mark in marks
        if mark.rule.sign is not Sign.PARTIAL or mark.rule.needs is Needs.NOTHING or mark is last_word
    ]


def _sessions(form: Format, marks: list[Mark], known: Needs) -> list[_Session]:
    awaits_build = any(rule.sign is Sign.DONE for rule in form.rules)
    sessions = [_Session(form, known, awaits_build)]
    for mark in marks:
        if sessions[-1].ends_before(mark):
            sessions.append(_Session(form, known, awaits_build))
        sessions[-1].add(mark)
        if mark.rule.sign in _CLOSERS:
            sessions.append(_Session(form, known, awaits_build))
    return [session for session in sessions if session.start >= 0]


def _amended(run: RunnerOutput, details: _Session) -> RunnerOutput:
    report = run.report
    if report.outcome == "failed":
        return replace(run, report=replace(report, failures=first_names([*report.failures, *details.names])))
    # CTest counts skipped tests as passes, and owns up to them after its summary.
    if report.outcome == "passed" and report.passed and details.seen[Sign.SKIP] > (report.skipped or 0):
        counts = {"total": report.passed + (report.skipped or 0), "skipped": details.seen[Sign.SKIP]}
        return replace(run, report=report_of(report.runner, counts))
    return run
