"""The hooks for a session's start and end, and for the end of each turn."""

from runcard.ledger.clients.protocol import OUR_VOICE, HookReply
from runcard.ledger.recording import governing
from runcard.ledger.recording.session import Session, command_for_agents


def respond(session: Session, *, guard: bool) -> HookReply | None:
    if session.payload.stage == "start":
        return _start(session)
    if session.payload.stage == "end":  # Clients give this hook about a second, so the slow part comes last.
        session.note("ended")
        session.import_transcript()
        session.scan()
        return None
    from .stopping import guard_stop, record_turn

    if guard:
        return guard_stop(session)
    record_turn(session)
    return None


def _start(session: Session) -> HookReply | None:
    if session.payload.continues:
        session.note(session.payload.continues)
    session.import_transcript()  # What came before the hooks must be in the log before any call is paired with it.
    task = governing.task_in_force(session.log, session.workspace, session.opened_seq)
    if task is None:
        return _name_the_checks(session)
    from runcard.projections.cards.state import card_at
    from runcard.projections.moment import moment_of

    state_card = card_at(moment_of(task, None))
    message = f"{OUR_VOICE}this workspace has a task contract. Its state card:\n\n{state_card}"
    return session.hooks.tell_agent_at_start(message)


def _name_the_checks(session: Session) -> HookReply | None:
    from runcard.ledger.base.phrases import listed, single_line
    from runcard.ledger.checks.adhoc import shell_text
    from runcard.ledger.core.contract.project import read_project

    project = read_project(session.workspace.project_file)
    if not project or project.goal:
        return None
    checks = [f"{check.id} (`{shell_text(check.run)}`)" for check in project.check if check.run]
    if not checks:
        return None
    return session.hooks.tell_agent_at_start(
        f"{OUR_VOICE}the checks that count in this project are {single_line(listed(checks))}.\n"
        f"Run `{command_for_agents()} check` after your last change, before you say that the work is done."
    )
