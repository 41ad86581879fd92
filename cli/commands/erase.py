"""`runcard erase`."""

from __future__ import annotations

import sys
from functools import partial
from typing import TYPE_CHECKING

import click

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, count, listed

from .. import options
from ..context import Context
from ..output import NO, answer, tell

if TYPE_CHECKING:
    from runcard.ledger.custody.erasure import Erased, ErasedFromLedger


@options.command("erase")
@click.option("--text", metavar="TEXT", help="Erase every text and file that contains this. `-` reads it from stdin.")
@options.named_run("Erase one run's text, and the stored copies of the files that it wrote.")
@click.option("--subject", metavar="ID", help="Do that for every run that was started with this --subject.")
@options.time("--older-than", "Erase text from before this time or this long ago, such as 90d.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and erase nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--as", "by", metavar="NAME", help="Who erases, for the record.")
@options.reason
@options.as_json
def erase(
    context: Context,
    text: str | None,
    run_name: str | None,
    subject: str | None,
    older_than: str | None,
    dry_run: bool,
    yes: bool,
    by: str | None,
    reason: str | None,
    as_json: bool,
) -> None:
    """Erase free text and stored files for good. The ledger still verifies.

    Exits 1 if a copy is out of reach, or the text is also in a path, a name or a contract, which are permanent.

    Example: runcard erase --subject customer-81 --dry-run
    """
    choices = [choice for choice in (text, run_name, subject, older_than) if choice is not None]
    if len(choices) != 1:
        raise click.UsageError("Give one of --text, --run, --subject and --older-than.")
    our_files = _ledger_and_replica(context)
    if text == "-":
        text = sys.stdin.read().rstrip("\r\n")
    erase_chosen = partial(context.ledger.erase, text=text, run=run_name, subject=subject, older_than=older_than)
    if not dry_run and not yes:
        _confirm(erase_chosen(dry_run=True))
    done = erase_chosen(dry_run=dry_run, by=by, reason=reason)
    if dry_run:
        answer(as_json, done, f"Would erase {_amount(done)}.")
    else:
        answer(as_json, done, f"Erased {_amount(done)}, at #{done.seq}. Backups and bundles keep their own copies.")
    _tell_what_remains(done, our_files)
    is_text_left = done.unreached or any(ledger.permanent for ledger in (done, *done.others))
    if is_text_left and not dry_run:
        sys.exit(NO)


def _ledger_and_replica(context: Context) -> str:
    replica = context.existing_log.database.replica
    if replica:
        return f"the ledger and its replica, {replica.path}"
    return "the ledger"


def _confirm(planned: Erased) -> None:
    click.echo(f"Erase {_amount(planned)}? This cannot be undone. [y/N] ", err=True, nl=False)
    reply = sys.stdin.readline().strip().lower()
    if reply not in ("y", "yes"):
        raise BadInput("Nothing was erased. To erase without being asked, give --yes.")


def _tell_what_remains(done: Erased, our_files: str) -> None:
    if done.withdrawn:
        tell(
            f"Deleted {listed(done.withdrawn)}. `runcard push REMOTE` sends that evidence again, without what was"
            " erased."
        )
    if done.unreached:
        tell(f"It could not reach {', '.join(done.unreached)}. Delete that, or mend it and erase again.")
    runs: list[str] = []
    for ledger in (done, *done.others):
        runs.extend(run[:SHORT_ID] for run in ledger.undetermined)
    if runs:
        tell(f"An earlier erasure took any subject that {listed(runs)} had. To erase such a run, give it to --run.")
    _tell_permanent(done, our_files)
    for other in done.others:
        _tell_permanent(other, f"{other.ledger} and any replica")


def _tell_permanent(erased: ErasedFromLedger, files: str) -> None:
    if erased.permanent:
        events = listed(f"#{seq}" for seq in erased.permanent)
        tell(f"It is also in the permanent part of {events}. To be rid of that, delete {files}.")


def _amount(done: Erased) -> str:
    amount = _amount_in_one_ledger(done)
    for other in done.others:
        if other.events or other.contents:
            amount += f", and {_amount_in_one_ledger(other)} in {other.ledger}"
    return amount


def _amount_in_one_ledger(erased: ErasedFromLedger) -> str:
    return f"the text of {count(len(erased.events), 'event')} and {count(len(erased.contents), 'stored file')}"
