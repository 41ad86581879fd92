"""Which result an execution supports."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..base.phrases import count, listed
from ..base.process import Command, Execution, signal_name
from ..core.contract.model import Check
from ..core.events import ErrorSeen, Result, Tally
from ..shell.exits import FILTERS, Failure, ShellCommand
from ..shell.syntax import UNKNOWN
from ..shell.wrappers import xargs_command
from ..testoutput import Invocation, RunnerReport, read_output, read_runs, runner_of
from ..testoutput.idle import is_replay, ran_nothing
from ..testoutput.outcome import TestEnding, ending_of
from ..testoutput.terminal import without_escapes
from . import leftovers
from .running import CommandRun, run_check
from .unrun_file import unrun_test_file

_SPEAK_LAST = ("pytest", "unittest")  # They print one summary, at the very end.
_BROKEN_PIPE = 141
_EXECS = ("-exec", "-execdir")
_SHOW_IT = "run it without pipes or `|| true`"


class Conclusion(Struct, frozen=True):
    result: Result
    actual: str
    report: RunnerReport | None = None
    tests: dict[str, str] = {}  # Each test's result, from the output, the report and the probes.
    errors: dict[str, ErrorSeen] = {}  # Of the failed tests, where a probe saw them.
    deselected: int = 0
    seconds: dict[str, float] = {}  # How long each test took, where that is shown.
    retried: tuple[str, ...] = ()
    modules: frozenset[str] = frozenset()  # The Python files that it imported.

    @property
    def tally(self) -> Tally | None:
        report = self.report
        if report is None:
            return None
        return Tally(
            runner=report.runner,
            passed=report.passed,
            failed=report.failed,
            skipped=report.skipped,
            deselected=max(report.deselected or 0, self.deselected) or None,
            flaky=max(len(self.retried), report.flaky) or None,
        )


def read_result(
    check: Check, ran: CommandRun, junit: RunnerReport | str | None, disturbed: Sequence[str]
) -> Conclusion:
    """`junit` is the check's report, or why there is none. `disturbed` are the artifacts that changed meanwhile."""
    reading = _read_outcome(check, ran, junit, disturbed)
    probed, report = ran.probed, reading.report
    tests: dict[str, str] = dict(probed.tests)
    # A JUnit report spells the same tests in another way, so it names them only where no probe did.
    if report and not (probed.tests and report.runner == "junit"):
        tests = {**report.tests, **probed.tests}
    reading = replace(
        reading,
        tests=tests,
        errors=probed.errors,
        deselected=probed.deselected,
        seconds=probed.seconds or (report.seconds if report else {}),
        retried=tuple(sorted(probed.retried)) or (report.retried if report else ()),
        modules=frozenset(probed.loaded.modules),
    )
    return _saying_what_was_retried(reading)


def _saying_what_was_retried(reading: Conclusion) -> Conclusion:
    flaky = reading.tally.flaky if reading.tally else None
    if not flaky:
        return reading
    which = listed(reading.retried) or count(flaky, "test")
    return replace(reading, actual=f"{reading.actual}; flaky: {which} passed only on a retry")


def _read_outcome(
    check: Check, ran: CommandRun, junit: RunnerReport | str | None, disturbed: Sequence[str]
) -> Conclusion:
    execution, parts = ran.execution, ran.parts or []
    if execution.ending == "not_started" and parts and "=" in parts[0].argv[0]:
        return Conclusion("unknown", f"could not start {parts[0].argv[0]}; to set a variable, put `env` before it")
    if execution.ending == "not_started":
        return Conclusion("unknown", f"could not start {execution.output}; install it or correct the command")
    if execution.ending == "interrupted":
        return Conclusion("unknown", "interrupted; run it again")
    if execution.ending == "timed_out":
        return Conclusion("unknown", f"timed out after {check.timeout_s or 0:g} s; allow it longer, or find what hangs")
    runners = {index: runner for index, part in enumerate(parts) if (runner := runner_of(part.argv))}
    shown = _shown(ran, runners)
    report = junit if isinstance(junit, RunnerReport) and not (shown and shown.outcome == "failed") else shown
    reading = _by_ending(execution, report, bool(runners))
    if execution.exit_code == 0 and reading.result != "fail":
        hidden = _hidden_failure(check, ran, runners, report)
        reading = hidden or _without_evidence(ran, runners, report, junit) or reading
    if reading.result == "pass":
        reading = _by_expectation(check, execution, report) or reading
    if disturbed:
        remedy = "if the check writes there, list that under `outputs` or in .gitignore; otherwise run it again"
        return Conclusion("unknown", f"{listed(disturbed)} changed while it ran ({reading.actual}); {remedy}", report)
    return reading


def read_unrecorded(
    check: Check, command: Command, cwd: str, environment: dict[str, str], cancelled: Callable[[], bool] | None = None
) -> tuple[Execution, Conclusion]:
    """Runs a check for a result that is not recorded as the check's, so no file is watched."""
    old_reports = leftovers.report_marks(check.junit, cwd)
    ran = run_check(check, command, cwd, environment=environment | {"PWD": cwd}, poll=cancelled)
    if ran.execution.ending == "interrupted":
        raise KeyboardInterrupt
    return ran.execution, read_result(check, ran, leftovers.fresh_report(check.junit, cwd, old_reports), ())


def _counted(report: RunnerReport) -> str:
    return report.counts or f"{report.runner} {report.outcome}"


def _shown(ran: CommandRun, runners: dict[int, Invocation]) -> RunnerReport | None:
    """The report in the output. One that passes and may have come from a saved file counts for nothing."""
    output = ran.execution.output
    index, runner = 0, None
    if len(runners) == 1:
        ((index, only),) = runners.items()
        runner = only.runner if only.direct else None
    shown = read_output(output, runner, with_tests=True)
    if shown is None:
        return None
    if shown.outcome != "failed":
        return None if _prints_saved_file(ran.parts or []) else shown
    if runner in _SPEAK_LAST and _status_of(index, ran) == 0:
        # A test may show the output of another runner that it started.
        own = [each for each in read_runs(output, runner) if each.runner == runner]
        if own:
            return own[-1]
    return shown


def _status_of(index: int, ran: CommandRun) -> int | None:
    is_shown = ran.parts is not None and ran.parts[index].failure == Failure.SHOWN
    return ran.execution.exit_code if is_shown else ran.statuses.get(index)


def _prints_saved_file(parts: list[ShellCommand]) -> bool:
    """Some part prints a file that this command did not write."""
    written: set[str] = set()
    fed_by_a_pipe: set[tuple[str, ...]] = set()
    for part in parts:
        written.update(part.writes)
        fed_by_a_pipe.update(part.piped_to)
        if part.program == "tee":
            written.update(part.argv)
    for part in parts:
        reads_a_file = part.program in FILTERS and tuple(part.argv) not in fed_by_a_pipe
        prints_it = not part.writes and "-q" not in part.argv
        if reads_a_file and prints_it and written.isdisjoint(part.argv[1:]):
            return True
    return False


def _by_ending(execution: Execution, report: RunnerReport | None, has_runner: bool) -> Conclusion:
    code = execution.exit_code or 0
    match ending_of(code, report, execution.output, is_runner=has_runner):
        case "failed" | "passed_then_error":
            return Conclusion("fail", _how_it_failed(code, report), report)
        case "not_started":
            cause = _last_line(execution) or f"exit {code}"
            return Conclusion("unknown", f"it could not start ({cause}); install what is missing")
        case "stopped":
            return Conclusion("unknown", f"ended by {_what_stopped(code)} before it finished; run it again", report)
        case "no_tests" if report and report.skipped:
            said = f"no test ran to a result ({report.skipped:,} skipped); check what it selects"
            return Conclusion("not_measured", said, report)
        case "no_tests":
            return Conclusion("not_measured", "no test ran; check what it selects", report)
        case "unfinished" | "nothing_shown" | "passed_status_hidden":
            return Conclusion("unknown", f"the tests began, but their result is not in the output; {_SHOW_IT}", report)
        case "passed" | "exit_zero":
            return Conclusion("pass", _counted(report) if report else "exit 0", report)


def _how_it_failed(code: int, report: RunnerReport | None) -> str:
    if report and report.outcome == "failed":
        return _counted(report) if code else f"{_counted(report)}, although the command exited 0"
    if report and report.passed:
        return f"exit {code}, after {_counted(report)}"
    return f"exit {code}"


def _what_stopped(code: int) -> str:
    if code == 124:  # As `timeout` exits.
        return "a time limit"
    if code < 0:
        return signal_name(-code)
    return signal_name(code - 128)  # As a shell reports it.


def _hidden_failure(
    check: Check, ran: CommandRun, runners: dict[int, Invocation], report: RunnerReport | None
) -> Conclusion | None:
    """The whole command exited 0. A part of it may not have."""
    if ran.parts is None:
        unread = Conclusion("unknown", "its shell text cannot be read; put it in a script, and run that")
        return None if report and report.complete else unread
    if ran.misread:
        return Conclusion("unknown", f"`sh` is dash here, which has no `{ran.misread}`; run the text with `bash -c`")
    for index, part in enumerate(ran.parts):
        is_runner = index in runners and runners[index].runs_tests
        name, status = f"`{' '.join(part.argv[:3]).replace(UNKNOWN, '…').strip()}`", ran.statuses.get(index)
        if part.failure == Failure.EXPECTED and _gave_no_answer(part, status):
            return Conclusion(
                "unknown", f"{name} should fail, but exit {status} means that it could not run; correct it"
            )
        if part.must_fail and status == 0:
            return Conclusion("unknown", f"{name} should fail, and succeeded; join the commands with `&&`")
        if _runs_blindly(part) and check.expect is None and not (report and report.complete):
            return Conclusion(
                "unknown", "`find` exits 0 whatever its `-exec` does; end that with `{} +`, or use `xargs`"
            )
        if not _must_succeed(part, is_runner, check) or status == 0:
            continue
        if status is None:
            if part.span is None and not (is_runner and report and report.complete and not part.piped_to):
                return Conclusion("unknown", f"the shell hides the exit code of {name}; {_SHOW_IT}", report)
        elif reading := _hidden_status(part, name, status, ending_of(status, None, "", is_runner=False), is_runner):
            return Conclusion(reading.result, reading.actual, report)
    return None


def _runs_blindly(part: ShellCommand) -> bool:
    """`find -exec lint {} ';'` cannot fail. One that only picks, prints or moves files is not the check."""
    if part.program != "find" or ";" not in part.argv or part.piped_to or part.failure >= Failure.HANDLED:
        return False
    run = (ShellCommand(part.argv[at + 1 :], part.failure) for at, word in enumerate(part.argv[:-1]) if word in _EXECS)
    return not all(each.is_housekeeping or each.program in (*FILTERS, "cp", "mv", "chmod", "touch") for each in run)


def _gave_no_answer(part: ShellCommand, status: int | None) -> bool:
    """`! grep TODO src` also exits 0 when there is no `grep`, or no `src`."""
    if part.program in ("command", "type", "hash"):  # For these, that a program is missing is the answer.
        return False
    return status in (126, 127) or (status == 2 and part.is_predicate and part.program != "which")


def _must_succeed(part: ShellCommand, is_runner: bool, check: Check) -> bool:
    """A check with `expect` is about what a program prints, unless that program runs tests."""
    if is_runner:
        return Failure.SHOWN < part.failure < Failure.EXPECTED
    return Failure.SHOWN < part.failure < Failure.HANDLED and not part.is_housekeeping and check.expect is None


def _hidden_status(
    part: ShellCommand, name: str, status: int, ending: TestEnding, is_runner: bool
) -> Conclusion | None:
    if status == _BROKEN_PIPE and part.program in FILTERS:
        return None
    if ending == "not_started":
        return Conclusion(
            "unknown", f"a program is missing ({part.argv[0]}), although the command exited 0; install it"
        )
    said = f"{name} exited {status}, although the whole command exited 0"
    if ending == "stopped" or any(reader[:1] == ("head",) for reader in part.piped_to):
        return Conclusion("unknown", f"{said}, perhaps because it was cut short; {_SHOW_IT}")
    if is_runner or part.failure == Failure.PRINTED_OVER:
        return Conclusion("fail", said)
    return Conclusion("unknown", f"{said}; join the commands with `&&`, or add `|| true` if it may fail")


def _without_evidence(
    ran: CommandRun, runners: dict[int, Invocation], report: RunnerReport | None, junit: RunnerReport | str | None
) -> Conclusion | None:
    """Exit 0, from a command whose work did not happen."""
    output, parts = ran.execution.output, ran.parts or []
    if isinstance(junit, str):
        return Conclusion("unknown", junit, report)
    if is_replay(output):
        remedy = "turn that off with `--force` or `--skip-nx-cache`"
        return Conclusion("unknown", f"its task runner replayed a result from its cache, which is no run; {remedy}")
    only_asks_the_runner = bool(runners) and not any(each.runs_tests for each in runners.values())  # As --version does.
    if only_asks_the_runner and (report is None or len(runners) == 1):
        return Conclusion("not_measured", "this command runs no test")
    if report is None and (why := _why_nothing_ran(ran, runners)):
        return Conclusion("not_measured", why)
    only_prints = all(part.is_housekeeping or part.program in (*FILTERS, "cd") for part in parts)
    if only_prints and _prints_saved_file(parts) and read_output(output):
        return Conclusion("unknown", "it only prints a summary, which may be an old run's; run the tests themselves")
    is_silent = len(parts) == 1 and not parts[0].writes and not output.strip(".s \n")
    if is_silent and runners and runners[0].runner == "pytest" and "no:terminal" not in " ".join(parts[0].argv):
        return Conclusion("unknown", "pytest ended before it reported; look for a test that exits the process")
    return None


def _why_nothing_ran(ran: CommandRun, runners: dict[int, Invocation]) -> str | None:
    """For output that has no runner's report."""
    output, parts = ran.execution.output, ran.parts or []
    if why := ran_nothing(output):
        return f"{why}; check what it selects, and that git tracks the files"
    if runners and all(parts[index].span and index not in ran.statuses for index in runners):
        return "the shell never reached the tests; check the conditions before them"
    if any(map(_feeds_a_runner, parts)):
        return "`xargs` showed no test run; check what it is given"
    has_printed = len(parts) <= 1 and bool(output.strip())
    if path := unrun_test_file(parts, ran.cwd, has_printed=has_printed):
        return f"{path} only defines tests, so none ran; give it to a test runner"
    scripts = parts if len(parts) <= 1 else [parts[index] for index in runners]
    if any(_was_absent(script, output) for script in scripts):
        return "nothing shows that the script exists; leave out `--if-present`"
    return None


def _feeds_a_runner(part: ShellCommand) -> bool:
    if part.program != "xargs" or part.writes or part.piped_to:
        return False
    runner = runner_of(xargs_command(part.argv, []))
    return runner is not None and runner.direct


def _was_absent(part: ShellCommand, output: str) -> bool:
    """npm names a script before it runs it."""
    named = (word for word in part.argv[1:] if word[:1] != "-" and word != "run")
    return "--if-present" in part.argv and not any(_shows(output, word) for word in named)


def _by_expectation(check: Check, execution: Execution, report: RunnerReport | None) -> Conclusion | None:
    if check.min_tests:
        if report is None or report.passed is None:
            return Conclusion(
                "unknown", "no count of tests shows for min_tests; have it write a `junit` report", report
            )
        if report.passed < check.min_tests:
            return Conclusion("fail", f"{_counted(report)}, fewer than the {check.min_tests:,} required", report)
    if check.expect is None:
        return None
    if _shows(without_escapes(execution.output).replace("\r\n", "\n"), check.expect):
        return Conclusion("pass", _counted(report) if report else f"shows {check.expect!r}", report)
    if execution.cut:
        return Conclusion("unknown", f"{check.expect!r} is not in the part of the output that was kept; print less")
    got = _last_line(execution)
    return Conclusion("fail", f"expected {check.expect!r}, got {repr(got) if got else 'no output'}", report)


def _last_line(execution: Execution) -> str:
    return without_escapes(execution.output[-2000:]).strip().rpartition("\n")[2][:200]


def _shows(output: str, expected: str) -> bool:
    """As whole words and whole numbers: `5` is not in `15`, `-5` or `5.5`."""
    expected = expected.strip()
    if not expected:
        return not output.strip()
    pattern = re.escape(expected)
    if expected[0].isdigit():
        pattern = r"(?<![\w-])(?<!\d[.,])" + pattern
    elif expected[0].isalnum():
        pattern = r"(?<!\w)" + pattern
    if expected[-1].isdigit():
        pattern += r"(?!\w|[.,]\d)"
    elif expected[-1].isalnum():
        pattern += r"(?!\w)"
    return re.search(pattern, output) is not None
