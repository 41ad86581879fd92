"""pytest, whose tests may print whole sessions of their own."""

from collections import Counter

from msgspec.structs import replace

from ..fold import report_of, tally
from ..marks import Format, Mark, Needs, Rule, RunnerOutput, Sign, compiled, first_names
from ..report import RunnerReport

_WORD = r"(?:passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?|rerun|subtests? \w++)"
_COUNTS = rf"(?P<counts>no tests ran|\d++ {_WORD}(?:, \d++ [a-z][a-z -]*?)*?)"
_DURATION = r" in \d[\d.]*+(?:s| seconds)(?: \([^()\n]*+\))?"
_PERCENT = r"\[ *+(?:(?P<percent>\d++)%|(?P<done>\d++)/(?P<of>\d++))\]"
_NODE = r"(?P<name>[^\s:]++::\S.*?)"
_WORKER = r"\[gw\d++\] (?:\[ *+\d++%\] )?"
_LETTERS = {"passed": ".X", "failed": "FE", "skipped": "sx"}
_LETTER_OF = {"PASSED": ".", "XPASS": "X", "SKIPPED": "s", "XFAIL": "x"}
_RESULTS = (Sign.SUMMARY, Sign.EMPTY)
_FAILURES = Rule(Sign.FAIL, r"=++ (?:FAILURES|ERRORS) =++$")
_CAPTURED = Rule(Sign.TRACE, r"-++ Captured \w++ \w++ -++$")

_RULES = (
    # Under `-s`, an inner session's header follows the outer session's progress on the same line.
    Rule(Sign.BEGIN, r"(?P<lead>[^=\n]{0,200}+)=++ test session starts =++$"),
    Rule(Sign.SUMMARY, rf"(?P<ruled>=++ )?{_COUNTS}{_DURATION}(?: =++)?$"),
    Rule(
        Sign.SUMMARY, r"(?P<ruled>Results) \([\d.]++s\):(?P<counts>(?>(?:\n ++(?:\d++ \w++|- .*+)$)+))"
    ),  # pytest-sugar
    # What `grep -o` leaves of a summary can show a failure, but may hide one.
    Rule(Sign.FAIL, rf"[1-9]\d*+ failed(?>(?:, \d++ {_WORD})*)$", Needs.THIS_RUNNER),
    Rule(Sign.TRACE, r"\d++ passed$", Needs.THIS_RUNNER),
    Rule(Sign.EMPTY, r"(?:=++ )?(?:no|\d++(?:/\d++)?) tests? collected.* in \d", Needs.THIS_RUNNER),
    Rule(Sign.EMPTY, r"(?:pytest|py\.test|__main__\.py|python -m pytest): error: ", Needs.THIS_RUNNER),
    Rule(Sign.START, rf"(?:\S++(?<=\.py) |\S++(?<=\.rst) |\S++(?<=\.md) )?(?P<dots>[.FEsxXRu,-]*+) ++{_PERCENT}$"),
    Rule(Sign.START, r"\S++(?<=\.py) (?P<dots>[.FEsxXR]++)$", Needs.THIS_RUNNER),
    Rule(Sign.START, r"(?P<dots>(?!E$|\.\.\.$)[.FEsxXR]++)$", Needs.THIS_RUNNER),
    Rule(
        Sign.FAIL, rf"(?:{_WORKER})?(?:FAILED|ERROR) (?P<name>[^\s:]++::\S.*?|(?=\S*test)[^\s:]++(?<=\.py))(?: - .*+)?$"
    ),
    Rule(Sign.FAIL, rf"{_NODE} (?:FAILED|ERROR)(?: ++{_PERCENT})?$"),
    Rule(Sign.PASS, rf"{_NODE} (?P<word>PASSED|SKIPPED|XFAIL|XPASS)\b.*{_PERCENT}$"),
    Rule(Sign.PASS, rf"\[gw\d++\] {_PERCENT} (?P<word>PASSED|SKIPPED|XFAIL|XPASS) "),
    Rule(Sign.PASS, rf"{_NODE} (?:PASSED|SKIPPED|XFAIL|XPASS)\b|(?:{_WORKER})?PASSED [^\s:]++::"),
    _FAILURES,
    Rule(Sign.NAME, r"___++ (?:ERROR (?:at \w++ of|collecting) )?(?P<name>[^\s:]++) ___++$"),
    Rule(Sign.BROKEN, r"!++ Interrupted: \d++ errors? during collection|ImportError while loading conftest "),
    Rule(Sign.BROKEN, r"INTERNALERROR> Traceback "),
    Rule(Sign.ABORT, r"!++ (?:KeyboardInterrupt|_pytest\.outcomes\.Exit|Exit:|Interrupted|xdist\.\S*Interrupted)"),
    Rule(Sign.ABORT, r"\(to show a full traceback on KeyboardInterrupt "),
    Rule(Sign.TRACE, r"=++ (?:short test summary info|warnings summary) =++$|-- Docs: https://docs\.pytest\.org"),
    _CAPTURED,
)
# A run of lines that each show only passed or skipped tests: under `-v`, under xdist, or as dots.
_PASSING_LINES = (
    r"\n(?>(?:(?:[^ \n]*+ (?:PASSED|[.sxX]++)|[.sxX]++) ++\[ *+\d++%\] *+\n"
    r"|\[gw\d++\] \[ *+\d++%\] PASSED [^ \n]++ ?\n(?:[\w/.]++::[^ \n]++ ?\n)?){2,})"
)


def without_passing_tests(text: str) -> str:
    """For output that is too long to read whole. pytest's summary counts those tests, and its probe names them."""
    return compiled(_PASSING_LINES).sub("\n", text) if "%]" in text else text


class _PytestSession:
    def __init__(self, start: int, has_header: bool = False) -> None:
        self.start = self.end = start
        self.has_header = has_header
        self.credible = False
        self.seen: set[Sign] = set()
        self.letters: Counter[str] = Counter()  # How often the progress display shows each.
        self.reached_end = False  # The progress display showed 100%.
        self.steps: list[tuple[int, Mark]] = []  # Each percentage, after how many results.
        self.shows_captures = False
        self.lists_failures = False
        self.shows_percent = False
        self.node_ids: list[str] = []
        self.headings: list[str] = []
        self.inner: list[RunnerOutput] = []

    def add(self, mark: Mark, known: Needs) -> None:
        sign, credible = mark.rule.sign, mark.rule.needs <= known
        self.end = mark.start
        self.credible |= credible and sign is not Sign.NAME
        self.shows_captures |= mark.rule is _CAPTURED
        self.lists_failures |= mark.rule is _FAILURES
        self.shows_percent |= _is_percent_line(mark)
        self.seen.add(sign)
        if mark.group("word") or (sign is Sign.START and (credible or self.has_header)):
            dots = _LETTER_OF.get(mark.group("word")) or mark.group("dots")
            for letter in set(dots):
                self.letters[letter] += dots.count(letter)
            done, total = mark.group("done"), mark.group("of")
            self.reached_end = done == total if total else mark.group("percent") == "100"
            if total or mark.group("percent"):
                self.steps.append((sum(self.letters.get(each, 0) for each in "".join(_LETTERS.values())), mark))
        elif sign is Sign.FAIL:
            self.node_ids.append(mark.group("name"))
        elif sign is Sign.NAME:
            self.headings.append(mark.group("name"))

    def lists_every_test(self) -> bool:
        """Each percentage is what the results so far make it. A lone line could be the last of many."""
        if not self.reached_end or not self.steps or not (total := self.steps[-1][0]):
            return False
        adds_up = all(
            str(done) == mark.group("done") or str(done * 100 // total) == mark.group("percent")
            for done, mark in self.steps
        )
        return adds_up and (self.has_header or len(self.steps) > 1 or bool(self.steps[0][1].group("done")))

    def shows_failure(self) -> bool:
        return Sign.FAIL in self.seen or Sign.BROKEN in self.seen or "F" in self.letters or "E" in self.letters

    def closed_by(self, mark: Mark) -> RunnerOutput:
        span, encloses = (self.start, mark.start), self.has_header or self.shows_captures or self.inner
        return RunnerOutput(self._settled(_summary(mark)), *span, sessions=(span,) if encloses else ())

    def contradicts_a_pass(self) -> bool:
        """Whether a clean summary must be a later run's, this one having been cut, as by `head`."""
        if self.has_header or self.inner or self.shows_captures:
            return self.lists_failures
        return Sign.FAIL in self.seen or (self.shows_percent and "F" in self.letters)

    def is_noise(self) -> bool:
        """Stray dots or letters, as in a directory listing."""
        telling = {Sign.BEGIN, Sign.PASS, Sign.FAIL, Sign.BROKEN, Sign.ABORT}
        return not (self.shows_percent or self.inner or self.seen & telling)

    def left_open(self) -> list[RunnerOutput]:
        """With no summary, what looked like inner sessions may as well be later ones."""
        if not self.credible:
            return self.inner
        report = RunnerReport(
            runner="pytest", outcome="failed" if self.shows_failure() else "unfinished", complete=False
        )
        whole = self.lists_every_test() and not self.shows_failure()
        has_dots = any(not mark.group("word") for _, mark in self.steps)
        shows_each_failure = Sign.FAIL not in self.seen or "F" in self.letters
        if self.reached_end and self.letters and (whole or has_dots) and shows_each_failure:
            counts = {meaning: sum(self.letters.get(each, 0) for each in own) for meaning, own in _LETTERS.items()}
            report = replace(report_of("pytest", counts), complete=whole)
        end = self.start if self.inner else self.end
        return [RunnerOutput(self._settled(report), self.start, end), *self.inner]

    def _settled(self, report: RunnerReport) -> RunnerReport:
        if report.outcome == "failed" or Sign.BROKEN in self.seen:
            names = first_names(self.node_ids) or first_names(self.headings)
            return replace(report, outcome="failed", failed=report.failed or None, failures=names)
        if Sign.ABORT in self.seen:
            return replace(report, outcome="unfinished", complete=False)
        return report


def _summary(mark: Mark) -> RunnerReport:
    text = mark.group("counts")
    counts = {"passed": 0} | tally(text.replace("subtests failed", "failed"))
    if not counts["passed"] and "xpassed" in text:
        counts |= tally(text.replace("xpassed", "passed"))
    return report_of("pytest", counts)


def _is_percent_line(mark: Mark) -> bool:
    return mark.rule.sign is Sign.START and mark.rule.needs is Needs.NOTHING


def _fold(form: Format, marks: list[Mark], known: Needs) -> list[RunnerOutput]:
    runs: list[RunnerOutput] = []
    stack: list[_PytestSession] = []  # The open sessions, each within the one before.
    for mark in marks:
        if mark.rule.sign not in _RESULTS:
            finished = _pop_if_over(stack, mark)
            (stack[-1].inner if stack else runs).extend(finished)
            _open_if_new(stack, mark)
            stack[-1].add(mark, known)
        elif mark.rule.needs <= known or (stack and stack[-1].has_header):
            finished = _close(stack, mark)
            (stack[-1].inner if stack else runs).extend(finished)
    for session in stack:
        if not (runs and _is_postscript(session, runs[-1])):
            runs.extend(session.left_open())
    return runs


def _pop_if_over(stack: list[_PytestSession], mark: Mark) -> list[RunnerOutput]:
    """A quiet session with no summary, as under `-qq`, ends where the next begins."""
    if not stack or stack[-1].has_header or stack[-1].shows_captures:
        return []
    begins = mark.rule.sign is Sign.BEGIN and not _interrupts_progress(mark)
    if not begins and not (_is_percent_line(mark) and Sign.FAIL in stack[-1].seen and stack[-1].reached_end):
        return []
    session = stack.pop()
    return [] if session.is_noise() else session.left_open()


def _interrupts_progress(mark: Mark) -> bool:
    lead = mark.group("lead")
    return bool(lead) and not lead.strip(".sxX")


def _open_if_new(stack: list[_PytestSession], mark: Mark) -> None:
    at, begins = mark.start, mark.rule.sign is Sign.BEGIN
    if begins and not stack and _interrupts_progress(mark):
        stack.append(_PytestSession(at - 1))
    if begins or not stack or (_is_percent_line(mark) and stack[-1].shows_captures):
        stack.append(_PytestSession(at, has_header=begins))


def _close(stack: list[_PytestSession], mark: Mark) -> list[RunnerOutput]:
    """End the session that the summary belongs to. Only a session with a header rules its summary with `=`."""
    at, ruled = mark.start, bool(mark.group("ruled"))
    if ruled and len(stack) > 1 and not stack[-1].has_header and stack[-2].has_header:
        stack.pop()
    if stack and stack[-1].has_header and not ruled and mark.rule.sign is Sign.SUMMARY:
        stack[-1].lists_failures = False  # They were this quiet inner session's.
    elif stack:
        session = stack.pop()
        run = session.closed_by(mark)
        if run.report.outcome == "failed" or not session.contradicts_a_pass():
            return [run]
        return [*session.left_open(), _PytestSession(at).closed_by(mark)]
    return [_PytestSession(at).closed_by(mark)]


def _is_postscript(session: _PytestSession, earlier: RunnerOutput) -> bool:
    """Noise, or the failures that a later `grep` picked from the same log."""
    repeats_failures = earlier.report.outcome == "failed" and session.shows_failure()
    is_a_run = session.has_header or session.shows_percent or session.inner
    return session.is_noise() or (repeats_failures and not is_a_run)


_LITERALS = (
    "passed in ",
    "failed in ",
    "skipped in ",
    "deselected in ",
    "warning in ",
    "warnings in ",
    "error in ",
    "errors in ",
    "rerun in ",
    "no tests ran",
    " passed, ",
    "%]",
    "= test session starts",
    "Results (",
    "= FAILURES =",
    "= ERRORS =",
    "= short test summary",
    "FAILED",
    "ERROR ",
    " ERROR",
    "PASSED",
    "!!! ",
    "conftest '",
    "INTERNALERROR>",
)
FORMAT = Format(("pytest",), _LITERALS, *_RULES, fold=_fold)
