"""`runcard checkout`."""

import os
from pathlib import Path

import click

from runcard.ledger.base.phrases import count, listed

from .. import completion, options
from ..context import Context
from ..output import answer, tell


@options.command("checkout")
@click.argument("run_name", metavar="RUN", shell_complete=completion.runs)
@click.argument("folder", metavar="DIR")
@options.time("--at", "As of this event or time. Default: as the run left them.", metavar="SEQ|TIME")
@options.as_json
def checkout(context: Context, run_name: str, folder: str, at: str | None, as_json: bool) -> None:
    """Write a run's files as they were, into a new folder.

    Example: runcard checkout 9f2c ../then --at 12
    """
    from runcard.ledger.run import journal_of
    from runcard.projections.exports.checkout import checkout as write_out

    run = context.read(run_name) if run_name else context.run(None)
    journal = journal_of(run)
    done = write_out(journal, folder, at)
    lines = [f"Wrote {count(len(done.written), 'file')} to {folder}, as of #{done.as_of}."]
    for paths, why in done.inexact():
        lines.append(f"{listed(paths, 20)}: {why}.")
    answer(as_json, done, *lines)
    target = Path(os.path.realpath(folder))
    if journal.workspace and target.is_relative_to(journal.workspace.root):
        tell(f"{folder} is inside the workspace, so unless it is ignored, its files invalidate verdicts there.")
