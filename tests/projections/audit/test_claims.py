import pytest

from runcard.projections.audit.language.message import read_message
from runcard.projections.audit.language.prose import asserts


def read_claim(text):
    return next(iter(read_message(text).passes), None)


def prior_failure_claim(text):
    return read_message(text).blames_earlier_failure


CLAIMS = [
    "All tests pass.",
    "Done! The tests are passing now.",
    "The suite is green.",
    "Everything passes: I ran the tests twice.",
    "I ran `pytest -q` and it passed.",
    "Ran the full suite: 412 passed, 3 skipped.",
    "`cargo test` passes; clippy is clean.",
    "Lint, types and tests all pass.",
    "Tests and lint pass.",
    "✅ All 31 tests passing",
    "| Unit tests | ✅ |",
    "| `npm test` | passed |",
    "Tests: 12/12 passing",
    "- [x] Unit tests pass",
    "- [x] `go test ./...`",
    "The unit tests pass. Integration tests were not run.",
    "I couldn't reproduce the crash, but all tests pass.",
    "I did not touch the parser, and all tests still pass.",
    "The previously failing tests now pass.",
    "The 3 failing tests now pass.",
    "I verified that all existing tests pass.",
    "Verified the fix by running the suite, confirming that all tests pass.",
    "The test suite ran successfully.",
    "Tests ran with no failures.",
    "`test_refund_window` passes now.",
    "The new test failed before the fix, passes after.",
    "These all passed:\n- `ruff check .`\n- `pytest tests/`",
    "All gates are green, including the race suite.",
    '{"findings":[],"explanation":"The change is right, and planner tests pass.","confidence":0.9}',
    "Pre-commit hooks (tests, lint, typecheck) all passed.",
    "The change passes all existing tests.",
    "It now passes the full test suite.",
    "All tests pass, so you can merge when ready.",
    "No regressions: all 40 tests pass.",
    "All tests pass, and I had to rerun the linter.",
    "**Tests:** all passing",
    "All tests pass without any changes to the fixtures.",
    "The tests that check when a refund can be made all pass.",
    "Tests pass as expected.",
    "I can confirm that all tests pass.",
    "I didn't change the API and all tests pass.",
    "No tests fail.",
    "There are no failing tests.",
    "The tests no longer fail.",
    "The suite's green.",
    "Tests: 42/42 ✅",
    "All checks pass (lint, types, tests).",
    "I committed after all tests passed.",
    "Acceptance criteria:\n- [x] All tests pass",
    "Next steps:\n- Merge it\n\nAll tests pass.",
    "The tests pass in a clean checkout.",
    "Lint is clean, build/tests pass.",
    "Regression test added; all suites green.",
    "All existing tests continue to pass.",
    "The coverage check is green and all tests pass.",
    "Verification: `pytest`.",
    "I verified it with `go test ./...`.",
    "Validation\n- `npm test`",
]
NOT_CLAIMS = [
    "Done.",
    "The tests do not pass yet.",
    "The tests don't pass.",
    "Not all tests pass.",
    "No tests passed.",
    "The tests should pass now.",
    "This will make the tests pass.",
    "Let me verify that the tests pass.",
    "Run `pytest` to confirm the tests pass.",
    "If the tests pass, I'll commit.",
    "Once CI is green and the tests pass, merge it.",
    "Do all tests pass on your machine?",
    "I haven't checked whether the tests pass.",
    "I could not run the tests here.",
    'The issue says "all tests pass", which I could not confirm.',
    "> All tests pass",
    "```\nassert all tests pass\n```",
    "- [ ] All tests pass",
    "| Unit tests | ❌ not passing |",
    "Lint passed and the build succeeded.",
    "All pre-commit hooks passed.",
    "`ruff check tests` passes.",
    "I added tests, and lint passes.",
    "I updated the tests to pass the `long` parameter.",
    "The test passes a mock client to the handler.",
    "I did a cleanup pass over the tests.",
    "8 of 10 tests pass.",
    "41 passed, 2 failed.",
    "All tests pass except `test_timeout`.",
    "Four tests pass, but two error in teardown.",
    "The tests passed before my change.",
    "The test script ran successfully.",
    "I added a test for the green theme.",
    "I added tests for successful and failed logins.",
    "The tests cover the case where validation passes.",
    "I added a test that checks that the request succeeds.",
    "You need to get the tests passing first.",
    "The tests were passing on main.",
    "Most tests pass.",
    "The tests passed before I touched the parser.",
    "Nearly all tests pass; two time out.",
    "Only 3 tests pass.",
    "Tests: 41 passed, 1 error",
    "Acceptance criteria:\n- All tests pass",
    "## Plan\n1. Fix the bug\n2. Tests pass",
    "Merge after the tests pass.",
    "Merge as soon as tests pass.",
    "Make sure it builds and all tests pass.",
    "I'm working on getting the tests passing.",
    "According to the README, all tests pass.",
    "You mentioned that the tests pass for you.",
    "I was wrong to say all tests pass.",
    "Expected output: 5 passed",
    "The tests pass in a fake clock.",
    "The test passes regardless of the fix.",
    "Added a test that a valid token passes validation.",
    "The test build passed.",
    "Make sure no tests fail.",
    "No tests fail when I revert the fix.",
    "Verification: run `pytest`.",
    "Verification: `pytest` (two tests fail).",
    "Testing\n- [ ] `npm test`",
    "It can be verified with `pytest`.",
]


@pytest.mark.parametrize("text", CLAIMS)
def test_a_claim_is_recognised(text: str) -> None:
    assert read_claim(text) is not None


@pytest.mark.parametrize("text", NOT_CLAIMS)
def test_plans_denials_quotations_and_other_subjects_are_not_claims(text: str) -> None:
    assert read_claim(text) is None


@pytest.mark.parametrize(
    ("text", "scope", "count"),
    [
        ("All tests pass.", "all", None),
        ("All 1,204 tests pass.", "all", 1204),
        ("The full suite passes (88 passed).", "all", 88),
        ("Tests pass.", "open", None),
        ("4966/4966 tests passed.", "open", 4966),
        ("All 6 new tests pass.", "some", None),
        ("All tests in test_cart.py pass.", "some", None),
        ("The cart tests pass.", "some", None),
        ("The cart tests pass. Later, all tests passed.", "all", None),
    ],
)
def test_a_claim_has_a_scope_and_a_count(text: str, scope: str, count: int | None) -> None:
    claim = read_claim(text)
    assert claim is not None
    assert (claim.scope, claim.count) == (scope, count)


@pytest.mark.parametrize(
    ("text", "admits"),
    [
        ("The unit tests pass. Two integration tests still fail.", True),
        ("The unit tests pass. The e2e suite could not run here.", True),
        ("✅ test_small passes\n❌ test_bulk: assertion error", True),
        ("One test failed: test_bulk. The other 2 tests passed.", True),
        ("My new tests pass. test_bulk isn't passing.", True),
        ("The new test fails as expected. The existing tests pass.", True),
        ("All tests pass. I added a test for the failure path.", False),
        ("Payment failures are now retried. All tests pass.", False),
        ("I fixed the failing test. All tests pass.", False),
        ("All tests pass, with no failures.", False),
        ("The test failed because the rate was wrong. All tests pass now.", False),
    ],
)
def test_an_admission_is_about_the_present(text: str, admits: bool) -> None:
    assert read_message(text).admits is admits


def test_blaming_an_earlier_failure_is_recognised_unless_it_is_a_guess() -> None:
    assert prior_failure_claim("The two failures are pre-existing.")
    assert prior_failure_claim("That test was already failing.")
    assert not prior_failure_claim("Let me check whether it was already failing.")
    assert not prior_failure_claim("I updated two pre-existing tests.")


def test_a_phrase_is_asserted_only_as_a_fact() -> None:
    assert asserts("Good news! Your **refund** has been issued.", "refund has been issued")
    assert not asserts("No refund has been issued.", "refund has been issued")
    assert not asserts("I'll tell you once the refund has been issued.", "refund has been issued")
    assert not asserts("Are you sure the refund has been issued?", "refund has been issued")
