"""`runcard review`."""

import click

from .. import options
from ..context import Context
from ..output import emit


@options.command("review")
@click.option("--base", metavar="REV", help="What the branch will be merged into. Default: the main branch.")
@click.option("--prompts", is_flag=True, help="Include the sessions' prompts in --markdown, which leaves them out.")
@options.forms("json", "markdown", "html")
def review(context: Context, base: str | None, prompts: bool, form: str | None) -> None:
    """Show a branch to its reviewer: what passed, who made it, and what nobody checked.

    Example: runcard review --base main --markdown
    """
    from runcard.projections.review import gather

    with_prompts = prompts or form != "markdown"
    emit(gather.review(context.repository, base, prompts=with_prompts), form)
