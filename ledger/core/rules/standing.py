"""The one question: where do these files stand? Whatever shows or acts on a verdict asks `standing`."""

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct

from ...base.phrases import SHORT_ID, listed, moment
from ..changes import what_changed
from ..paths import matches
from . import evidence
from .evidence import failing, flakiness, label, protected_changes, rerun_command, why_barred, why_unsettled
from .state import RunState, Verdict
from .surroundings import NOTHING_ELSE, Objection, Surroundings

Standing = Literal["passed", "failed", "held", "stale", "unknown"]
VerdictStanding = Literal["valid", "invalidated", "failed", "held", "unknown"]
Holds = Literal["yes", "no", "unknown"]  # Whether a PASS holds. It has nothing to do with a hold on the tests.
HOLDS: dict[Standing, Holds] = {"passed": "yes", "failed": "no", "stale": "no", "held": "unknown", "unknown": "unknown"}
EXIT_CODES = {"yes": 0, "no": 1, "unknown": 3}


class Answer(Struct, frozen=True, kw_only=True):
    """True only when the answer is yes."""

    holds: Holds
    reason: str
    standing: Standing = "unknown"
    events: tuple[int, ...] = ()  # Those that say so.
    run: str | None = None
    verdict_seq: int | None = None
    checks: tuple[str, ...] = ()  # Those that passed.
    paths: tuple[str, ...] = ()  # Those that stand in the way.
    not_covered: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.holds == "yes"


class _Ruling(Struct, frozen=True):
    standing: Standing
    reason: str
    events: tuple[int, ...] = ()
    paths: tuple[str, ...] = ()
    holds: Holds | None = None  # Where it is not the usual one for that standing.


class _Pass(Struct, frozen=True):
    """A PASS that no change has ended, and all else that is known."""

    verdict: Verdict
    state: RunState
    now_us: int
    around: Surroundings

    @property
    def name(self) -> str:
        return f"PASS at #{self.verdict.seq}"


def standing(state: RunState, now_us: int, around: Surroundings = NOTHING_ELSE) -> Answer:
    """Without `around`, it is what the run's own events say, which is all that history has."""
    ruling = _ruling(state, now_us, around)
    passing = [name for name, entry in state.checks.items() if entry.current == "pass"]
    return Answer(
        holds=ruling.holds or HOLDS[ruling.standing],
        reason=ruling.reason,
        standing=ruling.standing,
        events=ruling.events,
        run=state.run,
        verdict_seq=state.verdict.seq if state.verdict else None,
        checks=tuple(passing) if ruling.standing == "passed" else (),
        paths=ruling.paths,
        not_covered=around.not_covered,
    )


def _ruling(state: RunState, now_us: int, around: Surroundings) -> _Ruling:
    verdict = state.verdict
    if around.altered:
        seq, problem = around.altered
        reason = f"Event #{seq} cannot be trusted: {problem}. Run `runcard verify`."
        return _Ruling("unknown", reason, (seq,), holds="no")
    if verdict is None or (not verdict.valid and _only_a_person_is_missing(state, now_us)):
        return _without_verdict(state, now_us)
    if verdict.event.value != "pass":
        return _other_verdict(state, verdict)
    if not verdict.valid:
        return _invalidated(state, verdict)
    case = _Pass(verdict, state, now_us, around)
    for doubt in _DOUBTS:
        if ruling := doubt(case):
            return ruling
    return _passed(case)


def _only_a_person_is_missing(state: RunState, now_us: int) -> bool:
    """Checking again would not help, so an earlier verdict is beside the point."""
    if state.closed or failing(state):
        return False
    return bool(state.barring or (protected_changes(state) and not evidence.unsettled(state, now_us)))


def _without_verdict(state: RunState, now_us: int) -> _Ruling:
    if failures := failing(state):
        return _Ruling("failed", f"There is no verdict, and {label(failures[0])} fails.", _results_of(state))
    if protected := protected_changes(state):
        cause = f"Protected files changed, so a PASS needs the owner: {listed(protected)}."
        return _Ruling("held", f"There is no verdict. {cause}", paths=tuple(protected))
    if state.barring:
        return _barred(state, "There is no verdict")
    return _Ruling("unknown", f"There is no verdict{_unsettled(state, now_us)}. Run `{rerun_command(state)}`.")


def _barred(state: RunState, opening: str) -> _Ruling:
    holds = state.held_tests
    is_sure = any(hold.concern.result == "held" for hold in holds)
    events = tuple(dict.fromkeys(hold.comparison.seq for hold in holds))
    paths = tuple(dict.fromkeys(path for hold in holds for path in hold.concern.files))
    return _Ruling("held" if is_sure else "unknown", f"{opening}: {' '.join(why_barred(state))}", events, paths)


def _other_verdict(state: RunState, verdict: Verdict) -> _Ruling:
    value = verdict.event.value
    worst = state.checks.get(verdict.event.discrepancy or "")
    why = verdict.event.reason or (worst and f"{label(worst)} does not pass.")
    reason = f"The latest verdict is {value.upper()} at #{verdict.seq}" + (f": {why}" if why else ".")
    word: Standing = "failed"
    if verdict.invalidated_by and not state.closed:
        reason += " Files have changed since; run `runcard check`."
        word = "failed" if failing(state) else "stale"
    if value == "human_decision":
        word = "held"
    elif value == "insufficient_evidence":
        word = "unknown"
    return _Ruling(word, reason, (verdict.seq,), _paths_that_ended(verdict))


def _invalidated(state: RunState, verdict: Verdict) -> _Ruling:
    ended = verdict.invalidated_by
    assert ended is not None
    remedy = f"Run `{rerun_command(state)}` again."
    if verdict.restored:
        remedy = "The files are again those that passed, so `runcard check --reuse` renews it without running."
    reason = f"PASS at #{verdict.seq} was invalidated at #{ended.seq}: {what_changed(ended.changes)}. {remedy}"
    return _Ruling("stale", reason, (verdict.seq, ended.seq), _paths_that_ended(verdict))


def _paths_that_ended(verdict: Verdict) -> tuple[str, ...]:
    changes = verdict.invalidated_by.changes if verdict.invalidated_by else ()
    return tuple(change.path for change in changes)


def _results_of(state: RunState) -> tuple[int, ...]:
    return tuple(entry.outcome.seq for entry in failing(state) if entry.outcome)


def _unsettled(state: RunState, now_us: int) -> str:
    lacking = [f"{label(entry)} is {why_unsettled(entry, now_us)}" for entry in evidence.unsettled(state, now_us)]
    return f": {listed(lacking)}" if lacking else ""


# Each of these gives its reason, if it has one, why a valid PASS is still no yes.


def _failed_since(case: _Pass) -> _Ruling | None:
    state = case.state
    if failures := failing(state):
        reason = f"After {case.name}, {label(failures[0])} failed. Fix it, then run `runcard check`."
        return _Ruling("failed", reason, _results_of(state))
    if case.verdict.event.tree in state.quarantined:
        reason = f"{case.name} is on files that are now in quarantine. Only their owner can release them."
        return _Ruling("failed", reason)
    return None


def _failed_elsewhere(case: _Pass) -> _Ruling | None:
    for objection in case.around.objections:
        if not _counts(objection, case.state):
            continue
        where = f"at #{objection.seq}, in run {objection.run[:SHORT_ID]}"
        if objection.kind == "quarantine":
            said = f"these files were put in quarantine {where}. Only their owner can release them."
        elif objection.kind == "verdict":
            said = f"these files were judged {objection.what.upper()} {where}. Run `runcard check`."
        elif objection.origin == "command" and objection.check not in case.state.checks:
            said = f"`{objection.what}` failed on these files {where}. Check it again, and then fix it or `--drop` it."
        else:
            said = f"{objection.what} failed on these files {where}. Run `runcard check`."
        return _Ruling("failed", f"{case.name} does not stand: {said}", (objection.seq,))
    return None


def _counts(objection: Objection, state: RunState) -> bool:
    """A check that last failed on some files stands against them. Another job's own conditions do not."""
    if objection.kind == "quarantine":
        return True
    same = [
        entry for entry in state.checks.values() if entry.execution and entry.execution.identity == objection.identity
    ]
    if objection.identity and same:
        return any(entry.current == "pass" for entry in same)
    if objection.origin == "project":
        return True
    is_a_job = state.is_task or bool(state.started and state.started.keyed)
    if objection.is_later:
        return not is_a_job
    has_only_commands = not (is_a_job or state.contract.check)
    return objection.origin == "command" and has_only_commands and objection.check not in state.checks


def _outweighed_by_a_task(case: _Pass) -> _Ruling | None:
    task = case.around.task
    if task is None:
        return None
    other, name = f"{case.name} is another run's", f"the task of run {task.run[:SHORT_ID]}"
    if task.verdict and task.closed and not (task.started and task.started.keyed):
        was_stopped = task.halted or task.verdict.actor.role == "worker"
        if was_stopped and not case.around.is_task_superseded:
            reason = f"{other}, and {name} was stopped. Its owner can start another run."
            return _Ruling("failed", reason, (task.verdict.seq,))
    if not task.closed and (failures := failing(task)):
        reason = f"{other}, and {label(failures[0])} fails on these files in {name}. Fix that."
        return _Ruling("failed", reason, _results_of(task))
    return None


def _waits_for_a_person(case: _Pass) -> _Ruling | None:
    if case.state.barring:
        return _barred(case.state, f"{case.name} is not enough")
    if protected := protected_changes(case.state):
        reason = f"{case.name} is not the owner's, and protected files changed: {listed(protected)}."
        return _Ruling("held", reason, paths=tuple(protected))
    return None


def _cannot_be_vouched_for(case: _Pass) -> _Ruling | None:
    state, around = case.state, case.around
    if state.started and state.started.copied_from:
        reason = f"{case.name} held in another ledger, when it was copied. It says nothing about files here."
        return _Ruling("unknown", reason)
    if state.unread_critical:
        reason = f"Event #{state.unread_critical} is critical, and this version cannot read it. Upgrade runcard."
        return _Ruling("unknown", reason, (state.unread_critical,))
    if around.open_effect:
        doubt = f"call {around.open_effect} has no result, and may have changed what was checked."
        return _Ruling("unknown", f"{case.name} may not hold: {doubt} Let it end, or `run.resolve` it.")
    if around.unseen:
        return _Ruling("unknown", f"{case.name} may not hold: {around.unseen}", paths=around.unreadable)
    if around.are_other_files:
        return _Ruling("stale", f"{case.name} was given on other files than these. Run `runcard check` again.")
    return None


def _is_incomplete(case: _Pass) -> _Ruling | None:
    state, name = case.state, case.name
    for entry in state.checks.values():
        if evidence.is_overdue(entry, case.now_us):
            due = moment(evidence.recheck_us(entry) or 0)
            reason = f"{name} rests on {label(entry)}, which was due for a recheck at {due}. Check it again."
            return _Ruling("unknown", reason)
    for check, variable in evidence.narrowed(state.checks.values()).items():
        reason = f"{name} is partial: {variable} left out tests of {check}. Unset it, and run `runcard check`."
        return _Ruling("unknown", reason)
    unsettled = _unsettled(state, case.now_us)
    if case.verdict.event.partial:
        return _Ruling("unknown", f"{name} is partial{unsettled}. Run `{rerun_command(state)}`.")
    if unsettled:
        reason = f"A check was inconclusive after the {name}{unsettled}. Run `{rerun_command(state)}`."
        return _Ruling("unknown", reason)
    if set(state.checks) - set(case.verdict.event.evidence):
        return _Ruling("unknown", f"{name} is older than some of the checks. Run `runcard check --reuse`.")
    if lacking := case.around.lacking_checks:
        is_amendable = state.is_task and not state.closed
        remedy = "Have the owner `runcard amend` the task." if is_amendable else "Run `runcard check`."
        checks = listed(f"check '{check}'" for check in lacking)
        return _Ruling("unknown", f"{name} lacks the project's {checks}. {remedy}")
    return None


def _is_not_in_the_commit(case: _Pass) -> _Ruling | None:
    commit, differing = case.around.commit, case.around.uncommitted
    if commit is None:
        return None
    if differing:
        reason = f"{case.name} holds here, but {commit} differs in {listed(differing)}. Commit exactly what was tested."
        return _Ruling("stale", reason, paths=differing)
    if sources := _ignored_sources(case.state):
        cause = f"{case.name} used {listed(sources)}, which git ignores and the commit lacks."
        remedy = "Commit it, or if it is generated, list it under `ignore` or a check's `outputs`."
        return _Ruling("unknown", f"{cause} {remedy}", paths=sources)
    return None


def _ignored_sources(state: RunState) -> tuple[str, ...]:
    entries = state.checks.values()
    generated = (*state.contract.ignore, *(pattern for entry in entries for pattern in entry.check.outputs))
    used = {path for entry in entries if entry.execution for path in entry.execution.ignored_sources}
    return tuple(sorted(path for path in used if not matches(generated, path)))


_DOUBTS: tuple[Callable[[_Pass], _Ruling | None], ...] = (
    _failed_since,
    _failed_elsewhere,
    _outweighed_by_a_task,
    _waits_for_a_person,
    _cannot_be_vouched_for,
    _is_incomplete,
    _is_not_in_the_commit,
)


def _passed(case: _Pass) -> _Ruling:
    passing = [label(entry) for entry in case.state.checks.values() if entry.current == "pass"]
    sentences = [f"{case.name} holds: {listed(passing, most=20)} passed.", *_caveats(case)]
    return _Ruling("passed", " ".join(sentences), (*case.verdict.event.evidence.values(), case.verdict.seq))


def _caveats(case: _Pass) -> Iterable[str]:
    state, verdict, task = case.state, case.verdict, case.around.task
    for entry in state.checks.values():
        if entry.current != "pass":
            yield f"{label(entry)} is {'deferred' if entry.deferral else 'time-sensitive'}."
        elif entry.flaky:
            yield f"{label(entry)} is flaky: {flakiness(entry.flaky)}."
    if state.accepted_by:
        yield f"{state.accepted_by} accepted its changes to the tests."
    if is_uncompared(state):
        yield "It was not compared with a base."
    if verdict.ignored_drift:
        yield f"The contract ignores {listed(verdict.ignored_drift)}, which changed since."
    if task:
        how_far = f"closed as {task.closed.verdict}" if task.closed else "still open"
        yield f"It is not about the task of run {task.run[:SHORT_ID]}, which is {how_far}."


def is_uncompared(state: RunState) -> bool:
    """Its PASS rests on checks of files, and nothing looked at what the change did to the tests."""
    verdict = state.standing_pass
    has_executed = any(entry.execution for entry in state.checks.values())
    return bool(verdict and state.has_files and has_executed and not (verdict.event.compared or state.comparison))


def verdict_standing(state: RunState, said: Answer) -> VerdictStanding | None:
    """Of the run's last verdict. A full PASS is `valid` only while the answer is yes."""
    verdict = state.verdict
    if verdict is None:
        return None
    if not verdict.valid or (state.has_full_pass and said.standing == "stale"):
        return "invalidated"
    if state.has_full_pass and said.standing in ("failed", "held", "unknown"):
        return said.standing
    return "valid"
