"""`audit` of real sessions, beside agentsview's `sync` of the same folders. It needs --transcripts, and Linux."""

import json
import shutil
import sqlite3
import uuid
from contextlib import closing

from bench_import import unpacked
from measuring import Row, best, command, ms


def as_clients_keep_them(transcripts, home):
    """Claude Code's and Codex's sessions. Returns how many bytes they have."""
    size = 0
    for path in sorted(transcripts.rglob("*.jsonl")):
        start = path.read_bytes()[:100_000]
        name = uuid.uuid5(uuid.NAMESPACE_URL, path.name)
        if b'"session_meta"' in start:
            place = home / f".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-{name}.jsonl"
        elif b'"sessionId"' in start and b'"parentUuid"' in start:
            place = home / f".claude/projects/-work-shop/{name}.jsonl"
        else:
            continue
        place.parent.mkdir(parents=True, exist_ok=True)
        size += path.rename(place).stat().st_size
    return size


def afresh(work, folder):
    def again():
        return work()

    again.prepare = lambda: shutil.rmtree(folder, ignore_errors=True)
    return again


def measure(bench):
    rival = shutil.which("agentsview")
    if not (bench.transcripts and rival):
        return
    home = bench.folder / "home"
    size = as_clients_keep_them(unpacked(bench), home)
    offline = ["unshare", "--map-root-user", "--net", "env", "-i", f"HOME={home}", "PATH=/usr/bin:/bin"]
    sync = command(*offline, "AGENTSVIEW_NO_DAEMON=1", rival, "sync", cwd=home)
    ledger = home / "runcard/ledger.db"
    audit = command(*offline, bench.runcard, "--ledger", ledger, "audit", "--all-projects", "--json", cwd=home)
    folders = [home / ".claude/projects", home / ".codex/sessions"]
    only_import = command(*offline, bench.runcard, "--ledger", ledger, "import", *folders, cwd=home)
    works = (afresh(only_import, ledger.parent), afresh(audit, ledger.parent), afresh(sync, home / ".agentsview"))
    imported, ours, theirs = best(*works, rounds=3)
    yield Row("Only importing real sessions: over agentsview's `sync`", imported / theirs, ms(imported, theirs))
    with closing(sqlite3.connect(home / ".agentsview/sessions.db")) as stored:
        (synced,) = stored.execute("SELECT count(*) FROM sessions").fetchone()
    detail = f"{ms(ours, theirs)}; {len(json.loads(audit()))} sessions against {synced}"
    yield Row(f"A first `audit` of {size / 1e6:.0f} MB: over agentsview's `sync`", ours / theirs, detail, at_most=0.6)
    audit = command(*offline, bench.runcard, "--ledger", ledger, "audit", "--all-projects", cwd=home)
    ours, theirs = best(audit, sync)
    yield Row("The same with nothing new", ours / theirs, ms(ours, theirs), at_most=1)
    one = next(folders[0].rglob("*.jsonl"))
    only_one = command(*offline, bench.runcard, "--ledger", ledger, "audit", one, cwd=home)
    ours, theirs = best(only_one, sync)
    yield Row("The floor: `audit` of one known session, which is mostly start-up", ours / theirs, ms(ours, theirs))
