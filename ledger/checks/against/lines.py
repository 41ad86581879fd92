"""Which of the changed statements do the tests run?"""

import posixpath
from itertools import groupby

from msgspec import Struct

from ...core.events import LinesRun, UnrunStretch
from ..trials.files import Files, Version
from ..trials.model import Selection, Trial
from ..trials.rewriting.source import ChangedSource, Statement, can_rewrite, changed_lines
from ..trials.selection import is_test_module
from .inquiry import Inquiry, doubt_about, failures_in

_MOST_WITNESSES = 50


class Reached(Struct, frozen=True):
    """A changed statement that ran."""

    source: ChangedSource
    statement: Statement
    by: tuple[str, ...]  # The tests that ran it, as the probes name them.


class Exercised(Struct, frozen=True):
    lines: tuple[LinesRun, ...] = ()
    reached: tuple[Reached, ...] = ()
    trial: Trial = Trial()


def exercised(inquiry: Inquiry) -> Exercised:
    """One trial of all the tests, with a probe before each changed statement."""
    change = inquiry.change
    numbers = _numbered(inquiry.sources)
    others = [path for path in change.changed_code if not can_rewrite(path)]
    has_report = any(step.check.coverage for step in inquiry.steps)
    files: Files = {}
    for source, of_source in numbers.items():
        files[source.path] = inquiry.version_of(source, source.with_probes(of_source))
    trial = Trial()
    witnesses = _witnesses(inquiry)
    if files or (others and has_report):
        selection = Selection(reported=tuple(others) if has_report else ())
        trial = inquiry.trials.once("with probes in the changed code", witnesses | files, inquiry.steps, selection)

    marks = _marks_in(trial)
    doubt = _why_not_all_seen(trial, witnesses)
    lines = [_by_report(inquiry, path, trial, has_report) for path in others]
    reached = []
    for source in inquiry.sources:
        of_source = numbers.get(source, {})
        ran = [Reached(source, statement, marks[number]) for statement, number in of_source.items() if number in marks]
        reached += ran
        why = doubt or _why_not_this_version(inquiry, source, trial)
        lines.append(_by_probes(source, {each.statement for each in ran}, why))
    lines = [each for each in lines if each.ran or each.never_ran or each.why]
    return Exercised(tuple(sorted(lines, key=lambda each: each.path)), tuple(reached), trial)


def _numbered(sources: list[ChangedSource]) -> dict[ChangedSource, dict[Statement, int]]:
    numbers: dict[ChangedSource, dict[Statement, int]] = {}
    number = 0
    for source in sources:
        for statement in source.statements if source.is_parsed else ():
            if source.language.can_probe(statement.node):
                number += 1
                numbers.setdefault(source, {})[statement] = number
    return numbers


def _witnesses(inquiry: Inquiry) -> Files:
    """Some test files as they are. If nothing reads these either, the tests ran somewhere else, such as in Docker."""
    tests = [path for path in inquiry.change.todays_tests if is_test_module(path)]
    step = len(tests) // _MOST_WITNESSES + 1
    return inquiry.change.as_they_are(tests[::step])


def _marks_in(trial: Trial) -> dict[int, tuple[str, ...]]:
    marks: dict[int, tuple[str, ...]] = {}
    for check in trial.checks:
        for number, tests in check.marks.items():
            marks[int(number)] = (*marks.get(int(number), ()), *tests)
    return marks


def _why_not_all_seen(trial: Trial, witnesses: Files) -> str | None:
    """A probe that fired shows that its statement ran. That one did not fire shows nothing, unless all went well."""
    if doubt := doubt_about(trial):
        return doubt
    if failures := failures_in(trial):
        first = failures[0]
        error = first.error.message.partition("\n")[0]
        return f"{first.test or 'the check'} fails in a trial with probes in the code ({error})"
    if witnesses and witnesses.keys() <= set(trial.unread) and not _marks_in(trial):
        return "the checks did not read the trial's files; they may run in a container, or on a build"
    return None


def _why_not_this_version(inquiry: Inquiry, source: ChangedSource, trial: Trial) -> str | None:
    if source.path not in trial.unread:
        return None
    is_installed = any(source.path in check.copies_loaded for check in trial.checks)
    if is_installed or inquiry.trials.products_of([source.path]):
        return "the checks use a built or installed copy of it; add the command that makes that as a check before them"
    return None


def _by_probes(source: ChangedSource, ran: set[Statement], why: str | None) -> LinesRun:
    """Of several statements on one line, it is enough that one ran."""
    if not source.is_parsed:
        return LinesRun(path=source.path, why="runcard cannot parse it")
    lines_run = {statement.line for statement in ran}
    rest = [statement for statement in source.statements if statement.line not in lines_run]
    unprobed = {statement.line for statement in rest if not source.language.can_probe(statement.node)}
    never_ran = [statement for statement in rest if statement.line not in unprobed]
    if why and never_ran:
        return LinesRun(path=source.path, ran=tuple(sorted(lines_run)), why=why)
    return LinesRun(
        path=source.path,
        ran=tuple(sorted(lines_run)),
        never_ran=tuple(sorted({statement.line for statement in never_ran})),
        stretches=_stretches(source, never_ran),
        why=f"no probe fits line {min(unprobed)}, which the compiler may evaluate or leave out" if unprobed else None,
    )


def _stretches(source: ChangedSource, never_ran: list[Statement]) -> tuple[UnrunStretch, ...]:
    """Neighbours in one function go together."""
    unrun = set(never_ran)
    stretches = []
    for (is_unrun, function), group in groupby(source.statements, lambda each: (each in unrun, each.function)):
        lines = [statement.line for statement in group]
        if is_unrun:
            stretches.append(UnrunStretch(min(lines), max(lines), function))
    return tuple(stretches)


def _by_report(inquiry: Inquiry, path: str, trial: Trial, has_report: bool) -> LinesRun:
    if not has_report:
        suffix = posixpath.splitext(path)[1]
        return LinesRun(path=path, why=f"{suffix} files need a coverage report; name one in the check's `coverage`")
    hits = [check.covered[path] for check in trial.checks if path in check.covered]
    if not hits:
        return LinesRun(path=path, why=doubt_about(trial) or "the check wrote no coverage report that names it")
    today = inquiry.change.today[path] or Version("file", b"")
    changed = changed_lines(inquiry.change.earlier_text_of(path), today.data)
    ran = {line for each in hits for line in each.ran if line in changed}
    never_ran = sorted({line for each in hits for line in each.never_ran if line in changed} - ran)
    stretches = []
    for is_unrun, group in groupby(sorted({*ran, *never_ran}), lambda line: line not in ran):
        lines = list(group)
        if is_unrun:
            stretches.append(UnrunStretch(lines[0], lines[-1], None))
    return LinesRun(path=path, ran=tuple(sorted(ran)), never_ran=tuple(never_ran), stretches=tuple(stretches))
