import asyncio
import inspect
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from runcard.ledger import CallHeld, InvalidArguments, Ledger, LedgerError, Refused
from runcard.ledger.api import log_of
from runcard.ledger.base.lock import FileLock
from runcard.projections import scorecard, state_card

HOLDING = {"goal": "g", "owner": "dana", "gate": [{"tool": "refund", "decision": "hold"}]}


def double(number: int):
    """Twice as much."""
    return number * 2


def kinds(ledger, run):
    return [record.kind for record in log_of(ledger).of_run(run.id)]


def test_the_action_is_in_the_log_before_the_tool_runs(ledger):
    run = ledger.run(workspace=None)
    assert run.tool(lambda: kinds(ledger, run)[-1], "peek")() == "action.taken"
    assert kinds(ledger, run)[-1] == "observation.made"


def test_a_wrapped_tool_looks_like_its_function(ledger):
    tool = ledger.run(workspace=None).tool(double)
    assert (tool.__name__, tool.__doc__, inspect.signature(tool)) == (
        "double",
        "Twice as much.",
        inspect.signature(double),
    )


@dataclass
class Order:
    total: float


@pytest.mark.parametrize(
    "arguments", [{"amount": "9"}, {}, {"amount": 1, "extra": 2}, {"amount": 1, "order": {"total": "x"}}]
)
def test_arguments_are_validated_before_the_gate(ledger, arguments):
    def refund(amount: float, order: Order | None = None): ...

    run = ledger.run(HOLDING, workspace=None)
    with pytest.raises(InvalidArguments):
        run.tool(refund)(**arguments)
    assert "call.gated" not in kinds(ledger, run)


def test_a_gate_sees_defaults_and_nested_objects(ledger):
    def refund(order: Order, force: bool = True): ...

    gate = {"tool": "refund", "where": {"force": True, "order.total": {"min": 50}}, "decision": "hold"}
    tool = ledger.run({"gate": [gate]}, workspace=None).tool(refund)
    tool(Order(10))
    with pytest.raises(CallHeld):
        tool({"total": 60})


def test_a_tools_changes_are_tied_to_its_call(project, ledger):
    run = ledger.run()
    run.tool(lambda: project.write("made.txt", "x"), "make")()
    action, _, change = list(log_of(ledger).of_run(run.id))[-3:]
    assert change.event.call == action.event.call


def test_an_error_in_the_block_closes_the_run_but_a_hold_does_not(ledger):
    with pytest.raises(ZeroDivisionError), ledger.run(workspace=None) as broken:
        broken.tool(lambda: 1 / 0, "divide")()
    with pytest.raises(CallHeld), ledger.run(HOLDING, workspace=None) as held:
        held.tool(double, "refund")(1)
    assert (broken.state, scorecard(broken).close.cause, held.state) == ("failed", "halted", "waiting")


def test_a_run_resumes_by_key_or_id(ledger):
    run = ledger.run(key="ticket-7", workspace=None)
    assert ledger.run(key="ticket-7", workspace=None).id == ledger.resume("ticket-7").id == ledger.resume(run.id[:6]).id
    assert kinds(ledger, run) == ["run.started"]


def test_many_threads_and_forked_workers_share_a_ledger(ledger):
    run = ledger.run(workspace=None)

    def work(_=None):
        assert [run.tool(double)(number) for number in range(20)] == list(range(0, 40, 2))

    children = [multiprocessing.get_context("fork").Process(target=work) for _ in range(3)]
    for child in children:
        child.start()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    ledger.close()
    for child in children:
        child.join()
    assert (state_card(run).tool_calls, ledger.verify().ok) == (140, True)


def test_a_write_does_not_block_the_event_loop(ledger):
    async def triple(number: int):
        return number * 3

    async def main():
        async with ledger.run_async(workspace=None) as run:
            tool, lock = run.tool(triple), FileLock(f"{ledger.path}.lock", 1)
            with lock:
                calls = asyncio.gather(*(tool(number) for number in range(5)))
                await asyncio.sleep(0.05)  # It would never wake if the loop were waiting for the lock.
                assert not calls.done()
            return await calls

    assert asyncio.run(main()) == [0, 3, 6, 9, 12]


def test_a_cancelled_call_is_recorded(ledger):
    run, began = ledger.run(workspace=None), threading.Event()

    async def wait():
        began.set()
        await asyncio.sleep(60)

    async def main():
        task = asyncio.create_task(run.tool(wait)())
        await asyncio.to_thread(began.wait)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(main())
    assert list(log_of(ledger).of_run(run.id))[-1].event.status == "interrupted"


def race(path, call, receipts, barrier, by_id):
    def refund(amount: float, idempotency_key: str):
        with open(receipts, "a") as file:
            file.write(f"{idempotency_key} {amount}\n")

    with Ledger.open(path) as ledger:
        run = ledger.holding(call)
        barrier.wait()
        with pytest.raises((LedgerError, StopIteration)) as ended:
            run.carry_out(call, refund) if by_id else run.tool(refund)(900)
            raise StopIteration
        assert isinstance(ended.value, Refused | CallHeld | StopIteration)


def test_an_approval_raced_by_eight_processes_is_carried_out_once(ledger, tmp_path):
    run = ledger.run(HOLDING, workspace=None)
    call = run.gate("refund", {"amount": 900}).call
    run.approve(call, by="dana")
    context = multiprocessing.get_context("fork")
    shared = (ledger.path, call, tmp_path / "receipts", context.Barrier(8))
    racers = [context.Process(target=race, args=(*shared, number % 2)) for number in range(8)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert [racer.exitcode for racer in racers] == [0] * 8
    assert (tmp_path / "receipts").read_text() == f"{call} 900.0\n"
