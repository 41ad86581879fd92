"""How one test run bears on another: whether it ran the same tests again, and which failures still stand."""

import posixpath
import re

from runcard.ledger.transcripts.values import is_within

from ...timeline import START, Moment
from ..places import resolve
from ..record.history import History, SeenChange, TestRun
from .source import language_of_run

_MOST_RUNS = 100  # The latest, since each failure is compared with every later run.
_LEAVES_OUT = ("not ", "--deselect", "--ignore", "-skip")
_PATH = re.compile(r"/|\.\w+(?:::|$)|^tests?\b")
_SAYS_NOTHING = {"src", "lib", "app", "index", "init"}  # As the name of a file or folder.


def own_runs(history: History, start: Moment, end: Moment) -> list[TestRun]:
    """The runs in that time that tested the project's own files."""
    return [run for run in history.test_runs if start <= run.began < end and not run.elsewhere]


def red_runs(history: History, moment: Moment) -> list[TestRun]:
    """The failed runs whose tests are not shown to have run again by then."""
    runs = own_runs(history, START, moment)[-_MOST_RUNS:]
    red = []
    for index, run in enumerate(runs):
        if run.outcome != "failed":
            continue
        later = [each for each in runs[index + 1 :] if each.outcome != "unknown" or each.is_unseen]
        if not later or (has_failing_tests(run) and not any(repeats(history, each, run) for each in later)):
            red.append(run)
    return red


def has_failing_tests(run: TestRun) -> bool:
    """With no pass beside them, failures are more likely those of a wrong command, or of a build."""
    report = run.report
    if report is None:
        return False
    if report.passed is None:
        return bool(report.failures)
    return bool(report.failed and report.passed)


def repeats(history: History, later: TestRun, failed: TestRun) -> bool | None:
    """Whether a later run included the tests that failed. None if the record does not show that."""
    if later.command == failed.command and later.cwd == failed.cwd:
        return True
    languages = {language_of_run(later), language_of_run(failed)} - {None}
    if len(languages) > 1:
        return False
    if not (is_within(later.cwd, failed.cwd) or is_within(failed.cwd, later.cwd)):
        is_another_checkout = history.project.checkout_of(later.cwd) != history.project.checkout_of(failed.cwd)
        return None if is_another_checkout else False
    if not later.selection or later.selection == failed.selection:
        return True
    if any(word.startswith(_LEAVES_OUT) for word in later.selection):
        return False
    failures = failed.report.failures if failed.report else ()
    shown = " ".join([*failures, *failed.selection, _failing_lines(history, failed)])
    if any(part in shown for word in later.selection for part in _names_in(word)):
        return True
    return False if failures and all("::" in name for name in failures) else None


def _failing_lines(history: History, run: TestRun) -> str:
    """Without the lines that list what passed, which name every file or package."""
    lines = history.output_at(run.began)[-50_000:].split("\n")
    return " ".join(line for line in lines if not re.match(r"\s*(?:ok|PASS|✓|\?|--- PASS|\S+\.py [.s]+ )", line))


def _names_in(word: str) -> list[str]:
    """What a word of a selection names, as a failure would print it."""
    if word.startswith("-") and "=" not in word:
        return []
    parts = (part.strip("^$./*()").removesuffix("/...") for part in word.rpartition("=")[2].split("|"))
    return [posixpath.basename(part.partition("::")[0]) for part in parts if len(part) > 2]


def selects(run: TestRun, change: SeenChange) -> bool:
    """The run was pointed at the file's package, or at tests named after it."""
    if not run.selection:
        return True
    folder, name = posixpath.split(change.path)
    names = {name.partition(".")[0].strip("_").lower(), posixpath.basename(folder).lower()} - _SAYS_NOTHING
    for word in run.selection:
        if word.startswith("-"):
            continue
        if _PATH.search(word) and is_within(folder, resolve(word.removesuffix("..."), run.cwd)):
            return True
        if any(len(each) > 2 and each in word.lower() for each in names):
            return True
    return False


def has_tests_of_its_own(history: History, change: SeenChange) -> bool:
    """The record shows a test file that is named after this one, or that is in its Go package."""
    folder, name = posixpath.split(change.path)
    stem = name.partition(".")[0]
    own_tests = re.compile(rf"(?<![\w-])(?:test_{re.escape(stem)}\.|{re.escape(stem)}(?:[_.](?:test|spec)|Tests?)\.)")
    for path in [*history.first_read, *(each.path for each in history.changes)]:
        if own_tests.search(path) or (path.endswith("_test.go") and posixpath.dirname(path) == folder):
            return True
    return any(own_tests.search(call.output) for call in history.calls if call.output and stem in call.output)
