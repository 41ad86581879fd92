"""SWE-agent trajectories, whose tools are written as shell text and whose results have no exit codes."""

import re
import shlex
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from ...core.events import Edit, SessionDescribed
from ...transcripts.files.source import SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import as_text, dig, identifier, integer, mapping, number, objects, text, unpacked
from ..generic.dialogue import Dialogue
from ..generic.outcomes import outcome_of
from ..generic.runs import fingerprint, task_in_name, whole_document
from ..generic.tools import Use, editor_use

NAME = "swe-agent"

_VIEWS = ("goto", "scroll_up", "scroll_down", "set_cursors")
_SEARCHES = ("find_file", "search_dir", "search_file")
_HARNESS_EXIT = re.compile(r"exit_(?:cost|context|error|api|format|environment_error|command_timeout|total_\w+)")
_SHOWN_FILE = re.compile(r"^\[File: (.+?) \(\d+ lines total\)\]", re.M)
_PROMPT = re.compile(r"\s*(?:\(Open file: (.*)\)\s*)?\(Current directory: (.*)\)\s*bash-\$\s*\Z")
_LINE_RANGE = re.compile(r"edit(?: +\d+:\d+)? *\r?\n(.*?)\n?end_of_edit\s*\Z", re.S)
_CHAINED = frozenset({"&&", "||", ";", "|"})


def recognises(source: SourceFile) -> bool:
    steps, history = objects(source.first.get("trajectory")), objects(source.first.get("history"))
    if steps:
        return isinstance(steps[0].get("action"), str) and "observation" in steps[0]
    return bool(history) and "role" in history[0] and ("agent" in history[0] or "trajectory" in source.first)


def read(source: SourceFile) -> Iterator[Transcript]:
    run = whole_document(source)
    info, config = mapping(run.get("info")), mapping(unpacked(run.get("replay_config")))
    history = [message for message in objects(run.get("history")) if not message.get("is_demo")]
    steps = objects(run.get("trajectory")) or _steps_in(history)
    dialogue = Dialogue()
    _prompt(dialogue, history)
    for step in steps:
        _step(dialogue, step)
    stats = mapping(info.get("model_stats"))
    described = SessionDescribed(
        agent=NAME,
        version=text(info.get("swe_agent_version")) or None,
        model=text(dig(config, "agent", "model", "name")) or None,
        task=identifier(run.get("instance_id") or dig(config, "problem_statement", "id")) or task_in_name(source),
        cost_usd=number(stats.get("instance_cost")),
        input_tokens=integer(stats.get("tokens_sent")),
        output_tokens=integer(stats.get("tokens_received")),
        stop_reason=text(info.get("exit_status")) or None,
        patch=text(info.get("submission")).replace("\r\n", "\n") or None,
    )
    # The file is saved after each step. A measured time makes its first step unique; without one, it takes them all.
    marked = steps[:1] if steps and steps[0].get("execution_time") else steps
    marks = [[step.get(key) for key in ("response", "action", "observation", "execution_time")] for step in marked]
    prompt = [as_text(message.get("content")) for message in history[:2]]
    yield dialogue.finish(NAME, fingerprint(described.model, prompt, marks), source, described)


def _prompt(dialogue: Dialogue, history: list[dict[str, Any]]) -> None:
    for message in takewhile(lambda message: message.get("role") != "assistant", history):
        words = as_text(message.get("content"))
        dialogue.advance()
        dialogue.say("user" if message.get("role") == "user" else "system", words)
        if folder := _state_in(words)[1].get("working_dir"):
            dialogue.move_to(folder)


def _steps_in(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The steps of a file that has only the prompt's history."""
    steps = []
    for message, following in zip(history, [*history[1:], {}], strict=False):
        if message.get("role") == "assistant":
            output, state = _state_in(as_text(following.get("content")).removeprefix("OBSERVATION:\n"))
            steps.append({**message, "observation": output if following else None, "state": state})
    return steps


def _state_in(words: str) -> tuple[str, dict[str, str]]:
    prompt = _PROMPT.search(words, max(0, len(words) - 500))
    if prompt is None:
        return words, {}
    return words[: prompt.start()], {"open_file": prompt[1] or "", "working_dir": prompt[2].strip()}


def _step(dialogue: Dialogue, step: dict[str, Any]) -> None:
    action, state = text(step.get("action")).strip(), mapping(unpacked(step.get("state")))
    output = text(step.get("observation")).replace("\r\n", "\n")
    folder = text(state.get("working_dir"))
    dialogue.advance()
    dialogue.begin_turn()
    if not action or _HARNESS_EXIT.fullmatch(action):
        is_agents = not action and not text(step.get("thought")).startswith("Exit")
        dialogue.say("agent" if is_agents else "system", text(step.get("thought")))
        return
    dialogue.say("agent", text(step.get("thought")))
    # A state written as a string was taken before its action, and one written as an object after it.
    if folder and (isinstance(step.get("state"), str) or (dialogue.cwd is None and "cd " not in action)):
        dialogue.move_to(folder)
    shown = _SHOWN_FILE.search(output[:2000])
    open_file = text(state.get("open_file")).removesuffix("n/a") or (shown[1] if shown else "")
    tool, arguments, use = _read_action(action, open_file)
    call = dialogue.call(None, tool, arguments, use)
    if step.get("observation") is not None:
        seconds = number(step.get("execution_time"))
        dialogue.end(call, outcome_of(use.effect, output), None if seconds is None else round(seconds * 1000))
    if folder:
        dialogue.move_to(folder)


def _read_action(action: str, open_file: str) -> tuple[str, dict[str, Any], Use]:
    tool, arguments = action.split(None, 1)[0], {"command": action}
    if tool in ("edit", "insert", "append"):
        return tool, arguments, Use("edit", edits=(_edit_of(action, open_file),) if open_file else ())
    if tool in ("submit", "exit_forfeit", "skip"):
        return tool, arguments, Use()
    words = _words(action) if tool in ("str_replace_editor", "create", "open", "filemap", *_VIEWS, *_SEARCHES) else []
    if not words or not _CHAINED.isdisjoint(words):
        return "bash", arguments, Use("shell", action)
    if tool == "str_replace_editor" and words[1:2] == ["view"]:
        return tool, arguments, Use("read", paths=tuple(words[2:3]))
    if tool == "str_replace_editor":
        fields = dict(zip(("command", "path"), words[1:3], strict=False))
        fields |= {flag[2:]: value for flag, value in zip(words[3::2], words[4::2], strict=False) if flag[:2] == "--"}
        return tool, fields, editor_use(fields)
    if tool == "create":
        edits = tuple(Edit(path=path, op="write", new="") for path in words[1:2])
        return tool, arguments, Use("edit", edits=edits, creates=True)
    if tool in _SEARCHES:
        return tool, {**arguments, "pattern": "".join(words[1:2])}, Use("search", paths=tuple(words[2:3]))
    return tool, arguments, Use("read", paths=tuple(filter(None, [open_file] if tool in _VIEWS else words[1:2])))


def _edit_of(action: str, path: str) -> Edit:
    if lines := _LINE_RANGE.match(action):
        return Edit(path=path, op="replace", new=lines[1])
    match _words(action):
        case ["edit", old, new, *_]:
            return Edit(path=path, op="replace", old=old, new=new)
        case [_, new, *_]:
            return Edit(path=path, op="replace", new=new)
    return Edit(path=path, op="replace")


def _words(action: str) -> list[str]:
    try:
        return shlex.split(action)
    except ValueError:
        return action.split()[:3]
