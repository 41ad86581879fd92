"""From what a person asks to a recorded bisection: which check, which tests, and from when."""

from collections.abc import Callable
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from ...base.errors import BadInput
from ...base.phrases import nearest
from ...base.process import Command
from ...core.changes import what_changed
from ...core.events import RUNTIME, BisectFinished, CheckFinished
from ...core.rules.evidence import label
from ...core.rules.state import RunState
from ...runs.journal import Journal
from ...store.key import Key
from ...workspace.scan import Scan
from .. import adhoc
from ..trials.base import BaseFiles
from ..trials.change import ProjectChange
from ..trials.engine import Trials
from ..trials.model import Step
from ..trials.names import innermost_failures, with_result
from ..trials.steps import is_build, step_for, steps_of
from .bisection import Bisection
from .failure import Failure
from .moments import Moment, files_of, place_of, recorded_moments, starting_at

_MOST_EARLIER_RESULTS = 500


class Request(Struct, frozen=True, kw_only=True):
    check: str | None = None
    command: Command | None = None
    cwd: str = "."  # Of the command, from the workspace's root.
    good: str | None = None
    test: str | None = None  # Part of the name of the tests to trace.
    on_start: Callable[[str], object] | None = None


def bisect(journal: Journal, request: Request) -> int:
    """Returns the seq of the event that has the result."""
    workspace = journal.workspace
    scan = journal.scan_for_deciding()
    if workspace is None or scan is None:
        raise BadInput("That run has no workspace here, so no files were kept. Run `bisect` in the project.")
    state = journal.snapshot()
    moments = recorded_moments(journal.log, workspace, scan.seq)
    if not moments:
        raise BadInput("No file has been seen in this workspace, so there is nothing to bisect.")
    steps = steps_of(journal, state, {})
    for step in _suspects(state, journal.log.key, steps, request):
        finished = _bisect_step(journal, scan, moments, [*_builds_before(step, steps), step], request)
        if finished.outcome != "passes":
            break
    return journal.record([replace(finished, label=step.label)], RUNTIME)[0]


def _suspects(state: RunState, key: Key, steps: list[Step], request: Request) -> list[Step]:
    """The checks that may be failing, with those that are known to first."""
    if request.command is not None:
        command = adhoc.normal_form(request.command, "bisect")
        check = adhoc.check_for(state, key, command, {"cwd": request.cwd})
        known = [step for step in steps if step.check.id == check.id]
        if known:
            return [replace(known[0], command=command)]
        return [step_for(adhoc.shell_text(command), check, command, None)]
    if request.check is not None:
        name = adhoc.named(state, request.check)
        if chosen := [step for step in steps if step.check.id == name]:
            return chosen
        names = [label(entry) for entry in state.checks.values() if entry.executed]
        remedy = f"To trace a command: runcard bisect -- {request.check}"
        cause = f"There is no check '{request.check}' that runs a command."
        raise BadInput(f"{cause} {nearest(request.check, names)} {remedy}")
    if not steps:
        raise BadInput("There is no check to trace. Name the command that fails, as in `runcard bisect -- pytest -q`.")
    unpassed = [step for step in steps if state.checks[step.check.id].current != "pass"]
    if not unpassed:
        raise BadInput("Every check passes on these files, so there is no failure to trace.")
    return sorted(unpassed, key=lambda step: state.checks[step.check.id].result != "fail")


def _builds_before(suspect: Step, steps: list[Step]) -> list[Step]:
    earlier = takewhile(lambda step: step.check.id != suspect.check.id, steps)
    return [step for step in earlier if is_build(step)]


def _bisect_step(
    journal: Journal, scan: Scan, moments: list[Moment], steps: list[Step], request: Request
) -> BisectFinished:
    workspace, check = journal.workspace, steps[-1].check.id
    assert workspace is not None
    state = journal.snapshot()
    entry = state.checks.get(check)
    today = entry.execution if entry and entry.current == "fail" else None
    trials = Trials(journal, scan, "", request.on_start)
    files = ProjectChange(journal.root, scan, BaseFiles({}, {}), steps, [state.contract.test_files])
    failure = Failure(trials, steps, files)

    tests = innermost_failures(today.tests or {}) if today else []
    if request.test:
        tests = _matching(request.test, tests or sorted(failure.find_todays().failing))
    why_it_passed = None
    if request.good:
        moments = starting_at(moments, workspace, request.good)
        why_it_passed = "Give an earlier moment or revision with --good."
    elif last_pass := _last_pass(journal, check, tests):
        moments = moments[max(place_of(moments, last_pass.started), 0) :]
        why_it_passed = _what_else_changed(journal, scan, last_pass, today)

    artifacts = scan.snapshot.artifacts()
    bisection = Bisection(failure, moments, lambda moment: files_of(journal.log, workspace, moment, artifacts))
    finished = bisection.run(check, tests, why_it_passed)
    if finished.outcome == "passes" and today:
        return replace(finished, outcome="flaky", why="it failed on today's files, and then passed on them in a trial")
    return finished


def _matching(part: str, failing: list[str]) -> list[str]:
    if found := [test for test in failing if part in test]:
        return found
    raise BadInput(f"No failing test has '{part}' in its name. `runcard check` lists those that fail.")


def _last_pass(journal: Journal, check: str, tests: list[str]) -> CheckFinished | None:
    """The last execution in this workspace in which the check passed, or one of those tests did."""
    results = journal.log.by_kind("check.finished", workspace=journal.opening.workspace, body={"check": check})
    for (seq,) in results.rows("seq", latest_first=True, limit=_MOST_EARLIER_RESULTS):
        record = journal.log.get(seq)
        if record and isinstance(record.event, CheckFinished):
            passed = with_result(record.event.tests or {}, "passed")
            if record.event.result == "pass" or not set(tests).isdisjoint(passed):
                return record.event
    return None


def _what_else_changed(journal: Journal, scan: Scan, last_pass: CheckFinished, today: CheckFinished | None) -> str:
    inputs = journal.inputs(scan)
    changes = {change.path: change for digest in last_pass.inputs for change in inputs.changes_to(digest)}
    if changes:
        return f"Since it passed, {what_changed(list(changes.values()))}."
    if today and today.steering != last_pass.steering:
        return "Since it passed, PATH or a variable that steers the runner has changed."
    return "No input that runcard records has changed, so look at the clock, a server or the network."
