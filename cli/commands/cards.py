"""`status` and `scorecard`."""

from __future__ import annotations

import click

from .. import options
from ..context import Context
from ..output import emit, emit_json, show, tell


@click.command("status")
@options.run_argument
@options.at
@click.option("--all", "everywhere", is_flag=True, help="A row for each workspace that runcard has seen.")
@options.forms("json", "markdown")
@click.pass_obj
def status(context: Context, run_name: str | None, at: str | None, everywhere: bool, form: str | None) -> None:
    """Show where a run stands, and what to do next.

    Example: runcard status --at 12
    """
    if everywhere:
        from runcard.projections.cards.everywhere import workspace_rows, workspaces_document

        if run_name or at:
            raise click.UsageError("--all is about every workspace as it is now. Leave out RUN and --at.")
        rows = workspace_rows()
        if form == "json":
            emit_json(rows)
        else:
            show(workspaces_document(rows), form) if rows else tell("No workspace has been seen yet.")
        return
    from runcard.projections.api import state_card

    emit(state_card(context.read(run_name, at), at), form)


@click.command("scorecard")
@options.run_argument
@options.at
@options.forms("json", "markdown", "html")
@click.pass_obj
def scorecard(context: Context, run_name: str | None, at: str | None, form: str | None) -> None:
    """Show a whole run: what was produced, proved and left unknown.

    Example: runcard scorecard --markdown > ../scorecard.md
    """
    from runcard.projections import api

    emit(api.scorecard(context.read(run_name, at), at), form)
