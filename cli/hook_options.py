"""What `hooks` and `hook` share."""

from collections.abc import Callable

import click

from runcard.ledger.clients import CLIENTS, EXAMPLE_CLIENT

CLIENT_NAMES = click.Choice([*CLIENTS, "git"])

record_only_option = click.option(
    "--record-only", is_flag=True, help="Never send a false claim back. Gates still apply."
)


def with_example_client(handler: Callable[..., None]) -> Callable[..., None]:
    """Fills in `{client}` in the help, since only `ledger/clients` may name a client."""
    if handler.__doc__:
        handler.__doc__ = handler.__doc__.format(client=EXAMPLE_CLIENT)
    return handler
