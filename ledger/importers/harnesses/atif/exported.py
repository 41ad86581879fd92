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
from ....transcripts.values import dig, first_item, integer, objects, text
from ...generic.runs import fingerprint
from .steps import results_of

Carried = (
    ev.MessageSent
    | ev.ActionTaken
    | ev.ObservationMade
    | ev.UsageReported
    | ev.SubagentStarted
    | ev.SessionNoted
    | ev.ArtifactChanged
)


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
    if not _has_storable_integers(run, carried):
        return None  # So runcard did not write it.
    outputs = _outputs_by_call(steps)
    entries = []
    seen: Counter[str] = Counter()
    for step, items in zip(steps, carried, strict=True):
        for item in items:
            event = item.event
            if item.shown:
                event = _with_content(event, step, outputs)
            name = fingerprint(type(event).__name__, event.subagent, event.position, getattr(event, "call", None))
            seen[name] += 1
            entries.append(Entry(f"exported:{name}:{seen[name]}", event, item.occurred_us, item.by_agent))
    session = fingerprint("runcard", trajectory.get("session_id"))
    opened = ev.SessionOpened(format=format, session=session, source=storable(str(path)), cwd=run.cwd)
    return Transcript(opened=opened, described=run.described, entries=entries)


def _has_storable_integers(run: ExportedRun, carried: list[list[ExportedEvent]]) -> bool:
    values = list(astuple(run.described))
    for items in carried:
        for item in items:
            values += [item.occurred_us, *astuple(item.event)]
    return all(integer(value) is not None for value in values if type(value) is int)


def _outputs_by_call(steps: list[dict[str, Any]]) -> dict[str, object]:
    outputs: dict[str, object] = {}
    for step in steps:
        for result in results_of(step):
            outputs[text(result.get("source_call_id"))] = result.get("content")
    return outputs


def _with_content(event: Carried, step: dict[str, Any], outputs: dict[str, object]) -> Carried:
    """The event with the text, arguments or output that ATIF's own fields hold."""
    if isinstance(event, ev.MessageSent):
        return replace(event, text=text(step.get("message")))
    if isinstance(event, ev.ActionTaken):
        call = first_item(objects(step.get("tool_calls")))
        return replace(event, arguments=dig(call, "arguments"))
    if isinstance(event, ev.ObservationMade):
        return replace(event, output=text(outputs.get(event.call)))
    return event
