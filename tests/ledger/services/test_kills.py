"""Short, seeded runs of tests/support/refunds.py."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.posix("fork")


def play(*arguments):
    script = Path(__file__).parents[2] / "support/refunds.py"
    done = subprocess.run([sys.executable, script, "--seed", "7", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return ast.literal_eval(done.stdout)


def test_killing_agents_never_pays_twice():
    assert play("--kills", "60")["paid"]


def test_killing_hosts_and_their_server_never_pays_twice_or_loses_an_event(postgres):
    found = play("--kills", "45", "--hosts", "3")
    assert found["paid"] and found["server crashes"] and found["commits cut"]
