import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runcard.ledger import Ledger
from runcard.ledger.api import log_of
from runcard.ledger.custody import checkpoints
from runcard.ledger.store import chain
from support.keys import make_key
from support.project import GOOD, tamper

EVENTS = 14


@pytest.fixture
def kept(project, tmp_path):
    """A closed ledger, and its checkpoint."""
    with Ledger.open() as ledger:
        run = ledger.run()
        run.check(command=GOOD)
        while log_of(ledger).head() < EVENTS:
            run.say("A step " * 100)
    (tmp_path / "checkpoint").write_text(project.run("checkpoint").out)
    return tmp_path / "checkpoint"


def rechain(path):
    """What a careful forger does after an edit."""
    connection = sqlite3.connect(path)
    previous = chain.genesis(connection.execute("SELECT id FROM ledger").fetchone()[0])
    for row in connection.execute(f"SELECT {chain.COLUMNS} FROM events ORDER BY seq").fetchall():
        previous = chain.link(previous, (*row[:9], row[10]), chain.sha256(row[9].encode()).digest(), row[11])
        connection.execute("UPDATE events SET hash = ? WHERE seq = ?", (previous, row[0]))
    connection.commit()
    connection.close()


def renumber(mapping):
    return [f"UPDATE {table} SET seq = {step}" for table in ("events", "texts") for step in (f"-({mapping})", "-seq")]


def attack(kind, at, other):
    copy = f"INSERT INTO events ({chain.COLUMNS}) SELECT {chain.COLUMNS.replace('seq', str(at), 1)} FROM events"
    return {
        "change": [f"UPDATE events SET actor = 'mallory' WHERE seq = {at}"],
        "remove": [f"DELETE FROM {table} WHERE seq = {at}" for table in ("events", "texts")]
        + renumber(f"seq - (seq > {at})"),
        "reorder": renumber(f"CASE seq WHEN {at} THEN {other} WHEN {other} THEN {at} ELSE seq END"),
        "insert": [*renumber(f"seq + (seq >= {at})"), f"{copy} WHERE seq = {other + (other >= at)}"],
        "cut": [f"DELETE FROM {table} WHERE seq >= {at}" for table in ("events", "texts")],
    }[kind]


@settings(max_examples=150)
@given(
    kind=st.sampled_from(["change", "remove", "reorder", "insert", "cut"]),
    places=st.lists(st.integers(1, EVENTS), min_size=2, max_size=2, unique=True),
    careful=st.booleans(),
)
def test_any_tampering_is_detected(project, kept, kind, places, careful):
    at, other = places
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(project.database, Path(folder, "copy.db"))
        tamper(copy, *attack(kind, at, other))
        if careful:
            rechain(copy)
        found = project.run("--ledger", copy, "verify", "--against", kept, "--json")
        assert (found.code, found.json["ok"]) == (1, False)
        if not careful:
            assert found.json["first_bad_seq"] == (min(places) if kind == "reorder" else at)
            needs_checkpoint = kind == "cut" or (kind, at) == ("remove", EVENTS)
            assert project.run("--ledger", copy, "verify").code == (0 if needs_checkpoint else 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_ledger_may_grow_past_its_checkpoint(project, kept, encoding):
    kept.write_bytes(kept.read_text().replace("\n", "\r\n").encode(encoding))
    project.run("check")
    assert project.run("verify", "--against", kept).code == 0


def test_another_ledger_or_none_does_not_fit(project, kept):
    project.database.unlink()
    assert project.run("verify", "--against", kept).code == 1
    project.run("check", "--", GOOD)
    assert "the checkpoint is of ledger" in project.run("verify", "--against", kept).out
    assert project.run("verify", "--against", project.root / "value.txt").code == 2


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        (
            'UPDATE texts SET data = CAST(\'{"text":"other"}\' AS BLOB) WHERE seq = 9',
            "#9 cannot be trusted: its text was altered",
        ),
        ("DELETE FROM texts WHERE seq = 9", "no erasure accounts"),
        ("UPDATE contents SET data = NULL", "the stored copy of value.txt"),
        ("UPDATE contents SET data = x'789c030000000001'", "the stored copy of value.txt"),
        ("UPDATE projected_runs SET verdict = 'fail'", "runcard rebuild"),
    ],
)
def test_text_files_and_projections_are_checked_too(project, kept, statement, said):
    project.run("runs")
    assert project.run("verify").code == 0
    tamper(project.database, statement)
    found = project.run("verify")
    assert (found.code, said in found.out) == (1, True)


def test_a_signed_checkpoint_is_held_to_its_signer_and_openssh_agrees(project, kept, tmp_path):
    key, public = make_key(tmp_path, "dana")
    make_key(tmp_path, "mallory")
    assert project.run("verify", "--against", kept, "--signer", f"{key}.pub").code == 1
    kept.write_text(project.run("checkpoint", "--sign", key).out)
    codes = [
        project.run("verify", "--against", kept, "--signer", tmp_path / f"{n}.pub").code for n in ("dana", "mallory")
    ]
    assert codes == [0, 1]
    made = checkpoints.parse(kept.read_text(), "")
    (tmp_path / "sig").write_text(made.signature)
    (tmp_path / "signers").write_text(f"dana {public}\n")
    command = ["ssh-keygen", "-Y", "verify", "-f", "signers", "-I", "dana", "-n", "runcard-checkpoint", "-s", "sig"]
    assert subprocess.run(command, cwd=tmp_path, input=made.statement.encode(), capture_output=True).returncode == 0
    kept.write_text(kept.read_text().replace(f"events {EVENTS}", "events 3"))
    assert "signature is not good" in project.run("verify", "--against", kept).out
