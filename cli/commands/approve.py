"""`runcard approve`."""

from typing import Any

import click

from .. import completion, options
from ..context import Context
from ..output import answer


@options.command("approve")
@click.argument("call", shell_complete=completion.held_calls)
@click.option("--expires-minutes", type=float, callback=options.positive, metavar="N", help="How long it stays valid.")
@options.decision
def approve(context: Context, /, call: str, as_json: bool, **given: Any) -> None:
    """Approve one held call, with exactly its arguments.

    CALL is its id, which `runcard runs --waiting` lists.

    Example: runcard approve 5c1e09b27a44 --as dana
    """
    context.ledger.holding(call).approve(call, **given)
    answer(as_json, {"call": call, "status": "approved"}, f"Approved {call}. It can be made once.")
