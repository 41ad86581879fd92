"""How the results of Codex's commands, polls and patches read, also where a code-mode script printed them."""

import re
from typing import Any

from msgspec.structs import replace

from ...base.text import parse_json
from ...core.events import Lost, Status
from ...transcripts.calls import CallResult, exited
from ...transcripts.values import integer, mapping, sequence, text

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
    if result.startswith('{"') and "metadata" in (fields := mapping(parse_json(result))):
        return ended(text(fields.get("output")), integer(mapping(fields["metadata"]).get("exit_code")))
    # The echo of the command can span lines, and hold anything.
    start = result.find("\nChunk ID: ") + 1 if result.startswith("Command: ") else 0
    if header := _HEADER.match(result, start):
        output = result[header.end() :]
        if session := _SESSION.search(header[0]):
            return replace(ended(output, None), status="running", process=session[1])
        code = _EXIT_CODE.search(header[0])
        return ended(output, int(code[1]) if code else None)
    outcome = ended(result, None)
    if sandboxed := _SANDBOX_FAILURE.match(outcome.output or ""):
        return replace(outcome, status="error", output=(outcome.output or "")[sandboxed.end() :])
    return replace(outcome, status=status_in(result) or "unknown")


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
    return "error" if _FAILED.match(message) else None


def ended(output: str, exit_code: int | None) -> CallResult:
    notice = _CUT_NOTICE.match(output)
    skipped = notice.end() if notice else 0
    is_cut = skipped or ((" truncated" in output or " omitted" in output) and _CUT.search(output))
    lost: Lost = "middle" if is_cut else None
    if exit_code == -1:  # Codex killed it.
        return CallResult("interrupted", output[skipped:], None, lost)
    if exit_code == 124 and output.startswith("command timed out"):
        return CallResult("interrupted", output, exit_code, lost)
    return exited(exit_code, output[skipped:], lost)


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
    is_label = [0 < len(block) < 200 and "\n" not in block.strip() for block in blocks]
    return any(all(is_label[at::size]) for at in range(size))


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
        return [_result(value)] if isinstance(value.get("output"), str) or value.keys() <= _RESULT_KEYS else []
    inner = value.values() if isinstance(value, dict) else sequence(value)
    return [result for item in inner for result in _results_within(item, depth - 1)] if depth else []


def _result(fields: dict[str, Any]) -> CallResult:
    outcome = ended(text(fields.get("output")), integer(fields.get("exit_code")))
    if outcome.status == "unknown" and (session := integer(fields.get("session_id"))) is not None:
        outcome = replace(outcome, status="running", process=str(session))
    return outcome if "output" in fields else replace(outcome, output=None)
