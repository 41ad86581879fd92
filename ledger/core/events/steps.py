"""What an agent said and did, the same whichever client or harness it came from."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from ..contract.model import Contract
from .base import Basis, Event

Effect = Literal["shell", "read", "search", "edit", "poll", "delegate", "other"]
Status = Literal["ok", "error", "denied", "running", "interrupted", "unknown"]
Lost = Literal["start", "middle", "end"] | None
Note = Literal["compacted", "resumed", "rewound", "forked", "ended", "damaged", "gap", "blocked", "gave_way"]


class SessionOpened(Event, frozen=True, kw_only=True, tag="session.opened"):
    """The first event of a run that a client drove, whether it came by import or by hooks."""

    ERASABLE: ClassVar = ("source", "cwd")

    format: str
    session: str
    source: str | None = None  # The absolute path of the transcript.
    cwd: str | None = None  # The project's folder, as the client wrote it.
    family: str | None = None  # An id that it shares with its forks, and with the session that it was forked from.


class SessionDescribed(Event, frozen=True, kw_only=True, tag="session.described"):
    """What the source says about a whole run. A later one overrides the fields that it sets."""

    ERASABLE: ClassVar = ("title", "patch", "criteria")

    agent: str | None = None
    version: str | None = None
    model: str | None = None
    task: str | None = None
    trial: int | None = None
    reward: float | None = None
    cost_usd: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    stop_reason: str | None = None
    labels: dict[str, str] = {}
    title: str | None = None
    patch: str | None = None  # The diff that the run submitted.
    criteria: dict[str, str] | None = None  # What its grader said beside the reward.

    def overridden_by(self, later: SessionDescribed) -> SessionDescribed:
        given = {name: value for name, value in asdict(later).items() if value is not None}
        return replace(self, **{**given, "labels": self.labels | later.labels})


class AuditConfigured(Event, frozen=True, kw_only=True, tag="audit.configured"):
    """The project's `[audit]` and `[[claim]]`, so that every view reads a session alike. The latest holds."""

    contract: Contract


class Step(Event, frozen=True, kw_only=True):
    """An event with a place in a conversation."""

    subagent: str | None = None  # None in the main conversation.
    position: int | None = None  # Its place within that conversation's source, which a grown file never changes.


class SubagentStarted(Step, frozen=True, kw_only=True, tag="subagent.started"):
    """`subagent` began, from the call that delegated to it when that is known."""

    call: str | None = None
    name: str | None = None


class MessageSent(Step, frozen=True, kw_only=True, tag="message.sent"):
    """`system` is whatever a client or a hook said in the user's voice: reminders, summaries, API errors."""

    ERASABLE: ClassVar = ("text",)

    speaker: Literal["user", "agent", "system"]
    turn: str | None = None
    text: str | None = None


class Edit(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One change that a file tool was asked to make."""

    path: str
    op: Literal["write", "replace", "delete", "move"]
    old: str | None = None  # For `replace`, the text that goes.
    new: str | None = None  # The text that comes: for `write`, the whole file.
    to: str | None = None  # For `move`.
    replace_all: bool = False  # Every occurrence of `old` goes, not just one.


class ActionTaken(Step, frozen=True, kw_only=True, tag="action.taken"):
    """A tool was called. `arguments` is as the agent gave it; the fields after it restate that in common terms."""

    ERASABLE: ClassVar = ("arguments", "command", "cwd", "paths", "edits")

    call: str  # Unique within the run.
    tool: str
    effect: Effect = "other"
    basis: Basis = "reported"
    turn: str | None = None
    gated: bool = False  # A gate has already counted this call against the budget.
    arguments: Any = None
    command: str | None = None  # Shell text.
    cwd: str | None = None
    paths: tuple[str, ...] | None = None  # What a `read` or `search` was pointed at.
    edits: tuple[Edit, ...] | None = None
    idempotency_key: str | None = None  # The id of the first call that tried to have this effect.


class ObservationMade(Step, frozen=True, kw_only=True, tag="observation.made"):
    """What came back from a call.

    A long command has several: `running`, then whatever later polls and notifications bring, each under the
    command's own `call` and with only the output that was new. `denied` means that the call never started.
    """

    ERASABLE: ClassVar = ("output",)

    call: str
    status: Status
    basis: Basis = "reported"
    exit_code: int | None = None  # Only where the source shows it or its format implies it.
    lost: Lost = None  # The part of the output that was cut away.
    duration_ms: int | None = None
    output: str | None = None
    alias: str | None = None  # The id that hooks know the call by, where a transcript reveals it only at the end.
    is_json: bool = False  # The output stands for data, which a repeat under `once` gets back.


class UsageReported(Step, frozen=True, kw_only=True, tag="usage.reported"):
    """What one model turn used. A report with the same `turn` as that conversation's last one replaces it."""

    turn: str | None = None
    model: str | None = None
    input_tokens: int | None = None  # Cached tokens included.
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None
    output_tokens_at_least: int | None = None  # In place of `output_tokens`, if counted before the reply had ended.


class SessionNoted(Step, frozen=True, kw_only=True, tag="session.noted"):
    """Something about the record itself. `damaged` and `gap` mean that steps may be missing."""

    ERASABLE: ClassVar = ("detail",)

    what: Note
    recovered: bool = False  # Of damage: every record was read all the same.
    detail: str | None = None
