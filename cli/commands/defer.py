"""`runcard defer`."""

from typing import Any

import click

from .. import completion, options
from ..context import Context
from ..standing import answer_with_next_action


@options.command("defer")
@click.argument("check", metavar="ID", shell_complete=completion.checks)
@click.option("--to", required=True, metavar="URL|FILE", help="The ticket or file that tracks the check from now on.")
@options.run
@options.decision
def defer(context: Context, /, check: str, run_name: str | None, as_json: bool, **given: Any) -> None:
    """Put a check off until later, and record who agreed to that.

    Example: runcard defer wording --to docs/follow-ups.md --as dana
    """
    run = context.run(run_name)
    run.defer(check, **given)
    answer_with_next_action(run, f"Deferred {check} to {given['to']}.", as_json)
