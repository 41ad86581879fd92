"""The law: a file that is named to an import, and is too large for the limit or the memory, is refused in words."""

import subprocess

import pytest

from runcard.ledger.transcripts.files import compression
from support.project import RUNCARD
from support.transcripts import FIXTURES

COMMANDS = [("import",), ("audit",), ("import", "--grades")]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("sample", ["codex.jsonl", "harnesses/tau-bench.json"])
def test_a_file_past_the_limit_is_refused_before_it_is_read(project, monkeypatch, command, sample):
    monkeypatch.setattr(compression, "MAX_BYTES", 100)  # Far less than is read before the stream is first measured.
    done = project.run(*command, FIXTURES / sample)
    assert (done.code, "past the limit" in done.err) == (2, True)


@pytest.mark.posix("limit on memory")
@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_that_does_not_fit_in_memory_is_refused(project, tmp_path, command):
    path = tmp_path / "large.jsonl"
    with path.open("wb") as file:
        file.write(b'{"task": "')
        file.truncate(1 << 30)
    capped = ["sh", "-c", 'ulimit -v 400000 || exit 77; exec "$@"', "sh", *RUNCARD, *command, path]
    done = subprocess.run(capped, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("This system cannot limit a process's memory")
    assert (done.returncode, f"not enough memory to read {path}" in done.stderr) == (2, True), done.stderr
