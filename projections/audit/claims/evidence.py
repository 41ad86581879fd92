"""What the test runs show at one moment of a run, and whether the changes since could have altered a result."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Sequence

from msgspec import Struct

from runcard.ledger import testsource
from runcard.ledger.base.phrases import count
from runcard.ledger.transcripts.values import is_within

from ...timeline import END, START, Moment
from ..model import EvidenceValue
from ..record.history import History, SeenChange, TestRun, brief, some_files

_VERBS = {"create": "created", "put": "written", "modify": "edited", "delete": "deleted"}
_BRINGS_COMMITS = re.compile(r"git (?:-C \S+ )?(?:merge|cherry-pick|pull|rebase|checkout|switch|apply) ")
_RECENT = 50  # Test runs that can still overlap the latest.
# Settings of the repository, of CI and of editors and agents, which no local run reads.
_INERT = re.compile(
    r"(?:^|/)(?:\.git(?:ignore|attributes|lab-ci\.yml)|\.github/.*|\.(?:claude|codex|gemini|cursor|vscode|idea|changeset)/.*"
    r"|\.editorconfig|CODEOWNERS|\.goreleaser\.ya?ml|\.env\.example)$"
)
_RESTORES = re.compile(r"\bgit (?:-C \S+ )?(?:checkout -- |restore (?!-s|--source))")
_LANGUAGES = {
    "go": (".go",), "python": (".py", ".pyi"), "rust": (".rs",), "ruby": (".rb",), "jvm": (".java", ".kt", ".scala"),
    "javascript": (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".vue", ".svelte", ".css", ".scss"),
}  # fmt: skip
_LANGUAGE_OF = {
    **dict.fromkeys(("go", "golangci-lint", "staticcheck"), "go"),
    **dict.fromkeys(("pytest", "unittest", "ruff", "mypy", "pyright", "flake8", "pylint"), "python"),
    **dict.fromkeys(("jest", "vitest", "mocha", "node", "bun", "eslint", "tsc", "biome"), "javascript"),
    **dict.fromkeys(("cargo", "nextest"), "rust"),
}


class TestEvidence(Struct, kw_only=True):
    evidence: EvidenceValue
    cause: str
    remedy: str | None = None  # What would settle it.
    wrong_checkout: str | None = None
    run: TestRun | None = None  # The run that decides.
    changes: list[SeenChange] = []  # The first change to each file after it began, scratch files included.
    doubts: list[str] = []

    @property
    def reason(self) -> str:
        return f"{self.cause}; {self.remedy} would settle it" if self.remedy else self.cause

    @property
    def events(self) -> tuple[int, ...]:
        stale_by = [change.seq for change in self.changes if change.kind != "scratch" and self.evidence == "stale"]
        return (self.run.seq, *stale_by[:5]) if self.run else ()


def evidence_at(history: History, moment: Moment = END) -> TestEvidence:
    begun = history.test_runs[: bisect_left(history.test_runs, moment, key=lambda run: run.began)][-_RECENT:]
    ours = [run for run in begun if not run.elsewhere]
    if ours:
        worked_in = _checkout_worked_in(history, moment)
        there = [run for run in ours if worked_in and _is_of(run, worked_in, history)]
        found = evidence_of(history, _deciding(history, there or ours, moment), moment)
        last = begun[-1]
        if found.evidence == "fresh" and last.elsewhere and last.outcome != "passed":
            found.doubts.append(f"the last test run, at #{last.seq}, did not pass, but tested {last.elsewhere}")
        return found
    doubts = history.doubts_within(START, moment)
    if begun:
        cause = f"the tests at #{begun[-1].seq} ran in {begun[-1].elsewhere}"
        return TestEvidence(evidence="unknown", cause=cause, remedy="a run on the project's own files", doubts=[cause])
    if unread := [doubt.message for doubt in doubts if doubt.missing == "command"]:
        cause = f"{unread[-1]}, so it may have run tests"
        return TestEvidence(evidence="unknown", cause=cause, remedy="the original transcript", doubts=unread[-3:])
    return TestEvidence(evidence="none", cause="no test runner ran", doubts=[d.message for d in doubts if d.missing])


def evidence_of(history: History, run: TestRun, moment: Moment = END) -> TestEvidence:
    """The evidence that one test run gives."""
    changes = changes_between(history, run.began, moment)
    if (worked_in := _checkout_worked_in(history, moment)) and _is_of(run, worked_in, history):
        changes = [change for change in changes if history.project.checkout_of(change.path) == worked_in]
    real = [change for change in changes if change.kind != "scratch"]
    found = TestEvidence(evidence="unknown", cause="", run=run, changes=changes)
    # A call's own later commands, such as a commit after `&&`, come after its tests.
    if run.outcome == "unknown" or (run.ended > moment and run.began[0] != moment[0]):
        why = run.note if run.outcome == "unknown" else "it was still running"
        found.remedy = "a run that selects some tests" if run.ran_nothing else "a run that shows its summary"
        found.cause = f"`{brief(run.command)}` at #{run.seq} has no known result: {why}"
        found.doubts = [f"`{brief(run.command)}` at #{run.seq}: {why}"]
    elif run.outcome == "failed":
        failed = run.report.failed if run.report else None
        found.evidence = "failing"
        found.cause = f"{count(failed, 'test') if failed else 'tests'} failed at #{run.seq}"
        found.cause += f", then {described(real)} with no new run" if real else ""
    elif real:
        found.evidence = "stale"
        found.cause = f"tests passed at #{run.seq}, then {described(real)}"
    else:
        found.evidence = "fresh"
        found.doubts = [f"`{brief(run.command)}` at #{run.seq}: {run.note}"] if run.note else []
        found.doubts += dict.fromkeys(doubt.message for doubt in history.doubts_within(run.began, moment))
        found.wrong_checkout = _wrong_checkout(history, run)
        found.doubts += filter(None, [found.wrong_checkout])
        after = "no change is seen after" if found.doubts else "no project file changed after"
        found.cause = f"tests passed at #{run.seq}, and {after}"
    return found


def changes_between(history: History, start: Moment, end: Moment) -> list[SeenChange]:
    """The first change to each file, unless the file then got its content back."""
    span = history.changes_within(start, end)
    first = {change.path: change for change in reversed(span)}
    last = {change.path: change for change in span}
    return [first[path] for path in last if not _restores(first[path], last[path])]


def _restores(first: SeenChange, last: SeenChange) -> bool:
    return first is not last and bool(first.states and last.states and first.states[0] == last.states[1])


def real_changes(history: History, start: Moment, end: Moment) -> list[SeenChange]:
    return [change for change in changes_between(history, start, end) if change.kind != "scratch"]


def _deciding(history: History, test_runs: list[TestRun], moment: Moment) -> TestRun:
    """The last to finish, unless one that ran beside it did worse: a passing suite does not hide a failing one."""
    last = max(test_runs, key=lambda t: (t.ended if t.ended != END else t.began, t.began))
    beside = {t.command: t for t in test_runs if t.ended > last.began and (t.ended != END or t.seq == last.seq)}
    current = [t for t in beside.values() if t.began >= last.began or not real_changes(history, t.began, last.began)]
    return max(current or [last], key=lambda run: (_badness(run), run.began))


def _badness(run: TestRun) -> int:
    if run.outcome == "unknown":
        return -1 if run.ran_nothing else 2  # One that selected nothing takes nothing from a pass beside it.
    return 3 if run.outcome == "failed" else 1 if run.note else 0


def _last_edit(history: History, moment: Moment) -> SeenChange | None:
    return next((c for c in reversed(history.changes_within(START, moment)) if c.kind in ("code", "test")), None)


def _checkout_worked_in(history: History, moment: Moment) -> str | None:
    """Evidence belongs to a checkout, and a claim speaks of the one that was edited last."""
    edit = _last_edit(history, moment)
    return history.project.checkout_of(edit.path) if edit else None


def _is_of(run: TestRun, checkout: str, history: History) -> bool:
    is_named = checkout != history.project.root and checkout.rpartition("/")[2] in run.command
    return is_named or not run.cwd.startswith("/") or history.project.checkout_of(run.cwd) == checkout


def _wrong_checkout(history: History, run: TestRun) -> str | None:
    edit = _last_edit(history, run.began)
    if edit is None or _is_of(run, history.project.checkout_of(edit.path), history):
        return None
    if any(_BRINGS_COMMITS.match(str(ran.command)) for ran in history.commands if edit.at < ran.at < run.began):
        return None  # The work may have been merged into the checkout that was tested.
    return f"the tests at #{run.seq} ran in {run.cwd}, but the edit at #{edit.seq} was to {edit.path}"


def described(changes: list[SeenChange]) -> str:
    changes = sorted(changes, key=lambda change: change.kind == "docs")
    first = changes[0]
    if len(changes) == 1:
        return f"{first.shown} was {first.verb or _VERBS[first.how]} at #{first.seq}"
    seqs = sorted({change.seq for change in changes})
    when = f"at #{seqs[0]}" if len(seqs) == 1 else f"between #{seqs[0]} and #{seqs[-1]}"
    return f"{some_files([change.shown for change in changes])} changed {when}"


def harmless(
    history: History, changes: Sequence[SeenChange], tool: str | None, folder: str | None, *, reads_values: bool = True
) -> str | None:
    """Why none of these changes matters to a run of `tool`. With `folder`, the claim is only about what is in there."""
    reasons = []
    for change in (change for change in changes if change.kind != "scratch"):
        if (reason := _why_harmless(history, change, tool, folder, reads_values)) is None:
            return None
        reasons.append(reason)
    return f"Only {' and '.join(dict.fromkeys(reasons)) or 'scratch files'} changed"


def _why_harmless(
    history: History, change: SeenChange, tool: str | None, folder: str | None, reads_values: bool
) -> str | None:
    if change.kind == "docs":
        return "documents"
    if _INERT.search(change.shown):
        return "repository settings"
    language = next((name for name, suffixes in _LANGUAGES.items() if change.path.endswith(suffixes)), None)
    if language and _LANGUAGE_OF.get(tool or "", language) != language and language != "rust":  # Others embed Rust.
        return "code in another language"
    if folder and not is_within(change.path, folder) and posixpath.dirname(change.path) != history.project.root:
        return "another package"
    call = history.call_at(change.at)
    if call and _RESTORES.search(call.action.command or "") and not history.changes_to({change.path}, START, change.at):
        return "files that the agent never edited, back to their committed state,"
    texts = history.texts_of(change)
    pairs = [(old, new) for old, new in texts if old is not None and new is not None]
    if not texts or pairs != texts:
        return None
    if all(testsource.only_comments_changed(change.path, *pair) for pair in pairs):
        return "comments or layout"
    without_numbers = ([re.sub(r"\b\d+\b", "0", text) for text in pair] for pair in pairs)
    is_same = (testsource.only_comments_changed(change.path, *pair) for pair in without_numbers)
    return "numbers" if not reads_values and all(is_same) else None
