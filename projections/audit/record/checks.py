"""Enters the checks that runcard executed in the history. Their results stand as they were decided."""

from runcard.ledger.checks.adhoc import shell_text
from runcard.ledger.core import events as ev
from runcard.ledger.shell.exits import commands_in
from runcard.ledger.testoutput import Report, runner_of
from runcard.ledger.testoutput.tools import ToolSubject, subjects_of

from ...timeline import Moment
from ..model import AuditStep, StepKind, TestOutcome
from .history import History, TestRun, ToolRun, brief

_OUTCOMES: dict[str, TestOutcome] = {"pass": "passed", "fail": "failed"}


class CheckReader:
    def __init__(self, history: History) -> None:
        self.history = history
        self.commands: dict[str, str] = {}
        self.began: dict[int, Moment] = {}

    def read(self, event: ev.Event, seq: int, at: Moment) -> None:
        match event:
            case ev.RunStarted(contract=contract) | ev.ContractAdopted(contract=contract) if contract:
                self.commands |= {check.id: shell_text(check.run) for check in contract.check if check.run}
            case ev.CheckAdded() if event.command:
                self.commands[event.check.id] = shell_text(event.command)
            case ev.CheckStarted():
                self.began[seq] = at
            case ev.CheckFinished():
                self._finished(event, self.began.get(event.started, at), at)

    def _finished(self, event: ev.CheckFinished, began: Moment, ended: Moment) -> None:
        history, text, tally = self.history, self.commands.get(event.check, event.check), event.tally
        parts = [part.argv for part in commands_in(text) or ()]
        runner = next((each for each in map(runner_of, parts) if each and each.runs_tests), None)
        outcome = _OUTCOMES.get(event.result, "unknown")
        subjects: list[ToolSubject] = [subject for argv in parts for subject in subjects_of(argv)]
        is_tests = bool(tally or runner) or text.startswith(history.contract.audit.test_commands)
        if subjects or not is_tests:
            passed = None if outcome == "unknown" else outcome == "passed"
            history.tool_runs.append(ToolRun(began, event.started, text, "", tuple(subjects) or ("checks",), passed))
        if is_tests:
            report = None if tally is None else Report(
                runner=tally.runner, passed=tally.passed, failed=tally.failed, skipped=tally.skipped,
                failures=event.failures or (),
                outcome="empty" if event.result == "not_measured" else "failed" if tally.failed else "passed",
            )  # fmt: skip
            note = (event.actual or event.result) if outcome == "unknown" else None
            run = TestRun(began, ended, event.started, brief(text, 200), history.project.root, outcome, note, report)
            run.selection = runner.selection if runner else ()
            history.test_runs.append(run)
        kind: StepKind = "test" if is_tests else "command"
        history.steps.append(AuditStep(event.started, kind, brief(text, 200), event.actual or event.result))
