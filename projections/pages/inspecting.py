"""One event in full: a call with what came back and what it changed, a message, a check or a change."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded
from runcard.ledger.store.log import Log

from ..cards.against import hold_lines
from ..entries import as_json
from ..render.document import text_of, time_of
from ..timeline import calls, timeline
from .outline import StepLine, call_outcome, line_of
from .patches import Patch, observed_patch, reported_patch
from .rendering import pretty

_MOST_PATCHES = 20
_UNCONFIRMED = "This edit was asked for. The call did not report success, so it may not have been made."
_OF_A_CALL = ("action.taken", "observation.made", "artifact.changed")


class Detail(Struct, kw_only=True):
    seq: int
    line: StepLine  # Of the row that it is listed under: for an observation, that is its call.
    actor: str
    at: str | None
    stored: str
    basis: str | None
    texts: list[tuple[str, str]] = []
    notes: list[str] = []
    patches: list[Patch] = []
    more_files: int = 0


def detail_of(log: Log, record: Recorded, *, whole: bool = False) -> Detail:
    event, fields = record.event, as_json(log, record)
    detail = Detail(
        seq=record.seq, line=line_of(record), actor=record.actor, stored=pretty(fields),
        at=time_of(record.occurred_us), basis=getattr(event, "basis", None),
    )  # fmt: skip
    if fields["erased"]:
        detail.notes.append("Its text was erased.")
    changes: Sequence[ev.Change] = event.changes if isinstance(event, ev.ArtifactChanged) else ()
    if isinstance(event, ev.ActionTaken | ev.ObservationMade):
        changes = _add_call(detail, _records_of_call(log, record.run, event.call))
    elif isinstance(event, ev.ArtifactChanged) and event.basis == "reported" and event.call:
        actions = (each.event for each in _records_of_call(log, record.run, event.call))
        edits = next((action.edits for action in actions if isinstance(action, ev.ActionTaken)), None)
        detail.patches, changes = [*map(reported_patch, edits or ())], () if edits else changes
    else:
        detail.texts = [(name, text) for name, text in _texts(event) if text]
    shown = changes if whole else changes[:_MOST_PATCHES]
    detail.patches += (observed_patch(log, change) for change in shown)
    detail.more_files = len(changes) - len(shown)
    return detail


def _records_of_call(log: Log, run: str | None, call: str) -> list[Recorded]:
    return timeline(log.find(run=(run,), kind=_OF_A_CALL, body={"call": call}).records(text=True))


def _add_call(detail: Detail, records: list[Recorded]) -> list[ev.Change]:
    """Returns the changes that a scan saw. Where there are any, they stand in for what the tool was asked to do."""
    events = [record.event for record in records]
    seen = [e for e in events if isinstance(e, ev.ArtifactChanged) and e.basis == "observed"]
    if not (found := calls(records)):
        detail.texts = [("Output", e.output) for e in events if isinstance(e, ev.ObservationMade) and e.output]
        detail.notes.append("The call that this answers is not in the record.")
        return []
    call, action = found[0], found[0].action
    taken = next(record for record in records if record.seq == call.seq)
    detail.line = line_of(taken, call_outcome(call.status, call.exit_code))
    if action.tool != detail.line.label:
        detail.texts.append(("Tool", action.tool))
    if action.command:
        detail.texts.append(("Command", action.command))
    elif action.arguments is not None and not action.edits:
        detail.texts.append(("Arguments", pretty(action.arguments)))
    if call.output:
        detail.texts.append(("Output", call.output))
    if call.lost:
        detail.notes.append(f"The {call.lost} of the output was cut away before it was recorded.")
    if action.edits and not seen:
        detail.patches += map(reported_patch, action.edits)
        if call.status != "ok":
            detail.notes.append(_UNCONFIRMED)
    return [change for event in seen for change in event.changes]


def _texts(event: ev.Event) -> Iterator[tuple[str, str | None]]:
    match event:
        case ev.MessageSent():
            yield "Message", event.text
        case ev.CheckFinished():
            yield "Failing", "\n".join(event.failures or ())
            yield "Output", event.output
        case ev.RunStarted() | ev.ContractAdopted():
            yield "Contract", pretty(event.contract) if event.contract else None
            yield "Reason", event.reason
        case ev.BaseCompared():
            lines = hold_lines(event.old_tests) if event.old_tests else []
            yield "Tests of the base that fail on this code", "\n".join(map(text_of, lines))
            found = (f"{each.level}: {each.path}:{each.line}: {each.message}" for each in event.findings or ())
            yield "Findings", "\n".join(found)
        case _:
            for name in event.ERASABLE:
                value = getattr(event, name)
                yield name.capitalize(), None if value is None else pretty(value)
