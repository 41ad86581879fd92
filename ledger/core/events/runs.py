"""The life of a run: how it began, what governs it and how it ended."""

from typing import ClassVar, Literal

from msgspec import Struct

from ..contract.model import Contract
from .base import Event

VerdictValue = Literal["pass", "revise", "fail", "blocked", "human_decision", "timebox", "insufficient_evidence"]
StopCause = Literal["finished", "budget", "halted"]


class RunStarted(Event, frozen=True, kw_only=True, tag="run.started"):
    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("key", "subject", "reason", "title")

    contract: Contract | None = None
    contract_path: str | None = None
    tree: str | None = None  # The workspace as the run found it.
    keyed: bool = False
    copied_from: str | None = None  # The ledger in which it really ran.
    after: str | None = None  # The attempt that this one follows.
    redelivers: tuple[str, ...] = ()  # The runs that had this key until it was erased.
    follow_up: bool = False  # That task was done, and `check` opened this run to hold later changes to it.
    # What earlier attempts hand down: their `protect` patterns, and the first state of each such file that has changed.
    protect: tuple[str, ...] = ()
    protected: dict[str, str | None] = {}
    committed_ignore: tuple[str, ...] | None = None  # The commit's `ignore`, where some of `protect` came from there.
    committed: dict[str, str | None] = {}  # The protected files that differ from the contract's commit, as it has them.
    agent: str | None = None
    model: str | None = None
    task: str | None = None
    labels: dict[str, str] = {}
    key: str | None = None
    subject: str | None = None
    reason: str | None = None
    title: str | None = None


class ContractAdopted(Event, frozen=True, kw_only=True, tag="contract.adopted"):
    """An owner's amendment, or the project's checks after `runcard.toml` changed. It invalidates verdicts."""

    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("reason",)

    contract: Contract | None = None
    contract_path: str | None = None
    committed: dict[str, str | None] | None = None  # As in `run.started`. None leaves that as it was.
    reason: str | None = None


class VerdictGiven(Event, frozen=True, kw_only=True, tag="verdict.given"):
    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("reason",)

    value: VerdictValue
    partial: bool = False
    evidence: dict[str, int] = {}  # For each check in its scope, the event that it rests on.
    tree: str | None = None
    discrepancy: str | None = None  # The check that is furthest from done.
    reused: tuple[str, ...] = ()  # Checks whose earlier result stood in for running them.
    reason: str | None = None
    git_tree: str | None = None  # Git's name for the files, by which a commit of them finds this verdict.
    compared: str | None = None  # The base that the files were compared with.


class RequestRefused(Event, frozen=True, kw_only=True, tag="request.refused"):
    ERASABLE: ClassVar = ("message",)

    request: str
    rule: str
    message: str | None = None


class RunStopped(Event, frozen=True, kw_only=True, tag="run.stopped"):
    """The agent fell silent. Nothing was judged, and the run is still open."""

    ERASABLE: ClassVar = ("reason",)

    reason: str | None = None
    by_error: bool = False


class Handover(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a close hands to the next person. A part that is left out stays blank until someone adds it."""

    uncertainty: str | None = None
    human_decision: str | None = None
    next_owner: str | None = None
    plan_missed: str | None = None
    evidence_changed: str | None = None
    outside_authority: str | None = None


class RunClosed(Event, frozen=True, kw_only=True, tag="run.closed"):
    CRITICAL: ClassVar = True
    ERASABLE: ClassVar = ("reason", "handover")

    verdict: VerdictValue
    cause: StopCause
    partial: bool = False
    reason: str | None = None
    handover: Handover | None = None


class WorkingNote(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the state card should say from now on. It is someone's word, and bears on no verdict."""

    evidence: str | None = None
    question: str | None = None
    answer: str | None = None  # To `question`, which it closes.
    next_action: str | None = None
    revised: str | None = None
    why: str | None = None


class RunAnnotated(Event, frozen=True, kw_only=True, tag="run.annotated"):
    ERASABLE: ClassVar = ("note", "handover", "working")

    note: str | None = None
    handover: Handover | None = None
    labels: dict[str, str] = {}  # An empty value takes that label off.
    working: WorkingNote | None = None
