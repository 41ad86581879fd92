"""The log, an event a line."""

import time
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec
from msgspec import Struct

from runcard.ledger.base.phrases import count, moment, nearest
from runcard.ledger.checks.adhoc import shell_text
from runcard.ledger.core import events as ev
from runcard.ledger.core.changes import what_changed
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.rules.conditions import values_at
from runcard.ledger.store import codec
from runcard.ledger.store.log import END, Log
from runcard.ledger.store.query import Between, EventFilters, Glob

from .render.document import one_line, time_of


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
    return kind if "." in kind or "*" in kind else f"{kind}.*"


def hint_for(log: Log, given: str) -> str | None:
    """If there is no such kind. A newer version may have recorded kinds that this one does not know."""
    if any(fnmatchcase(kind, _glob(given)) for kind in ev.KINDS) or log.find(kind=Glob(_glob(given))).first():
        return None
    known = dict.fromkeys(kind if "." in given else kind.partition(".")[0] for kind in ev.KINDS)
    return f"There is no kind of event '{given}'. {nearest(given, known)}"


def matching(log: Log, wanted: Filter) -> Iterator[Recorded]:
    filters: EventFilters = {}
    if wanted.since_us is not None or wanted.until_us is not None:
        since, until = wanted.since_us, wanted.until_us
        filters["time_us"] = Between(-END if since is None else since, END if until is None else until)
    if wanted.tool or wanted.arguments:
        filters |= {"kind": ("action.taken", "call.gated"), "body": {"tool": Glob(wanted.tool or "*")}}
    elif wanted.path:
        filters["kind"] = ("action.taken", "artifact.changed")
    globs = [_glob(kind) for kind in wanted.kinds]
    kinds: list[EventFilters] = [{"kind": Glob(glob)} for glob in globs] or [{}]
    places: list[EventFilters] = _of_run(log, wanted.run) if wanted.run else [{}]
    filters["any_of"] = [place | {"any_of": kinds} for place in places]
    for record in log.find(after=wanted.after, until=wanted.until, **filters).records(text=True):
        event = record.event
        if _has_path(event, wanted.path) and all(_has_argument(event, *pair) for pair in wanted.arguments):
            yield record


def following(log: Log, wanted: Filter) -> Iterator[Recorded]:
    """Those after `wanted.until`, for ever. Events are numbered as they are committed, so none is missed."""
    while True:
        time.sleep(0.2)
        wanted = msgspec.structs.replace(wanted, after=max(wanted.after, wanted.until), until=log.head())
        yield from matching(log, wanted)


def _of_run(log: Log, run: str) -> list[EventFilters]:
    """A run's own events, and the changes in its workspace since it began."""
    ((seq, workspace),) = log.find(run=run).rows("seq", "workspace", limit=1)
    return [{"run": run}, {"seq": Between(seq + 1), "workspace": (workspace,), "kind": "artifact.changed"}]


def _has_path(event: ev.Event, pattern: str | None) -> bool:
    if pattern is None:
        return True
    paths = [change.path for change in event.changes] if isinstance(event, ev.ArtifactChanged) else []
    if isinstance(event, ev.ActionTaken):
        paths = [*(event.paths or ()), *(edit.path for edit in event.edits or ()), *(event.command or "").split()]
    return any(fnmatchcase(path, form) for path in paths for form in (pattern, f"*/{pattern}", f"{pattern}/*"))


def _has_argument(event: ev.Event, path: str, wanted: str) -> bool:
    try:
        as_json = msgspec.json.decode(wanted)
    except (msgspec.DecodeError, UnicodeError):
        as_json = wanted
    values = values_at(getattr(event, "arguments", None), path)
    return any(value == as_json or (isinstance(value, str) and fnmatchcase(value, wanted)) for value in values)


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
        case ev.ArtifactChanged(changes=changes):
            return (f"{count(len(changes), 'file')}: " if len(changes) > 20 else "") + what_changed(changes)
        case ev.BaseCompared():
            return f"{event.result}, against {event.name or event.base}"
        case ev.ChangeAccepted():
            return event.reason
        case ev.InputsChanged():
            return what_changed(event.changes)
        case ev.InputsRecorded():
            sizes = {"package": event.packages, "file": event.files, "program": event.programs}
            said = ", ".join(count(len(found), noun) for noun, found in sizes.items() if found) or "nothing"
            return f"{event.folder}: {said}" if event.folder else said
        case ev.TrialFinished():
            return f"{event.purpose}: " + ", ".join(check.actual for check in event.checks or ())
        case ev.WorkspaceOpened():
            return event.root
        case ev.RunStarted():
            return (event.contract and event.contract.goal) or event.title
        case ev.SessionOpened():
            return f"{event.format} {event.session}"
        case ev.SessionDescribed():
            return ", ".join(filter(None, (event.model, event.task, event.title)))
        case ev.MessageSent():
            return f"{event.speaker}: {'(erased)' if event.text is None else event.text}"
        case ev.ActionTaken():
            return f"{event.tool} {subject_of(event)}"
        case ev.ObservationMade():
            return f"{event.status}{f' (exit {event.exit_code})' if event.exit_code else ''}: {event.output or ''}"
        case ev.UsageReported():
            counts = ((event.input_tokens, "tokens in"), (event.output_tokens, "out"), (event.cost_usd, "USD"))
            return ", ".join(f"{number:,} {unit}" for number, unit in counts if number is not None)
        case ev.CheckAdded():
            return f"{event.check.id}: {shell_text(event.command or '(erased)')}"
        case ev.CheckFinished() | ev.CheckJudged():
            return f"{event.result} {event.check}" + (f" ({event.actual})" if event.actual else "")
        case ev.VerdictGiven():
            return " ".join(filter(None, (event.value.upper(), "(partial)" * event.partial, event.discrepancy)))
        case ev.RunClosed():
            return f"{event.verdict} ({event.cause}) {event.reason or ''}"
        case ev.CallGated():
            return f"{event.decision} {event.tool} ({event.call}): {event.why}"
        case ev.UnknownEvent():
            return "this version cannot read it"
    names = ("what", "name", "check", "call", "to", "message", "note", "detail", "reason")
    return ": ".join(str(value) for name in names if (value := getattr(event, name, None)))


def subject_of(action: ev.ActionTaken) -> str:
    """A call's command, or else its paths, or else its arguments."""
    paths = action.paths if action.effect == "read" else dict.fromkeys(edit.path for edit in action.edits or ())
    if action.command or paths:
        return action.command or ", ".join(paths or ())
    return "" if action.arguments is None else msgspec.json.encode(action.arguments).decode()
