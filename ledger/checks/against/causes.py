"""Explains a hold: the error that each old test meets, and the lines whose change hides it."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath

from ...core.events import ChangedLines, HoldCause, OldTest
from ...testsource.kinds import is_source, kind_of
from ...testsource.model import TestFate
from ..trials.files import text_of
from ..trials.lines import Hunk, hunks_between, shown
from ..trials.names import function_of, path_of
from ..trials.selection import is_test_module
from .concerns import Subject, digest_of
from .inquiry import Inquiry, OldFailure

_MOST_HUNKS = 3


def explained(explainer: "Explainer", failures: list[OldFailure]) -> tuple[tuple[OldTest, ...], tuple[HoldCause, ...]]:
    """Tests share a cause if their errors begin alike. So do the cases of one test."""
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


class Explainer:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._change = inquiry.change
        self._hunks: dict[str, list[Hunk]] = {}

    def _fate_of(self, failure: OldFailure) -> TestFate | None:
        fates = self._change.comparison.fates
        found = [fate for fate in fates if failure.test and self._inquiry.names.is_case_of(failure.test, fate.test)]
        return next((fate for fate in found if fate.is_edited), found[0] if found else None)

    def subject_of(self, failure: OldFailure) -> Subject:
        """The test as it is now, with the edits to whatever else it uses."""
        change = self._change
        fate = self._fate_of(failure)
        name = function_of(failure.test or failure.check)
        own_file = self._inquiry.names.file_of(name)
        text: list[str] = []
        paths: set[str] = set()
        if fate:
            own_file = path_of(fate.test)
            text = [line.strip() for line in self._text_now(fate)]
        if fate and fate.is_edited:
            paths = {path_of(fate.test), path_of(fate.now or fate.test)}
        edits: list[object] = []
        for hunk in self._hunks_that_may_alter(fate, own_file, "\n".join([name, *text])):
            paths.add(hunk.path)
            edits.append((hunk.path, hunk.after))
        for path in change.altered_tests:
            is_binary = not (text_of(change.before[path]) or text_of(change.today[path]))
            if is_binary:
                paths.add(path)
                edits.append((path, change.state_today(path)))
        behind = paths or change.altered_tests or change.choosers or change.old_code
        return Subject(digest_of(name, text, edits), tuple(behind))

    def _hunks_that_may_alter(self, fate: TestFate | None, own_file: str | None, test_text: str) -> list[Hunk]:
        hunks = [hunk for hunk in self._shared_hunks(fate, own_file) if self._may_alter_a_test(hunk)]
        data = {hunk.path for hunk in hunks if not is_source(hunk.path) and kind_of(hunk.path) != "setup"}
        own_data = {path for path in data if PurePosixPath(path).stem in test_text}
        if not own_data:
            return hunks
        return [hunk for hunk in hunks if hunk.path not in data - own_data]  # Those are other tests' golden files.

    def _text_now(self, fate: TestFate) -> list[str]:
        if not (fate.now and fate.lines_now):
            return []
        today = text_of(self._change.today[path_of(fate.now)]).splitlines()
        return today[fate.lines_now[0] - 1 : fate.lines_now[1]]

    def _may_alter_a_test(self, hunk: Hunk) -> bool:
        """One more import, or a new test beside it, does not."""
        signs = self._change.comparison.signs
        if not is_test_module(hunk.path) or any(sign.path == hunk.path and sign.test is None for sign in signs):
            return hunk.path in self._change.old_tests
        return not set(re.findall(r"\w+", "\n".join(hunk.before))) <= set(re.findall(r"\w+", "\n".join(hunk.after)))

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

        def likelihood(hunk: Hunk) -> tuple[bool, bool, bool, int, bool]:
            holds_the_failure = hunk.path == own_file and failed_at is not None and hunk.covers(failed_at)
            shared_words = len(words & hunk.changed_words)
            return (
                holds_the_failure,
                bool(hunk.before and shared_words),
                hunk.path == own_file,
                shared_words,
                bool(hunk.before),
            )

        ranked = sorted(self._candidates(fate, own_file), key=likelihood, reverse=True)
        return [shown(hunk, words, failed_at if hunk.path == own_file else None) for hunk in ranked[:_MOST_HUNKS]]

    def _candidates(self, fate: TestFate | None, own_file: str | None) -> list[Hunk]:
        if fate and fate.is_edited:
            return list(self._within_test(fate))
        any_change = self._deciding_files or self._change.old_code
        return self._shared_hunks(fate, own_file) or [hunk for path in any_change for hunk in self._hunks_of(path)]

    @cached_property
    def _deciding_files(self) -> list[str]:
        change = self._change
        contracts = [path for path in change.old_tests if path.endswith(".toml")]
        return list(dict.fromkeys([*change.altered_tests, *change.choosers, *contracts]))

    def _shared_hunks(self, fate: TestFate | None, own_file: str | None) -> list[Hunk]:
        """The edits to helpers, data and set-up, in its own file and elsewhere. Other tests explain nothing."""
        fates = self._change.comparison.fates
        found = []
        if own_file in self._change.before:
            tests = [each.lines for each in fates if fate and path_of(each.test) == own_file]
            for hunk in self._hunks_of(own_file):
                if not any(first <= hunk.line <= last for first, last in tests):
                    found.append(hunk)
        with_tests = {path_of(each.test) for each in fates}
        for path in self._deciding_files:
            if path not in with_tests and path != own_file and self._may_use(own_file, path):
                found += self._hunks_of(path)
        return found

    def _may_use(self, test_file: str | None, path: str) -> bool:
        """A helper must be named by some test file or helper. Set-up and data reach a test in other ways."""
        if test_file is None or not is_source(path) or kind_of(path) != "test" or "__mocks__/" in path:
            return True
        name = PurePosixPath(path).name.partition(".")[0]
        users = [
            text
            for user, text in self._change.tests.items()
            if user == test_file or (user != path and not is_test_module(user))
        ]
        return (
            name in ("__init__", "index", "mod") or path.endswith((".go", ".java", ".kt")) or name in "\n".join(users)
        )

    def _within_test(self, fate: TestFate) -> Iterator[Hunk]:
        path = path_of(fate.test)
        first, last = fate.lines
        before = text_of(self._change.before[path]).splitlines()[first - 1 : last]
        return hunks_between(path, before, self._text_now(fate), first)

    def _hunks_of(self, path: str) -> list[Hunk]:
        if path not in self._hunks:
            old = self._change.old_tests.get(path, self._change.before[path])
            before, after = text_of(old).splitlines(), text_of(self._change.today[path]).splitlines()
            self._hunks[path] = list(hunks_between(path, before, after, 1))
        return self._hunks[path]
