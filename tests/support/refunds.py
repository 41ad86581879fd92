"""Kills a refund agent at random moments, resumes it each time, and then asks its bank what was paid.

    python tests/support/refunds.py [KILLS] [SEED]

The bank takes no idempotency key, so only the ledger stands between a crash and a second payment.
"""

import itertools
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from runcard.ledger import CallHeld, Ledger

CONTRACT = {"goal": "Refund the order", "owner": "dana", "gate": [{"tool": "issue_refund", "decision": "allow"}]}
DELIVERIES = 2  # Of each ticket, at the same time.


def paid(folder):
    return (folder / "bank").read_text().split()


def agent(folder, first):
    def issue_refund(order: str):
        time.sleep(0.001)
        with open(folder / "bank", "a") as bank:
            bank.write(f"{order}\n")
        time.sleep(0.001)
        return {"paid": order}

    with Ledger.open(workspace=folder, durability="normal") as ledger:
        for order in map(str, itertools.count(first)):
            with ledger.run(CONTRACT, key=order, workspace=None, on_error="stop") as run:
                try:
                    assert run.tool(issue_refund, once=["order"])(order) == {"paid": order}
                except CallHeld:
                    continue


def play(folder, kills, seed):
    """Returns how many orders were paid, paid twice, unfinished, and neither paid nor unfinished."""
    dice = random.Random(seed)
    (folder / ".runcard").mkdir(exist_ok=True)
    (folder / "bank").touch()
    for turn in range(kills // DELIVERIES):
        before = paid(folder)
        first, children = max(max(map(int, before), default=0) - 2, 0), []
        for _ in range(DELIVERIES):
            if not (child := os.fork()):
                try:
                    agent(folder, first)
                except BaseException:
                    traceback.print_exc()
                finally:
                    os._exit(1)
            children.append(child)
        # On a busy machine every kill would fall during start-up, so half of them wait for a payment.
        give_up = time.monotonic() + 30
        while turn % 2 and paid(folder) == before and time.monotonic() < give_up:
            time.sleep(0.001)
        for child in children:
            time.sleep(dice.uniform(0, 0.05))
            os.kill(child, signal.SIGKILL)
            assert os.WIFSIGNALED(os.waitpid(child, 0)[1]), "The agent ended by itself."
    payments = Counter(paid(folder))
    orders = [str(number) for number in range(max(map(int, payments), default=-1) + 1)]
    with Ledger.open(workspace=folder) as ledger:
        assert ledger.verify()
        unfinished = {order for order in orders if ledger.run(CONTRACT, key=order, workspace=None).unfinished()}
    return {
        "paid": len(payments),
        "paid twice": sum(times > 1 for times in payments.values()),
        "unfinished": len(unfinished),
        "lost": len(set(orders) - set(payments) - unfinished),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["HOME"] = temporary
        found = play(Path(temporary), *map(int, [*sys.argv[1:], *("1000", "1")[len(sys.argv) - 1 :]]))
    print(found)
    sys.exit(bool(found["paid twice"] or found["lost"]))
