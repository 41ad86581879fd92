import base64
import hashlib
import json
import os
import threading

import pytest

from runcard.ledger import Ledger
from support.keys import make_key
from support.project import FIXTURES, GOOD, Project, tamper


@pytest.fixture
def elsewhere(tmp_path):
    return Project(tmp_path / "auditor")


@pytest.fixture
def bundle(project, ledger, tmp_path):
    """A PASS, another run's private words, and then a change that nobody has scanned."""
    run = ledger.run()
    run.say("Shown to the auditor")
    run.check(command=GOOD)
    ledger.run({"goal": "Private goal"}).say("Private words")
    project.write("value.txt", "bad\n")
    assert project.run("export", run.id, "-o", tmp_path / "bundle").code == 0
    return tmp_path / "bundle"


def test_a_bundle_verifies_elsewhere_and_shows_the_later_invalidation(bundle, elsewhere):
    found = elsewhere.run("verify", bundle, "--json").json
    assert (found["ok"], found["runs"][0]["verdict"]["standing"]) == (True, "invalidated")
    assert f"As of #{found['as_of']}" in elsewhere.run("verify", bundle).out
    assert "Shown to" in bundle.read_text() and "Private" not in bundle.read_text()


@pytest.mark.parametrize("how", ["drop", "withhold", "reword", "no text"])
def test_a_bundle_cannot_hide_or_alter_an_event(bundle, elsewhere, how):
    lines = [json.loads(line) for line in bundle.read_text().splitlines()]
    change, message = (
        [line for line in lines if line.get("header", [0] * 4)[3] == kind and "body" in line][-1]
        for kind in ("artifact.changed", "message.sent")
    )
    if how == "drop":
        lines.remove(change)
    elif how == "withhold":
        change["body_digest"] = base64.b64encode(hashlib.sha256(change.pop("body").encode()).digest()).decode()
    elif how == "reword":
        message["text"] = message["text"].replace("Shown", "Hidden")
    else:
        del message["text"]
    bundle.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    assert elsewhere.run("verify", bundle).code == 1
    assert (elsewhere.run("import", bundle).code, elsewhere.database.exists()) == (2, False)


def test_an_older_bundle_fails_against_a_later_checkpoint(project, bundle, elsewhere, tmp_path):
    project.run("annotate", "Later")
    (tmp_path / "checkpoint").write_text(project.run("checkpoint").out)
    assert elsewhere.run("verify", bundle, "--against", tmp_path / "checkpoint").code == 1


@pytest.mark.parametrize("source", ["bundle", "ledger"])
def test_a_copy_keeps_its_origin_and_its_standing(project, bundle, elsewhere, tmp_path, source):
    path = bundle if source == "bundle" else project.database
    elsewhere.run("check", "--", "true")
    run = elsewhere.run("import", "--json", path).json[0]["run"]
    assert elsewhere.run("import", "--json", path).json[0]["added"] == 0
    card = elsewhere.run("status", run, "--json").json
    assert (card["copied"]["source"], card["verdict"]["invalidated_by"]["paths"]) == (str(path), ["value.txt"])
    assert elsewhere.run("checkout", run, tmp_path / "files", "--at", card["verdict"]["seq"]).code == 0
    assert (tmp_path / "files/value.txt").read_text() == "good\n"
    assert [elsewhere.run(*command).code for command in (["verify"], ["passed"], ["check", "--run", run])] == [0, 0, 2]


def test_a_copied_pass_says_nothing_about_the_same_path_here(project, tmp_path):
    project.run("check", "--", GOOD)
    project.run("export", "-o", tmp_path / "bundle")
    project.run("--ledger", tmp_path / "other.db", "import", tmp_path / "bundle")
    assert project.run("--ledger", tmp_path / "other.db", "passed").code == 3


def test_a_tampered_ledger_is_not_imported(project, elsewhere):
    project.run("check", "--", "false")
    tamper(project.database, "UPDATE events SET actor = 'x' WHERE seq = 3")
    assert "#3 cannot be trusted" in elsewhere.run("import", project.database).err


def test_a_receipt_is_held_to_a_commits_files_without_the_ledger(project, ledger, tmp_path):
    receipt = tmp_path / "receipt.json"
    project.commit()
    assert project.run("export", "--receipt", "-o", receipt).code == 2 and not receipt.exists()
    run = ledger.run()
    run.say("A private prompt", "user")
    run.check(command=GOOD)
    project.run("export", "--receipt", "-o", receipt)
    statement = json.loads(receipt.read_text())
    assert (statement["_type"], "private" in receipt.read_text()) == ("https://in-toto.io/Statement/v1", False)
    assert statement["subject"][0]["digest"]["gitCommit"] == project.git("rev-parse", "HEAD").strip()
    project.git("clone", "-q", ".", str(tmp_path / "clone"))
    assert "only its author's word" in project.run("verify", receipt, cwd=tmp_path / "clone").out
    project.write("value.txt", "bad\n")
    project.commit()
    assert [project.run("verify", receipt, "--commit", commit).code for commit in ("HEAD", "HEAD~1")] == [1, 0]


def test_a_signed_receipt_cannot_be_edited(project, tmp_path):
    key, receipt = make_key(tmp_path, "dana")[0], tmp_path / "receipt.json"
    project.run("check", "--", GOOD)
    project.run("export", "--receipt", "--sign", key, "-o", receipt)
    project.commit()
    assert project.run("verify", receipt, "--signer", f"{key}.pub").code == 0
    envelope = json.loads(receipt.read_text())
    foreign = {"keyid": "a CI service", "sig": base64.b64encode(b"another scheme").decode()}
    for signatures, code in (([foreign, *envelope["signatures"]], 0), ([foreign], 1), ([], 1)):
        receipt.write_text(json.dumps(envelope | {"signatures": signatures}))
        assert project.run("verify", receipt, "--signer", f"{key}.pub").code == code
    payload = base64.b64decode(envelope["payload"])
    receipt.write_text(json.dumps(envelope | {"payload": base64.b64encode(payload.replace(b"grep", b"make")).decode()}))
    assert project.run("verify", receipt).code == 1
    receipt.write_bytes(payload)
    assert project.run("verify", receipt, "--signer", f"{key}.pub").code == 1


@pytest.mark.parametrize("source", ["claude-code", "codex", "gemini-cli", None])
def test_atif_passes_its_validator_and_reads_back(project, tmp_path, source):
    from atif import Trajectory

    if source:
        project.run("import", FIXTURES / f"transcripts/{source}.jsonl")
    else:
        project.run("exec", "--", "true")
        project.run("check", "--", GOOD)
    project.run("export", "--atif", "-o", tmp_path / "run.json")
    calls = sum(
        len(step.tool_calls or ()) for step in Trajectory.model_validate_json((tmp_path / "run.json").read_text()).steps
    )
    assert calls == project.run("status", "--json").json["tool_calls"] > 0
    assert project.run("audit", "--json", tmp_path / "run.json").json[0]["tool_calls"] == calls


def test_json_lines_are_the_log(project, bundle):
    assert [json.loads(line) for line in project.run("export", "--jsonl").out.splitlines()] == project.run(
        "log", "--json"
    ).json
    assert project.run("export", "--jsonl", "-o", bundle).code == 2


def test_a_backup_is_consistent_while_a_writer_works(project, ledger, tmp_path):
    run, enough = ledger.run(workspace=None), threading.Event()

    def write():
        while not enough.wait(0.001):
            run.say("More " * 200)

    (writer := threading.Thread(target=write)).start()
    try:
        codes = [project.spawn("export", "--backup", "-o", tmp_path / f"{number}.db").code for number in range(2)]
    finally:
        enough.set()
        writer.join()
    assert codes + [project.run("verify", tmp_path / f"{number}.db").code for number in range(2)] == [0] * 4


def test_a_read_only_ledger_answers_everything_and_never_a_false_pass(project, monkeypatch):
    project.run("check", "--", GOOD)
    before, can_write = project.database.read_bytes(), os.access
    monkeypatch.setattr(
        os,
        "access",
        lambda path, mode, **more: can_write(path, mode, **more) and (mode != os.W_OK or ".runcard" not in str(path)),
    )
    for command in ("passed", "status", "scorecard", "runs", "log", "verify", "checkpoint", "search good", "report"):
        assert project.run(*command.split()).code == 0, command
    project.write("value.txt", "bad\n")
    assert (project.run("passed").code, project.run("status", "--json").json["verdict"]["standing"]) == (
        1,
        "invalidated",
    )
    refused = project.run("check")
    assert (refused.code, "Cannot write to" in refused.err, project.database.read_bytes()) == (2, True, before)
    with Ledger.open() as ledger:
        assert ledger.verify().ok
