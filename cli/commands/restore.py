"""`runcard restore`."""

import shlex

import click

from runcard.ledger.base.phrases import listed
from runcard.ledger.core.events import USER

from .. import options
from ..context import Context
from ..output import answer


@options.command("restore")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path())
@options.time("--at", "The event's number, or the time, as of which to put them back.", metavar="SEQ|TIME")
@options.as_json
def restore(context: Context, paths: tuple[str, ...], at: str | None, as_json: bool) -> None:
    """Put files or folders back as they were.

    It first records what it overwrites, and refuses if the ledger cannot keep that whole.

    Example: runcard restore cache/timer.py --at 211
    """
    from runcard.ledger.workspace import restoring
    from runcard.projections.moment import seq_at

    if at is None:
        raise click.UsageError(f"Say when, with --at SEQ. `runcard log --path {paths[0]}` shows its changes.")
    log = context.existing_log
    within = [context.path_within(path) for path in paths]
    done = restoring.restore(log, context.workspace, within, seq_at(log, at), USER)
    said = []
    if done.written:
        said.append(f"Restored {listed(done.written, 8)} as of #{done.as_of}.")
    if done.removed:
        said.append(f"Removed {listed(done.removed, 8)}, which came after #{done.as_of}.")
    if said:
        said.append(f"To undo it: runcard restore {shlex.join(paths)} --at {done.undo_at}")
    else:
        said.append(f"Nothing differs from #{done.as_of}.")
    answer(as_json, done, *said)
