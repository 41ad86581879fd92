"""Past runs under another contract."""

from contextlib import suppress

import pytest

from runcard.ledger import CallDenied, CallHeld
from runcard.ledger.core import events as ev
from support.postmortem import call, erase_text, imported, shell
from support.project import GOOD

LIMIT = '[[gate]]\ntool = "pay"\nwhere = { amount = { max = 100, max_total = 150 } }\ndecision = "allow"\n'


def pay(amount, **more):
    return call("pay", {"amount": amount, **more})


@pytest.fixture
def replay(project, tmp_path):
    def under(contract, *words):
        (tmp_path / "other.toml").write_text(contract)
        done = project.run("replay", "--contract", tmp_path / "other.toml", "--json", *words)
        assert done.code == 0, done.err
        return done.json

    return under


def amounts(stops):
    return [stop["arguments"]["amount"] for stop in stops]


def test_exactly_the_calls_over_a_limit_are_listed_and_totals_are_kept_by_run(ledger, replay):
    first = imported(ledger, pay(100), pay(101), pay(50), pay(1), call("look", {}))
    imported(ledger, pay(100), pay(200))
    assert amounts(replay(LIMIT, first.id)["stopped"]) == [101, 1]
    assert amounts(replay(LIMIT)["stopped"]) == [101, 1, 200]
    assert replay(LIMIT, "--all") == replay(LIMIT) and replay(LIMIT)["calls"] == 7


def test_a_runs_own_contract_stops_what_it_stopped_and_a_looser_one_frees_it(ledger, replay, tmp_path):
    contract = LIMIT + '[[gate]]\ntool = "pay"\nwhere = { amount = { min = 500 } }\ndecision = "deny"\n'
    (tmp_path / "own.toml").write_text(contract)
    tool = ledger.run(tmp_path / "own.toml", workspace=None).tool(lambda amount: None, "pay")
    for amount in (90, 200, 900, 10):
        with suppress(CallDenied, CallHeld):
            tool(amount)
    found = replay(contract)
    assert [(stop["decision"], stop["recorded"]) for stop in found["stopped"]] == [("hold", "hold"), ("deny", "deny")]
    assert found["calls"] == 4 and amounts(replay("")["freed"]) == [200, 900]


def test_a_redacted_or_erased_call_is_unknown_and_so_is_the_total_after_it(ledger, replay):
    imported(ledger, pay(100, password="hunter22"), pay(60), pay(101))
    found = replay(LIMIT)
    assert (amounts(found["unknown"]), amounts(found["stopped"])) == ([100, 60], [101])
    erase_text(ledger, "action.taken")
    assert (len(replay(LIMIT)["unknown"]), replay(LIMIT)["stopped"]) == (3, [])
    assert len(replay('[[gate]]\ntool = "pay"\ndecision = "deny"')["stopped"]) == 3


def test_any_clients_shell_and_edits_meet_the_gates_as_hooked_ones_do(ledger, replay):
    edits = [
        call("patch", {}, effect="edit", edits=(ev.Edit(path=p, op="write"),)) for p in ("/w/a.py", "/w/tests/a.py")
    ]
    imported(ledger, shell("ls && git push", tool="terminal", key="cmd"), shell("echo 'git push'"), *edits, cwd="/w")
    gate = '[[gate]]\ntool = "{}"\nwhere = {{ {} = {{ pattern = "{}" }} }}\ndecision = "deny"\n'
    found = replay(gate.format("shell", "command", "^git push") + gate.format("edit", "path", "^tests/"))
    assert [(stop["tool"], stop["seq"]) for stop in found["stopped"]] == [("terminal", 2), ("patch", 8)]


@pytest.mark.parametrize(("budget", "seq"), [("tool_calls = 2", 7), ("minutes = 2.5", 7), ("tokens = 10", 4)])
def test_a_budget_closes_the_run_once(ledger, replay, budget, seq):
    imported(ledger, pay(1), ev.UsageReported(input_tokens=11), pay(1), pay(1), pay(1), began_s=1_700_000_000)
    assert [(stop["decision"], stop["seq"]) for stop in replay(f"[budget]\n{budget}")["stopped"]] == [("close", seq)]


def test_a_total_closes_a_run_at_no_known_point_and_no_figure_is_no_answer(ledger, replay):
    dear = imported(ledger, pay(1), cost_usd=3)
    imported(ledger, pay(1))
    found = replay("[budget]\ncost_usd = 2\nminutes = 1")
    assert [(stop["run"], stop["seq"]) for stop in found["stopped"]] == [(dear.id, None)]
    assert found["unmeasured"] == {"minutes": 2, "cost_usd": 1}


def test_waiting_for_a_person_spends_no_minutes(ledger, clock, replay):
    run = ledger.run({"gate": [{"tool": "pay", "decision": "hold"}]}, workspace=None)
    held = run.gate("pay", {"amount": 1})
    clock.advance(hours=2)
    run.approve(held.call, by="dana")
    run.gate("look", {})
    assert replay("[budget]\nminutes = 30")["stopped"] == []
    clock.advance(hours=1)
    run.gate("look", {})
    assert len(replay("[budget]\nminutes = 30")["stopped"]) == 1


def test_fewer_rounds_would_have_closed_the_run(project, ledger, replay):
    run = ledger.run({"goal": "Good", "check": [{"id": "c", "run": GOOD}]})
    seqs = []
    for text in ("bad", "worse", "good"):
        project.write("value.txt", text)
        seqs.append(run.check().verdict_seq)
    assert replay('goal = "Good"')["stopped"] == []
    assert [stop["seq"] for stop in replay('goal = "Good"\n[budget]\nrounds = 1')["stopped"]] == [seqs[1]]
