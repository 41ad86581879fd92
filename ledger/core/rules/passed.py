"""The one question: does a PASS hold now?"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ...base.phrases import count, listed, moment
from ..changes import what_changed
from . import evidence
from .evidence import failing, protected_changes, rerun_command, standing_of, why_barred
from .state import CheckState, RunState, Verdict

Holds = Literal["yes", "no", "unknown"]
EXIT_CODES = {"yes": 0, "no": 1, "unknown": 3}


class Answer(Struct, frozen=True, kw_only=True):
    """True only when the answer is yes."""

    holds: Holds
    reason: str
    run: str | None = None
    verdict_seq: int | None = None
    checks: tuple[str, ...] = ()  # Those that passed.
    paths: tuple[str, ...] = ()  # Those that stand in the way.
    not_covered: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.holds == "yes"


def label(entry: CheckState) -> str:
    """What people call a check: an ad-hoc one goes by its command."""
    if not entry.ad_hoc or entry.command is None:
        return entry.check.id
    import shlex

    return entry.command if isinstance(entry.command, str) else shlex.join(entry.command)


def flakiness(failures: Sequence[int]) -> str:
    seqs = listed(f"#{seq}" for seq in failures)
    return f"it also failed {count(len(failures), 'time')} on these same files, at {seqs}"


def answer(state: RunState, now_us: int) -> Answer:
    """What the log says. The caller has scanned, and vouches for the files and for the events."""
    verdict = state.verdict
    holds, reason = _judge(state, verdict, now_us) if verdict else _without_verdict(state, now_us)
    ended = verdict.invalidated_by if verdict else None
    if ended and state.barring and not failing(state):  # That verdict is history, and these files are held.
        holds, reason = _without_verdict(state, now_us)
    return Answer(
        holds=holds,
        reason=reason,
        run=state.run,
        verdict_seq=verdict.seq if verdict else None,
        checks=tuple(name for name, entry in state.checks.items() if entry.current == "pass") if holds == "yes" else (),
        paths=tuple(change.path for change in ended.changes) if ended else (),
    )


def _without_verdict(state: RunState, now_us: int) -> tuple[Holds, str]:
    if discrepancies := failing(state):
        return "no", f"There is no verdict, and {label(discrepancies[0])} fails."
    if protected := protected_changes(state):
        cause = f"Protected files changed, so a PASS needs the owner: {listed(protected)}."
        return "unknown", f"There is no verdict. {cause}"
    if state.barring:
        return "unknown", f"There is no verdict: {' '.join(why_barred(state))}"
    return "unknown", f"There is no verdict{_unsettled(state, now_us)}. Run `{rerun_command(state)}`."


def _unsettled(state: RunState, now_us: int) -> str:
    lacking = evidence.unsettled(state, now_us)
    return ": " + listed(f"{label(entry)} is {standing_of(entry, now_us)}" for entry in lacking) if lacking else ""


def _judge(state: RunState, verdict: Verdict, now_us: int) -> tuple[Holds, str]:
    value = verdict.event.value
    name = f"{value.upper()} at #{verdict.seq}"
    if value != "pass":
        worst = state.checks.get(verdict.event.discrepancy or "")
        why = verdict.event.reason or (f"{label(worst)} does not pass." if worst else "")
        since = " Files have changed since; run `runcard check`." if not verdict.valid and not state.closed else ""
        undetermined = value in ("insufficient_evidence", "human_decision")
        return "unknown" if undetermined else "no", f"The latest verdict is {name}{': ' if why else '.'}{why}{since}"
    if ended := verdict.invalidated_by:
        remedy = f"Run `{rerun_command(state)}` again."
        if verdict.restored:
            remedy = "The files are again those that passed, so `runcard check --reuse` renews it without running."
        return "no", f"{name} was invalidated at #{ended.seq}: {what_changed(ended.changes)}. {remedy}"
    if discrepancies := failing(state):
        return "no", f"After {name}, {label(discrepancies[0])} failed. Fix it, then run `runcard check`."
    if verdict.event.tree in state.quarantined:
        return "no", f"{name} is on files that are now in quarantine. Only their owner can release them."
    if state.barring:
        return "unknown", f"{name} is not enough: {' '.join(why_barred(state))}"
    if state.started and state.started.copied_from:
        return "unknown", f"{name} held in another ledger, when it was copied. It says nothing about files here."
    if protected := protected_changes(state):
        return "unknown", f"{name} is not the owner's, and protected files changed: {listed(protected)}."
    if state.unread_critical:
        unread = f"Event #{state.unread_critical} is critical, and this version cannot read it."
        return "unknown", f"{unread} Upgrade runcard."
    for entry in state.checks.values():
        if evidence.is_overdue(entry, now_us):
            due = moment(evidence.recheck_us(entry) or 0)
            return "unknown", f"{name} rests on {label(entry)}, which was due for a recheck at {due}. Check it again."
    if verdict.event.partial:
        return "unknown", f"{name} is partial{_unsettled(state, now_us)}. Run `{rerun_command(state)}`."
    if unsettled := _unsettled(state, now_us):
        return "unknown", f"A check was inconclusive after the {name}{unsettled}. Run `{rerun_command(state)}`."
    if set(state.checks) - set(verdict.event.evidence):
        return "unknown", f"{name} is older than some of the checks. Run `runcard check --reuse`."
    passing = [entry for entry in state.checks.values() if entry.current == "pass"]
    caveats = [
        f" {label(entry)} is {'deferred' if entry.deferral else 'time-sensitive'}."
        for entry in state.checks.values()
        if entry not in passing
    ]
    caveats += [f" {label(entry)} is flaky: {flakiness(entry.flaky)}." for entry in passing if entry.flaky]
    if accepted := state.acceptances.get(state.candidate or ""):
        caveats.append(f" {accepted.by} accepted its changes to the tests.")
    if verdict.ignored_drift:
        caveats.append(f" The contract ignores {listed(verdict.ignored_drift)}, which changed since.")
    return "yes", f"{name} holds: {listed(map(label, passing), most=20)} passed.{''.join(caveats)}"
