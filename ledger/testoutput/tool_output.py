"""What the output of a linter, a type checker or a build says, whatever launched it."""

from collections.abc import Iterator

from msgspec import Struct

from .marks import compiled
from .tools import ToolSubject, subjects_of

_END = 8_000  # Tools sum up at the end.


class _Signs(Struct, frozen=True):
    """The lines that belong to one subject, so that one tool's errors are not held against another."""

    errors: str
    clean: str
    clues: tuple[str, ...]  # Every `clean` or `finished` line has one. They are far quicker to look for.
    finished: str = "(?!)"  # Printed with or without errors.


_COMPILER_ERRORS = r"\berror (?:TS|CS)\d|^error(?:\[E\d+\]:|: could not compile)|^\S+\.go:\d+:\d+: (?!.*\(\w+\)$)"
_COMPILED = r"Finished .{0,60}target"
_SIGNS: dict[ToolSubject, _Signs] = {
    "lint": _Signs(
        errors=r"^Found [1-9]\d* errors?(?:\.$| \(\d+ fixed, [1-9])|^[1-9]\d* issues?:|problems? \([1-9]\d* errors?"
        r"|^\S+\.go:\d+:\d+: .*\(\w+\)$",
        clean=r"^0 issues|^All checks passed!|No ESLint warnings|no offenses",
        clues=("0 issues", "All checks", "No ESLint", "no offenses", "Checked "),
        finished=r"^Checked \d+ files? in ",
    ),
    "types": _Signs(
        errors=rf"{_COMPILER_ERRORS}|^Found [1-9]\d* errors? in \d+ files? \(|^[1-9]\d* errors?, \d+ warnings?",
        clean=r"^Success: no issues|^0 errors, \d+ warnings?",
        clues=("Success: ", "0 errors, "),
    ),
    "build": _Signs(
        errors=rf"{_COMPILER_ERRORS}|BUILD FAIL|^Build FAILED|Failed to compile|error during build",
        clean=rf"{_COMPILED}|BUILD SUCCESS|^Build succeeded|[Cc]ompiled successfully|built in \d",
        clues=("Finished ", "BUILD SUCCESS", "Build succeeded", "ompiled successfully", "built in "),
    ),
}
# Task runners print each command before they run it, and pre-commit prints each hook with its result.
_ECHOED = r"(?m)^(?:\[[\w:-]{1,40}\] )?[$>] (\S[^\n]{0,200})$"
_HOOK = r"(?m)^(\w[^\n.]{0,80}+)\.{3,}+(Passed|Failed) *$"


class ShownRun(Struct, frozen=True):
    command: str | None  # None where only its summary shows.
    subjects: tuple[ToolSubject, ...]
    passed: bool | None


def result_in(output: str, subject: ToolSubject) -> bool | None:
    """Whether it passed. None if the output says neither, or both."""
    if subject == "checks":
        results = {result_in(output, each) for each in _SIGNS} - {None}
        return results.pop() if len(results) == 1 else None
    signs = _SIGNS[subject]
    end = output[-_END:]
    has_errors = _has_line(signs.errors, end)
    if subject == "lint" and "error TS" in end:
        has_errors = has_errors and not _has_line(r"^Found \d+ errors?\.$", end)  # tsc sums up in ruff's words.
    if _has_line(signs.clean, end):
        return None if has_errors else True
    if has_errors:
        return False
    return True if _has_line(signs.finished, end) else None


def runs_shown(output: str, succeeded: bool) -> list[ShownRun]:
    """The tools that a hook, a task or a script ran, by its output. `succeeded` is about that whole command."""
    end = output[-_END:]
    runs = [*_hooks(end), *_echoed(end, succeeded)]
    named = {subject for run in runs for subject in run.subjects}
    for subject, signs in _SIGNS.items():
        # Errors alone do not tell which tool found them: a test run prints a compiler's too.
        if subject not in named and any(map(end.__contains__, signs.clues)) and result_in(end, subject):
            runs.append(ShownRun(None, (subject,), True))
    return runs


def _hooks(output: str) -> Iterator[ShownRun]:
    if "...." not in output:
        return
    for name, result in compiled(_HOOK).findall(output):
        if subjects := subjects_of(name.lower().split()):
            yield ShownRun(name, subjects, result == "Passed")


def _echoed(output: str, succeeded: bool) -> Iterator[ShownRun]:
    for line in compiled(_ECHOED).findall(output):
        for command in line.split("&&"):
            words = command.split()
            subjects = subjects_of(words) if words else ()
            if subjects and "checks" not in subjects:
                passed = True if succeeded else result_in(output, subjects[0])
                yield ShownRun(command.strip(), subjects, passed)


def _has_line(pattern: str, text: str) -> bool:
    return compiled(pattern).search(text) is not None
