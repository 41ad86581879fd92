import copy
import uuid
from itertools import permutations

import pytest

from runcard.ledger.api import log_of
from runcard.ledger.core.events import ActionTaken, MessageSent, SessionOpened, UsageReported
from runcard.ledger.importers.formats import read_transcripts
from runcard.ledger.recording import ingest as ingesting
from runcard.projections.run_view import RunView
from support.agents import Agent
from support.transcripts import Claude, Codex, fork_of

CLAIM = "All tests pass."


def copy_of(parent, session):
    fork = Claude(session, now=parent.now + 100)
    fork.rows = [{**copy.deepcopy(row), "sessionId": session} for row in parent.rows]
    return fork


def with_real_ids(session):
    """Copied rows keep the id that they have. Others get one of this session's own."""
    for row in session.rows:
        if row["uuid"].startswith("u-"):
            row["uuid"] = str(uuid.uuid5(uuid.NAMESPACE_OID, row["sessionId"] + row["uuid"]))
            row["message"]["id"] = f"msg-{row['uuid']}"
    return session


def claude_family():
    parent = with_real_ids(Claude("parent").user("Fix it.").bash("t").say(CLAIM, usage={"input_tokens": 10}))
    forks = {
        name: with_real_ids(
            copy_of(parent, name).user(f"Try {name}.").edit(name).say("Done.", usage={"input_tokens": 5})
        )
        for name in "ab"
    }
    return {"parent": parent, **forks}


def codex_family():
    parent = Codex("parent").message("user", "Fix it.").passing("t").message("assistant", CLAIM).tokens(10)
    forks = {
        name: fork_of(parent, name)
        .message("user", f"Try {name}.")
        .patched(name)
        .message("assistant", "Done.")
        .tokens(15)
        for name in "ab"
    }
    return {"parent": parent, **forks}


def stored(ledger):
    """Each session's calls, messages and tokens."""
    log, sessions = log_of(ledger), {}
    for opened in log.by_kind("session.opened").records():
        assert isinstance(opened.event, SessionOpened)
        events = [record.event for record in log.of_run(opened.run, text=True)]
        sessions[opened.event.session] = (
            [event.call for event in events if isinstance(event, ActionTaken)],
            [event.text for event in events if isinstance(event, MessageSent)],
            sum(event.input_tokens for event in events if isinstance(event, UsageReported)),
        )
    return sessions


EXPECTED = {
    "parent": (["t"], ["Fix it.", CLAIM], 10),
    "a": (["a"], ["Try a.", "Done."], 5),
    "b": (["b"], ["Try b.", "Done."], 5),
}
families = pytest.mark.parametrize("family", [claude_family, codex_family])
orders = pytest.mark.parametrize("order", list(permutations(EXPECTED)), ids="-".join)


@families
@orders
def test_copied_history_belongs_to_the_parent_in_any_order(ledger, tmp_path, family, order):
    paths = {name: session.write(tmp_path / f"saved/{name}.jsonl") for name, session in family().items()}
    for name in order:
        ledger.import_runs(paths[name])
    assert stored(ledger) == EXPECTED
    paths["parent"].unlink()  # As clients do, after some weeks.
    assert [run.added for run in ledger.import_runs(tmp_path / "saved")] == [0, 0]


@families
@orders
def test_files_that_are_apart_still_count_each_step_once(ledger, tmp_path, family, order):
    paths = [family()[name].write(tmp_path / name / f"{name}.jsonl") for name in order]
    for path in paths:
        ledger.import_runs(path)
    calls, _, tokens = zip(*stored(ledger).values(), strict=True)
    assert (sorted(call for each in calls for call in each), sum(tokens)) == (["a", "b", "t"], 20)
    said = log_of(ledger).find(kind="message.sent", body={"speaker": "agent"}).records(text=True)
    assert [record.event.text for record in said].count(CLAIM) == 1
    assert [ledger.import_runs(path)[0].added for path in paths] == [0, 0, 0]


@families
def test_a_fork_whose_parent_is_absent_keeps_the_history(ledger, tmp_path, family):
    ledger.import_runs(family()["a"].write(tmp_path / "a.jsonl"))
    assert stored(ledger) == {"a": (["t", "a"], ["Fix it.", CLAIM, "Try a.", "Done."], 15)}


@families
def test_a_relative_stored_meanwhile_by_another_process_is_noticed(ledger, tmp_path, monkeypatch, family):
    first, second = (next(read_transcripts(family()[name].write(tmp_path / name / f"{name}.jsonl"))) for name in "ab")
    store = ingesting._store

    def overtaken(*arguments, **options):
        monkeypatch.setattr(ingesting, "_store", store)
        ingesting.ingest(log_of(ledger), first)
        return store(*arguments, **options)

    monkeypatch.setattr(ingesting, "_store", overtaken)
    ingesting.ingest(log_of(ledger), second)
    assert stored(ledger)["b"] == EXPECTED["b"]


def test_a_copy_with_no_prompt_of_its_own_shows_what_was_asked_and_is_not_judged_with_certainty(
    project, ledger, tmp_path
):
    parent = with_real_ids(Claude("parent").user("Fix it.").edit("e").bash("t"))
    parent.write(tmp_path / "saved/parent.jsonl")
    fork = with_real_ids(copy_of(parent, "a").say(CLAIM)).write(tmp_path / "saved/a.jsonl")
    [audit] = project.run("audit", fork, "--json").json
    assert (audit["tool_calls"], audit["certain"]) == (0, False)
    assert "is a fork" in audit["doubts"][0]
    assert RunView(log_of(ledger), audit["run"]).first_prompt == "Fix it."


def test_a_fork_of_a_hooked_session_does_not_repeat_what_the_hooks_recorded(project, ledger):
    family, agent = claude_family(), Agent(project, "claude-code", session="parent", guard=False)
    call = {"tool_name": "Bash", "tool_input": {"command": "pytest -q"}, "tool_use_id": "t"}
    agent.prompt("Fix it.")
    agent.before(call)
    agent.send("after", **call, tool_response={"stdout": "3 passed"})
    agent.send("stop", last_assistant_message=CLAIM)
    family["parent"].write(agent.transcript)
    ledger.import_runs(family["a"].write(agent.transcript.with_name("a.jsonl")))
    assert stored(ledger) == {name: EXPECTED[name] for name in ("parent", "a")}
