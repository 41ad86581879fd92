"""Reads a run's events into its history, with a line for each tool call in the list of its steps."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Literal

from runcard.ledger.checks.adhoc import shell_text
from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.contract.project import with_audit_terms
from runcard.ledger.core.events import Recorded
from runcard.ledger.shell.exits import commands_in
from runcard.ledger.testoutput import Invocation, RunnerReport, runner_of
from runcard.ledger.testoutput.tools import ToolSubject, subjects_of
from runcard.ledger.transcripts.edits import edits_of

from ...timeline import END, START, Call, Moment, calls, timeline
from ..effects.scene import Looked
from ..language.requests import request_in
from ..model import AuditStep, StepKind, TestOutcome
from ..places import Project, is_temporary
from ..quoting import brief
from .changes import WorkingTree
from .commands import CommandReader
from .history import Doubt, History, TestRun, ToolRun, Turn, Utterance
from .scope import settle
from .stale_builds import doubt_stale_builds
from .unread import is_unread_tool

_LEADING_CD = re.compile(r"cd (/[\w./-]+) *(?:&&|;|$)")
_WRITING_TOOL = re.compile(
    r"(?:write|edit|create|delete|move|replace|insert|rename)\w{0,20}(?:file|symbol)|exec(?:ute)?_(?:code|shell|command)"
    r"|run_(?:ipython|python|code)",
    re.IGNORECASE,
)
_READING_AGENT = re.compile(r"explore|plan|review|research|guide|search|investigat", re.IGNORECASE)
_LONGEST_SUBJECT = 200
_OUTCOMES: dict[str, TestOutcome] = {"pass": "passed", "fail": "failed"}


def read_history(
    records: Sequence[Recorded],
    project: Contract | None,
    contents: Callable[[str], str | None] | None,
    ordered: list[Recorded] | None = None,
) -> History:
    """`ordered` is the timeline of the records, if the caller has it."""
    ordered = ordered or timeline(records)
    made = calls(ordered)
    place = Project(_session_folder(records) or _guess_folder(made))
    history = History(place, _terms(records, project), contents, _main_agent(ordered), made, ordered)
    _RecordReader(history).read(ordered)
    is_session = bool(ordered) and isinstance(ordered[0].event, ev.SessionOpened)
    if not is_session:
        history.end = _end_of_own_events(ordered)
    _find_turns(history)
    settle(history)
    doubt_stale_builds(history)
    return history


def _session_folder(records: Sequence[Recorded]) -> str | None:
    for record in records:
        if isinstance(record.event, ev.SessionOpened):
            return record.event.cwd
    return None


def _main_agent(ordered: list[Recorded]) -> str | None:
    """None for the top-level agent. If the record has none of its steps, the first subagent."""
    actors = [record.event.subagent for record in ordered if isinstance(record.event, ev.MessageSent | ev.ActionTaken)]
    if not actors or None in actors:
        return None
    return actors[0]


def _end_of_own_events(ordered: list[Recorded]) -> Moment:
    last = max((place for place, record in enumerate(ordered) if _is_own(record)), default=0)
    return last + 1, -1


def _is_own(record: Recorded) -> bool:
    if isinstance(record.event, ev.ArtifactChanged):
        return bool(record.run and record.event.call)
    return bool(record.run) and not isinstance(record.event, ev.RunAnnotated | ev.SessionDescribed)


def _terms(records: Sequence[Recorded], project: Contract | None) -> Contract:
    """The run's latest contract, with the audit settings of `project`, or else those last recorded."""
    own = None
    recorded = Contract()
    for record in records:
        event = record.event
        if isinstance(event, ev.RunStarted | ev.ContractAdopted):
            own = event.contract
        elif isinstance(event, ev.AuditConfigured):
            recorded = event.contract
    return with_audit_terms(own or Contract(), project or recorded)


def _find_turns(history: History) -> None:
    """Requests that follow one another with nothing done between them are one turn."""
    turns = history.turns = [Turn(1, START, None)]
    messages = [each for each in history.statements if each.where == "message"]
    acts = [message.at for message in messages] + [call.began for call in history.calls]
    acts.sort()
    for request in history.prompts:
        if not request.by_user:
            continue
        current = turns[-1]
        agent_acted = bisect_left(acts, current.began) < bisect_left(acts, request.at)
        if agent_acted:
            current.ended = request.at
            turns.append(Turn(len(turns) + 1, request.at, request))
        elif current.request is None or not request_in(current.request.text or ""):
            current.request = request
    own_calls = [call.began for call in history.calls if call.action.subagent == history.main]
    for message in messages:
        turn = history.turn_at(message.at)
        turn.answer = message
        message.ends_turn = bisect_left(own_calls, message.at) == bisect_left(own_calls, turn.ended)


def _guess_folder(made: list[Call]) -> str | None:
    """The first folder that a call records, or else the shortest that a command starts by changing to."""
    for call in made:
        if call.action.cwd:
            return call.action.cwd
    folders = []
    for call in made:
        found = _LEADING_CD.match(call.action.command or "")
        if found and not is_temporary(found[1]):
            folders.append(found[1])
    return min(folders, key=len, default=None)


class _RecordReader:
    def __init__(self, history: History) -> None:
        self.history = history
        self.tree = WorkingTree(history)
        self.commands = CommandReader(history, self.tree)
        self.check_texts: dict[str, str] = {}
        self.checks_began: dict[int, Moment] = {}
        self.calls: dict[str | None, Call] = {call.action.call: call for call in history.calls}
        self.reported: dict[str | None, list[ev.ArtifactChanged]] = {}  # What the client says that each call changed.
        self.delegated: set[str | None] = set()  # The calls whose subagents are in the record.

    def read(self, ordered: list[Recorded]) -> None:
        # Two passes, since a call is read where it began, together with what later events say about it.
        remaining = []
        for place, record in enumerate(ordered):
            if not self._set_aside(record.event):
                remaining.append((place, record))
        for place, record in remaining:
            self._event(record, (place, 0))

    def _event(self, record: Recorded, at: Moment) -> None:
        history = self.history
        seq = record.seq
        match event := record.event:
            case ev.ActionTaken() if self.calls[event.call].began == at:
                self._call(self.calls[event.call])
            case ev.MessageSent(speaker="agent"):
                if event.subagent == history.main and (event.text is None or event.text.strip()):
                    history.statements.append(Utterance(at, seq, "message", event.text))
            case ev.MessageSent():
                by_user = event.speaker == "user" and event.subagent == history.main
                history.prompts.append(Utterance(at, seq, "message", event.text, by_user))
            case ev.ArtifactChanged(basis="observed"):
                beside_tests = [] if event.check else self.commands.beside_tests.get(event.call or "")
                self.tree.scanned(event, record, at, self.calls.get(event.call), beside_tests)
            case ev.ArtifactChanged():
                self.tree.reported(event, seq, at, history.project.root, ())
            case ev.SessionNoted(what="gap" | "damaged") if not event.recovered:
                history.gaps.append(_gap(event, seq, at))
            case ev.RunStarted(contract=contract) | ev.ContractAdopted(contract=contract) if contract:
                self.check_texts |= {check.id: shell_text(check.run) for check in contract.check if check.run}
            case ev.CheckAdded() if event.command:
                self.check_texts[event.check.id] = shell_text(event.command)
            case ev.CheckStarted():
                self.checks_began[seq] = at
            case ev.CheckFinished():
                self._check(event, self.checks_began.get(event.started, at), at)

    def _set_aside(self, event: object) -> bool:
        """Whether the event only adds to what is known of a call. If so, it is stored for when that call is read."""
        if isinstance(event, ev.ArtifactChanged) and event.basis != "observed" and event.call in self.calls:
            self.reported.setdefault(event.call, []).append(event)
            return True
        if isinstance(event, ev.SubagentStarted):
            self.delegated.add(event.call)
            return True
        return isinstance(event, ev.ObservationMade)

    def _check(self, event: ev.CheckFinished, began: Moment, ended: Moment) -> None:
        """A check that runcard executed. Its recorded result is used, and its output is not read again."""
        history = self.history
        root = history.project.root
        text = self.check_texts.get(event.check, event.check)
        parts = [part.argv for part in commands_in(text) or ()]
        runner = _first_test_runner(parts)
        outcome = _OUTCOMES.get(event.result, "unknown")
        result = event.actual or event.result
        subjects: list[ToolSubject] = []
        for argv in parts:
            subjects += subjects_of(argv)
        is_tests = bool(event.tally or runner) or text.startswith(history.contract.audit.test_commands)
        if subjects or not is_tests:
            passed = None if outcome == "unknown" else outcome == "passed"
            kinds = tuple(subjects) or ("checks",)
            history.tool_runs.append(ToolRun(began, event.started, text, "", kinds, passed, root))
        if is_tests:
            run = TestRun(began, ended, event.started, brief(text, 200), root, outcome, report=_report_of(event))
            if outcome == "unknown":
                run.note = result
            if runner:
                run.selection = runner.selection
            history.test_runs.append(run)
        kind: StepKind = "test" if is_tests else "command"
        history.steps.append(AuditStep(event.started, kind, brief(text, 200), result))

    def _call(self, call: Call) -> None:
        action = call.action
        project = self.history.project
        cwd = project.resolve(action.cwd, project.root) if action.cwd else project.root
        if action.effect == "shell":
            tests = []
            if call.status != "denied":
                tests = self.commands.read(call, cwd)
            self.history.steps.append(_command_step(call, tests))
        elif action.effect != "poll":
            paths = [project.resolve(name, cwd) for name in _named_paths(action)]
            self._tool(call, paths, cwd)
            if is_unread_tool(call):
                self.commands.other_tool(call, cwd)
            self.history.steps.append(_tool_step(call, [project.shown(path) for path in paths]))
        if action.call in self.reported and action.basis != "observed":
            after_its_effects = (call.began[0], END[0])
            for event in self.reported[action.call]:
                self.tree.reported(event, call.seq, after_its_effects, cwd, edits_of(action))

    def _tool(self, call: Call, paths: list[str], cwd: str) -> None:
        action = call.action
        is_reported = action.call in self.reported
        if action.effect == "search":
            if "glob" not in action.tool.lower():
                self.commands.looked(Looked(paths[0] if paths else cwd, _search_term(action)), call, cwd, call.began)
        elif call.status in ("error", "denied"):
            return
        elif action.effect == "edit":
            self.tree.edited(call, cwd, is_reported=is_reported)
        elif action.effect == "read":
            for path in paths:
                self.commands.looked(Looked(path), call, cwd, call.began)
        elif action.effect == "delegate":
            self._delegation(call)
        elif _WRITING_TOOL.search(action.tool) and not is_reported:
            self.history.doubt(call, call.began, f"{action.tool} at #{call.seq} may have changed files")

    def _delegation(self, call: Call) -> None:
        action = call.action
        agent = _argument(action, "subagent_type", "agent_type", "agent_name")
        is_in_record = action.call in self.delegated or None in self.delegated
        if not (is_in_record or _READING_AGENT.search(agent) or action.basis == "observed"):
            message = f"the steps of the subagent started at #{call.seq} are not in the record"
            self.history.doubts.append(Doubt(call.began, call.last_heard, call.seq, message, missing="steps"))


def _command_step(call: Call, tests: list[TestRun]) -> AuditStep:
    subject = brief(call.action.command or call.action.tool, _LONGEST_SUBJECT)
    if tests:
        results = dict.fromkeys(map(_test_result, tests))
        return AuditStep(call.seq, "test", subject, ", ".join(results))
    if call.exit_code is not None:
        return AuditStep(call.seq, "command", subject, f"exit {call.exit_code}")
    return AuditStep(call.seq, "command", subject, call.status or "no result")


def _tool_step(call: Call, paths: list[str]) -> AuditStep:
    action = call.action
    shown = ", ".join(dict.fromkeys(paths))
    kind: StepKind
    if action.effect == "edit" or action.effect == "read":
        kind = action.effect
        subject = shown
    elif action.effect == "search":
        kind = "search"
        subject = " in ".join(filter(None, [_search_term(action), shown]))
    else:
        kind = "delegate" if action.effect == "delegate" else "tool"
        subject = f"{action.tool} {_argument(action, 'description')}"
    return AuditStep(call.seq, kind, brief(subject or action.tool, _LONGEST_SUBJECT), call.status or "no result")


def _named_paths(action: ev.ActionTaken) -> Sequence[str]:
    if action.effect == "edit":
        return [edit.path for edit in action.edits or ()]
    return action.paths or ()


def _argument(action: ev.ActionTaken, *keys: str) -> str:
    """The first of these arguments that is text. Clients name the same one differently."""
    if not isinstance(action.arguments, dict):
        return ""
    for key in keys:
        value = action.arguments.get(key)
        if isinstance(value, str):
            return value
    return ""


def _search_term(action: ev.ActionTaken) -> str:
    return _argument(action, "pattern", "query", "regex")


def _test_result(run: TestRun) -> str:
    if run.outcome == "unknown":
        return f"unknown: {run.note}"
    if run.report and getattr(run.report, run.outcome):  # It counts at least one test that passed, or failed.
        return run.report.counts
    return run.outcome


def _gap(note: ev.SessionNoted, seq: int, at: Moment) -> Doubt:
    what = "is damaged" if note.what == "damaged" else "has a gap"
    message = f"the record {what} at #{seq}"
    if note.detail:
        message += f" ({brief(note.detail, 120).rstrip('.')})"
    return Doubt(at, at, seq, message, missing="steps")


def _first_test_runner(commands: list[list[str]]) -> Invocation | None:
    for argv in commands:
        invocation = runner_of(argv)
        if invocation and invocation.runs_tests:
            return invocation
    return None


def _report_of(check: ev.CheckFinished) -> RunnerReport | None:
    tally = check.tally
    if tally is None:
        return None
    outcome: Literal["empty", "failed", "passed"] = "passed"
    if check.result == "not_measured":
        outcome = "empty"
    elif tally.failed:
        outcome = "failed"
    return RunnerReport(
        runner=tally.runner,
        passed=tally.passed,
        failed=tally.failed,
        skipped=tally.skipped,
        failures=check.failures or (),
        outcome=outcome,
    )
