"""`verify` and `checkpoint`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from runcard.projections.render.document import toned

from .. import options
from ..context import Context
from ..output import NO, YES, emit_json, line, tell
from .push import TakesUrl


@click.command("checkpoint")
@click.option("--sign", metavar="KEY", help="Sign it with this SSH key.")
@options.as_json
@click.pass_obj
def checkpoint(context: Context, sign: str | None, as_json: bool) -> None:
    """Print a fingerprint of the ledger, to keep elsewhere for `verify --against`.

    Example: runcard checkpoint --sign ~/.ssh/id_ed25519
    """
    from runcard.ledger.custody.checkpoints import take

    made = take(context.existing_log, sign)
    emit_json(made) if as_json else click.echo(str(made))


@click.command("verify", cls=TakesUrl)
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--against", metavar="FILE|URL", help="Compare the ledger with a checkpoint, or with what it pushed to PostgreSQL."
)
@click.option("--signer", metavar="FILE", help="Require a signature by one of these SSH public keys.")
@click.option("--commit", metavar="REV", help="The commit that a receipt must fit. Default: HEAD.")
@options.as_json
@click.pass_obj
def verify(
    context: Context, file: Path | None, against: str | None, signer: str | None, commit: str | None, as_json: bool
) -> None:
    """Check that the ledger, or a FILE from `export`, has not been altered.

    It covers the events, their text, the stored files and the derived tables. Only a checkpoint can show that the end
    was cut off, or that everything was rewritten.

    Example: runcard verify --against checkpoint.txt
    """
    from runcard.ledger.custody.checkpoints import trusted_keys
    from runcard.projections import verification

    if against == "":  # An unset variable must not turn the comparison off.
        raise click.UsageError("--against is empty. Give a checkpoint's file, or a database's URL.")
    keys, kind = trusted_keys(signer), verification.kind_of(file) if file else "ledger"
    if (commit and kind != "receipt") or (against and kind == "receipt"):
        raise click.UsageError("--commit goes with a receipt, and --against with a ledger or a bundle.")
    if file and kind == "receipt":
        found = verification.of_receipt(file, context.workspace, commit or "HEAD", keys)
    elif file and kind == "bundle":
        found = verification.of_bundle(file, against, keys)
    elif keys and not against:
        raise click.UsageError("A ledger is not signed, but its checkpoint can be. Give that with --against.")
    else:
        context.ledger_path = str(file) if file else context.ledger_path
        found = verification.of_ledger(context.existing_log, against, keys)
    if as_json:
        emit_json(found.to_dict())
    elif found.problem:
        where = "" if found.first_bad_seq is None else f"Event #{found.first_bad_seq} cannot be trusted: "
        line(toned("fail"), f"{where}{found.problem}.")
    else:
        line(toned("ok"), found.lines[0])
        for each in found.lines[1:]:
            line(each)
    if found.signer and not keys:
        tell(f"It is signed by {found.signer}. To require a key that you trust, give --signer.")
    sys.exit(NO if found.problem else YES)
