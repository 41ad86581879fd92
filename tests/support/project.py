"""A small project, and runcard run in it as a user would."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from runcard.cli.group import cli

FIXTURES = Path(__file__).parents[2] / "fixtures"
RUNCARD = [sys.executable, "-m", "runcard.cli"]
# Passes while value.txt says "good".
GOOD = "grep -q good value.txt"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Clock:
    """Real time, which a test can move on."""

    def __init__(self):
        self.ahead_us = 0

    def __call__(self):
        return time.time_ns() // 1000 + self.ahead_us

    def advance(self, *, minutes=0, hours=0):
        self.ahead_us += round((minutes + hours * 60) * 60e6)


class Project:
    def __init__(self, root):
        root.mkdir(parents=True, exist_ok=True)
        self.root = root.resolve()
        (self.root / ".runcard").mkdir(exist_ok=True)
        self.write("value.txt", "good\n")

    @property
    def database(self):
        return self.root / ".runcard" / "ledger.db"

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def git(self, *arguments, cwd=None):
        if os.name == "nt" and not shutil.which("git"):
            pytest.skip("git is not installed")
        settings = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "protocol.file.allow=always"]
        done = subprocess.run(["git", *settings, *arguments], cwd=cwd or self.root, check=True, capture_output=True)
        return done.stdout.decode()

    def commit(self, cwd=None):
        if not ((cwd or self.root) / ".git").exists():
            self.git("init", "-q", "-b", "main", cwd=cwd)
        self.git("add", "-A", cwd=cwd)
        self.git("commit", "-q", "--allow-empty", "-m", "Work", cwd=cwd)

    def run(self, *arguments, cwd="."):
        """In this process, which is quick."""
        before = os.getcwd()
        os.chdir(self.root / cwd)
        try:
            done = CliRunner().invoke(cli, [str(each) for each in arguments], catch_exceptions=False)
        finally:
            os.chdir(before)
        return Result(done.exit_code, done.stdout, done.stderr)

    def spawn(self, *arguments, stdin=b"", **options):
        """In a process of its own."""
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        done = subprocess.run(
            [*RUNCARD, *map(str, arguments)], cwd=self.root, input=data, capture_output=True, **options
        )
        return Result(done.returncode, done.stdout.decode(), done.stderr.decode())

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*RUNCARD, *map(str, arguments)], cwd=self.root, text=True, **pipes)

    def stored_bytes(self):
        """Everything in the ledger's files, with whatever is compressed also unpacked."""
        import sqlite3
        import zlib

        connection = sqlite3.connect(self.database)
        packed = connection.execute("SELECT data FROM texts UNION ALL SELECT data FROM contents WHERE data NOT NULL")
        unpacked = [data if data[:1] == b"{" else zlib.decompress(data) for (data,) in packed]
        connection.close()
        raw = subprocess.run(["cat", *self.database.parent.glob("ledger.db*")], capture_output=True).stdout
        return b"".join([raw, *unpacked])


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def tamper(database, *statements):
    """Edits the file as someone with SQLite could, past the triggers."""
    import sqlite3

    connection = sqlite3.connect(database, isolation_level=None)
    for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
        connection.execute(f"DROP TRIGGER {name}")
    for statement in statements:
        connection.execute(*((statement,) if isinstance(statement, str) else statement))
    connection.close()
