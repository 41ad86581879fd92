"""Collects, inside a trial, what shows which code ran: the probes' marks, and a check's coverage report."""

import os
import tempfile
from pathlib import Path

from msgspec.structs import replace

from ...core.events import ReportedLines, TrialCheck
from ..result import Conclusion
from .files import Files, Version
from .line_reports import hits_in
from .model import MARKS_FILE, Request, Step

_MOST_TESTS = 100  # Of one probe. With more, it may as well have been any test.


class Observer:
    def __init__(self, root: str, request: Request) -> None:
        self._root = root
        self._request = request
        descriptor, name = tempfile.mkstemp(prefix="runcard-marks-")
        os.close(descriptor)
        self._marks = Path(name)

    def with_marks_file(self, files: Files) -> Files:
        """The probes have its path written into them, so that they work in any process, whatever its variables."""
        placed: Files = {}
        for path, version in files.items():
            if version and f'"{MARKS_FILE}"'.encode() in version.data:
                version = Version(version.kind, version.data.replace(MARKS_FILE.encode(), bytes(self._marks)))
            placed[path] = version
        return placed

    def before(self, step: Step) -> None:
        self._marks.write_bytes(b"")
        if report := self._report_of(step):
            report.unlink(missing_ok=True)  # It is of an earlier run.

    def after(self, step: Step, result: TrialCheck, reading: Conclusion) -> TrialCheck:
        return replace(
            result, marks=self._read_marks(), covered=self._covered(step), copies_loaded=self._copies(reading)
        )

    def _report_of(self, step: Step) -> Path | None:
        if step.check.coverage is None or not self._request.selection.reported:
            return None
        return Path(self._root, step.check.cwd, step.check.coverage)

    def _read_marks(self) -> dict[str, tuple[str, ...]]:
        tests: dict[str, set[str]] = {}
        for line in self._marks.read_text(errors="replace").splitlines():
            number, _, test = line.partition(" ")
            if number.isdecimal():
                tests.setdefault(number, set()).add(self._relative(test))
        return {number: tuple(sorted(names)) if len(names) <= _MOST_TESTS else ("",) for number, names in tests.items()}

    def _relative(self, test: str) -> str:
        if test == f"{self._root}/":
            return "./"
        return test.removeprefix(f"{self._root}/")

    def _covered(self, step: Step) -> dict[str, ReportedLines]:
        report = self._report_of(step)
        if report is None or not report.is_file():
            return {}
        covered = {}
        for path, hits in hits_in(report.read_bytes(), self._request.selection.reported).items():
            ran = tuple(line for line in sorted(hits) if hits[line])
            covered[path] = ReportedLines(ran, tuple(line for line in sorted(hits) if not hits[line]))
        return covered

    def _copies(self, reading: Conclusion) -> tuple[str, ...]:
        """An installed module keeps its path within its package."""
        installed = {module.partition("-packages/")[2] for module in reading.modules} - {""}
        return tuple(path for path in self._request.files if any(f"/{path}".endswith(f"/{each}") for each in installed))
