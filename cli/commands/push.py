"""`runcard push`."""

import click

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import SHORT_ID, count, listed

from .. import fleet, options
from ..context import Context
from ..output import answer, showing, tell


@options.command("push", cls=fleet.TakesUrl)
@click.argument("url", metavar="REMOTE|URL")
@options.with_text
@click.option("--base", metavar="REV", help="For a git remote: what the branch will be merged into.")
@click.option("--set-up", is_flag=True, help="For PostgreSQL: only create or extend the tables, as their owner.")
@options.as_json
def push(context: Context, url: str, with_text: bool, base: str | None, set_up: bool, as_json: bool) -> None:
    """Send this branch's evidence to a git remote, or the ledger to PostgreSQL.

    It is safe to interrupt and to repeat. PostgreSQL refuses a history that was altered or cut, and it then exits 1.

    Example: runcard push origin
    """
    from runcard.ledger.store.postgres import is_url
    from runcard.ledger.workspace.remotes import names_of_remotes

    remotes = names_of_remotes(context.workspace.root)
    if url in remotes and not set_up:
        _send_evidence(context, url, base, with_text, as_json)
    elif is_url(url) or set_up:
        _push_ledger(context, url, with_text, set_up, as_json)
    else:  # It is not quoted, since it may be a mistyped URL with a password.
        known = f"This repository has {listed(remotes)}." if remotes else "Add one with `git remote add`."
        raise BadInput(f"That is not a PostgreSQL URL, nor the name of a git remote. {known}")


def _send_evidence(context: Context, remote: str, base: str | None, with_text: bool, as_json: bool) -> None:
    from runcard.projections.review.travel import send

    sent = send(context.repository, remote, base, with_text=with_text)
    what = f"{count(sent.commits, 'commit')} and {count(sent.sessions, 'session')}"
    text = "with" if with_text else "without"
    said = f"Sent the evidence on {what} to {remote}, {text} prompts and output."
    answer(as_json, sent, said, f"A reviewer sees it with: runcard review --from {remote}")


def _push_ledger(context: Context, url: str, with_text: bool, set_up: bool, as_json: bool) -> None:
    from runcard.projections.fleet import push as pushing

    if set_up:
        pushing.set_up(url)
        tell("The tables are ready, in the schema runcard.")
        return
    with fleet.refusing_tampered():
        done = pushing.push(context.existing_log, url, tell, with_text=with_text, progress=showing("Runs"))
    text = "without free text"
    if with_text:
        text = f"with {count(done.texts, 'text')}"
    sent = f"Pushed {count(done.events, 'event')} and {count(done.runs, 'run')}, {text}."
    answer(as_json, done, f"{sent} The server has ledger {done.ledger[:SHORT_ID]} as of #{done.as_of}.")
