"""The one thing to do next."""

from ...base.phrases import SHORT_ID, listed
from ..changes import what_changed
from ..events import RUNTIME
from .evidence import failing, is_overdue, is_recheck, label, obstacle_to_pass, rerun_command, unsettled
from .roles import as_owner, linked_start
from .standing import Answer, standing
from .state import CheckState, RunState


def next_action(state: RunState, now_us: int, said: Answer | None = None) -> str:
    """`said` is the standing of the files that are there now. History has none."""
    if said is None:
        said = standing(state, now_us)
    if state.started is None:
        return f"See what its evidence shows: runcard audit --run {state.run[:SHORT_ID]}"
    if state.copied:
        return "Nothing here. It is a copy; a later export will show whether it still stands."
    lacking = unsettled(state, now_us)
    if state.closed:
        due = [entry for entry in lacking if is_recheck(state, entry)]
        if due:
            return _recheck(state, due[0])
        return said.reason if state.has_full_pass and not (said or failing(state)) else _after_close(state)
    if waiting := [state.holds[call] for call in state.waiting if not state.holds[call].lapsed(now_us)]:
        hold = min(waiting, key=lambda hold: hold.seq).event
        return f"Wait for the owner to decide on {hold.tool}: runcard approve {hold.call} {as_owner(state)}"
    if state.crashed_at:
        return f"It stopped on an error at #{state.crashed_at}. Remove the cause, and resume it."
    if not state.checks and state.activity == "stopped" and state.stopped_cleanly:
        return "Nothing. It ended cleanly. It had no checks, so nothing was proved."
    if not state.checks:
        return "Name a check: runcard check -- COMMAND"
    if state.out_of_rounds:
        return f"{state.out_of_rounds} failed in the last round. Record the other results; the run then closes."
    if discrepancies := failing(state):
        return f"Fix {_with_actual(discrepancies[0])}, then run `runcard check`."
    verdict = state.verdict
    if lacking:
        return _settle(state, lacking, now_us)
    if said:
        if state.is_task:
            return f"Hand over to the owner, who closes the run: runcard close {as_owner(state)}"
        return "Nothing. The PASS holds until a file changes."
    if obstacle := obstacle_to_pass(state, RUNTIME):
        return f"No PASS can be given: {obstacle.cause} {obstacle.remedy}"
    if state.standing_pass and set(state.checks) <= set(state.standing_pass.event.evidence):
        return said.reason
    if not any(entry.current == "pass" for entry in state.checks.values()):
        return "A PASS needs at least one check that passed. Add one, or have the owner close the run."
    if verdict and verdict.restored:
        return "The files are again those that were checked. Renew the verdict: runcard check --reuse"
    return "Every check has a current result. Give the verdict: runcard check --reuse"


def _with_actual(entry: CheckState) -> str:
    actual = entry.outcome.event.actual if entry.outcome else None
    return f"{label(entry)} ({actual.rstrip('.')})" if actual else label(entry)


def _settle(state: RunState, lacking: list[CheckState], now_us: int) -> str:
    for entry in lacking:
        if entry.unfinished:
            return f"{label(entry)} began at #{entry.unfinished} and has not ended. Wait, or run `runcard check`."
        if entry.current in ("unknown", "not_measured"):
            drop = f" To remove it: runcard check --drop {entry.check.id}" if entry.ad_hoc else ""
            drop += " --as NAME" if drop and state.is_task else ""
            return f"Get a result for {_with_actual(entry)}.{drop}"
        if is_overdue(entry, now_us):
            return _recheck(state, entry)
    if executed := [entry for entry in lacking if entry.executed]:
        ended = state.verdict.invalidated_by if state.verdict else None
        if ended:
            return f"Run `{rerun_command(state)}`, since {what_changed(ended.changes)}."
        begun = any(entry.outcome for entry in state.checks.values()) or not state.is_task
        rerun = f"Run {listed(map(label, executed))}: {rerun_command(state)}"
        return rerun if begun else "Do the work, then run `runcard check`."
    first = lacking[0].check
    who = " --as NAME" if first.evidence == "person" else f" --{first.evidence} TEXT"
    return f"Have {listed(map(label, lacking))} judged: runcard check {first.id} --result RESULT{who}"


def _recheck(state: RunState, entry: CheckState) -> str:
    kind = entry.check.evidence
    proof = {"person": "", "source": " --source TEXT --accessed today"}.get(kind or "", f" --{kind} TEXT")
    how = "" if entry.executed else f" --result RESULT{proof} --as NAME"
    return f"{label(entry)} is due for a recheck: runcard check {entry.check.id} --run {state.run[:SHORT_ID]}{how}"


def _after_close(state: RunState) -> str:
    ended = state.verdict.invalidated_by if state.verdict else None
    if state.phase == "done" and ended:
        remedy = "`runcard check` opens a linked run." if state.has_files else f"Begin another: {linked_start(state)}"
        return f"Since the close, {what_changed(ended.changes)}. {remedy}"
    if state.phase == "done" and (failed := failing(state)):
        return f"Since the close, {label(failed[0])} failed its recheck. Begin another run to put it right."
    if state.phase == "done" or not state.is_task:
        return "Nothing. The run is closed."
    again = f"runcard start --after {state.run[:SHORT_ID]} --reason TEXT {as_owner(state)}"
    return f"The owner decides whether to try again: {again}"
