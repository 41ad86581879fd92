"""Many live runs at once, and a long one."""

import asyncio
from functools import partial
from statistics import median

from measuring import Row, seconds

from runcard.ledger import Ledger
from runcard.ledger.api import log_of
from runcard.ledger.base.ids import new_id, private_workspace
from runcard.ledger.core.events import RunStarted
from runcard.ledger.store.codec import Draft

CONTRACT = {
    "goal": "Settle the ticket",
    "budget": {"tool_calls": 100_000, "minutes": 600},
    "gate": [{"tool": "refund", "where": {"amount": {"max": 100, "max_total": 1e9}}, "decision": "allow"}],
}
RUNS, CALLS = 200, 10


def concurrent(bench):
    async def refund(amount: float):
        await asyncio.sleep(0)
        return amount

    async def agent(ledger, number):
        async with ledger.run_async(CONTRACT, key=f"ticket-{number}", workspace=None) as run:
            for _ in range(CALLS):
                await run.tool(refund)(5)

    async def main(ledger):
        await asyncio.gather(*(agent(ledger, number) for number in range(RUNS)))

    with Ledger.open(bench.folder / "concurrent.db") as ledger:
        took = seconds(lambda: asyncio.run(main(ledger)))
        ((kept,),) = log_of(ledger).database.rows("SELECT count(*) FROM events WHERE kind = 'observation.made'")
        assert ledger.verify().ok
    detail = f"{kept:,} gated calls in {took:.1f} s"
    return Row(f"{RUNS} asyncio runs at once: calls kept over calls made", kept / (RUNS * CALLS), detail, at_least=1)


def long_run(bench):
    def refund(amount: float):
        return amount

    with Ledger.open(bench.folder / "long-run.db", durability="normal") as ledger:
        old = ledger.run(CONTRACT, workspace=None).tool(refund)
        for _ in range(4950):
            old(5)
        young = ledger.run(CONTRACT, workspace=None).tool(refund)
        times = [(seconds(lambda: old(5)), seconds(lambda: young(5))) for _ in range(100)]
    late, early = map(median, zip(*times, strict=True))
    return Row(
        "A gated call at step 5,000: over step 50",
        late / early,
        f"{late * 1e6:.0f} µs against {early * 1e6:.0f} µs",
        at_most=1.5,
    )


def many_keys(bench):
    def filled(runs):
        ledger = Ledger.open(bench.folder / f"keys-{runs}.db", durability="normal")
        ledger.run(CONTRACT, key="ticket", workspace=None)
        starts = ((RunStarted(keyed=True, key=f"ticket-{n}"), new_id()) for n in range(runs - 1))
        log_of(ledger).append(Draft(event, run, private_workspace(run)) for event, run in starts)
        return ledger

    with filled(100_000) as large, filled(100) as small:
        times = [[seconds(partial(each.resume, f"ticket-{n}")) for each in (large, small)] for n in range(99)]
    many, few = map(median, zip(*times, strict=True))
    detail = f"{many * 1e6:.0f} µs against {few * 1e6:.0f} µs"
    return Row("Finding a run by its key among 100,000: over among 100", many / few, detail, at_most=1.5)


def measure(bench):
    yield many_keys(bench)
    yield concurrent(bench)
    yield long_run(bench)
