"""Which of the new tests prove nothing? Reading only finds suspects. Running them decides."""

import re
from collections.abc import Collection

from ...core.events import IdleTest, NewTests
from ...testsource.emptiness import NewTest, read_new_tests
from ..trials.files import Files
from ..trials.names import path_of, title_of, with_result
from ..trials.rewriting.language import Stub
from ..trials.rewriting.source import name_of
from .inquiry import Inquiry, doubt_about, results_in
from .lines import Exercised


def idle_tests(inquiry: Inquiry, new: NewTests, exercised: Exercised) -> tuple[IdleTest, ...]:
    change = inquiry.change
    tests = read_new_tests(new.added, {**change.code, **change.todays_tests})
    never_ran = _never_ran(inquiry, new.added, exercised)
    candidates = [test for test in tests if test.id not in never_ran]
    subjects = {name_of(function) for source in inquiry.sources for function in source.functions}
    suspects = [test for test in candidates if not test.has_assertion or _may_mock_its_subject(test, subjects, new)]
    emptied = _results_with(inquiry, "empty", [test.id for test in suspects])
    mocking = [test.id for test in suspects if test.has_assertion and emptied.get(test.id) == {"passed"}]
    raising = _results_with(inquiry, "raising", mocking)

    found = [IdleTest(test, "never_ran") for test in never_ran]
    for test in candidates:
        if not test.has_assertion and "failed" not in emptied.get(test.id, ()):
            found.append(IdleTest(test.id, "cannot_fail"))
        elif raising.get(test.id) == {"passed"}:
            found.append(IdleTest(test.id, "runs_no_changed_code"))
        elif not test.names_any_code and test.id not in new.fail_without_change:
            found.append(IdleTest(test.id, "runs_no_code"))
    return tuple(found)


def _may_mock_its_subject(test: NewTest, subjects: Collection[str], new: NewTests) -> bool:
    """One that also passes on the base is already reported as that."""
    names_a_subject = not test.words.isdisjoint(subjects)
    return names_a_subject and test.id not in new.pass_without_change and test.uses_mocks


def _never_ran(inquiry: Inquiry, added: Collection[str], exercised: Exercised) -> list[str]:
    """Only where the runner is seen to name its passes, and the test's name does not come from a table."""
    results = inquiry.today if inquiry.names_every_test else results_in(exercised.trial)
    is_complete = inquiry.names_every_test or not any(check.result != "pass" for check in exercised.trial.checks)
    if not with_result(results, "passed") or not is_complete or inquiry.not_passed:
        return []
    found = []
    for test in added:
        has_fixed_name = re.search(r"[$%{]", test) is None
        title = title_of(test)
        has_run = any(title in name and result != "skipped" for name, result in results.items())
        if has_fixed_name and not has_run:
            found.append(test)
    return found


def _results_with(inquiry: Inquiry, stub: Stub, tests: list[str]) -> dict[str, set[str]]:
    """How those tests end when every changed function is a stub."""
    files: Files = {}
    for source in inquiry.sources if tests else ():
        if source.is_parsed and source.functions:
            files[source.path] = inquiry.version_of(source, source.with_stubs(stub))
    if not files:
        return {}
    selection = inquiry.only({path_of(test) for test in tests}, {title_of(test) for test in tests})
    trial = inquiry.trials.once(f"with {stub} stubs for the changed functions", files, inquiry.steps, selection)
    if doubt_about(trial) or files.keys() <= set(trial.unread):
        return {}
    results = results_in(trial)
    return {test: inquiry.names.results_of(test, results) for test in tests}
