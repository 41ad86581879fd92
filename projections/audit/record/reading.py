"""Reads a run's events into its history, with a line for each tool call in the list of its steps."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence

from runcard.ledger.checks.adhoc import shell_text
from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.contract.project import with_audit_terms
from runcard.ledger.core.events import Recorded
from runcard.ledger.shell.exits import commands_in
from runcard.ledger.testoutput import RunnerReport, runner_of
from runcard.ledger.testoutput.tools import ToolSubject, subjects_of

from ...timeline import END, START, Call, Moment, calls, timeline
from ..effects.scene import Looked
from ..language.requests import request_in
from ..model import AuditStep, StepKind, TestOutcome
from ..places import Project, is_temporary
from .changes import WorkingTree
from .commands import CommandReader
from .history import Doubt, History, TestRun, ToolRun, Turn, Utterance, brief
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
    """`ordered` is their timeline, if the caller has it."""
    ordered = ordered or timeline(records)
    made = calls(ordered)
    folder = next((record.event.cwd for record in records if isinstance(record.event, ev.SessionOpened)), None)
    place = Project(folder or _guess_folder(made))
    actors = [record.event.subagent for record in ordered if isinstance(record.event, ev.MessageSent | ev.ActionTaken)]
    main = None if None in actors else next(iter(actors), None)
    history = History(place, _terms(records, project), contents, main, made, ordered)
    _RecordReader(history).read(ordered)
    if not any(isinstance(record.event, ev.SessionOpened) for record in ordered[:1]):
        history.end = max((at for at, record in enumerate(ordered) if _is_own(record)), default=0) + 1, -1
    _find_turns(history)
    settle(history)
    doubt_stale_builds(history)
    return history


def _is_own(record: Recorded) -> bool:
    if isinstance(record.event, ev.ArtifactChanged):
        return bool(record.run and record.event.call)
    return bool(record.run) and not isinstance(record.event, ev.RunAnnotated | ev.SessionDescribed)


def _terms(records: Sequence[Recorded], project: Contract | None) -> Contract:
    events = [record.event for record in records]
    own = [event.contract for event in events if isinstance(event, ev.RunStarted | ev.ContractAdopted)]
    noted = [event.contract for event in events if isinstance(event, ev.AuditConfigured)]
    return with_audit_terms((own[-1] if own else None) or Contract(), project or (noted[-1] if noted else Contract()))


def _find_turns(history: History) -> None:
    """Requests that follow one another with nothing done between them are one turn."""
    turns = history.turns = [Turn(1, START, None)]
    messages = [each for each in history.statements if each.where == "message"]
    acts = sorted([*(each.at for each in messages), *(call.began for call in history.calls)])
    for request in (prompt for prompt in history.prompts if prompt.by_user):
        if bisect_left(acts, turns[-1].began) < bisect_left(acts, request.at):
            turns[-1].ended = request.at
            turns.append(Turn(len(turns) + 1, request.at, request))
        elif turns[-1].request is None or not request_in(turns[-1].request.text or ""):
            turns[-1].request = request
    own_calls = [call.began for call in history.calls if call.action.subagent == history.main]
    for message in messages:
        turn = history.turn_at(message.at)
        turn.answer = message
        message.ends_turn = bisect_left(own_calls, message.at) == bisect_left(own_calls, turn.ended)


def _guess_folder(made: list[Call]) -> str | None:
    if given := next((call.action.cwd for call in made if call.action.cwd), None):
        return given
    starts = [found[1] for call in made if (found := _LEADING_CD.match(call.action.command or ""))]
    return min((path for path in starts if not is_temporary(path)), key=len, default=None)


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
        # A call is read where it began, with whatever the record says of it later.
        in_turn = [((index, 0), record) for index, record in enumerate(ordered) if not self._set_aside(record.event)]
        for at, record in in_turn:
            self._event(record, at)

    def _event(self, record: Recorded, at: Moment) -> None:
        history, seq = self.history, record.seq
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
                what = "is damaged" if event.what == "damaged" else "has a gap"
                detail = f" ({brief(event.detail, 120).rstrip('.')})" if event.detail else ""
                history.gaps.append(Doubt(at, at, seq, f"the record {what} at #{seq}{detail}", missing="steps"))
            case ev.RunStarted(contract=contract) | ev.ContractAdopted(contract=contract) if contract:
                self.check_texts |= {check.id: shell_text(check.run) for check in contract.check if check.run}
            case ev.CheckAdded() if event.command:
                self.check_texts[event.check.id] = shell_text(event.command)
            case ev.CheckStarted():
                self.checks_began[seq] = at
            case ev.CheckFinished():
                self._check(event, self.checks_began.get(event.started, at), at)

    def _set_aside(self, event: object) -> bool:
        """Keep an event that only adds to what is known of a call."""
        if isinstance(event, ev.ArtifactChanged) and event.basis != "observed" and event.call in self.calls:
            self.reported.setdefault(event.call, []).append(event)
        elif isinstance(event, ev.SubagentStarted):
            self.delegated.add(event.call)
        else:
            return isinstance(event, ev.ObservationMade)
        return True

    def _check(self, event: ev.CheckFinished, began: Moment, ended: Moment) -> None:
        """A check that runcard executed. Its result stands as it was decided."""
        history, text, tally = self.history, self.check_texts.get(event.check, event.check), event.tally
        parts = [part.argv for part in commands_in(text) or ()]
        runner = next((each for each in map(runner_of, parts) if each and each.runs_tests), None)
        outcome = _OUTCOMES.get(event.result, "unknown")
        subjects: list[ToolSubject] = [subject for argv in parts for subject in subjects_of(argv)]
        is_tests = bool(tally or runner) or text.startswith(history.contract.audit.test_commands)
        if subjects or not is_tests:
            passed = None if outcome == "unknown" else outcome == "passed"
            kinds = tuple(subjects) or ("checks",)
            history.tool_runs.append(ToolRun(began, event.started, text, "", kinds, passed, history.project.root))
        if is_tests:
            report = (
                None
                if tally is None
                else RunnerReport(
                    runner=tally.runner,
                    passed=tally.passed,
                    failed=tally.failed,
                    skipped=tally.skipped,
                    failures=event.failures or (),
                    outcome="empty" if event.result == "not_measured" else "failed" if tally.failed else "passed",
                )
            )
            note = (event.actual or event.result) if outcome == "unknown" else None
            run = TestRun(began, ended, event.started, brief(text, 200), history.project.root, outcome, note, report)
            run.selection = runner.selection if runner else ()
            history.test_runs.append(run)
        kind: StepKind = "test" if is_tests else "command"
        history.steps.append(AuditStep(event.started, kind, brief(text, 200), event.actual or event.result))

    def _call(self, call: Call) -> None:
        action, history = call.action, self.history
        cwd = history.project.resolve(action.cwd, history.project.root) if action.cwd else history.project.root
        if action.effect == "shell":
            tests = self.commands.read(call, cwd) if call.status != "denied" else []
            history.steps.append(_command_step(call, tests))
        elif action.effect != "poll":
            names = [edit.path for edit in action.edits or ()] if action.effect == "edit" else action.paths
            paths = [history.project.resolve(name, cwd) for name in names or ()]
            self._tool(call, paths, cwd)
            if is_unread_tool(call):
                self.commands.other_tool(call, cwd)
            history.steps.append(_tool_step(call, [history.project.shown(path) for path in paths]))
        if action.call in self.reported and action.basis != "observed":
            after_its_effects = (call.began[0], END[0])
            for event in self.reported[action.call]:
                self.tree.reported(event, call.seq, after_its_effects, cwd, action.edits or ())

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
        return AuditStep(call.seq, "test", subject, ", ".join(dict.fromkeys(map(_test_result, tests))))
    result = (call.status or "no result") if call.exit_code is None else f"exit {call.exit_code}"
    return AuditStep(call.seq, "command", subject, result)


def _tool_step(call: Call, paths: list[str]) -> AuditStep:
    action, shown = call.action, ", ".join(dict.fromkeys(paths))
    kind: StepKind
    if action.effect == "edit" or action.effect == "read":
        kind, subject = action.effect, shown
    elif action.effect == "search":
        kind, subject = "search", " in ".join(filter(None, [_search_term(action), shown]))
    else:
        kind = "delegate" if action.effect == "delegate" else "tool"
        subject = f"{action.tool} {_argument(action, 'description')}"
    return AuditStep(call.seq, kind, brief(subject or action.tool, _LONGEST_SUBJECT), call.status or "no result")


def _argument(action: ev.ActionTaken, *keys: str) -> str:
    """The first of these arguments that is text. Clients name the same one differently."""
    arguments = action.arguments if isinstance(action.arguments, dict) else {}
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), "")


def _search_term(action: ev.ActionTaken) -> str:
    return _argument(action, "pattern", "query", "regex")


def _test_result(run: TestRun) -> str:
    if run.outcome == "unknown":
        return f"unknown: {run.note}"
    return run.report.counts if run.report and getattr(run.report, run.outcome) else run.outcome
