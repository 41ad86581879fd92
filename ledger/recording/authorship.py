"""Who made a change that a hook's scan has found. Several agents and people may share one folder."""

import os

from ..core.events import RUNTIME, ActionTaken, Change
from ..shell.read_only import only_reads
from ..workspace.open_calls import OpenCall, caused_by, is_live_in, open_writers
from ..workspace.scan import Cause
from .session import Session

_SAME_BATCH_US = 5_000_000


def cause_of(session: Session, action: ActionTaken, changes: tuple[Change, ...], *, finished: bool) -> Cause:
    """Names the call that made the changes, if no other could have. Otherwise they are just the agent's, or nobody's.

    The scan came just before `action`, or just after it if it has `finished`.
    """
    root = session.workspace.root
    writers = open_writers(session.log)
    could_be_this_call = finished and action.effect != "poll" and not only_reads(action.command)
    has_rival = any(_runs_beside(session, action, call) for call in writers)

    changed = {os.path.join(root, change.path) for change in changes}
    for call in writers:
        record, other = call
        if record.run == session.run or not is_live_in(root, call, session.now_us):
            continue
        named = {os.path.realpath(os.path.join(other.cwd or "", edit.path)) for edit in other.edits or ()}
        is_only_suspect = not (named or could_be_this_call or has_rival)
        if changed <= named or is_only_suspect:
            return caused_by(call)

    if could_be_this_call and (action.effect == "edit" or not has_rival):
        return Cause(run=session.run, actor=session.agent, call=action.call, subagent=action.subagent)
    return Cause(run=session.run, actor=session.agent if has_rival else RUNTIME)


def _runs_beside(session: Session, action: ActionTaken, call: OpenCall) -> bool:
    """Whether another call of the same session may have been running at the same time as `action`."""
    record, other = call
    if record.run != session.run or other.call == action.call:
        return False
    if other.subagent != action.subagent:
        return True
    return session.hooks.runs_writers_together and record.recorded_us > _began_us(session, action) - _SAME_BATCH_US


def _began_us(session: Session, action: ActionTaken) -> int:
    record = session.log.get(session.log.seq_of(session.run, f"action:{action.call}") or 0)
    return record.recorded_us if record else session.now_us
