"""A point in a run, as people name it: RUN, or RUN@SEQ."""

from __future__ import annotations

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID
from runcard.ledger.runs.finding import find_run
from runcard.ledger.runs.journal import Journal
from runcard.ledger.store.log import END, Log

from ..moment import At, seq_at


def split_point(log: Log, name: str) -> tuple[str, str | None]:
    """The run's name, and the event or time. A run's key may itself hold an @, so the whole name is tried first."""
    run, mark, at = name.rpartition("@")
    if not (mark and at):
        return name, None
    try:
        find_run(log, name)
    except BadInput:
        return run, at
    return name, None


def until_in(journal: Journal, at: At) -> int:
    """The last event to read, for a run as of `at`."""
    until, began = END if at is None else seq_at(journal.log, at), journal.opening.seq
    if until < began:
        raise BadInput(f"Run {journal.run[:SHORT_ID]} had not begun at #{until}. Give #{began} or later.")
    return until
