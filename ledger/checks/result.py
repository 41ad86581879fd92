"""Which result an execution supports."""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Sequence

from msgspec import Struct

from ..base.phrases import listed
from ..base.process import Command, Execution
from ..core.contract.model import Check
from ..core.events import Result
from ..testoutput import Invocation, Report, read_output, read_runs
from ..testoutput.terminal import without_escapes
from .scripts import SHELLS, missing_program, runners_in

_SPEAK_LAST = ("pytest", "unittest")  # They print one summary, at the very end.
_KILLED = {signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
_MISSING_MODULE = re.compile(r"\A\S*python[\w.]*: No module named ([\w.]+)\s*\Z")


class Reading(Struct, frozen=True):
    result: Result
    actual: str
    report: Report | None = None


def read_result(
    check: Check, command: Command, execution: Execution, junit: Report | str | None, disturbed: Sequence[str]
) -> Reading:
    """`junit` is the check's report, or why there is none. `disturbed` are the artifacts that changed meanwhile."""
    if execution.ending == "not_started" and "=" in command[0]:
        return Reading("unknown", f"could not start {command[0]}; to set a variable, put `env` before it")
    if execution.ending == "not_started":
        return Reading("unknown", f"could not start {execution.output}; install it or correct the command")
    if execution.ending == "interrupted":
        return Reading("unknown", "interrupted; run it again")
    if execution.ending == "timed_out":
        return Reading("unknown", f"timed out after {check.timeout_s or 0:g} s; allow it longer, or find what hangs")
    runners, masked = runners_in(command)
    runner = runners[0].runner if len(runners) == 1 and runners[0].direct else None
    shown = read_output(execution.output, runner)
    if shown and shown.outcome == "failed" and runner in _SPEAK_LAST and not masked and execution.exit_code == 0:
        own = [each for each in read_runs(execution.output, runner) if each.runner == runner]
        shown = own[-1] if own else shown  # A test may show the output of another runner that it started.
    report = junit if isinstance(junit, Report) and not (shown and shown.outcome == "failed") else shown
    reading = _by_exit_code(execution, report) or _by_report(runners, masked, report, junit)
    if reading.result == "pass":
        reading = _never_ran(command, execution, runner) or _by_expectation(check, execution, report) or reading
    if disturbed:
        remedy = "if the check writes there, list that under `outputs` or in .gitignore; otherwise run it again"
        return Reading("unknown", f"{listed(disturbed)} changed while it ran ({reading.actual}); {remedy}", report)
    return reading


def counted(report: Report) -> str:
    parts = [(report.failed, "failed"), (report.passed, "passed"), (report.skipped, "skipped")]
    return ", ".join(f"{number:,} {word}" for number, word in parts if number) or f"{report.runner} {report.outcome}"


def _by_exit_code(execution: Execution, report: Report | None) -> Reading | None:
    code = execution.exit_code or 0
    if report and report.outcome == "failed":
        return Reading("fail", counted(report) + ("" if code else ", behind exit 0"), report)
    if code == 0:
        return None
    last_line = without_escapes(execution.output[-2000:]).strip().rpartition("\n")[2][:200]
    if code in (126, 127) or _MISSING_MODULE.match(execution.output[:2000]) or last_line.endswith(" Error 127"):
        return Reading("unknown", f"a program is missing ({last_line or f'exit {code}'}); install it", report)
    if -code in _KILLED or code - 128 in _KILLED:
        name = signal.Signals(-code if code < 0 else code - 128).name
        return Reading("unknown", f"ended by {name} before it finished; run it again", report)
    if report and report.outcome == "empty":
        return Reading("not_measured", "no test ran; check what it selects", report)
    return Reading("fail", f"exit {code}" + (f", after {counted(report)}" if report and report.passed else ""), report)


def _by_report(runners: list[Invocation], masked: bool, report: Report | None, junit: Report | str | None) -> Reading:
    if isinstance(junit, str):
        return Reading("unknown", junit, report)
    if runners and not any(runner.runs_tests for runner in runners) and (report is None or len(runners) == 1):
        return Reading("not_measured", "this command runs no test")
    if report is None:
        if runners and masked:
            return Reading("unknown", "the shell hides the runner's exit code, and no summary shows; run it bare")
        return Reading("pass", "exit 0")
    if report.outcome == "empty":
        skipped = f"no test ran to a result ({report.skipped:,} skipped)" if report.skipped else "no test ran"
        return Reading("not_measured", f"{skipped}; check what it selects", report)
    if report.outcome == "unfinished" or (masked and runners and not report.complete):
        return Reading("unknown", f"{report.runner} began, but its result does not show; run it bare", report)
    return Reading("pass", counted(report), report)


def _never_ran(command: Command, execution: Execution, runner: str | None) -> Reading | None:
    """Exit 0, from a command whose work did not happen."""
    if program := missing_program(command, execution.output):
        return Reading("unknown", f"a program is missing ({program}), behind exit 0; install it")
    is_silent = not execution.output.strip(".s \n") and "no:terminal" not in " ".join(command)
    if runner == "pytest" and is_silent and not isinstance(command, str) and os.path.basename(command[0]) not in SHELLS:
        return Reading("unknown", "pytest ended before it reported; look for a test that exits the process")
    return None


def _by_expectation(check: Check, execution: Execution, report: Report | None) -> Reading | None:
    if check.min_tests:
        if report is None or report.passed is None:
            return Reading("unknown", "no count of tests shows for min_tests; have it write a `junit` report", report)
        if report.passed < check.min_tests:
            return Reading("fail", f"{counted(report)}, fewer than the {check.min_tests:,} required", report)
    if check.expect is None:
        return None
    output = without_escapes(execution.output).replace("\r\n", "\n")
    if _shows(output, check.expect):
        return Reading("pass", counted(report) if report else f"shows {check.expect!r}", report)
    if execution.cut:
        return Reading("unknown", f"{check.expect!r} is not in the part of the output that was kept; print less")
    got = output[-2000:].strip().rpartition("\n")[2][:200]
    return Reading("fail", f"expected {check.expect!r}, got {repr(got) if got else 'no output'}", report)


def _shows(output: str, expected: str) -> bool:
    """As whole words and whole numbers: `5` is not in `15`, `-5` or `5.5`."""
    expected = expected.strip()
    before = r"(?<![\w-])(?<!\d[.,])" if expected[:1].isdigit() else r"(?<!\w)" if expected[:1].isalnum() else ""
    after = r"(?!\w|[.,]\d)" if expected[-1:].isdigit() else r"(?!\w)" if expected[-1:].isalnum() else ""
    return re.search(before + re.escape(expected) + after, output) is not None if expected else not output.strip()
