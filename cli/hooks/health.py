"""What `doctor` looks at."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import sqlite3
import tomllib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from runcard.ledger.base.errors import LedgerError
from runcard.ledger.base.phrases import count, listed, moment
from runcard.ledger.core.events import SessionNoted
from runcard.ledger.recording import spool
from runcard.ledger.recording.payloads import EVENTS
from runcard.ledger.store.log import Log
from runcard.ledger.store.query import Filters
from runcard.ledger.workspace.locate import Workspace

from . import prepush, settings

_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "fuse.sshfs", "ceph", "glusterfs", "afs")


Status = Literal["ok", "off", "unknown", "problem"]
Seen = tuple[Status, str]


class Finding(Struct, frozen=True):
    subject: str
    status: Status
    detail: str


def examine(log: Log, workspace: Workspace) -> list[Finding]:
    probes: list[tuple[str, Callable[[], Seen]]] = [
        ("ledger", lambda: _ledger(log)),
        ("gaps", lambda: _gaps(log, workspace)),
        ("sqlite", lambda: _sqlite(log.database.path)),
        *((client, partial(_client, log, workspace, client)) for client in EVENTS),
        ("git", lambda: _git(workspace)),
    ]
    findings = []
    for subject, probe in probes:
        try:
            findings.append(Finding(subject, *probe()))
        except (LedgerError, OSError) as error:
            findings.append(Finding(subject, "problem", str(error)))
    return findings


def _ledger(log: Log) -> Seen:
    path = log.database.path
    if log.ledger_id() is None:
        return "off", f"{path} will be created by the first write"
    size = sum(os.path.getsize(path + suffix) for suffix in ("", "-wal") if os.path.exists(path + suffix))
    detail = f"{path}: {count(log.head(), 'event')}, {size / 1e6:,.1f} MB"
    return ("ok", detail) if log.database.writable else ("problem", f"{detail}; it cannot be written")


def _gaps(log: Log, workspace: Workspace) -> Seen:
    with suppress(LedgerError):
        spool.drain(log, workspace)
    if waiting := spool.waiting(log, workspace):
        return "problem", f"{count(len(waiting), 'payload')} in {os.path.dirname(waiting[0])} cannot be recorded yet"
    lost = [
        path for folder in spool.folders(log.database.path, workspace) for path in Path(folder).glob("*.unreadable")
    ]
    if lost:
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
    files = dict.fromkeys(settings.settings_file(client, workspace, user=user) for user in (False, True))
    installed = {path: commands for path in files if (commands := settings.installed_commands(client, path))}
    sessions = log.by_kind("session.opened", workspace=workspace.id, body={"format": client}).distinct("run")
    here: list[Filters] = [{"workspace": None}, {"workspace": workspace.id}]
    hooked = (log.find(run=run, any_of=here, body={"position": None}).max("recorded_us") for run in sessions)
    last_us = max(filter(None, hooked), default=None)
    fired = f"last fired at {moment(last_us)}" if last_us else "never fired here"
    if not installed:
        return "off", f"not installed ({fired}); `runcard hooks install {client}` adds it"
    path, commands = next(iter(installed.items()))
    again = f"run `runcard hooks install {client}` again"
    if lacking := [event for event in EVENTS[client] if event not in commands]:
        return "problem", f"{path} has no hook for {listed(lacking)}; {again}"
    if not shutil.which(program := shlex.split(next(iter(commands.values())))[0]):
        return "problem", f"{path} names {program}, which is not there; {again}"
    if doubt := _distrust(client, path, workspace):
        return "unknown" if last_us else "problem", f"installed in {path}, {fired}, but {doubt}"
    return "ok" if last_us else "unknown", f"installed in {path}; {fired}"


def _distrust(client: str, path: Path, workspace: Workspace) -> str | None:
    folder = settings.user_folder(client)
    try:
        if client == "claude-code":
            return "`disableAllHooks` is set" if _json_in(path).get("disableAllHooks") else None
        is_trusted = _codex_trusts(folder, path) if client == "codex" else _gemini_trusts(folder, workspace)
    except (ValueError, AttributeError, TypeError):
        return f"its trust settings in {folder} cannot be read"
    return None if is_trusted else f"no trust in it is on record. {settings.TRUST_STEPS[client]}"


def _json_in(path: Path) -> Any:
    return json.loads(settings.read_text(path) or "{}")


def _codex_trusts(folder: Path, hooks_file: Path) -> bool:
    state = tomllib.loads(settings.read_text(folder / "config.toml") or "").get("hooks", {}).get("state", {})
    return any(name.startswith(f"{hooks_file}:") and "trusted_hash" in entry for name, entry in state.items())


def _gemini_trusts(folder: Path, workspace: Workspace) -> bool:
    rules = _json_in(folder / "trustedFolders.json").items()
    roots = [Path(at).parent if level == "TRUST_PARENT" else at for at, level in rules if level != "DO_NOT_TRUST"]
    is_listed = any(map(Path(workspace.root).is_relative_to, roots))
    return is_listed or os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true"


def _git(workspace: Workspace) -> Seen:
    with suppress(LedgerError):
        if prepush.is_installed(settings.read_text(path := prepush.hook_file(workspace))):
            return (
                ("ok", f"installed in {path}") if os.access(path, os.X_OK) else ("problem", f"{path} is not executable")
            )
    return "off", "not installed; `runcard hooks install git` adds it"
