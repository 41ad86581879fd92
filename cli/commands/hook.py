"""`runcard hook`."""

import os
import sys

import click

from .. import options
from ..context import Context
from ..hook_options import CLIENT_NAMES, record_only_option, with_example_client
from ..output import NO, tell


@options.command("hook")
@click.argument("client", type=CLIENT_NAMES)
@record_only_option
@click.option("--projects", type=click.Choice(["all", "opted-in"]), hidden=True)  # Set in the user's settings.
@with_example_client
def hook(context: Context, client: str, record_only: bool, projects: str | None) -> None:
    """Handle one hook payload from stdin. Clients call this; people need not.

    Example: runcard hook {client} < payload.json
    """
    if client == "git":
        _guard_push(context)
        return
    from ..hooks.entry import handle
    from ..hooks.receiving import read_payload

    handle(client, read_payload(sys.stdin.buffer), context.ledger_path, guard=not record_only, projects=projects)


def _guard_push(context: Context) -> None:
    from ..hooks import prepush

    updates = os.fsdecode(sys.stdin.buffer.read())
    refusals = list(prepush.refusals(context.log, context.workspace, updates))
    for refusal in refusals:
        tell(refusal)
    if refusals:
        sys.exit(NO)
