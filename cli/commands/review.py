"""`runcard review`."""

import click

from .. import options
from ..context import Context
from ..output import emit, tell


@options.command("review")
@click.option("--base", metavar="REV", help="What the branch will be merged into. Default: the main branch.")
@click.option(
    "--from", "remote", metavar="REMOTE", help="Also show the evidence that authors pushed to this git remote."
)
@click.option("--prompts", is_flag=True, help="Include the sessions' prompts in --markdown, which leaves them out.")
@options.forms("json", "markdown", "html")
def review(context: Context, base: str | None, remote: str | None, prompts: bool, form: str | None) -> None:
    """Say whether a branch is ready to merge, and show the evidence.

    Example: runcard review --base main --from origin
    """
    from runcard.projections.review import gather

    with_prompts = prompts or form != "markdown"
    reviewed = gather.review(context.repository, base, prompts=with_prompts)
    if remote is not None:
        from runcard.projections.review.travel import with_reports

        reviewed = with_reports(reviewed, context.workspace, remote, tell, prompts=with_prompts)
    emit(reviewed, form)
