"""Who may do what. Names are declared, not authenticated."""

from __future__ import annotations

from ...base.errors import Refused
from ...base.phrases import SHORT_ID
from ..events import WORKER, Actor
from .state import RunState

_AGENTS = (WORKER.name, "agent", "claude", "claude-code", "codex", "gemini", "gemini-cli")


def actor_in(state: RunState, name: str | None) -> Actor:
    """An actor that is not named is a worker, since an agent runs under its owner's login."""
    if not name or not name.strip():
        return Actor(state.started.agent, "worker") if state.started and state.started.agent else WORKER
    name, owner = name.strip(), state.contract.owner
    if owner is not None and name.casefold() == owner.casefold():
        return Actor(owner, "owner")
    if name.casefold() in {*_AGENTS, *map(str.casefold, state.workers)}:
        return Actor(name, "worker")
    return Actor(name, "checker" if owner else "owner")


def without_ownership(actor: Actor) -> Actor:
    """For an act that anyone may do, which then needs no signature."""
    return Actor(actor.name, "checker") if actor.role == "owner" else actor


def as_owner(state: RunState) -> str:
    return f"--as {state.contract.owner or 'NAME'}"


def require_owner(state: RunState, actor: Actor, act: str) -> None:
    if actor.role != "owner":
        raise Refused(
            "no self-sign-off",
            f"only the owner can {act}, and {'an unnamed actor' if actor == WORKER else actor.name} is a {actor.role}.",
            f"Ask the owner to do it, with {as_owner(state)}.",
        )


def require_not_worker(state: RunState, actor: Actor, act: str) -> None:
    if actor.role == "worker":
        raise Refused(
            "no self-sign-off", f"the worker cannot {act}.", "Ask a checker or the owner to do it, with --as NAME."
        )


def require_open(state: RunState) -> None:
    if state.copied:
        cause = f"run {state.run[:SHORT_ID]} is a copy from ledger {state.copied.ledger[:SHORT_ID]}."
        raise Refused("closed is final", cause, "Decide it there, and import it again.")
    if state.closed is None:
        return
    run = state.run[:SHORT_ID]
    if state.phase == "done" or not state.is_task:
        remedy = "`runcard check` opens a linked run."
    else:
        remedy = f"The owner can begin another attempt: runcard start --after {run} --reason TEXT {as_owner(state)}"
    raise Refused("closed is final", f"run {run} was closed as {state.closed.verdict}.", remedy)


def require_own_run(state: RunState) -> None:
    if state.started is None:
        raise Refused(
            "PASS needs evidence",
            f"run {state.run[:SHORT_ID]} is an agent's session, and its own test runs are not checks.",
            "See what it shows with `runcard audit`, or check the files now with `runcard check`.",
        )
