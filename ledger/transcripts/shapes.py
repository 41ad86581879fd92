"""Tells a session that the agent has not answered from one whose answers are in a shape that runcard does not know."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from ..base.errors import BadInput
from ..core.events import ActionTaken, MessageSent
from .transcript import Transcript
from .values import dig, first_text, mapping, text

NEWER_RUNCARD = "Try a newer runcard, and otherwise report this with the client's version."

_NOT_SAID = ("thinking", "redacted_thinking", "thoughts", "reasoning", "error", "retry", "title", "summary")


class UnknownShape(BadInput):
    def __init__(self, path: Path, what: str) -> None:
        super().__init__(path, what)
        self.path = path
        self.what = what

    def __str__(self) -> str:
        return f"{self.path} holds {self.what} that runcard does not understand. {NEWER_RUNCARD}"


def require_known_shape(
    path: Path, transcript: Transcript, records: Iterable[dict[str, Any]], before_a_reply: Collection[str]
) -> None:
    """If no step of the agent was read, each record with words must be of a kind that comes before a reply.

    Clients often add kinds of records for their own use. Those hold ids and paths, and so raise no alarm.
    """
    if any(_is_the_agents(entry.event) for entry in transcript.entries):
        return
    for record in records:
        kind = _kind_of(record)
        if kind not in before_a_reply and _has_words(record):
            raise UnknownShape(path, f"records, of the type {kind[:40]!r}," if kind else "records")


def _is_the_agents(event: object) -> bool:
    if isinstance(event, MessageSent):
        return event.speaker == "agent"
    return isinstance(event, ActionTaken)


def _kind_of(record: dict[str, Any]) -> str:
    if dig(record, "message", "model") == "<synthetic>":  # The client's own words, saved as a reply.
        return "system"
    inner = mapping(dig(record, "payload", "item") or record.get("payload") or record.get("info"))
    return first_text(inner, "role", "type") or first_text(record, "role", "type")


def _has_words(record: dict[str, Any]) -> bool:
    """Whether it holds text of several words, other than a path, the model's reasoning or an error."""
    waiting: list[object] = [record]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            is_said = text(value.get("type")) not in _NOT_SAID and not value.get("thought")
            if is_said:
                waiting += [item for key, item in value.items() if key not in _NOT_SAID]
        elif isinstance(value, str):
            is_path = value.startswith("/") or value[1:3] in (":\\", ":/")
            if " " in value.strip() and not is_path:
                return True
    return False
