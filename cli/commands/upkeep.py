"""`verify` and `rebuild`."""

from __future__ import annotations

import sys

import click

from ...ledger.phrases import count
from ...projections.render.document import toned
from .. import options
from ..context import Context
from ..output import NO, YES, emit_json, line, progress


@click.command("verify")
@options.as_json
@click.pass_obj
def verify(context: Context, as_json: bool) -> None:
    """Check that no event, text or stored file has been altered.

    Example: runcard verify
    """
    from ...ledger.store.verify import verify as verify_log

    found = verify_log(context.existing_log)
    if as_json:
        emit_json(found)
    elif found.ok:
        line(toned("ok"), f"{count(found.events, 'event')} verified.")
    else:
        line(toned("fail"), f"Event #{found.first_bad_seq} cannot be trusted: {found.problem}. Restore a backup.")
    sys.exit(YES if found.ok else NO)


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
