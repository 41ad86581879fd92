"""`rebuild`."""

from __future__ import annotations

import click

from ...ledger.phrases import count
from .. import options
from ..context import Context
from ..output import emit_json, line, progress


@click.command("rebuild")
@options.as_json
@click.pass_obj
def rebuild(context: Context, as_json: bool) -> None:
    """Drop every derived table, and project it again from the log.

    Example: runcard rebuild
    """
    from ...projections.tables import catch_up

    log = context.existing_log
    runs = catch_up.rebuild(log, lambda runs: progress(runs, "Projecting", len(runs))) if log.ledger_id() else 0
    if as_json:
        emit_json({"runs": runs, "events": log.head()})
    else:
        line(f"Projected {count(runs, 'run')} from {count(log.head(), 'event')}.")
