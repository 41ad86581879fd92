"""What the checks' results add up to."""

from collections.abc import Iterable, Sequence

from ...base.errors import BadInput, Refused
from ...base.phrases import SHORT_ID, count, listed, nearest
from ..events import Actor, BaseCompared, CheckFinished, CheckJudged
from ..paths import matches
from .roles import as_owner
from .state import CheckState, Drift, RunState


def label(entry: CheckState) -> str:
    """What people call a check: an ad-hoc one goes by its command."""
    if not entry.ad_hoc or entry.command is None:
        return entry.check.id
    import shlex

    return entry.command if isinstance(entry.command, str) else shlex.join(entry.command)


def flakiness(failures: Sequence[int]) -> str:
    seqs = listed(f"#{seq}" for seq in failures)
    return f"it also failed {count(len(failures), 'time')} on these same files, at {seqs}"


def check_named(state: RunState, name: str) -> CheckState:
    if name not in state.checks:
        raise BadInput(f"This run has no check '{name}'. {nearest(name, state.checks)}")
    return state.checks[name]


def is_blocking(state: RunState, entry: CheckState) -> bool:
    def plain(category: str) -> str:
        return "".join(filter(str.isalnum, category.casefold()))

    category = entry.check.category
    return category is not None and plain(category) in map(plain, state.contract.blocking_categories)


def recheck_us(entry: CheckState) -> int | None:
    """When a result stops counting: as its judge said, or after the contract's `valid_for`."""
    outcome = entry.outcome
    if outcome is None or outcome.event.result not in ("pass", "time_sensitive"):
        return None
    own = outcome.event.recheck_us if isinstance(outcome.event, CheckJudged) else None
    return min(filter(None, (own, entry.valid_us and outcome.at_us + entry.valid_us)), default=None)


def is_overdue(entry: CheckState, now_us: int) -> bool:
    due_us = recheck_us(entry)
    return due_us is not None and now_us >= due_us and not entry.deferral


def is_deferred(state: RunState, entry: CheckState) -> bool:
    return entry.deferral is not None and not is_blocking(state, entry)


def is_settled(state: RunState, entry: CheckState, now_us: int) -> bool:
    is_good = entry.current in ("pass", "time_sensitive") and not is_overdue(entry, now_us)
    return is_good or is_deferred(state, entry)


def narrowed(entries: Iterable[CheckState]) -> dict[str, str]:
    """The passing checks from which a variable left tests out, by label, each with that variable."""
    found = {}
    for entry in entries:
        if entry.current == "pass" and entry.execution and entry.execution.narrowed_by:
            found[label(entry)] = entry.execution.narrowed_by
    return found


def unsettled(state: RunState, now_us: int) -> list[CheckState]:
    return [entry for entry in state.checks.values() if not is_settled(state, entry, now_us)]


def is_recheck(state: RunState, entry: CheckState | None) -> bool:
    """A run that closed on a PASS still takes a new result for a check that was only good for a time."""
    is_done = state.phase == "done" and state.standing_pass is not None and not state.copied
    if not is_done or entry is None or entry.deferral:
        return False
    return recheck_us(entry) is not None or entry.result in ("unknown", "not_measured")  # As a recheck may end.


def failing(state: RunState) -> list[CheckState]:
    """The checks that fail on the files as they are, the largest discrepancy first."""

    def size(entry: CheckState) -> tuple[bool, bool, bool, int]:
        event = entry.outcome.event if entry.outcome else None
        failed = event.tally.failed if isinstance(event, CheckFinished) and event.tally else None
        return entry.check.preflight, is_blocking(state, entry), entry.current == "fail", failed or 0

    found = (e for e in state.checks.values() if e.current in ("fail", "unsupported") and not is_deferred(state, e))
    return sorted(found, key=size, reverse=True)


def why_unsettled(entry: CheckState, now_us: int) -> str:
    """Why a check does not count, in a word or two."""
    if entry.unfinished:
        return "unfinished"
    if entry.stale:
        return "stale"
    return "overdue" if is_overdue(entry, now_us) else entry.result.replace("_", " ")


def protected_changes(state: RunState) -> list[str]:
    patterns = (*state.contract.protect, *(state.started.protect if state.started else ()))
    return sorted(path for path in drift_from_baseline(state) if matches(patterns, path))


def drift_from_baseline(state: RunState) -> Drift:
    """What differs from the run's start, or from the contract's commit where the run began unlike that."""
    return {path: first for path, first in state.drift.items() if path not in state.committed} | state.commit_drift


def rerun_command(state: RunState) -> str:
    """The command that renews the verdict with the least work."""
    is_spared = any(entry.executed and entry.current == "pass" for entry in state.checks.values())
    return "runcard check --reuse" if is_spared else "runcard check"


def why_barred(state: RunState) -> tuple[str, str]:
    """The cause and the remedy, for files that a comparison with a base keeps from a PASS."""
    comparison = state.barring
    assert comparison is not None
    name = f"the comparison at #{comparison.seq}"
    if comparison.run not in (None, state.run):
        name += f" of run {(comparison.run or '')[:SHORT_ID]}"
    accept = f"have a person run `runcard check --accept REASON {as_owner(state)}`"
    if _is_only_about_lines(comparison.event):
        share = f"{comparison.event.min_lines_run:.0%}"
        cause = f"{name} did not show that the tests run {share} of the changed statements."
        return cause, f"Test what it lists, or {accept}."
    if all(hold.concern.result == "unknown" for hold in state.held_tests):
        return f"{name} could not tell whether the old tests pass.", f"Remove the cause that it gives, or {accept}."
    cause = f"{name} found that this change weakens the tests, or changes what they expect."
    return cause, f"Fix the code and put the tests back, or {accept}."


def _is_only_about_lines(event: BaseCompared) -> bool:
    has_problem = any(finding.level == "problem" for finding in event.findings or ())
    old_tests_stand = event.old_tests is not None and event.old_tests.result in ("pass", "not_needed")
    return bool(event.min_lines_run) and old_tests_stand and not has_problem


def obstacle_to_pass(state: RunState, actor: Actor) -> Refused | None:
    """What forbids a PASS even when every check is settled."""
    if state.unread_critical:
        cause = f"event #{state.unread_critical} is marked critical, and this version cannot read it."
        return Refused("PASS needs evidence", cause, "Upgrade runcard.")
    if state.candidate in state.quarantined:
        remedy = f"Change them, or ask the owner for `runcard quarantine --release {as_owner(state)}`."
        return Refused("quarantine", "these exact files are in quarantine.", remedy)
    if state.out_of_rounds:
        return Refused("rounds", f"'{state.out_of_rounds}' failed in the last round.", "Record its other cases.")
    if state.barring:
        return Refused("tests were changed", *why_barred(state))
    if actor.role != "owner" and (protected := protected_changes(state)):
        remedy = f"Put them back, or ask the owner to review them and run `runcard verdict pass {as_owner(state)}`."
        return Refused("protected files", f"protected files changed: {listed(protected)}.", remedy)
    asked = state.verdict
    if not (asked and asked.event.value == "revise" and state.is_task and actor.role in ("worker", "runtime")):
        return None
    if asked.actor.role in ("checker", "owner") and asked.event.discrepancy is None and (asked.valid or asked.restored):
        cause = f"{asked.actor.name} asked for a revision at #{asked.seq}, and nothing has changed."
        return Refused("no self-sign-off", cause, "Revise the work, or ask them to give the verdict.")
    return None
