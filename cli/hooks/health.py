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
from runcard.ledger.clients.protocol import Places
from runcard.ledger.core.events import SessionNoted
from runcard.ledger.recording import spool
from runcard.ledger.store.log import Log
from runcard.ledger.store.query import EventFilters
from runcard.ledger.store.verify import require_sound
from runcard.ledger.workspace.locate import Workspace
from runcard.projections.tables.integrity import require_sound_tables

from . import push_bypasses, push_script, settings

_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "fuse.sshfs", "ceph", "glusterfs", "afs")


Health = Literal["ok", "off", "unknown", "problem"]
Seen = tuple[Health, str]  # A status, with its detail.


class Diagnosis(Struct, frozen=True):
    subject: str
    status: Health
    detail: str


def examine(log: Log, workspace: Workspace) -> list[Diagnosis]:
    probes: dict[str, Callable[[], Seen]] = {
        "ledger": partial(_ledger, log),
        "gaps": partial(_gaps, log, workspace),
        "sqlite": partial(_sqlite, log.database.path),
    }
    for client in CLIENTS:
        probes[client] = partial(_client, log, workspace, client)
    probes["git"] = partial(_git, workspace)
    findings = []
    for subject, probe in probes.items():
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
    size = 0
    for file in (path, f"{path}-wal"):
        if os.path.exists(file):
            size += os.path.getsize(file)
    detail = f"{path}: {count(log.head(), 'event')}, {size / 1e6:,.1f} MB"
    if not log.database.writable:
        return "problem", f"{detail}; it cannot be written"
    cause = log.database.replicate()
    if cause:
        return "unknown", f"{detail}; its replica cannot be updated ({cause}), so `git clean -x` would lose history"
    return "ok", detail


def _gaps(log: Log, workspace: Workspace) -> Seen:
    with suppress(LedgerError):
        spool.drain(log, workspace)
    waiting = spool.waiting(log, workspace)
    if waiting:
        return "problem", f"{count(len(waiting), 'payload')} in {os.path.dirname(waiting[0])} cannot be recorded yet"
    lost: list[Path] = []
    for folder in spool.folders(log.database.path, workspace):
        lost.extend(Path(folder).glob("*.unreadable"))
    if lost:
        return "problem", f"{count(len(lost), 'payload')} in {lost[0].parent} could not be read; look, then delete them"
    gaps = []
    for record in log.of_kind("session.noted", workspace.id):
        if isinstance(record.event, SessionNoted) and record.event.what == "gap":
            gaps.append((record, record.event))
    if gaps:
        record, note = gaps[-1]
        last = f"the last at #{record.seq}, {moment(record.occurred_us or 0)}: {note.detail}"
        return "problem", f"{count(len(gaps), 'hook')} failed, and the audit shows where; {last}"
    return "ok", "no hook has failed"


def has_wal_reset_fix(version: tuple[int, ...]) -> bool:
    is_backported = (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)
    return version >= (3, 51, 3) or is_backported


def _sqlite(path: str) -> Seen:
    kind = _file_system(path)
    if kind.startswith(_NETWORK_FILE_SYSTEMS):
        return "problem", f"the ledger is on {kind}, where SQLite's WAL is not safe; move it with RUNCARD_LEDGER"
    if has_wal_reset_fix(sqlite3.sqlite_version_info):
        return "ok", sqlite3.sqlite_version
    return "ok", (
        f"{sqlite3.sqlite_version} has the WAL-reset race that 3.51.3 fixes. runcard's lock keeps its own writers "
        "apart; do not let another program write to the ledger while it runs"
    )


def _file_system(path: str) -> str:
    """The type of the file system that holds the path, or "" if that is not known."""
    try:
        table = Path("/proc/mounts").read_text(errors="replace")
    except OSError:
        return ""
    mounts = []
    for line in table.splitlines():
        mount_point, kind = line.split()[1:3]
        if Path(path).is_relative_to(mount_point):
            mounts.append((mount_point, kind))
    if not mounts:
        return ""
    _, innermost_kind = max(mounts)
    return innermost_kind


def _client(log: Log, workspace: Workspace, client: str) -> Seen:
    """Whether the hooks would run if the client were started in the current folder."""
    known = load_client(client).settings()
    here, *other_worktrees = settings.places_of(client, workspace, Path.cwd())
    installed = settings.installed(client, here)
    last_fired_us = _last_fired_us(log, workspace, client)
    fired = "never fired here"
    if last_fired_us:
        fired = f"last fired at {moment(last_fired_us)}"
    install_again = f"run `runcard hooks install {client}` again"

    if not installed:
        for path in settings.project_files(client, workspace):
            if known.installed_commands(path, client):
                return "problem", f"{path} is not read by a session that starts here; {install_again}"
        return "off", f"not installed ({fired}); `runcard hooks install {client}` adds it"

    path = max(installed, key=lambda file: len(installed[file]))  # The file with the most hooks.
    fault = _fault_in_commands(client, installed[path])
    if fault:
        return "problem", f"{path} {fault}; {install_again}"
    try:
        why_off = known.why_off(path, here)
        if why_off:
            return "problem", f"installed in {path}, but no hook runs: {why_off}"
        is_trusted = any(known.is_trusted(file, here) for file in installed)
    except (ValueError, AttributeError, TypeError) as error:
        return "unknown", f"installed in {path}, {fired}, but some of its settings cannot be read ({error})"
    if not is_trusted:
        doubt = f"installed in {path}, {fired}, but no trust in it is on record. {known.trust_step}"
        if last_fired_us:
            return "unknown", doubt
        return "problem", doubt

    fault = _fault_in_subfolders(client, here)
    if fault:
        return "problem", f"installed in {path}, but {fault}; {install_again}"
    unguarded = [str(places.top) for places in other_worktrees if not settings.installed(client, places)]
    if unguarded:
        return "problem", f"installed in {path}, but not for the worktree {listed(unguarded)}; {install_again}"
    status: Health = "ok" if last_fired_us else "unknown"
    return status, f"installed in {path}; {fired}"


def _fault_in_subfolders(client: str, here: Places) -> str | None:
    if not settings.reads_only_start_folder(client):
        return None
    user_file = settings.user_file(client)
    commands = settings.installed(client, here).get(user_file)
    if not commands:
        return "no hook runs for a session that starts in a subfolder"
    fault = _fault_in_commands(client, commands)
    if fault:
        return f"{user_file}, which covers subfolders, {fault}"
    return None


def _last_fired_us(log: Log, workspace: Workspace, client: str) -> int | None:
    sessions = log.by_kind("session.opened", workspace=workspace.id, body={"format": client}).distinct("run")
    in_this_workspace: list[EventFilters] = [{"workspace": None}, {"workspace": workspace.id}]
    times = []
    for run in sessions:
        # An imported event has a position in its transcript, and one from a hook has none.
        from_hooks = log.find(run=run, any_of=in_this_workspace, body={"position": None})
        latest_us = from_hooks.max("recorded_us")
        if latest_us:
            times.append(latest_us)
    return max(times, default=None)


def _fault_in_commands(client: str, commands: dict[str, str]) -> str | None:
    lacking = [event for event in load_client(client).hooks().events if event not in commands]
    if lacking:
        return f"has no hook that always runs at {listed(lacking)}"
    programs = {shlex.split(command)[0] for command in commands.values()}
    for program in programs:
        if not shutil.which(program):
            return f"names {program}, which is not there"
    return None


def _git(workspace: Workspace) -> Seen:
    scripts = {}
    with suppress(LedgerError):
        scripts = push_script.installed_in(workspace)
    if not scripts:
        return "off", "not installed; `runcard hooks install git` adds it"
    path, text = next(iter(scripts.items()))
    install_again = "run `runcard hooks install git` again"
    fault = push_bypasses.why_not_run(workspace, path)
    if fault:
        return "problem", f"{path} {fault}; {install_again}"
    program = push_script.program_in(text, workspace)
    if not shutil.which(program):
        return "problem", f"{path} names {program}, which is not there; {install_again}"
    bypasses = [*push_bypasses.in_other_worktrees(workspace), *push_bypasses.other_ways_to_push(workspace)]
    if bypasses:
        return "problem", f"installed in {path}. {' '.join(bypasses)}"
    if not push_script.runs_first(text, workspace):
        return "unknown", f"installed in {path}, but after commands that may exit or use its input; {install_again}"
    return "ok", f"installed in {path}"
