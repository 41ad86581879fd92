"""`runcard bisect`."""

import os
import sys
from datetime import datetime

import click

from runcard.ledger.base import system
from runcard.projections.render.document import Document, Section

from .. import completion, options
from ..context import Context
from ..output import UNDETERMINED, YES, emit_json, line, show, tell


@options.command("bisect", cls=options.WithCommand)
@click.argument("check", required=False, metavar="[CHECK]", shell_complete=completion.checks)
@click.option("--good", metavar="REF", help="A git revision or @SEQ at which it passed. Default: its last pass.")
@click.option("--test", metavar="NAME", help="Trace only the failing tests that have this in their name.")
@options.as_json
def bisect(
    context: Context, check: str | None, command: list[str] | None, good: str | None, test: str | None, as_json: bool
) -> None:
    """Find the step that made a check fail.

    It runs the failing tests on the files of earlier moments, in trials that leave the project as it is.
    It exits 3 if no one change can be named.

    Example: runcard bisect -- pytest -q
    """
    from runcard.ledger.checks.bisect import request as bisecting
    from runcard.ledger.runs.default_run import run_for_facts
    from runcard.projections.forensics.causes import cause_in

    if check and command is not None:
        raise click.UsageError("Give a CHECK or a command, not both.")
    log = context.log
    request = bisecting.Request(
        check=check,
        command=command,
        cwd=system.relative(os.getcwd(), context.workspace.root),
        good=good,
        test=test,
        on_start=_announce if sys.stderr.isatty() else None,
    )
    record = log.get(bisecting.bisect(run_for_facts(log, context.workspace, even_if_done=True), request))
    assert record is not None
    cause = cause_in(log, record)
    if as_json:
        emit_json(cause)
    else:
        line(cause.headline)
        if rows := cause.rows(datetime.now().astimezone()):
            show(Document("", None, [Section(None, rows)]))
        if cause.next_action:
            where = "" if request.cwd == "." else f", in {context.workspace.root}"
            line(f"Next{where}: {cause.next_action}")
    sys.exit(YES if cause.outcome == "found" else UNDETERMINED)


def _announce(trial: str) -> None:
    tell(f"Running {trial}")
