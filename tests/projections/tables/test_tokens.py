"""Totals of tokens, which are unknown if any part of them is."""

import time
from types import SimpleNamespace

import pytest

from runcard.ledger.api import log_of
from runcard.ledger.core import events as ev
from runcard.ledger.recording.governing import charge_usage
from runcard.ledger.runs.history import state_of
from runcard.ledger.runs.journal import Journal
from runcard.projections import query
from support.postmortem import imported
from support.transcripts import Claude, save

COUNTS = "input_tokens, cached_tokens, output_tokens, output_tokens_at_least"


def counts(ledger, view):
    return [tuple(row.values()) for row in query(ledger, f"SELECT {COUNTS} FROM {view}")]


def reply(session, name, output_tokens, stop_reason):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": output_tokens}
    return session.say(f"Reply {len(session.rows)}", id=name, stop_reason=stop_reason, usage=usage)


@pytest.fixture
def partly_counted(ledger, tmp_path):
    session = reply(Claude().user("First"), "a", 500, "end_turn")
    session = reply(session.user("Second"), "b", 1, None)
    ledger.import_runs(save(tmp_path / "s.jsonl", session.rows))
    return query(ledger, "SELECT run FROM runs")[0]["run"]


def test_an_opening_count_leaves_its_turn_and_its_run_unknown(project, ledger, partly_counted):
    assert counts(ledger, "turns") == [(100, 90, 500, 500), (100, 90, None, 1)]
    assert counts(ledger, "runs") == [(200, 180, None, 501)]
    card = project.run("scorecard", partly_counted).out
    assert "200 tokens in" in card and "501 out" not in card


def test_a_budget_is_charged_what_was_counted(ledger, partly_counted):
    assert state_of(log_of(ledger), partly_counted).spent.tokens == 701


def test_a_report_gives_no_sum_with_an_unknown_part(project, ledger, partly_counted):
    imported(ledger, format="claude-code", agent="claude-code", model="opus", input_tokens=5, output_tokens=4)
    (row,) = project.run("report", "cost", "--json").json
    assert (row["input_tokens"], row["output_tokens"], row["output_tokens_at_least"]) == (205, None, 505)
    assert "at least 505" in project.run("report", "cost").out


@pytest.mark.parametrize("final", [1, 300])
def test_the_final_count_replaces_the_opening_one_when_the_file_grows(ledger, tmp_path, final):
    session = reply(Claude().user("Go"), "a", 1, None)
    ledger.import_runs(save(tmp_path / "s.jsonl", session.rows))
    assert counts(ledger, "runs") == [(100, 90, None, 1)]
    ledger.import_runs(save(tmp_path / "s.jsonl", reply(session, "a", final, "end_turn").rows))
    assert counts(ledger, "runs") == counts(ledger, "turns") == [(100, 90, final, final)]


def test_a_reply_that_lacks_a_count_leaves_that_total_unknown_but_a_fee_does_not(ledger):
    whole = ev.UsageReported(turn="a", input_tokens=5, output_tokens=2, cached_tokens=1)
    imported(ledger, whole, ev.UsageReported(cost_usd=1), ev.UsageReported(turn="b", output_tokens=3))
    assert counts(ledger, "runs") == [(None, None, 5, 5)]


def test_turns_add_up_to_their_run_when_a_reply_spans_two_or_an_id_returns(ledger):
    def used(name, tokens):
        return ev.UsageReported(turn=name, input_tokens=tokens, output_tokens=tokens, cached_tokens=0)

    first, second = (ev.MessageSent(speaker="user", text=text) for text in ("First", "Second"))
    imported(ledger, first, used("a", 1), used("b", 2), "Done.", second, used("b", 20), used("a", 300), "Done.")
    assert counts(ledger, "turns") == [(21, 0, 21, 21), (300, 0, 300, 300)]
    assert counts(ledger, "runs") == [(321, 0, 321, 321)]


def test_a_task_is_charged_for_its_session_without_taking_an_opening_count_as_a_fact(ledger):
    log = log_of(ledger)
    task = ledger.run({"goal": "g", "budget": {"tokens": 5000}})
    early = ev.UsageReported(turn="a", input_tokens=900, cached_tokens=0, output_tokens_at_least=2)
    session = imported(ledger, early, began_s=int(time.time()) + 60)

    charge_usage(SimpleNamespace(run=session.id, log=log, agent=ev.Actor("agent", "worker")), Journal(log, task.id))

    assert state_of(log, task.id).spent.tokens == 902
    assert counts(ledger, f"runs WHERE run = '{task.id}'") == [(900, 0, None, 2)]
