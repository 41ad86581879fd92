"""mini-swe-agent trajectories. Version 1 has each command in the reply's text, and version 2 in `extra.actions`."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ...core.events import SessionDescribed
from ...transcripts.calls import CallResult
from ...transcripts.conversation import RecordedCall
from ...transcripts.files.source import SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import (
    as_text,
    dig,
    first_text,
    has_any_key,
    identifier,
    integer,
    mapping,
    number,
    objects,
    text,
)
from ..generic.dialogue import Dialogue
from ..generic.messages import read_message
from ..generic.outcomes import outcome_of, tagged_output
from ..generic.runs import fingerprint, task_in_name, whole_document
from ..generic.tools import Use

NAME = "mini-swe-agent"

_BLOCK = re.compile(r"```(?:bash|mswea_bash_command)[^\S\n]*+\n(.*?)\n```", re.S)
_FORMAT_ERROR = re.compile(r"Please always provide EXACTLY ONE action|Format error|Tool call error")
_SUBMITS = ("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", "MINI_SWE_AGENT_FINAL_OUTPUT")


def recognises(source: SourceFile) -> bool:
    first = source.first
    if not isinstance(first.get("messages"), list):
        return False
    names_the_format = text(first.get("trajectory_format")).startswith(NAME)
    return names_the_format or has_any_key(mapping(first.get("info")), "mini_version", "model_stats")


def read(source: SourceFile) -> Iterator[Transcript]:
    run = whole_document(source)
    info = mapping(run.get("info"))
    messages = objects(run["messages"])
    dialogue = Dialogue(project=text(dig(info, "config", "environment", "cwd")) or None)
    _record(dialogue, messages)
    submission = text(info.get("submission"))
    described = SessionDescribed(
        agent=NAME,
        version=text(info.get("mini_version")) or None,
        model=text(dig(info, "config", "model", "model_name")) or None,
        task=identifier(run.get("instance_id")) or task_in_name(source),
        cost_usd=number(dig(info, "model_stats", "instance_cost")),
        stop_reason=text(info.get("exit_status")) or None,
        patch=submission if "diff --git " in submission else None,
    )
    session = fingerprint(run.get("instance_id"), described.model, _identifying_content(messages))
    yield dialogue.finish(NAME, session, source, described)


def _record(dialogue: Dialogue, messages: list[dict[str, Any]]) -> None:
    has_actions = any("actions" in mapping(message.get("extra")) for message in messages)
    queued: deque[dict[str, Any]] = deque()  # A reply's commands run one at a time: each begins as the last one ends.
    for index, message in enumerate(messages):
        extra = mapping(message.get("extra"))
        while queued and (_is_reply(message) or not dialogue.waiting(_call_id(message))):
            _begin(dialogue, queued.popleft())
        dialogue.advance(extra.get("timestamp") or message.get("timestamp") or dig(extra, "response", "created"))
        is_last = index + 1 == len(messages)
        if not _is_reply(message):
            _record_response(dialogue, message, is_last=is_last)
        elif has_actions:
            queued += _record_reply(dialogue, message, following=None)
        else:
            following = "" if is_last else _content(messages[index + 1])
            queued += _record_reply(dialogue, message, following)
        if queued:
            _begin(dialogue, queued.popleft())
    for action in queued:
        _begin(dialogue, action)


def _is_reply(message: dict[str, Any]) -> bool:
    return message.get("role") == "assistant" or message.get("object") == "response"


def _identifying_content(messages: list[dict[str, Any]]) -> object:
    """The file is saved after each step, so its opening identifies it, provided the first reply has an id or a time."""
    first = next(filter(_is_reply, messages), {})
    extra = mapping(first.get("extra"))
    stamps = [dig(extra, "response", "id"), dig(extra, "response", "created"), extra.get("timestamp")]
    if not any(stamps):
        return messages
    return [stamps, list(map(_content, messages[:3]))]


def _content(message: dict[str, Any]) -> str:
    return as_text(message.get("content", message.get("output")))


def _record_reply(dialogue: Dialogue, message: dict[str, Any], following: str | None) -> list[dict[str, Any]]:
    """Record a reply and return its actions.

    `following` is the next message's text. It is given for version 1, whose actions must be found in the reply's text.
    """
    extra = mapping(message.get("extra"))
    response = mapping(extra.get("response")) or message
    dialogue.begin_turn()
    cost = extra.get("cost", dig(response, "usage", "cost"))
    dialogue.spend(response.get("usage"), cost, text(response.get("model")))
    words = "\n".join(read_message(item).text for item in objects(message.get("output")) or [message])
    actions = objects(extra.get("actions"))
    # A block that opens after the last fence never closes, and searching for its end would take quadratic time.
    last_fence_end = words.rfind("\n```") + len("\n```")
    fenced, rest = words[:last_fence_end], words[last_fence_end:]
    if following is not None and not _FORMAT_ERROR.match(following):
        blocks = _BLOCK.findall(fenced)
        if len(blocks) == 1:
            actions = [{"command": blocks[0].strip()}]
        elif following.startswith("<returncode>"):
            actions = [{}]  # A command ran, but the run was configured with another pattern for finding it.
    dialogue.say("agent", (_BLOCK.sub("", fenced) + rest).strip())
    return actions


def _begin(dialogue: Dialogue, action: dict[str, Any]) -> None:
    command = action.get("command")
    if not isinstance(command, str):
        command = None
    dialogue.call(identifier(action.get("tool_call_id")), "bash", {"command": command}, Use("shell", command))


def _call_id(message: dict[str, Any]) -> str:
    return first_text(message, "tool_call_id", "call_id")


def _record_response(dialogue: Dialogue, message: dict[str, Any], *, is_last: bool) -> None:
    content = _content(message)
    extra = mapping(message.get("extra"))
    given_id = _call_id(message)
    call = dialogue.waiting(given_id)
    is_submission = is_last and call and _submits(call) and not content.startswith("<returncode>")
    if message.get("role") == "exit" or is_submission:
        if call and _submits(call) and extra.get("exit_status", "Submitted") == "Submitted":
            dialogue.end(call, CallResult("ok", content))
        elif extra.get("exit_status") != "Submitted":
            dialogue.say("system", content)
    elif call:
        dialogue.end(call, _outcome(content, extra))
    elif given_id or content.startswith("<returncode>"):
        dialogue.result(given_id or None, content)
    else:
        is_person = message.get("role") == "user" and not dialogue.thread.calls and dialogue.thread.position <= 2
        dialogue.say("user" if is_person else "system", content)


def _submits(call: RecordedCall) -> bool:
    return any(word in (call.action.command or "") for word in _SUBMITS)


def _outcome(content: str, extra: dict[str, Any]) -> CallResult:
    raw = extra.get("raw_output")
    if "not executed" in text(extra.get("exception_info")) or content.startswith("Command not executed"):
        return CallResult("denied", content)
    if content.startswith("The last command <command>"):
        return replace(tagged_output(content.partition("</command> timed out")[2]), status="interrupted")
    outcome = outcome_of("shell", content, exit_code=integer(extra.get("returncode")))
    if isinstance(raw, str):
        outcome = replace(outcome, output=raw, lost=None)
    if outcome.exit_code == -1:
        return replace(outcome, status="interrupted", exit_code=None)
    return outcome
