"""`supervise`."""

from __future__ import annotations

import os
import sys

import click

from .. import options
from ..context import Context
from ..output import emit_json, line, pass_through, tell
from .check import exit_code_of


@click.command("supervise", cls=options.WithCommand)
@click.option("--contract", metavar="FILE", help="Start a run on this contract. Default: the current run.")
@options.run
@options.timeout("End each of the worker's turns after this long.")
@options.as_json
@click.pass_obj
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
    from runcard.ledger.checks.outcome import Checked
    from runcard.ledger.run import Run, journal_of
    from runcard.ledger.runs.current import run_for_checks
    from runcard.projections.api import state_card

    worker = normal_form(command or [], "supervise")
    if contract and run_name:
        raise click.UsageError("Give --contract or --run, not both.")
    if contract or run_name:
        run = context.ledger.run(contract) if contract else context.run(run_name)
    else:
        run = Run(run_for_checks(context.log, context.workspace, None))

    def report(checked: Checked) -> None:
        for result in checked.results:
            tell(f"{result.result}  {result.label}  ({result.actual})")

    checked = Supervisor(
        journal=journal_of(run), worker=worker, card=lambda: str(state_card(run)), cwd=os.getcwd(),
        timeout_s=timeout_s, output=pass_through, on_checked=report,
    ).run()  # fmt: skip
    card = state_card(run)
    judged = card.verdict if card.verdict and card.verdict.standing == "valid" else None
    if as_json:
        emit_json(card)
    else:
        name = f"verdict {judged.value.upper()} at #{judged.seq}" if judged else "no verdict"
        line(name, (judged and judged.reason) or "")
        line(f"Next: {card.next_action}")
    sys.exit(exit_code_of(checked, card))
