"""`rebuild` and `doctor`."""

from __future__ import annotations

import click

from runcard.ledger.base.phrases import count
from runcard.projections.render.document import Document, Section, Tone, Toned

from .. import options
from ..context import Context
from ..output import emit_json, line, projecting, show


@click.command("rebuild")
@options.as_json
@click.pass_obj
def rebuild(context: Context, as_json: bool) -> None:
    """Rebuild the tables behind `query` and `report` from the events.

    Example: runcard rebuild
    """
    from runcard.projections.tables import catch_up

    log = context.existing_log
    runs = catch_up.rebuild(log, projecting) if log.ledger_id() else 0
    if as_json:
        emit_json({"runs": runs, "events": log.head()})
    else:
        line(f"Rebuilt {count(runs, 'run')} from {count(log.head(), 'event')}.")


@click.command("doctor")
@options.as_json
@click.pass_obj
def doctor(context: Context, as_json: bool) -> None:
    """Look for problems with the ledger, the hooks and the version of SQLite.

    Example: runcard doctor
    """
    from ..hooks.health import examine

    findings = examine(context.log, context.workspace)
    tones: dict[str, Tone] = {"ok": "good", "off": "quiet", "unknown": "warn", "problem": "bad"}
    if as_json:
        emit_json({"ok": all(each.status != "problem" for each in findings), "findings": findings})
    else:
        rows = [(each.subject, Toned(each.status, tones[each.status]), each.detail) for each in findings]
        show(Document("", None, [Section(None, rows)]))
