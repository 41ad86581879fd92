"""`runcard start`."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import click

from runcard import projections
from runcard.ledger.base.phrases import listed

from .. import options
from ..context import Context
from ..output import answer, tell

if TYPE_CHECKING:
    from runcard.ledger.run import Run


@options.command("start")
@click.argument("title", required=False)
@click.option("--contract", metavar="FILE", help="The task contract. Default: runcard.toml.")
@click.option("--strict", is_flag=True, help="Refuse unless checks cover each `case`: ordinary, edge and missing.")
@options.named_run("Begin the attempt that follows this closed run.", ("--after",))
@click.option("--key", metavar="KEY", help="Your own name for the run. Starting it again resumes it.")
@click.option("--subject", metavar="ID", help="Whom the run is about, so that it can be erased for them.")
@click.option("--agent", metavar="NAME", help="The worker's name.")
@click.option("--model", metavar="NAME", help="The worker's model.")
@click.option("--task", metavar="ID", help="The task's id, which pairs runs in reports.")
@click.option("--no-workspace", is_flag=True, help="Watch no files, for an agent whose work is elsewhere.")
@options.labels
@options.decision
def start(context: Context, /, contract: str | None, no_workspace: bool, as_json: bool, **given: Any) -> None:
    """Begin a run, and print its id.

    Example: runcard start --contract task.toml
    """
    from runcard.ledger.runs.starting import require_no_restart

    is_deliberate = no_workspace or given["by"] or given["after"] or given["key"]
    if not is_deliberate:
        require_no_restart(context.log, context.workspace, contract)
    workspace = None if no_workspace else "."
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", UserWarning)
        run = context.ledger.run(contract, workspace=workspace, **given)
    for warning in raised:
        tell(str(warning.message))
    card = projections.state_card(run)
    answer(as_json, card, run.id)
    _advise_on_contract(run, contract)
    tell(f"Next: {card.next_action}")


def _advise_on_contract(run: Run, contract_file: str | None) -> None:
    from runcard.ledger.core.contract.parse import read_contract
    from runcard.ledger.core.rules.lifecycle import lacking_cases
    from runcard.ledger.run import journal_of

    in_force = journal_of(run).state().contract
    lacking = lacking_cases(in_force)
    if lacking:
        tell(f"The contract has no {listed(lacking, joiner='or')} case with an expected result.")
    if not contract_file:
        return
    still_watched = sorted(set(read_contract(contract_file).ignore) - set(in_force.ignore))
    if still_watched:
        tell(f"The project's checks still watch {listed(still_watched)}. Only runcard.toml can ignore files for them.")
