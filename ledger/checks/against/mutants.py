"""Does some test notice when a changed statement is broken?"""

import posixpath
import re
import time
from itertools import zip_longest

from msgspec.structs import replace

from ...core.events import MutantTried
from ..trials.engine import ALL_TESTS
from ..trials.model import Selection, Step, Trial
from ..trials.names import title_of
from ..trials.rewriting.mutants import Mutant, mutant_of
from ..trials.selection import is_test_module
from .inquiry import Inquiry, failures_in
from .lines import Reached
from .mutation import Mutation

_LEAST_BUDGET_S = 60
_BUDGET_IN_RUNS = 2  # Of the checks.
# A mutant has hung once it takes this much longer than the checks did. It may have to be compiled first.
_SPARE_S = 20
_HUNG_AFTER_RUNS = 3
_MOST_NAMES = 50


def tried_mutants(
    inquiry: Inquiry, reached: tuple[Reached, ...], mutation: Mutation
) -> tuple[tuple[MutantTried, ...], int]:
    """Those that gave an answer, and how many did not or were not reached in time. A repeat goes on from there."""
    candidates = _in_turn_by_file(reached)
    budget_s = mutation.budget_s or max(_LEAST_BUDGET_S, _BUDGET_IN_RUNS * inquiry.seconds)
    deadline = time.monotonic() + budget_s
    steps = [_with_short_limit(inquiry, step) for step in inquiry.steps]
    tried = []
    unbuilt = 0
    for number, (place, mutant) in enumerate(candidates, 1):
        if time.monotonic() > deadline:
            break
        if mutation.on_progress:
            mutation.on_progress(number, len(candidates))
        trial = _run(inquiry, place, mutant, steps)
        if any(check.did_not_build for check in trial.checks):
            unbuilt += 1
        elif (noticed := _was_noticed(trial, place)) is not None:
            line = place.statement.line
            tried.append(MutantTried(path=place.source.path, line=line, change=mutant.change, noticed=noticed))
    tried.sort(key=lambda each: (each.path, each.line))
    return tuple(tried), len(candidates) - len(tried) - unbuilt


def _in_turn_by_file(reached: tuple[Reached, ...]) -> list[tuple[Reached, Mutant]]:
    """So that a short budget is not all spent on the first file."""
    by_file: dict[str, list[tuple[Reached, Mutant]]] = {}
    for place in reached:
        if mutant := mutant_of(place.source, place.statement):
            by_file.setdefault(place.source.path, []).append((place, mutant))
    return [each for turn in zip_longest(*by_file.values()) for each in turn if each]


def _with_short_limit(inquiry: Inquiry, step: Step) -> Step:
    limit_s = _SPARE_S + _HUNG_AFTER_RUNS * inquiry.seconds
    return replace(step, limit_s=round(limit_s), check=replace(step.check, timeout_s=None))


def _run(inquiry: Inquiry, place: Reached, mutant: Mutant, steps: list[Step]) -> Trial:
    source = place.source
    files = {source.path: inquiry.version_of(source, source.spliced([mutant.splice]))}
    purpose = f"with a break at {source.path}:{place.statement.line}"
    selection = _tests_that_reach(inquiry, place.by)
    trial = inquiry.trials.once(purpose, dict(files), steps, replace(selection, until_a_failure=True))
    if selection.is_narrowed and _was_noticed(trial, place) is None and not trial.doubt:
        return inquiry.trials.once(purpose, dict(files), steps, replace(ALL_TESTS, until_a_failure=True))
    return trial


def _tests_that_reach(inquiry: Inquiry, marks: tuple[str, ...]) -> Selection:
    """All the tests, if one of the marks names none."""
    files: set[str | None] = set()
    names: set[str | None] = set()
    for mark in marks:
        test, _, phase = mark.rpartition(" (")
        if mark.endswith("/"):  # A Go package.
            folder = posixpath.normpath(mark)
            tests = [path for path in inquiry.change.todays_tests if (posixpath.dirname(path) or ".") == folder]
            files.update([path for path in tests if is_test_module(path)] or [None])
            names.add(None)
        elif phase == "call)":  # pytest. What a fixture makes may serve any test.
            files.add(inquiry.names.file_of(test))
            names.add(title_of(test))
        else:
            files.add(None if test else inquiry.names.file_of(mark))
            names.add(None)
    if None in names or len(names) > _MOST_NAMES:
        return inquiry.only(files)
    return inquiry.only(files, {name for name in names if name})


def _was_noticed(trial: Trial, place: Reached) -> bool | None:
    """None if the trial shows neither."""
    if trial.doubt or place.source.path in trial.unread:
        return None
    if any(re.match("timed out|ended by", check.actual) for check in trial.checks):
        return True
    failed = {failure.check for failure in failures_in(trial)}
    for check in trial.checks:
        ran_no_test = check.tally is not None and not (check.tally.passed or check.tally.failed or check.tests)
        if check.check in failed and not ran_no_test:
            return True
    has_passed = [check.result == "pass" or check.below_coverage for check in trial.checks]
    return False if has_passed and all(has_passed) else None
