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


def list_runs(log: Log, most: int | None, *, waiting: bool = False, progress: Progress = iter) -> tuple[list[Row], int]:
    """The latest runs as they stand now, and how many there are."""
    runs, total = _latest(log, most, waiting, progress)
    head = log.head()
    with caught_up(log, progress) as current:
        to_ask = runs_to_ask(current)
    listed_runs = {row["run"] for row in runs}
    now: dict[str, RunNow] = {}
    unreadable: dict[str, list[str]] = {}
    for of_workspace in to_ask.values():
        journals = [Journal(log, run) for run in of_workspace if run in listed_runs]
        seen = scan_unless_checking(journals[0]) if journals else None
        for journal in journals:
            now[journal.run] = present(journal, seen)
            unreadable[journal.run] = [_WHOLE_WORKSPACE] if journal.state().copied else journal.blind_spots(seen)
    if log.head() != head:
        runs, total = _latest(log, most, waiting, progress)
    for row in runs:
        row["labels"] = msgspec.json.decode(row["labels"])
        row |= {flag: bool(row[flag]) for flag in ("certain", "partial", "success", "gave_up") if row[flag] is not None}
        if each := now.get(row["run"]):
            row |= standing_columns(each.state, each.answer)
        row["unreadable"] = unreadable.get(row["run"], []) if row["standing"] not in (None, "invalidated") else []
        row["overdue"] = bool(row["recheck_at"]) and row["recheck_at"] <= moment(log.clock())
        row["key"], row["held_calls"] = _queue_of(log, row["run"]) if row["queued"] else (None, [])
    return runs, total


def _latest(log: Log, most: int | None, waiting: bool, progress: Progress) -> tuple[list[Row], int]:
    where = "WHERE queued > 0" if waiting else ""
    sql = f"SELECT * FROM runs {where} ORDER BY started_at DESC, first_seq DESC LIMIT ?"
    with caught_up(log, progress) as current:
        found = current.database.rows(sql, (most or -1,))
        ((total,),) = current.database.rows(f"SELECT count(*) FROM runs {where}")
    return named(list(VIEWS["runs"]), found), total


def _queue_of(log: Log, run: str) -> tuple[str | None, list[HeldCall]]:
    """The run's key, such as a ticket's number, and its calls that are yet to be made."""
    state = state_of(log, run)
    calls = [held_call(hold, log.clock()) for hold in state.holds.values() if is_queued(state, hold)]
    return state.started.key if state.started else None, calls
