"""Hooks are where each client reads them, and `doctor` says so only when they will run."""

import json

import pytest

from runcard.ledger.clients import CLIENTS, HOOK_FILES, load_client
from support.agents import Agent
from support.project import GOOD

CHECK = f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n"


def doctor(project, client, cwd="."):
    (found,) = [each for each in project.run("doctor", "--json", cwd=cwd).json["findings"] if each["subject"] == client]
    return found["status"], found["detail"]


def files_in(folder):
    return {path for path in folder.rglob("*") if not {".git", ".runcard"} & set(path.parts)}


@pytest.fixture
def worktree(project, tmp_path):
    project.commit()
    project.git("worktree", "add", "-q", str(tmp_path / "other"))
    return tmp_path / "other"


def test_one_step_on_and_off_keeps_the_pass_and_leaves_nothing(project, worktree, throwaway_home):
    for client in CLIENTS:
        load_client(client).home({"HOME": str(throwaway_home)}).mkdir(parents=True)
    project.run("check", "--", GOOD)
    exclude = project.root / ".git/info/exclude"
    before = files_in(project.root.parent), exclude.read_text()
    assert project.run("hooks", "install").code == 0
    assert all((project.root / name).exists() for name in HOOK_FILES)
    assert not project.git("status", "--porcelain")
    assert project.run("passed", "--commit", "HEAD").code == 0
    assert "off" not in [doctor(project, client)[0] for client in CLIENTS]
    project.run("hooks", "install", "git")
    project.run("hooks", "install", "--user")
    assert project.run("hooks", "uninstall").code == 0
    assert (files_in(project.root.parent), exclude.read_text()) == before
    assert {doctor(project, client)[0] for client in (*CLIENTS, "git")} == {"off"}
    assert project.run("passed").code == 0


def test_a_committed_settings_file_is_watched_and_changed_only_by_name(project, throwaway_home):
    (throwaway_home / ".gemini").mkdir()
    path = project.write(".gemini/settings.json", "{}")
    project.commit()
    project.run("check", "--", GOOD)
    assert "left alone" in project.run("hooks", "install").err and path.read_text() == "{}"
    assert "is committed" in project.run("hooks", "install", "gemini-cli").err
    assert project.run("passed").code == 1


def test_unreadable_settings_hold_up_no_other_client(project, throwaway_home):
    for folder in (".claude", ".codex"):
        (throwaway_home / folder).mkdir()
    project.write(".claude/settings.local.json", "// mine")
    assert project.run("hooks", "install").code == 2
    assert (project.root / ".codex/hooks.json").exists()
    assert (doctor(project, "claude-code")[0], project.run("hooks", "uninstall").code) == ("off", 0)


@pytest.mark.parametrize(("client", "name"), [("claude-code", HOOK_FILES[0]), ("codex", HOOK_FILES[1])])
def test_an_install_in_a_worktree_goes_to_the_main_checkout(project, worktree, client, name):
    project.run("hooks", "install", client, cwd=worktree)
    assert (project.root / name).exists()
    assert str(project.root / name) in doctor(project, client, worktree)[1]


@pytest.fixture
def older(project):
    """Our hooks beside the user's own setting, in a file that `install` does not choose."""
    project.write(HOOK_FILES[0], '{"model": "m"}')
    project.run("hooks", "install", "claude-code")
    return (project.root / HOOK_FILES[0]).rename(project.root / ".claude/settings.json")


def test_an_older_install_works_until_install_moves_it(project, older):
    Agent(project, "claude-code").prompt()
    assert doctor(project, "claude-code")[0] == "ok"
    project.write("src/a.py", "")
    assert doctor(project, "claude-code", "src")[0] == "problem"
    before = older.read_text()
    assert f"--- {older}" in project.run("hooks", "install", "claude-code", "--dry-run").out
    assert older.read_text() == before

    assert f"Removed runcard's hooks from {older}" in project.run("hooks", "install", "claude-code").out
    assert json.loads(older.read_text()) == {"model": "m"}
    assert doctor(project, "claude-code", "src")[0] == "ok"
    assert "Removed" not in project.run("hooks", "install", "claude-code").out


def test_an_older_install_that_is_committed_is_moved_only_by_name(project, older, throwaway_home):
    (throwaway_home / ".claude").mkdir()
    project.commit()
    before = older.read_text()
    assert "older hooks were left" in project.run("hooks", "install").err
    assert older.read_text() == before and (project.root / HOOK_FILES[0]).exists()
    project.run("hooks", "install", "claude-code")
    assert json.loads(older.read_text()) == {"model": "m"}


def test_an_older_install_stays_if_the_new_place_is_left_alone(project, older, throwaway_home):
    (throwaway_home / ".claude").mkdir()
    project.write(".gitignore", ".claude/settings.json\n")
    project.write(HOOK_FILES[0], "{}")
    project.commit()
    before = older.read_text()
    assert "left alone" in project.run("hooks", "install").err
    assert older.read_text() == before


def test_an_older_install_in_another_worktree_is_moved_to_the_main_checkout(project, worktree):
    project.run("hooks", "install", "claude-code")
    (project.root / ".claude").rename(worktree / ".claude")
    project.run("hooks", "install", "claude-code")
    assert not (worktree / ".claude").exists()
    assert str(project.root / HOOK_FILES[0]) in doctor(project, "claude-code", worktree)[1]


@pytest.mark.posix("symbolic links")
def test_a_link_to_the_installed_file_is_not_an_older_install(project, worktree):
    project.run("hooks", "install", "claude-code")
    (worktree / ".claude").symlink_to(project.root / ".claude")
    assert "Removed" not in project.run("hooks", "install", "claude-code").out
    assert "hook claude-code" in (project.root / HOOK_FILES[0]).read_text()


@pytest.mark.parametrize("client", CLIENTS)
def test_a_worktree_that_is_added_later_has_the_hooks(project, tmp_path, client):
    project.commit()
    theirs = f"#!/bin/sh\ntouch {tmp_path}/ran\n"
    (hook := project.write(".git/hooks/post-checkout", theirs)).chmod(0o755)
    project.run("hooks", "install", client)
    project.git("worktree", "add", "-q", str(tmp_path / "late"))
    assert doctor(project, client, tmp_path / "late")[1].startswith("installed in")
    assert (tmp_path / "ran").exists() and not project.git("status", "--porcelain", cwd=tmp_path / "late")
    project.run("hooks", "uninstall", client)
    assert hook.read_text() == theirs


def test_doctor_names_a_worktree_that_has_no_hooks(project, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS", "true")
    project.commit()
    project.git("config", "core.hooksPath", ".husky")
    assert "worktree that is added later" in project.run("hooks", "install", "copilot-cli").err
    project.git("worktree", "add", "-q", str(tmp_path / "late"))
    assert f"worktree {tmp_path / 'late'}" in doctor(project, "copilot-cli")[1]
    project.run("hooks", "install", "copilot-cli")
    assert doctor(project, "copilot-cli")[0] == "unknown"


@pytest.mark.parametrize(
    ("client", "files", "is_off"),
    [
        ("claude-code", {"~/.claude/settings.json": '{"disableAllHooks": true}'}, True),
        ("claude-code", {".claude/settings.json": '{"disableAllHooks": true}'}, True),
        (
            "claude-code",
            {
                "~/.claude/settings.json": '{"disableAllHooks": true}',
                ".claude/settings.json": '{"disableAllHooks": false}',
            },
            False,
        ),
        ("codex", {"~/.codex/config.toml": "features.hooks = false"}, True),
        ("codex", {".codex/config.toml": "features.codex_hooks = false"}, True),
        ("gemini-cli", {"~/.gemini/settings.json": '{"hooksConfig": {"enabled": false}}'}, True),
    ],
)
def test_doctor_merges_settings_as_the_client_does(project, throwaway_home, client, files, is_off):
    project.run("hooks", "install", client)
    Agent(project, client).prompt()
    for name, text in files.items():
        project.write(name.replace("~", str(throwaway_home)), text)
    assert doctor(project, client)[0] == ("problem" if is_off else "ok")


@pytest.mark.parametrize(("in_group", "in_handler"), [({"matcher": "Edit"}, {}), ({}, {"async": True})])
def test_a_hook_that_was_narrowed_is_a_problem_that_install_mends(project, in_group, in_handler):
    project.run("hooks", "install", "claude-code")
    Agent(project, "claude-code").prompt()
    settings = json.loads((project.root / HOOK_FILES[0]).read_text())
    (group,) = settings["hooks"]["PreToolUse"]
    group.update(in_group)
    group["hooks"][0].update(in_handler)
    project.write(HOOK_FILES[0], json.dumps(settings))
    assert doctor(project, "claude-code")[0] == "problem"
    project.run("hooks", "install", "claude-code")
    assert doctor(project, "claude-code")[0] == "ok"


def test_codex_must_trust_the_project_and_every_hook(project, throwaway_home):
    def trusting(events, level="trusted", more=""):
        states = (f'[hooks.state."{project.root}/.codex/hooks.json:{e}:0:0"]\ntrusted_hash = "x"\n' for e in events)
        text = f'[projects."{project.root}"]\ntrust_level = "{level}"\n' + "".join(states) + more
        project.write(throwaway_home / ".codex/config.toml", text)
        return doctor(project, "codex")[0]

    every = "session_start user_prompt_submit pre_tool_use post_tool_use stop session_end".split()
    project.run("hooks", "install", "codex")
    assert [trusting(every[1:]), trusting(every, "untrusted"), trusting(every)] == ["problem", "problem", "unknown"]
    Agent(project, "codex").prompt()
    assert [trusting(every), trusting(every, more="enabled = false")] == ["ok", "problem"]


def test_a_sessions_start_names_the_checks_in_two_lines(project):
    project.write("runcard.toml", CHECK)
    first, second = Agent(project, "codex").send("start")["hookSpecificOutput"]["additionalContext"].splitlines()
    assert f"value (`{GOOD}`)" in first and " check` after your last change" in second
