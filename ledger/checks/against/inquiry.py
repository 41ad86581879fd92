"""What the questions of one comparison share: the change, today's results, and the trials that they all ask for."""

from collections.abc import Collection, Iterable
from functools import cached_property

from msgspec import Struct

from ...core.contract.model import Contract
from ...core.events import ErrorSeen, TrialCheck
from ...core.rules.state import RunState
from ..trials.base import BaseFiles
from ..trials.change import ProjectChange
from ..trials.engine import ALL_TESTS, Trials
from ..trials.files import Version
from ..trials.model import Selection, Step, Trial
from ..trials.names import NameIndex, innermost_failures
from ..trials.rewriting.source import ChangedSource, can_rewrite
from ..trials.selection import is_test_module, only_files
from ..trials.steps import for_other_tests, is_one_runner, step_for


class OldFailure(Struct, frozen=True):
    check: str
    test: str | None  # None where the check failed without naming a test.
    error: ErrorSeen


class Inquiry:
    def __init__(
        self, state: RunState, steps: list[Step], base: BaseFiles, change: ProjectChange, trials: Trials, base_name: str
    ) -> None:
        self.state = state
        self.all_steps = steps
        self.base = base
        self.base_name = base_name
        self.change = change
        self.trials = trials
        testing = for_other_tests(steps)
        self.steps = [step for step in testing if state.checks[step.check.id].current == "pass"]
        self.not_passed = [step for step in testing if step not in self.steps]

    @cached_property
    def base_steps(self) -> list[Step]:
        """`steps`, but as the base's runcard.toml has them, and with those that only it has."""
        own = []
        for check in (self.base.contract or Contract()).check:
            entry = self.state.checks.get(check.id)
            if not check.run or (entry and entry.current != "pass"):
                continue
            execution = entry.execution if entry and entry.check.run == check.run else None
            own.append(step_for(check.id, check, check.run, execution))
        replaced = {step.check.id for step in own}
        kept = [step for step in self.steps if step.check.id not in replaced]
        return for_other_tests([*own, *kept])

    @property
    def changes_the_checks(self) -> bool:
        today = [(step.check.cwd, step.command) for step in self.steps]
        return any((step.check.cwd, step.command) not in today for step in self.base_steps)

    @cached_property
    def today(self) -> dict[str, str]:
        """Each test's result in the project itself, as far as the runners named them."""
        executions = (self.state.checks[step.check.id].execution for step in self.steps)
        return merged(execution.tests or {} for execution in executions if execution)

    @cached_property
    def names_every_test(self) -> bool:
        """Whether `today` is complete. Go and jest, for example, name only what fails."""
        testing = [self.state.checks[step.check.id].execution for step in self.steps if step.runs_tests]
        return bool(testing) and all(each and "passed" in (each.tests or {}).values() for each in testing)

    @cached_property
    def names(self) -> NameIndex:
        paths = {*self.change.tests, *self.change.before}
        return NameIndex(paths, {step.check.cwd for step in self.all_steps})

    @cached_property
    def seconds(self) -> float:
        """How long `steps` took in the project."""
        executions = [self.state.checks[step.check.id].execution for step in self.steps]
        return sum(each.duration_ms or 0 for each in executions if each) / 1000

    @cached_property
    def sources(self) -> list[ChangedSource]:
        """The changed code that can be rewritten."""
        sources = []
        for path in filter(can_rewrite, self.change.changed_code):
            today = self.change.today[path]
            assert today is not None
            sources.append(ChangedSource(path, self.change.earlier_text_of(path), today.data))
        return sources

    def version_of(self, source: ChangedSource, rewritten: bytes) -> Version:
        today = self.change.today[source.path]
        assert today is not None
        return Version(today.kind, rewritten)

    def only(self, paths: Collection[str | None], names: Collection[str] = ()) -> Selection:
        """Those test files, or all tests if one of the paths is something else or is not known."""
        files = [path for path in paths if path and (is_test_module(path) or path.endswith(".rs"))]
        if not files or len(files) < len(paths):
            return ALL_TESTS
        return only_files(files, self.change.tests, self.change.set_up, names)

    def on_todays_files(self, selection: Selection) -> Trial:
        """The control. What goes wrong here too is the trial's doing, and not the change's."""
        return self.trials.once("on today's files, in a trial", {}, self.steps, selection)

    def on_the_base(self, selection: Selection, steps: list[Step] | None = None) -> Trial:
        files = self.change.before | dict.fromkeys(self.change.local_set_up)
        return self.trials.once(f"on {self.base_name}", files, steps or self.base_steps, selection)

    def may_have_stopped_early(self, trial: Trial) -> bool:
        """A runner that was left with no test may exit with an error, and so keep the rest of a script from running."""
        simple = {step.check.id for step in (*self.steps, *self.base_steps) if is_one_runner(step)}
        return any(check.result != "pass" and check.check not in simple for check in trial.checks)


def merged(several: Iterable[dict[str, str]]) -> dict[str, str]:
    """A test that several checks name has failed if any says so, and otherwise has passed if any says so."""
    results: dict[str, str] = {}
    for each in several:
        for name, result in each.items():
            if result == "failed" or results.get(name, "skipped") == "skipped":
                results[name] = result
    return results


def results_in(trial: Trial) -> dict[str, str]:
    return merged(check.tests for check in trial.checks)


def doubt_about(trial: Trial) -> str | None:
    undecided = [f"{check.check}: {check.actual}" for check in trial.checks if check.result == "unknown"]
    return trial.doubt or "; ".join(undecided) or None


def failures_in(trial: Trial) -> list[OldFailure]:
    return [failure for check in trial.checks if check.result == "fail" for failure in _failures_of(check)]


def _failures_of(check: TrialCheck) -> list[OldFailure]:
    general = check.error or ErrorSeen(check.actual)
    innermost = innermost_failures(check.tests)
    if not innermost:
        is_only_coverage = check.below_coverage and not (check.tally and check.tally.failed)
        if is_only_coverage:
            return []
        return [OldFailure(check.check, None, general)]
    if len(innermost) > 1 and check.errors:  # The first error in the output is then some other test's.
        general = ErrorSeen("Its runner shows no error for it")
    return [OldFailure(check.check, name, check.errors.get(name, general)) for name in innermost]
