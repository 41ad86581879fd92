"""What `doctor` looks at."""

import os
import shlex
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec import Struct

from runcard.ledger.base.errors import LedgerError
from runcard.ledger.base.phrases import count, listed, moment
from runcard.ledger.clients import CLIENTS, load_client
from runcard.ledger.core.events import SessionNoted
from runcard.ledger.recording import spool
from runcard.ledger.store.log import Log
from runcard.ledger.store.query import EventFilters
from runcard.ledger.store.verify import require_sound
from runcard.ledger.workspace.locate import Workspace
from runcard.projections.tables.integrity import require_sound_tables

from . import prepush, settings

_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "fuse.sshfs", "ceph", "glusterfs", "afs")


Health = Literal["ok", "off", "unknown", "problem"]
Seen = tuple[Health, str]


class Diagnosis(Struct, frozen=True):
    subject: str
    status: Health
    detail: str


def examine(log: Log, workspace: Workspace) -> list[Diagnosis]:
    probes: list[tuple[str, Callable[[], Seen]]] = [
        ("ledger", lambda: _ledger(log)),
        ("gaps", lambda: _gaps(log, workspace)),
        ("sqlite", lambda: _sqlite(log.database.path)),
        *((client, partial(_client, log, workspace, client)) for client in CLIENTS),
        ("git", lambda: _git(workspace)),
    ]
    findings = []
    for subject, probe in probes:
        try:
            findings.append(Diagnosis(subject, *probe()))
        except (LedgerError, OSError) as error:
            findings.append(Diagnosis(subject, "problem", str(error)))
    return findings


def _ledger(log: Log) -> Seen:
    path = log.database.path
    if log.ledger_id() is None:
        return "off", f"{path} will be created by the first write"
    require_sound(log)
    require_sound_tables(log)
    size = sum(os.path.getsize(path + suffix) for suffix in ("", "-wal") if os.path.exists(path + suffix))
    detail = f"{path}: {count(log.head(), 'event')}, {size / 1e6:,.1f} MB"
    if not log.database.writable:
        return "problem", f"{detail}; it cannot be written"
    if cause := log.database.replicate():
        return "unknown", f"{detail}; its replica cannot be updated ({cause}), so `git clean -x` would lose history"
    return "ok", detail


def _gaps(log: Log, workspace: Workspace) -> Seen:
    with suppress(LedgerError):
        spool.drain(log, workspace)
    if waiting := spool.waiting(log, workspace):
        return "problem", f"{count(len(waiting), 'payload')} in {os.path.dirname(waiting[0])} cannot be recorded yet"
    folders = map(Path, spool.folders(log.database.path, workspace))
    if lost := [path for folder in folders for path in folder.glob("*.unreadable")]:
        return "problem", f"{count(len(lost), 'payload')} in {lost[0].parent} could not be read; look, then delete them"
    notes = log.of_kind("session.noted", workspace.id)
    if gaps := [(r, r.event) for r in notes if isinstance(r.event, SessionNoted) and r.event.what == "gap"]:
        record, note = gaps[-1]
        last = f"the last at #{record.seq}, {moment(record.occurred_us or 0)}: {note.detail}"
        return "problem", f"{count(len(gaps), 'hook')} failed, and the audit shows where; {last}"
    return "ok", "no hook has failed"


def has_wal_reset_fix(version: tuple[int, ...]) -> bool:
    return version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)


def _sqlite(path: str) -> Seen:
    if (kind := _file_system(path)).startswith(_NETWORK_FILE_SYSTEMS):
        return "problem", f"the ledger is on {kind}, where SQLite's WAL is not safe; move it with RUNCARD_LEDGER"
    if has_wal_reset_fix(sqlite3.sqlite_version_info):
        return "ok", sqlite3.sqlite_version
    return "ok", (
        f"{sqlite3.sqlite_version} has the WAL-reset race that 3.51.3 fixes. runcard's lock keeps its own writers "
        "apart; do not let another program write to the ledger while it runs"
    )


def _file_system(path: str) -> str:
    with suppress(OSError):
        mounts = [line.split()[1:3] for line in Path("/proc/mounts").read_text(errors="replace").splitlines()]
        return max(((at, kind) for at, kind in mounts if Path(path).is_relative_to(at)), default=("", ""))[1]
    return ""


def _client(log: Log, workspace: Workspace, client: str) -> Seen:
    """Of a client that is started in the current folder."""
    known = load_client(client).settings()
    places, *elsewhere = settings.places_of(client, workspace, Path.cwd())
    installed = settings.installed(client, places)
    sessions = log.by_kind("session.opened", workspace=workspace.id, body={"format": client}).distinct("run")
    here: list[EventFilters] = [{"workspace": None}, {"workspace": workspace.id}]
    hooked = (log.find(run=run, any_of=here, body={"position": None}).max("recorded_us") for run in sessions)
    last_us = max(filter(None, hooked), default=None)
    fired = f"last fired at {moment(last_us)}" if last_us else "never fired here"
    again = f"run `runcard hooks install {client}` again"
    if not installed:
        files = settings.project_files(client, workspace)
        if unread := next((path for path in files if known.installed_commands(path, client)), None):
            return "problem", f"{unread} is not read by a session that starts here; {again}, or add --user"
        return "off", f"not installed ({fired}); `runcard hooks install {client}` adds it"
    path, commands = max(installed.items(), key=lambda each: len(each[1]))
    if lacking := [event for event in load_client(client).hooks().events if event not in commands]:
        return "problem", f"{path} has no hook that always runs at {listed(lacking)}; {again}"
    for program in {shlex.split(command)[0] for command in commands.values()}:
        if not shutil.which(program):
            return "problem", f"{path} names {program}, which is not there; {again}"
    try:
        if why := known.why_off(path, places):
            return "problem", f"installed in {path}, but no hook runs: {why}"
        if not any(known.is_trusted(each, places) for each in installed):
            doubt = f"installed in {path}, {fired}, but no trust in it is on record. {known.trust_step}"
            return "unknown" if last_us else "problem", doubt
    except (ValueError, AttributeError, TypeError) as error:
        return "unknown", f"installed in {path}, {fired}, but some of its settings cannot be read ({error})"
    if unguarded := [str(each.top) for each in elsewhere if not settings.installed(client, each)]:
        return "problem", f"installed in {path}, but not for the worktree {listed(unguarded)}; {again}"
    return "ok" if last_us else "unknown", f"installed in {path}; {fired}"


def _git(workspace: Workspace) -> Seen:
    with suppress(LedgerError):
        for path in prepush.installed_in(workspace):
            if prepush.is_run(workspace, path):
                return "ok", f"installed in {path}"
            why = "is not executable" if path == prepush.hook_file(workspace) else "is not where git looks now"
            return "problem", f"{path} {why}; run `runcard hooks install git` again"
    return "off", "not installed; `runcard hooks install git` adds it"
