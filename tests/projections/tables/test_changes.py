"""The view `changes` has each change once, with who made it."""

import random

import pytest

from runcard.ledger.api import log_of
from runcard.ledger.core import events as ev
from runcard.ledger.store.codec import Draft
from runcard.projections import query
from runcard.projections.tables.integrity import first_altered_run
from support.postmortem import call, imported


def values(ledger, sql):
    return [tuple(row.values()) for row in query(ledger, sql)]


def edit_by_hand(project, path, text):
    project.write(path, text)
    assert project.run("scan").code == 0


def test_each_change_says_who_made_it(project, ledger):
    run = ledger.run({"goal": "g", "check": [{"id": "build", "run": "echo 1 > built.txt", "outputs": ["built.txt"]}]})
    run.exec("echo 1 > a.py")
    run.check()
    assert values(ledger, "SELECT count(*) FROM changes") == [(2,)]
    edit_by_hand(project, "a.py", "2")
    edit_by_hand(project, "a.py", "3")

    assert values(ledger, "SELECT path, made_by, check_id FROM changes ORDER BY seq") == [
        ("a.py", "agent", None),
        ("built.txt", "check", "build"),
        ("a.py", "unknown", None),
        ("a.py", "unknown", None),
    ]
    assert values(ledger, "SELECT changes, made_by FROM artifacts WHERE path = 'a.py'") == [(1, "agent")]


def test_an_edit_that_was_both_observed_and_reported_is_one_change(ledger):
    def changed(path, basis):
        return ev.ArtifactChanged(changes=(ev.Change(path, ev.UNSEEN, ev.UNSEEN),), basis=basis, call="c0")

    run = imported(ledger, call("Edit"), changed("/p/a.py", "reported"), changed("/p/data.py", "reported"), cwd="/p")
    log_of(ledger).append([Draft(changed("a.py", "observed"), run.id)])
    assert values(ledger, "SELECT path, basis FROM changes") == [("data.py", "reported"), ("a.py", "observed")]


@pytest.mark.parametrize("seed", range(3))
def test_every_change_is_listed_once_however_runs_overlap_and_queries_fall(project, ledger, seed):
    chance = random.Random(seed)
    edit_by_hand(project, "found.txt", "there before the first scan")
    edit_by_hand(project, "early.txt", "before any run")
    expected = [("early.txt", "unknown")]
    runs = [ledger.run({"goal": "first"})]
    for number in range(16):
        path = f"{number}.txt"
        match chance.choice(["start", "call", "hand", "hand", "note", "query"]):
            case "start":
                runs.append(ledger.run({"goal": path}))
            case "call":
                chance.choice(runs).exec(f"echo 1 > {path}")
                expected.append((path, "agent"))
            case "hand":
                edit_by_hand(project, path, "1")
                expected.append((path, "unknown"))
            case "note":
                chance.choice(runs).annotate("Seen")
            case "query":
                query(ledger, "SELECT 1")

    assert values(ledger, "SELECT path, made_by FROM changes ORDER BY seq") == expected
    assert first_altered_run(log_of(ledger)) is None
