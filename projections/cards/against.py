"""A comparison with a base, as every card shows it."""

from typing import Literal

from msgspec import Struct

from runcard.ledger.base.phrases import count, listed
from runcard.ledger.core.events import CheckFinished, EarlierFailure, HoldCause, NewTests, OldTests, SourceFinding
from runcard.ledger.core.rules.state import CheckState, RunState

from ..render.document import Cell, Toned, quiet, toned

_MOST_SHOWN = 8
_MOST_CAUSES = 6
_MOST_OF_A_CAUSE = 3


class TestsSince(Struct, frozen=True, kw_only=True):
    """How a check's tests differ from those of its last execution on other files."""

    since: int
    more: int  # Negative for fewer. Where the runner names its tests, the lists say which.
    more_skipped: int
    gone: tuple[str, ...]
    new: tuple[str, ...]
    newly_skipped: tuple[str, ...]

    def __str__(self) -> str:
        named = (("gone", self.gone), ("newly skipped", self.newly_skipped), ("new", self.new))
        parts = [f"{word}: {listed(tests, 2)}" for word, tests in named if tests]
        if not (self.gone or self.new) and self.more:
            parts.append(f"{abs(self.more):,} {'more' if self.more > 0 else 'fewer'}")
        if not self.newly_skipped and self.more_skipped > 0:
            parts.append(f"{self.more_skipped:,} more skipped")
        return f"tests since #{self.since}: {'; '.join(parts)}"


def tests_since(entry: CheckState) -> TestsSince | None:
    now, then = entry.outcome and entry.outcome.event, entry.earlier or (entry.baseline and entry.baseline.event)
    if not (isinstance(now, CheckFinished) and isinstance(then, CheckFinished) and now.tally and then.tally):
        return None
    total, earlier_total = ((t.passed or 0) + (t.failed or 0) + (t.skipped or 0) for t in (now.tally, then.tally))
    tests, earlier = now.tests or {}, then.tests or {}
    # A runner may name only its failures, so a missing name says something only where it named them all.
    all_now, all_then = len(tests) >= total and now.tally.passed, len(earlier) >= earlier_total and then.tally.passed
    found = TestsSince(
        since=then.started,
        more=total - earlier_total if now.tally.passed and then.tally.passed else 0,
        more_skipped=(now.tally.skipped or 0) - (then.tally.skipped or 0),
        gone=tuple(name for name in earlier if name not in tests) if all_now else (),
        new=tuple(name for name in tests if name not in earlier) if all_then else (),
        newly_skipped=tuple(name for name in tests if tests[name] == "skipped" != earlier.get(name, "skipped")),
    )
    return found if found.more or found.more_skipped > 0 or found.gone or found.new or found.newly_skipped else None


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


def against_of(state: RunState) -> Against | None:
    """The comparison that bars today's files, or else the latest."""
    latest = state.barring or (state.comparisons[-1] if state.comparisons else None)
    if latest is None:
        return None
    event = latest.event
    is_current = state.barring is not None or event.tree == state.candidate
    accepted_by = state.accepted_by
    reasons = [each.event.reason for each in state.acceptances if each.by == accepted_by]
    return Against(
        base=event.base,
        name=event.name,
        seq=latest.seq,
        result=event.result,
        standing="valid" if is_current else "invalidated",
        accepted_by=accepted_by,
        accepted_because=reasons[-1] if reasons else None,
        old_tests=event.old_tests,
        new_tests=event.new_tests,
        failed_before=event.failed_before or (),
        findings=event.findings or (),
    )


def against_rows(against: Against | None) -> list[list[Cell]]:
    if against is None:
        return []
    base = against.name or against.base[:8]
    if against.standing == "invalidated":
        stale = f"The comparison with {base} at #{against.seq} was of other files, and was {against.result}."
        return [[toned("stale"), stale]]
    held = toned("approved", "accepted") if against.accepted_by else Toned("held", "warn")
    rows: list[list[Cell]] = []
    if (old := against.old_tests) is None:
        rows.append([held if against.result == "held" else toned(against.result), f"Compared with {base}"])
    elif not (against.failed_before and old.result == "unknown"):  # The failure comes first.
        rows += _old_rows(old, base, held)
    told = {each.change for each in old.failed} if old else set()
    untold = [each for each in against.findings if not any(each.message in (change or "") for change in told)]
    for each in sorted(untold, key=lambda each: each.level == "note")[:_MOST_SHOWN]:
        place = each.test or f"{each.path}:{each.line}"
        rows.append([held if each.level == "problem" else quiet("note"), f"{place}: {each.message}"])
    if against.new_tests and against.new_tests.added:
        rows.append([quiet("note"), _new_tests(against.new_tests, base)])
    rows += [[quiet("note"), _earlier(each, base)] for each in against.failed_before]
    if against.accepted_by:
        because = f": {against.accepted_because}" if against.accepted_because else ""
        rows.append([held, f"by {against.accepted_by}{because}"])
    return rows


def _old_rows(old: OldTests, base: str, held: Toned) -> list[list[Cell]]:
    if old.result == "fail":
        return [[held, _held_heading(old, base)], *(["", line] for line in hold_lines(old))]
    gone = f" Gone: {listed(old.removed)}." if old.removed else ""
    if old.result == "unknown":
        return [[toned("unknown"), f"Whether the tests of {base} pass on this code: {old.why}.{gone}"]]
    rows: list[list[Cell]] = []
    if old.result == "pass" and old.total:
        verb = "was run again, and passes" if old.total == 1 else "were run again, and pass"
        rows.append([toned("pass"), f"{count(old.total, 'test')} from {base} {verb} on this code.{gone}"])
    elif old.result == "pass":
        rows.append([toned("pass"), f"The checks also pass with the tests of {base}.{gone}"])
    elif not old.unchecked:
        rows.append([toned("pass"), f"No test that the checks run on {base} was changed.{gone}"])
    if old.unchecked:
        rows.append([quiet("note"), f"Changed or removed, but no check ran the old version: {listed(old.unchecked)}"])
    return rows


def _held_heading(old: OldTests, base: str) -> str:
    are_lost = bool(old.causes) and all(cause.error.startswith(f"It ran on {base},") for cause in old.causes)
    if any(each.test is None for each in old.failed):
        return f"The checks fail on this code with the tests of {base}:"
    if len(old.failed) == 1:
        return f"1 test from {base} {'no longer runs' if are_lost else 'fails'} on this code:"
    return f"{count(len(old.failed), 'test')} from {base} {'no longer run' if are_lost else 'fail'} on this code:"


def hold_lines(old: OldTests) -> list[Cell]:
    """For each cause: its tests, the error that they meet, and the lines that changed."""
    changes = {each.test or each.check: each.change or "" for each in old.failed}
    causes = old.causes or tuple(HoldCause(error="", tests=(name,)) for name in changes)
    lines: list[Cell] = []
    for cause in causes[:_MOST_CAUSES]:
        for name in cause.tests[:_MOST_OF_A_CAUSE]:
            repeats_the_lines = any(changed.path in changes[name] for changed in cause.lines) and "`" in changes[name]
            lines.append(name if repeats_the_lines else (name, quiet(changes[name])))
        if more := cause.tests[_MOST_OF_A_CAUSE:]:
            lines.append(quiet(f"and {len(more):,} more with this error"))
        lines += [Toned(f"  {line}", "bad") for line in cause.error.splitlines()]
        for changed in cause.lines:
            lines.append(quiet(f"  {changed.path}:{changed.line}"))
            lines += [f"  - {line}" for line in changed.before]
            lines += [f"  + {line}" for line in changed.after]
    if rest := causes[_MOST_CAUSES:]:
        tests = count(sum(len(cause.tests) for cause in rest), "more test")
        lines.append(quiet(f"and {tests}, with other errors. `runcard status --json` has them all."))
    return lines


def _new_tests(new: NewTests, base: str) -> str:
    added = count(len(new.added), "new test")
    if new.result == "unknown":
        return f"{added}; whether the change is needed to pass is unknown: {new.why}"
    if new.pass_without_change:
        passing = new.pass_without_change
        return f"{len(passing)} of {added} also pass without the change: {listed(passing)}"
    failing = len(new.fail_without_change)
    if new.result == "not_needed":
        return added
    if failing == len(new.added):
        return f"{added}, which {'fails' if failing == 1 else 'fail'} on {base}"
    if failing:
        return f"{added}: {failing} failed on {base}, and no result was seen there for the rest"
    return f"{added}, with no result seen on {base}"


def _earlier(each: EarlierFailure, base: str) -> str:
    too = f" ({listed(each.tests)} failed there too)" if each.tests else ""
    if each.answer == "unknown":
        return f"Whether {each.label} failed on {base} is unknown: {each.why}{too}"
    if each.answer == "yes":
        return f"{each.label} already failed on {base}: {each.why or listed(each.tests)}"
    return f"{listed(each.new) or each.label} did not fail on {base}{too}"
