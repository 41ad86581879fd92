"""A ledger that several hosts share. PostgreSQL orders the appends, and this host's SQLite file is a copy.

Its laws: a transaction holds the server's lock, and begins with all that the server has. Its events are committed there
before they are here. So the copy never has an event that the server lacks, and no decision is made on an old one.
"""

import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from ..base.errors import BadInput, StorageError
from ..base.ids import copied_workspace
from ..core.events import TextErased
from . import chain, codec, raw
from .database import Database
from .derived import drop_projected
from .key import SUFFIX, VARIABLE
from .locks import Locks
from .schema import SHARED_MARK
from .server import PAGE, Server

_LOCAL_HEAD = "SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1"
_NEW_ROWS = (
    f"SELECT {chain.COLUMNS}, salt, data FROM events LEFT JOIN texts USING (seq) WHERE seq > ? ORDER BY seq LIMIT ?"
)
_INSERT = f"INSERT INTO events ({chain.COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_NO_WORKSPACES = (
    "A shared ledger holds only runs that have no workspace, since files belong to one host. "
    "Give workspace=None or --no-workspace, or use a ledger that is not shared."
)


class SharedDatabase(Database):
    def __init__(self, path: str, url: str, timeout_s: float) -> None:
        super().__init__(path, "normal", timeout_s)  # It is the server that makes an event last.
        self._server = Server(url, self._timeout_s)
        self._has_joined = False
        self._is_local = False  # The next transaction, or this one, writes nothing that the server has.
        self._began_at = 0  # The last event when this transaction began.
        self._has_erased = False  # The file may still hold the bytes of erased text.

    @cached_property
    def _locks(self) -> Locks:
        return self._server

    def require_attached(self) -> None:
        """It is."""

    @contextmanager
    def for_derived_tables(self) -> Iterator[sqlite3.Connection]:
        with self.mutex:
            was_local = self._is_local
            self._is_local = was_local or not self.in_transaction
            try:
                with self as connection:
                    yield connection
            finally:
                self._is_local = was_local

    def catch_up(self) -> None:
        with self.mutex:
            if self.in_transaction:
                return
            self._join()
            while rows := self._server.events_after(*self._head()):
                with self.for_derived_tables() as connection:
                    self._take_in(connection, rows)
                if len(rows) < PAGE:
                    break
            self._rewrite_if_erased()

    def _begin(self) -> None:
        if self._is_local:
            super()._begin()
            return
        if not self._has_joined:
            self.catch_up()  # A new host must not hold up the others while it reads the whole history.
        super()._begin()
        assert self._connection is not None
        try:
            rows = self._server.begin(*self._head())
            self._take_in(self._connection, rows)
            while len(rows) == PAGE:
                rows = self._server.events_after(*self._head())
                self._take_in(self._connection, rows)
            self._began_at = self._head()[0]
        except BaseException:
            self._server.roll_back()
            super()._end(commit=False)
            raise

    def _end(self, commit: bool) -> None:
        if self._is_local:
            super()._end(commit)
            return
        try:
            if commit:
                self._server.commit(self._events_after(self._began_at))
            else:
                self._server.roll_back()
        except BaseException:
            self._server.roll_back()
            super()._end(commit=False)
            raise
        super()._end(commit)
        self._rewrite_if_erased()

    def _head(self) -> tuple[int, bytes]:
        for seq, link in self.rows(_LOCAL_HEAD):
            return seq, link
        return 0, chain.genesis(self.rows("SELECT id FROM ledger")[0][0])

    def _events_after(self, seq: int) -> Iterator[list[chain.Stored]]:
        """A page at a time."""
        while True:
            page = [chain.Stored(*row) for row in self.rows(_NEW_ROWS, (seq, PAGE))]
            if any(
                row.kind == "workspace.opened" or (row.workspace or "").startswith(copied_workspace("")) for row in page
            ):
                raise BadInput(_NO_WORKSPACES)
            yield page
            if len(page) < PAGE:
                return
            seq = page[-1].seq

    def _take_in(self, connection: sqlite3.Connection, rows: list[chain.Stored]) -> None:
        if not rows:
            return
        head, previous = self._head()
        for row in rows:
            if row.seq <= head:
                continue  # Another process of this host came first.
            if not row.follows(previous):
                raise StorageError(f"Event #{row.seq} on the server does not match its hash. Restore the server.")
            previous = row.hash
            connection.execute(_INSERT, (*row.header[:9], row.body, row.key, row.text_digest, row.hash))
            if row.packed_text is not None:
                connection.execute("INSERT INTO texts VALUES (?, ?, ?)", (row.seq, row.salt, row.packed_text))
            if row.kind == "text.erased" and isinstance(erased := codec.decode(row.kind, row.body), TextErased):
                raw.erase(connection, erased)
                drop_projected(connection)
                self._has_erased = True

    def _rewrite_if_erased(self) -> None:
        if self._has_erased:
            self._has_erased = bool(super().scrub())  # A reader may be in the way, so it is tried until it works.

    def scrub(self) -> list[str]:
        self._server.vacuum()
        return super().scrub()

    def _join(self) -> None:
        """Makes this file a copy of the server's ledger. The first host to come gives the server its own history."""
        if self._has_joined:
            return
        with self.for_derived_tables() as connection:
            ((own_id,),) = self.rows("SELECT id FROM ledger")
            is_a_copy = bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = ?", (SHARED_MARK,)))
            shared = self._server.ledger()
            if shared is None and not is_a_copy:
                shared = self._server.found(own_id, self.key.id, self._events_after(0))
            if shared is None or (shared.id != own_id and (is_a_copy or self._head()[0])):
                remedy = "Check the URL, or give this host a new file."
                raise BadInput(f"{self.path} holds another ledger than that server does. {remedy}")
            connection.execute("UPDATE ledger SET id = ?", (shared.id,))
            self._server.events_after(*self._head())  # It raises if this file has history that the server lacks.
            connection.execute(f"CREATE TABLE IF NOT EXISTS {SHARED_MARK} (unused)")
        self._has_joined = True
        if shared.key_id != self.key.id:
            remedy = f"Set {VARIABLE} to what the first host has, there or in its ledger{SUFFIX} file."
            warnings.warn(
                f"This host lacks the ledger's key, so a call that may be a repeat is held. {remedy}", stacklevel=2
            )

    def close(self, *, replicate: bool = True) -> None:
        """Without `replicate` it is only for a fork, which must not end the parent's leases."""
        super().close(replicate=replicate)
        if replicate:
            with self.mutex, suppress(OSError):
                self._server.close()
