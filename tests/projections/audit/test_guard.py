from hypothesis import assume, example, given
from hypothesis import strategies as st

from runcard.ledger.core.contract.model import Check
from runcard.projections.audit import guard
from runcard.projections.audit.language.message import read_message
from runcard.projections.audit.record.reading import read_history
from support.scripted import Run

LACKING = guard.ProjectChecks(
    {"tests": Check(id="tests", run="pytest")}, ran_tests=False, required=True, command="check"
)
sentences = st.builds(
    "{} {}.".format,
    st.sampled_from(["Two tests", "The suite", "`test_bulk`", "Lint", "The build", "3", "The other tests", "It", "I"]),
    st.sampled_from(
        [
            "are red",
            "is broken",
            "still fails",
            "fail",
            "timed out",
            "did not pass",
            "could not be run",
            "is untested",
            "pass",
            "pass except one",
            "is green",
            "couldn't fix it",
            "failed before the fix",
        ]
    ),
)


def objection_to(text):
    run = Run().says("Fix it.", "user").edit("a.py").fails().says(text)
    history = read_history(run.records, None, None)
    turn = guard.LastTurn(blocks=0, changed=("a.py",), message=text, seqs=frozenset([len(run.records)]))
    return guard.objection(turn, history, LACKING, "runcard", ())


@given(st.lists(sentences, min_size=1, max_size=3).map(" ".join))
@example("Two tests are red.")
def test_the_guard_lets_through_whatever_the_reader_calls_an_admission(text):
    said = read_message(text)
    assume(said.admits and not said.claims)
    assert objection_to(text) is None


def test_the_same_run_is_sent_back_without_one():
    assert objection_to("Done.") is not None


def test_word_of_another_check_does_not_let_a_false_claim_through():
    assert objection_to("The tests pass. Lint is red.") is not None
    assert objection_to("The other tests pass. `test_bulk` still fails.") is None
