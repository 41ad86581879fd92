"""Every kind of event. docs/format.md describes how they are stored."""

from .against import BaseCompared, ChangeAccepted, EarlierFailure, NewTests, OldTest, OldTests, SourceFinding
from .artifacts import UNSEEN, ArtifactChanged, ArtifactShared, Change, TreeQuarantined, TreeReleased, WorkspaceOpened
from .base import RUNTIME, USER, WORKER, Actor, Basis, Event, Recorded, Role, UnknownEvent
from .checks import CheckAdded, CheckDeferred, CheckDropped, CheckFinished, CheckJudged, CheckStarted, Result, Tally
from .custody import WHOLE_LEDGER, OwnerSigned, RunCopied, TextErased, Tombstone
from .gates import CallApproved, CallClaimed, CallGated, CallRejected
from .runs import (
    ContractAdopted, Handover, RequestRefused, RunAnnotated, RunClosed, RunStarted, RunStopped, StopCause, VerdictGiven,
    VerdictValue, WorkingNote,
)  # fmt: skip
from .steps import (
    ActionTaken, AuditConfigured, Edit, Effect, Lost, MessageSent, Note, ObservationMade, SessionDescribed,
    SessionNoted, SessionOpened, Status, Step, SubagentStarted, UsageReported,
)  # fmt: skip

_KNOWN: tuple[type[Event], ...] = (
    WorkspaceOpened, ArtifactChanged, ArtifactShared, TreeQuarantined, TreeReleased,
    RunStarted, ContractAdopted, VerdictGiven, RequestRefused, RunStopped, RunClosed, RunAnnotated,
    CheckAdded, CheckDropped, CheckStarted, CheckFinished, CheckJudged, CheckDeferred,
    BaseCompared, ChangeAccepted,
    CallGated, CallApproved, CallRejected, CallClaimed,
    SessionOpened, SessionDescribed, SessionNoted, SubagentStarted, AuditConfigured,
    MessageSent, ActionTaken, ObservationMade, UsageReported,
    OwnerSigned, TextErased, RunCopied,
)  # fmt: skip
KINDS: dict[str, type[Event]] = {str(known.__struct_config__.tag): known for known in _KNOWN}

__all__ = [
    "KINDS", "RUNTIME", "UNSEEN", "USER", "WHOLE_LEDGER", "WORKER", "ActionTaken", "Actor", "ArtifactChanged",
    "ArtifactShared", "AuditConfigured", "BaseCompared", "Basis", "CallApproved", "CallClaimed", "CallGated",
    "CallRejected", "Change", "ChangeAccepted", "CheckAdded", "CheckDeferred", "CheckDropped", "CheckFinished",
    "CheckJudged", "CheckStarted", "ContractAdopted", "EarlierFailure", "Edit", "Effect", "Event", "Handover", "Lost",
    "MessageSent", "NewTests", "Note", "ObservationMade", "OldTest", "OldTests", "OwnerSigned", "Recorded",
    "RequestRefused", "Result", "Role", "RunAnnotated", "RunClosed", "RunCopied", "RunStarted", "RunStopped",
    "SessionDescribed", "SessionNoted", "SessionOpened", "SourceFinding", "Status", "Step", "StopCause",
    "SubagentStarted", "Tally", "TextErased", "Tombstone", "TreeQuarantined", "TreeReleased", "UnknownEvent",
    "UsageReported", "VerdictGiven", "VerdictValue", "WorkingNote", "WorkspaceOpened",
]  # fmt: skip
