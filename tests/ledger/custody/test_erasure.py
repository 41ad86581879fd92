import json

import pytest

from runcard.ledger.api import log_of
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
