"""What every event has, before and after it is stored."""

from typing import Any, ClassVar, Literal

from msgspec import Struct

Role = Literal["worker", "checker", "owner", "runtime"]
Basis = Literal["observed", "reported", "inferred"]


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind", gc=False):
    """A fact in the past tense. Its tag never changes, and a field that is added later has a default."""

    # Free text. These fields are stored apart so that they can be erased, after which they read as None.
    # No rule may depend on them.
    ERASABLE: ClassVar[tuple[str, ...]] = ()
    # A reader that does not know a critical event will not say "passed" past it.
    CRITICAL: ClassVar[bool] = False


class UnknownEvent(Event, frozen=True, kw_only=True, tag="unknown"):
    """An event from a later version, kept whole."""

    fields: dict[str, Any]


class Actor(Struct, frozen=True):
    name: str
    role: Role


WORKER = Actor("worker", "worker")
USER = Actor("user", "owner")
RUNTIME = Actor("runcard", "runtime")


class Recorded(Struct, frozen=True, gc=False):
    """An event as the log holds it. `seq` is the only order; clocks are for people."""

    seq: int
    run: str | None
    workspace: str | None
    kind: str
    actor: str
    role: Role
    occurred_us: int | None
    recorded_us: int
    critical: int
    event: Event
