"""OpenCode 2's sessions, and the database that it shares with version 1."""

import json
import sqlite3
from contextlib import closing

import pytest

from runcard.ledger.clients.opencode.hooks import HOOKS
from runcard.ledger.core.events import ActionTaken, ArtifactChanged, MessageSent, ObservationMade, SubagentStarted
from runcard.ledger.importers.formats import read_transcripts
from support.transcripts import FIXTURES, save

EXPORT = FIXTURES / "opencode-2.json"
MESSAGES = json.loads(EXPORT.read_text())["messages"]
TABLES = """
CREATE TABLE IF NOT EXISTS session_v2 (id, parent_id, fork_session_id, directory, time_updated);
CREATE TABLE IF NOT EXISTS session_message (id, session_id, type, seq, data);
CREATE TABLE IF NOT EXISTS session_part (message_id, ordinal, data);
CREATE TABLE IF NOT EXISTS session (id, parent_id, directory, time_updated);
CREATE TABLE IF NOT EXISTS message (id, session_id, time_created, data);
CREATE TABLE IF NOT EXISTS part (id, message_id, time_created, data);
"""
LATER = {"created": 1772443000000, "completed": 1772443001000}


def insert(path, table, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    row = [json.dumps(value) if isinstance(value, dict) else value for value in values]
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("PRAGMA synchronous = OFF;" + TABLES)
        database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def add_session(path, name, messages, *, folder="/home/dev/shop", parent=None, fork_of=None):
    insert(path, "session_v2", name, parent, fork_of, str(folder), 1)
    for seq, message in enumerate(messages):
        data = {key: value for key, value in message.items() if key not in ("id", "type")}
        insert(path, "session_message", message["id"], name, message["type"], seq, data)


def reply(name, words):
    return {"id": name, "type": "assistant", "time": LATER, "content": [{"type": "text", "text": words}]}


def events(path, kind):
    (run,) = read_transcripts(path)
    return [entry.event for entry in run.entries if isinstance(entry.event, kind)]


def logged(project, kind):
    return project.run("log", "--kind", kind, "--json").json


@pytest.fixture
def database(throwaway_home):
    return throwaway_home / ".local/share/opencode/opencode.db"


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("pytest -q --tb=no", ("error", 1, None, "1 failed in 0.02s\n")),
        ("touch made", ("denied", None, None, "runcard: this call is denied: gate 1 denies it.")),
        ("echo a; sleep 5", ("interrupted", None, None, "a\n")),
        ("sleep 1; echo late; exit 4", ("error", 4, None, "late\n\nExited with code 4")),
    ],
)
def test_a_command_ends_as_the_client_says(command, ending):
    (call,) = [action.call for action in events(EXPORT, ActionTaken) if action.command == command]
    last = [seen for seen in events(EXPORT, ObservationMade) if seen.call == call][-1]
    assert (last.status, last.exit_code, last.lost, last.output) == ending


def test_an_export_has_its_changes_its_cut_and_its_claim(project):
    changes = [change for event in events(EXPORT, ArtifactChanged) for change in event.changes]
    assert [(change.path, change.before is None) for change in changes] == [("shop.py", False), ("n.py", True)]
    assert [seen.lost for seen in events(EXPORT, ObservationMade) if seen.lost] == ["start"]
    (audit,) = project.run("audit", EXPORT, "--json").json
    assert (audit["format"], audit["claim"]) == ("opencode", "supported")


def test_the_database_gives_this_projects_sessions_with_their_subagents(project, database):
    add_session(database, "ses_two", MESSAGES, folder=project.root)
    add_session(database, "ses_child", [reply("msg_c", "Nothing else.")], folder=project.root, parent="ses_two")
    add_session(database, "ses_other", [reply("msg_o", "Hello there.")], folder="/srv/blog")

    (audit,) = project.run("audit", "--json").json
    (started,) = events(database / "ses_two", SubagentStarted)
    assert (audit["claim"], started.subagent, started.name) == ("supported", "ses_child", "general")
    assert [run["added"] for run in project.run("import", EXPORT, "--json").json] == [1]  # Its title.


def test_a_subagents_export_joins_its_sessions_run(project, tmp_path):
    child = {"info": {"id": "ses_child", "parentID": "ses_two"}, "messages": [reply("msg_c", "Nothing else.")]}
    imported = project.run("import", EXPORT, save(tmp_path / "child.json", child), "--json").json
    assert imported[0]["run"] == imported[1]["run"]
    assert logged(project, "message.sent")[-1]["subagent"] == "ses_child"


def test_the_calls_of_a_reply_that_has_not_ended_are_read(database):
    unfinished = {"id": "msg_u", "type": "assistant", "time": {"created": 1}, "content": []}
    add_session(database, "ses_two", [MESSAGES[0], unfinished])
    for ordinal, part in enumerate([MESSAGES[1]["content"][1], {"type": "text", "text": "All te"}]):
        insert(database, "session_part", "msg_u", ordinal, part)

    assert [seen.exit_code for seen in events(database / "ses_two", ObservationMade)] == [1]
    assert [said.text for said in events(database / "ses_two", MessageSent)] == ["Fix the total."]


def test_an_upgrade_doubles_nothing_and_loses_nothing(project, database):
    def add_old(session, name, words):
        insert(database, "session", session, None, str(project.root), 1)
        insert(database, "message", name, session, 1, {"role": "assistant", "time": {"created": 1, "completed": 2}})
        insert(database, "part", f"prt_{name}", name, 1, {"type": "text", "text": words})

    add_old("ses_one", "msg_a", "Before it.")
    project.run("import", database)
    add_session(database, "ses_one", [reply("msg_a", "Before it."), reply("msg_b", "After it.")], folder=project.root)
    add_old("ses_back", "msg_c", "In version 1 again.")

    assert len(project.run("audit", "--json").json) == 2
    said = sorted(message["text"] for message in logged(project, "message.sent"))
    assert said == ["After it.", "Before it.", "In version 1 again."]


def test_a_fork_stores_nothing_of_its_parent_again(project, database):
    copied = [message | {"id": f"{message['id']}_copy"} for message in MESSAGES]
    asked = {"id": "msg_f", "type": "user", "time": LATER, "text": "Go on."}
    add_session(database, "ses_two", MESSAGES)
    add_session(database, "ses_fork", [*copied, asked, reply("msg_g", "I went on.")], fork_of="ses_two")

    project.run("import", database / "ses_fork")

    assert len(project.run("runs", "--json").json) == 2
    assert (len(logged(project, "action.taken")), len(logged(project, "usage.reported"))) == (10, 11)
    assert [said["text"] for said in logged(project, "message.sent")][-3:] == [
        "All tests pass.",
        "Go on.",
        "I went on.",
    ]


@pytest.mark.parametrize(("name", "is_named"), [("opencode-beta.db", False), ("mine.sqlite", True), ("/x.db", True)])
def test_the_hook_and_the_audit_find_the_database_that_holds_a_session(project, database, monkeypatch, name, is_named):
    other = project.root.parent / name[1:] if name.startswith("/") else database.with_name(name)
    if is_named:
        monkeypatch.setenv("OPENCODE_DB", str(other) if name.startswith("/") else name)
    add_session(database, "ses_other", [reply("msg_o", "Hello there.")], folder="/srv/blog")
    add_session(other, "ses_two", MESSAGES, folder=project.root)

    for event in HOOKS.events:  # A budget of tokens reads the session before each call.
        payload = HOOKS.payload("opencode", {"session_id": "ses_two", "hook_event_name": event, "tool_name": "bash"})
        assert payload.transcript == str(other / "ses_two")
    assert [audit["claim"] for audit in project.run("audit", "--json").json] == ["supported"]


def test_doctor_reports_a_plugin_that_version_2_rejects(project):
    def detail():
        findings = project.run("doctor", "--json").json["findings"]
        return next(finding["detail"] for finding in findings if finding["subject"] == "opencode")

    project.run("hooks", "install", "opencode")
    plugin = project.root / ".opencode/plugins/runcard.js"
    plugin.write_text(plugin.read_text().replace("export default", "export const Runcard ="))
    assert "OpenCode 2 rejects" in detail()
    project.run("hooks", "install", "opencode")
    assert "OpenCode 2 rejects" not in detail()
