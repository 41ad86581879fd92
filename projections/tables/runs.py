"""The list of runs."""

import msgspec

from runcard.ledger.base.phrases import moment
from runcard.ledger.core.rules.approvals import is_queued
from runcard.ledger.runs.history import state_of
from runcard.ledger.runs.journal import Journal
from runcard.ledger.store.log import Log

from ..cards.state import HeldCall, held_call
from .catch_up import Progress, caught_up
from .present import scan_for_reading
from .schema import VIEWS, Row, named

_WHOLE_WORKSPACE = "./"  # As a scan names it. The files of a copied run are on another machine.


def list_runs(log: Log, most: int | None, *, waiting: bool = False, progress: Progress = iter) -> tuple[list[Row], int]:
    """The latest runs, and how many there are. A workspace with a valid verdict among them is scanned first."""
    runs, total = _latest(log, most, waiting, progress)
    head, changed, unreadable = log.head(), set(), {}
    for workspace, run in {row["workspace"]: row["run"] for row in runs if row["standing"] == "valid"}.items():
        journal = Journal(log, run)
        seen = scan_for_reading(journal)
        unreadable[workspace] = [_WHOLE_WORKSPACE] if journal.state().copied else journal.blind_spots(seen)
        if seen and seen.unrecorded:
            changed.add(workspace)
    if log.head() != head:
        runs, total = _latest(log, most, waiting, progress)
    for row in runs:
        row["labels"] = msgspec.json.decode(row["labels"])
        row |= {flag: bool(row[flag]) for flag in ("certain", "partial", "success", "gave_up") if row[flag] is not None}
        if row["standing"] and row["workspace"] in changed:
            row["standing"] = "invalidated"
        row["unreadable"] = unreadable.get(row["workspace"], []) if row["standing"] == "valid" else []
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
