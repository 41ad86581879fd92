"""What an earlier execution left behind, and must not count for this one: JUnit files and Python's bytecode."""

import glob
import os
from contextlib import suppress

from ..base import system
from ..base.errors import BadInput
from ..testoutput import RunnerReport, combine, read_junit
from ..workspace.listing import mark_of

MAX_REPORT_BYTES = 256 << 20


def report_marks(pattern: str | None, cwd: str) -> dict[str, int]:
    names = glob.glob(pattern, root_dir=cwd, recursive=True, include_hidden=True) if pattern else []
    return {path: mark_of(os.fsencode(path)) for path in (os.path.join(cwd, name) for name in sorted(names))}


def fresh_report(pattern: str | None, cwd: str, before: dict[str, int]) -> RunnerReport | str | None:
    """The report, or why there is none. None if the check has no `junit`."""
    if pattern is None:
        return None
    written = [path for path, mark in report_marks(pattern, cwd).items() if before.get(path) != mark]
    if not written:
        return f"it did not write the report {pattern}; correct `junit`, or the command"
    reports = []
    for path in written:
        try:
            with open(path, "rb") as file:
                reports.append(read_junit(file.read(MAX_REPORT_BYTES)))
        except (OSError, BadInput) as error:
            return f"the report {system.relative(path, cwd)} cannot be read: {error}"
    return combine(reports)


def remove_old_bytecode(root: str, files: list[bytes]) -> None:
    """Python trusts a cached module whose source has the same size and the same second of mtime.

    A quick one-character edit can keep both, so any cache that is not younger than its source's ctime goes.
    """
    for folder in {path.rpartition(b"/")[0] for path in files if path.endswith(b".py")}:
        sources = os.path.join(os.fsencode(root), folder)
        with suppress(OSError), os.scandir(os.path.join(sources, b"__pycache__")) as entries:
            for entry in entries:
                with suppress(OSError):
                    source = system.stat(os.path.join(sources, entry.name.partition(b".")[0] + b".py"))
                    if entry.name.endswith(b".pyc") and entry.stat().st_mtime_ns <= source.st_ctime_ns:
                        os.unlink(entry.path)
