"""Ties what a comparison found to the change that caused it, so that a hold and an acceptance outlast other edits."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Literal

from msgspec import Struct

from ...core.events import BaseCompared, Concern, SourceFinding
from ...core.rules.holds import runs_too_few_lines
from ..trials.change import ProjectChange
from ..trials.files import Version, text_of


class Subject(Struct, frozen=True):
    """One thing for a person to decide."""

    digest: str  # Identifies the failing test or the finding. Unrelated edits leave it as it is.
    paths: tuple[str, ...]  # The changed files that it is about.
    result: Literal["held", "unknown"] = "held"


def digest_of(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:16]


def subject_of_finding(change: ProjectChange, finding: SourceFinding) -> Subject:
    lines = text_of(change.today.get(finding.path)).splitlines()
    line = (
        lines[finding.line - 1].strip() if 0 < finding.line <= len(lines) and finding.kind == "code_fits_tests" else ""
    )
    return Subject(digest_of(finding.path, finding.test, finding.how, finding.message, line), (finding.path,))


def subject_of_doubt(change: ProjectChange) -> Subject:
    """Nobody knows which of the changed tests matter, so it is about them all."""
    paths = sorted({*change.altered_tests, *change.unavailable} or change.choosers or change.before)
    return Subject(digest_of([(path, change.state_today(path)) for path in paths]), tuple(paths), "unknown")


def subject_of_unrun_lines(change: ProjectChange, compared: BaseCompared) -> Subject | None:
    """Where the contract asks for a share of the changed statements to run, and that is not shown."""
    lines = compared.lines or ()
    if not compared.min_lines_run:
        return None
    is_short = runs_too_few_lines(compared)
    unmeasured = [each.path for each in lines if each.why]
    if not is_short and not unmeasured:
        return None
    paths = sorted({*unmeasured, *(each.path for each in lines if each.never_ran and is_short)})
    states = [(path, change.state_today(path)) for path in paths]
    return Subject(digest_of("lines", states), tuple(paths), "held" if is_short else "unknown")


def concerns_for(change: ProjectChange, base: str, subjects: Iterable[Subject]) -> list[Concern]:
    by_paths: dict[tuple[str, ...], list[Subject]] = {}
    for subject in subjects:
        by_paths.setdefault(tuple(sorted(subject.paths)), []).append(subject)
    concerns = []
    for paths, same in by_paths.items():
        concern = Concern(
            result="held" if any(subject.result == "held" for subject in same) else "unknown",
            base=base,
            files={path: change.state_today(path) for path in paths},
            before={path: _state_of(change.before[path]) for path in paths if path in change.before},
            subjects=tuple(sorted({subject.digest for subject in same})),
        )
        concerns.append(concern)
    return concerns


def _state_of(version: Version | None) -> str | None:
    return version.state if version else None
