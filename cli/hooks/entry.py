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
    try:
        fields = storable(msgspec.json.decode(raw))
    except (ValueError, RecursionError):  # The lenient parser is slower to load.
        fields = parse_json(text := decode_text(raw)) or text
    payload = workspace = None
    try:
        sender = load_client(client).hooks().sender(fields)
        client = sender or client
        payload = load_client(client).hooks().payload(client, fields)
        if payload.stage == "other":
            return
        origin = _workspace_of(payload, ledger)
        if sender and _has_own_hooks(sender, origin):
            return
        workspace = counterpart(origin, payload.cwd) if payload.cwd else origin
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
        if log.database.notices:
            hooks = load_client(client).hooks()
            reply = {**hooks.tell_user(OUR_VOICE + " ".join(log.database.notices)), **(reply or {})}
    except Exception as error:  # Whatever went wrong, the agent must not suffer for it, and it must not go unseen.
        reply = _after_failure(client, fields, payload, workspace, ledger, error)
    if reply:
        sys.stdout.buffer.write(msgspec.json.encode(_as_single_lines(reply)) + b"\n")


def _has_own_hooks(client: str, workspace: Workspace) -> bool:
    """Then it sends this payload twice, and its own hook answers."""
    from . import settings

    return bool(settings.installed(client, settings.places_of(client, workspace)[0]))


def _as_single_lines(reply: Any) -> Any:
    """Messages quote file names and commands. The state card has lines of its own, and has marked those of others."""
    if isinstance(reply, dict):
        return {key: each if key.startswith("additional") else _as_single_lines(each) for key, each in reply.items()}
    return single_line(reply) if isinstance(reply, str) else reply


def _workspace_of(payload: Payload, ledger: str | None) -> Workspace:
    """The workspace that a session began in, though the payload's `cwd` follows the agent about."""
    if os.path.isdir(named := os.environ.get(load_client(payload.client).hooks().project_variable or "", "")):
        return locate(named)
    here = locate()
    there = locate(payload.cwd) if os.path.isdir(payload.cwd) else here
    if there == here:
        return there
    log = open_log(here, ledger)
    try:
        opened = log.get(log.seq_of(derived_id(payload.client, payload.session), HOOKED) or 0)
    finally:
        log.database.close()
    return here if opened and opened.workspace == here.id else there


def _denial_from_origin(session: Session, action: ActionTaken, origin: Workspace, ledger: str | None) -> str | None:
    """Moving to a worktree lifts neither a task's gates nor a stop, nor gates that were never committed."""
    if origin == session.workspace:
        return None
    log = open_log(origin, ledger, timeout_s=_LOCK_TIMEOUT_S)
    try:
        has_own = os.path.exists(session.workspace.project_file)
        return governing.denial(Session(log, origin, session.payload), action, project_gates=not has_own)
    finally:
        log.database.close(replicate=False)


def _respond(session: Session, origin: Workspace, ledger: str | None, guard: bool) -> HookReply | None:
    payload = session.payload
    if payload.stage == "before":
        action = session.watched(session.action())
        refusal = _denial_from_origin(session, action, origin, ledger) or governing.denial(session, action)
        session.begin(action, refusal)
        if action.effect == "shell":
            session.log.database.replicate()
        return session.hooks.deny(refusal) if refusal else None
    if payload.stage == "after":
        governing.report_result(session, session.finish())
    elif payload.stage == "prompt":
        session.scan()
        session.say(payload.prompt, by_agent=False)
    elif payload.stage == "said":
        if said := session.hooks.last_message(payload, ()):
            session.say(said, by_agent=True)
    else:
        from . import turns  # These need the projections, which the frequent hooks must not pay for.

        return turns.respond(session, guard=guard)
    return None


def _after_failure(
    client: str,
    fields: object,
    payload: Payload | None,
    workspace: Workspace | None,
    ledger: str | None,
    error: Exception,
) -> HookReply | None:
    cause = str(error) if isinstance(error, LedgerError) else f"{type(error).__name__}: {error}"
    cause, kept, denied = cause.encode(errors="replace").decode(), None, False
    try:
        workspace = workspace or locate()
        path = ledger_path(workspace, ledger)
        if payload and payload.stage == "before":
            from runcard.ledger.recording.fallback import must_deny

            denied = True  # Until it is known that no gate could object.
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
