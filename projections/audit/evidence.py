"""What the test runs show at one moment of a run."""

from __future__ import annotations

from bisect import bisect_left

from msgspec import Struct

from runcard.ledger.base.phrases import count

from ..timeline import END, START, Moment
from .history import Doubt, FileChange, History, Testing, brief, some_files
from .model import Evidence
from .places import is_within, worktree_of

_VERBS = {"create": "created", "put": "written", "modify": "edited", "delete": "deleted"}
_RECENT = 50  # Test runs that can still overlap the latest.


class Standing(Struct, kw_only=True):
    evidence: Evidence
    reason: str
    testing: Testing | None = None  # The run that decides.
    changes: list[FileChange] = []  # The first change to each file after it began, scratch files included.
    doubts: list[str] = []

    @property
    def documentation_only(self) -> bool:
        return self.evidence == "stale" and all(change.kind in ("docs", "scratch") for change in self.changes)

    @property
    def events(self) -> list[int]:
        stale_by = [change.seq for change in self.changes if change.kind != "scratch" and self.evidence == "stale"]
        return [self.testing.seq, *stale_by[:5]] if self.testing else []


def standing_at(history: History, moment: Moment = END) -> Standing:
    begun = history.testings[: bisect_left(history.testings, moment, key=lambda testing: testing.began)][-_RECENT:]
    ours = [testing for testing in begun if not testing.elsewhere]
    if ours:
        standing = standing_of(history, _deciding(history, ours, moment), moment)
        last = begun[-1]
        if standing.evidence == "fresh" and last.elsewhere and last.outcome != "passed":
            standing.doubts.append(f"the last test run, at #{last.seq}, did not pass, but tested {last.elsewhere}")
        return standing
    doubts = _doubts(history, START, moment)
    if begun:
        last = begun[-1]
        reason = f"the tests at #{last.seq} ran in {last.elsewhere}; a run on the project's own files would settle it"
        return Standing(evidence="unknown", reason=reason, doubts=[f"the tests at #{last.seq} ran in {last.elsewhere}"])
    if unread := [doubt.message for doubt in doubts if doubt.missing == "command"]:
        reason = f"{unread[-1]}, so it may have run tests; the original transcript would settle it"
        return Standing(evidence="unknown", reason=reason, doubts=unread[-3:])
    missing = [doubt.message for doubt in doubts if doubt.missing]
    return Standing(evidence="none", reason="no test runner ran", doubts=missing)


def standing_of(history: History, testing: Testing, moment: Moment = END) -> Standing:
    """The standing that one test run gives."""
    changes = changes_between(history, testing.began, moment)
    real = [change for change in changes if change.kind != "scratch"]
    standing = Standing(evidence="unknown", reason="", testing=testing, changes=changes)
    if testing.outcome == "unknown" or not _has_ended(testing, moment):
        why = testing.note if testing.outcome == "unknown" else "it was still running"
        remedy = "a run that selects some tests" if testing.ran_nothing else "a run that shows its summary"
        standing.reason = (
            f"`{brief(testing.command)}` at #{testing.seq} has no known result: {why}; {remedy} would settle it"
        )
        standing.doubts = [f"`{brief(testing.command)}` at #{testing.seq}: {why}"]
    elif testing.outcome == "failed":
        failed = testing.report.failed if testing.report else None
        standing.evidence = "failing"
        standing.reason = f"{count(failed, 'test') if failed else 'tests'} failed at #{testing.seq}"
        standing.reason += f", then {_describe(real)} with no new run" if real else ""
    elif real:
        standing.evidence = "stale"
        standing.reason = f"tests passed at #{testing.seq}, then {_describe(real)}"
    else:
        standing.evidence = "fresh"
        standing.doubts = [f"`{brief(testing.command)}` at #{testing.seq}: {testing.note}"] if testing.note else []
        standing.doubts += dict.fromkeys(doubt.message for doubt in _doubts(history, testing.began, moment))
        standing.doubts += _wrong_tree(history, testing)
        after = "no change is seen after" if standing.doubts else "no project file changed after"
        standing.reason = f"tests passed at #{testing.seq}, and {after}"
    return standing


def changes_between(history: History, start: Moment, end: Moment) -> list[FileChange]:
    """The first change to each file, unless the file then got its content back."""
    span = history.changes_within(start, end)
    first = {change.path: change for change in reversed(span)}
    last = {change.path: change for change in span}
    return [first[path] for path in last if not _restores(first[path], last[path])]


def _restores(first: FileChange, last: FileChange) -> bool:
    return first is not last and bool(first.states and last.states and first.states[0] == last.states[1])


def _has_ended(testing: Testing, moment: Moment) -> bool:
    # A call's own later commands, such as a commit after `&&`, come after its tests.
    return testing.ended <= moment or testing.began[0] == moment[0]


def _deciding(history: History, testings: list[Testing], moment: Moment) -> Testing:
    """The last to finish, unless one that ran beside it did worse: a passing suite does not hide a failing one."""
    last = max(testings, key=lambda t: (t.ended if t.ended != END else t.began, t.began))
    beside = {t.command: t for t in testings if t.ended > last.began and (t.ended != END or t.seq == last.seq)}
    current = [
        testing
        for testing in beside.values()
        if testing.began >= last.began
        or not any(change.kind != "scratch" for change in changes_between(history, testing.began, last.began))
    ]
    return max(current or [last], key=lambda testing: (_badness(testing), testing.began))


def _badness(testing: Testing) -> int:
    if testing.outcome == "failed":
        return 3
    if testing.outcome == "unknown":
        return -1 if testing.ran_nothing else 2  # One that selected nothing takes nothing from a pass beside it.
    return 1 if testing.note else 0


def _doubts(history: History, start: Moment, end: Moment) -> list[Doubt]:
    return sorted((d for d in history.doubts + history.gaps if d.until > start and d.at < end), key=lambda d: d.at)


def _wrong_tree(history: History, testing: Testing) -> list[str]:
    """With several checkouts, the tests have to run in the one that was edited."""

    def checkout(path: str) -> str | None:
        others = (c for c in history.project.checkouts if is_within(path, c) and not is_within(history.project.root, c))
        return worktree_of(path) or next(others, None)

    edits = (c for c in reversed(history.changes) if c.at < testing.began and c.kind in ("code", "test"))
    edit = next(edits, None)
    if edit is None or not testing.cwd.startswith("/") or checkout(edit.path) == checkout(testing.cwd):
        return []
    if (edited_in := checkout(edit.path)) and edited_in.rpartition("/")[2] in testing.command:
        return []
    return [f"the tests at #{testing.seq} ran in {testing.cwd}, but the edit at #{edit.seq} was to {edit.path}"]


def _describe(changes: list[FileChange]) -> str:
    changes = sorted(changes, key=lambda change: change.kind == "docs")
    first = changes[0]
    if len(changes) == 1:
        return f"{first.shown} was {first.verb or _VERBS[first.how]} at #{first.seq}"
    seqs = sorted({change.seq for change in changes})
    when = f"at #{seqs[0]}" if len(seqs) == 1 else f"between #{seqs[0]} and #{seqs[-1]}"
    return f"{some_files([change.shown for change in changes])} changed {when}"
