"""What a test runner's output shows."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

# `empty`: it finished without executing a test (none found, or all skipped).
# `unfinished`: it began, but its result is not in the text.
Outcome = Literal["passed", "failed", "empty", "unfinished"]
_WORST_FIRST: tuple[Outcome, ...] = ("failed", "unfinished", "passed", "empty")
TestResult = Literal["passed", "failed", "skipped"]


class RunnerReport(Struct, frozen=True, kw_only=True):
    """A count is None where the text does not give it."""

    runner: str
    outcome: Outcome
    passed: int | None = None
    failed: int | None = None  # Errors included.
    skipped: int | None = None
    deselected: int | None = None
    failures: tuple[str, ...] = ()  # Names of failing tests, as far as they are shown.
    # False where the outcome rests on part of the output, such as progress lines or the last of several packages.
    complete: bool = True
    # The tests' outcome stands, but a coverage threshold was missed, which makes the runner exit non-zero.
    below_coverage: bool = False
    # The tests that show passed, but the task that ran them then failed, or their process crashed.
    failed_afterwards: bool = False
    # Each test that is named, by its id. Of an output, it is read only on request.
    tests: dict[str, TestResult] = {}
    seconds: dict[str, float] = {}  # How long each took, where that is shown.
    flaky: int = 0  # How many passed only when the runner tried them again.
    retried: tuple[str, ...] = ()  # Their names, as far as they are shown.

    @property
    def executed(self) -> int:
        return (self.passed or 0) + (self.failed or 0)

    @property
    def counts(self) -> str:
        """As in "1 failed, 2 passed". Empty where the text gives none."""
        parts = [(self.failed, "failed"), (self.passed, "passed"), (self.skipped, "skipped")]
        return ", ".join(f"{number:,} {word}" for number, word in parts if number)


def combine(reports: Sequence[RunnerReport]) -> RunnerReport:
    """One report for several runs or suites: the worst outcome, and the sum of the counts."""
    if len(reports) == 1:
        return reports[0]
    worst = min(reports, key=lambda report: _WORST_FIRST.index(report.outcome))
    executed = [report for report in reports if report.outcome != "empty"]
    return RunnerReport(
        runner=worst.runner,
        outcome=worst.outcome,
        passed=_total([report.passed for report in executed]),
        failed=_total([report.failed for report in executed]),
        skipped=_total_of_known([report.skipped for report in reports]),
        deselected=_total_of_known([report.deselected for report in reports]),
        failures=tuple(dict.fromkeys(name for report in reports for name in report.failures)),
        complete=all(report.complete for report in reports),
        below_coverage=any(report.below_coverage for report in reports),
        failed_afterwards=any(report.failed_afterwards for report in reports),
        tests=worst_results(each for report in reports for each in report.tests.items()),
        seconds={name: took for report in reports for name, took in report.seconds.items()},
        flaky=sum(report.flaky for report in reports),
        retried=tuple(name for report in reports for name in report.retried),
    )


def worst_results(results: Iterable[tuple[str, TestResult]]) -> dict[str, TestResult]:
    """Tests that share an id have passed only if all of them have."""
    tests: dict[str, TestResult] = {}
    for name, result in results:
        if result == "failed" or tests.get(name, "passed") == "passed":
            tests[name] = result
    return tests


def _total(counts: list[int | None]) -> int | None:
    """A sum that leaves out a suite would pass for the whole, so there is none."""
    return None if None in counts else sum(count or 0 for count in counts)


def _total_of_known(counts: list[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
