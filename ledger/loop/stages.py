"""The agent loop as a state machine: perceive, decide, act, observe. It is pure; `loop` drives it."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

EndCause = Literal["goal", "message", "waiting", "budget", "error", "closed"]


class Act(Struct, frozen=True):
    """A policy's decision to call a tool."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


class Finish(Struct, frozen=True):
    """A policy's final message. It is a claim: the checks decide whether the goal is met."""

    message: str


class Observed(Struct, frozen=True):
    """What came of a decision. `output` is text, as the log has it, so a replay shows a policy the same thing."""

    decision: Act | Finish
    status: Literal["ok", "error", "denied", "held", "revise", "unknown"]
    output: str | None = None

    @property
    def value(self) -> Any:
        """The output as data, where it is JSON."""
        try:
            return json.loads(self.output or "")
        except ValueError:
            return self.output


class Perception(Struct, frozen=True, kw_only=True):
    """All that a policy is given."""

    goal: str | None
    prompt: str | None
    tools: tuple[str, ...]
    history: tuple[Observed, ...]
    next_action: str | None = None


class Ending(Struct, frozen=True):
    """`goal` is a full PASS. `message` is a final message that no check has borne out."""

    cause: EndCause
    detail: str | None = None
    is_repeat: bool = False  # Another worker reached it while this one waited, and has acted on it.


class Limits(Struct, frozen=True):
    steps: int
    errors_in_a_row: int


class Machine(Struct, frozen=True, kw_only=True):
    limits: Limits
    stage: Literal["perceive", "decide", "act", "observe", "ended"] = "perceive"
    steps: int = 0
    errors_in_a_row: int = 0
    ending: Ending | None = None


def advance(machine: Machine, signal: Perception | Act | Finish | Observed | Ending | None) -> Machine:
    """No signal from the policy can carry the machine past a limit: those are tested before it is asked."""
    match machine.stage, signal:
        case "ended", _:
            return machine
        case _, Ending():
            return replace(machine, stage="ended", ending=signal)
        case "perceive", Perception():
            return replace(machine, stage="decide")
        case "decide", Act() | Finish():
            return replace(machine, stage="act", steps=machine.steps + 1)
        case "act", Observed():
            errors = machine.errors_in_a_row + 1 if signal.status in ("error", "denied") else 0
            return replace(machine, stage="observe", errors_in_a_row=errors)
        case "observe", None if machine.errors_in_a_row >= machine.limits.errors_in_a_row:
            return advance(machine, Ending("error", f"{machine.errors_in_a_row} calls in a row failed or were denied."))
        case "observe", None if machine.steps >= machine.limits.steps:
            return advance(machine, Ending("budget", f"The loop's {machine.limits.steps} steps are spent."))
        case "observe", None:
            return replace(machine, stage="perceive")
    return advance(machine, Ending("error", f"The policy returned {type(signal).__name__}, not an Act or a Finish."))
