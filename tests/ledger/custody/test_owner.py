"""A contract with the owner's key, against an agent that can write to the ledger itself."""

import pytest

from runcard.ledger import Refused
from runcard.ledger.api import log_of
from runcard.ledger.core.contract.model import Contract
from runcard.ledger.core.events import Actor, CallApproved, CheckDeferred, ContractAdopted, RunClosed, VerdictGiven
from runcard.ledger.run import journal_of
from runcard.projections import scorecard, state_card
from support.keys import make_key
from support.project import GOOD

DANA = Actor("dana", "owner")


@pytest.fixture
def key(tmp_path):
    return make_key(tmp_path, "dana")


@pytest.fixture
def terms(key):
    gate, check = {"tool": "refund", "decision": "hold"}, {"id": "value", "run": GOOD}
    return {"goal": "g", "owner": "dana", "owner_key": key[1], "protect": ["tests"], "gate": [gate], "check": [check]}


@pytest.fixture
def run(ledger, terms):
    return ledger.run(terms)


def test_an_approval_needs_the_owners_own_key(project, run, key, tmp_path):
    approve = ["approve", run.gate("refund", {}).call, "--as", "dana"]
    assert "--sign" in project.run(*approve).err
    assert project.run(*approve, "--sign", make_key(tmp_path, "mallory")[0]).code == 2
    assert run.gate("refund", {}).decision == "hold"
    assert project.run(*approve, "--sign", key[0]).code == 0
    assert run.gate("refund", {}).decision == "allow"


@pytest.mark.parametrize("role", ["owner", "checker", "runtime"])
def test_acts_that_are_written_straight_to_the_log_count_for_nothing(run, role):
    call = run.gate("refund", {}).call
    forged = [
        ContractAdopted(contract=Contract(goal="Anything")),
        CallApproved(call=call),
        RunClosed(verdict="pass", cause="finished"),
    ]
    journal_of(run).record(forged, Actor("dana", role))
    assert (run.gate("refund", {}).decision, run.state, state_card(run).goal) == ("hold", "waiting", "g")
    assert str(scorecard(run)).count("counts for nothing") == 3


def test_a_signature_cannot_be_moved_to_another_call_or_run(project, ledger, run, terms, key):
    first = run.gate("refund", {"amount": 1}).call
    project.run("approve", first, "--as", "dana", "--sign", key[0])
    signature, approval = (record.event for record in list(log_of(ledger).of_run(run.id))[-2:])
    assert run.gate("refund", {"amount": 1}).decision == "allow"
    second = run.gate("refund", {"amount": 1}).call
    journal_of(run).record([signature, approval, signature, CallApproved(call=second)], DANA)
    assert run.gate("refund", {"amount": 1}).decision == "hold"
    other = ledger.run(terms)
    held = next(record.event for record in log_of(ledger).of_run(run.id) if record.kind == "call.gated")
    journal_of(other).record([held, signature, approval], DANA)
    assert state_card(other).waiting[0].status == "waiting"


def test_an_old_amendment_cannot_be_replayed(ledger, run, terms, key):
    log_of(ledger).signing_key = str(key[0])
    run.amend({**terms, "gate": []}, by="dana")
    lenient = [record.event for record in list(log_of(ledger).of_run(run.id))[-2:]]
    assert run.gate("refund", {}).decision == "allow"
    run.amend(terms, by="dana")
    journal_of(run).record(lenient, DANA)
    assert run.gate("refund", {}).decision == "hold"


@pytest.mark.parametrize("actor", [DANA, Actor("runcard", "runtime")])
def test_only_a_signed_pass_accepts_protected_changes(project, ledger, run, key, actor):
    project.write("tests/test_it.py", "weakened")
    seq = run.check().results[0].seq
    journal_of(run).record(
        [VerdictGiven(value="pass", evidence={"value": seq}, tree=journal_of(run).state().tree)], actor
    )
    assert not ledger.passed()
    assert project.run("verdict", "pass", "--as", "dana", "--sign", key[0]).code == 0
    assert ledger.passed()


def test_stopping_needs_no_key_but_the_next_attempt_does(ledger, run, key):
    assert run.stop(by="dana") and run.state == "partial"
    with pytest.raises(Refused, match="--sign"):
        ledger.run(after=run.id, reason="Again", by="dana")
    log_of(ledger).signing_key = str(key[0])
    assert ledger.run(after=run.id, reason="Again", by="dana").state == "idle"


def test_only_a_signed_deferral_waives_a_check(project, run, key):
    defer = ["defer", "value", "--to", "value.txt", "--as"]
    assert [project.run(*defer, name).code for name in ("lee", "dana")] == [2, 2]
    journal_of(run).record([CheckDeferred(check="value", to="value.txt")], Actor("lee", "checker"))
    assert state_card(run).checks[0].deferred_to is None
    assert project.run(*defer, "dana", "--sign", key[0]).code == 0
    assert state_card(run).checks[0].deferred_to == "value.txt"
