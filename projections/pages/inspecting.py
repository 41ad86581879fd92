"""One event in full: a call with what came back and what it changed, a message, a check or a change."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded
from runcard.ledger.store.log import Log
from runcard.ledger.transcripts.edits import edits_of

from ..entries import as_json
from ..forensics.causes import cause_in
from ..render.document import Section, time_of
from ..timeline import calls, timeline
from .documents import held_tests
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
    sections: list[Section] = []
    patches: list[Patch] = []
    more_files: int = 0


def detail_of(log: Log, record: Recorded, *, whole: bool = False) -> Detail:
    event = record.event
    fields = as_json(log, record)
    detail = Detail(
        seq=record.seq,
        line=line_of(record),
        actor=record.actor,
        stored=pretty(fields),
        at=time_of(record.occurred_us),
        basis=getattr(event, "basis", None),
    )
    if fields["erased"]:
        detail.notes.append("Its text was erased.")
    changes: Sequence[ev.Change] = ()
    if isinstance(event, ev.ArtifactChanged):
        changes = event.changes
    if isinstance(event, ev.ActionTaken | ev.ObservationMade):
        changes = _add_call(detail, _records_of_call(log, record.run, event.call))
    elif isinstance(event, ev.ArtifactChanged) and event.basis == "reported" and event.call:
        if edits := _edits_of_call(log, record.run, event.call):
            detail.patches = [reported_patch(edit) for edit in edits]
            changes = ()
    elif isinstance(event, ev.BisectFinished):
        detail.sections = [cause_in(log, record).section()]
    else:
        if isinstance(event, ev.BaseCompared):
            detail.sections = held_tests(event.old_tests)
        detail.texts = [(name, text) for name, text in _texts(event) if text]
    shown = changes if whole else changes[:_MOST_PATCHES]
    detail.patches += (observed_patch(log, change) for change in shown)
    detail.more_files = len(changes) - len(shown)
    return detail


def _records_of_call(log: Log, run: str | None, call: str) -> list[Recorded]:
    return timeline(log.find(run=(run,), kind=_OF_A_CALL, body={"call": call}).records(text=True))


def _edits_of_call(log: Log, run: str | None, call: str) -> Sequence[ev.Edit]:
    for record in _records_of_call(log, run, call):
        if isinstance(record.event, ev.ActionTaken):
            return edits_of(record.event)
    return ()


def _observed_changes(records: list[Recorded]) -> list[ev.ArtifactChanged]:
    events = [record.event for record in records if isinstance(record.event, ev.ArtifactChanged)]
    return [event for event in events if event.basis == "observed"]


def _add_call(detail: Detail, records: list[Recorded]) -> list[ev.Change]:
    """Returns the changes that a scan saw. Where there are any, they stand in for what the tool was asked to do."""
    found = calls(records)
    if not found:
        for record in records:
            if isinstance(record.event, ev.ObservationMade) and record.event.output:
                detail.texts.append(("Output", record.event.output))
        detail.notes.append("The call that this answers is not in the record.")
        return []
    call = found[0]
    action = call.action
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
    observed = _observed_changes(records)
    if action.edits and not observed:
        detail.patches += map(reported_patch, edits_of(action))
        if call.status != "ok":
            detail.notes.append(_UNCONFIRMED)
    changes: list[ev.Change] = []
    for event in observed:
        changes += event.changes
    return changes


def _texts(event: ev.Event) -> Iterator[tuple[str, str | None]]:
    match event:
        case ev.MessageSent():
            yield "Message", event.text
        case ev.CheckFinished():
            yield "Failing", "\n".join(event.failures or ())
            yield "Output", event.output
        case ev.RunStarted() | ev.ContractAdopted():
            if event.contract:
                yield "Contract", pretty(event.contract)
            yield "Reason", event.reason
        case ev.BaseCompared():
            found = (f"{each.level}: {each.path}:{each.line}: {each.message}" for each in event.findings or ())
            yield "Findings", "\n".join(found)
        case _:
            for name in event.ERASABLE:
                value = getattr(event, name)
                if value is not None:
                    yield name.capitalize(), pretty(value)
