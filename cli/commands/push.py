"""`runcard push`."""

import click

from runcard.ledger.base.phrases import SHORT_ID, count

from .. import fleet, options
from ..context import Context
from ..output import answer, showing, tell


@options.command("push", cls=fleet.TakesUrl)
@click.argument("url")
@options.with_text
@click.option("--set-up", is_flag=True, help="Only create or extend the tables, as the role that will own them.")
@options.as_json
def push(context: Context, url: str, with_text: bool, set_up: bool, as_json: bool) -> None:
    """Copy what is new in the ledger to a shared PostgreSQL database.

    It is safe to interrupt and to repeat. It exits 1 if the history was altered, or cut since an earlier push.

    Example: runcard push postgresql://ci@db.example.com/agents
    """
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
