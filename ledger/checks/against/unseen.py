"""A trial in which nothing failed speaks only for the tests that it was seen to run."""

from ...base.phrases import listed
from ...testsource.kinds import is_source
from ..trials.files import Files
from ..trials.model import Selection, Trial
from ..trials.names import executed, function_of, path_of, with_result
from ..trials.selection import is_test_module
from .inquiry import Inquiry, doubt_about, results_in


def why_not_vouched_for(inquiry: Inquiry, files: Files, trial: Trial, selection: Selection) -> str | None:
    if stale := _run_from_elsewhere(inquiry, trial):
        remedy = "add the command that builds or installs the tests as a check before them"
        return f"the checks ran a built or installed copy of {listed(stale)}, and not the base's version; {remedy}"
    if missing := _run_only_in_the_project(inquiry, trial, selection):
        control = inquiry.on_todays_files(selection)
        in_control = {function_of(name) for name in executed(results_in(control))}
        if absent := [name for name in missing if function_of(name) not in in_control]:
            return doubt_about(control) or f"{listed(absent)} runs in the project, but not in a trial"
    return None


def _run_from_elsewhere(inquiry: Inquiry, trial: Trial) -> list[str]:
    """Old test files that nothing read, although their tests ran or may have."""
    results = results_in(trial)
    unread = [path for path in trial.unread if is_source(path)]
    built = inquiry.trials.products_of(unread)
    is_nameless = any(check.tally and check.result == "pass" and not check.tests for check in trial.checks)
    found = []
    for path in unread:
        tests = [fate.test for fate in inquiry.change.comparison.fates if path_of(fate.test) == path]
        have_run = bool(tests) and all(inquiry.names.results_of(test, results) for test in tests)
        if have_run or path in built or (is_nameless and is_test_module(path)):
            found.append(path)
    return found


def _run_only_in_the_project(inquiry: Inquiry, trial: Trial, selection: Selection) -> list[str]:
    """Old tests that passed in the project, and that the trial skipped or never reached."""
    results, names, comparison = results_in(trial), inquiry.names, inquiry.change.comparison
    skipped = with_result(results, "skipped")
    if not inquiry.names_every_test:
        executions = [inquiry.state.checks[step.check.id].execution for step in inquiry.steps if step.runs_tests]
        skips_none = all(each and each.tally and each.tally.skipped == 0 for each in executions)
        return skipped if executions and skips_none else []
    ran = {function_of(name) for name in executed(results)}
    renamed = [fate.now for fate in comparison.fates if fate.now and fate.now != fate.test]
    edited = [fate.test for fate in comparison.fates if fate.is_edited]
    found = []
    for name in with_result(inquiry.today, "passed"):
        is_settled = function_of(name) in ran or names.file_of(name) in selection.left_out
        if is_settled and results.get(name) != "skipped":
            continue
        if any(names.is_case_of(name, test) for test in (*comparison.added, *renamed)):
            continue
        is_in_an_old_file = names.file_of(name) in inquiry.change.tests
        if results.get(name) == "skipped" or is_in_an_old_file or any(names.is_case_of(name, test) for test in edited):
            found.append(name)
    return found


def unchecked_tests(inquiry: Inquiry, trial: Trial) -> list[str]:
    """The edited and removed tests whose old version was not seen to run, and the test files that were never read."""
    results = results_in(trial)
    has_names = bool(results) or not any(check.result == "pass" for check in trial.checks)
    found = []
    for fate in inquiry.change.comparison.fates:
        if not fate.is_edited:
            continue
        outcomes = inquiry.names.results_of(fate.test, results)
        if fate.now and fate.now != fate.test:  # After a rename it ran under its new name.
            outcomes |= inquiry.names.results_of(fate.now, results)
        has_fixed_title = not any(mark in fate.test for mark in "$%")
        is_missing = "passed" not in outcomes and has_names and has_fixed_title
        if is_missing or path_of(fate.test) in trial.unread:
            found.append(fate.test)
    named = {path_of(test) for test in found}
    return found + [path for path in trial.unread if path not in named and is_test_module(path)]
