"""Every kind of event. docs/format.md describes how they are stored."""

from .artifacts import UNSEEN, ArtifactChanged, Change, WorkspaceOpened
from .base import RUNTIME, WORKER, Actor, Basis, Event, Recorded, Role, UnknownEvent
from .steps import (
    ActionTaken,
    Edit,
    Effect,
    MessageSent,
    ObservationMade,
    SessionDescribed,
    SessionNoted,
    SessionOpened,
    Status,
    Step,
    SubagentStarted,
    UsageReported,
)

__all__ = [
    "RUNTIME", "UNSEEN", "WORKER", "ActionTaken", "Actor", "ArtifactChanged", "Basis", "Change", "Edit", "Effect",
    "Event", "MessageSent", "ObservationMade", "Recorded", "Role", "SessionDescribed", "SessionNoted",
    "SessionOpened", "Status", "Step", "SubagentStarted", "UnknownEvent", "UsageReported", "WorkspaceOpened",
]  # fmt: skip
