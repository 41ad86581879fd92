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
    history.all_changes = sorted(history.changes, key=lambda change: change.at)
    by_path: dict[str, list[SeenChange]] = {}
    for change in history.all_changes:
        by_path.setdefault(change.path, []).append(change)
    history.test_runs = [run for run in history.test_runs if not _is_ad_hoc(run.script, by_path, history)]
    history.changes = _changes_in_project(by_path, history)
    history.doubts = [doubt for doubt in history.doubts if doubt.place is None or _is_ours(doubt.place, history)]


def _changes_in_project(by_path: dict[str, list[SeenChange]], history: History) -> list[SeenChange]:
    """In order of time. It also sets each change's `shown` and `kind`."""
    kept: list[SeenChange] = []
    for path, changes in by_path.items():
        shown = history.project.relative(path)
        if shown is None:
            continue
        local = history.project.local(path)
        if changes[0].basis != "observed" and is_by_product(local):
            continue
        kind: FileKind = "scratch" if _is_scratch(local, changes, history) else file_kind_of(local)
        for change in changes:
            change.shown = shown
            change.kind = kind
        kept += changes
    return sorted(kept, key=lambda change: change.at)


def _is_ours(place: str, history: History) -> bool:
    project = history.project
    if project.relative(place) is None:
        is_unknown = UNKNOWN in place[:2]
        holds_the_project = is_within(project.root, place) and not is_temporary(place)
        return is_unknown or holds_the_project
    local = project.local(place)
    return not (is_by_product(local) or is_leftover(local))


def _find_checkouts(history: History) -> None:
    """Tests that ran outside the project count only if the run did its work there."""
    project = history.project
    edited = {change.path for change in history.changes}
    # A checkout without edits was made only to try the old code.
    project.checkouts = [checkout for checkout in project.checkouts if _holds_any(checkout, edited)]
    # A temporary folder counts only if the run edited nothing in the project, and read and modified files there.
    reworked = set()
    if not any(map(project.relative, edited)):
        reworked = {change.path for change in history.changes if change.how == "modify"} & history.first_read.keys()
    for run in history.test_runs:
        cwd = run.cwd
        may_test_project = UNKNOWN in cwd or project.relative(cwd) is not None or project.root in run.command
        if may_test_project:
            continue
        if is_within(project.root, cwd) and not is_temporary(cwd):
            if cwd not in ("/", project.home):
                project.checkouts.append(cwd)
        elif _holds_any(cwd, reworked if is_temporary(cwd) else edited):
            project.checkouts.append(cwd)
        else:
            run.elsewhere = cwd


def _holds_any(folder: str, paths: set[str]) -> bool:
    return any(is_within(path, folder) for path in paths)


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
    """`changes` are all those of one file, in order."""
    first = changes[0]
    last = changes[-1]
    if is_leftover(local):
        return True
    if history.project.root == UNNAMED_ROOT and local.count("/") == 1:
        local = posixpath.basename(local)
    if not _was_made_by_run(changes, history):
        return _is_clean_up(first, local, history)
    if has_scratch_name(local) and not _joins_project_folder(first, local, history):
        return True
    if last.how == "delete":
        return _was_throwaway(first, last, local, history)
    if "/" in local:
        return False
    is_saved_output = first.captured and local.endswith(".txt") and file_kind_of(local) == "code"
    return is_saved_output or _is_helper_script(first.path, local, history)


def _is_clean_up(change: SeenChange, local: str, history: History) -> bool:
    """Whether the change deletes something that one of the run's scripts or builds left behind."""
    if change.how != "delete" or change.path in history.first_read:
        return False
    is_loose_output = "/" not in local and _has_helper_name(local) and not local.endswith(_SCRIPTS)
    if is_loose_output and file_kind_of(local) != "config":
        return True
    return has_scratch_name(local) or _is_folder_of_own_files(change, history) or _was_built(change, history)


def _is_folder_of_own_files(deletion: SeenChange, history: History) -> bool:
    for change in history.all_changes:
        is_earlier_write = change.how in ("create", "put") and change.at < deletion.at
        if is_earlier_write and change.path not in history.first_read and is_within(change.path, deletion.path):
            return True
    return False


def _was_throwaway(creation: SeenChange, deletion: SeenChange, local: str, history: History) -> bool:
    """For a file that the run made and then deleted. False if tests that ran meanwhile may have depended on it."""
    if _TEST_FILE.search(local) or _has_helper_name(local):
        return True
    if creation.path in history.executed or creation.captured:
        return True
    return not any(creation.at <= run.began < deletion.at for run in history.test_runs)


def _is_helper_script(path: str, local: str, history: History) -> bool:
    """Whether the file is a one-off script that was executed, but not as a test."""
    if not local.endswith(_SCRIPTS) or not _has_helper_name(local):
        return False
    is_tested = any(run.script == path or local in run.command for run in history.test_runs)
    return path in history.executed and not is_tested


def _was_built(change: SeenChange, history: History) -> bool:
    """Whether the file looks like a compiled program: it has no suffix, and an earlier build command names it."""
    name = posixpath.basename(change.path)
    return "." not in name and any(name in run.command for run in history.tool_runs if run.began < change.at)


def _joins_project_folder(change: SeenChange, local: str, history: History) -> bool:
    """Whether only its folder has a scratch name, and the run read other files there, as in a package `backup`."""
    top, _, rest = local.partition("/")
    if not rest or has_scratch_name(posixpath.basename(rest)):
        return False
    folder = change.path.removesuffix(local) + top + "/"
    changed = {each.path for each in history.changes if each.how != "modify"}
    return any(path.startswith(folder) and path not in changed for path in history.first_read)


def _has_helper_name(relative: str) -> bool:
    """Whether the name is typical of an agent's one-off script, such as `verify_fix.py`. This alone is no proof."""
    return _HELPER_NAME.search(relative.lower().partition("/")[0]) is not None and not relative.startswith("tests/")
