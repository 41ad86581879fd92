import json
import shutil
import sys

import pytest

from runcard.ledger.recording import batch
from support.project import FIXTURES

CLIENTS = ["claude-code", "codex", "gemini-cli"]


@pytest.fixture
def folder(tmp_path):
    (made := tmp_path / "sessions").mkdir()
    for client in CLIENTS:
        shutil.copy(FIXTURES / f"transcripts/{client}.jsonl", made)
    return made


@pytest.mark.parametrize("in_parallel", [False, True])
def test_one_bad_file_does_not_stop_a_folder(project, folder, monkeypatch, in_parallel):
    monkeypatch.setattr(batch, "_WORTH_FORKING_BYTES", 0 if in_parallel else 1 << 40)
    (folder / "other.json").write_text('{"hello": 1}')
    done = project.run("audit", "--json", folder)
    assert done.code == 0
    assert {(run["format"], run["claim"], run["source"]) for run in done.json} == {
        (client, "stale", str(folder / f"{client}.jsonl")) for client in CLIENTS
    }
    assert "other.json is not a transcript" in done.err and "stored" in done.err
    assert project.run("verify").code == 0


@pytest.mark.parametrize("names", [("a", "b"), ("b", "a")])
def test_two_snapshots_of_a_session_are_one_run_with_all_its_steps(project, tmp_path, monkeypatch, names):
    monkeypatch.setattr(batch, "_WORTH_FORKING_BYTES", 0)
    lines = (FIXTURES / "transcripts/claude-code.jsonl").read_bytes().splitlines(keepends=True)
    for name, part in zip(names, (lines, lines[:5]), strict=True):
        project.write(tmp_path / "both" / f"{name}.jsonl", b"".join(part))
    assert [run["claim"] for run in project.run("audit", "--json", tmp_path / "both").json] == ["stale"]


def test_a_named_file_of_an_unknown_format_is_refused(project):
    done = project.run("audit", project.write("notes.json", '{"hello": 1}'))
    assert (done.code, project.database.exists()) == (2, False)


@pytest.mark.parametrize(("fail_on", "code"), [("stale", 1), ("any", 1), ("contradicted,unsupported", 0), ("stael", 2)])
def test_fail_on_answers_by_exit_code(project, folder, fail_on, code):
    assert project.run("audit", folder, "--fail-on", fail_on).code == code


def test_no_session_is_not_an_all_clear(project):
    assert [project.run("audit").code, project.run("audit", "--fail-on", "any").code] == [0, 3]


def test_this_projects_sessions_are_found_and_outlive_their_transcripts(project, tmp_path, monkeypatch):
    text = (FIXTURES / "transcripts/claude-code.jsonl").read_text()
    cwd = next(record["cwd"] for record in map(json.loads, text.splitlines()) if "cwd" in record)
    name = "".join(character if character.isalnum() else "-" for character in str(project.root))
    (transcript := tmp_path / "claude/projects" / name / "session.jsonl").parent.mkdir(parents=True)
    transcript.write_text(text.replace(cwd, project.root.as_posix()))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    found = project.run("audit")
    assert "STALE" in found.out and f"Looked in {tmp_path / 'claude/projects'}" in found.err
    transcript.unlink()
    (kept,) = project.run("audit", "--json").json
    assert project.run("audit", "--json", "--since", "2999-01-01").json == []
    assert "Steps" in project.run("audit", "--run", kept["run"][:6]).out


def test_a_check_that_runcard_ran_supports_a_claim(project, ledger):
    project.write("test_it.py", "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): ...\n")
    with ledger.run() as run:
        assert run.check(command=[sys.executable, "-m", "unittest"])
        run.say("All tests pass.")
    (found,) = project.run("audit", "--run", run.id, "--json").json
    assert (found["claim"], found["tool_calls"]) == ("supported", 0)
