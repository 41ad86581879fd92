"""What a hook is not told of a call, read from the end of the session's transcript."""

import os
import re
from typing import Any

from ...base.files import without_waiting
from ...base.text import decode_text, parse_json
from ...transcripts.values import dig, mapping, text, unpacked

_TAIL_BYTES = 4 << 20
_HEAD_BYTES = 300  # A line names its kind within these, which saves parsing the other lines.
_ASKS_FOR_TTY = r"""[{,]\s*["']?tty["']?\s*(?:[,}]|:(?!\s*false))"""  # As a key of a JavaScript object.


def completed_item(transcript: str, call: str) -> dict[str, Any]:
    """It has the exit code, and has usually been written by the time of the hook after the call."""
    for line in _lines_backwards(transcript):
        if b"item_completed" in line[:_HEAD_BYTES] and call.encode() in line:
            item = mapping(_payload_of(line).get("item"))
            if item.get("id") == call:
                return item
    return {}


def asks_for_a_terminal(transcript: str, call: str) -> bool:
    """A call that a script makes is not in the transcript yet, so the latest scripts answer for it."""
    has_seen_a_script = False
    for line in _lines_backwards(transcript):
        head = line[:_HEAD_BYTES]
        if b'"function_call"' in head and call.encode() in line:
            arguments = mapping(unpacked(_payload_of(line).get("arguments")))
            return bool(arguments.get("tty"))
        if b'"custom_tool_call"' in head:
            record = _payload_of(line)
            if record.get("name") != "exec":
                continue
            if re.search(_ASKS_FOR_TTY, text(record.get("input"))):
                return True
            has_seen_a_script = True
        elif has_seen_a_script and b'_call_output"' in head:  # What lies before is from an earlier step.
            return False
    return False


def _payload_of(line: bytes) -> dict[str, Any]:
    return mapping(dig(parse_json(decode_text(line)), "payload"))


def _lines_backwards(transcript: str) -> list[bytes]:
    try:
        with open(transcript, "rb", opener=without_waiting) as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            tail = file.read(_TAIL_BYTES) or b""
    except (OSError, ValueError):
        return []
    return tail.split(b"\n")[::-1]
