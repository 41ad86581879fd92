"""`go test`, plain, verbose or as JSON, and gotestsum. There is a result for each package, and none for the run."""

from collections import Counter

from msgspec.structs import replace

from ..fold import counts_of, report_of
from ..marks import Format, Mark, Needs, Rule, RunnerOutput, Sign, first_names
from ..report import Outcome, RunnerReport, combine

_TIME = r"(?:\d++\.\d++s|\(cached\))"
_EVENT = r'\{(?:"Time":"[^"\n]*+",)?"Action":"%s","Package":"'
_TOP_LEVEL_TEST = r'[^"\n]*+","Test":"(?P<name>[^"/\n]++)"'
_PACKAGE = r'(?P<name>[^"\n]*+)"(?!,"Test")'

_RULES = (
    Rule(Sign.SUITE, rf"ok[ \t]++(?P<name>\S++)[ \t]++{_TIME}(?P<idle>.*\[no tests to run\])?"),
    Rule(Sign.SUITE, r"\?[ \t]++(?P<name>\S++)[ \t]++(?P<idle>\[no test files\])"),
    Rule(Sign.SUITE, rf"(?P<broken>FAIL)[ \t]++(?P<name>\S++)[ \t]++(?:{_TIME}|\[(?:build|setup) failed\])"),
    Rule(Sign.START, r"=== RUN   [^\s/]++$"),
    Rule(Sign.PASS, r"--- PASS: \S++ \(\d"),
    Rule(Sign.SKIP, r"--- SKIP: \S++ \(\d"),
    Rule(Sign.FAIL, r"--- FAIL: (?P<name>\S++)(?: \(\d|$)"),
    Rule(Sign.NAME, r" ++--- FAIL: (?P<name>\S++) \(\d"),
    Rule(Sign.TRACE, r" ++--- PASS: \S++ \(\d"),
    Rule(Sign.BROKEN, r"panic: test timed out after "),
    Rule(Sign.BROKEN, r"# \S++ \[\S++(?<=\.test\])$|panic: ", Needs.THIS_RUNNER),
    Rule(Sign.DONE, r"PASS$|ok$", Needs.THIS_RUNNER),
    Rule(Sign.HALT, r"FAIL$", Needs.THIS_RUNNER),
    Rule(Sign.EMPTY, r"(?:testing: warning: )?no (?:tests to run|packages to test)$", Needs.THIS_RUNNER),
    Rule(Sign.START, _EVENT % "run"),
    Rule(Sign.PASS, _EVENT % "pass" + _TOP_LEVEL_TEST),
    Rule(Sign.SKIP, _EVENT % "skip" + _TOP_LEVEL_TEST),
    Rule(Sign.FAIL, _EVENT % "fail" + _TOP_LEVEL_TEST),
    Rule(Sign.EMPTY, _EVENT % "output" + r'[^"\n]*+","Output":"testing: warning: no tests to run'),
    Rule(Sign.SUITE, _EVENT % "(?:pass|(?P<broken>fail)|(?P<idle>skip))" + _PACKAGE),
    Rule(Sign.NAME, r"=== FAIL: \S++ (?P<name>\S++) \("),
    Rule(Sign.NAME, r"FAIL (?=\S*+ \(\d)\S*\.(?P<name>Test\S*+) \(\d"),
    Rule(Sign.SUMMARY, r"DONE (?:\d++ runs, )?(?P<counts>\d++ tests?(?>(?:, \d++ \w++)*)) in \d"),
)


class _GoInvocation:
    def __init__(self) -> None:
        self.start = self.end = -1
        self.credible = False
        self.packages: dict[str, RunnerReport] = {}
        self.pending: Counter[Sign] = Counter()  # Since the last package's result.
        self.totals: Counter[Sign] = Counter()
        self.names: list[str] = []
        self.settled_names = 0  # How many of them belong to packages that have their result.
        self.uncounted = False  # Some package ran tests without listing them all.
        self.interleaved = False  # JSON events of several packages arrive mixed.
        self.summary: RunnerReport | None = None
        self.package_start: int | None = None
        self.sessions: list[tuple[int, int]] = []

    def add(self, mark: Mark, known: Needs) -> None:
        sign = mark.rule.sign
        self.end = mark.start
        self.start = self.end if self.start < 0 else self.start
        self.credible |= mark.rule.needs <= known
        self.interleaved |= mark.text.startswith("{")
        if sign is Sign.START and self.package_start is None:
            self.package_start = self.end
        if sign in (Sign.FAIL, Sign.NAME):
            self.names.append(mark.group("name"))
        if sign is Sign.SUITE:
            self._add_package(mark)
        elif sign is Sign.SUMMARY:
            self.summary = report_of("go", counts_of(mark))
        elif mark.rule.needs is Needs.NOTHING or self.pending or (mark.rule.needs <= known and not self.packages):
            self.pending[sign] += 1

    def _add_package(self, mark: Mark) -> None:
        seen = self.pending
        listed = seen[Sign.START] and seen[Sign.START] == seen[Sign.PASS] + seen[Sign.SKIP] + seen[Sign.FAIL]
        all_skipped = listed and seen[Sign.SKIP] and not seen[Sign.PASS]
        is_failed = mark.group("broken") or (seen[Sign.FAIL] and not seen[Sign.DONE] and not self.interleaved)
        is_empty = mark.group("idle") or seen[Sign.EMPTY] or all_skipped
        report = RunnerReport(runner="go", outcome="failed" if is_failed else "empty" if is_empty else "passed")
        if report.outcome != "failed" and not self.interleaved:
            del seen[Sign.FAIL]  # A test printed it: the package's own verdict is `PASS`.
        self.uncounted |= report.outcome != "empty" and not listed and not self.interleaved
        self.packages[mark.group("name")] = report
        if self.package_start is not None and listed:
            self.sessions.append((self.package_start, self.end))
        self.totals += seen
        self.settled_names = len(self.names)
        self.pending, self.package_start = Counter(), None

    def run(self) -> RunnerOutput:
        report = self._from_packages()
        if self.summary and (self.summary.failed or all(part.outcome != "failed" for part in self.packages.values())):
            report = self.summary
        if report.outcome == "failed":
            report = replace(report, failures=first_names(self.names))
        return RunnerOutput(report, self.start, self.end, tuple(self.sessions))

    def _from_packages(self) -> RunnerReport:
        parts = [*self.packages.values(), *self._unclosed()]
        report, totals = combine(parts), self.totals + self.pending
        counted = not self.uncounted and (report.complete or report.outcome == "empty")
        outcome: Outcome = report.outcome
        if totals[Sign.FAIL]:
            outcome = "failed"
        elif self.interleaved and outcome == "passed" and totals[Sign.SKIP] and not totals[Sign.PASS]:
            outcome = "empty"
        counted &= outcome != "passed" or totals[Sign.PASS] > 0
        return replace(
            report,
            outcome=outcome,
            passed=totals[Sign.PASS] if counted else None,
            failed=totals[Sign.FAIL] or (None if outcome in ("failed", "unfinished") else 0),
            skipped=totals[Sign.SKIP] if counted else None,
        )

    def _unclosed(self) -> list[RunnerReport]:
        """What follows the last package's result."""
        seen = self.pending
        if seen[Sign.FAIL] or seen[Sign.NAME] or seen[Sign.BROKEN] or seen[Sign.HALT]:
            explained = any(report.outcome == "failed" for report in self.packages.values())
            return [] if explained else [RunnerReport(runner="go", outcome="failed", complete=False)]
        if seen[Sign.EMPTY] or (seen[Sign.DONE] and seen[Sign.SKIP] and not seen[Sign.PASS]):
            return [RunnerReport(runner="go", outcome="empty")]
        if seen[Sign.DONE]:
            return [RunnerReport(runner="go", outcome="passed", complete=False)]
        if seen[Sign.START] or not self.packages:
            return [RunnerReport(runner="go", outcome="unfinished", complete=False)]
        return []


def _fold(form: Format, marks: list[Mark], known: Needs) -> list[RunnerOutput]:
    invocations = [_GoInvocation()]
    for mark in marks:
        current, sign = invocations[-1], mark.rule.sign
        if sign is Sign.SUITE and mark.group("name") in current.packages:
            again = _GoInvocation()
            again.pending, current.pending = current.pending, Counter()
            again.names = current.names[current.settled_names :]
            del current.names[current.settled_names :]
            invocations.append(current := again)
        # A lone `FAIL` below the packages is the verdict on them all, including those that `tail` cut off.
        is_verdict = sign is Sign.HALT and bool(current.packages) and not current.pending
        if is_verdict:
            current.pending[sign] += 1
        current.add(mark, known)
        if is_verdict or sign is Sign.SUMMARY:
            invocations.append(_GoInvocation())
    return [invocation.run() for invocation in invocations if invocation.credible]


_OF_PACKAGES = ("ok  ", "ok \t", "ok\t", "FAIL\t", "FAIL  ", "[no test")
_OF_TESTS = ("- FAIL: ", "= FAIL: ", "--- PASS", "=== RUN", "panic: test")
FORMAT = Format(("go",), (*_OF_PACKAGES, *_OF_TESTS, '"Action":"', "DONE "), *_RULES, fold=_fold)
