"""Reads a chat message in the shapes of OpenAI, Anthropic, Gemini, Inspect and OpenTelemetry."""

from typing import Any, NamedTuple

from ...transcripts.conversation import Speaker
from ...transcripts.values import (
    first_given,
    first_identifier,
    first_present,
    first_text,
    has_any_key,
    mapping,
    objects,
    sequence,
    text,
    unpacked,
)
from .dialogue import Dialogue

_SPEAKERS: dict[str, Speaker] = {"user": "user", "human": "user", "assistant": "agent", "model": "agent", "ai": "agent"}
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "function_call", "custom_tool_call")
_RESULT_BLOCKS = ("tool_result", "tool_call_response", "_call_output")
_TEXT_BLOCKS = ("", "text", "input_text", "output_text")


class ToolRequest(NamedTuple):
    id: str | None
    tool: str
    arguments: Any


class ToolReply(NamedTuple):
    id: str | None
    content: Any
    failed: bool | None = None


class ChatMessage(NamedTuple):
    speaker: Speaker
    text: str
    requests: list[ToolRequest]
    replies: list[ToolReply]


def is_message(row: object) -> bool:
    return (
        isinstance(row, dict)
        and row.get("role") in ("system", "developer", "user", "assistant", "tool", "function")
        and has_any_key(row, "content", "tool_calls", "function_call")
    )


def read_message(row: dict[str, Any]) -> ChatMessage:
    role = text(row.get("role"))
    content = row.get("parts", row.get("content"))
    if role in ("tool", "function") and not any(map(_is_reply, objects(content))):
        return ChatMessage("system", "", [], [_reply({**row, "content": content})])
    words = []
    requests = []
    replies = []
    for block in _blocks(row, role, content):
        if not isinstance(block, dict):
            words.append(text(block))
        elif block.get("type") in _CALL_BLOCKS:
            requests.append(read_request(block))
        elif _is_reply(block):
            replies.append(_reply(mapping(block.get("function_response")) or block))
        elif mapping(block.get("function_call")):
            requests.append(read_request(block["function_call"]))
        elif text(block.get("type")) in _TEXT_BLOCKS and not block.get("thought"):
            words.append(first_text(block, "text", "content"))
    # Some exporters give each call both as a block and in `tool_calls`.
    requests = _listed_requests(row, role) or requests
    speaker = _SPEAKERS.get(role, "system")
    if requests and not role:
        speaker = "agent"
    return ChatMessage(speaker, "\n".join(filter(None, words)), requests, replies)


def _blocks(row: dict[str, Any], role: str, content: object) -> list[Any]:
    if not role:
        return [row]  # The Responses API writes a call or a result as an item of its own, with no role.
    if isinstance(content, str | dict):
        return [content]
    return sequence(content)


def _listed_requests(row: dict[str, Any], role: str) -> list[ToolRequest]:
    if calls := objects(unpacked(row.get("tool_calls"))):
        return list(map(read_request, calls))
    if role and mapping(row.get("function_call")):
        return [read_request(row["function_call"])]
    return []


def read_request(call: dict[str, Any]) -> ToolRequest:
    fields = {**call, **mapping(call.get("function") or call.get("custom"))}
    tool = first_text(fields, "name", "function_name", "function", "tool_name")
    arguments = first_given(fields, "arguments", "input", "args")
    return ToolRequest(first_identifier(call, "call_id", "tool_call_id", "id"), tool, unpacked(arguments))


def _is_reply(block: dict[str, Any]) -> bool:
    return text(block.get("type")).endswith(_RESULT_BLOCKS) or bool(mapping(block.get("function_response")))


def _reply(block: dict[str, Any]) -> ToolReply:
    content = first_present(block, "content", "output", "response", "result")
    flag = block.get("status") == "error" or block.get("is_error", block.get("error"))
    failed = flag if isinstance(flag, bool) else None
    return ToolReply(first_identifier(block, "tool_call_id", "tool_use_id", "call_id", "id"), content, failed)


def record_message(dialogue: Dialogue, row: dict[str, Any]) -> None:
    message = read_message(row)
    dialogue.advance(row.get("timestamp"))
    if not message.requests:
        for reply in message.replies:
            dialogue.result(*reply)
    if message.speaker == "agent" and row.get("role"):
        dialogue.begin_turn()
        dialogue.spend(row.get("usage"), row.get("cost"), text(row.get("model")))
    dialogue.say(message.speaker, message.text)
    for request in message.requests:
        dialogue.call(*request)
    if message.requests:  # A tool that the provider ran is answered in the same message.
        for reply in message.replies:
            dialogue.result(*reply)
