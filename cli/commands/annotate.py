"""`runcard annotate`."""

from typing import Any

import click

from runcard.ledger.base.phrases import SHORT_ID, count

from .. import options
from ..context import Context
from ..handover import handover_options
from ..output import answer
from ..standing import answer_with_next_action


@options.command("annotate")
@click.argument("note", required=False)
@click.option("--evidence", metavar="TEXT", help="Something that is now known.")
@click.option("--question", metavar="TEXT", help="Open this question, or with --answer, some words of an open one.")
@click.option("--answer", metavar="TEXT", help="Close a question.")
@click.option("--next", "next_action", metavar="TEXT", help="What to do next, until the next verdict.")
@click.option("--revised", metavar="TEXT", help="What this round revised.")
@click.option("--why", metavar="TEXT", help="With --revised: the reason.")
@handover_options
@options.labels
@options.run
@options.where
@options.by
@options.as_json
def annotate(context: Context, /, run_name: str | None, where: str | None, as_json: bool, **given: Any) -> None:
    """Add a note, a label or a part of the handover, or bring the state card up to date.

    A label replaces the run's earlier one of that KEY, and `--label KEY=` takes it off.

    Example: runcard annotate --label cause=timeout --where "stop_reason = 'max_steps'"
    """
    if where is None:
        run = context.run(run_name, reading=True)
        run.annotate(**given)
        answer_with_next_action(run, f"Noted on run {run.id[:SHORT_ID]}.", as_json)
        return
    if run_name is not None:
        raise click.UsageError("Give --run or --where, not both.")
    runs = context.runs_where(where)
    with context.log.database:  # One transaction, so that every run is annotated or none is.
        for name in runs:
            context.run(name).annotate(**given)
    answer(as_json, {"runs": runs}, f"Noted on {count(len(runs), 'run')}.")
