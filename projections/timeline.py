"""The order in which one run's events happened, which is not always the order in which they were recorded."""

from collections.abc import Iterable
from operator import attrgetter
from typing import TypeAlias

from msgspec import Struct

from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded

# An event's place in the timeline, then an effect's place within that event.
Moment: TypeAlias = tuple[int, int]
START: Moment = (0, -1)
END: Moment = (1 << 62, 0)

POSITIONED = (ev.Step, ev.ArtifactChanged)
_CAUSED_BY_A_CALL = (ev.ObservationMade, ev.ArtifactChanged)


class Call(Struct, kw_only=True):
    """One tool call with everything that came back from it."""

    seq: int
    action: ev.ActionTaken
    began: Moment
    last_heard: Moment  # Of its result, or else of the latest sign of it.
    status: ev.Status | None = None  # None if nothing came back.
    exit_code: int | None = None
    output: str | None = None  # None if nothing came back, or it was erased.
    lost: str | None = None  # The part of the output that was cut away.
    outlived_turn: bool = False  # It was reported as still running at some point.

    @property
    def ended(self) -> Moment:
        return END if self.status in (None, "running") else self.last_heard


def timeline(records: Iterable[Recorded]) -> list[Recorded]:
    """Order one run's events. Clocks merge conversations, and never reorder one."""
    opening: list[Recorded] = []
    live: list[Recorded] = []
    conversations: dict[str | None, list[tuple[int, int, Recorded]]] = {}
    for record in sorted(records, key=attrgetter("seq")):
        event = record.event
        if isinstance(event, POSITIONED) and event.position is not None:
            conversations.setdefault(event.subagent, []).append((event.position, record.seq, record))
        elif isinstance(event, ev.SessionOpened):
            opening.append(record)
        else:
            live.append(record)
    threads = {name: [entry[2] for entry in sorted(entries)] for name, entries in conversations.items()}
    ordered = threads.pop(None, [])
    while threads:
        # A subagent that was started by another waits until that one has its place.
        placed = {record.event.call for record in ordered if isinstance(record.event, ev.ActionTaken)}
        ready = [name for name, thread in threads.items() if _delegating_call(thread) in placed]
        for name in reversed(ready or list(threads)):
            ordered = _with_subagent(ordered, threads.pop(name))
    if not (live and ordered):
        return opening + live + ordered
    return opening + _after_their_actions(_merge(live, ordered))


def calls(ordered: Iterable[Recorded]) -> list[Call]:
    """Pair each action with its observations."""
    by_id: dict[str, Call] = {}
    live: dict[str, list[str]] = {}  # Each call's output, in the pieces that it came in.
    imported: dict[str, list[str]] = {}
    for index, record in enumerate(ordered):
        event = record.event
        if isinstance(event, ev.ActionTaken):
            if event.call not in by_id:
                by_id[event.call] = Call(seq=record.seq, action=event, began=(index, 0), last_heard=(index, 0))
        elif isinstance(event, ev.ObservationMade) and (call := by_id.get(event.call)):
            _observe(call, event, (index, 0), (live if event.position is None else imported).setdefault(event.call, []))
    # Where a hook and the transcript both tell of a call, the transcript is told later and knows more.
    for call_id, pieces in (*live.items(), *imported.items()):
        if any(pieces) or (pieces and by_id[call_id].output is None):
            by_id[call_id].output = pieces[0] if len(pieces) == 1 else _joined(pieces)
    return list(by_id.values())


def _observe(call: Call, event: ev.ObservationMade, at: Moment, pieces: list[str]) -> None:
    ended = call.status not in (None, "running", "unknown")
    if not ended:
        call.last_heard = at
    if not (ended and event.status in ("running", "unknown")):
        call.status = event.status
    if event.exit_code is not None:
        call.exit_code = event.exit_code
    call.lost = event.lost or call.lost
    call.outlived_turn |= event.status == "running"
    if event.output is not None and not (ended and pieces and event.output == pieces[-1]):
        pieces.append(event.output)


def _joined(pieces: list[str]) -> str:
    ended = [piece if piece.endswith("\n") else piece + "\n" for piece in pieces[:-1] if piece]
    return "".join(ended) + pieces[-1]


def _delegating_call(thread: list[Recorded]) -> str | None:
    return next((r.event.call for r in thread if isinstance(r.event, ev.SubagentStarted) and r.event.call), None)


def _with_subagent(parent: list[Recorded], thread: list[Recorded]) -> list[Recorded]:
    call = _delegating_call(thread)
    made = (at for at, r in enumerate(parent) if isinstance(r.event, ev.ActionTaken) and r.event.call == call)
    start = next(made, -1) + 1
    clocked = any(r.occurred_us is not None for r in thread) and any(r.occurred_us is not None for r in parent)
    if clocked:
        return parent[:start] + _merge(thread, parent[start:])
    # With neither a call nor a clock, the end is the one place that cannot hide an edit behind a test run.
    return parent[:start] + thread + parent[start:] if start else parent + thread


def _clocks(thread: list[Recorded]) -> list[int]:
    """Each event's time, never running backwards. One with no clock happened with its neighbour."""
    times = [record.occurred_us if record.occurred_us is not None else _live_time(record) for record in thread]
    latest = next((time for time in times if time is not None), 0)
    clocks = []
    for time in times:
        if time is not None and time > latest:
            latest = time
        clocks.append(latest)
    return clocks


def _live_time(record: Recorded) -> int | None:
    return record.recorded_us if getattr(record.event, "position", None) is None else None


def _merge(first: list[Recorded], second: list[Recorded]) -> list[Recorded]:
    """Interleave by clock, keeping the order of each. `first` wins a tie."""
    merged: list[Recorded] = []
    clocks, taken = _clocks(second), 0
    for record, time in zip(first, _clocks(first), strict=True):
        while taken < len(second) and clocks[taken] < time:
            merged.append(second[taken])
            taken += 1
        merged.append(record)
    return merged + second[taken:]


def _after_their_actions(merged: list[Recorded]) -> list[Recorded]:
    """Moves a result or a change after its call, where the clocks put it before."""
    waiting: dict[str, list[Recorded]] = {r.event.call: [] for r in merged if isinstance(r.event, ev.ActionTaken)}
    ordered: list[Recorded] = []
    for record in merged:
        event = record.event
        if isinstance(event, _CAUSED_BY_A_CALL) and event.call is not None and event.call in waiting:
            waiting[event.call].append(record)
            continue
        ordered.append(record)
        if isinstance(event, ev.ActionTaken):
            ordered += waiting.pop(event.call, [])
    return ordered
