"""What happens when a call that has an effect is asked for again."""

from typing import Literal

from msgspec import Struct

from ..events import ActionTaken, ObservationMade

Repeat = Literal["new", "same_key", "recorded", "held"]
RESULTS = ("ok", "error", "denied")


class EarlierCall(Struct, frozen=True):
    action: ActionTaken
    result: ObservationMade | None
    is_running_here: bool  # In this very process, so it has not crashed.
    is_erased: bool = False
    run: str = ""


def is_unfinished(idempotency_key: str | None, status: str | None) -> bool:
    """A call with an effect needs a result. For any other, to have ended is enough."""
    return status is None or (idempotency_key is not None and status not in RESULTS)


def decide_repeat(earlier: EarlierCall | None, *, once: bool) -> Repeat:
    if earlier is None:
        return "new"
    status = earlier.result.status if earlier.result else None
    if is_unfinished(earlier.action.idempotency_key, status):
        return "held" if once else "new" if earlier.is_running_here else "same_key"
    if not once:
        return "new"
    return "recorded" if status == "ok" else "same_key"  # An error may have come after the effect.
