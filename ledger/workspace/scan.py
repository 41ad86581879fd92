"""Compares a workspace with the log, and records the difference."""

import os
from collections.abc import Callable
from contextlib import nullcontext

from msgspec import Struct
from msgspec.structs import replace

from ..base import system
from ..base.errors import StorageError
from ..core.events import RUNTIME, Actor, ArtifactChanged, Change, WorkspaceOpened
from ..store.codec import Draft
from ..store.log import END, Log
from ..store.query import Prefix
from .known import remember
from .locate import Workspace, path_bytes, path_text
from .scan_cache import Cache, Keeper, Known
from .snapshot import Snapshot, take, tree_digest


class Cause(Struct, frozen=True, kw_only=True):
    """What was running while the files changed."""

    run: str | None = None
    actor: Actor = RUNTIME
    call: str | None = None
    check: str | None = None
    subagent: str | None = None


CauseOf = Callable[[tuple[Change, ...]], Cause]  # Asked only if something has changed.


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


def _opening_of(log: Log, workspace: str) -> WorkspaceOpened | None:
    record = log.latest(["workspace.opened"], workspace)
    return record.event if record and isinstance(record.event, WorkspaceOpened) else None


def recorded_workspace(log: Log, workspace: str) -> Workspace | None:
    opening = _opening_of(log, workspace)
    return Workspace(os.path.normpath(os.fsdecode(path_bytes(opening.root)))) if opening else None


def open_workspace(log: Log, workspace: Workspace, include: tuple[str, ...] = ()) -> None:
    """`include` only grows, since runs with different contracts share the workspace's scans."""
    with log.database:
        earlier = _opening_of(log, workspace.id)
        named = (system.slashed(os.path.normpath(path)) for path in include)
        wanted = tuple(sorted({*(earlier.include if earlier else ()), *named} - {"."}))
        if earlier is None or earlier.include != wanted:
            opened = WorkspaceOpened(root=path_text(os.fsencode(workspace.root)), include=wanted)
            log.append([Draft(opened, workspace=workspace.id)])


def scan(log: Log, workspace: Workspace, cause: Cause | CauseOf | None = None, *, rehash: bool = False) -> Scan:
    done = scan_for_reading(log, workspace, cause, rehash=rehash)
    if done.unrecorded:
        raise done.unrecorded
    return done


def scan_for_reading(
    log: Log, workspace: Workspace, cause: Cause | CauseOf | None = None, *, rehash: bool = False
) -> Scan:
    """A scan that still reports what it saw when the ledger cannot take it."""
    database = log.database
    if _opening_of(log, workspace.id) is None:
        open_workspace(log, workspace)
    remember(workspace, database.path)
    try:
        with database.scan_mutex, database.scan_lock if database.writable else nullcontext():
            return _compare_and_record(log, workspace, cause, rehash)
    except OSError as error:
        raise database.explain(error) from error


def tree_now(log: Log, workspace: Workspace, seen: Scan) -> str:
    """What `seen` found, unless another process has scanned since."""
    tree = seen.tree
    for record in log.of_kind("artifact.changed", workspace.id, after=seen.seq):
        if isinstance(record.event, ArtifactChanged) and record.event.tree:
            tree = record.event.tree
    return tree


def _compare_and_record(log: Log, workspace: Workspace, cause: Cause | CauseOf | None, rehash: bool) -> Scan:
    opening = _opening_of(log, workspace.id)
    include = opening.include if opening else ()
    last_seq, last_hash = _last_scan(log, workspace)
    cache = Cache(log, workspace.id, include)
    known = None if rehash else cache.load(last_hash)
    earlier = known.snapshot if known else None
    keeper = Keeper(log)
    included = [os.fsencode(path) for path in include]
    snapshot = take(os.fsencode(workspace.root), included, os.fsencode(log.database.path), earlier, keeper.keep)
    if known and snapshot is known.snapshot:
        return Scan(tree=known.tree, changes=(), seq=last_seq, snapshot=snapshot)
    keeper.finish(snapshot)
    tree, changes = _changes_since(log, workspace, known, snapshot, keeper)
    seen = Scan(tree=tree, changes=changes, seq=last_seq, snapshot=snapshot)
    try:
        with log.database:
            if changes:
                last_seq = _append(log, workspace, _cause_of(log, workspace, cause, changes), seen)
                last_hash = log.hash_at(last_seq)
            if not snapshot.unreadable:
                cache.save(last_hash, Known(tree, snapshot))
    except StorageError as error:
        if not changes:
            return seen  # Only the cache could not be saved.
        return replace(seen, unrecorded=error)
    return replace(seen, seq=last_seq)


def _cause_of(log: Log, workspace: Workspace, given: Cause | CauseOf | None, changes: tuple[Change, ...]) -> Cause:
    if given is None:
        from .open_calls import call_around_this_command

        return call_around_this_command(log, workspace.root)
    return given(changes) if callable(given) else given


def _last_scan(log: Log, workspace: Workspace) -> tuple[int, bytes | None]:
    """The seq and the hash of the last event that a scan appended."""
    scans = log.by_kind("artifact.changed", workspace=workspace.id, key=Prefix("scan:"))
    for seq, link in scans.rows("seq", "hash", latest_first=True, limit=1):
        return seq, link
    return 0, b""


def _changes_since(
    log: Log, workspace: Workspace, known: Known | None, snapshot: Snapshot, keeper: Keeper
) -> tuple[str, tuple[Change, ...]]:
    """The digest of the files as they are now, and how they differ from the last scan's."""
    if known and _same_states(known.snapshot, snapshot):
        return known.tree, ()
    before = known.snapshot.artifacts() if known else artifacts_at(log, workspace.id)
    after = _unreadable_as_before(before, snapshot)
    paths = sorted({path for path, _ in before.items() ^ after.items()})
    return tree_digest(after), tuple(keeper.change(path, before.get(path), after.get(path)) for path in paths)


def _append(log: Log, workspace: Workspace, cause: Cause, seen: Scan) -> int:
    event = ArtifactChanged(
        changes=seen.changes, tree=seen.tree, call=cause.call, check=cause.check, subagent=cause.subagent
    )
    return log.append([Draft(event, cause.run, workspace.id, cause.actor, f"scan:{workspace.id}:{seen.seq}")])[0]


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
