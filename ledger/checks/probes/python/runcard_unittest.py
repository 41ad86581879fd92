"""Reports each test's result from unittest's own runner, which Django's builds on."""

from __future__ import annotations

import os
import re
import sys
from time import perf_counter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def watch_results() -> None:
    results: Any = getattr(sys.modules.get("unittest.result"), "TestResult", None)
    if results is None:
        return
    start_run, stop_test, stop_run = results.startTestRun, results.stopTest, results.stopTestRun
    start_test = results.startTest
    watched: list[Run] = []

    def start_test_run(self: Any) -> None:
        report = sys.modules["runcard_report"].claim()
        if report is not None:
            watched.append(Run(self, report))
            if os.environ.pop("RUNCARD_UNTIL_A_FAILURE", None):
                self.failfast = True
        start_run(self)

    def start_one_test(self: Any, test: Any) -> None:
        if watched and watched[0].result is self:
            watched[0].began = perf_counter()
            if "RUNCARD_COPY_ROOT" in os.environ:  # In a trial, the probes in the code note which test reached them.
                os.environ["RUNCARD_CURRENT_TEST"] = _name_of(test)
        start_test(self, test)

    def stop_one_test(self: Any, test: Any) -> None:
        if watched and watched[0].result is self:
            watched[0].ended[_name_of(test)] = perf_counter() - watched[0].began
            os.environ.pop("RUNCARD_CURRENT_TEST", None)
        stop_test(self, test)

    def stop_test_run(self: Any) -> None:
        if watched and watched[0].result is self:
            watched.pop().write()
        stop_run(self)

    results.startTest = start_one_test
    results.startTestRun, results.stopTest, results.stopTestRun = start_test_run, stop_one_test, stop_test_run


class Run:
    def __init__(self, result: Any, report: Any) -> None:
        self.result = result
        self.began = perf_counter()  # When the current test did.
        self.ended: dict[str, float] = {}  # With the seconds that each took.
        self._report = report

    def write(self) -> None:
        """A test that is reported twice counts by its worse result."""
        for name, seconds in self.ended.items():
            self._report.add(test=name, result="passed", seconds=seconds)
        for test, _ in (*self.result.skipped, *self.result.expectedFailures):
            self._report.add(test=_name_of(test), result="skipped")
        for test in self.result.unexpectedSuccesses:
            self._report.add(test=_name_of(test), result="failed", error="It passed, and was expected to fail")
        for test, traceback in (*self.result.failures, *self.result.errors):
            lines = re.findall(r'(?m)^  File ".*", line (\d+), in test', traceback)
            message = re.split(r"(?m)^  File .*\n(?:    .*\n)*", traceback)[-1]
            facts = {"error": message[:2000], "line": int(lines[0]) if lines else None}
            for each in (test, getattr(test, "test_case", test)):  # A subtest, and the test that holds it.
                self._report.add(test=_name_of(each), result="failed", **facts)


def _name_of(test: Any) -> str:
    name = test.id() if hasattr(test, "id") else str(test)
    return str(name).replace("unittest.loader._FailedTest.", "")
