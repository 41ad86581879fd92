"""Agents whose work is not files: effects that happen once, and verdicts on rows."""

import asyncio
import json
import subprocess
import sys
import threading
from decimal import Decimal

import pytest

from runcard.ledger import Act, BadInput, CallDenied, CallHeld, Evidence, Finish, Refused, run_loop
from runcard.projections import runs_of, scorecard, state_card
from support.project import wait_for
from support.service import HELD, ROW, TASK, Crash, start


def crash(bank, tool, *arguments, error=None):
    bank.error = error or Crash()
    with pytest.raises(type(bank.error)):
        tool(*arguments)


def test_a_repeat_gives_the_recorded_result_even_in_a_later_attempt(ledger, bank):
    run = start(ledger)
    refund = run.tool(bank.refund, once=["order"])
    assert [refund("A"), refund("A", 9), refund("B")] == [{"refund": 1}, {"refund": 1}, {"refund": 2}]
    run.stop()
    again = start(ledger, key="u", after=run.id, reason="Retry", by="dana")
    assert again.tool(bank.refund, once=["order"])("A") == {"refund": 1}
    assert start(ledger, key="other").tool(bank.refund, once=["order"])("A") == {"refund": 3}


@pytest.mark.parametrize("happened, result, calls", [(True, "seen at the bank", 1), (False, {"refund": 2}, 2)])
def test_a_call_with_no_result_is_held_until_it_is_resolved(ledger, bank, happened, result, calls):
    run = start(ledger)
    refund = run.tool(bank.refund, once=["order"])
    crash(bank, refund, "A")
    (call,) = run.unfinished()
    assert (call.tool, call.arguments["order"], call.idempotency_key) == ("refund", "A", bank.keys[0])
    assert call.call in state_card(run).next_action and call.call in scorecard(run).unknown[0]
    with pytest.raises(CallHeld, match="resolve"):
        refund("A")
    run.resolve(call, happened, "seen at the bank" if happened else None)
    assert (refund("A"), len(bank.keys), len(set(bank.keys)), run.unfinished()) == (result, calls, 1, [])
    with pytest.raises(BadInput, match="no unfinished call"):
        run.resolve(call)


def test_without_once_only_the_repeat_of_an_unfinished_call_has_its_key(ledger, bank):
    run = start(ledger)
    refund = run.tool(bank.refund)
    crash(bank, refund, "A")
    for _ in range(2):
        refund("A")
    assert bank.keys[0] == bank.keys[1] != bank.keys[2] and run.unfinished() == []


def test_a_lost_reply_is_retried_only_with_a_key(ledger, bank):
    run = start(ledger)
    keyed, keyless = run.tool(bank.refund, once=["order"]), run.tool(bank.keyless, once=["order"])
    crash(bank, keyed, "A", error=TimeoutError())
    assert keyed("A") and bank.keys[0] == bank.keys[1]
    crash(bank, keyless, "A", error=TimeoutError())
    with pytest.raises(CallHeld):
        keyless("A")
    crash(bank, keyless, "B", error=ValueError("No such order"))
    assert keyless("B")


def test_an_erased_result_is_not_made_again(ledger, bank, project):
    refund = start(ledger, subject="bob").tool(bank.refund, once=["order"])
    refund("A")
    project.run("erase", "--subject", "bob", "-y")
    with pytest.raises(CallDenied, match="made before"):
        refund("A")
    assert len(bank.keys) == 1


def test_a_second_delivery_does_not_overtake_the_first(ledger):
    began, release = threading.Event(), threading.Event()

    def refund(order: str):
        began.set()
        return release.wait(30)

    run = start(ledger)
    first = threading.Thread(target=run.tool(refund, once=["order"]), args=["A"])
    first.start()
    began.wait(30)
    with pytest.raises(CallHeld) as held:
        start(ledger).tool(refund, once=["order"])("A")
    with pytest.raises(BadInput, match="still running"):
        run.resolve(held.value.call, happened=False)
    release.set()
    first.join()


def test_once_in_async_tools_and_in_the_loop(ledger, bank):
    async def later(order: str):
        return bank.refund(order)

    tool = start(ledger).tool(later, once=["order"])
    assert asyncio.run(tool("A")) == asyncio.run(tool("A"))
    for key, wrap in (("a", False), ("b", True)):
        run = start(ledger, key=key)
        tools, once = (
            ([run.tool(bank.refund, once=["order"])], None) if wrap else ([bank.refund], {"refund": ["order"]})
        )
        run_loop(
            run, lambda seen: Finish("Done") if seen.history[1:] else Act("refund", {"order": "A"}), tools, once=once
        )
        assert state_card(run).tool_calls == 1
    assert len(bank.keys) == 3


@pytest.mark.parametrize("on_error, state", [("fail", "failed"), ("stop", "stopped")])
def test_an_error_closes_the_run_unless_it_is_to_be_resumed(ledger, on_error, state):
    with pytest.raises(KeyError), start(ledger, on_error=on_error) as run:
        raise KeyError
    looping = start(ledger, key="loop", on_error=on_error)
    assert run_loop(looping, lambda seen: 1 / 0, []).cause == "error"
    assert (run.state, looping.state) == (state, state)
    assert "cleanly" not in state_card(run).next_action


@pytest.mark.parametrize("workspace", [None, "."])
def test_a_shared_change_reaches_the_runs_that_depend_on_it_and_no_others(ledger, workspace):
    runs = {key: ledger.run(ROW, key=key, workspace=workspace) for key in ("a", "also a", "b", "own")}
    for key, run in runs.items():
        if key != "own" or workspace is None:
            run.artifact("order:B" if key == "b" else "order:A", content={"state": "paid"}, shared=key != "own")
        assert run.measure("row", lambda: True)
    runs["a"].close(by="dana")
    assert ledger.artifact("order:A", content={"state": "paid"}) == []
    assert set(ledger.artifact("order:A", content={"state": "disputed"})) == {runs["a"].id, runs["also a"].id}
    assert [run.passed().holds for run in runs.values()] == ["no", "no", "yes", "yes"]
    assert runs["also a"].measure("row", lambda: True)
    runs["b"].artifact("order:A", "another run saw it change", shared=True)
    assert not runs["also a"].passed() and ledger.verify()


def test_the_command_line_reports_asks_and_shows_the_fields(ledger, project):
    run = start(ledger, ROW, subject="bob")
    line = {"kind": "artifact.changed", "name": "order:A", "shared": True, "content": {"total": 50, "to": "Bob Stone"}}
    project.spawn("record", "--run", "t", stdin=json.dumps(line))
    seq = run.measure("row", lambda: True).verdict_seq
    other = start(ledger, ROW, key="latest")
    other.measure("row", lambda: True)
    assert project.run("passed", "--run", "t").code == 0
    assert (
        "Told 1 run"
        in project.spawn("record", stdin=json.dumps(line | {"content": {"total": 5, "to": "Bob Stone"}})).out
    )
    assert [project.run("passed", "--run", key).code for key in ("t", "latest")] == [1, 0]
    assert "total: 50 -> 5" in project.run("diff", f"t@{seq}", "t").out
    project.run("erase", "--subject", "bob", "-y")
    assert b"Bob Stone" not in project.stored_bytes()


@pytest.mark.parametrize(
    "function, result",
    [
        (lambda: 1, "pass"),
        (lambda: False, "fail"),
        (lambda: 1 / 0, "unknown"),
        (lambda: "error", "unknown"),
        (dict, "unknown"),
    ],
)
def test_a_function_as_a_check(ledger, function, result):
    for key, contract in (("written", ROW), ("added", TASK)):
        checked = start(ledger, contract, key).measure("row", function)
        assert (checked.results[0].result, bool(checked)) == (result, result == "pass")


def test_a_measurement_cannot_stand_in_for_a_person_or_outlast_a_change(ledger):
    with pytest.raises(Refused):
        start(ledger, TASK | {"check": [{"id": "row", "evidence": "person"}]}, "p").measure("row", lambda: True)
    run = start(ledger, ROW)
    run.artifact("order:A", "1", shared=True)
    assert run.measure("row", lambda: bool(ledger.artifact("order:A", "2"))).results[0].result == "unknown"


def test_a_pass_expires_and_can_be_rechecked_after_the_close(ledger, clock, project):
    clock.advance(hours=-25)
    run = start(ledger, ROW | {"valid_for": "24h"})
    run.measure("row", lambda: True)
    run.close(by="dana")
    assert scorecard(run).safe_to_act
    clock.advance(hours=25)
    assert not scorecard(run).safe_to_act and run.passed().holds == "unknown"
    assert "recheck due" in project.run("runs").out
    assert f"runcard check row --run {run.id[:8]} --result RESULT --measurement" in state_card(run).next_action
    assert not run.measure("row", lambda: 1 / 0)
    assert run.measure("row", lambda: True) and run.passed()
    assert not run.measure("row", lambda: False) and run.passed().holds == "no"
    with pytest.raises(Refused, match="closed"):
        run.measure("row", lambda: True)


def test_an_expired_pass_is_not_reused(ledger, clock):
    run = ledger.run(TASK | {"valid_for": "1h", "check": [{"id": "a", "run": "true"}]})
    run.check()
    clock.advance(hours=2)
    assert [each.reused for each in run.check(reuse=True).results] == [False] and run.passed()
    run.close(by="dana")
    clock.advance(hours=2)
    assert not run.passed() and run.check() and run.passed()


def test_a_judges_own_recheck_time_counts_on_a_pass(ledger, clock):
    run = start(ledger, ROW)
    assert run.judge("row", "pass", evidence=Evidence(measurement="SELECT", recheck_at="1h"), by="lee")
    clock.advance(hours=2)
    assert not run.passed()


def test_an_approval_ends_when_what_the_run_depends_on_changes(ledger, bank):
    run = start(ledger, HELD)
    run.artifact("order:A", "open", shared=True)
    call = run.gate("refund", {"order": "A", "amount": 5}).call
    run.approve(call, by="dana")
    ledger.artifact("order:A", "cancelled")
    with pytest.raises(CallHeld, match="order:A changed"):
        run.carry_out(call, bank.refund)
    run.approve(call, by="dana")
    run.artifact("order:B", "first heard of")
    assert run.carry_out(call, bank.refund)


def test_the_queue_names_the_ticket_and_keeps_a_call_until_it_is_made(ledger, bank, project, clock):
    run = start(ledger, HELD | {"approvers": ["Lee", "sam"], "valid_for": "2h"}, "ticket-7")
    clock.advance(hours=-3)
    lapsed = run.gate("refund", {"order": "A", "amount": 5}).call
    clock.advance(hours=3)
    assert f"ticket-7  3h  {lapsed}  refund" in project.run("runs", "--waiting").out
    with pytest.raises(Refused, match="expired"):
        run.approve(lapsed, by="dana")
    call = run.gate("refund", {"order": "A", "amount": 5}).call
    with pytest.raises(Refused, match="dana, Lee or sam"):
        run.approve(call, by="pat")
    run.approve(call, by="lee")
    (row,) = project.run("runs", "--waiting", "--json").json
    assert [(each["call"], each["status"]) for each in row["held_calls"]] == [(call, "approved")]
    run.carry_out(call, bank.refund)
    assert project.run("runs", "--waiting", "--json").json == []


def test_a_service_can_tail_the_ledger(ledger, project):
    run = start(ledger)
    (seq,) = run.record({"kind": "message.sent", "speaker": "user", "text": "old"})
    run.say("recent")
    assert [each["seq"] for each in project.run("log", "--after", seq, "--json").json] == [seq + 1]
    with project.start("log", "--follow", "--json", "--after", seq, "--kind", "message") as tail:
        try:
            assert json.loads(tail.stdout.readline())["seq"] == seq + 1
            run.say("new")
            assert json.loads(tail.stdout.readline())["seq"] == seq + 2
        finally:
            tail.kill()
    wait_for(lambda: tail.returncode is not None)


def test_the_card_is_a_working_map(ledger, project):
    run = start(ledger, ROW | {"open_questions": ["Was it shipped?"]})
    run.measure("row", lambda: False)
    run.annotate(question="Which card?", evidence="It was paid twice", next_action="Ask the bank")
    assert state_card(run).next_action == "Ask the bank"
    run.annotate(revised="The amount", why="Tax was left out")
    run.artifact("order:A", "2")
    assert run.measure("row", lambda: True)
    assert project.run("annotate", "--run", "t", "--question", "shipped", "--answer", "No.").code == 0
    card = scorecard(run)
    assert card.safe_to_act and card.unknown == ("Which card?",) and "Hand over" in card.next_action
    assert card.card.evidence == ("It was paid twice", "Was it shipped? No.")
    assert [(each.discrepancy, each.revised) for each in card.rounds] == [
        ("row", []),
        (None, ["The amount (why: Tax was left out)"]),
    ]
    with pytest.raises(BadInput, match="Which card"):
        run.annotate(question="colour", answer="Red")


def test_a_worker_may_give_up_with_a_reason_and_still_cannot_sign_off(ledger, project):
    run = start(ledger, ROW)
    for verdict, reason in (("blocked", None), ("fail", "No"), ("pass", "Trust me")):
        with pytest.raises(Refused):
            run.close(verdict, reason=reason)
    done = project.run("close", "t", "--verdict", "blocked", "--reason", "The bank is down", "--next-owner", "ops")
    assert run.state == "partial" and "--uncertainty" in done.err and "--next-owner" not in done.err
    start(ledger, ROW, "u").verdict("human_decision", reason="It is above my limit")


@pytest.mark.parametrize("then", ["the other cases", "a second opinion", "more work"])
def test_the_last_round_takes_all_its_cases_and_no_more_work(ledger, then):
    run = start(
        ledger, TASK | {"budget": {"rounds": 0}, "check": [{"id": name, "evidence": "person"} for name in "ab"]}
    )
    assert run.judge("a", "fail", by="lee").verdict is None
    if then == "a second opinion":
        run.judge("a", "pass", by="lee")
    if then == "more work":
        run.artifact("draft", "2")
    else:
        run.judge("b", "pass", by="lee")
    assert (state_card(run).verdict.value, run.state) == ("timebox", "partial")


def test_a_category_that_nearly_blocks_is_warned_of(ledger):
    with pytest.warns(UserWarning, match="permissions"):
        start(ledger, TASK | {"check": [{"id": "a", "evidence": "person", "category": "Permision"}]})


def test_a_run_with_no_checks_that_ended_cleanly_says_so(ledger):
    with start(ledger) as run:
        run.say("Answered.")
    assert "ended cleanly" in state_card(run).next_action


def test_the_loop_ends_as_soon_as_the_goal_holds_and_spends_no_round(ledger, project):
    def count():
        project.write("n", (project.root / "n").read_text() + "x")

    project.write("n", "")
    run = ledger.run({"goal": "Count to 4", "check": [{"id": "g", "run": "grep -q xxxx n"}]})
    ending = run_loop(run, lambda seen: Act("count"), [count], max_steps=4, check_each_turn=True)
    assert (ending.cause, state_card(run).rounds_used, bool(run.passed())) == ("goal", 0, True)


def test_a_call_that_another_process_carried_out_is_not_asked_for_again(ledger, bank):
    run = start(ledger, HELD)
    refund = run.tool(bank.refund, once=["order"])
    with pytest.raises(CallHeld) as held:
        refund("A")
    other = ledger.holding(held.value.call)
    other.approve(held.value.call, by="dana")
    assert other.carry_out(held.value.call, bank.refund) == refund("A") == {"refund": 1}


def wrapped(cause):
    error = RuntimeError("The bank call failed")
    error.__cause__ = cause
    return error


def answered(status):
    return type("HTTPError", (OSError,), {"status": status})()


@pytest.mark.parametrize(
    "error, is_held",
    [
        (wrapped(ConnectionResetError()), True),
        (type("ReadError", (type("TransportError", (Exception,), {}),), {})(), True),
        (ExceptionGroup("tasks", [TimeoutError()]), True),
        (answered(502), True),
        (answered(402), False),
        (wrapped(ValueError("No such order")), False),
    ],
)
def test_only_an_error_that_shows_a_refusal_lets_a_keyless_call_run_again(ledger, bank, error, is_held):
    run = start(ledger)
    crash(bank, run.tool(bank.keyless, once=["order"]), "A", error=error)
    assert bool(run.unfinished()) == is_held


def test_an_effect_is_known_by_its_values_however_they_are_spelt(ledger):
    paid = []
    pay = start(ledger).tool(lambda amount: paid.append(amount), "pay", once=["amount"])
    for amount in (Decimal("50"), Decimal("50.00"), 50.0, 50, 5, 500, "050"):
        pay(amount)
    assert paid == [50, 5, 500, "050"]
    with pytest.raises(BadInput, match="cannot be known again"):
        pay(object())


def test_two_attempts_after_one_run_pay_once_between_them(ledger, bank):
    start(ledger).stop()
    for _ in range(2):
        start(ledger, key=None, after="t", reason="Retry", by="dana").tool(bank.refund, once=["order"])("A")
    assert len(bank.keys) == 1


def test_a_call_that_another_process_is_making_cannot_be_resolved(ledger, project):
    run = start(ledger)
    program = "import time, runcard.ledger as r; r.Ledger.open().resume('t').tool(lambda: time.sleep(60), once=[])()"
    with subprocess.Popen([sys.executable, "-c", program], cwd=project.root) as other:
        try:
            wait_for(run.unfinished)
            assert run.unfinished()[0].running
            with pytest.raises(BadInput, match="still running"):
                run.resolve(run.unfinished()[0], happened=False)
        finally:
            other.kill()
    assert not run.unfinished()[0].running
    run.resolve(run.unfinished()[0], happened=False)
    assert not list(project.root.glob(".runcard/*.spool/*.running"))


def test_a_pass_is_unknown_while_a_later_payment_is(ledger, bank):
    run = start(ledger, ROW)
    run.measure("row", lambda: True)
    crash(bank, run.tool(bank.refund, once=["order"]), "A")
    assert run.passed().holds == "unknown" and not scorecard(run).safe_to_act
    run.resolve(run.unfinished()[0], happened=False)
    assert run.passed()


def test_a_failed_recheck_is_no_success(ledger, clock):
    run = start(ledger, ROW | {"valid_for": "24h"})
    run.measure("row", lambda: True)
    run.close(by="dana")
    clock.advance(hours=25)
    run.measure("row", lambda: False)
    assert [each["success"] for each in runs_of(ledger)] == [False]


def test_a_held_call_leaves_the_queue_once_another_has_had_its_effect(ledger, bank):
    run = start(ledger, TASK | {"gate": [{"tool": "refund", "where": {"amount": {"min": 100}}, "decision": "hold"}]})
    refund = run.tool(bank.refund, once=["order"])
    with pytest.raises(CallHeld) as held:
        refund("A", 500)
    refund("A", 50)
    run.approve(held.value.call, by="dana")
    run.carry_out(held.value.call, bank.refund)
    assert (len(bank.keys), state_card(run).waiting) == (1, ())


def test_a_shared_line_that_is_sent_again_changes_nothing(ledger, project):
    def send(key, content):
        line = {"kind": "artifact.changed", "name": "order:A", "shared": True, "content": content, "key": key}
        assert project.spawn("record", stdin=json.dumps(line)).code == 0

    run = start(ledger, ROW)
    run.artifact("order:A", content="open", shared=True)
    send("first", "open")
    send("second", "refunded")
    run.measure("row", lambda: True)
    send("first", "open")
    assert run.passed()


@pytest.mark.parametrize("check_each_turn", [True, False])
def test_the_loop_takes_measures(ledger, bank, check_each_turn):
    def policy(seen):
        return Finish("Done") if seen.history[1:] else Act("refund", {"order": "A"})

    run, measures = start(ledger, ROW), {"row": lambda: bool(bank.keys)}
    assert run_loop(run, policy, [bank.refund], check_each_turn=check_each_turn, measures=measures).cause == "goal"
    assert (len(bank.keys), state_card(run).rounds_used) == (1 if check_each_turn else 2, 0)


def test_a_loop_forgets_what_is_erased_while_it_runs(ledger, project):
    def policy(seen):
        acts = [Act("address"), Act("erase")][len(seen.history) :]
        return acts[0] if acts else Finish(f"Sent to {seen.history[0].output} for {seen.prompt}")

    tools = {"address": lambda: "12 Elm Street", "erase": lambda: bool(ledger.erase(subject="bob"))}
    assert run_loop(start(ledger, subject="bob"), policy, tools, "Bob Stone").detail == "Sent to None for None"
