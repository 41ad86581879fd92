import json
import subprocess

import pytest

from runcard.cli.hooks.health import has_wal_reset_fix
from support.agents import Agent
from support.project import GOOD

FILES = {
    "claude-code": ".claude/settings.local.json",
    "codex": ".codex/hooks.json",
    "gemini-cli": ".gemini/settings.json",
}
THEIRS = {
    "model": "Déjà",
    "hooks": {"SessionStart": [{"matcher": "x", "hooks": [{"type": "command", "command": "mine"}]}]},
}


@pytest.mark.parametrize("client", FILES)
def test_install_merges_repeats_and_comes_out_clean(project, client):
    original = json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n"
    path = project.write(FILES[client], original)
    assert f"hook {client}" in project.run("hooks", "install", client, "--dry-run").out
    assert path.read_text("utf-8") == original
    assert project.run("hooks", "install", client).err
    once = path.read_text("utf-8")
    assert "already has" in project.run("hooks", "install", client).out
    assert json.loads(once)["hooks"]["SessionStart"][0] == THEIRS["hooks"]["SessionStart"][0]
    project.run("hooks", "install", client, "--record-only")
    assert path.read_text("utf-8").replace(" --record-only", "") == once != path.read_text("utf-8")
    project.run("hooks", "uninstall", client)
    assert path.read_text("utf-8") == original


@pytest.mark.parametrize("client", FILES)
def test_the_installed_command_records(project, client):
    project.run("hooks", "install", client)
    command = json.loads((project.root / FILES[client]).read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    subprocess.run(command, shell=True, input=Agent(project, client).payload("start"), check=True)
    (finding,) = [each for each in project.run("doctor", "--json").json["findings"] if each["subject"] == client]
    assert "last fired" in finding["detail"]


@pytest.mark.posix("permission bits")
def test_user_settings_follow_the_clients_variable_and_a_link(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    (real := tmp_path / "dotfiles.json").write_bytes(b'\xef\xbb\xbf{"model": "m"}')
    real.chmod(0o600)
    (tmp_path / "settings.json").symlink_to(real)
    project.run("hooks", "install", "claude-code", "--user")
    assert (set(json.loads(real.read_text())), real.stat().st_mode & 0o777) == ({"model", "hooks"}, 0o600)


@pytest.mark.parametrize("text", ['{"a": 1, // why\n}', "[]", '{"hooks": {"Stop": "x"}}'])
def test_settings_that_cannot_be_merged_are_left_alone(project, text):
    path = project.write(FILES["claude-code"], text)
    assert (project.run("hooks", "install", "claude-code").code, path.read_text("utf-8")) == (2, text)


def test_which_sqlite_has_the_wal_fix():
    assert [has_wal_reset_fix(v) for v in ((3, 40, 1), (3, 44, 6), (3, 51, 2), (3, 52, 0))] == [
        False,
        True,
        False,
        True,
    ]


def test_a_push_is_held_to_passed_and_an_existing_hook_still_gets_its_input(project, tmp_path):
    def push(*refs):
        return subprocess.run(["git", "push", "-q", tmp_path / "remote", *refs], capture_output=True, text=True)

    project.git("init", "-q", "--bare", str(tmp_path / "remote"))
    project.commit()
    theirs = f"#!/bin/sh\ncat > {tmp_path}/seen\n"
    hook = project.write(".git/hooks/pre-push", theirs)
    project.run("hooks", "install", "git")
    assert "refuses to push" in push("main").stderr
    project.run("check", "--", GOOD)
    assert push("main", "main:other").returncode == 0
    assert (tmp_path / "seen").read_text().count("refs/heads/main ") == 3
    project.write("value.txt", "bad\n")
    assert push(":other").returncode == 0
    project.run("hooks", "uninstall", "git")
    assert hook.read_text() == theirs


@pytest.mark.posix("permission bits")
def test_installing_switches_the_guard_on_again_and_tells_of_what_else_that_wakes(project):
    project.commit()
    hook = project.root / ".git/hooks/pre-push"
    project.run("hooks", "install", "git")
    hook.chmod(0o644)
    assert project.run("hooks", "install", "git").code == 0 and hook.stat().st_mode & 0o100
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o644)
    assert "switched off" in project.run("hooks", "install", "git").err
