"""The stop guard's edge: it reads a hooked session from the ledger, and records what the guard decided."""

from runcard.ledger.clients.protocol import OUR_VOICE, HookReply
from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.contract.project import read_project
from runcard.ledger.core.events import MessageSent, Recorded
from runcard.ledger.recording import governing
from runcard.ledger.recording.session import Session, command_for_agents
from runcard.ledger.runs.contracts import as_stored, note_audit_terms
from runcard.ledger.runs.history import records_of
from runcard.ledger.runs.journal import Journal
from runcard.ledger.runs.lookup import current_run
from runcard.ledger.runs.present_standing import present
from runcard.ledger.store.contents import text_reader
from runcard.projections.audit import guard
from runcard.projections.audit.record.reading import read_history
from runcard.projections.timeline import timeline


def record_turn(session: Session) -> tuple[Journal | None, list[Recorded]]:
    """Records the turn's last message, if the transcript lacks it. Returns the task in force, and the timeline."""
    session.scan()
    session.hooks.wait_for_transcript(session.payload)
    session.import_transcript()
    ordered = timeline(records_of(session.log, session.run))
    known = guard.last_turn(ordered, session.run).message
    earlier = (r.event.text or "" for r in ordered if isinstance(r.event, MessageSent) and r.event.speaker == "agent")
    whole, said = (session.hooks.last_message(session.payload, before) for before in ((), earlier))
    if said and not (known and session.log.redactor.text(whole).endswith(known.strip())):
        session.say(said, by_agent=True)
        ordered = timeline(records_of(session.log, session.run))
    if task := governing.task_in_force(session.log, session.workspace, session.opened_seq):
        governing.charge_usage(session, task)
    return task, ordered


def guard_stop(session: Session) -> HookReply | None:
    (task, ordered), log = record_turn(session), session.log
    if (task and task.state().closed) or governing.is_stopped(log, session.workspace, session.run):
        return None  # Its calls are denied, so it could do nothing about an objection.
    project = read_project(session.workspace.project_file) or Contract()
    note_audit_terms(log, session.run, project)
    turn, history = guard.last_turn(ordered, session.run), read_history(ordered, project, text_reader(log), ordered)
    history.judged_from = min(turn.seqs - {0}, default=0)  # The guard raises nothing about an earlier turn.
    checks = _checks(session, project, task)
    objection = guard.objection(turn, history, checks, command_for_agents(), session.payload.waits_for)
    if objection is None:
        return None
    if turn.blocks >= guard.MOST_BLOCKS:
        session.note("gave_way", objection.to_agent)
        still = objection.to_user or "See `runcard audit`."
        return session.hooks.tell_user(f"{OUR_VOICE}the agent stopped though it was sent back twice. {still}")
    session.note("blocked", objection.to_agent)
    told = session.hooks.tell_user(OUR_VOICE + objection.to_user) if objection.to_user else None
    return (told or {}) | session.hooks.send_back(OUR_VOICE + objection.to_agent)


def _checks(session: Session, project: Contract, task: Journal | None) -> guard.ProjectChecks | None:
    """An open task's, even if another run has been started since."""
    log, run = session.log, current_run(session.log, session.workspace.id)
    journal = Journal(log, run) if run and not (task and task.run == run) else task
    if task and not (journal and journal.state().is_task):
        journal = task
    now = present(journal, journal.scan_for_reading()) if journal else None
    return guard.project_checks(now, as_stored(log, project), log.clock())
