"""`runcard checkpoint`."""

import click

from .. import options
from ..context import Context
from ..output import emit_json


@options.command("checkpoint")
@click.option("--sign", metavar="KEY", help="Sign it with this SSH key.")
@options.as_json
def checkpoint(context: Context, sign: str | None, as_json: bool) -> None:
    """Print a fingerprint of the ledger, to keep elsewhere for `verify --against`.

    Example: runcard checkpoint --sign ~/.ssh/id_ed25519
    """
    from runcard.ledger.custody.checkpoints import take

    taken = take(context.existing_log, sign)
    if as_json:
        emit_json(taken)
    else:
        click.echo(str(taken))
