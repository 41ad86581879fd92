"""Read a JUnit XML report."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from ..base.errors import BadInput
from .formats.javascript import NODE_FILE
from .marks import compiled, first_names
from .names import portable
from .report import Outcome, RunnerReport, TestResult, worst_results

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_Result = Literal["passed", "failed", "skipped", "interrupted"]

_REMEDY = "Point `junit` at the report that the test runner writes, such as that of `pytest --junitxml=report.xml`."
_DEEPEST = 20
_SUITES = ("testsuites", "testsuite")
_FAILURES = {"failure", "error"}  # Not `flakyFailure` or `rerunFailure`: those record earlier attempts.
_FLAKES = {"flakyFailure", "flakyError"}
_FAILED_STATUSES = {"fail", "failed", "failure", "error", "errored", "timeout"}
_SKIPPED_STATUSES = {"notrun", "skip", "skipped", "disabled", "ignored", "pending", "suppressed"}


def read_junit(data: bytes) -> RunnerReport:
    """Count the `testcase` elements. A suite's own totals can make the outcome worse, never better."""
    root = _parse(data)
    results: Counter[_Result] = Counter()
    tests: list[tuple[str, TestResult]] = []
    seconds: dict[str, float] = {}
    retried: list[str] = []
    failed_so_far: set[str] = set()
    empty_files = 0
    for element, groups in _with_groups(root):
        if _tag(element) == "testcase":
            result = _result_of(element)
            is_lone_pass = result == "passed" and _is_from_node(element) and not groups
            if is_lone_pass and compiled(NODE_FILE).fullmatch(element.get("name", "")[:1000]):
                empty_files += 1
                continue
            results[result] += 1
            if result == "interrupted":
                continue
            name = _name_of(element, groups)
            tests.append((name, result))
            if re.fullmatch(r"\d{1,9}(?:\.\d+)?", element.get("time", "")):
                seconds[name] = float(element.get("time", ""))
            # Surefire keeps a failed attempt within its test. Gradle lists each attempt as a test of its own.
            if result == "passed" and (name in failed_so_far or _FLAKES & set(map(_tag, element))):
                retried.append(name)
            if result == "failed":
                failed_so_far.add(name)
        elif _tag(element) in _SUITES and _FAILURES & set(map(_tag, element)):
            results["failed"] += 1
            tests.append((portable(element.get("name", "")), "failed"))
    # Node writes a group with no test as a passed case too, but leaves it out of the count in its closing comment.
    if counted := re.search(rb"<!-- pass (\d{1,12}) -->", data[-1000:]):
        results["passed"] = max(min(results["passed"], int(counted[1]) - empty_files), 0)
    # Some writers' totals include the failed attempts of tests that then passed.
    failed = results["failed"] or (0 if retried else _declared(root, "failures", "errors"))
    lists_none = not results.total() and not empty_files
    cut_short = bool(results["interrupted"]) or (lists_none and _declared(root, "tests") > 0)
    outcome: Outcome = "failed" if failed else "unfinished" if cut_short else "passed" if results["passed"] else "empty"
    return RunnerReport(
        runner="junit",
        outcome=outcome,
        passed=results["passed"],
        failed=failed,
        skipped=results["skipped"],
        failures=first_names(name for name, result in tests if result == "failed"),
        tests=worst_results(each for each in tests if each[0]),
        complete=not cut_short,
        seconds=seconds,
        flaky=len(retried),
        retried=tuple(retried),
    )


def _parse(data: bytes) -> Element:
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import ParseError, fromstring

    if not data.strip():
        raise BadInput("The JUnit report is empty, so the runner may have died before writing it. Run the tests again.")
    try:
        root: Element = fromstring(data.lstrip())
    except DefusedXmlException as error:
        raise BadInput(f"The JUnit report declares XML entities, which are unsafe to expand. {_REMEDY}") from error
    except (ParseError, LookupError, ValueError) as error:
        raise BadInput(f"The JUnit report is not well-formed XML ({error}). {_REMEDY}") from error
    if _tag(root) not in _SUITES:
        raise BadInput(f"The report's root is <{_tag(root)[:40]}>, not <testsuites> or <testsuite>. {_REMEDY}")
    return root


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _result_of(case: Element) -> _Result:
    children = set(map(_tag, case))
    statuses = {case.get("status", "").lower(), case.get("result", "").lower()}
    if any(_tag(child) == "skipped" and child.get("type") == "todo" for child in case):
        return "skipped"  # Node runs such a test, and forgives its failure.
    if children & _FAILURES or statuses & _FAILED_STATUSES:
        return "failed"
    if "skipped" in children or statuses & _SKIPPED_STATUSES:
        return "skipped"
    # An interrupted pytest leaves the test that it was in without a name.
    return "passed" if "name" in case.attrib else "interrupted"


def _with_groups(root: Element) -> Iterator[tuple[Element, tuple[str, ...]]]:
    """Every element in order, with the names of the innermost suites around it."""
    waiting: list[tuple[Element, tuple[str, ...]]] = [(root, ())]
    while waiting:
        element, groups = waiting.pop()
        yield element, groups
        if _tag(element) == "testsuite":
            groups = (*groups[-_DEEPEST:], element.get("name", ""))
        waiting += [(child, groups) for child in reversed(element)]


def _is_from_node(case: Element) -> bool:
    return case.get("classname") == "test"


def _name_of(case: Element, groups: tuple[str, ...]) -> str:
    if _is_from_node(case):
        return portable(" > ".join([*groups, case.get("name", "")]))
    return "::".join(dict.fromkeys(portable(part) for part in (case.get("classname"), case.get("name")) if part))


def _declared(root: Element, *attributes: str) -> int:
    """The most that the root, or any one suite, claims."""
    suites = (element for element in root.iter() if _tag(element) in _SUITES)
    given = ([suite.get(attribute, "") for attribute in attributes] for suite in suites)
    return max(sum(int(text) for text in texts if text.isdecimal() and len(text) < 13) for texts in given)
