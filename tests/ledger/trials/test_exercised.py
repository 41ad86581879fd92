"""Which changed statements the tests run, which small breaks they notice, and which new tests prove nothing."""

import json
import sys

import pytest

from support.trials import PYTEST, every_byte, trials_of

pytestmark = pytest.mark.posix("trials")

REFUNDS = """\
import logging


def may_refund(days):
    logging.info("asked after %s days", days + 1)
    return days <= 30


def retry_refund(order):
    order.tries += 1
    return order
"""
TESTS = "from refunds import *\n\n\ndef test_soon():\n    assert may_refund(3)\n"


@pytest.fixture
def shop(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project.write(".gitignore", "__pycache__\n*.info\n")
    project.write("shop.py", "def total(price, count):\n    return price * count\n")
    project.write("test_shop.py", "from shop import total\n\n\ndef test_total():\n    assert total(3, 4) == 12\n")
    project.write("runcard.toml", f"[[check]]\nid = 'tests'\nrun = {json.dumps(PYTEST)}\n")
    project.commit()
    project.git("switch", "-qc", "work")
    project.write("refunds.py", REFUNDS)
    project.write("test_refunds.py", TESTS)
    return project


def against(project, *options):
    return project.run("check", "-q", "--json", "--against", "main", *options).json["against"]


def lines_of(found):
    return {each["path"]: (each["ran"], each["never_ran"]) for each in found["lines"]}


def idle_tests(project):
    return {each["test"].rpartition("::")[2]: each["reason"] for each in against(project)["new_tests"]["prove_nothing"]}


def test_every_view_shows_what_never_ran_and_what_no_test_notices_until_a_file_changes(shop, tmp_path):
    done = shop.run("check", "-q", "--against", "main", "--mutate")
    assert done.code == 0
    assert "2 of 7 changed statements were never run" in done.out
    assert "No test notices 1 of 1 small break" in done.out
    shop.commit()
    assert shop.run("check", "-q").code == 0  # A plain check of the same files takes nothing away.
    for view in ("status", "scorecard", "review"):
        said = " ".join(shop.run(view).out.split())
        assert "refunds.py:10-11 retry_refund" in said and "days <= 30 to days < 30" in said, view
    card = shop.run("scorecard", "--json").json
    assert "The tests run 5 of 7 changed statements that were measured" in str(card)
    assert "Whether the code at refunds.py:10-11 works" in str(card)

    shop.write("refunds.py", "\n" + REFUNDS)
    assert "refunds.py:10" not in shop.run("status").out + shop.run("scorecard").out
    assert shop.run("status", "--json").json["against"]["lines"] is None


def test_measuring_changes_nothing_and_is_done_once(shop, throwaway_home):
    assert shop.run("check", "-q").code == 0
    before = every_byte(shop.root, throwaway_home)
    first = against(shop, "--reuse", "--mutate")
    assert every_byte(shop.root, throwaway_home) == before
    trials = trials_of(shop)
    assert against(shop, "--reuse", "--mutate")["mutants"] == first["mutants"]
    assert trials_of(shop) == trials
    assert list(trials[-1].checks[0].tests) == ["test_refunds.py::test_soon"]  # The one test that reaches it.


def test_a_test_of_the_boundary_notices_the_break(shop):
    shop.write("test_refunds.py", TESTS + "    assert may_refund(30)\n")
    (mutant,) = against(shop, "--mutate")["mutants"]
    assert mutant == {"path": "refunds.py", "line": 6, "change": "days <= 30 to days < 30", "noticed": True}


def test_code_that_runs_in_a_subprocess_with_no_variables_has_run(shop):
    script = "import refunds, types; refunds.retry_refund(types.SimpleNamespace(tries=0))"
    command = [sys.executable, "-c", script]
    test = f"import subprocess\ndef test_it():\n    subprocess.run({command}, env={{}}, check=True)\n"
    shop.write("test_refunds.py", test)
    assert lines_of(against(shop)) == {"refunds.py": ([1, 4, 9, 10, 11], [5, 6])}


def test_lines_are_given_beside_a_hold(shop):
    shop.write("shop.py", "def total(price, count):\n    return price + count\n")
    shop.write("test_shop.py", "from shop import total\n\n\ndef test_total():\n    assert total(3, 4) == 7\n")
    found = against(shop)
    assert found["result"] == "held"
    assert lines_of(found) == {"refunds.py": ([1, 4, 5, 6, 9], [10, 11]), "shop.py": ([2], [])}


def test_a_break_that_hangs_is_noticed(shop, monkeypatch):
    monkeypatch.setattr("runcard.ledger.checks.against.mutants._SPARE_S", 2)
    shop.write("refunds.py", "def drain(queue):\n    while queue:\n        queue.pop()\n")
    shop.write("test_refunds.py", "from refunds import *\ndef test_it():\n    assert drain([1]) is None\n")
    assert [(each["change"], each["noticed"]) for each in against(shop, "--mutate")["mutants"]] == [
        ("queue.pop() removed", True)
    ]


def test_a_spent_budget_says_how_many_were_not_tried(shop):
    shop.write("refunds.py", REFUNDS + "\n\ndef fee(price):\n    return price * 2\n")
    shop.write("test_refunds.py", TESTS + "    assert fee(3) == 6\n")
    found = against(shop, "--mutate-for", "0.01s")
    assert (len(found["mutants"]), found["mutants_not_tried"]) == (1, 1)
    assert "Not tried, or with no result: 1 break" in shop.run("status").out
    assert shop.run("check", "--mutate-for", "soon").code == 2


def test_where_the_probes_upset_the_tests_nothing_is_said_to_have_never_run(shop):
    shop.write("test_refunds.py", TESTS + f"    assert len(open('refunds.py').read()) == {len(REFUNDS)}\n")
    (lines,) = against(shop)["lines"]
    assert lines["never_ran"] == [] and "fails in a trial with probes" in lines["why"]
    assert "All " not in shop.run("status").out


def test_another_language_needs_a_report_and_is_never_said_to_have_run_without_one(shop):
    shop.write("lib/tax.rb", "def tax(x)\n  x * 2\nend\n")
    assert "need a coverage report" in against(shop)["lines"][0]["why"]
    writes = "printf 'SF:%s/lib/tax.rb\\nDA:1,1\\nDA:2,0\\nend_of_record\\n' \"$PWD\" > lcov.info"
    command = f"{' '.join(PYTEST)} && {writes}"
    shop.write("runcard.toml", f"[[check]]\nid = 'tests'\ncoverage = 'lcov.info'\nrun = {json.dumps(command)}\n")
    assert lines_of(against(shop))["lib/tax.rb"] == ([1], [2])


def test_a_contract_can_ask_for_a_share_and_a_change_cannot_lower_it(shop):
    plain = (shop.root / "runcard.toml").read_text()
    shop.write("runcard.toml", f"min_lines_run = 0.9\n{plain}")
    shop.git("commit", "-qm", "Ask for more", "runcard.toml")
    shop.git("branch", "-f", "main")
    held = shop.run("check", "-q")
    assert held.code == 3 and "90% have to run" in held.out
    assert "run 90% of the changed statements" in shop.run("passed").out

    shop.write("runcard.toml", plain)
    assert shop.run("check", "-q").code == 3

    shop.write("runcard.toml", f"min_lines_run = 0.9\n{plain}")
    retries = "import types\ndef test_retry():\n    assert retry_refund(types.SimpleNamespace(tries=0)).tries == 1\n"
    shop.write("test_refunds.py", TESTS + retries)
    assert shop.run("check", "-q").code == 0


def test_new_tests_that_prove_nothing_are_named_and_the_others_are_not(shop):
    shop.write("refunds.py", REFUNDS + "\n\ndef require(days):\n    if days < 0:\n        raise ValueError\n")
    shop.write(
        "test_refunds.py",
        """\
from unittest import mock

import pytest
import refunds


def test_real():
    assert refunds.may_refund(3)


def test_raises():
    with pytest.raises(ValueError):
        refunds.require(-1)


def test_no_assertion():
    refunds.may_refund(3)
    assert True


def test_mocked():
    with mock.patch("refunds.may_refund", return_value=True):
        assert refunds.may_refund(300)


@pytest.mark.skip
def test_skipped():
    assert refunds.may_refund(3)
""",
    )
    shop.write("test_sums.py", "def test_sum():\n    assert sum([1, 2]) == 3\n")
    assert idle_tests(shop) == {
        "test_no_assertion": "cannot_fail",
        "test_mocked": "runs_no_changed_code",
        "test_skipped": "never_ran",
        "test_sum": "runs_no_code",
    }
    assert "2 other new tests" in shop.run("status").out


def test_each_test_has_a_history(shop, tmp_path):
    once = f"import os\ndef test_race():\n    new = not os.path.exists({str(tmp_path / 'ran')!r})\n"
    shop.write("test_race.py", f"{once}    open({str(tmp_path / 'ran')!r}, 'w')\n    assert not new\n")
    assert [shop.run("check", "-q").code for _ in range(2)] == [1, 0]
    shop.write("shop.py", "import time\ndef total(price, count):\n    time.sleep(0.3)\n")
    assert shop.run("check", "-q").code == 1

    rows = shop.run("query", "SELECT check_id, result FROM tests WHERE test LIKE '%race' ORDER BY seq", "--json").json
    assert [tuple(row.values()) for row in rows] == [("tests", "failed"), ("tests", "passed"), ("tests", "passed")]
    flaky = shop.run("report", "flaky", "--json").json
    assert [(row["test"], row["passed"], row["failed"]) for row in flaky] == [
        ("test_race.py::test_race", 1, 1),
        (None, 1, 1),
    ]
    assert [row["test"] for row in shop.run("report", "failing", "--json").json] == ["test_shop.py::test_total"]
    assert shop.run("report", "slowest", "--json").json[0]["test"] == "test_shop.py::test_total"
    assert "test_race" in shop.run("scorecard").out
