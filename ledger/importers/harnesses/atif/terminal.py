"""Shares out a terminal screen among the keystrokes that an agent sent to it."""

from __future__ import annotations

import re

from msgspec.structs import replace

from ....core.events import Lost
from ....transcripts.calls import CallResult
from ....transcripts.conversation import RecordedCall
from ...generic.dialogue import Dialogue

_HEADING = re.compile(r"\A.*?(New Terminal Output|Current Terminal Screen):\n+", re.S)
_PROMPT = re.compile(r"^(?:\(\S{1,40}\) )?[\w.-]{1,40}@[\w.-]{1,70}:([/~][^\n#$]{0,300}?) ?[#$](?: |$)", re.M)
_COMPARED_CHARACTERS = 30  # Beyond this, the terminal may have wrapped the line.


def share_screen(dialogue: Dialogue, calls: list[RecordedCall], screen: str) -> None:
    heading = _HEADING.match(screen)
    before, *rest = _PROMPT.split(screen[heading.end() :] if heading else screen)
    folders, entries = rest[::2], rest[1::2]  # At each prompt: what was typed, and what it printed.
    typed = [call for call in calls if call.action.command]
    places = _places(typed, entries)
    is_new = not heading or heading[1].startswith("New")
    if dialogue.running and calls:
        state = CallResult("unknown" if entries else "running", before if is_new else None)
        dialogue.poll(calls[0], state)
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
