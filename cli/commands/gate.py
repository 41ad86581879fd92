"""`runcard gate`."""

import json
import sys
from typing import Any

import click

from runcard.ledger.base.errors import BadInput
from runcard.projections.render.document import toned

from .. import options
from ..context import Context
from ..output import NO, UNDETERMINED, YES, answer, tell

_EXIT_CODES = {"allow": YES, "deny": NO, "hold": UNDETERMINED}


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

    text: str | bytes = arguments
    if arguments == "-":
        text = sys.stdin.buffer.read()
    parsed = _parse_arguments(text)
    run = Run(context.run_for_facts(run_name, even_if_done=True))
    ruling = run.gate(tool, parsed)
    answer(as_json, ruling, (toned(ruling.decision), ruling.call, ruling.why))
    if ruling.decision == "hold":
        tell(f"The owner can run `runcard approve {ruling.call} --as NAME`. After that, run this command again.")
    sys.exit(_EXIT_CODES[ruling.decision])


def _parse_arguments(text: str | bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(text, object_pairs_hook=_with_unique_keys)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The arguments are not valid JSON ({error}). Write them as '{{\"amount\": 10}}'.") from None
    if not isinstance(parsed, dict):
        raise BadInput("The arguments must be a JSON object, such as '{\"amount\": 10}'.")
    return parsed


def _with_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """If a key came twice, the gate and the tool might each take a different value."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is given twice")
    return fields
