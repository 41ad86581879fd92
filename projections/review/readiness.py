"""A review's first line. Only this clone's own PASS can make it ready, and anyone's doubt asks for a decision."""

from runcard.ledger.base.phrases import count, listed

from ..cards.exercised import statements_run
from .model import Readiness, Review


def readiness_of(review: Review) -> tuple[Readiness, str]:
    if not review.commits:
        return "not_ready", f"it has no commit that {review.base_name} lacks. Name another base with --base."
    head = review.commits[-1]
    if head.standing == "failed":
        return "not_ready", _what_fails(review)
    if head.standing == "held":
        return "needs_decision", _what_is_held(review)
    if head.standing != "passed":
        return "not_ready", _why_unchecked(review)
    if doubts := _doubts(review):
        return "needs_decision", f"the head passed, but {listed(doubts, len(doubts))}."
    return "ready", _what_was_shown(review)


def _what_fails(review: Review) -> str:
    failing = [check for check in review.checks if check.result == "fail"]
    if tests := [test for check in failing for test in check.failing]:
        return f"{listed(tests, 2)} {'fails' if len(tests) == 1 else 'fail'} on the head."
    if failing:
        return f"{listed(check.label for check in failing)} failed on the head."
    return f"the head failed: {review.commits[-1].reason}"


def _what_is_held(review: Review) -> str:
    old = review.against.old_tests if review.against else None
    if old and old.failed:
        return f"the head is held, since {count(len(old.failed), 'test')} of {review.base_name} cannot pass on it."
    return f"the head is held. {review.commits[-1].reason}"


def _why_unchecked(review: Review) -> str:
    said = {"passed": "passed", "failed": "failed", "held": "is held"}
    for report in review.reports:
        if report.is_of_these_files and report.standing in said:
            return f"no check has passed here. {report.author} reports that the head {said[report.standing]}."
    return "no check has passed on the head's files."


def _doubts(review: Review) -> list[str]:
    tests = review.tests
    doubts = []
    if tests.removed and tests.old_tests != "accepted":
        doubts.append(f"it removes {count(len(tests.removed), 'test')}")
    if (tests.changed or tests.setup or tests.data) and tests.old_tests == "not_run":
        doubts.append(f"it changes tests, and those of {review.base_name} were not run on it")
    if problems := sum(finding.level == "problem" for finding in review.findings):
        doubts.append(f"the record shows {count(problems, 'problem')}")
    for report in review.reports:
        if report.is_of_these_files and report.standing == "failed":
            doubts.append(f"{report.author} reports that it failed")
    return doubts


def _what_was_shown(review: Review) -> str:
    shown = "the head passed"
    against = review.against
    if against and against.accepted_by:
        shown += f", and {against.accepted_by} accepted what it does to the tests"
    ran, never_ran = statements_run(against.lines or ()) if against else (0, 0)
    if never_ran:
        return f"{shown}. Its tests never run {never_ran:,} of {count(ran + never_ran, 'changed statement')}."
    return f"{shown}."
