"""A database's URL, which may contain a password and so is never shown."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import unquote

from runcard.ledger.base.errors import BadInput

FORM = "postgresql://USER@HOST:PORT/DATABASE"
_LIKE_A_URL = re.compile(r"://|password\s*=", re.I)
# The driver would split any other URL inside its password, and then send or quote a part of it as a host or a name.
_UNAMBIGUOUS = re.compile(r"postgres(?:ql)?://(?:([^@/?]*)@)?[^@]*")


def is_url(text: str | None) -> bool:
    """Generous, so that a mistyped URL is not taken for a path and quoted."""
    return bool(text and _LIKE_A_URL.search(text))


def require_postgres(url: str) -> None:
    if not url.startswith(("postgresql://", "postgres://")):
        raise BadInput(f"That is not a PostgreSQL URL. Write it as {FORM}.")
    if not _UNAMBIGUOUS.fullmatch(url):
        raise malformed()


def malformed() -> BadInput:
    return BadInput(
        f"The URL cannot be read. Write it as {FORM}, and percent-encode any of @ / ? & % or a space in a name or "
        "a password. A password is safer in ~/.pgpass or PGPASSWORD."
    )


def passwords_in(url: str) -> list[str]:
    """As written and as meant."""
    found = _UNAMBIGUOUS.fullmatch(url)
    pairs = (pair.partition("=") for pair in url.partition("?")[2].split("&"))
    written = [value for name, _, value in pairs if re.search("password|secret", unquote(name))]
    written.append((found[1] or "").partition(":")[2] if found else "")
    return [form for each in written if each for form in (each, unquote(each))]


def masked(message: str, secrets: Iterable[str]) -> str:
    """A secret may stand in the message as Python quotes it."""
    forms = {form for secret in secrets if secret for form in (secret, repr(secret)[1:-1])}
    for form in sorted(forms, key=len, reverse=True):
        message = message.replace(form, "***")
    return message
