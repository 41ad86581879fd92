"""`status` and `scorecard`."""

from __future__ import annotations

import click

from .. import options
from ..context import Context
from ..output import emit


@click.command("status")
@options.run_argument
@options.at
@options.forms("json", "markdown")
@click.pass_obj
def status(context: Context, run_name: str | None, at: str | None, form: str | None) -> None:
    """Show where a run stands, and what to do next.

    Example: runcard status --at 12
    """
    from runcard.projections.api import state_card

    emit(state_card(context.run(run_name, reading=True, at=at), at), form)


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

    emit(api.scorecard(context.run(run_name, reading=True, at=at), at), form)
