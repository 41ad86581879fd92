"""What another contract's gates and budgets would have stopped, by the rules that judge live calls."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.agent.commands import WORKER_TOOL
from runcard.ledger.agent.shell import SHELL_TOOLS, as_client_call, as_shell_call
from runcard.ledger.base.phrases import SHORT_ID, count, listed
from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.matching import REDACTED, CaselessPath
from runcard.ledger.core.rules.budgets import allowances, decide_limits
from runcard.ledger.core.rules.evolve import evolve
from runcard.ledger.core.rules.gates import Request, decide_call, names_tool
from runcard.ledger.core.rules.state import RunState
from runcard.ledger.core.rules.verdicts import rounds_begun
from runcard.ledger.store.log import END, Log

from ..audit.places import Project, resolve
from ..render.document import Cell, Document, View, abridged, one_line, remarks, toned
from ..run_view import RunView

_WORK = (ev.Step, ev.CallGated, ev.VerdictGiven)
_SPENDING = (ev.UsageReported, ev.CheckFinished, ev.CheckJudged)
_MOST_ROWS = 100


class StoppedCall(Struct, frozen=True, kw_only=True):
    """A call that would have been held or denied, or the point at which a run would have been closed."""

    run: str
    seq: int | None  # None where only a run's total is known.
    decision: Literal["allow", "hold", "deny", "close", "unknown"]
    why: str
    tool: str | None = None
    arguments: Any = None
    recorded: str | None = None  # What a gate decided at the time.
    reward: float | None = None  # The run's.


class ContractTrial:
    """Folds the run as it was, and beside it keeps the counts that the other contract would have kept."""

    def __init__(self, view: RunView, contract: Contract) -> None:
        self._contract = contract
        self._records = view.replay_order
        self._described = view.stated
        self._real = RunState(run=view.run)  # The run as it was recorded.
        self._counts = RunState(run=view.run)  # Only the calls that the other contract would have allowed.
        self._began_us = next((record.occurred_us for record in self._records if record.occurred_us is not None), None)
        self._now_us = self._began_us or 0
        self._seen: set[str] = set()
        self._doubted: set[int] = set()  # Gates whose caps an unknown call may have used up.
        self.calls = 0
        self.sessions: set[str] = set()
        self.unmeasured: list[str] = []

    def stops(self) -> list[StoppedCall]:
        found: list[StoppedCall] = []
        last_work = max((record.seq for record in self._records if isinstance(record.event, _WORK)), default=0)
        for record in self._records:
            if record.seq > last_work:
                continue
            self._advance_clock(record)
            attempt = self._attempt(record.event)  # Calls are counted even after a close.
            if not _ends_closed(found):
                if attempt:
                    found += self._gate(record, attempt)
                else:
                    found += self._rounds(record)
            evolve(self._real, record)
            if isinstance(record.event, _SPENDING) and not _ends_closed(found):
                found += self._closes(record.seq, decide_limits(self._state(), self._now_us))
        if not _ends_closed(found):
            found += self._by_totals()
        return found

    def _advance_clock(self, record: Recorded) -> None:
        """The rules time a live run by the ledger's clock. A transcript has only its own."""
        if self._real.started:
            self._now_us = record.recorded_us
        else:
            self._now_us = max(self._now_us, record.occurred_us or 0)

    def _attempt(self, event: ev.Event) -> ev.ActionTaken | ev.CallGated | None:
        """A held call has only a ruling. A session has an action for every call, under the client's own id."""
        if not isinstance(event, ev.ActionTaken | ev.CallGated) or event.call in self._seen:
            return None
        if isinstance(event, ev.CallGated) and self._real.session:
            return None
        self._seen.add(event.call)
        if isinstance(event, ev.CallGated) and event.session:
            self.sessions.add(event.session)
        else:
            self.calls += 1
        return event

    def _state(self) -> RunState:
        """The run so far, as it would stand under the other contract."""
        real = self._real
        counts = self._counts
        started_us = real.started_us
        if not real.started:
            started_us = self._began_us or 0
        return replace(
            real,
            contract=self._contract,
            closed=None,
            closed_us=None,
            holds={},
            latest_holds={},
            waiting=set(),
            started_us=started_us,
            spent=replace(real.spent, tool_calls=counts.spent.tool_calls),
            allowed_calls=counts.allowed_calls,
            allowed_totals=counts.allowed_totals,
        )

    def _gate(self, record: Recorded, attempt: ev.ActionTaken | ev.CallGated) -> Iterator[StoppedCall]:
        state = self._state()
        request = self._request(attempt)
        ruling, (gated, *after) = decide_call(state, self._now_us, request)
        if any(isinstance(event, ev.RunClosed) and event.cause == "budget" for event in after):
            yield from self._closes(record.seq, after)
            return
        recorded = attempt.decision if isinstance(attempt, ev.CallGated) else None
        stop = StoppedCall(
            run=state.run,
            seq=record.seq,
            decision=ruling.decision,
            why=ruling.why,
            tool=attempt.tool,
            arguments=attempt.arguments,
            recorded=recorded,
            reward=self._described.reward,
        )
        if doubt := self._doubt(request, ruling.decision):
            self._counts.spent.tool_calls += 1
            yield replace(stop, decision="unknown", why=doubt)
            return
        evolve(self._counts, replace(record, event=gated, critical=0))
        was_stopped_then = recorded in ("hold", "deny") and not request.exempt
        if ruling.decision != "allow" or was_stopped_then:
            yield stop
        yield from self._closes(record.seq, after)

    def _request(self, attempt: ev.ActionTaken | ev.CallGated) -> Request:
        is_from_a_session = bool(getattr(attempt, "session", None))
        is_worker_command = attempt.tool == WORKER_TOOL and self._real.started is not None
        request = Request(
            call=attempt.call,
            tool=attempt.tool,
            arguments=attempt.arguments,
            fingerprint=attempt.call,
            exempt=is_from_a_session or is_worker_command,
        )
        if isinstance(attempt, ev.ActionTaken) and self._real.session is not None:
            return self._client_request(request, attempt, Project(self._real.session.cwd))
        if attempt.tool in SHELL_TOOLS:
            return as_shell_call(self._contract, request)
        return request

    def _client_request(self, request: Request, action: ev.ActionTaken, project: Project) -> Request:
        """A session's call, as a hook would have put it to the gate."""
        if action.effect == "shell":
            request = replace(request, arguments=_shell_arguments(action))
        folder = resolve(action.cwd or project.root, project.root)

        def relative(path: str) -> str:
            found = posixpath.relpath(project.resolve(path, folder), project.root)
            if project.ignores_case:
                return CaselessPath(found)
            return found

        return as_client_call(self._contract, request, action, relative)

    def _doubt(self, request: Request, decision: str) -> str | None:
        """Why it cannot be known what the gates would have decided."""
        names = () if request.exempt else (request.tool, *request.aliases)
        capped = set()
        reads_arguments = False
        for number, gate in enumerate(self._contract.gate):
            if not names_tool(gate.tool, names):
                continue
            if gate.is_capped:
                capped.add(number)
            if gate.where:
                reads_arguments = True
        if reads_arguments and _are_lost(request.arguments):
            self._doubted |= capped
            return "its arguments were redacted, erased or never recorded"
        if decision == "allow" and capped & self._doubted:
            return "an earlier call that is unknown may have used up its cap"
        return None

    def _rounds(self, record: Recorded) -> Iterator[StoppedCall]:
        allowed = self._contract.budget.rounds
        event = record.event
        asks_for_more = isinstance(event, ev.VerdictGiven) and event.value == "revise"
        if asks_for_more and self._contract.goal and self._real.is_task and rounds_begun(self._real) >= allowed:
            yield self._close(record.seq, f"The budget of {count(allowed, 'revision round')} is spent.")

    def _closes(self, seq: int | None, events: list[ev.Event]) -> Iterator[StoppedCall]:
        for event in events:
            if isinstance(event, ev.RunClosed):
                yield self._close(seq, event.reason or "")

    def _close(self, seq: int | None, why: str) -> StoppedCall:
        return StoppedCall(run=self._real.run, seq=seq, decision="close", why=why, reward=self._described.reward)

    def _by_totals(self) -> Iterator[StoppedCall]:
        """Some formats give only a run's totals, which show that a budget ran out but not when."""
        state = self._state()
        for name in ("input_tokens", "output_tokens", "cost_usd"):
            total = getattr(self._described, name)
            if total is not None:
                setattr(state.spent, name, total)
        is_timed = state.started is not None or self._began_us is not None
        for allowance in allowances(state, self._now_us):
            if allowance.used is None or (allowance.name == "minutes" and not is_timed):
                self.unmeasured.append(allowance.name)
        if state.session:
            yield from self._closes(None, decide_limits(state, self._now_us))


def _shell_arguments(action: ev.ActionTaken) -> dict[str, Any] | None:
    """A hook calls the text `command`. A transcript may keep it under another name."""
    if action.command is None:
        return None
    if isinstance(action.arguments, Mapping):
        return {**action.arguments, "command": action.command}
    return {"command": action.command}


def _are_lost(arguments: object) -> bool:
    return arguments is None or REDACTED.encode() in msgspec.json.encode(arguments)


def _ends_closed(stops: list[StoppedCall]) -> bool:
    return bool(stops) and stops[-1].decision == "close"


class ContractReplay(View, frozen=True, kw_only=True):
    runs: int
    calls: int
    stopped: tuple[StoppedCall, ...]
    unknown: tuple[StoppedCall, ...]
    freed: tuple[StoppedCall, ...]  # Held or denied at the time, and allowed by this contract.
    unmeasured: dict[str, int]  # For each budget, the runs that do not record what it limits.
    other_sessions: tuple[str, ...]  # Hooked sessions whose calls spent the budget here. Their own runs have them.

    def _document(self) -> Document:
        sections = [
            abridged("Would have been stopped", map(_row, self.stopped), _MOST_ROWS),
            abridged("Unknown", map(_row, self.unknown), _MOST_ROWS),
            abridged("Stopped then, and allowed by this contract", map(_row, self.freed), _MOST_ROWS),
            remarks(*_notes(self)),
        ]
        return Document("Replay under another contract", None, sections)


def _notes(replay: ContractReplay) -> Iterator[str]:
    affected = {stop.run: stop.reward for stop in replay.stopped}
    closed = sum(stop.decision == "close" for stop in replay.stopped)
    calls = len(replay.stopped) - closed
    stopped = f"{calls:,} of {count(replay.calls, 'call')}"
    if closed:
        stopped += f" and closed {count(closed, 'run')}"
    yield f"It would have held or denied {stopped}, in {len(affected):,} of {count(replay.runs, 'run')}."
    graded = [reward for reward in affected.values() if reward is not None]
    if graded:
        yield f"Of those runs, {len(graded):,} had a reward, and {sum(each >= 1 for each in graded):,} a full one."
    for name, runs in replay.unmeasured.items():
        yield f"The {name} budget cannot be applied to {count(runs, 'run')}, in which that was not recorded."
    if replay.other_sessions:
        yield f"To gate the calls of hooked sessions, replay {listed(run[:SHORT_ID] for run in replay.other_sessions)}."
    if calls:
        yield "Later calls are taken as recorded; once stopped, the agent might have done otherwise."


def _row(stop: StoppedCall) -> list[Cell]:
    arguments = ""
    if stop.arguments is not None:
        arguments = one_line(msgspec.json.encode(stop.arguments).decode(), 160)
    what = stop.why
    if stop.tool:
        what = f"{stop.tool} {arguments}\n{stop.why}"
    decision = toned(stop.decision)
    if stop.decision == "close":
        decision = toned("timebox", "close")
    seq = f"#{stop.seq}" if stop.seq else ""
    return [stop.run[:SHORT_ID], seq, decision, what]


def replay_contract(log: Log, runs: Iterable[str], contract: Contract, until: int = END) -> ContractReplay:
    stops: list[StoppedCall] = []
    unmeasured: Counter[str] = Counter()
    replayed = set()
    sessions = set()
    calls = 0
    for run in runs:
        trial = ContractTrial(RunView(log, run, until), contract)
        stops += trial.stops()
        replayed.add(run)
        sessions |= trial.sessions
        calls += trial.calls
        unmeasured.update(trial.unmeasured)
    return ContractReplay(
        runs=len(replayed),
        calls=calls,
        stopped=tuple(stop for stop in stops if stop.decision in ("hold", "deny", "close")),
        unknown=tuple(stop for stop in stops if stop.decision == "unknown"),
        freed=tuple(stop for stop in stops if stop.decision == "allow"),
        unmeasured=dict(unmeasured),
        other_sessions=tuple(sorted(sessions - replayed)),
    )
