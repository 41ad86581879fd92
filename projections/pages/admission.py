"""Who may read the viewer: whoever has the address that it printed. Every local user can reach its port."""

import hmac
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path

from flask import Response, make_response, redirect, request

from .rendering import render, url

SECRET_PARAMETER = "token"
# Any port, so that a tunnel works. A name that merely resolves to this machine is how other sites would get in.
_OWN_HOST = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])(?::(?P<port>[0-9]{1,5}))?", re.IGNORECASE)


def turn_away(secret: str) -> Response | None:
    """The answer to a request that must not reach its page, or None if it may."""
    host = _OWN_HOST.fullmatch(request.headers.get("Host", ""))
    if host is None:
        return _plain("This viewer answers only to localhost and 127.0.0.1. Open the address that it printed.", 403)
    if request.method not in ("GET", "HEAD"):
        refusal = _plain("This viewer only reads. Use GET.", 405)
        refusal.headers["Allow"] = "GET, HEAD"
        return refusal
    if request.endpoint == "send_asset":  # They hold nothing of the ledger, and the page of a refusal needs them.
        return None

    # A browser shares cookies between ports, so two viewers would overwrite a cookie of one name.
    cookie = f"runcard-{host['port'] or 80}"
    if _is_same(request.args.get(SECRET_PARAMETER, ""), secret):
        return _exchange_for_cookie(cookie, secret)
    if _is_same(request.cookies.get(cookie, ""), secret):
        return None
    return make_response(render("locked.html", served=True, query={}), 403)


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _exchange_for_cookie(cookie: str, secret: str) -> Response:
    """The redirect takes the secret out of the address bar, from where it would be copied with a link."""
    query = request.args.to_dict(flat=False)
    del query[SECRET_PARAMETER]
    response = make_response(redirect(url(*request.path.split("/")[1:], **query), 303))
    # A Strict cookie would be withheld after a redirect that began in `launch_page`'s file.
    response.set_cookie(cookie, secret, httponly=True, samesite="Lax")
    return response


def _plain(message: str, status: int) -> Response:
    return Response(message + "\n", status, mimetype="text/plain")


@contextmanager
def launch_page(address: str) -> Iterator[str]:
    """The URI of a private file that leads to the address. Any user can read a browser's arguments with `ps`."""
    descriptor, name = tempfile.mkstemp(prefix="runcard-open-", suffix=".html")
    path = Path(name)
    link = escape(address)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(f'<!doctype html><meta http-equiv="refresh" content="0;url={link}">')
            file.write(f'<title>runcard</title><a href="{link}">Open the viewer</a>\n')
        yield path.as_uri()
    finally:
        path.unlink(missing_ok=True)
