"""The log, an event a line."""

import time
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec
from msgspec import Struct

from runcard.ledger.base.phrases import count, listed, moment, nearest
from runcard.ledger.checks.adhoc import shell_text
from runcard.ledger.core import events as ev
from runcard.ledger.core.changes import what_changed
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.rules.conditions import values_at
from runcard.ledger.store import codec
from runcard.ledger.store.log import END, Log
from runcard.ledger.store.query import Between, EventFilters, Glob

from .render.document import joined, one_line, time_of


class Filter(Struct, frozen=True, kw_only=True):
    """An event must match every part that is given. Kinds, tools and paths are shell patterns."""

    run: str | None = None
    kinds: Sequence[str] = ()
    since_us: int | None = None
    until_us: int | None = None
    tool: str | None = None
    path: str | None = None
    arguments: Sequence[tuple[str, str]] = ()
    until: int = END
    after: int = 0


def _glob(kind: str) -> str:
    """A bare word, such as `check`, stands for all the kinds that begin with it."""
    if "." in kind or "*" in kind:
        return kind
    return f"{kind}.*"


def hint_for(log: Log, given: str) -> str | None:
    """A message if no kind of event matches. The log is asked too, since a newer version may have added kinds."""
    pattern = _glob(given)
    if any(fnmatchcase(kind, pattern) for kind in ev.KINDS) or log.find(kind=Glob(pattern)).first():
        return None
    known = list(ev.KINDS)
    if "." not in given:
        known = [kind.partition(".")[0] for kind in known]
    return f"There is no kind of event '{given}'. {nearest(given, dict.fromkeys(known))}"


def matching(log: Log, wanted: Filter) -> Iterator[Recorded]:
    candidates = log.find(after=wanted.after, until=wanted.until, **_store_filters(log, wanted))
    for record in candidates.records(text=True):
        if not _has_path(record.event, wanted.path):
            continue
        if all(_has_argument(record.event, path, value) for path, value in wanted.arguments):
            yield record


def _store_filters(log: Log, wanted: Filter) -> EventFilters:
    """The parts of the filter that the store can apply. Paths and arguments are matched afterwards."""
    filters: EventFilters = {}
    if wanted.since_us is not None or wanted.until_us is not None:
        since = -END if wanted.since_us is None else wanted.since_us
        until = END if wanted.until_us is None else wanted.until_us
        filters["time_us"] = Between(since, until)
    if wanted.tool or wanted.arguments:
        filters["kind"] = ("action.taken", "call.gated")
        filters["body"] = {"tool": Glob(wanted.tool or "*")}
    elif wanted.path:
        filters["kind"] = ("action.taken", "artifact.changed")

    kinds: list[EventFilters] = [{}]  # An empty filter matches every event.
    if wanted.kinds:
        kinds = [{"kind": Glob(_glob(kind))} for kind in wanted.kinds]
    places: list[EventFilters] = [{}]
    if wanted.run:
        places = _of_run(log, wanted.run)
    filters["any_of"] = [place | {"any_of": kinds} for place in places]
    return filters


def following(log: Log, wanted: Filter) -> Iterator[Recorded]:
    """Those after `wanted.until`, for ever. Events are numbered as they are committed, so none is missed."""
    while True:
        time.sleep(0.2)
        wanted = msgspec.structs.replace(wanted, after=max(wanted.after, wanted.until), until=log.head())
        yield from matching(log, wanted)


def _of_run(log: Log, run: str) -> list[EventFilters]:
    """A run's own events, and the changes in its workspace since it began. A session's end with its last step."""
    ((seq, kind, workspace),) = log.find(run=run).rows("seq", "kind", "workspace", limit=1)
    last = END
    if kind == "session.opened":
        last = log.find(run=run, kind=("message.sent", "action.taken", "observation.made")).last() or seq
    return [{"run": run}, {"seq": Between(seq + 1, last), "workspace": (workspace,), "kind": "artifact.changed"}]


def _has_path(event: ev.Event, pattern: str | None) -> bool:
    if pattern is None:
        return True
    for path in _paths_in(event):
        if fnmatchcase(path, pattern) or fnmatchcase(path, f"*/{pattern}") or fnmatchcase(path, f"{pattern}/*"):
            return True
    return False


def _paths_in(event: ev.Event) -> list[str]:
    if isinstance(event, ev.ArtifactChanged):
        return [change.path for change in event.changes]
    if isinstance(event, ev.ActionTaken):
        edited = [edit.path for edit in event.edits or ()]
        words = (event.command or "").split()
        return [*(event.paths or ()), *edited, *words]
    return []


def _has_argument(event: ev.Event, path: str, wanted: str) -> bool:
    try:
        as_json = msgspec.json.decode(wanted)
    except (msgspec.DecodeError, UnicodeError):
        as_json = wanted
    for value in values_at(getattr(event, "arguments", None), path):
        if value == as_json:
            return True
        if isinstance(value, str) and fnmatchcase(value, wanted):
            return True
    return False


def as_json(log: Log, record: Recorded) -> dict[str, Any]:
    """The header, and beside it every stored field, including those that this version does not know."""
    stored = log.find(seq=record.seq).rows("body", "packed_text", "text_digest", "key", "hash")
    ((body, text, digest, key, link),) = stored
    header = {
        "seq": record.seq,
        "run": record.run,
        "kind": record.kind,
        "actor": record.actor,
        "role": record.role,
        "workspace": record.workspace,
        "occurred_at": time_of(record.occurred_us),
        "recorded_at": moment(record.recorded_us),
        "idempotency_key": key,
        "hash": link.hex() if isinstance(link, bytes) else None,
        "erased": digest is not None and text is None,
    }
    return header | {name: value for name, value in codec.fields(body, text).items() if name not in header}


def summary(record: Recorded) -> str:
    return one_line(_summary(record.event) or "", 160)


def _summary(event: ev.Event) -> str | None:
    match event:
        case ev.ArtifactChanged() if len(event.changes) > 20:
            return f"{count(len(event.changes), 'file')}: {what_changed(event.changes)}"
        case ev.ArtifactChanged():
            return what_changed(event.changes)
        case ev.BaseCompared():
            return f"{event.result}, against {event.name or event.base}"
        case ev.ChangeAccepted():
            return event.reason
        case ev.InputsChanged():
            return what_changed(event.changes)
        case ev.InputsRecorded():
            inputs = {"package": event.packages, "file": event.files, "program": event.programs}
            counts = [count(len(found), noun) for noun, found in inputs.items() if found]
            return joined(": ", [event.folder, ", ".join(counts) or "nothing"])
        case ev.TrialFinished():
            return f"{event.purpose}: " + ", ".join(check.actual for check in event.checks or ())
        case ev.BisectFinished() if event.first_bad:
            return f"{listed(event.tests or [event.check])} first fails at #{event.first_bad}: {listed(event.paths)}"
        case ev.BisectFinished():
            return f"{event.check}: {event.why or event.outcome}"
        case ev.WorkspaceOpened():
            return event.root
        case ev.RunStarted() if event.contract and event.contract.goal:
            return event.contract.goal
        case ev.RunStarted():
            return event.title
        case ev.SessionOpened():
            return f"{event.format} {event.session}"
        case ev.SessionDescribed():
            return joined(", ", [event.model, event.task, event.title])
        case ev.MessageSent(text=None):
            return f"{event.speaker}: (erased)"
        case ev.MessageSent():
            return f"{event.speaker}: {event.text}"
        case ev.ActionTaken():
            return f"{event.tool} {subject_of(event)}"
        case ev.ObservationMade() if event.exit_code:
            return f"{event.status} (exit {event.exit_code}): {event.output or ''}"
        case ev.ObservationMade():
            return f"{event.status}: {event.output or ''}"
        case ev.UsageReported():
            amounts = ((event.input_tokens, "tokens in"), (event.output_tokens, "out"), (event.cost_usd, "USD"))
            return ", ".join(f"{number:,} {unit}" for number, unit in amounts if number is not None)
        case ev.CheckAdded():
            return f"{event.check.id}: {shell_text(event.command or '(erased)')}"
        case ev.CheckFinished() | ev.CheckJudged() if event.actual:
            return f"{event.result} {event.check} ({event.actual})"
        case ev.CheckFinished() | ev.CheckJudged():
            return f"{event.result} {event.check}"
        case ev.VerdictGiven():
            partial = "(partial)" if event.partial else None
            return joined(" ", [event.value.upper(), partial, event.discrepancy])
        case ev.RunClosed():
            return f"{event.verdict} ({event.cause}) {event.reason or ''}"
        case ev.CallGated():
            return f"{event.decision} {event.tool} ({event.call}): {event.why}"
        case ev.UnknownEvent():
            return "this version cannot read it"
    names = ("remote", "ref", "what", "name", "check", "call", "to", "message", "note", "detail", "reason")
    values = [getattr(event, name, None) for name in names]
    return ": ".join(str(value) for value in values if value)


def subject_of(action: ev.ActionTaken) -> str:
    """A call's command, or else its paths, or else its arguments."""
    if action.command:
        return action.command
    if action.effect == "read":
        paths = list(action.paths or ())
    else:
        paths = list(dict.fromkeys(edit.path for edit in action.edits or ()))
    if paths:
        return ", ".join(paths)
    if action.arguments is None:
        return ""
    return msgspec.json.encode(action.arguments).decode()
