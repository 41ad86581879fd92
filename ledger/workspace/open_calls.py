"""The calls of hooked sessions that have begun and not ended, and that may be writing files."""

from ..clients import is_started_by_an_agent
from ..core.events import ActionTaken, Actor, MessageSent, ObservationMade, Recorded
from ..shell.read_only import only_reads
from ..store.log import Log
from ..transcripts.values import is_within
from .scan import Cause

_RECENT_EVENTS = 60
_LONGEST_CALL_US = 600_000_000
_FROM_A_HOOK = {"position": None}  # A step from a transcript has its place there.

OpenCall = tuple[Recorded, ActionTaken]


def open_writers(log: Log) -> list[OpenCall]:
    """The latest first. A call that its client refused never gets a result, so the end of its turn ends it."""
    recent = log.find(after=log.head() - _RECENT_EVENTS, body=_FROM_A_HOOK).records(text=True)
    ended: set[tuple[str | None, str | None]] = set()
    found = []
    for record in reversed(list(recent)):
        event = record.event
        if isinstance(event, ObservationMade):
            ended.add((record.run, event.call))
        elif isinstance(event, MessageSent):
            ended.add((record.run, event.subagent))
        elif isinstance(event, ActionTaken) and _may_write(event):
            has_ended = (record.run, event.call) in ended or (record.run, event.subagent) in ended
            if not has_ended:
                found.append((record, event))
    return found


def _may_write(action: ActionTaken) -> bool:
    return action.effect == "edit" or (action.effect == "shell" and not only_reads(action.command))


def is_live_in(root: str, call: OpenCall, now_us: int) -> bool:
    record, action = call
    return record.recorded_us > now_us - _LONGEST_CALL_US and is_within(action.cwd or "", root)


def caused_by(call: OpenCall) -> Cause:
    record, action = call
    return Cause(run=record.run, actor=Actor(record.actor, "worker"), call=action.call, subagent=action.subagent)


def call_around_this_command(log: Log, root: str) -> Cause:
    """An agent may edit a file and run runcard in one call. That command's scan then sees the edit before any hook."""
    calls = [call for call in open_writers(log) if is_live_in(root, call, log.clock()) and call[1].basis == "observed"]
    if len(calls) == 1 and ("runcard" in (calls[0][1].command or "") or is_started_by_an_agent()):
        return caused_by(calls[0])
    return Cause()
