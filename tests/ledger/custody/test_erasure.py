import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from runcard.ledger import BadInput, Ledger, LedgerError, Refused
from runcard.ledger.api import log_of
from runcard.ledger.base.ids import derived_id, private_workspace
from runcard.ledger.core.events import RunStarted
from runcard.ledger.recording import spool
from runcard.ledger.run import journal_of
from runcard.ledger.runs import starting
from runcard.ledger.store.chain import text_digest
from runcard.ledger.store.codec import Draft, name_digest, seal
from runcard.ledger.workspace.locate import locate
from support.project import FIXTURES, GOOD

SECRET = 'Zelda "Quux" Müller'


def is_gone(project, text=SECRET):
    stored = project.stored_bytes().lower()
    return not any(word.encode() in stored for word in text.lower().replace('"', "").split())


def test_erased_text_is_nowhere_and_does_not_come_back(project, ledger, tmp_path):
    transcript = tmp_path / "chat.json"
    messages = [{"role": "user", "content": f"I am {SECRET}."}, {"role": "assistant", "content": "Hello."}]
    transcript.write_text(json.dumps(messages))
    project.write("people.txt", f"{SECRET}\n")
    run = ledger.run(subject=SECRET)
    run.tool(lambda name: {"found": name}, "look_up")(SECRET)
    run.check(command=["grep", SECRET, "people.txt"])
    project.run("import", transcript)
    assert project.run("search", "Zelda", "--json").json and project.run("runs").code == 0

    assert project.spawn("erase", "--text", SECRET, stdin="n\n").code == 2
    assert project.run("erase", "--text", SECRET, "--dry-run", "--json").json["contents"]
    assert not is_gone(project)
    assert project.spawn("erase", "--text", SECRET, "--reason", f"{SECRET} asked", stdin="y\n").code == 0
    assert is_gone(project)

    project.write("people.txt", f"{SECRET}\nand another\n")
    transcript.write_text(json.dumps([*messages, {"role": "user", "content": f"Yours, {SECRET}"}]))
    run.say(f"A process that was open all along says {SECRET}.")
    for command in (
        ["scan", "--rehash"],
        ["import", transcript],
        ["rebuild"],
        ["scorecard"],
        ["search", "x"],
        ["verify"],
    ):
        assert project.run(*command).code == 0
    assert is_gone(project)
    assert len(project.run("log", "--kind", "text.erased", "--json").json) == 1


def test_no_decision_rests_on_erased_text(project, ledger):
    run = ledger.run()
    run.check(command=GOOD)
    project.run("erase", "--run", run.id, "--yes")
    assert ledger.passed() and ledger.verify().ok
    assert project.run("log", "--kind", "check.finished", "--json").json[0]["erased"]


def test_a_subject_is_erased_with_the_files_that_its_runs_wrote(project, ledger):
    for subject, word in (("c1", "aardvark"), ("c2", "bandicoot")):
        run = ledger.run(subject=subject)
        run.tool(lambda text: project.write("letter.txt", text).name, "write")(word)
    assert project.run("erase", "--subject", "c1", "--yes").code == 0
    assert is_gone(project, "aardvark") and not is_gone(project, "bandicoot") and ledger.verify().ok


def test_age_takes_old_text_and_replaced_files_only(project, ledger, clock):
    clock.advance(hours=-100)
    project.write("kept.txt", "capybara")
    project.write("replaced.txt", "dormouse")
    run = ledger.run()
    run.say("aardvark")
    project.write("replaced.txt", "new")
    ledger.scan()
    clock.advance(hours=100)
    run.say("bandicoot")
    project.run("erase", "--older-than", "2d", "--yes")
    assert [is_gone(project, word) for word in ("aardvark", "dormouse", "bandicoot", "capybara")] == [
        True,
        True,
        False,
        False,
    ]
    assert ledger.verify().ok


def test_the_rest_of_an_erased_transcript_is_imported_without_text(project, ledger, tmp_path):
    lines = (FIXTURES / "transcripts/claude-code.jsonl").read_bytes().splitlines(keepends=True)
    (path := tmp_path / "session.jsonl").write_bytes(b"".join(lines[:4]))
    run = project.run("import", "--json", path).json[0]["run"]
    project.run("erase", "--run", run, "--yes")
    path.write_bytes(b"".join(lines))
    (audit,) = project.run("audit", "--json", path).json
    assert (log_of(ledger).database.rows("SELECT count(*) FROM texts"), audit["certain"]) == ([(0,)], False)


@pytest.mark.parametrize("place", ["path", "contract"])
def test_what_cannot_be_erased_is_named(project, ledger, place):
    project.write("aardvark.txt" if place == "path" else "other.txt", "x")
    ledger.run({"goal": "Help aardvark" if place == "contract" else "g"})
    done = project.run("erase", "--text", "aardvark", "--yes")
    assert (done.code, "permanent part of #" in done.err) == (1, True)


HOLDING = {"goal": "Settle", "owner": "dana", "gate": [{"tool": "mail", "decision": "hold"}]}


def test_a_second_erasure_of_a_subject_finds_what_came_since(project, ledger):
    kept = ledger.run(subject="c2", workspace=None)
    kept.say("capybara")
    first = ledger.run(key="t", subject="c1", workspace=None)
    assert ledger.erase(subject="c1").runs == [first.id]
    first.say("aardvark")
    second = ledger.run(key="t", subject="c1", workspace=None)
    second.say("bandicoot")
    second.stop()
    third = ledger.run(after=second.id, workspace=None)
    third.say("dormouse")
    assert set(ledger.erase(subject="c1").runs) == {first.id, second.id, third.id} and first.id != second.id
    assert is_gone(project, "aardvark bandicoot dormouse") and not is_gone(project, "capybara") and ledger.verify()


def test_a_redacted_key_or_subject_still_finds_its_own_run(project):
    project.write("runcard.toml", r"redact = ['cust-\d+']")
    with Ledger.open(workspace=project.root) as ledger:
        one, two = (ledger.run({}, key=name, subject=name, workspace=None).id for name in ("cust-1", "cust-2"))
        assert ledger.resume("cust-1").id == one != two
        assert ledger.erase(subject="cust-2").runs == [two]


def test_a_run_that_lost_its_subject_to_another_erasure_is_named(project, ledger):
    run = ledger.run(subject="c1", title="aardvark", workspace=None)
    run.say("bandicoot")
    ledger.erase(text="aardvark")
    assert run.id[:8] in project.run("erase", "--subject", "c1", "--yes").err


@pytest.mark.parametrize("racing", [False, True])
def test_an_open_run_cannot_carry_out_erased_arguments(project, ledger, monkeypatch, racing):
    run, sent = ledger.run(HOLDING, subject="c1"), []
    call = run.gate("mail", {"to": "aardvark"}).call
    run.approve(call, by="dana")
    assert run.state
    if racing:  # It comes after the arguments were read, and before the claim.
        monkeypatch.setattr(journal_of(run), "scan", lambda *_: ledger.erase(subject="c1"))
    else:
        project.run("erase", "--subject", "c1", "--yes")
    with pytest.raises(LedgerError, match="erased"):
        run.carry_out(call, lambda to: sent.append(to))
    assert not sent and is_gone(project, "aardvark") and journal_of(run).opening.event.subject is None


def test_nothing_that_remains_confirms_a_guess(project, ledger):
    run, arguments = ledger.run(HOLDING, key="aardvark", subject="c1"), {"to": "bandicoot"}
    call = run.gate("mail", arguments).call
    assert ledger.resume("aardvark").gate("mail", arguments).call == call
    assert name_digest("aardvark") in ledger.path.read_bytes() + Path(f"{ledger.path}-wal").read_bytes()
    ledger.erase(run="aardvark", reason="aardvark asked")
    assert is_gone(project, "aardvark") and name_digest("aardvark") not in ledger.path.read_bytes()
    assert project.run("status", "aardvark").code == 2 and run.id != derived_id("key", "aardvark")
    assert ledger.resume(run.id).gate("mail", arguments).call != call


def test_a_key_from_an_earlier_version_finds_its_run_until_it_is_erased(ledger):
    log, run = log_of(ledger), derived_id("key", "t")
    sealed = seal(Draft(RunStarted(keyed=True, key="t"), run, private_workspace(run)), log.redactor)
    sealed.salt = sealed.salt[:16]
    sealed.text_digest = text_digest(sealed.salt, sealed.text)
    log.append_sealed([sealed])
    assert ledger.run(key="t", workspace=None).id == run
    ledger.erase(run="t")
    assert ledger.run(key="t", workspace=None).id != run and ledger.verify()


def test_a_key_names_its_latest_attempt_and_erases_them_all(ledger):
    def attempt(after):
        return ledger.run(HOLDING, key="t", workspace=None, after=after, reason="again", by="dana")

    first = attempt(None)
    with pytest.raises(Refused, match="still open"):
        attempt("t")
    first.stop()
    second = attempt(first.id)
    assert first.id != second.id == attempt(first.id).id == attempt(None).id == ledger.resume("t").id
    second.stop()
    with pytest.raises(BadInput, match="key belongs to run"):
        attempt(first.id)
    third = attempt("t")
    assert ledger.erase(run="t").runs == [first.id, second.id, third.id]


def test_concurrent_starts_with_one_key_give_one_run(ledger, monkeypatch):
    ledger.run(workspace=None)
    barrier, starter = threading.Barrier(4, timeout=60), starting.starter
    monkeypatch.setattr(starting, "starter", lambda *given: (barrier.wait(), starter(*given))[1])

    def start(_):  # Each has found the key free before any of them writes.
        with Ledger.open(ledger.path) as own:
            return own.run(key="t", workspace=None).id

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(start, range(4)))) == 1


@pytest.mark.parametrize("what", ["subject", "run", "text"])
def test_erasure_reaches_other_and_removed_worktrees(project, tmp_path, what):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *words], cwd=project.root, check=True)

    def holders():
        return {path.name for path in tmp_path.rglob("*") if path.is_file() and b"aardvark" in path.read_bytes()}

    git("init", "-q")
    git("commit", "-qm", "start", "--allow-empty")
    for name in ("present", "removed", "damaged"):
        git("worktree", "add", "-q", tmp_path / name)
        with Ledger.open(workspace=tmp_path / name) as other:
            other.run(key="aardvark", subject="aardvark") if name != "damaged" else other.run()
    git("worktree", "remove", "--force", tmp_path / "removed")
    other.path.write_bytes(b"damaged" * 1000)
    with Ledger.open(workspace=project.root) as ledger:
        ledger.run()
        assert len(ledger.erase(**{what: "aardvark"}, dry_run=True).others) == 2 and len(holders()) == 3
        done = ledger.erase(**{what: "aardvark"})
    assert not holders() and done.unreached == [str(other.path)] and len(done.others) == 2
    assert all(project.run("--ledger", each.ledger, "verify").code == 0 for each in done.others)


def test_a_later_worktree_does_not_store_an_erased_text(project, tmp_path):
    project.write("people.txt", "aardvark\n")
    project.commit()
    assert project.run("check", "--", "cat", "people.txt").code == 0
    assert project.run("erase", "--text", "aardvark", "--yes").code == 0
    project.git("worktree", "add", "-q", tmp_path / "later")
    assert project.run("check", "--", "cat", "people.txt", cwd=tmp_path / "later").code == 0
    assert "aardvark" not in project.run("export", "--jsonl", cwd=tmp_path / "later").out


@pytest.mark.parametrize("place", [0, 1])
def test_a_payload_that_waits_in_another_worktree_is_erased(project, tmp_path, place):
    project.commit()
    project.run("check", "--", "true")
    project.git("worktree", "add", "-q", tmp_path / "other")
    other = locate(tmp_path / "other")
    waiting = Path(spool.folders(other.ledger_path, other)[place], "1.json")
    waiting.parent.mkdir(parents=True)
    waiting.write_text('{"half a payload": "aardvark')
    assert project.run("erase", "--text", "aardvark", "--yes").code == 0
    assert not [path for path in waiting.parent.iterdir() if b"aardvark" in path.read_bytes()]


def test_where_a_check_was_deferred_to_can_be_erased(project, ledger):
    run = ledger.run({"goal": "Ship", "owner": "dana", "check": [{"id": "later", "evidence": "person"}]})
    run.defer("later", to="https://example.com/aardvark", by="dana")
    assert ledger.erase(text="aardvark").permanent == []
    assert is_gone(project, "aardvark")
    assert ledger.verify()
