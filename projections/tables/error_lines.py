"""The one line of a call's output that says what went wrong."""

import re

from ..render.document import one_line, uncoloured
from ..timeline import Call

_LONGEST_LINE = 200
_READ_AT_EACH_END = 20_000
_TRACEBACK = "Traceback (most recent call last):"
_MARKUP = re.compile(r"</?(?:tool_use_)?error>")
_TASK_PREFIX = re.compile(r"^\[[\w:-]{1,30}\] ", re.MULTILINE)  # As task runners put before each line.
# The last exception is the one that ended the program. pytest writes `E` before it.
_EXCEPTION = re.compile(
    r"^(?:E +|Uncaught )?((?:\w+\.)*[A-Z]\w+(?:Error|Exception|Exit|Exist|Configured|NotFound)(?: \[\w+\])?(?::.*)?)$",
    re.MULTILINE,
)
# The first of these is the cause of any others. The more telling patterns come first.
_CAUSES = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^(?:panic|fatal(?: error)?|error(?:\[\w+\])?|Error|ERROR|CONFLICT \([\w/]+\)):\s+\S.*",
        r"^\S{1,300}(?::\d+:\d+|\(\d+,\d+\)): (?!warning|note)\S.*",
        r"(?i)^.{0,300}(?:command not found|no such file|permission denied|not permitted|timed out|refused\b).*",
        r"^ *(?:--- FAIL: |FAILED |FAIL: |not ok |✕ |● )\S.*",
        r"(?i)^.{0,300}\b(?<!\b0 )(?:error|fail|failed|failure|invalid|cannot|unable to|not allowed|not found)\b.*",
    )
]
_MOST_LINES_OF_A_MESSAGE = 3


def error_line(call: Call) -> str | None:
    """None if the call did not fail, or if its output names no error, as with a `grep` that finds no match."""
    output = call.output or ""
    is_command = call.action.effect == "shell"
    if call.status == "error":
        line = _cause_in(_cleaned(output), is_command)
    elif is_command and call.status != "denied" and _TRACEBACK in output:
        # A pipe or a terminal can hide the exit code of a program that crashed.
        _, _, traceback = _cleaned(output).partition(f"{_TRACEBACK}\n  File")
        line = _exception_in(traceback)
    else:
        return None
    if not line:
        return None
    return one_line(line, _LONGEST_LINE)


def _cleaned(output: str) -> str:
    if len(output) > 2 * _READ_AT_EACH_END:
        output = f"{output[:_READ_AT_EACH_END]}\n{output[-_READ_AT_EACH_END:]}"
    text = uncoloured(output).replace("\r", "")
    text = _MARKUP.sub("", text)
    return _TASK_PREFIX.sub("", text).strip()


def _exception_in(text: str) -> str | None:
    return next(reversed(_EXCEPTION.findall(text)), None)


def _cause_in(text: str, is_command: bool) -> str | None:
    lines = [line for line in text.splitlines() if any(map(str.isalpha, line))]
    if not lines:
        return None
    if not is_command and _TRACEBACK not in text:  # A tool begins with its message, perhaps after a heading.
        if lines[0].endswith(":"):
            return " ".join(lines[:2])
        return lines[0]
    if exception := _exception_in(text):
        return exception
    for pattern in _CAUSES:
        if found := pattern.search(text):
            return found[0]
    if len(lines) <= _MOST_LINES_OF_A_MESSAGE:
        return lines[-1]
    return None
