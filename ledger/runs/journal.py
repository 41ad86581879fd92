"""One run's place in the log: it folds the events, asks the rules, and appends what they decide."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from ..base.errors import BadInput, Refused, StorageError
from ..base.phrases import listed
from ..core.contract.model import Check
from ..core.events import (
    RUNTIME,
    WHOLE_LEDGER,
    Actor,
    Event,
    InputsChanged,
    RequestRefused,
    RunStarted,
    Step,
    VerdictGiven,
)
from ..core.paths import matches
from ..core.rules.budgets import decide_limits
from ..core.rules.evolve import fold
from ..core.rules.state import RunState, copied
from ..inputs.recorded import RecordedInputs
from ..store.codec import Draft, seal
from ..store.log import Log
from ..store.standins import Text
from ..workspace.listing import GIT_INDEX
from ..workspace.scan import Cause, Scan, recorded_workspace, scan, scan_for_reading
from . import actors, state_cache
from .contracts import real_text
from .history import folded, history, opening_of, relied_on
from .input_changes import changed_inputs

Decide = Callable[[RunState, int], list[Event]]


class Journal:
    def __init__(self, log: Log, run: str) -> None:
        opening = opening_of(log, run)
        if opening is None:
            raise BadInput(f"There is no run '{run}'. `runcard runs` lists them.")
        self.log = log
        self.run = run
        self.opening = opening
        self.workspace = recorded_workspace(log, opening.workspace) if opening.workspace else None
        self.digest_salt = self._digest_salt()
        self.saved_at = 0  # The event up to which the state came from the cache.
        self._state: RunState | None = None
        self._cursor = opening.seq  # The last event that `_state` has taken in.
        self._rollbacks = 0
        self._has_saved = False

    def _digest_salt(self) -> str:
        """For digests of the run's text. Erasing its key and subject takes the salt, so no guess can then be tested."""
        if not isinstance(self.opening.event, RunStarted):
            return self.run
        salt = self.log.find(seq=self.opening.seq).first("salt") or b""
        has_key_or_subject = len(salt) > 16
        if not has_key_or_subject:
            return self.run
        return self.run + bytes(salt).hex()

    @property
    def root(self) -> str:
        """Where its commands run."""
        return self.workspace.root if self.workspace else os.getcwd()

    def state(self) -> RunState:
        """Caught up from a cursor, so its cost does not grow with the run. Other threads may move it on."""
        log = self.log
        with log.database.mutex:
            state = self._state
            self._state = None  # If the fold is interrupted, the next one starts afresh.
            head = log.head()
            if head > self._cursor and log.by_kind("text.erased", workspace=WHOLE_LEDGER, after=self._cursor).first():
                state = None  # It may hold erased text, and so may the opening.
                self.opening = log.get(self.opening.seq) or self.opening
            if state is None or self._rollbacks != log.database.rollbacks:
                state, self.saved_at = folded(log, self.opening, head)
            elif head > self._cursor:
                fold(state, history(log, self.opening, after=self._cursor, until=head))
            self._state = state
            self._cursor = head
            self._rollbacks = log.database.rollbacks
            return state

    def snapshot(self) -> RunState:
        """A copy to show to someone: no thread moves it on."""
        with self.log.database.mutex:
            state = self.state()
            # Only the last verdict, and those still valid, can change. The others need no copy.
            first_live = max(len(state.verdicts) - 1, 0)
            while first_live > 0 and state.verdicts[first_live - 1].valid:
                first_live -= 1
            copy: RunState = copied(replace(state, verdicts=state.verdicts[first_live:]))
            return replace(copy, verdicts=state.verdicts[:first_live] + copy.verdicts)

    def real_text(self, stored: Text) -> Text | None:
        return real_text(self.log, self.workspace, self.state().contract_path, stored)

    def real_check(self, check: Check) -> Check:
        return replace(check, expect=self.real_text(check.expect))

    def draft(self, event: Event, actor: Actor, key: str | None = None, occurred_us: int | None = None) -> Draft:
        if occurred_us is None:
            occurred_us = self.log.clock()
        workspace = None if isinstance(event, Step) else self.opening.workspace
        return Draft(event, self.run, workspace, actor, key, occurred_us)

    def record(self, events: Iterable[Event], actor: Actor) -> list[int]:
        """Facts, which no rule is asked about."""
        return self.log.append([self.draft(event, actor) for event in events])

    def commit(self, request: str, actor: Actor, decide: Decide) -> list[int]:
        """Decides and appends in one transaction, so that no other writer can come between."""
        with self.refusals(request, actor):
            if actor.role == "owner" and self.state().contract.owner_key:
                return self._commit_signed(actor, decide)
            with self.log.database:
                events = decide(self.state(), self.log.clock())
                drafts = [self.draft(event, actor) for event in events]
                if events and isinstance(events[0], VerdictGiven):
                    drafts[0] = self.draft(events[0], actor, key=self._save_state())
                return self.log.append(drafts)

    def _save_state(self) -> str | None:
        """Now and then, it caches the state. It then returns the key that ties the cache to the next event."""
        from ..store.verify import first_fault

        log = self.log
        verdicts = len(self.state().verdicts)
        if verdicts < state_cache.VERDICTS_APART:
            return None
        is_cache_lost = not (self.saved_at or self._has_saved)  # To an upgrade, say.
        is_due = is_cache_lost or verdicts % state_cache.VERDICTS_APART == 0
        if not is_due or state_cache.is_signed(log, self.opening):
            return None
        self._has_saved = True
        state, saved_at = folded(log, self.opening, log.head())  # Afresh, from the very rows that are verified.
        if first_fault(log, relied_on(log, self.opening, saved_at)):
            return None
        return state_cache.save(log, state)

    def _commit_signed(self, actor: Actor, decide: Decide) -> list[int]:
        """Signing can wait for a passphrase, so it comes before the lock, and the decision is made again under it."""
        log, now_us = self.log, self.log.clock()
        with log.database.mutex:
            events, after, key = decide(self.state(), now_us), log.head(), self.state().contract.owner_key
        if not events:
            return []
        sealed = [seal(self.draft(event, actor), log.redactor) for event in events]
        signature = actors.signed(log, self.run, key or "", after, sealed)
        with log.database:
            if decide(self.state(), now_us) != events:
                raise Refused(actors.RULE, "the run changed while this was being signed.", "Look again, and repeat it.")
            return log.append_sealed([seal(self.draft(signature, actor), log.redactor), *sealed])[1:]

    @contextmanager
    def refusals(self, request: str, actor: Actor) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            with suppress(StorageError):  # The caller hears of the refusal in any case.
                self.record([RequestRefused(request=request, rule=refusal.rule, message=str(refusal))], actor)
            raise

    def scan(self, cause: Cause | None = None) -> Scan | None:
        return scan(self.log, self.workspace, cause) if self.workspace else None

    def scan_for_deciding(self) -> Scan | None:
        """Brings the log up to the present: the files, the inputs, and any budget or deadline that has run out."""
        done = self.scan()
        if changed := self.changed_inputs(done):
            self.record_for_the_workspace(changed)
        self.enforce_limits()
        return done

    def inputs(self, seen: Scan) -> RecordedInputs:
        assert self.workspace is not None
        return RecordedInputs(self.log, self.workspace, seen.snapshot.listing)

    def changed_inputs(self, seen: Scan | None) -> InputsChanged | None:
        if seen is None or seen.unrecorded or "./" in seen.unreadable:
            return None
        return changed_inputs(self.inputs(seen), self.snapshot())

    def record_for_the_workspace(self, event: Event) -> None:
        self.log.append([Draft(event, workspace=self.opening.workspace)])

    def scan_for_reading(self) -> Scan | None:
        """For a reader, who still gets an answer from a ledger that cannot be written."""
        done = scan_for_reading(self.log, self.workspace) if self.workspace else None
        with suppress(StorageError):
            self.enforce_limits()
        return done

    def enforce_limits(self) -> None:
        with self.log.database.mutex:
            state = self.state()
            if state.started and decide_limits(state, self.log.clock()):
                self.commit("budget", RUNTIME, decide_limits)

    def blind_spots(self, done: Scan | None) -> list[str]:
        """The files that a scan could not read, and that matter to this run."""
        if done is None:
            return []
        ignore = self.state().contract.ignore
        return [path for path in done.unreadable if not matches(ignore, path)]

    def scan_for_verdict(self, request: str, actor: Actor, *, may_pass: bool = True) -> None:
        """Nothing may pass on files that cannot be seen."""
        blind = self.blind_spots(self.scan_for_deciding())
        if blind and may_pass:
            with self.refusals(request, actor):
                raise Refused("PASS needs evidence", *why_unseen(blind))


def why_unseen(paths: list[str]) -> tuple[str, str]:
    """The cause and the remedy, for files that a scan could not see."""
    if paths[0].endswith(GIT_INDEX.decode()):
        remedy = "Run `git status` to see why: git may be missing, or may want this folder in `safe.directory`."
        return "git will not list the files that it tracks, so some may be unwatched.", remedy
    return f"{listed(paths)} cannot be read.", "Make it readable, or ignore it."
