"""What to do with a call when its hook has failed. Only one that a gate might have stopped fails closed."""

from contextlib import suppress
from fnmatch import fnmatchcase

from ..base.errors import LedgerError
from ..base.files import read_small
from ..base.ids import HOOKED, derived_id
from ..clients.protocol import Payload
from ..core.contract.project import read_project
from ..core.rules.gates import might_stop, would_decide
from ..core.rules.state import RunState
from ..runs import gated_tools
from ..store.database import Database
from ..store.log import END, Log
from ..store.redaction import Redactor
from ..workspace.locate import Workspace
from .governing import as_gated, is_stopped, may_govern, request_of, task_in_force
from .session import action_of


def must_deny(ledger_path: str, workspace: Workspace, payload: Payload) -> bool:
    action = as_gated(action_of(payload))
    names = (action.tool, action.effect)
    log = Log(Database(ledger_path, timeout_s=1), Redactor())
    try:  # A ledger that cannot be written can often still be read.
        run = derived_id(payload.client, payload.session)
        if is_stopped(log, workspace, run):
            return True
        task = task_in_force(log, workspace, log.seq_of(run, HOOKED) or END)
        state = task.state() if task else None
    except (LedgerError, OSError):
        patterns = gated_tools.noted(ledger_path, workspace)
        if any(fnmatchcase(name, pattern) for name in names for pattern in patterns):
            return True
        state = None
    finally:
        log.database.close()
    if state is None and may_govern(read_small(workspace.project_file)):
        with suppress(LedgerError):
            contract = read_project(workspace.project_file)
            state = RunState(run="", contract=contract) if contract else None
        if state is None:  # Its gates cannot be read. Reading is left open, so that the agent can see why.
            return action.effect not in ("read", "search")
    if state is None or state.closed:
        return state is not None
    if not might_stop(state.contract, names):
        return False
    is_capped = any(gate.is_capped for gate in state.contract.gate)  # A call that is not recorded is not counted.
    return is_capped or would_decide(state, request_of(state.contract, workspace, action, None)).decision != "allow"
