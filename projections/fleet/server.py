"""A connection to the fleet's database. Every error of the driver is put into words here, without the password."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from runcard.ledger.base.errors import BadInput, StorageError

from . import address, extras

if TYPE_CHECKING:
    import psycopg

    Server = psycopg.Connection[tuple[Any, ...]]

_CONNECT_TIMEOUT_S = "10"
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
    """In autocommit. Parameters are written $1, so that no other character of a statement is special."""
    address.require_postgres(url)
    extras.require("postgres")
    import psycopg

    try:
        given = psycopg.conninfo.conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        raise address.malformed() from None
    if not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):  # As in USER:PASSWORD with the host left out.
        raise address.malformed()
    defaults = {
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_TIMEOUT_S),
        "fallback_application_name": "runcard",
    }
    options: dict[str, Any] = {**defaults, **given, "client_encoding": "UTF8"}
    secrets = [*address.passwords_in(url), os.environ.get("PGPASSWORD", "")]
    try:
        try:
            server = psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **options)
        except UnicodeError:  # A host's name that cannot be encoded.
            raise address.malformed() from None
        with server:
            if server.info.parameter_status("server_encoding") != "UTF8":
                raise BadInput("That database cannot store all text. Use one that was created with ENCODING 'UTF8'.")
            server.execute("SET search_path = runcard")
            yield server
    except psycopg.Error as error:
        cause = error.diag.message_primary or str(error).partition("\n")[0]
        remedy = _REMEDIES.get(error.sqlstate or "", _RETRY)
        raise StorageError(f"Cannot use the database: {address.masked(cause, secrets).rstrip('.')}. {remedy}") from None


def one(server: Server, sql: str, *values: object) -> tuple[Any, ...]:
    """The first row, which is empty if there is none."""
    return server.execute(sql, values or None).fetchone() or ()
