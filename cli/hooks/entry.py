"""`runcard hook CLIENT`. It always exits 0 and answers in JSON, since clients read other exit codes differently."""

import os
import sys
from typing import Any

import msgspec

from runcard.ledger.base.errors import LedgerError
from runcard.ledger.base.ids import HOOKED, derived_id
from runcard.ledger.base.phrases import single_line
from runcard.ledger.base.text import decode_text, parse_json, storable
from runcard.ledger.clients import load_client
from runcard.ledger.clients.protocol import OUR_VOICE, HookReply, Payload
from runcard.ledger.core.events import ActionTaken
from runcard.ledger.recording import governing, spool
from runcard.ledger.recording.session import Session
from runcard.ledger.store.database import make_folder
from runcard.ledger.store.redaction import Redactor
from runcard.ledger.workspace.locate import Workspace, counterpart, locate
from runcard.ledger.workspace.opening import ledger_path, open_log, redactor_for

_LOCK_TIMEOUT_S = 8.0


def handle(client: str, raw: bytes, ledger: str | None, *, guard: bool) -> None:
    fields = _decode(raw)
    payload = None
    workspace = None
    try:
        sender = load_client(client).hooks().sender(fields)  # Some clients also run another client's hooks.
        client = sender or client
        payload = load_client(client).hooks().payload(client, fields)
        if payload.stage == "other":
            return
        origin = _origin_of(payload, ledger)
        if sender and _has_own_hooks(sender, origin):
            return  # It sends this payload to its own hook too, and that one answers.
        workspace = _current_workspace(origin, payload)
        reply = _record(payload, workspace, origin, ledger, guard)
    except Exception as error:  # Whatever went wrong, the agent must not suffer for it, and it must not go unseen.
        reply = _after_failure(client, fields, payload, workspace, ledger, error)
    if reply:
        sys.stdout.buffer.write(msgspec.json.encode(_as_single_lines(reply)) + b"\n")


def _decode(raw: bytes) -> Any:
    """The payload's JSON, or its text if it is not JSON. The strict parser goes first, since it loads faster."""
    try:
        return storable(msgspec.json.decode(raw))
    except (ValueError, RecursionError):
        text = decode_text(raw)
        return parse_json(text) or text


def _has_own_hooks(client: str, workspace: Workspace) -> bool:
    from . import settings

    here = settings.places_of(client, workspace)[0]
    return bool(settings.installed(client, here))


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


def _origin_of(payload: Payload, ledger: str | None) -> Workspace:
    """The workspace that the session began in. The payload's `cwd` changes as the agent moves."""
    variable = load_client(payload.client).hooks().project_variable
    if variable:
        project_folder = os.environ.get(variable, "")
        if os.path.isdir(project_folder):
            return locate(project_folder)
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
    denial = _denial_from_origin(session, action, origin, ledger) or governing.denial(session, action)
    session.record_call(action, denial)
    if action.effect == "shell":  # A command such as `git clean -x` could delete the ledger.
        session.log.database.replicate()
    if denial:
        return session.hooks.deny(denial)
    return None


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


def _after_failure(
    client: str,
    fields: object,
    payload: Payload | None,
    workspace: Workspace | None,
    ledger: str | None,
    error: Exception,
) -> HookReply | None:
    """Keeps the payload for a later hook to record, and denies the call if a gate might have."""
    cause = _cause_of(error)
    kept = None
    denied = False
    try:
        workspace = workspace or locate()
        path = ledger_path(workspace, ledger)
        if payload and payload.stage == "before":
            from runcard.ledger.recording.fallback import must_deny

            denied = True  # It stays so if `must_deny` raises.
            denied = must_deny(path, workspace, payload)
        try:
            redactor = redactor_for(workspace)
            make_folder(path)
        except (LedgerError, OSError):
            redactor = Redactor()
        kept = spool.keep(spool.folders(path, workspace), redactor, client, fields, cause, denied=denied)
    except Exception as second:
        cause += f" ({type(second).__name__} while keeping it)"
    fate = "It is kept for later" if kept else "It could not be kept"
    message = f"{OUR_VOICE}this step was not recorded. {cause} {fate}; see `runcard doctor`."
    print(single_line(message), file=sys.stderr)
    hooks = load_client(client).hooks()
    if denied:
        return hooks.deny(f"{OUR_VOICE}a gate might have stopped this call, and could not be asked. {cause}")
    return hooks.tell_user(message)


def _cause_of(error: Exception) -> str:
    cause = str(error)
    if not isinstance(error, LedgerError):
        cause = f"{type(error).__name__}: {cause}"
    return cause.encode(errors="replace").decode()  # A file's name may not be valid UTF-8.
