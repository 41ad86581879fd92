import hashlib
import os
from pathlib import Path

import pytest

from runcard.ledger.importers.discovery import discover
from support.transcripts import Claude, Codex, Gemini

SHOP = Path("/srv/shop")


@pytest.fixture
def home(tmp_path):
    for name, cwd in (("root", "/srv/shop"), ("sub", "/srv/shop/api"), ("other", "/srv/shop-api")):
        Claude(name, cwd=cwd).user("Go.").write(tmp_path / f".claude/projects/{cwd.replace('/', '-')}/{name}.jsonl")
        Codex(name, cwd=cwd).write(tmp_path / f".codex/sessions/2026/03/02/rollout-{name}.jsonl")
        Gemini(name).write(tmp_path / f".gemini/tmp/{name}/chats/session-{name}.jsonl")
        (tmp_path / f".gemini/tmp/{name}/.project_root").write_text(cwd)
    Claude("root", agent="a").user("Go.").write(tmp_path / ".claude/projects/-srv-shop/root/subagents/agent-a.jsonl")
    Codex("child", parent_thread_id="root").write(tmp_path / ".codex/sessions/2026/03/02/rollout-child.jsonl")
    Gemini("child", kind="subagent").write(tmp_path / ".gemini/tmp/root/chats/root/child.jsonl")
    return tmp_path


def names(places):
    return [sorted(path.stem.split("-")[-1] for path in place.transcripts) for place in places if place.exists]


def test_a_project_has_its_subfolders_sessions_but_not_its_neighbours_or_side_files(home):
    places = discover(SHOP, {"HOME": str(home)})
    assert [place.client for place in places if place.exists] == ["claude-code", "codex", "gemini-cli"]
    assert names(places) == [["root", "sub"]] * 3


def test_no_project_means_all_of_them(home):
    assert names(discover(None, {"HOME": str(home)})) == [["other", "root", "sub"]] * 3


def test_each_clients_variable_moves_its_folder(home):
    environ = {"HOME": str(home / "empty")}
    assert {(place.exists, place.transcripts) for place in discover(SHOP, environ)} == {(False, ())}
    environ |= {"CLAUDE_CONFIG_DIR": f"{home}/.claude", "CODEX_HOME": f"{home}/.codex", "GEMINI_CLI_HOME": str(home)}
    assert names(discover(SHOP, environ)) == [["root", "sub"]] * 3


def test_without_a_home_nothing_is_searched():
    assert discover(SHOP, {}) == []


def test_since_leaves_out_files_last_written_before_it(home):
    for path in home.rglob("*sub.jsonl"):
        os.utime(path, (100, 100))
    assert names(discover(SHOP, {"HOME": str(home)}, since_us=101_000_000)) == [["root"]] * 3


def test_older_gemini_folders_are_matched_by_their_hash(tmp_path):
    for name, cwd in (("root", "/srv/shop"), ("sub", "/srv/shop/api"), ("other", "/srv/blog")):
        digest = hashlib.sha256(cwd.encode()).hexdigest()
        chat = Gemini(name, projectHash=digest).message("user", "Read /srv/shop/api/a.py")
        chat.write(tmp_path / f".gemini/tmp/{digest}/chats/session-{name}.jsonl")
    assert names(discover(SHOP, {"HOME": str(tmp_path)})) == [["root", "sub"]]


def test_a_first_message_far_into_the_file_is_still_found(tmp_path):
    session = Claude().raw({"type": "file-history-snapshot", "snapshot": "x" * 300_000}).user("Go.")
    session.write(tmp_path / ".claude/projects/-srv-shop/late.jsonl")
    assert names(discover(SHOP, {"HOME": str(tmp_path)}))[0] == ["late"]
