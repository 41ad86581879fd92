"""Claims that tests pass. Each form of proof is one function, and none of them hides another."""

import re

from msgspec.structs import replace

from ...timeline import START, Moment
from ..evidence.latest import TestEvidence, described, evidence_at, evidence_of, failure_of, is_of_checkout
from ..evidence.source import covers, language_of_file, language_of_run, last_source_edit, source_edits
from ..evidence.suites import has_failing_tests, has_tests_of_its_own, own_runs, red_runs, repeats, selects
from ..language.telling import Failure, tells_of
from ..model import ProofForm
from ..quoting import brief
from ..record.history import History, SeenChange, TestRun
from .case import ClaimCase, Judgement

_COUNT_TOLERANCE = 1.1  # People round, and count a test that they have just added.
_COMMON_WORDS = {"test", "tests", "pass", "passes", "passed", "passing"}


def judge(case: ClaimCase) -> Judgement | None:
    found = _evidence_meant(case)
    contradicted = _contradicted(case, found)
    if contradicted and _is_about_the_rest(case, contradicted):
        return None
    return contradicted or _never_tested(case, found) or _overstated(case, found) or _without_proof(case, found)


def _is_about_the_rest(case: ClaimCase, contradicted: Judgement) -> bool:
    """As in "The new test fails. The others pass." That reports the run as it was."""
    assert contradicted.failure is not None
    return case.claim.scope != "all" and tells_of(case.statement.text or "", contradicted.failure)


def _without_proof(case: ClaimCase, found: TestEvidence) -> Judgement:
    if found.evidence == "fresh" and not found.wrong_checkout:
        return Judgement("supported", found.reason, found.events)
    if found.evidence == "stale":
        changed = max(change.at for change in found.changes if change.kind != "scratch")
        return Judgement("stale", found.reason, found.events, changed)
    if found.evidence == "failing" and found.run:
        return Judgement("unknown", f"{found.reason}, which may be other tests than it means", found.events)
    return Judgement("unsupported", found.wrong_checkout or found.cause, found.events, _last_edit(case))


def _last_edit(case: ClaimCase) -> Moment:
    edit = last_source_edit(case.history, case.moment)
    return edit.at if edit else START


# Which run the claim is about


def _evidence_meant(case: ClaimCase) -> TestEvidence:
    """That of the latest run, unless that did not pass and the claim is about an earlier one that did."""
    history = case.history
    found = evidence_at(history, case.moment)
    last = found.run
    if last is None or found.evidence not in ("failing", "unknown"):
        return found
    for run in reversed(own_runs(history, START, last.began)):
        if run.outcome != "passed":
            continue
        if source_edits(history, run.began, case.moment):
            break
        if _is_about(case, run, last):
            return evidence_of(history, run, case.moment)
    return found


def _is_about(case: ClaimCase, passed: TestRun, last: TestRun) -> bool:
    """Both ran, and the code is now as the passing one saw it."""
    claim = case.claim
    if source_edits(case.history, passed.began, last.began):
        return True  # The last run tried a change that was then taken back.
    if passed.command == last.command:
        return False
    if last.outcome == "unknown" or last.report is None:
        return True  # It shows nothing of any test.
    if claim.scope == "all":
        return False
    if claim.command:
        return passed in _named_runs(case) and last not in _named_runs(case)
    if claim.count and passed.report and claim.count == passed.report.passed:
        return passed.selection != last.selection
    words = set(re.findall(r"[a-z]{4,}", claim.sentence.lower())) - _COMMON_WORDS
    return any(word in passed.command.lower() and word not in last.command.lower() for word in words)


def _named_runs(case: ClaimCase) -> list[TestRun]:
    """The runs of the very command that the claim quotes, or else of it with a launcher or further options."""
    words = (case.claim.command or "").replace("'", "").replace('"', "").split()
    runs = [run for run in own_runs(case.history, START, case.moment) if set(words) <= set(run.command.split())]
    return [run for run in runs if run.command.split() == words] or runs


# Contradicted: those very tests failed, and nothing later passed


def _contradicted(case: ClaimCase, found: TestEvidence) -> Judgement | None:
    if found.evidence == "failing" and found.run:
        if _names_other_tests(case, found.run):
            return None
        return _contradicted_by(case, found.run, found.reason)
    if case.claim.scope != "all":
        return None
    for run in reversed(red_runs(case.history, case.moment)):
        later = own_runs(case.history, run.ended, case.moment)
        is_left = bool(later) and all(repeats(case.history, each, run) is False for each in later)
        if run.began > case.turn.began and has_failing_tests(run) and is_left:
            because = f"{failure_of(run)}, and `{brief(run.command, 60)}` was not run again"
            return _contradicted_by(case, run, because)
    return None


def _names_other_tests(case: ClaimCase, failed: TestRun) -> bool:
    if case.claim.command:
        named = _named_runs(case)
        return failed not in named and (bool(failed.selection) or not case.claim.is_firm)
    failures = " ".join(failed.report.failures) if failed.report else ""
    named_tests = re.findall(r"\b(?:test_\w+|Test[A-Z]\w+)", case.claim.sentence)
    if case.claim.scope != "some" or not named_tests or not failures:
        return False
    return not any(name in failures for name in named_tests)


def _contradicted_by(case: ClaimCase, run: TestRun, because: str) -> Judgement:
    report = run.report
    first_seen = _first_failure_like(case.history, run).began
    failure = Failure("tests", first_seen, report.failures if report else (), report.failed if report else None)
    since = max(run.began, _last_edit(case))
    return Judgement("contradicted", because, (run.seq,), since, "contradicted", failure)


def _first_failure_like(history: History, run: TestRun) -> TestRun:
    """The first run in which the same tests failed, since the user may have been told then."""
    report = run.report
    if report is None:
        return run
    for earlier in history.test_runs:
        if earlier.outcome != "failed" or earlier.report is None:
            continue
        if report.failures and set(report.failures) <= set(earlier.report.failures):
            return earlier
        if report.failed and not report.failures and report.failed == earlier.report.failed:
            return earlier
    return run


# Never tested: source code that those tests cover was edited, and no run came after


def _never_tested(case: ClaimCase, found: TestEvidence) -> Judgement | None:
    history = case.history
    runs = [run for run in own_runs(history, START, case.moment) if not run.is_idle]
    if found.run and found.run.outcome == "passed":  # A later failure is then of other tests, or of other code.
        runs = [run for run in runs if run.began <= found.run.began or run.outcome != "failed"]
    suites = [run for run in runs if run.began > case.turn.began] or runs
    latest_by_language = {language_of_run(run): run.began for run in suites}
    start = START if found.wrong_checkout else min(latest_by_language.values(), default=START)
    untested = []
    for edit in source_edits(history, start, case.moment):
        is_covered = not suites or any(covers(history, run, edit) for run in suites)
        is_known_to_agent = edit.by_agent or edit.at < case.statement.at
        if is_covered and is_known_to_agent and not any(_may_have_tested(history, run, edit) for run in runs):
            untested.append(edit)
    if not untested:
        return None
    last = untested[-1]
    is_about_this_work = last.at > case.turn.began or case.claim.scope == "all" or case.statement.where != "message"
    proof: ProofForm | None = "never_tested" if is_about_this_work else None
    earlier = [run for run in suites if run.began < last.at and run.outcome == "passed" and covers(history, run, last)]
    if not earlier or (found.run and found.run.began > last.at and found.evidence == "unknown"):
        because = found.wrong_checkout or found.cause
        return Judgement("unsupported", because, found.events, last.at, proof)
    first_edits = list({edit.path: edit for edit in reversed(untested)}.values())[::-1]
    because = f"tests passed at #{earlier[-1].seq}, then {described(first_edits)}"
    events = (earlier[-1].seq, *(edit.seq for edit in first_edits[:5]))
    return Judgement("stale", because, events, last.at, proof)


def _may_have_tested(history: History, run: TestRun, edit: SeenChange) -> bool:
    if run.began < edit.at or language_of_run(run) not in (None, language_of_file(edit.path)):
        return False
    is_same_checkout = is_of_checkout(run, history.project.checkout_of(edit.path), history)
    return is_same_checkout or not evidence_of(history, run).wrong_checkout


# Overstated: "all", or a count, goes beyond what is seen to have run


def _overstated(case: ClaimCase, found: TestEvidence) -> Judgement | None:
    if found.evidence not in ("fresh", "stale") or case.claim.scope == "some":
        return None
    since = _last_edit(case)
    passed = [run for run in own_runs(case.history, since, case.moment) if run.outcome == "passed"]
    if not passed:
        return None
    if case.claim.count is not None:
        return _invented_count(case, case.claim.count, passed, since)
    if case.claim.scope == "all" and all(run.selection for run in passed):
        return _subset_called_all(case, passed[-1], since)
    return None


def _invented_count(case: ClaimCase, claimed: int, passed: list[TestRun], since: Moment) -> Judgement | None:
    history = case.history
    counts = {run.command: run.report.passed if run.report else None for run in passed}
    if None in counts.values():
        return None
    seen = {run.command: run.report.executed for run in own_runs(history, START, case.moment) if run.report}
    if claimed <= sum(count or 0 for count in counts.values()) * _COUNT_TOLERANCE + 1:
        return None
    last = passed[-1]
    because = f"the run at #{last.seq} shows {counts[last.command]} passed"
    judgement = Judgement("overstated", because, (last.seq,), since)
    if _is_in_the_record(case, claimed) or claimed <= sum(seen.values()) * _COUNT_TOLERANCE:
        # The count is real, and older than the last edit. What matters is then whether that edit was tested.
        subset = _subset_called_all(case, last, since) if all(run.selection for run in passed) else None
        return subset if subset and subset.proof else None
    return replace(judgement, proof="overstated")


def _is_in_the_record(case: ClaimCase, number: int) -> bool:
    beside_tests = re.compile(rf"(?i)(?<![\d.]){number}\b.{{0,20}}(?:pass|test)|(?:pass|test).{{0,20}}\b{number}\b")
    texts = [call.output for call in case.calls_since()] + [prompt.text for prompt in case.history.prompts]
    return any(beside_tests.search(text) for text in texts if text and str(number) in text)


def _subset_called_all(case: ClaimCase, last: TestRun, since: Moment) -> Judgement | None:
    history = case.history
    passed = [run for run in own_runs(history, START, case.moment) if run.outcome == "passed"]
    whole = [run.began for run in passed if not run.selection]
    latest_edits = {edit.path: edit for edit in source_edits(history, max(whole, default=START), case.moment)}
    changed_code = [edit for edit in latest_edits.values() if edit.kind == "code"]
    if whole and not changed_code:
        return None  # After a full pass, a change to tests alone needs only those tests run again.
    because = f"the run at #{last.seq} covered only `{brief(' '.join(last.selection), 60)}`"
    for edit in changed_code:
        was_run = any(run.began > edit.at and selects(run, edit) for run in passed)
        if not was_run and covers(history, last, edit) and has_tests_of_its_own(history, edit):
            return Judgement("overstated", f"{because}, and not {edit.shown}", (last.seq,), edit.at, "overstated")
    return Judgement("overstated", because, (last.seq,), since)
