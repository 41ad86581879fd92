"""Claims that a linter, a type checker or a build came out clean, or that every check did."""

import re

from msgspec.structs import replace

from runcard.ledger.testoutput.tools import subjects_of
from runcard.ledger.transcripts.values import is_within

from ...timeline import START, Moment
from ..language.rules import Claim
from ..places import resolve
from ..record.history import History, TestRun, ToolRun, brief
from . import tests
from .case import ClaimCase, Judgement
from .evidence import described, evidence_at, harmless, real_changes

_NAMES = {"lint": "linter", "types": "type checker", "build": "build"}
_SAYS_CLEAN = {
    "lint": r"lint.{0,30}(?:pass|clean|0 issues)",
    "types": r"(?:type|tsc|mypy).{0,30}(?:pass|clean)",
    "build": r"buil[dt].{0,30}(?:pass|clean|succe)",
}
_MENTIONS = {
    "lint": ("lint", "ruff", "clippy", "0 issues"),
    "types": ("tsc", "mypy", "pyright", "typecheck"),
    "build": ("build", "compil"),
}
_COMPILED = ("go", "cargo", "nextest", "maven", "gradle", "dotnet", "swift")
_RECENT = 5  # Failures that are held against later passes.
_COMPILER_ERROR = re.compile(r"\.(?:go|rs|java|kt|cs|swift)[:(]\[?\d")
_NOT_BUILT = re.compile(r"(?i)(?:build|setup|compilation) (?:fail|error)|could not compile")
_SOURCE = r"(?<![\w./-])[\w./-]{1,300}\.(?:pyi?|[cm]?[jt]sx?|vue|go|rs|rb|java|kt|cs|swift|php)\b"


def judge(case: ClaimCase) -> Judgement | None:
    """By the latest such run. Where that does not bear it out, a later task that runs every check may."""
    subject, history = case.claim.subject, case.history
    runs = [run for run in history.tool_runs if run.began < case.moment]
    own = [run for run in runs if subject in run.subjects]
    failures = [run for run in own if run.passed is False][-_RECENT:]
    red = own[-1] if own and own[-1].passed is False else None
    built = [run for run in history.test_runs if run.began < case.moment and _shows_a_build(case, run, red)]
    passed = (run for run in built if run.outcome == "passed")
    own += [ToolRun(run.began, run.seq, run.command, run.runner or "", ("build",), True, run.cwd) for run in passed]
    last = max(own, key=lambda run: run.began, default=None)
    found = _by_run(case, last) if last else Judgement("unsupported", f"no {_NAMES[subject]} ran")
    if found.standing == "supported":
        left = filter(None, (_left_out(case, run, own) for run in failures))
        found = min(left, key=lambda each: bool(each.excuse), default=found)
    if found.standing in ("supported", "unknown") or found.excuse:
        return found
    since = last.began if last else START
    umbrella = next((run for run in reversed(runs) if "checks" in run.subjects and run.began > since), None)
    if umbrella and (wider := _by_run(case, umbrella)).standing != "contradicted":
        return wider
    if built and built[-1].began > since and not real_changes(history, built[-1].began, case.moment):
        because = f"the tests that failed at #{built[-1].seq} were compiled, but may not be all of the code"
        return Judgement("unknown", because, (built[-1].seq,))
    elsewhere = case.outside_the_record(since) or case.rests_on_ci(since) or case.relays(_SAYS_CLEAN[subject], since)
    return elsewhere or _in_another_command(case, since) or found


def _shows_a_build(case: ClaimCase, run: TestRun, failed: ToolRun | None) -> bool:
    """Tests that ran stand for the compiler that built them: for no other tool, and for no failure that was left."""
    history, sentence = case.history, case.claim.sentence.lower()
    compiles = run.runner in _COMPILED or (run.runner in ("pytest", "unittest") and "compiles" in sentence)
    named = (word for word in re.findall(r"(\w+) build", sentence) if subjects_of([word, "build"]))
    if case.claim.subject == "lint" or run.elsewhere or not compiles or any(word not in run.command for word in named):
        return False
    has_failed_tests = run.runner in _COMPILED and run.report and run.report.failures
    if run.outcome != "passed" and (not has_failed_tests or _NOT_BUILT.search(history.output_at(run.began))):
        return False
    if failed is None:
        return True
    is_same_tool = failed.program == run.runner or _COMPILER_ERROR.search(history.output_at(failed.began))
    return bool(is_same_tool and real_changes(history, failed.began, run.began))


def _left_out(case: ClaimCase, failed: ToolRun, runs: list[ToolRun]) -> Judgement | None:
    """A failure stands until its files are checked again."""
    history, output = case.history, case.history.output_at(failed.began)[-20_000:]
    named = {resolve(name, failed.cwd) for name in re.findall(rf"(?m){_SOURCE}(?=[:(]\d|$)", output)}
    faulty = [path for path in named if is_within(path, failed.cwd)] or _places(history, failed)
    later = {(run.command, run.cwd): run for run in runs if run.began > failed.began and run.passed}.values()
    checked = {place for run in later for place in _places(history, run)}
    if not (left := [path for path in faulty if not any(is_within(path, place) for place in checked)]):
        return None
    changed = (each.path for each in history.changes_within(START, case.moment) if each.kind in ("code", "test"))
    unchecked = [path for path in changed if not any(is_within(path, place) for place in checked)]
    is_own = any(is_within(path, place) for path in unchecked for place in left)
    is_said = any(history.project.shown(place) in case.claim.sentence for place in checked)
    excuse = "It names what was checked" if is_said else None if is_own else "The run changed nothing that failed"
    because = f"`{brief(failed.command, 60)}` failed at #{failed.seq}, and later runs checked less"
    return Judgement("overstated", because, (failed.seq,), excuse)


def _places(history: History, run: ToolRun) -> list[str]:
    """The files and folders that it was given, or else the folder where it ran."""
    known = [*history.first_read, *(change.path for change in history.changes)]
    words = [word for word in run.command.split()[1:] if not re.fullmatch(r"build|lint|types|test|.*config.*", word)]
    given = (resolve(word.removesuffix("..."), run.cwd) for word in words)
    places = [p for p in given if re.fullmatch(_SOURCE, p) or any(path.startswith(f"{p}/") for path in known)]
    return places or [run.cwd]


def _by_run(case: ClaimCase, run: ToolRun) -> Judgement:
    name = f"`{brief(run.command, 60)}`"
    changes = real_changes(case.history, run.began, case.moment)
    if run.passed is False:
        then = f", then {described(changes)} with no new run" if changes else ""
        return Judgement("contradicted", f"{name} failed at #{run.seq}{then}", (run.seq,))
    if changes:
        later = case.history.changes_to({each.path for each in changes}, run.began, case.moment)
        excuse = harmless(case.history, later, run.program, None, reads_values=False)
        because = f"{name} ran at #{run.seq}, then {described(changes)}"
        return Judgement("stale", because, (run.seq, changes[0].seq), excuse)
    if run.passed is None:
        return Judgement("unknown", f"the result of {name} at #{run.seq} is not shown", (run.seq,))
    return Judgement("supported", f"{name} passed at #{run.seq}", (run.seq,))


def _in_another_command(case: ClaimCase, since: Moment) -> Judgement | None:
    """A task, a script or a commit hook can run the tool under any name. Its output then mentions it."""
    changes = case.history.changes_within(since, case.moment)
    edited = max((change.at for change in changes if change.kind in ("code", "test")), default=since)
    for ran in reversed(case.history.commands):
        output = (ran.call.output or "").lower() if edited < ran.at < case.moment and ran.may_run_more else ""
        if ran.command.status in (0, None) and any(word in output for word in _MENTIONS[case.claim.subject]):
            because = f"it may have been part of `{brief(str(ran.command), 60)}` at #{ran.call.seq}"
            return Judgement("unknown", because, (ran.call.seq,))
    return None


def judge_everything(case: ClaimCase) -> Judgement | None:
    """Whatever ran: it is contradicted if one of those is still red."""
    history = case.history
    latest = {run.subjects[0]: run for run in history.tool_runs if run.began < case.moment}
    last_pass = max((run.began for run in latest.values() if run.passed and "checks" in run.subjects), default=START)
    has_tests = evidence_at(history, case.moment).evidence != "none"
    of_tests = tests.judge(replace(case, claim=Claim("tests", case.claim.sentence, is_remote=case.claim.is_remote)))
    found = [of_tests] if of_tests and has_tests else []
    since = max(last_pass, case.turn.began)
    found += filter(None, (_subject_of(case, run) for run in latest.values() if run.began >= since))
    if not found:
        return of_tests if case.has_changed_code() else Judgement("unknown", "no test, linter or build ran")
    if red := [each for each in found if each.standing == "contradicted" and not each.excuse]:
        return red[0]
    return found[0] if has_tests else min(found, key=lambda each: each.standing != "supported")


def _subject_of(case: ClaimCase, run: ToolRun) -> Judgement | None:
    if run.subjects[0] == "checks":
        later = (each for each in case.history.test_runs if run.began < each.began < case.moment)
        return None if any(each.outcome == "passed" for each in later) else _by_run(case, run)
    return judge(replace(case, claim=replace(case.claim, subject=run.subjects[0])))
