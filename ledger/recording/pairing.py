"""Takes out of a transcript what the session's hooks have already recorded, so that nothing is doubled."""

from __future__ import annotations

from collections import Counter, defaultdict

from msgspec.structs import replace

from ..core.events import ActionTaken, ArtifactChanged, MessageSent, ObservationMade, Recorded, SubagentStarted
from ..store.log import Log
from ..transcripts.transcript import Entry
from .steps import likeness


def unrecorded(log: Log, run: str, entries: list[Entry], known: set[str]) -> list[Entry]:
    live = list(log.find(run=run, kind=("action.taken", "message.sent"), body={"position": None}).records(text=True))
    actions = {record.event.call: record.event for record in live if isinstance(record.event, ActionTaken)}
    names = _hooked_names(log, entries, actions, known)
    said = _already_said(log, entries, live, known)
    left = []
    for entry in entries:
        event = entry.event
        calls = isinstance(event, ActionTaken | ObservationMade | ArtifactChanged | SubagentStarted)
        call = names.get(event.call or "") if calls else None  # type: ignore[union-attr]
        if call is None:
            left += [] if entry.key in said else [entry]
        elif isinstance(event, ActionTaken):
            continue
        elif isinstance(event, ObservationMade):
            left += [] if f"seen:{call}" in known else [replace(entry, event=replace(event, call=call))]
        elif not isinstance(event, ArtifactChanged) or actions[call].basis != "observed":
            left.append(replace(entry, event=replace(event, call=call)))
    return left


def _hooked_names(log: Log, entries: list[Entry], actions: dict[str, ActionTaken], known: set[str]) -> dict[str, str]:
    """The hooks' id for each call of the transcript: by id, by alias, or failing those by likeness and order."""
    events = [entry.event for entry in entries]
    names = {event.call: event.call for event in events if isinstance(event, ActionTaken) and event.call in actions}
    names |= {e.call: e.alias for e in events if isinstance(e, ObservationMade) and e.alias and e.alias in actions}
    unclaimed, claimed = defaultdict(list), set(names.values())
    for call, action in actions.items():
        if call not in claimed:
            unclaimed[likeness(action)].append(call)
    for entry in entries:
        event = entry.event
        if isinstance(event, ActionTaken) and event.call not in names and entry.key not in known:
            as_stored = replace(event, command=event.command and log.redactor.text(event.command))
            if candidates := unclaimed.get(likeness(as_stored)):
                names[event.call] = candidates.pop(0)
    return names


def _already_said(log: Log, entries: list[Entry], live: list[Recorded], known: set[str]) -> set[str]:
    """From the end, since a hook hears a turn's last message and not those before it."""
    messages = (record.event for record in live if isinstance(record.event, MessageSent))
    heard = Counter((message.speaker == "agent", (message.text or "").strip()) for message in messages)
    keys = set()
    for entry in reversed(entries) if heard else ():
        if isinstance(entry.event, MessageSent) and entry.key not in known:
            words = (entry.event.speaker == "agent", log.redactor.text(entry.event.text or "").strip())
            if heard[words]:
                heard[words] -= 1
                keys.add(entry.key)
    return keys
