import json
import shutil
import sqlite3
import sys
import zlib
from contextlib import closing

import pytest

from runcard.ledger.api import log_of
from runcard.ledger.recording import batch
from runcard.ledger.store import memo
from runcard.ledger.transcripts.files import looks
from runcard.projections.audit import sessions
from support.project import FIXTURES, tamper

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


@pytest.fixture
def worked(monkeypatch):
    """The files that were read and the number of audits that were made, in one `audit`."""
    monkeypatch.setattr(looks, "is_settled", lambda *_: True)
    read, made, reading, auditing = [], [], batch.read_transcripts, sessions.audit_run
    monkeypatch.setattr(batch, "read_transcripts", lambda path: read.append(path.name) or reading(path))
    monkeypatch.setattr(sessions, "audit_run", lambda *given: made.append(1) or auditing(*given))

    def work(project, folder):
        del read[:], made[:]
        work.audits = project.run("audit", "--json", folder).json
        return sorted(read), len(made)

    return work


EVERYTHING = ([f"{client}.jsonl" for client in CLIENTS], 3)


def test_a_second_audit_follows_only_what_changed(project, folder, worked):
    whole = (session := folder / "claude-code.jsonl").read_bytes()
    session.write_bytes(b"".join(whole.splitlines(keepends=True)[:5]))
    assert worked(project, folder) == EVERYTHING
    first = worked.audits
    assert (worked(project, folder), worked.audits) == (([], 0), first)
    session.write_bytes(whole)
    assert worked(project, folder) == (["claude-code.jsonl"], 1)
    assert {run["claim"] for run in worked.audits} == {"stale"} != {run["claim"] for run in first}
    (folder / "unused.jsonl").touch()
    assert worked(project, folder) == (["unused.jsonl"], 0)
    assert project.run("annotate", "--run", first[0]["run"], "--label", "seen=yes").code == 0
    assert worked(project, folder) == (["unused.jsonl"], 1)


@pytest.mark.parametrize("place", ["claude-code/subagents/agent-a.jsonl", "agent-a.jsonl"])
def test_a_subagent_that_appears_or_grows_is_read_with_its_session(project, folder, worked, place):
    worked(project, folder)
    head = {"type": "assistant", "isSidechain": True, "agentId": "a", "sessionId": "claude-code"}
    lines = [json.dumps(head | {"uuid": said, "message": {"content": said}}) + "\n" for said in ("One", "Two")]
    for count in (1, 2):
        project.write(folder / place, "".join(lines[:count]))
        assert worked(project, folder) == (["claude-code.jsonl"], 1)


def test_a_file_that_may_still_be_changing_is_read_again(project, folder, worked, monkeypatch):
    monkeypatch.setattr(looks, "is_settled", lambda *_: False)
    worked(project, folder)
    assert worked(project, folder) == (EVERYTHING[0], 0)


def test_other_code_other_terms_and_a_rebuild_refresh_every_audit(project, folder, worked, monkeypatch):
    worked(project, folder)
    project.run("rebuild")
    assert worked(project, folder) == EVERYTHING
    project.write("runcard.toml", '[[claim]]\nphrase = "refunded"\ntool = "refund"\n')
    assert worked(project, folder) == ([], 3)
    tamper(project.database, "UPDATE projected_memo SET answer = x'00'")
    assert worked(project, folder) == EVERYTHING
    monkeypatch.setattr(memo, "code_version", lambda _: 1)
    assert worked(project, folder) == EVERYTHING


@pytest.mark.parametrize("by_text", [True, False])
def test_what_is_kept_of_an_audit_holds_nothing_erased(project, folder, worked, by_text):
    def kept():
        with closing(sqlite3.connect(project.database)) as database:
            return b"".join(zlib.decompress(data) for (data,) in database.execute("SELECT answer FROM projected_memo"))

    folder = folder.rename(folder.with_name("ada-lovelace"))
    worked(project, folder)
    assert b"ada-lovelace" in kept()
    for words in [["--text", "ada-lovelace"]] if by_text else [["--run", each["run"]] for each in worked.audits]:
        assert project.run("erase", *words, "--yes").code == 0
    assert worked(project, folder) == EVERYTHING
    assert b"ada-lovelace" not in kept()


def test_answers_from_before_an_erasure_are_not_saved_after_it(project, folder, ledger):
    project.run("import", folder)
    late = memo.Memo(log_of(ledger))
    late.put("question", b"sessions")
    assert project.run("erase", "--text", "sessions", "--yes").code == 0
    late.save()
    assert not log_of(ledger).database.rows("SELECT 1 FROM sqlite_master WHERE name = 'projected_memo'")


def test_finding_no_session_here_points_to_those_that_the_ledger_holds(project, folder):
    assert "ledger holds" not in project.run("audit").err
    project.run("import", folder)
    assert "The ledger holds 3 other sessions: see `runcard runs`" in project.run("audit").err
