"""`runcard status`."""

import click

from runcard import projections

from .. import options
from ..context import Context
from ..output import emit, emit_json, show, tell


@options.command("status")
@options.run_argument
@options.at
@click.option("--all", "everywhere", is_flag=True, help="List every workspace that runcard has seen, a row each.")
@options.forms("json", "markdown")
def status(context: Context, run_name: str | None, at: str | None, everywhere: bool, form: str | None) -> None:
    """Show where a run stands, and what to do next.

    Example: runcard status --at 12
    """
    if not everywhere:
        emit(projections.state_card(context.read(run_name, at), at), form)
        return
    if run_name or at:
        raise click.UsageError("--all is about every workspace as it is now. Leave out RUN and --at.")
    _show_every_workspace(form)


def _show_every_workspace(form: str | None) -> None:
    from runcard.projections.cards.everywhere import workspace_rows, workspaces_document

    rows = workspace_rows()
    if form == "json":
        emit_json(rows)
    elif rows:
        show(workspaces_document(rows), form)
    else:
        tell("No workspace has been seen yet.")
