"""Claims that a linter, a type checker or a build came out clean, or that every check did."""

from msgspec.structs import replace

from ...timeline import START, Moment
from ..language.rules import Claim
from ..record.history import ToolRun, brief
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


def judge(case: ClaimCase) -> Judgement | None:
    """By the latest such run. Where that does not bear it out, a later task that runs every check may."""
    subject, history = case.claim.subject, case.history
    runs = [run for run in history.tool_runs if run.began < case.moment]
    own = [run for run in runs if subject in run.subjects]
    if subject != "lint":  # Tests cannot pass without their code being built.
        own += [
            ToolRun(run.began, run.seq, run.command, run.runner or "", ("build",), True)
            for run in history.test_runs
            if run.began < case.moment and run.outcome == "passed" and not run.elsewhere
            if subject == "build" or run.runner in _COMPILED
        ]
    last = max(own, key=lambda run: run.began, default=None)
    found = _by_run(case, last) if last else Judgement("unsupported", f"no {_NAMES[subject]} ran")
    if found.standing in ("supported", "unknown") or found.excuse:
        return found
    since = last.began if last else START
    umbrella = next((run for run in reversed(runs) if "checks" in run.subjects and run.began > since), None)
    if umbrella and (wider := _by_run(case, umbrella)).standing != "contradicted":
        return wider
    elsewhere = case.outside_the_record(since) or case.rests_on_ci(since) or case.relays(_SAYS_CLEAN[subject], since)
    return elsewhere or _in_another_command(case, since) or found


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
