"""The point in a run's history that a view is about: now, after a scan, or an earlier event."""

from bisect import bisect_right

from msgspec import Struct

from runcard.ledger.agent.effects import UnfinishedCall, unfinished
from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, moment
from runcard.ledger.base.times import When, to_us
from runcard.ledger.core.rules.standing import Answer, standing
from runcard.ledger.core.rules.state import RunState
from runcard.ledger.runs.history import state_of
from runcard.ledger.runs.journal import Journal
from runcard.ledger.runs.lookup import has_run
from runcard.ledger.runs.present_standing import present
from runcard.ledger.store.log import END, Log
from runcard.ledger.store.query import Between

At = int | When | None
_STEPS = ("message.sent", "action.taken", "observation.made", "artifact.changed")


class RunMoment(Struct, frozen=True, kw_only=True):
    state: RunState
    answer: Answer  # In history, it is what the run's own events said.
    seq: int
    now_us: int
    is_history: bool
    root: str | None
    unreadable: tuple[str, ...] = ()
    not_covered: tuple[str, ...] = ()
    altered_seq: int | None = None
    unfinished: tuple[UnfinishedCall, ...] = ()
    error: str | None = None  # The one that it stopped on.


def seq_at(log: Log, at: At) -> int:
    """An event's number, or the last event that had been recorded by a time. Without either, END."""
    if at is None:
        return END
    head = log.head()
    number = _as_number(at)
    if number is not None:
        if not 1 <= number <= head:
            raise BadInput(f"There is no event #{number}: the ledger has {head}. `runcard log` shows them.")
        return number
    assert not isinstance(at, int)

    def recorded_us(seq: int) -> int:
        return int(log.find(after=seq - 1).first("recorded_us"))

    seq = bisect_right(range(1, head + 1), to_us(at, log.clock()), key=recorded_us)
    if seq == 0:
        raise BadInput(f"Nothing had been recorded by {at}. `runcard log` shows when the ledger begins.")
    return seq


def seq_in(journal: Journal, at: At) -> int:
    """As `seq_at`, but a time within a session is read by the session's own clock, since it may be imported later."""
    log = journal.log
    run = journal.run
    if at is None or _as_number(at) is not None or journal.opening.kind != "session.opened":
        return seq_at(log, at)
    assert not isinstance(at, int)
    at_us = to_us(at, log.clock())
    if steps := log.find(run=run, kind=_STEPS, time_us=Between(high=at_us)).rows("time_us", "seq"):
        return int(max(steps)[1])
    began = log.find(run=run).min("time_us")
    if began > at_us:
        raise BadInput(f"Run {run[:SHORT_ID]} had not begun at {at}. Give {moment(began)} or later.")
    return journal.opening.seq


def _as_number(at: At) -> int | None:
    if isinstance(at, str) and at.removeprefix("#").isdecimal():
        return int(at.removeprefix("#")[:30])
    if isinstance(at, int):
        return at
    return None


def moment_of(journal: Journal, at: At) -> RunMoment:
    root = journal.workspace.root if journal.workspace else None
    if at is None:
        return _present_moment(journal, root)
    return _past_moment(journal, root, seq_in(journal, at))


def _past_moment(journal: Journal, root: str | None, seq: int) -> RunMoment:
    record = journal.log.get(seq)
    now_us = record.recorded_us if record else 0
    state = state_of(journal.log, journal.run, seq)
    return RunMoment(
        state=state,
        answer=standing(state, now_us),
        seq=seq,
        now_us=now_us,
        is_history=True,
        root=root,
        unfinished=_unfinished(journal, seq),
        error=_error_of(journal, state),
    )


def _present_moment(journal: Journal, root: str | None) -> RunMoment:
    scan = journal.scan_for_reading()
    now = present(journal, scan)
    altered_seq = None
    if now.around.altered and now.state.standing_pass:
        altered_seq = now.around.altered[0]
    return RunMoment(
        state=now.state,
        answer=now.answer,
        altered_seq=altered_seq,
        seq=journal.log.head(),
        now_us=journal.log.clock(),
        is_history=False,
        unfinished=_unfinished(journal, END),
        error=_error_of(journal, now.state),
        root=root,
        unreadable=tuple(journal.blind_spots(scan)),
        not_covered=tuple(scan.uncovered) if scan else (),
    )


def _error_of(journal: Journal, state: RunState) -> str | None:
    record = journal.log.get(state.crashed_at)
    if record is None:
        return None
    return getattr(record.event, "reason", None) or "(erased)"


def _unfinished(journal: Journal, until: int) -> tuple[UnfinishedCall, ...]:
    """Empty for a session, since the audit reports its calls that have no result."""
    if journal.opening.kind != "run.started":
        return ()
    return tuple(unfinished(journal.log, journal.run, until))


def split_point(log: Log, name: str) -> tuple[str, str | None]:
    """The run's name, and the event or time. A run's key may itself contain an @, so the whole name is tried first."""
    run, mark, at = name.rpartition("@")
    if mark and at and not has_run(log, name):
        return run, at
    return name, None


def until_in(journal: Journal, at: At) -> int:
    """The last event to read, for a run as of `at`."""
    until = seq_in(journal, at)
    began = journal.opening.seq
    if until < began:
        raise BadInput(f"Run {journal.run[:SHORT_ID]} had not begun at #{until}. Give #{began} or later.")
    return until
