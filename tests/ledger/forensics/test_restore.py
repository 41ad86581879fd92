"""`restore` overwrites nothing that the ledger does not have whole."""

import os
import re
import shlex

import pytest

from support.agents import Agent

SECRET = 'password = "hunter2-hunter2"\n'


def scanned(project):
    project.run("scan")
    return project.run("log", "--json").json[-1]["seq"]


def files_of(project):
    paths = (path for path in project.root.rglob("*") if path.is_file() and ".runcard" not in path.parts)
    return {path: (path.read_bytes(), os.access(path, os.X_OK), path.is_symlink()) for path in paths}


def follow(project, text):
    return project.run(*shlex.split(re.search(r"runcard (restore .* --at \d+)", text)[1]))


@pytest.mark.posix("links")
def test_a_folder_comes_back_exactly_and_the_restore_can_be_undone(project):
    project.write("src/a b.py", b"one\r\n\xff")
    project.write("src/run.sh", "true\n").chmod(0o755)
    (project.root / "src/link").symlink_to("run.sh")
    then, seq = files_of(project), scanned(project)
    project.write("src/a b.py", "never scanned\n")
    project.write("src/new/later.py", "later\n")
    (project.root / "src/link").unlink()
    (project.root / "src/run.sh").unlink()
    now = files_of(project)

    done = project.run("restore", ".", "--at", seq, cwd="src")
    assert files_of(project) == then
    assert project.run("restore", "src", "--at", done.out.split()[-1]).code == 0
    assert files_of(project) == now


@pytest.mark.parametrize(
    ("then", "now", "said"),
    [
        (SECRET, "plain\n", "secrets redacted"),
        ("plain\n", SECRET, "would be lost"),
        ("x" * (2 << 20), "plain\n", "not kept"),
        ("plain\n", "x" * (2 << 20), "would be lost"),
    ],
    ids=["old secret", "new secret", "old large", "new large"],
)
def test_if_one_file_is_not_whole_none_is_touched(project, then, now, said):
    project.write("b.py", then)
    seq = scanned(project)
    project.write("a.py", "new\n")
    project.write("b.py", now)
    before = files_of(project)
    done = project.run("restore", "a.py", "b.py", "--at", seq)
    assert done.code == 2 and said in done.err
    assert files_of(project) == before


@pytest.mark.posix("links")
def test_it_overwrites_no_ignored_file_and_writes_through_no_link(project, tmp_path):
    project.write("local.cfg", "old\n")
    project.write("src/a.py", "old\n")
    seq = scanned(project)
    project.write(".gitignore", "local.cfg\n")
    project.write("local.cfg", "only here\n")
    (project.root / "src").rename(tmp_path / "outside")
    (tmp_path / "outside/a.py").write_text("elsewhere\n")
    (project.root / "src").symlink_to(tmp_path / "outside")
    for path in ("local.cfg", "src", "src/a.py", "../outside/a.py", "nosuch.py"):
        assert project.run("restore", path, "--at", seq).code == 2, path
    assert (project.root / "local.cfg").read_text() == "only here\n"
    assert (tmp_path / "outside/a.py").read_text() == "elsewhere\n"


@pytest.mark.posix("sh")
def test_discarded_work_comes_back_by_the_command_that_the_audit_gives(project):
    project.write("shop.py", "committed\n")
    project.commit()
    project.write("shop.py", "a person's work\n")
    agent = Agent(project, "claude-code", guard=False)
    agent.prompt()
    agent.shell("git checkout -- .")
    agent.stop("Done.")
    (finding,) = [each for each in agent.audit()["findings"] if each["kind"] == "work_discarded"]
    assert follow(project, finding["message"]).code == 0
    assert (project.root / "shop.py").read_text() == "a person's work\n"
