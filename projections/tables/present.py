"""The views as they stand now. The log alone cannot say that, so the files and the other worktrees are asked."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager

from runcard.ledger.base.errors import StorageError
from runcard.ledger.base.phrases import listed, moment
from runcard.ledger.core.rules.standing import Answer, verdict_standing
from runcard.ledger.core.rules.state import RunState
from runcard.ledger.runs.journal import Journal
from runcard.ledger.runs.present_standing import RunNow, present
from runcard.ledger.store.codec import Draft
from runcard.ledger.store.database import Database
from runcard.ledger.store.log import Log
from runcard.ledger.workspace.scan import Scan

from .catch_up import Progress, caught_up
from .schema import Row, table_of

Warn = Callable[[str], object]

# The runs whose standing may depend on the files: those with a verdict that is not invalidated, and each
# workspace's latest.
_RUNS_TO_ASK = """SELECT workspace, run FROM runs WHERE standing <> 'invalidated'
        AND (workspace NOT LIKE 'run:%' OR stands = 'passed' AND recheck_at <= ?)
    UNION ALL SELECT workspace, run FROM (SELECT workspace, run, standing, max(last_seq) FROM runs
        WHERE format = 'runcard' AND workspace NOT LIKE '%:%' GROUP BY workspace)
    WHERE standing IS NULL OR standing = 'invalidated'"""


def standing_columns(state: RunState, answer: Answer) -> Row:
    """The columns of the view `runs` that can change without a new event in the run."""
    held_seq = None
    if state.barring and not state.closed:
        held_seq = state.barring.seq
    return {
        "stands": answer.standing if state.started else None,
        "standing": verdict_standing(state, answer),
        "held_seq": held_seq,
    }


@contextmanager
def scanned(log: Log, warn: Warn, progress: Progress = iter) -> Iterator[Log]:
    """`caught_up`, with each run's standing as it is now.

    A change that was not recorded is added to a temporary copy, so that no ended verdict reads as valid.
    """
    with caught_up(log, progress) as current:
        now: dict[str, RunNow] = {}
        for runs in runs_to_ask(current).values():
            first = Journal(log, runs[0])
            scan = scan_unless_checking(first)
            for run in runs:
                now[run] = present(Journal(log, run), scan)
            if unreadable := first.blind_spots(scan):
                warn(f"In {first.root}, {listed(unreadable)} cannot be read, so its verdicts may not be valid.")
        is_copy_behind = current is not log and log.head() > current.head()
        source = log if is_copy_behind else current
        with tables_of(source, now, progress) as tables:
            yield tables


@contextmanager
def tables_of(log: Log, now: Mapping[str, RunNow], progress: Progress = iter) -> Iterator[Log]:
    with caught_up(log, progress, unrecorded_changes(now)) as current:
        if restate(current, now):
            yield current
            return
    with caught_up(log, progress, in_a_copy=True) as copy:
        restate(copy, now)
        yield copy


def runs_to_ask(log: Log) -> dict[str, list[str]]:
    """By workspace. The tables must be caught up."""
    found: dict[str, list[str]] = {}
    for workspace, run in log.database.rows(_RUNS_TO_ASK, (moment(log.clock()),)):
        found.setdefault(workspace, []).append(run)
    return found


def restate(log: Log, now: Mapping[str, RunNow]) -> bool:
    """Writes these standings into the tables, where they differ. False if the tables cannot be written."""
    for run, current in now.items():
        columns = standing_columns(current.state, current.answer)
        stored = log.database.rows(f"SELECT {', '.join(columns)} FROM {table_of('runs')} WHERE run = ?", (run,))
        if stored == [tuple(columns.values())]:
            continue
        try:
            _write_standing(log, run, columns, current.answer.verdict_seq)
        except StorageError:
            return False
    return True


def _write_standing(log: Log, run: str, columns: Row, verdict_seq: int | None) -> None:
    assignments = ", ".join(f"{column} = ?" for column in columns)
    update_run = f"UPDATE {table_of('runs')} SET {assignments} WHERE run = ?"
    update_verdict = f"UPDATE {table_of('verdicts')} SET standing = ? WHERE run = ? AND seq = ?"
    with log.database.for_derived_tables() as connection:
        connection.execute(update_run, (*columns.values(), run))
        connection.execute(update_verdict, (columns["standing"], run, verdict_seq))


def is_checking(log: Log, workspace: str) -> bool:
    """A scan that is recorded while a check runs could catch its temporary files, and make its result `unknown`."""
    last = log.latest(("check.started", "check.finished"), workspace)
    return last is not None and last.kind == "check.started"


def scan_unless_checking(journal: Journal) -> Scan | None:
    """Scans a run's workspace. While a check runs there, what is seen is not recorded."""
    log = journal.log
    if journal.workspace is None or not is_checking(log, journal.workspace.id):
        return journal.scan_for_reading()
    with closing(_Unwritable(log.database.path)) as database:
        return Journal(Log(database, log.redactor, log.clock), journal.run).scan_for_reading()


def unrecorded_changes(now: Mapping[str, RunNow]) -> list[Draft]:
    """The events that looking at these runs would have appended."""
    drafts = []
    for each in now.values():
        for event in each.unrecorded:
            draft = Draft(event, workspace=each.state.workspace)
            if draft not in drafts:
                drafts.append(draft)
    return drafts


class _Unwritable(Database):
    @property
    def writable(self) -> bool:
        return False
