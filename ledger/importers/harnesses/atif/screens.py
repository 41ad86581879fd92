"""Divides a terminal screen among the commands that an agent typed into it."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from ....core.events import Lost
from ....transcripts.calls import CallResult
from ....transcripts.conversation import RecordedCall
from ...generic.dialogue import Dialogue

_HEADING = re.compile(r"\A.*?(New Terminal Output|Current Terminal Screen):\n+", re.S)
_PROMPT = re.compile(r"^(?:\(\S{1,40}\) )?[\w.-]{1,40}@[\w.-]{1,70}:([/~][^\n#$]{0,300}?) ?[#$](?: |$)", re.M)
_COMPARED_CHARACTERS = 30  # Beyond this, the terminal may have wrapped the line.


class _Screen(NamedTuple):
    top: str  # The text above the first prompt.
    folders: list[str]  # The folder that each prompt shows.
    entries: list[str]  # What was typed at each prompt, and what that printed.
    is_new: bool  # It holds only output that no earlier screen showed.


def share_screen(dialogue: Dialogue, calls: list[RecordedCall], shown: str) -> None:
    screen = _read_screen(shown)
    has_prompt = bool(screen.entries)
    typed = [call for call in calls if call.action.command]
    prompts = _prompts_of(typed, screen.entries)
    top = screen.top
    if dialogue.running and calls:
        dialogue.poll(calls[0], _outcome_of_earlier_command(screen))
        top = ""
    if typed and typed[0].id in prompts and not dialogue.project:
        first_folder = screen.folders[prompts[typed[0].id]]
        if first_folder.startswith("/"):
            dialogue.project = first_folder
    scrolled_away = [call for call in typed if call.id not in prompts]
    for call in calls:
        # The top of the screen belongs to the last command whose own line has scrolled away.
        owns_the_top = bool(scrolled_away) and call is scrolled_away[-1]
        if call.id in prompts:
            dialogue.end(call, _outcome_at(prompts[call.id], prompts, screen.entries))
        elif owns_the_top and (screen.is_new or not has_prompt):
            dialogue.end(call, replace(_outcome(top, has_ended=has_prompt), lost="start"))
        elif call.action.effect == "poll":
            dialogue.close(call)
        elif call.action.effect == "shell":
            dialogue.end(call, CallResult("unknown"))
        else:
            dialogue.end(call, CallResult("ok"))
    if screen.folders and screen.folders[-1].startswith("/"):
        dialogue.cwd = screen.folders[-1]


def _read_screen(shown: str) -> _Screen:
    is_new = True
    if heading := _HEADING.match(shown):
        is_new = heading[1].startswith("New")
        shown = shown[heading.end() :]
    top, *rest = _PROMPT.split(shown)
    return _Screen(top, folders=rest[::2], entries=rest[1::2], is_new=is_new)


def _prompts_of(calls: list[RecordedCall], entries: list[str]) -> dict[str, int]:
    """The prompt at which each call was typed. The last match is taken, since a screen can show older ones."""
    prompts = {}
    limit = len(entries)
    for call in reversed(calls):
        first_line = (call.action.command or "").strip().partition("\n")[0]
        for index in reversed(range(limit)):
            if entries[index].lstrip().startswith(first_line[:_COMPARED_CHARACTERS]):
                prompts[call.id] = index
                limit = index
                break
    return prompts


def _outcome_of_earlier_command(screen: _Screen) -> CallResult:
    output = screen.top if screen.is_new else None
    if screen.entries:
        return CallResult("unknown", output)  # The prompt is back, so the command has ended.
    return CallResult("running", output)


def _outcome_at(start: int, prompts: dict[str, int], entries: list[str]) -> CallResult:
    """A call's output goes from its own prompt to that of the next call."""
    end = min((index for index in prompts.values() if index > start), default=len(entries))
    output = "".join(entry.partition("\n")[2] for entry in entries[start:end])
    return _outcome(output, has_ended=start + 1 < len(entries))


def _outcome(output: str, *, has_ended: bool) -> CallResult:
    lost: Lost = None
    if "[... output limited" in output:
        lost = "middle"
    return CallResult("unknown" if has_ended else "running", output, lost=lost)
