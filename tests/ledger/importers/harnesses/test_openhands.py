import pytest

from runcard.ledger.core.events import UNSEEN, UsageReported
from runcard.ledger.importers.formats import find_sources, read_transcripts
from support.transcripts import HARNESSES, Read, sample, save


def test_only_the_agents_tool_calls_count_and_a_poll_ends_a_slow_command():
    run = Read(HARNESSES / "openhands.jsonl", 0)
    assert [action.tool for action in run.actions] == ["edit", "run", "run", "edit", "think", "finish"]
    assert run.results("6") == [("running", None, ".."), ("ok", 0, "3 passed in 0.02s\n")]
    assert run.changes == [("/workspace/shop/cart.py", UNSEEN, UNSEEN)]
    assert (run.audit().evidence, run.audit().certain, run.audit().claim) == ("fresh", True, "supported")


def test_the_patch_is_the_agents_and_cumulative_cost_is_counted_once():
    run = Read(HARNESSES / "openhands.jsonl", 0)
    assert "reference.py" not in run.described.patch
    assert [usage.cost_usd for usage in run.events(UsageReported)] == [0.25, 0.5]
    assert run.facts("task", "reward", "cost_usd", "input_tokens") == ("acme__shop-7", 1, 0.75, 20)
    assert (run.opened.cwd, run.described.stop_reason) == ("/workspace/shop", "finished")


def test_the_iteration_limit_is_a_stop_reason():
    assert Read(HARNESSES / "openhands.jsonl", 1).facts("stop_reason", "reward") == ("max_iterations", None)


def test_an_interrupt_is_not_the_commands_own_exit(tmp_path):
    events = sample("openhands.jsonl")[0]["history"]
    events[8]["args"]["command"] = "C-c"
    assert Read(save(tmp_path / "events.json", events)).audit().evidence == "unknown"


def test_a_list_of_events_keeps_its_identity_as_it_grows(tmp_path):
    events = sample("openhands.jsonl")[0]["history"]
    part, whole = Read(save(tmp_path / "a.json", events[:8])), Read(save(tmp_path / "b.json", events))
    assert part.opened.session == whole.opened.session
    assert part.transcript.entries == whole.transcript.entries[: len(part.keys)]


def test_the_resolvers_flat_events_are_paired_by_order():
    run = Read(HARNESSES / "openhands-resolver.jsonl")
    assert [outcome[1:] for outcome in run.outcomes] == [("error", 1), ("error", None), ("ok", None), ("ok", None)]
    assert run.results(run.actions[0].call)[0][2] == "1 failed, 2 passed in 0.03s"
    assert (run.opened.cwd, run.audit().changed_files) == ("/workspace", ("cart.py",))
    assert run.messages[0] == ("user", "Fix the cart.")
    assert run.facts("task", "reward") == ("acme/shop#5", None)  # Its `success` is a model's opinion.


def test_sdk_events_are_joined_by_action_and_a_rejected_call_never_ran():
    run = Read(HARNESSES / "openhands-sdk.json")
    assert run.outcomes == [("terminal", "ok", 0), ("terminal", "denied", None), ("file_editor", "denied", None)]
    assert (run.audit().evidence, run.audit().certain, run.audit().claim) == ("fresh", True, "supported")


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_folder_with_a_file_for_each_event_is_one_run(tmp_path, is_damaged):
    for number, event in enumerate(sample("openhands-sdk.json")):
        last = save(tmp_path / "events" / f"event-{number:05}-{event['id']}.json", event)
    if is_damaged:
        last.write_text("{")
    [source] = find_sources(tmp_path)
    [run] = read_transcripts(source)
    assert run.opened.session == Read(HARNESSES / "openhands-sdk.json").opened.session
    assert Read(source).audit().certain is not is_damaged
