"""A pytest plugin that reports each test's result. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PLUGINS = "PYTEST_PLUGINS"
_TRIAL_OPTION = "-o verbosity_test_cases=2"


def ask_to_be_loaded() -> None:
    os.environ[_PLUGINS] = ",".join(filter(None, (os.environ.get(_PLUGINS), __name__)))


def pytest_addoption(parser: Any) -> None:
    """pytest has now read the variable. A process that inherited it could not import this module."""
    others = [name for name in os.environ.pop(_PLUGINS, "").split(",") if name not in (__name__, "")]
    if others:
        os.environ[_PLUGINS] = ",".join(others)


def pytest_configure(config: Any) -> None:
    is_worker = hasattr(config, "workerinput")
    has_workers = not is_worker and bool(getattr(config.option, "tx", None))
    report = sys.modules["runcard_report"].claim(has_workers=has_workers)
    if report is None or is_worker:  # pytest-xdist sends a worker's results on.
        return
    only = os.environ.pop("RUNCARD_ONLY_TESTS", "").splitlines()
    if os.environ.pop("RUNCARD_UNTIL_A_FAILURE", None):
        config.option.maxfail = 1
    if os.environ.get("PYTEST_ADDOPTS", "").endswith(_TRIAL_OPTION):
        os.environ["PYTEST_ADDOPTS"] = os.environ["PYTEST_ADDOPTS"][: -len(_TRIAL_OPTION)].strip()
    config.pluginmanager.register(Reporter(config, report, set(only)))


class Reporter:
    def __init__(self, config: Any, report: Any, only: set[str]) -> None:
        self._config = config
        self._report = report
        self._only = only
        self._collected = 0

    def pytest_itemcollected(self, item: Any) -> None:
        self._collected += 1

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self._only:
            wanted = [item for item in items if item.name.partition("[")[0] in self._only]
            self._collected -= len(items) - len(wanted)
            items[:] = wanted

    def pytest_collection_finish(self, session: Any) -> None:
        """A plugin may drop tests without saying so."""
        self._report.add(deselected=max(self._collected - len(session.items), 0))

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._add(report, report.outcome)

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_result = report.outcome in ("failed", "skipped") or (report.passed and report.when == "call")
        is_subtest = hasattr(report, "context")
        if report.outcome == "rerun":  # From pytest-rerunfailures.
            self._report.add(retried=self._config.cwd_relative_nodeid(report.nodeid))
        if is_result and (report.failed or not is_subtest):
            self._add(report, report.outcome)

    def _add(self, report: Any, result: str) -> None:
        name = self._config.cwd_relative_nodeid(report.nodeid)
        seconds = getattr(report, "duration", None)
        if result != "failed":
            self._report.add(test=name, result=result, seconds=seconds)
            return
        text = report.longreprtext
        said = "\n".join(re.findall(r"(?m)^E {2,}(.*)$", text)) or text
        crash = getattr(getattr(report, "longrepr", None), "reprcrash", None)
        file = re.escape(os.path.basename(report.nodeid.partition("::")[0]))
        lines = re.findall(rf"(?m)^\S*{file}:(\d+): ", text)
        facts = {"error": getattr(crash, "message", said)[:2000], "line": int(lines[0]) if lines else None}
        self._report.add(test=name, result=result, seconds=seconds, **facts)
        if hasattr(report, "context"):  # Which subtest failed tells a new failure from an old one.
            self._report.add(test=f"{name} {report.head_line.partition(' ')[2]}", result=result, **facts)
