"""Shared by the commands that read or write the ledger's copies in PostgreSQL and Parquet."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from .output import NO, tell


def _given_or_ledger_url(ctx: click.Context, _option: click.Parameter, given: str | None) -> str | None:
    """A URL in --ledger or RUNCARD_LEDGER is the default for --from."""
    from runcard.ledger.store.postgres import is_url

    if given is not None or ctx.obj is None:
        return given
    ledger: str | None = ctx.obj.ledger_path or os.environ.get("RUNCARD_LEDGER")
    if is_url(ledger):
        return ledger
    return None


from_option = click.option(
    "--from",
    "url",
    metavar="URL",
    callback=_given_or_ledger_url,
    help="Read a PostgreSQL database that `push` fills, not this ledger.",
)


class TakesUrl(click.Command):
    """Masks URLs in usage errors. Click quotes an argument that is out of place, and a URL may hold a password."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from runcard.ledger.store.postgres import is_url, masked

        urls = [word for word in args if is_url(word)]
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if not urls:
                raise
            raise click.UsageError(masked(error.format_message(), urls), ctx) from None


@contextmanager
def refusing_tampered() -> Iterator[None]:
    """An altered history exits 1, as it does in `verify`, and not 2 as other errors do."""
    from runcard.projections.fleet.outgoing import Untrusted

    try:
        yield
    except Untrusted as refusal:
        tell(str(refusal))
        sys.exit(NO)
