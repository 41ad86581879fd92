"""What every adapter promises, against each real framework."""

import asyncio
import itertools
from contextlib import suppress

import pytest

from runcard.ledger import BadInput
from runcard.ledger.adapters import RunEnded
from runcard.ledger.core.events import (
    ActionTaken,
    ArtifactChanged,
    CallGated,
    MessageSent,
    ObservationMade,
    UsageReported,
)
from runcard.ledger.store.database import Database
from runcard.projections.api import audit_of
from support.frameworks import CONTRACT, PLAYERS, PROMPT, RECEIVED, SENT, Script, Shop, events, refund


@pytest.fixture(params=PLAYERS)
def play(request):
    return PLAYERS[request.param]


def statuses(run):
    return [event.status for event in events(run, ObservationMade)]


def test_an_allowed_call_is_recorded_with_the_prompt_the_reply_and_the_usage(play, ledger):
    run, shop = ledger.run(CONTRACT), Shop()

    reply = play(run, shop.tools, Script(refund(89.5), "I refunded it."))

    assert (reply, shop.done) == ("I refunded it.", [89.5])
    assert [(each.tool, each.arguments) for each in events(run, ActionTaken)] == [refund(89.5)]
    assert [(each.status, each.output) for each in events(run, ObservationMade)] == [("ok", "refunded 89.5")]
    assert [(each.speaker, each.text) for each in events(run, MessageSent)] == [("user", PROMPT), ("agent", reply)]
    assert [(each.input_tokens, each.output_tokens) for each in events(run, UsageReported)] == [(SENT, RECEIVED)] * 2
    assert ledger.verify().ok


def test_a_denied_call_does_not_run_and_the_model_is_told_why(play, ledger):
    run, shop = ledger.run(CONTRACT), Shop()
    script = Script(*[("delete_order", {"order_id": "A-7734"})] * 3, "I may not.")

    assert play(run, shop.tools, script) == "I may not."

    assert shop.done == []
    assert ["orders are kept for the auditors" in each for each in script.told] == [True] * 3
    assert statuses(run) == ["denied"] * 3


def test_a_held_call_runs_once_it_is_approved_and_only_once(play, ledger):
    run, shop, asking = ledger.run(CONTRACT), Shop(), Script(refund(900), "It waits for Dana.")
    play(run, shop.tools, asking)
    (held,) = events(run, CallGated)
    assert (shop.done, run.state) == ([], "waiting")
    assert f"runcard approve {held.call}" in asking.told[0]

    run.approve(held.call, by="dana")
    again = Script([refund(900), refund(900), refund(901)], "Refunded.")
    play(run, shop.tools, again)

    assert shop.done == [900]
    assert sorted("is held" in each for each in again.told) == [False, True, True]
    assert [each.call for each in events(run, ObservationMade)] == [held.call]


def test_a_gate_sees_the_defaults_that_the_tool_will_get(play, ledger):
    run, shop = ledger.run(CONTRACT), Shop()

    play(run, shop.tools, Script(("issue_refund", {"order_id": "A-7734"}), "Refunded."))

    assert shop.done == [20]


def test_a_number_written_as_text_does_not_slip_past_a_limit(play, ledger):
    run, shop = ledger.run(CONTRACT), Shop()

    play(run, shop.tools, Script(refund("900"), "It waits."))

    assert (shop.done, run.state) == ([], "waiting")


@pytest.mark.parametrize(("budget", "calls"), [({"tool_calls": 2}, 2), ({"tokens": SENT + RECEIVED + 1}, 1)])
def test_a_spent_budget_stops_an_agent_that_would_go_on(play, ledger, budget, calls):
    shop, script = Shop(), Script(*itertools.repeat(refund(1), 15))

    with pytest.raises(RunEnded, match=r"timebox.*budget"), ledger.run(CONTRACT | {"budget": budget}) as run:
        play(run, shop.tools, script)

    assert (len(shop.done), script.requests, run.state) == (calls, calls + 1, "partial")


def test_an_agent_that_uses_exactly_its_budget_can_still_answer(play, ledger):
    run = ledger.run(CONTRACT | {"budget": {"tool_calls": 1}})

    assert play(run, Shop().tools, Script(refund(1), "Refunded.")) == "Refunded."
    assert run.state == "running"


def test_the_kill_switch_stops_the_agent_before_its_next_request(play, ledger):
    run, script = ledger.run(CONTRACT), Script(("wait", {}), refund(1), "Refunded.")

    def wait() -> str:
        """Waits."""
        ledger.stop_all(reason="It is refunding twice")
        return "waited"

    with pytest.raises(RunEnded, match="It is refunding twice"):
        play(run, [wait, *Shop().tools], script)
    assert (script.requests, statuses(run)) == (1, ["ok"])


def test_a_tool_that_raises_is_recorded_as_an_error(play, ledger):
    run = ledger.run(CONTRACT)

    def call_bank() -> str:
        """Calls the bank."""
        raise ConnectionError("the bank is closed")

    with suppress(ConnectionError):  # Some frameworks pass it on, and some tell the model.
        play(run, [call_bank], Script(("call_bank", {}), "It failed."))

    (seen,) = events(run, ObservationMade)
    assert (seen.status, seen.output) == ("error", "ConnectionError: the bank is closed")


def test_a_call_with_invalid_arguments_is_not_recorded_as_a_success(play, ledger):
    run, shop = ledger.run(), Shop()

    play(run, shop.tools, Script(("issue_refund", {"amount": 5}), "It failed."))

    assert shop.done == []
    assert statuses(run) in (["denied"], ["error"])


@pytest.mark.parametrize("workspace", [".", None])
@pytest.mark.parametrize(("order", "claim"), [(1, "stale"), (-1, "supported")])
def test_the_audit_reads_the_agents_test_runs_and_edits(play, ledger, project, workspace, order, claim):
    run = ledger.run(workspace=workspace)

    def bash(command: str) -> str:
        """Runs a command."""
        return "...\n3 passed in 0.01s\n"

    def write_file(path: str, content: str) -> str:
        """Writes a file."""
        project.write(path, content)
        return "written"

    steps = [("bash", {"command": "pytest -q"}), ("write_file", {"path": "refunds.py", "content": "HOURS = 12\n"})]
    play(run, [bash, write_file], Script(*steps[::order], "All tests pass."))

    assert audit_of(run).claim == claim
    writing = [each.call for each in events(run, ActionTaken) if each.tool == "write_file"]
    assert [each.call for each in events(run, ArtifactChanged)] == (writing if workspace else [])


def test_the_ledger_is_never_touched_on_the_event_loop(play, ledger, monkeypatch):
    run, on_the_loop = ledger.run(CONTRACT), []

    def watched(method):
        def call(*given):
            with suppress(RuntimeError):
                on_the_loop.append(asyncio.get_running_loop())
            return method(*given)

        return call

    for name in ("__enter__", "rows"):
        monkeypatch.setattr(Database, name, watched(getattr(Database, name)))
    play(run, Shop().tools, Script([refund(1), refund(900), ("delete_order", {"order_id": "A"})], "Done."))

    assert on_the_loop == []
    assert len(events(run, CallGated)) == 3


@pytest.mark.parametrize("once", [None, {"pay": ["order_id"]}])
def test_a_tool_gets_runcards_key_and_under_once_is_not_repeated(play, ledger, once):
    keys = []

    def pay(order_id: str, idempotency_key: str = "") -> str:
        """Pays an order."""
        keys.append(idempotency_key)
        return f"payment {len(keys)}"

    run = ledger.run({"goal": "Pay"}, workspace=None)
    script = Script(("pay", {"order_id": "A"}), ("pay", {"order_id": "A", "idempotency_key": "made up"}), "Paid.")
    play(run, [pay], script, once=once)

    assert keys == [each.call for each in events(run, ActionTaken)] and len(keys) == (1 if once else 2)
    assert f"payment {len(keys)}" in script.told[-1]


def test_across_runs_a_second_ticket_does_not_pay_again(play, ledger):
    shop = Shop()
    for _ in range(2):
        run = ledger.run({"goal": "Pay"}, workspace=None)
        play(run, shop.tools, Script(refund(5), "Paid."), once={"issue_refund": ["order_id"]}, across_runs=True)
    assert shop.done == [5]


def test_once_knows_an_order_as_the_tool_will_and_refuses_a_misspelt_tool(play, ledger):
    paid = []

    def pay(order_id: int) -> str:
        """Pays an order."""
        paid.append(order_id)
        return "paid"

    script = Script(("pay", {}), ("pay", {"order_id": 7}), ("pay", {"order_id": "7"}), "Paid.")
    play(ledger.run({"goal": "Pay"}, workspace=None), [pay], script, once={"pay": ["order_id"]})
    with pytest.raises(BadInput, match="Did you mean 'pay'"):
        play(ledger.run(workspace=None), [pay], Script(("pay", {"order_id": 8}), "Paid."), once={"pays": ["order_id"]})
    assert paid == [7]
