"""One side of a diff, read from the log."""

from functools import cached_property
from typing import Any

from runcard.ledger.core import events as ev
from runcard.ledger.core.rules.standing import verdict_standing
from runcard.ledger.runs.journal import Journal
from runcard.ledger.workspace.scan import artifacts_at

from ..moment import At, moment_of, until_in
from ..render.document import one_line
from ..run_view import RunView, completed, said_by
from .view import Side


class ComparedRun(RunView):
    """A run as of `at`. Without one, its files are those that it left, or with `to_present` those of now."""

    def __init__(self, journal: Journal, at: At, *, to_present: bool = False) -> None:
        seen = journal.scan_for_reading() if to_present and at is None else None
        super().__init__(journal.log, journal.run, until_in(journal, at))
        self.is_history = at is not None
        self.seq = self.until if self.is_history else self.log.head() if seen else self.last_work
        self.standing = self._standing(journal)
        session = self.state.session
        self.root = journal.workspace.root if journal.workspace else session.cwd if session else None

    def _standing(self, journal: Journal) -> str | None:
        verdict = self.state.verdict
        if verdict and verdict.valid and not self.is_history:  # Only a scan can say that it is still valid.
            now = moment_of(journal, None)
            return "unknown" if now.unreadable else verdict_standing(now.state, now.answer)
        return None if verdict is None else "valid" if verdict.valid else "invalidated"

    def files_at(self, seq: int) -> dict[str, str] | None:
        """None if no scan had seen them."""
        files = artifacts_at(self.log, self.state.workspace or "", seq) if self.state.has_files else {}
        return files if files or self.state.tree or self.state.named else None

    def side(self) -> Side:
        described, message = self.described, next(said_by("agent", reversed(self.timeline)), None)
        return Side(
            run=self.run, as_of=self.seq, history=self.is_history, format=self.format,
            model=described.model, task=described.task, trial=described.trial,
            final_message=message and one_line(message, 2000),
        )  # fmt: skip

    def outcome(self) -> dict[str, Any]:
        state, audit = self.state, self.audit
        given = state.verdict.event if state.verdict else None
        return {
            "reward": self._totals.reward,
            "verdict": given and given.value + (" (partial)" if given.partial else ""),
            "standing": self.standing,
            "state": state.phase,
            "stop_reason": self._totals.stop_reason,
            "evidence": audit and audit.evidence + ("" if audit.certain else " (not certain)"),
            "claim": audit and audit.claim,
        }

    def cost(self) -> dict[str, Any]:
        totals = self._totals
        clocks = [record.occurred_us for record in self.own if record.occurred_us and record.seq <= self.seq]
        return {
            "tool_calls": len(self.calls),
            "input_tokens": totals.input_tokens,
            "output_tokens": totals.output_tokens,
            "cost_usd": totals.cost_usd and round(totals.cost_usd, 6),
            "seconds": round((max(clocks) - min(clocks)) / 1e6) if clocks else None,
        }

    @cached_property
    def _totals(self) -> ev.SessionDescribed:
        """A transcript's grade and totals are recorded ahead of its steps, but speak only of its end."""
        later = self.log.of_run(self.run, after=self.seq) if self.is_history else ()
        went_on = any(isinstance(record.event, ev.Step) for record in later)
        return completed(ev.SessionDescribed(), self.state) if went_on else self.described
