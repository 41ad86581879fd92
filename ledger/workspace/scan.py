"""Compares a workspace with the log, and records the difference."""

from __future__ import annotations

import os
from contextlib import nullcontext, suppress
from hashlib import sha256

import msgspec
from msgspec import Struct

from ..errors import StorageError
from ..events import RUNTIME, Actor, ArtifactChanged, Change, WorkspaceOpened
from ..store import contents
from ..store.codec import Draft
from ..store.log import END, Log
from ..store.schema import BY_KIND
from .locate import Workspace, path_bytes, path_text
from .snapshot import Snapshot, take, tree_digest

MAX_KEPT_BYTES_PER_SCAN = 512 << 20
_BATCH_BYTES = 16 << 20
_LAST_SCAN = f"""SELECT seq, hash {BY_KIND}
    AND kind = 'artifact.changed' AND workspace = ? AND key LIKE 'scan:%' ORDER BY seq DESC LIMIT 1"""


class Cause(Struct, frozen=True, kw_only=True):
    """What was running while the files changed."""

    run: str | None = None
    actor: Actor = RUNTIME
    call: str | None = None
    check: str | None = None
    subagent: str | None = None


class Scan(Struct, frozen=True, kw_only=True):
    tree: str
    changes: tuple[Change, ...]
    seq: int  # Of the last scan that found a change: this one, if it has `changes`.
    snapshot: Snapshot
    unrecorded: StorageError | None = None  # Why `changes` could not be appended.

    @property
    def unreadable(self) -> list[str]:
        return [path_text(path) for path in self.snapshot.unreadable]

    @property
    def uncovered(self) -> list[str]:
        """Links whose targets lie outside the workspace, where no change is seen."""
        return [path_text(path) for path in self.snapshot.outside_links]


class _Cache(Struct):
    tree: str
    snapshot: Snapshot


def artifacts_at(log: Log, workspace: str, until: int = END) -> dict[str, str]:
    """The files of a workspace as the log knew them."""
    artifacts: dict[str, str] = {}
    for record in log.of_kind("artifact.changed", workspace, until=until):
        if isinstance(record.event, ArtifactChanged) and record.event.tree:
            for change in record.event.changes:
                if change.after:
                    artifacts[change.path] = change.after
                else:
                    artifacts.pop(change.path, None)
    return artifacts


def opening_of(log: Log, workspace: str) -> WorkspaceOpened | None:
    record = log.latest(["workspace.opened"], workspace)
    return record.event if record and isinstance(record.event, WorkspaceOpened) else None


def recorded_workspace(log: Log, workspace: str) -> Workspace | None:
    opening = opening_of(log, workspace)
    return Workspace(os.fsdecode(path_bytes(opening.root))) if opening else None


def open_workspace(log: Log, workspace: Workspace, include: tuple[str, ...] = ()) -> None:
    """`include` only grows, since runs with different contracts share the workspace's scans."""
    with log.database:
        earlier = opening_of(log, workspace.id)
        wanted = tuple(sorted({*(earlier.include if earlier else ()), *map(os.path.normpath, include)} - {"."}))
        if earlier is None or earlier.include != wanted:
            opened = WorkspaceOpened(root=path_text(os.fsencode(workspace.root)), include=wanted)
            log.append([Draft(opened, workspace=workspace.id)])


def scan(log: Log, workspace: Workspace, cause: Cause | None = None, *, rehash: bool = False) -> Scan:
    done = look(log, workspace, cause, rehash=rehash)
    if done.unrecorded:
        raise done.unrecorded
    return done


def look(log: Log, workspace: Workspace, cause: Cause | None = None, *, rehash: bool = False) -> Scan:
    """A scan that still reports what it saw when the ledger cannot take it."""
    database = log.database
    if opening_of(log, workspace.id) is None:
        open_workspace(log, workspace)
    try:
        with database.scan_mutex, database.scan_lock if database.writable else nullcontext():
            return _Scanner(log, workspace).run(cause or Cause(), rehash)
    except OSError as error:
        raise database.explain(error) from error


class _Scanner:
    def __init__(self, log: Log, workspace: Workspace) -> None:
        self._log = log
        self._workspace = workspace
        opening = opening_of(log, workspace.id)
        self._include = opening.include if opening else ()
        self._failure: StorageError | None = None
        self._waiting: dict[bytes, bytes] = {}
        self._waiting_bytes = self._kept_bytes = 0
        self._kept: set[str] = set()
        self._redacted: dict[bytes, str] = {}

    def run(self, cause: Cause, rehash: bool) -> Scan:
        rows = self._log.database.rows(_LAST_SCAN, (self._workspace.id,))
        last_seq, last_hash = rows[0] if rows else (0, b"")
        cache = None if rehash else self._load(last_hash)
        root, ledger = os.fsencode(self._workspace.root), os.fsencode(self._log.database.path)
        snapshot = take(
            root, list(map(os.fsencode, self._include)), ledger, cache.snapshot if cache else None, self._keep
        )
        if cache and snapshot is cache.snapshot:
            return Scan(tree=cache.tree, changes=(), seq=last_seq, snapshot=snapshot)
        if cache and _same_states(cache.snapshot, snapshot):
            tree, changes = cache.tree, tuple[Change, ...]()
        else:
            before = cache.snapshot.artifacts() if cache else artifacts_at(self._log, self._workspace.id)
            after = _unreadable_as_before(before, snapshot)
            self._flush()
            tree, changes = tree_digest(after), self._changes(before, after)
        seq = last_seq
        try:
            with self._log.database:
                if changes:
                    event = ArtifactChanged(
                        changes=changes, tree=tree, call=cause.call, check=cause.check, subagent=cause.subagent
                    )
                    key = f"scan:{self._workspace.id}:{last_seq}"
                    (seq,) = self._log.append([Draft(event, cause.run, self._workspace.id, cause.actor, key)])
                    last_hash = self._log.hash_at(seq)
                if not snapshot.unreadable:
                    self._save(last_hash, _Cache(tree, snapshot))
        except StorageError as error:
            unrecorded = error if changes else None
            return Scan(tree=tree, changes=changes, seq=last_seq, snapshot=snapshot, unrecorded=unrecorded)
        return Scan(tree=tree, changes=changes, seq=seq, snapshot=snapshot)

    def _changes(self, before: dict[str, str], after: dict[str, str]) -> tuple[Change, ...]:
        changes = []
        for path in sorted({path for path, _ in before.items() ^ after.items()}):
            state = after.get(path)
            kept = state is not None and state in self._kept
            redacted = self._redacted.get(_digest(state)) if state and kept else None
            changes.append(Change(path, before.get(path), state, kept, redacted))
        return tuple(changes)

    def _keep(self, state: str, data: bytes) -> None:
        if self._failure or self._kept_bytes > MAX_KEPT_BYTES_PER_SCAN:
            return
        self._kept.add(state)
        self._waiting[_digest(state)] = data
        self._waiting_bytes += len(data)
        self._kept_bytes += len(data)
        if self._waiting_bytes > _BATCH_BYTES:
            self._flush()

    def _flush(self) -> None:
        try:
            self._redacted |= contents.keep(self._log, self._waiting)
        except StorageError as error:  # The change itself matters more than a copy of it, and may still fit.
            self._failure = error
            self._kept = {state for state in self._kept if _digest(state) not in self._waiting}
        self._waiting, self._waiting_bytes = {}, 0

    def _seal(self, last_hash: object, data: bytes) -> bytes:
        """Ties the cache to the last scan and to whatever else shapes a listing. If any differs, all is read anew."""
        settings = [os.environ.get(name) for name in ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")]
        seal = sha256(ascii((last_hash, self._include, self._log.database.path, settings)).encode())
        seal.update(data)
        return seal.digest()

    def _load(self, last_hash: bytes) -> _Cache | None:
        sql = "SELECT seal, data FROM scan_cache WHERE workspace = ?"
        with suppress(StorageError, msgspec.DecodeError, TypeError):
            for seal, data in self._log.database.rows(sql, (self._workspace.id,)):
                if seal == self._seal(last_hash, data):
                    return msgspec.msgpack.decode(data, type=_Cache)
        return None

    def _save(self, last_hash: object, cache: _Cache) -> None:
        data = msgspec.msgpack.encode(cache)
        with self._log.database as connection:
            connection.execute("CREATE TABLE IF NOT EXISTS scan_cache (workspace TEXT PRIMARY KEY, seal, data)")
            row = (self._workspace.id, self._seal(last_hash, data), data)
            connection.execute("INSERT OR REPLACE INTO scan_cache VALUES (?, ?, ?)", row)


def _digest(state: str) -> bytes:
    return bytes.fromhex(state.partition(":")[2])


def _same_states(before: Snapshot, after: Snapshot) -> bool:
    return (
        before.states == after.states
        and before.listing.files == after.listing.files
        and before.listing.outside_rules == after.listing.outside_rules
    )


def _unreadable_as_before(before: dict[str, str], snapshot: Snapshot) -> dict[str, str]:
    """What cannot be read is not known to have changed. `Scan.unreadable` keeps it from counting as unchanged."""
    after = snapshot.artifacts()
    for unreadable in map(path_text, snapshot.unreadable):
        if unreadable.endswith("/"):
            after |= {path: state for path, state in before.items() if path.startswith(unreadable.removeprefix("./"))}
        elif unreadable in before:
            after[unreadable] = before[unreadable]
    return after
