"""How the results of Codex's commands, polls and patches read, also where a code-mode script printed them."""

import re
from typing import Any

from msgspec.structs import replace

from ...base.text import parse_json
from ...core.events import Lost, Status
from ...transcripts.calls import CallResult, exited
from ...transcripts.values import first_item, integer, mapping, sequence, text

_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Original token count|Total output lines):? .*\n|Process .*\n)+Output:\n?"
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.M)
_SESSION = re.compile(r"^Process running with session ID (\w+)$", re.M)
_CUT_NOTICE = re.compile(r"(?:Warning: truncated output.*\n)?(?:Total output lines: \d+\n\n?)?")
_CUT = re.compile(
    r"…\d+ (?:tokens|chars|bytes) truncated…|\.\.\. (?:omitted \d+ of|\d+ bytes omitted|command output truncated)"
)
_NEVER_STARTED = re.compile(
    r"(?:Command|Tool call) blocked by|(?:exec command|patch) rejected|rejected by user|approval (?:request|policy)"
    r"|failed to parse function arguments|unsupported (?:custom tool )?call|execution error: Io"
    r"|\w+ failed(?: for `.*?`)?: (?:CreateProcess|Rejected)",
    re.S,
)
_SANDBOX_FAILURE = re.compile(r"failed in sandbox[^:\n]*: ?")
_PATCH_FAILED = re.compile(r"\s*(?:error|failed|invalid)\b", re.I)
_ABORTED = re.compile(r"(?:Wall time: .*\n)?aborted")
_FAILED = re.compile(r"(?:apply_patch verification|\w+) failed|execution error|invalid patch")

_RESULT_KEYS = frozenset({"chunk_id", "exit_code", "session_id", "wall_time_seconds"})
# A result whose JSON was cut in the middle, and no longer parses.
_CUT_RESULT = re.compile(r'\{"chunk_id":[^{}]{0,200}?"(exit_code|session_id)":(-?\d{1,10})[^{}]{0,200}?"output":"')
_ESCAPE = re.compile(r'\\(?:u001b|["\\nrt])')
_ESCAPED = {"\\u001b": "\x1b", '\\"': '"', "\\\\": "\\", "\\n": "\n", "\\r": "\r", "\\t": "\t"}
_EXIT_NOTE = re.compile(r"\W*exit(?:[_ ]?code)?\W{1,3}?(-?\d{1,3})\W*", re.I)
_SESSION_NOTE = re.compile(r"^\W*session(?:[_ ]?id)?\W{1,3}(\d{1,10})\W*\Z", re.I | re.M)


def outcome_of(result: str) -> CallResult:
    """Read the result of a command, a poll or a patch, in any of the forms that Codex has used."""
    if result.startswith('{"'):
        fields = mapping(parse_json(result))
        if "metadata" in fields:
            return ended(text(fields.get("output")), integer(mapping(fields["metadata"]).get("exit_code")))
    header_start = 0
    if result.startswith("Command: "):  # The echo of the command can span lines, and hold anything.
        header_start = result.find("\nChunk ID: ") + 1
    if header := _HEADER.match(result, header_start):
        return _outcome_by_header(header[0], result[header.end() :])
    outcome = ended(result, None)
    output = outcome.output or ""
    if sandboxed := _SANDBOX_FAILURE.match(output):
        return replace(outcome, status="error", output=output[sandboxed.end() :])
    return replace(outcome, status=status_in(result) or "unknown")


def _outcome_by_header(header: str, output: str) -> CallResult:
    if session := _SESSION.search(header):
        return replace(ended(output, None), status="running", process=session[1])
    if code := _EXIT_CODE.search(header):
        return ended(output, int(code[1]))
    return ended(output, None)


def patch_outcome_of(result: str) -> CallResult:
    """A patch that is wrongly taken to have failed would hide an edit, so words that are not known stay `unknown`."""
    outcome = outcome_of(result)
    words = outcome.output or ""
    if outcome.status == "unknown" and words.startswith("Success"):
        return replace(outcome, status="ok")
    if outcome.status == "unknown" and _PATCH_FAILED.match(words):
        return replace(outcome, status="error")
    return outcome


def status_in(message: str) -> Status | None:
    """The status of a call that Codex answered with a message of its own, if this is one."""
    if _NEVER_STARTED.match(message):
        return "denied"
    if _ABORTED.match(message):
        return "interrupted"
    if _FAILED.match(message):
        return "error"
    return None


def ended(output: str, exit_code: int | None) -> CallResult:
    notice = _CUT_NOTICE.match(output)
    skipped = notice.end() if notice else 0
    lost: Lost = None
    if skipped or _has_cut_mark(output):
        lost = "middle"
    if exit_code == -1:  # Codex killed it.
        return CallResult("interrupted", output[skipped:], None, lost)
    if exit_code == 124 and output.startswith("command timed out"):
        return CallResult("interrupted", output, exit_code, lost)
    return exited(exit_code, output[skipped:], lost)


def _has_cut_mark(output: str) -> bool:
    may_have_one = " truncated" in output or " omitted" in output  # Much quicker than the pattern.
    return may_have_one and bool(_CUT.search(output))


def outcomes_in(blocks: list[str], commands: int) -> list[CallResult]:
    """One outcome a command, in the script's order. Where the text cannot be divided, no exit code is claimed."""
    if not commands:
        return []
    results = _results_in_each(blocks)
    if len(results) == commands and all(result.output is not None for result in results):
        return results
    size, left_over = divmod(len(blocks), commands)
    if not left_over and (commands == 1 or size == 1 or _is_regular(blocks, size)):
        return [_outcome_of_blocks(blocks[index * size : (index + 1) * size]) for index in range(commands)]
    without_output = [CallResult("unknown")] * (commands - 1)
    return [*without_output, CallResult("unknown", "\n".join(blocks) or None, lost="middle")]


def _is_regular(blocks: list[str], size: int) -> bool:
    """Whether each group has a one-line label or status in the same place, as a loop over results prints."""
    is_label = [0 < len(block) < 200 and "\n" not in block.strip() for block in blocks]
    return any(all(is_label[offset::size]) for offset in range(size))


def _outcome_of_blocks(blocks: list[str]) -> CallResult:
    """One command's outcome, from its results in a loop of polls or from loose text."""
    parts: list[CallResult] = []
    for block in blocks:
        parts += _results_in(block) or [_outcome_of_loose_text(block)]
    if not parts:
        return CallResult("unknown")
    last_known = first_item(part for part in reversed(parts) if part.status != "unknown")
    output = "".join(part.output or "" for part in parts)
    lost = first_item(part.lost for part in parts if part.lost)
    return replace(last_known or CallResult("unknown"), output=output, lost=lost)


def _outcome_of_loose_text(block: str) -> CallResult:
    if code := _EXIT_NOTE.fullmatch(block):
        return ended("", int(code[1]))
    if session := _SESSION_NOTE.search(block, max(0, len(block) - 60)):
        return CallResult("running", block[: session.start()], process=session[1])
    if block and not block.endswith("\n"):
        block += "\n"
    return ended(block, None)


def _results_in_each(blocks: list[str]) -> list[CallResult]:
    results = []
    for block in blocks:
        results += _results_in(block)
    return results


def _results_in(block: str) -> list[CallResult]:
    """The results that a script printed as JSON."""
    whole = ended(block, None)
    body = (whole.output or "").lstrip()
    if whole.lost and '\n{"chunk_id":' in body:  # Cutting the output also joins its blocks into one.
        return _results_in_each(body.split("\n"))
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
        if isinstance(value.get("output"), str) or value.keys() <= _RESULT_KEYS:
            return [_result(value)]
        return []  # A command's own JSON can have a key of the same name.
    if not depth:
        return []
    children = value.values() if isinstance(value, dict) else sequence(value)
    results = []
    for child in children:
        results += _results_within(child, depth - 1)
    return results


def _result(fields: dict[str, Any]) -> CallResult:
    outcome = ended(text(fields.get("output")), integer(fields.get("exit_code")))
    session = integer(fields.get("session_id"))
    if outcome.status == "unknown" and session is not None:
        outcome = replace(outcome, status="running", process=str(session))
    if "output" not in fields:
        outcome = replace(outcome, output=None)
    return outcome
