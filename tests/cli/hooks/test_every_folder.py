"""Clients that read a project's settings only from the folder that they start in.

The law: wherever such a client starts, one hook acts if the project has asked for hooks, and none if it has not.
"""

import itertools
import json
import os
import shutil
import subprocess

import pytest

from runcard.cli.hooks import claims, settings
from runcard.ledger.clients import CLIENTS, load_client
from runcard.ledger.clients.protocol import Places
from support.agents import NO_TOUCHING, event_of, shell_call
from support.project import Project

MOMENTS = itertools.count()
START_FOLDER_ONLY = ["gemini-cli", "qwen-code", "cursor"]
THEIRS = json.dumps({"version": 1, "hooks": {"Other": [{"command": "mine"}]}, "theme": "Déjà"}, indent=4) + "\n"


def replies(client, start, stage="before", raw=None):
    """Runs every hook that the client would load in that folder, as it does. Returns what those that acted said."""
    known = load_client(client).settings()
    places = Places(home=settings.client_home(client), start=start, top=start, main=start)
    event = event_of(client, stage)
    fields = shell_call(client, start, "touch a") | {"hook_event_name": event, "timestamp": next(MOMENTS)}
    environment = os.environ | {load_client(client).hooks().project_variable: str(start)}
    said = []
    for path in {known.user_file(places.home), *known.project_files(places)}:
        command = known.installed_commands(path, client).get(event)
        if command:
            given = raw or json.dumps(fields).encode()
            done = subprocess.run(
                command, shell=True, input=given, cwd=path.parent, env=environment, capture_output=True
            )
            said.append(done.stdout.decode())
    return [reply for reply in said if reply]


def denials(client, start):
    return sum("gate 1 denies it" in reply for reply in replies(client, start))


def gated(folder):
    made = Project(folder)
    made.write("runcard.toml", NO_TOUCHING)
    made.write("src/a.py", "")
    made.commit()
    return made


def doctor(project, client):
    (found,) = [each for each in project.run("doctor", "--json").json["findings"] if each["subject"] == client]
    return found["status"], found["detail"]


def contents(*folders):
    return {path: path.is_file() and path.read_bytes() for folder in folders for path in folder.rglob("*")}


@pytest.fixture
def shop(tmp_path):
    return gated(tmp_path / "shop")


@pytest.fixture
def other(tmp_path):
    return gated(tmp_path / "other")


def test_these_are_all_such_clients():
    assert list(filter(settings.reads_only_start_folder, CLIENTS)) == START_FOLDER_ONLY


@pytest.mark.parametrize("client", START_FOLDER_ONLY)
def test_one_hook_acts_in_every_folder_of_every_worktree(shop, tmp_path, client):
    shop.git("worktree", "add", "-q", "../earlier")
    assert shop.run("hooks", "install", client).code == 0
    shop.git("worktree", "add", "-q", "../later")
    starts = [tmp_path / worktree / folder for worktree in ("shop", "earlier", "later") for folder in (".", "src")]
    assert [denials(client, start) for start in starts] == [1] * 6
    assert len(shop.run("log", "--kind", "call.gated", "--json").json) == 2


@pytest.mark.parametrize("client", START_FOLDER_ONLY)
def test_nothing_is_said_or_written_in_a_project_that_did_not_ask(shop, other, throwaway_home, client):
    shop.run("hooks", "install", client)
    nested = gated(shop.root / "vendor")
    before = contents(other.root, shop.root, throwaway_home)
    assert replies(client, other.root, "start") == replies(client, other.root / "src") == []
    assert (
        replies(client, other.root, raw=b"{") == replies(client, nested.root) == replies(client, throwaway_home) == []
    )
    assert contents(other.root, shop.root, throwaway_home) == before
    assert doctor(other, client)[0] == "off"


@pytest.mark.parametrize("client", START_FOLDER_ONLY)
def test_the_users_hook_stays_until_the_last_project_leaves(shop, other, client):
    user_file = shop.write(settings.user_file(client), THEIRS)
    assert f"+++ {user_file}" in shop.run("hooks", "install", client, "--dry-run").out
    assert user_file.read_text() == THEIRS
    shop.run("hooks", "install", client)
    other.run("hooks", "install", client)
    shop.run("hooks", "uninstall")
    assert [denials(client, each.root / "src") for each in (shop, other)] == [0, 1]
    other.run("hooks", "uninstall", client)
    assert user_file.read_text() == THEIRS and not os.path.exists(claims.folder_of(client))


def test_a_project_that_is_gone_needs_no_hook(shop, other):
    shop.run("hooks", "install", "cursor")
    other.run("hooks", "install", "cursor")
    shutil.rmtree(other.root)
    shop.run("hooks", "uninstall", "cursor")
    assert not settings.user_file("cursor").exists()


@pytest.mark.parametrize("order", [([], ["--user"]), (["--user"], [])])
def test_hooks_for_every_project_come_and_go_beside_a_projects_own(shop, other, order):
    starts = [shop.root, shop.root / "src", other.root]
    for flags in order:
        shop.run("hooks", "install", "cursor", *flags)
    assert [denials("cursor", start) for start in starts] == [1, 1, 1]
    assert str(shop.root) in shop.run("hooks", "uninstall", "cursor", "--user").err
    assert [denials("cursor", start) for start in starts] == [1, 1, 0]


def test_a_subfolder_has_the_options_that_its_project_was_installed_with(shop, other, tmp_path):
    shop.run("--ledger", tmp_path / "own.db", "hooks", "install", "qwen-code", "--record-only")
    other.run("hooks", "install", "qwen-code")
    said = []
    for each in (shop, other):
        start = each.root / "src"
        call = shell_call("qwen-code", start, "pytest -q")
        failed = call | {"hook_event_name": "PostToolUseFailure", "error": "1 failed in 0.1s"}
        stop = {"session_id": "session-1", "hook_event_name": "Stop", "last_assistant_message": "All tests pass."}
        replies("qwen-code", start, "after", json.dumps(failed).encode())
        said.append(len(replies("qwen-code", start, "stop", json.dumps(stop).encode())))
    assert said == [0, 1]
    assert (tmp_path / "own.db").exists() and not shop.database.exists()


def test_a_repository_stays_covered_when_it_is_cleaned_or_moved(shop, tmp_path):
    shop.run("hooks", "install", "gemini-cli")
    shop.git("clean", "-xfdq")
    moved = shop.root.rename(tmp_path / "moved")
    assert [denials("gemini-cli", start) for start in (moved, moved / "src")] == [1, 1]


def test_a_project_outside_git_is_covered_before_and_after_git_init(shop):
    shutil.rmtree(shop.root / ".git")
    shop.run("hooks", "install", "gemini-cli")
    assert denials("gemini-cli", shop.root / "src") == 1
    shop.git("init", "-q")
    assert denials("gemini-cli", shop.root / "src") == 1
    shop.run("hooks", "uninstall", "gemini-cli")
    assert not settings.user_file("gemini-cli").exists()


def test_the_users_hook_acts_where_the_projects_cannot(shop):
    shop.run("hooks", "install", "qwen-code")
    project_file = shop.root / ".qwen/settings.json"
    installed = project_file.read_text()
    project_file.write_text(installed.replace('"command": "', '"command": "/another/machine'))
    assert denials("qwen-code", shop.root) == 1
    project_file.write_text(installed.replace("{", '{ // See "https://example.com"', 1))
    assert denials("qwen-code", shop.root) == 1


@pytest.mark.parametrize("client", ["codex", "gemini-cli"])
@pytest.mark.parametrize("hooks", [["user"], ["project"], ["user", "project"], ["project", "user"]])
def test_each_call_is_gated_once_whichever_hooks_the_client_loads(shop, client, hooks):
    shop.run("hooks", "install", client)
    shop.run("hooks", "install", client, "--user")
    flags = {"user": [settings.FOR_ALL], "project": []}
    raw = json.dumps(shell_call(client, shop.root, "touch a")).encode()
    for _ in ("a call", "an identical one"):
        said = [shop.spawn("hook", client, *flags[hook], stdin=raw).out for hook in hooks]
        assert sum("denies it" in reply for reply in said) == 1
    assert len(shop.run("log", "--kind", "call.gated", "--json").json) == 2


def test_old_claims_are_removed():
    assert claims.is_won("cursor", "user", b"old") and not claims.is_won("cursor", "project", b"old")
    (old,) = os.scandir(claims.folder_of("cursor"))
    os.utime(old, (0, 0))
    assert claims.is_won("cursor", "user", b"new")
    claims.remove_old("cursor")
    assert [claims.is_won("cursor", "project", work) for work in (b"old", b"new")] == [True, False]


def test_doctor_sees_that_subfolders_are_not_covered(shop):
    shop.run("hooks", "install", "cursor")
    assert denials("cursor", shop.root) == 1 and doctor(shop, "cursor")[0] == "ok"
    user_file = settings.user_file("cursor")
    for broken in (user_file.read_text().replace('"command": "', '"command": "/gone'), "{}"):
        user_file.write_text(broken)
        status, detail = doctor(shop, "cursor")
        assert status == "problem" and "subfolder" in detail
        shop.run("hooks", "install", "cursor")
        assert doctor(shop, "cursor")[0] == "ok"


def test_user_settings_with_comments_are_kept_and_the_install_says_what_is_missing(shop):
    theirs = '{"theme": "dark" // Mine.\n}'
    user_file = shop.write(settings.user_file("gemini-cli"), theirs)
    done = shop.run("hooks", "install", "gemini-cli")
    assert (done.code, user_file.read_text()) == (2, theirs) and "subfolder" in done.err
    assert denials("gemini-cli", shop.root) == 1
    assert shop.run("hooks", "uninstall").code == 0
