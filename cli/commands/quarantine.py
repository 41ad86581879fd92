"""`runcard quarantine`."""

from typing import Any

import click

from .. import options
from ..context import Context
from ..standing import answer_with_next_action


@options.command("quarantine")
@options.run_argument
@click.option("--release", is_flag=True, help="As the owner, lift this run's quarantine, so those files can pass.")
@options.decision
def quarantine(context: Context, /, run_name: str | None, release: bool, as_json: bool, **given: Any) -> None:
    """Mark the current files as a failed attempt, which can get no PASS.

    Example: runcard quarantine --reason "It drops the tax line"
    """
    run = context.run(run_name)
    if release:
        run.release(**given)
        answer_with_next_action(run, "Released.", as_json)
    else:
        run.quarantine(**given)
        answer_with_next_action(run, "These files are in quarantine, and get no PASS.", as_json)
