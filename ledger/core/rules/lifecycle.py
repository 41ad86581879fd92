"""Starting, amending, quarantining, stopping and closing a run."""

from msgspec.structs import replace

from ...base.errors import BadInput, Refused
from ...base.phrases import SHORT_ID, listed
from .. import events as ev
from ..contract.model import Contract
from ..events import Actor, Event, Handover, RunAnnotated, RunStarted, VerdictValue
from ..paths import matches
from .evidence import check_named, drift_from_baseline, is_blocking
from .roles import as_owner, require_open, require_own_run, require_owner
from .state import CheckState, RunState
from .verdicts import GIVING_UP, closing, decide_verdict, require_evidence, require_may_end

CASES = ("ordinary", "edge", "missing")


def lacking_cases(contract: Contract) -> list[str]:
    written = {check.case for check in contract.check if check.expect}
    return [case for case in CASES if case not in written] if contract.goal else []


def misspelt_categories(contract: Contract) -> list[str]:
    """A warning for each category that nearly spells a blocking one, since the worker could then judge its check."""
    from difflib import get_close_matches

    state = RunState(run="", contract=contract)
    blocking = {each.casefold(): each for each in contract.blocking_categories}
    return [
        f"The category '{check.category}' of check '{check.id}' blocks nothing. Did you mean '{blocking[near[0]]}'?"
        for check in contract.check
        if check.category and not is_blocking(state, CheckState(check=check, command=None))
        if (near := get_close_matches(check.category.casefold(), blocking, cutoff=0.8))
    ]


def decide_start(start: RunStarted, actor: Actor, earlier: RunState | None, *, strict: bool = False) -> RunStarted:
    """`earlier` is the run that `start.after` names, or else the workspace's last task."""
    if strict and start.contract and (lacking := lacking_cases(start.contract)):
        remedy = "Give each a check with `case` and `expect`, or start without --strict."
        raise Refused("cases come first", f"the contract has no {listed(lacking, joiner='or')} case.", remedy)
    if strict and not (start.contract and start.contract.goal):
        raise Refused("cases come first", "there is no task contract.", "Draft one with `runcard init --task`.")
    if earlier is None or earlier.started is None:
        return start
    if start.after:
        _require_next_attempt(start, actor, earlier)
    elif earlier.is_task and not earlier.started.keyed:
        _require_no_way_round(start, actor, earlier)
    patterns = tuple(dict.fromkeys((*earlier.contract.protect, *earlier.started.protect)))
    if not _inherits_protection(start, actor, earlier):
        return start
    watched = (*patterns, *(start.contract.protect if start.contract else ()))
    protected = {path: first for path, first in drift_from_baseline(earlier).items() if matches(watched, path)}
    return replace(start, protect=tuple(dict.fromkeys((*start.protect, *patterns))), protected=protected)


def _inherits_protection(start: RunStarted, actor: Actor, earlier: RunState) -> bool:
    """So that starting again launders nothing. It ends with a task that is done, or when the owner moves on."""
    goal = start.contract.goal if start.contract else None
    if earlier.is_task and earlier.phase == "done":
        return start.after is not None and goal == earlier.contract.goal
    return actor.role != "owner" or (earlier.is_task and goal is not None)


def _require_next_attempt(start: RunStarted, actor: Actor, earlier: RunState) -> None:
    run = earlier.run[:SHORT_ID]
    if earlier.closed is None:
        raise Refused("closed is final", f"run {run} is still open.", "Go on with it, or have the owner close it.")
    if earlier.is_task and earlier.phase != "done":
        require_owner(earlier, actor, "begin another attempt")
        if not (start.reason or "").strip():
            raise Refused("closed is final", "another attempt needs its reason.", "Give one with --reason.")


def _require_no_way_round(start: RunStarted, actor: Actor, earlier: RunState) -> None:
    """A new run must not reset an unfinished task's rounds, budget or close. Its owner can move on to another."""
    is_same = start.contract is not None and start.contract.goal == earlier.contract.goal
    if earlier.phase == "done" or (actor.role == "owner" and not is_same):
        return
    require_open(earlier)
    is_revising = earlier.verdict is not None and earlier.revision != "none"
    if is_revising or (is_same and earlier.rounds_used):
        raise _under_way(earlier)


def require_budget_kept(contract: Contract | None, earlier: RunState) -> None:
    """For the command line, which an agent can reach. A program may well run one contract for many jobs at once."""
    is_same = contract is not None and earlier.is_task and contract.goal == earlier.contract.goal
    if is_same and not earlier.closed and earlier.spent.tool_calls and earlier.contract.governs_calls:
        raise _under_way(earlier)


def _under_way(earlier: RunState) -> Refused:
    cause = f"the task of run {earlier.run[:SHORT_ID]} is under way here, and a new run would reset its limits."
    return Refused("rounds", cause, f"Go on with `runcard check`, or have the owner `close {as_owner(earlier)}` it.")


def decide_amendment(state: RunState, actor: Actor, amendment: ev.ContractAdopted) -> list[Event]:
    require_own_run(state)
    require_open(state)
    if not state.is_task:
        raise BadInput("This run has no task contract to amend. Project checks follow runcard.toml as it is edited.")
    require_owner(state, actor, "amend the contract")
    if amendment.contract is None or amendment.contract.goal is None:
        raise BadInput("The amended contract has no `goal`. Give it one.")
    if amendment.contract.budget.rounds < state.rounds_used:
        cause = f"{state.rounds_used} rounds are already used."
        raise Refused("rounds", cause, "Allow at least that many, or close the run.")
    return [] if amendment.contract == state.contract else [amendment]


def decide_close(
    state: RunState, actor: Actor, now_us: int, value: VerdictValue | None, reason: str | None, handover: Handover
) -> list[Event]:
    require_own_run(state)
    require_open(state)
    if state.is_task and actor.role == "worker" and value in GIVING_UP:
        require_may_end(actor, value, reason)
    elif state.is_task:
        require_owner(state, actor, "close the run")
    if value == "revise":
        raise BadInput("`revise` keeps a run open. Close it with another verdict, such as fail or timebox.")
    if value and value != "pass":
        return closing(state, value, "budget" if value == "timebox" else "finished", reason, handover=handover)
    standing = state.standing_pass
    if standing is None and value is None:
        remedy = "Run `runcard check`, or close with another verdict, such as --verdict insufficient_evidence."
        raise Refused("PASS needs evidence", "the run has no valid PASS to close on.", remedy)
    partial = standing is not None and standing.event.partial and value is None
    given: list[Event] = []
    if standing is None or (standing.event.partial and not partial):
        given = decide_verdict(state, actor, now_us, "pass", reason)
    else:  # A later check may have failed to finish, or a recheck may have come due.
        names = [name for name in standing.event.evidence if name in state.checks] if partial else state.checks
        require_evidence(state, actor, now_us, [check_named(state, name) for name in names])
    return [*given, ev.RunClosed(verdict="pass", cause="finished", partial=partial, reason=reason, handover=handover)]


def decide_halt(state: RunState, value: VerdictValue, reason: str | None) -> list[Event]:
    """The kill switch, or an error. Anyone may stop a run, since stopping can never yield a PASS."""
    return [] if state.closed or state.copied else closing(state, value, "halted", reason)


def decide_timebox(state: RunState, reason: str | None) -> list[Event]:
    """For a limit that a loop or a supervisor keeps."""
    return [] if state.closed else closing(state, "timebox", "budget", reason)


def decide_quarantine(state: RunState, reason: str | None) -> list[Event]:
    require_own_run(state)
    tree = state.verdict.event.tree if state.closed and state.verdict else state.candidate
    if tree is None:
        raise BadInput("This run has no files or named artifacts to quarantine. Record an artifact first.")
    return [] if tree in state.quarantined else [ev.TreeQuarantined(tree=tree, reason=reason)]


def decide_release(state: RunState, actor: Actor, reason: str | None) -> list[Event]:
    """Releases what this run quarantined, so that it is this run's owner who decides."""
    require_owner(state, actor, "release a quarantined tree")
    trees = [tree for tree, run in state.quarantined.items() if run == state.run]
    if not trees:
        raise BadInput(f"Run {state.run[:SHORT_ID]} has nothing in quarantine. Name the run that has, with --run.")
    present = [tree for tree in trees if tree == state.candidate]
    return [ev.TreeReleased(tree=tree, reason=reason) for tree in present or trees]


def decide_annotation(state: RunState, actor: Actor, annotation: RunAnnotated) -> list[Event]:
    if annotation.handover and state.is_task:
        require_owner(state, actor, "add to the handover")
    note = annotation.working
    if note and note.why and not note.revised:
        raise BadInput("`why` goes with `revised`. Say what was revised, too.")
    if note and note.answer:
        asked = [each for each in state.open_questions if (note.question or "").casefold() in each.casefold()]
        if len(asked) != 1 and note.question not in asked:
            known = listed(f"'{each}'" for each in state.open_questions) or "none"
            raise BadInput(f"Name one open question to answer, by some of its words. The open ones are: {known}.")
        return [replace(annotation, working=replace(note, question=asked[0] if len(asked) == 1 else note.question))]
    return [annotation]
