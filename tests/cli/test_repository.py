"""Commits, worktrees, pushes and review, with real git."""

import itertools
import json
import os
import shutil
import subprocess

import pytest

from support.project import GOOD, Project

_calls = itertools.count()
LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def repo(project, tmp_path):
    project.write("runcard.toml", f"[[check]]\nid = 'suite'\nrun = 'echo >> {tmp_path / 'runs'}; {GOOD}'\n")
    project.write("notes.txt", LINES)
    project.commit()
    project.git("init", "-q", "--bare", str(tmp_path / "remote.git"))
    project.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    project.git("push", "-q", "origin", "main")
    return project


def worktree(repo, name):
    repo.git("worktree", "add", "-q", "-b", name, str(place := repo.root.with_name(name)))
    return Project(place)


def push(project, *refs):
    return subprocess.run(["git", "push", "origin", *refs], cwd=project.root, capture_output=True, text=True)


def passed_for(project, revision="HEAD"):
    return project.run("passed", "--for", revision).code


def session(project, name, asked, files, said="Edited."):
    """An agent's turn, through its hooks. Returns its run."""

    def hook(event, **fields):
        payload = {"session_id": name, "cwd": str(project.root), "hook_event_name": event} | fields
        assert project.spawn("hook", "claude-code", "--record-only", stdin=json.dumps(payload)).code == 0

    hook("UserPromptSubmit", prompt=asked)
    for path, text in files.items():
        given = {"file_path": str(project.root / path), "content": text}
        call = {"tool_name": "Write", "tool_use_id": f"toolu_{next(_calls)}", "tool_input": given}
        hook("PreToolUse", **call)
        project.write(path, text)
        hook("PostToolUse", **call, tool_response={"type": "update"})
    hook("Stop", last_assistant_message=said)
    return project.run("status", name, "--json").json["run"]


def test_a_whole_day(repo):
    assert repo.run("hooks", "install", "git").code == 0
    fees, labels = worktree(repo, "fees"), worktree(repo, "labels")

    first = session(fees, "s1", "Add the fee", {"fee.py": "FEE = 1\n", "notes.txt": "fees\n" + LINES})
    second = session(labels, "s2", "Add labels", {"notes.txt": LINES + "labels\n"})
    assert fees.run("check", "-q").code == 0
    fees.commit()
    labels.commit()
    fees.write("fee.py", "FEE = 'still typing'\n")
    assert push(fees, "fees").returncode == 0
    assert "refuses to push refs/heads/labels" in push(labels, "labels").stderr
    assert push(repo, "fees:copy", "labels").returncode == 1
    assert labels.run("check", "-q").code == 0

    third = session(fees, "s3", "Raise the fee", {"fee.py": "FEE = 2\n"}, said="Done, and all tests pass.")
    fees.git("commit", "-qa", "--amend", "-m", "Add a fee")
    assert push(fees, "+fees").returncode == 1
    assert fees.run("check", "-q").code == 0
    assert push(repo, "+fees", "labels").returncode == 0

    repo.git("merge", "-q", "--ff-only", "labels")
    repo.git("worktree", "remove", "--force", str(labels.root))
    repo.git("tag", "-am", "Labels", "v1")
    repo.git("notes", "add", "-m", "Looked at")
    assert push(repo, "main", "v1", "refs/notes/commits", ":labels").returncode == 0
    assert {first, second, third} <= {run["run"] for run in repo.run("runs", "--json").json}
    assert "Add labels" in repo.run("log", second[:8]).out
    assert {
        repo.run(*words).code for words in (["status", second], ["audit", "--run", second], ["diff", first, second])
    } == {0}

    fees.git("rebase", "-q", "main")
    assert push(fees, "+fees").returncode == 1
    assert fees.run("review", "--json").json["commits"][0]["passed"] == "unknown"
    assert fees.run("check", "-q").code == 0
    repo.git("worktree", "remove", "--force", str(fees.root))
    assert push(repo, "+fees").returncode == 0

    repo.git("switch", "-q", "fees")
    review = repo.run("review", "--json").json
    assert [(each["passed"], each["runs"]) for each in review["commits"]] == [("yes", [first, third])]
    assert [(each["kind"], each["run"]) for each in review["findings"]] == [("unsupported_claim", third)]
    assert "Raise the fee" in repo.run("review").out and "Raise the fee" in repo.run("review", "--html").out
    assert "Raise the fee" not in repo.run("review", "--markdown").out
    assert "Raise the fee" in repo.run("review", "--markdown", "--prompts").out


def test_a_session_keeps_its_commit_when_the_rebase_changes_every_file(repo):
    repo.git("switch", "-qc", "work")
    maker = session(repo, "s1", "Add a line", {"notes.txt": LINES + "last\n"})
    repo.git("commit", "-qam", "Add a line")
    repo.git("switch", "-q", "main")
    session(repo, "s2", "Add a title", {"notes.txt": "title\n" + LINES})
    repo.git("commit", "-qam", "Add a title")
    repo.git("rebase", "-q", "main", "work")
    assert [each["runs"] for each in repo.run("review", "--base", "main", "--json").json["commits"]] == [[maker]]


def test_the_review_names_tests_and_what_nobody_checked(repo):
    repo.write("test_a.py", "def test_old():\n    assert f(1) == 2\n\n\ndef test_kept():\n    assert f(2) == 3\n")
    repo.commit()
    repo.git("switch", "-qc", "work")
    repo.write("test_a.py", "def test_kept():\n    assert f(2) == 4\n\n\ndef test_new():\n    assert g() is None\n")
    repo.commit()
    review = repo.run("review", "--base", "main", "--json").json
    assert [review["tests"][key] for key in ("added", "changed", "removed")] == [
        [f"test_a.py::test_{name}"] for name in ("new", "kept", "old")
    ]
    assert "--against main" in review["unchecked"][-1]
    repo.run("check", "--against", "main")
    assert repo.run("review", "--base", "main", "--json").json["tests"]["old_tests"] == "not_run", "no check runs them"


def test_a_later_failure_on_the_same_bytes_ends_it_in_every_worktree(repo):
    repo.run("check")
    other = worktree(repo, "other")
    assert passed_for(other) == 0 and other.run("passed").code == 3
    other.run("check", "--", "false")
    assert (passed_for(repo), push(repo, "main:again").returncode) == (1, 0)
    repo.run("hooks", "install", "git")
    assert push(repo, "main:once-more").returncode == 1


def test_only_a_full_pass_on_exactly_those_files_counts(repo):
    assert passed_for(repo) == 3
    repo.write("helper.py", "never committed\n")
    repo.run("check")
    assert passed_for(repo) == 3
    repo.commit()
    repo.write("runcard.toml", (repo.root / "runcard.toml").read_text() + "[[check]]\nid = 'more'\nrun = 'true'\n")
    repo.commit()
    repo.run("check", "suite")
    assert (passed_for(repo), passed_for(repo, "HEAD~")) == (3, 0)


@pytest.mark.parametrize("trick", ["--assume-unchanged", "--skip-worktree", "time put back"])
def test_a_change_that_git_overlooks_is_not_taken_for_the_commit(repo, trick):
    path = repo.write("value.txt", "baad\n")
    os.utime(path, (1e9, 1e9))
    repo.commit()
    if trick.startswith("--"):
        repo.git("update-index", trick, "value.txt")
    os.utime(repo.write("value.txt", "good\n"), (1e9, 1e9))
    assert repo.run("check").code == 0 and passed_for(repo) == 3


def test_what_the_contract_ignores_or_a_check_writes_may_differ(repo):
    repo.write("runcard.toml", "ignore = ['notes.txt']\n[[check]]\nid = 'a'\nrun = 'date > out'\noutputs = ['out']\n")
    assert repo.run("check").code == 0
    repo.write("notes.txt", "reworded\n")
    repo.git("commit", "-qam", "Reword")
    repo.write("value.txt", "later\n")
    assert passed_for(repo) == 0


@pytest.mark.parametrize("setting", ["sparse", "fileMode", "ignoreCase"])
def test_checkouts_that_differ_from_their_commit_by_design(repo, setting):
    repo.write("docs/Guide.md", "text\n")
    repo.commit()
    if setting == "sparse":
        repo.git("sparse-checkout", "set", "src")
    elif setting == "fileMode":
        repo.git("config", "core.fileMode", "false")
        (repo.root / "notes.txt").chmod(0o755)
    else:
        repo.git("config", "core.ignoreCase", "true")
        (repo.root / "docs/Guide.md").rename(repo.root / "docs/guide.md")
    repo.run("check")
    assert (repo.run("passed", "--commit", "HEAD").code, passed_for(repo)) == (0, 0)
    repo.write("value.txt", "good too\n")
    repo.run("check")
    assert repo.run("passed", "--commit", "HEAD").code == 1


def test_a_workspace_in_a_subfolder(project):
    inner = Project(project.root / "service")
    inner.write("runcard.toml", f"[[check]]\nid = 'a'\nrun = '{GOOD}'\n")
    project.commit()
    inner.write("value.txt", "good, and changed\n")
    inner.run("check")
    project.write("value.txt", "another project's\n")
    project.commit()
    inner.write("value.txt", "bad\n")
    assert (passed_for(inner), passed_for(inner, "HEAD~")) == (0, 3)


def test_naming_the_files_writes_nothing_into_the_repository(repo):
    def contents():
        files = (path for path in (repo.root / ".git").rglob("*") if path.is_file() and "runcard" not in path.parts)
        return {path: path.read_bytes() for path in files}

    repo.write("new/file.txt", "new\n")
    before = contents()
    repo.run("check")
    assert contents() == before


def test_reuse_takes_a_pass_from_an_earlier_visit_or_another_worktree(repo, tmp_path):
    repo.run("check")
    repo.write("value.txt", "good too\n")
    repo.run("check")
    repo.git("checkout", "-q", ".")
    for place in (repo, worktree(repo, "other")):
        done = place.run("check", "--reuse")
        assert done.code == 0 and "reused" in done.out
    assert (tmp_path / "runs").read_text() == "\n\n"


def test_reuse_does_not_take_a_pass_that_a_failure_followed(project, tmp_path):
    command = ["--", "test", "!", "-e", str(tmp_path / "broken")]
    assert project.run("check", *command).code == 0
    (tmp_path / "broken").touch()
    assert project.run("check").code == 1
    for text in ("other\n", "good\n"):
        project.write("value.txt", text)
        project.run("scan")
    assert project.run("check", "--reuse").code == 1


def test_a_check_records_its_commit_and_branch(repo):
    repo.run("check")
    (started,) = repo.run("query", "--json", "SELECT body FROM events WHERE kind = 'check.started'").json
    assert repo.git("rev-parse", "HEAD").strip() in str(started) and "main" in str(started)


def test_the_guard_hands_on_exactly_what_git_sent(repo, tmp_path):
    hook = repo.write(".git/hooks/pre-push", f"#!/bin/sh\ncat > {tmp_path / 'sent'}\n")
    hook.chmod(0o755)
    repo.run("hooks", "install", "git")
    assert push(repo, "main").returncode == 0 and (tmp_path / "sent").read_text() == ""
    repo.commit()
    assert push(repo, "main@{0 days ago}:refs/heads/spaced").returncode == 1
    repo.git("tag", "file", "HEAD:value.txt")
    assert push(repo, "file").returncode == 0 and (tmp_path / "sent").read_text().count("\n") == 1


def test_the_guard_survives_husky(repo):
    def husky():
        repo.write(".husky/_/.gitignore", "*\n")
        repo.write(".husky/_/pre-push", '#!/bin/sh\n[ ! -f .husky/pre-push ] || sh -e .husky/pre-push "$@"\n').chmod(
            0o755
        )
        repo.git("config", "core.hooksPath", ".husky/_")

    repo.run("hooks", "install", "git")
    husky()
    assert "not where git looks" in " ".join(repo.run("doctor").out.split())
    repo.run("hooks", "install", "git")
    husky()
    repo.commit()
    assert push(repo, "main").returncode == 1
    repo.run("check")
    assert push(repo, "main").returncode == 0 and not (repo.root / ".git/hooks/pre-push").exists()


def test_a_global_hooks_folder_guards_this_repository_alone(repo, tmp_path):
    repo.git("config", "--global", "core.hooksPath", str(tmp_path / "hooks"))
    repo.run("hooks", "install", "git")
    other, linked = Project(tmp_path / "other"), worktree(repo, "linked")
    other.commit()
    other.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    linked.commit()
    assert (push(other, "main:other").returncode, push(linked, "linked").returncode) == (0, 1)


def test_uninstalling_finds_the_guard_that_pre_commit_moved(repo):
    repo.run("hooks", "install", "git")
    hooks = repo.root / ".git/hooks"
    (hooks / "pre-push").rename(hooks / "pre-push.legacy")
    repo.write(".git/hooks/pre-push", "#!/bin/sh\n# File generated by pre-commit\n")
    repo.run("hooks", "uninstall", "git")
    assert [path.name for path in hooks.glob("pre-push*") if path.suffix != ".sample"] == ["pre-push"]


def test_every_workspace_has_a_row_until_it_is_gone(repo):
    repo.run("check")
    other = worktree(repo, "other")
    live = session(other, "s1", "Look", {})
    rows = repo.run("status", "--all", "--json").json
    assert [(row["branch"], row["passed"], row["live_sessions"]) for row in rows] == [
        ("other", "unknown", [live]),
        ("main", "yes", []),
    ]
    shutil.rmtree(other.root)
    assert "other" not in repo.run("status", "--all").out


def test_a_review_of_no_commits_is_no_error(project):
    project.commit()
    project.run("check", "--", "true")
    done = project.run("review")
    assert (done.code, done.err) == (0, "")
