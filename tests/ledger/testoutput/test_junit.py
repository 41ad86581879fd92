import pytest

from runcard.ledger.base.errors import BadInput
from runcard.ledger.testoutput import read_junit

PASS = '<testcase classname="cart" name="adds"/>'


@pytest.mark.parametrize(
    ("xml", "outcome", "passed", "failed"),
    [
        (f'<testsuite tests="9">{PASS}</testsuite>', "passed", 1, 0),
        (
            f'<testsuites xmlns="urn:x"><testsuite><testsuite>{PASS}</testsuite></testsuite></testsuites>',
            "passed",
            1,
            0,
        ),
        (f'<testsuites>{PASS}<testcase name="b"><failure/></testcase></testsuites>', "failed", 1, 1),
        ('<testsuite failures="0"><testcase name="b"><error/></testcase></testsuite>', "failed", 0, 1),
        ('<testsuite><testcase name="b" status="fail"/></testsuite>', "failed", 0, 1),
        (f"<testsuite>{PASS}<error>import failed</error></testsuite>", "failed", 1, 1),
        (f'<testsuites><testsuite errors="2">{PASS}</testsuite></testsuites>', "failed", 1, 2),
        ('<testsuite failures="1"><testcase name="b"><flakyFailure/></testcase></testsuite>', "passed", 1, 0),
        ('<testsuite><testcase name="b"><failure/><rerunFailure/></testcase></testsuite>', "failed", 0, 1),
        (
            f'<testsuite>{PASS}<testcase name="b"><skipped type="todo"/><failure/></testcase></testsuite>',
            "passed",
            1,
            0,
        ),
        (
            '<testsuite><testcase name="b"><skipped/></testcase><testcase name="c" status="notrun"/></testsuite>',
            "empty",
            0,
            0,
        ),
        ('<testsuites tests="0"/>', "empty", 0, 0),
        ('<testsuite tests="4"/>', "unfinished", 0, 0),
        (f'<testsuite tests="1">{PASS}<testcase time="0"/></testsuite>', "unfinished", 1, 0),
    ],
)
def test_the_cases_decide_and_totals_can_only_make_it_worse(xml: str, outcome: str, passed: int, failed: int) -> None:
    report = read_junit(xml.encode())

    assert (report.outcome, report.passed, report.failed) == (outcome, passed, failed)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_failures_are_named_in_any_encoding(encoding: str) -> None:
    xml = '<testsuite><testcase classname="cart" name="café"><failure/></testcase></testsuite>'

    assert read_junit(xml.encode(encoding)).failures == ("cart::café",)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "is empty"),
        (b"3 passed in 0.1s", "not well-formed"),
        (b'<testsuite><testcase name="a"/>', "not well-formed"),
        (b'<?xml version="1.0" encoding="nonsense"?><testsuite/>', "not well-formed"),
        (b"<coverage/>", "root is <coverage>"),
        (b'<!DOCTYPE t [<!ENTITY a "b">]><testsuite>&a;</testsuite>', "entities"),
    ],
)
def test_anything_else_is_refused_with_its_cause(data: bytes, cause: str) -> None:
    with pytest.raises(BadInput, match=cause):
        read_junit(data)
