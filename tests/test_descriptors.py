"""A process can use a ledger for ever: no work leaves a file open."""

import os
import sys

import pytest

from runcard.ledger import Ledger
from runcard.projections import query, scorecard
from support.project import FIXTURES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it counts the entries of /proc/self/fd")


def a_days_work(project, number):
    project.write("shop.py", f"PRICE = {number}\n")
    project.write("test_shop.sh", f"true {number}\n")
    with Ledger.open() as ledger:
        assert ledger.check(command=["sh", "test_shop.sh"], against="HEAD")
        assert ledger.passed()
        run = ledger.resume()
        run.tool(lambda: project.write("notes.txt", f"Day {number}\n"), name="note")()
        run.say(f"Customer {number} is served.")
        ledger.import_runs(FIXTURES / "transcripts/claude-code.jsonl")
        assert scorecard(run).to_markdown() and query(ledger, "SELECT standing FROM runs")
        ledger.erase(text=f"Customer {number}")
        assert ledger.verify()


def test_no_work_leaves_a_file_open(project):
    project.write("test_shop.sh", "true\n")
    project.commit()
    a_days_work(project, 1)
    open_before = len(os.listdir("/proc/self/fd"))

    a_days_work(project, 2)

    assert len(os.listdir("/proc/self/fd")) <= open_before
