import msgspec
import pytest

from runcard.ledger.api import log_of
from runcard.ledger.core.rules.evolve import fold
from runcard.ledger.core.rules.state import RunState
from runcard.ledger.runs import state_cache
from runcard.ledger.runs.history import history
from runcard.ledger.runs.journal import Journal
from runcard.ledger.runs.lookup import all_runs
from runcard.ledger.store.memo import Memo
from support.project import tamper

CHECK = "test ! -e broken"


@pytest.fixture(autouse=True)
def saving_often(monkeypatch):
    monkeypatch.setattr(state_cache, "VERDICTS_APART", 2)


def checked(project, ledger, times):
    for _ in range(times):
        project.write("counter", str(log_of(ledger).head()))
        ledger.check(command=CHECK)
    journal = Journal(log_of(ledger), all_runs(log_of(ledger))[0])
    assert journal.snapshot() == fold(RunState(run=journal.run), history(journal.log, journal.opening))
    return journal


def test_a_saved_state_and_the_events_since_give_the_whole_fold(project, ledger):
    starts = [checked(project, ledger, 1).saved_at for _ in range(5)]
    assert starts[:2] == [0, 0] and 0 < starts[2] == starts[3] < starts[4]
    assert ledger.passed()
    project.write("broken", "")
    assert not ledger.passed()
    checked(project, ledger, 2)
    assert ledger.passed().holds == "no"


def test_a_saved_state_that_was_altered_is_not_used(project, ledger):
    journal = checked(project, ledger, 3)
    memo = Memo(journal.log, state_cache.FOLDING_CODE)
    salt, state = memo.get(("state", journal.run))[:16], journal.snapshot()
    memo.put(("state", journal.run), salt + msgspec.msgpack.encode(msgspec.structs.replace(state, checks={})))
    memo.save()
    assert checked(project, ledger, 0).saved_at == 0 < journal.saved_at


def test_an_altered_event_is_never_hidden_behind_a_saved_state(project, ledger):
    journal = checked(project, ledger, 2)
    seq = journal.state().verdicts[0].seq
    tamper(project.database, f"UPDATE events SET actor = 'someone' WHERE seq = {seq}")
    assert checked(project, ledger, 3).saved_at == 0
    assert f"#{seq} cannot be trusted" in ledger.passed().reason


def test_an_erasure_drops_the_saved_state(project, ledger):
    assert checked(project, ledger, 3).saved_at
    assert project.run("erase", "--text", "-e broken", "--yes").code == 0
    assert checked(project, ledger, 0).saved_at == 0
    ledger.check(command="true")
    ledger.check(command=CHECK)
    assert checked(project, ledger, 0).saved_at


def test_the_state_of_a_run_with_an_owners_key_is_not_saved(project, ledger):
    key = "ssh-ed25519 " + "A" * 68
    project.write("runcard.toml", f'owner = "ada"\nowner_key = "{key}"\n[[check]]\nid = "c"\nrun = "{CHECK}"')
    assert checked(project, ledger, 3).saved_at == 0
