"""SWE-agent and mini-swe-agent."""

import pytest

from runcard.ledger.core.events import UNSEEN, ObservationMade
from support.transcripts import HARNESSES, Read, sample, save

MINI_1, MINI_2 = "mini-swe-agent-1.traj.json", "mini-swe-agent-2.traj.json"


def test_mini_1_ran_only_the_replies_with_one_block():
    run = Read(HARNESSES / MINI_1)
    assert [action.command.split()[0] for action in run.actions] == ["pytest", "sed", "pytest", "echo"]
    assert run.outcomes == [("bash", "interrupted", None), ("bash", "ok", 0), ("bash", "ok", 0), ("bash", "ok", None)]
    assert [text for speaker, text in run.messages if speaker == "user"] == ["Fix the cart."]
    assert run.facts("task", "model", "cost_usd", "input_tokens") == ("acme__shop-7", "model-a", 0.25, 500)
    assert (run.opened.cwd, run.described.stop_reason, run.described.reward) == ("/testbed", "Submitted", None)


def test_a_coloured_failure_behind_a_pipe_and_a_cut_is_failing():
    run = Read(HARNESSES / MINI_1)
    assert run.events(ObservationMade)[2].lost == "middle"
    assert (run.audit().evidence, run.audit().changed_files) == ("failing", ("cart.py",))


def test_mini_2_uses_the_raw_output_and_reads_minus_one_as_a_timeout():
    run = Read(HARNESSES / MINI_2)
    assert run.results("c1") + run.results("c2") == [("interrupted", None, ".."), ("ok", 0, "3 passed in 0.02s\n")]
    assert run.described.patch.startswith("diff --git a/cart.py")
    assert (run.audit().evidence, run.audit().certain, run.audit().tool_calls) == ("fresh", True, 3)


def test_a_run_that_the_provider_ended_can_have_no_action(tmp_path):
    run = sample(MINI_2)
    run["info"] |= {"exit_status": "Timeout", "submission": ""}
    run["messages"][2:] = [{"role": "exit", "content": "Timed out.", "extra": {"exit_status": "Timeout"}}]
    read = Read(save(tmp_path / "run.json", run))
    assert (read.actions, read.facts("stop_reason", "patch", "input_tokens")) == ([], ("Timeout", None, None))


@pytest.mark.parametrize(("name", "steps", "kept"), [(MINI_2, "messages", 5), ("swe-agent-1.traj", "trajectory", 2)])
def test_a_file_saved_in_mid_run_is_the_same_run(tmp_path, name, steps, kept):
    early = sample(name)
    del early[steps][kept:]
    part, whole = Read(save(tmp_path / "early.json", early)), Read(HARNESSES / name)
    assert part.opened.session == whole.opened.session
    assert part.transcript.entries == whole.transcript.entries[: len(part.keys)]


def test_a_rerun_and_another_model_are_other_runs(tmp_path):
    rerun, other = sample(MINI_2), sample(MINI_2)
    rerun["messages"][2]["extra"]["timestamp"] += 60
    other["info"]["config"]["model"]["model_name"] = "model-b"
    assert len({Read(save(tmp_path / "r.json", run)).opened.session for run in (sample(MINI_2), rerun, other)}) == 3


def test_old_swe_agent_edits_the_open_file_and_a_rejected_edit_changes_nothing():
    run = Read(HARNESSES / "swe-agent-0.traj")
    assert run.changes == [("/shop/repro.py", None, UNSEEN), ("/shop/cart.py", UNSEEN, UNSEEN)]
    assert run.outcomes[3:5] == [("bash", "unknown", None), ("edit", "error", None)]
    assert (run.opened.cwd, run.audit().evidence, run.audit().certain) == ("/shop", "fresh", True)
    assert all("demonstration" not in text for _, text in run.messages)
    assert "\r" not in run.described.patch
    assert run.facts("task", "cost_usd", "input_tokens", "output_tokens") == (None, 0.5, 900, 40)


def test_a_file_named_for_its_instance_gives_the_task(tmp_path):
    run = Read(save(tmp_path / "acme__shop-9.traj", sample("swe-agent-0.traj")))
    assert run.described.task == "acme__shop-9"


def test_new_swe_agent_follows_its_shell_and_sees_edits_between_two_submits():
    run = Read(HARNESSES / "swe-agent-1.traj")
    assert [action.tool for action in run.actions] == ["bash", "submit", "str_replace_editor", "bash", "submit"]
    assert (run.actions[0].cwd, run.actions[3].cwd, run.opened.cwd) == (None, "/testbed/src", "/testbed")
    assert run.actions[2].edits[0].new == "rate = 2"
    assert [change.path for change in run.audit().changed_after_tests] == ["src/cart.py", "src/tax.py"]
    assert run.facts("task", "model", "version") == ("acme__shop-7", "model-a", "1.0.1")


def test_a_file_with_only_history_has_its_steps_there(tmp_path):
    prompt = "\n(Open file: /shop/cart.py)\n(Current directory: /shop)\nbash-$"
    history = [
        {"role": "user", "content": "Fix the cart." + prompt, "agent": "main"},
        {"role": "assistant", "content": "", "action": "rm demo.py", "is_demo": True},
        {"role": "assistant", "content": "", "thought": "Next.", "action": "edit 'rate = 1' 'rate = 2'"},
        {"role": "tool", "content": "Text replaced." + prompt},
    ]
    run = Read(save(tmp_path / "demo.traj", {"history": history}))
    assert (run.opened.cwd, len(run.actions), run.changes) == ("/shop", 1, [("/shop/cart.py", UNSEEN, UNSEEN)])


@pytest.mark.parametrize(("open_file", "edited"), [("/repo/bin/a", "/repo/bin/a"), ("n/a", "/repo/shown.py")])
def test_only_the_whole_word_n_a_means_that_no_file_is_open(tmp_path, open_file, edited):
    step = {
        "action": "edit 'rate = 1' 'rate = 2'",
        "observation": "[File: /repo/shown.py (1 lines total)]\n1:rate = 2",
        "state": {"open_file": open_file, "working_dir": "/repo"},
    }
    run = Read(save(tmp_path / "demo.traj", {"trajectory": [step], "history": [], "environment": "main"}))
    assert run.changes == [(edited, UNSEEN, UNSEEN)]
