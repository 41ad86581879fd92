"""The list of runs."""

from __future__ import annotations

from typing import Any

import msgspec

from ...ledger.runs.history import state_of
from ...ledger.runs.journal import Journal
from ...ledger.store.log import Log
from ..cards.state import held_call
from .catch_up import Progress, caught_up
from .schema import VIEWS


def list_runs(
    log: Log, most: int | None, *, waiting: bool = False, progress: Progress = iter
) -> tuple[list[dict[str, Any]], int]:
    """The latest runs, and how many there are. A workspace with a valid verdict among them is scanned first."""
    where = "WHERE waiting > 0" if waiting else ""
    sql = f"SELECT * FROM runs {where} ORDER BY started_at DESC, first_seq DESC LIMIT ?"
    with caught_up(log, progress) as current:
        runs = [dict(zip(VIEWS["runs"], row, strict=True)) for row in current.database.rows(sql, (most or -1,))]
    head, unrecorded, unreadable = log.head(), set(), {}
    for workspace, run in {each["workspace"]: each["run"] for each in runs if each["standing"] == "valid"}.items():
        journal = Journal(log, run)
        seen = journal.glance()
        unreadable[workspace] = journal.blind_spots(seen)
        if seen and seen.unrecorded:
            unrecorded.add(workspace)
    with caught_up(log, progress) as current:
        if log.head() != head:
            runs = [dict(zip(VIEWS["runs"], row, strict=True)) for row in current.database.rows(sql, (most or -1,))]
        ((total,),) = current.database.rows(f"SELECT count(*) FROM runs {where}")
    for each in runs:
        each["labels"] = msgspec.json.decode(each["labels"])
        each["certain"] = None if each["certain"] is None else bool(each["certain"])
        if each["standing"] and each["workspace"] in unrecorded:
            each["standing"] = "invalidated"
        each["unreadable"] = unreadable.get(each["workspace"], []) if each["standing"] == "valid" else []
        state = state_of(log, each["run"]) if each["waiting"] else None
        holds = [hold for hold in state.holds.values() if hold.status == "waiting"] if state else []
        each["held_calls"] = [held_call(hold, log.clock()) for hold in holds]
    return runs, total
