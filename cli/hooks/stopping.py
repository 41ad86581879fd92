"""Runs the stop guard for a hook: reads the session from the ledger, and records what the guard decided."""

from collections.abc import Iterator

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
    if message := _unrecorded_message(session, ordered):
        session.say(message, by_agent=True)
        ordered = timeline(records_of(session.log, session.run))
    if task := governing.task_in_force(session.log, session.workspace, session.opened_seq):
        governing.charge_usage(session, task)
    return task, ordered


def _unrecorded_message(session: Session, ordered: list[Recorded]) -> str | None:
    """The agent's last message as the hook's payload gives it, unless the ledger has it already."""
    recorded = guard.last_turn(ordered, session.run).message
    whole = session.hooks.last_message(session.payload, ())
    if recorded and session.log.redactor.text(whole).endswith(recorded.strip()):
        return None
    return session.hooks.last_message(session.payload, _agent_messages(ordered))


def _agent_messages(ordered: list[Recorded]) -> Iterator[str]:
    for record in ordered:
        if isinstance(record.event, MessageSent) and record.event.speaker == "agent":
            yield record.event.text or ""


def guard_stop(session: Session) -> HookReply | None:
    task, ordered = record_turn(session)
    log = session.log
    is_task_closed = task is not None and task.state().closed
    if is_task_closed or governing.is_stopped(log, session.workspace, session.run):
        return None  # The agent's calls are denied, so it could do nothing about an objection.
    project = read_project(session.workspace.project_file) or Contract()
    note_audit_terms(log, session.run, project)
    turn = guard.last_turn(ordered, session.run)
    history = read_history(ordered, project, text_reader(log), ordered)
    history.judged_from = min(turn.seqs - {0}, default=0)  # The guard raises nothing about an earlier turn.
    checks = _checks(session, project, task)
    objection = guard.objection(turn, history, checks, command_for_agents(), session.payload.waits_for)
    if objection is None:
        return None
    if turn.blocks >= guard.MOST_BLOCKS:
        return _give_way(session, objection)
    return _block(session, objection)


def _give_way(session: Session, objection: guard.Objection) -> HookReply:
    session.note("gave_way", objection.to_agent)
    still = objection.to_user or "See `runcard audit`."
    return session.hooks.tell_user(f"{OUR_VOICE}the agent stopped though it was sent back twice. {still}")


def _block(session: Session, objection: guard.Objection) -> HookReply:
    session.note("blocked", objection.to_agent)
    reply = session.hooks.send_back(OUR_VOICE + objection.to_agent)
    if objection.to_user:
        return session.hooks.tell_user(OUR_VOICE + objection.to_user) | reply
    return reply


def _checks(session: Session, project: Contract, task: Journal | None) -> guard.ProjectChecks | None:
    journal = _run_with_checks(session, task)
    now = None
    if journal:
        now = present(journal, journal.scan_for_reading())
    return guard.project_checks(now, as_stored(session.log, project), session.log.clock())


def _run_with_checks(session: Session, task: Journal | None) -> Journal | None:
    """The workspace's current run. The task in force takes precedence over a later run that is not a task."""
    run = current_run(session.log, session.workspace.id)
    if not run or (task and task.run == run):
        return task
    current = Journal(session.log, run)
    if task and not current.state().is_task:
        return task
    return current
