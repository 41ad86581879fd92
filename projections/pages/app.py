"""The viewer's server, on loopback: what every answer carries, and how errors read."""

import errno
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256

from flask import Flask, Response, abort, g, request
from flask.typing import ResponseReturnValue
from msgspec import Struct
from werkzeug.exceptions import HTTPException, NotFound
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from runcard.ledger.base.errors import BadInput, LedgerError
from runcard.ledger.store.log import Log
from runcard.ledger.workspace.locate import Workspace

from ..tables.catch_up import Progress
from . import report_routes, routes, run_routes
from .admission import SECRET_PARAMETER, turn_away
from .answering import Unchanged, served
from .rendering import asset
from .source import ViewerLedger

BLUEPRINTS = (routes.routes, run_routes.routes, report_routes.routes)
_ASSETS = {"viewer.css": "text/css", "viewer.js": "text/javascript", "icon.svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
HOST = "127.0.0.1"


class Viewer(Struct, frozen=True):
    server: BaseWSGIServer
    address: str  # With the secret.


def create_app(source: ViewerLedger, secret: str) -> Flask:
    app = Flask(__name__, static_folder=None, template_folder=None)
    for blueprint in BLUEPRINTS:
        app.register_blueprint(blueprint)
    one_at_a_time = threading.Lock()

    @app.before_request
    def admit() -> ResponseReturnValue | None:
        if answer := turn_away(secret):
            return answer
        g.source = source
        if request.endpoint != "send_asset":
            g.has_turn = one_at_a_time.acquire()
            source.look_again()
        return None

    @app.teardown_request
    def leave(_error: BaseException | None) -> None:
        if g.pop("has_turn", False):
            one_at_a_time.release()

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")  # A stored page could show a PASS that has ended.
        return response

    @app.get("/assets/<name>")
    def send_asset(name: str) -> ResponseReturnValue:
        if name not in _ASSETS:
            abort(404)
        response = Response(asset(name), mimetype=_ASSETS[name], headers={"Cache-Control": "no-cache"})
        response.set_etag(sha256(response.get_data()).hexdigest())
        return response.make_conditional(request)

    app.register_error_handler(Unchanged, lambda _: ("", 204))
    app.register_error_handler(LedgerError, _explain)
    app.register_error_handler(HTTPException, _explain)
    return app


def _explain(error: Exception) -> ResponseReturnValue:
    if not isinstance(error, HTTPException):
        status = 400 if isinstance(error, BadInput) else 503
        return served("error.html", message=str(error)), status
    message = error.description
    if message == NotFound.description:
        message = "There is no page at this address. The list of runs leads to all of them."
    elif error.code == 500:
        message = "This page could not be made. The terminal in which `runcard serve` runs shows why."
    return served("error.html", message=message), error.code or 500


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """A page that follows a run asks every second or two, which would fill the terminal."""


@contextmanager
def listening(log: Log, port: int, progress: Progress = iter, workspace: Workspace | None = None) -> Iterator[Viewer]:
    """A server that has its port and its tables, and waits for `serve_forever`."""
    with _bound(port) as listener, closing(ViewerLedger(log, workspace)) as source:
        source.look_again()
        source.tables(progress)
        secret = secrets.token_urlsafe(32)
        app = create_app(source, secret)
        with make_server(HOST, port, app, True, request_handler=_QuietHandler, fd=listener.fileno()) as server:
            yield Viewer(server, f"http://{HOST}:{server.port}/?{SECRET_PARAMETER}={secret}")


def _bound(port: int) -> socket.socket:
    """Werkzeug would print its own message and exit."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = f"cannot be used ({error.strerror})"
        if error.errno == errno.EADDRINUSE:
            cause = "is taken by another program"
        raise BadInput(f"Port {port} {cause}. Give another with --port, or --port 0 for any free one.") from None
