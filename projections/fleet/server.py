"""A connection to the fleet's database."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from runcard.ledger.base.errors import BadInput, StorageError
from runcard.ledger.store import postgres

Server: TypeAlias = postgres.Connection
_RETRY = "Check the URL and the server, then try again. A push goes on from where it stopped."
_OLDER_TABLES = "If an older runcard made the tables, ask the database's owner to run `runcard push --set-up`."
_REMEDIES = {  # By SQLSTATE.
    "42703": _OLDER_TABLES,
    "42P01": _OLDER_TABLES,
    "42501": "Ask the database's owner for the grants in docs/fleet.md, or to run `runcard push --set-up`.",
    "55P03": "Another push of this ledger is probably under way. Try again when it has ended.",
}


@contextmanager
def connected(url: str) -> Iterator[Server]:
    options = postgres.connection_options(url)
    try:
        with postgres.connect(options) as server:
            if server.info.parameter_status("server_encoding") != "UTF8":
                raise BadInput("That database cannot store all text. Use one that was created with ENCODING 'UTF8'.")
            server.execute("SET search_path = runcard")
            yield server
    except postgres.error_type() as error:
        remedy = _REMEDIES.get(error.sqlstate or "", _RETRY)
        raise StorageError(f"Cannot use the database: {postgres.cause_of(error, url)}. {remedy}") from None


def one(server: Server, sql: str, *values: object) -> tuple[Any, ...]:
    """The first row, which is empty if there is none."""
    return server.execute(sql, values or None).fetchone() or ()
