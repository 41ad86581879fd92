"""One step of an ATIF trajectory, including the ways in which exporters break the schema."""

import re
from typing import Any

from ....transcripts.conversation import RecordedCall, Speaker
from ....transcripts.values import as_text, dig, first_identifier, mapping, objects, text
from ...generic.dialogue import Dialogue
from ...generic.messages import ToolRequest, read_request
from .screens import share_screen

_SPEAKERS: dict[str, Speaker] = {"user": "user", "agent": "agent", "assistant": "agent"}
_RESULT_FOR = re.compile(r"Tool result for (\S+)\Z")
_KEYSTROKES = re.compile(r'"keystrokes"|<keystrokes')

StepResult = dict[str, Any]


def results_of(step: dict[str, Any]) -> list[StepResult]:
    observation = mapping(step.get("observation"))
    named = _RESULT_FOR.match(text(step.get("message")))
    if named and "content" in observation:
        failed = dig(observation, "result", "success") is False
        return [{"source_call_id": named[1], "content": observation["content"], "is_error": failed}]
    return objects(observation.get("results"))


class Steps:
    def __init__(self, dialogue: Dialogue, steps: list[dict[str, Any]]) -> None:
        self.dialogue = dialogue
        self._calls_to_come: set[str | None] = set()
        for step in steps:
            self._calls_to_come.update(request.id for request in _requests_of(step))
        self._early_results: dict[str | None, StepResult] = {}  # Some exporters write a result before its call.

    def read(self, step: dict[str, Any]) -> None:
        dialogue = self.dialogue
        speaker = _SPEAKERS.get(text(step.get("source")), "system")
        dialogue.advance(step.get("timestamp"))
        if speaker == "agent":
            self._begin_turn(step)
        words = as_text(step.get("message"))
        is_placeholder = words == "[tool call]" or _RESULT_FOR.match(words)
        if not is_placeholder:
            dialogue.say(speaker, words)
        calls, results = self._make_calls(step)
        if len(results) == 1 and calls and _is_screen(results[0], calls[0]):
            share_screen(dialogue, calls, as_text(results[0].get("content")))
            return
        for result in results:
            self._result(result, can_be_unnamed=bool(calls))
        if speaker == "agent" and not calls and results and _KEYSTROKES.search(words):
            dialogue.thread.note("gap", "A command was saved only as the text of a message.")

    def _begin_turn(self, step: dict[str, Any]) -> None:
        metrics = mapping(step.get("metrics"))
        if step.get("is_copied_context"):
            metrics = {}  # They were counted where the step was first made.
        self.dialogue.begin_turn()
        self.dialogue.spend(metrics, metrics.get("cost_usd"), text(step.get("model_name")))

    def _make_calls(self, step: dict[str, Any]) -> tuple[list[RecordedCall], list[StepResult]]:
        """Record the step's calls. Returns them, and the results that can now be recorded."""
        calls = []
        results = []
        for request in _requests_of(step):
            calls.append(self.dialogue.call(*request))
            self._calls_to_come.discard(request.id)
            if request.id in self._early_results:
                results.append(self._early_results.pop(request.id))
        for result in results_of(step):
            if result.get("content") is not None or _call_id(result):
                results.append(result)
        return calls, results

    def _result(self, result: StepResult, *, can_be_unnamed: bool) -> None:
        given_id = _call_id(result)
        content = result.get("content")
        if given_id and given_id in self._calls_to_come:
            self._early_results[given_id] = result
        elif given_id or (can_be_unnamed and self.dialogue.waiting(None)):
            self.dialogue.result(given_id, content, _is_marked_as_error(result) or None)
        else:
            self.dialogue.say("system", as_text(content))


def _requests_of(step: dict[str, Any]) -> list[ToolRequest]:
    return list(map(read_request, objects(step.get("tool_calls"))))


def _call_id(result: StepResult) -> str | None:
    return first_identifier(result, "source_call_id", "tool_call_id")


def _is_marked_as_error(result: StepResult) -> bool:
    extra = mapping(result.get("extra"))
    return True in (result.get("is_error"), extra.get("is_error"), extra.get("tool_result_is_error"))


def _is_screen(result: StepResult, first: RecordedCall) -> bool:
    """Whether the result is one terminal screen that answers all of a step's calls."""
    if _call_id(result):
        return False
    return "keystrokes" in mapping(first.action.arguments) or "Terminal Output:" in as_text(result.get("content"))[:200]
