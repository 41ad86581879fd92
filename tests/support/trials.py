"""What the tests of trials share."""

import hashlib
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from runcard.ledger import Ledger
from runcard.ledger.api import log_of

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
_ENTER = {
    "overlay": "from runcard.ledger.checks.trials.overlay import enter; enter(folder, [], os.getcwd())",
    "copy": "from runcard.ledger.checks.trials.barrier import forbid_writes_outside as forbid; forbid(folder, [])",
}


@cache
def _is_allowed(isolation, folder):
    inner = Path(folder, isolation, "inner")
    inner.mkdir(parents=True)
    script = f"import os; folder = {str(inner)!r}; {_ENTER[isolation]}"
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0 or "CannotIsolate" in done.stderr, done.stderr
    return done.returncode == 0


@pytest.fixture(params=["overlay", "copy"])
def isolation(request, monkeypatch, tmp_path_factory):
    """Each way of keeping a trial from the project that this system allows."""
    if os.name == "nt" or not _is_allowed(request.param, tmp_path_factory.getbasetemp()):
        pytest.skip(f"this system allows no {request.param}")
    monkeypatch.setenv("RUNCARD_TRIALS", request.param)
    return request.param


def every_byte(*folders):
    """Of every file, link and folder but the ledger's own."""
    found = {}
    for place, inner, names in (each for folder in folders for each in os.walk(folder)):
        inner[:] = [name for name in inner if name not in (".runcard", "runcard")]
        for path in (Path(place, name) for name in (*inner, *names)):
            if path.is_symlink():
                found[path] = os.readlink(path)
            elif path.is_file():
                found[path] = path.stat().st_mode, path.stat().st_mtime_ns, hashlib.sha256(path.read_bytes()).digest()
            else:
                found[path] = "folder"
    return found


def trials_of(project):
    with Ledger.open(workspace=project.root) as ledger:
        return [record.event for record in log_of(ledger).by_kind("trial.finished").records()]
