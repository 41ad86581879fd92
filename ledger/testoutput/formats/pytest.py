"""pytest, whose tests may print whole sessions of their own."""

from __future__ import annotations

from collections import Counter

from msgspec.structs import replace

from ..counts import report_of, tally
from ..marks import Format, Mark, Needs, Rule, Run, Sign, first_names
from ..report import Report

_WORD = r"(?:passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?|rerun|subtests? \w++)"
_COUNTS = rf"(?P<counts>no tests ran|\d++ {_WORD}(?:, \d++ [a-z][a-z -]*?)*?)"
_DURATION = r" in \d[\d.]*+(?:s| seconds)(?: \([^()\n]*+\))?"
_PERCENT = r"\[ *+(?:(?P<percent>\d++)%|(?P<done>\d++)/(?P<of>\d++))\]"
_NODE = r"(?P<name>[^\s:]++::\S.*?)"
_WORKER = r"\[gw\d++\] (?:\[ *+\d++%\] )?"
_CAPTURED = Rule(Sign.TRACE, r"-++ Captured \w++ \w++ -++$")

_RULES = (
    # Under `-s`, an inner session's header follows the outer session's progress on the same line.
    Rule(Sign.BEGIN, r"(?:[^=\n]{0,200}+)=++ test session starts =++$"),
    Rule(Sign.SUMMARY, rf"(?P<ruled>=++ )?{_COUNTS}{_DURATION}(?: =++)?$"),
    Rule(Sign.SUMMARY, r"(?P<ruled>Results) \([\d.]++s\):(?P<counts>(?:\n ++(?:\d++ \w++|- .*+)$)++)"),  # pytest-sugar
    # What `grep -o` leaves of a summary can show a failure, but may hide one.
    Rule(Sign.FAIL, rf"[1-9]\d*+ failed(?:, \d++ {_WORD})*+$", Needs.THIS_RUNNER),
    Rule(Sign.TRACE, r"\d++ passed$", Needs.THIS_RUNNER),
    Rule(Sign.EMPTY, r"(?:=++ )?(?:no|\d++(?:/\d++)?) tests? collected.* in \d", Needs.THIS_RUNNER),
    Rule(Sign.EMPTY, r"(?:pytest|py\.test|__main__\.py|python -m pytest): error: ", Needs.THIS_RUNNER),
    Rule(Sign.START, rf"(?:\S++(?<=\.py) |\S++(?<=\.rst) |\S++(?<=\.md) )?(?P<dots>[.FEsxXRu,-]*+) ++{_PERCENT}$"),
    Rule(Sign.START, r"\S++(?<=\.py) (?P<dots>[.FEsxXR]++)$", Needs.THIS_RUNNER),
    Rule(Sign.START, r"(?P<dots>(?!E$|\.\.\.$)[.FEsxXR]++)$", Needs.THIS_RUNNER),
    Rule(Sign.FAIL, rf"(?:{_WORKER})?(?:FAILED|ERROR) (?P<name>[^\s:]++(?:::\S.*?|(?<=\.py)))(?: - .*+)?$"),
    Rule(Sign.FAIL, rf"{_NODE} (?:FAILED|ERROR)(?: ++{_PERCENT})?$"),
    Rule(Sign.PASS, rf"{_NODE} (?:PASSED|SKIPPED|XFAIL|XPASS)\b|(?:{_WORKER})?PASSED [^\s:]++::"),
    Rule(Sign.FAIL, r"=++ (?:FAILURES|ERRORS) =++$"),
    Rule(Sign.NAME, r"___++ (?:ERROR (?:at \w++ of|collecting) )?(?P<name>[^\s:]++) ___++$"),
    Rule(Sign.BROKEN, r"!++ Interrupted: \d++ errors? during collection|ImportError while loading conftest "),
    Rule(Sign.BROKEN, r"INTERNALERROR> "),
    Rule(Sign.ABORT, r"!++ (?:KeyboardInterrupt|_pytest\.outcomes\.Exit|Exit:|Interrupted|xdist\.\S*Interrupted)"),
    Rule(Sign.ABORT, r"\(to show a full traceback on KeyboardInterrupt "),
    Rule(Sign.TRACE, r"=++ (?:short test summary info|warnings summary) =++$|-- Docs: https://docs\.pytest\.org"),
    _CAPTURED,
)


class _Session:
    def __init__(self, start: int, has_header: bool = False) -> None:
        self.start = self.end = start
        self.has_header = has_header
        self.credible = False
        self.seen: Counter[Sign] = Counter()
        self.letters: Counter[str] = Counter()
        self.reached_end = False  # The progress display showed 100%.
        self.shows_captures = False
        self.node_ids: list[str] = []
        self.headings: list[str] = []
        self.inner: list[Run] = []

    def add(self, mark: Mark, known: Needs) -> None:
        sign, credible = mark.rule.sign, mark.rule.needs <= known
        self.end = mark.match.start()
        self.credible |= credible and sign is not Sign.NAME
        self.shows_captures |= mark.rule is _CAPTURED
        self.seen[sign] += 1
        if sign is Sign.START and (credible or self.has_header):
            self.letters.update(mark.group("dots"))
            self.reached_end = mark.group("percent") == "100" or "" != mark.group("done") == mark.group("of")
        elif sign is Sign.FAIL:
            self.node_ids.append(mark.group("name"))
        elif sign is Sign.NAME:
            self.headings.append(mark.group("name"))

    def shows_failure(self) -> bool:
        return bool(self.seen[Sign.FAIL] or self.seen[Sign.BROKEN] or self.letters["F"] or self.letters["E"])

    def closed_by(self, mark: Mark) -> Run:
        report = self._settled(_summary(mark))
        return Run(report, self.start, mark.match.start(), encloses=self.has_header or self.shows_captures)

    def left_open(self) -> list[Run]:
        """With no summary, what looked like inner sessions may as well be later ones."""
        if not self.credible:
            return self.inner
        report = Report(runner="pytest", outcome="failed" if self.shows_failure() else "unfinished", complete=False)
        if self.reached_end and self.letters and not (self.seen[Sign.FAIL] and not self.letters["F"]):
            counts = {
                "passed": self.letters["."] + self.letters["X"],
                "failed": self.letters["F"] + self.letters["E"],
                "skipped": self.letters["s"] + self.letters["x"],
            }
            report = replace(report_of("pytest", counts), complete=False)
        end = self.start if self.inner else self.end
        return [Run(self._settled(report), self.start, end), *self.inner]

    def _settled(self, report: Report) -> Report:
        if report.outcome == "failed" or self.seen[Sign.BROKEN]:
            names = first_names(self.node_ids) or first_names(self.headings)
            return replace(report, outcome="failed", failed=report.failed or None, failures=names)
        if self.seen[Sign.ABORT]:
            return replace(report, outcome="unfinished", complete=False)
        return report


def _summary(mark: Mark) -> Report:
    text = mark.group("counts")
    counts = {"passed": 0} | tally(text.replace("subtests failed", "failed"))
    if not counts["passed"] and "xpassed" in text:
        counts |= tally(text.replace("xpassed", "passed"))
    return report_of("pytest", counts)


def _fold(form: Format, marks: list[Mark], known: Needs) -> list[Run]:
    runs: list[Run] = []
    stack: list[_Session] = []
    for mark in marks:
        sign, at = mark.rule.sign, mark.match.start()
        if sign in (Sign.SUMMARY, Sign.EMPTY):
            if mark.rule.needs <= known or (sign is Sign.EMPTY and stack and stack[-1].has_header):
                finished = _close(stack, mark)
                (stack[-1].inner if stack else runs).extend(finished)
            continue
        if stack and sign is Sign.BEGIN and not (stack[-1].has_header or stack[-1].shows_captures):
            cut = stack.pop().left_open()
            (stack[-1].inner if stack else runs).extend(cut)
        restarts = sign is Sign.START and "[" in mark.match[0] and bool(stack) and stack[-1].shows_captures
        if sign is Sign.BEGIN or restarts or not stack:
            stack.append(_Session(at, has_header=sign is Sign.BEGIN))
        stack[-1].add(mark, known)
    for session in stack:
        if not (runs and _is_postscript(session, runs[-1])):
            runs.extend(session.left_open())
    return runs


def _close(stack: list[_Session], mark: Mark) -> list[Run]:
    """End the session that the summary belongs to. Only a session with a header rules its summary with `=`."""
    at, ruled = mark.match.start(), bool(mark.group("ruled"))
    if ruled and len(stack) > 1 and not stack[-1].has_header and stack[-2].has_header:
        stack.pop()
    if not stack or (stack[-1].has_header and not ruled and mark.rule.sign is Sign.SUMMARY):
        return [_Session(at).closed_by(mark)]
    session = stack.pop()
    run = session.closed_by(mark)
    # With no header to tie them together, a failure and a later clean summary are two runs, each of them cut.
    if run.report.outcome != "failed" and session.seen[Sign.FAIL] and not run.encloses:
        return [*session.left_open(), _Session(at).closed_by(mark)]
    return [run]


def _is_postscript(session: _Session, earlier: Run) -> bool:
    """Stray dots, or lines that a later `grep` picked from the same log."""
    if session.has_header or session.inner or session.reached_end or session.seen[Sign.ABORT]:
        return False
    if session.seen[Sign.FAIL] or session.seen[Sign.BROKEN]:
        return earlier.report.outcome == "failed"
    return not session.seen[Sign.PASS] and not session.letters["F"]


FORMAT = Format(
    ("pytest",),
    (" passed", " failed", "%]", "===", "!!!", "FAILED ", "ERROR", "PASSED", "s in ", "ed in ", "r in ", "conftest"),
    _RULES,
    _fold,
)
