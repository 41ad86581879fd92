"""What only Windows needs."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time

import pytest

from runcard.ledger.base import system
from runcard.ledger.base.process import execute
from support.project import wait_for

if sys.platform != "win32":
    pytest.skip("These are for Windows: run .ci/wine", allow_module_level=True)

from runcard.ledger.base.windows import files

PASSES = [sys.executable, "-IS", "-c", "pass"]
PYTHON = shlex.quote(sys.executable)


@pytest.fixture
def no_shell(monkeypatch):
    monkeypatch.setenv("PATH", os.path.join(os.environ["SYSTEMROOT"], "system32"))


@pytest.fixture
def shell(monkeypatch):
    """The MSYS2 shell, as Git for Windows has it. Under Wine it can run only its built-in commands."""
    if folder := os.environ.get("RUNCARD_TEST_SHELL"):
        monkeypatch.setenv("PATH", folder + os.pathsep + os.environ["PATH"])
    elif not shutil.which("git"):
        pytest.skip("Git for Windows is not installed")


def result_of(ledger, command):
    (result,) = ledger.check(command=command).results
    return result.result, result.actual


def test_without_a_shell_one_command_runs_and_other_text_is_unknown(ledger, no_shell):
    assert result_of(ledger, f"{PYTHON} -c 'raise SystemExit(4)'") == ("fail", "exit 4")
    for text in (f"{PYTHON} -c 1/0 | more", f"{PYTHON} -c 1/0; echo", f"{PYTHON} -c 1/0\nver", f"{PYTHON} *.py"):
        result, actual = result_of(ledger, text)
        assert result == "unknown" and "Git for Windows" in actual


def test_the_bash_of_wsl_is_never_the_shell(ledger, tmp_path, monkeypatch):
    (tmp_path / "System32").mkdir()
    wsl = shutil.copy(os.environ["COMSPEC"], tmp_path / "System32/bash.exe")
    monkeypatch.setenv("PATH", str(wsl.parent))
    for bash in ("bash", str(wsl)):
        assert "Git for Windows" in result_of(ledger, [bash, "-c", "false; echo done"])[1]


def test_the_shell_notes_a_hidden_exit_code(ledger, shell):
    assert result_of(ledger, "false; echo done") == ("fail", "`false` exited 1, although the whole command exited 0")
    assert result_of(ledger, "test -f value.txt; echo done")[0] == "pass"
    assert result_of(ledger, "false\ntrue")[0] == "fail"


def test_the_shell_gets_its_text_and_arguments_as_they_are(tmp_path, shell):
    (tmp_path / "file").touch()
    words = ["a\\\\b\\", 'say "x"', "it's", "*", "", "C:\\a\\\\b\\", "two\nlines", "é{a,b}", "~"]
    done = execute(["sh", "-c", 'printf "[%s]" "$@"', "sh", *words], str(tmp_path))
    assert done.output.endswith("".join(f"[{word}]" for word in words))


def test_a_batch_file_is_found_and_its_arguments_start_no_command(project, ledger, monkeypatch):
    project.write("tools/npm.cmd", "@exit /b 5\r\n")
    monkeypatch.setenv("PATH", f"{project.root / 'tools'};{os.environ['PATH']}")
    for command in (["npm", "test"], ["tools/npm", "a&ver"], ["npm", "a b|ver"]):
        assert result_of(ledger, command) == ("fail", "exit 5")
    assert result_of(ledger, ["npm", 'a"&ver'])[0] == "unknown"


def test_cmd_cannot_hide_a_failure(ledger):
    assert result_of(ledger, ["cmd", "/c", "type value.txt"])[0] == "pass"
    assert result_of(ledger, ["cmd", "/c", "type missing.txt & exit 0"])[0] == "unknown"


def test_a_check_ends_when_runcard_is_killed(project):
    waits = "import os, time; print(os.getpid(), flush=True); time.sleep(90)"
    with project.start("check", "--", sys.executable, "-IS", "-c", waits) as runcard:
        pid = int(next(line for line in runcard.stderr if line.strip().isdecimal()))
        assert system.is_running(pid)
        runcard.kill()
    wait_for(lambda: not system.is_running(pid))


def test_without_change_times_every_file_is_read_again(project, ledger, monkeypatch):
    monkeypatch.setattr(files, "_change_time_ns", lambda *_: None)
    path = project.root / "value.txt"
    time.sleep(0.05)
    assert ledger.check(command=PASSES) and ledger.passed()
    before = path.stat()
    path.write_bytes(b"evil\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ledger.passed().paths == ("value.txt",)


def test_a_file_with_a_very_long_path_is_watched(project, ledger):
    name = "/".join(["folder" * 10] * 5) + "/cart.py"
    os.makedirs(os.path.dirname(exact := "\\\\?\\" + str(project.root / name)))
    assert ledger.check(command=PASSES)
    with open(exact, "wb") as file:
        file.write(b"x")
    assert ledger.passed().paths == (name,)


def test_a_programs_ending_does_not_make_it_another_kind_of_file(project):
    assert system.lstat(bytes(project.write("build.bat", "x"))).st_mode & 0o111 == 0


@pytest.mark.parametrize("name", [b"..", b"a\\b", b"C:a", b"a:stream", b".git.", b"GIT~1", b"NUL", b"con.txt", b"\xe9"])
def test_a_checkout_writes_no_name_that_would_mean_another(name):
    assert system.is_plain_name(b"console.py") and not system.is_plain_name(name)


def test_a_path_on_another_drive_stays_absolute():
    assert [system.relative(path, "C:\\shop") for path in ("c:\\SHOP\\a\\b", "D:\\a")] == ["a/b", "D:/a"]


def test_a_hooks_command_suits_every_shell(project):
    project.run("hooks", "install", "gemini-cli")
    settings = json.loads((project.root / ".gemini/settings.json").read_bytes())
    command = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    assert set(command).isdisjoint("\\'\"|")
    assert subprocess.run(command, shell=True, input=b"{}").returncode == 0


def test_no_trial_runs_since_nothing_could_protect_the_project(project):
    fails = [sys.executable, "-c", "raise SystemExit(1)"]
    first = project.run("check", "--json", "--", *fails).json["verdict_given"]
    project.write("value.txt", "bad\n")
    (earlier,) = project.run("check", "--json", "--against", f"@{first}").json["against"]["failed_before"]
    assert earlier["answer"] == "unknown" and "under WSL" in earlier["why"]
