"""Enters what a shell call did in the history: its test runs, writes, doubts and published words."""

from __future__ import annotations

import re

from runcard.ledger.core.contract.model import AuditSettings
from runcard.ledger.shell.syntax import UNKNOWN
from runcard.ledger.testoutput import read_output

from ..timeline import Call, Moment
from .history import Doubt, History, Search, Statement, Testing, brief
from .places import is_temporary, resolve
from .results import Result, results_of
from .shell.effects import FAILED, Effect, Executed, Looked, MayTest, Published, TreeMoved, Unseen, Wrote
from .shell.flow import read_call
from .shell.scene import Scene
from .tree import WorkingTree

_NUMBERED_LINE = re.compile(r"^ *\d+[\t→]", re.MULTILINE)


class CommandReader:
    def __init__(self, history: History, tree: WorkingTree, settings: AuditSettings) -> None:
        self.history = history
        self.tree = tree
        self.settings = settings
        self.logs: dict[str, tuple[Testing, MayTest]] = {}  # Test runs whose output went to a file.
        self.beside_tests: dict[str, list[tuple[Moment, Effect]]] = {}  # What else each call that ran tests did.

    def read(self, call: Call, cwd: str) -> list[Testing]:
        """Returns the call's test runs."""
        if call.action.command is None:
            return self._without_text(call, cwd)
        scene = Scene(call.output or "", self.history.project, self.tree.texts, self.settings)
        status = FAILED if call.exit_code is None and call.status == "error" else call.exit_code
        effects = read_call(call.action.command, cwd, status, scene)
        results, place = results_of(call, effects), call.began[0]
        if results:
            others = [((place, index), effect) for index, effect in enumerate(effects) if index not in results]
            self.beside_tests[call.action.call] = others
        tests = []
        for index, effect in enumerate(effects):
            if index in results and isinstance(effect, MayTest):
                tests.append(self._tested(effect, results[index], call, (place, index)))
            else:
                self._effect(effect, call, cwd, (place, index))
        return tests

    def _without_text(self, call: Call, cwd: str) -> list[Testing]:
        """Even where a scan shows what it changed, it may have been a failing test run. Its output can show that."""
        message = f"the command at #{call.seq} is not in the record"
        self.history.doubts.append(Doubt(call.began, call.began, call.seq, message, missing="command"))
        report = read_output(call.output) if call.output else None
        if report is None:
            return []
        failed = report.outcome == "failed"
        testing = Testing(
            began=call.began,
            ended=call.ended,
            seq=call.seq,
            command=call.action.tool,
            cwd=cwd,
            outcome="failed" if failed else "unknown",
            note=None if failed else "its command is not in the record",
            report=report,
        )
        self.history.testings.append(testing)
        return [testing]

    def _tested(self, test: MayTest, result: Result, call: Call, at: Moment) -> Testing:
        command = test.command
        testing = Testing(
            began=at,
            ended=call.ended,
            seq=call.seq,
            command=brief(str(command), 200),
            cwd=command.cwd,
            outcome=result.outcome,
            note=result.note,
            report=result.report,
            selection=test.invocation.selection if test.invocation else (),
            script=test.script or self._file_outside(test),
        )
        if command.stdout_to and result.report is None:
            self.logs[command.stdout_to] = testing, test
        self.history.testings.append(testing)
        return testing

    def _file_outside(self, test: MayTest) -> str | None:
        """The one file that a runner was given, if it is not the project's, as in `pytest /tmp/test_repro.py`."""
        selection = test.invocation.selection if test.invocation else ()
        if not selection or not selection[0].startswith("/") or (selection[1:] and not selection[1].startswith("-")):
            return None
        path = resolve(selection[0].partition("::")[0], "/")
        return path if is_temporary(path) and self.history.project.relative(path) is None else None

    def _effect(self, effect: Effect, call: Call, cwd: str, at: Moment) -> None:
        match effect:
            case Looked():
                self.looked(effect, call, cwd, at)
            case Wrote():
                self._wrote(effect, call, at)
            case (Unseen() as unseen) | MayTest(otherwise=Unseen() as unseen):
                place = None if unseen.cwd.startswith(UNKNOWN) else unseen.cwd
                self.history.doubt(call, at, f"`{brief(unseen.subject)}` at #{call.seq} {unseen.why}", place)
            case Executed(path=path):
                self.history.executed.add(path)
            case Published(where=where, text=text):
                self.history.statements.append(Statement(at, call.seq, where, text.replace(UNKNOWN, " ")))
            case TreeMoved():
                self.tree.moved(effect, call.seq, at, scanned=call.action.basis == "observed")

    def _wrote(self, wrote: Wrote, call: Call, at: Moment) -> None:
        history = self.history
        if call.status in (None, "interrupted"):
            shown = history.project.shown(wrote.path)
            history.doubt(call, at, f"the unfinished command at #{call.seq} may have changed {shown}", wrote.path)
        elif call.action.basis != "observed":
            self.tree.wrote(wrote, call.seq, at)
            if call.outlived_turn and call.action.call not in self.beside_tests:
                history.doubt(call, at, f"the command at #{call.seq} was still writing files", wrote.path)

    def looked(self, looked: Looked, call: Call, cwd: str, at: Moment) -> None:
        """A command or a tool showed a file, which may be the log of an earlier test run."""
        self.history.first_read.setdefault(looked.path, at)
        if looked.term:
            self.history.searches.append(Search(at, call, looked.term, cwd))
        if looked.path in self.logs and call.output and self.logs[looked.path][0].seq != call.seq:
            self._read_log(looked, call, at)

    def _read_log(self, looked: Looked, call: Call, at: Moment) -> None:
        testing, test = self.logs[looked.path]
        text = _NUMBERED_LINE.sub("", call.output or "")
        report = read_output(text, test.invocation.runner if test.invocation else None)
        if report is None:
            return
        if report.outcome == "failed":
            testing.outcome, testing.note, testing.report = "failed", None, report
        elif report.outcome == "empty" and not looked.term:
            testing.outcome, testing.note, testing.report = "unknown", "it ran no test", report
        elif report.outcome == "passed" and testing.outcome != "failed":
            whole = testing.outcome == "passed" or (report.complete and not looked.term)
            testing.note = None if whole else f"only part of its log is shown, at #{call.seq}"
            testing.outcome, testing.report = "passed", report
            testing.ended = min(testing.ended, at)
