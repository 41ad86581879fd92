"""Adds what a shell call did to the history: its test runs, writes, doubts, commit messages and pull requests."""

import re

from runcard.ledger.shell.syntax import UNKNOWN
from runcard.ledger.testoutput import read_output

from ...timeline import Call, Moment
from ..effects.flow import read_call
from ..effects.scene import (
    FAILED,
    CheckedOut,
    Executed,
    Looked,
    MayTest,
    Published,
    Scene,
    ShellEffect,
    TreeMoved,
    Unseen,
    Wrote,
)
from ..places import is_temporary, resolve
from ..quoting import brief
from .changes import Effects, WorkingTree
from .history import Doubt, History, RanCommand, Search, TestRun, Unread, Utterance, without_line_numbers
from .results import RunResult, add_unnamed_launcher, launched_by, results_of
from .tool_runs import tool_runs_of
from .unread import may_check, unread_command


class CommandReader:
    def __init__(self, history: History, tree: WorkingTree) -> None:
        self.history = history
        self.tree = tree
        self.logs: dict[str, tuple[TestRun, MayTest]] = {}  # Test runs whose output went to a file.
        self.beside_tests: dict[str, Effects] = {}  # What else each call that ran tests did.

    def read(self, call: Call, cwd: str) -> list[TestRun]:
        """Returns the call's test runs."""
        if call.action.command is None:
            return self._without_text(call, cwd)
        scene = Scene(call.output or "", self.history.project, self.tree.texts, self.history.contract.audit)
        status = call.exit_code
        if status is None and call.status == "error":
            status = FAILED
        effects = read_call(call.action.command, cwd, status, scene)
        add_unnamed_launcher(call, scene)
        results = results_of(call, effects)
        place = call.began[0]
        if results:
            others = [((place, index), effect) for index, effect in enumerate(effects) if index not in results]
            self.beside_tests[call.action.call] = others
        self.tree.note_tools(call.seq, scene)
        self._commands(call, scene)
        tests = []
        for index, effect in enumerate(effects):
            if index in results and isinstance(effect, MayTest):
                tests.append(self._tested(effect, results[index], call, (place, index)))
                continue
            self._effect(effect, call, cwd, (place, index))
            if command := unread_command(effect, call):
                self.unread(call, (place, index), f"`{brief(str(command), 60)}`", may_check=may_check(command))
        return tests

    def _commands(self, call: Call, scene: Scene) -> None:
        opaque = {id(effect.command.argv) for effect in scene.effects if isinstance(effect, MayTest)}
        commands = []
        for index, command in scene.commands:
            commands.append(RanCommand((call.began[0], index), call, command, id(command.argv) in opaque))
        self.history.commands += commands
        self.history.tool_runs += tool_runs_of(commands, scene.output)

    def unread(self, call: Call, at: Moment, name: str, *, may_check: bool = True) -> None:
        until = max(at, call.last_heard) if call.outlived_turn else at
        what = f"the record does not show what {name} at #{call.seq} did"
        self.history.unread.append(Unread(at, until, call.seq, what, may_check))

    def other_tool(self, call: Call, cwd: str) -> None:
        """For a tool other than the shell that runs code. A runner's summary in its output counts as a test run."""
        report = read_output(call.output) if call.output else None
        if report is None or report.outcome not in ("passed", "failed"):
            self.unread(call, call.began, call.action.tool)
            return
        run = TestRun(call.began, call.ended, call.seq, call.action.tool, cwd, "passed", report=report)
        if report.outcome == "failed":
            run.outcome = "failed"
        else:
            run.note = "the record does not show which tests it ran, or where"
        self.history.test_runs.append(run)

    def _without_text(self, call: Call, cwd: str) -> list[TestRun]:
        """For a call whose command is not recorded. Its output may still show a failing test run."""
        message = f"the command at #{call.seq} is not in the record"
        self.history.doubts.append(Doubt(call.began, call.began, call.seq, message, missing="command"))
        report = read_output(call.output) if call.output else None
        if report is None:
            return []
        run = TestRun(call.began, call.ended, call.seq, call.action.tool, cwd, "failed", report=report)
        if report.outcome != "failed":
            run.outcome = "unknown"
            run.note = "its command is not in the record"
        self.history.test_runs.append(run)
        return [run]

    def _tested(self, test: MayTest, result: RunResult, call: Call, at: Moment) -> TestRun:
        command = test.command
        invocation = test.invocation or launched_by(command.argv)
        selection = invocation.selection if invocation else ()
        run = TestRun(at, call.ended, call.seq, brief(str(command), 200), command.cwd, *result, selection=selection)
        run.script = test.script or self._file_outside(selection)
        if command.stdout_to and result.report is None:
            self.logs[command.stdout_to] = run, test
        self.history.test_runs.append(run)
        return run

    def _file_outside(self, selection: tuple[str, ...]) -> str | None:
        """The one file that a runner was given, if it is not the project's, as in `pytest /tmp/test_repro.py`."""
        if not selection or not selection[0].startswith("/"):
            return None
        has_second_path = len(selection) > 1 and not selection[1].startswith("-")
        if has_second_path:
            return None
        path = resolve(selection[0].partition("::")[0], "/")
        if is_temporary(path) and self.history.project.relative(path) is None:
            return path
        return None

    def _effect(self, effect: ShellEffect, call: Call, cwd: str, at: Moment) -> None:
        match effect:
            case Looked():
                self.looked(effect, call, cwd, at)
            case Wrote():
                self._wrote(effect, call, at)
            case (Unseen() as unseen) | MayTest(otherwise=Unseen() as unseen):
                place = None if unseen.cwd.startswith(UNKNOWN) else unseen.cwd
                message = f"`{brief(unseen.subject)}` at #{call.seq} {unseen.why}"
                self.history.doubt(call, at, message, place)
            case Executed(path=path):
                self.history.executed.add(path)
            case Published(where=where, text=text):
                self.history.statements.append(Utterance(at, call.seq, where, text.replace(UNKNOWN, " ")))
            case CheckedOut(folder=folder):
                if UNKNOWN not in folder:
                    self.history.project.checkouts.append(folder)
            case TreeMoved():
                self.tree.moved(effect, call.seq, at, scanned=call.action.basis == "observed")

    def _wrote(self, wrote: Wrote, call: Call, at: Moment) -> None:
        history = self.history
        project = history.project
        if call.status in (None, "interrupted"):
            shown = project.shown(wrote.path)
            history.doubt(call, at, f"the unfinished command at #{call.seq} may have changed {shown}", wrote.path)
            return
        is_scanned = call.action.basis == "observed"
        if is_scanned and project.checkout_of(wrote.path) == project.checkout_of(project.root):
            return  # The scan reports this write.
        self.tree.wrote(wrote, call.seq, at)
        if call.outlived_turn and call.action.call not in self.beside_tests:
            history.doubt(call, at, f"the command at #{call.seq} was still writing files", wrote.path)

    def looked(self, looked: Looked, call: Call, cwd: str, at: Moment) -> None:
        """A command or a tool showed a file, which may be the log of an earlier test run."""
        self.history.first_read.setdefault(looked.path, at)
        if looked.term:
            self.history.searches.append(Search(at, call, looked.term, cwd))
        elif call.output and _only_shows_a_file(call):
            self.history.reads.append((looked.path, call))
        if looked.path in self.logs and call.output:
            self._read_log(looked, call, at)

    def _read_log(self, looked: Looked, call: Call, at: Moment) -> None:
        run, test = self.logs[looked.path]
        if run.seq == call.seq:
            return  # This call's output has been read already.
        runner = test.invocation.runner if test.invocation else None
        report = read_output(without_line_numbers(call.output or ""), runner)
        if report is None:
            return
        if report.outcome == "failed":
            run.outcome = "failed"
            run.note = None
            run.report = report
        elif report.outcome == "empty" and not looked.term:
            run.outcome = "unknown"
            run.note = "it ran no test"
            run.report = report
            run.is_idle = True
        elif report.outcome == "passed" and run.outcome != "failed":
            is_certain = run.outcome == "passed" or (report.complete and not looked.term)
            run.outcome = "passed"
            run.note = None if is_certain else f"only part of its log is shown, at #{call.seq}"
            run.report = report
            run.ended = min(run.ended, at)


def _only_shows_a_file(call: Call) -> bool:
    return call.action.effect == "read" or re.fullmatch(r"cat \S+", call.action.command or "") is not None
