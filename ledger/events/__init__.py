"""Every kind of event. docs/format.md describes how they are stored."""

from .artifacts import UNSEEN, ArtifactChanged, Change, TreeQuarantined, TreeReleased, WorkspaceOpened
from .base import RUNTIME, WORKER, Actor, Basis, Event, Recorded, Role, UnknownEvent
from .checks import CheckAdded, CheckDeferred, CheckDropped, CheckFinished, CheckJudged, CheckStarted, Result, Tally
from .gates import CallApproved, CallClaimed, CallGated, CallRejected
from .runs import (
    ContractAdopted,
    Handover,
    RequestRefused,
    RunAnnotated,
    RunClosed,
    RunStarted,
    RunStopped,
    StopCause,
    VerdictGiven,
    VerdictValue,
)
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

_KNOWN: tuple[type[Event], ...] = (
    WorkspaceOpened, ArtifactChanged, TreeQuarantined, TreeReleased,
    RunStarted, ContractAdopted, VerdictGiven, RequestRefused, RunStopped, RunClosed, RunAnnotated,
    CheckAdded, CheckDropped, CheckStarted, CheckFinished, CheckJudged, CheckDeferred,
    CallGated, CallApproved, CallRejected, CallClaimed,
    SessionOpened, SessionDescribed, SessionNoted, SubagentStarted,
    MessageSent, ActionTaken, ObservationMade, UsageReported,
)  # fmt: skip
KINDS: dict[str, type[Event]] = {str(known.__struct_config__.tag): known for known in _KNOWN}

__all__ = [
    "KINDS", "RUNTIME", "UNSEEN", "WORKER", "ActionTaken", "Actor", "ArtifactChanged", "Basis", "CallApproved",
    "CallClaimed", "CallGated", "CallRejected", "Change", "CheckAdded", "CheckDeferred", "CheckDropped",
    "CheckFinished", "CheckJudged", "CheckStarted", "ContractAdopted", "Edit", "Effect", "Event", "Handover",
    "MessageSent", "ObservationMade", "Recorded", "RequestRefused", "Result", "Role", "RunAnnotated", "RunClosed",
    "RunStarted", "RunStopped", "SessionDescribed", "SessionNoted", "SessionOpened", "Status", "Step", "StopCause",
    "SubagentStarted", "Tally", "TreeQuarantined", "TreeReleased", "UnknownEvent", "UsageReported", "VerdictGiven",
    "VerdictValue", "WorkspaceOpened",
]  # fmt: skip
