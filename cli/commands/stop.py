"""`runcard stop`."""

from typing import Any

import click

from runcard.ledger.base.phrases import SHORT_ID, count

from .. import options
from ..context import Context
from ..output import answer

_MOST_NAMED = 10


@options.command("stop")
@options.run_argument
@click.option("--all", "everything", is_flag=True, help="Stop every open run in the ledger.")
@options.decision
def stop(context: Context, /, run_name: str | None, everything: bool, as_json: bool, **given: Any) -> None:
    """The kill switch: close a run as blocked, and deny its later calls.

    Example: runcard stop --all --reason "It is refunding twice"
    """
    if everything and run_name:
        raise click.UsageError("Give a run or --all, not both.")
    if everything:
        stopped = context.ledger.stop_all(**given)
    else:
        run = context.run(run_name, reading=True)
        was_open = run.stop(**given)
        stopped = [run.id] if was_open else []
    message = f"Stopped {count(len(stopped), 'open run')}"
    if 0 < len(stopped) <= _MOST_NAMED:
        message += ": " + ", ".join(run_id[:SHORT_ID] for run_id in stopped)
    answer(as_json, {"stopped": stopped}, f"{message}.")
