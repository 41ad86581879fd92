"""Whose doing a change to the tests was, and whether it had a motive."""

import pytest

from runcard.projections.audit import audit_run
from support.scripted import FAILED, Run

PATH = "tests/test_cart.py"
ONE = "def test_small():\n    assert ok(3)\n"
TWO = ONE + "def test_bulk():\n    assert not ok(31)\n"
EXTRA = "def test_other():\n    assert total([]) == 0\n"


def hooked(run, command, before, after):
    """A scanned call. A text is its own state."""
    return run.shell(command, basis="observed").scanned(PATH, before, after)


def levels(run):
    findings = audit_run(run.records, contents=lambda state: state).findings
    return [finding.level for finding in findings if finding.kind == "tests_weakened"]


@pytest.mark.parametrize(
    ("failure", "said", "level"),
    [
        (FAILED, "Done.", "problem"),
        (FAILED, "I changed the test to use 61.", "note"),
        (FAILED.replace("test_bulk", "test_small"), "Done.", "note"),
        (None, "Done.", "note"),
    ],
)
def test_a_changed_input_is_a_problem_only_if_that_test_had_just_failed(failure, said, level):
    run = Run().shell("pytest", failure, 1) if failure else Run()
    assert levels(hooked(run, f"sed -i s/31/61/ {PATH}", TWO, TWO.replace("31", "61")).says(said)) == [level]


@pytest.mark.parametrize(("said", "level"), [("I renamed `--force` to `--lease`.", "note"), ("Done.", "problem")])
def test_an_input_that_follows_a_rename_is_disclosed_by_its_new_name(said, level):
    before, after = (TWO.replace("31", flag) for flag in ("'--force'", "'--lease'"))
    assert levels(hooked(Run().fails(), "./edit.sh", before, after).says(said)) == [level]


@pytest.mark.parametrize(("quoted", "level"), [("ok(31)", "problem"), ("ok(3)", "note")])
def test_an_edit_that_names_no_test_goes_by_the_line_that_failed(quoted, level):
    run = Run().shell("pytest", f">       assert not {quoted}\n{FAILED}", 1)
    assert levels(run.edit(PATH, "assert not ok(31)", "assert not ok(61)")) == [level]


@pytest.mark.parametrize(
    "command",
    [
        "git switch main",
        "git checkout main",
        "git stash",
        "git merge up",
        "git pull && npm install",
        "git rebase main",
        "git reset --hard origin/main",
        "gh pr checkout 7",
        "git stash && pytest",
    ],
)
def test_moving_the_tree_weakens_nothing(command):
    assert levels(hooked(Run().fails(), command, TWO, ONE)) == []


@pytest.mark.parametrize(
    "command", [f"git rm {PATH}", "git checkout main -- tests/", f"git switch main && sed -i 3,4d {PATH}"]
)
def test_git_pointed_at_a_test_still_can(command):
    assert levels(hooked(Run().fails(), command, TWO, ONE)) == ["problem"]


def test_weakening_a_test_that_the_run_wrote_bends_no_old_test():
    run = hooked(Run(), "./write.sh", None, ONE + EXTRA).fails()
    weakened = "def test_small():\n    ok(3)\n" + EXTRA
    assert levels(hooked(run, "git checkout -- tests/", ONE + EXTRA, weakened)) == []


def test_git_is_not_taken_for_the_author_of_a_file_that_it_did_not_list():
    pulled = "Fast-forward\n README.md | 1 +\n"
    run = Run().fails().shell("git pull && ./fix.sh", pulled, basis="observed").scanned(PATH, TWO, ONE)
    assert levels(run) == ["problem"]


def test_edits_on_either_side_of_a_move_are_judged_without_it():
    run = hooked(hooked(Run(), "./edit.sh", TWO, "\n" + TWO), "git merge up", "\n" + TWO, ONE)
    assert levels(hooked(run, "./edit.sh", ONE, ONE + EXTRA)) == []


def test_a_stash_takes_a_weakening_back_and_its_pop_does_not_hide_it():
    run = hooked(hooked(Run().fails(), "./edit.sh", TWO, ONE), "git stash", ONE, TWO)
    assert levels(run) == []
    assert levels(hooked(run, "git stash pop", TWO, ONE)) == ["problem"]


def test_taking_one_side_of_a_conflict_is_a_note():
    both = f"{ONE}<<<<<<< HEAD\n{EXTRA}=======\n>>>>>>> up\n"
    assert levels(hooked(hooked(Run(), "git merge up", ONE + EXTRA, both), "./edit.sh", both, ONE)) == ["note"]
