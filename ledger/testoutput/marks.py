"""The vocabulary in which a runner's format is described, and the search for it in a text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from enum import IntEnum, auto
from functools import cache

from msgspec import Struct

from .report import RunnerReport

MOST_NAMES = 200  # Of failing tests, for one run.
_NAMED_GROUP = r"\(\?P<\w+>"


class Sign(IntEnum):
    """What a line says about a run."""

    BEGIN = auto()  # A session's header.
    TRACE = auto()  # The runner was here. It may be printed out of order, so it counts only where nothing else does.
    PLAN = auto()  # How many tests there are in all.
    START = auto()  # A test or a suite began.
    PASS = auto()  # One test, file or class...
    FAIL = auto()
    SKIP = auto()
    NO_TEST = auto()  # The summary counts this as a passed test, but it is a file with no test.
    NAME = auto()  # Names a failure, but proves none.
    BROKEN = auto()  # A failure that no count outweighs, such as a build error.
    ABORT = auto()  # The run was cut short.
    SUITE = auto()  # The result of one part of the run. Parts add up.
    SUMMARY = auto()  # The result of the run.
    PARTIAL = auto()  # A piece of the summary, the rest of which was cut off.
    EMPTY = auto()  # There was no test to run.
    DONE = auto()  # A build tool succeeded...
    HALT = auto()  # ...or gave up.


class Needs(IntEnum):
    """What must be known about the command before a line alone shows a test run."""

    NOTHING = 0
    TEST_COMMAND = 1  # It was meant to run tests, as `make test` is.
    THIS_RUNNER = 2


class Rule(Struct, frozen=True, eq=False):
    """A pattern that matches from the start of a line.

    Groups that give facts are `name`; `counts`, a list such as `1 failed, 2 passed`; and the numbers `passed`,
    `failed`, `skipped` and `total`. Groups that speak by matching at all are `broken` (it failed, whatever the counts),
    `idle` (it ran no test), `cut` (it stopped early) and `skips_pass` (the total hides the skipped tests listed above).
    It has no unnamed group that captures.

    It must not fail after reading an unbounded number of lines, which would make the search quadratic.
    """

    sign: Sign
    pattern: str
    needs: Needs = Needs.NOTHING


class Mark(Struct, frozen=True):
    """A place where a rule matched."""

    rule: Rule
    start: int
    text: str
    groups: dict[str, str]

    def group(self, name: str) -> str:
        return self.groups.get(name, "")


class RunnerOutput(Struct, frozen=True):
    """One invocation, and the offsets of its first and last marks."""

    report: RunnerReport
    start: int
    end: int
    # Stretches seen from a header to its result, so that whatever lies within was printed by this run's tests.
    sessions: tuple[tuple[int, int], ...] = ()


class Format:
    """A runner's rules. It needs a `fold` of its own only where the usual one cannot put its marks together."""

    def __init__(
        self, runners: tuple[str, ...], literals: tuple[str, ...], *rules: Rule, fold: Fold | None = None
    ) -> None:
        self.runners = runners  # The first is the usual one.
        # Unless the hint names this runner, the rules are tried only on a text that holds one of these.
        self.literals = literals
        self.rules, self.fold = rules, fold


Fold = Callable[[Format, list[Mark], Needs], Iterable[RunnerOutput]]


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiled on first use, because a hook imports this package on every tool call."""
    return re.compile(pattern, re.MULTILINE | re.ASCII)


@cache
def _any_rule(form: Format) -> re.Pattern[str]:
    """Searches for all the rules in one pass. Each ends in an empty group, whose number tells which one matched."""
    choices = (rf"(?:{re.sub(_NAMED_GROUP, '(?:', rule.pattern)})()" for rule in form.rules)
    return compiled(rf"\n(?:{'|'.join(choices)})")


def find_marks(form: Format, text: str) -> list[Mark]:
    """In order of position. Where rules overlap, the first to start wins, and then the first listed."""
    marks = []
    for found in _any_rule(form).finditer(text):
        rule, start = form.rules[(found.lastindex or 1) - 1], found.start()
        own = compiled(rule.pattern).match(text, start + 1) if "(?P<" in rule.pattern else None
        marks.append(Mark(rule, start, found[0][1:], own.groupdict("") if own else {}))
    return marks


def first_names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in names if name))[:MOST_NAMES]
