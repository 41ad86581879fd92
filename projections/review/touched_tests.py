"""What a branch did to the tests, as far as reading can tell. Every file of the tests that changed is named."""

from collections.abc import Sequence
from contextlib import suppress

from runcard.ledger import testsource
from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.text import decode_text
from runcard.ledger.core.contract.parse import parse_contract
from runcard.ledger.core.tested import is_test_file
from runcard.ledger.testsource.kinds import is_partly_setup, kind_of
from runcard.ledger.workspace import commits, git
from runcard.ledger.workspace.locate import PROJECT_FILE, Workspace, path_text

from .branch import BlobChange
from .model import ChangedTests, Compared, ReviewFinding

_MOST_READ = 1 << 20


def corrections_of(workspace: Workspace, *revisions: str) -> list[tuple[str, ...]]:
    """Each revision's `test_files`."""
    corrections = []
    for revision in revisions:
        patterns: tuple[str, ...] = ()
        with suppress(BadInput):
            patterns = parse_contract(
                commits.file_at(workspace, revision, PROJECT_FILE) or b"", PROJECT_FILE
            ).test_files
        corrections.append(patterns)
    return corrections


def touched_tests(
    workspace: Workspace, changes: Sequence[BlobChange], corrections: list[tuple[str, ...]], compared: Compared
) -> tuple[ChangedTests, list[ReviewFinding]]:
    files = _texts_of(workspace, [each for each in changes if kind_of(each.path) != "document"])
    found = testsource.compare(files, tests=lambda: _test_sources(workspace))
    setup = [each.path for each in files if _changes_set_up(each)]

    accounted_for = {*setup, *found.extended, *(test.partition("::")[0] for test in (*found.changed, *found.removed))}
    kept_blobs = {each.after for each in changes}  # A file that only moved is as it was.
    data = []
    for change in changes:
        is_altered = change.before is not None and change.before not in kept_blobs
        if is_altered and is_test_file(change.path, corrections) and change.path not in accounted_for:
            data.append(change.path)

    tests = ChangedTests(
        added=found.added,
        changed=found.changed,
        removed=found.removed,
        setup=tuple(setup),
        data=tuple(data),
        old_tests=compared,
    )
    return tests, [_finding(sign, compared) for sign in found.signs]


def _texts_of(workspace: Workspace, changes: Sequence[BlobChange]) -> list[testsource.FileChange]:
    blobs = commits.contents(workspace, {blob for each in changes for blob in (each.before, each.after) if blob})
    texts = {name: decode_text(data) if len(data) < _MOST_READ else "" for name, data in blobs.items()}
    return [
        testsource.FileChange(each.path, texts.get(each.before or ""), texts.get(each.after or "")) for each in changes
    ]


def _changes_set_up(file: testsource.FileChange) -> bool:
    if kind_of(file.path) == "setup":
        return True
    return is_partly_setup(file.path) and testsource.setup_changed(file.path, file.before, file.after)


def _finding(sign: testsource.SourceSign, compared: Compared) -> ReviewFinding:
    """Reading cannot tell a bent test from a behaviour that was meant to change. Running the old tests can."""
    is_problem = compared == "held" or (sign.kind == "code_fits_tests" and compared != "accepted")
    place = sign.test or f"{sign.path}:{sign.line}"
    return ReviewFinding(kind=sign.kind, level="problem" if is_problem else "note", message=f"{place}: {sign.detail}")


def _test_sources(workspace: Workspace) -> dict[str, str]:
    names = (git.ask(workspace.root, "ls-tree", "-r", "--name-only", "-z", "HEAD") or b"").split(b"\0")
    paths = [path for path in map(path_text, names) if kind_of(path) == "test"]
    found = commits.files_at(workspace, "HEAD", paths)
    return {path: decode_text(data) for path, data in found.items() if len(data) < _MOST_READ}
