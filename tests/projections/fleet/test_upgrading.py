"""A database whose tables are older or newer than this runcard."""

import os
import zlib

import pytest

from runcard.ledger.core import events as ev
from runcard.projections.fleet import push as sending
from runcard.projections.fleet import schema
from runcard.projections.tables.schema import ALL_COLUMNS, VIEWS, WHOLE_TEXTS
from support.fleet import Database, pushed
from support.postmortem import call, imported
from support.project import FIXTURES

LONG = "word " * 100 + "\0 a\\u0000b ModuleNotFoundError"
COLUMNS = """SELECT table_name, column_name FROM information_schema.columns
    WHERE table_schema = 'runcard' AND table_name <> 'format'"""


@pytest.fixture
def released(project, fleet, run):
    """The first release's tables, filled with the project's ledger. Returns each table's columns."""
    pushed(project, fleet, "--with-text")
    fleet.rows("ALTER SCHEMA runcard RENAME TO source")
    fleet.rows((FIXTURES / "format-1" / "fleet.sql").read_text())
    tables = {"ledgers": [], "events": []}  # The other tables' triggers need these rows first.
    for table, column in fleet.rows(COLUMNS):
        tables.setdefault(table, []).append(column)
    for table, columns in tables.items():
        names = schema.quoted(columns)
        order = "ORDER BY seq" if table == "events" else ""
        fleet.rows(f"INSERT INTO {table} ({names}) SELECT {names} FROM source.{table} {order}")
    fleet.rows("UPDATE sent SET readers = 1; DROP SCHEMA source CASCADE")
    return tables


@pytest.fixture
def roles(fleet, postgres, released):
    """The machine that pushed the ledger and a reader, with the grants of docs/fleet.md on the released tables."""
    machine, reader = names = [f"runcard_test_{os.urandom(6).hex()}" for _ in range(2)]
    for name, rights in ((machine, "SELECT, INSERT, DELETE"), (reader, "SELECT")):
        fleet.rows(f"""CREATE ROLE {name} LOGIN PASSWORD 'sesame'; GRANT USAGE ON SCHEMA runcard TO {name};
            GRANT {rights} ON ALL TABLES IN SCHEMA runcard TO {name}""")
    fleet.rows(f"GRANT UPDATE ON runcard.ledgers TO {machine}")
    fleet.rows("UPDATE ledgers SET pusher = %s", machine)
    yield [fleet.as_role(name, "sesame") for name in names]
    fleet.rows(f"DROP OWNED BY {', '.join(names)}")
    Database(postgres).rows(f"DROP ROLE {', '.join(names)}")


@pytest.fixture
def run(ledger):
    run = imported(ledger, ev.MessageSent(speaker="user", text="Fix it"), call("a", output=LONG), "Tests pass.")
    run.annotate("zebra", labels={"cause": "import"})
    return run


def rows_in(fleet, tables):
    return {
        table: sorted(fleet.rows(f"SELECT {schema.quoted(columns)} FROM {table}"), key=str)
        for table, columns in tables.items()
    }


def test_an_upgrade_keeps_every_row(project, fleet, released):
    before = rows_in(fleet, released)
    assert all(before[table] for table in ("ledgers", "events", "texts", "sent", "runs", "steps", "labels"))

    assert project.run("push", "--set-up", fleet.url).code == 0

    assert rows_in(fleet, released) == before
    assert fleet.rows("SELECT version FROM format") == [(schema.FORMAT,)]
    assert project.run("verify", "--against", fleet.url).code == 0


def test_a_push_to_older_tables_is_refused_and_changes_nothing(project, ledger, fleet, roles):
    imported(ledger, call("b"))
    before = fleet.everything()

    done = project.run("push", roles[0].url)

    assert done.code == 2 and "Ask its owner to run `runcard push --set-up`" in done.err
    assert fleet.everything() == before


def test_older_tables_can_still_be_read(project, roles):
    reader = roles[1]
    assert project.run("verify", "--against", reader.url).code == 0
    assert project.run("report", "tools", "--from", reader.url).out == project.run("report", "tools").out
    assert "--set-up" in project.run("report", "claims", "--from", reader.url).err


def test_a_machine_needs_no_new_grant_after_the_upgrade(project, fleet, roles):
    machine, reader = roles
    sending.set_up(fleet.url)
    assert pushed(project, machine, "--with-text")["runs"] == 1
    for view, columns in ALL_COLUMNS.items():
        sql = f"SELECT {schema.quoted(columns)} FROM {view}"
        here, there = (project.run("query", sql, "--json", *words).json for words in ((), ("--from", reader.url)))
        assert sorted(there, key=str) == sorted(here, key=str), view
    assert reader.rows("SELECT text FROM outputs") == [(LONG.replace("\0", "␀"),)]
    with pytest.raises(Exception, match="permission denied"):
        reader.rows("DELETE FROM notes")


def test_an_owner_upgrades_by_pushing_and_stores_each_text_once(project, fleet, released):
    pushed(project, fleet, "--with-text")
    assert fleet.rows("SELECT title, all_claims FROM runs") == [("Fix it", 1)]
    assert fleet.everything().count("ModuleNotFoundError") == 1


def test_an_upgrade_drops_the_triggers_that_cleaned_up_after_older_machines(fleet, released):
    fleet.rows("""CREATE FUNCTION follow_runs() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER notes_follow AFTER DELETE ON runs EXECUTE FUNCTION follow_runs('notes')""")

    sending.set_up(fleet.url)

    assert fleet.rows("SELECT tgname FROM pg_trigger WHERE tgname ~ 'follow'") == []


def test_newer_tables_are_refused(project, ledger, fleet, run):
    pushed(project, fleet)
    fleet.rows("UPDATE format SET version = version + 1")
    imported(ledger, call("b"))
    before = fleet.everything()

    for words in (["push"], ["push", "--set-up"], ["report", "--from"], ["verify", "--against"]):
        done = project.run(*words, fleet.url)
        assert done.code == 2 and "Upgrade runcard" in done.err, words
    assert fleet.everything() == before


def test_the_format_is_raised_when_the_views_change():
    """Otherwise an older runcard could push to the new tables, and leave stale rows in those that it does not know."""
    checksum = zlib.crc32(repr((VIEWS, WHOLE_TEXTS)).encode())

    assert (schema.FORMAT, checksum) == (2, 745930542), "Raise FORMAT in fleet/schema.py, then update this pair."
