"""The PostgreSQL side of a shared ledger: its tables, and one host's connection to them."""

import os
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Struct

from ..base import system
from ..base.errors import BadInput, StorageError
from ..core.events import TextErased
from . import chain, codec, postgres

PAGE = 2000
_FORMAT = 1
_APPENDS = 0x52434152  # The advisory lock that orders them.
_TABLES = f"""
CREATE SCHEMA IF NOT EXISTS runcard_shared;
CREATE TABLE runcard_shared.ledger (id text NOT NULL, key_id text NOT NULL, format integer NOT NULL DEFAULT {_FORMAT});
-- `header` is as the chain hashes it. `salt` and `data` are the event's text, and are null once that is erased.
CREATE TABLE runcard_shared.events (
    seq bigint PRIMARY KEY, hash bytea NOT NULL, header bytea NOT NULL, body bytea NOT NULL,
    text_digest bytea, salt bytea, data bytea
);
CREATE FUNCTION runcard_shared.require_link() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    previous bytea := (SELECT hash FROM runcard_shared.events WHERE seq = NEW.seq - 1);
BEGIN
    IF NEW.seq = 1 THEN
        previous := (SELECT sha256(convert_to('runcard ledger 1 ' || id, 'UTF8')) FROM runcard_shared.ledger);
    END IF;
    IF NEW.hash IS DISTINCT FROM
        sha256(previous || NEW.header || sha256(NEW.body) || coalesce(NEW.text_digest, '')) THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'event #' || NEW.seq || ' does not continue the chain';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER linked BEFORE INSERT ON runcard_shared.events
    FOR EACH ROW EXECUTE FUNCTION runcard_shared.require_link();
CREATE FUNCTION runcard_shared.refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = 'events are immutable';
END $$;
CREATE TRIGGER immutable BEFORE UPDATE OF seq, hash, header, body, text_digest OR DELETE OR TRUNCATE
    ON runcard_shared.events EXECUTE FUNCTION runcard_shared.refuse();
CREATE TRIGGER only_erased BEFORE UPDATE OF salt, data ON runcard_shared.events
    FOR EACH ROW WHEN (NEW.salt IS NOT NULL OR NEW.data IS NOT NULL) EXECUTE FUNCTION runcard_shared.refuse();
"""
# A host that dies or stalls must lose its locks, and an acknowledged event must be on the server's disk.
_SESSION = """
SET lock_timeout = {timeout_ms}; SET idle_in_transaction_session_timeout = 60000;
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 30_000}
_BEGIN = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_APPENDS})"
# The host's own last event comes too, but only its hash.
_FROM = """(SELECT seq, hash, NULL::bytea, NULL::bytea, NULL::bytea, NULL::bytea, NULL::bytea
    FROM runcard_shared.events WHERE seq = {seq}) UNION ALL (SELECT * FROM runcard_shared.events
    WHERE seq > {seq} ORDER BY seq LIMIT {page}) ORDER BY 1"""
_ERASE = "UPDATE runcard_shared.events SET salt = NULL, data = NULL WHERE seq BETWEEN {first} AND {last}"
_decode_header = msgspec.json.Decoder(chain.Header).decode
_CONNECTED: "weakref.WeakSet[Server]" = weakref.WeakSet()


class SharedLedger(Struct, frozen=True):
    id: str
    key_id: str


class Server:
    """Its named locks are the session's, so they end when its connection does. The caller holds a mutex.

    Only numbers and hex digits are ever written into its statements.
    """

    def __init__(self, url: str, timeout_s: float) -> None:
        self._url = url
        self._options = _KEEPALIVES | postgres.connection_options(url)
        self._timeout_ms = max(round(timeout_s * 1000), 1)
        self._connection: postgres.Connection | None = None
        self._is_in_transaction = False
        self._taken: dict[str, bool] = {}  # Each lock, with whether it has been held without a break.
        _CONNECTED.add(self)

    def _execute(self, statements: str) -> list[Any]:
        """The rows of the last of them. Between transactions, a connection that has gone stale is made anew."""
        with self._explained():
            if self._connection is not None and not self._is_in_transaction:
                try:
                    return postgres.last_rows(self._connection, statements)
                except postgres.error_type():
                    if not self._connection.broken:
                        raise
                    self._disconnect()
            if self._connection is None and self._is_in_transaction:
                raise StorageError("The connection to the shared ledger was lost, so nothing was recorded. Try again.")
            return postgres.last_rows(self._connection or self._connect(), statements)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except postgres.error_type() as error:
            self._disconnect()
            cause = postgres.cause_of(error, self._url)
            raise StorageError(f"Cannot use the shared ledger: {cause}. Check the server, then try again.") from None
        except BaseException:  # An interrupt may have left a statement under way.
            self._disconnect()
            raise

    def _connect(self) -> postgres.Connection:
        connection = self._connection = postgres.connect(self._options)
        postgres.last_rows(connection, _SESSION.format(timeout_ms=self._timeout_ms))
        for name in self._taken:  # Others should see again that these calls are running.
            postgres.last_rows(connection, f"SELECT pg_try_advisory_lock({_number_of(name)})")
        return connection

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        self._taken = dict.fromkeys(self._taken, False)
        if connection is not None:
            connection.close()

    def close(self) -> None:
        self._disconnect()

    def ledger(self) -> SharedLedger | None:
        if self._execute("SELECT to_regclass('runcard_shared.ledger') IS NULL")[0][0]:
            return None
        ((ledger_id, key_id, version),) = self._execute("SELECT id, key_id, format FROM runcard_shared.ledger")
        if version > _FORMAT:
            raise BadInput(
                f"That shared ledger has format {version}, and this runcard knows {_FORMAT}. Upgrade runcard."
            )
        return SharedLedger(ledger_id, key_id)

    def found(self, ledger_id: str, key_id: str, pages: Iterable[list[chain.Stored]]) -> SharedLedger:
        """Creates the ledger with this history, unless another host has just created one."""
        self._execute(_BEGIN)
        self._is_in_transaction = True
        try:
            if shared := self.ledger():
                return shared
            values = ", ".join(f"convert_from({_literal(text.encode())}, 'UTF8')" for text in (ledger_id, key_id))
            self._execute(f"{_TABLES}; INSERT INTO runcard_shared.ledger VALUES ({values})")
            self.commit(pages)
        finally:
            self.roll_back()
        return SharedLedger(ledger_id, key_id)

    def events_after(self, seq: int, link: bytes) -> list[chain.Stored]:
        """A page of them. `link` is the hash that this host has at `seq`."""
        return _continuing(self._execute(_FROM.format(seq=seq, page=PAGE)), seq, link)

    def begin(self, seq: int, link: bytes) -> list[chain.Stored]:
        """Takes the lock on appends, and then does as `events_after`."""
        rows = self._execute(f"{_BEGIN}; {_FROM.format(seq=seq, page=PAGE)}")
        self._is_in_transaction = True
        return _continuing(rows, seq, link)

    def commit(self, pages: Iterable[list[chain.Stored]]) -> None:
        statements: list[str] = []
        last = None
        for page in filter(None, pages):
            if statements:
                self._execute(";".join(statements))
            statements = _statements_for(page)
            last = page[-1]
        try:
            self._execute(";".join([*statements, "COMMIT"]))
        except StorageError as error:
            self._is_in_transaction = False
            if last is not None:
                self._require_committed(last, error)
        self._is_in_transaction = False

    def _require_committed(self, last: chain.Stored, error: StorageError) -> None:
        """The reply was lost. Once the lock is free that transaction is over, and the server can say how it ended."""
        try:
            asked = f"SELECT hash FROM runcard_shared.events WHERE seq = {last.seq}"
            found = self._execute(f"{_BEGIN}; COMMIT; {asked}")
        except StorageError:
            raise StorageError(f"{error} The last event may or may not have been recorded.") from None
        if found != [(last.hash,)]:
            raise StorageError(f"{error} Nothing was recorded.") from None

    def roll_back(self) -> None:
        if self._is_in_transaction:
            with suppress(StorageError):  # A lost connection has done that already.
                self._execute("ROLLBACK")
        self._is_in_transaction = False

    def vacuum(self) -> None:
        """Frees the old versions of erased rows. For a role that does not own the table, autovacuum does it later."""
        self._execute("VACUUM runcard_shared.events")

    def take(self, name: str) -> bool:
        if name in self._taken or not self._execute(f"SELECT pg_try_advisory_lock({_number_of(name)})")[0][0]:
            return False
        self._taken[name] = True
        return True

    def release(self, name: str) -> None:
        if self._taken.pop(name, None) is not None and self._connection is not None:
            with suppress(StorageError):
                self._execute(f"SELECT pg_advisory_unlock({_number_of(name)})")

    def is_ours(self, name: str) -> bool:
        return self._taken.get(name, False)

    def _leave_to_the_parent(self) -> None:
        """After a fork. The child's copy of the socket would keep the parent's locks alive."""
        if self._connection is not None:
            with suppress(OSError, postgres.error_type()), open(os.devnull) as nothing:
                os.dup2(nothing.fileno(), self._connection.fileno())
            self._connection.close()
        self._connection = None
        self._taken = {}


def _number_of(name: str) -> int:
    return int.from_bytes(sha256(name.encode()).digest()[:7])


def _continuing(rows: list[Any], seq: int, link: bytes) -> list[chain.Stored]:
    if seq and (not rows or tuple(rows[0][:2]) != (seq, link)):
        raise StorageError(
            f"The server lacks event #{seq} as this host has it, so it has lost or changed history, as after a restore "
            "from a backup. Calls that it has forgotten could be made again. Restore the server, or share this host's "
            "`runcard export --backup` through an empty database."
        )
    found = []
    for number, link_there, header, body, text_digest, salt, data in rows:
        if number > seq:
            fields = _decode_header(header)
            found.append(chain.Stored(*fields[:9], body.decode(), fields[9], text_digest, link_there, salt, data))
    return found


def _statements_for(page: list[chain.Stored]) -> list[str]:
    values = []
    erasures = []
    for row in page:
        parts = (
            row.hash,
            msgspec.json.encode(row.header),
            row.body.encode(),
            row.text_digest,
            row.salt,
            row.packed_text,
        )
        values.append(f"({row.seq}, {', '.join(map(_literal, parts))})")
        if row.kind == "text.erased" and isinstance(erased := codec.decode(row.kind, row.body), TextErased):
            for first, last in erased.texts:
                erasures.append(_ERASE.format(first=first, last=last))
    return [f"INSERT INTO runcard_shared.events VALUES {', '.join(values)}", *erasures]


def _literal(value: bytes | None) -> str:
    return "NULL" if value is None else f"decode('{value.hex()}', 'hex')"


def _after_a_fork() -> None:
    for server in list(_CONNECTED):
        server._leave_to_the_parent()


system.around_forks(lambda: None, lambda: None, _after_a_fork)
