"""What a service recorded before digests were keyed still holds.

fixtures/format-1/services.db has four tickets: one paid, one whose payment has no result, one with an approved call,
and one from which a name was erased.
"""

import shutil

import pytest

from runcard.ledger import CallDenied, CallHeld, Ledger
from runcard.projections import events_of
from support.project import FIXTURES
from support.service import HELD, start


@pytest.fixture(params=["alone", "shared"])
def old(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").mkdir()
    path = shutil.copy(FIXTURES / "format-1/services.db", tmp_path / "a/ledger.db")
    if request.param == "shared":
        host = request.getfixturevalue("host")
        host("a").approved()
        yield host("new")
        return
    with Ledger.open(path) as ledger:
        yield ledger


@pytest.mark.parametrize(("ticket", "across_runs"), [("paid", False), ("another", True)])
def test_a_payment_is_not_made_again(old, bank, ticket, across_runs):
    refund = start(old, key=ticket).tool(bank.refund, once=["order"], across_runs=across_runs)
    assert refund("A") == {"refund": "A"}
    assert bank.keys == []


def test_nor_once_its_customer_is_erased(old, bank):
    old.erase(subject="customer-1")
    with pytest.raises(CallDenied):
        start(old, key="paid").tool(bank.refund, once=["order"])("A")


def test_a_payment_with_no_result_still_holds_its_repeat(old, bank):
    with pytest.raises(CallHeld):
        start(old, key="unfinished").tool(bank.keyless, once=["order"])("B")


def test_an_approval_can_still_be_claimed(old, bank):
    assert start(old, HELD, key="approved").tool(bank.refund, once=["order"])("C") == {"refund": 1}


def test_an_erased_text_stays_out(old):
    start(old, key="chat").say("Hello, Quentin.")
    assert "Quentin" not in repr(list(events_of(old)))
    assert old.verify()
