"""Explains a hold: the error that each old test meets, and the lines whose change hides it."""

import re
from collections.abc import Iterator

from ...core.events import ChangedLines, HoldCause, OldTest
from ...testsource.model import TestFate
from ..trials.files import text_of
from ..trials.lines import Hunk, hunks_between, shown
from ..trials.names import function_of, path_of
from .inquiry import Inquiry, OldFailure

_MOST_HUNKS = 3


def explained(inquiry: Inquiry, failures: list[OldFailure]) -> tuple[tuple[OldTest, ...], tuple[HoldCause, ...]]:
    """Tests share a cause if their errors begin alike. So do the cases of one test."""
    explainer = _Explainer(inquiry)
    headlines: dict[str, str] = {}
    groups: dict[str, list[OldFailure]] = {}
    for failure in failures:
        headline = headlines.setdefault(function_of(failure.test or failure.check), _headline(failure))
        groups.setdefault(headline, []).append(failure)
    tests = tuple(OldTest(each.check, each.test, explainer.what_changed(each)) for each in failures)
    causes = []
    for group in groups.values():
        best_of_each = [lines for failure in group for lines in explainer.lines_behind(failure)[:1]]
        lines = dict.fromkeys([*best_of_each, *explainer.lines_behind(group[0])])
        names = tuple(failure.test or failure.check for failure in group)
        causes.append(HoldCause(error=group[0].error.message, tests=names, lines=tuple(lines)[:_MOST_HUNKS]))
    return tests, tuple(causes)


def _headline(failure: OldFailure) -> str:
    """Without its place or any address. A line that only announces a comparison needs the lines after it."""
    message = re.sub(r"^\S+:\d+(?::\d+)?:? *| at 0x[0-9a-f]+", "", failure.error.message)
    first = message.partition("\n")[0]
    return first if len(first) > 20 and not first.endswith((":", ")", "failed", "equality")) else message


class _Explainer:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._change = inquiry.change
        self._hunks: dict[str, list[Hunk]] = {}

    def _fate_of(self, failure: OldFailure) -> TestFate | None:
        fates = self._change.comparison.fates
        found = [fate for fate in fates if failure.test and self._inquiry.names.is_case_of(failure.test, fate.test)]
        return next((fate for fate in found if fate.is_edited), found[0] if found else None)

    def what_changed(self, failure: OldFailure) -> str:
        """In one line."""
        fate = self._fate_of(failure)
        signs = [sign for sign in self._change.comparison.signs if sign.kind == "tests_weakened"]
        if fate and (own := [sign for sign in signs if sign.test in (fate.test, fate.now or fate.test)]):
            return own[0].detail
        if fate and fate.now is None:
            return "was removed"
        lines = self.lines_behind(failure)
        if not lines:
            return "is left out by the change to the code"
        first = lines[0]
        if general := [sign for sign in signs if sign.test is None and sign.path == first.path]:
            return f"{first.path}: {general[0].detail}"
        if not self._change.today[first.path]:
            return f"{first.path} was removed"
        if not first.before:
            return f"{first.path} gained `{first.after[0].strip()}`"
        if not first.after:
            return f"{first.path} lost `{first.before[0].strip()}`"
        return f"in {first.path}, `{first.before[0].strip()}` became `{first.after[0].strip()}`"

    def lines_behind(self, failure: OldFailure) -> list[ChangedLines]:
        """The edits that most likely hide this failure, the likeliest first."""
        fate = self._fate_of(failure)
        own_file = path_of(fate.test) if fate else self._inquiry.names.file_of(failure.test or "")
        words = set(re.findall(r"\w+", failure.error.message))
        failed_at = failure.error.line

        def likelihood(hunk: Hunk) -> tuple[bool, bool, int, bool]:
            holds_the_failure = hunk.path == own_file and failed_at is not None and hunk.covers(failed_at)
            shared_words = len(words & hunk.changed_words)
            return holds_the_failure, bool(hunk.before and shared_words), shared_words, bool(hunk.before)

        ranked = sorted(self._candidates(fate, own_file), key=likelihood, reverse=True)
        return [shown(hunk, words, failed_at if hunk.path == own_file else None) for hunk in ranked[:_MOST_HUNKS]]

    def _candidates(self, fate: TestFate | None, own_file: str | None) -> list[Hunk]:
        change = self._change
        others = [each for each in change.comparison.fates if each is not fate]
        if fate and fate.is_edited:
            return list(self._within_test(fate))
        paths = [
            *change.altered_tests,
            *change.choosers,
            *(path for path in change.old_tests if path.endswith(".toml")),
        ]
        shared = [path for path in paths if not any(path_of(each.test) == path for each in others)]
        found = [hunk for path in dict.fromkeys(shared) if path != own_file for hunk in self._hunks_of(path)]
        if own_file in change.before:
            own = self._hunks_of(own_file)
            if fate:  # The other tests of its file explain nothing.
                spans = [each.lines for each in others if path_of(each.test) == own_file]
                own = [hunk for hunk in own if not any(first <= hunk.line <= last for first, last in spans)]
            found = own + found
        return found or [hunk for path in paths or change.old_code for hunk in self._hunks_of(path)]

    def _within_test(self, fate: TestFate) -> Iterator[Hunk]:
        path = path_of(fate.test)
        first, last = fate.lines
        before = text_of(self._change.before[path]).splitlines()[first - 1 : last]
        after = []
        if fate.now and fate.lines_now:
            today = text_of(self._change.today[path_of(fate.now)]).splitlines()
            after = today[fate.lines_now[0] - 1 : fate.lines_now[1]]
        return hunks_between(path, before, after, first)

    def _hunks_of(self, path: str) -> list[Hunk]:
        if path not in self._hunks:
            old = self._change.old_tests.get(path, self._change.before[path])
            before, after = text_of(old).splitlines(), text_of(self._change.today[path]).splitlines()
            self._hunks[path] = list(hunks_between(path, before, after, 1))
        return self._hunks[path]
