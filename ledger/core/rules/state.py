"""What the rules know about a run. Only `evolve` changes it."""

from hashlib import sha256
from typing import Any, Literal

from msgspec import Struct, field

from ...base.ids import private_workspace
from .. import events as ev
from ..contract.model import Check, Contract
from ..events import Actor, Change, CheckFinished, Result
from .holds import Acceptance, Candidate, OpenHold, RecordedComparison, acceptance_of, concerns_of, open_holds

Phase = Literal["idle", "running", "waiting", "stopped", "done", "failed", "partial"]
# The paths that differ from some earlier moment, each with the state that it had then. Empty means the same bytes.
Drift = dict[str, str | None]
NO_CONTRACT = Contract()


class CheckOutcome(Struct):
    seq: int
    event: CheckFinished | ev.CheckJudged
    actor: Actor
    drift: Drift = {}
    at_us: int = 0
    round: int = 0


class Deferral(Struct, frozen=True):
    seq: int
    event: ev.CheckDeferred
    accepted_by: str


class CheckState(Struct, kw_only=True):
    check: Check
    command: str | tuple[str, ...] | None
    ad_hoc: bool = False
    added_later: bool = False
    outcome: CheckOutcome | None = None
    earlier: CheckFinished | None = None  # Its last execution on other files.
    baseline: CheckOutcome | None = None
    deferral: Deferral | None = None
    unfinished: int | None = None  # The seq of a start that has no end yet.
    confirming: bool = False
    unknown_since_us: int | None = None
    valid_us: int | None = None  # The contract's `valid_for`.
    failures: dict[str | None, list[int]] = {}  # The seqs of its failed executions, by tree.

    @property
    def executed(self) -> bool:
        return self.check.evidence is None if self.ad_hoc else self.check.run is not None

    @property
    def result(self) -> Result:
        """The latest one, whether or not it is stale."""
        if self.unfinished:
            return "unknown"
        return self.outcome.event.result if self.outcome else "not_measured"

    @property
    def stale(self) -> bool:
        return bool(self.outcome and self.outcome.drift and not self.unfinished)

    @property
    def flaky(self) -> list[int]:
        """Its failures on the very files on which it last passed."""
        event = self.outcome.event if self.outcome and self.result == "pass" else None
        return self.failures.get(event.tree, []) if isinstance(event, CheckFinished) and event.tree else []

    @property
    def execution(self) -> CheckFinished | None:
        """Its latest result, if runcard executed it."""
        event = self.outcome.event if self.outcome else None
        return event if isinstance(event, CheckFinished) else None

    @property
    def current(self) -> Result | None:
        """The result that speaks of the files as they are."""
        return self.result if self.unfinished or (self.outcome and not self.stale) else None


class Invalidation(Struct, frozen=True):
    seq: int
    changes: tuple[Change, ...]  # Empty when it was the contract that changed.


class Verdict(Struct):
    seq: int
    event: ev.VerdictGiven
    actor: Actor
    invalidated_by: Invalidation | None = None
    drift: Drift = {}
    ignored_drift: Drift = {}  # In the paths that the contract ignores.

    @property
    def valid(self) -> bool:
        return self.invalidated_by is None

    @property
    def restored(self) -> bool:
        """It is over, but the bytes are again those that it judged."""
        return self.invalidated_by is not None and bool(self.invalidated_by.changes) and not self.drift


class Hold(Struct):
    """A held call. It is `claimed` from the moment that a process takes its approval until a result is recorded."""

    seq: int
    event: ev.CallGated
    status: Literal["waiting", "approved", "rejected", "claimed", "done"] = "waiting"
    decided_by: str | None = None
    expires_us: int | None = None
    ended_by: str | None = None  # The named artifact whose change ended its approval.
    at_us: int = 0

    def expired(self, now_us: int) -> bool:
        """Of its approval."""
        is_late = self.expires_us is not None and now_us >= self.expires_us
        return self.status == "approved" and (is_late or self.ended_by is not None)

    @property
    def is_erased(self) -> bool:
        """Nobody can see any longer what it would do."""
        return self.event.arguments is None

    def lapsed(self, now_us: int) -> bool:
        """It was asked for too long ago to be approved."""
        return self.event.lapses_us is not None and now_us >= self.event.lapses_us


class Spending(Struct):
    """The sums are of what was counted, which is what a budget is charged. `total` gives those that are complete."""

    tool_calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None
    uncounted: dict[str, int] = {}  # For each sum of tokens, how many model turns lack their part of it.
    paused_us: int = 0
    paused_since_us: int | None = None
    last_turns: dict[str | None, ev.UsageReported] = {}

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None and self.output_tokens is None:
            return None
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    def total(self, name: str) -> int | None:
        """One of the sums of tokens, or None if any part of it is unknown."""
        if self.uncounted.get(name):
            return None
        counted: int | None = getattr(self, name)
        return counted


class RunState(Struct, kw_only=True):
    run: str
    seq: int = 0  # Of the last event that was folded in.
    workspace: str | None = None
    started: ev.RunStarted | None = None
    session: ev.SessionOpened | None = None
    copied: ev.RunCopied | None = None
    started_us: int = 0
    contract: Contract = NO_CONTRACT
    contract_path: str | None = None
    activity: Literal["idle", "running", "stopped"] = "idle"
    closed: ev.RunClosed | None = None
    closed_us: int | None = None
    workers: set[str] = set()

    tree: str | None = None
    named: dict[str, str] = {}
    last_change: int = 0
    drift: Drift = {}  # Since the run began, or since the owner last gave a PASS.
    committed: Drift = {}  # The protected files that differed from the contract's commit, as the commit has them.
    commit_drift: Drift = {}  # Those of them that still differ.
    quarantined: dict[str, str] = {}  # Each tree, with the run that put it there.

    checks: dict[str, CheckState] = {}
    verdicts: list[Verdict] = []
    comparisons: list[RecordedComparison] = []  # The latest, and those since the last PASS that had a concern.
    last_measured: ev.BaseCompared | None = None  # The latest comparison that found which statements ran.
    acceptances: list[Acceptance] = []
    holds_in_repository: list[OpenHold] | None = None  # No event sets it. It is looked up for a question about files.
    rounds_used: int = 0
    handed_over: bool = False  # What runcard can check has passed, and the agent has not acted since.
    revision: Literal["none", "asked", "made"] = "none"
    out_of_rounds: str | None = None  # A check that failed in the last round. The round's other cases may still come.
    notes: list[ev.WorkingNote] = []
    planned: str | None = None  # The next action that was noted since the last verdict.
    stopped_cleanly: bool = False
    last_crash: int | None = None  # The seq of its last stop, if an error caused that.

    spent: Spending = field(default_factory=Spending)
    holds: dict[str, Hold] = {}
    latest_holds: dict[str, str] = {}  # Each fingerprint's last call.
    waiting: set[str] = set()
    allowed_calls: dict[tuple[str, ...], int] = {}
    allowed_totals: dict[tuple[tuple[str, ...], str], float] = {}

    unread_critical: int | None = None  # The last critical event that this version does not understand.

    def latest_hold(self, fingerprint: str) -> Hold | None:
        return self.holds[self.latest_holds[fingerprint]] if fingerprint in self.latest_holds else None

    @property
    def crashed_at(self) -> int | None:
        """The stop by an error from which it has not been resumed."""
        return self.last_crash if self.activity == "stopped" and not self.closed else None

    @property
    def is_task(self) -> bool:
        return self.contract.goal is not None

    @property
    def is_follow_up(self) -> bool:
        return self.started is not None and self.started.follow_up

    @property
    def halted(self) -> bool:
        return self.closed is not None and self.closed.cause != "finished"

    @property
    def has_files(self) -> bool:
        return self.workspace is not None and self.workspace != private_workspace(self.run)

    @property
    def verdict(self) -> Verdict | None:
        return self.verdicts[-1] if self.verdicts else None

    @property
    def standing_pass(self) -> Verdict | None:
        verdict = self.verdict
        return verdict if verdict and verdict.valid and verdict.event.value == "pass" else None

    @property
    def has_full_pass(self) -> bool:
        return self.standing_pass is not None and not self.standing_pass.event.partial

    @property
    def open_questions(self) -> tuple[str, ...]:
        questions = dict.fromkeys(self.contract.open_questions, True)
        questions |= {note.question: note.answer is None for note in self.notes if note.question}
        return tuple(question for question, is_open in questions.items() if is_open)

    @property
    def held_tests(self) -> list[OpenHold]:
        """History, which cannot look at the files or at other worktrees, goes by the run's own events."""
        if self.holds_in_repository is not None:
            return self.holds_in_repository
        return open_holds(self.comparisons, self.acceptances, Candidate({self.candidate}))

    @property
    def barring(self) -> RecordedComparison | None:
        """The comparison that keeps a PASS from these files. One that is sure comes before one that could not tell."""
        holds = sorted(self.held_tests, key=lambda hold: hold.concern.result != "held")
        return holds[0].comparison if holds else None

    @property
    def comparison(self) -> RecordedComparison | None:
        """The run's latest, if it was of the files as they are."""
        latest = self.comparisons[-1] if self.comparisons else None
        return latest if latest and latest.event.tree == self.candidate else None

    @property
    def measured(self) -> ev.BaseCompared | None:
        """What the tests exercised, if that was found on the files as they are."""
        last = self.last_measured
        return last if last and last.tree == self.candidate else None

    @property
    def accepted_by(self) -> str | None:
        """Who accepted what that comparison found."""
        if self.comparison is None or self.barring:
            return None
        for concern in concerns_of(self.comparison.event):
            if concern.result == "clear":
                continue
            if acceptance := acceptance_of(concern, self.acceptances, {self.candidate}):
                return acceptance.by
            if concern.accepted_by:
                return concern.accepted_by
        return None

    @property
    def candidate(self) -> str | None:
        """The identity of everything that a verdict would be about."""
        if not self.named:
            return self.tree
        return "sha256:" + sha256(ascii((self.tree, sorted(self.named.items()))).encode()).hexdigest()

    @property
    def phase(self) -> Phase:
        if self.closed is None:
            if self.session and not self.has_files:
                return "stopped"  # A transcript is not a live agent.
            return "waiting" if self.waiting else self.activity
        if self.closed.verdict == "pass" and not self.closed.partial:
            return "done"
        return "failed" if self.closed.verdict == "fail" else "partial"


def copied(part: Any) -> Any:
    """Of a state, or any part of one. It shares only what cannot change."""
    if isinstance(part, dict):
        return {name: copied(value) for name, value in part.items()}
    if isinstance(part, list | set):
        return type(part)(map(copied, part))
    if isinstance(part, Struct) and not part.__struct_config__.frozen:
        return type(part)(**{name: copied(getattr(part, name)) for name in part.__struct_fields__})
    return part
