"""Which checks a run has, and who may judge, defer or drop one."""

from collections.abc import Collection

from ...base.errors import Refused
from ...base.phrases import listed
from ..contract.model import Check
from ..events import Actor, ChangeAccepted, CheckAdded, CheckDeferred, CheckDropped, CheckJudged, Event
from .evidence import check_named, is_blocking, is_recheck
from .roles import require_not_worker, require_open, require_own_run, require_owner
from .state import CheckState, RunState

_NEEDS = {
    "source": "the source and the day on which it was read (--source and --accessed)",
    "calculation": "the recomputation (--calculation)",
    "measurement": "what was measured (--measurement)",
    "person": "a named person who is not the worker (--as NAME)",
}


def plan(state: RunState, only: Collection[str], *, baseline: bool) -> list[CheckState]:
    """The checks to execute, pre-flight first. One that has yet to pass comes along unasked."""
    require_own_run(state)
    if not baseline and (again := [e for e in state.checks.values() if e.executed and is_recheck(state, e)]):
        return again
    require_open(state)
    if baseline and state.verdicts:
        cause = f"this run had its first verdict at #{state.verdicts[0].seq}."
        raise Refused("a baseline comes first", cause, "Run the checks without --baseline, or `runcard start` anew.")
    for name in only:
        if not check_named(state, name).executed:
            remedy = f"Record its result with `runcard check {name} --result RESULT`."
            raise Refused("PASS needs evidence", f"'{name}' is judged by someone, not executed.", remedy)

    def wanted(entry: CheckState) -> bool:
        if only:
            return entry.check.id in only or (entry.check.preflight and entry.result != "pass")
        return entry.deferral is None

    chosen = [entry for entry in state.checks.values() if entry.executed and wanted(entry)]
    return sorted(chosen, key=lambda entry: not entry.check.preflight)


def decide_addition(state: RunState, actor: Actor, added: CheckAdded, baseline: bool) -> list[Event]:
    plan(state, (), baseline=baseline)
    require_open(state)  # A closed run may take a recheck, but no new check.
    known = state.checks.get(added.check.id)
    if known and state.is_task and _asks_less(added.check, known.check):
        require_not_worker(actor, f"change what '{added.check.id}' expects")
    return [] if known and known.check == added.check and known.command is not None else [added]


def _asks_less(check: Check, before: Check) -> bool:
    return before.expect not in (None, check.expect) or (check.min_tests or 0) < (before.min_tests or 0)


def decide_drop(state: RunState, actor: Actor, name: str, reason: str | None) -> list[Event]:
    require_open(state)
    if not check_named(state, name).ad_hoc:
        remedy = "The owner can `runcard amend` it." if state.is_task else "Remove it from runcard.toml."
        raise Refused("cases come first", f"'{name}' belongs to the contract.", remedy)
    if state.is_task:
        require_not_worker(actor, "drop a check from a task")
    return [CheckDropped(check=name, reason=reason)]


def decide_judgement(state: RunState, actor: Actor, now_us: int, judged: CheckJudged, tree: str | None) -> list[Event]:
    require_own_run(state)
    if not is_recheck(state, state.checks.get(judged.check)):
        require_open(state)
    entry = check_named(state, judged.check)
    if entry.executed:
        cause = f"'{judged.check}' is executed, so nobody's word can stand in for it."
        raise Refused("PASS needs evidence", cause, f"Run `runcard check {judged.check}`.")
    if tree and not (state.candidate or "").removeprefix("sha256:").startswith(tree.removeprefix("sha256:")):
        raise Refused("PASS needs evidence", "the files have changed since that packet.", "Judge a new packet.")
    if is_blocking(state, entry):
        require_not_worker(actor, f"judge '{judged.check}', whose category is blocking")
    if entry.outcome and not entry.stale and entry.outcome.actor.role != "worker":
        require_not_worker(actor, f"overrule {entry.outcome.actor.name} on files that have not changed")
    waiting = [e.check.id for e in state.checks.values() if e.check.preflight and e.result != "pass" and e is not entry]
    if waiting and state.is_task and not entry.check.preflight:
        raise Refused("pre-flight comes first", f"{listed(waiting)} has not passed.", "Run `runcard check` first.")
    if judged.result in ("pass", "time_sensitive"):
        _require_support(actor, now_us, entry, judged)
    return [judged]


def _require_support(actor: Actor, now_us: int, entry: CheckState, judged: CheckJudged) -> None:
    kind = entry.check.evidence or "person"
    if judged.evidence == "model":
        cause = "a second model's opinion is not independent evidence."
        raise Refused("no self-sign-off", cause, f"Give {_NEEDS[kind]}.")
    if kind == "person" and actor.role == "worker":
        require_not_worker(actor, f"judge '{judged.check}', which needs a person")
    if judged.result == "time_sensitive":
        if not (judged.recheck_owner and _given(judged.source) and (judged.recheck_us or 0) > now_us):
            cause = "a time-sensitive result needs an owner, a source and a future time to recheck."
            raise Refused("PASS needs evidence", cause, "Give --recheck-owner, --source and --recheck-at.")
        return
    supported = {
        "source": _given(judged.source) and _given(judged.accessed),
        "calculation": _given(judged.calculation),
        "measurement": _given(judged.measurement),
        "person": True,
    }
    if not supported[kind]:
        raise Refused("no self-sign-off", f"a judged check names its evidence, here a {kind}.", f"Give {_NEEDS[kind]}.")


def _given(text: str | None) -> bool:
    return bool(text and text.strip())


def require_may_accept(state: RunState, actor: Actor, reason: str) -> None:
    require_own_run(state)
    require_open(state)
    require_not_worker(actor, "accept a change to the tests")
    if state.contract.owner_key:
        require_owner(state, actor, "accept a change to the tests")
    if not reason.strip():
        raise Refused("tests were changed", "accepting that needs a reason.", "Give one after --accept.")


def decide_acceptance(state: RunState, actor: Actor, reason: str) -> list[Event]:
    """A person accepts the tests that a comparison has shown, and no others."""
    require_may_accept(state, actor, reason)
    shown = [hold.concern for hold in state.held_tests if hold.comparison == state.barring]
    subjects = {subject for concern in shown for subject in concern.subjects}
    if not subjects or state.candidate is None:
        return []
    return [ChangeAccepted(tree=state.candidate, subjects=tuple(sorted(subjects)), reason=reason)]


def decide_deferral(state: RunState, actor: Actor, deferral: CheckDeferred, is_durable: bool) -> list[Event]:
    require_own_run(state)
    require_open(state)
    entry = check_named(state, deferral.check)
    if not state.is_task:
        remedy = "Drop the check, take it out of runcard.toml, or `runcard start` a contract with a goal."
        raise Refused("a deferral is explicit", "only a task contract has deferrals.", remedy)
    require_not_worker(actor, "accept a deferral")
    if state.contract.owner_key:  # Any other name is only declared, and a deferral waives a check.
        require_owner(state, actor, "accept a deferral")
    if is_blocking(state, entry) or entry.check.preflight:
        kind = "a pre-flight check" if entry.check.preflight else f"in the blocking category '{entry.check.category}'"
        raise Refused("a deferral is explicit", f"'{deferral.check}' is {kind}.", "Settle it, or close without a PASS.")
    if not is_durable:
        cause = f"'{deferral.to}' is not a durable artifact."
        raise Refused("a deferral is explicit", cause, "Point --to at a URL, or at a file in the workspace.")
    return [deferral]
