"""`runcard replay`."""

import click

from runcard.ledger.runs.lookup import all_runs
from runcard.projections.render.document import Cell, Toned, View, one_line, quiet, text_of

from .. import options
from ..context import Context
from ..output import UNLIMITED_WIDTH, emit, emit_json_list, line, progress, tell, width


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
    modes = [cards, recheck, contract is not None]
    if modes.count(True) > 1:
        raise click.UsageError("Give only one of --cards, --recheck and --contract.")
    if every and (run_name or contract is None):
        raise click.UsageError("--all goes with --contract FILE, in place of a RUN.")
    if contract is not None:
        emit(_under_contract(context, contract, run_name, at), form)
    elif recheck:
        emit(_rechecked(context, run_name, at), form)
    else:
        _walk(context, run_name, at, cards, form)


def _under_contract(context: Context, path: str, run_name: str | None, at: str | None) -> View:
    from runcard.ledger.core.contract.parse import read_contract
    from runcard.projections.moment import seq_at
    from runcard.projections.replay.gating import replay_contract

    contract = read_contract(path)
    log = context.existing_log
    until = seq_at(log, at) if at else log.head()
    runs = _named_or_all_runs(context, run_name, until)
    return replay_contract(log, progress(runs, "Replaying", len(runs)), contract, until)


def _named_or_all_runs(context: Context, run_name: str | None, until: int) -> list[str]:
    if run_name:
        return [context.run_id(run_name)]
    return all_runs(context.log, until)


def _rechecked(context: Context, run_name: str | None, at: str | None) -> View:
    from runcard.projections.replay.recheck import recheck

    journal = context.journal(run_name, at)
    return recheck(journal, at, lambda check: tell(f"Running {check}"))


def _walk(context: Context, run_name: str | None, at: str | None, whole_cards: bool, form: str | None) -> None:
    from runcard.projections.replay.frames import card_changes, frames

    walk = frames(context.journal(run_name, at), at)
    if form == "json":
        emit_json_list(walk)
        return
    digits = len(str(context.log.head()))
    columns = width() or UNLIMITED_WIDTH
    room = max(columns - digits - 22, 10)
    previous_card = None
    for frame in walk:
        line(quiet(f"#{frame.seq:<{digits}}"), f"{frame.kind:17}", one_line(frame.summary, room))
        if whole_cards:
            emit(frame.card, None)
            line("")
            continue
        for name, cell in card_changes(previous_card, frame.card):
            line(" " * (digits + 1), quiet(f"> {name}".rjust(17)), _shortened(cell, room))
        previous_card = frame.card
    tell("This is history, and today's files were not scanned. `runcard status` shows the present.")


def _shortened(cell: Cell, room: int) -> Toned:
    text = one_line(text_of(cell), room)
    if isinstance(cell, Toned):
        return Toned(text, cell.tone)
    return Toned(text, "plain")
