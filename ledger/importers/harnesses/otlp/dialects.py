"""What a span's attributes say, in each vocabulary that instrumentation uses."""

import re
from typing import Any, Literal

from ....transcripts.values import as_text, dig, first_given, identifier, integer, mapping, objects, text, unpacked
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


def first_of(span: Span, *keys: str) -> Any:
    return first_given(span.attributes, *keys)


def run_of(span: Span) -> str:
    """Gemini CLI starts a trace for each request and each batch of calls, so its conversation is the run."""
    is_split = first_of(span, _KINDS[0]) in ("llm_call", "tool_call", "agent_call", "schedule_tool_calls")
    return (is_split and text(first_of(span, "gen_ai.conversation.id"))) or span.trace


def role_of(span: Span) -> SpanRole | None:
    kinds = [text(span.attributes[key]).lower() for key in _KINDS if key in span.attributes]
    if role := next((_ROLES[kind] for kind in kinds if kind in _ROLES), None):
        # ADK adds a span that sums up the parallel calls of a turn.
        return None if first_of(span, *_TOOL_NAMES) == "(merged tools)" else role
    if kinds:
        return None
    if first_of(span, *_TOOL_NAMES[:2]):
        return "tool"
    return "model" if first_of(span, *_MODELS, "gen_ai.prompt.0.role", "gen_ai.input.messages") else None


def request_of(span: Span) -> ToolRequest:
    tool = text(first_of(span, *_TOOL_NAMES)) or span.name.removeprefix("execute_tool ")
    arguments = unpacked(first_of(span, *_ARGUMENTS))
    if arguments is None:
        arguments = dig(unpacked(span.attributes.get("gen_ai.input.messages")), "args")
    if isinstance(arguments, dict) and arguments.keys() >= {"args", "kwargs"}:
        arguments = arguments["kwargs"] or arguments["args"]
    return ToolRequest(identifier(first_of(span, *_CALL_IDS)), tool, arguments)


def result_of(span: Span) -> Any:
    """Gemini CLI puts its whole record of the call where a model's messages would be."""
    ended = mapping(dig(unpacked(span.attributes.get("gen_ai.output.messages")), "response"))
    for part in objects(ended.get("responseParts"))[:1]:
        response = dig(part, "functionResponse", "response")
        said = text(dig(response, "output")) or text(dig(response, "error"))
        code = integer(dig(ended, "data", "exitCode"))
        if code is None and "\nProcess Group PGID: " in said and not re.search(r"\n(?:Exit Code|Signal|Error): ", said):
            code = 0
        return said if code is None else {"output": text(ended.get("resultDisplay")) or said, "exit_code": code}
    return first_of(span, *_RESULTS)


def model_of(span: Span) -> str | None:
    return text(first_of(span, *_MODELS)) or None


def usage_of(span: Span) -> dict[str, int]:
    return {name: count for name, keys in _TOKENS.items() if (count := integer(first_of(span, *keys))) is not None}


def stop_reason_of(span: Span) -> str | None:
    keys = ("gen_ai.response.finish_reasons", "llm.finish_reason", "gen_ai.completion.0.finish_reason")
    reasons = unpacked(first_of(span, *keys))
    return text(next(iter(reasons), None) if isinstance(reasons, list) else reasons) or None


def inputs_of(span: Span) -> list[ChatMessage]:
    adk = mapping(unpacked(span.attributes.get("gcp.vertex.agent.llm_request")))
    rows = _rows(span, "gen_ai.input.messages", "llm.input_messages.", "gen_ai.prompt.") or objects(adk.get("contents"))
    if instructions := unpacked(span.attributes.get("gen_ai.system_instructions")):
        rows = [{"role": "system", "content": instructions}, *rows]
    return list(map(read_message, rows))


def outputs_of(span: Span) -> list[ChatMessage]:
    adk = mapping(unpacked(span.attributes.get("gcp.vertex.agent.llm_response")))
    rows = _rows(span, "gen_ai.output.messages", "llm.output_messages.", "gen_ai.completion.")
    if rows := rows or objects([adk.get("content")]):
        return [read_message({**row, "role": "assistant"}) for row in rows]
    output = unpacked(span.attributes.get("gen_ai.output"))  # any-agent: the reply's text, or its calls.
    calls = [{"name": call.get("tool.name"), "args": call.get("tool.args")} for call in objects(output)]
    if calls and all(call["name"] for call in calls):
        return [ChatMessage("agent", "", list(map(read_request, calls)), [])]
    return [ChatMessage("agent", as_text(output), [], [])] if output else []


def _rows(span: Span, whole: str, *prefixes: str) -> list[dict[str, Any]]:
    """Messages in one attribute, or else flattened into many. A span with both says the same thing twice."""
    if rows := objects(unpacked(span.attributes.get(whole))):
        return rows
    for prefix in prefixes:
        tree: dict[str, Any] = {}
        for key, value in span.attributes.items():
            if key.startswith(prefix):
                _plant(tree, _WRAPPERS.sub("", key[len(prefix) :]).split(".")[:8], value)
        if rows := objects(_with_lists(tree)):
            return [{"content": row.get("contents"), **row} for row in rows]
    return []


def _plant(tree: dict[str, Any], keys: list[str], value: object) -> None:
    for key in keys[:-1]:
        if not isinstance(tree.get(key), _Branch):
            tree[key] = _Branch()
        tree = tree[key]
    tree[keys[-1]] = value


class _Branch(dict[str, Any]):
    """A level that dotted keys made, as against an attribute's own value."""


def _with_lists(tree: dict[str, Any]) -> Any:
    fields = {key: _with_lists(value) if isinstance(value, _Branch) else value for key, value in tree.items()}
    numbered = sorted((key for key in fields if key.isdecimal()), key=lambda key: (len(key), key))
    return [fields[key] for key in numbered] if numbered else fields
