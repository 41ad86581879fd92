"""Takes out of a fork the history that it copied, so that each call, token and claim is stored once."""

from collections.abc import Collection

from ..base.phrases import SHORT_ID
from ..core.events import ActionTaken, MessageSent, ObservationMade, SessionNoted, UsageReported
from ..store.log import Log
from ..store.query import Glob
from ..transcripts.transcript import Entry

FORKED_FROM = "forked from:"  # With the parent's run, the key of the note that stands for the copied steps.


def without_copied_history(
    log: Log, entries: list[Entry], relatives: Collection[str], known: set[str], *, is_original: bool
) -> list[Entry]:
    """`relatives` are the other runs of its family. Whatever none of them has stays with the fork."""
    lengths = {run: _shared_length(log, run, entries) for run in sorted(relatives)}
    parent = max(lengths, key=lengths.__getitem__)
    copied, own = entries[: lengths[parent]], entries[lengths[parent] :]
    if all(entry.key in known or _speaker(entry) in ("user", "system") for entry in copied):
        return entries
    calls = {entry.event.call for entry in copied if isinstance(entry.event, ActionTaken)}
    own = [entry for entry in own if getattr(entry.event, "call", None) not in calls]
    first_step = next((entry for entry in own if _speaker(entry) in ("user", "agent") or _is_call(entry)), None)
    has_own_prompt = first_step is not None and _speaker(first_step) == "user"
    asked = [] if has_own_prompt else [entry for entry in copied if _speaker(entry) == "user"][-1:]
    if is_original:  # Its forks came first and took its calls, but they only quote what it said.
        asked = [entry for entry in copied if _speaker(entry)]
    # As a gap, so that a claim which rests on those steps is unknown, and not unsupported.
    detail = f"Its earlier steps are in run {parent[:SHORT_ID]}, since one of the two is a fork."
    gap = SessionNoted(position=entries[0].event.position, what="gap", detail=detail)
    is_noted = any(key.startswith(FORKED_FROM) for key in known)
    return own if is_noted else [Entry(FORKED_FROM + parent, gap, copied[-1].occurred_us), *asked, *own]


def _shared_length(log: Log, run: str, entries: list[Entry]) -> int:
    """Up to the last call that both have, and on from there until the first step that only the fork has."""
    keys, calls = log.keys(run), set(log.find(run=run, kind="action.taken").distinct("$.call"))
    # A key with `@` names a line of its file, and a hook's message has no key. Those are known by what they say.
    unnamed = log.find(run=run, kind=("message.sent", "usage.reported"), any_of=[{"key": None}, {"key": Glob("*@*")}])
    contents = {_content(log, record.event) for record in unnamed.records(text=True)}
    events = [entry.event for entry in entries]
    calls |= {event.call for event in events if isinstance(event, ObservationMade) and event.alias in calls}
    shared = (n for n, event in enumerate(events, 1) if isinstance(event, ActionTaken) and event.call in calls)
    length = max(shared, default=0)
    for number, entry in enumerate(entries[length:], length + 1):
        if ("@" not in entry.key and entry.key in keys) or _content(log, entry.event) in contents:
            length = number
        elif _is_call(entry) or _speaker(entry) in ("user", "agent"):
            break
    return length


def _content(log: Log, event: object) -> tuple[object, ...] | None:
    if isinstance(event, MessageSent):
        return event.speaker == "user", log.redactor.text(event.text or "").strip()
    return (event.input_tokens, event.output_tokens, event.cached_tokens) if isinstance(event, UsageReported) else None


def _speaker(entry: Entry) -> str | None:
    return entry.event.speaker if isinstance(entry.event, MessageSent) and not entry.event.subagent else None


def _is_call(entry: Entry) -> bool:
    return isinstance(entry.event, ActionTaken)
