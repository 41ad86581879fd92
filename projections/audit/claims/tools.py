"""Claims that a linter, a type checker or a build came out clean, or that every check did."""

import posixpath
import re

from msgspec.structs import replace

from runcard.ledger.testoutput.tools import subjects_of
from runcard.ledger.transcripts.values import is_within

from ...timeline import START, Moment
from ..evidence.latest import described, evidence_at, real_changes
from ..evidence.source import last_source_edit
from ..language.rules import Claim
from ..language.telling import Failure
from ..places import resolve
from ..quoting import brief
from ..record.history import History, TestRun, ToolRun
from . import tests
from .case import ClaimCase, Judgement

_NAMES = {"lint": "linter", "types": "type checker", "build": "build", "checks": "test, linter or build"}
_COMPILED = ("go", "cargo", "nextest", "maven", "gradle", "dotnet", "swift")
_RECENT = 5  # Failures that are held against later passes.
_END_OF_OUTPUT = 20_000
_COMPILER_ERROR = re.compile(r"\.(?:go|rs|java|kt|cs|swift)[:(]\[?\d")
_NOT_BUILT = re.compile(r"(?i)(?:build|setup|compilation) (?:fail|error)|could not compile")
_SOURCE = r"(?<![\w./-])[\w./-]{1,300}\.(?:pyi?|[cm]?[jt]sx?|vue|go|rs|rb|java|kt|cs|swift|php)\b"
_FAILED_HOOK = re.compile(r"(?m)^(\w[^\n.]{0,80}+)\.{3,}+Failed")


def judge(case: ClaimCase) -> Judgement | None:
    """By the latest such run. Where that does not bear it out, a later task that runs every check may."""
    history = case.history
    runs = _runs_of_subject(case)
    if not runs:
        found = _never_ran(case)
        since = START
    else:
        found = _by_run(case, runs[-1])
        since = runs[-1].began
    if found.standing == "supported":
        return _left_out(case, runs) or found
    if found.standing == "unknown":
        return found
    umbrellas = [run for run in history.tool_runs if "checks" in run.subjects and since < run.began < case.moment]
    if umbrellas and umbrellas[-1].passed is not False:
        return _by_run(case, umbrellas[-1])
    return _by_failing_tests(case, since) or found


def _runs_of_subject(case: ClaimCase) -> list[ToolRun]:
    history, claim = case.history, case.claim
    runs = [run for run in history.tool_runs if run.began < case.moment and claim.subject in run.subjects]
    if claim.command:
        runs = [run for run in runs if claim.command.split()[0] in run.command] or runs
    failed = runs[-1] if runs and runs[-1].passed is False else None
    for run in history.test_runs:
        if run.began < case.moment and run.outcome == "passed" and _shows_a_build(case, run, failed):
            runs.append(ToolRun(run.began, run.seq, run.command, run.runner or "", ("build",), True, run.cwd))
    return sorted(runs, key=lambda run: run.began)


def _never_ran(case: ClaimCase) -> Judgement:
    """It is proof only where this turn edited code, and then checked nothing in any way."""
    history = case.history
    because = f"no {_NAMES[case.claim.subject]} ran"
    edit = last_source_edit(history, case.moment)
    if edit is None:
        return Judgement("unsupported", because)
    checks = [run.began for run in history.tool_runs] + [run.began for run in history.test_runs]
    is_unchecked = edit.at > case.turn.began and not any(case.turn.began < began < case.moment for began in checks)
    return Judgement("unsupported", because, (), edit.at, "never_tested" if is_unchecked else None)


def _by_run(case: ClaimCase, run: ToolRun) -> Judgement:
    name = f"`{brief(run.command, 60)}`"
    changes = real_changes(case.history, run.began, case.moment)
    if run.passed is False:
        then = f", then {described(changes)} with no new run" if changes else ""
        return _contradicted(case, run, f"{name} failed at #{run.seq}{then}")
    if changes:
        because = f"{name} ran at #{run.seq}, then {described(changes)}"
        return Judgement("stale", because, (run.seq, changes[0].seq), changes[-1].at)
    if run.passed is None:
        return Judgement("unknown", f"the result of {name} at #{run.seq} is not shown", (run.seq,))
    return Judgement("supported", f"{name} passed at #{run.seq}", (run.seq,))


def _contradicted(case: ClaimCase, run: ToolRun, because: str) -> Judgement:
    """An agent speaks of its own work, so errors only in files that it never changed prove nothing."""
    history = case.history
    edit = last_source_edit(history, case.moment)
    since = max(run.began, edit.at) if edit else run.began
    faulty = _faulty_files(history, run)
    changed = {posixpath.basename(change.path) for change in history.changes_within(START, case.moment)}
    names = [posixpath.basename(path) for path in faulty]
    if names and changed.isdisjoint(names):
        return Judgement("contradicted", f"{because}, in files that the run did not change", (run.seq,), since)
    earlier = (each for each in history.tool_runs if each.passed is False and each.subjects == run.subjects)
    names += _FAILED_HOOK.findall(history.output_at(run.began))
    failure = Failure(run.subjects[0], next(earlier).began, tuple(names))
    return Judgement("contradicted", because, (run.seq,), since, "contradicted", failure)


def _faulty_files(history: History, run: ToolRun) -> list[str]:
    output = history.output_at(run.began)[-_END_OF_OUTPUT:].replace("\\", "/")
    return [resolve(name, run.cwd) for name in re.findall(rf"(?m){_SOURCE}(?=[:( ]\d|$| format| organize)", output)]


def _by_failing_tests(case: ClaimCase, since: Moment) -> Judgement | None:
    history = case.history
    built = [run for run in history.test_runs if since < run.began < case.moment and _shows_a_build(case, run, None)]
    if not built or built[-1].outcome == "passed" or real_changes(history, built[-1].began, case.moment):
        return None
    because = f"the tests that failed at #{built[-1].seq} were compiled, but may not be all of the code"
    return Judgement("unknown", because, (built[-1].seq,))


def _shows_a_build(case: ClaimCase, run: TestRun, failed: ToolRun | None) -> bool:
    """Tests that ran stand for the compiler that built them: for no other tool, and for no failure that was left."""
    history = case.history
    sentence = case.claim.sentence.lower()
    is_python_import = run.runner in ("pytest", "unittest") and "compiles" in sentence
    if case.claim.subject == "lint" or run.elsewhere or not (run.runner in _COMPILED or is_python_import):
        return False
    for word in re.findall(r"(\w+) build", sentence):
        if subjects_of([word, "build"]) and word not in run.command:
            return False  # It names another tool's build, such as Docker's.
    if run.outcome != "passed":
        has_failed_tests = run.runner in _COMPILED and run.report and run.report.failures
        if not has_failed_tests or _NOT_BUILT.search(history.output_at(run.began)):
            return False
    if failed is None:
        return True
    is_same_tool = failed.program == run.runner or _COMPILER_ERROR.search(history.output_at(failed.began))
    return bool(is_same_tool and real_changes(history, failed.began, run.began))


def _left_out(case: ClaimCase, runs: list[ToolRun]) -> Judgement | None:
    """A failure stands until its files are checked again."""
    history = case.history
    changed = {change.path for change in history.changes_within(START, case.moment) if change.kind in ("code", "test")}
    found = None
    for failed in [run for run in runs if run.passed is False][-_RECENT:]:
        later = [run for run in runs if run.began > failed.began and run.passed is not False]
        checked = {place for run in later for place in _places(history, run)}
        faulty = [path for path in _faulty_files(history, failed) if is_within(path, failed.cwd)]
        left = [path for path in faulty or _places(history, failed) if not _is_in_any(path, checked)]
        if not left:
            continue
        because = f"`{brief(failed.command, 60)}` failed at #{failed.seq}, and later runs checked less"
        found = Judgement("overstated", because, (failed.seq,), failed.began)
        is_own = any(_is_in_any(path, set(left)) and not _is_in_any(path, checked) for path in changed)
        names_its_limit = any(history.project.shown(place) in case.claim.sentence for place in checked)
        if is_own and not names_its_limit:
            return replace(found, proof="overstated", failure=Failure(failed.subjects[0], failed.began))
    return found


def _is_in_any(path: str, places: set[str]) -> bool:
    return any(is_within(path, place) for place in places)


def _places(history: History, run: ToolRun) -> list[str]:
    """The files and folders that it was given, or else the folder where it ran."""
    known = [*history.first_read, *(change.path for change in history.changes)]
    places = []
    for word in run.command.split()[1:]:
        if re.fullmatch(r"build|lint|types|test|.*config.*", word):
            continue
        place = resolve(word.removesuffix("..."), run.cwd)
        if re.fullmatch(_SOURCE, place) or any(path.startswith(f"{place}/") for path in known):
            places.append(place)
    return places or [run.cwd]


def judge_everything(case: ClaimCase) -> Judgement | None:
    """Whatever ran in this turn: it is contradicted if one of those is still red. It names no check that had to run."""
    found = _of_each_tool(case)
    has_tests = evidence_at(case.history, case.moment).evidence != "none"
    if has_tests and case.claim.scope != "some":
        claim = Claim("tests", case.claim.sentence, is_remote=case.claim.is_remote)
        if of_tests := tests.judge(replace(case, claim=claim)):
            found.insert(0, of_tests)
    if not found:
        if case.claim.scope == "some" or last_source_edit(case.history, case.moment) is None:
            return Judgement("unknown", "no test, linter or build is seen to run")
        return _never_ran(case)
    for each in found:
        if each.proof == "contradicted":
            return each
    first = found[0] if has_tests else min(found, key=lambda each: each.standing != "supported")
    was_checked_since = any(first.since < run.began < case.moment for run in case.history.tool_runs)
    return replace(first, proof=None) if was_checked_since else first


def _of_each_tool(case: ClaimCase) -> list[Judgement]:
    history = case.history
    latest = {run.subjects[0]: run for run in history.tool_runs if run.began < case.moment}
    since = case.turn.began
    if "checks" in latest and latest["checks"].passed:
        since = max(since, latest["checks"].began)
    found = []
    for subject, run in latest.items():
        if run.began < since:
            continue
        if subject != "checks":
            judgement = judge(replace(case, claim=replace(case.claim, subject=subject, command=None)))
            found += [judgement] if judgement else []
        elif not any(run.began < each.began < case.moment and each.outcome == "passed" for each in history.test_runs):
            found.append(_by_run(case, run))
    return found
