"""Which of the new tests pass without the change?"""

from ...core.events import NewTests
from ..trials.model import ran_other_code
from ..trials.names import path_of, title_of
from .inquiry import Inquiry, doubt_about, results_in
from .old_tests import MOST_NAMED


def new_tests(inquiry: Inquiry) -> NewTests:
    change = inquiry.change
    added = change.comparison.added[:MOST_NAMED]
    if not (added and change.changes_code and inquiry.steps):
        return NewTests(result="not_needed", added=added)
    selection = inquiry.only({path_of(test) for test in added}, {title_of(test) for test in added})
    trial = inquiry.trials.once(f"on the code of {inquiry.base_name}", change.old_code, inquiry.steps, selection)
    results = results_in(trial)
    outcomes = {test: inquiry.names.results_of(test, results) for test in added}
    passing = tuple(test for test in added if outcomes[test] == {"passed"})
    failing = tuple(test for test in added if "failed" in outcomes[test])
    if doubt := doubt_about(trial) or (ran_other_code(trial, change.old_code) if passing else None):
        return NewTests(result="unknown", added=added, why=doubt)
    return NewTests(result="answered", added=added, pass_without_change=passing, fail_without_change=failing)
