"""The actions and observations of OpenHands 0.x, nested or flat as the resolver saves them."""

import re
from typing import Any

from msgspec.structs import replace

from ....core.events import Edit
from ....transcripts.calls import CallResult
from ....transcripts.conversation import RecordedCall
from ....transcripts.values import dig, identifier, integer, mapping, number, text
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
        self._others: set[str | None] = set()  # Actions that are not the agent's calls.

    def read(self, event: dict[str, Any]) -> None:
        if kind := text(event.get("action")):
            self._action(kind, event, mapping(event.get("args", event)))
        elif kind := text(event.get("observation")):
            self._observation(kind, event, mapping(event.get("extras", event)))

    def _action(self, kind: str, event: dict[str, Any], fields: dict[str, Any]) -> None:
        dialogue, given_id = self.dialogue, identifier(event.get("id"))
        is_agents = _is_agents(kind, event, fields)
        if is_agents and kind != "system":
            self._begin_turn(event)
        if kind in _NOT_CALLS:
            self._others.add(given_id)
            if kind == "system":
                dialogue.say("system", text(fields.get("content")))
            elif kind == "message":
                dialogue.say("agent" if is_agents else "user", text(fields.get("content")))
            elif kind == "condensation":
                dialogue.thread.note("compacted")
            return
        arguments = {key: value for key, value in fields.items() if key not in _BOOKKEEPING and value is not None}
        if kind == "think":
            arguments = {"thought": fields.get("thought")}
        else:
            dialogue.say("agent", text(fields.get("thought")))
        tool = text(fields.get("name")) if kind == "call_tool_mcp" else kind
        call = dialogue.call(given_id, tool, arguments, _use(kind, fields))
        self.stop_reason = "finished" if kind == "finish" else None
        if kind == "finish":
            dialogue.end(call, CallResult("ok"))

    def _begin_turn(self, event: dict[str, Any]) -> None:
        response = mapping(dig(event, "tool_call_metadata", "model_response"))
        name = text(response.get("id"))
        if name and name == self._turn:
            return  # Another call of the same reply.
        self._turn = name
        self.dialogue.begin_turn()
        so_far, cost = number(dig(event, "llm_metrics", "accumulated_cost")), None
        if so_far is not None and so_far >= self._spent_usd:
            cost, self._spent_usd = so_far - self._spent_usd, so_far
        self.dialogue.spend(response.get("usage"), cost, text(response.get("model")))

    def _observation(self, kind: str, event: dict[str, Any], extras: dict[str, Any]) -> None:
        dialogue, cause = self.dialogue, identifier(event.get("cause"))
        if kind == "agent_state_changed" and extras.get("agent_state") in _FINAL_STATES:
            self.stop_reason = extras["agent_state"]
        if kind in _NOT_RESULTS:
            return
        content = text(extras.get("formatted_output_and_error")) or text(event.get("content"))
        is_uncaused_error = kind == "error" and "id" in event and not cause  # The resolver saves no ids or causes.
        if not is_uncaused_error and (call := dialogue.waiting(cause)):
            dialogue.end(call, _outcome(kind, call, content.replace("\r\n", "\n"), extras))
        elif kind == "error" or (cause and cause in self._others):
            dialogue.say("system", content)
        else:
            dialogue.result(cause, content)


def _is_agents(kind: str, event: dict[str, Any], fields: dict[str, Any]) -> bool:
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
            return Use("read", paths=(path,) if path else ())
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
    prompt = _PROMPT.search(content, max(0, len(content) - 400)) if not metadata else None
    cwd = prompt[1] if prompt else text(metadata.get("working_dir")) or None
    output = content[: prompt.start()] if prompt else content
    code = integer(metadata.get("exit_code", extras.get("exit_code")))
    if code == -1:  # The shell has stopped waiting, and the command goes on.
        return CallResult("running", output)
    return replace(outcome_of("shell", output, exit_code=code), cwd=cwd)
