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
        if self.status in (None, "running"):
            return END
        return self.last_heard


def timeline(records: Iterable[Recorded]) -> list[Recorded]:
    """Orders one run's events. Clocks decide how conversations interleave, but never reorder a conversation."""
    opening: list[Recorded] = []
    live: list[Recorded] = []  # Recorded as they happened, so they have no position in a transcript.
    threads: dict[str | None, list[Recorded]] = {}  # By subagent. None is the main conversation.
    for record in sorted(records, key=attrgetter("seq")):
        event = record.event
        if isinstance(event, POSITIONED) and event.position is not None:
            threads.setdefault(event.subagent, []).append(record)
        elif isinstance(event, ev.SessionOpened):
            opening.append(record)
        else:
            live.append(record)
    for thread in threads.values():
        thread.sort(key=attrgetter("event.position"))
    main = threads.pop(None, [])
    imported = _with_subagents(main, threads)
    if not (live and imported):
        return opening + live + imported
    return opening + _after_their_actions(_merge(live, imported))


def _with_subagents(ordered: list[Recorded], threads: dict[str | None, list[Recorded]]) -> list[Recorded]:
    """Moves each of the threads into the main conversation."""
    while threads:
        # A subagent that was started by another waits until that one has its place.
        placed = {record.event.call for record in ordered if isinstance(record.event, ev.ActionTaken)}
        ready = [name for name, thread in threads.items() if _delegating_call(thread) in placed]
        for name in reversed(ready or list(threads)):
            ordered = _with_subagent(ordered, threads.pop(name))
    return ordered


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
        elif isinstance(event, ev.ObservationMade) and event.call in by_id:
            outputs = live if event.position is None else imported
            _observe(by_id[event.call], event, (index, 0), outputs.setdefault(event.call, []))
    # If a hook and the transcript both have a call's output, the transcript's wins: it is later and more complete.
    for call_id, pieces in (*live.items(), *imported.items()):
        call = by_id[call_id]
        if any(pieces) or (pieces and call.output is None):
            call.output = _joined(pieces)
    return list(by_id.values())


def _observe(call: Call, event: ev.ObservationMade, at: Moment, pieces: list[str]) -> None:
    had_ended = call.status not in (None, "running", "unknown")
    is_final = event.status not in ("running", "unknown")
    if not had_ended:
        call.last_heard = at
    if is_final or not had_ended:
        call.status = event.status
    if event.exit_code is not None:
        call.exit_code = event.exit_code
    if event.lost:
        call.lost = event.lost
    if event.status == "running":
        call.outlived_turn = True
    is_repeat = had_ended and pieces and event.output == pieces[-1]
    if event.output is not None and not is_repeat:
        pieces.append(event.output)


def _joined(pieces: list[str]) -> str:
    """Each piece starts on a new line."""
    lines = [piece.removesuffix("\n") for piece in pieces[:-1] if piece]
    return "\n".join([*lines, pieces[-1]])


def _delegating_call(thread: list[Recorded]) -> str | None:
    for record in thread:
        if isinstance(record.event, ev.SubagentStarted) and record.event.call:
            return record.event.call
    return None


def _with_subagent(parent: list[Recorded], thread: list[Recorded]) -> list[Recorded]:
    start = _place_after(_delegating_call(thread), parent)
    if _has_clock(thread) and _has_clock(parent):
        return parent[:start] + _merge(thread, parent[start:])
    if start:
        return parent[:start] + thread + parent[start:]
    # With neither a call nor a clock, the end is the one place that cannot hide an edit behind a test run.
    return parent + thread


def _place_after(call: str | None, thread: list[Recorded]) -> int:
    """0 if the thread does not make that call."""
    for index, record in enumerate(thread):
        if isinstance(record.event, ev.ActionTaken) and record.event.call == call:
            return index + 1
    return 0


def _has_clock(thread: list[Recorded]) -> bool:
    return any(record.occurred_us is not None for record in thread)


def _clocks(thread: list[Recorded]) -> list[int]:
    """Each event's time, never running backwards. One with no clock happened with its neighbour."""
    times = [_known_time(record) for record in thread]
    latest = next((time for time in times if time is not None), 0)
    clocks = []
    for time in times:
        if time is not None and time > latest:
            latest = time
        clocks.append(latest)
    return clocks


def _known_time(record: Recorded) -> int | None:
    if record.occurred_us is not None:
        return record.occurred_us
    was_recorded_live = getattr(record.event, "position", None) is None
    if was_recorded_live:
        return record.recorded_us
    return None


def _merge(first: list[Recorded], second: list[Recorded]) -> list[Recorded]:
    """Interleave by clock, keeping the order of each. `first` wins a tie."""
    merged: list[Recorded] = []
    clocks = _clocks(second)
    taken = 0
    for record, time in zip(first, _clocks(first), strict=True):
        while taken < len(second) and clocks[taken] < time:
            merged.append(second[taken])
            taken += 1
        merged.append(record)
    return merged + second[taken:]


def _after_their_actions(merged: list[Recorded]) -> list[Recorded]:
    """Moves a result or a change after its call, where the clocks put it before."""
    waiting: dict[str, list[Recorded]] = {}  # By call, until that call has its place.
    for record in merged:
        if isinstance(record.event, ev.ActionTaken):
            waiting[record.event.call] = []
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
