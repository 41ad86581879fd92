"""OpenAI and Anthropic message lists: bare or under `messages`, one a file, one a line, or one message a line."""

from collections.abc import Iterator
from typing import Any

from ...core.events import SessionDescribed
from ...transcripts.files.source import SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import (
    first_identifier,
    first_item,
    integer,
    number,
    objects,
    sequence,
    text,
    texts,
    unpacked,
)
from ..generic.dialogue import Dialogue
from ..generic.messages import is_message, record_message
from ..generic.runs import fingerprint, runs_of_file, values_in

_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "server_tool_use")


def recognises(source: SourceFile) -> bool:
    if source.head:
        return is_message(source.first) or bool(_conversation(source.first))
    if not source.start.lstrip().startswith("["):
        return False
    first = first_item(values_in(source))
    return bool(_conversation(first) or _conversation(first_item(sequence(first))))


def _conversation(value: object) -> dict[str, Any] | None:
    fields = value if isinstance(value, dict) else {"messages": value}
    messages = objects(unpacked(fields.get("messages")))
    if not any(map(is_message, messages[:3])):
        return None
    return {**fields, "messages": messages}


def read(source: SourceFile) -> Iterator[Transcript]:
    values = values_in(source)
    if len(values) == 1 and isinstance(values[0], list) and not _conversation(values[0]):
        values = values[0]
    if values and is_message(values[0]):
        yield _run(source, {"messages": objects(values)}, is_whole_file=True)
    else:
        conversations = filter(None, map(_conversation, values))
        yield from runs_of_file(source, (_run(source, conversation) for conversation in conversations))


def _run(source: SourceFile, conversation: dict[str, Any], *, is_whole_file: bool = False) -> Transcript:
    dialogue = Dialogue()
    messages = conversation["messages"]
    dialogue.say("system", "\n".join(texts(conversation.get("system"))))
    for message in messages:
        record_message(dialogue, message)
    if is_whole_file:
        dialogue.report_damage(source)
    reward = conversation.get("reward", conversation.get("resolved"))
    if isinstance(reward, bool):
        reward = float(reward)
    described = SessionDescribed(
        model=text(conversation.get("model")) or None,
        task=first_identifier(conversation, "task_id", "instance_id"),
        trial=integer(conversation.get("trial")),
        reward=number(reward),
        stop_reason=text(conversation.get("stop_reason")) or None,
    )
    facts = [described.model, described.task, described.trial, conversation.get("id"), conversation.get("system")]
    name = "anthropic" if _is_anthropic(conversation) else "openai"
    return dialogue.finish(name, fingerprint(facts, messages), source, described)


def _is_anthropic(conversation: dict[str, Any]) -> bool:
    messages = conversation["messages"]
    if any(message.get("tool_calls") or message.get("role") == "tool" for message in messages):
        return False
    return bool(conversation.get("system")) or any(map(_has_anthropic_block, messages))


def _has_anthropic_block(message: dict[str, Any]) -> bool:
    return any(block.get("type") in _ANTHROPIC_BLOCKS for block in objects(message.get("content")))
