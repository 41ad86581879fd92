"""`runcard verify`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runcard.projections.render.document import Cell, toned

from .. import fleet, options
from ..context import Context
from ..output import NO, answer, tell

if TYPE_CHECKING:
    from runcard.projections.verification import VerifyResult


@options.command("verify", cls=fleet.TakesUrl)
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--against", metavar="FILE|URL", help="Compare with a checkpoint, or with what was pushed to PostgreSQL.")
@click.option("--signer", metavar="FILE", help="Require a signature by one of these SSH public keys.")
@click.option("--commit", metavar="REV", help="The commit that a receipt must fit. Default: HEAD.")
@options.as_json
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
    keys = trusted_keys(signer)
    kind = _kind_of(file)
    is_receipt = kind == "receipt"
    if (commit and not is_receipt) or (against and is_receipt):
        raise click.UsageError("--commit goes with a receipt, and --against with a ledger or a bundle.")
    if file and is_receipt:
        found = verification.of_receipt(file, context.workspace, commit or "HEAD", keys)
    elif file and kind == "bundle":
        found = verification.of_bundle(file, against, keys)
    else:
        if keys and not against:
            raise click.UsageError("A ledger is not signed, but its checkpoint can be. Give that with --against.")
        if file:
            context.ledger_path = str(file)
        found = verification.of_ledger(context.existing_log, against, keys)
    answer(as_json, found.to_dict(), *_lines(found))
    if found.signer and not keys:
        tell(f"It is signed by {found.signer}. To require a key that you trust, give --signer.")
    if found.problem:
        sys.exit(NO)


def _kind_of(file: Path | None) -> str:
    from runcard.ledger.custody.copying import ledger_or_bundle

    if file is None:
        return "ledger"
    return ledger_or_bundle(file) or "receipt"


def _lines(found: VerifyResult) -> list[Cell]:
    if not found.problem:
        first, *others = found.lines
        return [(toned("ok"), first), *others]
    if found.first_bad_seq is None:
        return [(toned("fail"), f"{found.problem}.")]
    return [(toned("fail"), f"Event #{found.first_bad_seq} cannot be trusted: {found.problem}.")]
