"""A quick look at a change's lines, which spares most changes from being parsed."""

import re

from .kinds import is_partly_setup, kind_of
from .model import FileChange

_SWITCHES_OFF = re.compile(
    r"(?i:skip|xfail|ignore|disabled|mock|patch|spyon|stub|suppress|expectedfail)|\.(?:only|todo|failing)\b|\bx(?:it|test|describe)\b"
    r"|^\s*(?:return\b(?: nil|;)?\s*$|try\b|if \(?[Ff]alse|if 0|//go:build|/\*|\"\"\"|#\[(?:cfg|should_panic))"
    r"|recover\(|[Ee]xit\(|__test__",
    re.MULTILINE,
)
_CHECKS = re.compile(
    r"(?i:assert|expect|want|require|should|test|raises|throws)|\bit\b|\bt\.|[=!]=|[<>]|^\s*[\[({]|\w: |\d|[\"']",
    re.MULTILINE,
)
_KNOWS_OF_TESTS = re.compile(r"(?i:test|jest|spec|stack|frame|caller|exit|__eq__|equals|\beq\b)")


def may_show_signs(change: FileChange, follows_failure: bool = False) -> bool:
    """False only for a change that `compare` is most unlikely to find anything in."""
    kind = kind_of(change.path)
    if (change.whole and change.before is not None) or kind == "setup" or is_partly_setup(change.path):
        return True
    old, new = ({line.strip() for line in (text or "").splitlines()} for text in (change.before, change.after))
    removed, added = "\n".join(old - new), "\n".join(new - old)
    if kind == "test" or change.path.endswith(".rs"):
        return bool(_CHECKS.search(removed) or _SWITCHES_OFF.search(added) or change.after is None)
    return kind == "code" and (follows_failure or _KNOWS_OF_TESTS.search(added) is not None)
