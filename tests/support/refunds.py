"""Kills refund agents at random moments, resumes them each time, and then asks their bank what was paid.

    python tests/support/refunds.py [--kills 1000] [--seed 1] [--hosts 3]

Without `--hosts`, two agents race on one SQLite file. With it, each agent is a host with its own copy of a shared
ledger. Their PostgreSQL is started here, crashes now and then, and has connections cut while it commits.

The bank takes no idempotency key, so only the ledger stands between a crash and a second payment.
"""

import argparse
import itertools
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from runcard.ledger import CallHeld, Ledger, StorageError
from runcard.ledger.api import log_of
from runcard.projections import events_of
from support.cutting import AFTER, BEFORE, Relay
from support.fleet import START

CONTRACT = {"goal": "Refund the order", "owner": "dana", "gate": [{"tool": "issue_refund", "decision": "allow"}]}
SHARE_OF_COMMITS_CUT = 0.04
ROUNDS_BETWEEN_CRASHES = 8


@dataclass
class Service:
    folder: Path
    ledgers: list[Path]  # One for each agent.
    url: str | None = None

    def open(self, agent):
        return Ledger.open(self.ledgers[agent], workspace=self.folder, shared=self.url, durability="normal")

    def note(self, name, line):
        with open(self.folder / name, "a") as file:
            file.write(f"{line}\n")

    def noted(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []


def ticket(order, agent):
    """The first two agents get the same ticket. Any other gets a second ticket for that order."""
    return f"{order}-{agent // 2}"


def settle(service, ledger, order, agent):
    def issue_refund(order: str):
        time.sleep(0.001)
        service.note("bank", order)
        time.sleep(0.001)
        return {"paid": order}

    with ledger.run(CONTRACT, key=ticket(order, agent), workspace=None, on_error="stop") as run:
        text = os.urandom(8).hex()
        (seq,) = run.record({"kind": "message.sent", "speaker": "user", "text": text})
        service.note("acknowledged", f"{seq} {text}")
        assert run.tool(issue_refund, once=["order"], across_runs=True)(order) == {"paid": order}


def work(service, agent, first_order):
    with service.open(agent) as ledger:
        for order in itertools.count(first_order):
            while not is_settled(service, ledger, str(order), agent):
                time.sleep(0.01)


def is_settled(service, ledger, order, agent):
    try:
        with suppress(CallHeld):
            settle(service, ledger, order, agent)
    except StorageError:
        if not service.url:
            raise
        return False
    return True


def in_a_child(function, *arguments):
    if child := os.fork():
        return child
    try:
        function(*arguments)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def kill(child):
    os.kill(child, signal.SIGKILL)
    assert os.WIFSIGNALED(os.waitpid(child, 0)[1]), "It ended by itself."


@contextmanager
def unreliable_server(folder, seed):
    """Gives its URL, and a function that crashes it."""
    handle = folder / "postgres"
    url = subprocess.run([START, handle], check=True, capture_output=True, text=True).stdout.strip()
    dice = random.Random(seed)

    def choose():
        if dice.random() > SHARE_OF_COMMITS_CUT:
            return None
        with open(folder / "cuts", "a") as cuts:
            cuts.write("cut\n")
        return dice.choice([BEFORE, AFTER])

    def crash():
        subprocess.run([START, "--crash", handle], check=True, capture_output=True)

    relay = Relay(url, choose)
    relaying = in_a_child(relay.serve)
    try:
        yield relay.url, crash
    finally:
        kill(relaying)
        subprocess.run([START, "--stop", handle], check=True)


def play_round(service, dice, waits_for_a_payment, crash):
    paid_before = service.noted("bank")
    first_order = max(max(map(int, paid_before), default=0) - 2, 0)
    children = [in_a_child(work, service, agent, first_order) for agent in range(len(service.ledgers))]
    give_up = time.monotonic() + 30
    while waits_for_a_payment and service.noted("bank") == paid_before and time.monotonic() < give_up:
        time.sleep(0.002)
    if crash:
        crash()
        service.note("crashes", "crash")
        time.sleep(0.1)
    dice.shuffle(children)
    for child in children:
        time.sleep(dice.uniform(0, 0.05))
        kill(child)


def tally(service):
    payments = Counter(service.noted("bank"))
    heads = set()
    for agent in range(len(service.ledgers)):
        with service.open(agent) as ledger:
            log = log_of(ledger)
            heads.add((log.head(), log.hash_at(log.head())))
            assert ledger.verify()
    with service.open(0) as ledger:
        events = list(events_of(ledger))
        stored = {f"{event['seq']} {event.get('text')}" for event in events}
        calls = [call for run in {event["run"] for event in events} for call in ledger.resume(run).unfinished()]
    unfinished = {call.arguments["order"] for call in calls}
    orders = {str(number) for number in range(max(map(int, payments), default=-1) + 1)}
    return {
        "paid": len(payments),
        "paid twice": sum(times > 1 for times in payments.values()),
        "unfinished": len(unfinished),
        "orders lost": len(orders - set(payments) - unfinished),
        "acknowledged": len(service.noted("acknowledged")),
        "events lost": len(set(service.noted("acknowledged")) - stored),
        "heads": len(heads),
        "server crashes": len(service.noted("crashes")),
        "commits cut": len(service.noted("cuts")),
    }


def play(folder, kills, seed, hosts):
    dice = random.Random(seed)
    with ExitStack() as stack:
        service, crash = Service(folder, [folder / "ledger.db"] * 2), None
        if hosts:
            url, crash = stack.enter_context(unreliable_server(folder, seed))
            service = Service(folder, [folder / f"host-{number}" / "ledger.db" for number in range(hosts)], url)
        for number in range(-(-kills // len(service.ledgers))):
            # On a busy machine every kill would fall during start-up, so half of the rounds wait for a payment.
            play_round(service, dice, number % 2, crash if number % ROUNDS_BETWEEN_CRASHES == 3 else None)
        return tally(service)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--hosts", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.hosts:
        import psycopg  # noqa: F401  Each child would otherwise spend its short life on this.
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["HOME"] = temporary
        os.environ["RUNCARD_KEY"] = os.urandom(32).hex()
        found = play(Path(temporary), arguments.kills, arguments.seed, arguments.hosts)
    print(found)
    return bool(found["paid twice"] or found["orders lost"] or found["events lost"] or found["heads"] != 1)


if __name__ == "__main__":
    sys.exit(main())
