"""A check's JUnit files. Only those that this execution wrote count."""

import glob
import os

from ..base import system
from ..base.errors import BadInput
from ..testoutput import Report, combine, read_junit
from ..workspace.listing import mark_of

MAX_REPORT_BYTES = 256 << 20


def marks(pattern: str | None, cwd: str) -> dict[str, int]:
    names = glob.glob(pattern, root_dir=cwd, recursive=True, include_hidden=True) if pattern else []
    return {path: mark_of(os.fsencode(path)) for path in (os.path.join(cwd, name) for name in sorted(names))}


def read_fresh(pattern: str | None, cwd: str, before: dict[str, int]) -> Report | str | None:
    """The report, or why there is none. None if the check has no `junit`."""
    if pattern is None:
        return None
    written = [path for path, mark in marks(pattern, cwd).items() if before.get(path) != mark]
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
