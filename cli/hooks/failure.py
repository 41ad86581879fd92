"""What a hook does when it cannot record. The law: no call that a gate might have stopped goes ahead."""

import sys

from runcard.ledger.base.errors import LedgerError
from runcard.ledger.base.files import read_small
from runcard.ledger.base.ids import HOOKED, derived_id
from runcard.ledger.base.phrases import single_line
from runcard.ledger.clients import load_client
from runcard.ledger.clients.protocol import OUR_VOICE, HookReply, Payload
from runcard.ledger.core.contract.project import read_project
from runcard.ledger.recording import governing, spool
from runcard.ledger.recording.fallback import must_deny
from runcard.ledger.runs import gated_tools
from runcard.ledger.store.database import Database, make_folder
from runcard.ledger.store.log import END, Log
from runcard.ledger.store.redaction import Redactor
from runcard.ledger.workspace.locate import Workspace, counterpart, locate
from runcard.ledger.workspace.opening import ledger_path, redactor_for

from .receiving import Received


def reply_after(error: BaseException, received: Received, origin: Workspace | None, ledger: str | None) -> HookReply:
    """Keeps the payload for a later hook to record, and denies the call if a gate might have."""
    cause = _cause_of(error)
    kept = None
    denied = received.may_be_a_call  # It stays so if the gates cannot be looked up.
    try:
        origin = origin or locate(received.start_folder)
        workspace = counterpart(origin, received.agent_folder)
        if denied:
            denied = any(_might_be_stopped(received, each, ledger) for each in {origin, workspace})
        kept = _keep(received, workspace, ledger, cause, denied=denied)
    except BaseException as second:
        cause += f" ({type(second).__name__} while keeping it)"
    fate = "It is kept for later" if kept else "It could not be kept"
    message = f"{OUR_VOICE}this step was not recorded. {cause} {fate}; see `runcard doctor`."
    print(single_line(message), file=sys.stderr)
    hooks = load_client(received.client).hooks()
    if denied:
        return hooks.deny(f"{OUR_VOICE}a gate might have stopped this call, and could not be asked. {cause}")
    return hooks.tell_user(message)


def _cause_of(error: BaseException) -> str:
    cause = str(error)
    if not isinstance(error, LedgerError):
        cause = f"{type(error).__name__}: {cause}"
    return cause.encode(errors="replace").decode()  # A file's name may not be valid UTF-8.


def _might_be_stopped(received: Received, workspace: Workspace, ledger: str | None) -> bool:
    path = ledger_path(workspace, ledger)
    payload = received.payload
    if payload and not received.error and not load_client(payload.client).hooks().takes_unseen_input(payload):
        return must_deny(path, workspace, payload)
    # The call could do anything, so any gate could apply.
    return _project_has_gates(workspace) or _ledger_has_gates(path, workspace, payload)


def _project_has_gates(workspace: Workspace) -> bool:
    if not governing.may_govern(read_small(workspace.project_file)):
        return False
    try:
        contract = read_project(workspace.project_file)
    except LedgerError:
        return True
    return contract is not None and contract.governs_calls


def _ledger_has_gates(path: str, workspace: Workspace, payload: Payload | None) -> bool:
    """Whether a task governs calls, or the session was stopped."""
    log = Log(Database(path, timeout_s=1), Redactor())
    try:
        opened_seq = END
        if payload:
            run = derived_id(payload.client, payload.session)
            if governing.is_stopped(log, workspace, run):
                return True
            opened_seq = log.seq_of(run, HOOKED) or END
        task = governing.task_in_force(log, workspace, opened_seq)
        if task is None:
            return False
        return task.state().closed is not None or task.state().contract.governs_calls
    except (LedgerError, OSError):
        return bool(gated_tools.noted(path, workspace))
    finally:
        log.database.close()


def _keep(received: Received, workspace: Workspace, ledger: str | None, cause: str, *, denied: bool) -> str | None:
    path = ledger_path(workspace, ledger)
    try:
        redactor = redactor_for(workspace)
        make_folder(path)
    except (LedgerError, OSError):
        redactor = Redactor()
    return spool.keep(spool.folders(path, workspace), redactor, received.client, received.fields, cause, denied=denied)
