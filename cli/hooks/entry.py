"""`runcard hook CLIENT`. It always exits 0 and answers in JSON, since clients read other exit codes differently."""

import os
import sys
from typing import TYPE_CHECKING, Any

import msgspec

from runcard.ledger.base.ids import HOOKED, derived_id
from runcard.ledger.base.phrases import single_line
from runcard.ledger.clients.protocol import OUR_VOICE, HookReply, Payload
from runcard.ledger.core.events import ActionTaken
from runcard.ledger.recording import governing, spool
from runcard.ledger.recording.session import Session
from runcard.ledger.transcripts.values import mapping
from runcard.ledger.workspace.locate import Workspace, counterpart, locate
from runcard.ledger.workspace.opening import open_log

from . import claims
from .receiving import Received, receive

if TYPE_CHECKING:
    from .opt_in import OptIn

_LOCK_TIMEOUT_S = 8.0


def handle(client: str, raw: bytes, ledger: str | None, *, guard: bool, projects: str | None = None) -> None:
    """`projects` is given to a hook in the user's settings: it acts in "all", or in those that have "opted-in"."""
    received = receive(client, raw)
    origin = None
    try:
        if projects:
            asked = _opt_in_for(received)
            if asked:
                ledger = asked.ledger
                guard = not asked.record_only
            elif projects != "all":
                return
        if received.client != client and _has_own_hooks(received):
            return  # It sends this payload to its own hook too, and that one answers.
        if not received.may_be_a_call:
            claims.remove_old(client)
        options = ascii((ledger, guard)).encode()  # Hooks with different options have different work to do.
        if not claims.is_won(client, "user" if projects else "project", options + raw):
            return
        if received.error:
            raise received.error
        payload = received.payload
        if payload is None or payload.stage == "other":
            return
        origin = _origin_of(received, payload, ledger)
        reply = _record(payload, _current_workspace(origin, payload), origin, ledger, guard)
    except BaseException as error:  # A crash would let the call through, and a library's panic is not an Exception.
        from . import failure

        reply = failure.reply_after(error, received, origin, ledger)
    if reply:
        sys.stdout.buffer.write(msgspec.json.encode(_as_single_lines(reply)) + b"\n")


def _opt_in_for(received: Received) -> "OptIn | None":
    from pathlib import Path

    from . import opt_in

    return opt_in.covering(received.client, Path(received.start_folder).resolve())


def _has_own_hooks(received: Received) -> bool:
    from pathlib import Path

    from . import settings

    start = Path(received.start_folder).resolve()
    here = settings.places_of(received.client, locate(start), start)[0]
    return bool(settings.installed(received.client, here))


def _as_single_lines(reply: Any) -> Any:
    """Messages quote file names and commands, whose line breaks could forge a line of ours."""
    if isinstance(reply, str):
        return single_line(reply)
    if not isinstance(reply, dict):
        return reply
    flattened = {}
    for key, value in reply.items():
        if key.startswith("additional"):  # The state card needs its lines, and has marked those that it quotes.
            flattened[key] = value
        else:
            flattened[key] = _as_single_lines(value)
    return flattened


def _origin_of(received: Received, payload: Payload, ledger: str | None) -> Workspace:
    """The workspace that the session began in. The payload's `cwd` changes as the agent moves."""
    if received.named_folder:
        return locate(received.named_folder)
    hook_workspace = locate()
    if not os.path.isdir(payload.cwd):
        return hook_workspace
    agent_workspace = locate(payload.cwd)
    if agent_workspace != hook_workspace and _was_opened_in(hook_workspace, payload, ledger):
        return hook_workspace
    return agent_workspace


def _was_opened_in(workspace: Workspace, payload: Payload, ledger: str | None) -> bool:
    log = open_log(workspace, ledger)
    try:
        seq = log.seq_of(derived_id(payload.client, payload.session), HOOKED)
        opened = log.get(seq or 0)
    finally:
        log.database.close()
    return opened is not None and opened.workspace == workspace.id


def _current_workspace(origin: Workspace, payload: Payload) -> Workspace:
    """The origin, or the same folder of another worktree if the agent has moved there."""
    if payload.cwd:
        return counterpart(origin, payload.cwd)
    return origin


def _record(
    payload: Payload, workspace: Workspace, origin: Workspace, ledger: str | None, guard: bool
) -> HookReply | None:
    log = open_log(workspace, ledger, timeout_s=_LOCK_TIMEOUT_S)
    try:
        spool.drain(log, workspace)
        session = Session(log, workspace, payload)
        if workspace != origin:
            session.enter()
        reply = _respond(session, origin, ledger, guard)
        if payload.stage not in ("before", "after"):
            log.database.replicate()
    finally:
        log.database.close(replicate=False)  # Most tool calls cannot delete the ledger, and need not wait.
    if not log.database.notices:
        return reply
    notice = session.hooks.tell_user(OUR_VOICE + " ".join(log.database.notices))
    return notice | (reply or {})


def _respond(session: Session, origin: Workspace, ledger: str | None, guard: bool) -> HookReply | None:
    payload = session.payload
    if payload.stage == "before":
        return _before_call(session, origin, ledger)
    if payload.stage == "after":
        governing.report_result(session, session.record_result())
        return None
    if payload.stage == "prompt":
        session.scan()
        session.say(payload.prompt, by_agent=False)
        return None
    if payload.stage == "said":
        message = session.hooks.last_message(payload, ())
        if message:
            session.say(message, by_agent=True)
        return None
    from . import turns  # These need the projections, which the frequent hooks must not pay for.

    return turns.respond(session, guard=guard)


def _before_call(session: Session, origin: Workspace, ledger: str | None) -> HookReply | None:
    action = session.watched(session.action())
    takes_unseen_input = action.effect == "shell" and session.hooks.takes_unseen_input(session.payload)
    gated = _with_unknown_input(action) if takes_unseen_input else action
    denial = _denial_from_origin(session, gated, origin, ledger) or governing.denial(session, gated)
    if denial and takes_unseen_input:
        denial += " Gates cannot see what is typed into a terminal, so run the command without `tty` if you can."
    session.record_call(action, denial)
    if action.effect == "shell":  # A command such as `git clean -x` could delete the ledger.
        session.log.database.replicate()
    if denial:
        return session.hooks.deny(denial)
    return None


def _with_unknown_input(action: ActionTaken) -> ActionTaken:
    """The call as gates must see it: what is typed later could be any command, as with a bare `bash`."""
    arguments = {**mapping(action.arguments), "command": f"{action.command}\n$TYPED_LATER"}
    return msgspec.structs.replace(action, arguments=arguments)


def _denial_from_origin(session: Session, action: ActionTaken, origin: Workspace, ledger: str | None) -> str | None:
    """Moving to a worktree lifts neither a task's gates nor a stop, nor gates that were never committed."""
    if origin == session.workspace:
        return None
    log = open_log(origin, ledger, timeout_s=_LOCK_TIMEOUT_S)
    try:
        has_own_project_file = os.path.exists(session.workspace.project_file)
        at_origin = Session(log, origin, session.payload)
        return governing.denial(at_origin, action, project_gates=not has_own_project_file)
    finally:
        log.database.close(replicate=False)
