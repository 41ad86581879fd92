"""Decides which commands of a call ran tests, and how those ended."""

import re
from collections.abc import Iterable
from posixpath import basename
from typing import NamedTuple

from runcard.ledger.shell.exits import Filters
from runcard.ledger.shell.options import Options, names
from runcard.ledger.shell.wrappers import program_of
from runcard.ledger.testoutput import Invocation, RunnerReport, combine, read_runs, runner_of
from runcard.ledger.testoutput.idle import is_replay, ran_nothing
from runcard.ledger.testoutput.outcome import ending_of, was_stopped

from ...timeline import Call
from ..effects.scene import FAILED, Looked, MayTest, ReadCommand, Scene, ShellEffect
from ..model import TestOutcome

_SAVED_OUTPUT = re.compile(r"\.(?:log|out|output|txt|xml)$")
_PRINTS_LOGS = re.compile(r"\b(?:gh (?:run|api)|docker logs|kubectl logs|git (?:show|log))\b")
_SHOW_SAVED_TEXT = names("cat gh git curl jq journalctl tmux")
_MOST_LAUNCHER_WORDS = 8
_OTHER_WORK = re.compile(r"fmt|format|lint|build|fix|gen")
# Filters that let the end of the output through, where a runner prints its summary.
_KEEP_THE_END = names("tee cat less more sort uniq tr cut ts nl fold col tail")
_GREPS = names("grep egrep rg")
_GREP_VALUED = "-e -A -B -C -m"
_LINE_LIMIT = re.compile(r"(?:-n ?|--lines[= ]|-)(\d{1,9})|")


class RunResult(NamedTuple):
    """The fields of a `TestRun` from its outcome on."""

    outcome: TestOutcome
    note: str | None = None
    report: RunnerReport | None = None
    is_unseen: bool = False
    is_idle: bool = False


def add_unnamed_launcher(call: Call, scene: Scene) -> None:
    """Notes a test run started by an unknown wrapper, as in `wrap pytest`, if the output has a runner's summary."""
    if any(isinstance(effect, MayTest | Looked) for effect in scene.effects):
        return
    commands = [command for _, command in scene.commands]
    if any(command.program in _SHOW_SAVED_TEXT for command in commands):
        return
    launchers = [command for command in commands if launched_by(command.argv)]
    if launchers and read_runs(_without_echoes(call)):
        scene.effects.append(MayTest(launchers[-1]))


def launched_by(argv: list[str]) -> Invocation | None:
    """The test runner among a wrapper's arguments, as in `wrap --flag pytest`."""
    for start in range(1, min(len(argv), _MOST_LAUNCHER_WORDS)):
        invocation = runner_of(argv[start:])
        if invocation and invocation.runs_tests:
            return invocation
    return None


def results_of(call: Call, effects: list[ShellEffect]) -> dict[int, RunResult]:
    """The result of each effect that was a test run, by its index."""
    candidates = {index: effect for index, effect in enumerate(effects) if isinstance(effect, MayTest)}
    if not candidates:
        return {}
    # `named` are known test commands. Those in `hidden` sent their output to a file that the call does not show.
    named = {index: test for index, test in candidates.items() if test.invocation or test.declared}
    shown = {effect.path for effect in effects if isinstance(effect, Looked)}
    hidden = {index for index, test in named.items() if test.command.stdout_to not in (None, *shown)}
    shows_saved = _shows_saved_file(shown, candidates.values())
    if len(hidden) == len(named) and (shows_saved or _PRINTS_LOGS.search(call.action.command or "")):
        reports = []  # Any summary in the output is from an old log.
    else:
        reports = read_runs(_without_echoes(call), _hint(named.values()))
    if not named:
        return _revealed(call, candidates, reports)

    visible = [index for index in named if index not in hidden] or list(named)
    while len(visible) > len(reports) and not named[visible[-1]].command.sure and call.status != "running":
        del named[visible.pop()]  # It may have been skipped, and no summary shows that it ran.
    report_of = _reports_by_test(visible, reports)
    results = {}
    for index, test in named.items():
        report = report_of.get(index)
        result = _result(test, report, call, hidden=index in hidden, searched=_log_search(test, effects))
        rests_on_output = result.outcome == "passed" and result.note is None and test.command.status != 0
        if rests_on_output and len(reports) < len(visible):
            result = RunResult("passed", "the output shows fewer results than there were test commands", report)
        elif rests_on_output and shows_saved and len(reports) == len(visible):
            result = RunResult("unknown", "the summary may be that of a saved log, and its exit status is hidden")
        results[index] = result
    return results


def _reports_by_test(indexes: list[int], reports: list[RunnerReport]) -> dict[int, RunnerReport | None]:
    """One report each if the numbers match. Otherwise every test command gets all the reports combined."""
    if len(indexes) == len(reports):
        return dict(zip(indexes, reports, strict=True))
    if not reports:
        return {}
    return dict.fromkeys(indexes, combine(reports))


def _log_search(test: MayTest, effects: list[ShellEffect]) -> str | None:
    """The first pattern that the test's log was searched for, unless the log was also shown whole."""
    log = test.command.stdout_to
    terms = [effect.term for effect in effects if isinstance(effect, Looked) and effect.path == log]
    if not terms or None in terms:
        return None
    return terms[0]


def _shows_saved_file(shown: set[str], candidates: Iterable[MayTest]) -> bool:
    """Whether the call shows a log that none of its own test commands wrote, by redirection or by `tee`."""
    written = set()
    names_in_pipes: set[str] = set()
    for test in candidates:
        written.add(test.command.stdout_to)
        for words in test.command.filters:
            names_in_pipes.update(map(basename, words))
    return any(_SAVED_OUTPUT.search(path) and basename(path) not in names_in_pipes for path in shown - written)


def _hint(tests: Iterable[MayTest]) -> str | None:
    """The runner that all the commands name. `script` stands for an unknown runner, or for several."""
    runners = {test.invocation.runner if test.invocation else "script" for test in tests}
    if len(runners) > 1:
        return "script"
    return next(iter(runners), None)


def _without_echoes(call: Call) -> str:
    """The output without any line that appears in the command, so that an echoed summary is not believed."""
    output = call.output or ""
    command = call.action.command or ""
    is_too_slow_to_compare = len(output) * len(command) > 50_000_000
    may_echo = "echo" in command or "print" in command
    if is_too_slow_to_compare or not may_echo:
        return output
    lines = output.split("\n")
    return "\n".join(line for line in lines if len(line) < 8 or line not in command)


def _revealed(call: Call, candidates: dict[int, MayTest], reports: list[RunnerReport]) -> dict[int, RunResult]:
    """For a call with no known test command. Its output may still show tests, run by `make all` or a commit hook."""
    if any(report.outcome in ("passed", "failed") for report in reports):
        # Of equally likely commands, the first is chosen, since a later one may have edited files after the tests.
        index = min(candidates, key=lambda each: _unlikeliness(candidates[each].command))
        return {index: _result(candidates[index], combine(reports), call, hidden=False, searched=None)}
    results = {}
    for index, test in candidates.items():
        if result := _unshown_checks(test.command):
            results[index] = result
    return results


def _unshown_checks(command: ReadCommand) -> RunResult | None:
    """`runcard check` may well have run the tests, where its list of results was cut or thrown away."""
    is_ours = "check" in command.argv and (command.program == "runcard" or "runcard.cli" in command.argv)
    if not is_ours or not (command.stdout_to or command.filters):
        return None
    if command.status == 0:
        return RunResult("passed", "it gave a PASS, but nothing shows that a check ran tests")
    return RunResult("unknown", "the results of its checks are not shown", is_unseen=True)


def _unlikeliness(command: ReadCommand) -> tuple[bool, bool]:
    """A sort key. A git hook is the least likely to have run tests, and then a task such as `lint` or `build`."""
    return command.program == "git", _OTHER_WORK.search(" ".join(command.argv[1:4])) is not None


def _result(test: MayTest, report: RunnerReport | None, call: Call, *, hidden: bool, searched: str | None) -> RunResult:
    command = test.command
    output = call.output or ""
    ending = ending_of(command.status, report, output, is_runner=True)
    reports_failure = report is not None and report.outcome == "failed"
    if not reports_failure:
        if call.status in (None, "running"):
            return RunResult("unknown", "its result never came back", report, is_idle=call.status == "running")
        if call.status == "interrupted" or (not report and was_stopped(call.exit_code)):
            ending = "stopped"
        elif call.output is None:
            return RunResult("unknown", "its output is not in the record", report, is_unseen=True)
    if ending == "failed":
        return RunResult("failed", None, report)
    if idle := _idle(output, report):
        return idle
    shows_no_test = ending in ("no_tests", "nothing_shown") and not hidden
    if shows_no_test and _shows_only_failures(command.filters, output):
        return RunResult("passed", "its filter would have shown a failure, but nothing shows that a test ran")
    is_partial = bool(call.lost or command.filters)
    match ending:
        case "stopped":
            return RunResult("unknown", "it was stopped before it finished", report, is_idle=True)
        case "not_started":
            return RunResult("unknown", "the runner could not start", is_idle=True)
        case "no_tests":
            return RunResult("unknown", "it ran no test", report, is_idle=True)
        case "passed" | "passed_then_error" | "passed_status_hidden":
            assert report is not None
            return _passed(test, report, call, searched)
        case "exit_zero" | "unfinished":
            return _exited_zero(test, report, cut=hidden or is_partial)
        case "nothing_shown":
            why = "neither its summary nor its exit status is shown"
            if command.background:
                why = "it was left running in the background"
            return RunResult("unknown", why, report, is_unseen=is_partial and not hidden)


def _idle(output: str, report: RunnerReport | None) -> RunResult | None:
    """A task runner can exit 0, and even print a summary, without running a test."""
    if is_replay(output):
        return RunResult("unknown", "its output was replayed from a cache", is_unseen=True)
    if report is not None:
        return None
    if why := ran_nothing(output):
        return RunResult("unknown", why, is_idle=True)
    return None


def _exited_zero(test: MayTest, report: RunnerReport | None, *, cut: bool) -> RunResult:
    if test.declared or (report and cut):
        return RunResult("passed", None, report)
    if report:
        return RunResult("unknown", "it exited 0 without finishing its report", report)
    if cut or (test.invocation and test.invocation.direct):
        return RunResult("passed", "it exited 0, but nothing shows that a test ran")
    return RunResult("unknown", "it exited 0, but its output shows no test")


def _passed(test: MayTest, report: RunnerReport, call: Call, searched: str | None) -> RunResult:
    command = test.command
    if command.status == 0:
        return RunResult("passed", None, report)
    if report.below_coverage:
        return RunResult("passed", "it missed its coverage threshold", report)
    if command.status is not None and command.program != "git":
        if test.invocation and test.invocation.direct and command.sure:
            return RunResult("failed", None, report)
        code = "with an error" if command.status == FAILED else command.status
        return RunResult("passed", f"its tests passed, but it exited {code}", report)
    if report.failed_afterwards:
        return RunResult("passed", "its tests passed, but its output ends in a failure", report)
    if command.in_cut_loop:
        return RunResult("passed", "it ran in a loop, and not every turn's result is shown", report)
    if command.interruptible:
        return RunResult("passed", "a time limit may have ended it early, and its exit status is hidden", report)
    if call.lost == "end" or (not report.complete and _may_be_cut(command.filters, call.output or "")):
        return RunResult("passed", "only part of its output is shown, and its exit status is hidden", report)
    filters = command.filters
    if searched:
        filters += (("grep", searched),)
    if program := _distorting(filters, call.output or "", report):
        return RunResult("passed", f"`{program}` may have hidden a failure", report)
    return RunResult("passed", None, report)


def _may_be_cut(filters: Filters, output: str) -> bool:
    """False only if every filter is a `head` or `tail` whose limit the output did not come near."""
    if not filters:
        return True
    line_breaks = output.strip().count("\n")
    for words in filters:
        if words[:1] not in (("head",), ("tail",)):
            return True
        limit = _line_limit(words)
        if limit is None or line_breaks + 3 >= limit:
            return True
    return False


def _distorting(filters: Filters, output: str, report: RunnerReport) -> str | None:
    """The first program of the pipe that may have hidden a failure."""
    programs = [program_of(words[0]) if words else "" for words in filters]
    for program, words in zip(programs, filters, strict=True):
        if program == "head":
            hides = output.rstrip().count("\n") + 1 >= (_line_limit(words) or 0)
        elif program in _GREPS:
            hides = _grep_may_hide(Options(words[1:], _GREP_VALUED), report)
        else:  # After `sort`, the lines that `tail` keeps are no longer the runner's summary.
            hides = program not in _KEEP_THE_END or (program == "sort" and programs[-1] == "tail")
        if hides:
            return words[0] if words else "a pipe"
    return None


def _line_limit(words: tuple[str, ...]) -> int | None:
    found = _LINE_LIMIT.fullmatch(" ".join(words[1:]))
    return int(found[1] or 10) if found else None


def _grep_may_hide(options: Options, report: RunnerReport) -> bool:
    pattern = _grep_pattern(options)
    mentions_failure = "fail" in pattern.lower()
    if options.has("-v"):
        return mentions_failure or "error" in pattern.lower()
    if options.has("-o -c -m"):
        return True
    if report.runner == "go":
        return not _matches_upper_case_fail(options)
    # These two give every count in their summary. Other runners report failures on lines of their own.
    has_every_count = report.runner in ("pytest", "jest") and report.passed and report.complete
    return not (has_every_count or mentions_failure)


def _grep_pattern(options: Options) -> str:
    return "|".join(options.values("-e") or options.operands[:1])


def _matches_upper_case_fail(options: Options) -> bool:
    pattern = _grep_pattern(options)
    return "FAIL" in pattern or (options.has("-i") and "fail" in pattern.lower())


def _shows_only_failures(filters: Filters, output: str) -> bool:
    """Whether the pipe drops the lines of passes and keeps those of failures, and the output has no failure."""
    greps = []
    for words in filters:
        program = words[0] if words else ""
        if program in _GREPS:
            greps.append(Options(words[1:], _GREP_VALUED))
        elif program == "head":
            if output.count("\n") + 1 >= (_line_limit(words) or 0):
                return False
        elif program not in _KEEP_THE_END:
            return False
    if not any(map(_drops_passes, greps)) or not all(map(_keeps_failures, greps)):
        return False
    return not re.search(r"fail|error|panic|not found|cannot", output, re.IGNORECASE)


def _keeps_failures(grep: Options) -> bool:
    if grep.has("-c -o -q"):
        return False
    matches_failures = _matches_upper_case_fail(grep) or "failed" in _grep_pattern(grep)
    if grep.has("-v"):
        return not matches_failures
    return matches_failures


def _drops_passes(grep: Options) -> bool:
    matches_passes = re.search(r"\bok\b|pass", _grep_pattern(grep), re.IGNORECASE) is not None
    if grep.has("-v"):
        return matches_passes
    return not matches_passes
