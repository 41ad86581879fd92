"""Once the whole run is known, settles which files and test runs are the project's, and which are scratch."""

import posixpath
import re

from runcard.ledger.shell.syntax import UNKNOWN
from runcard.ledger.transcripts.values import is_within

from ..model import FileKind
from ..places import UNNAMED_ROOT, file_kind_of, has_scratch_name, is_by_product, is_leftover, is_temporary
from .history import History, SeenChange

_TEST_FILE = re.compile(r"(?:^|/)test_[^/]*$|[_.](?:test|spec)\.\w+$")
_HELPER_NAME = re.compile(
    r"(?:^|[_-])(?:tests?|check|verify|verification|validate|fix|apply|patch|edit|update|demo|example|try|inspect"
    r"|explore|investigate|analy[sz]e|trace|compare|minimal|simple|quick|final|issue|bug|edge|run)(?:[_.\d-]|$)"
)
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb")


def settle(history: History) -> None:
    _find_checkouts(history)
    project = history.project
    by_path: dict[str, list[SeenChange]] = {}
    history.all_changes = sorted(history.changes, key=lambda change: change.at)
    for change in history.all_changes:
        by_path.setdefault(change.path, []).append(change)
    history.test_runs = [t for t in history.test_runs if not _is_ad_hoc(t.script, by_path, history)]
    kept: list[SeenChange] = []
    for path, changes in by_path.items():
        shown, local = project.relative(path), project.local(path)
        if shown is None or (changes[0].basis != "observed" and is_by_product(local)):
            continue
        kind: FileKind = "scratch" if _is_scratch(local, changes, history) else file_kind_of(local)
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
    # A checkout that was made only to try the old code is not where the work is.
    project.checkouts = [each for each in project.checkouts if any(is_within(path, each) for path in edited)]
    works_at_home = any(project.relative(path) for path in edited)
    reworked = {each.path for each in history.changes if each.how == "modify" and each.path in history.first_read}
    in_temporary = set() if works_at_home else reworked  # Only these make a temporary folder the place of work.
    for run in history.test_runs:
        cwd = run.cwd
        if UNKNOWN in cwd or project.relative(cwd) is not None or project.root in run.command:
            continue
        if is_within(project.root, cwd) and not is_temporary(cwd):
            project.checkouts += [cwd] if cwd not in ("/", project.home) else []
        elif any(is_within(path, cwd) for path in (in_temporary if is_temporary(cwd) else edited)):
            project.checkouts.append(cwd)
        else:
            run.elsewhere = cwd


def _was_made_by_run(changes: list[SeenChange], history: History) -> bool:
    first = changes[0]
    read_before = history.first_read.get(first.path, first.at) < first.at
    return first.how == "create" or (first.how == "put" and not read_before)


def _is_ad_hoc(script: str | None, by_path: dict[str, list[SeenChange]], history: History) -> bool:
    """A repro script is not the project's tests, even if it is written with unittest."""
    if script is None or script not in by_path or not _was_made_by_run(by_path[script], history):
        return False
    local = history.project.local(script)
    return history.project.relative(script) is None or has_scratch_name(local) or file_kind_of(local) != "test"


def _is_scratch(local: str, changes: list[SeenChange], history: History) -> bool:
    first, last = changes[0], changes[-1]
    if is_leftover(local):
        return True
    if history.project.root == UNNAMED_ROOT and local.count("/") == 1:
        local = posixpath.basename(local)
    if not _was_made_by_run(changes, history):
        # Clearing up what a script of the run left behind.
        if first.how != "delete" or first.path in history.first_read:
            return False
        made = (c.path for c in history.all_changes if c.how in ("create", "put") and c.at < first.at)
        is_own_folder = any(is_within(path, first.path) for path in made if path not in history.first_read)
        is_loose = "/" not in local and _has_helper_name(local) and not local.endswith(_SCRIPTS)
        is_output = is_loose and file_kind_of(local) != "config"
        return has_scratch_name(local) or is_output or is_own_folder or _was_built(first, history)
    if has_scratch_name(local) and not _joins_project_folder(first, local, history):
        return True
    at_top = "/" not in local
    if last.how == "delete":
        # It was the run's own, unless the tests that ran meanwhile may have depended on it.
        is_own = _TEST_FILE.search(local) or _has_helper_name(local) or first.path in history.executed or first.captured
        return bool(is_own) or not any(first.at <= run.began < last.at for run in history.test_runs)
    if first.captured and at_top and local.endswith(".txt") and file_kind_of(local) == "code":
        return True
    if not (at_top and local.endswith(_SCRIPTS) and _has_helper_name(local)):
        return False
    tested = any(run.script == first.path or local in run.command for run in history.test_runs)
    return first.path in history.executed and not tested


def _was_built(change: SeenChange, history: History) -> bool:
    """A program with no suffix, named by a command that built it."""
    name = posixpath.basename(change.path)
    return "." not in name and any(name in run.command for run in history.tool_runs if run.began < change.at)


def _joins_project_folder(change: SeenChange, local: str, history: History) -> bool:
    """Only its folder has a throwaway's name, and the run read other files there, as in a package named `backup`."""
    top, _, rest = local.partition("/")
    if not rest or has_scratch_name(posixpath.basename(rest)):
        return False
    folder = change.path.removesuffix(local) + top + "/"
    changed = {each.path for each in history.changes if each.how != "modify"}
    return any(path.startswith(folder) and path not in changed for path in history.first_read)


def _has_helper_name(relative: str) -> bool:
    """Named as agents name the scripts that they try things with, though a project's own file could be too."""
    return _HELPER_NAME.search(relative.lower().partition("/")[0]) is not None and not relative.startswith("tests/")
