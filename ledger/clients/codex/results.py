"""How the results of Codex's commands, polls and patches read."""

from __future__ import annotations

import re

from msgspec.structs import replace

from ...base.text import parse_json
from ...core.events import Lost, Status
from ...transcripts.calls import CallResult
from ...transcripts.values import integer, mapping, text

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
    if exit_code is None:
        return CallResult("unknown", output[skipped:], lost=lost)
    return CallResult("error" if exit_code else "ok", output[skipped:], exit_code, lost)
