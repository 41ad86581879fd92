"""Who made a change that a hook's scan has found. Several agents and people may share one folder."""

import os
from collections.abc import Iterable, Iterator

from ..core.events import RUNTIME, ActionTaken, Actor, Change, MessageSent, ObservationMade, Recorded
from ..shell.read_only import only_reads
from ..transcripts.values import is_within
from ..workspace.scan import Cause
from .session import Session

_RECENT_EVENTS = 60
_SAME_BATCH_US = 5_000_000
_LONGEST_CALL_US = 600_000_000


def cause_of(session: Session, action: ActionTaken, changes: tuple[Change, ...], *, finished: bool) -> Cause:
    """A change belongs to a call only if no other could have made it. Otherwise it is just the agent's."""
    log, root = session.log, session.workspace.root
    recent = log.find(after=log.head() - _RECENT_EVENTS, body={"position": None}).records(text=True)
    batch_us = _began_us(session, action) - _SAME_BATCH_US
    writers = [(at, other) for at, other in _unanswered(recent) if _may_write(other)]
    writers = [(at, other) for at, other in writers if (at.run, other.call) != (session.run, action.call)]
    overlapping = any(
        other.subagent != action.subagent or (session.hooks.runs_writers_together and at.recorded_us > batch_us)
        for at, other in writers
        if at.run == session.run
    )
    is_suspect = finished and action.effect != "poll" and not only_reads(action.command)
    changed = {os.path.join(root, change.path) for change in changes}
    for at, other in writers:
        is_live = at.recorded_us > session.now_us - _LONGEST_CALL_US and is_within(other.cwd or "", root)
        if at.run != session.run and is_live:
            named = {os.path.realpath(os.path.join(other.cwd or "", edit.path)) for edit in other.edits or ()}
            if changed <= named or not (named or is_suspect or overlapping):
                return Cause(run=at.run, actor=Actor(at.actor, "worker"), call=other.call, subagent=other.subagent)
    if is_suspect and (action.effect == "edit" or not overlapping):
        return Cause(run=session.run, actor=session.agent, call=action.call, subagent=action.subagent)
    return Cause(run=session.run, actor=session.agent if overlapping else RUNTIME)


def _began_us(session: Session, action: ActionTaken) -> int:
    record = session.log.get(session.log.seq_of(session.run, f"action:{action.call}") or 0)
    return record.recorded_us if record else session.now_us


def _may_write(action: ActionTaken) -> bool:
    return action.effect == "edit" or (action.effect == "shell" and not only_reads(action.command))


def _unanswered(records: Iterable[Recorded]) -> Iterator[tuple[Recorded, ActionTaken]]:
    """The latest first. A call that its client refused never gets a result, so the end of its turn ends it."""
    ended: set[tuple[str | None, str | None]] = set()
    for record in reversed(list(records)):
        event = record.event
        if isinstance(event, ObservationMade):
            ended.add((record.run, event.call))
        elif isinstance(event, MessageSent):
            ended.add((record.run, event.subagent))
        elif isinstance(event, ActionTaken) and not ended & {(record.run, event.call), (record.run, event.subagent)}:
            yield record, event
