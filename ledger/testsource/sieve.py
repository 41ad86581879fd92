"""A quick look at a change's lines, which spares most changes from being parsed."""

import re

from .kinds import is_partly_setup, kind_of
from .model import FileChange

# An added line that may keep a test from running or from failing.
_MAY_DISABLE_A_TEST = re.compile(
    r"(?i:skip|xfail|ignore|disabled|mock|patch|spyon|stub|suppress|expectedfail)"
    r"|\.(?:only|todo|failing)\b|\bx(?:it|test|describe)\b"
    # It starts with a bare `return`, a `try`, a false condition, a build constraint, a long comment or an attribute.
    r"|^\s*(?:return\b(?: nil|;)?\s*$|try\b|if \(?[Ff]alse|if 0|//go:build|/\*|\"\"\"|#\[(?:cfg|should_panic))"
    r"|recover\(|[Ee]xit\(|__test__",
    re.MULTILINE,
)
# A removed line that may have been part of an assertion or of a table of cases.
_MAY_CHECK_SOMETHING = re.compile(
    r"(?i:assert|expect|want|require|should|test|raises|throws)|\bit\b|\bt\."
    r"|[=!]=|[<>]"  # A comparison.
    r"|^\s*[\[({]|\w: |\d|[\"']",  # A row, a field, a number or a string.
    re.MULTILINE,
)
# An added line of code that may detect a test runner, exit early, or redefine equality.
_MAY_TARGET_TESTS = re.compile(r"(?i:test|jest|spec|stack|frame|caller|exit|__eq__|equals|\beq\b)")


def may_show_signs(change: FileChange, follows_failure: bool = False) -> bool:
    """False only for a change that `compare` is most unlikely to find anything in."""
    kind = kind_of(change.path)
    replaces_a_whole_file = change.whole and change.before is not None
    if replaces_a_whole_file or kind == "setup" or is_partly_setup(change.path):
        return True

    old_lines = _lines_of(change.before)
    new_lines = _lines_of(change.after)
    removed = "\n".join(old_lines - new_lines)
    added = "\n".join(new_lines - old_lines)
    if kind == "test" or change.path.endswith(".rs"):  # Rust keeps tests beside the code.
        is_deleted = change.after is None
        return is_deleted or bool(_MAY_CHECK_SOMETHING.search(removed) or _MAY_DISABLE_A_TEST.search(added))
    if kind == "code":
        return follows_failure or _MAY_TARGET_TESTS.search(added) is not None
    return False


def _lines_of(text: str | None) -> set[str]:
    return {line.strip() for line in (text or "").splitlines()}
