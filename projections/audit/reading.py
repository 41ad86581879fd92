"""Reads a run's events into its history."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatch

from ...ledger.contract.model import AuditSettings
from ...ledger.events import (
    ActionTaken,
    ArtifactChanged,
    Edit,
    MessageSent,
    Recorded,
    SessionNoted,
    SubagentStarted,
)
from ...ledger.shell.syntax import UNKNOWN
from ...ledger.testoutput import read_output
from ..timeline import Call, calls, timeline
from .history import END, Doubt, FileChange, History, How, Moment, Search, Statement, Testing, brief
from .model import AuditStep, StepKind
from .places import Project, is_temporary, is_within, kind_of, resolve
from .results import Result, results_of
from .shell.effects import FAILED, Effect, Executed, Looked, MayTest, Published, TreeMoved, Unseen, Wrote
from .shell.flow import read_call
from .shell.scene import Scene
from .tree import WorkingTree

_LEADING_CD = re.compile(r"cd (/[\w./-]+) *(?:&&|;|$)")
_RECOVERED_WHOLE = re.compile(r" holds \d+ records\.?$")  # They shared a line, and none was lost.
_NUMBERED_LINE = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
_WRITING_TOOL = re.compile(
    r"(?:write|edit|create|delete|move|replace|insert|rename)\w{0,20}(?:file|symbol)|exec(?:ute)?_(?:code|shell|command)"
    r"|run_(?:ipython|python|code)",
    re.IGNORECASE,
)
_READING_AGENT = re.compile(r"explore|plan|review|research|guide|search|investigat", re.IGNORECASE)


def read_history(records: Sequence[Recorded], folder: str | None, settings: AuditSettings) -> History:
    ordered = timeline(records)
    made = calls(ordered)
    reader = _Reader(Project(folder or _guess_folder(made)), settings, ordered, made)
    for index, record in enumerate(ordered):
        reader.read(record, (index, 0))
    return reader.history


def _guess_folder(made: list[Call]) -> str | None:
    for call in made:
        if call.action.cwd:
            return call.action.cwd
    starts = [found[1] for call in made if (found := _LEADING_CD.match(call.action.command or ""))]
    return min((path for path in starts if not is_temporary(path)), key=len, default=None)


class _Reader:
    def __init__(self, project: Project, settings: AuditSettings, ordered: list[Recorded], made: list[Call]) -> None:
        speakers = [record.event.subagent for record in ordered if isinstance(record.event, MessageSent | ActionTaken)]
        self.history = History(project, None if None in speakers else next(iter(speakers), None))
        self.tree = WorkingTree(self.history)
        self.settings = settings
        self.calls = {call.action.call: call for call in made}
        self.index_of = {record.seq: index for index, record in enumerate(ordered)}
        self.texts: dict[str, str] = {}
        self.logs: dict[str, tuple[Testing, MayTest]] = {}  # Test runs whose output went to a file.
        self.reported: dict[str, list[Recorded]] = {}
        self.by_products: set[str] = set()  # Files that a scan saw a test run create.
        self.delegated: set[str | None] = set()
        self.test_calls: dict[str, list[tuple[Moment, Effect]]] = {}  # With what else each did, and when.
        for record in ordered:
            event = record.event
            if isinstance(event, ArtifactChanged) and event.basis != "observed" and event.call in self.calls:
                self.reported.setdefault(event.call or "", []).append(record)
            elif isinstance(event, SubagentStarted):
                self.delegated.add(event.call)

    def read(self, record: Recorded, at: Moment) -> None:
        event, history = record.event, self.history
        if isinstance(event, ActionTaken):
            if (call := self.calls[event.call]).seq == record.seq:
                self._call(call, at)
        elif isinstance(event, MessageSent):
            if event.speaker != "agent":
                history.prompts.append(Statement(at, record.seq, "message", event.text))
            elif event.subagent == history.main and (event.text is None or event.text.strip()):
                history.statements.append(Statement(at, record.seq, "message", event.text))
        elif isinstance(event, ArtifactChanged):
            if event.basis == "observed":
                self._observed(event, record.seq, at, by_agent=record.role == "worker")
            elif event.call not in self.calls:
                self._reported(event, record.seq, at, history.project.root, ())
        elif isinstance(event, SessionNoted) and event.what in ("gap", "damaged"):
            if _RECOVERED_WHOLE.search(event.detail or ""):
                return
            what = "is damaged" if event.what == "damaged" else "has a gap"
            detail = f" ({brief(event.detail, 120).rstrip('.')})" if event.detail else ""
            history.gaps.append(
                Doubt(at, at, record.seq, f"the record {what} at #{record.seq}{detail}", missing="steps")
            )

    def _call(self, call: Call, at: Moment) -> None:
        action, history = call.action, self.history
        ended = END if call.status in (None, "running") else (self.index_of[call.last_seq], 0)
        history.calls.append((at, ended, call))
        cwd = resolve(action.cwd, history.project.root) if action.cwd else history.project.root
        paths = [resolve(path, cwd) for path in action.paths or ()]
        result = _outcome(call)
        if action.effect == "shell":
            tests = self._shell(call, cwd, at, ended) if call.status != "denied" else []
            result = ", ".join(dict.fromkeys(map(_test_outcome, tests))) or result
            self._step(call, "test" if tests else "command", action.command or action.tool, result)
        elif action.effect == "edit":
            self._edit(call, cwd, at)
            paths = [resolve(edit.path, cwd) for edit in action.edits or ()]
            self._step(call, "edit", self._shown(paths) or action.tool, result)
        elif action.effect == "read":
            for path in paths if call.status not in ("error", "denied") else ():
                self._looked(Looked(path), call, cwd, at)
            self._step(call, "read", self._shown(paths) or action.tool, result)
        elif action.effect == "search":
            term = _argument(action, "pattern", "query", "regex") or ""
            if "glob" not in action.tool.lower():
                self._looked(Looked(paths[0] if paths else cwd, term), call, cwd, at)
            self._step(call, "search", " in ".join(filter(None, [term, self._shown(paths)])) or action.tool, result)
        elif action.effect != "poll":
            self._other(call, at)
            subject = " ".join(filter(None, [action.tool, _argument(action, "description")]))
            self._step(call, "delegate" if action.effect == "delegate" else "tool", subject, result)
        for record in self.reported.get(action.call, ()):
            if isinstance(record.event, ArtifactChanged) and action.basis != "observed":
                self._reported(record.event, call.seq, (at[0], 1 << 20), cwd, action.edits or ())

    def _step(self, call: Call, kind: StepKind, subject: str, result: str) -> None:
        self.history.steps.append(AuditStep(call.seq, kind, brief(subject, 200), result))

    def _shown(self, paths: list[str]) -> str:
        return ", ".join(dict.fromkeys(self.history.project.relative(path) or path for path in paths))

    def _doubt(self, call: Call, at: Moment, message: str, cwd: str | None = None) -> None:
        if call.action.basis != "observed":
            until = (self.index_of[call.last_seq], 0) if call.outlived_turn else at
            self.history.doubts.append(Doubt(at, max(at, until), call.seq, message, cwd))

    def _other(self, call: Call, at: Moment) -> None:
        action = call.action
        if call.status in ("denied", "error"):
            return
        if action.effect == "delegate":
            agent = _argument(action, "subagent_type", "agent_type", "agent_name") or ""
            if self.delegated.isdisjoint((action.call, None)) and not _READING_AGENT.search(agent):
                message = f"the steps of the subagent started at #{call.seq} are not in the record"
                if action.basis != "observed":
                    self.history.doubts.append(Doubt(at, at, call.seq, message, missing="steps"))
        elif _WRITING_TOOL.search(action.tool) and action.call not in self.reported:
            self._doubt(call, at, f"{action.tool} at #{call.seq} may have changed files")

    def _edit(self, call: Call, cwd: str, at: Moment) -> None:
        action = call.action
        if call.status in ("error", "denied"):
            return
        for edit in action.edits or ():
            path = resolve(edit.path, cwd)
            before = self.texts.pop(path, None)
            if edit.op == "write" and edit.new is not None:
                self.texts[path] = edit.new
            elif edit.op == "replace" and before and edit.old and edit.new is not None and edit.old in before:
                self.texts[path] = before.replace(edit.old, edit.new, 1)
            if action.call in self.reported or action.basis == "observed":
                continue
            if call.status != "ok":
                self._doubt(call, at, f"the edit of {self._shown([path])} at #{call.seq} has no result", path)
                continue
            for name, how in _touched(edit):
                change = FileChange(at=at, seq=call.seq, path=resolve(name, cwd), how=how, basis="reported")
                change.edits = (edit,)
                self.tree.change(change)
        if not action.edits and action.call not in self.reported:
            self._doubt(call, at, f"the edit at #{call.seq} does not say which file it changed")

    def _reported(self, event: ArtifactChanged, seq: int, at: Moment, cwd: str, edits: tuple[Edit, ...]) -> None:
        for change in event.changes:
            path = resolve(change.path, self.history.project.root)
            own = tuple(edit for edit in edits if resolve(edit.path, cwd) == path)
            how = _how(change.before, change.after)
            if how == "modify" and own and own[0].op == "write":
                how = "put"
            self.tree.change(FileChange(at=at, seq=seq, path=path, how=how, basis=event.basis, edits=own))

    def _observed(self, event: ArtifactChanged, seq: int, at: Moment, *, by_agent: bool) -> None:
        call, root = self.calls.get(event.call or ""), self.history.project.root
        effects = self.test_calls.get(event.call or "")
        edits = (call.action.edits or ()) if call else ()
        for change in event.changes:
            path = resolve(change.path, root)
            made = FileChange(at=at, seq=seq, path=path, how=_how(change.before, change.after), basis="observed")
            made.states = change.before, change.after
            made.edits = tuple(edit for edit in edits if resolve(edit.path, root) == path)
            made.verb = "" if event.call or by_agent else "changed between steps"
            if effects is not None:
                cause = _cause_of(made, effects)
                if cause is None and made.how != "create" and kind_of(change.path) in ("code", "test"):
                    cause, made.verb = at, "changed while the tests ran"
                if cause is None:
                    self.by_products.update([path] if made.how == "create" else [])
                    continue
                made.at = cause
            elif made.how == "delete" and path in self.by_products:
                continue
            self.tree.change(made)

    def _shell(self, call: Call, cwd: str, at: Moment, ended: Moment) -> list[Testing]:
        text = call.action.command
        if text is None:
            # Even where a scan shows what it changed, it may have been a failing test run.
            message = f"the command at #{call.seq} is not in the record"
            self.history.doubts.append(Doubt(at, at, call.seq, message, missing="command"))
            return self._unreadable(call, cwd, at, ended)
        scene = Scene(call.output or "", self.history.project, self.texts, self.settings)
        status = FAILED if call.exit_code is None and call.status == "error" else call.exit_code
        effects = read_call(text, cwd, status, scene)
        results = results_of(call, effects)
        if results:
            others = [((at[0], index), effect) for index, effect in enumerate(effects) if index not in results]
            self.test_calls[call.action.call] = others
        tests = []
        for index, effect in enumerate(effects):
            now = (at[0], index)
            if isinstance(effect, MayTest) and index in results:
                tests.append(self._testing(call, effect, results[index], now, ended))
            else:
                self._effect(effect, call, cwd, now)
        return tests

    def _unreadable(self, call: Call, cwd: str, at: Moment, ended: Moment) -> list[Testing]:
        """Without its text, a command's output can still show that tests ran."""
        report = read_output(call.output) if call.output else None
        if report is None:
            return []
        failed = report.outcome == "failed"
        testing = Testing(
            began=at,
            ended=ended,
            seq=call.seq,
            command=call.action.tool,
            cwd=cwd,
            outcome="failed" if failed else "unknown",
            note=None if failed else "its command is not in the record",
            report=report,
        )
        self.tree.tested(testing)
        return [testing]

    def _testing(self, call: Call, test: MayTest, result: Result, at: Moment, ended: Moment) -> Testing:
        command = test.command
        testing = Testing(
            began=at,
            ended=ended,
            seq=call.seq,
            command=brief(str(command), 200),
            cwd=command.cwd,
            outcome=result.outcome,
            note=result.note,
            report=result.report,
            selection=test.invocation.selection if test.invocation else (),
            script=test.script,
        )
        if command.stdout_to and result.report is None:
            self.logs[command.stdout_to] = testing, test
        self.tree.tested(testing)
        return testing

    def _effect(self, effect: Effect, call: Call, cwd: str, at: Moment) -> None:
        history = self.history
        match effect:
            case Wrote():
                if call.status in (None, "interrupted"):
                    shown = self._shown([effect.path])
                    self._doubt(
                        call, at, f"the unfinished command at #{call.seq} may have changed {shown}", effect.path
                    )
                elif call.action.basis != "observed":
                    self.tree.wrote(effect, call.seq, at)
                    if call.outlived_turn and call.action.call not in self.test_calls:
                        self._doubt(call, at, f"the command at #{call.seq} was still writing files", effect.path)
            case Unseen(subject=subject, why=why) | MayTest(otherwise=Unseen(subject=subject, why=why)):
                unseen = effect if isinstance(effect, Unseen) else effect.otherwise
                where = unseen.cwd if unseen and not unseen.cwd.startswith(UNKNOWN) else None
                self._doubt(call, at, f"`{brief(subject)}` at #{call.seq} {why}", where)
            case Looked():
                self._looked(effect, call, cwd, at)
            case Executed(path=path):
                history.executed.add(path)
            case Published(where=published, text=text):
                history.statements.append(Statement(at, call.seq, published, text.replace(UNKNOWN, " ")))
            case TreeMoved():
                self.tree.moved(effect, call.seq, at, scanned=call.action.basis == "observed")

    def _looked(self, looked: Looked, call: Call, cwd: str, at: Moment) -> None:
        self.history.first_read.setdefault(looked.path, at)
        if looked.term:
            self.history.searches.append(Search(at, call, looked.term, cwd))
        if looked.path not in self.logs or not call.output or self.logs[looked.path][0].seq == call.seq:
            return
        testing, test = self.logs[looked.path]
        report = read_output(_NUMBERED_LINE.sub("", call.output), test.invocation.runner if test.invocation else None)
        if report and report.outcome == "failed":
            testing.outcome, testing.note, testing.report = "failed", None, report
        elif report and report.outcome == "empty" and not looked.term:
            testing.outcome, testing.note, testing.report = "unknown", "it ran no test", report
        elif report and report.outcome == "passed" and testing.outcome != "failed":
            whole = testing.outcome == "passed" or (report.complete and not looked.term)
            testing.note = None if whole else f"only part of its log is shown, at #{call.seq}"
            testing.outcome, testing.report = "passed", report
            testing.ended = min(testing.ended, at)


def _cause_of(change: FileChange, effects: list[tuple[Moment, Effect]]) -> Moment | None:
    """When a change that was scanned around a test call happened, or None if it is the tests' own by-product.

    The scan cannot say whether it came before the tests or after, but the rest of the command can.
    """
    for at, effect in reversed(effects):
        if isinstance(effect, Wrote) and (is_within(change.path, effect.path) or fnmatch(change.path, effect.path)):
            return at
    for at, effect in reversed(effects):
        if isinstance(effect, Unseen) or (isinstance(effect, MayTest) and effect.otherwise):
            return at if change.how != "create" else None
    return None


def _argument(action: ActionTaken, *keys: str) -> str | None:
    arguments = action.arguments if isinstance(action.arguments, dict) else {}
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), None)


def _how(before: str | None, after: str | None) -> How:
    return "delete" if after is None else "create" if before is None else "modify"


def _touched(edit: Edit) -> list[tuple[str, How]]:
    if edit.op == "move":
        return [(edit.path, "delete"), (edit.to or edit.path, "put")]
    return [(edit.path, "put" if edit.op == "write" else "delete" if edit.op == "delete" else "modify")]


def _outcome(call: Call) -> str:
    if call.action.effect == "shell" and call.exit_code is not None:
        return f"exit {call.exit_code}"
    return call.status or "no result"


def _test_outcome(testing: Testing) -> str:
    report = testing.report
    counts = {"failed": report.failed, "passed": report.passed, "skipped": report.skipped} if report else {}
    shown = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    if testing.outcome == "unknown":
        return f"unknown: {testing.note}"
    return shown if counts.get(testing.outcome) else testing.outcome
