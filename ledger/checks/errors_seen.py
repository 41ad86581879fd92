"""Finds the error that a failing test met, in its runner's output."""

# ruff: noqa: RUF001 (runners print symbols that look like letters)

import re
from collections.abc import Iterable

from ..core.events import ErrorSeen
from ..testoutput.marks import compiled
from ..testoutput.terminal import plain, split_streams

_MOST_LINES = 6
_LONGEST_LINE = 240
_LINES_AFTER_A_NAME = 60
_MOST_MENTIONS = 8

# The first line of an error, in any of the runners. What the group matches is left out.
_ERROR = (
    r"(?P<lead>E {3,}| *error: (?:\|-|')?| *#? *)"
    r"(?:(?<=E   ).|(?<=error: ).|(?<=\|-)$|(?<=')."
    r"|[\w.$]*(?:Error|Exception|Failure)\b(?: \[\w+\])?(?::|$)|expect\(.*\)\.|panic: |thread '.*' .*panicked at "
    r"|error(?:\[E\d+\])?: |\S+\.\w+[(:]\d+[,:]\d*\)?:? +\S|\S+_test\.go:\d+: *$|Cannot find module )"
)
# Where an error's own words end, and a stack, a quotation or the next test begins.
_END = (
    r" *#? *(?:at |--- |=== |---- |stack:|code:|name:|\.\.\.$|note: run with|stack backtrace:|goroutine \d|FAIL\b|❯ "
    r"|>? *\d+ ?\||[_=⎯]{5}|-{20}|\^+$|Require stack:)"
)
_NO_CAUSE = r"could not compile|test failed|Lifecycle script|\d+ subtests? failed|Error \d+$"
_NEXT_TEST = (
    r" *(?:--- (?:PASS|SKIP)|=== (?:RUN|PAUSE|CONT|NAME)|ok \d|# Subtest:|[✓✔√✕×✖] |test \S+ \.\.\. |\d+ passing)"
)


def errors_in(output: str, failed: Iterable[str]) -> dict[str, ErrorSeen]:
    """For those of the failed tests whose error the output shows."""
    lines = _lines_of(output)
    found = {}
    for name in failed:
        title = re.split(r"::| > ", name)[-1]
        ends_a_name = re.compile(rf"(?<!\w){re.escape(title)}(?![\w/]| \w(?!tdout))")
        mentions = [number for number, line in enumerate(lines) if title in line and ends_a_name.search(line)]
        for number in mentions[:_MOST_MENTIONS]:
            if error := _first_error(_until_next_test(lines, number)):
                found[name] = error
                break
    return found


def first_error(output: str) -> ErrorSeen:
    """For a command that failed before it named any test: its first error, or else its last words."""
    lines = _lines_of(output)
    return _first_error(lines) or ErrorSeen(shortened("\n".join([line for line in lines if line][-_MOST_LINES:])))


def shortened(message: str) -> str:
    lines = [line.rstrip() for line in message.splitlines() if line.strip()]
    return "\n".join(_cut(line) for line in lines[:_MOST_LINES])


def _cut(line: str) -> str:
    if len(line) <= _LONGEST_LINE:
        return line
    half = _LONGEST_LINE // 2
    return f"{line[:half]} ... {line[-half:]}"


def _lines_of(output: str) -> list[str]:
    return [line for stream in split_streams(plain(output)) for line in stream.text.split("\n")]


def _until_next_test(lines: list[str], number: int) -> list[str]:
    stretch = []
    for line in lines[number + 1 : number + _LINES_AFTER_A_NAME]:
        if compiled(_NEXT_TEST).match(line):
            break
        stretch.append(line)
    return stretch


def _first_error(lines: list[str]) -> ErrorSeen | None:
    for number, line in enumerate(lines):
        start = compiled(_ERROR).match(line)
        if start is None or compiled(_NO_CAUSE).search(line):
            continue
        said = [line[start.end("lead") :].removesuffix("'") if "'" in start["lead"] else line[start.end("lead") :]]
        for following in lines[number + 1 : number + 3 * _MOST_LINES]:
            if compiled(_END).match(following):
                break
            said.append(following.strip().removeprefix("E ").removeprefix("# ").strip())
        place = compiled(r"(?:[._-](?:test|spec)|test_\w*|tests?/[\w/-]+)\.\w+[:(](\d+)").search(
            "\n".join(lines[number:])
        )
        return ErrorSeen(shortened("\n".join(said)), int(place[1]) if place else None)
    return None
