"""Keeps Python from testing code that is no longer there."""

import os
from contextlib import suppress

from ..base import system


def remove_outdated(root: str, files: list[bytes]) -> None:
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
