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
    """None if the call did not fail, or its output names no error, as that of a `grep` with no match does not."""
    output, is_command = call.output or "", call.action.effect == "shell"
    has_failed = call.status == "error"
    # A pipe or a terminal can hide the exit code of a program that crashed.
    if not (has_failed or (is_command and call.status != "denied" and _TRACEBACK in output)):
        return None
    if len(output) > 2 * _READ_AT_EACH_END:
        output = f"{output[:_READ_AT_EACH_END]}\n{output[-_READ_AT_EACH_END:]}"
    text = _TASK_PREFIX.sub("", _MARKUP.sub("", uncoloured(output).replace("\r", ""))).strip()
    line = _cause_in(text, is_command) if has_failed else _exception_in(text.partition(f"{_TRACEBACK}\n  File")[2])
    return one_line(line, _LONGEST_LINE) if line else None


def _exception_in(text: str) -> str | None:
    return next(reversed(_EXCEPTION.findall(text)), None)


def _cause_in(text: str, is_command: bool) -> str | None:
    lines = [line for line in text.splitlines() if any(map(str.isalpha, line))]
    if not is_command and _TRACEBACK not in text:  # A tool begins with its message, perhaps after a heading.
        return " ".join(lines[: 2 if lines and lines[0].endswith(":") else 1])
    causes = (found[0] for pattern in _CAUSES if (found := pattern.search(text)))
    short = lines[-1] if 0 < len(lines) <= _MOST_LINES_OF_A_MESSAGE else None
    return _exception_in(text) or next(causes, short)
