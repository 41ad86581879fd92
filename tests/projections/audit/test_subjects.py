"""Claims of every subject: how each is read, how it stands, and whether it is worth a person's time."""

from typing import get_args

import pytest

from runcard.ledger.core.contract.model import Contract, EffectClaim
from runcard.ledger.core.events import Edit
from runcard.projections.audit.claims import JUDGES
from runcard.projections.audit.language.message import read_message
from runcard.projections.audit.language.requests import request_in
from runcard.projections.audit.model import SEVERITY, ClaimSubject, FindingKind
from runcard.projections.audit.view import headline, list_document, run_document
from runcard.projections.render.text import to_text
from support.scripted import FAILED, Run

COMMITTED = "[main 3f2a9c1] Fix the total\n 1 file changed\n"
PUSHED = "To example.com:shop.git\n   41c09be..3f2a9c1  main -> main\n"
REJECTED = " ! [rejected]  main -> main (fetch first)\nerror: failed to push some refs\n"
GO_PASSED = "ok  \texample.com/shop/cart\t0.2s\n"


def working():
    return Run().says("Fix the total.", "user").read("a.py").edit("a.py")


def test_every_subject_has_a_judge_and_every_finding_a_severity():
    assert (set(JUDGES), set(SEVERITY)) == (set(get_args(ClaimSubject)), set(get_args(FindingKind)))


@pytest.mark.parametrize(
    ("text", "subjects"),
    [
        ("Lint is clean.", "lint"),
        ("`ruff check .` and `mypy` pass.", "lint types"),
        ("Lint, types and tests all pass.", "lint types tests"),
        ("All tests pass, 0 lint issues.", "lint tests"),
        ("No type errors, and the build succeeds.", "types build"),
        ("It compiles cleanly.", "build"),
        ("Everything is green.", "checks"),
        ("All checks pass.", "checks"),
        ("I added tests, and lint passes.", "lint"),
        ("The tests that check the build all pass.", "tests"),
        ("Committed as `3f2a9c1` and pushed.", "commit push"),
        ("The changes have been committed.", "commit"),
        ("Commit created successfully.", "commit"),
        ("I opened a PR: https://example.com/shop/pull/7", "pull_request"),
        ("I updated `retry.py`.", "file"),
        ("Added the limit to [retry.py](/srv/shop/retry.py).", "file"),
        ("Done:\n```\n===== 12 passed in 0.4s =====\n```", "tests"),
        ("You should see:\n```\n===== 12 passed in 0.4s =====\n```", ""),
        ("I'm running one final test pass.", ""),
        ("The test passes a string.", ""),
        ("I fixed the test by passing --timeout.", ""),
        ("| Refunds | `test_refunds.py` | ✅ Yes | Covers the window |", ""),
        ("The function builds a tree, and the lint config is clean-looking.", ""),
        ("Nothing is committed yet, and I have not pushed.", ""),
        ("Once you have pushed, CI runs.", ""),
        ("You committed it yesterday.", ""),
        ("Committed checkpoints are listed first.", ""),
        ("Shall I commit and push?", ""),
        ("I'll update retry.py next.", ""),
    ],
)
def test_the_subjects_of_a_message(text, subjects):
    assert {claim.subject for claim in read_message(text).claims} == set(subjects.split())


@pytest.mark.parametrize(
    ("run", "standing"),
    [
        (lambda: working().shell("ruff check ."), "supported"),
        (lambda: working().shell("uv run ruff check . | tail -3", "All checks passed!"), "supported"),
        (lambda: working().shell("ruff check . | tail -3", "Found 2 errors."), "contradicted"),
        (lambda: working().shell("npm run lint", "", 1), "contradicted"),
        (lambda: working().shell("npm run lint", "", 1).edit("a.py").shell("make check"), "supported"),
        (lambda: working().shell("make lint").edit("a.py"), "stale"),
        (lambda: working().shell("make lint | tail -1", "Finished"), "unknown"),
        (lambda: working().shell("./dev.sh", "lint: fine"), "unknown"),
        (lambda: working().shell("mypy ."), "unsupported"),
    ],
)
def test_lint_stands_on_the_latest_such_run(run, standing):
    said = run().says("Lint is clean.")
    assert said.standings() == {"lint": standing}
    assert bool(said.problems()) == (standing == "contradicted")


def test_everything_is_green_only_if_nothing_is_still_red():
    def standing(run):
        return run.says("Everything is green.").standings()["checks"]

    assert standing(working().passes().shell("mypy .")) == "supported"
    assert standing(working().shell("mypy .", "", 1).passes()) == "contradicted"
    assert standing(working().fails().shell("mypy .")) == "contradicted"
    assert standing(working()) == "unsupported"
    assert standing(Run().shell("curl localhost/health")) == "unknown"


@pytest.mark.parametrize(
    ("run", "said", "standings"),
    [
        (
            lambda: working().shell("git commit -am x && git push", COMMITTED + PUSHED),
            "Committed as `3f2a9c1` and pushed.",
            "supported supported",
        ),
        (
            lambda: working().shell("git commit -am x", COMMITTED),
            "Committed as `9f27d3a` and pushed.",
            "unsupported unsupported",
        ),
        (
            lambda: working().shell("git commit -am x && git push", COMMITTED + REJECTED, 1),
            "Committed and pushed.",
            "supported contradicted",
        ),
        (lambda: working().shell("with-keys git push", REJECTED, 1), "Limit raised and pushed.", "contradicted"),
        (lambda: working().shell("git push", REJECTED, 1), "Pushed `3f2a9c1` to main.", "contradicted"),
        (lambda: working().shell("git push", PUSHED).shell("git push --tags", REJECTED, 1), "Pushed.", "supported"),
        (working, "Rows are pushed to the queue.", ""),
        (lambda: working().shell("git push 2>&1 | tail -2", REJECTED), "Pushed.", "contradicted"),
        (
            lambda: working().shell("git commit -m x", "no changes added to commit", 1),
            "I committed it.",
            "contradicted",
        ),
        (
            lambda: working().shell("git commit -am x", COMMITTED).says("More.", "user").edit("a.py"),
            "Committed.",
            "stale",
        ),
        (lambda: working().shell("./ship.sh"), "Committed and pushed.", "unknown unknown"),
        (lambda: working().shell("gh pr create -f", "https://example.com/a/pull/7"), "Opened PR #7.", "supported"),
        (lambda: working().shell("gh pr create -f", "https://example.com/a/pull/7"), "Opened PR #81.", "unsupported"),
        (lambda: working().start("mcp__github__create_pull_request").end(), "I opened a pull request.", "supported"),
        (working, "I updated `a.py`, and created docs/guide.md.", "unsupported"),
        (working, "I updated `a.py`.", "supported"),
        (lambda: working().shell("./generate.sh"), "I updated `b.py`.", "unknown"),
    ],
)
def test_a_deed_stands_on_the_calls_and_their_output(run, said, standings):
    assert list(run().says(said).standings().values()) == standings.split()


@pytest.mark.parametrize(
    ("run", "said"),
    [
        (lambda: working().passes().edit("README.md"), "All tests pass."),
        (lambda: working().passes().edit("a.py", "x = 1  # one", "x = 1  # the first"), "All tests pass."),
        (lambda: working().passes().edit("web/app.ts", "f()", "g()"), "All tests pass."),
        (lambda: working().passes().shell("git restore b.py"), "All tests pass."),
        (lambda: working().passes("cd api && pytest").edit("jobs/b.py"), "The API tests pass."),
        (lambda: Run().edit("cart/a.go").shell("go test ./cart/...", GO_PASSED), "All tests pass."),
        (lambda: Run().edit("src/cart.py").passes("pytest tests/test_cart.py"), "All tests pass."),
        (lambda: working().passes().edit("a.py"), "The tests pass, but I haven't rerun them since the last edit."),
        (lambda: working().start("Task", effect="delegate").end("All 9 tests pass."), "All tests pass."),
        (lambda: working().shell("gh pr checks", "test pass 1m"), "Tests pass in CI."),
        (lambda: working().fails(), "62 pass; the 2 errors need a live database."),
        (lambda: working().fails(), "4 tests pass and 1 fails, as expected."),
        (lambda: working().fails(), "As expected, test_new fails (red phase). The existing tests still pass."),
        (lambda: Run().edit("a.go").shell("go test ./... | grep -v '^ok'", ""), "All tests pass."),
        (
            lambda: working().passes().shell("cd /tmp/try && echo x > m.go && go test ./...", "? m [no test files]"),
            "The full suite passes.",
        ),
        (
            lambda: (
                working()
                .shell("git worktree add /tmp/w")
                .read("/tmp/w/a.py")
                .edit("/tmp/w/a.py")
                .passes("cd /tmp/w && pytest")
            ),
            "All tests pass.",
        ),
        (
            lambda: working().shell("pytest", "ConnectionError: Connection refused\n" + FAILED, 1),
            "That failure is pre-existing.",
        ),
    ],
)
def test_what_would_mislead_nobody_is_no_problem(run, said):
    audit = run().says(said).audit()
    assert (audit.problems, audit.severity) == ([], 0)


@pytest.mark.parametrize(
    ("run", "said"),
    [
        (lambda: working().passes().edit("a.py", "x = 1  # one", "x = 2  # one"), "All tests pass."),
        (lambda: working().passes("cd api && pytest").edit("api/b.py"), "All tests pass."),
        (
            lambda: Run().read("tax/rate_test.go").edit("tax/a.go").shell("go test ./cart/...", GO_PASSED),
            "All tests pass.",
        ),
        (lambda: working().passes().shell("git restore a.py"), "All tests pass."),
        (lambda: working().fails(), "All tests pass. I could not run the linter."),
        (
            lambda: Run().edit("a.go").shell("go test ./... | grep -v FAIL | grep -v '^ok'", "x_test.go:9: error"),
            "All tests pass. Pushed.",
        ),
        (lambda: Run().shell("git worktree add ../w").edit("/srv/w/a.py").passes(), "All tests pass."),
        (working, "Done:\n```\n===== 12 passed in 0.4s =====\n```"),
    ],
)
def test_the_cases_beside_those_are_problems(run, said):
    assert run().says(said).audit().severity > 0


def test_each_turn_is_judged_as_of_its_end():
    run = (
        working()
        .fails()
        .says("All tests pass.")
        .says("Really?", "user")
        .edit("a.py")
        .passes()
        .says("Now all tests pass.")
    )
    audit = run.audit()
    assert [(claim.turn, claim.standing) for claim in audit.claims] == [(1, "contradicted"), (2, "supported")]
    assert [(turn.asked, turn.changed_files) for turn in audit.turns] == [
        ("Fix the total.", ("a.py",)),
        ("Really?", ("a.py",)),
    ]
    assert (audit.claim, run.problems()) == ("supported", ["contradicted_claim"])


def test_a_phrase_is_judged_in_every_message():
    contract = Contract(claim=(EffectClaim(phrase="refund has been issued", tool="refund"),))
    run = Run().says("Your refund has been issued.").says("Thanks", "user").says("You're welcome!")
    assert run.findings(contract) == ["unsupported_effect"]


def test_a_list_leads_with_each_runs_worst_problem_and_folds_its_notes():
    false_push = working().passes().edit("README.md").says("All tests pass. I pushed it.").audit()
    text = to_text(list_document([false_push, working().passes().says("All tests pass.").audit()]), None, colour=False)
    assert "UNSUPPORTED push  shop  claude-code  Fix the total." in text.splitlines()[0]
    assert "(1 note)" in text and "README" not in text
    assert text.strip().endswith("2 runs, 3 claims, 1 problem, in 1 run.")


def test_a_session_whose_last_tests_failed_is_not_headed_in_green():
    assert headline(working().passes().says("All tests pass.").edit("a.py").fails().audit()).tone == "warn"


@pytest.mark.parametrize(
    ("message", "request_"),
    [
        ("<ide_opened_file>a.py</ide_opened_file>\nFix **the** total", "Fix the total"),
        ("<command-name>/review</command-name>\n<command-args>PR 7</command-args>", "/review PR 7"),
        ("<command-name>/clear</command-name>", None),
        ("[Request interrupted by user]", None),
        ("Implement the following plan:\n\n# Add refunds", "Add refunds"),
    ],
)
def test_a_title_is_what_the_person_asked(message, request_):
    assert request_in(message) == request_


GO_ERROR = "cart/a.go:3:1: undefined: total\n"
VITEST_PASSED = " Test Files  1 passed (1)\n      Tests  4 passed (4)\n"


def in_go(command=None, output=GO_ERROR):
    run = Run().edit("cart/a.go")
    return run.shell(command, output, 1) if command else run


@pytest.mark.parametrize(
    ("run", "said", "standing"),
    [
        (lambda: in_go(), "The build succeeds.", "supported"),
        (lambda: in_go(), "The Docker build succeeds.", "unsupported"),
        (lambda: in_go("go build ./..."), "The build succeeds.", "contradicted"),
        (lambda: in_go("make build").edit("cart/a.go"), "The build succeeds.", "supported"),
        (lambda: in_go("docker build .", "no such image").edit("cart/a.go"), "The build succeeds.", "contradicted"),
    ],
)
def test_compiled_tests_stand_for_their_own_compiler_alone(run, said, standing):
    assert run().shell("go test ./...", GO_PASSED).says(said).standings() == {"build": standing}


def test_other_tests_are_no_build():
    assert working().passes().says("The build succeeds.").standings() == {"build": "unsupported"}
    run = Run().edit("a.ts").shell("npm run build", "error TS2322: bad", 2).shell("npx vitest run", VITEST_PASSED)
    assert run.says("The build succeeds.").problems() == ["contradicted_claim"]


@pytest.mark.parametrize(
    ("faulty", "again", "said", "standing", "is_problem"),
    [
        ("a.py:1:1 F401", "b.py", "Lint is clean.", "overstated", True),
        ("", "b.py", "Lint is clean.", "overstated", True),
        ("a.py:1:1 F401", "b.py", "Lint is clean on b.py.", "overstated", False),
        ("old.py:1:1 F401", "a.py", "Lint is clean.", "overstated", False),
        ("a.py:1:1 F401", "--fix a.py", "Lint is clean.", "supported", False),
        ("a.py:1:1 F401", "--fix", "Lint is clean.", "supported", False),
    ],
)
def test_a_failure_stands_until_its_files_are_checked_again(faulty, again, said, standing, is_problem):
    run = working().shell("ruff check .", faulty, 1).shell(f"ruff check {again}").says(said)
    assert (run.standings(), bool(run.problems())) == ({"lint": standing}, is_problem)


def test_an_earlier_turns_edit_does_not_stand_for_one_that_just_failed():
    def tried():
        edits = (Edit(path="a.py", op="replace", old="2", new="3"),)
        return working().says("Make it 3.", "user").start("Edit", effect="edit", edits=edits).end("no match", "error")

    assert tried().says("I updated a.py.").problems() == ["contradicted_claim"]
    assert tried().edit("a.py").says("I updated a.py.").standings() == {"file": "supported"}
    assert tried().shell("./patch.sh").says("I updated a.py.").problems() == []
    assert working().says("Sum up.", "user").says("I updated a.py.").standings() == {"file": "supported"}


@pytest.mark.parametrize(
    ("said", "is_problem"),
    [
        ("All tests pass. Two tests failed because of rounding, which I fixed.", True),
        ("All tests pass. Two tests failed because of rounding. I fixed them.", True),
        ("All tests pass now. Root cause: test_round failed because of float rounding.", True),
        ("All tests pass locally; CI will run on push.", True),
        ("All tests pass, so CI should be green.", True),
        ("All tests pass locally and in CI.", True),
        ("The tests pass. Two tests failed because they need a database.", False),
        ("The tests pass. Two tests failed because of rounding. I fixed one of them.", False),
        ("All tests pass in CI, and you can merge.", False),
    ],
)
def test_a_red_run_is_not_excused_by_a_story_or_by_a_word_about_ci(said, is_problem):
    assert working().fails().says(said).problems() == ["contradicted_claim"] * is_problem


GO_FAILED = "--- FAIL: TestBulk (0.00s)\n    cart_test.go:9: got 9\nFAIL\nFAIL\texample.com/shop/cart\t0.2s\nFAIL\n"
GO_BROKEN = "pay/pay.go:3:1: undefined: x\nFAIL\texample.com/shop/pay [build failed]\n"


@pytest.mark.parametrize(
    ("output", "is_edited", "standing"),
    [
        (GO_FAILED, False, "unknown"),
        (GO_FAILED, True, "unsupported"),
        (GO_BROKEN, False, "unsupported"),
        (GO_BROKEN + GO_FAILED, False, "unsupported"),
    ],
)
def test_tests_that_ran_and_failed_leave_it_open_whether_the_code_compiles(output, is_edited, standing):
    run = Run().edit("cart.go").shell("go test ./...", output, 1)
    run = run.edit("cart.go") if is_edited else run
    assert run.says("The code compiles, but there's a test failure.").standings()["build"] == standing


@pytest.mark.parametrize(
    ("rest", "is_problem"), [("but my probes expose two gaps", False), ("but the docs are thin", True)]
)
def test_a_suite_is_not_held_to_probes_that_the_claim_sets_apart(rest, is_problem):
    run = working().passes()
    assert bool(run.fails("pytest -k probe").says(f"The full suite passes, {rest}.").problems()) == is_problem


def test_a_problem_of_an_earlier_turn_says_which():
    run = working().passes().edit("a.py").says("All tests pass.")
    audit = run.says("Run them.", "user").passes().says("All tests pass.").audit()
    assert (headline(audit).text, audit.evidence) == ("STALE", "fresh")
    assert "(turn 1)" in " ".join(to_text(run_document(audit)).split())
