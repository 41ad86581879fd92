"""The law: a store that exists but cannot be understood is always reported, for every client."""

import json
import re
import sqlite3
from contextlib import closing
from hashlib import md5

import pytest

from runcard.ledger.clients import CLIENTS
from support.transcripts import FIXTURES, save

ID = "0b0e7c1a-1111-4222-8333-444455556666"
# Where each client keeps a session of the project whose folder, spelt with dashes, is SLUG.
FILES = {
    "claude-code": ".claude/projects/-SLUG/ID.jsonl",
    "codex": ".codex/sessions/2026/03/02/rollout-2026-03-02T09-00-00-ID.jsonl",
    "gemini-cli": ".gemini/tmp/shop/chats/session-2026-03-02T09-00-ID.jsonl",
    "copilot-cli": ".copilot/session-state/ID/events.jsonl",
    "qwen-code": ".qwen/projects/-SLUG/chats/ID.jsonl",
    "cursor": ".cursor/projects/SLUG/agent-transcripts/ID/ID.jsonl",
}
OPENCODE = ".local/share/opencode/opencode.db"
ALIEN = [{"v": 9, "who": "person", "says": "Fix the total."}, {"v": 9, "who": "robot", "says": "All tests pass."}]


class Store:
    def __init__(self, client, project, home):
        self.client, self.project, self.home = client, project, home
        self.top = home / FILES[client].partition("/")[0]
        sample = (FIXTURES / f"{client}.jsonl").read_text()
        sample = re.sub(r'"cwd": ?"[^"]*"', '"cwd": "/home/dev/shop"', sample)
        sample = sample.replace("/home/dev/shop", project.root.as_posix())
        self.rows = [json.loads(line) for line in sample.splitlines()]
        if client == "gemini-cli":
            (self.top / "tmp/shop").mkdir(parents=True)
            (self.top / "tmp/shop/.project_root").write_text(str(project.root))

    def path(self, session=ID):
        slug = re.sub("[^A-Za-z0-9]", "-", str(self.project.root)).removeprefix("-")
        path = self.home / FILES[self.client].replace("ID", session).replace("SLUG", slug)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def opening(self):
        """The sample up to the user's first prompt."""
        prompts = (n for n, row in enumerate(self.rows, 1) if re.search(r'"user(\.message)?"', json.dumps(row)))
        return self.rows[: next(prompts)]


def database(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def other_records(store):
    return save(store.path(), ALIEN)


def other_replies(store):
    return save(store.path(), store.opening() + ALIEN[1:])


def other_encoding(store):
    path = store.path().with_suffix(".pb")
    path.write_bytes(b"\x0a\x0eFix the total.\x12\x00\xff")
    return path


def a_database(store):
    script = "CREATE TABLE messages (body); INSERT INTO messages VALUES ('All tests pass.')"
    return database(store.path().with_name("store.sqlite"), script)


def assert_reported(project, path, folder):
    for _ in range(2):  # The second audit could answer from what the first remembered.
        audit = project.run("audit", "--fail-on", "tests_weakened")
        assert (audit.code, str(path) in audit.err, ": 0 transcripts" in audit.err) == (3, True, False), audit.err
    assert str(path) in project.run("audit", "--all-projects").err
    assert str(path) in project.run("import", folder).err


@pytest.fixture(params=FILES)
def store(request, project, throwaway_home):
    return Store(request.param, project, throwaway_home)


def test_every_client_is_tried():
    assert {*FILES, "opencode"} == set(CLIENTS)


@pytest.mark.parametrize("has_an_older_session", [False, True])
@pytest.mark.parametrize("change", [other_records, other_replies, other_encoding, a_database])
def test_a_session_in_an_unknown_shape_is_reported(store, project, change, has_an_older_session):
    if has_an_older_session:
        save(store.path(ID.replace("0b", "aa")), store.rows)
    assert_reported(project, change(store), store.top)
    assert len(project.run("audit", "--json").json) == has_an_older_session


def test_a_database_in_place_of_the_usual_folder_is_reported(store, project):
    path = database(store.top / "state.db", "CREATE TABLE threads (body); INSERT INTO threads VALUES ('Hello.')")
    assert_reported(project, path, store.top)


def test_what_clients_keep_beside_their_sessions_raises_no_alarm(store, project):
    usual = save(store.path(), store.rows)
    save(store.path(ID.replace("0b", "aa")), [*store.opening(), {"type": "new-mode", "cwd": "/srv/my shop"}])
    store.path(ID.replace("0b", "bb")).touch()
    save(usual.with_name(f"{usual.name}.bak"), store.rows)
    usual.with_name(".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    database(usual.with_name("session.db"), "CREATE TABLE todos (title); INSERT INTO todos VALUES ('Fix it.')")
    database(store.top / "index.db", "CREATE TABLE threads (title); INSERT INTO threads VALUES ('Fix it.')")

    audit = project.run("audit", "--fail-on", "tests_weakened")

    assert audit.code == 0, audit.err
    assert [line.split()[0] for line in audit.err.splitlines()] == ["Looked", "Read"]


def test_a_session_that_names_no_project_is_counted_and_not_imported(project, throwaway_home):
    store = Store("qwen-code", project, throwaway_home)
    save(store.path(), [{key: row[key] for key in row if key != "cwd"} for row in store.rows])
    audit = project.run("audit", "--json")
    assert (audit.json, "(qwen-code): 1 session of no known project" in audit.err) == ([], True)
    assert len(project.run("audit", "--all-projects", "--json").json) == 1


def test_a_cursor_session_that_is_only_in_a_database_is_reported(project, throwaway_home):
    store = Store("cursor", project, throwaway_home)
    save(store.path(), store.rows)
    chats = store.top / "chats" / md5(str(project.root).encode()).hexdigest()
    script = "CREATE TABLE blobs (data); INSERT INTO blobs VALUES (x'0a')"
    with_transcript = database(chats / ID / "store.db", script)
    assert_reported(project, database(chats / "other/store.db", script), store.top)
    assert str(with_transcript) not in project.run("audit").err


OLD_TABLES = """CREATE TABLE session_v2 (id, parent_id, directory, time_updated);
    CREATE TABLE session_message (id, session_id, type, seq, data);"""
OWN_SESSION = "INSERT INTO session_v2 VALUES ('ses_1', NULL, 'ROOT', 1);"
REPLY = "INSERT INTO session_message VALUES ('msg_1', 'ses_1', '{}', 1, '{}');"


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE chat (body); INSERT INTO chat VALUES ('Hello.')",
        OLD_TABLES + "CREATE TABLE session_v3 (name); INSERT INTO session_v3 VALUES ('a')",
        OLD_TABLES + "CREATE TABLE thread (id); INSERT INTO thread VALUES ('ses_2')",
        OLD_TABLES + OWN_SESSION + "CREATE TABLE turn (session_id, data); INSERT INTO turn VALUES ('ses_1', '{}')",
        OLD_TABLES + OWN_SESSION + "ALTER TABLE session_v2 RENAME directory TO folder",
        OLD_TABLES + OWN_SESSION + REPLY.format("robot", '{"says": "All tests pass."}'),
        OLD_TABLES + OWN_SESSION + REPLY.format("assistant", '{"blocks": ["All tests pass."]}'),
    ],
    ids=["all-new", "next-version", "new-sessions", "new-messages", "new-column", "new-type", "new-content"],
)
def test_opencodes_database_in_an_unknown_shape_is_reported(project, throwaway_home, script):
    path = database(throwaway_home / OPENCODE, script.replace("ROOT", str(project.root)))
    assert_reported(project, path, path.parent)


def test_the_files_of_an_early_opencode_are_reported(project, throwaway_home):
    top = (throwaway_home / OPENCODE).parent
    path = save(top / "storage/session/p/ses_1.json", {"id": "ses_1", "directory": str(project.root)})
    assert_reported(project, path, top)
