"""Runs a command-line worker, checks its work, and hands back the largest discrepancy."""

import tempfile
from collections.abc import Callable

from msgspec import Struct

from ..base.errors import BadInput, CallDenied
from ..base.phrases import count, listed
from ..base.process import Command, Sink
from ..checks.checker import Checker
from ..checks.outcome import Checked
from ..core.events import RUNTIME, Actor, CheckFinished
from ..core.rules.budgets import minutes_spent
from ..core.rules.evidence import failing, label
from ..core.rules.lifecycle import decide_timebox
from ..core.rules.roles import require_open
from ..core.rules.state import RunState
from ..runs.actors import actor_in
from ..runs.journal import Journal
from .commands import WORKER_TOOL, run_command

_OUTPUT_SHOWN = 6000


class Supervisor(Struct, kw_only=True):
    journal: Journal
    worker: Command
    card: Callable[[], str]
    cwd: str
    timeout_s: float | None = None
    output: Sink | None = None
    on_checked: Callable[[Checked], object] = lambda _: None

    def run(self) -> Checked | None:
        """The last round's results. A turn that changes nothing still spends a round, or this would never end."""
        journal = self.journal
        journal.scan_for_deciding()
        state, actor = journal.state(), actor_in(journal.state(), None)
        with journal.refusals("supervise", actor):
            require_open(state)
        if not any(entry.executed for entry in state.checks.values()):
            raise BadInput("There is no check to hold the worker to. Draft some with `runcard init`.")
        preflight = [name for name, entry in state.checks.items() if entry.check.preflight and entry.executed]
        checked = self._check(actor, preflight) if preflight else None
        if checked is not None and any(result.result != "pass" for result in checked.results):
            return checked
        rounds = state.contract.budget.rounds
        turns = max(rounds - state.rounds_used + (state.revision == "none"), 1)
        last = None
        for _ in range(turns):
            if not self._work(actor):
                return None
            if (last := self._check(actor, ())).verdict != "revise":
                return last
        if state.is_task:
            reason = f"The worker has had the {count(turns, 'turn')} that the contract's rounds allow."
            journal.commit("supervise", RUNTIME, lambda now_state, _: decide_timebox(now_state, reason))
        return last

    def _check(self, actor: Actor, only: tuple[()] | list[str]) -> Checked:
        checked = Checker(journal=self.journal, actor=actor, output=self.output).run(only)
        self.on_checked(checked)
        return checked

    def _work(self, actor: Actor) -> bool:
        """False if the run ended meanwhile."""
        journal = self.journal
        state = journal.state()
        minutes = state.contract.budget.minutes
        left_s = None if minutes is None else (minutes - minutes_spent(state, journal.log.clock())) * 60 + 0.05
        timeout_s = min(filter(None, (left_s and max(left_s, 0.05), self.timeout_s)), default=None)
        with tempfile.TemporaryFile() as briefing:
            briefing.write(f"{self.card()}\n{_discrepancy(state)}".encode(errors="replace"))
            briefing.seek(0)
            try:
                done = run_command(
                    journal,
                    actor,
                    self.worker,
                    self.cwd,
                    tool=WORKER_TOOL,
                    stdout=self.output,
                    stdin=briefing,
                    timeout_s=timeout_s,
                    cancelled=lambda: journal.state().closed is not None,
                    environment={"RUNCARD_LEDGER": journal.log.database.path},
                )
            except CallDenied:
                if journal.state().closed:
                    return False
                raise
        if done.ending == "not_started":
            raise BadInput(f"Could not start the worker ({done.output}). Install it, or correct the command.")
        journal.enforce_limits()
        if done.ending == "interrupted" and not journal.state().closed:
            raise KeyboardInterrupt
        return journal.state().closed is None


def _discrepancy(state: RunState) -> str:
    failures = failing(state)
    if not failures or failures[0].outcome is None:
        return ""
    check, event = failures[0].check, failures[0].outcome.event
    lines = [f"\nThe largest discrepancy is in the check {label(failures[0])}."]
    if expected := check.expect or check.done:
        lines.append(f"Expected: {expected}")
    if event.actual:
        lines.append(f"Actual: {event.actual}")
    if isinstance(event, CheckFinished) and event.failures:
        lines.append(f"Failing: {listed(event.failures, 10)}")
    if isinstance(event, CheckFinished) and event.output:
        lines += ["Its output ends:", event.output[-_OUTPUT_SHOWN:]]
    return "\n".join(lines) + "\n"
