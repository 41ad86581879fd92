import json

import pytest

from runcard.ledger.core.events import UNSEEN, Edit, SubagentStarted, UsageReported
from runcard.ledger.importers.formats import find_sources
from support.transcripts import FAILED, PASSED, Claude, Read

OUTPUT_FILE = "/tmp/claude/s1/tasks/b1.output"
LAUNCHED = f"Command running in background with ID: b1. Output is being written to: {OUTPUT_FILE}"
STUB = "<persisted-output>\nOutput too large. Full output saved to: {}\n\nPreview:\n3 passed\n</persisted-output>"


def notification(status: str, summary: str) -> str:
    fields = f"<task-id>b1</task-id>\n<status>{status}</status>\n<summary>{summary}</summary>"
    return f"<task-notification>\n{fields}\n</task-notification>"


def progress(parent: Claude, child: Claude) -> Claude:
    for row in child.rows:
        nested = {key: row[key] for key in ("type", "uuid", "timestamp", "message")}
        parent.add("progress", parentToolUseID="task", data={"agentId": "a1", "message": nested})
    return parent


@pytest.mark.parametrize(
    ("content", "error", "details", "expected"),
    [
        (PASSED, False, None, ("ok", 0, PASSED)),
        ("out\nerr", False, {"stdout": "out", "stderr": "err"}, ("ok", 0, "out\nerr")),
        ("out\nShell cwd was reset to /srv/shop", False, None, ("ok", 0, "out")),
        ("(Bash completed with no output)", False, {"stdout": ""}, ("ok", 0, "")),
        ("", False, {"returnCodeInterpretation": "No matches found"}, ("ok", None, "")),
        ("..", False, {"stdout": "..", "interrupted": True}, ("interrupted", None, "..")),
        (f"Exit code 2\n{FAILED}", True, "Error: Exit code 2", ("error", 2, FAILED)),
        (FAILED, True, None, ("error", None, FAILED)),
        ("Exit code 1\nPermission to use x", True, None, ("error", 1, "Permission to use x")),
        ("Exit code 143\nCommand timed out after 2m", True, None, ("interrupted", 143, "Command timed out after 2m")),
    ],
)
def test_a_shell_result_gives_its_status_code_and_own_output(tmp_path, content, error, details, expected):
    assert Claude().bash("c", content, error=error, details=details).read(tmp_path).results("c") == [expected]


def test_a_failure_behind_a_pipe_keeps_both_its_exit_code_and_its_text(tmp_path):
    run = Claude().bash("c", FAILED, "pytest | tail -3").read(tmp_path)
    assert (run.actions[0].command, run.results("c")) == ("pytest | tail -3", [("ok", 0, FAILED)])


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("The user doesn't want to proceed with this tool use.", {}),
        ("PreToolUse:Bash hook error: no", {}),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", {}),
        ("<tool_use_error>Cancelled: parallel tool call Bash(ls) errored</tool_use_error>", {}),
        ("Ask Dana first.", {"toolDenialKind": "user-rejected"}),
        ("Ask Dana first.", {"permissionDecision": {"decision": "reject"}}),
    ],
)
def test_a_call_that_never_started_is_denied(tmp_path, content, fields):
    assert Claude().bash("c", content, error=True, **fields).read(tmp_path).results("c") == [("denied", None, content)]


@pytest.mark.parametrize(
    ("output", "lost"),
    [
        ("start\n... [900 characters truncated] ...\nend", "middle"),
        ("start\n... [900 lines truncated] ...", "end"),
        ("a" * 5000 + "\n... [20000 characters truncated] ...\n" + "b" * 5000, "end"),
    ],
    ids=["middle", "end", "both"],
)
def test_a_cut_output_says_which_part_is_lost(tmp_path, output, lost):
    assert Claude().bash("c", f"Exit code 1\n{output}", error=True).read(tmp_path).observations("c")[0].lost == lost


def test_only_a_successful_edit_is_a_change_and_only_a_creation_has_no_before(tmp_path):
    session = Claude().edit("e")
    session.call("new", "Write", file_path="a.py", content="x").result("new", "Done", details={"type": "create"})
    session.call("old", "Write", file_path="b.py", content="x").result("old", "Done", details={"type": "update"})
    session.call("bare", "Write", file_path="c.py", content="x").result("bare", "File created successfully at: c.py")
    session.call("bad", "Edit", file_path="d.py", old_string="x").result("bad", "String not found", error=True)
    session.call("open", "MultiEdit", file_path="e.py", edits=[{"old_string": "a", "new_string": "b"}] * 2)
    run = session.read(tmp_path)
    assert [change[:2] for change in run.changes] == [
        ("/srv/shop/cart.py", UNSEEN),
        ("a.py", None),
        ("b.py", UNSEEN),
        ("c.py", None),
    ]
    assert run.actions[-1].edits == (Edit(path="e.py", op="replace", old="a", new="b"),) * 2
    assert (run.results("open"), run.problems) == ([], ())


def test_usage_repeated_on_each_block_is_reported_once(tmp_path):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 100, "output_tokens": 7}
    run = Claude().say("a", id="m", usage=usage).say("b", id="m", usage=usage).read(tmp_path)
    assert [(u.input_tokens, u.cached_tokens, u.output_tokens) for u in run.events(UsageReported)] == [(105, 100, 7)]


def test_a_later_block_brings_its_call_and_the_final_usage(tmp_path):
    call = {"type": "tool_use", "id": "c", "name": "Grep", "input": {"path": "src"}}
    run = Claude().say("a", id="m", usage={"output_tokens": 1}).reply(call, id="m", usage={"output_tokens": 90})
    read = run.read(tmp_path)
    assert [(u.turn, u.output_tokens) for u in read.events(UsageReported)] == [("m", 1), ("m", 90)]
    assert [(action.effect, action.paths) for action in read.actions] == [("search", ("src",))]


def test_records_appended_again_on_reopening_add_nothing(tmp_path):
    session = Claude().edit("e").bash("t")
    once = session.read(tmp_path).keys
    session.rows += [{**row, "cwd": "/srv/other"} for row in session.rows[:2]]
    assert session.read(tmp_path).keys == once


def test_history_copied_by_compaction_keeps_its_first_place(tmp_path):
    session = Claude().bash("t").edit("e").add("system", subtype="compact_boundary")
    session.user("Summary.", isCompactSummary=True).rows.extend(session.rows[:2])
    run = session.read(tmp_path)
    assert [action.call for action in run.actions] == ["t", "e"]
    assert (run.notes, run.messages) == (["compacted"], [("system", "Summary.")])


def test_an_id_used_for_a_second_call_does_not_hide_it(tmp_path):
    run = Claude().bash("x").edit("x").read(tmp_path)
    assert [action.effect for action in run.actions] == ["shell", "edit"]
    assert len(run.changes) == 1


def test_only_the_person_is_the_user_and_only_the_model_is_the_agent(tmp_path):
    session = Claude().user([{"text": "<ide_opened_file>a</ide_opened_file>"}, {"text": "Fix it."}, {"type": "image"}])
    session.user("Stop hook feedback:\nRun tests.", isMeta=True).user("<command-name>/clear</command-name>")
    session.add("attachment", attachment={"type": "queued_command", "commandMode": "prompt", "prompt": "And lint."})
    session.reply({"type": "thinking", "thinking": "Hm."}).say("Done.").say("API Error: 500", model="<synthetic>")
    run = session.add("ai-title", aiTitle="Cart").add("unheard-of", message=7, data=[1]).read(tmp_path)
    assert [speaker for speaker, _ in run.messages] == ["user", "system", "system", "user", "agent", "system"]
    assert run.messages[0] == ("user", "Fix it.")
    assert (run.described.model, run.described.title, run.problems) == ("opus", "Cart", ())


def test_a_message_of_numbered_characters_is_damage_and_no_claim(tmp_path):
    run = Claude().user("Go.").add("assistant", message={"0": "O", "1": "K", "content": []}).read(tmp_path)
    assert (run.messages, run.notes) == ([("user", "Go.")], ["damaged"])


def test_file_order_wins_over_a_clock_that_steps_back(tmp_path):
    session = Claude(now=100).bash("t")
    session.now = 0
    assert [action.call for action in session.edit("e").read(tmp_path).actions] == ["t", "e"]


def test_a_file_with_two_session_ids_is_one_run_named_as_its_file_is(tmp_path):
    session = Claude("earlier", cwd="/srv/shop/web/api").bash("a")
    session.common |= {"sessionId": "s1", "cwd": "/srv/shop/web"}
    run = session.bash("b").read(tmp_path)
    assert (run.opened.session, run.opened.cwd) == ("s1", "/srv/shop/web")
    assert [action.cwd for action in run.actions] == ["/srv/shop/web/api", "/srv/shop/web"]


def test_a_saved_output_is_read_instead_of_its_preview(tmp_path):
    (tmp_path / "s1/tool-results").mkdir(parents=True)
    (tmp_path / "s1/tool-results/o.txt").write_bytes(FAILED.encode())
    [seen] = Claude().bash("c", STUB.format("/moved/tool-results/o.txt")).read(tmp_path).observations("c")
    assert (seen.output, seen.lost) == (FAILED, None)


@pytest.mark.parametrize("named", ["{}/private.txt", "../../private.txt", "link.txt", "missing.txt"])
def test_a_saved_output_outside_the_sessions_folder_is_lost_not_followed(tmp_path, named):
    (tmp_path / "private.txt").write_text("private")
    (tmp_path / "s1/tool-results").mkdir(parents=True)
    (tmp_path / "s1/tool-results/link.txt").symlink_to(tmp_path / "private.txt")
    [seen] = Claude().bash("c", STUB.format(named.format(tmp_path))).read(tmp_path).observations("c")
    assert (seen.output, seen.lost) == ("", "end")


def test_a_background_runs_notice_and_output_go_to_its_own_call(tmp_path):
    notice = notification("completed", 'Background command "npm test" completed (exit code 0)')
    session = Claude().bash("c", LAUNCHED).add("queue-operation", content=notice).user(notice)
    run = session.call("r", "Read", file_path=OUTPUT_FILE).result("r", "     1→3 failed\n     2→").read(tmp_path)
    assert run.results("c") == [("running", None, None), ("ok", 0, None), ("ok", 0, "3 failed\n")]
    assert (run.actions[1].effect, run.results("r")) == ("poll", [("ok", None, None)])
    assert run.messages == [("system", notice)]


def test_each_poll_adds_only_new_output(tmp_path):
    session = Claude().bash("c", "Moved.", details={"backgroundTaskId": "b1"})
    session.call("p", "TaskOutput", task_id="b1").result("p", "<status>running</status><output>\none\n</output>")
    last = "<status>completed</status><exit_code>1</exit_code><output>\none\ntwo\n</output>"
    run = session.call("q", "TaskOutput", task_id="b1").result("q", last).read(tmp_path)
    assert run.results("c")[1:] == [("running", None, "one\n"), ("error", 1, "two\n")]


def test_the_tail_of_an_output_file_is_the_tasks_but_a_search_of_it_is_not(tmp_path):
    session = Claude().bash("c", LAUNCHED).bash("g", "3 passed", f"cat {OUTPUT_FILE} | grep passed")
    run = session.bash("t", "1 failed\n\n[exited with code 1]", f"sleep 5; tail -3 {OUTPUT_FILE}").read(tmp_path)
    assert run.results("c")[1:] == [("error", 1, "1 failed")]


def test_a_stopped_task_is_interrupted(tmp_path):
    run = Claude().bash("c", LAUNCHED).call("k", "TaskStop", task_id="b1").result("k", "Stopped").read(tmp_path)
    assert [seen.status for seen in run.observations("c")] == ["running", "interrupted"]


@pytest.mark.parametrize(
    "place", ["s1/subagents/agent-a1.jsonl", "s1/subagents/workflows/w/agent-a1.jsonl", "agent-a1.jsonl"]
)
def test_a_subagents_file_is_read_with_its_parent_and_lands_where_it_happened(tmp_path, place):
    child = Claude(agent="a1", now=3).user("Tidy up.").edit("e").write(tmp_path / place)
    parent = Claude().bash("t").call("task", "Task", prompt="Tidy up.")
    parent.tick(60)
    run = parent.result("task", "Tidied.").read(tmp_path)
    assert run.keys.index("action:task") < run.keys.index("change:e") < run.keys.index("result:task")
    assert [(started.subagent, started.call) for started in run.events(SubagentStarted)] == [("a1", "task")]
    assert run.messages == [("system", "Tidy up.")]
    assert find_sources(tmp_path) == [tmp_path / "s1.jsonl"] != [child]


def test_a_subagent_alone_has_its_parents_session_and_the_same_keys(tmp_path):
    child = Claude(agent="a1").user("Tidy up.").edit("e").write(tmp_path / "s1/subagents/agent-a1.jsonl")
    child.with_suffix(".meta.json").write_text(json.dumps({"toolUseId": "task"}))
    alone, whole = Read(child), Claude().call("task", "Agent").read(tmp_path)
    assert alone.opened.session == "s1"
    assert alone.transcript.entries == [entry for entry in whole.transcript.entries if entry.event.subagent == "a1"]


@pytest.mark.parametrize("has_own_file", [False, True])
def test_calls_nested_in_progress_records_count_once(tmp_path, has_own_file):
    child = Claude(agent="a1").user("Tidy up.").edit("e")
    if has_own_file:
        child.write(tmp_path / "s1/subagents/agent-a1.jsonl")
    run = progress(Claude().call("task", "Task"), child).read(tmp_path)
    assert [(action.call, action.subagent) for action in run.actions] == [("task", None), ("e", "a1")]
    assert (len(run.changes), run.events(SubagentStarted)[0].call) == (1, "task")


def test_a_sidechain_in_the_main_file_is_a_subagent(tmp_path):
    session = Claude().call("task", "Task", prompt="Look.").user("Look.", isSidechain=True)
    run = session.add("assistant", isSidechain=True, parentUuid="u-1", message={"content": "Seen."}).read(tmp_path)
    assert {entry.event.subagent for entry in run.transcript.entries[1:]} == {"u-1"}
    assert run.events(SubagentStarted)[0].call == "task"


def test_an_unreadable_subagent_file_is_a_gap(tmp_path):
    (tmp_path / "s1/subagents").mkdir(parents=True)
    (tmp_path / "s1/subagents/agent-a1.jsonl.gz").write_bytes(b"\x1f\x8bnot gzip")
    run = Claude().bash("t").read(tmp_path)
    assert run.notes == ["gap"]
    assert "Cannot decompress" in run.problems[0]


def test_the_headless_stream_reads_like_a_transcript(tmp_path):
    stream = Claude().raw({"type": "system", "subtype": "init", "session_id": "live", "cwd": "/srv/shop"})
    for row in Claude().bash("t").rows:
        stream.raw({"type": row["type"], "message": row["message"], "session_id": "live"})
    run = stream.read(tmp_path)
    assert (run.opened.session, run.opened.cwd, run.results("t")) == ("live", "/srv/shop", [("ok", 0, PASSED)])


def test_a_result_that_is_written_before_its_call_is_paired_with_it(tmp_path):
    session = Claude().bash("tests").result("edit", "Updated.").result("lost", "?").say("Now the cart.")
    session.call("edit", "Edit", file_path="/srv/shop/cart.py", old_string="1", new_string="2").say("All tests pass.")
    run = session.read(tmp_path)
    assert run.outcomes == [("Bash", "ok", 0), ("Edit", "ok", None)]
    assert run.keys.index("action:edit") < run.keys.index("result:edit") < run.keys.index("change:edit")
    assert [key for key in run.keys if key.startswith("note:")] == ["note:gap:lost"]
    assert run.audit().evidence == "stale"
