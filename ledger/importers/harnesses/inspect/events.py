"""What a sample's events add to its messages: times, exit codes, and calls that the messages no longer hold."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from ....transcripts.values import first_text, integer, mapping, objects, text

SampleEvent = dict[str, Any]


class ToolEvent(NamedTuple):
    fields: SampleEvent
    exit_code: int | None


def flattened(events: object, depth: int = 20) -> Iterator[SampleEvent]:
    """Older logs keep a tool's own events inside it."""
    for event in objects(events) if depth else ():
        yield event
        yield from flattened(event.get("events"), depth - 1)


def tool_events(events: list[SampleEvent]) -> list[ToolEvent]:
    """Each call, with the exit code of the sandbox command that has its text and ran in its turn."""
    turns: list[list[SampleEvent]] = [[]]
    for event in events:
        if event.get("event") in ("model", "score") or event.get("type") in ("scorers", "scorer"):
            turns.append([])
        turns[-1].append(event)
    found = []
    for turn in turns:
        executed = [
            (_script(event), integer(event.get("result")))
            for event in turn
            if (event.get("event"), event.get("action")) == ("sandbox", "exec")
        ]
        for event in turn:
            if event.get("event") == "tool":
                script = first_text(mapping(event.get("arguments")), "command", "cmd", "code")
                index = next((at for at, (ran, _) in enumerate(executed) if script and ran == script), None)
                found.append(ToolEvent(event, None if index is None else executed.pop(index)[1]))
    return found


def _script(event: SampleEvent) -> str:
    if piped := text(event.get("input")):
        return piped
    try:
        return "".join(shlex.split(text(event.get("cmd")))[-1:])
    except ValueError:
        return ""
