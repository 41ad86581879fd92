"""A second ledger that follows the first from a place where cleaning the worktree does not reach."""

import os
import sqlite3
import time
from contextlib import closing, suppress

from ..base import system
from ..base.errors import LedgerError
from ..base.files import replacing, state_folder
from ..base.lock import FileLock
from ..core.events import WHOLE_LEDGER
from . import pool
from .derived import drop_projected
from .schema import NOT_A_STEP

_WAIT_S = 2.0
_HEAD = "SELECT id, ifnull(max(seq), 0), hash FROM ledger LEFT JOIN events ON seq = (SELECT max(seq) FROM events)"
_HASH_AT = "SELECT id, ?1, (SELECT hash FROM events WHERE seq = ?1) FROM ledger"
_ERASED_SINCE = f"""SELECT 1 FROM events INDEXED BY events_by_kind
    WHERE {NOT_A_STEP} AND kind = 'text.erased' AND workspace = '{WHOLE_LEDGER}' AND seq > ?"""
Head = tuple[str, int, bytes | None]  # A ledger's id, and its last event's seq and hash.


class Replica:
    """`NAME.db` is the ledger, and `NAME.path` holds the path of the workspace that it belongs to."""

    def __init__(self, folder: str, name: str, workspace_root: str) -> None:
        self.folder = folder
        self.path = os.path.join(folder, f"{name}.db")
        self.erasures_path = os.path.join(folder, "erased.jsonl")  # Of the whole repository.
        self._name = name
        self._workspace_root = workspace_root

    def update(self, source: sqlite3.Connection) -> str | None:
        """Returns where the old replica went, if it was damaged or held events that `source` lacks.

        A sandbox may forbid it. A standby then takes the events, or a restore would go back to before them.
        """
        try:
            aside = self._update(source)
        except (OSError, sqlite3.Error, LedgerError):
            self._update_a_standby(source)
            raise
        for standby in self._standbys():
            import shutil

            shutil.rmtree(standby.folder, ignore_errors=True)
        return aside

    def furthest(self) -> str:
        """The path of the copy that has most of this replica's history."""
        best = self.path
        for standby in self._standbys():
            with suppress(sqlite3.Error), _reading(best) as known, _reading(standby.path) as other:
                if contains(other, head_of(known)):
                    best = standby.path
        return best

    def _standby_places(self) -> list["Replica"]:
        name = f"runcard-standby-{self._name}"
        folders = [os.path.join(state_folder(), name), os.path.join(os.environ.get("TMPDIR") or "/tmp", name)]
        return [Replica(folder, self._name, self._workspace_root) for folder in folders]

    def _standbys(self) -> list["Replica"]:
        return [each for each in self._standby_places() if system.is_private(each.folder)]

    def _update_a_standby(self, source: sqlite3.Connection) -> None:
        for standby in self._standby_places():
            with suppress(OSError, sqlite3.Error, LedgerError):
                os.makedirs(standby.folder, 0o700, exist_ok=True)
                if system.is_private(standby.folder):
                    standby._update(source)
                    return

    def _update(self, source: sqlite3.Connection) -> str | None:
        with suppress(FileExistsError):
            os.mkdir(self.folder, 0o700)
        with closing(FileLock(self.path + ".lock", _WAIT_S)) as lock, lock:
            aside, added_bytes = self._follow(source)
            if added_bytes > pool.WORTH_POOLING_BYTES:
                with suppress(OSError, sqlite3.Error, LedgerError):  # The files then stay in the replica.
                    pool.move_in(self.path)
        return aside

    def _follow(self, source: sqlite3.Connection) -> tuple[str | None, int]:
        """Where the old replica went, and how many bytes of files the new one has gained."""
        aside = None
        if os.path.exists(self.path):
            with closing(sqlite3.connect(self.path, _WAIT_S, isolation_level=None)) as target:
                target.execute("PRAGMA busy_timeout = 200")  # A reader of the replica must not hold up a hook.
                if (head := _head_if_sound(target)) is None or not contains(source, head):
                    aside = f"{self.path.removesuffix('.db')}.aside-{time.time_ns()}.db"
                    target.close()  # Windows renames no open file.
                    os.rename(self.path, aside)
                elif not source.execute(_ERASED_SINCE, (head[1],)).fetchone():
                    return None, _append_after(head[1], source, target)
        self._write_whole(source)  # After an erasure too, since only a new file has none of the old bytes.
        return aside, _bytes_of_files(source, 0)

    def _write_whole(self, source: sqlite3.Connection) -> None:
        for name in os.listdir(self.folder):
            if name.startswith((f".{self._name}.", f"{self._name}.db-")):  # Left by a writer that was killed.
                os.unlink(os.path.join(self.folder, name))
        with open(os.path.join(self.folder, f"{self._name}.path"), "wb") as file:
            file.write(os.fsencode(self._workspace_root))
        with replacing(self.path) as partial:
            source.execute("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(partial),))
            with closing(sqlite3.connect(partial)) as copy:
                drop_projected(copy)
                copy.execute("DROP TABLE IF EXISTS scan_cache")

    def copies(self) -> list[str]:
        """Its own file and any standby's, where they exist."""
        return [each.path for each in (self, *self._standbys()) if os.path.exists(each.path)]

    def siblings(self) -> list["Replica"]:
        """Those of all the worktrees that the repository has had."""
        names = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        return [Replica(self.folder, name.removesuffix(".path"), "") for name in names if name.endswith(".path")]


def _reading(path: str) -> closing[sqlite3.Connection]:
    from pathlib import Path

    return closing(sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True))


def head_of(ledger: sqlite3.Connection) -> Head:
    head: Head = ledger.execute(_HEAD).fetchone()
    return head


def contains(ledger: sqlite3.Connection, head: Head) -> bool:
    """One hash stands for all the events before it."""
    return bool(ledger.execute(_HASH_AT, (head[1],)).fetchone() == head)


def _head_if_sound(replica: sqlite3.Connection) -> Head | None:
    try:
        return head_of(replica)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_IOERR", "SQLITE_READONLY")):
            raise
        return None


def _append_after(seq: int, source: sqlite3.Connection, target: sqlite3.Connection) -> int:
    """Returns how many bytes of files that added."""
    target.execute("PRAGMA synchronous = OFF")  # The ledger itself is what survives a power cut.
    last_file = target.execute("SELECT digest FROM contents ORDER BY rowid DESC LIMIT 1").fetchone() or (None,)
    source.execute("BEGIN")  # One moment's state of all three tables, whatever others write.
    try:
        (file_row,) = source.execute("SELECT rowid FROM contents WHERE digest = ?", last_file).fetchone() or (0,)
        target.execute("BEGIN IMMEDIATE")
        for table, after in (("events", seq), ("texts", seq), ("contents", file_row)):
            with closing(source.execute(f"SELECT * FROM {table} WHERE rowid > ? ORDER BY rowid", (after,))) as rows:
                slots = ", ".join("?" * len(rows.description))
                target.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({slots})", rows)
        if not source.execute(_ERASED_SINCE, (seq,)).fetchone():  # One that came just now is the next update's work.
            target.execute("COMMIT")
        return _bytes_of_files(source, file_row)
    finally:
        source.rollback()


def _bytes_of_files(ledger: sqlite3.Connection, after_row: int) -> int:
    (total,) = ledger.execute("SELECT total(length(data)) FROM contents WHERE rowid > ?", (after_row,)).fetchone()
    return int(total)


def restore(source: sqlite3.Connection, path: str) -> None:
    """Puts a whole copy of `source` at `path`. The caller holds that ledger's write lock."""
    with replacing(path) as partial:
        with closing(sqlite3.connect(partial)) as copy:
            source.backup(copy)
            pool.fill_in(copy, _path_of(source))
            copy.execute("PRAGMA journal_mode = WAL")
        for sidecar in (path + "-wal", path + "-shm"):  # They belong to the old file, and would corrupt the new one.
            with suppress(FileNotFoundError):
                os.unlink(sidecar)


def _path_of(ledger: sqlite3.Connection) -> str:
    return os.fsdecode(ledger.execute("SELECT CAST(file AS BLOB) FROM pragma_database_list").fetchone()[0])
