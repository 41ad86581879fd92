"""What was decided about a call before it ran."""

from typing import Any, ClassVar

from ..contract.model import Decision
from .base import Event


class CallGated(Event, frozen=True, kw_only=True, tag="call.gated"):
    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("arguments",)

    call: str
    tool: str
    decision: Decision
    why: str
    aliases: tuple[str, ...] = ()  # Other names by which gates know the tool.
    fingerprint: str | None = None  # Of a held call's real arguments, which an approval is tied to.
    amounts: dict[str, float] = {}  # The arguments that count towards a `max_total`.
    expires_minutes: float | None = None
    session: str | None = None  # The hooked session's run, where that is not this one.
    arguments: Any = None
    lapses_us: int | None = None  # When a held call can no longer be approved.
    once: tuple[str, ...] | None = None  # The tool's, which whoever carries the call out may not know.
    across_runs: bool = False


class CallApproved(Event, frozen=True, kw_only=True, tag="call.approved"):
    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("reason",)

    call: str
    expires_us: int | None = None
    reason: str | None = None


class CallRejected(Event, frozen=True, kw_only=True, tag="call.rejected"):
    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("reason",)

    call: str
    reason: str | None = None


class CallClaimed(Event, frozen=True, kw_only=True, tag="call.claimed"):
    """One process took an approval, and no other can."""

    CRITICAL: ClassVar = True

    call: str
    session: str | None = None
