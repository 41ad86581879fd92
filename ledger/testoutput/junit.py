"""Read a JUnit XML report."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Literal

from ..base.errors import BadInput
from .marks import first_names
from .report import Outcome, Report

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_Result = Literal["passed", "failed", "skipped", "interrupted"]

_REMEDY = "Point `junit` at the report that the test runner writes, such as that of `pytest --junitxml=report.xml`."
_SUITES = ("testsuites", "testsuite")
_FAILURES = {"failure", "error"}  # Not `flakyFailure` or `rerunFailure`: those record earlier attempts.
_FAILED_STATUSES = {"fail", "failed", "failure", "error", "errored", "timeout"}
_SKIPPED_STATUSES = {"notrun", "skip", "skipped", "disabled", "ignored", "pending", "suppressed"}


def read_junit(data: bytes) -> Report:
    """Count the `testcase` elements. A suite's own totals can make the outcome worse, never better."""
    root = _parse(data)
    results: Counter[_Result] = Counter()
    names = []
    for element in root.iter():
        if _tag(element) == "testcase":
            results[result := _result_of(element)] += 1
            if result == "failed":
                names.append(_name_of(element))
        elif _tag(element) in _SUITES and _FAILURES & set(map(_tag, element)):
            results["failed"] += 1
            names.append(element.get("name", ""))
    # Some writers' totals include the failed attempts of tests that then passed.
    retried = any(_tag(element) in ("flakyFailure", "flakyError") for element in root.iter())
    failed = results["failed"] or (0 if retried else _declared(root, "failures", "errors"))
    cut_short = bool(results["interrupted"]) or (not results and _declared(root, "tests") > 0)
    outcome: Outcome = "failed" if failed else "unfinished" if cut_short else "passed" if results["passed"] else "empty"
    return Report(
        runner="junit",
        outcome=outcome,
        passed=results["passed"],
        failed=failed,
        skipped=results["skipped"],
        failures=first_names(names),
        complete=not cut_short,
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


def _name_of(case: Element) -> str:
    return "::".join(dict.fromkeys(part for part in (case.get("classname"), case.get("name")) if part))


def _declared(root: Element, *attributes: str) -> int:
    """The most that the root, or any one suite, claims."""
    suites = (element for element in root.iter() if _tag(element) in _SUITES)
    return max(sum(_number(suite.get(attribute, "")) for attribute in attributes) for suite in suites)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 13 else 0
