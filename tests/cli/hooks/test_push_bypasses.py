"""The law: where a commit that has not passed can be pushed, `doctor` does not say that the push guard is ok."""

import subprocess

import pytest

from support.project import Project

pytestmark = pytest.mark.posix("permission bits")

HUSKY = """#!/bin/sh
[ ! -f ~/.config/husky/init.sh ] || . ~/.config/husky/init.sh
[ "$HUSKY" = 0 ] || [ ! -f .husky/pre-push ] || sh -e .husky/pre-push "$@"
"""


def guard(project, cwd="."):
    (found,) = [each for each in project.run("doctor", "--json", cwd=cwd).json["findings"] if each["subject"] == "git"]
    return found["status"], found["detail"]


def is_pushed(folder, command="push"):
    remote = folder.with_name(f"{folder.name}.git")
    subprocess.run(["git", "init", "-q", "--bare", remote], check=True)
    done = subprocess.run(["git", command, remote, "HEAD:refs/heads/new"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0 or "runcard refuses" in done.stderr, done.stderr
    return done.returncode == 0


def install(project, cwd="."):
    project.commit()
    assert project.run("hooks", "install", "git", cwd=cwd).code == 0
    assert guard(project, cwd)[0] == "ok"


@pytest.fixture
def husky(project):
    project.commit()
    project.write(".husky/_/.gitignore", "*\n")
    project.write(".husky/_/pre-push", HUSKY).chmod(0o755)
    project.git("config", "core.hooksPath", ".husky/_")
    install(project)
    assert not is_pushed(project.root)


def test_jj_runs_no_git_hooks(project):
    install(project)
    (project.root / ".jj").mkdir()
    status, detail = guard(project)
    assert status == "problem" and "jj git push" in detail
    assert "jj git push" in project.run("hooks", "install", "git").err


def test_a_worktree_without_huskys_files(project, husky, tmp_path):
    project.git("worktree", "add", "-q", "../linked")
    assert is_pushed(tmp_path / "linked")
    status, detail = guard(project)
    assert status == "problem" and str(tmp_path / "linked") in detail


def test_husky_switched_off_by_a_variable(project, husky, monkeypatch):
    monkeypatch.setenv("HUSKY", "0")
    assert is_pushed(project.root) and guard(project)[0] == "problem"


def test_husky_switched_off_at_its_start(project, husky, throwaway_home):
    project.write(throwaway_home / ".config/husky/init.sh", "export HUSKY=0\n")
    assert is_pushed(project.root) and guard(project)[0] == "problem"


def test_a_guard_that_names_where_the_repository_was(project, husky, tmp_path):
    moved = project.root.rename(tmp_path / "moved")
    project.root.mkdir()
    assert is_pushed(moved) and guard(project, moved)[0] == "off"


def test_an_alias_that_skips_hooks(project):
    install(project)
    project.git("config", "alias.save", "!git commit --no-verify && git push")
    assert guard(project)[0] == "ok"
    project.git("config", "alias.up", "push --no-verify")
    assert is_pushed(project.root, "up") and "`git up`" in guard(project)[1]


@pytest.mark.parametrize("first", ["exit 0", "cat > /dev/null"])
def test_a_command_that_was_put_before_the_guard(project, first):
    install(project)
    hook = project.root / ".git/hooks/pre-push"
    hook.write_text(hook.read_text().replace("\n", f"\n{first}\n", 1))
    assert is_pushed(project.root) and guard(project)[0] == "unknown"
    install(project)
    project.write("value.txt", "more\n")
    project.commit()
    assert not is_pushed(project.root)


def test_a_guard_whose_program_is_gone(project):
    install(project)
    hook = project.root / ".git/hooks/pre-push"
    hook.write_text(hook.read_text().replace("(cd ./ && ", "(cd ./ && /gone"))
    assert "which is not there" in guard(project)[1]


def test_repositories_that_share_a_hooks_folder_each_keep_their_own_guard(project, tmp_path):
    project.git("config", "--global", "core.hooksPath", str(tmp_path / "hooks"))
    other = Project(tmp_path / "an other's")
    install(project)
    assert guard(other)[0] == "off"
    install(other)
    assert [is_pushed(project.root), is_pushed(other.root)] == [False, False]
    other.run("hooks", "uninstall")
    assert [is_pushed(project.root), is_pushed(other.root)] == [False, True]
    assert [guard(project)[0], guard(other)[0]] == ["ok", "off"]


def test_projects_in_one_repository_each_keep_their_own_guard(project):
    for name in ("api", "web"):
        project.write(f"{name}/runcard.toml", f"[[check]]\nid = 't'\nrun = 'echo {name}'\n")
    install(project, "api")
    assert guard(project, "web")[0] == "off"
    install(project, "web")
    project.run("check", cwd="web")
    assert not is_pushed(project.root)
    project.run("check", cwd="api")
    assert is_pushed(project.root)
