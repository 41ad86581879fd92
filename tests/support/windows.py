"""Lets the tests run on a Windows that lacks Git for Windows, as Wine does."""

import os
import shutil
import sys

import pytest

from runcard.ledger.base.windows import processes

_GREP = "import sys; sys.exit(sys.argv[2] not in open(sys.argv[3]).read())"
_BATCH_FILES = {"true": "exit /b 0", "false": "exit /b 1", "grep": f'"{sys.executable}" -IS -c "{_GREP}" %*'}
_LACKING = "sh bash cat cp echo ls mkdir mv printf rm sleep test touch".split()


@pytest.fixture(scope="session", autouse=True)
def small_programs(tmp_path_factory):
    """`true`, `false` and `grep -q WORD FILE`, which many tests use as a check. Real ones come first."""
    folder = tmp_path_factory.mktemp("programs")
    for name, text in _BATCH_FILES.items():
        (folder / f"{name}.cmd").write_text(f"@{text}\n")
    os.environ["PATH"] += os.pathsep + str(folder)


@pytest.fixture(autouse=True)
def without_git_for_windows(request, monkeypatch):
    """A test skips as soon as it runs shell text or a Unix program that is not there."""
    command_line = processes._command_line

    def or_skip(argv, *where):
        try:
            return command_line(argv, *where)
        except ValueError:
            if os.path.basename(argv[0]) in _LACKING and not shutil.which("git"):
                pytest.skip("Git for Windows is not installed")
            raise

    if request.path.name != "test_windows.py":
        monkeypatch.setattr(processes, "_command_line", or_skip)
