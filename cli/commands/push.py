"""`push`, and what the other commands that take a database's URL share."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from runcard.ledger.base.phrases import SHORT_ID, count
from runcard.projections.fleet.address import is_url, masked

from .. import options
from ..context import Context
from ..output import NO, emit_json, line, progress, tell

with_text = click.option(
    "--with-text", is_flag=True, help="Include free text, such as prompts and commands, in PostgreSQL or Parquet."
)


def _or_the_ledgers_url(ctx: click.Context, _option: click.Parameter, given: str | None) -> str | None:
    return ctx.obj.fleet_url if given is None and ctx.obj else given


from_fleet = click.option(
    "--from",
    "url",
    metavar="URL",
    callback=_or_the_ledgers_url,
    help="Read a PostgreSQL database that `push` fills, not this ledger.",
)


class TakesUrl(click.Command):
    """Click quotes an argument that is out of place, and a URL may hold a password."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        urls = list(filter(is_url, args))
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if not urls:
                raise
            raise click.UsageError(masked(error.format_message(), urls), ctx) from None


@contextmanager
def refusing_tampered() -> Iterator[None]:
    from runcard.projections.fleet.outgoing import Untrusted

    try:
        yield
    except Untrusted as refusal:
        tell(str(refusal))
        sys.exit(NO)


@click.command("push", cls=TakesUrl)
@click.argument("url")
@with_text
@click.option("--set-up", is_flag=True, help="Only create or extend the tables, as the role that will own them.")
@options.as_json
@click.pass_obj
def push(context: Context, url: str, with_text: bool, set_up: bool, as_json: bool) -> None:
    """Copy what is new in the ledger to a shared PostgreSQL database.

    It is safe to interrupt and to repeat. It exits 1 if the history was altered, or cut since an earlier push.

    Example: runcard push postgresql://ci@db.example.com/agents
    """
    from runcard.projections.fleet import push as fleet

    if set_up:
        fleet.set_up(url)
        tell("The tables are ready, in the schema runcard.")
        return
    with refusing_tampered():
        done = fleet.push(
            context.existing_log,
            url,
            tell,
            with_text=with_text,
            progress=lambda runs: progress(runs, "Runs", len(runs)),
        )
    if as_json:
        emit_json(done)
        return
    text = f"with {count(done.texts, 'text')}" if with_text else "without free text"
    sent = f"Pushed {count(done.events, 'event')} and {count(done.runs, 'run')}, {text}."
    line(f"{sent} The server has ledger {done.ledger[:SHORT_ID]} as of #{done.as_of}.")
