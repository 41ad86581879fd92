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
        scan = None
        if to_present and at is None:
            scan = journal.scan_for_reading()
        super().__init__(journal.log, journal.run, until_in(journal, at))
        self.is_history = at is not None
        if self.is_history:
            self.seq = self.until
        elif scan:
            self.seq = self.log.head()
        else:
            self.seq = self.last_work
        self.standing = self._standing(journal)
        self.root = self._root(journal)

    def _root(self, journal: Journal) -> str | None:
        if journal.workspace:
            return journal.workspace.root
        if self.state.session:
            return self.state.session.cwd
        return None

    def _standing(self, journal: Journal) -> str | None:
        verdict = self.state.verdict
        if verdict is None:
            return None
        if not verdict.valid:
            return "invalidated"
        if self.is_history:
            return "valid"
        now = moment_of(journal, None)  # Only a scan can say that it is still valid.
        if now.unreadable:
            return "unknown"
        return verdict_standing(now.state, now.answer)

    def files_at(self, seq: int) -> dict[str, str] | None:
        """None if no scan had seen them."""
        files = {}
        if self.state.has_files:
            files = artifacts_at(self.log, self.state.workspace or "", seq)
        if files or self.state.tree or self.state.named:
            return files
        return None

    def side(self) -> Side:
        described = self.described
        message = next(said_by("agent", reversed(self.timeline)), None)
        if message:
            message = one_line(message, 2000)
        return Side(
            run=self.run,
            as_of=self.seq,
            history=self.is_history,
            format=self.format,
            model=described.model,
            task=described.task,
            trial=described.trial,
            final_message=message,
        )

    def outcome(self) -> dict[str, Any]:
        return {
            "reward": self._totals.reward,
            "verdict": self._verdict(),
            "standing": self.standing,
            "state": self.state.phase,
            "stop_reason": self._totals.stop_reason,
            "evidence": self._evidence(),
            "claim": self.audit.claim if self.audit else None,
        }

    def _verdict(self) -> str | None:
        if not self.state.verdict:
            return None
        event = self.state.verdict.event
        if event.partial:
            return f"{event.value} (partial)"
        return event.value

    def _evidence(self) -> str | None:
        if not self.audit:
            return None
        if not self.audit.certain:
            return f"{self.audit.evidence} (not certain)"
        return self.audit.evidence

    def cost(self) -> dict[str, Any]:
        totals = self._totals
        cost_usd = totals.cost_usd
        if cost_usd:
            cost_usd = round(cost_usd, 6)
        return {
            "tool_calls": len(self.calls),
            "input_tokens": totals.input_tokens,
            "output_tokens": totals.output_tokens,
            "cost_usd": cost_usd,
            "seconds": self._seconds(),
        }

    def _seconds(self) -> int | None:
        times = []
        for record in self.own:
            if record.occurred_us and record.seq <= self.seq:
                times.append(record.occurred_us)
        if not times:
            return None
        return round((max(times) - min(times)) / 1e6)

    @cached_property
    def _totals(self) -> ev.SessionDescribed:
        """A transcript's grade and totals are recorded before its steps, but apply only once all of those are in."""
        if self.is_history:
            later = self.log.of_run(self.run, after=self.seq)
            if any(isinstance(record.event, ev.Step) for record in later):
                return completed(ev.SessionDescribed(), self.state)
        return self.described
