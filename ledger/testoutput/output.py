"""Read a command's output: which test runs it shows, and how each of them ended."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from operator import attrgetter

from msgspec.structs import replace

from .details import flaky_count_in, seconds_in
from .fold import fold
from .formats import FORMATS, WRAPPERS
from .marks import Format, Needs, RunnerOutput, compiled, find_marks
from .names import tests_named_in
from .report import RunnerReport, combine
from .terminal import Stream, plain, split_streams

# One search for a stem that is absent saves the searches for every literal that holds it.
_STEMS = ("FAIL", "PASS", "ERROR", " passed", " fail", "Test", " tests", "test", "pass", " in ", "ok", "[")
# A literal with no stem goes under its rarest character, which is quicker still to look for.
_RAREST_FIRST = "⎯─✖\u2139%!#|\t*={\"':(,OERFNDTSPB"
_RUNNER_NAMES = frozenset(name for form in FORMATS for name in form.runners)
_BELOW_COVERAGE = (
    r"\n(?:FAIL Required test coverage of |(?:ERROR: )?Coverage failure: total of "
    r"|Jest: .{0,200}coverage threshold for |ERROR: Coverage for \w++ \([\d.]++%\) does not meet )"
)
# The last words of make, npm, pnpm, yarn, bun, just, task, turbo, tox and nox on a test task, or of a crash.
_FAILED_AFTERWARDS = (
    r"\n(?:g?make(?:\[\d++\])?: \*\*\* \[(?:[^\]\n:]++:\d++: )?[\w/-]{0,40}(?:test|check)[\w-]*+\] Error \d++$"
    r"|npm (?:error|ERR!) Lifecycle script `test|.{0,3}ELIFECYCLE.{1,6}Test failed"
    r"|error Command failed with exit code|error: (?:script \"|Recipe `)test|task: Failed to run task \"test"
    r"|Failed: ++[^\s#]++#test| *+evaluation failed :\(|nox > (?:Session \S++ failed|\* \S++ failed)"
    r"|.{0,3}ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL .*? test|Fatal Python error: )"
)
_ENDING_LENGTH = 2000


class _Prefilter:
    """Rules out most formats, and most texts altogether, by searching for literals."""

    def __init__(self, formats: Sequence[Format]) -> None:
        self._formats = formats
        self._by_stem: dict[str, list[tuple[str, int]]] = {}
        self._by_runner: dict[str | None, set[int]] = {}
        for index, form in enumerate(formats):
            for literal in form.literals:
                stem = next((stem for stem in (*_STEMS, *_RAREST_FIRST) if stem in literal), literal)
                self._by_stem.setdefault(stem, []).append((literal, index))
            for runner in form.runners:
                self._by_runner.setdefault(runner, set()).add(index)

    def candidates(self, text: str, runner: str | None) -> list[Format]:
        found = set(self._by_runner.get(runner, ()))
        for stem in filter(text.__contains__, self._by_stem):
            for literal, index in self._by_stem[stem]:
                if index not in found and literal in text:
                    found.add(index)
        return [self._formats[index] for index in sorted(found)]


_RUNNERS, _WRAPPERS = _Prefilter(FORMATS), _Prefilter(WRAPPERS)


def read_output(text: str, runner: str | None = None, *, with_tests: bool = False) -> RunnerReport | None:
    """All the test runs in `text` as one report, or None if it shows no test runner.

    `runner` is the hint from `runner_of`. Without it only unmistakable signs count.
    `with_tests` also fills in the report's `tests`, which takes longer.
    """
    if not (runs := read_runs(text, runner)):
        return None
    report = combine(runs)
    if not with_tests:
        return report
    tests = tests_named_in(text, runs)
    return replace(report, tests=tests, seconds=seconds_in(text, tests), flaky=flaky_count_in(text))


def read_runs(text: str, runner: str | None = None) -> list[RunnerReport]:
    """Each separate invocation of a runner that `text` shows, in order."""
    text = plain(text)
    formats, wrappers = _RUNNERS.candidates(text, runner), _WRAPPERS.candidates(text, runner)
    if not formats and not wrappers:
        return []
    streams = split_streams(text)
    reports = _read_streams(formats, streams, runner)
    if wrappers:
        # A wrapper's verdict repeats its runner's, so it matters only where that is missing or too kind.
        verdicts = _read_streams(wrappers, streams, runner)
        if not reports:
            reports = verdicts
        elif all(report.outcome != "failed" for report in reports):
            reports += [verdict for verdict in verdicts if verdict.outcome == "failed"]
    ending = max(len(text) - _ENDING_LENGTH, 0)
    if reports and "overage" in text and any(compiled(_BELOW_COVERAGE).search(stream.text) for stream in streams):
        reports[-1] = replace(reports[-1], below_coverage=True)
    elif {report.outcome for report in reports} == {"passed"} and compiled(_FAILED_AFTERWARDS).search(text, ending):
        reports[-1] = replace(reports[-1], failed_afterwards=True, complete=False)
    return reports


def _known(form: Format, runner: str | None) -> Needs:
    if runner is None:
        return Needs.NOTHING
    if runner in form.runners:
        return Needs.THIS_RUNNER
    return Needs.NOTHING if runner in _RUNNER_NAMES else Needs.TEST_COMMAND


def _read_streams(formats: list[Format], streams: list[Stream], runner: str | None) -> list[RunnerReport]:
    """A labelled task's output may lie within a session, but not in another task's."""
    runs = _read_stream(formats, streams[0], runner)
    if len(streams) > 1:
        runs = [_by_line(run, streams[0]) for run in runs]
        labelled = []
        for stream in streams[1:]:
            # A log can have a label on every line, and few of them are tasks.
            shown = [form for form in formats if runner in form.runners or any(w in stream.text for w in form.literals)]
            labelled += [_by_line(run, stream) for run in _read_stream(shown, stream, runner)]
        runs += _outside(runs, labelled)
    return [run.report for run in sorted(runs, key=attrgetter("end"))]


def _by_line(run: RunnerOutput, stream: Stream) -> RunnerOutput:
    """The run placed by line numbers of the whole output, since offsets in different streams do not compare."""
    line = stream.line_number
    return RunnerOutput(run.report, line(run.start), line(run.end), tuple((line(a), line(b)) for a, b in run.sessions))


def _read_stream(formats: list[Format], stream: Stream, runner: str | None) -> list[RunnerOutput]:
    runs: list[RunnerOutput] = []
    for form in formats:
        if marks := find_marks(form, stream.text):
            runs += (form.fold or fold)(form, marks, _known(form, runner))
    return _outside(runs, runs) if len(runs) > 1 else runs


def _outside(outer: list[RunnerOutput], runs: list[RunnerOutput]) -> list[RunnerOutput]:
    """The runs that are not output captured within a session of the outer ones."""
    spans = sorted(span for run in outer for span in run.sessions)
    reach = [-1, *accumulate((end for _, end in spans), max)]
    return [run for run in runs if reach[bisect_left(spans, (run.start, -1))] <= run.end]
