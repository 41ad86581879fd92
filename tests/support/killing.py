"""Kills a process at work, again and again, and holds the ledger to what it had acknowledged.

The long run: python tests/support/killing.py 1000
"""

import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from runcard.ledger import Ledger
from runcard.ledger.api import log_of, workspace_of
from runcard.projections.tables.catch_up import rebuild
from runcard.projections.tables.integrity import first_altered_run

KILLS_PER_LEDGER = 25


def append(ledger, name):
    ledger.run(key="steps", workspace=None).say(f"word-{name} " * 50)


def import_(ledger, name):
    path = ledger.path.parent / "chat.json"
    path.write_text(json.dumps([{"role": ("user", "assistant")[n % 2], "content": f"{name} {n}"} for n in range(40)]))
    ledger.import_runs(path)


def check(ledger, name):
    Path(workspace_of(ledger).root, "value.txt").write_text(name)
    assert ledger.check(command=["true"])


def rebuild_(ledger, name):
    append(ledger, name)
    rebuild(log_of(ledger))


def erase(ledger, name):
    append(ledger, name)
    ledger.erase(text=f"word-{name} ")


WORKS = [append, import_, check, rebuild_, erase]


def work_until_killed(root, work, round_, pipe):
    try:
        ledger = Ledger.open(workspace=root)
        os.write(pipe, b"ready\n")
        for step in range(100_000):
            work(ledger, f"{round_}-{step}")
            log = log_of(ledger)
            os.write(pipe, f"{log.head()} {log.hash_at(log.head()).hex()}\n".encode())
    finally:
        os._exit(1)


def kill_once(root, work, round_, delay_s):
    """Returns how many pieces of work were acknowledged."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        work_until_killed(root, work, round_, writer)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        pipe.readline()
        time.sleep(delay_s)
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL, "it failed before it was killed"
        acknowledged = [line.split() for line in pipe]
    with Ledger.open(workspace=root) as ledger:
        log, found = log_of(ledger), ledger.verify()
        assert found.ok, found
        assert all(log.hash_at(int(seq)).hex() == link for seq, link in acknowledged)
        assert not log.ledger_id() or first_altered_run(log) is None
    return len(acknowledged)


def kill_many(kills, seed=1):
    dice, acknowledged = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as folder:  # Loads every module, so that kills land in the work itself.
        Path(folder, ".runcard").mkdir()
        with Ledger.open(workspace=folder) as ledger:
            for work in WORKS:
                work(ledger, "first")
    for start in range(0, kills, KILLS_PER_LEDGER):
        root = Path(tempfile.mkdtemp(prefix="runcard-kill-"))
        (root / ".runcard").mkdir()
        for round_ in range(start, min(kills, start + KILLS_PER_LEDGER)):
            work = WORKS[round_ % len(WORKS)]
            acknowledged[work.__name__] += kill_once(root, work, round_, dice.uniform(0, 0.12))
        shutil.rmtree(root)
    return acknowledged


if __name__ == "__main__":
    print(f"{sys.argv[1]} kills, with nothing lost. Acknowledged work: {dict(kill_many(int(sys.argv[1])))}")
