"""A relay on loopback in front of the tests' own PostgreSQL, which can cut a connection around a COMMIT."""

import selectors
import socket
import threading
from collections import Counter
from contextlib import suppress
from urllib.parse import urlsplit

BEFORE = "before"  # The server never gets the COMMIT.
AFTER = "after"  # The server commits, and its reply is lost.


class Relay:
    """`choose` is asked at each commit of an append. It gives BEFORE, AFTER or None."""

    def __init__(self, url, choose=lambda: None):
        parts = urlsplit(url)
        self.choose = choose
        self.cuts = Counter()
        self.is_down = False
        self._server = (parts.hostname, parts.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._clients = set()
        login = parts.netloc.rpartition("@")[0]
        port = self._listener.getsockname()[1]
        self.url = parts._replace(netloc=f"{login}@127.0.0.1:{port}", query="sslmode=disable").geturl()

    def start(self):
        threading.Thread(target=self.serve, daemon=True).start()
        return self

    def cut_next(self, when):
        choices = iter([when])
        self.choose = lambda: next(choices, None)

    def cut_all(self):
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut_all()

    def serve(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        self._clients.add(client)
        with suppress(OSError), client, socket.create_connection(self._server) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self.is_down and self._pass_on(client, server):
                pass
        self._clients.discard(client)

    def _pass_on(self, client, server):
        """False once the connection is to end."""
        with selectors.DefaultSelector() as waiting:
            for end in (client, server):
                waiting.register(end, selectors.EVENT_READ)
            sender = waiting.select()[0][0].fileobj
        data = sender.recv(1 << 16)
        if sender is server:
            client.sendall(data)
            return bool(data)
        cut = self.choose() if b"INSERT" in data and b"COMMIT" in data else None
        if cut != BEFORE:
            server.sendall(data)
        if cut == AFTER:
            server.recv(1 << 16)
        if cut:
            self.cuts[cut] += 1
        return bool(data) and not cut
