"""`query`, and the tables that it reads."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlite_utils

from runcard.ledger.api import log_of
from runcard.ledger.store.derived import drop_projected
from runcard.projections.tables import result
from runcard.projections.tables.catch_up import catch_up
from runcard.projections.tables.integrity import first_altered_run
from runcard.projections.tables.schema import ALL_COLUMNS, VIEWS
from support.postmortem import call, checking, imported, make_read_only
from support.project import FIXTURES, GOOD, Project, tamper

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


@pytest.fixture
def run(ledger):
    return imported(ledger, call("pay", {"amount": 5}), task="t", labels={"k": "v"})


def test_rows_are_objects_that_lose_no_value(project, run):
    sql = "SELECT r.run, s.run, j.value, x'ff' AS b FROM runs r JOIN steps s USING (run), json_each(s.arguments) j"
    assert project.run("query", sql, "--json").json == [{"run": run.id, "run:1": run.id, "value": 5, "b": "ff"}]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM runs",
        "DELETE FROM texts",
        "DROP TABLE events",
        "UPDATE sqlite_master SET sql = ''",
        "WITH x AS (SELECT 1) UPDATE projected_runs SET verdict = 'pass' RETURNING run",
        "CREATE TEMP TABLE t (a)",
        "ATTACH 'other.db' AS o",
        "VACUUM INTO 'other.db'",
        "VACUUM",
        "PRAGMA user_version = 9",
        "BEGIN",
        "ANALYZE",
        "PRAGMA query_only = OFF",
        "PRAGMA wal_checkpoint",
        "SELECT load_extension('other')",
    ],
)
def test_a_query_can_only_read(project, run, sql):
    project.run("runs")
    with closing(sqlite3.connect(project.database)) as connection:
        before = list(connection.iterdump())
        done = project.run("query", sql)
        assert done.code == 2 and "can only read" in done.err
        assert list(connection.iterdump()) == before and not (project.root / "other.db").exists()


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT * FROM step", "Did you mean 'steps'? The views are runs,"),
        ("SELECT s.tol FROM steps s", "Did you mean 'tool'? steps has run, step,"),
        ("SELECT 1; SELECT 2", "one at a time"),
        ("SELEC 1", "syntax error"),
        ("SELECT ?", "cannot run"),
        ("-- nothing", "Write a SELECT"),
        ("SELECT zeroblob(1e9)", "too big"),
        (ENDLESS.format("count(*)"), "--timeout"),
    ],
)
def test_a_mistake_gets_its_remedy(project, run, sql, said):
    done = project.run("query", "--timeout", "0.1", "--", sql)
    assert done.code == 2 and said in done.err


def test_an_endless_result_cannot_fill_memory(project, run, monkeypatch):
    monkeypatch.setattr(result, "MAX_RESULT_BYTES", 1 << 20)
    assert "LIMIT" in project.run("query", ENDLESS.format("i")).err


def test_text_in_csv_is_never_a_formula_and_numbers_stay_numbers(project):
    sql = """SELECT '=1+1' AS "@x", ' +1', char(9) || 'a', '-2', -2, 'a;=b', 'a' || char(13) || '=b'"""
    text = project.run("query", sql, "--csv").out
    headings, row = csv.reader(text.splitlines())
    assert headings[0] == "'@x" and row == ["'=1+1", "' +1", "'\ta", "'-2", "-2", "a;=b", "a\\r=b"]
    assert '"a;=b"' in text


def test_csv_keeps_null_apart_from_empty_text_and_loses_no_row(project):
    assert project.run("query", """SELECT NULL AS a, '' AS b, '"' AS c""", "--csv").out.endswith('\n,"",""""\n')
    assert list(csv.reader(project.run("query", "SELECT NULL AS a", "--csv").out.splitlines())) == [["a"], [""]]


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM runs",
        "SELECT standing FROM verdicts",
        "WITH runs AS (SELECT standing FROM verdicts) SELECT * FROM runs",
    ],
)
def test_a_query_of_standings_scans_first(project, monkeypatch, read_only, sql):
    project.run("check", "--", GOOD)
    project.write("value.txt", "bad\n")
    if read_only:
        make_read_only(monkeypatch)
    assert project.run("query", sql, "--json").json[0]["standing"] == "invalidated"


@pytest.mark.parametrize("words", [("query", "SELECT standing FROM runs"), ("runs",)])
def test_a_reader_sees_the_files_under_a_running_check_and_does_not_spoil_it(project, tmp_path, words):
    with checking(project, tmp_path):
        assert project.run(*words, "--json").json[0]["standing"] == "invalidated"
    assert project.run(*words, "--json").json[0]["standing"] == "valid"


def test_a_workspace_that_cannot_be_read_is_named(project, tmp_path):
    kept = ("--ledger", tmp_path / "kept.db")
    gone = Project(tmp_path / "gone")
    gone.run(*kept, "check", "--", GOOD)
    shutil.rmtree(gone.root)
    assert f"In {gone.root}, " in project.run(*kept, "query", "SELECT standing FROM runs").err


def test_any_other_query_records_nothing(project, ledger):
    ledger.check(command=GOOD)
    project.write("value.txt", "bad\n")
    head = log_of(ledger).head()
    assert project.run("query", "SELECT format FROM runs", "--json").json == [{"format": "runcard"}]
    assert log_of(ledger).head() == head


def test_the_views_open_in_sqlite_utils(project, run):
    project.run("rebuild")
    database = sqlite_utils.Database(project.database)
    assert next(database["steps"].rows)["tool"] == "pay" and set(database.view_names()) == set(VIEWS)
    database.close()


def test_each_view_is_documented_and_keeps_its_columns(project):
    """Programs read them by name. Add a new one to the fixture, and take none away."""
    page = (FIXTURES.parent / "docs" / "queries.md").read_text()
    in_help = " ".join(project.run("query", "--help").out.split())
    released = json.loads((FIXTURES / "columns.json").read_text())["views"]
    assert released.keys() == ALL_COLUMNS.keys()
    for view, columns in ALL_COLUMNS.items():
        assert f"`{view}`" in page and f"{view} {', '.join(columns)}" in in_help
        assert set(released[view].split()) == set(columns)


def test_dropped_tables_come_back_by_themselves(project, ledger, run):
    def answers():
        return project.run("query", "SELECT * FROM steps", "--json").json, project.run("search", "pay", "--json").json

    before = answers()
    with log_of(ledger).database as connection:
        drop_projected(connection)
        assert connection.execute("SELECT name FROM sqlite_master WHERE name LIKE 'projected%'").fetchall() == []
    assert all(before) and answers() == before


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE projected_runs SET reward = 1 WHERE task = 't'",
        "DELETE FROM projected_runs WHERE task = 't'",
        "UPDATE projected_runs SET last_seq = 1e18 WHERE task = 't'",
        "UPDATE projected_steps SET arguments = '{}'",
        "INSERT INTO projected_labels SELECT * FROM projected_labels",
    ],
)
def test_an_altered_row_is_found(project, ledger, run, statement):
    log = log_of(ledger)
    ledger.check(command=GOOD)
    catch_up(log)
    assert first_altered_run(log) is None
    tamper(project.database, statement)
    assert first_altered_run(log) == (run.id, 1)


def test_rows_of_a_run_that_never_was_are_found(project, ledger, run):
    catch_up(log_of(ledger))
    tamper(project.database, "INSERT INTO projected_verdicts (run, value) VALUES ('made-up', 'pass')")
    assert first_altered_run(log_of(ledger)) == ("made-up", 0)


def test_tables_that_are_missing_behind_or_half_caught_up_raise_no_alarm(project, ledger):
    log = log_of(ledger)
    ledger.check(command=GOOD)
    assert first_altered_run(log) is None
    catch_up(log)
    (cursor,) = log.database.rows("SELECT seq, hash FROM projected_cursor")
    project.write("value.txt", "bad\n")
    ledger.run().check(command=GOOD)
    assert first_altered_run(log) is None
    catch_up(log)
    tamper(project.database, ("UPDATE projected_cursor SET seq = ?, hash = ?", cursor))
    assert first_altered_run(log) is None


def test_a_sum_beyond_64_bits_leaves_the_tables_in_use(ledger):
    ledger.run({"goal": "g"}, workspace=None).record(*[{"kind": "usage.reported", "input_tokens": 2**53}] * 1025)
    catch_up(log := log_of(ledger))
    assert log.database.rows("SELECT input_tokens FROM runs") == [(2**63 - 1,)]
    assert first_altered_run(log) is None


def test_a_run_with_no_audit_has_a_title(project, ledger):
    imported(ledger, task="django-11099")
    ledger.run({"goal": "Settle\nrefunds"}, workspace=None)
    ledger.check(command=GOOD)
    titles = [row["title"] for row in project.run("query", "SELECT title FROM runs ORDER BY first_seq", "--json").json]
    assert titles == ["django-11099", "Settle refunds", f"Check {GOOD}"]
