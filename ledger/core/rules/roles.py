"""Who may do what. Names are declared, not authenticated."""

from ...base.errors import Refused
from ...base.phrases import SHORT_ID, listed
from ..events import WORKER, Actor
from .state import RunState


def without_ownership(actor: Actor) -> Actor:
    """For an act that anyone may do, which then needs no signature."""
    return Actor(actor.name, "checker") if actor.role == "owner" else actor


def as_owner(state: RunState) -> str:
    return f"--as {state.contract.owner or 'NAME'}"


def linked_start(state: RunState) -> str:
    return f"runcard start --after {state.run[:SHORT_ID]} --no-workspace"


def require_approver(state: RunState, actor: Actor, act: str) -> None:
    contract = state.contract
    is_listed = actor.role != "worker" and actor.name.casefold() in map(str.casefold, contract.approvers)
    if not contract.approvers:
        require_owner(state, actor, act)
    elif not is_listed and not (contract.owner and actor.role == "owner"):
        names = listed(filter(None, (contract.owner, *contract.approvers)), 10, "or")
        raise Refused("no self-sign-off", f"only {names} can {act}.", "Ask one of them to do it, with --as NAME.")


def require_owner(state: RunState, actor: Actor, act: str) -> None:
    if actor.role != "owner":
        who = "an unnamed actor" if actor == WORKER else actor.name
        cause = f"only the owner can {act}, and {who} is a {actor.role}."
        raise Refused("no self-sign-off", cause, f"Ask the owner to do it, with {as_owner(state)}.")


def require_not_worker(actor: Actor, act: str) -> None:
    if actor.role == "worker":
        remedy = "Ask a checker or the owner to do it, with --as NAME."
        raise Refused("no self-sign-off", f"the worker cannot {act}.", remedy)


def require_open(state: RunState) -> None:
    if state.copied:
        cause = f"run {state.run[:SHORT_ID]} is a copy from ledger {state.copied.ledger[:SHORT_ID]}."
        raise Refused("closed is final", cause, "Decide it there, and import it again.")
    if state.closed is None:
        return
    run = state.run[:SHORT_ID]
    if state.phase == "done" or not state.is_task:
        remedy = "`runcard check` opens a linked run." if state.has_files else f"Begin another: {linked_start(state)}"
    else:
        remedy = f"The owner can begin another attempt: runcard start --after {run} --reason TEXT {as_owner(state)}"
    raise Refused("closed is final", f"run {run} was closed as {state.closed.verdict}.", remedy)


def require_own_run(state: RunState) -> None:
    if state.started is None:
        cause = f"run {state.run[:SHORT_ID]} is an agent's session, and its own test runs are not checks."
        remedy = "See what it shows with `runcard audit`, or check the files now with `runcard check`."
        raise Refused("PASS needs evidence", cause, remedy)
