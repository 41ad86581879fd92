"""One SQLite file, opened lazily and shared safely between threads, processes and forks."""

import atexit
import errno
import os
import sqlite3
import sys
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import cached_property
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal

from ..base import system
from ..base.errors import BadInput, LedgerError, StorageError
from ..base.lock import FileLock
from ..base.phrases import single_line
from . import failures, pool, schema
from .failures import StorageFailure
from .replica import Replica, contains, head_of, restore

if TYPE_CHECKING:
    from .key import Key
    from .locks import Locks

Durability = Literal["full", "normal"]
FOLDER = ".runcard"
TIMEOUT_S = 30.0
_ABOUT_THE_FILE = f"""SELECT * FROM pragma_application_id, pragma_user_version,
    (SELECT count(*), sum(name = '{schema.SHARED_MARK}') FROM sqlite_master)"""
_FAILURES = (sqlite3.Error, OSError, UnicodeDecodeError)  # The last is SQLite quoting a damaged schema.


class Database:
    """`with database:` is a write transaction. It nests, and creates the file on first use."""

    def __init__(
        self, path: str, durability: Durability = "full", timeout_s: float = TIMEOUT_S, replica: Replica | None = None
    ) -> None:
        self.path = os.path.realpath(path)
        self.replica = replica
        self.notices: list[str] = []  # Also printed on stderr, which a hook's client does not show.
        self.mutex = threading.RLock()
        self.scan_mutex = threading.RLock()  # Taken before `mutex`, never after.
        self.rollbacks = 0  # Lets a cache of folded events know that some of them may be gone.
        self._changes_at_begin = 0
        self._durability = durability
        self._timeout_s = _lock_timeout_s(timeout_s)
        self._connection: sqlite3.Connection | None = None
        self._file: os.stat_result | None = None  # The one that the connection has open.
        self._has_written = False
        self._is_a_shared_copy = False
        self._depth = 0
        self._write_lock = FileLock(self.path + ".lock", self._timeout_s)
        self.scan_lock = FileLock(self.path + ".scan", self._timeout_s * 10)
        _OPEN.add(self)

    @property
    def writable(self) -> bool:
        folder = os.path.dirname(self.path)
        return not os.path.exists(self.path) or (os.access(self.path, os.W_OK) and os.access(folder, os.W_OK))

    @cached_property
    def key(self) -> "Key":
        from .key import load_key

        with suppress(OSError):
            make_folder(self.path)
        return load_key(self.path, self.replica.folder if self.replica else None)

    @cached_property
    def _locks(self) -> "Locks":
        from .locks import FileLocks

        return FileLocks(f"{self.path}.spool")

    @contextmanager
    def locking(self) -> Iterator["Locks"]:
        """The named locks of everyone who uses this ledger."""
        with self.mutex:
            try:
                yield self._locks
            except OSError as error:
                raise self.explain(error) from error

    def catch_up(self) -> None:
        """Takes in what other hosts have appended. A ledger that is not shared has none."""

    def require_attached(self) -> None:
        """A copy of a shared ledger may be behind, so without its server it takes no event and gives no yes."""
        if self._is_a_shared_copy:
            remedy = "Set RUNCARD_SHARED to the server's URL, or give it to Ledger.open as `shared`."
            raise StorageError(f"{self.path} is one host's copy of a shared ledger. {remedy}")

    def for_derived_tables(self) -> AbstractContextManager[sqlite3.Connection]:
        """A write transaction that appends no event, and so concerns no other host."""
        return self

    @property
    def in_transaction(self) -> bool:
        return self._connection is not None and self._connection.in_transaction

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        """A ledger that has not been created yet has no rows."""
        with self.mutex:
            try:
                connection = self._current()
                return _fetch(connection, sql, parameters) if connection else []
            except _FAILURES as error:
                raise self.explain(error) from error

    def connection(self) -> sqlite3.Connection | None:
        with self.mutex:
            try:
                return self._current()
            except _FAILURES as error:
                raise self.explain(error) from error

    def __enter__(self) -> sqlite3.Connection:
        self.mutex.acquire()
        try:
            if self._depth == 0:
                self._begin()
        except BaseException as error:
            self.mutex.release()
            if isinstance(error, _FAILURES):
                raise self.explain(error) from error
            raise
        self._depth += 1
        assert self._connection is not None
        return self._connection

    def _begin(self) -> None:
        connection = self._connection or self._open() or self._create()
        with suppress(FileNotFoundError):  # The folder is gone, which the next line notices.
            self._write_lock.__enter__()
        if self._is_deleted():
            self._write_lock.__exit__()
            self._recover(connection)
            self._begin()
            return
        try:
            connection.execute("BEGIN IMMEDIATE")
        except BaseException:
            self._write_lock.__exit__()
            raise
        self._changes_at_begin = connection.total_changes

    def __exit__(self, _type: object, error: BaseException | None, _traceback: TracebackType | None) -> None:
        self._depth -= 1
        try:
            if self._depth == 0:
                self._end(commit=error is None)
        except sqlite3.Error as failure:
            raise self.explain(failure) from failure
        finally:
            self.mutex.release()
        if isinstance(error, sqlite3.Error):
            raise self.explain(error) from error

    def _end(self, commit: bool) -> None:
        connection, committed = self._connection, False
        assert connection is not None
        try:
            if commit:
                connection.execute("COMMIT")
                committed = self._has_written = True
        finally:
            try:
                if not committed:
                    self.rollbacks += connection.total_changes != self._changes_at_begin
                    connection.rollback()
            finally:
                self._write_lock.__exit__()

    def _connect(self, options: str) -> sqlite3.Connection:
        escaped = self.path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
        uri = f"file:{escaped}?{options}"
        return sqlite3.connect(uri, timeout=self._timeout_s, uri=True, isolation_level=None, check_same_thread=False)

    def _current(self) -> sqlite3.Connection | None:
        if self._connection and not self._connection.in_transaction and self._is_deleted():
            self._recover(self._connection)
        return self._connection or self._open()

    def _is_deleted(self) -> bool:
        """SQLite would go on reading and writing a file that has lost its name."""
        try:
            return self._file is not None and not os.path.samestat(self._file, os.stat(self.path))
        except (FileNotFoundError, NotADirectoryError):
            return True

    def _recover(self, deleted: sqlite3.Connection) -> None:
        """Makes the path hold all that the deleted file does, and lets go of that file."""
        with suppress(FileNotFoundError), self._write_lock:
            pass  # Whoever was writing to the deleted file has now finished.
        self._write_lock.close()
        self.scan_lock.close()
        self._restore(deleted, "was deleted while in use", "the file that was still open")
        deleted.close()
        self._connection = None
        self.rollbacks += 1

    def _restore(self, source: sqlite3.Connection, loss: str, origin: str) -> None:
        try:
            os.stat(os.path.dirname(os.path.dirname(self.path)))  # A removed worktree stays removed.
            make_folder(self.path)
            with self._write_lock:
                head = head_of(source)
                if os.path.exists(self.path):  # Another process came first.
                    with closing(self._connect("mode=rw")) as present:
                        if contains(present, head):
                            return
                        if not contains(source, head_of(present)):
                            restore(source, aside := f"{self.path}.aside-{head[0][:8]}-{head[1]}")
                            raise failures.replaced(self.path, aside)
                restore(source, self.path)
        except _FAILURES as error:
            raise failures.not_restored(self.path, loss, origin, error) from error
        both = f"it and {self.replica.path}" if self.replica else "it"
        self._notify(
            f"{self.path} {loss}, and was restored up to event #{head[1]} from {origin}. "
            f"To start afresh, delete {both} while runcard is not running."
        )

    def _notify(self, message: str) -> None:
        self.notices.append(message)
        with suppress(OSError):
            print(single_line(message), file=sys.stderr)

    def replicate(self) -> str | None:
        """Brings the replica up to date, or returns why it could not. The next writer then catches up."""
        with self.mutex:
            if self.replica is None or self.in_transaction:
                return None
            try:
                # A deleted file may be behind the one that took its place, and must not push its replica aside.
                source = self._current() if os.path.exists(self.path) else self._connection
                aside = source and self.replica.update(source)
            except (*_FAILURES, LedgerError) as error:
                return failures.cause_of(error)
            self._has_written = False
        if aside:
            self._notify(f"The replica of {self.path} was damaged or held other history. It is kept as {aside}.")
        return None

    def _open(self) -> sqlite3.Connection | None:
        if self.replica and not os.path.exists(self.path) and os.path.exists(self.replica.path):
            furthest = self.replica.furthest()
            with closing(sqlite3.connect(furthest, self._timeout_s)) as source:
                self._restore(source, "was missing", f"its replica in {os.path.dirname(furthest)}")
        try:
            self._file = os.stat(self.path)
        except FileNotFoundError:
            return None
        if not os.access(self.path, os.R_OK):
            raise PermissionError(errno.EACCES, "Permission denied")
        if os.path.isdir(self.path):
            raise BadInput(f"{self.path} is a folder, not a ledger. Name a file, such as {self.path}/ledger.db.")
        # Reading a WAL file needs a sidecar, which a read-only folder cannot take. With no WAL, nobody is writing.
        at_rest = not os.path.exists(self.path + "-wal")
        connection = self._connect("mode=rw" if self.writable else "immutable=1" if at_rest else "mode=ro")
        try:
            if not self._is_ledger(connection):
                connection.close()
                return None
            connection.execute(f"PRAGMA synchronous = {self._durability}")
            if self._durability == "normal":  # Checkpoints are then the only syncs, and most of an append's cost.
                connection.execute("PRAGMA wal_autocheckpoint = 3000")
            connection.execute("PRAGMA fullfsync = ON")  # Only macOS needs this, for fsync to reach the disk.
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _is_ledger(self, connection: sqlite3.Connection) -> bool:
        """False for an empty database, which is what a creator leaves until its first commit."""
        application, version, tables, marks = connection.execute(_ABOUT_THE_FILE).fetchone()
        self._is_a_shared_copy = bool(marks)
        if not tables and not application:
            return False
        if application != schema.APPLICATION_ID:
            raise failures.not_a_ledger(self.path)
        if version > schema.FORMAT_VERSION:
            raise StorageError(
                f"{self.path} has format {version}, from a newer runcard; this one reads up to "
                f"format {schema.FORMAT_VERSION}. Upgrade runcard. The file was not changed."
            )
        return True

    def _create(self) -> sqlite3.Connection:
        make_folder(self.path)
        with self._write_lock:  # Without it, processes that turn on WAL at the same time fail.
            if opened := self._open():
                return opened
            if not os.path.exists(self.path):
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            connection = self._connect("mode=rw")
            try:
                connection.execute("PRAGMA page_size = 2048")  # A commit writes whole pages, and most events are small.
                self._turn_on_wal(connection)
                connection.execute("BEGIN IMMEDIATE")
                for statement in schema.STATEMENTS:
                    connection.execute(statement)
                connection.execute("INSERT INTO ledger VALUES (?)", (os.urandom(16).hex(),))
                connection.execute("COMMIT")
                opened = self._open()
            finally:
                connection.close()
        assert opened is not None
        return opened

    def _turn_on_wal(self, connection: sqlite3.Connection) -> None:
        """SQLite does not wait for a lock here, and a creator that was killed may not have lost its own yet."""
        give_up = time.monotonic() + self._timeout_s
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                    raise
                time.sleep(0.005)

    def copy_to(self, path: str) -> None:
        """A consistent copy, even while others write. Copying the file itself would miss its WAL."""
        with self.mutex:
            if (source := self.connection()) is None:
                return
            try:
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
                with closing(sqlite3.connect(path)) as target:
                    source.backup(target)
                    pool.fill_in(target, self.path)
                    target.execute(f"DROP TABLE IF EXISTS {schema.SHARED_MARK}")
            except (sqlite3.Error, OSError) as error:
                remedy = "Check the folder and its space."
                raise StorageError(f"Cannot copy the ledger to {path} ({error}). {remedy}") from error

    def scrub(self) -> list[str]:
        """Rewrites the file, its WAL and its replica, where deleted bytes linger. Returns those that it could not."""
        left = []
        try:
            with self.mutex, self._write_lock:
                self.rows("VACUUM")
                if self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                    raise StorageError("another program is reading it")
        except StorageError as error:
            left.append(f"{self.path} ({failures.cause_of(error)})")
        if (cause := self.replicate()) and self.replica and os.path.exists(self.replica.path):
            left.append(f"its replica {self.replica.path} ({cause})")
        copies = self.replica.copies() if self.replica else []
        for pool_path in {pool.path_beside(each) for each in (self.path, *copies)}:
            try:
                if os.path.exists(pool_path):
                    pool.drop_unused(pool_path)
            except (*_FAILURES, StorageError) as error:
                left.append(f"{pool_path} ({failures.cause_of(error)})")
        return left

    def close(self, *, replicate: bool = True) -> None:
        with self.scan_mutex, self.mutex:
            if replicate and self._has_written:
                self.replicate()
            connection, self._connection = self._connection, None
            if connection is not None:
                # Closing checkpoints, and older SQLite can corrupt a file if that overlaps another's write.
                with suppress(OSError, StorageError), self._write_lock:
                    connection.close()
                connection.close()  # In any case: a reader may be unable to take the lock.
            self._write_lock.close()
            self.scan_lock.close()

    def explain(self, error: StorageFailure) -> LedgerError:
        return failures.explained(error, self.path, self.writable, self.replica)


def make_folder(ledger_path: str) -> None:
    folder = os.path.dirname(ledger_path)
    os.makedirs(folder, 0o700, exist_ok=True)
    if os.path.basename(folder) == FOLDER and not os.path.exists(ignore := os.path.join(folder, ".gitignore")):
        with open(ignore, "w") as file:
            file.write("*\n")


def _fetch(connection: sqlite3.Connection, sql: str, parameters: Sequence[object]) -> list[Any]:
    try:
        return connection.execute(sql, parameters).fetchall()
    except sqlite3.OperationalError as error:
        if "decode" not in str(error):
            raise
    connection.text_factory = lambda data: data.decode(errors="backslashreplace")  # Damage, for `verify` to name.
    try:
        return connection.execute(sql, parameters).fetchall()
    finally:
        connection.text_factory = str


def _lock_timeout_s(default: float) -> float:
    given = os.environ.get("RUNCARD_LOCK_TIMEOUT") or default
    try:
        return min(max(0.0, float(given)), 86_400.0)
    except ValueError:
        raise BadInput(f"RUNCARD_LOCK_TIMEOUT is {given!r}. Set it to a number of seconds.") from None


# A connection that crosses a fork believes that it holds its parent's locks, and can lose commits.
# So every connection closes before a fork, and each side opens its own again when it next needs one.
_OPEN: weakref.WeakSet[Database] = weakref.WeakSet()
_forking = threading.local()


def _close_for_fork() -> None:
    _forking.held = sorted(_OPEN, key=id)
    for database in _forking.held:
        database.scan_mutex.acquire()
        database.mutex.acquire()
    for database in _forking.held:
        database.close(replicate=False)


def _resume_in_parent() -> None:
    for database in _forking.held:
        database.mutex.release()
        database.scan_mutex.release()


def _resume_in_child() -> None:
    for database in _forking.held:
        database.mutex = threading.RLock()
        database.scan_mutex = threading.RLock()


@atexit.register
def _replicate_unclosed() -> None:
    for database in list(_OPEN):
        if database._has_written and database.mutex.acquire(blocking=False):
            database.replicate()
            database.mutex.release()


system.around_forks(_close_for_fork, _resume_in_parent, _resume_in_child)
