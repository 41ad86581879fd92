"""Views of a whole ledger, for programs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..ledger.api import Ledger, log_of
from ..ledger.history import find_run
from . import entries


def events_of(ledger: Ledger, run: str | None = None) -> Iterator[dict[str, Any]]:
    """As `runcard log --json` gives them."""
    log = log_of(ledger)
    wanted = entries.Filter(run=None if run is None else find_run(log, run))
    return (entries.as_json(log, record) for record in entries.matching(log, wanted))


def runs_of(ledger: Ledger, limit: int | None = None, *, waiting: bool = False) -> list[dict[str, Any]]:
    """As `runcard runs --json` gives them, the latest first."""
    import msgspec

    from .tables.runs import list_runs

    return list(msgspec.to_builtins(list_runs(log_of(ledger), limit, waiting=waiting)[0]))


def rebuild(ledger: Ledger) -> int:
    """Drops every derived table, and projects it again. Returns the number of runs."""
    from .tables import catch_up

    return catch_up.rebuild(log_of(ledger)) if log_of(ledger).ledger_id() else 0
