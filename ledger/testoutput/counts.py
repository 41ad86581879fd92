"""Turn the numbers in a runner's summary into a report."""

from __future__ import annotations

from .marks import Mark, compiled
from .report import Outcome, Report

_WORDS = {
    "passed": "pass passed passing passes succeeded successful success successes flaky",
    "failed": "fail failed failing failure failures error errors errored cancelled timed crashed exceptions exec xpass",
    "skipped": "skip skips skipped pending todo ignored incomplete xfailed disabled expected did excluded omissions",
    "deselected": "deselected filtered",
    "total": "total test tests example examples run runs spec specs completed doctest doctests property properties",
}
_MEANING = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
_ASIDE = r"\([^()]*+\)"  # As in `3 passed (1 flaky)`.
_THOUSANDS = r",(?<=\d,)(?=\d{3}\b)"
_NUMBER_FIRST = r"(?<![\d.])(?P<number>\d{1,12}+) (?:tests? (?=[a-z]))?(?P<word>[A-Za-z]++)"
_WORD_FIRST = r"(?<![A-Za-z])(?P<word>[A-Za-z]++)[:= ] *+(?P<number>\d{1,12}+)"


def tally(text: str) -> dict[str, int]:
    """Read `1 failed, 2 passed` or `Failed: 1, Passed: 2`."""
    counts: dict[str, int] = {}
    text = compiled(_ASIDE).sub("", text) if "(" in text else text
    text = compiled(_THOUSANDS).sub("", text) if "," in text else text
    text = text.replace("expected failures", "xfailed").replace("unexpected successes", "failed")
    for match in compiled(_NUMBER_FIRST if text.lstrip()[:1].isdigit() else _WORD_FIRST).finditer(text):
        if meaning := _MEANING.get(match["word"].lower()):
            counts[meaning] = counts.get(meaning, 0) + int(match["number"])
    return counts


def counts_of(mark: Mark) -> dict[str, int]:
    counts = {"passed": 0} if mark.group("idle") else tally(mark.group("counts"))
    for meaning, number in mark.groups.items():
        if number and meaning in _WORDS:
            counts[meaning] = counts.get(meaning, 0) + int(number[:12])
    return counts


def report_of(runner: str, counts: dict[str, int]) -> Report:
    """A summary that gives no number of passes, and no failure, is a plain `OK`."""
    failed, skipped = counts.get("failed", 0), counts.get("skipped", 0)
    passed = counts.get("passed")
    if passed is None and "total" in counts:
        passed = max(counts["total"] - failed - skipped, 0)
    elif passed is None and (failed or skipped or "deselected" in counts):
        passed = 0
    outcome: Outcome = "failed" if failed else "empty" if passed == 0 else "passed"
    return Report(
        runner=runner,
        outcome=outcome,
        passed=passed,
        failed=failed,
        skipped=None if passed is None else skipped,
        deselected=counts.get("deselected"),
    )
