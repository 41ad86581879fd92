"""A database whose tables the first release made, with machines of both versions."""

import os

import pytest

from runcard.ledger.core import events as ev
from runcard.projections.fleet import push as sending
from runcard.projections.fleet import schema
from runcard.projections.tables.schema import ALL_COLUMNS
from support.fleet import Database, pushed
from support.postmortem import call, imported
from support.project import FIXTURES

LONG = "word " * 100 + "\0 a\\u0000b ModuleNotFoundError"


@pytest.fixture
def roles(fleet, postgres):
    """A machine and a reader, with the grants of docs/fleet.md on the released tables."""
    fleet.rows((FIXTURES / "format-1" / "fleet.sql").read_text())
    machine, reader = names = [f"runcard_test_{os.urandom(6).hex()}" for _ in range(2)]
    for name, rights in ((machine, "SELECT, INSERT, DELETE"), (reader, "SELECT")):
        fleet.rows(f"""CREATE ROLE {name} LOGIN PASSWORD 'sesame'; GRANT USAGE ON SCHEMA runcard TO {name};
            GRANT {rights} ON ALL TABLES IN SCHEMA runcard TO {name}""")
    fleet.rows(f"GRANT UPDATE ON runcard.ledgers TO {machine}")
    yield [fleet.as_role(name, "sesame") for name in names]
    fleet.rows(f"DROP OWNED BY {', '.join(names)}")
    Database(postgres).rows(f"DROP ROLE {', '.join(names)}")


@pytest.fixture
def run(ledger):
    run = imported(ledger, ev.MessageSent(speaker="user", text="Fix it"), call("a", output=LONG), "Tests pass.")
    run.annotate("zebra", labels={"cause": "import"})
    return run


def test_a_machine_pushes_before_the_upgrade_and_needs_no_new_grant_after_it(project, fleet, roles, run):
    machine, reader = roles
    done = project.run("push", machine.url, "--with-text")
    assert done.code == 0 and "--set-up" in done.err
    assert reader.rows("SELECT key, value FROM labels") == [("cause", "import")]
    assert project.run("report", "tools", "--from", reader.url).out == project.run("report", "tools").out
    assert "--set-up" in project.run("report", "claims", "--from", reader.url).err
    assert pushed(project, machine, "--with-text")["runs"] == 0

    sending.set_up(fleet.url)
    assert pushed(project, machine, "--with-text")["runs"] == 1
    for view, columns in ALL_COLUMNS.items():
        sql = f"SELECT {schema.quoted(columns)} FROM {view}"
        here, there = (project.run("query", sql, "--json", *words).json for words in ((), ("--from", reader.url)))
        assert sorted(there, key=str) == sorted(here, key=str), view
    assert reader.rows("SELECT text FROM outputs") == [(LONG.replace("\0", "␀"),)]
    with pytest.raises(Exception, match="permission denied"):
        reader.rows("DELETE FROM notes")


def test_an_owner_upgrades_by_pushing_and_stores_each_text_once(project, fleet, roles, run):
    pushed(project, fleet, "--with-text")
    assert fleet.rows("SELECT title, problems FROM runs") == [("Fix it", 1)]
    assert fleet.everything().count("ModuleNotFoundError") == 1


def test_an_older_machine_leaves_no_stale_row_in_a_table_that_it_does_not_know(project, fleet, roles, run):
    sending.set_up(fleet.url)
    pushed(project, roles[0], "--with-text")
    assert fleet.rows("SELECT text FROM notes") == [("zebra",)]
    roles[0].rows("DELETE FROM runs WHERE run = %s", run.id)
    assert fleet.rows("SELECT (SELECT count(*) FROM notes), (SELECT count(*) FROM messages)") == [(0, 0)]
