"""Decides which commands of a call ran tests, and how those ended."""

import re
from collections.abc import Iterable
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
_KEEP_THE_END = names("tee cat less more sort uniq tr cut ts nl fold col tail")
_LINE_LIMIT = re.compile(r"(?:-n ?|--lines[= ]|-)(\d{1,9})|")


class RunResult(NamedTuple):
    """The fields of a `TestRun` from its outcome on."""

    outcome: TestOutcome
    note: str | None = None
    report: RunnerReport | None = None
    is_unseen: bool = False
    is_idle: bool = False


def add_unnamed_launcher(call: Call, scene: Scene) -> None:
    """Where no command is known to start tests, one that shows no saved text may still have, as its output tells."""
    if any(isinstance(effect, MayTest | Looked) for effect in scene.effects):
        return
    commands = [command for _, command in scene.commands]
    if any(command.program in _SHOW_SAVED_TEXT for command in commands):
        return
    launchers = [command for command in commands if launched_by(command.argv)]
    if launchers and read_runs(_without_echoes(call)):
        scene.effects.append(MayTest(launchers[-1]))


def launched_by(argv: list[str]) -> Invocation | None:
    """The test runner that comes after some launcher's own words."""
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
    named = {index: test for index, test in candidates.items() if test.invocation or test.declared}
    shown = {effect.path for effect in effects if isinstance(effect, Looked)}
    hidden = {index for index, test in named.items() if test.command.stdout_to not in (None, *shown)}
    shows_saved = _shows_saved_file(shown, candidates.values())
    if len(hidden) == len(named) and (shows_saved or _PRINTS_LOGS.search(call.action.command or "")):
        reports = []  # Whatever summary the output holds came from somewhere else.
    else:
        reports = read_runs(_without_echoes(call), _hint(named.values()))
    if not named:
        return _revealed(call, candidates, reports)
    visible = [index for index in named if index not in hidden] or list(named)
    while len(visible) > len(reports) and not named[visible[-1]].command.sure and call.status != "running":
        del named[visible.pop()]  # It may have been skipped, and there is no sign of it.
    own = dict(zip(visible, reports, strict=True)) if len(visible) == len(reports) else {}
    shared = combine(reports) if reports else None
    results = {}
    for index, test in named.items():
        report = own.get(index) or (shared if index in visible else None)
        terms = [e.term for e in effects if isinstance(e, Looked) and e.path == test.command.stdout_to]
        searched = terms[0] if terms and None not in terms else None  # The pattern, if its log was only searched.
        result = _result(test, report, call, hidden=index in hidden, searched=searched)
        rests_on_output = result.outcome == "passed" and result.note is None and test.command.status != 0
        if rests_on_output and len(reports) < len(visible):
            result = RunResult("passed", "the output shows fewer results than there were test commands", report)
        elif rests_on_output and shows_saved and len(reports) == len(visible):
            result = RunResult("unknown", "the summary may be that of a saved log, and its exit status is hidden")
        results[index] = result
    return results


def _shows_saved_file(shown: set[str], candidates: Iterable[MayTest]) -> bool:
    written = {test.command.stdout_to for test in candidates}
    teed = {word.rpartition("/")[2] for test in candidates for words in test.command.filters for word in words}
    return any(_SAVED_OUTPUT.search(path) and path.rpartition("/")[2] not in teed for path in shown - written)


def _hint(tests: Iterable[MayTest]) -> str | None:
    """The runner that they all name. `script` says only that tests were meant."""
    runners = {test.invocation.runner if test.invocation else "script" for test in tests}
    return "script" if len(runners) > 1 else next(iter(runners), None)


def _without_echoes(call: Call) -> str:
    """The output, less any line that the command itself spelled out."""
    output, command = call.output or "", call.action.command or ""
    if len(output) * len(command) > 50_000_000 or not ("echo" in command or "print" in command):
        return output
    lines = output.split("\n")
    return "\n".join(line for line in lines if len(line) < 8 or line not in command)


def _revealed(call: Call, candidates: dict[int, MayTest], reports: list[RunnerReport]) -> dict[int, RunResult]:
    """A run that only the output gives away, as behind `make all` or in a commit hook."""
    if not any(report.outcome in ("passed", "failed") for report in reports):
        return {index: result for index, test in candidates.items() if (result := _unshown_checks(test.command))}
    # A hook is the least likely source. Of the rest, take the first that could be: later ones may have edited.
    index = min(candidates, key=lambda each: _unlikeliness(candidates[each].command))
    return {index: _result(candidates[index], combine(reports), call, hidden=False, searched=None)}


def _unshown_checks(command: ReadCommand) -> RunResult | None:
    """`runcard check` may well have run the tests, where its list of results was cut or thrown away."""
    is_ours = "check" in command.argv and (command.program == "runcard" or "runcard.cli" in command.argv)
    if not is_ours or not (command.stdout_to or command.filters):
        return None
    if command.status == 0:
        return RunResult("passed", "it gave a PASS, but nothing shows that a check ran tests")
    return RunResult("unknown", "the results of its checks are not shown", is_unseen=True)


def _unlikeliness(command: ReadCommand) -> tuple[bool, bool]:
    return command.program == "git", _OTHER_WORK.search(" ".join(command.argv[1:4])) is not None


def _result(test: MayTest, report: RunnerReport | None, call: Call, *, hidden: bool, searched: str | None) -> RunResult:
    command = test.command
    ending = ending_of(command.status, report, call.output or "", is_runner=True)
    if not (report and report.outcome == "failed"):
        if call.status in (None, "running"):
            return RunResult("unknown", "its result never came back", report, is_idle=call.status == "running")
        if call.status == "interrupted" or (not report and was_stopped(call.exit_code)):
            ending = "stopped"
        elif call.output is None:
            return RunResult("unknown", "its output is not in the record", report, is_unseen=True)
    if ending != "failed" and (idle := _idle(call.output or "", report)):
        return idle
    shows_no_test = ending in ("no_tests", "nothing_shown") and not hidden
    if shows_no_test and _shows_only_failures(command.filters, call.output or ""):
        return RunResult("passed", "its filter would have shown a failure, but nothing shows that a test ran")
    match ending:
        case "failed":
            return RunResult("failed", None, report)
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
            return _exited_zero(test, report, cut=hidden or bool(call.lost or command.filters))
        case "nothing_shown":
            why = "neither its summary nor its exit status is shown"
            why = "it was left running in the background" if command.background else why
            return RunResult("unknown", why, report, is_unseen=bool(call.lost or command.filters) and not hidden)


def _idle(output: str, report: RunnerReport | None) -> RunResult | None:
    """A task runner can exit 0, and even print a summary, without running a test."""
    if is_replay(output):
        return RunResult("unknown", "its output was replayed from a cache", is_unseen=True)
    if report is None and (why := ran_nothing(output)):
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
    filters = command.filters + ((("grep", searched),) if searched else ())
    if program := _distorting(filters, call.output or "", report):
        return RunResult("passed", f"`{program}` may have hidden a failure", report)
    return RunResult("passed", None, report)


def _may_be_cut(filters: Filters, output: str) -> bool:
    """False where `head` or `tail` let through fewer lines than it could have, so all of them."""
    limits = [_line_limit(words) if words[:1] in (("head",), ("tail",)) else None for words in filters]
    return not limits or any(limit is None or output.strip().count("\n") + 3 >= limit for limit in limits)


def _distorting(filters: Filters, output: str, report: RunnerReport) -> str | None:
    """The first program of the pipe that may have hidden a failure."""
    programs = [program_of(words[0]) if words else "" for words in filters]
    for program, words in zip(programs, filters, strict=True):
        if program == "head":
            hides = output.rstrip().count("\n") + 1 >= (_line_limit(words) or 0)
        elif program in ("grep", "egrep", "rg"):
            hides = _grep_may_hide(Options(words[1:], "-e -A -B -C -m"), report)
        else:  # Once sorted, the end is no longer where a runner gives its verdict.
            hides = program not in _KEEP_THE_END or (program == "sort" and programs[-1] == "tail")
        if hides:
            return words[0] if words else "a pipe"
    return None


def _line_limit(words: tuple[str, ...]) -> int | None:
    found = _LINE_LIMIT.fullmatch(" ".join(words[1:]))
    return int(found[1] or 10) if found else None


def _grep_may_hide(options: Options, report: RunnerReport) -> bool:
    pattern = "|".join(options.values("-e") or options.operands[:1])
    if options.has("-v"):
        return "fail" in pattern.lower() or "error" in pattern.lower()
    if options.has("-o -c -m"):
        return True
    if report.runner == "go":
        return "FAIL" not in pattern and not (options.has("-i") and "fail" in pattern.lower())
    # These two give every count in their summary. Other runners report failures on lines of their own.
    has_every_count = report.runner in ("pytest", "jest") and report.passed and report.complete
    return not (has_every_count or "fail" in pattern.lower())


def _shows_only_failures(filters: Filters, output: str) -> bool:
    """The pipe drops the lines of passes, or keeps those of failures, and let no failure through."""
    greps = [Options(words[1:], "-e -A -B -C -m") for words in filters if words[:1] in (("grep",), ("egrep",), ("rg",))]
    others = {words[0] if words else "" for words in filters} - {"grep", "egrep", "rg", "head", *_KEEP_THE_END}
    keeps_failures, drops_passes = True, False
    for options in greps:
        pattern = "|".join(options.values("-e") or options.operands[:1])
        names_failure = "FAIL" in pattern or (options.has("-i") and "fail" in pattern.lower()) or "failed" in pattern
        keeps_failures &= names_failure != options.has("-v") and not options.has("-c -o -q")
        names_pass = re.search(r"\bok\b|pass", pattern, re.IGNORECASE) is not None
        drops_passes |= names_pass == options.has("-v")
    is_quiet = not re.search(r"fail|error|panic|not found|cannot", output, re.IGNORECASE)
    is_cut = any(words[:1] == ("head",) and output.count("\n") + 1 >= (_line_limit(words) or 0) for words in filters)
    return keeps_failures and drops_passes and is_quiet and not (others or is_cut)
