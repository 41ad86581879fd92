"""`runcard scorecard`."""

from runcard import projections

from .. import options
from ..context import Context
from ..output import emit


@options.command("scorecard")
@options.run_argument
@options.at
@options.forms("json", "markdown", "html")
def scorecard(context: Context, run_name: str | None, at: str | None, form: str | None) -> None:
    """Show a whole run: what was produced, proved and left unknown.

    Example: runcard scorecard --markdown > ../scorecard.md
    """
    emit(projections.scorecard(context.read(run_name, at), at), form)
