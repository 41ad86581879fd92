"""The actions and observations of OpenHands 0.x, nested or flat as the resolver saves them."""

import re
from typing import Any

from msgspec.structs import replace

from ....core.events import Edit
from ....transcripts.calls import CallResult
from ....transcripts.conversation import RecordedCall
from ....transcripts.values import dig, identifier, if_given, integer, mapping, number, text
from ...generic.cells import use_of_cell
from ...generic.dialogue import Dialogue
from ...generic.outcomes import outcome_of
from ...generic.tools import Use, editor_use, use_of

_NOT_CALLS = frozenset({"message", "system", "recall", "change_agent_state", "null", "condensation", "initialize"})
_NOT_RESULTS = frozenset({"null", "agent_state_changed", "recall", "condense"})
_BOOKKEEPING = frozenset(
    {"action", "thought", "blocking", "hidden", "confirmation_state", "is_confirmed", "keep_prompt", "impl_source"}
    | {"kernel_init_code", "is_static", "security_risk", "include_extra"}
)
_PROMPT = re.compile(r"(?:\n|\A)(?:\[Python Interpreter: .*\]\s*)?(?:\(\S+\) )?\S+@\S+:(/.*?) ?[#$] ?\Z")
_FINAL_STATES = ("finished", "error", "stopped", "rejected")


class EventStream:
    def __init__(self, dialogue: Dialogue) -> None:
        self.dialogue = dialogue
        self.stop_reason: str | None = None
        self._spent_usd = 0.0
        self._turn: str | None = None
        self._not_calls: set[str | None] = set()  # The ids of actions that are not tool calls.

    def read(self, event: dict[str, Any]) -> None:
        if kind := text(event.get("action")):
            self._action(kind, event, mapping(event.get("args", event)))
        elif kind := text(event.get("observation")):
            self._observation(kind, event, mapping(event.get("extras", event)))

    def _action(self, kind: str, event: dict[str, Any], fields: dict[str, Any]) -> None:
        given_id = identifier(event.get("id"))
        is_by_agent = _is_by_agent(kind, event, fields)
        if is_by_agent and kind != "system":
            self._begin_turn(event)
        if kind not in _NOT_CALLS:
            self._call(kind, given_id, fields)
            return
        self._not_calls.add(given_id)
        if kind == "system":
            self.dialogue.say("system", text(fields.get("content")))
        elif kind == "message":
            self.dialogue.say("agent" if is_by_agent else "user", text(fields.get("content")))
        elif kind == "condensation":
            self.dialogue.thread.note("compacted")

    def _call(self, kind: str, given_id: str | None, fields: dict[str, Any]) -> None:
        if kind == "think":
            arguments = {"thought": fields.get("thought")}
        else:
            arguments = _arguments_in(fields)
            self.dialogue.say("agent", text(fields.get("thought")))
        tool = kind
        if kind == "call_tool_mcp":
            tool = text(fields.get("name"))
        call = self.dialogue.call(given_id, tool, arguments, _use(kind, fields))
        self.stop_reason = None
        if kind == "finish":
            self.stop_reason = "finished"
            self.dialogue.end(call, CallResult("ok"))

    def _begin_turn(self, event: dict[str, Any]) -> None:
        response = mapping(dig(event, "tool_call_metadata", "model_response"))
        name = text(response.get("id"))
        if name and name == self._turn:
            return  # Another call of the same reply.
        self._turn = name
        self.dialogue.begin_turn()
        cost = None
        so_far = number(dig(event, "llm_metrics", "accumulated_cost"))
        if so_far is not None and so_far >= self._spent_usd:
            cost = so_far - self._spent_usd
            self._spent_usd = so_far
        self.dialogue.spend(response.get("usage"), cost, text(response.get("model")))

    def _observation(self, kind: str, event: dict[str, Any], extras: dict[str, Any]) -> None:
        dialogue = self.dialogue
        cause = identifier(event.get("cause"))
        if kind == "agent_state_changed" and extras.get("agent_state") in _FINAL_STATES:
            self.stop_reason = extras["agent_state"]
        if kind in _NOT_RESULTS:
            return
        content = text(extras.get("formatted_output_and_error")) or text(event.get("content"))
        is_uncaused_error = kind == "error" and "id" in event and not cause  # The resolver saves no ids or causes.
        call = dialogue.waiting(cause)
        if call and not is_uncaused_error:
            dialogue.end(call, _outcome(kind, call, content.replace("\r\n", "\n"), extras))
        elif kind == "error" or (cause and cause in self._not_calls):
            dialogue.say("system", content)
        else:
            dialogue.result(cause, content)


def _arguments_in(fields: dict[str, Any]) -> dict[str, Any]:
    arguments = {}
    for key, value in fields.items():
        if key not in _BOOKKEEPING and value is not None:
            arguments[key] = value
    return arguments


def _is_by_agent(kind: str, event: dict[str, Any], fields: dict[str, Any]) -> bool:
    if "source" in event:
        return bool(event["source"] == "agent")
    # The resolver does not say who spoke, but only its first message and its nudges wait for no answer.
    return bool(fields.get("wait_for_response", kind != "message"))


def _use(kind: str, fields: dict[str, Any]) -> Use:
    path = text(fields.get("path"))
    match kind:
        case "run":
            return use_of("bash", fields)
        case "run_ipython":
            return use_of_cell(text(fields.get("code")))
        case "read":
            return Use("read", paths=if_given(path))
        case "write" if path:
            return Use("edit", edits=(Edit(path=path, op="write", new=text(fields.get("content"))),))
        case "edit" | "write":
            translated = use_of_cell(text(fields.get("translated_ipython_code")))
            return translated if translated.edits else editor_use(fields)
        case "delegate":
            return Use("delegate")
        case "call_tool_mcp":
            return use_of(text(fields.get("name")), fields.get("arguments"))
    return Use()


def _outcome(kind: str, call: RecordedCall, content: str, extras: dict[str, Any]) -> CallResult:
    if kind == "user_rejected":
        return CallResult("denied", content)
    if kind != "run":
        return outcome_of(call.action.effect, content, failed=kind == "error" or None)
    metadata = mapping(extras.get("metadata"))
    if "is NOT executed" in text(metadata.get("suffix")):
        return CallResult("denied", content)
    output = content
    cwd = text(metadata.get("working_dir")) or None
    if not metadata:  # Early versions have none, and end the output with the shell's prompt.
        prompt = _PROMPT.search(content, max(0, len(content) - 400))
        if prompt:
            output = content[: prompt.start()]
            cwd = prompt[1]
    code = integer(metadata.get("exit_code", extras.get("exit_code")))
    if code == -1:  # The shell has stopped waiting, and the command goes on.
        return CallResult("running", output)
    return replace(outcome_of("shell", output, exit_code=code), cwd=cwd)
