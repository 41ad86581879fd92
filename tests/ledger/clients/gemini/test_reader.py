import hashlib
import json

import pytest

from runcard.ledger.core.events import UNSEEN, SubagentStarted, UsageReported
from runcard.ledger.importers.formats import find_sources
from support.transcripts import Gemini, Read

OLD = "Command: x\nDirectory: (root)\nOutput: {}\nError: (none)\nExit Code: {}\nSignal: {}\nProcess Group PGID: 9"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (OLD.format("not found", 127, 0), ("error", 127, "not found")),
        (OLD.format("3 passed", 0, "(none)"), ("ok", 0, "3 passed")),
        (OLD.format("..", "(none)", 15), ("interrupted", None, "..")),
        ("<untrusted_context>\nOutput: ok\nProcess Group PGID: 9\n</untrusted_context>", ("ok", 0, "ok")),
        ("Output: (empty)\nExit Code: 3\nProcess Group PGID: 9", ("error", 3, "")),
        ("Output: Exit Code: 1\nok\nProcess Group PGID: 9", ("ok", 0, "Exit Code: 1\nok")),
        ("Command was automatically cancelled because it took too long.\n..", ("interrupted", None, "..")),
        ("A model's summary of the output.", ("unknown", None, "A model's summary of the output.")),
    ],
)
def test_the_exit_code_comes_from_the_text_not_the_status(tmp_path, output, expected):
    assert Gemini().shell("c", output).read(tmp_path).results("c") == [expected]


@pytest.mark.parametrize(
    ("status", "error", "expected"),
    [
        ("error", "Tool execution blocked: no", "denied"),
        ("error", 'Tool "run_shell_command" not found.', "denied"),
        ("cancelled", "[Operation Cancelled] Reason: User denied execution.", "denied"),
        ("cancelled", "[Operation Cancelled] Reason: User cancelled the operation.", "interrupted"),
        ("error", "Output: boom\nExit Code: 2", "error"),
    ],
)
def test_refusals_are_told_from_failures(tmp_path, status, error, expected):
    run = Gemini().tool("c", "run_shell_command", {"command": "x"}, {"error": error}, status).read(tmp_path)
    assert run.results("c")[0][0] == expected


@pytest.mark.parametrize(("display", "lost"), [("", "middle"), ("a, b, c and so on to z", None)])
def test_a_cut_output_gives_way_to_the_copy_on_screen(tmp_path, display, lost):
    cut = "Output too large. See: /x\nOutput: a ... z\nExit Code: 1"
    [seen] = Gemini().shell("c", cut, resultDisplay=display).read(tmp_path).observations("c")
    assert (seen.output, seen.lost, seen.exit_code) == (display or "a ... z", lost, 1)


def test_a_background_log_goes_to_its_command_which_has_no_known_end(tmp_path):
    session = Gemini().shell("c", "Command moved to background (PID: 43). Output hidden.")
    run = session.tool("p", "read_background_output", {"pid": 43}, {"output": "Full Log Output:\nF"}).read(tmp_path)
    assert run.results("c") == [("running", None, None), ("running", None, "F")]
    assert run.results("p") == [("ok", None, None)]


def test_writes_tell_creation_from_overwriting_and_failures_change_nothing(tmp_path):
    session = Gemini().tool("a", "write_file", {"file_path": "a"}, {"output": "Successfully created and wrote"})
    session.tool("b", "write_file", {"file_path": "b"}, {"output": "Successfully overwrote file"})
    run = session.tool("c", "replace", {"file_path": "c"}, {"error": "0 occurrences"}, "error").read(tmp_path)
    assert run.changes == [("a", None, UNSEEN), ("b", UNSEEN, UNSEEN)]


def test_a_rewritten_message_counts_once_and_its_last_text_comes_last(tmp_path):
    session = Gemini().message("gemini", "Tests", tokens={"input": 9, "output": 1, "thoughts": 2})
    session.raw(session.rows[-1]).raw({**session.rows[-1], "content": "Tests fail."})
    run = session.read(tmp_path)
    assert run.messages == [("agent", "Tests"), ("agent", "Tests fail.")]
    assert [(usage.input_tokens, usage.output_tokens) for usage in run.events(UsageReported)] == [(9, 3)]


@pytest.mark.parametrize(
    ("control", "note"), [({"$rewindTo": "g1-m1"}, "rewound"), ({"$patch": {"removeIds": ["g1-m1"]}}, "compacted")]
)
def test_a_rewind_or_removal_is_noted_and_what_happened_is_kept(tmp_path, control, note):
    run = Gemini().edit("e").raw(control).message("user", "Again.").read(tmp_path)
    assert (run.notes, len(run.changes)) == ([note], 1)
    assert run.keys[-2].startswith(f"note:{note}")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_document_a_checkpoint_and_lines_give_the_same_entries(tmp_path, indent):
    session = Gemini().message("user", [{"text": "Go."}]).edit("e")
    header, messages = session.rows[0], [session.rows[1], session.rows[3]]
    (tmp_path / "document.jsonl").write_text(json.dumps({**header, "messages": messages}, indent=indent))
    expected = session.read(tmp_path).transcript.entries
    assert Read(tmp_path / "document.jsonl").transcript.entries == expected
    assert Gemini().raw({"$set": {"messages": messages}}).read(tmp_path).transcript.entries == expected


def test_the_project_is_found_from_the_context_the_hash_or_an_edit(tmp_path):
    context = "<session_context>\n- **Workspace Directories:**\n  - /srv/shop\n</session_context>"
    hashed = Gemini(projectHash=hashlib.sha256(b"/srv/shop").hexdigest())
    shown = {"resultDisplay": {"filePath": "/srv/shop/src/a.py"}}
    for session in (
        Gemini().message("user", context).edit("e"),
        hashed.tool("r", "read_file", {"absolute_path": "/srv/shop/src/a.py"}, {"output": ""}),
        Gemini().tool("w", "write_file", {"file_path": "src/a.py"}, {"output": ""}, **shown),
    ):
        run = session.read(tmp_path)
        assert (run.opened.cwd, run.messages) == ("/srv/shop", [])


def test_a_subagent_is_read_with_its_parent_or_alone(tmp_path):
    child = Gemini("g2", now=1, kind="subagent").edit("e").write(tmp_path / "chats/g1/g2.jsonl")
    run = Gemini().tool("d", "invoke_agent", {}, {"output": "Done."}, agentId="g2").read(tmp_path / "chats")
    assert [(started.subagent, started.call) for started in run.events(SubagentStarted)] == [("g2", "d")]
    alone = Read(child)
    assert (alone.opened.session, alone.actions) == ("g1", run.actions[1:])
    assert find_sources(tmp_path) == [tmp_path / "chats/s1.jsonl"]


def test_a_session_id_cannot_lead_to_another_folder(tmp_path):
    Gemini("g2").edit("e").write(tmp_path / "private/g2.jsonl")
    assert Gemini("../private").message("user", "Go.").read(tmp_path / "chats").changes == []


def masked(preview):
    return f"<tool_output_masked>\n{preview}\n\nOutput too large. Full output available at: /x\n</tool_output_masked>"


FAILURE = "Output: F\nExit Code: 1\nProcess Group PGID: 9"


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (masked(FAILURE), ("error", 1, "F", "middle")),
        (masked(f"Output too large. See: /y\n{FAILURE}"), ("error", 1, "F", "middle")),
        (masked(f"<untrusted_context>\n{FAILURE}\n</untrusted_context>"), ("error", 1, "F", "middle")),
        (masked("Output: .\nProcess Group PGID: 9"), ("ok", 0, ".", "middle")),
        (masked("Output: ."), ("unknown", None, ".", "middle")),
        (f"{FAILURE}\n\n<hook_context>Mind the style.</hook_context>", ("error", 1, "F", None)),
        ("Output: F\nProcess Group PGID: 9\nExit Code: 1", ("error", 1, "F\nProcess Group PGID: 9", None)),
        (f"{FAILURE}\n", ("error", 1, "F", None)),
        ("Output: F\nExit Code: 1\n\nA note.", ("unknown", None, "F\nExit Code: 1\n\nA note.", None)),
    ],
)
def test_text_around_a_result_does_not_turn_a_failure_into_a_success(tmp_path, result, expected):
    [seen] = Gemini().shell("c", result).read(tmp_path).observations("c")
    assert (seen.status, seen.exit_code, seen.output, seen.lost) == expected


def test_the_stop_guards_words_are_not_the_users(tmp_path):
    run = Gemini().message("user", "Fix it.").message("user", "runcard: Undo that.").read(tmp_path)
    assert [speaker for speaker, _ in run.messages] == ["user", "system"]
