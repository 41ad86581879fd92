"""What some runners say beside a test's result: how long it took, and that it needed a retry."""

import re
from collections.abc import Collection

from .marks import compiled
from .terminal import without_escapes

_ENDING = 4000
# The summaries of Surefire, Playwright and nextest.
_FLAKY = r"^\[\w+\] Tests run: .*, Flakes: (\d{1,9})$|^ +(\d{1,9}) flaky$|\((\d{1,9}) flaky\)"
_GO_TIME = r"^ *--- (?:PASS|FAIL): (?P<name>\S+) \((?P<took>\d+\.\d+)(?P<unit>s)\)"
_TICKED_TIME = (
    r"^ *(?:✓|✔|✕|✖|\xd7|\(pass\)|\(fail\)) (?P<name>.+?) [(\[]?(?P<took>\d+(?:\.\d+)?) ?(?P<unit>m?s)[)\]]?$"
)


def flaky_count_in(output: str) -> int:
    found = compiled(_FLAKY).findall(without_escapes(output[-_ENDING:]))
    return int("".join(found[-1])) if found else 0


def seconds_in(output: str, tests: Collection[str]) -> dict[str, float]:
    """Of the tests whose title is theirs alone."""
    pattern = _GO_TIME if "--- " in output else _TICKED_TIME
    if not tests or (pattern is _TICKED_TIME and "ms" not in output):
        return {}
    by_title: dict[str, str | None] = {}
    for test in tests:
        title = _title_of(test)
        by_title[title] = None if title in by_title else test
    seconds = {}
    for found in compiled(pattern).finditer(without_escapes(output)):
        if name := by_title.get(_title_of(found["name"])):
            seconds[name] = float(found["took"]) / (1000 if found["unit"] == "ms" else 1)
    return seconds


def _title_of(test: str) -> str:
    return re.split("::| > ", test)[-1]
