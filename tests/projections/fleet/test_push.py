"""What reaches the server, and what it refuses."""

import os
import shutil
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from runcard.ledger.api import log_of
from runcard.ledger.core.events import Actor, MessageSent
from runcard.ledger.store import chain
from runcard.ledger.store.codec import Draft
from runcard.projections.fleet import push as sending
from runcard.projections.tables.schema import ALL_COLUMNS
from support.fleet import Database, machine, needs, pushed
from support.postmortem import call, checking, imported, make_read_only, shell
from support.project import GOOD, tamper, wait_for


def local(project, sql):
    with closing(sqlite3.connect(project.database)) as connection:
        return connection.execute(sql).fetchall()


def rewrite(project):
    """Turns each failure into a pass, and makes every hash good again."""
    previous, statements = chain.genesis(local(project, "SELECT id FROM ledger")[0][0]), []
    for row in local(project, f"SELECT {chain.COLUMNS} FROM events ORDER BY seq"):
        body = row[9].replace('"result":"fail"', '"result":"pass"')
        previous = chain.link(previous, (*row[:9], row[10]), sha256(body.encode()).digest(), row[11])
        statements.append(("UPDATE events SET body = ?, hash = ? WHERE seq = ?", (body, previous, row[0])))
    tamper(project.database, "BEGIN", *statements, "COMMIT")


def held(fleet, project):
    ((ledger,),) = local(project, "SELECT id FROM ledger")
    return fleet.rows("SELECT seq, body, hash FROM events WHERE ledger = %s ORDER BY seq", ledger)


def is_whole(fleet, project):
    ((ledger,),) = local(project, "SELECT id FROM ledger")
    steps = "SELECT run, step, seq, status FROM steps {} ORDER BY seq"
    return held(fleet, project) == local(project, "SELECT seq, body, hash FROM events ORDER BY seq") and fleet.rows(
        steps.format("WHERE ledger = %s"), ledger
    ) == local(project, steps.format(""))


def test_of_eight_at_once_the_killed_one_resumes_and_the_rewritten_one_is_refused(tmp_path, fleet):
    projects = []
    for number in range(8):
        with machine(tmp_path / f"machine{number}") as (project, ledger):
            imported(ledger, *[call("look")] * (sending.EVENTS_PER_COMMIT // 2 + 50 if number == 6 else 20))
            ledger.check(command="false")
        projects.append(project)
    *steady, killed, rewritten = projects
    pushed(rewritten, fleet)
    true_history = held(fleet, rewritten)
    rewrite(rewritten)
    assert rewritten.run("rebuild").code == rewritten.run("verify").code == 0
    # The long ledger's second batch waits here, inside its transaction, until the test lets go.
    fleet.rows(f"""CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE TRIGGER stall AFTER INSERT ON events FOR EACH ROW
        WHEN (NEW.seq = {sending.EVENTS_PER_COMMIT + 10}) EXECUTE FUNCTION stall()""")
    waiting = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"

    with fleet.connect() as gate:
        gate.execute("SELECT pg_advisory_lock(1)")
        pushes = [project.start("push", fleet.url) for project in projects]
        wait_for(lambda: gate.execute(waiting).fetchall(), 120)
        pushes[6].kill()
        said = [each.communicate()[1] for each in pushes]
        assert len(held(fleet, killed)) == sending.EVENTS_PER_COMMIT
        assert "Part-way through a push: 1" in killed.run("report", "--from", fleet.url).err

    assert [each.returncode for each in pushes] == [0] * 6 + [-9, 1], said
    assert pushed(killed, fleet)["events"] < 200
    assert all(is_whole(fleet, project) for project in (*steady, killed))
    assert "rewritten" in said[7] and held(fleet, rewritten) == true_history
    assert "Refused since then: 1" in killed.run("report", "--from", fleet.url).err
    assert [project.run("verify", "--against", fleet.url).code for project in projects] == [0] * 7 + [1]


def test_first_pushes_of_one_ledger_at_once_make_one_copy_and_no_alarm(project, ledger, fleet):
    imported(ledger, *[call("look")] * 20)
    pushes = [project.start("push", fleet.url) for _ in range(3)]
    said = [each.communicate()[1] for each in pushes]
    assert [each.returncode for each in pushes] == [0, 0, 0], said
    assert is_whole(fleet, project)


def test_a_push_sends_only_what_is_new(project, ledger, fleet):
    imported(ledger, call("a"))
    first = pushed(project, fleet)
    assert pushed(project, fleet) == first | {"events": 0, "runs": 0}
    imported(ledger, call("b"))
    second = pushed(project, fleet)
    assert (second["events"], second["runs"]) == (second["as_of"] - first["as_of"], 1)
    assert is_whole(fleet, project)


def test_runs_that_arrived_before_an_interruption_are_not_sent_again(project, ledger, fleet, monkeypatch):
    for tool in "abc":
        imported(ledger, call(tool))
    sending.set_up(fleet.url)
    fleet.rows("ALTER TABLE steps ADD CONSTRAINT outage CHECK (tool <> 'c')")
    monkeypatch.setattr(sending, "ROWS_PER_COMMIT", 1)
    assert project.run("push", fleet.url).code == 2
    fleet.rows("ALTER TABLE steps DROP CONSTRAINT outage")
    assert pushed(project, fleet)["runs"] == 1 and is_whole(fleet, project)


def test_newer_readers_send_every_run_again_and_a_newer_column_is_added(project, ledger, fleet, monkeypatch):
    imported(ledger, call("a"))
    pushed(project, fleet)
    fleet.rows("ALTER TABLE steps DROP COLUMN tool")
    monkeypatch.setattr(sending, "code_version", lambda: 1)
    assert pushed(project, fleet)["runs"] == 1 and fleet.rows("SELECT tool FROM steps") == [("a",)]


def test_a_ledger_restored_from_an_old_copy_is_refused_even_once_it_has_grown(project, fleet, tmp_path):
    project.run("check", "--", GOOD)
    shutil.copy(project.database, tmp_path / "old.db")
    project.run("check", "--", "false")
    pushed(project, fleet)
    shutil.copy(tmp_path / "old.db", project.database)

    done = project.run("push", fleet.url)
    assert done.code == 1 and "cut or rolled back" in done.err
    assert project.run("verify", "--against", fleet.url).code == 1
    project.run("check"), project.run("check")
    assert project.run("push", fleet.url).code == 1
    assert fleet.rows("SELECT verdict FROM runs") == [("revise",)]


@pytest.mark.parametrize(
    "edit", ["UPDATE events SET body = replace(body, 'fail', 'pass')", "UPDATE texts SET data = CAST('{}' AS BLOB)"]
)
def test_an_altered_ledger_sends_nothing(project, fleet, edit):
    project.run("check", "--", "false")
    tamper(project.database, edit)
    assert project.run("push", fleet.url).code == 1 and held(fleet, project) == []


def test_rows_come_from_the_events_not_from_the_ledgers_own_tables(project, fleet):
    project.run("check", "--", "false")
    project.run("runs")
    tamper(project.database, "UPDATE projected_runs SET verdict = 'pass'")
    pushed(project, fleet)
    assert fleet.rows("SELECT verdict FROM runs") == [("revise",)]


def test_a_change_that_nobody_announced_ends_the_pass_at_the_next_push(project, fleet):
    project.run("check", "--", GOOD)
    pushed(project, fleet)
    project.write("value.txt", "bad\n")
    asked = project.run("query", "SELECT standing FROM runs", "--from", fleet.url, "--json")
    assert asked.json == [{"standing": "valid"}] and "as of its last push" in asked.err
    pushed(project, fleet)
    assert fleet.rows("SELECT standing, invalidated_paths FROM verdicts") == [("invalidated", '["value.txt"]')]


def test_a_read_only_ledger_reports_a_change_without_forking_its_chain(project, fleet, monkeypatch):
    project.run("check", "--", GOOD)
    project.write("value.txt", "bad\n")
    with monkeypatch.context() as patch:
        make_read_only(patch)
        head = pushed(project, fleet)["as_of"]
    assert fleet.rows("SELECT standing FROM runs") == [("invalidated",)]
    assert local(project, "SELECT max(seq) FROM events") == [(head,)]
    project.write("value.txt", "good\n")
    project.write("other.txt", "")
    pushed(project, fleet)
    assert fleet.rows("SELECT invalidated_paths FROM verdicts") == [('["other.txt"]',)]


def test_a_push_under_a_running_check_does_not_spoil_it(project, fleet, tmp_path):
    with checking(project, tmp_path):
        pushed(project, fleet)
    pushed(project, fleet)
    assert fleet.rows("SELECT standing FROM verdicts") == [("valid",), ("valid",)]
    assert project.run("verify", "--against", fleet.url).code == 0


def test_odd_text_arrives(project, ledger, fleet):
    odd = "".join(map(chr, range(0xA1))) + "\\u0000 \\. %s $1 \u2028 \ufffe \U0001f600"
    run = imported(ledger, call(odd, {odd: odd + "\ud800"}, odd, "error"), model=odd, labels={odd: odd}, cwd=odd)
    log_of(ledger).append([Draft(MessageSent(speaker="user", text=odd), run.id, None, Actor(odd, "worker"), odd, -5)])
    ledger.run(title=odd).check(command=GOOD)
    project.write(os.fsdecode(b"caf\xe9"), "")
    pushed(project, fleet, "--with-text")
    assert held(fleet, project) == local(project, "SELECT seq, body, hash FROM events ORDER BY seq")
    shown = odd.replace("\0", "\u2400")
    assert fleet.rows("SELECT model, labels::jsonb FROM runs WHERE model > ''") == [(shown, {shown: shown})]


@pytest.fixture
def roles(fleet, postgres):
    """Two that have the grants in docs/fleet.md."""
    names = [f"runcard_test_{os.urandom(6).hex()}" for _ in range(2)]
    sending.set_up(fleet.url)
    for name in names:
        fleet.rows(f"""CREATE ROLE {name} LOGIN PASSWORD 'sesame'; GRANT USAGE ON SCHEMA runcard TO {name};
            GRANT SELECT, INSERT, DELETE ON ALL TABLES IN SCHEMA runcard TO {name};
            GRANT UPDATE ON runcard.ledgers TO {name}""")
    yield [fleet.as_role(name, "sesame") for name in names]
    fleet.rows(f"DROP OWNED BY {', '.join(names)}")
    Database(postgres).rows(f"DROP ROLE {', '.join(names)}")


def test_the_database_itself_refuses_a_client_that_does_not_ask(project, ledger, fleet, roles):
    psycopg, (pusher, other) = needs("psycopg"), roles
    imported(ledger, shell("ls"))
    head = pushed(project, pusher, "--with-text")["as_of"]
    before = fleet.everything()
    again = (
        f"INSERT INTO events SELECT ledger, {{}}, {chain.COLUMNS.removeprefix('seq, ')} FROM events WHERE seq = {head}"
    )
    attempts = [
        (fleet, "UPDATE events SET body = '{}'", "cannot be changed"),
        (fleet, f"DELETE FROM events WHERE seq = {head}", "cannot be changed"),
        (fleet, "TRUNCATE events", "cannot be changed"),
        (pusher, "DROP TRIGGER immutable ON events", "must be owner"),
        (pusher, again.format("seq"), "duplicate key"),
        (pusher, again.format("seq + 1"), "does not continue"),
        (pusher, again.format("seq + 2"), "does not continue"),
        (pusher, "INSERT INTO texts SELECT ledger, 2, salt, '{}' FROM texts LIMIT 1", "not the text"),
        (other, "INSERT INTO verdicts (ledger, run, value) SELECT ledger, run, 'pass' FROM runs", "only the role"),
        *((other, f"DELETE FROM {table}", "only the role") for table in ("runs", "steps", "texts", "sent")),
    ]
    for client, statement, refusal in attempts:
        with pytest.raises(psycopg.Error, match=refusal):
            client.rows(statement)
    other.rows("UPDATE ledgers SET pusher = current_user; DELETE FROM ledgers")
    assert fleet.everything() == before
    done = project.run("push", other.url)
    assert done.code == 2 and "Connect as that role" in done.err


def test_set_up_needs_no_ledger_and_gives_every_view_a_ledger_column(project, fleet):
    assert project.run("push", fleet.url, "--set-up").code == 0 and not project.database.exists()
    with fleet.connect() as connection:
        for view, columns in ALL_COLUMNS.items():
            assert [each.name for each in connection.execute(f"TABLE {view}").description] == ["ledger", *columns]
