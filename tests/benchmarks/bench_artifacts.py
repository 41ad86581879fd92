"""Reporting one shared artifact's change, among few runs and among many."""

import itertools

from measuring import Row, best, ms

from runcard.ledger import Ledger
from runcard.ledger.api import log_of


def measure(bench):
    many, versions, ledgers = 100_000 if bench.full else 10_000, itertools.count(), []
    for runs in (many, 100):
        ledgers.append(ledger := Ledger.open(bench.folder / f"{runs}.db", workspace=bench.folder, durability="normal"))
        with log_of(ledger).database:
            for number in range(runs):
                ledger.run({"goal": "Settle"}, workspace=None).artifact(f"order:{number}", "open", shared=True)

    def changing(ledger):
        def work():
            assert all(ledger.artifact(f"order:{number}", str(next(versions))) for number in range(100))

        return work

    large, small = best(*map(changing, ledgers), rounds=9)
    yield Row(
        f"One artifact's change among {many:,} runs: over 100", large / small, ms(large / 100, small / 100), at_most=1.5
    )
    for ledger in ledgers:
        ledger.close()
