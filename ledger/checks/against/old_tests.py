"""Do the base's tests pass on today's code?"""

import re

from msgspec import Struct
from msgspec.structs import replace

from ...base.phrases import listed
from ...core.events import OldTests
from ...testsource.kinds import is_configuration
from ..trials.change import ProjectChange
from ..trials.engine import ALL_TESTS
from ..trials.files import Files
from ..trials.model import Selection, Step, Trial
from ..trials.names import executed, function_of, path_of, title_of
from ..trials.selection import is_test_module
from .inquiry import Inquiry, OldFailure, doubt_about, failures_in, results_in
from .lost_tests import lost_tests
from .unseen import unchecked_tests, why_not_vouched_for

MOST_NAMED = 200
_NO_SUCH_NAME = (
    r"ImportError|ModuleNotFoundError|has no attribute|Cannot find (?:module|package|name)|MODULE_NOT_FOUND|REQUIRE_ESM"
    r"|is not defined|is not a (?:function|constructor)|not provide an export|no exported member|undefined: "
    r"|has no field or method|no required module|cannot find (?:symbol|function|value|type)|[Uu]nresolved (?:imp|ref)"
    r"|unexpected keyword argument|does not have the attribute|found packages|is not in (?:std|GOROOT)|no method named"
    r"|Could not find '|file or directory not found|Failed to (?:load url|resolve import)|No module named"
)


class Attempt(Struct, frozen=True, kw_only=True):
    """One way of putting the old tests back, and what came of it."""

    files: Files
    trial: Trial = Trial()
    selection: Selection = ALL_TESTS
    failures: tuple[OldFailure, ...] = ()  # Those that today's tests do not share in the same trial.
    doubt: str | None = None
    follows_a_rename: bool = False


def old_tests(inquiry: Inquiry) -> tuple[OldTests, list[OldFailure]]:
    """What was found, and the failures behind it, which are yet to be explained."""
    change = inquiry.change
    is_needed = bool(change.altered_tests) or inquiry.changes_the_checks
    facts = OldTests(
        result="not_needed", removed=change.comparison.removed[:MOST_NAMED], not_run=tuple(sorted(change.unavailable))
    )
    if any(entry.current == "fail" for entry in inquiry.state.checks.values()):
        if is_needed or change.unavailable:
            return replace(facts, result="unknown", why="today's checks do not all pass yet"), []
        return facts, []
    attempt = Attempt(files={})
    if is_needed and inquiry.base_steps:
        attempt = _run_old_tests(inquiry)
    failures, doubt = list(attempt.failures), attempt.doubt
    if not (failures or doubt) and inquiry.steps:
        failures, doubt = lost_tests(inquiry, attempt.trial, attempt.follows_a_rename)
    facts = replace(facts, total=_count_executed(attempt.trial))
    if failures:
        return replace(facts, result="fail"), failures
    if doubt := doubt or _what_was_left_out(inquiry, is_needed):
        return replace(facts, result="unknown", why=doubt), []
    unchecked = unchecked_tests(inquiry, attempt.trial)
    has_run = any(check.result == "pass" or check.below_coverage for check in attempt.trial.checks)
    return replace(facts, result="pass" if has_run else "not_needed", unchecked=tuple(unchecked[:MOST_NAMED])), []


def _count_executed(trial: Trial) -> int | None:
    counts = [(check.tally.passed or 0) + (check.tally.failed or 0) for check in trial.checks if check.tally]
    return sum(counts) or None


def _what_was_left_out(inquiry: Inquiry, is_needed: bool) -> str | None:
    if inquiry.change.unavailable:
        return f"the tests in {listed(inquiry.change.unavailable)} cannot be run on today's code"
    if inquiry.not_passed and (is_needed or inquiry.change.choosers):
        return f"{listed(step.label for step in inquiry.not_passed)} has not passed on these files yet"
    return None


def _run_old_tests(inquiry: Inquiry) -> Attempt:
    change = inquiry.change
    files = _files_to_put_back(change)
    attempt = _following_renames(inquiry, _attempt(inquiry, files, inquiry.base_steps))
    if attempt.failures or attempt.doubt:
        return attempt
    certain = {path: old for path, old in files.items() if path not in change.uncertain}
    if certain == files or certain.keys().isdisjoint(change.altered_tests):
        return attempt
    # What looked like a script or expected data may be the very thing under test, so the old tests meet today's too.
    again = _attempt(inquiry, certain, inquiry.base_steps)
    if any(failure.test for failure in again.failures):
        return again
    return attempt


def _files_to_put_back(change: ProjectChange) -> Files:
    """The altered test files, and whatever would clash with them. If shared set-up is among them, every old test."""
    files = dict(change.altered_tests)
    # A test that moved to a new file would be defined twice. Go's test files share their helpers.
    moved_to = {path_of(fate.now) for fate in change.comparison.fates if fate.now and fate.now != fate.test}
    for path, old in change.old_tests.items():
        if path in moved_to or path.endswith(".go"):
            files[path] = old
    # A module that became a package would be hidden by it.
    packages = tuple(f"{path.removesuffix('.py')}/" for path in files if change.today[path] is None)
    for path, old in change.before.items():
        if old is None and path.startswith(packages):
            files[path] = None
    if all(is_test_module(path) or path.startswith(packages) for path in files):
        return files
    # A new file stays if the command names it, or the command could not start.
    return {path: old for path, old in change.old_tests.items() if old or path not in change.named_in_commands}


def _attempt(inquiry: Inquiry, files: Files, steps: list[Step]) -> Attempt:
    """Runs the changed test files alone, and all tests if that leaves anything in doubt."""
    selection = ALL_TESTS if inquiry.changes_the_checks else inquiry.only(files)
    attempt = _attempt_with(inquiry, files, steps, selection)
    trial = attempt.trial
    is_doubtful = attempt.doubt or (not attempt.failures and inquiry.may_have_stopped_early(trial) and trial.unread)
    if selection.is_narrowed and is_doubtful and not trial.doubt:
        return _attempt_with(inquiry, files, steps, ALL_TESTS)
    return attempt


def _attempt_with(inquiry: Inquiry, files: Files, steps: list[Step], selection: Selection) -> Attempt:
    trial = inquiry.trials.once(f"with the tests of {inquiry.base_name}", files, steps, selection)
    attempt = Attempt(files=files, trial=trial, selection=selection)
    failures = failures_in(trial)
    if not failures:
        return replace(attempt, doubt=doubt_about(trial) or why_not_vouched_for(inquiry, files, trial, selection))
    control = _control(inquiry, failures, selection)
    shared = {failure.test for failure in failures_in(control)}
    if not shared and not doubt_about(control):
        return replace(attempt, failures=tuple(failures))
    if not selection.is_narrowed and shared and None not in shared:
        own = [failure for failure in failures if failure.test and failure.test not in shared]
        if own:
            return replace(attempt, failures=tuple(own))
    why = doubt_about(control) or failures_in(control)[0].error.message.partition("\n")[0]
    return replace(attempt, doubt=f"today's files do not pass in a trial either ({why})")


def _control(inquiry: Inquiry, failures: list[OldFailure], selection: Selection) -> Trial:
    """Today's version of the failing tests alone, if that passes. Otherwise all that the trial ran."""
    names = [failure.test or "" for failure in failures]
    ran_today = {function_of(name) for name in executed(inquiry.today)}
    if not ran_today.issuperset(map(function_of, names)):
        return inquiry.on_todays_files(selection)
    fewer = inquiry.only(set(map(inquiry.names.file_of, names)), set(map(title_of, names)))
    if fewer.is_narrowed:
        control = inquiry.on_todays_files(fewer)
        if executed(results_in(control)) and not (failures_in(control) or doubt_about(control)):
            return control
    return inquiry.on_todays_files(selection)


def _following_renames(inquiry: Inquiry, first: Attempt) -> Attempt:
    """After a move or a rename, old tests cannot find the code. They then get today's way of reaching it.

    That is each test file that differs only in those names. If that is not enough, it is today's configuration too.
    """
    attempt = first
    if _lacks_a_name(attempt):
        attempt = _without(inquiry, attempt, _only_renamed(inquiry, first), inquiry.base_steps)
    if _lacks_a_name(attempt):
        last = _without(inquiry, attempt, _harmless_configuration(inquiry, attempt), inquiry.steps)
        if not _lacks_a_name(last):
            attempt = last
    if attempt.doubt:
        return first
    return attempt


def _only_renamed(inquiry: Inquiry, attempt: Attempt) -> set[str]:
    """But for a file in which some old test fails for another reason."""
    other_failures = [
        failure.test for failure in attempt.failures if failure.test and not _could_not_find_code(failure)
    ]
    return set(inquiry.change.comparison.restated) - set(map(inquiry.names.file_of, other_failures))


def _harmless_configuration(inquiry: Inquiry, attempt: Attempt) -> set[str]:
    """Files that say where tests are, and in which reading found nothing that leaves one out."""
    doubted = {sign.path for sign in inquiry.change.comparison.signs} | inquiry.change.uncertain
    found = set()
    for path in attempt.files:
        holds_tests = path.endswith((".rs", ".py")) and "nox" not in path
        if is_configuration(path) and not holds_tests and path not in doubted:
            found.add(path)
    return found


def _without(inquiry: Inquiry, attempt: Attempt, paths: set[str], steps: list[Step]) -> Attempt:
    files = {path: old for path, old in attempt.files.items() if path not in paths}
    if files == attempt.files and steps == inquiry.base_steps:
        return attempt
    selection = attempt.selection
    return replace(_attempt_with(inquiry, files, steps, selection), follows_a_rename=True)


def _lacks_a_name(attempt: Attempt) -> bool:
    return any(map(_could_not_find_code, attempt.failures))


def _could_not_find_code(failure: OldFailure) -> bool:
    return re.search(_NO_SUCH_NAME, failure.error.message) is not None
