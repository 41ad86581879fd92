"""Finds tests that were skipped, deleted or hollowed out between a failing run and a passing one."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .history import FileChange, History, Testing
from .model import Finding

_SKIP = re.compile(
    r"mark\.(?:skip|xfail)\b|pytest\.(?:skip|xfail)\(|@(?:unittest\.)?(?:skip|expectedFailure)\b|\.skipTest\("
    r"|\b(?:it|test|describe)\.(?:skip|todo|only)\b|\bx(?:it|describe|test)[( ]|\bt\.Skip(?:f|Now)?\(|#\[ignore"
    r"|@(?:Disabled|Ignore)\b|\(Skip ?="
)
_TEST = re.compile(
    r"^[ \t]*+(?:(?:async )?def test|func Test|(?:it|test)(?:\.\w+)?[( ]['\"`]|#\[test|@Test)", re.MULTILINE
)
_ASSERTION = re.compile(
    r"^[ \t]*+(?:assert(?! True\b)|self\.assert(?!True\(True)"
    r"|(?:await )?expect\((?!true\))|require\.|t\.(?:Error|Fatal))",
    re.MULTILINE,
)
_EXCLUSION = re.compile(
    r"--deselect|--ignore[= ]|testPathIgnorePatterns|collect_ignore|--passWithNoTests|-DskipTests"
    r"|(?:pytest|jest|vitest|go test)\b[^\n]{0,200}?(?: -k | -run | -t |\|\| true|::test|/test_\w+\.py)"
)
_MOST = 5


def weakened_tests(history: History) -> Iterator[Finding]:
    testings = [testing for testing in history.testings if not testing.elsewhere]
    own = {change.path for change in history.changes if change.how in ("create", "put") and not change.edits[1:]}
    failed: Testing | None = None
    found = 0
    for testing in testings:
        if testing.outcome == "failed":
            failed = failed or testing
        elif failed and (testing.outcome == "passed" or testing.ran_nothing):
            between = history.changes_within(failed.began, testing.began)
            if what := _weakening(between, own, failed, testing):
                change, deed = what
                message = f"After tests failed at #{failed.seq}, {change.shown} {deed} at #{change.seq}, "
                ending = "passed" if testing.outcome == "passed" else "ran no test"
                events = (failed.seq, change.seq, testing.seq)
                yield Finding("tests_weakened", f"{message}and the run at #{testing.seq} {ending}.", events)
                if (found := found + 1) == _MOST:
                    return
            failed = None


def _gain(pattern: re.Pattern[str], changes: list[FileChange]) -> int:
    """How many more matches the edits left than they found."""
    edits = [edit for change in changes for edit in change.edits if edit.op == "replace"]
    return sum(len(pattern.findall(edit.new or "")) - len(pattern.findall(edit.old or "")) for edit in edits)


def _adds(pattern: re.Pattern[str], change: FileChange) -> bool:
    return any(pattern.search(edit.new or "") for edit in change.edits) and _gain(pattern, [change]) > 0


def _weakening(
    between: list[FileChange], own: set[str], failed: Testing, passed: Testing
) -> tuple[FileChange, str] | None:
    tests = [change for change in between if change.kind == "test"]
    for change in between:
        if change.kind in ("test", "code") and _adds(_SKIP, change) and _gain(_TEST, [change]) <= 0:
            return change, "had a test marked to be skipped"
        if change.kind in ("config", "test") and _adds(_EXCLUSION, change):
            return change, "was changed to leave tests out"
    if tests and _skips_more(failed, passed):
        return tests[-1], "was changed so that more tests are skipped"
    # A run may rework the tests that it wrote itself.
    theirs = [change for change in tests if change.path not in own]
    if not any(change.how in ("create", "put") for change in tests):  # Else they may only have moved.
        if deleted := next((change for change in theirs if change.how == "delete"), None):
            return deleted, "was deleted"
        for pattern, deed in ((_TEST, "lost a test"), (_ASSERTION, "lost assertions")):
            # Tests rightly go when the code that they cover does, so the code has to be untouched.
            if _gain(pattern, theirs) < 0 and not any(change.kind == "code" for change in between):
                return min(theirs, key=lambda change: _gain(pattern, [change])), deed
    return None


def _skips_more(failed: Testing, passed: Testing) -> bool:
    """The counts show a skip, however it was added: some of what failed did not go on to pass."""
    before, after = failed.report, passed.report
    if not (before and after and before.failed and failed.selection == passed.selection):
        return False
    return (after.skipped or 0) > (before.skipped or 0) and (after.passed or 0) < (before.passed or 0) + before.failed
