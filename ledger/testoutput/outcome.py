"""How a command's tests ended, from its exit status and its output. Checks and the audit both ask here."""

import re
import signal
from typing import Literal

from .report import RunnerReport
from .terminal import without_escapes

TestEnding = Literal[
    "failed",  # Its report says so, or it exited with an error and gave no report.
    "not_started",
    "stopped",  # By a signal or a time limit.
    "no_tests",
    "passed",  # Its report says so, and it exited 0.
    "passed_then_error",  # Its report says that they passed, but it exited with an error.
    "passed_status_hidden",
    "unfinished",  # It exited 0 in the middle of its report.
    "exit_zero",  # With no report.
    "nothing_shown",  # Neither a report nor a status.
]

_NOT_EXECUTABLE, _NOT_FOUND, _TIMED_OUT = 126, 127, 124
_SIGNALS = (signal.SIGINT, signal.SIGTERM, 1, 9)  # With SIGHUP and SIGKILL, which not every platform names.
_NO_SUCH_PROGRAM = re.compile(r"\A\S*python[\w.]*: No module named [\w.]+\s*\Z| Error 127\s*\Z")
_RUNNER_DID_NOT_START = re.compile(
    r"command not found|: not found|No module named '?(?:pytest|tox|nose\w*|coverage)\b|Missing script|No rule to make"
    r"|No such file or directory|[Oo]peration not permitted|ENOENT|EPERM|Failed to spawn|unrecognized arguments"
    r"|no such (?:sub)?command|(?:[Ss]cript|[Cc]ommand|[Tt]ask) \S{0,60} ?not found|no task \S+ found"
)


def ending_of(status: int | None, report: RunnerReport | None, output: str, *, is_runner: bool) -> TestEnding:
    """`status` is the command's own, or None where the shell hid it. It is negative for a signal."""
    shown = report.outcome if report else None
    if shown == "failed":
        return "failed"
    if was_stopped(status):
        return "stopped"
    if status != 0 and shown is None and _did_not_start(status, output, is_runner):
        return "not_started"
    if shown == "empty":
        return "no_tests"
    if shown == "passed":
        return "passed_status_hidden" if status is None else "passed_then_error" if status else "passed"
    if status == 0:
        return "unfinished" if report else "exit_zero"
    return "nothing_shown" if status is None else "failed"


def was_stopped(status: int | None) -> bool:
    return status is not None and (status == _TIMED_OUT or -status in _SIGNALS or status - 128 in _SIGNALS)


def _did_not_start(status: int | None, output: str, is_runner: bool) -> bool:
    end = without_escapes(output[-4000:])
    if status in (_NOT_EXECUTABLE, _NOT_FOUND) or _NO_SUCH_PROGRAM.search(end):
        return True
    return is_runner and _RUNNER_DID_NOT_START.search(end) is not None
