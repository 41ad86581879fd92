"""Text for cmd and PowerShell, whose exit codes cannot be noted."""

import shlex

import pytest

from runcard.ledger.shell.exits import Failure, ShellCommand
from runcard.ledger.shell.foreign import with_hidden_commands


@pytest.mark.parametrize(
    ("command", "hidden"),
    [
        ("cmd /c make test", []),
        ("cmd /d /s /c 'make a && make b 2>&1'", []),
        ("""cmd /c 'make "a & b"'""", []),
        ("cmd /c 'make & echo done'", ["make"]),
        ("CMD.EXE '/Cmake|more'", ["make"]),
        ("cmd //c make '||' ver", ["make"]),
        ("cmd /c start make", ["start"]),
        ("cmd /c 'lint & build && make'", ["lint"]),
        ("pwsh -NoProfile -Command make test", []),
        ("""pwsh -c '& "C:/my tools/make" "a;b"; exit $LASTEXITCODE'""", []),
        ("pwsh -File all.ps1 'a;b'", []),
        ("pwsh -c 'lint; make'", ["lint"]),
        ("pwsh -c 'lint\nmake;'", ["lint"]),
        ("pwsh -c 'lint; make; exit $LASTEXITCODE'", ["lint"]),
        ("powershell -ExecutionPolicy Bypass 'make | Select-Object -Last 5'", ["make"]),
        ("'C:\\Windows\\powershell.exe' -c 'try { make } catch { }'", ["try", "make", "catch"]),
        ("pwsh -EncodedCommand bQBhAGsAZQA=", ["-EncodedCommand"]),
        ("uv run pwsh -c 'make || echo no'", ["make"]),
        ("""cmd /c 'pwsh -c "make; ver"'""", ["make"]),
        ("grep pwsh 'a;b'", []),
    ],
)
def test_which_commands_can_fail_unseen(command, hidden):
    _, *inner = with_hidden_commands([ShellCommand(shlex.split(command), Failure.SHOWN)])
    assert [each.argv[0] for each in inner] == hidden


@pytest.mark.posix("#! lines")
@pytest.mark.parametrize(
    ("command", "result"),
    [
        (["./pwsh", "-c", "make"], "pass"),
        (["./pwsh", "-c", "make; Write-Host done"], "unknown"),
        ("true && ./pwsh -c 'make | Out-Host'", "unknown"),
    ],
)
def test_exit_0_is_no_pass_where_the_text_may_hide_a_failure(project, ledger, command, result):
    project.write("pwsh", "#!/bin/sh\n").chmod(0o755)
    assert [each.result for each in ledger.check(command=command).results] == [result]
