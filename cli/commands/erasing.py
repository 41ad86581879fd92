"""`erase`."""

from __future__ import annotations

import sys
from functools import partial
from typing import TYPE_CHECKING

import click

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, count, listed

from .. import options
from ..context import Context
from ..output import NO, emit_json, line, tell

if TYPE_CHECKING:
    from runcard.ledger.custody.erasure import Erased, ErasedFromLedger


@click.command("erase")
@click.option("--text", metavar="TEXT", help="Whatever holds this text. With `-`, it is read from stdin.")
@options.named_run("All of one run's text, and the files that it wrote.")
@click.option("--subject", metavar="ID", help="The same, for every run about this subject.")
@click.option("--older-than", metavar="TIME", help="Text from before this time or this long ago, such as 90d.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and erase nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--as", "by", metavar="NAME", help="Who erases, for the record.")
@options.reason
@options.as_json
@click.pass_obj
def erase(
    context: Context, text: str | None, run_name: str | None, subject: str | None, older_than: str | None,
    dry_run: bool, yes: bool, by: str | None, reason: str | None, as_json: bool,
) -> None:  # fmt: skip
    """Erase free text and stored files for good. The ledger still verifies.

    Exits 1 if the text is also where it cannot be erased: in a path, a name or a contract.

    Example: runcard erase --subject customer-81 --dry-run
    """
    if sum(each is not None for each in (text, run_name, subject, older_than)) != 1:
        raise click.UsageError("Give one of --text, --run, --subject and --older-than.")
    replica = context.existing_log.database.replica
    text = sys.stdin.read().rstrip("\r\n") if text == "-" else text
    erasing = partial(context.ledger.erase, text=text, run=run_name, subject=subject, older_than=older_than)
    if not (dry_run or yes or _agrees(f"Erase {_amount(erasing(dry_run=True))}? This cannot be undone.")):
        raise BadInput("Nothing was erased. To erase without being asked, give --yes.")
    done = erasing(dry_run=dry_run, by=by, reason=reason)
    if as_json:
        emit_json(done)
    elif dry_run:
        line(f"Would erase {_amount(done)}.")
    else:
        line(f"Erased {_amount(done)}, at #{done.seq}. Backups and bundles keep their own copies.")
    if done.unreached:
        tell(f"Erasure does not reach these old or unreadable copies. Delete them: {', '.join(done.unreached)}")
    ledgers = (done, *done.others)
    if runs := [run[:SHORT_ID] for each in ledgers for run in each.undetermined]:
        tell(f"An earlier erasure took any subject that {listed(runs)} had. To erase such a run, give it to --run.")
    ours = f"the ledger and its replica, {replica.path}" if replica else "the ledger"
    for each in filter(lambda each: each.permanent, ledgers):
        events, files = (
            listed(f"#{seq}" for seq in each.permanent),
            ours if each is done else f"{each.ledger} and any replica",
        )
        tell(f"It is also in the permanent part of {events}. To be rid of that, delete {files}.")
    if not dry_run and any(each.permanent for each in ledgers):
        sys.exit(NO)


def _amount(done: Erased) -> str:
    def of(each: ErasedFromLedger) -> str:
        return f"the text of {count(len(each.events), 'event')} and {count(len(each.contents), 'stored file')}"

    others = "".join(f", and {of(each)} in {each.ledger}" for each in done.others if each.events or each.contents)
    return of(done) + others


def _agrees(question: str) -> bool:
    click.echo(f"{question} [y/N] ", err=True, nl=False)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
