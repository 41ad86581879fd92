"""Walking a run, checking out its files, and repeating its checks."""

import os

import pytest

from runcard.ledger import Evidence
from runcard.ledger.api import log_of
from runcard.ledger.store.contents import MAX_FILE_BYTES
from support.postmortem import call, imported
from support.project import GOOD

SECRET = "ghp_" + "a1" * 18


def test_each_frame_has_the_card_of_its_moment_and_no_tool_runs(project, ledger, tmp_path):
    run = ledger.run()
    run.exec(f"echo ran >> {tmp_path}/count")
    run.check(command=GOOD)
    project.write("value.txt", "bad\n")
    ledger.scan()
    head = log_of(ledger).head()
    frames = project.run("replay", run.id, "--json").json
    assert [frame["step"] for frame in frames[:4]] == [None, 0, 0, None]
    assert [frame["card"]["verdict"]["standing"] for frame in frames[-2:]] == ["valid", "invalidated"]
    for frame in frames:
        assert frame["card"] == project.run("status", run.id, "--at", frame["seq"], "--json").json
    assert project.run("replay", "--at", frames[2]["seq"], "--json").json == frames[:3]
    assert project.run("replay", "--cards").out.count("History: as of") == len(frames)
    assert ((tmp_path / "count").read_text(), log_of(ledger).head()) == ("ran\n", head)


def test_checkout_writes_the_files_of_an_event_and_names_those_that_are_not_exact(project, ledger, tmp_path):
    project.write("env", f"KEY={SECRET}\n")
    project.write("big", b"x" * (MAX_FILE_BYTES + 1))
    run = ledger.run()
    then = run.check(command=GOOD).verdict_seq
    run.exec("echo bad > value.txt")
    done = project.run("checkout", run.id, tmp_path / "then", "--at", then)
    assert "env: written with secrets redacted" in done.out and "big: not kept" in done.out
    project.run("checkout", run.id, tmp_path / "last")
    assert [(tmp_path / name / "value.txt").read_text() for name in ("then", "last")] == ["good\n", "bad\n"]
    assert project.run("checkout", run.id, tmp_path / "then").code == 2
    assert "no workspace" in project.run("checkout", imported(ledger, call("f")).id, tmp_path / "none").err


def test_checkout_leaves_no_link_that_leads_out(project, ledger, tmp_path):
    for name, target in (("here", "."), ("up", "here/.."), ("away", "../x")):
        os.symlink(target, project.root / name)
    done = project.run("checkout", ledger.run().id, tmp_path / "copy", "--json").json
    assert sorted(done["outside"]) == ["away", "up"] and sorted(os.listdir(tmp_path / "copy")) == ["here", "value.txt"]


def recheck(project, *words):
    done = project.run("replay", "--recheck", "--json", *words).json
    return done["outcome"], done["checks"][0]["why"] or ""


def test_a_recheck_runs_on_the_frozen_files_and_counts_for_nothing(project, ledger):
    then = ledger.check(command=GOOD).verdict_seq
    project.write("value.txt", "bad\n")
    ledger.check()
    head = log_of(ledger).head()
    assert recheck(project) == recheck(project, "--at", then) == ("repeats", "")
    assert log_of(ledger).head() == head and not ledger.passed()


@pytest.mark.parametrize(("ignore", "outcome"), [("", "differs"), ("*.local\n", "unknown")])
def test_another_result_is_an_alarm_only_if_no_ignored_file_could_explain_it(
    project, ledger, tmp_path, ignore, outcome
):
    project.write(".gitignore", ignore)
    project.write("settings.local", "")
    assert ledger.check(command=["mkdir", str(tmp_path / "once")])
    assert recheck(project)[0] == outcome


@pytest.mark.parametrize(
    ("content", "said"),
    [(SECRET, "redacted"), (b"x" * (MAX_FILE_BYTES + 1), "not kept"), ("x", "erased")],
    ids=["redacted", "large", "erased"],
)
def test_a_file_that_is_not_exact_makes_the_answer_unknown(project, ledger, content, said):
    project.write("other.txt", content)
    ledger.check(command="true")
    if said == "erased":
        with log_of(ledger).database as connection:
            connection.execute("UPDATE contents SET data = NULL")
    project.write("other.txt", "since changed")
    outcome, why = recheck(project)
    assert outcome == "unknown" and "other.txt" in why and said in why


def test_a_file_that_a_check_does_not_cover_raises_no_doubt(project, ledger):
    project.write("other.txt", SECRET)
    ledger.check(command=GOOD, covers=["value.txt"])
    project.write("other.txt", "since changed")
    assert recheck(project)[0] == "repeats"


def test_a_command_that_is_redacted_is_not_run(project, ledger):
    ledger.check(command=f"echo {SECRET}")
    (check,) = project.run("replay", "--recheck", "--json").json["checks"]
    assert (check["outcome"], check["result"]) == ("unknown", None)


def test_a_command_that_names_the_workspace_gets_the_frozen_files(project, ledger):
    ledger.check(command=f"grep -q good {project.root}/value.txt")
    project.write("value.txt", "bad\n")
    assert recheck(project) == ("repeats", "")


def test_a_judged_check_cannot_be_repeated(project, ledger):
    run = ledger.run({"goal": "Read", "check": [{"id": "w", "done": "Reads well", "evidence": "calculation"}]})
    assert "no verdict" in project.run("replay", "--recheck").err
    run.judge("w", "pass", "fine", evidence=Evidence(calculation="1 + 1 = 2"), by="kim")
    assert recheck(project) == ("unknown", "it was judged by someone, not executed")
