"""Looking after the ledger: `checkpoint`, `verify`, `rebuild`, `doctor` and `erase`."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, count, listed
from runcard.projections.render.document import Document, Section, Tone, Toned, toned

from .. import options
from ..context import Context
from ..output import NO, YES, answer, emit_json, projecting, show, tell

if TYPE_CHECKING:
    from runcard.ledger.custody.erasure import Erased, ErasedFromLedger


@options.command("checkpoint")
@click.option("--sign", metavar="KEY", help="Sign it with this SSH key.")
@options.as_json
def checkpoint(context: Context, sign: str | None, as_json: bool) -> None:
    """Print a fingerprint of the ledger, to keep elsewhere for `verify --against`.

    Example: runcard checkpoint --sign ~/.ssh/id_ed25519
    """
    from runcard.ledger.custody.checkpoints import take

    made = take(context.existing_log, sign)
    emit_json(made) if as_json else click.echo(str(made))


@options.command("verify", cls=options.TakesUrl)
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
    from runcard.ledger.custody.copying import ledger_or_bundle
    from runcard.projections import verification

    if against == "":  # An unset variable must not turn the comparison off.
        raise click.UsageError("--against is empty. Give a checkpoint's file, or a database's URL.")
    keys, kind = trusted_keys(signer), (ledger_or_bundle(file) or "receipt") if file else "ledger"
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
    if found.problem:
        where = "" if found.first_bad_seq is None else f"Event #{found.first_bad_seq} cannot be trusted: "
        answer(as_json, found.to_dict(), (toned("fail"), f"{where}{found.problem}."))
    else:
        answer(as_json, found.to_dict(), (toned("ok"), found.lines[0]), *found.lines[1:])
    if found.signer and not keys:
        tell(f"It is signed by {found.signer}. To require a key that you trust, give --signer.")
    sys.exit(NO if found.problem else YES)


@options.command("rebuild")
@options.as_json
def rebuild(context: Context, as_json: bool) -> None:
    """Rebuild the tables behind `query` and `report` from the events.

    Example: runcard rebuild
    """
    from runcard.projections.tables import catch_up

    log = context.existing_log
    runs, events = catch_up.rebuild(log, projecting), log.head()
    answer(as_json, {"runs": runs, "events": events}, f"Rebuilt {count(runs, 'run')} from {count(events, 'event')}.")


@options.command("doctor")
@options.as_json
def doctor(context: Context, as_json: bool) -> None:
    """Look for problems with the ledger, the hooks and the version of SQLite.

    Example: runcard doctor
    """
    from ..hooks.health import examine

    findings = examine(context.log, context.workspace)
    tones: dict[str, Tone] = {"ok": "good", "off": "quiet", "unknown": "warn", "problem": "bad"}
    if as_json:
        emit_json({"ok": all(each.status != "problem" for each in findings), "findings": findings})
    else:
        rows = [(each.subject, Toned(each.status, tones[each.status]), each.detail) for each in findings]
        show(Document("", None, [Section(None, rows)]))


@options.command("erase")
@click.option("--text", metavar="TEXT", help="Erase every text and file that contains this. `-` reads it from stdin.")
@options.named_run("Erase one run's text, and the stored copies of the files that it wrote.")
@click.option("--subject", metavar="ID", help="Do that for every run that was started with this --subject.")
@click.option("--older-than", metavar="TIME", help="Erase text from before this time or this long ago, such as 90d.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and erase nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--as", "by", metavar="NAME", help="Who erases, for the record.")
@options.reason
@options.as_json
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
    erased = f"Erased {_amount(done)}, at #{done.seq}. Backups and bundles keep their own copies."
    answer(as_json, done, f"Would erase {_amount(done)}." if dry_run else erased)
    if done.unreached:
        tell(f"Erasure does not reach these old or unreadable copies. Delete them: {', '.join(done.unreached)}")
    ledgers = (done, *done.others)
    if runs := [run[:SHORT_ID] for each in ledgers for run in each.undetermined]:
        tell(f"An earlier erasure took any subject that {listed(runs)} had. To erase such a run, give it to --run.")
    ours = f"the ledger and its replica, {replica.path}" if replica else "the ledger"
    for each in filter(lambda each: each.permanent, ledgers):
        events = listed(f"#{seq}" for seq in each.permanent)
        files = ours if each is done else f"{each.ledger} and any replica"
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
