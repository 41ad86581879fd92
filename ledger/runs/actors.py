"""The role that a declared name has in a run."""

from ..clients import agent_names
from ..core.events import WORKER, Actor
from ..core.rules.state import RunState


def actor_in(state: RunState, name: str | None) -> Actor:
    """An actor that is not named is a worker, since an agent runs under its owner's login."""
    if not name or not name.strip():
        return Actor(state.started.agent, "worker") if state.started and state.started.agent else WORKER
    name, owner = name.strip(), state.contract.owner
    if owner is not None and name.casefold() == owner.casefold():
        return Actor(owner, "owner")
    if name.casefold() in {WORKER.name, "agent", *agent_names(), *map(str.casefold, state.workers)}:
        return Actor(name, "worker")
    return Actor(name, "checker" if owner else "owner")
