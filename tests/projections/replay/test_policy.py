"""A policy against a recorded run."""

import pytest

from runcard.ledger import Act, BadInput, Finish, run_loop
from runcard.ledger.api import log_of
from runcard.ledger.core import events as ev
from runcard.projections import replay_policy
from support.postmortem import call, erase_text, imported
from support.project import GOOD


def refunding(scale=1):
    def policy(seen):
        if not seen.history:
            return Act("get_order", {"order": seen.prompt})
        if len(seen.history) == 1:
            return Act("refund", {"amount": seen.history[0].value["total"] / scale})
        return Finish(f"Refunded at scale {scale}.")

    return policy


@pytest.fixture
def recorded(ledger):
    run, paid = ledger.run(workspace=None), []
    tools = {"get_order": lambda order: {"total": 89.5}, "refund": lambda amount: paid.append(amount)}
    run_loop(run, refunding(), tools, "A-1")
    return run, paid


def test_the_same_policy_repeats_the_run_and_nothing_is_called_or_recorded(ledger, recorded):
    (run, paid), head = recorded, log_of(ledger).head()
    replay = replay_policy(run, refunding(1.0))
    assert replay and replay.matched == 3
    assert (paid, log_of(ledger).head()) == ([89.5], head)


def test_it_stops_at_the_first_different_action(recorded):
    replay = replay_policy(recorded[0], refunding(10))
    assert (bool(replay), replay.outcome, replay.matched) == (False, "different", 1)
    assert "amount: 89.5 -> 8.95" in str(replay)
    assert replay_policy(recorded[0], lambda seen: Finish("No.")).recorded == Act("get_order", {"order": "A-1"})


def test_the_policy_perceives_what_it_did_live_through_errors_gates_holds_and_revisions(project, ledger):
    def write(text: str, name: str = "value.txt"):
        project.write(name, text)

    script = [
        Act("write", {"text": "bad"}),
        Act("write", {"text": 1}),
        Act("crash"),
        Act("drop"),
        Act("nothing"),
        Act("pay"),
        Act("pay"),
        Finish("Done."),
        Act("write", {"text": "good", "name": "value.txt"}),
        Finish("Done now."),
    ]

    def scripted(seen):
        return lambda perception: seen.append(perception) or script[len(seen) - 1]

    def outline(seen):
        return [(p.goal, p.prompt, p.tools, p.next_action, [(o.status, o.output) for o in p.history]) for p in seen]

    gates = [{"tool": "drop", "decision": "deny"}, {"tool": "pay", "decision": "hold"}]
    run = ledger.run({"goal": "Good", "check": [{"id": "c", "run": GOOD}], "gate": gates})
    tools = {"write": write, "crash": lambda: 1 / 0, "drop": lambda: None, "pay": lambda: "paid"}
    live, replayed = [], []
    run.approve(run_loop(run, scripted(live), tools, "Fix it").detail, by="dana")
    assert run_loop(run, scripted(live), tools).cause == "goal"
    assert replay_policy(run, scripted(replayed), tools)
    assert outline(replayed) == outline(live) and replayed[:6] == live[:6]


def test_in_a_transcript_only_the_message_that_ends_a_turn_is_a_decision(ledger):
    def user(text):
        return ev.MessageSent(speaker="user", text=text)

    run = imported(ledger, user("Hi"), "Which order?", user("A-1"), "Looking.", call("get", {"order": "A-1"}), "Found.")

    def policy(seen):
        return Finish("Well?") if seen.prompt == "Hi" or seen.history else Act("get", {"order": seen.prompt})

    replay = replay_policy(run, policy)
    assert replay and replay.matched == 3


def test_a_record_that_has_lost_text_gives_no_answer_either_way(ledger, recorded):
    run = imported(ledger, call("log_in", {"password": "hunter22"}))
    assert replay_policy(run, lambda seen: Act("log_in", {"password": "other-one"})).outcome == "unknown"
    erase_text(ledger, "message.sent")
    assert replay_policy(recorded[0], refunding()).outcome == "unknown"
    assert not replay_policy(imported(ledger), refunding())


def test_a_policy_must_return_a_decision(recorded):
    with pytest.raises(BadInput, match="an Act or a Finish"):
        replay_policy(recorded[0], lambda seen: None)
