"""Takes out of a transcript what the session's hooks have already recorded, so that nothing is doubled."""

from collections import defaultdict

from msgspec.structs import replace

from ..core.events import ActionTaken, ArtifactChanged, MessageSent, ObservationMade, Recorded
from ..store.log import Log
from ..transcripts.calls import likeness
from ..transcripts.transcript import NO_RESULTS, Entry


def unrecorded(log: Log, run: str, entries: list[Entry], known: set[str]) -> list[Entry]:
    live = list(log.find(run=run, kind=("action.taken", "message.sent"), body={"position": None}).records(text=True))
    actions = {record.event.call: record.event for record in live if isinstance(record.event, ActionTaken)}
    names = _hooked_names(log, entries, actions, known)
    said = _already_said(log, entries, live, known)
    began_us = {record.event.call: record.recorded_us for record in live if isinstance(record.event, ActionTaken)}
    made = {entry.key: entry.event.call for entry in entries if isinstance(entry.event, ActionTaken)}
    calls_us = {key: began_us[names[call]] for key, call in made.items() if call in names}
    is_all_hooked = len(calls_us) == len(made)
    left = []
    for entry in _timed(entries, said | calls_us, log.clock()):
        event = entry.event
        call = names.get(getattr(event, "call", None) or "")
        if call is None:
            is_known = entry.key in said or (is_all_hooked and entry.key.endswith(NO_RESULTS))
            if not is_known:
                left.append(entry)
        elif isinstance(event, ActionTaken):
            continue
        elif isinstance(event, ObservationMade):
            if f"seen:{call}" not in known:
                left.append(replace(entry, event=replace(event, call=call)))
        elif not isinstance(event, ArtifactChanged) or actions[call].basis != "observed":
            left.append(replace(entry, event=replace(event, call=call)))
    return left


def _timed(entries: list[Entry], hooked_us: dict[str, int], now_us: int) -> list[Entry]:
    """In a transcript without times, each entry came just before the next one that the hooks saw."""
    if any(entry.occurred_us for entry in entries):
        return entries
    timed = []
    for entry in reversed(entries):
        now_us = hooked_us.get(entry.key, now_us)
        timed.append(replace(entry, occurred_us=now_us - 1))
    return timed[::-1]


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


def _already_said(log: Log, entries: list[Entry], live: list[Recorded], known: set[str]) -> dict[str, int]:
    """When a hook heard each. From the end, since a hook hears a turn's last message and not those before it."""
    heard, keys = defaultdict(list), {}
    for record in live:
        if isinstance(record.event, MessageSent):
            heard[record.event.speaker == "agent", (record.event.text or "").strip()].append(record.recorded_us)
    for entry in reversed(entries) if heard else ():
        if isinstance(entry.event, MessageSent) and entry.key not in known:
            words = (entry.event.speaker == "agent", log.redactor.text(entry.event.text or "").strip())
            if heard[words]:
                keys[entry.key] = heard[words].pop()
    return keys
