"""A comparison with a base, as every card shows it."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.phrases import count, listed
from runcard.ledger.core.events import (
    CheckFinished,
    EarlierFailure,
    Event,
    HoldCause,
    LinesRun,
    MutantTried,
    NewTests,
    OldTests,
    SourceFinding,
    Tally,
)
from runcard.ledger.core.rules.state import CheckState, RunState

from ..render.document import Cell, Toned, folded, quiet, some, toned
from .exercised import idle_test_rows, line_rows, mutant_rows

_MOST_FINDINGS = 8
_MOST_CAUSES = 6
_MOST_TESTS_PER_CAUSE = 3


class TestsSince(Struct, frozen=True, kw_only=True):
    """How a check's tests differ from those of its last execution on other files."""

    since: int
    more: int  # Negative for fewer. Where the runner names its tests, the lists say which.
    more_skipped: int
    gone: tuple[str, ...]
    new: tuple[str, ...]
    newly_skipped: tuple[str, ...]

    def __str__(self) -> str:
        parts = []
        for word, tests in (("gone", self.gone), ("newly skipped", self.newly_skipped), ("new", self.new)):
            if tests:
                parts.append(f"{word}: {listed(tests, 2)}")
        if self.more and not (self.gone or self.new):
            direction = "more" if self.more > 0 else "fewer"
            parts.append(f"{abs(self.more):,} {direction}")
        if self.more_skipped > 0 and not self.newly_skipped:
            parts.append(f"{self.more_skipped:,} more skipped")
        return f"tests since #{self.since}: {'; '.join(parts)}"


def tests_since(entry: CheckState) -> TestsSince | None:
    """None if the tests are the same, or if either execution did not count them."""
    now = entry.outcome.event if entry.outcome else None
    then: Event | None = entry.earlier
    if then is None and entry.baseline:
        then = entry.baseline.event
    if not (isinstance(now, CheckFinished) and isinstance(then, CheckFinished) and now.tally and then.tally):
        return None

    tests = now.tests or {}
    earlier_tests = then.tests or {}
    gone = []
    if _names_every_test(now):
        gone = [name for name in earlier_tests if name not in tests]
    new = []
    if _names_every_test(then):
        new = [name for name in tests if name not in earlier_tests]
    skipped = [name for name in tests if tests[name] == "skipped"]
    newly_skipped = [name for name in skipped if earlier_tests.get(name, "skipped") != "skipped"]
    more = 0
    if now.tally.passed and then.tally.passed:
        more = _total(now.tally) - _total(then.tally)
    more_skipped = (now.tally.skipped or 0) - (then.tally.skipped or 0)

    if not (more or more_skipped > 0 or gone or new or newly_skipped):
        return None
    return TestsSince(
        since=then.started,
        more=more,
        more_skipped=more_skipped,
        gone=tuple(gone),
        new=tuple(new),
        newly_skipped=tuple(newly_skipped),
    )


def _total(tally: Tally) -> int:
    return (tally.passed or 0) + (tally.failed or 0) + (tally.skipped or 0)


def _names_every_test(execution: CheckFinished) -> bool:
    """A runner may name only its failures. A missing name then does not mean a missing test."""
    if not (execution.tally and execution.tally.passed):
        return False
    return len(execution.tests or {}) >= _total(execution.tally)


class Against(Struct, frozen=True, kw_only=True):
    base: str
    name: str | None
    seq: int
    result: Literal["clear", "held", "unknown"]
    standing: Literal["valid", "invalidated"]
    accepted_by: str | None
    accepted_because: str | None
    old_tests: OldTests | None
    new_tests: NewTests | None
    failed_before: tuple[EarlierFailure, ...]
    findings: tuple[SourceFinding, ...]
    lines: tuple[LinesRun, ...] | None = None  # None if they were not measured.
    min_lines_run: float | None = None
    mutants: tuple[MutantTried, ...] | None = None
    mutants_not_tried: int = 0


def against_of(state: RunState) -> Against | None:
    """The comparison that blocks a PASS of the current files, or else the latest one."""
    if state.barring:
        comparison = state.barring
    elif state.comparisons:
        comparison = state.comparisons[-1]
    else:
        return None
    event = comparison.event
    is_current = state.barring is not None or event.tree == state.candidate
    accepted_because = None
    for acceptance in state.acceptances:
        if acceptance.by == state.accepted_by:
            accepted_because = acceptance.event.reason
    against = Against(
        base=event.base,
        name=event.name,
        seq=comparison.seq,
        result=event.result,
        standing="valid" if is_current else "invalidated",
        accepted_by=state.accepted_by,
        accepted_because=accepted_because,
        old_tests=event.old_tests,
        new_tests=event.new_tests,
        failed_before=event.failed_before or (),
        findings=event.findings or (),
    )
    measured = state.measured
    if measured is None:
        return against
    return replace(
        against,
        new_tests=measured.new_tests or against.new_tests,
        lines=measured.lines,
        min_lines_run=measured.min_lines_run,
        mutants=measured.mutants,
        mutants_not_tried=measured.mutants_not_tried,
    )


def against_rows(against: Against | None) -> list[list[Cell]]:
    if against is None:
        return []
    base = against.name or against.base[:8]
    if against.standing == "invalidated":
        stale = f"The comparison with {base} at #{against.seq} was of other files, and was {against.result}."
        return [[toned("stale"), stale]]

    held = _held_mark(against)
    rows = _result_rows(against, base, held) + _finding_rows(against, held) + exercised_rows(against)
    for failure in against.failed_before:
        rows.append([quiet("note"), _earlier_failure(failure, base)])
    return rows + _acceptance_rows(against)


def hold_rows(against: Against | None) -> list[list[Cell]]:
    """What a person has to decide, or has decided."""
    if against is None or against.result == "clear":
        return []
    base = against.name or against.base[:8]
    held = _held_mark(against)
    rows = _result_rows(against, base, held) + _finding_rows(against, held)
    if against.min_lines_run:
        rows += line_rows(against.lines or (), against.min_lines_run, held)[:1]
    return rows + _acceptance_rows(against)


def _acceptance_rows(against: Against) -> list[list[Cell]]:
    if not against.accepted_by:
        return []
    acceptance = f"by {against.accepted_by}"
    if against.accepted_because:
        acceptance += f": {against.accepted_because}"
    return [[_held_mark(against), acceptance]]


def new_test_rows(against: Against | None) -> list[list[Cell]]:
    if against is None or against.new_tests is None:
        return []
    rows: list[list[Cell]] = []
    if summary := _new_tests(against.new_tests, against.name or against.base[:8]):
        rows.append([quiet("note"), summary])
    return rows + idle_test_rows(against.new_tests)


def exercised_rows(against: Against | None) -> list[list[Cell]]:
    """What the new tests prove, which statements ran, and which breaks went unnoticed."""
    if against is None:
        return []
    rows = new_test_rows(against)
    rows += line_rows(against.lines or (), against.min_lines_run, _held_mark(against))
    rows += mutant_rows(against.mutants, against.mutants_not_tried)
    return rows


def _held_mark(against: Against) -> Toned:
    return toned("approved", "accepted") if against.accepted_by else Toned("held", "warn")


def _result_rows(against: Against, base: str, held: Toned) -> list[list[Cell]]:
    old = against.old_tests
    if old is None:
        status = held if against.result == "held" else toned(against.result)
        return [[status, f"Compared with {base}"]]
    if against.failed_before and old.result == "unknown":
        return []  # The failing check has to be fixed first.
    return _old_test_rows(old, base, held)


def _finding_rows(against: Against, held: Toned) -> list[list[Cell]]:
    findings = [finding for finding in against.findings if not _is_shown_with_a_test(finding, against.old_tests)]
    findings.sort(key=lambda finding: finding.level == "note")
    rows: list[list[Cell]] = []
    for finding in findings[:_MOST_FINDINGS]:
        status = held if finding.level == "problem" else quiet("note")
        place = finding.test or f"{finding.path}:{finding.line}"
        rows.append([status, f"{place}: {finding.message}"])
    more: list[Cell] = []
    for finding in findings[_MOST_FINDINGS:]:
        more.append(f"{finding.level}: {finding.test or finding.path}: {finding.message}")
    for remark in folded(more, f"and {len(more):,} more. `runcard status --json` has them all."):
        rows.append(["", remark])
    return rows


def _is_shown_with_a_test(finding: SourceFinding, old: OldTests | None) -> bool:
    if old is None:
        return False
    return any(finding.message in (failure.change or "") for failure in old.failed)


def _old_test_rows(old: OldTests, base: str, held: Toned) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    if old.result == "fail":
        rows.append([held, _held_heading(old, base)])
        for line in hold_lines(old):
            rows.append(["", line])
        return rows

    def with_gone(sentence: str) -> Cell:
        if not old.removed:
            return sentence
        return some(old.removed, before=f"{sentence} Gone: ", after=".")

    if old.result == "unknown":
        return [[toned("unknown"), with_gone(f"Whether the tests of {base} pass on this code: {old.why}.")]]
    if old.result == "pass":
        rows.append([toned("pass"), with_gone(_old_tests_passed(old, base))])
    elif not old.unchecked:
        rows.append([toned("pass"), with_gone(f"No test that the checks run on {base} was changed.")])
    if old.unchecked:
        rows.append(
            [quiet("note"), some(old.unchecked, before="Changed or removed, but no check ran the old version: ")]
        )
    return rows


def _old_tests_passed(old: OldTests, base: str) -> str:
    if not old.total:
        return f"The checks also pass with the tests of {base}."
    if old.total == 1:
        return f"1 test from {base} was run again, and passes on this code."
    return f"{count(old.total, 'test')} from {base} were run again, and pass on this code."


def _held_heading(old: OldTests, base: str) -> str:
    if any(failure.test is None for failure in old.failed):
        return f"The checks fail on this code with the tests of {base}:"
    no_longer_run = bool(old.causes) and all(cause.error.startswith(f"It ran on {base},") for cause in old.causes)
    verb = "no longer run" if no_longer_run else "fail"
    if len(old.failed) == 1:
        verb += "s"
    return f"{count(len(old.failed), 'test')} from {base} {verb} on this code:"


def hold_lines(old: OldTests) -> list[Cell]:
    """For each cause: its tests, the error that they meet, and the lines that changed."""
    changes = {failure.test or failure.check: failure.change or "" for failure in old.failed}
    causes = old.causes or tuple(HoldCause(error="", tests=(name,)) for name in changes)
    lines: list[Cell] = []
    for cause in causes[:_MOST_CAUSES]:
        lines += _cause_lines(cause, changes)
    hidden: list[Cell] = []
    for cause in causes[_MOST_CAUSES:]:
        hidden += _cause_lines(cause, changes)
    tests = count(sum(len(cause.tests) for cause in causes[_MOST_CAUSES:]), "more test")
    return lines + folded(hidden, f"and {tests}, with other errors. `runcard status --json` has them all.")


def _cause_lines(cause: HoldCause, changes: dict[str, str]) -> list[Cell]:
    """`changes` describes the edit to each test, by the test's name."""
    lines: list[Cell] = []
    for name in cause.tests:
        change = changes[name]
        quotes_the_lines_below = "`" in change and any(changed.path in change for changed in cause.lines)
        if quotes_the_lines_below:
            lines.append(Toned(name, is_code=True))
        else:
            lines.append((Toned(name, is_code=True), quiet(change)))
    hidden = lines[_MOST_TESTS_PER_CAUSE:]
    lines[_MOST_TESTS_PER_CAUSE:] = folded(hidden, f"and {len(hidden):,} more with this error")
    for line in cause.error.splitlines():
        lines.append(Toned(f"  {line}", "bad", is_line=True))
    for changed in cause.lines:
        lines.append(quiet(f"  {changed.path}:{changed.line}"))
        lines += [Toned(f"  - {line}", is_code=True, is_line=True) for line in changed.before]
        lines += [Toned(f"  + {line}", is_code=True, is_line=True) for line in changed.after]
    return lines


def _earlier_failure(failure: EarlierFailure, base: str) -> str:
    if failure.answer == "yes":
        return f"{failure.label} already failed on {base}: {failure.why or listed(failure.tests)}"
    if failure.answer == "unknown":
        text = f"Whether {failure.label} failed on {base} is unknown: {failure.why}"
    else:
        text = f"{listed(failure.new) or failure.label} did not fail on {base}"
    if failure.tests:
        text += f" ({listed(failure.tests)} failed there too)"
    return text


def _new_tests(new: NewTests, base: str) -> Cell | None:
    """Without those that prove nothing, which earn no credit by failing on the base."""
    idle = {each.test for each in new.prove_nothing}
    new = replace(
        new,
        added=tuple(test for test in new.added if test not in idle),
        pass_without_change=tuple(test for test in new.pass_without_change if test not in idle),
        fail_without_change=tuple(test for test in new.fail_without_change if test not in idle),
    )
    if not new.added:
        return None
    added = count(len(new.added), "other new test" if idle else "new test")
    if new.result == "unknown":
        return f"{added}; whether the change is needed to pass is unknown: {new.why}"
    if new.pass_without_change:
        passing = new.pass_without_change
        return some(passing, before=f"{len(passing)} of {added} also pass without the change: ")
    failing = len(new.fail_without_change)
    if new.result == "not_needed":
        return added
    if failing == len(new.added):
        verb = "fails" if failing == 1 else "fail"
        return f"{added}, which {verb} on {base}"
    if failing:
        return f"{added}: {failing} failed on {base}, and no result was seen there for the rest"
    return f"{added}, with no result seen on {base}"
