"""`init` and `start`."""

import warnings
from pathlib import Path
from typing import Any

import click

from runcard import projections
from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.files import rewrite
from runcard.ledger.base.phrases import listed

from .. import options
from ..context import Context
from ..output import answer, line, tell


@options.command("init")
@click.option("--task", is_flag=True, help="Draft a contract for one task, in task.toml if runcard.toml exists.")
@click.option("--goal", metavar="TEXT", help="The task's goal. Implies --task.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def init(context: Context, task: bool, goal: str | None, force: bool) -> None:
    """Draft runcard.toml from the checks that this project has.

    Example: runcard init
    """
    from runcard.ledger.workspace import draft

    root, file = Path(context.workspace.root), Path(context.workspace.project_file)
    task = task or goal is not None
    beside = task and file.exists()
    checks = [] if beside else draft.find_checks(root)
    target = root / "task.toml" if beside else file
    if target.exists() and not force:
        raise BadInput(f"{target} already exists. Edit it, or replace it with --force.")
    rewrite(target, draft.task_text(goal, checks) if task else draft.project_text(checks))
    line(f"Wrote {target}")
    for check in checks:
        line(f"  {check.id}", check.run)
    if task:
        tell(f"Fill it in, then run `runcard start{' --contract task.toml' if beside else ''}`.")
    else:
        tell("Read it over, then run `runcard check`." if checks else "No test suite was found. Name one in that file.")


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
    from runcard.ledger.core.contract.parse import read_contract
    from runcard.ledger.core.rules.lifecycle import lacking_cases
    from runcard.ledger.run import journal_of
    from runcard.ledger.runs.starting import require_no_restart

    if not (no_workspace or given["by"] or given["after"] or given["key"]):
        require_no_restart(context.log, context.workspace, contract)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as raised:
        run = context.ledger.run(contract, workspace=None if no_workspace else ".", **given)
    for each in raised or ():
        tell(str(each.message))
    card = projections.state_card(run)
    answer(as_json, card, run.id)
    if lacking := lacking_cases(journal_of(run).state().contract):
        tell(f"The contract has no {listed(lacking, joiner='or')} case with an expected result.")
    if contract and (unused := set(read_contract(contract).ignore) - set(journal_of(run).state().contract.ignore)):
        tell(f"The project's checks still watch {listed(sorted(unused))}. Only runcard.toml can ignore files for them.")
    tell(f"Next: {card.next_action}")
