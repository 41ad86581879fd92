"""Every regular expression means the same on each Python that runcard supports."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A group, or a part of an f-string, and then a possessive quantifier.
POSSESSIVE_GROUP = re.compile(r"(?:(?<!\\)\)|\{[A-Za-z_]\w*\})(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_group_has_a_possessive_quantifier():
    """Before 3.11.5, Python matches `(?:ab)*+` wrongly. `(?>(?:ab)*)` means the same, and is matched rightly."""
    assert POSSESSIVE_GROUP.search(r"(?:ab){1,9}+") and not POSSESSIVE_GROUP.search(r"(?>(?:ab)*)\)++")
    found = []
    for folder in ("ledger", "projections", "cli"):
        for path in (ROOT / folder).rglob("*.py"):
            found += [line for line in path.read_text("utf-8").splitlines() if POSSESSIVE_GROUP.search(line)]
    assert found == []
