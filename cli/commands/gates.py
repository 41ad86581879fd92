"""`gate`, `approve` and `reject`."""

import json
import sys
from typing import Any

import click

from runcard.ledger.base.errors import BadInput
from runcard.projections.render.document import toned

from .. import completion, options
from ..context import Context
from ..output import NO, UNDETERMINED, YES, answer, tell


@options.command("gate")
@click.argument("tool")
@click.argument("arguments", metavar="ARGS_JSON", default="{}")
@options.run
@options.as_json
def gate(context: Context, tool: str, arguments: str, run_name: str | None, as_json: bool) -> None:
    """Ask whether a tool call may run: exit 0 allows, 1 denies, 3 waits for a person.

    Asking again with the arguments of an approved call uses up that approval. With `-`, ARGS_JSON is read from stdin.

    Example: runcard gate issue_refund '{"amount": 89.5}'
    """
    from runcard.ledger.run import Run

    parsed = _parsed(sys.stdin.buffer.read() if arguments == "-" else arguments)
    ruling = Run(context.run_for_facts(run_name, even_if_done=True)).gate(tool, parsed)
    answer(as_json, ruling, (toned(ruling.decision), ruling.call, ruling.why))
    if ruling.decision == "hold":
        tell(f"The owner can run `runcard approve {ruling.call} --as NAME`. After that, run this command again.")
    sys.exit({"allow": YES, "deny": NO, "hold": UNDETERMINED}[ruling.decision])


def _parsed(text: str | bytes) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):  # The gate and the tool might each take a different one.
            raise ValueError("a key is given twice")
        return fields

    try:
        parsed = json.loads(text, object_pairs_hook=unique)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The arguments are not valid JSON ({error}). Write them as '{{\"amount\": 10}}'.") from None
    if not isinstance(parsed, dict):
        raise BadInput("The arguments must be a JSON object, such as '{\"amount\": 10}'.")
    return parsed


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


@options.command("reject")
@click.argument("call", shell_complete=completion.held_calls)
@options.decision
def reject(context: Context, /, call: str, as_json: bool, **given: Any) -> None:
    """Reject a held call. The same call is denied from then on.

    Example: runcard reject 5c1e09b27a44 --reason "Over the order's value" --as dana
    """
    context.ledger.holding(call).reject(call, **given)
    answer(as_json, {"call": call, "status": "rejected"}, f"Rejected {call}.")
