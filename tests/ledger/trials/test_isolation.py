"""A trial changes nothing, whatever its checks do and however it ends."""

import os
import sys

import pytest

from support.project import wait_for
from support.trials import every_byte, isolation  # noqa: F401

pytestmark = pytest.mark.posix("trials")

# Fails, so that the base is tried too. Only there does it do harm.
ONLY_IN_A_TRIAL = 'test -n "$RUNCARD_COPY_ROOT" || exit 1; %s'


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    return folder


@pytest.fixture
def changed(project, scratch):
    project.write(".gitignore", "node_modules\nshared\n")
    project.write("node_modules/left/index.js", "installed")
    project.write("../sibling/file.txt", "beside the project")
    (project.root / "shared").symlink_to(project.root.parent / "sibling")
    project.commit()
    project.write("value.txt", "bad\n")
    return project


@pytest.mark.parametrize(
    "harm",
    [
        "echo x > {root}/value.txt",
        "echo x > node_modules/left/index.js",
        "echo x > shared/file.txt",
        "echo x > ../sibling/file.txt",
        "rm -rf {root}/node_modules",
        "echo x > ~/.profile",
        "git -C {root} tag made",
    ],
)
def test_no_write_reaches_the_real_thing(changed, throwaway_home, isolation, harm):  # noqa: F811
    command = ONLY_IN_A_TRIAL % (harm.format(root=changed.root) + " || true")
    changed.run("check", "--", command)
    places = (changed.root, changed.root.parent / "sibling", throwaway_home)
    before = every_byte(*places)

    done = changed.run("check", "--json", "--reuse", "--against", "main")

    assert [each["answer"] for each in done.json["against"]["failed_before"]] == ["no"]
    assert every_byte(*places) == before


def test_nothing_runs_where_the_project_cannot_be_protected(changed, monkeypatch, tmp_path):
    monkeypatch.setattr("runcard.ledger.checks.trials.engine._allowed_isolations", list)
    done = changed.run("check", "--json", "--against", "main", "--", ONLY_IN_A_TRIAL % f"touch {tmp_path}/ran")
    (earlier,) = done.json["against"]["failed_before"]
    assert earlier["answer"] == "unknown" and "nothing was run" in earlier["why"]
    assert not (tmp_path / "ran").exists()


def processes_named(name):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                words = file.read().split(b"\0")
        except OSError:
            continue
        if words[:2] == [b"sleep", name.encode()]:
            found.append(pid)
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="It looks for the process in /proc")
def test_a_kill_leaves_no_folder_and_no_process(changed, scratch, isolation):  # noqa: F811
    seconds = f"60.{os.getpid()}"
    with changed.start("check", "--against", "main", "--", ONLY_IN_A_TRIAL % f"exec sleep {seconds}") as running:
        wait_for(lambda: processes_named(seconds))
        assert list(scratch.glob("runcard-trial-*"))
        running.kill()
        wait_for(lambda: not processes_named(seconds) and not list(scratch.glob("runcard-trial-*")))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can find a process that left its group")
def test_a_server_that_a_trial_starts_ends_with_it(changed, isolation):  # noqa: F811
    seconds = f"61.{os.getpid()}"
    start = f"setsid sleep {seconds} > /dev/null 2>&1 & sleep 0.2"
    done = changed.run("check", "--json", "--against", "main", "--", ONLY_IN_A_TRIAL % start)
    assert done.json["against"]["failed_before"]
    assert not processes_named(seconds)
