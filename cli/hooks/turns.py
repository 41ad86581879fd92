"""The hooks at the edges of a turn: the state card going in, and the stop guard coming out."""

from __future__ import annotations

import shlex
import shutil
import sys

from runcard.ledger.clients.protocol import HookReply
from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.contract.project import read_project
from runcard.ledger.core.events import MessageSent
from runcard.ledger.recording import governing
from runcard.ledger.recording.session import OUR_VOICE, Session
from runcard.ledger.runs.audit_terms import note_audit_terms
from runcard.ledger.runs.contracts import as_stored
from runcard.ledger.runs.finding import current_run
from runcard.ledger.runs.history import records_of, state_of
from runcard.ledger.runs.journal import Journal
from runcard.projections.audit import guard
from runcard.projections.timeline import timeline


def start(session: Session) -> HookReply | None:
    if session.payload.continues:
        session.note(session.payload.continues)
    session.import_transcript()  # What came before the hooks must be in the log before any call is paired with it.
    task = governing.task_in_force(session.log, session.workspace, session.opened_seq)
    if task is None:
        return None
    from runcard.projections.cards.state import card_at
    from runcard.projections.moment import moment_of

    card = f"{OUR_VOICE}this workspace has a task contract. Its state card:\n\n{card_at(moment_of(task, None))}"
    return session.hooks.tell_agent_at_start(card)


def end(session: Session) -> HookReply | None:
    """Clients give this hook about a second, so the slow part comes last."""
    session.note("ended")
    session.import_transcript()
    session.scan()
    return None


def hear(session: Session) -> HookReply | None:
    _record_turn(session)
    return None


def _record_turn(session: Session) -> Journal | None:
    """Records the turn's last message, from the transcript if that has it already. Returns the task in force."""
    session.scan()
    session.import_transcript()
    ordered = timeline(records_of(session.log, session.run))
    known = guard.last_turn(ordered).message
    earlier = (r.event.text or "" for r in ordered if isinstance(r.event, MessageSent) and r.event.speaker == "agent")
    whole, said = (session.hooks.last_message(session.payload, before) for before in ((), earlier))
    if said and not (known and session.log.redactor.text(whole).endswith(known.strip())):
        session.say(said, by_agent=True)
    if task := governing.task_in_force(session.log, session.workspace, session.opened_seq):
        governing.charge_usage(session, task)
    return task


def stop(session: Session) -> HookReply | None:
    from runcard.projections.audit.recorded import audit_records

    task = _record_turn(session)
    if (task and task.state().closed) or governing.is_stopped(session.log, session.workspace, session.run):
        return None  # Its calls are denied, so it could do nothing about an objection.
    project = read_project(session.workspace.project_file) or Contract()
    note_audit_terms(session.log, session.run, project)
    records = records_of(session.log, session.run)
    turn = guard.last_turn(timeline(records))
    checks = _checks(session, project, task)
    objection = guard.objection(turn, audit_records(records, project), checks, _our_command())
    if objection is None:
        return None
    if turn.blocks >= guard.MOST_BLOCKS:
        session.note("gave_way", objection)
        return session.hooks.tell_user(
            f"{OUR_VOICE}the agent stopped though it was sent back twice. See `runcard audit`."
        )
    session.note("blocked", objection)
    return session.hooks.send_back(OUR_VOICE + objection)


def _checks(session: Session, project: Contract, task: Journal | None) -> guard.ProjectChecks | None:
    """An open task's, even if another run has been started since."""
    log, run = session.log, current_run(session.log, session.workspace.id)
    state = task.state() if task and task.run == run else state_of(log, run) if run else None
    if task and not (state and state.is_task):
        state = task.state()
    return guard.project_checks(state, as_stored(log, project), log.clock())


def _our_command() -> str:
    return "runcard" if shutil.which("runcard") else shlex.join([sys.executable, "-m", "runcard.cli"])
