"""`replay` and `checkout`."""

import os
from pathlib import Path

import click

from runcard.ledger.base.phrases import count, listed
from runcard.ledger.runs.lookup import all_runs
from runcard.projections.render.document import Toned, View, one_line, quiet, text_of

from .. import completion, options
from ..context import Context
from ..output import answer, emit, emit_json_list, line, progress, tell, width


@options.command("replay")
@options.run_argument
@click.option("--cards", is_flag=True, help="Print the whole state card at each event, not only what changed.")
@click.option("--recheck", is_flag=True, help="Run the last verdict's checks again, on a copy of the files it judged.")
@click.option("--contract", metavar="FILE", help="Show what this contract's gates and budgets would have stopped.")
@click.option("--all", "every", is_flag=True, help="With --contract: every run, which is the default without a RUN.")
@options.at
@options.forms("json")
def replay(
    context: Context,
    run_name: str | None,
    cards: bool,
    recheck: bool,
    contract: str | None,
    every: bool,
    at: str | None,
    form: str | None,
) -> None:
    """Walk through a run again, or try other rules on it.

    It never calls a tool. Only --recheck executes anything: the checks' commands, as the ledger has them.

    Example: runcard replay --contract stricter.toml
    """
    if cards + recheck + (contract is not None) > 1:
        raise click.UsageError("Give only one of --cards, --recheck and --contract.")
    if every and (run_name or contract is None):
        raise click.UsageError("--all goes with --contract FILE, in place of a RUN.")
    if contract is not None:
        emit(_under_contract(context, contract, run_name, at), form)
    elif recheck:
        from runcard.projections.replay.recheck import recheck as run_again

        emit(run_again(context.journal(run_name, at), at, lambda check: tell(f"Running {check}")), form)
    else:
        _walk(context, run_name, at, cards, form)


def _under_contract(context: Context, path: str, run_name: str | None, at: str | None) -> View:
    from runcard.ledger.core.contract.parse import read_contract
    from runcard.projections.moment import seq_at
    from runcard.projections.replay.gating import replay_contract

    contract, log = read_contract(path), context.existing_log
    until = seq_at(log, at) if at else log.head()
    runs = [context.run_id(run_name)] if run_name else all_runs(log, until)
    return replay_contract(log, progress(runs, "Replaying", len(runs)), contract, until)


def _walk(context: Context, run_name: str | None, at: str | None, whole_cards: bool, form: str | None) -> None:
    from runcard.projections.replay.frames import card_changes, frames

    walk, digits = frames(context.journal(run_name, at), at), len(str(context.log.head()))
    if form == "json":
        emit_json_list(walk)
        return
    before, room = None, max((width() or 999) - digits - 22, 10)
    for frame in walk:
        line(quiet(f"#{frame.seq:<{digits}}"), f"{frame.kind:17}", one_line(frame.summary, room))
        if whole_cards:
            emit(frame.card, None)
            line("")
            continue
        for name, cell in card_changes(before, frame.card):
            text = Toned(one_line(text_of(cell), room), cell.tone if isinstance(cell, Toned) else "plain")
            line(" " * (digits + 1), quiet(f"{'> ' + name:>17}"), text)
        before = frame.card
    tell("This is history, and today's files were not scanned. `runcard status` shows the present.")


@options.command("checkout")
@click.argument("run_name", metavar="RUN", shell_complete=completion.runs)
@click.argument("folder", metavar="DIR")
@click.option("--at", metavar="SEQ|TIME", help="As of this event or time. Default: as the run left them.")
@options.as_json
def checkout(context: Context, run_name: str, folder: str, at: str | None, as_json: bool) -> None:
    """Write a run's files as they were, into a new folder.

    Example: runcard checkout 9f2c ../then --at 12
    """
    from runcard.ledger.run import journal_of
    from runcard.projections.exports.checkout import checkout as write_out

    journal = journal_of(context.read(run_name) if run_name else context.run(None))
    done = write_out(journal, folder, at)
    inexact = (f"{listed(paths, 20)}: {why}." for paths, why in done.inexact())
    answer(as_json, done, f"Wrote {count(len(done.written), 'file')} to {folder}, as of #{done.as_of}.", *inexact)
    if journal.workspace and Path(os.path.realpath(folder)).is_relative_to(journal.workspace.root):
        tell(f"{folder} is inside the workspace, so unless it is ignored, its files invalidate verdicts there.")
