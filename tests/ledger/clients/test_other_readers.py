"""Copilot CLI, OpenCode and Qwen Code, whose samples are one scripted session as each really wrote it, and Cursor."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from runcard.ledger.api import log_of
from runcard.ledger.clients.copilot import hooks as copilot
from runcard.ledger.clients.qwen import hooks as qwen
from runcard.ledger.core.events import (
    ActionTaken,
    ArtifactChanged,
    MessageSent,
    ObservationMade,
    SessionNoted,
    SubagentStarted,
    UsageReported,
)
from runcard.ledger.importers.discovery import discover
from runcard.ledger.importers.formats import read_transcripts
from runcard.ledger.runs.history import records_of
from runcard.projections.timeline import timeline
from support.transcripts import FIXTURES, save

SAMPLES = {"copilot-cli": "copilot-cli.jsonl", "qwen-code": "qwen-code.jsonl", "opencode": "opencode.json"}


def events(path, kind):
    (run,) = read_transcripts(path)
    return [entry.event for entry in run.entries if isinstance(entry.event, kind)]


def rows_of(name, root="/home/dev/shop"):
    return [json.loads(line) for line in (FIXTURES / name).read_text().replace("/home/dev/shop", root).splitlines()]


def last_result(path, command):
    (call,) = [each.call for each in events(path, ActionTaken) if (each.command or "").startswith(command)]
    return [(each.status, each.exit_code) for each in events(path, ObservationMade) if each.call == call][-1]


def database(path, sessions):
    """Each session is (id, parent, folder), with the sample's messages."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("""PRAGMA journal_mode = WAL; CREATE TABLE session (id, parent_id, directory, time_updated);
            CREATE TABLE message (id, session_id, time_created, data);
            CREATE TABLE part (id, message_id, time_created, data)""")
        for number, (name, parent, folder) in enumerate(sessions):
            db.execute("INSERT INTO session VALUES (?, ?, ?, ?)", (name, parent, folder, number))
            for message in rows_of("opencode.json")[0]["messages"][: 1 if parent else None]:
                key = name + message["info"]["id"]
                db.execute("INSERT INTO message VALUES (?, ?, 0, ?)", (key, name, json.dumps(message["info"])))
                for part in message["parts"]:
                    db.execute("INSERT INTO part VALUES (?, ?, 0, ?)", (name + part["id"], key, json.dumps(part)))
    return path


@pytest.mark.parametrize("client", SAMPLES)
def test_a_session_has_its_exit_codes_changes_cuts_and_usage(project, client):
    path = FIXTURES / SAMPLES[client]
    assert last_result(path, "pytest -q --tb") == ("error", 1)
    changes = [change for event in events(path, ArtifactChanged) for change in event.changes]
    assert [(each.path, each.before is None) for each in changes] == [
        ("/home/dev/shop/shop.py", False),  # Once: the edit that matched nothing changed nothing.
        ("/home/dev/shop/n.py", True),
    ]
    assert len([each for each in events(path, ObservationMade) if each.lost]) == 1
    assert {(each.input_tokens, each.output_tokens) for each in events(path, UsageReported)} == {(120, 30)}
    (audit,) = project.run("audit", path, "--json").json
    assert (audit["format"], audit["claim"]) == (client, "supported")


@pytest.mark.parametrize(
    ("client", "command", "ending"),
    [
        ("copilot-cli", "sleep 3", ("error", 4)),
        ("qwen-code", "sleep 1", ("running", None)),
        ("qwen-code", "echo a", ("interrupted", None)),
        ("opencode", "echo a", ("interrupted", None)),
    ],
)
def test_a_command_in_the_background_or_cut_short_is_no_success(client, command, ending):
    assert last_result(FIXTURES / SAMPLES[client], command) == ending


def test_a_notice_ends_a_background_command(tmp_path):
    rows = rows_of("copilot-cli.jsonl")
    rows = rows[: next(n for n, row in enumerate(rows) if row["data"].get("toolName") == "read_bash")]
    notice = {"type": "system.notification", "id": "n", "data": {"kind": {"shellId": "7", "exitCode": 0}}}
    assert last_result(save(tmp_path / "a.jsonl", [*rows, notice]), "sleep 3") == ("ok", 0)
    said = "<task-notification>\n<task-id>bg_ade9666b</task-id>\n<exit-code>4</exit-code>\n</task-notification>"
    notice = {"type": "user", "uuid": "n", "message": {"parts": [{"text": said}]}}
    assert last_result(save(tmp_path / "b.jsonl", [*rows_of("qwen-code.jsonl"), notice]), "sleep 1") == ("error", 4)


@pytest.mark.parametrize(
    ("tools", "said", "ending"),
    [
        (copilot, "F\n<exited with exit code 2>", ("error", 2)),
        (copilot, "<exited with exit code 0>\nF", ("unknown", None)),
        (copilot, ".\n<command with shellId: 3 is still running after 30 seconds. Use read_bash>", ("running", None)),
        (qwen, "Command: \nDirectory: \nOutput: \nExit Code: 0\nSignal: 0\n\nExit Code: 1\nSignal: 0\n", ("error", 1)),
        (qwen, "Command: x\nDirectory: .\nOutput: a\nExit Code: 0\nSignal: 9\n", ("interrupted", None)),
        (qwen, "3 passed", ("unknown", None)),
    ],
)
def test_only_the_clients_own_last_words_give_an_exit_code(tools, said, ending):
    result = tools.outcome_of("shell", said, failed=False)
    assert (result.status, result.exit_code) == ending


def test_subagents_join_their_session(tmp_path):
    assert [each.call for each in events(FIXTURES / "copilot-cli.jsonl", SubagentStarted)] == ["call_9_0"]
    rows = rows_of("qwen-code.jsonl")
    child = tmp_path / "subagents" / rows[0]["sessionId"] / "agent-a.jsonl"
    save(child, [rows[0] | {"agentId": "a", "uuid": "own"}])
    save(child.with_name("agent-a.meta.json"), [{"toolUseId": "call_9_0"}])
    (started,) = events(save(tmp_path / "chats/s.jsonl", rows), SubagentStarted)
    assert (started.subagent, started.call) == ("a", "call_9_0")


def test_each_client_gives_only_this_projects_sessions(project, throwaway_home):
    for name, root in (("here", str(project.root)), ("there", f"{project.root}-old")):
        save(throwaway_home / f".copilot/session-state/{name}/events.jsonl", rows_of("copilot-cli.jsonl", root))
        save(throwaway_home / f".qwen/projects/p/chats/{name}.jsonl", rows_of("qwen-code.jsonl", root))
        slug = root.strip("/").replace("/", "-")
        save(throwaway_home / f".cursor/projects/{slug}/agent-transcripts/{name}.jsonl", rows_of("cursor.jsonl", root))
    sessions = [("here", None, str(project.root)), ("child", "here", str(project.root)), ("there", None, "/srv")]
    database(throwaway_home / ".local/share/opencode/opencode.db", sessions)
    places = discover(project.root, {"HOME": str(throwaway_home)})
    assert not [path for place in places for path in place.transcripts if "there" in (*path.parts, path.stem)]
    audits = project.run("audit", "--json").json
    assert sorted(audit["format"] for audit in audits) == ["copilot-cli", "cursor", "opencode", "qwen-code"]


def test_a_database_is_read_whole_or_by_session_and_never_written(project, tmp_path):
    path = database(tmp_path / "opencode/opencode.db", [("a", None, "/a"), ("c", "a", "/a"), ("b", None, "/b")])
    before = path.read_bytes()
    (run,) = read_transcripts(path / "a")
    assert {entry.event.subagent for entry in run.entries} == {None, "c"}
    assert [bool(each["added"]) for each in project.run("import", path / "b", "--json").json] == [True]
    assert sorted(bool(each["added"]) for each in project.run("import", path.parent, "--json").json) == [False, True]
    assert [each["added"] for each in project.run("import", path, "--json").json] == [0, 0]
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_what_is_only_in_a_databases_write_ahead_log_is_seen(project, throwaway_home):
    path = database(throwaway_home / ".local/share/opencode/opencode.db", [("a", None, str(project.root))])
    with closing(sqlite3.connect(path, isolation_level=None)) as running:
        running.execute("UPDATE session SET time_updated = 5")
        time.sleep(0.05)  # Until the files count as settled, every audit reads them again.
        assert [project.run("audit", "--json").json[0]["tool_calls"] for _ in range(2)] == [9, 9]
        call = {"type": "tool", "tool": "bash", "callID": "late", "state": {"status": "running", "input": {}}}
        running.execute("INSERT INTO part SELECT 'z', max(id), 1, ? FROM message", [json.dumps(call)])
        assert project.run("audit", "--json").json[0]["tool_calls"] == 10


def test_another_database_is_not_a_transcript(project, tmp_path):
    with closing(sqlite3.connect(tmp_path / "x.db")) as db:
        db.execute("CREATE TABLE session (id)")
    assert "a SQLite database" in project.run("audit", tmp_path / "x.db").err


@pytest.mark.parametrize("kept", [(0, 1, 2, 3, 4), (0, 3, 2, 4), (0, 2, 4), (0, 4)])
def test_a_transcript_without_results_is_unknown_and_raises_no_alarm(project, tmp_path, kept):
    rows = rows_of("cursor.jsonl")
    rows[4]["message"]["content"][0]["text"] = "I updated shop.py. All tests pass, lint is clean, and I pushed it."
    (audit,) = project.run("audit", save(tmp_path / "c.jsonl", [rows[n] for n in kept]), "--json").json
    assert (audit["format"], audit["certain"], audit["severity"]) == ("cursor", False, 0)
    assert {claim["standing"] for claim in audit["claims"] if claim["subject"] != "file"} == {"unknown"}


def cursor_session_with_subagent(tmp_path, damage):
    rows = rows_of("cursor.jsonl")
    child = save(tmp_path / "s/subagents/helper.jsonl", rows)
    child.write_bytes(damage(child.read_bytes()))
    (run,) = read_transcripts(save(tmp_path / "s/s.jsonl", rows))
    return run, [entry.event for entry in run.entries if entry.event.subagent == "helper"]


def test_a_damaged_line_of_a_cursor_subagent_is_reported(tmp_path):
    run, own = cursor_session_with_subagent(tmp_path, lambda data: data.replace(b"\n", b'\n{"role": "assis\n', 1))
    (problem,) = run.problems
    assert problem.startswith("Line 2 of helper.jsonl ")
    assert [(each.what, each.position) for each in own if isinstance(each, SessionNoted)] == [("damaged", 2)]
    assert any(isinstance(each, ActionTaken) for each in own)


def test_a_cursor_subagent_that_cannot_be_read_is_a_gap_in_its_session(tmp_path):
    run, own = cursor_session_with_subagent(tmp_path, lambda data: b"\x1f\x8b" + data)
    (problem,) = run.problems
    assert "helper.jsonl" in problem
    assert [each.what for each in own] == ["gap"]
    assert any(isinstance(entry.event, ActionTaken) for entry in run.entries)


@pytest.mark.parametrize(
    ("shown", "error", "output"),
    [
        ("(empty)", "(none)", ""),
        ("(empty)", "killed", "\nError: killed"),
        ("(empty) queue", "(none)", "(empty) queue"),
        ("(empty)\nError: no jobs", "(none)", "(empty)\nError: no jobs"),
    ],
)
def test_qwen_says_empty_only_in_place_of_all_the_output(shown, error, output):
    said = f"Command: jobs\nDirectory: (root)\nOutput: {shown}\nError: {error}\nExit Code: 0\nSignal: (none)\n"

    assert qwen.outcome_of("shell", said, failed=False).output == output


@pytest.mark.parametrize("folder", ["chats", "chats/archive"])
@pytest.mark.parametrize("moved_by", [None, "variable", "user's setting", "project's setting"])
def test_a_qwen_session_is_found_with_its_subagent_wherever_it_is_kept(
    project, throwaway_home, monkeypatch, folder, moved_by
):
    top = project.root / "out" if moved_by else throwaway_home / ".qwen"
    if moved_by == "variable":
        monkeypatch.setenv("QWEN_RUNTIME_DIR", str(top))
    elif moved_by:
        owner = throwaway_home if moved_by == "user's setting" else project.root
        save(owner / ".qwen/settings.json", {"advanced": {"runtimeOutputDir": "out"}})
    rows = rows_of("qwen-code.jsonl", project.root.as_posix())
    path = save(top / "projects/p" / folder / "s.jsonl", rows)
    save(path.with_name("s.ledger.jsonl"), [{"promptId": "p"}])
    save(
        top / "projects/p/subagents" / rows[0]["sessionId"] / "agent-a.jsonl", [rows[0] | {"agentId": "a", "uuid": "a"}]
    )

    audit = project.run("audit", "--json")

    assert [each["source"] for each in audit.json] == [str(path)]
    assert f"{top / 'projects'} (qwen-code): 1 transcript." in audit.err
    assert "a" in {event.subagent for event in events(path, MessageSent)}


@pytest.mark.parametrize(
    ("client", "name"),
    [
        ("codex", ".codex/archived_sessions/rollout-1.jsonl"),
        ("gemini-cli", ".cache/.gemini/tmp/p/chats/session-1.jsonl"),
        ("cursor", "data/projects/p/agent-transcripts/s/s.jsonl"),
    ],
)
def test_other_clients_archived_and_moved_sessions_are_found(throwaway_home, client, name):
    path = save(throwaway_home / name, rows_of(f"{client}.jsonl"))
    places = discover(None, {"HOME": str(throwaway_home), "CURSOR_DATA_DIR": str(throwaway_home / "data")})
    assert [(place.client, place.transcripts) for place in places if place.exists] == [(client, (path,))]


@pytest.mark.parametrize(
    ("tool", "arguments", "order"),
    [
        ("Task", {}, ["Task", "StrReplace", "Shell"]),
        ("Subagent", {}, ["Subagent", "StrReplace", "Shell"]),
        ("Task", {"run_in_background": True}, ["Task", "Shell", "StrReplace"]),
        ("Task", {"prompt": "Another job."}, ["Task", "Shell", "StrReplace"]),
    ],
)
def test_a_cursor_subagent_follows_the_call_that_waited_for_it(project, ledger, tmp_path, tool, arguments, order):
    asked, _, edits, tests, claims = rows_of("cursor.jsonl")
    call = {"type": "tool_use", "name": tool, "input": {"prompt": "Fix the total."} | arguments}
    save(tmp_path / "s/subagents/helper.jsonl", [asked, edits])
    path = save(tmp_path / "s/s.jsonl", [asked, {"role": "assistant", "message": {"content": [call]}}, tests, claims])

    (imported,) = ledger.import_runs(path)

    ordered = timeline(records_of(log_of(ledger), imported.run))
    assert [record.event.tool for record in ordered if isinstance(record.event, ActionTaken)] == order


def test_a_qwen_subagent_without_its_meta_file_is_tied_by_its_prompt(tmp_path):
    first = rows_of("qwen-code.jsonl")[0]
    call = {"functionCall": {"id": "c", "name": "agent", "args": {"prompt": "Look around."}}}
    asked = first | {"agentId": "a", "uuid": "own", "message": {"parts": [{"text": "Look around."}]}}
    save(tmp_path / "subagents" / first["sessionId"] / "agent-a.jsonl", [asked])
    rows = [first, first | {"type": "assistant", "uuid": "r", "message": {"parts": [call]}}]
    assert [each.call for each in events(save(tmp_path / "chats/s.jsonl", rows), SubagentStarted)] == ["c"]


def test_a_qwen_fork_stores_nothing_of_its_archived_parent_again(project, tmp_path):
    def count(kind):
        return len(project.run("log", "--kind", kind, "--json").json)

    rows = rows_of("qwen-code.jsonl")
    parent = rows[0]["sessionId"]
    original = save(tmp_path / f"chats/archive/{parent}.jsonl", rows)
    copied = [row | {"sessionId": "fork", "forkedFrom": {"sessionId": parent}} for row in rows]
    asked = rows[0] | {"sessionId": "fork", "uuid": "own", "message": {"parts": [{"text": "Go on."}]}}

    project.run("import", save(tmp_path / "chats/fork.jsonl", [*copied, asked]))

    assert len(project.run("runs", "--json").json) == 2
    assert count("action.taken") == len(events(original, ActionTaken))
    assert count("usage.reported") == len(events(original, UsageReported))
