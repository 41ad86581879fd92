"""`runcard reject`."""

from typing import Any

import click

from .. import completion, options
from ..context import Context
from ..output import answer


@options.command("reject")
@click.argument("call", shell_complete=completion.held_calls)
@options.decision
def reject(context: Context, /, call: str, as_json: bool, **given: Any) -> None:
    """Reject a held call. The same call is denied from then on.

    Example: runcard reject 5c1e09b27a44 --reason "Over the order's value" --as dana
    """
    context.ledger.holding(call).reject(call, **given)
    answer(as_json, {"call": call, "status": "rejected"}, f"Rejected {call}.")
