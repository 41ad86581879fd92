from msgspec.structs import replace

from runcard.ledger.api import log_of
from runcard.ledger.core.events import WORKER, MessageSent
from runcard.ledger.core.rules.evolve import fold
from runcard.ledger.core.rules.state import RunState
from runcard.ledger.run import journal_of
from runcard.ledger.runs.history import records_of, state_of
from runcard.projections import state_card
from support.project import tamper

HOLDING = {"goal": "g", "owner": "dana", "gate": [{"tool": "refund", "decision": "hold"}]}


def test_a_first_fold_equals_the_fold_of_every_event_at_each_moment(ledger):
    run, log = ledger.run(HOLDING), log_of(ledger)
    look_up = run.tool(lambda: "found", "look_up")
    look_up()
    call = run.gate("refund", {}).call
    run.record({"kind": "observation.made", "call": call, "exit_code": 0})  # Before its claim, so it ends nothing.
    run.approve(call, by="dana")
    run.carry_out(call, lambda: "refunded")
    look_up()
    for seq in range(journal_of(run).opening.seq, log.head() + 1):
        whole = fold(RunState(run=run.id), records_of(log, run.id, seq))
        assert replace(state_of(log, run.id, seq), seq=seq) == whole
    assert whole.holds[call].status == "done"


def test_a_snapshot_does_not_move_on(ledger):
    run = ledger.run(HOLDING)
    call = run.gate("refund", {}).call
    before = journal_of(run).snapshot()
    run.approve(call, by="dana")
    assert (before.holds[call].status, before.waiting) == ("waiting", {call})
    assert journal_of(run).snapshot().holds[call].status == "approved"


def test_a_run_that_is_held_open_stops_showing_erased_text(project, ledger):
    run = ledger.run(HOLDING)
    run.gate("refund", {"to": "Quentin"})
    assert "Quentin" in str(state_card(run))
    assert project.run("erase", "--text", "Quentin", "--yes").code == 0
    assert "Quentin" not in str(state_card(run))


def test_a_batch_of_any_length_is_stored_whole(ledger):
    journal = journal_of(ledger.run(workspace=None))
    for length in (49, 50, 51, 137):
        said = [MessageSent(speaker="agent", text=f"Word {n}" if n % 3 else None) for n in range(length)]
        seqs = journal.record(said, WORKER)
        assert [journal.log.get(seq).event for seq in seqs] == said
    assert ledger.verify()


def test_an_answer_is_true_only_when_it_is_yes(project, ledger):
    run = ledger.run(HOLDING)
    assert [bool(run.gate(tool, {})) for tool in ("look_up", "refund")] == [True, False]
    assert [bool(run.exec(command)) for command in ("true", "false")] == [True, False]
    assert ledger.verify()
    tamper(project.database, "UPDATE events SET actor = 'someone' WHERE seq = 2")
    assert not ledger.verify()
