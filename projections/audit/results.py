"""Decides which commands of a call ran tests, and how those ended."""

from __future__ import annotations

import re

from msgspec import Struct

from ...ledger.shell.options import Options
from ...ledger.testoutput import Report, combine, read_runs
from ..timeline import Call
from .model import TestOutcome
from .shell.effects import FAILED, Command, Effect, Looked, MayTest

_COULD_NOT_START = re.compile(
    r"command not found|: not found|No module named '?(?:pytest|tox|nose\w*|coverage)\b|Missing script|No rule to make"
    r"|No such file or directory|[Oo]peration not permitted|ENOENT|EPERM|Failed to spawn|unrecognized arguments"
    r"|no such (?:sub)?command|(?:[Ss]cript|[Cc]ommand|[Tt]ask) \S{0,60} ?not found|no task \S+ found"
)
_SAVED_OUTPUT = re.compile(r"\.(?:log|out|output|txt|xml)$")
_PRINTS_LOGS = re.compile(r"\b(?:gh (?:run|api)|docker logs|kubectl logs|git (?:show|log))\b")
_PASSES_ON = frozenset({"tee", "cat", "less", "more", "sort", "uniq", "tr", "cut", "ts", "nl", "fold", "col"})


class Result(Struct, frozen=True):
    outcome: TestOutcome
    note: str | None = None
    report: Report | None = None


def results_of(call: Call, effects: list[Effect]) -> dict[int, Result]:
    """The result of each effect that was a test run, by its index."""
    candidates = {index: effect for index, effect in enumerate(effects) if isinstance(effect, MayTest)}
    if not candidates:
        return {}
    named = {index: test for index, test in candidates.items() if test.invocation or test.declared}
    logs = {test.command.stdout_to for test in candidates.values()}
    shown = {effect.path for effect in effects if isinstance(effect, Looked)}
    replays = any(_SAVED_OUTPUT.search(path) for path in shown - logs) or _PRINTS_LOGS.search(call.action.command or "")
    hidden = {index for index, test in named.items() if test.command.stdout_to not in (None, *shown)}
    if replays and hidden == set(named):
        reports = []  # Whatever summary the output holds came from somewhere else.
    else:
        hints = {test.invocation.runner if test.invocation else "script" for test in named.values()}
        hint = None if not hints else hints.pop() if len(hints) == 1 else "script"
        reports = read_runs(_without_echoes(call), hint)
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
        result = _result(test, report, call, hidden=index in hidden, searched=_searched(test, effects))
        if len(reports) < len(visible) and result == Result("passed", None, report) and test.command.status != 0:
            result = Result("passed", "the output shows fewer results than there were test commands", report)
        results[index] = result
    return results


def _without_echoes(call: Call) -> str:
    """The output, less any line that the command itself spelled out."""
    output, command = call.output or "", call.action.command or ""
    if len(output) * len(command) > 50_000_000 or not ("echo" in command or "print" in command):
        return output
    lines = output.split("\n")
    return "\n".join(line for line in lines if len(line) < 8 or line not in command)


def _revealed(call: Call, candidates: dict[int, MayTest], reports: list[Report]) -> dict[int, Result]:
    """A run that only the output gives away, as behind `make all` or in a commit hook."""
    if not any(report.outcome in ("passed", "failed") for report in reports):
        return {}
    # A hook is the least likely source. Of the rest, take the first that could be: later ones may have edited.
    ranked = sorted(
        candidates, key=lambda index: (candidates[index].command.program == "git", _formats(candidates[index]))
    )
    return {ranked[0]: _result(candidates[ranked[0]], combine(reports), call, hidden=False, searched=None)}


def _formats(test: MayTest) -> bool:
    return re.search(r"fmt|format|lint|build|fix|gen", " ".join(test.command.argv[1:4])) is not None


def _searched(test: MayTest, effects: list[Effect]) -> str | None:
    """The pattern, if the run's log was only searched."""
    looks = [e.term for e in effects if isinstance(e, Looked) and e.path == test.command.stdout_to]
    return None if None in looks else next(iter(looks), None)


def _result(test: MayTest, report: Report | None, call: Call, *, hidden: bool, searched: str | None) -> Result:
    command = test.command
    if report and report.outcome == "failed":
        return Result("failed", None, report)
    if call.status in (None, "running"):
        return Result("unknown", "its result never came back", report)
    if call.status == "interrupted" or _was_stopped(command.status) or (not report and _was_stopped(call.exit_code)):
        return Result("unknown", "it was stopped before it finished", report)
    if call.output is None:
        return Result("unknown", "its output is not in the record", report)
    if command.status != 0 and report is None and _COULD_NOT_START.search(call.output[-4000:]):
        return Result("unknown", "the runner could not start")
    if report and report.outcome == "empty":
        return Result("unknown", "it ran no test", report)
    if report and report.outcome == "passed":
        return _passed(test, report, call, searched)
    if command.status == 0:
        return _exited_zero(test, report, cut=hidden or bool(call.lost or command.filters))
    if command.status is not None:
        if command.status in (126, 127):
            return Result("unknown", "the runner could not start", report)
        return Result("failed", None, report)
    if command.background:
        return Result("unknown", "it was left running in the background", report)
    return Result("unknown", "neither its summary nor its exit status is shown", report)


def _was_stopped(status: int | None) -> bool:
    return status is not None and (status < 0 or status in (124, 130, 137, 143))


def _exited_zero(test: MayTest, report: Report | None, *, cut: bool) -> Result:
    if test.declared or (report and cut):
        return Result("passed", None, report)
    if report:
        return Result("unknown", "it exited 0 without finishing its report", report)
    if cut or (test.invocation and test.invocation.direct):
        return Result("passed", "it exited 0, but nothing shows that a test ran")
    return Result("unknown", "it exited 0, but its output shows no test")


def _passed(test: MayTest, report: Report, call: Call, searched: str | None) -> Result:
    command = test.command
    if command.status == 0:
        return Result("passed", None, report)
    if report.below_coverage:
        return Result("passed", "it missed its coverage threshold", report)
    if command.status is not None and command.program != "git":
        if test.invocation and test.invocation.direct and command.sure:
            return Result("failed", None, report)
        code = "with an error" if command.status == FAILED else command.status
        return Result("passed", f"its tests passed, but it exited {code}", report)
    if command.interruptible:
        return Result("passed", "a time limit may have ended it early, and its exit status is hidden", report)
    if call.lost == "end" or (not report.complete and _may_be_cut(command, call.output or "")):
        return Result("passed", "only part of its output is shown, and its exit status is hidden", report)
    filters = command.filters + ((("grep", searched),) if searched else ())
    if distorting := next((words for words in filters if _distorts(words, call.output or "", report)), None):
        return Result("passed", f"`{distorting[0]}` may have hidden a failure", report)
    return Result("passed", None, report)


def _line_limit(words: tuple[str, ...]) -> int | None:
    found = re.fullmatch(r"(?:-n ?|--lines[= ]|-)(\d{1,9})|", " ".join(words[1:]))
    return int(found[1] or 10) if found else None


def _may_be_cut(command: Command, output: str) -> bool:
    """False where `head` or `tail` let through fewer lines than it could have, so all of them."""
    limits = [_line_limit(words) if words[:1] in (("head",), ("tail",)) else None for words in command.filters]
    return not limits or any(limit is None or output.strip().count("\n") + 3 >= limit for limit in limits)


def _distorts(words: tuple[str, ...], output: str, report: Report) -> bool:
    program = words[0].rpartition("/")[2] if words else ""
    if program in _PASSES_ON or program == "tail":
        return False
    if program == "head":
        return output.rstrip().count("\n") + 1 >= (_line_limit(words) or 0)
    if program in ("grep", "egrep", "rg"):
        options = Options(words[1:], "-e -A -B -C -m")
        pattern = "|".join(options.values("-e") or options.operands[:1])
        if options.has("-v"):
            return re.search(r"(?i)fail|error", pattern) is not None
        # pytest's last line holds every count. Other runners report failures on lines of their own.
        keeps_failures = "fail" in pattern.lower() or (report.runner == "pytest" and report.passed and report.complete)
        return (
            options.has("-o -c -m")
            or not keeps_failures
            or (report.runner == "go" and not _keeps_go_failures(options, pattern))
        )
    return True


def _keeps_go_failures(options: Options, pattern: str) -> bool:
    return "FAIL" in pattern or options.has("-i")
