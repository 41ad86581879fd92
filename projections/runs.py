"""Views of one run, read from a ledger. The folds that they call are pure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ..ledger import events as ev
from ..ledger.checks.adhoc import shell_text
from ..ledger.events import Recorded
from ..ledger.history import history, next_change, opening_of, whole_history
from ..ledger.rules.evolve import evolve, fold
from ..ledger.rules.state import RunState
from ..ledger.run import Run, journal_of
from ..ledger.store.log import END, Log
from .card import StateCard, card_at
from .moment import At, moment_of, seq_at

if TYPE_CHECKING:
    from ..ledger.contract.model import AuditSettings
    from .audit import Audit
    from .scorecard_view import Scorecard

_CHECK_TOOL = "runcard check"


def state_card(run: Run, at: At = None) -> StateCard:
    """Where a run stands now, after a scan; or where it stood `at` an event or a time, with no scan."""
    return card_at(moment_of(journal_of(run), at))


def scorecard(run: Run, at: At = None) -> Scorecard:
    """The whole run: its task, its controls, each round, and its close."""
    from .scoring import scorecard_at

    journal = journal_of(run)
    moment = moment_of(journal, at)
    records = records_of(journal.log, run.id, moment.seq)
    has_steps = any(isinstance(record.event, ev.Step) for record in records)
    return scorecard_at(moment, records, audit_records(records) if has_steps else None)


def audit_of(run: Run, at: At = None) -> Audit:
    """What the evidence shows, beside what the agent said."""
    log = journal_of(run).log
    return audit_records(records_of(log, run.id, END if at is None else seq_at(log, at)))


def records_of(log: Log, run: str, until: int = END, *, to_invalidation: bool = False) -> list[Recorded]:
    """A run's history with its text.

    With `to_invalidation`, it stops once the run's own events are over and it has no verdict left to lose.
    """
    if (opening := opening_of(log, run)) is None:
        return []
    if to_invalidation and isinstance(opening.event, ev.RunStarted):
        ((last,),) = log.database.rows("SELECT max(seq) FROM events WHERE run = ? AND seq <= ?", (run, until))
        records = list(history(log, opening, until=last, text=True))
        state = fold(RunState(run=run), records)
        while state.verdict and state.verdict.valid and (change := next_change(log, opening, records[-1].seq, until)):
            records.append(change)
            evolve(state, change)
        return records
    return whole_history(log, opening, until)


def audit_records(records: Sequence[Recorded], settings: AuditSettings | None = None) -> Audit:
    from .audit import audit_run

    own = [record for record in records if isinstance(record.event, ev.RunStarted | ev.SessionOpened)]
    run = own[0].run if own else None
    governing = (record for record in records if isinstance(record.event, ev.RunStarted | ev.ContractAdopted))
    contract = fold(RunState(run=run or ""), governing).contract
    if settings and contract.audit == type(settings)():
        contract = replace(contract, audit=settings)
    steps = _with_checks_as_steps(records) if own and isinstance(own[0].event, ev.RunStarted) else records
    found = audit_run(steps, contract)
    made_up = sum(isinstance(r.event, ev.ActionTaken) and r.event.tool == _CHECK_TOOL for r in steps)
    return replace(found, run=run, tool_calls=found.tool_calls - made_up)


def _with_checks_as_steps(records: Sequence[Recorded]) -> list[Recorded]:
    """Tests that runcard executed support a claim as the agent's own would.

    The audit is of what the agent said when it said it, so changes after the run's last event are left out.
    """
    last = max(r.seq for r in records if r.run is not None and not isinstance(r.event, ev.ArtifactChanged))
    commands: dict[str, str] = {}
    steps, running = [], None
    for record in records:
        event: ev.Event | None = record.event
        match event:
            case ev.RunStarted(contract=contract) | ev.ContractAdopted(contract=contract) if contract:
                commands |= {check.id: shell_text(check.run) for check in contract.check if check.run}
            case ev.CheckAdded() if event.command:
                commands[event.check.id] = shell_text(event.command)
            case ev.CheckStarted():
                running, command = f"check-{record.seq}", commands.get(event.check)
                event = ev.ActionTaken(
                    call=running, tool=_CHECK_TOOL, effect="shell", basis="observed", command=command
                )
            case ev.CheckFinished():
                status: ev.Status = "interrupted" if event.exit_code is None else "error" if event.exit_code else "ok"
                call = f"check-{event.started}"
                event = ev.ObservationMade(call=call, status=status, exit_code=event.exit_code, output=event.output)
            case ev.ArtifactChanged() if record.seq > last and event.call is None:
                event = None
            case ev.ArtifactChanged() if event.check:
                event = replace(event, call=running)
        if event is not None:
            steps.append(record if event is record.event else replace(record, event=event))
    return steps
