"""Reads back the events that `runcard export --atif` puts in `extra`, since ATIF has no place for all they say."""

from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from ....base.text import storable
from ....core import events as ev
from ....transcripts.transcript import Entry, Transcript
from ....transcripts.values import dig, integer, objects, text
from ...generic.runs import fingerprint
from .steps import results_of

Carried = (
    ev.MessageSent | ev.ActionTaken | ev.ObservationMade | ev.UsageReported | ev.SubagentStarted | ev.SessionNoted
    | ev.ArtifactChanged
)  # fmt: skip


class ExportedEvent(Struct, frozen=True, omit_defaults=True):
    event: Carried
    occurred_us: int | None = None
    by_agent: bool = True
    shown: bool = False  # Its text, arguments or output is left out, since ATIF's own fields hold it.


class ExportedRun(Struct, frozen=True):
    cwd: str | None
    described: ev.SessionDescribed


def read_exported(trajectory: dict[str, Any], path: Path, format: str) -> Transcript | None:
    """None for a trajectory that another program wrote or added to."""
    steps = objects(trajectory["steps"])
    try:
        run = msgspec.convert(dig(trajectory, "extra", "runcard"), ExportedRun)
        carried = [msgspec.convert(dig(step, "extra", "runcard"), list[ExportedEvent]) for step in steps]
    except msgspec.ValidationError:
        return None
    parts = (part for items in carried for item in items for part in (item.occurred_us, *astuple(item.event)))
    if any(type(part) is int and integer(part) is None for part in (*parts, *astuple(run.described))):
        return None  # It is too large to store, so runcard did not write it.
    results = (result for step in steps for result in results_of(step))
    outputs = {text(result.get("source_call_id")): result.get("content") for result in results}
    entries, seen = [], Counter[str]()
    for step, items in zip(steps, carried, strict=True):
        for item in items:
            event = item.event
            if item.shown and isinstance(event, ev.MessageSent):
                event = replace(event, text=text(step.get("message")))
            elif item.shown and isinstance(event, ev.ActionTaken):
                event = replace(event, arguments=dig(next(iter(objects(step.get("tool_calls"))), None), "arguments"))
            elif item.shown and isinstance(event, ev.ObservationMade):
                event = replace(event, output=text(outputs.get(event.call)))
            name = fingerprint(type(event).__name__, event.subagent, event.position, getattr(event, "call", None))
            seen[name] += 1
            entries.append(Entry(f"exported:{name}:{seen[name]}", event, item.occurred_us, item.by_agent))
    session = fingerprint("runcard", trajectory.get("session_id"))
    opened = ev.SessionOpened(format=format, session=session, source=storable(str(path)), cwd=run.cwd)
    return Transcript(opened=opened, described=run.described, entries=entries)
