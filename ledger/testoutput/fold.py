"""Fold marks into runs, and their numbers into reports, for every format that a table of rules can describe."""

from __future__ import annotations

from collections import Counter

from msgspec.structs import replace

from .marks import Format, Mark, Needs, RunnerOutput, Sign, compiled, first_names
from .report import Outcome, RunnerReport, combine

_PROGRESS = (Sign.START, Sign.PASS, Sign.FAIL, Sign.SKIP)
_CLOSERS = (Sign.SUMMARY, Sign.PARTIAL, Sign.EMPTY, Sign.DONE, Sign.HALT)
_WORDS = {
    "passed": "pass passed passing passes succeeded successful success successes flaky",
    "failed": "fail failed failing failure failures error errors errored cancelled timed crashed exceptions exec xpass",
    "skipped": "skip skips skipped pending todo ignored incomplete xfailed disabled expected did excluded omissions",
    "deselected": "deselected filtered",
    "total": "total test tests example examples run runs spec specs completed doctest doctests property properties",
}
_MEANING = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
_ASIDE = r"\([^()]*+\)"  # As in `3 passed (1 flaky)`.
_THOUSANDS = r",(?<=\d,)(?=\d{3}\b)"
_NUMBER_FIRST = r"(?<![\d.])(?P<number>\d{1,12}+) (?:tests? (?=[a-z]))?(?P<word>[A-Za-z]++)"
_WORD_FIRST = r"(?<![A-Za-z])(?P<word>[A-Za-z]++)[:= ] *+(?P<number>\d{1,12}+)"


class _Session:
    """The marks of one invocation, as they arrive."""

    def __init__(self, form: Format, known: Needs, awaits_build: bool, start: int) -> None:
        self.runner = form.runners[0]
        self.known = known
        self.awaits_build = awaits_build
        self.start = self.end = start
        self.credible = False  # Some mark shows a test run by itself.
        self.seen: Counter[Sign] = Counter()
        self.progress: Counter[Sign] = Counter()  # Since the last result.
        self.shows_failure = False
        self.counts_skips_as_passes = False
        self.planned: int | None = None
        self.names: list[str] = []
        self.suites: list[RunnerReport] = []
        self.suite_names: set[str] = set()

    def add(self, mark: Mark) -> None:
        sign, credible = mark.rule.sign, mark.rule.needs <= self.known
        self.end = mark.start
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
        if sign is Sign.BEGIN or (sign is Sign.SUITE and mark.group("name") and mark.group("name") in self.suite_names):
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
        span = self.start, self.end
        return RunnerOutput(report, *span, sessions=(span,) if self.seen[Sign.BEGIN] and closed else ())

    def _from_results(self) -> RunnerReport:
        report = replace(combine(self.suites), runner=self.runner)
        ended = any(self.seen[sign] for sign in _CLOSERS)
        if self.progress and not ended and report.outcome != "failed":
            return replace(report, outcome="failed" if self.progress[Sign.FAIL] else "unfinished", complete=False)
        return replace(report, complete=not self.seen[Sign.PARTIAL] and (ended or not self.awaits_build))

    def _from_progress(self) -> RunnerReport:
        passed, failed, skipped = (self.progress[sign] for sign in (Sign.PASS, Sign.FAIL, Sign.SKIP))
        if self.planned == passed + failed + skipped:
            return report_of(self.runner, {"passed": passed, "failed": failed, "skipped": skipped})
        if failed:
            return RunnerReport(runner=self.runner, outcome="failed", complete=False)
        if self.seen[Sign.EMPTY] or (self.seen[Sign.DONE] and not passed and (skipped or self.seen[Sign.BEGIN])):
            return RunnerReport(runner=self.runner, outcome="empty", passed=0, failed=0)
        if self.seen[Sign.DONE]:
            return RunnerReport(runner=self.runner, outcome="passed", failed=0, complete=bool(passed))
        outcome: Outcome = "failed" if self.seen[Sign.BROKEN] else "unfinished"
        return RunnerReport(runner=self.runner, outcome=outcome, complete=outcome == "failed")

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
        return [RunnerOutput(RunnerReport(runner=form.runners[0], outcome="unfinished", complete=False), at, at)]
    return runs


def _telling(marks: list[Mark]) -> list[Mark]:
    """Anything may print a lone `OK`, so it is a result only as the last word of a run with no other."""
    marks = [mark for mark in marks if mark.rule.sign is not Sign.TRACE]
    last_word = marks[-1] if marks and all(mark.rule.sign is not Sign.SUMMARY for mark in marks) else None
    return [m for m in marks if m.rule.sign is not Sign.PARTIAL or m.rule.needs is Needs.NOTHING or m is last_word]


def _sessions(form: Format, marks: list[Mark], known: Needs) -> list[_Session]:
    awaits_build = any(rule.sign is Sign.DONE for rule in form.rules)
    sessions: list[_Session] = []
    is_closed = True
    for mark in marks:
        if is_closed or sessions[-1].ends_before(mark):
            sessions.append(_Session(form, known, awaits_build, mark.start))
        sessions[-1].add(mark)
        is_closed = mark.rule.sign in _CLOSERS
    return sessions


def _amended(run: RunnerOutput, details: _Session) -> RunnerOutput:
    report = run.report
    if report.outcome == "failed":
        return replace(run, report=replace(report, failures=first_names([*report.failures, *details.names])))
    # CTest counts skipped tests as passes, and owns up to them after its summary.
    if report.outcome == "passed" and report.passed and details.seen[Sign.SKIP] > (report.skipped or 0):
        counts = {"total": report.passed + (report.skipped or 0), "skipped": details.seen[Sign.SKIP]}
        return replace(run, report=report_of(report.runner, counts))
    return run


def tally(text: str) -> dict[str, int]:
    """Read `1 failed, 2 passed` or `Failed: 1, Passed: 2`."""
    counts: dict[str, int] = {}
    text = compiled(_ASIDE).sub("", text) if "(" in text else text
    text = compiled(_THOUSANDS).sub("", text) if "," in text else text
    text = text.replace("expected failures", "xfailed").replace("unexpected successes", "failed")
    for match in compiled(_NUMBER_FIRST if text.lstrip()[:1].isdigit() else _WORD_FIRST).finditer(text):
        if meaning := _MEANING.get(match["word"].lower()):
            counts[meaning] = counts.get(meaning, 0) + int(match["number"])
    return counts


def counts_of(mark: Mark) -> dict[str, int]:
    counts = {"passed": 0} if mark.group("idle") else tally(mark.group("counts"))
    for meaning, number in mark.groups.items():
        if number and meaning in _WORDS:
            counts[meaning] = counts.get(meaning, 0) + int(number[:12])
    return counts


def report_of(runner: str, counts: dict[str, int]) -> RunnerReport:
    """A summary that gives no number of passes, and no failure, is a plain `OK`."""
    failed, skipped = counts.get("failed", 0), counts.get("skipped", 0)
    passed = counts.get("passed")
    if passed is None and "total" in counts:
        passed = max(counts["total"] - failed - skipped, 0)
    elif passed is None and (failed or skipped or "deselected" in counts):
        passed = 0
    outcome: Outcome = "failed" if failed else "empty" if passed == 0 else "passed"
    shown, deselected = None if passed is None else skipped, counts.get("deselected")
    return RunnerReport(
        runner=runner, outcome=outcome, passed=passed, failed=failed, skipped=shown, deselected=deselected
    )
