"""A full disk and a damaged file get a true message, and cost the user nothing."""

import json
import os
import resource

import pytest

from support.project import GOOD, tamper


def room_for(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.mark.parametrize(
    ("name", "command"), [("runcard.toml", "init --force"), (".gemini/settings.json", "hooks install gemini-cli")]
)
def test_a_file_that_cannot_be_rewritten_stays_whole(project, name, command):
    mine = "{}\n" if name.endswith("json") else "# mine\n"
    path = project.write(name, mine)
    done = project.spawn(*command.split(), **room_for(0))
    assert done.code == 2 and str(path) in done.err
    assert path.read_text() == mine and not list(path.parent.glob(".*.swp"))


def test_a_rewritten_file_keeps_its_link_and_mode(project):
    real = project.write("shared.toml", "# mine\n")
    real.chmod(0o664)
    (project.root / "runcard.toml").symlink_to(real)
    assert project.run("init", "--force").code == 0
    assert real.read_text() != "# mine\n" and real.stat().st_mode & 0o777 == 0o664


def test_an_erasure_that_runs_out_of_room_says_how_far_it_got(project):
    project.run("start")
    texts = [*(os.urandom(3000).hex() for _ in range(200)), "ZEBRA-7731"]
    project.spawn(
        "record", stdin="\n".join(json.dumps({"kind": "message.sent", "speaker": "agent", "text": t}) for t in texts)
    )
    done = project.spawn("erase", "--text", "ZEBRA-7731", "-y", **room_for(300_000))
    (erasure,) = project.run("log", "--kind", "text.erased", "--json").json
    assert done.code == 2 and f"recorded at #{erasure['seq']}" in done.err and "erase again" in done.err
    assert project.run("erase", "--text", "ZEBRA-7731", "-y").code == 0
    assert b"ZEBRA-7731" not in project.stored_bytes()


def flip(marker, offset, bits):
    def damage(path):
        flipped = bytearray(marker)
        flipped[offset] ^= bits
        path.write_bytes(path.read_bytes().replace(marker, flipped))  # Everywhere: the first may be in free space.

    return damage


def blank_page(path):
    data = path.read_bytes()
    path.write_bytes(data[:6144] + bytes(2048) + data[8192:])


DAMAGES = {
    "a schema that is not text": flip(b"events_by_workspace ON events", 20, 128),
    "a renamed column": flip(b"critical INTEGER", 0, 1),
    "a blank page": blank_page,
    "a changed event": flip(b"check.finished", 1, 1),
    "a value of another type": lambda path: tamper(path, "UPDATE events SET recorded_us = 'x', occurred_us = 'x'"),
    "a changed view": lambda path: tamper(path, "UPDATE projected_runs SET standing = 'none'"),
    "a lost index": lambda path: tamper(path, "DROP INDEX events_by_kind"),
}


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_damage_is_named_by_doctor_and_crashes_no_command(project, damage):
    project.run("check", "--", GOOD)
    project.run("runs")
    assert project.run("doctor", "--json").json["findings"][0]["status"] == "ok"
    damage(project.database)
    ledger = project.run("doctor", "--json").json["findings"][0]
    assert ledger["status"] == "problem" and "is damaged" in ledger["detail"]
    for command in ("verify", "status", "passed", "log", "runs", "scorecard", "replay", "rebuild", "check"):
        done = project.run(command)  # It raises what would have been a traceback.
        assert done.code != 2 or done.err


def test_a_damaged_ledger_is_mended_as_its_message_says(project):
    project.commit()
    project.run("check", "--", GOOD)
    DAMAGES["a schema that is not text"](project.database)
    assert "Move it aside, and the next command restores it" in project.run("passed").err
    project.database.rename(project.root.parent / "damaged.db")
    assert project.run("passed").code == 0
