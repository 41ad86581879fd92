"""`runcard amend`."""

from typing import Any

import click

from .. import options
from ..context import Context
from ..standing import answer_with_next_action


@options.command("amend")
@click.argument("file", required=False)
@click.option("--contract", metavar="FILE", help="The new contract. Default: the file that the run began with.")
@options.run
@options.decision
def amend(
    context: Context, /, file: str | None, contract: str | None, run_name: str | None, as_json: bool, **given: Any
) -> None:
    """Replace a task's contract, as its owner. This invalidates verdicts.

    Example: runcard amend task.toml --reason "One more round" --as dana
    """
    run = context.run(run_name)
    has_changed = run.amend(file or contract, **given)
    if has_changed:
        answer_with_next_action(run, "The contract is amended.", as_json)
    else:
        answer_with_next_action(run, "That is already the run's contract.", as_json)
