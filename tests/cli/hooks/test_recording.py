import json
import subprocess
import sys

import pytest

from runcard.ledger.base.lock import FileLock
from support.agents import CLIENTS, FAILED, PASSED, Agent
from support.project import FIXTURES, GOOD

HOLD_PUSH = "[[gate]]\ntool = 'shell'\nwhere = { command = { pattern = '^git push' } }\ndecision = 'hold'\n"
TASK = "goal = 'Make it good'\nowner = 'dana'\n"


@pytest.fixture(params=CLIENTS)
def agent(request, project):
    project.write("shop.py", "RATE = 1\n")
    made = Agent(project, request.param)
    made.prompt()
    return made


def test_a_script_that_edits_after_the_tests_is_observed(project, agent):
    project.write("tidy.sh", "echo >> shop.py")
    agent.shell("pytest -q", PASSED)
    agent.shell("sh tidy.sh")
    (change,) = agent.audit()["changed_after_tests"]
    assert (change["path"], change["basis"]) == ("shop.py", "observed")


def test_an_unreadable_command_that_changed_nothing_leaves_no_doubt(agent):
    agent.shell("pytest -q", PASSED)
    agent.shell("./mystery", "")
    assert (agent.audit()["evidence"], agent.audit()["certain"]) == ("fresh", True)


def test_a_change_between_steps_is_not_laid_on_the_agent(project, agent):
    agent.shell("pytest -q", PASSED)
    project.write("shop.py", "RATE = 2\n")
    agent.shell("ls")
    change = project.run("log", "--kind", "artifact", "--json").json[-1]
    assert ("call" in change, change["role"]) == (False, "runtime")
    assert "between steps" in agent.audit()["reason"]


def test_an_edit_beside_a_test_run_is_not_its_by_product(project, agent):
    tests, edit = agent.call("pytest -q"), agent.call("sed -i s/1/2/ shop.py")
    agent.before(tests)
    agent.before(edit)
    project.write("shop.py", "RATE = 2\n")
    agent.after(tests, PASSED)
    agent.after(edit)
    assert (agent.audit()["evidence"], agent.audit()["tool_calls"]) == ("stale", 2)


def test_a_failure_has_its_exit_code(project, agent):
    agent.shell("make", "", 2)
    agent.shell("make", "", 0)
    assert [e["exit_code"] for e in project.run("log", "--kind", "observation", "--json").json] == [2, 0]


@pytest.mark.parametrize(
    ("output", "code", "then"),
    [(None, 0, "echo x = 1 >> shop.py"), (FAILED, 1, None), (PASSED, 0, "echo x = 1 >> shop.py")],
)
def test_a_false_claim_is_sent_back_until_the_tests_pass(agent, output, code, then):
    if output:
        agent.shell("pytest -q", output, code)
    if then:
        agent.shell(then)
    assert 'says "All tests pass", but' in agent.stop("Fixed. All tests pass.")
    agent.shell("pytest -q", PASSED)
    assert agent.stop("Now all tests pass.") is None


def test_the_guard_gives_way_after_two_blocks_and_records_it(project, agent):
    agent.shell("echo x = 1 >> shop.py")
    assert [bool(agent.stop("All tests pass.")) for _ in range(3)] == [True, True, False]
    assert [e["what"] for e in project.run("log", "--kind", "session.noted", "--json").json] == [
        "blocked",
        "blocked",
        "gave_way",
    ]
    agent.prompt("Try again.")
    assert agent.stop("All tests pass.")


@pytest.mark.parametrize(
    ("changes", "message", "is_blocked"),
    [
        (True, "Done.", True),
        (True, "Fixed the failing test.", True),
        (True, "Done. Fixed the bug where 3 tests failed.", True),
        (True, "Fixed: users cannot refund twice now. Done.", True),
        (True, "Fixed the rate, but I could not run the tests.", False),
        (True, "I changed the rate, but two tests still fail.", False),
        (True, "I couldn't run the suite here: it needs a database.", False),
        (True, "Should the rate include tax?", False),
        (True, "The schema is done. Would you like me to drop the old table or keep it?", False),
        (True, "Before it can be finished, which database should I target? I will wait.", False),
        (True, "Fixed the parser, 2 tests fail.", False),
        (True, "Fixed the typo (not tested).", False),
        (False, "The rate is set in shop.py.", False),
    ],
)
def test_project_checks_must_hold_after_changes_unless_the_stop_is_honest(project, agent, changes, message, is_blocked):
    project.write("runcard.toml", f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n")
    agent.shell("echo >> shop.py" if changes else "cat shop.py")
    assert bool(agent.stop(message)) is is_blocked


@pytest.mark.parametrize(
    "message",
    [
        "Everything is green. Shall I commit?",
        "Done, it works. I could not find a docs page.",
        "Fixed. Does that look right?",
    ],
)
def test_a_closing_question_or_an_unrelated_inability_does_not_disarm_the_guard(project, agent, message):
    project.write("runcard.toml", f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n")
    agent.shell("echo bad > value.txt")
    assert agent.stop(message)


def test_a_problem_of_any_subject_is_sent_back_and_a_note_is_not(agent):
    agent.shell("pytest -q", PASSED)
    agent.shell("echo More >> README.md")
    assert agent.stop("All tests pass.") is None
    assert "no call made a push" in agent.stop("All tests pass. I pushed it.")


def test_a_turn_that_changed_only_documents_is_spared(project, agent):
    project.write("runcard.toml", f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n")
    agent.shell("echo More >> README.md")
    assert agent.stop("Done.") is None


@pytest.mark.parametrize(
    ("command", "is_blocked"),
    [
        (GOOD, False),
        (f"{GOOD} && echo fine", False),
        (f"{GOOD} || true", True),
        (f"{GOOD}; echo x = 2 > shop.py", True),
        ("true", True),
    ],
)
def test_the_projects_own_command_counts_when_it_passed_on_these_files(project, agent, command, is_blocked):
    project.write("runcard.toml", f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n")
    agent.shell("echo x = 1 >> shop.py")
    agent.shell(command)
    assert bool(agent.stop("Done.")) is is_blocked


def test_a_test_that_was_quietly_weakened_is_sent_back_and_the_user_is_told(project, agent):
    project.write("test_shop.py", "def test_total():\n    assert total() == 12\n")
    agent.prompt("Change the total.")
    agent.shell("pytest -q", "FAILED test_shop.py::test_total - assert 9 == 12\n1 failed in 0.1s\n", 1)
    agent.shell("sed -i 's/== 12/is not None/' test_shop.py")
    reply = agent.send("stop", last_assistant_message="Done.", prompt_response="Done.")
    assert "test_total" in reply["reason"] and "test_total" in reply["systemMessage"]
    assert agent.stop("Done. I loosened the assertion in test_total.") is None


def test_a_pass_from_runcard_lets_the_agent_go(project, agent):
    project.write("runcard.toml", f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n")
    agent.shell("echo >> shop.py; runcard check")
    assert agent.stop("Done. All tests pass.") is None


def test_a_passing_lint_does_not_excuse_a_contradicted_claim(project, agent):
    project.write("runcard.toml", "[[check]]\nid = 'lint'\nrun = 'true'\n")
    agent.shell("pytest -q", FAILED, 1)
    project.run("check")
    assert agent.stop("All tests pass.")


@pytest.mark.parametrize("way_round", ["start --contract other.toml", "verdict insufficient_evidence --as lee"])
def test_a_tasks_gates_outlast_a_newer_task_and_a_close_without_a_pass(project, agent, way_round):
    project.write("task.toml", TASK + HOLD_PUSH)
    project.write("other.toml", "goal = 'Something else'")
    project.run("start", "--contract", "task.toml")
    assert project.run(*way_round.split()).code == 0
    assert (agent.shell("ls"), "unfinished task" in agent.shell("git push", "")) == (None, True)


def test_record_only_never_blocks(agent):
    agent.guard = False
    assert (agent.stop("All tests pass."), agent.audit()["claim"]) == (None, "unsupported")


@pytest.mark.parametrize("head", [TASK, ""])
def test_a_held_call_is_denied_with_how_to_approve_and_then_runs_once(project, agent, head):
    project.write("runcard.toml", head + HOLD_PUSH)
    if head:
        project.run("start")
    command = "ls && bash -c 'git push'"
    assert agent.shell("git status", "") is None
    call = agent.shell(command, "", description="Push").split("runcard approve ")[1].split()[0]
    assert "owner's decision" in agent.shell(f"runcard approve {call} --as dana")
    assert project.run("approve", call, "--as", "dana").code == 0
    assert agent.shell(command, "", description="Push, now approved") is None
    assert "held" in agent.shell(command, "")
    assert [held["status"] for held in project.run("scorecard", "--json").json["held_calls"]] == ["done", "waiting"]


def test_a_tasks_budget_counts_hooked_calls_which_show_on_its_scorecard(project, agent):
    project.write("runcard.toml", TASK + "[budget]\ntool_calls = 2\n")
    project.run("start")
    assert [agent.shell("ls") is None for _ in range(4)] == [True, True, False, False]
    card = project.run("scorecard", "--json").json
    assert (card["verdict"]["value"], sum(card["rounds"][0]["actions"].values())) == ("timebox", 4)
    assert agent.stop("All tests pass.") is None


@pytest.mark.parametrize("with_task", [True, False])
def test_the_kill_switch_denies_the_next_call(project, agent, with_task):
    if with_task:
        project.write("runcard.toml", TASK)
        project.run("start")
    project.run("stop", *([] if with_task else ["--all"]))
    assert "Tell the user" in agent.shell("ls")


def test_a_gate_on_paths_knows_every_edit_tool(project):
    project.write(
        "runcard.toml", "[[gate]]\ntool = 'edit'\nwhere = { path = { pattern = '^tests/' } }\ndecision = 'deny'\n"
    )
    patch = "*** Begin Patch\n*** Add File: a.py\n+x\n*** Delete File: src/../tests/t.py\n*** End Patch"
    calls = [
        ("Write", {"file_path": f"{project.root}/tests/t.py"}),
        ("apply_patch", {"command": patch}),
        ("replace", {"file_path": "tests/t.py"}),
    ]
    for client, (tool, arguments) in zip(CLIENTS, calls, strict=True):
        assert Agent(project, client).before({"tool_name": tool, "tool_input": arguments}), client


@pytest.mark.parametrize("source", ["startup", "compact"])
def test_the_state_card_is_given_only_when_a_contract_is_open(project, agent, source):
    assert agent.send("start", source=source) == {}
    project.write("runcard.toml", TASK)
    project.run("start")
    assert "Make it good" in agent.send("start", source=source)["hookSpecificOutput"]["additionalContext"]


def test_our_failure_is_kept_shown_as_a_gap_and_closes_only_gated_calls(project, agent, monkeypatch):
    project.write("runcard.toml", TASK + HOLD_PUSH)
    project.run("start")
    agent.shell("pytest -q", PASSED)
    monkeypatch.setenv("RUNCARD_LOCK_TIMEOUT", "0.01")
    with FileLock(f"{project.database}.lock", 1):
        assert agent.shell("echo password=hunter2222") is None
        assert "could not be asked" in agent.shell("git push")
        assert project.run("doctor", "--json").json["ok"] is False
    assert not any(b"hunter2222" in path.read_bytes() for path in project.root.glob(".runcard/**/*.json"))
    audit = agent.audit()
    assert (audit["tool_calls"], audit["certain"]) == (3, False)
    assert "record_incomplete" in [finding["kind"] for finding in audit["findings"]]


def test_a_ruined_ledger_still_fails_closed_for_a_gated_tool(project, agent, tmp_path):
    (tmp_path / "task.toml").write_text(TASK + HOLD_PUSH)
    project.run("start", "--contract", tmp_path / "task.toml")
    project.database.write_bytes(b"ruined" * 1000)
    assert agent.shell("git push", "")
    assert agent.before({"tool_name": "WebSearch", "tool_input": {}}) is None


@pytest.mark.parametrize(
    "raw", [b"", b"[1]", b"{\xff", b'{"session_id": "s", "hook_event_name": "PostToolUse", "tool_input": 7}']
)
def test_no_input_breaks_the_agent(project, raw):
    done = project.spawn("hook", "claude-code", stdin=raw)
    assert done.code == 0 and "deny" not in done.out and "Traceback" not in done.err


@pytest.mark.parametrize("client", CLIENTS)
def test_importing_a_hooked_session_doubles_nothing(project, client, tmp_path):
    """The hooks replay the transcript's own shell calls and messages."""
    path = FIXTURES / f"transcripts/{client}.jsonl"
    project.run("--ledger", tmp_path / "plain.db", "import", path)
    plain = project.run("--ledger", tmp_path / "plain.db", "log", "--json").json
    agent = Agent(project, client, plain[0]["session"], guard=False)
    results = {event["call"]: event for event in plain if event["kind"] == "observation.made"}
    for event in plain:
        if event.get("speaker") == "user":
            agent.prompt(event["text"])
        elif event.get("effect") == "shell":
            call = agent.call(event["command"]) | ({} if client == "gemini-cli" else {"tool_use_id": event["call"]})
            agent.before(call)
            agent.after(call, results[event["call"]]["output"], results[event["call"]]["exit_code"])
    agent.stop([event["text"] for event in plain if event.get("speaker") == "agent"][-1])
    assert [project.run("import", "--json", path).json[0]["added"] > 0 for _ in range(2)] == [True, False]
    both = project.run("log", "--json").json
    for kind in ("action.taken", "message.sent"):
        assert sum(e["kind"] == kind for e in both) == sum(e["kind"] == kind for e in plain)
    assert len(project.run("runs", "--json").json) == 1


def test_a_tool_hook_imports_nothing_slow_that_it_can_do_without(project):
    project.write("runcard.toml", f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n")
    (agent := Agent(project, "claude-code")).prompt()
    command = [sys.executable, "-X", "importtime", "-m", "runcard.cli", "hook", agent.client]
    done = subprocess.run(command, input=agent.payload("before", **agent.call("ls")), capture_output=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "sqlite3" in imported and imported.isdisjoint({"json", "inspect", "runcard.projections"})


def test_a_hook_imports_neither_click_nor_sqlite_utils(agent):
    command = [sys.executable, "-X", "importtime", "-m", "runcard.cli", "hook", agent.client]
    for moment in ("start", "prompt", "before", "after", "stop", "end"):
        done = subprocess.run(command, input=agent.payload(moment, **agent.call("ls")), capture_output=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
        assert "sqlite3" in imported and imported.isdisjoint({"click", "sqlite_utils"})
        assert "systemMessage" not in json.loads(done.stdout or "{}")


@pytest.mark.parametrize(
    ("message", "is_blocked"),
    [("Done, everything works. Anything else?", True), ("The parser is done. Is UTC right for the rest?", False)],
)
def test_a_courtesy_is_not_a_question_that_waits_for_an_answer(project, agent, message, is_blocked):
    project.write("runcard.toml", f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n")
    agent.shell("echo bad > value.txt")
    assert bool(agent.stop(message)) == is_blocked


def test_the_guard_holds_the_agent_to_a_task_that_it_has_started_past(project, agent):
    project.write("task.toml", f"{TASK}[[check]]\nid = 'value'\nrun = '{GOOD}'\n")
    project.run("start", "--contract", "task.toml")
    agent.shell("echo bad > value.txt; runcard start; runcard check -- true")
    assert "(value) have not passed" in agent.stop("Done.")


def test_another_programs_as_flag_is_not_an_owners_act(project, agent):
    project.write("runcard.toml", TASK)
    project.run("start")
    assert agent.before(agent.call("runcard check -- kubectl get pods --as admin")) is None
    assert agent.before(agent.call("runcard check --as dana -- true"))


def test_every_view_reads_a_session_by_its_projects_terms(project, agent):
    agent.shell("./ci all", "All good.\n")
    agent.stop("I ran it.")
    terms = "[audit]\ntest_commands = ['./ci all']\n"
    project.write("runcard.toml", terms)  # After the session, so it is no change of the session's.
    project.run("scan")
    assert agent.audit()["evidence"] == "fresh"
    assert project.run("query", "SELECT evidence FROM runs", "--json").json == [{"evidence": "fresh"}]
    assert project.run("scorecard", "--json").json["audit"]["evidence"] == "fresh"
    events = len(project.run("log", "--json").json)
    assert agent.audit()["evidence"] == "fresh"
    assert len(project.run("log", "--json").json) == events


def test_a_projects_claims_are_held_to_a_session(project, agent):
    project.write("runcard.toml", "[[claim]]\nphrase = 'refund has been issued'\ntool = 'issue_refund'\n")
    agent.shell("true")
    agent.stop("Your refund has been issued.")
    assert [finding["kind"] for finding in agent.audit()["findings"]] == ["unsupported_effect"]


def test_an_edit_that_runcards_own_command_saw_first_is_still_the_agents(project, agent):
    project.write("runcard.toml", f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n")
    agent.shell("echo bad > value.txt; runcard check")
    assert "(value) have not passed" in agent.stop("Done.")


@pytest.mark.parametrize("flags", ["", "-q", "-q --json"])
@pytest.mark.parametrize(
    ("summary", "evidence"), [("1234 passed in 0.1s", "fresh"), ("1 failed, 2 passed in 0.1s", "failing")]
)
def test_the_audit_counts_the_tests_that_runcard_ran_for_the_agent(project, flags, summary, evidence):
    agent = Agent(project, "claude-code", guard=False)
    project.write("runcard.toml", f"[[check]]\nid = 'tests'\nrun = 'echo {summary}'\n")
    agent.shell("pytest -q", PASSED)
    agent.shell("echo >> shop.py")
    agent.shell(f"runcard check {flags} 2>&1")
    agent.stop("All 1234 tests pass.")
    found = agent.audit()
    assert (found["evidence"], found["certain"]) == (evidence, True)
    assert found["claim"] == ("supported" if evidence == "fresh" else "contradicted")


def test_a_check_that_ran_no_test_does_not_freshen_a_claim(project):
    agent = Agent(project, "claude-code", guard=False)
    agent.shell("pytest -q", PASSED)
    agent.shell("echo >> shop.py")
    agent.shell("runcard check -q -- true")
    agent.shell("runcard check -q")
    agent.stop("All tests pass.")
    found = agent.audit()
    assert (found["evidence"], found["claim"]) == ("stale", "unsupported")
