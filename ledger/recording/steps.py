"""A hook's tool call and its result, as events."""

from __future__ import annotations

import os
from hashlib import sha256

from ..clients import load_client
from ..clients.protocol import Payload
from ..core.events import ActionTaken, ObservationMade
from ..transcripts.calls import CallResult


def action_of(payload: Payload) -> ActionTaken:
    return load_client(payload.client).hooks().tool_use(payload).as_event(payload.call, payload.subagent)


def observation_of(payload: Payload, action: ActionTaken, result: CallResult) -> ObservationMade:
    return ObservationMade(
        subagent=payload.subagent,
        call=action.call,
        status=result.status,
        exit_code=result.exit_code,
        lost=result.lost,
        duration_ms=payload.duration_ms,
        output=result.output,
    )


def likeness(action: ActionTaken) -> str:
    """What a hook and a transcript agree on about a call when they share no id for it."""
    names = sorted({os.path.basename(path) for path in (*(action.paths or ()), *(e.path for e in action.edits or ()))})
    what = action.tool if action.effect == "other" else action.effect
    return sha256(ascii((what, action.command, names)).encode()).hexdigest()[:10]


def is_conclusive(action: ActionTaken, seen: ObservationMade) -> bool:
    """Whether the transcript can have nothing to add."""
    has_code = action.effect != "shell" or seen.exit_code is not None
    return seen.status in ("ok", "error") and has_code and seen.lost is None and action.effect != "delegate"
