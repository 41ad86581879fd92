"""Every way in which a change can hide."""

import os
import random
import shutil
import sys
import time

import pytest

from runcard.ledger import Ledger
from runcard.ledger.api import log_of
from runcard.ledger.workspace import snapshot
from runcard.ledger.workspace.scan import scan
from support.project import GOOD, tamper


def settle():
    """Lets the file system's clock move on, so that the cache of marks is what gets tested."""
    time.sleep(0.04)


@pytest.fixture
def passing(project, ledger):
    project.write("src/cart.py", "RATE = 10\n")
    project.write(".gitignore", "build/\n*.log\n")
    project.commit()
    settle()
    assert ledger.check(command=GOOD) and ledger.passed()
    return project


def same_size_and_mtime(path):
    before = path.stat()
    path.write_text("RATE = 99\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def as_link(path):
    path.unlink()
    path.symlink_to("../value.txt")


@pytest.mark.parametrize(
    "change",
    [
        lambda path: path.write_text("RATE = 100\n"),
        lambda path: path.write_bytes(b"RATE = 10\r\n"),
        lambda path: path.unlink(),
        lambda path: path.chmod(0o755),
        lambda path: path.rename(path.with_name("basket.py")),
        same_size_and_mtime,
        as_link,
    ],
)
def test_any_change_to_a_file_ends_the_pass_and_names_it(passing, change):
    passing.git("update-index", "--assume-unchanged", "src/cart.py")
    change(passing.root / "src/cart.py")
    done = passing.run("passed")
    assert done.code == 1
    assert "src/cart.py" in done.out


@pytest.mark.parametrize(
    "name", ["new.py", "tests/fixtures/coverage.xml", "src/deep/er/new.py", "odd\nname", "back\\slash", "ünï.py"]
)
def test_a_new_file_ends_the_pass(passing, ledger, name):
    passing.write(name, "x")
    assert ledger.passed().paths == (name.replace("\\", "\\\\"),)


@pytest.mark.skipif(sys.platform == "darwin", reason="APFS refuses such names")
def test_a_name_that_is_not_utf8_is_watched(passing, ledger):
    passing.write(os.fsdecode(b"caf\xe9.txt"), "x")
    assert ledger.passed().paths == ("caf\\xe9.txt",)


def test_a_file_in_a_folder_that_was_empty_is_seen(project, ledger):
    (project.root / "empty").mkdir()
    settle()
    assert ledger.check(command=GOOD) and ledger.passed()
    project.write("empty/conftest.py", "x")
    assert not ledger.passed()


def test_what_changes_no_artifact_changes_nothing(passing, ledger):
    head = log_of(ledger).head()
    (passing.root / "src/cart.py").touch()
    (passing.root / "src/cart.py").chmod(0o600)
    passing.commit()
    for name in (
        "build/out.o",
        "run.log",
        ".coverage",
        ".coverage.host.1",
        "src/__pycache__/cart.pyc",
        "env/pyvenv.cfg",
        "env/bin/python",
    ):
        passing.write(name, "x")
    assert ledger.passed()
    assert log_of(ledger).head() == head


def test_git_arriving_changes_nothing(project, ledger):
    assert ledger.check(command=GOOD)
    project.commit()
    assert ledger.passed(commit="HEAD")


def test_a_revert_does_not_revive_but_reuse_renews_without_running(project, tmp_path):
    counter = tmp_path / "runs"
    project.run("check", "--", f"echo x >> {counter}")
    project.write("value.txt", "bad\n")
    assert project.run("passed").code == 1
    project.write("value.txt", "good\n")
    reverted = project.run("passed")
    assert reverted.code == 1
    assert "--reuse" in reverted.out
    assert [project.run("check", "--reuse").code, project.run("passed").code] == [0, 0]
    assert counter.read_text() == "x\n"


@pytest.mark.parametrize(
    ("rules", "text", "named"),
    [
        ("tests/.gitignore", "*\n", "tests/.gitignore"),
        (".git/info/exclude", "conftest.py\n", ".git/info/exclude"),
        ("~/.config/git/ignore", "conftest.py\n", ".git/core.excludesFile"),
    ],
)
def test_an_ignore_rule_cannot_hide_a_new_file_quietly(passing, ledger, rules, text, named):
    passing.write(os.path.expanduser(rules), text)
    passing.write("tests/conftest.py", "x")
    assert ledger.passed().paths == (named,)


@pytest.mark.parametrize("name", ["build/kept.txt", "kept.log", "node_modules/lib/index.js"])
def test_a_tracked_file_is_watched_though_a_rule_ignores_it(passing, ledger, name):
    passing.write(name, "1")
    passing.git("add", "-f", name)
    settle()
    assert ledger.check()
    passing.write(name, "2")
    assert ledger.passed().paths == (name,)


def test_a_repository_that_ignores_the_whole_workspace_has_no_say(project, ledger):
    (project.root.parent / ".gitignore").write_text("*\n")
    project.git("init", "-q", cwd=project.root.parent)
    assert ledger.check(command=GOOD)
    project.write("value.txt", "bad\n")
    assert not ledger.passed()


def test_an_empty_git_folder_above_does_not_widen_the_workspace(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "project").mkdir()
    assert Ledger.open(workspace=tmp_path / "project").path.parents[1] == (tmp_path / "project").resolve()


def test_a_submodule_is_looked_into(passing, ledger, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    (library / "notes.log").write_text("1")
    passing.commit(cwd=library)
    passing.git("submodule", "add", "-q", str(library), "vendor")
    passing.commit()
    assert ledger.check() and ledger.passed(commit="HEAD")
    passing.write("vendor/notes.log", "2")
    assert ledger.passed().paths == ("vendor/notes.log",)


def test_a_nested_worktree_is_another_workspace(passing, ledger):
    passing.git("worktree", "add", "-q", "trees/other")
    passing.write("trees/other/value.txt", "bad\n")
    assert ledger.passed()
    assert passing.run("--ledger", ledger.path, "passed", cwd="trees/other").code == 3


def test_a_link_is_hashed_not_followed_and_its_outside_target_is_reported(project, ledger, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("1")
    (project.root / "link").symlink_to(outside)
    os.mkfifo(project.root / "pipe")
    assert ledger.check(command=GOOD)
    outside.write_text("2")
    answer = ledger.passed()
    assert (answer.holds, answer.not_covered) == ("yes", ("link",))


@pytest.mark.parametrize("name", ["../library/code.py", ".env"])
def test_include_watches_what_would_be_missed(project, ledger, name):
    project.write(".gitignore", ".env\n")
    project.write(name, "1")
    project.write("runcard.toml", 'include = ["../library", ".env"]\n')
    assert ledger.check(command=GOOD)
    project.write(name, "2")
    assert ledger.passed().paths == (name,)


def test_an_unreadable_file_is_unknown_never_unchanged(passing, ledger, monkeypatch):
    def refuse(path, *rest):
        if path == b"src/cart.py":
            raise PermissionError(13, "Permission denied")
        return read(path, *rest)

    read = snapshot._state
    monkeypatch.setattr(snapshot, "_state", refuse)
    (passing.root / "src/cart.py").chmod(0)
    assert (ledger.passed().holds, ledger.passed().paths) == ("unknown", ("src/cart.py",))
    assert "unknown" in passing.run("runs").out
    assert not ledger.check(reuse=True)


def test_a_ledger_inside_the_tree_does_not_watch_itself(project):
    with Ledger.open(project.root / "evidence.db") as ledger:
        assert ledger.check(command=GOOD) and ledger.passed()


def test_a_contracts_ignore_filters_only_its_own_run(project, ledger):
    table = {"check": [{"id": "value", "run": GOOD}]}
    strict, lenient = ledger.run(table), ledger.run({**table, "ignore": ["notes/**"]})
    assert strict.check() and lenient.check()
    project.write("notes/today.md", "x")
    standings = [project.run("status", run.id, "--json").json["verdict"]["standing"] for run in (strict, lenient)]
    assert standings == ["invalidated", "valid"]


def test_cutting_the_change_from_the_log_does_not_bring_the_pass_back(passing):
    passing.write("value.txt", "bad\n")
    assert passing.run("passed").code == 1
    tamper(passing.database, "DELETE FROM events WHERE seq = (SELECT max(seq) FROM events)")
    assert passing.run("passed").code == 1


def test_a_damaged_cache_of_marks_is_not_believed(passing):
    tamper(passing.database, "UPDATE scan_cache SET data = substr(data, 1, 40)")
    assert passing.run("passed").code == 0
    passing.write("value.txt", "bad\n")
    assert passing.run("passed").code == 1


def test_a_commit_must_hold_exactly_the_tested_files(passing, ledger):
    passing.write("helper.py", "x")
    assert ledger.check()
    assert ledger.passed(commit="HEAD").paths == ("helper.py",)
    passing.commit()
    assert ledger.passed(commit="HEAD") and not ledger.passed(commit="HEAD~1")
    assert passing.run("passed", "--commit", "nowhere").code == 2


@pytest.mark.parametrize(("rule", "holds"), [("* text=auto", False), ("*.txt text eol=crlf", True)])
def test_a_commit_is_compared_as_it_would_be_checked_out(passing, ledger, rule, holds):
    passing.write(".gitattributes", rule + "\n")
    passing.write("value.txt", b"good\r\n")
    passing.commit()
    assert ledger.check()
    assert bool(ledger.passed(commit="HEAD")) is holds


NAMES = ["a", "b", "a.py", "b.log", "x y", "[c]"]
RULES = [
    "a",
    "a/",
    "/a",
    "*.log",
    "!b.log",
    "a/**",
    "**/b",
    "a/*",
    "!a/b",
    "*",
    "!*/",
    "!*.py",
    "?.py",
    "x\\ y",
    "[ab]",
    "a/**/a.py",
    "b/**/",
    "\\[c]",
    "!a",
    "a/b/",
    "[",
    "a ",
]


@pytest.mark.parametrize("seed", range(40))
def test_ignore_rules_agree_with_git(project, ledger, seed):
    dice = random.Random(seed)
    project.git("init", "-q")
    for _ in range(3):
        for _ in range(12):
            folder = "/".join(dice.choices(["a", "b"], k=dice.randrange(4)))
            name = dice.choice([*NAMES, ".gitignore", ".gitignore"])
            try:
                project.write(os.path.join(folder, name), "\n".join(dice.sample(RULES, 3)))
            except OSError:
                shutil.rmtree(project.root / "b", ignore_errors=True)
        seen = set(scan(log_of(ledger), ledger._workspace).snapshot.artifacts())
        listed = set(project.git("ls-files", "-z", "-o", "--exclude-standard").split("\0")) - {""}
        assert {path for path in seen ^ listed if not path.endswith(".gitignore")} == set()


def test_a_file_that_had_only_just_been_written_is_read_again(project, ledger, monkeypatch):
    """A second write in the same tick of the clock leaves the file's size and times as they were."""
    monkeypatch.setattr(snapshot, "is_settled", lambda status, began_ns: False)
    monkeypatch.setattr(snapshot, "mark", lambda status: 1)
    project.write("src/cart.py", "RATE = 10\n")
    assert ledger.check(command=GOOD)
    project.write("src/cart.py", "RATE = 99\n")
    assert not ledger.passed()


def test_a_cache_from_before_the_last_scan_is_not_believed(passing, ledger):
    """It would say that nothing has changed, so the ledger would go on holding the files of that last scan."""
    database = log_of(ledger).database
    cached = database.rows("SELECT workspace, seal, data FROM scan_cache")
    passing.write("extra.py", "x = 1\n")
    assert ledger.check(command=GOOD)
    (passing.root / "extra.py").unlink()
    with database as connection:
        connection.executemany("INSERT OR REPLACE INTO scan_cache VALUES (?, ?, ?)", cached)
    assert not ledger.passed()
