"""What another contract's gates and budgets would have stopped, by the rules that judge live calls."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from runcard.ledger.base.phrases import SHORT_ID, count, listed
from runcard.ledger.core.contract.model import Contract
from runcard.ledger.store.log import END, Log

from ..render.document import Cell, Document, Section, abridged, one_line, toned
from ..render.view import View
from ..run_view import RunView
from .trial import ContractTrial, StoppedCall

_MOST_ROWS = 100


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
            _section("Would have been stopped", self.stopped),
            _section("Unknown", self.unknown),
            _section("Stopped then, and allowed by this contract", self.freed),
            Section(None, [[note] for note in _notes(self)]),
        ]
        return Document("Replay under another contract", None, sections)


def _notes(replay: ContractReplay) -> Iterator[str]:
    affected = {stop.run: stop.reward for stop in replay.stopped}
    closed = sum(stop.decision == "close" for stop in replay.stopped)
    calls = len(replay.stopped) - closed
    yield (
        f"It would have held or denied {calls:,} of {count(replay.calls, 'call')}"
        + (f" and closed {count(closed, 'run')}" if closed else "")
        + f", in {len(affected):,} of {count(replay.runs, 'run')}."
    )
    if graded := [reward for reward in affected.values() if reward is not None]:
        yield f"Of those runs, {len(graded):,} had a reward, and {sum(each >= 1 for each in graded):,} a full one."
    for name, runs in replay.unmeasured.items():
        yield f"The {name} budget cannot be applied to {count(runs, 'run')}, in which that was not recorded."
    if replay.other_sessions:
        yield f"To gate the calls of hooked sessions, replay {listed(run[:SHORT_ID] for run in replay.other_sessions)}."
    if calls:
        yield "Later calls are taken as recorded; once stopped, the agent might have done otherwise."


def _section(title: str, stops: tuple[StoppedCall, ...]) -> Section:
    return abridged(title, map(_row, stops), _MOST_ROWS)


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
