"""Two laws, over seeded sequences of edits, installs, builds, checks and acceptances in several worktrees.

1. Every surface gives the same standing.
2. After any yes, really running the checks, and the base's tests unless they were accepted, passes.

The model never reads the ledger. RUNCARD_TEST_LAW_EXAMPLES=100 makes the search longer.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from runcard.ledger import Ledger
from runcard.ledger.api import log_of
from runcard.projections.pages.source import ViewerLedger
from support.project import Project
from support.viewing import client_of

BUILD = "mkdir -p dist && cp rate.txt dist/rate.txt"
TEST = "cmp -s dist/rate.txt tests/rate.txt && grep -q good .env && grep -q good node_modules/dep/index.js"
CONTRACT = f"[[check]]\nid = 'build'\nrun = '{BUILD}'\n[[check]]\nid = 'tests'\nrun = '{TEST}'\n"
BASE_RATE = "1"
EXIT_CODES = {"passed": 0, "failed": 1, "stale": 1, "held": 3, "unknown": 3}

rates = st.sampled_from(["2", "3", BASE_RATE, "4"])
words = st.sampled_from(["good", "good too", "bad"])
then = st.sampled_from([("check",), ("check", "--reuse"), ("check", "--reuse"), ("check", "tests"), ()])


class StandingLaw(RuleBasedStateMachine):
    def __init__(self, tally):
        super().__init__()
        self.tally = tally
        self.outside = Path(tempfile.mkdtemp()).resolve()
        self.project = Project(self.outside / "shop")
        self.here = self.project.root
        self.accepted = set()  # The expectations that a person was shown, and accepted.
        self.write(".gitignore", "dist\n.env\nnode_modules\n*.log\n")
        self.write("runcard.toml", CONTRACT)
        self.write("rate.txt", BASE_RATE)
        self.write("tests/rate.txt", BASE_RATE)
        self.project.commit()
        self.git("switch", "-qc", "work")
        self.repair(("check",))

    def teardown(self):
        shutil.rmtree(self.outside)

    def runcard(self, *arguments):
        return self.project.run(*arguments, cwd=self.here) if arguments else None

    def git(self, *arguments):
        return self.project.git(*arguments, cwd=self.here)

    def write(self, name, text):
        (self.here / name).parent.mkdir(parents=True, exist_ok=True)
        (self.here / name).write_text(text)

    def read(self, name):
        return (self.here / name).read_text()

    @rule(rate=rates, with_its_test=st.booleans(), then=then)
    def change_the_code(self, rate, with_its_test, then):
        self.write("rate.txt", rate)
        if with_its_test:
            self.write("tests/rate.txt", rate)
        self.runcard(*then)

    @rule(name=st.sampled_from([".env", "node_modules/dep/index.js"]), text=words, then=then)
    def change_an_input(self, name, text, then):
        self.write(name, text)
        self.runcard(*then)

    @rule(rate=rates, then=then)
    def build_something_else_by_hand(self, rate, then):
        self.write("dist/rate.txt", rate)
        self.runcard(*then)

    @rule(name=st.sampled_from(["README.md", "server.log"]), text=words, then=then)
    def edit_something_else(self, name, text, then):
        self.write(name, text)
        self.runcard(*then)

    @rule(then=then)
    def repair(self, then):
        self.write(".env", "good")
        self.write("node_modules/dep/index.js", "good")
        self.write("tests/rate.txt", self.read("rate.txt"))
        self.runcard(*then)

    @rule()
    def accept_what_is_shown(self):
        against = self.runcard("status", "--json")
        if against.code == 0 and against.json["standing"] == "held":
            for cause in against.json["against"]["old_tests"]["causes"]:
                self.accepted |= {line for changed in cause["lines"] for line in changed["after"]}
        self.runcard("check", "--accept", "As agreed", "--as", "ana")

    @rule(rate=rates, is_accepted=st.booleans())
    def change_what_the_test_expects(self, rate, is_accepted):
        self.change_the_code(rate, True, ("check",))
        if is_accepted:
            self.accept_what_is_shown()

    @rule(then=then)
    def commit(self, then):
        self.git("add", "-A")
        self.git("commit", "-qm", "Work", "--allow-empty")
        self.runcard(*then)

    @rule(name=st.sampled_from(["beside", "shop"]), is_installed=st.booleans(), then=then)
    def go_to_a_worktree(self, name, is_installed, then):
        if not (self.outside / name).exists():
            self.git("worktree", "add", "-q", "--detach", self.outside / name)
        self.here = self.outside / name
        if is_installed:
            self.write(".env", "good")
            self.write("node_modules/dep/index.js", "good")
        self.runcard(*then)

    @invariant()
    def the_laws_hold(self):
        done = self.runcard("passed", "--json")
        word, run = done.json["standing"], done.json["run"]
        self.tally[word] += 1
        assert done.code == EXIT_CODES[word]
        if run:
            assert self.other_surfaces(run) == {word}
        if word == "passed":
            self.really_passes()
            self.tally["accepted"] += self.read("tests/rate.txt") != BASE_RATE
            self.tally["in a worktree"] += self.here != self.project.root
        self.the_commit_agrees(word)

    def other_surfaces(self, run):
        card = self.runcard("status", "--json").json
        is_passed = card["standing"] == "passed"
        assert self.runcard("scorecard", "--json").json["safe_to_act"] == is_passed
        with Ledger.open(workspace=self.here) as ledger:
            page = client_of(ViewerLedger(log_of(ledger))).get("/").text
            assert ("PASS, valid" in page) == is_passed
            from_python = ledger.passed().standing
        (in_sql,) = self.runcard("query", "--json", "SELECT stands FROM runs").json
        (in_list,) = [row for row in self.runcard("runs", "--json").json if row["run"] == run]
        return {card["standing"], from_python, in_sql["stands"], in_list["stands"]}

    def really_passes(self):
        with tempfile.TemporaryDirectory() as folder:
            copy = shutil.copytree(self.here, f"{folder}/copy", ignore=shutil.ignore_patterns(".git", ".runcard"))
            assert subprocess.run(f"{BUILD} && {TEST}", shell=True, cwd=copy).returncode == 0
        assert self.read("tests/rate.txt") in {BASE_RATE, *self.accepted}

    def the_commit_agrees(self, word):
        of_commit = self.runcard("passed", "--for", "HEAD", "--json").json["standing"]
        if of_commit == "passed":
            rate, expected = (self.git("show", f"HEAD:{name}") for name in ("rate.txt", "tests/rate.txt"))
            assert rate == expected and expected in {BASE_RATE, *self.accepted}
        if word in ("passed", "failed", "held") and not self.git("status", "--porcelain"):
            assert (of_commit == "passed") == (word == "passed") or self.has_passed_elsewhere(word, of_commit)
        commits = self.runcard("review", "--json").json["commits"]
        assert not commits or commits[-1]["standing"] == of_commit

    def has_passed_elsewhere(self, word, of_commit):
        """A worktree that fails with its own packages is not mended by a later pass in another."""
        return (word, of_commit) == ("failed", "passed") and (self.outside / "beside").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells which files were opened")
def test_every_surface_gives_one_standing_and_a_yes_is_true():
    tally, examples = Counter(), int(os.environ.get("RUNCARD_TEST_LAW_EXAMPLES", 8))
    run_state_machine_as_test(
        lambda: StandingLaw(tally),
        settings=settings(max_examples=examples, stateful_step_count=16, phases=["generate"]),
    )
    print(dict(tally))
    # The laws prove nothing unless each standing is reached.
    assert all(tally[kind] for kind in (*EXIT_CODES, "accepted", "in a worktree")), tally
