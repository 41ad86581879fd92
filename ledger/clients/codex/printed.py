"""Shares out what a code-mode script printed among the commands that it ran."""

from __future__ import annotations

import re
from typing import Any

from msgspec.structs import replace

from ...base.text import parse_json
from ...transcripts.calls import CallResult
from ...transcripts.values import integer, sequence, text
from .results import ended

_RESULT_KEYS = frozenset({"chunk_id", "exit_code", "session_id", "wall_time_seconds"})
# A result whose JSON was cut in the middle, and no longer parses.
_CUT_RESULT = re.compile(r'\{"chunk_id":[^{}]{0,200}?"(exit_code|session_id)":(-?\d{1,10})[^{}]{0,200}?"output":"')
_ESCAPE = re.compile(r'\\(?:u001b|["\\nrt])')
_ESCAPED = {"\\u001b": "\x1b", '\\"': '"', "\\\\": "\\", "\\n": "\n", "\\r": "\r", "\\t": "\t"}
_EXIT_NOTE = re.compile(r"\W*exit(?:[_ ]?code)?\W{1,3}?(-?\d{1,3})\W*", re.I)
_SESSION_NOTE = re.compile(r"^\W*session(?:[_ ]?id)?\W{1,3}(\d{1,10})\W*\Z", re.I | re.M)


def outcomes_in(blocks: list[str], commands: int) -> list[CallResult]:
    """One outcome a command, in the script's order. Where the text cannot be divided, no exit code is claimed."""
    if not commands:
        return []
    results = [result for block in blocks for result in _results_in(block)]
    if len(results) == commands and all(result.output is not None for result in results):
        return results
    if len(blocks) % commands == 0:
        size = len(blocks) // commands
        if commands == 1 or size == 1 or _is_regular(blocks, size):
            return [_outcome_of(blocks[index * size : (index + 1) * size]) for index in range(commands)]
    return [CallResult("unknown")] * (commands - 1) + [CallResult("unknown", "\n".join(blocks) or None, lost="middle")]


def _is_regular(blocks: list[str], size: int) -> bool:
    """Whether each group has a one-line label or status in the same place, as a loop over results prints."""
    return any(
        all(0 < len(block) < 200 and "\n" not in block.strip() for block in blocks[at::size]) for at in range(size)
    )


def _outcome_of(blocks: list[str]) -> CallResult:
    """One command's outcome, from its results in a loop of polls or from loose text."""
    parts: list[CallResult] = []
    for block in blocks:
        if results := _results_in(block):
            parts += results
        elif code := _EXIT_NOTE.fullmatch(block):
            parts.append(ended("", int(code[1])))
        elif session := _SESSION_NOTE.search(block, max(0, len(block) - 60)):
            parts.append(CallResult("running", block[: session.start()], process=session[1]))
        else:
            parts.append(ended(block if block.endswith("\n") or not block else block + "\n", None))
    last = next((part for part in reversed(parts) if part.status != "unknown"), CallResult("unknown"))
    lost = next((part.lost for part in parts if part.lost), None)
    return replace(last, output="".join(part.output or "" for part in parts) if parts else None, lost=lost)


def _results_in(block: str) -> list[CallResult]:
    whole = ended(block, None)
    body = (whole.output or "").lstrip()
    if whole.lost and '\n{"chunk_id":' in body:  # Cutting the output also joins its blocks into one.
        return [result for line in body.split("\n") for result in _results_in(line)]
    if not body.startswith(("{", "[")):
        return []
    if results := _results_within(parse_json(body), depth=3):
        return [replace(result, lost=whole.lost or result.lost) for result in results]
    if cut := _CUT_RESULT.match(body):
        output = _ESCAPE.sub(lambda escape: _ESCAPED[escape[0]], body[cut.end() :].removesuffix('"}'))
        return [replace(_result({cut[1]: int(cut[2]), "output": output}), lost="middle")]
    return []


def _results_within(value: Any, depth: int) -> list[CallResult]:
    if isinstance(value, dict) and not _RESULT_KEYS.isdisjoint(value):
        # A command's own JSON can have a key of the same name.
        if isinstance(value.get("output"), str) or value.keys() <= _RESULT_KEYS:
            return [_result(value)]
        return []
    inner = value.values() if isinstance(value, dict) else sequence(value)
    return [result for item in inner for result in _results_within(item, depth - 1)] if depth else []


def _result(fields: dict[str, Any]) -> CallResult:
    outcome = ended(text(fields.get("output")), integer(fields.get("exit_code")))
    if outcome.status == "unknown" and (session := integer(fields.get("session_id"))) is not None:
        outcome = replace(outcome, status="running", process=str(session))
    return outcome if "output" in fields else replace(outcome, output=None)
