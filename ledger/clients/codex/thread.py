"""Turns the rows of one Codex thread into entries."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from ...base.text import parse_json
from ...transcripts.calls import CallResult, ToolUse, shell_text
from ...transcripts.conversation import Conversation, RecordedCall, token_counts
from ...transcripts.patches import edits_in_report
from ...transcripts.values import dig, identifier, integer, mapping, sequence, text, texts
from . import results, tools
from .calls import Calls, Messages
from .codemode import CodeMode

Fields = dict[str, Any]
TOKEN_KEYS = ("input_tokens", "output_tokens", "cached_input_tokens")


class Thread:
    def __init__(self, conversation: Conversation, path: Path) -> None:
        self.conversation = conversation
        self.cwd = ""
        self.model = ""
        self.title = ""
        self.is_inherited = False  # The rows are a copy of the history that this thread was forked from.
        self._path = path
        self._calls = Calls(conversation)
        self._scripts = CodeMode(self._calls)
        self._messages = Messages(conversation)
        self._totals: Fields = {}
        self._cut_items: dict[str, CallResult] = {}  # Reports whose output was cut, until their call's own result.

    def take(self, kind: object, payload: Fields) -> None:
        self._messages.is_copied = self.is_inherited
        if kind == "response_item":
            self._response_item(text(payload.get("type")), payload)
        elif kind == "event_msg":
            self._event(text(payload.get("type")), payload)
        elif kind in ("session_meta", "turn_context"):
            self.cwd = text(payload.get("cwd")) or self.cwd
            self.model = text(payload.get("model")) or self.model
            if payload.get("history_mode") == "paginated":
                self._scripts.has_items = True
        elif kind == "compacted" and not self.is_inherited:
            self.conversation.note("compacted")

    def _response_item(self, kind: str, item: Fields) -> None:
        call = text(item.get("call_id")) or text(item.get("id")) or self.conversation.place
        if kind == "message":
            parts = texts(item.get("content"))
            if not self.cwd and parts and parts[0].startswith("<environment_context>"):
                self.cwd = parts[0].partition("<cwd>")[2].partition("</cwd>")[0]
            self._messages.from_response_item(item.get("role"), parts)
        elif kind.endswith("_output"):
            self._output(call, item.get("output"))
        elif kind == "local_shell_call":
            action = mapping(item.get("action"))
            self._call(call, "local_shell", {**action, "workdir": action.get("working_directory")})
        elif kind == "web_search_call":
            search = self._calls.begin(call, ToolUse("web_search", "other", item.get("action"), ""))
            self.conversation.observe(search, CallResult("ok"))
        elif kind.endswith("_call"):
            self._call(call, text(item.get("name")) or kind.removesuffix("_call"), _arguments_of(kind, item))

    def _call(self, call: str, tool: str, arguments: Any) -> None:
        if tool == "exec" and isinstance(arguments, str):
            self._scripts.begin(call, arguments, self.cwd)
            return
        if tool == "wait":
            self._scripts.wait(call, identifier(dig(arguments, "cell_id")) or "")
        self._calls.begin(call, tools.use_of(tool, arguments, self.cwd))

    def _output(self, name: str, output: object) -> None:
        if isinstance(output, dict):
            output = output.get("content")
        blocks = texts(output)
        result = "\n".join(blocks)
        call = self.conversation.calls.get(name)
        if self._scripts.is_awaited(name):
            self._scripts.returned(name, blocks)
            if call and call.action.effect == "poll":
                self.conversation.observe(call, CallResult("ok"))
        elif call is None:
            if not self.is_inherited and name not in self._scripts.begun:
                self.conversation.note("gap", "A result has no call.", record=name)
        elif call.action.effect in ("shell", "edit") or call.action.tool == "write_stdin":
            self._calls.settle(call, self._outcome(call, result))
        else:
            self.conversation.observe(call, CallResult(results.status_in(result) or "ok", result))
            if call.action.effect == "delegate":
                self._tie(dig(parse_json(result), "agent_id"), call.id, dig(call.action.arguments, "agent_type"))

    def _outcome(self, call: RecordedCall, result: str) -> CallResult:
        if call.action.effect == "edit":
            return results.patch_outcome_of(result)
        outcome = results.outcome_of(result)
        item = self._cut_items.pop(call.id, None)
        if item and (outcome.exit_code is None or len(item.output or "") > len(outcome.output or "")):
            return item
        return outcome

    def _event(self, kind: str, event: Fields) -> None:
        if kind == "token_count":
            self._usage(mapping(event.get("info")))
        elif kind == "task_started":
            self._calls.turn = text(event.get("turn_id")) or None
        elif kind == "item_completed":
            self._item(mapping(event.get("item")), event)
        elif kind == "exec_command_end":
            self._command_ended(text(event.get("call_id")), event, None)
        elif kind == "patch_apply_end":
            self._patch_ended(text(event.get("call_id")), event, None)
        elif kind == "collab_agent_spawn_end":
            self._tie(event.get("new_thread_id"), event.get("call_id"), event.get("new_agent_role"))
        elif kind == "user_message":
            self._messages.from_event("user", text(event.get("message")))
        elif kind == "agent_message":
            self._messages.from_event("agent", text(event.get("message")))
        elif kind == "error":
            self.conversation.say(self.conversation.place, "system", text(event.get("message")))
        elif kind == "thread_rolled_back":
            self.conversation.note("rewound")
        elif kind == "thread_name_updated":
            self.title = text(event.get("thread_name"))

    def _item(self, item: Fields, event: Fields) -> None:
        kind = item.get("type")
        name = text(item.get("id"))
        started_ms = integer(event.get("started_at_ms"))
        if kind in ("UserMessage", "AgentMessage"):
            self._scripts.has_items = True
            said = "\n".join(texts(item.get("content")))
            self._messages.from_event("user" if kind == "UserMessage" else "agent", said)
        elif kind in ("CommandExecution", "FileChange"):
            if kind == "CommandExecution":
                self._command_ended(name, item, started_ms)
            else:
                self._patch_ended(name, item, started_ms)
            self._scripts.mark((integer(event.get("completed_at_ms")) or 0) * 1000)
        elif kind == "SubAgentActivity" and item.get("kind") == "started":
            self._tie(item.get("agent_thread_id"), name, item.get("agent_path"))
        elif kind == "CollabAgentToolCall" and item.get("tool") == "spawn_agent":
            for child in sequence(item.get("receiver_thread_ids")):
                self._tie(child, name, None)

    def _tie(self, child: object, call: object, name: object) -> None:
        if text(child) and text(call):
            self.conversation.run.tie(text(child), text(call), text(name))

    def _command_ended(self, name: str, item: Fields, started_ms: int | None) -> None:
        if item.get("source") in ("user_shell", "unified_exec_interaction"):  # Neither is a command of the agent's.
            return
        cwd = _folder_of(text(item.get("cwd"))) or self.cwd
        command = shell_text(item.get("command"))
        request = ToolUse("exec_command", "shell", {"cmd": command}, cwd, command)
        call = self._reported(name, request, item.get("process_id"), started_ms)
        if call is None:
            return
        outcome = _command_outcome(item)
        if call.id == name and call.status is None and outcome.lost and started_ms is None:
            self._cut_items[name] = outcome  # The call's own result comes next, and may be the fuller copy.
            return
        news = replace(outcome, output=call.unshown(outcome.output or ""))
        self._calls.settle(call, news, "ended", duration_ms=_duration_ms(item), alias=_alias(call, name))

    def _patch_ended(self, name: str, item: Fields, started_ms: int | None) -> None:
        edits = edits_in_report(mapping(item.get("changes")), self.cwd)
        call = self._reported(name, ToolUse("apply_patch", "edit", None, self.cwd, edits=edits), None, started_ms)
        if call is None:
            return
        outcome = _patch_outcome(item)
        self._calls.settle(call, outcome, "ended", edits=edits, alias=_alias(call, name))
        if outcome.status == "ok" and not edits and not call.action.edits:
            self.conversation.damaged(self._path, "reports a patch that names no file")

    def _reported(self, name: str, request: ToolUse, session: object, started_ms: int | None) -> RecordedCall | None:
        if call := self.conversation.calls.get(name):
            return call
        if self.is_inherited and not self._scripts.is_busy:
            return None  # Some forks copy the parent's events without its calls.
        return self._scripts.claim(name or self.conversation.place, request, session, started_ms)

    def _usage(self, info: Fields) -> None:
        before = self._totals
        totals = mapping(info.get("total_token_usage"))
        if not totals or totals == before:
            return
        self._totals = totals
        if self.is_inherited and self.conversation.subagent:
            return
        last = mapping(info.get("last_token_usage")) or _growth(before, totals)
        self.conversation.use(self.conversation.place, self.model, token_counts(last, *TOKEN_KEYS))


def _arguments_of(kind: str, item: Fields) -> object:
    given = item.get("input", item.get("arguments"))
    if kind != "function_call" or not isinstance(given, str):
        return given
    parsed = parse_json(given)
    return given if parsed is None else parsed


def _command_outcome(item: Fields) -> CallResult:
    output = text(item.get("aggregated_output")) or text(item.get("stdout")) + text(item.get("stderr"))
    code = integer(item.get("exit_code"))
    never_started = item.get("status") == "failed" and code is None and not output
    if item.get("status") == "declined" or never_started:
        return CallResult("denied", output)
    return results.ended(output, code)


def _patch_outcome(item: Fields) -> CallResult:
    output = text(item.get("stdout")) + text(item.get("stderr"))
    is_applied = item.get("success", item.get("status") == "completed") is True
    if is_applied:
        return CallResult("ok", output)
    if item.get("status") == "declined":
        return CallResult("denied", output)
    return CallResult("error", output)


def _growth(before: Fields, after: Fields) -> Fields:
    """By how much each token count has risen."""
    growth = {}
    for key, count in after.items():
        growth[key] = max(0, (integer(count) or 0) - (integer(before.get(key)) or 0))
    return growth


def _folder_of(url: str) -> str:
    if not url.startswith("file://"):
        return url
    path = unquote(url.removeprefix("file://").removeprefix("localhost"))
    if re.match(r"/[A-Za-z]:", path):  # A Windows drive.
        return path[1:].replace("/", "\\")
    return path


def _duration_ms(item: Fields) -> int | None:
    seconds = integer(dig(item, "duration", "secs"))
    if seconds is None:
        return None
    nanoseconds = integer(dig(item, "duration", "nanos")) or 0
    return seconds * 1000 + nanoseconds // 1_000_000


def _alias(call: RecordedCall, item: str) -> str | None:
    """An item's id is the one that hooks know its call by."""
    if item and item != call.id:
        return item
    return None
