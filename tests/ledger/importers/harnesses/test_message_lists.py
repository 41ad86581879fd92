"""tau-bench, tau2-bench and plain message lists, and the tools that any of them may name."""

import json

import pytest

from runcard.ledger.core.events import UNSEEN, Edit
from runcard.ledger.importers.formats import UnknownFormat, read_transcripts
from runcard.ledger.importers.generic.outcomes import outcome_of
from runcard.ledger.importers.generic.tools import Use, use_of
from support.transcripts import HARNESSES, PASSED, Read, sample, save


def test_tau_bench_keeps_apart_calls_that_share_an_id():
    run = Read(HARNESSES / "tau-bench.json", 0)
    assert run.outcomes == [("get_order", "error", None), ("send_voucher", "ok", None)]
    assert [action.call for action in run.actions] == ["c1", "c1#2"]
    assert run.actions[1].arguments == {"amount": 40}
    assert run.facts("task", "trial", "reward", "model", "cost_usd", "input_tokens") == ("37", 0, 1, None, None, None)


def test_a_trial_that_crashed_before_its_first_step_still_counts():
    run = Read(HARNESSES / "tau-bench.json", 2)
    assert run.facts("task", "reward", "stop_reason") == ("0", 0, "error")
    assert run.notes == ["gap"]


def test_trials_with_the_same_text_are_different_runs_wherever_they_are_saved(tmp_path):
    together = [run.opened.session for run in read_transcripts(HARNESSES / "tau-bench.json")]
    assert len(set(together)) == 3
    assert Read(save(tmp_path / "one.json", sample("tau-bench.json")[1:2])).opened.session == together[1]


def test_tau2_counts_only_the_agents_calls_tokens_and_cost():
    run = Read(HARNESSES / "tau2-bench.json", 0)
    assert run.outcomes == [("get_line", "error", None)]
    assert run.facts("model", "cost_usd", "input_tokens", "stop_reason") == ("model-a", 0.02, 10, "user_stop")
    assert ("system", "The user called restart_phone with {}") in run.messages
    assert run.notes == []


def test_what_a_trimmed_file_lacks_is_none():
    run = Read(HARNESSES / "tau2-bench.json", 1)
    assert run.facts("reward", "cost_usd", "input_tokens", "stop_reason") == (None,) * 4


def test_openai_results_find_their_calls_and_a_refused_edit_changes_nothing():
    run = Read(HARNESSES / "openai.json")
    assert (run.opened.format, run.opened.cwd) == ("openai", "/srv/shop")
    assert run.results("c1") == [("ok", 0, PASSED.partition("\n")[2].strip())]
    assert run.changes == [("/srv/shop/cart.py", None, UNSEEN)]
    assert run.messages == [("system", "Be brief."), ("user", "Fix the cart."), ("agent", "All tests pass.")]
    assert (run.audit().evidence, run.audit().claim) == ("stale", "stale")


def test_anthropic_results_arrive_together_in_a_user_message():
    run = Read(HARNESSES / "anthropic.json")
    assert (run.opened.format, run.described.model) == ("anthropic", "model-a")
    assert run.results("t1") + run.results("t2") == [("error", None, "no such order"), ("ok", None, "total 40")]
    assert [text for _, text in run.messages] == ["Be brief.", "Refund B2.", "Looking.", "Hurry.", "Done."]


def test_each_line_is_a_run_even_if_it_repeats_another_or_follows_damage(tmp_path):
    chat = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
    for first in (chat, {"messages": chat}):
        lines = [json.dumps(first), json.dumps(first), '{"messages": [{"ro', json.dumps(sample("anthropic.json"))]
        (tmp_path / "all.jsonl").write_text("\n".join(lines) + "\n")
        runs = list(read_transcripts(tmp_path / "all.jsonl"))
        assert [run.opened.format for run in runs] == ["openai", "openai", "anthropic"]
        assert len({run.opened.session for run in runs}) == 3
        assert [problem[:6] for run in runs for problem in run.problems] == ["Line 3"]


def test_one_message_a_line_is_one_run_and_a_lost_line_denies_the_all_clear(tmp_path):
    path = save(tmp_path / "chat.jsonl", sample("openai.json")[:4])
    assert (Read(path).audit().evidence, Read(path).audit().certain) == ("fresh", True)
    path.write_text(path.read_text() + '{"role": "assis\n')
    assert not Read(path).audit().certain


def test_items_of_the_responses_api_are_calls(tmp_path):
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Go."}]},
        {"type": "function_call", "id": "fc1", "call_id": "c1", "name": "shell", "arguments": '{"command": ["ls"]}'},
        {"type": "function_call_output", "call_id": "c1", "output": '{"output": "", "metadata": {"exit_code": 2}}'},
    ]
    assert Read(save(tmp_path / "items.json", items)).outcomes == [("shell", "error", 2)]


def test_a_result_goes_to_the_latest_call_with_its_id(tmp_path):
    ask = sample("tau-bench.json")[0]["traj"]
    assert Read(save(tmp_path / "chat.json", [ask[2], ask[4], ask[5]])).outcomes == [
        ("get_order", None, None),
        ("send_voucher", "ok", None),
    ]


def test_edits_outside_the_shells_first_folder_still_count(tmp_path):
    moved = json.loads(json.dumps(sample("openai.json")).replace("directory: /srv/shop", "directory: /srv/start"))
    assert Read(save(tmp_path / "chat.json", moved)).audit().evidence == "stale"


@pytest.mark.parametrize("value", [{"messages": ["a"]}, [{"role": "admin", "content": "x"}], {"steps": []}, [1]])
def test_json_that_only_resembles_a_run_is_unknown(tmp_path, value):
    with pytest.raises(UnknownFormat):
        Read(save(tmp_path / "other.json", value))


@pytest.mark.parametrize(
    ("tool", "arguments", "use"),
    [
        ("shell", {"command": ["bash", "-lc", "ls | wc"], "workdir": "src"}, Use("shell", "ls | wc", "src")),
        ("mcp__box__run_command", {"cmd": "ls"}, Use("shell", "ls")),
        ("bash", None, Use("shell")),
        ("bash", {"restart": True}, Use()),
        ("run_tests", {}, Use("shell")),
        ("execute", {"sql": "select 1"}, Use()),
        ("insert", {"table": "orders"}, Use()),
        ("python", {"code": "x = 1\n!pytest"}, Use("shell", "python -c 'x = 1\n'\npytest")),
        ("python", {"code": "%%bash\nls"}, Use("shell", "ls")),
        ("run_ipython", {"code": "for f in files: append_file(f, 'x')"}, Use("edit")),
        ("write_file", {"path": "a", "text": "x"}, Use("edit", edits=(Edit(path="a", op="write", new="x"),))),
        ("write_file", None, Use("edit")),
        ("apply_patch", "*** Begin Patch\n*** Delete File: a\n", Use("edit", edits=(Edit(path="a", op="delete"),))),
    ],
)
def test_a_tool_is_known_by_its_name_and_arguments(tool, arguments, use):
    assert use_of(tool, arguments) == use


@pytest.mark.parametrize(
    ("output", "status", "exit_code"),
    [
        ("3 passed", "unknown", None),
        ("Error: expected 2", "unknown", None),
        ("Exit code 1\nboom", "error", 1),
        ('{"stdout": "", "stderr": "boom", "returncode": 2}', "error", 2),
        ('{"exit_code": 0}', "unknown", None),
        ("..\n[The command has no new output after 30 seconds.]", "running", None),
        ("..\nEXECUTION TIMED OUT", "interrupted", None),
        ("Your bash command contained syntax errors and was NOT executed.", "denied", None),
    ],
)
def test_a_shell_result_gives_an_exit_code_only_where_it_shows_one(output, status, exit_code):
    outcome = outcome_of("shell", output)
    assert (outcome.status, outcome.exit_code) == (status, exit_code)


def test_a_formats_own_word_of_failure_outranks_a_code_in_the_text():
    outcome = outcome_of("shell", "exit 0\nKilled", failed=True)
    assert (outcome.status, outcome.exit_code) == ("error", None)
