"""`runcard close`."""

from typing import Any, get_args

import click

from runcard.ledger.base.phrases import SHORT_ID
from runcard.ledger.core.events import VerdictValue

from .. import options
from ..context import Context
from ..handover import blank_flags, handover_options
from ..output import tell
from ..standing import answer_with_next_action

_ENDINGS = [value for value in get_args(VerdictValue) if value != "revise"]


@options.command("close")
@options.run_argument
@click.option("--verdict", type=click.Choice(_ENDINGS), help="How the run ended. Default: its valid PASS.")
@handover_options
@options.decision
def close(context: Context, /, run_name: str | None, as_json: bool, **given: Any) -> None:
    """End a run for good, with notes for whoever takes over.

    Example: runcard close --as dana --next-owner support
    """
    run = context.run(run_name)
    run.close(**given)
    answer_with_next_action(run, f"Run {run.id[:SHORT_ID]} is closed: {run.state}.", as_json)
    blank = blank_flags(given["handover"])
    if blank:
        tell(f"Blank in the handover: {', '.join(blank)}. The owner can add them with `runcard annotate`.")
