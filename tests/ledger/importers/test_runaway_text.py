"""Text that a careless reader takes minutes or hours over."""

import json

import pytest

from runcard.ledger.clients.codex.javascript import ToolCall, read_script
from runcard.ledger.clients.codex.tools import use_of
from runcard.ledger.importers.formats import read_transcripts
from support.transcripts import FIXTURES, PATCH, Codex, Gemini

MANY = 300_000
UNFOLLOWED = ToolCall("", None)
DOUBLING = "const a = [1];" + "const a = [a, a];" * 50


def entries_of(tmp_path, data):
    (tmp_path / "sample").write_bytes(data)
    return [entry.event for run in read_transcripts(tmp_path / "sample") for entry in run.entries]


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(DOUBLING + "tools.run(a)", id="a list that doubles"),
        pytest.param("/* " * MANY + "tools.run(1)", id="unclosed comments"),
        pytest.param('"\\' * MANY + "\ntools.run(1)", id="unclosed strings"),
        pytest.param("`" + "${a" * MANY + "} ${tools.run(1)}`", id="unclosed placeholders"),
        pytest.param(") => " * 90_000 + "tools.run(1)", id="unopened parameters"),
    ],
)
def test_a_script_that_costs_too_much_is_one_call_that_cannot_be_followed(script):
    assert read_script(script).calls == [UNFOLLOWED]


def test_blanks_after_cd_are_not_part_of_a_patch_s_folder():
    def request(command):
        return use_of("shell", {"command": command}, "/p")

    assert request(f"cd lib{' ' * MANY}&& apply_patch <<E\n{PATCH}\nE").edits[0].path.startswith("/p/lib/")
    assert request(f"cd {' ' * MANY}; echo '{PATCH}'").effect == "shell"


def test_a_script_s_header_that_never_ends_is_only_output(tmp_path):
    session = Codex().custom("s", "exec", "text(await tools.exec_command({cmd: 'ls'}))")
    output = {"type": "custom_tool_call_output", "call_id": "s", "output": "Script " + "a" * MANY}
    session.raw({"type": "response_item", "payload": output})
    assert entries_of(tmp_path, b"".join(session.lines()))[0].command == "ls"


def test_an_empty_list_of_workspaces_is_passed_over(tmp_path):
    context = {"id": "c", "type": "user", "content": "<session_context>Workspace Directories:" + "\n" * MANY}
    assert entries_of(tmp_path, b"".join(Gemini().raw(context).shell("b", "a").lines()))


def test_blocks_that_never_close_stay_in_the_reply(tmp_path):
    run = json.loads((FIXTURES / "harnesses" / "mini-swe-agent-1.traj.json").read_bytes())
    unclosed = " ```bash\nx" * 60_000
    next(message for message in run["messages"] if message["role"] == "assistant")["content"] += unclosed
    events = entries_of(tmp_path, json.dumps(run).encode())
    assert any((getattr(event, "text", None) or "").endswith(unclosed.strip()) for event in events)
