"""How a call ended, read from its result's text where the format has no field for that."""

import re

from msgspec.structs import replace

from ...core.events import Effect, Lost
from ...transcripts.calls import CallResult, exited
from ...transcripts.values import as_text, first_present, integer, mapping, text, unpacked

_ERROR = re.compile(r"\s*(?:Error\b|ERROR:|<tool_use_error>)")
_EDIT_REFUSED = re.compile(
    r"\s*\[?(?:Error\b|ERROR:|<tool_use_error>|No replacement was performed|Invalid `|Ran into |Parameter `"
    r"|The path \S+ (?:does not exist|is not an absolute|is a directory)|File already exists|No edit history"
    r"|Your proposed edit has introduced|Your edit was not applied|No exact match found|No file open|Usage: )"
)
_NOT_RUN = re.compile(
    r"\s*(?:Your bash command contained syntax errors|Operation '[^\n]{0,300}' is not supported by this environment"
    r"|The user doesn't want to|\[?Your command \"[^\n]{0,2000} is NOT executed"
    r"|ERROR: Cannot execute multiple commands)"
)
_TIMED_OUT = re.compile(
    r"^(?:EXECUTION TIMED OUT|\[?Command timed out|timed out: bash has not returned|The last command <command>"
    r"|Command: [^\n]{0,2000} timed out)|was cancelled because it took more than \d|</command> timed out and has been",
    re.M,
)
_LEADING_CODE = re.compile(
    r"(?:(?:Chunk ID|Wall time): .*\n){0,2}(?:Error: )?"
    r"(?:[Ee]xit(?:[ _][Cc]ode| status)?[:=]? ?|Process exited with code |[Rr]eturn ?code[:=]? ?)(-?\d{1,4}) *(?:\n|$)"
)
_RETURN_CODE = re.compile(r"(?:<exception>.*?</exception>\s*)?<returncode>(-?\d{1,4})</returncode>\s*", re.S)
_FOOTER = re.compile(
    r"\[(?:(?:Command finished|The command completed) with exit code (?P<code>-?\d{1,4})\.?(?: CTRL.*)?"
    r"|(?:Jupyter c|C)urrent working directory: (?P<cwd>.+)|(?:Jupyter )?Python interpreter: .*"
    r"|(?P<waiting>The command (?:has no new output|timed out) after .*))\]"
)
_CUT = re.compile(
    r"(<response clipped>)|Observation truncated due to length|\[\.\.\. output limited to|OUTPUT TRUNCATED"
)
_CODE_KEYS = ("exit_code", "exitCode", "returncode", "return_code")


def outcome_of(effect: Effect, content: object, failed: bool | None = None, exit_code: int | None = None) -> CallResult:
    """`failed` and `exit_code` are what the format itself says, and outrank the text."""
    output = as_text(content)
    if effect in ("shell", "poll"):
        return _shell_outcome(output, failed, exit_code)
    # An editor can refuse an edit in words alone, so its text is read even if the format reports no error.
    if failed is None or effect == "edit":
        failed = failed or _reads_as_failure(effect, output)
    return CallResult("error" if failed else "ok", output)


def _reads_as_failure(effect: Effect, output: str) -> bool:
    pattern = _EDIT_REFUSED if effect in ("edit", "read") else _ERROR
    return bool(pattern.match(output)) or _is_failure_as_json(output)


def _is_failure_as_json(output: str) -> bool:
    if not output.startswith("{"):
        return False
    if 'rror"' not in output and '"success"' not in output:
        return False  # Saves parsing most results.
    fields = mapping(unpacked(output))
    if isinstance(fields.get("success"), bool):
        return not fields["success"]
    is_only_an_error = len(fields) <= 3 and bool(fields.get("error"))
    return is_only_an_error or fields.get("isError") is True or fields.get("is_error") is True


def _shell_outcome(output: str, failed: bool | None, exit_code: int | None) -> CallResult:
    if _NOT_RUN.match(output):
        return CallResult("denied", output)
    shown = _from_fields(output) or _from_tags(output) or _from_lines(output)
    contradicts_the_format = failed and shown.exit_code == 0
    if exit_code is None and not contradicts_the_format:
        exit_code = shown.exit_code
    output = shown.output or ""
    lost = _lost_part(output) or shown.lost
    if shown.status == "running":
        return CallResult("running", output, lost=lost)
    if exit_code is not None:
        return replace(exited(exit_code, output, lost), cwd=shown.cwd)
    if _TIMED_OUT.search(output[:3000] + "\n" + output[-1000:]):
        return CallResult("interrupted", output, lost=lost)
    if failed or shown.status == "error":
        return CallResult("error", output, lost=lost, cwd=shown.cwd)
    # A tool that returned without an error has not said that its command succeeded.
    return CallResult("unknown", output, lost=lost, cwd=shown.cwd)


def _lost_part(output: str) -> Lost:
    cut = _CUT.search(output)
    if not cut:
        return None
    return "end" if cut[1] else "middle"


def _from_fields(output: str) -> CallResult | None:
    if not output.startswith("{"):
        return None
    fields = mapping(unpacked(output))
    streams = [text(fields[key]) for key in ("output", "stdout", "stderr") if key in fields]
    if not streams:
        return None
    code = integer(first_present({**mapping(fields.get("metadata")), **fields}, *_CODE_KEYS))
    failed = fields.get("status") == "error" or fields.get("success") is False
    joined = "\n".join(filter(None, [*streams, text(fields.get("error"))]))
    return CallResult("error" if failed else "unknown", joined, code)


def _from_tags(output: str) -> CallResult | None:
    header = _RETURN_CODE.match(output)
    if not header:
        return None
    return replace(tagged_output(output[header.end() :]), exit_code=int(header[1]))


def tagged_output(body: str) -> CallResult:
    """The text in `<output>`, or in `<output_head>` and `<output_tail>` where it was too long."""
    if not body.startswith("<output>") and "<output_head>" in body:
        head, _, rest = body.partition("<output_head>")[2].partition("</output_head>")
        tail = rest.partition("<output_tail>")[2].rpartition("</output_tail>")[0]
        return CallResult("unknown", f"{head.strip()}\n...\n{tail.strip()}\n", lost="middle")
    _, opened, rest = body.partition("<output>")
    if not opened:
        return CallResult("unknown", body)
    output = rest.rpartition("</output>")[0] or rest
    return CallResult("unknown", output.removeprefix("\n"))


def _from_lines(output: str) -> CallResult:
    if header := _LEADING_CODE.match(output):
        return CallResult("unknown", output[header.end() :], int(header[1]))
    found: dict[str, str] = {}
    while output.endswith("]"):
        rest, _, line = output.rpartition("\n")
        footer = _FOOTER.fullmatch(line)
        if footer is None:
            break
        for key, value in footer.groupdict().items():
            if value:
                found.setdefault(key, value)
        output = rest
    code = integer(found.get("code"))
    if "waiting" in found or code == -1:
        return CallResult("running", output)
    return CallResult("unknown", output, code, cwd=found.get("cwd"))
