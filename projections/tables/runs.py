"""The list of runs."""

import msgspec

from runcard.ledger.base.phrases import moment
from runcard.ledger.core.rules.approvals import is_queued
from runcard.ledger.runs.history import state_of
from runcard.ledger.runs.journal import Journal
from runcard.ledger.runs.present_standing import RunNow, present
from runcard.ledger.store.log import Log

from ..cards.state import HeldCall, held_call
from .catch_up import Progress, caught_up
from .present import runs_to_ask, scan_unless_checking, standing_columns
from .schema import VIEWS, Row, named

_WHOLE_WORKSPACE = "./"  # As a scan names it. The files of a copied run are on another machine.
_ACTIVE_SINCE = """run IN (SELECT run FROM (SELECT run, started_at AS at FROM runs UNION ALL SELECT run, at FROM steps
    UNION ALL SELECT run, at FROM messages UNION ALL SELECT run, at FROM checks) WHERE at >= ?)"""


def list_runs(
    log: Log, most: int | None, *, waiting: bool = False, since: str | None = None, progress: Progress = iter
) -> tuple[list[Row], int]:
    """The latest runs as they stand now, and how many there are. `since` is in the form of `started_at`."""
    runs, total = _latest(log, most, waiting, since, progress)
    head = log.head()
    now, unreadable = _scan_workspaces(log, {row["run"] for row in runs}, progress)
    if log.head() != head:  # A scan recorded a change.
        runs, total = _latest(log, most, waiting, since, progress)
    for row in runs:
        _decode(row)
        if current := now.get(row["run"]):
            row |= standing_columns(current.state, current.answer)
        row["unreadable"] = []
        if row["standing"] not in (None, "invalidated"):
            row["unreadable"] = unreadable.get(row["run"], [])
        row["overdue"] = bool(row["recheck_at"]) and row["recheck_at"] <= moment(log.clock())
        row["key"] = None
        row["held_calls"] = []
        if row["queued"]:
            row["key"], row["held_calls"] = _queue_of(log, row["run"])
    return runs, total


def _scan_workspaces(log: Log, runs: set[str], progress: Progress) -> tuple[dict[str, RunNow], dict[str, list[str]]]:
    """For each of the runs whose standing depends on its files: how it stands, and the paths that cannot be read."""
    with caught_up(log, progress) as current:
        by_workspace = runs_to_ask(current)
    now = {}
    unreadable = {}
    for of_workspace in by_workspace.values():
        journals = [Journal(log, run) for run in of_workspace if run in runs]
        if not journals:
            continue
        scan = scan_unless_checking(journals[0])
        for journal in journals:
            now[journal.run] = present(journal, scan)
            if journal.state().copied:
                unreadable[journal.run] = [_WHOLE_WORKSPACE]
            else:
                unreadable[journal.run] = journal.blind_spots(scan)
    return now, unreadable


def _decode(row: Row) -> None:
    """SQLite holds the labels as JSON text, and booleans as numbers."""
    row["labels"] = msgspec.json.decode(row["labels"])
    for flag in ("certain", "partial", "success", "gave_up"):
        if row[flag] is not None:
            row[flag] = bool(row[flag])


def _latest(log: Log, most: int | None, waiting: bool, since: str | None, progress: Progress) -> tuple[list[Row], int]:
    where = "queued > 0" if waiting else "1"
    values = []
    if since:
        where += f" AND {_ACTIVE_SINCE}"
        values.append(since)
    sql = f"SELECT * FROM runs WHERE {where} ORDER BY started_at DESC, first_seq DESC LIMIT ?"
    with caught_up(log, progress) as current:
        found = current.database.rows(sql, (*values, most or -1))
        ((total,),) = current.database.rows(f"SELECT count(*) FROM runs WHERE {where}", values)
    return named(list(VIEWS["runs"]), found), total


def _queue_of(log: Log, run: str) -> tuple[str | None, list[HeldCall]]:
    """The run's key, such as a ticket's number, and its calls that are yet to be made."""
    state = state_of(log, run)
    calls = [held_call(hold, log.clock()) for hold in state.holds.values() if is_queued(state, hold)]
    key = state.started.key if state.started else None
    return key, calls
