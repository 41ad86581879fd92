"""SWE-agent trajectories, whose tools are written as shell text and whose results have no exit codes."""

import re
import shlex
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from ...core.events import Edit, SessionDescribed
from ...transcripts.files.source import SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import as_text, dig, identifier, if_given, integer, mapping, number, objects, text, unpacked
from ..generic.dialogue import Dialogue
from ..generic.outcomes import outcome_of
from ..generic.runs import fingerprint, task_in_name, whole_document
from ..generic.tools import Use, editor_use

NAME = "swe-agent"

_VIEWS = ("goto", "scroll_up", "scroll_down", "set_cursors")
_SEARCHES = ("find_file", "search_dir", "search_file")
_FILE_TOOLS = ("str_replace_editor", "create", "open", "filemap", *_VIEWS, *_SEARCHES)
_HARNESS_EXIT = re.compile(r"exit_(?:cost|context|error|api|format|environment_error|command_timeout|total_\w+)")
_SHOWN_FILE = re.compile(r"^\[File: (.+?) \(\d+ lines total\)\]", re.M)
_PROMPT = re.compile(r"\s*(?:\(Open file: (.*)\)\s*)?\(Current directory: (.*)\)\s*bash-\$\s*\Z")
_LINE_RANGE = re.compile(r"edit(?: +\d+:\d+)? *\r?\n(.*?)\n?end_of_edit\s*\Z", re.S)
_CHAINED = frozenset({"&&", "||", ";", "|"})


def recognises(source: SourceFile) -> bool:
    steps = objects(source.first.get("trajectory"))
    history = objects(source.first.get("history"))
    if steps:
        return isinstance(steps[0].get("action"), str) and "observation" in steps[0]
    return bool(history) and "role" in history[0] and ("agent" in history[0] or "trajectory" in source.first)


def read(source: SourceFile) -> Iterator[Transcript]:
    run = whole_document(source)
    history = [message for message in objects(run.get("history")) if not message.get("is_demo")]
    steps = objects(run.get("trajectory")) or _steps_in(history)
    dialogue = Dialogue()
    _record_prompt(dialogue, history)
    for step in steps:
        _record_step(dialogue, step)
    described = _describe(source, run)
    yield dialogue.finish(NAME, _session(described.model, history, steps), source, described)


def _describe(source: SourceFile, run: dict[str, Any]) -> SessionDescribed:
    info = mapping(run.get("info"))
    config = mapping(unpacked(run.get("replay_config")))
    stats = mapping(info.get("model_stats"))
    return SessionDescribed(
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


def _session(model: str | None, history: list[dict[str, Any]], steps: list[dict[str, Any]]) -> str:
    """The file is saved after each step, so only the first step counts if its measured time makes it unique."""
    if steps and steps[0].get("execution_time"):
        steps = steps[:1]
    content = []
    for step in steps:
        content.append([step.get(key) for key in ("response", "action", "observation", "execution_time")])
    prompt = [as_text(message.get("content")) for message in history[:2]]
    return fingerprint(model, prompt, content)


def _record_prompt(dialogue: Dialogue, history: list[dict[str, Any]]) -> None:
    for message in takewhile(lambda message: message.get("role") != "assistant", history):
        words = as_text(message.get("content"))
        dialogue.advance()
        dialogue.say("user" if message.get("role") == "user" else "system", words)
        _, state = _split_off_state(words)
        if folder := state.get("working_dir"):
            dialogue.move_to(folder)


def _steps_in(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The steps of a file that has only the prompt's history."""
    steps = []
    for message, following in zip(history, [*history[1:], {}], strict=False):
        if message.get("role") == "assistant":
            output, state = _split_off_state(as_text(following.get("content")).removeprefix("OBSERVATION:\n"))
            steps.append({**message, "observation": output if following else None, "state": state})
    return steps


def _split_off_state(words: str) -> tuple[str, dict[str, str]]:
    """The text before the shell prompt that ends a message, and the open file and folder that the prompt shows."""
    prompt = _PROMPT.search(words, max(0, len(words) - 500))
    if prompt is None:
        return words, {}
    return words[: prompt.start()], {"open_file": prompt[1] or "", "working_dir": prompt[2].strip()}


def _record_step(dialogue: Dialogue, step: dict[str, Any]) -> None:
    action = text(step.get("action")).strip()
    thought = text(step.get("thought"))
    dialogue.advance()
    dialogue.begin_turn()
    is_harness_exit = _HARNESS_EXIT.fullmatch(action) or (not action and thought.startswith("Exit"))
    if is_harness_exit:
        dialogue.say("system", thought)
        return
    dialogue.say("agent", thought)
    if action:
        _record_action(dialogue, action, step)


def _record_action(dialogue: Dialogue, action: str, step: dict[str, Any]) -> None:
    state = mapping(unpacked(step.get("state")))
    output = text(step.get("observation")).replace("\r\n", "\n")
    folder = text(state.get("working_dir"))
    # A state written as a string was taken before its action, and one written as an object after it.
    is_state_before = isinstance(step.get("state"), str)
    is_first_folder = dialogue.cwd is None and "cd " not in action
    if folder and (is_state_before or is_first_folder):
        dialogue.move_to(folder)
    tool, arguments, use = _read_action(action, _open_file(state, output))
    call = dialogue.call(None, tool, arguments, use)
    if step.get("observation") is not None:
        dialogue.end(call, outcome_of(use.effect, output), _duration_ms(step))
    if folder:
        dialogue.move_to(folder)


def _open_file(state: dict[str, Any], output: str) -> str:
    path = text(state.get("open_file"))
    if path not in ("", "n/a"):
        return path
    shown = _SHOWN_FILE.search(output[:2000])
    return shown[1] if shown else ""


def _duration_ms(step: dict[str, Any]) -> int | None:
    seconds = number(step.get("execution_time"))
    if seconds is None:
        return None
    return round(seconds * 1000)


def _read_action(action: str, open_file: str) -> tuple[str, dict[str, Any], Use]:
    """The tool, its arguments, and what it does."""
    tool = action.split(None, 1)[0]
    arguments = {"command": action}
    if tool in ("edit", "insert", "append"):
        if not open_file:
            return tool, arguments, Use("edit")
        return tool, arguments, Use("edit", edits=(_edit_of(action, open_file),))
    if tool in ("submit", "exit_forfeit", "skip"):
        return tool, arguments, Use()
    words = _words(action) if tool in _FILE_TOOLS else []
    if not words or not _CHAINED.isdisjoint(words):
        return "bash", arguments, Use("shell", action)
    if tool == "str_replace_editor" and words[1:2] == ["view"]:
        return tool, arguments, Use("read", paths=tuple(words[2:3]))
    if tool == "str_replace_editor":
        fields = _editor_arguments(words)
        return tool, fields, editor_use(fields)
    if tool == "create":
        edits = tuple(Edit(path=path, op="write", new="") for path in words[1:2])
        return tool, arguments, Use("edit", edits=edits, creates=True)
    operand = words[1] if len(words) > 1 else ""
    if tool in _SEARCHES:
        return tool, {**arguments, "pattern": operand}, Use("search", paths=tuple(words[2:3]))
    if tool in _VIEWS:
        return tool, arguments, Use("read", paths=if_given(open_file))
    return tool, arguments, Use("read", paths=if_given(operand))


def _editor_arguments(words: list[str]) -> dict[str, str]:
    """From the words of `str_replace_editor COMMAND PATH --NAME VALUE ...`."""
    arguments = dict(zip(("command", "path"), words[1:3], strict=False))
    for flag, value in zip(words[3::2], words[4::2], strict=False):
        if flag.startswith("--"):
            arguments[flag.removeprefix("--")] = value
    return arguments


def _edit_of(action: str, path: str) -> Edit:
    if lines := _LINE_RANGE.match(action):
        return Edit(path=path, op="replace", new=lines[1])
    match _words(action):
        case ["edit", old, new, *options]:
            return Edit(path=path, op="replace", old=old, new=new, replace_all=options in (["true"], ["True"]))
        case [_, new, *_]:
            return Edit(path=path, op="replace", new=new)
    return Edit(path=path, op="replace")


def _words(action: str) -> list[str]:
    try:
        return shlex.split(action)
    except ValueError:
        return action.split()[:3]
