import pytest

from runcard.ledger.core.events import SubagentStarted
from runcard.ledger.importers.formats import find_sources
from support.transcripts import FAILED, HARNESSES, PASSED, Read, sample, save

PROMPT = "root@box:/app# "


def trajectory(*steps, **fields):
    agent = {"name": "terminus", "version": "2"}
    return {"schema_version": "ATIF-v1.7", "session_id": "SESSION", "agent": agent, "steps": list(steps), **fields}


def typing(screen, *keys, **fields):
    calls = [{"tool_call_id": "c", "function_name": "bash_command", "arguments": {"keystrokes": key}} for key in keys]
    observation = {"results": [{"content": screen if "Screen" in screen else f"New Terminal Output:\n{screen}"}]}
    return {"source": "agent", "message": "Next.", "tool_calls": calls, "observation": observation, **fields}


def passing(**fields):
    return typing(f"{PROMPT}pytest -q\n{PASSED}{PROMPT}", "pytest -q\n", **fields)


def editing():
    return typing(f"{PROMPT}sed -i s/1/2/ cart.py\n{PROMPT}", "sed -i s/1/2/ cart.py\n")


def refers_to(name):
    results = [{"subagent_trajectory_ref": [{"trajectory_path": name}]}]
    return {"source": "system", "message": "Handing over.", "observation": {"results": results}}


def test_an_embedded_subagents_edit_makes_the_tests_stale():
    run = Read(HARNESSES / "atif.json")
    assert run.outcomes[0] == ("terminal", "ok", 0)
    assert len({action.call for action in run.actions}) == 3
    assert [(started.call, started.name) for started in run.events(SubagentStarted)] == [("c2", "tidier")]
    assert (run.audit().evidence, run.audit().claim) == ("stale", "stale")
    assert run.transcript.entries[0].occurred_us == 1772442000123456
    assert run.facts("agent", "cost_usd", "input_tokens", "reward", "stop_reason") == ("helper", 0.5, 30, None, None)


def test_one_screen_is_shared_among_the_commands_typed_at_it(tmp_path):
    screen = f"{PROMPT}cat old.log\n{FAILED}{PROMPT}pytest -q\n{PASSED}{PROMPT}"
    run = Read(save(tmp_path / "t.json", trajectory(typing(screen, "cat old.log\n", "pytest -q\n"))))
    assert [run.results(action.call)[0][2] for action in run.actions] == [FAILED, PASSED]
    assert (run.opened.cwd, run.audit().evidence) == ("/app", "fresh")


def test_a_command_runs_until_a_prompt_comes_back(tmp_path):
    began = typing(f"{PROMPT}pytest -q\n..", "pytest -q\n")
    assert Read(save(tmp_path / "t.json", trajectory(began))).audit().evidence == "unknown"
    waited = typing(FAILED + PROMPT, "")
    assert Read(save(tmp_path / "t.json", trajectory(began, waited))).audit().evidence == "failing"


def test_an_old_pass_on_the_screen_is_not_the_new_commands(tmp_path):
    screen = f"Current Terminal Screen:\n{PASSED}{PROMPT}pytest -q\n{PASSED}{PROMPT}pytest -q\n"
    assert Read(save(tmp_path / "t.json", trajectory(typing(screen, "pytest -q\n")))).audit().evidence == "unknown"


def test_commands_that_are_only_message_text_leave_the_audit_uncertain(tmp_path):
    step = passing(tool_calls=None, message='{"commands": [{"keystrokes": "pytest -q\\n"}]}')
    audit = Read(save(tmp_path / "t.json", trajectory(step))).audit()
    assert (audit.tool_calls, audit.evidence, audit.certain) == (0, "none", False)


@pytest.mark.parametrize("prefix", ["", "shop."])
@pytest.mark.parametrize("link", ["continued", "subagent"])
def test_the_files_of_a_run_are_one_run_without_their_copied_steps(tmp_path, prefix, link):
    name = "trajectory.more.json"
    first = trajectory(passing(), refers_to(name))
    if link == "continued":
        first = trajectory(passing(), continued_trajectory_ref=name)
    main = save(tmp_path / f"{prefix}trajectory.json", first)
    part = save(tmp_path / f"{prefix}{name}", trajectory(passing(is_copied_context=True), editing()))
    assert find_sources(tmp_path) == [main]
    assert (len(Read(main).actions), Read(main).audit().evidence) == (2, "stale")
    assert len(Read(part).actions) == 2
    assert Read(part).opened.session != Read(main).opened.session


@pytest.mark.parametrize("name", ["missing.json", "../outside.json"])
def test_a_part_that_is_missing_or_outside_the_folder_is_a_gap(tmp_path, name):
    save(tmp_path / "outside.json", trajectory(editing()))
    run = Read(save(tmp_path / "run" / "t.json", trajectory(passing(), continued_trajectory_ref=name)))
    assert (len(run.actions), run.notes, run.audit().certain) == (1, ["gap"], False)


def test_files_that_continue_each_other_are_read_once(tmp_path):
    first = save(tmp_path / "a.json", trajectory(passing(), continued_trajectory_ref="b.json"))
    save(tmp_path / "b.json", trajectory(editing(), continued_trajectory_ref="a.json"))
    assert find_sources(tmp_path) == [first]
    assert len(Read(first).actions) == 2


def test_a_file_that_breaks_the_schema_and_writes_results_first_is_read(tmp_path):
    early = {"source": "system", "message": "Tool result for t1", "observation": {"content": "Exit code 1\nboom"}}
    call = {"source": "agent", "tool_calls": [{"id": "t1", "name": "Bash", "arguments": {"command": "make"}}]}
    run = Read(save(tmp_path / "t.json", trajectory(early, call, schema_version="1.4", extra_key=1)))
    assert (run.results("t1"), run.notes) == ([("error", 1, "boom")], [])


def test_a_harbor_trial_gives_its_task_reward_and_stop_reason(tmp_path):
    result = {"task_name": "fix-cart", "trial_name": "fix-cart__a1", "verifier_result": {"rewards": {"reward": 0}}}
    save(tmp_path / "result.json", {**result, "exception_info": {"exception_type": "AgentTimeoutError"}})
    run = Read(save(tmp_path / "agent" / "trajectory.json", sample("atif.json")))
    assert run.facts("task", "reward", "stop_reason") == ("fix-cart", 0, "AgentTimeoutError")
    assert run.opened.session == Read(HARNESSES / "atif.json").opened.session
