"""The events of the OpenHands SDK, which have a `kind` and are joined by `action_id`."""

from typing import Any

from msgspec.structs import replace

from ....core.events import Effect
from ....transcripts.calls import CallResult
from ....transcripts.values import as_text, identifier, integer, mapping, text, texts
from ...generic.dialogue import Dialogue
from ...generic.messages import read_message, read_request
from ...generic.outcomes import outcome_of


class SdkEvents:
    def __init__(self, dialogue: Dialogue) -> None:
        self.dialogue = dialogue
        self.stop_reason: str | None = None
        self._actions: dict[str, str | None] = {}  # The latest action with each tool call id.

    def read(self, event: dict[str, Any]) -> None:
        dialogue = self.dialogue
        match event.get("kind"):
            case "SystemPromptEvent":
                dialogue.say("system", "\n".join(texts(event.get("system_prompt"))))
            case "MessageEvent":
                self._message(event)
            case "ActionEvent":
                self._action(event)
            case "ObservationEvent" | "UserRejectObservation" | "AgentErrorEvent":
                self._result(event)
            case "Condensation":
                dialogue.thread.note("compacted")
            case "ConversationErrorEvent":
                self.stop_reason = text(event.get("code")) or "error"

    def _message(self, event: dict[str, Any]) -> None:
        message = read_message(mapping(event.get("llm_message")))
        self.dialogue.begin_turn(text(event.get("llm_response_id")))
        if event.get("source") == "environment":
            self.dialogue.say("system", message.text)
        else:
            self.dialogue.say(message.speaker, message.text)

    def _action(self, event: dict[str, Any]) -> None:
        request = read_request(mapping(event.get("tool_call")))
        tool = text(event.get("tool_name")) or request.tool
        arguments = mapping(request.arguments)
        if not arguments:
            arguments = {key: value for key, value in mapping(event.get("action")).items() if key != "kind"}
        self.dialogue.begin_turn(text(event.get("llm_response_id")))
        self.dialogue.say("agent", "\n".join(texts(event.get("thought"))))
        given_id = identifier(event.get("id"))
        self._actions[text(event.get("tool_call_id"))] = given_id
        self.dialogue.call(given_id, tool, arguments)
        self.stop_reason = "finished" if tool == "finish" else None

    def _result(self, event: dict[str, Any]) -> None:
        given_id = identifier(event.get("action_id")) or self._actions.get(text(event.get("tool_call_id")))
        if call := self.dialogue.waiting(given_id):
            self.dialogue.end(call, _outcome(event, call.action.effect))
        else:
            self.dialogue.result(given_id, None)


def _outcome(event: dict[str, Any], effect: Effect) -> CallResult:
    if event["kind"] == "UserRejectObservation":
        return CallResult("denied", text(event.get("rejection_reason")))
    if event["kind"] == "AgentErrorEvent":
        error = text(event.get("error"))
        if error.startswith(("Error validating", "Tool '")):  # Its arguments or its name were wrong.
            return CallResult("denied", error)
        return CallResult("interrupted" if effect == "shell" else "error", error)
    seen = mapping(event.get("observation"))
    metadata = mapping(seen.get("metadata"))
    output = as_text(seen.get("content") or seen.get("output") or seen.get("error"))
    code = integer(seen.get("exit_code"))
    if seen.get("exit_code") is None:
        code = integer(metadata.get("exit_code"))
    if "is NOT executed" in text(metadata.get("suffix")):
        return CallResult("denied", output)
    if effect in ("shell", "poll") and (code == -1 or seen.get("timeout") is True):
        return CallResult("running", output)
    is_marked_as_error = bool(seen.get("is_error") or seen.get("error"))
    outcome = outcome_of(effect, output, is_marked_as_error or None, code)
    return replace(outcome, cwd=text(metadata.get("working_dir")) or outcome.cwd)
