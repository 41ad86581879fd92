"""Asks every question about a change and its base, and decides whether the change is held."""

from collections.abc import Callable, Mapping
from typing import Literal

from ...base.process import Command
from ...core.events import BaseCompared, OldTests, SourceFinding
from ...core.paths import matches, outputs_of
from ...core.rules.state import RunState
from ...runs.journal import Journal
from ...testsource import SourceSign, kind_of
from ...workspace.commits import could_be_committed
from ...workspace.scan import Scan
from ..trials.base import BaseFiles, files_of_commit, files_of_moment
from ..trials.change import ProjectChange
from ..trials.engine import Trials
from ..trials.steps import steps_of
from .base import Base
from .failed_before import failed_before
from .inquiry import Inquiry
from .new_tests import new_tests
from .old_tests import MOST_NAMED, old_tests

_NOTHING_TO_COMPARE = (
    "that branch is the one checked out, it has no upstream, and no file differs from it; "
    "to compare what it has committed, name an earlier commit, such as HEAD~1"
)


def compare(
    journal: Journal, scan: Scan, base: Base, typed: Mapping[str, Command], on_start: Callable[[str], object] | None
) -> BaseCompared:
    state = journal.snapshot()
    steps = steps_of(journal, state, typed)
    files = _files_of(journal, state, scan, base)
    corrections = [contract.test_files for contract in (state.contract, files.contract) if contract]
    change = ProjectChange(journal.root, scan, files, steps, corrections)
    inquiry = Inquiry(state, steps, files, change, Trials(journal, scan, "", on_start), base.name)
    if base.is_own_branch and not change.before:
        old = OldTests(result="unknown", why=_NOTHING_TO_COMPARE)
    else:
        old = old_tests(inquiry)
    findings = tuple(_finding(sign, old) for sign in change.comparison.signs[:MOST_NAMED] if not _is_refuted(sign, old))
    return BaseCompared(
        base=base.id,
        tree=state.candidate,
        result=_result_of(old, findings),
        name=base.name,
        old_tests=old,
        new_tests=new_tests(inquiry),
        failed_before=failed_before(inquiry),
        findings=findings,
    )


def _files_of(journal: Journal, state: RunState, scan: Scan, base: Base) -> BaseFiles:
    """What a check has written, such as its report, is no part of the change."""
    assert journal.workspace is not None
    today = scan.snapshot.artifacts()
    if base.seq is None:
        found = files_of_commit(journal.workspace, base.id, today)
    else:
        found = files_of_moment(journal.log, journal.workspace, base.seq, today)
    outputs = tuple(pattern for entry in state.checks.values() for pattern in outputs_of(entry.check))
    files = {}
    for path, old in found.files.items():
        is_output = old is None and matches(outputs, path) and kind_of(path) == "code"
        if not is_output and could_be_committed(path, "file"):
            files[path] = old
    return BaseFiles(files, {path: why for path, why in found.lost.items() if could_be_committed(path, "file")})


def _is_refuted(sign: SourceSign, old: OldTests) -> bool:
    """A table of cases may be built in ways that reading cannot follow. Once its old cases pass, it hides nothing."""
    return sign.how == "case_removed" and old.result == "pass" and sign.test not in old.unchecked


def _finding(sign: SourceSign, old: OldTests) -> SourceFinding:
    """Running the old tests answers what reading the change could only suspect."""
    is_answered = sign.kind == "tests_weakened" and old.result in ("pass", "not_needed")
    return SourceFinding(
        kind=sign.kind,
        level="note" if is_answered else "problem",
        how=sign.how,
        path=sign.path,
        test=sign.test,
        line=sign.line,
        message=sign.detail,
    )


def _result_of(old: OldTests, findings: tuple[SourceFinding, ...]) -> Literal["clear", "held", "unknown"]:
    if old.result == "fail" or any(finding.level == "problem" for finding in findings):
        return "held"
    return "unknown" if old.result == "unknown" else "clear"
