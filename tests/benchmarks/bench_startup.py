"""Whole commands, from a normal install: hooks, `status` and `passed`, in small and large projects and ledgers."""

import contextlib
import itertools
import json
import os
import time

from measuring import Row, best, command, ms
from realistic import fill, project

from runcard.ledger import Ledger

LIBRARIES = """from runcard.cli.main import _import_msgspec_without_typing_extensions
_import_msgspec_without_typing_extensions()
import hashlib, os, re, sqlite3, threading
os._exit(0)"""
_calls = itertools.count()


def hook(bench, root, event, edit=False, read=False):
    def payload():
        number = next(_calls)
        if edit:
            (root / "package0/module0/file0.py").write_text(f"VALUE = {number}\n")
        fields = {"session_id": "bench", "cwd": str(root), "hook_event_name": event, "tool_use_id": f"toolu_{number}"}
        said = {"tool_name": "Bash", "tool_input": {"command": "make build"}, "tool_response": {"stdout": "Built.\n"}}
        if read:
            said = {"tool_name": "Read", "tool_input": {"file_path": str(root / "package0/module0/file0.py")}}
        return json.dumps(fields | said).encode()

    run = command(bench.runcard, "hook", "claude-code", cwd=root, stdin=payload)

    def work():
        assert run() == b""

    return work


def passing(bench, name, files, events=0):
    root = project(bench.folder / name, files)
    with Ledger.open(workspace=root, durability="normal") as ledger:
        fill(ledger, events)
        time.sleep(0.1)
        assert ledger.check(command="true")
    return root


def measure(bench):
    events = 10_000_000 if bench.full else 200_000
    small, large = passing(bench, "small", 1000, 1000), passing(bench, "large", 1000, events)
    for name, work in (
        ("`status`", lambda root: command(bench.runcard, "status", cwd=root)),
        ("`passed`", lambda root: command(bench.runcard, "passed", cwd=root)),
        ("A hook", lambda root: hook(bench, root, "PreToolUse")),
    ):
        late, early = best(work(large), work(small), rounds=15)
        yield Row(f"{name} at {events:,} events: over 1,000", late / early, ms(late, early), at_most=1.3)
    yield from hooks(bench, small)
    yield from wide_project(bench)
    yield from long_history(bench, 3650 if bench.full else 500)


def hooks(bench, root):
    rows = (
        ("A hook before a call, scanning 1,000 files", hook(bench, root, "PreToolUse")),
        ("A hook after a call that edited one of them", hook(bench, root, "PostToolUse", edit=True)),
        ("A hook before a call that only reads", hook(bench, root, "PreToolUse", read=True)),
        ("Only importing the libraries that a hook needs", command(bench.python, "-c", LIBRARIES)),
    )
    bare, *times = best(command(bench.python, "-c", "pass"), *(work for _, work in rows), rounds=30)
    for (name, _), took in zip(rows, times, strict=True):
        yield Row(f"{name}: over `python -c pass`", took / bare, ms(took, bare))


def wide_project(bench):
    wide, tiny = passing(bench, "wide", 20_000), passing(bench, "tiny", 5)
    passed = [command(bench.runcard, "passed", cwd=root) for root in (wide, tiny)]
    files = [bytes(path.relative_to(wide)) for path in wide.rglob("*.py")]

    def only_lstat():
        with contextlib.chdir(wide):
            assert all(map(os.lstat, files))

    ours, overhead, git, least = best(*passed, command("git", "status", cwd=wide), only_lstat, rounds=15)
    work, extra = "`passed` on 20,000 files, less a tiny project: over `git status`", ours - overhead
    yield Row(work, extra / git, ms(extra, git), at_most=1.2)
    yield Row("Only Python's `lstat` of each of those files: over `git status`", least / git, ms(least, git))


def long_history(bench, checks):
    old, young = passing(bench, "old", 20), passing(bench, "young", 20)
    with Ledger.open(workspace=old, durability="normal") as ledger:
        run = ledger.resume(ledger.passed().run)
        for number in range(checks - 1):
            (old / "package0/module0/file0.py").write_text(f"VALUE = {number}\n")
            assert run.check()
    for name in ("passed", "check"):
        late, early = best(*(command(bench.runcard, name, cwd=root) for root in (old, young)), rounds=9)
        yield Row(f"`{name}` after {checks:,} checks: over the first", late / early, ms(late, early), at_most=1.3)
