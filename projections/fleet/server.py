"""The fleet's database: its URL, and a connection to it. No message shows the URL or a password."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import unquote

from runcard.ledger.base.errors import BadInput, StorageError

from . import extras

if TYPE_CHECKING:
    import psycopg

Server: TypeAlias = "psycopg.Connection[tuple[Any, ...]]"
_FORM = "postgresql://USER@HOST:PORT/DATABASE"
_LIKE_A_URL = re.compile(r"://|password\s*=", re.I)
# The driver would split any other URL inside its password, and then send or quote a part of it as a host or a name.
_UNAMBIGUOUS = re.compile(r"postgres(?:ql)?://(?:([^@/?]*)@)?[^@]*")
_CONNECT_TIMEOUT_S = "10"
_RETRY = "Check the URL and the server, then try again. A push goes on from where it stopped."
_OLDER_TABLES = "If an older runcard made the tables, ask the database's owner to run `runcard push --set-up`."
_REMEDIES = {  # By SQLSTATE.
    "42703": _OLDER_TABLES,
    "42P01": _OLDER_TABLES,
    "42501": "Ask the database's owner for the grants in docs/fleet.md, or to run `runcard push --set-up`.",
    "55P03": "Another push of this ledger is probably under way. Try again when it has ended.",
}


def is_url(text: str | None) -> bool:
    """Generous, so that a mistyped URL is not taken for a path and quoted."""
    return bool(text and _LIKE_A_URL.search(text))


def _malformed() -> BadInput:
    return BadInput(
        f"The URL cannot be read. Write it as {_FORM}, and percent-encode any of @ / ? & % or a space in a name or "
        "a password. A password is safer in ~/.pgpass or PGPASSWORD."
    )


def _passwords_in(url: str) -> list[str]:
    """Each one both as it is written and percent-decoded."""
    written = []
    for parameter in url.partition("?")[2].split("&"):
        name, _, value = parameter.partition("=")
        if re.search("password|secret", unquote(name)):
            written.append(value)
    found = _UNAMBIGUOUS.fullmatch(url)
    if found and found[1]:
        written.append(found[1].partition(":")[2])
    written = [password for password in written if password]
    return [*written, *map(unquote, written)]


def masked(message: str, secrets: Iterable[str]) -> str:
    """A secret may stand in the message as Python quotes it."""
    forms = set()
    for secret in secrets:
        if secret:
            forms |= {secret, repr(secret)[1:-1]}
    for form in sorted(forms, key=len, reverse=True):
        message = message.replace(form, "***")
    return message


def _connection_options(url: str) -> dict[str, Any]:
    if not url.startswith(("postgresql://", "postgres://")):
        raise BadInput(f"That is not a PostgreSQL URL. Write it as {_FORM}.")
    if not _UNAMBIGUOUS.fullmatch(url):
        raise _malformed()
    extras.require("postgres")
    import psycopg

    try:
        given = psycopg.conninfo.conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        raise _malformed() from None
    if not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):  # As in USER:PASSWORD with the host left out.
        raise _malformed()
    timeout_s = os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_TIMEOUT_S)
    defaults = {"connect_timeout": timeout_s, "fallback_application_name": "runcard"}
    return {**defaults, **given, "client_encoding": "UTF8"}


@contextmanager
def connected(url: str) -> Iterator[Server]:
    """In autocommit. Parameters are written $1, so that no other character of a statement is special."""
    options = _connection_options(url)
    import psycopg

    secrets = [*_passwords_in(url), os.environ.get("PGPASSWORD", "")]
    try:
        try:
            server = psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **options)
        except UnicodeError:  # A host's name that cannot be encoded.
            raise _malformed() from None
        with server:
            if server.info.parameter_status("server_encoding") != "UTF8":
                raise BadInput("That database cannot store all text. Use one that was created with ENCODING 'UTF8'.")
            server.execute("SET search_path = runcard")
            yield server
    except psycopg.Error as error:
        cause = error.diag.message_primary or str(error).partition("\n")[0]
        remedy = _REMEDIES.get(error.sqlstate or "", _RETRY)
        raise StorageError(f"Cannot use the database: {masked(cause, secrets).rstrip('.')}. {remedy}") from None


def one(server: Server, sql: str, *values: object) -> tuple[Any, ...]:
    """The first row, which is empty if there is none."""
    return server.execute(sql, values or None).fetchone() or ()
