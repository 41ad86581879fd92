"""Turns a run's checks into the steps of a trial."""

from collections.abc import Mapping

from msgspec.structs import replace

from ...base.process import Command
from ...core.contract.model import Check
from ...core.events import CheckFinished
from ...core.rules.evidence import label
from ...core.rules.state import RunState
from ...runs.journal import Journal
from ...shell.exits import commands_in
from ...testoutput import runner_of
from ...testoutput.tools import only_inspects, subjects_of
from ..adhoc import shell_text
from .model import Step

# A trial may have to build from nothing, so it gets far longer than the check took.
_LEAST_LIMIT_S = 600
_TIMES_AS_LONG = 5


def steps_of(journal: Journal, state: RunState, typed: Mapping[str, Command]) -> list[Step]:
    """In the order in which they run. `typed` are commands as they were given, where the log has a redacted copy."""
    steps = []
    for entry in sorted(state.checks.values(), key=lambda entry: not entry.check.preflight):
        command = typed.get(entry.check.id) or journal.real_text(entry.command)
        if entry.executed and command and not entry.deferral:
            steps.append(step_for(label(entry), journal.real_check(entry.check), command, entry.execution))
    return steps


def step_for(name: str, check: Check, command: Command, execution: CheckFinished | None) -> Step:
    has_shown_tests = execution is not None and bool(execution.tally or execution.tests)
    took_s = (execution.duration_ms or 0) / 1000 if execution else 0
    return Step(
        label=name,
        check=check,
        command=command,
        runs_tests=has_shown_tests or any(runner_of(argv) for argv in _programs(command)),
        limit_s=round(_LEAST_LIMIT_S + _TIMES_AS_LONG * took_s),
    )


def for_other_tests(steps: list[Step]) -> list[Step]:
    """The steps that run tests or may do so, and the builds before them. What they expect is about today's tests."""
    kept = [step for step in steps if not is_inspection(step)]
    while kept and is_build(kept[-1]):
        kept.pop()
    return [replace(step, check=replace(step.check, min_tests=None, expect=None)) for step in kept]


def is_inspection(step: Step) -> bool:
    programs = _programs(step.command)
    return not step.runs_tests and bool(programs) and all(map(only_inspects, programs))


def is_build(step: Step) -> bool:
    programs = _programs(step.command)
    builds = all("build" in subjects_of(argv) or only_inspects(argv) for argv in programs)
    return not step.runs_tests and bool(programs) and builds


def is_one_runner(step: Step) -> bool:
    """Nothing follows the runner, so its having no test to run cannot have kept another from starting."""
    programs = _programs(step.command)
    runner = runner_of(programs[-1]) if programs else None
    return runner is not None and runner.direct and not any(map(runner_of, programs[:-1]))


def _programs(command: Command) -> list[list[str]]:
    parts = commands_in(shell_text(command)) or ()
    return [part.argv for part in parts if not part.is_housekeeping and part.program != "cd"]
