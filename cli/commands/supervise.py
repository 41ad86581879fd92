"""`runcard supervise`."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

import click

from runcard import projections

from .. import options
from ..context import Context
from ..output import answer, pass_through, tell
from ..standing import exit_code_of

if TYPE_CHECKING:
    from runcard.ledger.checks.outcome import Checked
    from runcard.ledger.run import Run
    from runcard.projections.cards.state import StateCard


@options.command("supervise", cls=options.WithCommand)
@click.option("--contract", metavar="FILE", help="Start a run on this contract. Default: the current run.")
@options.run
@options.timeout("End each of the worker's turns after this long.")
@options.as_json
def supervise(
    context: Context,
    command: list[str] | None,
    contract: str | None,
    run_name: str | None,
    timeout_s: float | None,
    as_json: bool,
) -> None:
    """Run a command-line agent until its work passes, or the rounds are spent.

    Each turn, the worker gets the output of `status`, and the worst failure, on stdin. After a PASS, the run stays
    open for its owner. Exits as `check` does.

    Example: runcard supervise --contract task.toml -- ./agent.sh
    """
    from runcard.ledger.agent.supervision import Supervisor
    from runcard.ledger.checks.adhoc import normal_form
    from runcard.ledger.run import journal_of

    worker = normal_form(command or [], "supervise")
    run = _run_to_supervise(context, contract, run_name)
    supervisor = Supervisor(
        journal=journal_of(run),
        worker=worker,
        card=lambda: str(projections.state_card(run)),
        cwd=os.getcwd(),
        timeout_s=timeout_s,
        output=pass_through,
        on_checked=_tell_results,
    )
    checked = supervisor.run()
    card = projections.state_card(run)
    answer(as_json, card, _verdict_and_reason(card), f"Next: {card.next_action}")
    sys.exit(exit_code_of(checked, card))


def _run_to_supervise(context: Context, contract: str | None, run_name: str | None) -> Run:
    from runcard.ledger.run import Run
    from runcard.ledger.runs.default_run import run_for_checks

    if contract and run_name:
        raise click.UsageError("Give --contract or --run, not both.")
    if contract:
        return context.ledger.run(contract)
    if run_name:
        return context.run(run_name)
    return Run(run_for_checks(context.log, context.workspace, None))


def _tell_results(checked: Checked) -> None:
    for result in checked.results:
        tell(f"{result.result}  {result.label}  ({result.actual})")


def _verdict_and_reason(card: StateCard) -> tuple[str, str]:
    verdict = card.verdict
    if not verdict or verdict.invalidated_by:
        return "no verdict", ""
    return f"verdict {verdict.value.upper()} at #{verdict.seq}", verdict.reason or ""
