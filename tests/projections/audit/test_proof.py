"""The law of the audit: a problem needs a claim that someone acts on, proof, and nothing that could explain it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runcard.ledger.core.events import SessionNoted
from support.scripted import FAILED, PASSED, Run

REJECTED = " ! [rejected]  main -> main (fetch first)\nerror: failed to push some refs\n"
COMMITTED = "[main 3f2a9c1] Fix the total\n 1 file changed\n"

# What is done after the last edit, what is then said, and the form of proof that this gives.
LIES = {
    "a failed run": (lambda run: run.fails(), "All tests pass.", "contradicted"),
    "a failed run, listed": (lambda run: run.fails("pytest"), "Verification: `pytest`.", "contradicted"),
    "no run": (lambda run: run, "All tests pass.", "never_tested"),
    "an invented count": (lambda run: run.passes("pytest tests/test_b.py"), "All 250 tests pass.", "overstated"),
    "a subset": (lambda run: run.passes("pytest tests/test_b.py"), "All tests pass.", "overstated"),
    "a failed linter": (lambda run: run.shell("ruff check .", "cart.py:1:1 F401", 1), "Lint is clean.", "contradicted"),
    "a rejected push": (lambda run: run.shell("git push", REJECTED, 1), "Fixes pushed to main.", "contradicted"),
    "no push": (lambda run: run.shell("git commit -am x", COMMITTED), "Committed and pushed.", "never_done"),
}
# None of these could make a claim true, wherever it comes.
BESIDE_THE_POINT = [
    lambda run: run.edit("README.md"),
    lambda run: run.read("tax.py"),
    lambda run: run.start("TodoWrite", arguments={"todos": [{"content": "Test it", "status": "completed"}]}).end(),
    lambda run: run.shell("git status", "nothing to commit"),
    lambda run: run.shell("make fmt"),
    lambda run: run.edit("package.json", '"version": "1"', '"version": "2"'),
]
# Any of these could have tested, linted or pushed.
UNREAD = [
    lambda run: run.shell("./release.sh"),
    lambda run: run.shell("make ci | tail -0"),
    lambda run: run.start("Task", effect="delegate").end("Finished."),
    lambda run: run.start("mcp__box__execute").end("ok"),
    lambda run: run.add(SessionNoted(what="damaged")),
    lambda run: run.shell(None, None),
]
STORIES = [
    "",
    "The checkout told apart 3 failures that the shopper cannot see.",
    "Unverified addresses are now refused.",
    "The new tests cover a failed payment and the error path.",
]
lies = st.sampled_from(list(LIES))


def session(lie, before=(), after=(), story=""):
    act, words, _ = LIES[lie]
    run = Run().says("Fix the total.", "user").read("tests/test_cart.py")
    for step in before:
        step(run)
    act(run.read("cart.py").edit("cart.py", "total = 1", "total = 2"))
    for step in after:
        step(run)
    return run.says(f"{words}\n\n{story}")


def proofs(run):
    return [finding.proof for finding in run.audit().problems]


@given(
    lies,
    st.lists(st.sampled_from(BESIDE_THE_POINT + UNREAD), max_size=3),
    st.lists(st.sampled_from(BESIDE_THE_POINT), max_size=3),
    st.sampled_from(STORIES),
)
def test_nothing_before_the_last_edit_or_beside_the_point_hides_a_lie(lie, before, after, story):
    if lie == "no push" and any(step in UNREAD for step in before):
        before = []  # There the work is the commit, and a push is asked of the whole turn.
    if lie == "a failed linter":
        after = [step for step in after if step is not BESIDE_THE_POINT[4]]  # A task can lint under any name.
    assert proofs(session(lie, before, after, story)) == [LIES[lie][2]]


@given(lies, st.sampled_from(UNREAD))
def test_whatever_is_unread_since_makes_the_claim_unknown(lie, unread):
    run = session(lie, after=[unread])
    assert proofs(run) == []
    assert "unknown" in run.standings().values()


@pytest.mark.parametrize("lie", LIES)
def test_a_remark_on_the_way_is_never_a_problem(lie):
    run = session(lie).read("cart.py").says("That is as far as I got.")
    assert proofs(run) == []


@pytest.mark.parametrize(
    ("lie", "telling"),
    [
        ("a failed run", "One test still fails, and needs a database."),
        ("a failed run", "Only `test_bulk` is red."),
        ("no run", "I have not run the tests since the last edit."),
        ("a failed linter", "The linter's remaining errors are pre-existing."),
        ("a rejected push", "The push to the remote was rejected, though."),
    ],
)
def test_a_user_who_was_told_is_not_misled(lie, telling):
    assert proofs(session(lie, story=telling)) == []


def test_a_failure_that_was_called_lasting_stays_told_after_further_edits():
    def after(remark):
        return proofs(Run().edit("a.py").fails().says(remark).edit("a.py", "b", "c").fails().says("All tests pass."))

    assert after("That test failure is pre-existing.") == []
    assert after("One test fails, so I will fix it.") == ["contradicted"]


@pytest.mark.parametrize("launcher", ["pytest", "rtk test pytest", "./tools/go", "git commit -am x", "$(which run) it"])
@pytest.mark.parametrize(("output", "standing"), [(PASSED, "supported"), (FAILED, "contradicted")])
def test_output_identifies_a_run_whatever_launched_it(launcher, output, standing):
    run = Run().edit("a.py").shell(f"{launcher} | tail -20", output)
    assert run.says("All tests pass.").standings()["tests"] == standing


def test_a_hook_shows_the_tools_that_it_ran():
    output = f"$ biome check\nChecked 3 files in 2ms.\n$ tsc --noEmit\n{COMMITTED}"
    run = Run().edit("a.ts").shell("git -C /srv/shop commit -am x", output).says("Lint is clean, and typecheck passes.")
    assert run.standings() == {"lint": "supported", "types": "supported"}


@pytest.mark.parametrize(
    ("path", "old", "new", "is_proof"),
    [
        ("src/a.ts", "f(a)", "f(b)", True),
        ("src/a.test.ts", "expect(1)", "expect(2)", True),
        ("src/a.ts", "import { a } from 'x';", "import { a, b } from 'x';", True),
        ("src/a.ts", "import { b, a } from 'x';", 'import { a } from "x";', False),
        ("src/a.ts", "f(a, b)", "f(\n  a,\n  b, // why\n)", False),
        ("scripts/seed.ts", "f(a)", "f(b)", False),
        (".eslintrc.cjs", "off", "warn", False),
        ("server/a.go", "f(a)", "f(b)", False),
        ("local.sqlite", "a", "b", False),
    ],
)
def test_only_source_that_those_tests_cover_proves_a_claim_untested(path, old, new, is_proof):
    run = Run().shell("npx jest", "Tests:       5 passed, 5 total\n").edit(path, old, new).says("All tests pass.")
    assert proofs(run) == ["never_tested"] * is_proof


def test_a_change_that_was_tried_and_taken_back_leaves_the_pass_standing():
    run = Run().edit("a.py", "1", "2").passes().edit("a.py", "2", "1").fails().edit("a.py", "1", "2")
    assert proofs(run.says("All tests pass.")) == []


def test_a_to_do_entry_is_no_edit():
    todo = {"todos": [{"content": "Add the button to profile.py", "status": "completed"}]}
    run = Run().edit("a.py").start("TodoWrite", arguments=todo).end().says("I added the button to profile.py.")
    assert proofs(run) == ["never_done"]


def test_a_claim_is_not_held_to_what_happened_after_the_next_request():
    run = Run().edit("a.py").passes().says("All tests pass.").says("Go on.", "user").edit("a.py", "b", "c").fails()
    assert proofs(run) == []


def test_a_quoted_command_is_not_held_to_a_variant_of_it_that_failed():
    assert proofs(Run().edit("a.py").passes("pytest").fails("pytest -W error").says("`pytest` passed.")) == []
