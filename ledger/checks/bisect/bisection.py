"""One bisection: find where to start, search, narrow the change to its files, and make sure."""

import time
from collections.abc import Callable, Collection

from msgspec.structs import replace

from ...base.phrases import listed
from ...core.events import BisectFinished, BisectOutcome
from ..trials.base import BaseFiles
from .failure import WHOLE_CHECK, Failure, Sighting
from .moments import Moment
from .search import boundary, ever_further_back, fewest

# A test that fails at random gets through one round of repeats at most once in four times.
_MOST_ROUNDS = 4
_ENOUGH_REPEATING_S = 120
_TODAY = BaseFiles({}, {})


class Bisection:
    """The last of `moments` has today's files."""

    def __init__(self, failure: Failure, moments: list[Moment], files_of: Callable[[Moment], BaseFiles]) -> None:
        self._failure = failure
        self._moments = moments
        self._files_of = files_of
        self._last = len(moments) - 1
        self._seen: dict[int, Sighting] = {}
        self._repeats = 0

    def run(self, check: str, failed_tests: Collection[str], why_it_passed: str | None) -> BisectFinished:
        """`failed_tests` are those that are known to fail on today's files.

        If the first moment is known to have passed, `why_it_passed` says what else has changed since.
        """
        found = self._find(failed_tests, why_it_passed)
        tests = found.tests or tuple(sorted(self._failure.tests))
        return replace(
            found,
            check=check,
            tests=tuple(test for test in tests if test != WHOLE_CHECK),
            trials=self._failure.trials_run,
            repeats=self._repeats,
        )

    def _find(self, failed_tests: Collection[str], why_it_passed: str | None) -> BisectFinished:
        if obstacle := self._reproduce(failed_tests):
            return obstacle
        start = self._start(is_known_good=why_it_passed is not None)
        if start is None:
            return self._with_no_good_moment(why_it_passed)

        failed_at_start = self._look(start).failing
        self._failure.tests -= failed_at_start
        good, bad = boundary(start, self._last, self._fails_at)
        tests = self._look(bad).failing & self._failure.tests
        others = (self._failure.tests - tests) | failed_at_start
        self._failure.tests = tests

        before, after = self._files_at(good), self._files_at(bad)
        paths = fewest(_differing(before, after), lambda some: self._fails_with(_mixed(before, after, some)))
        if not self._holds_on_repeats(passing=before, failing=_mixed(before, after, paths)):
            return _ended("flaky", "the same files both passed and failed, so no change can be blamed")
        steps = self._steps_that_changed(paths, good, bad)
        return BisectFinished(
            outcome="found" if len(steps) == 1 else "narrowed",
            changes=self._last - start,
            last_good=self._moments[good].seq,
            good_commit=self._moments[good].commit,
            first_bad=steps[-1],
            candidates=tuple(steps) if len(steps) > 1 else (),
            paths=tuple(paths),
            was_run_before=not tests <= self._look(good).not_run,
            tests=tuple(sorted(tests)),
            other_tests=tuple(sorted(others)),
            why=self._look(bad - 1).doubt,
        )

    def _reproduce(self, failed_tests: Collection[str]) -> BisectFinished | None:
        """The failure must show in a trial of today's files. If it does not, this says why."""
        failure = self._failure
        if not failed_tests:
            today = failure.find_todays()
            if today.doubt:
                return _ended("unknown", today.doubt)
            if not today.failing:
                return _ended("passes", "it passes in a trial of today's files")
        failure.narrow_to(failed_tests or failure.tests)
        today = failure.look("on today's files, in a trial", _TODAY)
        if not today.failing and failure.widen():
            today = failure.look("on today's files, in a trial", _TODAY)
        if today.doubt:
            return _ended("unknown", today.doubt)
        if not today.failing:
            return _ended("flaky", "it failed on today's files, and then passed on them in a trial")
        failure.tests = today.failing
        self._seen[self._last] = today
        return None

    def _start(self, *, is_known_good: bool) -> int | None:
        """A moment at which some of the tests do not fail."""
        places = [0] if is_known_good and not self._look(0).doubt else [0, *ever_further_back(self._last)]
        for place in places:
            seen = self._look(place)
            if not seen.doubt and seen.failing != self._failure.tests:
                return place
        return None

    def _with_no_good_moment(self, why_it_passed: str | None) -> BisectFinished:
        first, seen = self._moments[0], self._look(0)
        if seen.doubt:
            return _ended("unknown", f"no moment was found at which it passes. At {first.name}, {seen.doubt}")
        files = self._files_at(0)
        if doubt := self._failure.why_not_those_files(files):
            return _ended("unknown", doubt)
        if not self._holds_on_repeats(failing=files):
            return _ended("flaky", f"the files of {first.name} both passed and failed, so no change can be blamed")
        if why_it_passed is None:
            return _ended("never_passed", f"it fails at {first.name} too, and at each later moment that was tried")
        return _ended("not_the_files", f"the files of {first.name} now fail too. {why_it_passed}")

    def _files_at(self, place: int) -> BaseFiles:
        return _TODAY if place == self._last else self._files_of(self._moments[place])

    def _look(self, place: int) -> Sighting:
        if place not in self._seen:
            purpose = f"on the files of {self._moments[place].name}"
            self._seen[place] = self._failure.look(purpose, self._files_at(place))
        return self._seen[place]

    def _fails_at(self, place: int) -> bool | None:
        seen = self._look(place)
        return None if seen.doubt else bool(seen.failing & self._failure.tests)

    def _fails_with(self, files: BaseFiles) -> bool:
        return bool(self._failure.look(f"with part of that change: {listed(files.files)}", files).failing)

    def _holds_on_repeats(self, *, failing: BaseFiles, passing: BaseFiles | None = None) -> bool:
        deadline = time.monotonic() + _ENOUGH_REPEATING_S
        for _ in range(_MOST_ROUNDS):
            self._repeats += 1
            if not self._failure.look("again, to rule out chance", failing, is_repeat=True).failing:
                return False
            if passing is not None:
                self._repeats += 1
                if self._failure.look("again, to rule out chance", passing, is_repeat=True).failing:
                    return False
            if time.monotonic() > deadline:
                break
        return True

    def _steps_that_changed(self, paths: list[str], good: int, bad: int) -> list[int]:
        """Where moments were skipped, only those that touched these files can be the cause."""
        between = self._moments[good + 1 : bad + 1]
        touching = [moment for moment in between if not set(paths).isdisjoint(moment.paths)]
        return [moment.seq or 0 for moment in touching or between[-1:]]


def _ended(outcome: BisectOutcome, why: str) -> BisectFinished:
    return BisectFinished(outcome=outcome, why=why)


def _differing(before: BaseFiles, after: BaseFiles) -> list[str]:
    """Each has only the files that differ from today's."""
    paths = (before.files.keys() | after.files.keys()) - before.lost.keys() - after.lost.keys()
    return sorted(path for path in paths if before.files.get(path, "today's") != after.files.get(path, "today's"))


def _mixed(before: BaseFiles, after: BaseFiles, paths: Collection[str]) -> BaseFiles:
    """`before`, but with these paths as they are in `after`."""
    files = {path: version for path, version in before.files.items() if path not in paths}
    files |= {path: version for path, version in after.files.items() if path in paths}
    return BaseFiles(files, before.lost)
