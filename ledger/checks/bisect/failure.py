"""The failure that is being traced, and whether some other files have it too."""

import re
from collections.abc import Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from ...core.events import TrialCheck
from ...core.paths import matches, outputs_of
from ..against.inquiry import failures_in
from ..trials.base import BaseFiles
from ..trials.change import ProjectChange
from ..trials.engine import ALL_TESTS, Trials
from ..trials.files import Files, text_of
from ..trials.model import Step, Trial, ran_other_code
from ..trials.names import NameIndex, title_of
from ..trials.selection import is_test_module, only_files

WHOLE_CHECK = ""  # It stands for a test, where the check names none.


class Sighting(Struct, frozen=True, kw_only=True):
    """What some files showed of the failure."""

    failing: frozenset[str] = frozenset()
    not_run: frozenset[str] = frozenset()  # Tests that those files do not have, or skip.
    doubt: str | None = None  # Why they showed nothing.


class Failure:
    """The last of `steps` fails. Those before it are builds."""

    def __init__(self, trials: Trials, steps: list[Step], today: ProjectChange) -> None:
        self.tests: frozenset[str] = frozenset()
        self.trials_run = 0
        self._trials = trials
        self._steps = steps
        self._today = today
        self._selection = ALL_TESTS
        self._is_build_failure = False
        self._homes: dict[str, list[str]] = {}  # The files that spell out each test's name.
        self._needed: set[str] = set()  # Files that were not always kept, and that the check reads.

    def find_todays(self) -> Sighting:
        """Learns which tests fail, from a trial of them all."""
        trial = self._run("on today's files, in a trial", {}, is_repeat=False)
        check = self._check_in(trial)
        if check is None or check.result not in ("pass", "fail"):
            return Sighting(doubt=_why_no_result(trial, check))
        self._is_build_failure = check.did_not_build
        self.tests = frozenset(failure.test or WHOLE_CHECK for failure in failures_in(Trial(checks=(check,))))
        if check.result == "fail" and not self.tests:
            self.tests = frozenset([WHOLE_CHECK])
        return Sighting(failing=self.tests)

    def narrow_to(self, tests: Collection[str]) -> None:
        """From now on only those tests count, and only they run where the runner can be told."""
        self.tests = frozenset(tests)
        texts = self._today.todays_tests
        names = NameIndex(texts, {step.check.cwd for step in self._steps})
        for test in self.tests - {WHOLE_CHECK}:
            own_file = names.file_of(test)
            candidates = [own_file] if own_file else list(filter(is_test_module, texts))
            self._homes[test] = [path for path in candidates if _spells_out(texts[path], test)]
        homes = [self._homes.get(test) for test in self.tests]
        if all(homes):
            files = {path for paths in homes for path in paths or ()}
            self._selection = only_files(files, self._today.tests, self._today.set_up, set(map(title_of, self.tests)))

    def widen(self) -> bool:
        """Runs every test from now on, since one may fail only after others. False if it did so already."""
        was_narrowed = self._selection.is_narrowed
        self._selection = ALL_TESTS
        return was_narrowed

    def look(self, purpose: str, then: BaseFiles, *, is_repeat: bool = False) -> Sighting:
        absent = frozenset(test for test in self.tests if self._is_absent(test, then.files))
        if absent == self.tests:
            return Sighting(not_run=absent)
        # Today's version stands in for a file that was not kept. That is sound only if nothing reads it.
        lost = [path for path in then.lost if not matches(outputs_of(self._steps[-1].check), path)]
        stand_ins = self._today.as_they_are(lost)
        for path in lost:
            if path in self._needed or stand_ins[path] is None:
                return Sighting(doubt=f"{path}: {then.lost[path]}")
        trial = self._run(purpose, then.files | stand_ins, is_repeat=is_repeat)
        if not trial.doubt and (read := [path for path in lost if path not in trial.unread]):
            self._needed.update(read)
            return Sighting(doubt=f"{read[0]}: {then.lost[read[0]]}")
        return self._sighting_in(trial, absent)

    def why_not_those_files(self, then: BaseFiles) -> str | None:
        """Says so if the check read none of their code."""
        return ran_other_code(self._run("to see what it reads", then.files, is_repeat=True), then.files)

    def _is_absent(self, test: str, files: Files) -> bool:
        homes = self._homes.get(test)
        return bool(homes) and all(
            path in files and not _spells_out(text_of(files[path]), test) for path in homes or ()
        )

    def _run(self, purpose: str, files: Files, *, is_repeat: bool) -> Trial:
        steps = self._steps
        if self._selection.is_narrowed:  # What the check expects is about all of its tests.
            steps = [replace(step, check=replace(step.check, min_tests=None, expect=None)) for step in steps]
        if not is_repeat:
            self.trials_run += 1
        # Never an earlier trial's result: that may have been chance, or of a clock or a server as it then was.
        return self._trials.run(purpose, files, steps, self._selection)

    def _check_in(self, trial: Trial) -> TrialCheck | None:
        return next((check for check in trial.checks if check.check == self._steps[-1].check.id), None)

    def _sighting_in(self, trial: Trial, absent: frozenset[str]) -> Sighting:
        check = self._check_in(trial)
        if check is None or (check.did_not_build and not self._is_build_failure):
            return Sighting(doubt=_why_no_result(trial, check))
        if WHOLE_CHECK in self.tests:
            if check.result in ("pass", "fail"):
                return Sighting(failing=self.tests if check.result == "fail" else frozenset())
            return Sighting(doubt=check.actual)
        results = {test: _result_of(test, check.tests) for test in self.tests - absent}
        failing = frozenset(test for test, result in results.items() if result == "failed")
        if not failing and None in results.values() and check.result != "pass":
            return Sighting(doubt=_why_no_result(trial, check))
        skipped = {test for test, result in results.items() if result == "skipped"}
        return Sighting(failing=failing, not_run=absent | skipped)


def _spells_out(text: str, test: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(title_of(test))}(?!\w)", text) is not None


def _result_of(test: str, results: Mapping[str, str]) -> str | None:
    """A file that fails to load today has loaded if any test in it has a result."""
    if test not in results and any(name.startswith(f"{test}::") for name in results):
        return "passed"
    return results.get(test)


def _why_no_result(trial: Trial, check: TrialCheck | None) -> str:
    if trial.doubt:
        return trial.doubt
    if check is None or check.did_not_build:
        return "it could not be built"
    error = check.error.message.partition("\n")[0] if check.error else check.actual
    return f"the tests could not run ({error})"
