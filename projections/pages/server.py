"""Serves the viewer on loopback."""

from __future__ import annotations

import errno
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager

from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from runcard.ledger.base.errors import BadInput
from runcard.ledger.store.log import Log
from runcard.ledger.workspace.locate import Workspace

from ..tables.catch_up import Progress
from .app import create_app
from .source import ViewerLedger

HOST = "127.0.0.1"


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """A page that follows a run asks every second or two, which would fill the terminal."""


@contextmanager
def listening(
    log: Log, port: int, progress: Progress = iter, workspace: Workspace | None = None
) -> Iterator[BaseWSGIServer]:
    """A server that has its port and its tables, and waits for `serve_forever`."""
    with _bound(port) as listener, closing(ViewerLedger(log, workspace)) as source:
        source.look_again()
        source.tables(progress)
        app = create_app(source)
        with make_server(HOST, port, app, True, request_handler=_QuietHandler, fd=listener.fileno()) as server:
            yield server


def url_of(server: BaseWSGIServer) -> str:
    return f"http://{HOST}:{server.port}/"


def _bound(port: int) -> socket.socket:
    """Werkzeug would print its own message and exit."""
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = (
            "is taken by another program" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        )
        raise BadInput(f"Port {port} {cause}. Give another with --port, or --port 0 for any free one.") from None
