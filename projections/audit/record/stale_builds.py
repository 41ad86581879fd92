"""Finds test runs of a binary that was built before the latest edit."""

import re

from ...timeline import START
from .history import History, TestRun

# These run whatever was last built.
_DOES_NOT_BUILD = re.compile(r"^ctest\b|--(?:no|skip)-build\b|\btest-without-building\b|\bsurefire:test\b")
_COMPILED = re.compile(r"\.(?:cs|fs|c|cc|cpp|cxx|h|hpp|m|mm|swift|java|kt)$")


def doubt_stale_builds(history: History) -> None:
    for run in history.test_runs:
        if run.outcome == "passed" and _DOES_NOT_BUILD.search(run.command):
            _doubt_if_unbuilt(history, run)


def _doubt_if_unbuilt(history: History, run: TestRun) -> None:
    edits = [change for change in history.net_changes(START, run.began) if _COMPILED.search(change.path)]
    if not edits:
        return
    edit = edits[-1]
    builds = [each for each in history.tool_runs if "build" in each.subjects and edit.at < each.began <= run.began]
    if any(build.passed is not False for build in builds):
        return
    if any(edit.at < unread.at < run.began for unread in history.unread):
        return
    run.outcome = "unknown"
    run.note = f"nothing had built the edit at #{edit.seq}, so it ran an older binary"
    run.is_idle = True
