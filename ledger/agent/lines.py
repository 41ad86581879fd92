"""The lines that `runcard record` reads, so that a harness in any language can write to a ledger.

They are facts only. A harness cannot write a check's result or a verdict.
"""

import json
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, cast

import msgspec
from msgspec import Meta, Struct

from ..base.errors import BadInput
from ..base.phrases import nearest
from ..core import events as ev
from ..core.events import Edit, Effect, Event, Status
from ..store.codec import encode

MAX_LINE_BYTES = 64 << 20
Name = Annotated[str, Meta(min_length=1, max_length=1000)]
Count = Annotated[int, Meta(ge=0, le=2**53)]


class _Line(Struct, kw_only=True, forbid_unknown_fields=True, tag_field="kind"):
    key: Annotated[Name | None, Meta(description="Unique within the run. A line with a known key adds nothing.")] = None
    actor: Name | None = None
    at: Annotated[datetime | None, Meta(description="When it happened. Without a zone, this is UTC.")] = None

    @property
    def occurred_us(self) -> int | None:
        return round(self.at.replace(tzinfo=self.at.tzinfo or UTC).timestamp() * 1e6) if self.at else None


class Message(_Line, kw_only=True, tag="message.sent"):
    """Something that the user, the agent or the harness said."""

    speaker: Literal["user", "agent", "system"]
    text: str


class Action(_Line, kw_only=True, tag="action.taken"):
    """A tool call. Give `command` for shell text, `paths` for a read and `edits` for an edit."""

    call: Name
    tool: Name
    arguments: Any = None
    effect: Effect | None = None
    command: str | None = None
    cwd: str | None = None
    paths: tuple[str, ...] | None = None
    edits: tuple[Edit, ...] | None = None


class Observation(_Line, kw_only=True, tag="observation.made"):
    """What came back from a call. Without a `status`, it follows from `exit_code`."""

    call: Name
    status: Status | None = None
    exit_code: Annotated[int, Meta(ge=-(2**32), le=2**32)] | None = None
    output: Any = None
    duration_ms: Count | None = None


class Usage(_Line, kw_only=True, tag="usage.reported"):
    """What one model turn used. It counts against the budget."""

    model: Name | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cached_tokens: Count | None = None
    cost_usd: Annotated[float, Meta(ge=0)] | None = None


class Artifact(_Line, kw_only=True, tag="artifact.changed"):
    """A named thing outside the workspace has this content, or this digest. A change ends verdicts and approvals."""

    name: Name
    digest: Name | None = None
    content: Any = None
    shared: Annotated[bool, Meta(description="A change reaches every run that has reported it as shared.")] = False


class Stop(_Line, kw_only=True, tag="run.stopped"):
    """The agent fell silent. This closes nothing."""

    reason: str | None = None


Line = Message | Action | Observation | Usage | Artifact | Stop
_SHAPES = {str(shape.__struct_config__.tag): shape for shape in (Message, Action, Observation, Usage, Artifact, Stop)}


def schema() -> dict[str, Any]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "One line of `runcard record`", **msgspec.json.schema(Line)}


def parse_line(raw: bytes | str, number: int) -> Line:
    if len(raw) > MAX_LINE_BYTES:
        raise BadInput(f"Line {number} is over {MAX_LINE_BYTES >> 20} MB. Cut its output down.")
    try:
        fields = json.loads(raw)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it is not UTF-8, or is nested too deeply")
        raise BadInput(f"Line {number} is not JSON ({cause}). Write one JSON object on each line.") from None
    return build_line(fields, f"Line {number}")


def build_line(fields: object, name: str) -> Line:
    remedy = "`runcard record --schema` describes each line."
    if not isinstance(fields, dict) or not isinstance(kind := fields.get("kind"), str):
        raise BadInput(f'{name} is not an object with a "kind". {remedy}')
    if kind.startswith(("check.", "verdict.", "call.")):
        raise BadInput(f"{name} is a {kind}, which only runcard decides. Use `runcard check`, `verdict` or `gate`.")
    if kind not in _SHAPES:
        raise BadInput(f"{name} has the unknown kind '{kind}'. {nearest(kind, _SHAPES)}")
    shape = _SHAPES[kind]
    for field in fields:
        if field != "kind" and field not in shape.__struct_fields__:
            raise BadInput(f"{name} has the unknown field '{field}'. {nearest(str(field), shape.__struct_fields__)}")
    try:
        line = cast("Line", msgspec.convert(fields, shape))
        "".join(filter(None, (line.key, line.actor, getattr(line, "call", None)))).encode()
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadInput(f"{name}: {error}. {remedy}") from None
    return line


def as_text(output: object) -> str | None:
    return output if output is None or isinstance(output, str) else encode(output).decode()


def _output_of(line: Observation) -> str | None:
    try:
        return as_text(line.output)
    except RecursionError:
        raise BadInput(f"The output of {line.call} is nested too deeply, or holds itself. Give it as text.") from None


def event_of(line: Message | Action | Observation | Usage | Stop, *, gated: bool = False) -> Event:
    match line:
        case Message():
            return ev.MessageSent(speaker=line.speaker, text=line.text)
        case Action():
            return ev.ActionTaken(
                call=line.call,
                tool=line.tool,
                effect=_effect_of(line),
                gated=gated,
                arguments=line.arguments,
                command=line.command,
                cwd=line.cwd,
                paths=line.paths,
                edits=line.edits,
            )
        case Observation():
            return ev.ObservationMade(
                call=line.call,
                status=line.status or ("error" if line.exit_code else "ok"),
                exit_code=line.exit_code,
                output=_output_of(line),
                duration_ms=line.duration_ms,
            )
        case Usage():
            return ev.UsageReported(
                model=line.model,
                input_tokens=line.input_tokens,
                output_tokens=line.output_tokens,
                cached_tokens=line.cached_tokens,
                cost_usd=line.cost_usd,
            )
        case Stop():
            return ev.RunStopped(reason=line.reason)


def _effect_of(line: Action) -> Effect:
    """As it was stated, or else as its other fields imply."""
    if line.effect:
        return line.effect
    if line.command:
        return "shell"
    if line.edits:
        return "edit"
    if line.paths:
        return "read"
    return "other"
