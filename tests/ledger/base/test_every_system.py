"""What must hold alike on Linux, macOS and Windows. These tests need no program but Python."""

import os
import subprocess
import sys
import time
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from runcard.ledger.base import system
from runcard.ledger.base.errors import StorageError
from runcard.ledger.base.lock import FileLock
from runcard.ledger.base.process import execute
from runcard.ledger.workspace.ignore import Rules
from runcard.ledger.workspace.listing import list_artifacts
from support.agents import Agent
from support.project import wait_for


def python(program):
    return [sys.executable, "-IS", "-c", program]


PASSES = python("pass")
STARTS_A_CHILD = (
    "import subprocess, sys; child = subprocess.Popen([sys.executable, '-IS', '-c', 'import time; time.sleep(90)']); "
    "print(child.pid, flush=True)"
)


def write_keeping_mtime(path, data):
    before = path.stat()
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_an_edit_with_its_size_and_mtime_put_back_ends_the_pass(project, ledger):
    path = project.write("src/deep/cart.py", "RATE = 10\n")
    time.sleep(0.05)  # So that the scan trusts the file's times, and does not simply read it again.
    assert ledger.check(command=PASSES) and ledger.passed()
    write_keeping_mtime(path, b"RATE = 99\n")
    assert ledger.passed().paths == ("src/deep/cart.py",)


def test_an_edit_that_a_check_undoes_is_seen(project, ledger):
    time.sleep(0.05)
    undone = (
        "import os; was = os.stat('value.txt'); open('value.txt', 'wb').write(b'evil\\n'); "
        "open('value.txt', 'wb').write(b'good\\n'); os.utime('value.txt', ns=(was.st_atime_ns, was.st_mtime_ns))"
    )
    (result,) = ledger.check(command=python(undone)).results
    assert result.result == "unknown" and "value.txt changed while it ran" in result.actual


def test_a_check_that_only_reads_and_leaves_caches_passes(project, ledger):
    project.write("src/cart.py", "RATE = 10\n")
    time.sleep(0.05)
    assert ledger.check(command=[sys.executable, "-c", "import src.cart; open('value.txt').read()"])


def test_ignore_rules_and_includes_name_nested_paths_with_forward_slashes(project):
    project.write(".gitignore", "src/made/\n/docs/*.html\n")
    project.write("src/.gitignore", "deep/local.py\n")
    project.write("runcard.toml", "include = ['src/made/key.txt']\n")
    assert project.run("check", "--", *PASSES).code == 0
    for name in ("src/made/a.py", "docs/a.html", "src/deep/local.py"):
        project.write(name, "x")
    assert project.run("passed").code == 0
    project.write("src/made/key.txt", "x")
    assert project.run("passed", "--json").json["paths"] == ["src/made/key.txt"]


def test_a_checkout_has_the_same_bytes(project, tmp_path):
    project.write("src/ünï.txt", data := b"a\r\nb\n\x1a\0")
    project.run("check", "--", *PASSES)
    assert project.run("checkout", project.run("runs", "--json").json[0]["run"], tmp_path / "copy").code == 0
    assert (tmp_path / "copy/src/ünï.txt").read_bytes() == data


def test_piped_output_holds_any_name(project):
    project.run("check", "--", *PASSES)
    project.write("日本.txt", "x")
    assert project.spawn("passed", "--json").json["paths"] == ["日本.txt"]


def test_both_streams_and_the_exit_code_come_through(tmp_path):
    out, err = [], []
    program = "import sys; sys.stdout.buffer.write(b'o' * 300_000); sys.stderr.write('e'); sys.exit(7)"
    done = execute(python(program), str(tmp_path), stdout=out.append, stderr=err.append)
    assert (done.exit_code, b"".join(out), b"".join(err)) == (7, b"o" * 300_000, b"e")


def is_alive(pid):
    state = (
        subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout if os.name != "nt" else b""
    )
    return system.is_running(pid) and not state.startswith(b"Z")  # A container may never reap an orphan.


@pytest.mark.parametrize(("then", "ending"), [("", "exited"), ("; child.wait()", "interrupted")])
def test_what_a_command_started_ends_with_it(tmp_path, then, ending):
    seen = []
    done = execute(
        python(STARTS_A_CHILD + then),
        str(tmp_path),
        stdout=seen.append,
        cancelled=lambda: bool(then and seen and is_alive(int(seen[0]))),
    )
    assert done.ending == ending
    wait_for(lambda: not is_alive(int(done.output.split()[0])))


def test_a_time_out_is_a_result(tmp_path):
    assert execute(python("import time; time.sleep(90)"), str(tmp_path), timeout_s=0.2).ending == "timed_out"


def test_a_lock_keeps_others_out_until_its_holder_dies(tmp_path):
    path = str(tmp_path / "lock")
    holds = f"from {FileLock.__module__} import FileLock; FileLock({path!r}, 9).__enter__(); print(flush=True); input()"
    lock = FileLock(path, 0.05)
    with subprocess.Popen([sys.executable, "-c", holds], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(StorageError, match="Another process"):
            lock.__enter__()
        holder.kill()
    lock.close()
    with (lock := FileLock(path, 30)):
        lock.close()


def test_several_processes_create_and_write_one_ledger(project):
    writers = [project.start("exec", "--", *PASSES) for _ in range(3)]
    assert [(each.communicate()[1], each.returncode)[1] for each in writers] == [0, 0, 0]
    assert project.run("verify").code == 0
    assert project.run("log").out.count("observation.made") == 3


def test_the_viewer_serves_a_pass(project):
    project.run("check", "--", *PASSES)
    with project.start("serve", "--port", "0") as server:
        try:
            page = build_opener(ProxyHandler({}), HTTPCookieProcessor()).open(server.stdout.readline().strip()).read()
        finally:
            server.kill()
    assert b"PASS, valid" in page


@pytest.mark.parametrize("condition", ["pattern = '^secrets/key$'", "one_of = ['secrets/key']"])
@pytest.mark.parametrize("ignores_case", [True, False])
def test_a_gate_ignores_case_where_the_file_system_does(project, monkeypatch, condition, ignores_case):
    monkeypatch.setattr(system, "ignores_case", lambda _: ignores_case)
    project.write(
        "runcard.toml", f"[[gate]]\ntool = 'edit'\nwhere = {{ path = {{ {condition} }} }}\ndecision = 'deny'\n"
    )
    agent = Agent(project, "claude-code")

    def is_denied(path):
        return bool(agent.before({"tool_name": "Write", "tool_input": {"file_path": str(path)}}))

    assert is_denied(project.root / "secrets/key") and not is_denied(project.root / "secrets/other")
    assert is_denied(project.root / "Secrets/KEY") == ignores_case
    assert is_denied(project.root.with_name("SHOP") / "SECRETS/key") == ignores_case


def test_the_file_system_is_asked_whether_it_ignores_case(project):
    assert system.ignores_case(str(project.root)) == (project.root / "VALUE.TXT").exists()


@pytest.mark.parametrize("ignores_case", [True, False])
def test_ignore_rules_can_ignore_the_case_of_plain_letters(ignores_case):
    rules = Rules(ignores_case=ignores_case).under(b"/shop", b"Build/\n\xc0\n").under(b"/shop/src", b"*.LOG\n")
    assert rules.ignores(b"/shop/src/build", True) == rules.ignores(b"/shop/src/a.log", False) == ignores_case
    assert not rules.ignores(b"/shop/src/\xe0", False)


@pytest.mark.parametrize("setting", ["true", "false", "yes"])
def test_a_scan_follows_core_ignorecase_as_git_does(project, setting):
    project.write(".gitignore", "BUILD/\n")
    project.commit()
    project.write("build/a", "x")
    earlier = list_artifacts(bytes(project.root), [], b"", None)
    project.git("config", "core.ignorecase", setting)
    is_listed = b"build/a" in list_artifacts(bytes(project.root), [], b"", earlier).files
    assert is_listed == ("build/a" in project.git("ls-files", "-o", "--exclude-standard")) == (setting == "false")
