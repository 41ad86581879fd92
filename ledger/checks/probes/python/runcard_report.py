"""Writes a probe's facts where runcard reads them afterwards."""

from __future__ import annotations

import os

# Tests patch these, and some replace the whole file system.
_open, _write = os.open, os.write
HERE = os.path.dirname(os.path.abspath(__file__))
has_run_tests = False


class Report:
    def __init__(self, folder: str) -> None:
        from json import JSONEncoder

        self._encode = JSONEncoder().encode
        name = f"{os.getpid()}-{os.urandom(4).hex()}.jsonl"
        self._file = _open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)

    def add(self, **facts: object) -> None:
        try:  # noqa: SIM105 (contextlib would be one more import in every process)
            _write(self._file, (self._encode(facts) + "\n").encode())
        except OSError:
            pass  # A test closed the file.


def claim(*, has_workers: bool = False) -> Report | None:
    """Only the outermost runner reports. Its tests, and any runner that they start, get the user's own environment.

    A runner that has workers runs no test itself, and leaves the environment for them to claim.
    """
    global has_run_tests
    folder = os.environ.get("RUNCARD_PROBE_FOLDER")
    if folder is None:
        return None
    has_run_tests = True
    if not has_workers:
        _leave_the_environment()
    try:
        return Report(folder)
    except OSError:
        return None


def _leave_the_environment() -> None:
    del os.environ["RUNCARD_PROBE_FOLDER"]
    if "RUNCARD_REAL_ROOT" not in os.environ:  # In a copy, their imports still need redirecting.
        others = [each for each in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if each not in (HERE, "")]
        if others:
            os.environ["PYTHONPATH"] = os.pathsep.join(others)
