"""Two workers act as one: nothing is paid twice, and each sees at once what the other has decided."""

import asyncio
import os
import signal
import threading
import time

import pytest

from runcard.ledger import Act, BadInput, CallDenied, CallHeld, Finish, Refused, run_loop, run_loop_async
from runcard.projections import events_of, scorecard, state_card
from support.project import wait_for
from support.service import HELD, ROW, TASK, Crash, start

ERASURES = [{"subject": "customer-81"}, {"run": "ticket-7"}, {"text": "ticket-7"}, {"older_than": "0s"}]


def replies_in(ledger):
    events = events_of(ledger)
    return [each for each in events if each["kind"] == "message.sent" and each["speaker"] == "agent"]


def hold(run, bank, order="A"):
    with pytest.raises(CallHeld) as held:
        run.tool(bank.refund, once=["order"])(order)
    return held.value.call


def test_a_ticket_is_one_run_and_pays_once(workers, bank):
    runs = [start(worker) for worker in workers]
    results = [run.tool(bank.refund, once=["order"])("A") for run in runs]
    assert runs[0].id == runs[1].id
    assert results == [{"refund": 1}, {"refund": 1}]


@pytest.mark.parametrize(("across_runs", "payments"), [(True, 1), (False, 2)])
def test_two_tickets_for_one_order(workers, bank, across_runs, payments):
    for number, worker in enumerate(workers):
        start(worker, key=f"ticket-{number}").tool(bank.refund, once=["order"], across_runs=across_runs)("A")
    assert len(bank.keys) == payments


def test_another_tickets_call_with_no_result_holds_this_one_until_it_is_resolved(workers, bank):
    first, second = start(workers[0], key="one"), start(workers[1], key="two")
    bank.error = Crash()
    with pytest.raises(Crash):
        first.tool(bank.keyless, once=["order"], across_runs=True)("A")
    refund = second.tool(bank.keyless, once=["order"], across_runs=True)
    with pytest.raises(CallHeld):
        refund("A")
    first.resolve(first.unfinished()[0], result="paid")
    assert refund("A") == "paid"
    assert len(bank.keys) == 1


def test_across_runs_needs_once(workers, bank):
    with pytest.raises(BadInput, match="once"):
        start(workers[0]).tool(bank.refund, across_runs=True)


@pytest.mark.parametrize("what", ERASURES, ids=lambda what: next(iter(what)))
@pytest.mark.parametrize("across_runs", [False, True])
def test_no_erasure_lets_a_ticket_pay_again(workers, bank, what, across_runs):
    for worker in (*workers, *workers):
        run = start(worker, key="ticket-7", subject="customer-81")
        try:
            run.tool(bank.refund, once=["order"], across_runs=across_runs)("A")
        except CallDenied as denied:
            assert "made before" in denied.why
        worker.erase(**what)
    assert len(bank.keys) == 1
    assert start(workers[0], key="ticket-7").tool(bank.refund, once=["order"])("B") == {"refund": 2}


def test_an_approval_reaches_the_other_worker_and_is_used_once(workers, bank):
    first, second = workers
    call = hold(start(first, HELD), bank)
    assert second.approved() == []
    second.holding(call).approve(call, by="dana")
    assert [run.key for run in first.approved()] == ["t"]
    assert first.approved()[0].carry_out(call, bank.refund) == {"refund": 1}
    assert second.approved() == []
    assert start(second, HELD).tool(bank.refund, once=["order"])("A") == {"refund": 1}


def test_a_closed_run_is_not_listed_as_approved(workers, bank):
    run = start(workers[0], HELD)
    run.approve(hold(run, bank), by="dana")
    run.stop()
    assert workers[1].approved() == []


def test_a_call_whose_arguments_were_erased_cannot_be_approved(workers, bank):
    run = start(workers[0], HELD)
    call = hold(run, bank, "order-of-quentin")
    workers[1].erase(text="quentin")
    with pytest.raises(Refused, match="erased"):
        run.approve(call, by="dana")


def test_the_kill_switch_stops_the_other_worker(workers, bank):
    run = start(workers[0])
    refund = run.tool(bank.refund)
    assert workers[1].stop_all() == [run.id]
    with pytest.raises(CallDenied):
        refund("A")
    assert bank.keys == []


def test_a_later_attempt_depends_on_what_the_earlier_one_did(workers):
    earlier = start(workers[0], ROW)
    earlier.artifact("order:A", content={"refunded": 5}, shared=True)
    earlier.stop()
    later = start(workers[0], ROW, after=earlier.id, by="dana", reason="Try again")
    assert later.measure("row", lambda: True)
    assert later.passed()
    assert later.id in workers[1].artifact("order:A", content={"disputed": True})
    assert not later.passed()


def test_a_crash_that_leaves_the_run_open_is_on_its_cards(workers):
    def policy(seen):
        raise RuntimeError("the model is away")

    assert run_loop(start(workers[0], on_error="stop"), policy, []).cause == "error"
    run = workers[1].resume("t")
    assert run.state == "stopped"
    assert "the model is away" in state_card(run).to_markdown()
    assert "the model is away" in scorecard(run).to_markdown()


def test_the_second_worker_waits_and_sends_no_second_reply(workers):
    is_thinking, may_finish, endings = threading.Event(), threading.Event(), []

    def slow(seen):
        is_thinking.set()
        assert may_finish.wait(30)
        return Finish("Refunded.")

    def drive(worker, policy):
        endings.append(run_loop(start(worker), policy, [], "Please refund."))

    first = threading.Thread(target=drive, args=[workers[0], slow])
    second = threading.Thread(target=drive, args=[workers[1], lambda seen: Finish("Refunded again.")])
    first.start()
    assert is_thinking.wait(30)
    second.start()
    second.join(0.5)
    assert second.is_alive()
    may_finish.set()
    first.join()
    second.join()
    assert sorted((ending.is_repeat, ending.detail) for ending in endings) == [
        (False, "Refunded."),
        (True, "Refunded."),
    ]
    assert len(replies_in(workers[0])) == 1


def test_async_loops_take_turns_too(workers):
    async def policy(seen):
        await asyncio.sleep(0.3)
        return Finish("Refunded.")

    async def both():
        return await asyncio.gather(*(run_loop_async(start(each), policy, [], "Please refund.") for each in workers))

    assert sorted(ending.is_repeat for ending in asyncio.run(both())) == [False, True]
    assert len(replies_in(workers[0])) == 1


@pytest.mark.posix("fork")
def test_a_dead_workers_lease_passes_on_with_its_history(workers, bank, tmp_path):
    def policy(seen):
        return Finish("Refunded.") if seen.history else Act("refund", {"order": "A"})

    def hang_after_paying(seen):
        if seen.history:
            (tmp_path / "paid").touch()
            time.sleep(60)
        return policy(seen)

    options = {"prompt": "Please refund.", "once": {"refund": ["order"]}}
    run = start(workers[0], TASK)
    if (child := os.fork()) == 0:
        try:
            run_loop(run, hang_after_paying, [bank.refund], **options)
        finally:
            os._exit(1)
    wait_for((tmp_path / "paid").exists)
    threading.Timer(0.3, os.kill, [child, signal.SIGKILL]).start()
    ending = run_loop(start(workers[1]), policy, [bank.refund], **options)
    assert os.WIFSIGNALED(os.waitpid(child, 0)[1])
    assert (ending.detail, ending.is_repeat) == ("Refunded.", False)
    assert bank.keys == []  # The child's bank paid.
