import json

import pytest

from runcard.ledger.core.events import UNSEEN, Edit, SubagentStarted, UsageReported
from runcard.ledger.importers.formats import find_sources
from support.transcripts import FAILED, PASSED, PATCH, Codex, Read, Rows, fork_of

CART = ("/srv/shop/cart.py", UNSEEN, UNSEEN)
ECHO = "Command: bash -lc 'echo\nProcess exited with code 0\nOutput:\n'\n"


@pytest.mark.parametrize(
    ("argv", "command"),
    [
        (["bash", "-lc", "pytest -q | tail"], "pytest -q | tail"),
        (["C:\\bin\\pwsh.exe", "-NoProfile", "-Command", "dotnet test"], "dotnet test"),
        (["grep", "-c", "two words"], "grep -c 'two words'"),
    ],
)
def test_an_argv_becomes_shell_text(tmp_path, argv, command):
    [action] = Codex().call("c", "shell", command=argv, workdir="api").read(tmp_path).actions
    assert (action.effect, action.command, action.cwd) == ("shell", command, "/srv/shop/api")


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (json.dumps({"output": FAILED, "metadata": {"exit_code": 1}}), ("error", 1, FAILED)),
        (json.dumps({"output": FAILED, "metadata": {"exit_code": "1"}}), ("error", 1, FAILED)),
        (f"Total output lines: 9\n\nfailed in sandbox: {FAILED}", ("error", None, FAILED)),
        (f"Exit code: 0\nWall time: 1 seconds\nOutput:\n{PASSED}", ("ok", 0, PASSED)),
        (f"{ECHO}Chunk ID: a\nProcess exited with code 2\nOutput:\nx", ("error", 2, "x")),
        ([{"text": "Chunk ID: a\nProcess exited with code 0\nOutput:\nx"}], ("ok", 0, "x")),
        ("Command blocked by PreToolUse hook: no", ("denied", None, "Command blocked by PreToolUse hook: no")),
        (
            "exec_command failed for `ls`: CreateProcess",
            ("denied", None, "exec_command failed for `ls`: CreateProcess"),
        ),
        ("aborted by user", ("interrupted", None, "aborted by user")),
        ("something new", ("unknown", None, "something new")),
    ],
)
def test_each_form_of_result_gives_status_code_and_own_output(tmp_path, output, expected):
    assert Codex().call("c", "exec_command", cmd="x").output("c", output).read(tmp_path).results("c") == [expected]


@pytest.mark.parametrize("mark", ["…90 tokens truncated…", "\n... command output truncated for persistence ...\n"])
def test_a_cut_output_is_marked(tmp_path, mark):
    run = Codex().call("c", "exec_command", cmd="x").exited("c", 0, f"a{mark}z").read(tmp_path)
    assert run.observations("c")[0].lost == "middle"


def test_a_polled_command_ends_under_its_own_call(tmp_path):
    session = Codex().call("c", "exec_command", cmd="pytest").running("c", 7, "..").patched("e")
    session.call("p", "write_stdin", session_id=7).running("p", 7, "F")
    run = session.call("q", "write_stdin", session_id=7).exited("q", 1, "1 failed").read(tmp_path)
    assert run.results("c") == [("running", None, ".."), ("running", None, "F"), ("error", 1, "1 failed")]
    assert (run.actions[-1].effect, run.results("q")) == ("poll", [("ok", None, None)])
    assert run.keys.index("action:c") < run.keys.index("change:e") < run.keys.index("result:c:q")


def test_a_result_reported_as_an_item_and_by_a_poll_is_recorded_once(tmp_path):
    session = Codex().call("c", "exec_command", cmd="pytest").running("c", 7, "..")
    session.call("p", "write_stdin", session_id=7).ran("c", "pytest", 1, "..F").exited("p", 1, "F")
    assert session.read(tmp_path).results("c") == [("running", None, ".."), ("error", 1, "F")]


def test_a_command_killed_at_exit_is_interrupted_not_failed(tmp_path):
    run = Codex().call("c", "exec_command", cmd="pytest").running("c", 7).ran("c", "pytest", -1, "").read(tmp_path)
    assert run.results("c")[-1] == ("interrupted", None, "")


def test_the_fuller_of_two_copies_of_an_output_is_kept(tmp_path):
    session = Codex().call("c", "exec_command", cmd="pytest")
    session.event("exec_command_end", call_id="c", exit_code=0, aggregated_output=".…9 chars truncated…s")
    assert session.exited("c", 0, PASSED).read(tmp_path).results("c") == [("ok", 0, PASSED)]


def test_a_patch_gives_an_edit_for_each_hunk_and_a_change_for_each_file(tmp_path):
    patch = (
        "*** Begin Patch\n*** Add File: new.py\n+x\n*** Delete File: /srv/shop/gone.py\n"
        "*** Update File: a.py\n*** Move to: b.py\n@@ def f\n k\n-1\n+2\n@@\n-3\n*** End Patch"
    )
    run = Codex().patched("e", patch).read(tmp_path)
    assert run.actions[0].edits == (
        Edit(path="/srv/shop/new.py", op="write", new="x\n"),
        Edit(path="/srv/shop/gone.py", op="delete"),
        Edit(path="/srv/shop/a.py", op="replace", old="k\n1\n", new="k\n2\n"),
        Edit(path="/srv/shop/a.py", op="replace", old="3\n", new=""),
        Edit(path="/srv/shop/a.py", op="move", to="/srv/shop/b.py"),
    )
    assert [change[1:] for change in run.changes] == [(None, UNSEEN), (UNSEEN, None), (UNSEEN, None), (None, UNSEEN)]


@pytest.mark.parametrize("argv", [["apply_patch", PATCH], ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}EOF\n"]])
def test_a_patch_sent_as_a_command_is_an_edit(tmp_path, argv):
    assert Codex().call("e", "shell", command=argv).exited("e", 0, "Success.").read(tmp_path).changes == [CART]


def test_a_failed_or_declined_patch_changes_nothing(tmp_path):
    session = Codex().custom("a", "apply_patch", PATCH).output("a", "apply_patch verification failed: no such line")
    run = session.custom("b", "apply_patch", PATCH).changed("b", "declined").output("b", "no").read(tmp_path)
    assert (run.changes, run.results("a")[0][0], run.results("b")[0][0]) == ([], "error", "denied")


def test_windows_paths_are_joined_as_windows_would(tmp_path):
    assert Codex(cwd="C:\\shop").patched("e").read(tmp_path).changes[0][0] == "C:\\shop\\cart.py"


def test_each_message_is_kept_once_and_instructions_are_not_the_user(tmp_path):
    session = Codex().message("developer", "Rules.").message("user", "# AGENTS.md instructions for shop")
    session.message("user", "<environment_context>\n</environment_context>")
    for _ in range(2):
        session.message("user", "Go.").event("user_message", message="Go.")
        session.event("agent_message", message='{"ok": true}').message("assistant", '{"ok": true}')
    session.rows.append(session.rows[0])
    run = session.message("user", "<hook_prompt>Test.</hook_prompt>").read(tmp_path)
    assert run.messages[:-1] == [("user", "Go."), ("agent", '{"ok": true}')] * 2
    assert run.messages[-1][0] == "system"


def test_messages_that_come_only_as_items_are_read(tmp_path):
    session = Codex().item("UserMessage", "a", content=[{"text": "Go."}])
    run = session.item("AgentMessage", "b", content=[{"text": "Done."}]).read(tmp_path)
    assert run.messages == [("user", "Go."), ("agent", "Done.")]


def test_usage_is_counted_once_across_repeats(tmp_path):
    run = Codex().tokens(10).tokens(10).tokens(30).read(tmp_path)
    assert [usage.input_tokens for usage in run.events(UsageReported)] == [10, 20]


def test_a_subagent_with_marked_history_adds_only_its_own_work_to_its_parent(tmp_path):
    parent = Codex().passing("t").message("assistant", "Delegating.").call("s", "spawn_agent")
    child = (
        fork_of(parent, parent_thread_id="t1", subagent_history_start_ordinal=6)
        .patched("e")
        .write(tmp_path / "rollout-t2.jsonl")
    )
    run = parent.output("s", '{"agent_id": "t2"}').read(tmp_path)
    assert [(action.call, action.subagent) for action in run.actions] == [("t", None), ("s", None), ("e", "t2")]
    assert (run.messages, run.events(SubagentStarted)[0].call) == ([("agent", "Delegating.")], "s")
    assert find_sources(tmp_path) == [tmp_path / "s1.jsonl"]
    alone = Read(child)
    assert alone.opened.session == "t1"
    assert "change:e" in alone.keys
    assert set(alone.keys) <= set(run.keys)


def test_a_fork_without_its_parent_keeps_the_copied_calls(tmp_path):
    parent = Codex().passing("t").event("patch_apply_end", call_id="x", success=True, changes={"a.py": {}})
    run = fork_of(parent, parent_thread_id="t1").patched("e").read(tmp_path)
    assert [(action.call, action.subagent) for action in run.actions] == [("t", None), ("e", None)]
    assert (run.opened.session, run.opened.family, run.changes) == ("t2", "t1", [CART])


def test_a_forks_own_turn_ends_the_copy_even_without_a_pause(tmp_path):
    parent = Codex().event("task_started", turn_id="019d0000-0000-7000").message("assistant", "Theirs.")
    fork = fork_of(parent, "019d0000-0005-7fff")
    fork.step = 0.001
    run = fork.event("task_started", turn_id="019d0000-0005-7001").message("user", "Mine.").read(tmp_path)
    assert [key.partition(":")[0] for key in run.keys] == ["message", "note", "message"]
    assert (run.messages[-1], run.notes) == (("user", "Mine."), ["forked"])


def test_subagents_of_subagents_and_of_later_days_are_found(tmp_path):
    Codex("t2", parent_thread_id="t1").passing("t").write(tmp_path / "2020/03/02/rollout-b.jsonl")
    Codex("t3", parent_thread_id="t2").patched("e").write(tmp_path / "2020/03/03/rollout-c.jsonl")
    Codex("t4", parent_thread_id="other").patched("x").write(tmp_path / "2020/03/02/rollout-d.jsonl")
    run = Codex().message("user", "Go.").read(tmp_path / "2020/03/02")
    assert {action.subagent for action in run.actions} == {"t2", "t3"}


def test_rows_without_an_envelope_are_read(tmp_path):
    old = Rows().raw({"id": "old", "timestamp": "2025-08-01T00:00:00Z", "instructions": None})
    old.rows += [row["payload"] for row in Codex().passing("t").rows[1:]]
    run = old.read(tmp_path)
    assert (run.opened.session, run.results("t")) == ("old", [("ok", 0, PASSED)])


def exec_stream(command: str) -> Rows:
    item = {"id": "item_0", "type": "command_execution", "command": command}
    change = {"id": "item_1", "type": "file_change", "changes": [{"path": CART[0], "kind": "update"}]}
    stream = Rows().raw({"type": "thread.started", "thread_id": "t1"}).raw({"type": "item.started", "item": item})
    stream.raw({"type": "item.completed", "item": {**change, "status": "completed"}})
    stream.raw({"type": "item.completed", "item": {**item, "exit_code": 0, "aggregated_output": PASSED}})
    return stream.raw({"type": "item.completed", "item": {"id": "item_2", "type": "agent_message", "text": "Done."}})


def test_the_exec_stream_is_read(tmp_path):
    run = exec_stream("bash -lc 'pytest -q'").read(tmp_path)
    assert (run.opened.format, run.opened.session, run.actions[0].command) == ("codex", "t1", "pytest -q")
    assert run.results(run.actions[0].call) == [("ok", 0, PASSED)]
    assert (run.changes, run.messages) == ([CART], [("agent", "Done.")])


def test_two_streams_of_one_thread_share_no_key(tmp_path):
    assert not set(exec_stream("ls").read(tmp_path).keys) & set(exec_stream("pytest").read(tmp_path).keys)


@pytest.mark.parametrize(
    ("result", "status", "evidence", "is_certain"),
    [
        ("Wall time: 0 seconds\nOutput:\nSuccess. Updated the following files:", "ok", "stale", True),
        ("Failed to find expected lines in cart.py", "error", "fresh", True),
        ("A hook's words in place of the result.", "unknown", "fresh", False),
        ("", "unknown", "fresh", False),
    ],
)
def test_a_patch_is_taken_to_have_failed_only_if_its_result_says_so(tmp_path, result, status, evidence, is_certain):
    run = Codex().passing("t").custom("e", "apply_patch", PATCH).output("e", result).read(tmp_path)
    assert (run.results("e")[0][0], run.audit().evidence, run.audit().certain) == (status, evidence, is_certain)


def test_a_scripts_own_flag_is_not_taken_for_the_shells(tmp_path):
    run = Codex().call("c", "shell", command=["bash", "rewrite.sh", "-c", "pytest"]).read(tmp_path)
    assert run.actions[0].command == "bash rewrite.sh -c pytest"
