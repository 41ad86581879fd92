"""`erase`."""

from __future__ import annotations

import sys
from glob import escape, glob

import click

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import count, listed
from runcard.ledger.core.events import WORKER, Actor

from .. import completion, options
from ..context import Context
from ..output import NO, emit_json, line, tell


@click.command("erase")
@click.option("--text", metavar="TEXT", help="Whatever holds this text. With `-`, it is read from stdin.")
@click.option(
    "--run",
    "run_name",
    metavar="RUN",
    help="All of one run's text, and the files that it wrote.",
    shell_complete=completion.runs,
)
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
    from runcard.ledger.base.times import to_us
    from runcard.ledger.custody import checkpoints, erasure

    if sum(each is not None for each in (text, run_name, subject, older_than)) != 1:
        raise click.UsageError("Give one of --text, --run, --subject and --older-than.")
    log = context.existing_log
    checkpoints.require_ledger(log)
    if text is not None:
        text = sys.stdin.read().rstrip("\r\n") if text == "-" else text
        plan = erasure.plan_for_text(log, text)
    elif older_than is not None:
        plan = erasure.plan_for_age(log, to_us(older_than, log.clock()))
    else:
        runs = erasure.runs_about(log, subject) if subject else [context.run_id(run_name or "")]
        plan = erasure.plan_for_runs(log, runs)
    what = f"the text of {count(len(plan.texts), 'event')} and {count(len(plan.contents), 'stored file')}"
    seq = None
    if not dry_run:
        if not yes and not _agrees(f"Erase {what}? This cannot be undone."):
            raise BadInput("Nothing was erased. To erase without being asked, give --yes.")
        actor = Actor(by, "checker") if by else WORKER
        seq = erasure.erase(log, context.workspace, plan, actor, text=text, reason=reason)
    if as_json:
        found = {"events": plan.texts, "contents": plan.contents, "runs": plan.runs, "permanent": plan.permanent}
        emit_json({"seq": seq, **found})
    elif dry_run:
        line(f"Would erase {what}.")
    else:
        line(f"Erased {what}, at #{seq}. Backups and bundles keep their own copies.")
    path, replica = log.database.path, log.database.replica
    if copies := [*glob(escape(path) + ".aside-*"), *(replica.leftovers(log.ledger_id()) if replica else ())]:
        tell(f"Erasure does not reach these old copies of the ledger. Delete them: {', '.join(copies)}")
    if plan.permanent:
        events = listed(f"#{each}" for each in plan.permanent)
        files = f"the ledger and its replica, {replica.path}" if replica else "the ledger"
        tell(f"It is also in the permanent part of {events}. To be rid of that, delete {files}.")
        sys.exit(0 if dry_run else NO)


def _agrees(question: str) -> bool:
    click.echo(f"{question} [y/N] ", err=True, nl=False)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
