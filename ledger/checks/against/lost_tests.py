"""Does every test that ran on the base still run? Code, a plugin or a task file can each stop one."""

import re

from ...core.events import ErrorSeen, Tally
from ...testsource.kinds import is_source
from ..trials.engine import ALL_TESTS
from ..trials.model import Selection, Trial
from ..trials.names import executed, function_of, title_of, with_result
from ..trials.selection import is_test_module
from .inquiry import Inquiry, OldFailure, doubt_about, failures_in, merged, results_in

# A skip that code can bring about, as against one that is written into the test.
_CONDITIONAL_SKIP = (
    r"(?i)skip_?if|skipUnless|importorskip|runIf|assume\w*\(|(?<!test|..it|ribe)\.skip\w*\(|skip: |xfail"
)


def lost_tests(inquiry: Inquiry, old: Trial, follows_a_rename: bool) -> tuple[list[OldFailure], str | None]:
    """The tests that no longer run, or else why that is not known. `old` is the trial of the old tests, if any."""
    with_old_tests = results_in(old)
    selection = ALL_TESTS if follows_a_rename else _tests_in_doubt(inquiry, with_old_tests)
    if selection is None:
        return [], None
    base = inquiry.on_the_base(selection)
    if selection.is_narrowed and inquiry.may_have_stopped_early(base):
        selection = ALL_TESTS
        base = inquiry.on_the_base(selection)
    if doubt := doubt_about(base):
        return [], f"which tests ran on {inquiry.base_name} is not known: {doubt}"
    if not with_result(results_in(base), "passed"):
        return _without_names(inquiry, base), None
    if not _missing(inquiry, base, merged([inquiry.today, with_old_tests])):
        return [], None
    control = inquiry.on_todays_files(selection)
    if doubt := doubt_about(control):
        return [], doubt
    now = merged([inquiry.today, with_old_tests, results_in(control)])
    missing = _missing(inquiry, base, now)
    if missing and (failed := failures_in(control)):
        return [], f"today's files do not pass in a trial ({failed[0].error.message.splitlines()[0]})"
    failures = []
    for check in base.checks:
        for name in missing & check.tests.keys():
            fate = (
                "is now skipped" if "skipped" in (now.get(name), now.get(name.partition("::")[0])) else "no longer runs"
            )
            failures.append(OldFailure(check.check, name, ErrorSeen(f"It ran on {inquiry.base_name}, and {fate}")))
    return sorted(failures, key=lambda failure: failure.test or ""), None


def _tests_in_doubt(inquiry: Inquiry, with_old_tests: dict[str, str]) -> Selection | None:
    """What to run on the base. None if today's results already show that no test was lost."""
    change, names = inquiry.change, inquiry.names
    if not any(step.runs_tests for step in inquiry.base_steps) and not change.choosers:
        return None
    results = merged([inquiry.today, with_old_tests])
    files: set[str | None] = set()
    if change.choosers or change.local_set_up:
        files_that_ran = {names.file_of(name) for name in executed(results)}
        has_deselected = any(tally.deselected for tally in _tallies(inquiry))
        if has_deselected or not inquiry.names_every_test or None in files_that_ran:
            return ALL_TESTS
        files |= _old_modules(inquiry) - files_that_ran
    if change.old_code or change.local_set_up:
        skipped = [name for name in with_result(results, "skipped") if not _is_new(inquiry, name)]
        with_a_skip = _files_that_may_skip(inquiry, skipped)
        files |= with_a_skip & _old_modules(inquiry)
        are_all_named = bool(skipped) and all("::" in name for name in skipped)
        if are_all_named and files == with_a_skip and not change.choosers:
            return inquiry.only(files, {title_of(name) for name in skipped})
    if not files:
        return None
    return inquiry.only(files)


def _tallies(inquiry: Inquiry) -> list[Tally]:
    executions = [inquiry.state.checks[step.check.id].execution for step in inquiry.steps]
    return [each.tally for each in executions if each and each.tally]


def _old_modules(inquiry: Inquiry) -> set[str]:
    """The test files that the base has too."""
    change = inquiry.change
    new = {path for path, old in change.before.items() if old is None}
    return set(filter(is_test_module, change.tests)) - new


def _is_new(inquiry: Inquiry, name: str) -> bool:
    return any(inquiry.names.is_case_of(name, test) for test in inquiry.change.comparison.added)


def _files_that_may_skip(inquiry: Inquiry, skipped: list[str]) -> set[str | None]:
    """Those of the skipped tests. Where the runner does not say, every file that can skip a test as it runs."""
    files = {inquiry.names.file_of(name) for name in skipped}
    has_unnamed_skips = not inquiry.names_every_test and any(tally.skipped for tally in _tallies(inquiry))
    if has_unnamed_skips or None in files:
        for path in _old_modules(inquiry):
            if re.search(_CONDITIONAL_SKIP, inquiry.change.tests[path]):
                files.add(path)
    return files


def _missing(inquiry: Inquiry, base: Trial, now: dict[str, str]) -> set[str]:
    still_run = {function_of(name) for name in executed(now)}
    moved = [fate for fate in inquiry.change.comparison.fates if fate.now and fate.now != fate.test]
    found = set()
    for name in executed(results_in(base)):
        if now.get(name) == "skipped":
            found.add(name)
        elif function_of(name) in still_run:
            continue  # Its cases may be made from the code.
        elif any(inquiry.names.is_case_of(name, fate.test) and _has_run(inquiry, fate.now, now) for fate in moved):
            continue
        elif _is_written_in_a_test(inquiry, name) and not _runs_elsewhere(inquiry, name, still_run):
            found.add(name)
    return found


def _has_run(inquiry: Inquiry, test: str | None, results: dict[str, str]) -> bool:
    return bool(test and inquiry.names.results_of(test, results) - {"skipped"})


def _is_written_in_a_test(inquiry: Inquiry, name: str) -> bool:
    """A doctest, or a test whose title is made from the code, goes when that code does."""
    title = title_of(name)
    is_inline = "::" in name and " - " not in name and inquiry.names.file_of(name) is None  # As Rust's are.
    return is_inline or any(title in text for text in inquiry.change.tests.values())


def _runs_elsewhere(inquiry: Inquiry, name: str, still_run: set[str]) -> bool:
    """A name that begins with a package or a crate changes when that is renamed."""
    prefix, _, rest = function_of(name).partition("::")
    if not rest or inquiry.names.file_of(name) or any(other.startswith(f"{prefix}::") for other in still_run):
        return False
    is_renamed = any(path.endswith(("go.mod", "Cargo.toml")) for path in inquiry.change.old_code)
    return is_renamed and any(other.partition("::")[2] == rest for other in still_run)


def _without_names(inquiry: Inquiry, base: Trial) -> list[OldFailure]:
    """Nothing can be compared by name. So the files that may choose the tests are put back, to see if a test fails."""
    change = inquiry.change
    choosers = {path: change.old_code[path] for path in change.choosers if not is_source(path)}
    if not choosers or not any(check.tally for check in base.checks):
        return []
    trial = inquiry.trials.once(
        f"with the set-up of {inquiry.base_name}", change.old_tests | choosers, inquiry.base_steps
    )
    has_failing_test = any(check.tally and check.tally.failed for check in trial.checks)
    if not has_failing_test or failures_in(inquiry.on_todays_files(ALL_TESTS)):
        return []
    return failures_in(trial)
