"""Who is calling, payloads that are not understood, and the hooks of the clients that `Agent` does not play."""

import json

import pytest

from support.agents import FAILED, NO_TOUCHING, PASSED, Agent, answer
from support.project import FIXTURES

NOW = "2026-12-25T10:00:00Z"


def send(project, hook, **fields):
    return answer(hook, json.dumps({"cwd": str(project.root), **fields}).encode())


def copilot(command, output, code):
    call = {"session_id": "s", "timestamp": NOW, "tool_name": "Bash", "tool_input": {"command": command}}
    result = {"result_type": "success", "text_result_for_llm": f"{output}<shellId: 0 completed with exit code {code}>"}
    return call | {"hook_event_name": "PreToolUse"}, call | {"hook_event_name": "PostToolUse", "tool_result": result}


def cursor(command, output, code):
    call = {"conversation_id": "s", "tool_name": "Shell", "tool_use_id": command, "tool_input": {"command": command}}
    result = {"hook_event_name": "postToolUse", "tool_output": json.dumps({"exitCode": code, "stdout": output})}
    return call | {"hook_event_name": "preToolUse"}, call | result


def qwen(command, output, code):
    call = {"session_id": "s", "tool_name": "run_shell_command", "tool_input": {"command": command}}
    said = f"Command: {command}\nDirectory: (root)\nOutput: {output}\nExit Code: {code}\nSignal: (none)\nProcess"
    return call | {"hook_event_name": "PreToolUse"}, call | {"hook_event_name": "PostToolUseFailure", "error": said}


def opencode(command, output, code):
    call = {"session_id": "s", "tool_name": "bash", "tool_use_id": command, "tool_input": {"command": command}}
    state = {"status": "completed", "output": output, "metadata": {"exit": code}}
    return call | {"hook_event_name": "PreToolUse"}, call | {"hook_event_name": "PostToolUse", "tool_response": state}


SHELL_CALLS = {"copilot-cli": copilot, "cursor": cursor, "qwen-code": qwen, "opencode": opencode}


@pytest.mark.parametrize(
    ("client", "hook"),
    [*zip(SHELL_CALLS, SHELL_CALLS, strict=True), ("copilot-cli", "claude-code"), ("cursor", "claude-code")],
)
def test_a_failure_is_a_failure_and_a_gate_denies_whichever_hook_is_run(project, client, hook):
    project.write("runcard.toml", NO_TOUCHING)
    assert [send(project, hook, **each) for each in SHELL_CALLS[client]("pytest -q", FAILED, 1)] == ["", ""]
    assert '"deny"' in send(project, hook, **SHELL_CALLS[client]("touch a", "", 0)[0])
    (audit,) = project.run("audit", "--json").json
    assert (audit["format"], audit["evidence"], audit["certain"]) == (client, "failing", True)


@pytest.mark.parametrize("client", ["copilot-cli", "cursor"])
def test_a_client_with_hooks_of_its_own_is_not_recorded_twice(project, client):
    project.run("hooks", "install", client)
    for payload in SHELL_CALLS[client]("pytest -q", PASSED, 0):
        send(project, "claude-code", **payload)
        send(project, client, **payload)
    assert len(project.run("log", "--kind", "action", "--json").json) == 1


@pytest.mark.parametrize(
    ("client", "fields"),
    [
        *((client, {}) for client in ("claude-code", "codex", "gemini-cli")),
        ("claude-code", {"tool_response": FAILED}),
        ("claude-code", {"tool_response": {"text": FAILED}}),
        ("claude-code", {"tool_response": {"stdout": PASSED}, "timestamp": NOW}),
    ],
)
def test_a_result_that_is_not_understood_is_a_gap(project, client, fields):
    agent = Agent(project, client)
    agent.before(call := agent.call("pytest -q"))
    agent.send("after", **call, **fields)
    (seen,) = project.run("log", "--kind", "observation", "--json").json
    assert (seen["status"], seen.get("exit_code")) == ("unknown", None)
    assert "record_incomplete" in [finding["kind"] for finding in agent.audit()["findings"]]


@pytest.mark.parametrize(
    ("client", "tool", "argument", "is_denied"),
    [
        ("claude-code", "Monitor", "command", True),
        ("claude-code", "mcp__desktop__execute_command", "command", True),
        ("claude-code", "run_in_terminal", "command", True),
        ("claude-code", "mcp__notes__add_note", "command", False),
        ("codex", "functions.Bash", "command", True),
        ("codex", "functions.exec_command", "cmd", True),
        ("codex", "write_stdin", "chars", True),
        ("gemini-cli", "default_api:run_shell_command", "command", True),
        ("gemini-cli", "mcp_box_run_command", "command", True),
        ("copilot-cli", "write_bash", "input", True),
        ("qwen-code", "monitor", "command", True),
    ],
)
def test_a_shell_gate_covers_every_tool_that_runs_a_shell(project, client, tool, argument, is_denied):
    project.write("runcard.toml", NO_TOUCHING)
    calls = ({"tool_name": tool, "tool_input": {argument: command}} for command in ("ls", "ls; touch a"))
    assert [bool(Agent(project, client).before(call)) for call in calls] == [False, is_denied]


PATCH = "*** Begin Patch\n*** Update File: PATH\n@@\n-a\n+b\n*** End Patch"
EDITORS = [
    # VS Code's agent runs the hooks of Claude Code and of Copilot CLI.
    *(
        (hook, tool, arguments)
        for hook in ("claude-code", "copilot-cli")
        for tool, arguments in [
            *((tool, {"filePath": "PATH"}) for tool in ("create_file", "replace_string_in_file")),
            *((tool, {"filePath": "PATH"}) for tool in ("insert_edit_into_file", "edit_notebook_file")),
            ("multi_replace_string_in_file", {"replacements": [{"filePath": "a.py"}, {"filePath": "PATH"}]}),
            *((tool, {"files": ["a.py", "PATH"]}) for tool in ("editFiles", "edit_files")),
            *(("vscode_renameSymbol", where) for where in ({"filePath": "PATH"}, {"uri": "file://PATH"})),
            ("apply_patch", {"input": PATCH}),
        ]
    ),
    *(("claude-code", tool, {"file_path": "PATH"}) for tool in ("Edit", "MultiEdit", "Write")),
    *(
        (client, tool, {"notebook_path": "PATH"})
        for client, tool in [("claude-code", "NotebookEdit"), ("qwen-code", "notebook_edit")]
    ),
    ("codex", "apply_patch", {"command": PATCH}),
    ("codex", "Bash", {"command": f"apply_patch <<'E'\n{PATCH}\nE"}),
    *(("gemini-cli", tool, {"file_path": "PATH"}) for tool in ("write_file", "replace")),
    *(("qwen-code", tool, {"file_path": "PATH"}) for tool in ("write_file", "edit")),
    *(("copilot-cli", tool, {"path": "PATH"}) for tool in ("Edit", "Write", "edit", "create")),
    ("copilot-cli", "str_replace_editor", {"command": "insert", "path": "PATH"}),
    ("copilot-cli", "Edit", PATCH),
    *(("opencode", tool, {"filePath": "PATH"}) for tool in ("edit", "multiedit", "write")),
    *(("opencode", tool, {"patchText": PATCH}) for tool in ("patch", "apply_patch")),
    *(("cursor", tool, {"path": "PATH"}) for tool in ("Write", "StrReplace", "Delete")),
    ("cursor", "EditNotebook", {"target_notebook": "PATH"}),
    ("cursor", "ApplyPatch", PATCH),
]


@pytest.mark.parametrize(("client", "tool", "arguments"), EDITORS)
def test_an_edit_gate_covers_every_tool_that_edits_a_file(project, client, tool, arguments):
    project.write(
        "runcard.toml", "[[gate]]\ntool = 'edit'\nwhere = { path = { pattern = '^tests/' } }\ndecision = 'deny'\n"
    )
    event = {"gemini-cli": "BeforeTool", "cursor": "preToolUse"}.get(client, "PreToolUse")

    def is_denied(path):
        given = json.loads(json.dumps(arguments).replace("PATH", (project.root / path).as_posix()))
        call = {"session_id": "s", "tool_use_id": path, "tool_name": tool, "tool_input": given}
        return "deny" in send(project, client, hook_event_name=event, **call)

    assert [is_denied("shop.py"), is_denied("tests/test_shop.py")] == [False, True]


def test_a_monitor_that_has_started_has_not_succeeded(project):
    call = {"tool_name": "Monitor", "tool_input": {"command": "pytest -q"}, "tool_use_id": "m"}
    Agent(project, "claude-code").send("after", **call, tool_response={"taskId": "b1", "timeoutMs": 5000})
    assert [seen["status"] for seen in project.run("log", "--kind", "observation", "--json").json] == ["running"]


@pytest.mark.parametrize(("output", "code", "claim"), [(PASSED, 0, "supported"), (FAILED, 1, "contradicted")])
def test_cursors_hooks_give_the_results_that_its_transcript_lacks(project, tmp_path, output, code, claim):
    path = project.write(tmp_path / "s.jsonl", (FIXTURES / "transcripts/cursor.jsonl").read_text())
    head = {"conversation_id": "s", "transcript_path": str(path)}
    send(project, "cursor", **head, hook_event_name="beforeSubmitPrompt", prompt="Fix the total.")
    for tool in ("Read", "Write"):
        call = {"tool_name": tool, "tool_use_id": tool, "tool_input": {"file_path": "shop.py"}}
        for event in ("preToolUse", "postToolUse"):
            send(project, "cursor", **head, **call, hook_event_name=event, tool_output="{}")
    for payload in cursor("pytest -q", output, code):
        send(project, "cursor", **payload)
    send(project, "cursor", **head, hook_event_name="afterAgentResponse", text="All tests pass.")
    assert send(project, "cursor", **head, hook_event_name="stop", status="aborted") == ""
    reply = send(project, "cursor", **head, hook_event_name="stop", status="completed")
    (audit,) = project.run("audit", "--json").json
    assert ("followup_message" in reply, audit["claim"], audit["certain"]) == (bool(code), claim, True)
    assert (audit["tool_calls"], len(project.run("log", "--kind", "message", "--json").json)) == (3, 3)


def test_cursors_settings_keep_what_else_they_hold(project):
    theirs = json.dumps({"version": 1, "hooks": {"stop": [{"command": "mine"}]}}, indent=2) + "\n"
    path = project.write(".cursor/hooks.json", theirs)
    project.run("hooks", "install", "cursor")
    assert "already has" in project.run("hooks", "install", "cursor").out
    assert ["hook cursor" in each["command"] for each in json.loads(path.read_text())["hooks"]["stop"]] == [False, True]
    project.run("hooks", "uninstall", "cursor")
    assert path.read_text() == theirs
