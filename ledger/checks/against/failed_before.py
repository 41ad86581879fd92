"""Did a check that fails today fail on the base too?"""

from msgspec.structs import replace

from ...base.phrases import listed
from ...core.events import CheckFinished, EarlierFailure, TrialCheck
from ..trials.engine import ALL_TESTS
from ..trials.model import Selection, Step, Trial, ran_other_code
from ..trials.names import executed, function_of, with_result
from ..trials.steps import is_inspection
from .inquiry import Inquiry, doubt_about


def failed_before(inquiry: Inquiry) -> tuple[EarlierFailure, ...]:
    found = []
    for index, step in enumerate(inquiry.all_steps):
        entry = inquiry.state.checks[step.check.id]
        execution = entry.execution
        if entry.current == "fail" and execution:
            builds = [each for each in inquiry.all_steps[:index] if not (each.runs_tests or is_inspection(each))]
            found.append(_answer(inquiry, [*builds, step], execution))
    return tuple(found)


def _answer(inquiry: Inquiry, steps: list[Step], today: CheckFinished) -> EarlierFailure:
    """The last of `steps` is the check that fails."""
    unknown = EarlierFailure(check=today.check, label=steps[-1].label, answer="unknown")
    if inquiry.base.lost:
        return replace(unknown, why=f"{listed(inquiry.base.lost)} cannot be had as it was")
    if not inquiry.change.before:
        return replace(unknown, answer="yes", why="no file differs from the base")
    failing = with_result(today.tests or {}, "failed")
    selection = inquiry.only({inquiry.names.file_of(name) for name in failing})
    trial = inquiry.on_the_base(selection, steps)
    if selection.is_narrowed and not set(failing) <= executed(_last_check(trial, steps).tests):
        selection = ALL_TESTS
        trial = inquiry.on_the_base(selection, steps)
    base = _last_check(trial, steps)
    if base.result in ("unknown", "not_measured"):
        return replace(unknown, why=doubt_about(trial) or base.actual)
    if base.result == "fail" and (doubt := ran_other_code(trial, inquiry.change.before)):
        return replace(unknown, why=doubt)
    if failing:
        return _by_name(inquiry, unknown, failing, base, today)
    if base.result == "pass":
        return replace(unknown, answer="no")
    return _without_names(inquiry, unknown, steps, base, today, selection)


def _last_check(trial: Trial, steps: list[Step]) -> TrialCheck:
    if len(trial.checks) == len(steps):
        return trial.checks[-1]
    return TrialCheck(check=steps[-1].check.id, result="unknown", actual="a build before it fails there")


def _by_name(
    inquiry: Inquiry, unknown: EarlierFailure, failing: list[str], base: TrialCheck, today: CheckFinished
) -> EarlierFailure:
    added = [
        name for name in failing if any(inquiry.names.is_case_of(name, t) for t in inquiry.change.comparison.added)
    ]
    both = [name for name in failing if base.tests.get(name) == "failed" and name not in added]
    ran_there = {function_of(name) for name in executed(base.tests)}
    # A test that the base's run never reached is in neither list.
    new = [name for name in failing if name not in both]
    new = [name for name in new if base.result == "pass" or name in added or function_of(name) in ran_there]
    answer = replace(unknown, tests=tuple(both), new=tuple(new))
    if new:
        return replace(answer, answer="no")
    if len(both) < len(failing):
        return replace(answer, why=f"{listed(name for name in failing if name not in both)} did not run there")
    has_unnamed = bool(today.tally and base.tally and (today.tally.failed or 0) > (base.tally.failed or 0))
    if has_unnamed:
        return replace(answer, why=f"fewer tests fail there ({base.actual}), and not every one is named")
    return replace(answer, answer="yes")


def _without_names(
    inquiry: Inquiry,
    unknown: EarlierFailure,
    steps: list[Step],
    base: TrialCheck,
    today: CheckFinished,
    selection: Selection,
) -> EarlierFailure:
    """It is the same failure only if today's files, in a trial, fail just as the base does."""
    control = _last_check(inquiry.trials.once("on today's files, in a trial", {}, steps, selection), steps)
    if control.actual == today.actual == base.actual and control.error == base.error:
        return replace(unknown, answer="yes", why=f"it fails there in the same way ({base.actual})")
    return replace(unknown, why=f"it fails there too, but in another way ({base.actual})")
