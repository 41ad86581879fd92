"""`review`."""

from __future__ import annotations

import click

from .. import options
from ..context import Context
from ..output import emit


@click.command("review")
@click.option("--base", metavar="REV", help="What the branch will be merged into. Default: the main branch.")
@click.option("--prompts", is_flag=True, help="Keep what the sessions were asked in --markdown, too.")
@options.forms("json", "markdown", "html")
@click.pass_obj
def review(context: Context, base: str | None, prompts: bool, form: str | None) -> None:
    """Show a branch to its reviewer: what passed, who made it, and what nobody checked.

    Example: runcard review --base main --markdown
    """
    from runcard.projections.review import gather

    emit(gather.review(context.repository, base, prompts=prompts or form != "markdown"), form)
