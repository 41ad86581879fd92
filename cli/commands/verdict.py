"""`runcard verdict`."""

from typing import Any, get_args

import click

from runcard.ledger.core.events import VerdictGiven, VerdictValue

from .. import options
from ..context import Context
from ..standing import answer_with_next_action


@options.command("verdict")
@click.argument("value", type=click.Choice(get_args(VerdictValue), case_sensitive=False), metavar="VERDICT")
@options.named_checks("--only", "Give a partial PASS, on these checks alone.")
@options.run
@options.decision
def verdict(context: Context, /, value: VerdictValue, run_name: str | None, as_json: bool, **given: Any) -> None:
    """Give a verdict, if the rules allow it.

    VERDICT is pass or revise; or fail, blocked, human_decision, timebox or insufficient_evidence, which close the run.

    Example: runcard verdict insufficient_evidence --reason "It needs a GPU" --as dana
    """
    run = context.run(run_name)
    seq = run.verdict(value, **given)
    record = context.log.get(seq)
    if record and isinstance(record.event, VerdictGiven):
        value = record.event.value  # A REVISE with no round left is recorded as another verdict.
    answer_with_next_action(run, f"verdict {value.upper()} at #{seq}", as_json)
