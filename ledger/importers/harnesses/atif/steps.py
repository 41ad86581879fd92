"""One step of an ATIF trajectory, also as exporters that break the schema write it."""

import re
from typing import Any

from msgspec.structs import replace

from ....core.events import Lost
from ....transcripts.calls import CallResult
from ....transcripts.conversation import RecordedCall, Speaker
from ....transcripts.values import as_text, dig, first_identifier, mapping, objects, text
from ...generic.dialogue import Dialogue
from ...generic.messages import read_request

_SPEAKERS: dict[str, Speaker] = {"user": "user", "agent": "agent", "assistant": "agent"}
_RESULT_FOR = re.compile(r"Tool result for (\S+)\Z")
_KEYSTROKES = re.compile(r'"keystrokes"|<keystrokes')

StepResult = dict[str, Any]

_HEADING = re.compile(r"\A.*?(New Terminal Output|Current Terminal Screen):\n+", re.S)
_PROMPT = re.compile(r"^(?:\(\S{1,40}\) )?[\w.-]{1,40}@[\w.-]{1,70}:([/~][^\n#$]{0,300}?) ?[#$](?: |$)", re.M)
_COMPARED_CHARACTERS = 30  # Beyond this, the terminal may have wrapped the line.


def results_of(step: dict[str, Any]) -> list[StepResult]:
    observation = mapping(step.get("observation"))
    if "content" in observation and (named := _RESULT_FOR.match(text(step.get("message")))):
        failed = dig(observation, "result", "success") is False
        return [{"source_call_id": named[1], "content": observation["content"], "is_error": failed}]
    return objects(observation.get("results"))


class Steps:
    def __init__(self, dialogue: Dialogue, steps: list[dict[str, Any]]) -> None:
        self.dialogue = dialogue
        self._unmade = {read_request(call).id for step in steps for call in objects(step.get("tool_calls"))}
        self._early: dict[str | None, StepResult] = {}  # Some exporters write a result before its call.

    def read(self, step: dict[str, Any]) -> None:
        dialogue, speaker = self.dialogue, _SPEAKERS.get(text(step.get("source")), "system")
        dialogue.advance(step.get("timestamp"))
        if speaker == "agent":
            dialogue.begin_turn()
            metrics = {} if step.get("is_copied_context") else mapping(step.get("metrics"))
            dialogue.spend(metrics, metrics.get("cost_usd"), text(step.get("model_name")))
        words = as_text(step.get("message"))
        dialogue.say(speaker, "" if words == "[tool call]" or _RESULT_FOR.match(words) else words)
        requests = list(map(read_request, objects(step.get("tool_calls"))))
        calls = [dialogue.call(*request) for request in requests]
        self._unmade -= {request.id for request in requests}
        results = [self._early.pop(request.id) for request in requests if request.id in self._early]
        results += [result for result in results_of(step) if result.get("content") is not None or _call_id(result)]
        if len(results) == 1 and calls and _is_screen(results[0], calls[0]):
            _share_screen(dialogue, calls, as_text(results[0].get("content")))
            return
        for result in results:
            self._result(result, can_be_unnamed=bool(calls))
        if speaker == "agent" and not calls and results and _KEYSTROKES.search(words):
            dialogue.thread.note("gap", "A command was saved only as the text of a message.")

    def _result(self, result: StepResult, *, can_be_unnamed: bool) -> None:
        given_id, content = _call_id(result), result.get("content")
        flags = (result.get("is_error"), dig(result, "extra", "is_error"), dig(result, "extra", "tool_result_is_error"))
        if given_id and given_id in self._unmade:
            self._early[given_id] = result
        elif given_id or (can_be_unnamed and self.dialogue.waiting(None)):
            self.dialogue.result(given_id, content, True in flags or None)
        else:
            self.dialogue.say("system", as_text(content))


def _call_id(result: StepResult) -> str | None:
    return first_identifier(result, "source_call_id", "tool_call_id")


def _is_screen(result: StepResult, first: RecordedCall) -> bool:
    """Whether the result is one terminal screen that answers all of a step's calls."""
    if _call_id(result):
        return False
    return "keystrokes" in mapping(first.action.arguments) or "Terminal Output:" in as_text(result.get("content"))[:200]


def _share_screen(dialogue: Dialogue, calls: list[RecordedCall], screen: str) -> None:
    """Shares out a terminal screen among the keystrokes that an agent sent to it."""
    heading = _HEADING.match(screen)
    before, *rest = _PROMPT.split(screen[heading.end() :] if heading else screen)
    folders, entries = rest[::2], rest[1::2]  # At each prompt: what was typed, and what it printed.
    typed = [call for call in calls if call.action.command]
    places = _places(typed, entries)
    is_new = not heading or heading[1].startswith("New")
    if dialogue.running and calls:
        dialogue.poll(calls[0], CallResult("unknown" if entries else "running", before if is_new else None))
        before = ""
    first_folder = folders[places[typed[0].id]] if typed and typed[0].id in places else ""
    if first_folder.startswith("/") and not dialogue.project:
        dialogue.project = first_folder
    # The top of the screen belongs to the last command whose own line has scrolled away.
    unplaced = [call for call in typed if call.id not in places]
    starts = sorted(places.values())
    for call in calls:
        if call.id in places:
            start = places[call.id]
            end = next((later for later in starts if later > start), len(entries))
            output = "".join(entry.partition("\n")[2] for entry in entries[start:end])
            dialogue.end(call, _outcome(output, has_ended=start + 1 < len(entries)))
        elif unplaced and call is unplaced[-1] and (is_new or not entries):
            dialogue.end(call, replace(_outcome(before, has_ended=bool(entries)), lost="start"))
        elif call.action.effect == "poll":
            dialogue.close(call)
        else:
            dialogue.end(call, CallResult("unknown" if call.action.effect == "shell" else "ok"))
    if folders and folders[-1].startswith("/"):
        dialogue.cwd = folders[-1]


def _places(calls: list[RecordedCall], entries: list[str]) -> dict[str, int]:
    """The prompt at which each call was typed. The last match is taken, since a screen can show older ones."""
    places, limit = {}, len(entries)
    for call in reversed(calls):
        line = (call.action.command or "").strip().partition("\n")[0][:_COMPARED_CHARACTERS]
        found = next((index for index in reversed(range(limit)) if entries[index].lstrip().startswith(line)), None)
        if found is not None:
            places[call.id] = limit = found
    return places


def _outcome(output: str, *, has_ended: bool) -> CallResult:
    lost: Lost = "middle" if "[... output limited" in output else None
    return CallResult("unknown" if has_ended else "running", output, lost=lost)
