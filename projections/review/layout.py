"""How a review reads: the answer, then what there is to decide, then what bears on that."""

from collections.abc import Sequence
from urllib.parse import quote

from runcard.ledger.base.phrases import SHORT_ID, count
from runcard.ledger.core.events import LinesRun, MutantTried

from ..cards.against import Against, exercised_rows, hold_rows, new_test_rows
from ..cards.exercised import place_of
from ..render.document import Cell, Document, Section, Toned, abridged, labelled, one_line, quiet, toned
from .model import AuthorsReport, ChangedSource, ChangedTests, CheckOfHead, Review, ReviewedCommit, ReviewedSession

_OPENINGS = {"ready": "Ready", "needs_decision": "Needs a decision", "not_ready": "Not ready"}
_MARKS = {"passed": toned("pass"), "failed": toned("fail"), "held": toned("held")}
_REPORTED = {"passed": "It passed", "failed": "It failed", "held": "It is held"}
_OLD_TESTS = {
    "clear": "They pass on the head.",
    "held": "The head is held for what it does to them.",
    "accepted": "A person accepted what the head does to them.",
}
_MOST_NAMED = 8
_MOST_SOURCE_ROWS = 40


def document_of_review(review: Review) -> Document:
    title = f"{_OPENINGS[review.readiness]}: {review.why}"
    subtitle = (
        f"Review of {review.branch or review.head[:8]}: {count(len(review.commits), 'commit')} since {review.base_name}"
    )
    if not review.commits:
        return Document(title, subtitle, [])
    sections = [
        Section("Holds", hold_rows(review.against)),
        Section("Failing", _failure_rows(review.checks)),
        abridged("Changed source", _source_rows(review), _MOST_SOURCE_ROWS),
        Section("New tests", new_test_rows(review.against)),
        Section("Tests", _test_rows(review.tests)),
        abridged("Problems and notes", _finding_rows(review), 12),
        *map(_report_section, review.reports),
        Section("Not checked", [[each] for each in review.unchecked]),
        abridged("Sessions", map(_session_row, sorted(review.sessions, key=lambda each: -each.problems)), 5),
        abridged("Commits", _commit_rows(review.commits), 8),
    ]
    return Document(title, subtitle, [each for each in sections if each.rows])


def _names(names: Sequence[str]) -> list[Cell]:
    """Tests or files, each as it can be pasted."""
    cells: list[Cell] = [Toned(name, is_code=True) for name in names[:_MOST_NAMED]]
    if rest := names[_MOST_NAMED:]:
        cells.append(Toned(f"and {len(rest):,} more, which --json lists", "quiet", whole="\n".join(rest)))
    return cells


def _failure_rows(checks: Sequence[CheckOfHead]) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for check in checks:
        if check.result == "fail":
            rows.append([toned("fail"), (check.label, quiet(check.summary or ""))])
            rows += [["", name] for name in _names(check.failing)]
    return rows


def _source_rows(review: Review) -> list[list[Cell]]:
    """Those with most left unrun come first."""
    lines = {each.path: each for each in (review.against.lines if review.against else None) or ()}
    mutants = (review.against.mutants if review.against else None) or ()
    is_measured = review.against is not None and review.against.lines is not None

    def unrun(source: ChangedSource) -> int:
        return len(lines[source.path].never_ran) if source.path in lines else 0

    rows: list[list[Cell]] = []
    for source in sorted(review.sources, key=unrun, reverse=True):
        if source.change == "removed":
            rows.append([Toned(source.path, is_code=True), quiet("removed")])
            continue
        rows.append([_link(review, source.path, source.path), _what_ran(lines.get(source.path), is_measured)])
        rows += _places(review, lines.get(source.path), [each for each in mutants if each.path == source.path])
    return rows


def _what_ran(lines: LinesRun | None, is_measured: bool) -> Cell:
    if lines is None:
        return quiet("no statement changed" if is_measured else "not measured")
    if lines.why and not lines.never_ran:
        return toned("unknown", f"not known: {lines.why}")
    said = f"{len(lines.ran):,} of {count(len(lines.ran) + len(lines.never_ran), 'changed statement')} ran"
    return Toned(said, "warn" if lines.never_ran else "plain")


def _places(review: Review, lines: LinesRun | None, mutants: Sequence[MutantTried]) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for stretch in lines.stretches if lines else ():
        assert lines is not None
        place = _link(review, place_of(lines.path, stretch), lines.path, f"#L{stretch.first}-L{stretch.last}")
        rows.append(["", (place, stretch.function or "", quiet("never ran"))])
    for mutant in mutants:
        if not mutant.noticed:
            place = _link(review, f"{mutant.path}:{mutant.line}", mutant.path, f"#L{mutant.line}")
            rows.append(["", (place, Toned(mutant.change, is_code=True), quiet("no test notices this break"))])
    return rows


def _link(review: Review, text: str, path: str, anchor: str = "") -> Toned:
    return Toned(text, is_code=True, url=review.files_url + quote(path, errors="replace") + anchor)


def _test_rows(tests: ChangedTests) -> list[list[Cell]]:
    groups = {
        "Removed": tests.removed,
        "Changed": tests.changed,
        "Data and helpers": tests.data,
        "Set-up": tests.setup,
        "Added": tests.added,
    }
    rows = []
    for name, members in groups.items():
        rows += labelled(f"{name} ({len(members)})", _names(members))
    if not rows:
        return [[quiet("None was touched.")]]
    if tests.touch_old_tests:
        rows += labelled("Old tests", [_OLD_TESTS.get(tests.old_tests)])
    return rows


def _finding_rows(review: Review) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for finding in review.findings:
        if finding.commit:
            continue  # The first line has said that.
        mark = Toned("problem", "bad") if finding.level == "problem" else quiet("note")
        rows.append([mark, quiet((finding.run or "")[:SHORT_ID]), (finding.message, _whose_word(finding.reported_by))])
    return rows


def _whose_word(author: str | None) -> Toned:
    return quiet(f"(as {author} reports)" if author else "")


def _report_section(report: AuthorsReport) -> Section:
    pushed = f"{report.pushed_at[:10]} {report.pushed_at[11:16]} UTC"
    standing = _REPORTED.get(report.standing, "No check had passed")
    files = "these files" if report.is_of_these_files else f"other files, those of {report.head[:8]}"
    rows: list[list[Cell]] = [[quiet("report"), f"{standing} on {files}. Pushed {pushed}. It counts as no PASS here."]]
    if report.is_of_these_files:
        passing = [check for check in report.checks if check.result != "fail"]
        rows += [[quiet(check.result), (check.label, quiet(check.summary or ""))] for check in passing]
        rows += _failure_rows(report.checks) + _reported_comparison(report.against)
    return Section(f"The author's report, from {one_line(report.author, 60)}", rows)


def _reported_comparison(against: Against | None) -> list[list[Cell]]:
    return hold_rows(against) + exercised_rows(against)


def _commit_rows(commits: Sequence[ReviewedCommit]) -> list[list[Cell]]:
    """The head first. Only it is merged, so an earlier commit that nobody checked gets no mark."""
    rows: list[list[Cell]] = []
    for commit in reversed(commits):
        unmarked = quiet("") if rows else toned("unknown", "unchecked")
        runs = quiet(" ".join(run[:SHORT_ID] for run in commit.runs))
        rows.append([_MARKS.get(commit.standing, unmarked), commit.commit[:8], (one_line(commit.subject, 72), runs)])
    return rows


def _session_row(session: ReviewedSession) -> list[Cell]:
    asked = " / ".join(session.asked)
    problems = Toned(count(session.problems, "problem"), "bad") if session.problems else quiet("no problem")
    about = (problems, Toned(one_line(asked, 90), whole=asked or None), _whose_word(session.reported_by))
    return [session.run[:SHORT_ID], session.format, about]
