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
        self._contract, self._records, self._described = contract, view.replay_order, view.stated
        self._real, self._counts = RunState(run=view.run), RunState(run=view.run)
        self._began_us = next((record.occurred_us for record in self._records if record.occurred_us is not None), None)
        self._now_us = self._began_us or 0
        self._seen: set[str] = set()
        self._doubted: set[int] = set()  # Gates whose caps an unknown call may have used up.
        self.calls = 0
        self.sessions: set[str] = set()
        self.unmeasured: list[str] = []

    def stops(self) -> list[StoppedCall]:
        found: list[StoppedCall] = []
        last = max((record.seq for record in self._records if isinstance(record.event, _WORK)), default=0)
        for record in (record for record in self._records if record.seq <= last):
            # The rules time a live run by the ledger's clock. A transcript has only its own.
            self._now_us = record.recorded_us if self._real.started else max(self._now_us, record.occurred_us or 0)
            attempt = self._attempt(record.event)  # Calls are counted even after a close.
            if not _ends_closed(found):
                found += self._gate(record, attempt) if attempt else self._rounds(record)
            evolve(self._real, record)
            if isinstance(record.event, _SPENDING) and not _ends_closed(found):
                found += self._closes(record.seq, decide_limits(self._state(), self._now_us))
        return found if _ends_closed(found) else [*found, *self._by_totals()]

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
        real, counts = self._real, self._counts
        return replace(
            real, contract=self._contract, closed=None, closed_us=None, holds={}, latest_holds={}, waiting=set(),
            started_us=real.started_us if real.started else self._began_us or 0,
            spent=replace(real.spent, tool_calls=counts.spent.tool_calls),
            allowed_calls=counts.allowed_calls, allowed_totals=counts.allowed_totals,
        )  # fmt: skip

    def _gate(self, record: Recorded, attempt: ev.ActionTaken | ev.CallGated) -> Iterator[StoppedCall]:
        state, request = self._state(), self._request(attempt)
        ruling, (gated, *after) = decide_call(state, self._now_us, request)
        if any(isinstance(event, ev.RunClosed) and event.cause == "budget" for event in after):
            yield from self._closes(record.seq, after)
            return
        recorded = attempt.decision if isinstance(attempt, ev.CallGated) else None
        stop = StoppedCall(
            run=state.run, seq=record.seq, decision=ruling.decision, why=ruling.why, tool=attempt.tool,
            arguments=attempt.arguments, recorded=recorded, reward=self._described.reward,
        )  # fmt: skip
        if doubt := self._doubt(request, ruling.decision):
            self._counts.spent.tool_calls += 1
            yield replace(stop, decision="unknown", why=doubt)
            return
        evolve(self._counts, replace(record, event=gated, critical=0))
        if ruling.decision != "allow" or (recorded in ("hold", "deny") and not request.exempt):
            yield stop
        yield from self._closes(record.seq, after)

    def _request(self, attempt: ev.ActionTaken | ev.CallGated) -> Request:
        tool, arguments = attempt.tool, attempt.arguments
        exempt = bool(getattr(attempt, "session", None)) or (tool == WORKER_TOOL and self._real.started is not None)
        request = Request(call=attempt.call, tool=tool, arguments=arguments, fingerprint=attempt.call, exempt=exempt)
        if isinstance(attempt, ev.CallGated) or self._real.session is None:
            return as_shell_call(self._contract, request) if tool in SHELL_TOOLS else request
        if attempt.effect == "shell":  # A transcript may keep the text under another name than a hook gives it.
            given = arguments if isinstance(arguments, Mapping) else {}
            arguments = None if attempt.command is None else {**given, "command": attempt.command}
        project = Project(self._real.session.cwd)
        root = project.root
        folder = resolve(attempt.cwd or root, root)

        def relative(path: str) -> str:
            found = posixpath.relpath(project.resolve(path, folder), root)
            return CaselessPath(found) if project.ignores_case else found

        return as_client_call(self._contract, replace(request, arguments=arguments), attempt, relative)

    def _doubt(self, request: Request, decision: str) -> str | None:
        names = () if request.exempt else (request.tool, *request.aliases)
        gates = [(number, gate) for number, gate in enumerate(self._contract.gate) if names_tool(gate.tool, names)]
        capped = {n for n, gate in gates if gate.is_capped}
        reads_arguments, arguments = any(gate.where for _, gate in gates), request.arguments
        if reads_arguments and (arguments is None or REDACTED.encode() in msgspec.json.encode(arguments)):
            self._doubted |= capped
            return "its arguments were redacted, erased or never recorded"
        if decision == "allow" and capped & self._doubted:
            return "an earlier call that is unknown may have used up its cap"
        return None

    def _rounds(self, record: Recorded) -> Iterator[StoppedCall]:
        allowed, event = self._contract.budget.rounds, record.event
        asks_for_more = isinstance(event, ev.VerdictGiven) and event.value == "revise"
        if asks_for_more and self._contract.goal and self._real.is_task and rounds_begun(self._real) >= allowed:
            yield self._close(record.seq, f"The budget of {count(allowed, 'revision round')} is spent.")

    def _closes(self, seq: int | None, events: list[ev.Event]) -> Iterator[StoppedCall]:
        return (self._close(seq, event.reason or "") for event in events if isinstance(event, ev.RunClosed))

    def _close(self, seq: int | None, why: str) -> StoppedCall:
        return StoppedCall(run=self._real.run, seq=seq, decision="close", why=why, reward=self._described.reward)

    def _by_totals(self) -> Iterator[StoppedCall]:
        """Some formats give only a run's totals, which show that a budget ran out but not when."""
        state, totals = self._state(), self._described
        for name in ("input_tokens", "output_tokens", "cost_usd"):
            if (total := getattr(totals, name)) is not None:
                setattr(state.spent, name, total)
        is_timed = state.started is not None or self._began_us is not None
        for allowance in allowances(state, self._now_us):
            if allowance.used is None or (allowance.name == "minutes" and not is_timed):
                self.unmeasured.append(allowance.name)
        if state.session:
            yield from self._closes(None, decide_limits(state, self._now_us))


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
    stopped = f"{calls:,} of {count(replay.calls, 'call')}" + (f" and closed {count(closed, 'run')}" if closed else "")
    yield f"It would have held or denied {stopped}, in {len(affected):,} of {count(replay.runs, 'run')}."
    if graded := [reward for reward in affected.values() if reward is not None]:
        yield f"Of those runs, {len(graded):,} had a reward, and {sum(each >= 1 for each in graded):,} a full one."
    for name, runs in replay.unmeasured.items():
        yield f"The {name} budget cannot be applied to {count(runs, 'run')}, in which that was not recorded."
    if replay.other_sessions:
        yield f"To gate the calls of hooked sessions, replay {listed(run[:SHORT_ID] for run in replay.other_sessions)}."
    if calls:
        yield "Later calls are taken as recorded; once stopped, the agent might have done otherwise."


def _row(stop: StoppedCall) -> list[Cell]:
    arguments = "" if stop.arguments is None else one_line(msgspec.json.encode(stop.arguments).decode(), 160)
    what = f"{stop.tool} {arguments}\n{stop.why}" if stop.tool else stop.why
    decision = toned("timebox", "close") if stop.decision == "close" else toned(stop.decision)
    return [stop.run[:SHORT_ID], f"#{stop.seq}" if stop.seq else "", decision, what]


def replay_contract(log: Log, runs: Iterable[str], contract: Contract, until: int = END) -> ContractReplay:
    stops: list[StoppedCall] = []
    unmeasured: Counter[str] = Counter()
    replayed, sessions, calls = set(), set(), 0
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
