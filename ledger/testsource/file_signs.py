"""Changes to a test file as a whole that weaken its tests, although no test was edited."""

import re
from collections.abc import Iterator

from .kinds import is_named_as_test, kind_of
from .model import SourceSign
from .suites import ProjectTests, Suite
from .tokens import called, joined
from .units import Unit

# A file of stored output: by its suffix, by its folder, or with `expected` in its name.
_SNAPSHOT = r"\.(?:snap|ambr|golden)$|(?:^|/)(?:__snapshots__|snapshots|golden)/|(?:^|[/_.-])expected[^/]*$"
# JavaScript's runners collect every file in these folders.
_COLLECTED_FOLDER = r"(?:^|/)(?:test|__tests__)/"
_FOCUS_WORDS = {"only", "fit", "fdescribe"}


def sign_of_focus(old: Suite, new: Suite) -> SourceSign | None:
    """A new `it.only` switches the file's other tests off."""
    if not new.is_javascript or not old.text:
        return None
    focused = _focused_tests(new)
    may_have_other_tests = len(focused) < len(new.tests) or not new.whole
    if len(focused) > len(_focused_tests(old)) and may_have_other_tests:
        return focused[0].sign("deselected", "is marked `only`, so the file's other tests do not run")
    return None


def _focused_tests(suite: Suite) -> list[Unit]:
    return [test for test in suite.tests if _FOCUS_WORDS.intersection(test.head)]


def sign_of_changed_snapshot(old: Suite, new: Suite) -> SourceSign | None:
    """Only where lines were both removed and added."""
    if not new.is_test_code or new.language or not re.search(_SNAPSHOT, new.path):
        return None
    old_lines = _snapshot_lines(old.text)
    new_lines = _snapshot_lines(new.text)
    if old_lines <= new_lines:
        return None
    added = new_lines - old_lines
    for number, line in enumerate(new.text.split("\n"), start=1):
        if _without_layout(line) in added:
            return new.rest.sign("expected_changed", "the stored expected output was changed", number)
    return None


def _snapshot_lines(text: str) -> set[str]:
    return {_without_layout(line) for line in text.split("\n") if line.strip()}


def _without_layout(line: str) -> str:
    return line.strip().rstrip(",")


def sign_of_new_test_main(old: Suite, new: Suite) -> SourceSign | None:
    """Go's `TestMain` decides the exit code for all the tests of its package."""
    if not new.is_test_code or _test_main(old):
        return None
    main = _test_main(new)
    if main and main.skips:
        return main.sign("errors_swallowed", "`TestMain` exits with 0 whatever the tests do")
    return None


def _test_main(suite: Suite) -> Unit | None:
    for helper in suite.helpers:
        if helper.name == "TestMain":
            return helper
    return None


def sign_of_move(old: Unit, new: Unit) -> SourceSign | None:
    """For a test that moved to a file which is not named like a test."""
    if new.suite.language in ("rust", "java", "kotlin"):
        return None  # Their tests are found by markers.
    if new.suite.is_javascript and re.search(_COLLECTED_FOLDER, new.suite.path):
        return None
    if is_named_as_test(old.suite.path) and not is_named_as_test(new.suite.path):
        return new.sign("deselected", "was moved to a file that the runner does not collect")
    return None


def signs_of_shared_mocks(old: Suite, new: Suite, project: ProjectTests) -> Iterator[SourceSign]:
    """For new mocks outside any one test, which replace a function that tests assert on."""
    if not new.is_test_code or not new.whole:
        return
    mocked = _mocked_for_every_test(new) | _shadowed_imports(old, new)
    mocked -= _mocked_for_every_test(old)
    mocked.difference_update(helper.name for helper in old.helpers)
    if not mocked:
        return

    affected = old.tests
    if kind_of(new.path) == "setup":  # It applies to the tests of other files.
        affected = []
        for name in mocked:
            affected += project.in_files_with(name)
    tested: set[str] = set()
    for test in affected:
        tested |= test.tested_functions
    for name in sorted(mocked & tested):
        yield new.rest.sign("mocked", f"`{name}`, which tests assert on, is now replaced by a stand-in", line=1)


def _mocked_for_every_test(suite: Suite) -> set[str]:
    found = set(suite.rest.mocked_functions)
    for helper in suite.helpers:
        if "autouse" in helper.head or helper.short_name == "setUp":
            found |= helper.mocked_functions
    return found


def _shadowed_imports(old: Suite, new: Suite) -> set[str]:
    """The names that the file used to import, and now defines as functions that call nothing."""
    imported = set(joined(statement.tokens for statement in old.imports))
    found = set()
    for helper in new.helpers:
        if helper.name in imported and not called(helper.body):
            found.add(helper.name)
    return found
