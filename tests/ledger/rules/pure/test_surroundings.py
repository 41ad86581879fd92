"""What the files, the inputs and other runs add to a run's own events."""

from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Check
from runcard.ledger.core.rules.standing import is_uncompared, standing, verdict_standing
from runcard.ledger.core.rules.surroundings import Objection, Surroundings
from runcard.ledger.core.rules.verdicts import decide_following
from support.given import UNIT, cases, concern, given, project, raised, ran, task, verdict, when

PASS = (ran(identity="unit", inputs=("env",), made="dist"), verdict(unit=2))
IN_A_PROJECT, IN_A_TASK = [project(), *PASS], [task(), *PASS]
ONLY_COMMANDS = [
    ev.RunStarted(tree="sha256:aa"),
    ev.CheckAdded(check=Check(id="unit"), command="true"),
    ran(identity="unit"),
    verdict(unit=3),
]
UPGRADE = (ev.Change("requests", "version:2.31", "version:2.32"),)


def failed(**fields):
    failure = {"kind": "failure", "run": "f" * 16, "seq": 9, "is_later": False, "what": "lint", "check": "lint"}
    return Surroundings(objections=(Objection(**failure | fields),))


@cases(
    "history, around, word, said",
    {
        "nothing else": (IN_A_PROJECT, Surroundings(), "passed", "holds"),
        "the same check": (IN_A_TASK, failed(identity="unit"), "failed", "lint failed on these files at #9, in run ff"),
        "a check of the project": (IN_A_TASK, failed(origin="project"), "failed", "lint failed"),
        "any later failure": (IN_A_PROJECT, failed(is_later=True), "failed", "lint failed"),
        "but a task has its own conditions": (IN_A_TASK, failed(is_later=True), "passed", "holds"),
        "an earlier command": (ONLY_COMMANDS, failed(origin="command"), "failed", "`--drop` it"),
        "which the project's checks outweigh": (IN_A_PROJECT, failed(origin="command"), "passed", "holds"),
        "or that was given again": (ONLY_COMMANDS, failed(origin="command", check="unit"), "passed", "holds"),
        "another contract's earlier check": (ONLY_COMMANDS, failed(), "passed", "holds"),
        "a quarantine": (IN_A_TASK, failed(kind="quarantine"), "failed", "in quarantine at #9"),
        "a verdict": (IN_A_PROJECT, failed(kind="verdict", what="revise", is_later=True), "failed", "judged REVISE"),
        "an altered event": (IN_A_PROJECT, Surroundings(altered=(2, "its hash")), "unknown", "#2 cannot be trusted"),
        "a call with no result": (IN_A_PROJECT, Surroundings(open_effect="c1"), "unknown", "call c1 has no result"),
        "unseen files": (IN_A_PROJECT, Surroundings(unseen="a cannot be read."), "unknown", "a cannot be read"),
        "other files": (IN_A_PROJECT, Surroundings(are_other_files=True), "stale", "on other files"),
        "a lacking check": (IN_A_PROJECT, Surroundings(lacking_checks=("lint",)), "unknown", "lacks the project's"),
        "in a task": (IN_A_TASK, Surroundings(lacking_checks=("lint",)), "unknown", "`runcard amend`"),
        "another commit": (IN_A_PROJECT, Surroundings(commit="c", uncommitted=("a",)), "stale", "c differs in a"),
        "an open task": (IN_A_PROJECT, Surroundings(task=given(task())), "passed", "which is still open"),
        "that fails": (IN_A_PROJECT, Surroundings(task=given(task(), ran(result="fail"))), "failed", "unit fails"),
        "a hold": ([*IN_A_PROJECT, raised(concern())], Surroundings(), "held", "is not enough"),
        "a doubt": ([*IN_A_PROJECT, raised(concern("unknown"))], Surroundings(), "unknown", "could not tell"),
        "an input": (
            [*IN_A_PROJECT, ev.InputsChanged(groups=("env",), changes=UPGRADE)],
            Surroundings(),
            "stale",
            "PASS at #3 was invalidated at #4: requests 2.31 became 2.32. Run",
        ),
        "a product": (
            [*IN_A_PROJECT, ev.InputsChanged(groups=("dist",), changes=UPGRADE)],
            Surroundings(),
            "stale",
            "at #4",
        ),
        "another run's input": (
            [*IN_A_PROJECT, ev.InputsChanged(groups=("other",), changes=UPGRADE)],
            Surroundings(),
            "passed",
            "holds",
        ),
    },
)
def test_what_is_around_a_pass(history, around, word, said):
    answer = when(standing, history, 0, around)
    assert answer.standing == word and said in answer.reason
    assert verdict_standing(given(*history), answer) == {"passed": "valid", "stale": "invalidated"}.get(word, word)


@cases(
    "contract, commit, word",
    {
        "in a commit": (project(), "HEAD", "unknown"),
        "but not here": (project(), None, "passed"),
        "ignored": (project(ignore=("lib/",)), "HEAD", "passed"),
        "an output": (project(Check(id="unit", run=UNIT.run, outputs=("lib/**",))), "HEAD", "passed"),
    },
)
def test_an_ignored_source_is_missing(contract, commit, word):
    history = [contract, ran(ignored_sources=("lib/money.py",)), verdict(unit=2)]
    assert when(standing, history, 0, Surroundings(commit=commit)).standing == word


def test_a_pass_with_tests_left_out_by_a_variable_is_partial():
    history = [project(), ran(narrowed_by="PYTEST_ADDOPTS")]
    (given_verdict,) = when(decide_following, history, ev.RUNTIME, 0, ["unit"])
    assert given_verdict.partial
    assert "PYTEST_ADDOPTS left out tests of unit" in when(standing, [*history, given_verdict], 0).reason


def test_a_pass_says_if_it_was_not_compared():
    assert when(standing, IN_A_PROJECT, 0).reason.endswith("It was not compared with a base.")
    compared = ev.VerdictGiven(value="pass", tree="sha256:aa", evidence={"unit": 2}, compared="c0ffee")
    assert not is_uncompared(given(project(), ran(), compared))
