"""The hooks at the edges of a turn: the state card going in, and the stop guard coming out."""

from __future__ import annotations

from runcard.ledger.clients.protocol import HookReply
from runcard.ledger.recording import governing
from runcard.ledger.recording.session import OUR_VOICE, Session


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
    from runcard.projections.audit.stopping import record_turn

    record_turn(session)
    return None


def stop(session: Session) -> HookReply | None:
    from runcard.projections.audit.stopping import guard_stop

    return guard_stop(session)
