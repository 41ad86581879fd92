"""Views of a run or of a whole ledger, as programs ask for them. Each loads only the readers that it needs."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from runcard.ledger.api import Ledger, log_of, workspace_of
from runcard.ledger.run import Run, journal_of
from runcard.ledger.runs.lookup import find_run
from runcard.ledger.store.contents import text_reader
from runcard.ledger.store.log import END

from .cards.session import session_of
from .cards.state import StateCard, card_at
from .moment import At, moment_of, seq_in
from .run_view import RunView, view_at

if TYPE_CHECKING:
    from .audit import Audit
    from .cards.scorecard import Scorecard


def state_card(run: Run, at: At = None) -> StateCard:
    """Where a run stands now, after a scan; or where it stood `at` an event or a time, with no scan."""
    journal = journal_of(run)
    moment = moment_of(journal, at)
    card = card_at(moment)
    if moment.state.started is None:
        view = view_at(journal.log, run.id, moment.seq if moment.is_history else END)
        return msgspec.structs.replace(card, session=session_of(view).state)
    return card


def scorecard(run: Run, at: At = None) -> Scorecard:
    """The whole run: its task, its controls, each round, and its close."""
    from .cards.scoring import scorecard_at

    journal = journal_of(run)
    moment = moment_of(journal, at)
    if moment.is_history:
        return scorecard_at(moment, view_at(journal.log, run.id, moment.seq))
    return scorecard_at(moment, RunView(journal.log, run.id, moment.seq, every_change=True))


def audit_of(run: Run, at: At = None) -> Audit:
    """What the evidence shows, beside what the agent said."""
    from .audit import audit_run

    journal = journal_of(run)
    view = view_at(journal.log, run.id, seq_in(journal, at))
    return audit_run(view.records, None, text_reader(journal.log))


def events_of(ledger: Ledger, run: str | None = None) -> Iterator[dict[str, Any]]:
    """As `runcard log --json` gives them."""
    from . import entries

    log = log_of(ledger)
    if run is not None:
        run = find_run(log, run)
    wanted = entries.Filter(run=run)
    return (entries.as_json(log, record) for record in entries.matching(log, wanted))


def runs_of(ledger: Ledger, limit: int | None = None, *, waiting: bool = False) -> list[dict[str, Any]]:
    """As `runcard runs --json` gives them, the latest first."""
    from .tables.runs import list_runs

    runs, _ = list_runs(log_of(ledger), limit, waiting=waiting)
    return list(msgspec.to_builtins(runs))


def query(ledger: Ledger, sql: str, values: Sequence[object] = (), *, timeout_s: float = 10) -> list[dict[str, Any]]:
    """As `runcard query --json` gives them. `values` stand for each `?` in the statement, which can only read."""
    from runcard.ledger.core.contract.project import read_own_findings

    from .tables.query import query as ask
    from .tables.schema import named

    rules = partial(read_own_findings, workspace_of(ledger).project_file)
    table = ask(log_of(ledger), sql, timeout_s, warnings.warn, rules=rules, values=values)
    return named(table.columns, table.rows)


def rebuild(ledger: Ledger) -> int:
    """Drops every derived table, and projects it again. Returns the number of runs."""
    from .tables import catch_up

    return catch_up.rebuild(log_of(ledger))
