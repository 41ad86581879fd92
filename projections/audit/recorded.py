"""Audits a run as the ledger holds it: under its own contract, and with runcard's checks among its steps."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

from msgspec.structs import replace

from runcard.ledger.checks.adhoc import shell_text
from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.contract.project import with_audit_terms
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.rules.evolve import fold
from runcard.ledger.core.rules.state import RunState

from . import Audit, audit_run

_CHECK_TOOL = "runcard check"


def audit_records(records: Sequence[Recorded], project: Contract | None = None) -> Audit:
    """`project` is today's runcard.toml. Without it, the terms that were last recorded with the run apply."""
    own = [record for record in records if isinstance(record.event, ev.RunStarted | ev.SessionOpened)]
    run = own[0].run if own else None
    governing = (record for record in records if isinstance(record.event, ev.RunStarted | ev.ContractAdopted))
    contract = fold(RunState(run=run or ""), governing).contract
    noted = [record.event.contract for record in records if isinstance(record.event, ev.AuditConfigured)]
    if terms := project or next(reversed(noted), None):
        contract = with_audit_terms(contract, terms)
    steps = _with_checks_as_steps(records) if own and isinstance(own[0].event, ev.RunStarted) else records
    found = audit_run(steps, contract)
    made_up = sum(isinstance(r.event, ev.ActionTaken) and r.event.tool == _CHECK_TOOL for r in steps)
    return replace(found, run=run, tool_calls=found.tool_calls - made_up)


def load_readers() -> None:
    """They load on first use. Before workers are forked, this does it once for them all."""
    import_module(".assemble", __package__)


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
