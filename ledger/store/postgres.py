"""Connecting to PostgreSQL. No message shows the URL or a password."""

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import unquote

from ..base import extras
from ..base.errors import BadInput

if TYPE_CHECKING:
    import psycopg

Connection: TypeAlias = "psycopg.Connection[tuple[Any, ...]]"
_FORM = "postgresql://USER@HOST:PORT/DATABASE"
_LIKE_A_URL = re.compile(r"://|password\s*=", re.I)
# The driver would split any other URL inside its password, and then send or quote a part of it as a host or a name.
_UNAMBIGUOUS = re.compile(r"postgres(?:ql)?://(?:([^@/?]*)@)?[^@]*")
_CONNECT_TIMEOUT_S = "10"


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


def connection_options(url: str) -> dict[str, Any]:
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


def connect(options: dict[str, Any]) -> Connection:
    """In autocommit. Parameters are written $1, so that no other character of a statement is special."""
    import psycopg

    try:
        return psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **options)
    except UnicodeError:  # A host's name that cannot be encoded.
        raise _malformed() from None


def last_rows(connection: Connection, statements: str) -> list[Any]:
    """Sends several statements at once, and returns the rows of the last."""
    cursor = connection.execute(statements.encode(), prepare=False)
    while cursor.nextset():
        pass
    return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []


def error_type() -> type["psycopg.Error"]:
    import psycopg

    return psycopg.Error


def cause_of(error: "psycopg.Error", url: str) -> str:
    cause = error.diag.message_primary or str(error).partition("\n")[0]
    return masked(cause, [*_passwords_in(url), os.environ.get("PGPASSWORD", "")]).rstrip(".")
