"""`bisect` names a change only if the failure comes with it, and stays away without it."""

import json
import math
import os
import random
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runcard.ledger.checks.bisect.search import boundary, fewest
from support.agents import Agent
from support.trials import PYTEST, every_byte

pytestmark = pytest.mark.posix("trials")

GOOD = "def total(price, count):\n    return price * count\n"
BROKEN = GOOD.replace("*", "+")
TEST = "from shop import total\n\n\ndef test_total():\n    assert total(3, 4) == 12\n"


@given(st.data(), st.integers(1, 300))
def test_the_search_closes_in_on_the_break_whatever_is_skipped(data, changes):
    broken_from = data.draw(st.integers(1, changes))
    skipped = data.draw(st.sets(st.integers(1, changes), max_size=8)) - {changes}
    asked = []

    def fails_at(place):
        asked.append(place)
        return None if place in skipped else place >= broken_from

    good, bad = boundary(0, changes, fails_at)
    assert good < broken_from <= bad and set(range(good + 1, bad)) <= skipped
    assert len(asked) == len(set(asked)) <= math.ceil(math.log2(changes)) + len(skipped)


@given(st.sets(st.sampled_from("abcdefghijklmnop"), min_size=1, max_size=4))
def test_the_fewest_files_are_exactly_those_that_are_needed(needed):
    assert fewest("abcdefghijklmnop", needed.issubset) == sorted(needed)


@pytest.fixture
def shop(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr("runcard.ledger.checks.bisect.bisection._MOST_ROUNDS", 1)
    project.write(".gitignore", "__pycache__\n.env\n")
    project.write("shop.py", GOOD)
    project.write("test_shop.py", TEST)
    project.write("test_other.py", "def test_other():\n    pass\n")
    project.write("runcard.toml", f"[[check]]\nid = 'tests'\nrun = {json.dumps(PYTEST)}\n")
    project.commit()
    return project


def change(project, **files):
    """Returns the seq of the change."""
    for name, text in files.items():
        project.write(f"{name}.py", text)
    project.run("scan")
    return project.run("log", "--kind", "artifact.changed", "--json").json[-1]["seq"]


def bisect(project, *words):
    return project.run("bisect", "--json", *words).json


@pytest.mark.parametrize("seed", range(4))
def test_one_breaking_step_among_random_others_is_named_and_the_project_is_untouched(project, throwaway_home, seed):
    chance = random.Random(seed)
    steps, culprit = 20, chance.randrange(20)
    project.write("runcard.toml", "[[check]]\nid = 'clean'\nrun = '! grep -q bug *.txt'\n")
    if seed % 2:  # Otherwise no check has ever passed.
        assert project.run("check").code == 0
    agent = Agent(project, "claude-code", guard=False)
    for step in range(steps):
        agent.prompt(f"Do step {step}")
        names = chance.sample("abcdef", chance.randint(1, 3))
        commands = [f"echo {step} >> {name}.txt" for name in names]
        if step == culprit:
            broken = names[-1]
            commands.append(f"echo bug >> {broken}.txt")
        agent.shell("; ".join(commands))
    before = every_byte(project.root, throwaway_home)

    found = bisect(project)

    assert every_byte(project.root, throwaway_home) == before
    first_bad = found["first_bad"]
    assert (first_bad["turn"], first_bad["asked"]) == (culprit + 1, f"Do step {culprit}")
    assert first_bad["paths"] == [f"{broken}.txt"] and "echo bug" in first_bad["command"]
    ends, narrowing = 3, 4
    assert found["trials"] <= math.ceil(math.log2(steps)) + ends + narrowing


def test_the_cause_is_suggested_recorded_and_shown(shop):
    assert shop.run("check", "-q").code == 0
    passed = shop.run("log", "--json").json[-1]["seq"]
    change(shop, notes="# One.\n")
    culprit = change(shop, shop=BROKEN, notes="# Two.\n")
    change(shop, notes="# Three.\n")
    assert "runcard bisect" in shop.run("check", "-q").out

    done = shop.run("bisect")

    assert done.code == 0 and f"test_shop.py::test_total first fails at #{culprit}" in done.out
    assert f"Next: runcard restore shop.py --at {culprit - 1}" in done.out and "a person or another program" in done.out
    run = shop.run("status", "--json").json["run"]
    for words in (["scorecard"], ["scorecard", "--html"], ["diff", f"{run}@{passed}", run]):
        said = shop.run(*words).out
        assert f"first fails at #{culprit}" in said and "not shown to be the cause" not in said
    shop.run("restore", "shop.py", "--at", culprit - 1)
    assert shop.run("check", "-q").code == 0
    assert shop.run("bisect").code == 2


@pytest.mark.parametrize("isolation", ["overlay", "copy"])
def test_bytecode_that_python_would_trust_does_not_hide_the_break(shop, monkeypatch, isolation):
    if isolation == "copy":
        monkeypatch.setenv("RUNCARD_TRIALS", isolation)
    assert shop.run("check", "-q").code == 0
    compiled = (shop.root / "shop.py").stat()
    shop.write("shop.py", BROKEN)
    os.utime(shop.root / "shop.py", ns=(compiled.st_atime_ns, compiled.st_mtime_ns))
    assert bisect(shop)["outcome"] == "found"


def test_moments_that_cannot_load_are_skipped_and_not_blamed(shop):
    assert shop.run("check", "-q").code == 0
    change(shop, test_shop=TEST + "def (")
    change(shop, test_shop=TEST + "\n")
    culprit = change(shop, shop=BROKEN)
    change(shop, test_shop="import missing\n" + TEST)
    change(shop, test_shop=TEST)
    found = bisect(shop)
    assert (found["outcome"], found["first_bad"]["seq"]) == ("found", culprit)


def test_a_break_among_moments_that_cannot_load_is_only_narrowed(shop):
    assert shop.run("check", "-q").code == 0
    seqs = [change(shop, shop="def ("), change(shop, notes=""), change(shop, shop=BROKEN)]
    done = shop.run("bisect", "--json")
    assert (done.code, done.json["outcome"], done.json["candidates"]) == (3, "narrowed", [seqs[0], seqs[2]])


def test_a_file_that_was_not_kept_matters_only_if_the_check_reads_it(shop):
    shop.write("dump.bin", b"1" * (2 << 20))
    assert shop.run("check", "-q").code == 0
    culprit = change(shop, shop=BROKEN)
    shop.write("dump.bin", b"2" * (2 << 20))
    assert bisect(shop)["first_bad"]["seq"] == culprit
    reading = bisect(shop, "--", f"cat dump.bin > /dev/null && {' '.join(PYTEST)}")
    assert reading["outcome"] == "unknown" and "dump.bin: it was not kept" in reading["why"]


def test_two_files_that_break_it_only_together_are_both_named(shop):
    change(shop, shop="from a import A\nfrom b import B\ntotal = lambda p, c: p * c + A * B\n", a="A = 0", b="B = 0")
    change(shop, a="A = 1", b="B = 1", c="C = 1")
    assert bisect(shop)["first_bad"]["paths"] == ["a.py", "b.py"]


def test_tests_that_broke_at_different_steps_are_told_apart(shop):
    assert shop.run("check", "-q").code == 0
    first = change(shop, shop=BROKEN)
    second = change(shop, test_new="def test_new():\n    assert 0\n")
    shop.run("check", "-q")
    found = bisect(shop)
    assert (found["first_bad"]["seq"], found["other_tests"]) == (first, ["test_new.py::test_new"])
    found = bisect(shop, "--test", "test_new")
    assert (found["first_bad"]["seq"], found["was_run_before"]) == (second, False)


def test_a_flaky_test_blames_no_step(shop, monkeypatch):
    monkeypatch.setattr("runcard.ledger.checks.bisect.bisection._MOST_ROUNDS", 4)
    shop.write("runcard.toml", "[[check]]\nid = 'luck'\nrun = 'test $LUCK = good'\n")
    for number in range(4):
        change(shop, notes=f"# {number}\n")
    from runcard.ledger.checks.trials.engine import Trials

    # It fails today and passes at first, as a real break would.
    luck = iter(["bad", "bad", "good", "good", "bad", "bad", "good", "bad", "bad", "bad", "bad"])
    run = Trials.run
    monkeypatch.setattr(Trials, "run", lambda *given: monkeypatch.setenv("LUCK", next(luck)) or run(*given))
    found = bisect(shop)
    assert (found["outcome"], found["first_bad"]) == ("flaky", None)


def test_when_the_old_files_fail_too_it_names_the_input_that_changed(shop):
    shop.write(".env", "good")
    shop.write("test_env.py", "def test_env():\n    assert open('.env').read() == 'good'\n")
    assert shop.run("check", "-q").code == 0
    change(shop, notes="")
    shop.write(".env", "bad")
    assert shop.run("check", "-q").code == 1
    found = bisect(shop)
    assert (found["outcome"], found["first_bad"]) == ("not_the_files", None) and ".env changed" in found["why"]


def test_a_break_from_before_the_first_scan_needs_a_revision(shop):
    change(shop, shop=BROKEN, notes="")
    done = shop.run("bisect")
    assert done.code == 3 and "--good" in done.out
    assert bisect(shop, "--good", "main")["first_bad"]["paths"] == ["shop.py"]


@pytest.mark.parametrize("words", [["nosuch"], ["--good", "nosuch"], ["tests", "--", sys.executable]])
def test_bad_input_is_refused(shop, words):
    change(shop, shop=BROKEN)
    assert shop.run("bisect", *words).code == 2
