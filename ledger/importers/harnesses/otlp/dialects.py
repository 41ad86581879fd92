"""What a span's attributes say, in each vocabulary that instrumentation uses."""

import re
from typing import Any, Literal

from ....transcripts.values import (
    as_text,
    dig,
    first_given,
    first_item,
    identifier,
    integer,
    mapping,
    objects,
    text,
    unpacked,
)
from ...generic.messages import ChatMessage, ToolRequest, read_message, read_request
from .envelopes import Span

SpanRole = Literal["agent", "model", "tool"]

_ROLES: dict[str, SpanRole] = {
    **dict.fromkeys(("execute_tool", "tool", "tool_call"), "tool"),
    **dict.fromkeys("chat text_completion generate_content call_llm llm completion llm_call".split(), "model"),
    **dict.fromkeys(("invoke_agent", "agent", "agent_call"), "agent"),
}
_KINDS = ("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind", "llm.request.type")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "traceloop.entity.name")
_CALL_IDS = ("gen_ai.tool.call.id", "gen_ai.tool.call_id", "tool_call.id", "tool.id")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments tool_arguments gcp.vertex.agent.tool_call_args gen_ai.tool.args gen_ai.tool.arguments"
    " input.value tool.parameters traceloop.entity.input"  # Late, since `tool.parameters` can be the tool's schema.
).split()
_RESULTS = (
    "gen_ai.tool.call.result tool_response gcp.vertex.agent.tool_response gen_ai.output output.value"
    " traceloop.entity.output"
).split()
_MODELS = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")
_TOKENS = {
    "prompt_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "completion_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "cached_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
}
_WRAPPERS = re.compile(r"(?<![^.])(?:message|tool_call|message_content)\.")
_MOST_LEVELS = 8


def first_of(span: Span, *keys: str) -> Any:
    return first_given(span.attributes, *keys)


def run_of(span: Span) -> str:
    """Gemini CLI starts a trace for each request and each batch of calls, so its conversation is the run."""
    if first_of(span, "gen_ai.operation.name") in ("llm_call", "tool_call", "agent_call", "schedule_tool_calls"):
        return text(first_of(span, "gen_ai.conversation.id")) or span.trace
    return span.trace


def role_of(span: Span) -> SpanRole | None:
    kinds = [text(span.attributes[key]).lower() for key in _KINDS if key in span.attributes]
    if not kinds:
        return _role_by_attributes(span)
    if first_of(span, *_TOOL_NAMES) == "(merged tools)":
        return None  # ADK adds a span that sums up the parallel calls of a turn.
    for kind in kinds:
        if kind in _ROLES:
            return _ROLES[kind]
    return None


def _role_by_attributes(span: Span) -> SpanRole | None:
    if first_of(span, "gen_ai.tool.name", "tool.name"):
        return "tool"
    if first_of(span, *_MODELS, "gen_ai.prompt.0.role", "gen_ai.input.messages"):
        return "model"
    return None


def request_of(span: Span) -> ToolRequest:
    tool = text(first_of(span, *_TOOL_NAMES)) or span.name.removeprefix("execute_tool ")
    arguments = unpacked(first_of(span, *_ARGUMENTS))
    if arguments is None:
        arguments = dig(unpacked(span.attributes.get("gen_ai.input.messages")), "args")
    if isinstance(arguments, dict) and arguments.keys() >= {"args", "kwargs"}:
        arguments = arguments["kwargs"] or arguments["args"]
    return ToolRequest(identifier(first_of(span, *_CALL_IDS)), tool, arguments)


def result_of(span: Span) -> Any:
    # Gemini CLI puts its whole record of the call where a model's messages would be.
    record = mapping(dig(unpacked(span.attributes.get("gen_ai.output.messages")), "response"))
    parts = objects(record.get("responseParts"))
    if not parts:
        return first_of(span, *_RESULTS)
    response = dig(parts[0], "functionResponse", "response")
    said = text(dig(response, "output")) or text(dig(response, "error"))
    code = integer(dig(record, "data", "exitCode"))
    if code is None and _is_gemini_shell_success(said):
        code = 0
    if code is None:
        return said
    return {"output": text(record.get("resultDisplay")) or said, "exit_code": code}


def _is_gemini_shell_success(said: str) -> bool:
    return "\nProcess Group PGID: " in said and not re.search(r"\n(?:Exit Code|Signal|Error): ", said)


def model_of(span: Span) -> str | None:
    return text(first_of(span, *_MODELS)) or None


def usage_of(span: Span) -> dict[str, int]:
    usage = {}
    for name, keys in _TOKENS.items():
        count = integer(first_of(span, *keys))
        if count is not None:
            usage[name] = count
    return usage


def stop_reason_of(span: Span) -> str | None:
    keys = ("gen_ai.response.finish_reasons", "llm.finish_reason", "gen_ai.completion.0.finish_reason")
    reason = unpacked(first_of(span, *keys))
    if isinstance(reason, list):
        reason = first_item(reason)
    return text(reason) or None


def inputs_of(span: Span) -> list[ChatMessage]:
    adk = mapping(unpacked(span.attributes.get("gcp.vertex.agent.llm_request")))
    rows = _rows(span, "gen_ai.input.messages", "llm.input_messages.", "gen_ai.prompt.") or objects(adk.get("contents"))
    if instructions := unpacked(span.attributes.get("gen_ai.system_instructions")):
        rows = [{"role": "system", "content": instructions}, *rows]
    return list(map(read_message, rows))


def outputs_of(span: Span) -> list[ChatMessage]:
    adk = mapping(unpacked(span.attributes.get("gcp.vertex.agent.llm_response")))
    rows = _rows(span, "gen_ai.output.messages", "llm.output_messages.", "gen_ai.completion.")
    rows = rows or objects([adk.get("content")])
    if rows:
        return [read_message({**row, "role": "assistant"}) for row in rows]
    output = unpacked(span.attributes.get("gen_ai.output"))  # any-agent: the reply's text, or its calls.
    if not output:
        return []
    calls = [{"name": call.get("tool.name"), "args": call.get("tool.args")} for call in objects(output)]
    if calls and all(call["name"] for call in calls):
        return [ChatMessage("agent", "", list(map(read_request, calls)), [])]
    return [ChatMessage("agent", as_text(output), [], [])]


def _rows(span: Span, whole: str, *prefixes: str) -> list[dict[str, Any]]:
    """Messages in one attribute, or else flattened into many. A span with both says the same thing twice."""
    if rows := objects(unpacked(span.attributes.get(whole))):
        return rows
    for prefix in prefixes:
        tree: dict[str, Any] = {}
        for key, value in span.attributes.items():
            if key.startswith(prefix):
                path = _WRAPPERS.sub("", key.removeprefix(prefix)).split(".")
                _set_nested(tree, path[:_MOST_LEVELS], value)
        if rows := objects(_with_lists(tree)):
            return [{"content": row.get("contents"), **row} for row in rows]
    return []


def _set_nested(tree: dict[str, Any], keys: list[str], value: object) -> None:
    for key in keys[:-1]:
        if not isinstance(tree.get(key), _Branch):
            tree[key] = _Branch()
        tree = tree[key]
    tree[keys[-1]] = value


class _Branch(dict[str, Any]):
    """A level that dotted keys made, as against an attribute's own value."""


def _with_lists(tree: dict[str, Any]) -> Any:
    """The tree with each level whose keys are numbers turned into a list."""
    fields = dict(tree)
    for key, value in tree.items():
        if isinstance(value, _Branch):
            fields[key] = _with_lists(value)
    numbers = sorted(filter(str.isdecimal, fields), key=lambda key: (len(key), key))
    if not numbers:
        return fields
    return [fields[key] for key in numbers]
