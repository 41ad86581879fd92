"""Once the whole run is known, settles which files and test runs are the project's, and which are scratch."""

from __future__ import annotations

import posixpath
import re
from bisect import bisect_left

from runcard.ledger.shell.syntax import UNKNOWN

from ..timeline import Moment
from .history import FileChange, History
from .model import FileKind
from .places import (
    UNNAMED_ROOT,
    has_helper_name,
    has_scratch_name,
    is_by_product,
    is_leftover,
    is_temporary,
    is_within,
    kind_of,
)

_TEST_FILE = re.compile(r"(?:^|/)test_[^/]*$|[_.](?:test|spec)\.\w+$")
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb")


def settle(history: History) -> None:
    _find_checkouts(history)
    project = history.project
    by_path: dict[str, list[FileChange]] = {}
    for change in sorted(history.changes, key=lambda change: change.at):
        by_path.setdefault(change.path, []).append(change)
    history.testings = [t for t in history.testings if not _is_ad_hoc(t.script, by_path, history)]
    kept: list[FileChange] = []
    for path, changes in by_path.items():
        shown, local = project.relative(path), project.local(path)
        if shown is None or (changes[0].basis != "observed" and is_by_product(local)):
            continue
        kind: FileKind = "scratch" if _is_scratch(local, changes, history) else kind_of(local)
        for change in changes:
            change.shown, change.kind = shown, kind
        kept += changes
    history.changes = sorted(kept, key=lambda change: change.at)
    history.doubts = [doubt for doubt in history.doubts if doubt.place is None or _is_ours(doubt.place, history)]


def _is_ours(place: str, history: History) -> bool:
    project = history.project
    if project.relative(place) is None:
        return UNKNOWN in place[:2] or (is_within(project.root, place) and not is_temporary(place))
    local = project.local(place)
    return not (is_by_product(local) or is_leftover(local))


def _find_checkouts(history: History) -> None:
    """Tests that ran outside the project count only if the run did its work there."""
    project = history.project
    edited = {change.path for change in history.changes}
    works_at_home = any(project.relative(path) for path in edited)
    for testing in history.testings:
        cwd = testing.cwd
        if UNKNOWN in cwd or project.relative(cwd) is not None or project.root in testing.command:
            continue
        if is_within(project.root, cwd) and not is_temporary(cwd):
            project.checkouts += [cwd] if cwd not in ("/", project.home) else []
        elif any(is_within(path, cwd) for path in edited) and not (is_temporary(cwd) and works_at_home):
            project.checkouts.append(cwd)
        else:
            testing.elsewhere = cwd


def _was_made_by_run(changes: list[FileChange], history: History) -> bool:
    first = changes[0]
    read_before = history.first_read.get(first.path, first.at) < first.at
    return first.how == "create" or (first.how == "put" and not read_before)


def _is_ad_hoc(script: str | None, by_path: dict[str, list[FileChange]], history: History) -> bool:
    """A repro script is not the project's tests, even if it is written with unittest."""
    if script is None or script not in by_path or not _was_made_by_run(by_path[script], history):
        return False
    local = history.project.local(script)
    return history.project.relative(script) is None or has_scratch_name(local) or kind_of(local) != "test"


def _is_scratch(local: str, changes: list[FileChange], history: History) -> bool:
    first, last = changes[0], changes[-1]
    if is_leftover(local):
        return True
    if history.project.root == UNNAMED_ROOT and local.count("/") == 1:
        local = posixpath.basename(local)
    if not _was_made_by_run(changes, history):
        # Clearing up what a script of the run left behind.
        unread = first.path not in history.first_read
        return first.how == "delete" and unread and (has_scratch_name(local) or _is_loose_output(local))
    if has_scratch_name(local) and not _joins_project_folder(first, local, history):
        return True
    tests_between = _tests_between(history, first.at, last.at)
    at_top = "/" not in local
    if last.how == "delete":
        # It was the run's own, unless the tests that ran meanwhile may have depended on it.
        is_a_test = _TEST_FILE.search(local) is not None
        return (
            not tests_between or is_a_test or has_helper_name(local) or first.path in history.executed or first.captured
        )
    if first.captured and at_top and local.endswith(".txt") and kind_of(local) == "code":
        return True
    if not (at_top and local.endswith(_SCRIPTS) and has_helper_name(local)):
        return False
    tested = any(testing.script == first.path or local in testing.command for testing in history.testings)
    return first.path in history.executed and not tested


def _joins_project_folder(change: FileChange, local: str, history: History) -> bool:
    """Only its folder has a throwaway's name, and the run read other files there, as in a package named `backup`."""
    top, _, rest = local.partition("/")
    if not rest or has_scratch_name(posixpath.basename(rest)):
        return False
    folder = change.path.removesuffix(local) + top + "/"
    changed = {each.path for each in history.changes if each.how != "modify"}
    return any(path.startswith(folder) and path not in changed for path in history.first_read)


def _is_loose_output(local: str) -> bool:
    return "/" not in local and has_helper_name(local) and not local.endswith(_SCRIPTS) and kind_of(local) != "config"


def _tests_between(history: History, start: Moment, end: Moment) -> bool:
    testings = history.testings
    index = bisect_left(testings, start, key=lambda testing: testing.began)
    return index < len(testings) and testings[index].began < end
