"""Fleet-wide answers, and that three engines give the same ones."""

import os

import pytest
from msgspec.structs import replace

from runcard.ledger import CallHeld
from runcard.ledger.api import log_of
from runcard.projections.fleet.reading import across_ledgers, report_sql
from runcard.projections.reports.catalogue import REPORTS, make_report
from runcard.projections.reports.model import Scope
from runcard.projections.tables.present import scanned
from runcard.projections.tables.schema import ALL_COLUMNS, VIEWS
from support.fleet import machine, needs, pushed
from support.postmortem import call, imported, shell
from support.project import FIXTURES, GOOD, tamper

SCOPES = [Scope(), Scope(labels={"prompt": "new"}), Scope(since="2026-01-01T00:00:00Z", model="m")]
ASKED = [(name, scope) for name in REPORTS if name != "compare" for scope in SCOPES] + [
    (name, Scope(by=by))
    for name in ("cost", "reliability", "compare", "contrast")
    for by in ("prompt", "model", "trial")
]


def over_parquet(folder):
    connection = needs("duckdb").connect()
    for view in VIEWS:
        connection.execute(f"CREATE VIEW {view} AS FROM '{folder}/{view}/*.parquet'")
    return across_ledgers(lambda sql, values: connection.execute(sql, values).fetchall(), "main")


def share(project, fleet, folder, *flags):
    needs("pyarrow")
    pushed(project, fleet, *flags)
    assert project.run("export", "--parquet", "-o", folder, *flags).code == 0


def fill(project, ledger, tmp_path):
    ledger.import_runs(FIXTURES / "transcripts")
    for number in range(12):
        steps = [call("f", {}, f"error {number % 3}", "error"), call("g")]
        prompt, model = ("old", "m") if number < 6 else ("new", "mN"[number % 2])
        described = {"task": str(number % 3), "trial": number % 2, "reward": int(number % 4 > 0), "model": model}
        spent = {"cost_usd": number / 7, "input_tokens": 3_000_000_000}
        imported(ledger, *steps, began_s=1_772_445_600, labels={"prompt": prompt}, **described, **spent)
    for _ in range(2):
        ledger.run().check(command=["mkdir", str(tmp_path / "once")])
    with pytest.raises(CallHeld):
        ledger.run({"gate": [{"tool": "pay", "decision": "hold"}]}).tool(lambda amount: None, "pay")(1)
    for result in ("", "<failure/>"):
        case = f'<testsuite><testcase classname="a" name="b" time="1.5">{result}</testcase></testsuite>'
        project.write("results.txt", case)
        ledger.run({"check": [{"id": "unit", "run": "cp results.txt unit.xml", "junit": "unit.xml"}]}).check()
    project.write("value.txt", "bad\n")


def test_reports_agree_between_sqlite_postgresql_and_duckdb(project, ledger, fleet, tmp_path):
    fill(project, ledger, tmp_path)
    share(project, fleet, tmp_path / "out", "--with-text")
    with scanned(log_of(ledger), print) as log, report_sql(fleet.url, print) as postgresql:
        engines = (log.database.rows, postgresql, over_parquet(tmp_path / "out"))
        for name, scope in ASKED:
            here, *others = (replace(make_report(name, sql, scope), runs_counted=None) for sql in engines)
            assert others == [here, here], (name, scope)
            assert here.rows or scope != Scope(), name
    assert project.run("--ledger", fleet.url, "report", "cost").out == project.run("report", "cost").out


def test_leaving_text_out_changes_no_count(project, ledger, fleet, tmp_path):
    fill(project, ledger, tmp_path)
    pushed(project, fleet)
    quoting = ("label", "commonest_error", "commonest_count", "commonest_seq")
    for name in ("failing", "slowest"):
        assert "--with-text" in project.run("report", name, "--from", fleet.url).out
    reading_text = {"errors", "contrast", "failing", "slowest"}  # The words of errors, or the names of tests.
    for name in REPORTS.keys() - {"compare", *reading_text}:
        here, there = (project.run("report", name, "--json", *words).json for words in ((), ("--from", fleet.url)))
        assert [row | dict.fromkeys(quoting) for row in there] == [row | dict.fromkeys(quoting) for row in here]


def test_the_same_run_id_in_two_ledgers_is_neither_multiplied_nor_mixed(fleet, tmp_path, monkeypatch):
    monkeypatch.setattr("runcard.ledger.runs.starting.new_id", lambda: "0123456789abcdef")
    for team, command, tool in (("a", GOOD, "read"), ("b", "false", "write")):
        with machine(tmp_path / "same-path") as (project, ledger):
            contract = {"check": [{"id": "c", "run": f"sh {tmp_path}/check.sh"}]}
            (tmp_path / "check.sh").write_text(command)
            run = ledger.run(contract, key="ticket-1", task="t", labels={"team": team})
            run.tool(lambda: None, tool)()
            run.check()
        share(project, fleet, tmp_path / "out")
        project.database.unlink()
    same = "SELECT count(DISTINCT ledger), count(DISTINCT (run, workspace, definition, tree)) FROM checks"
    assert fleet.rows(same) == [(2, 1)]

    with report_sql(fleet.url, print) as postgresql:
        for sql in (postgresql, over_parquet(tmp_path / "out")):

            def column(name, report, sql=sql, **scope):
                return [row[name] for row in make_report(report, sql, Scope(**scope)).rows]

            assert column("tool", "tools", labels={"team": "a"}) == ["read"]
            assert column("runs", "cost", by="team") == column("runs", "cost", by="ledger") == [1, 1]
            assert column("pass_k", "reliability", by="team") == [1, 0]
            assert column("id", "flaky") == []


def test_a_ledger_with_empty_columns_has_the_same_parquet_types(project, ledger, tmp_path):
    parquet = needs("pyarrow.parquet")
    fill(project, ledger, tmp_path)
    with machine(tmp_path / "bare") as (bare, other):
        imported(other)
    for each in (project, bare, project):
        assert each.run("export", "--parquet", "-o", tmp_path / "out").code == 0
    for view, columns in ALL_COLUMNS.items():
        one, another = map(parquet.read_schema, (tmp_path / "out" / view).iterdir())
        assert one == another and one.names == ["ledger", *columns] and "null" not in map(str, one.types)


def test_an_altered_ledger_is_not_exported(project, tmp_path):
    needs("pyarrow")
    project.run("check", "--", "false")
    tamper(project.database, "UPDATE events SET body = replace(body, 'fail', 'pass')")
    assert project.run("export", "--parquet", "-o", tmp_path / "out").code == 1 and not (tmp_path / "out").exists()


def test_an_export_inside_the_workspace_says_that_it_ends_the_pass(project, tmp_path):
    needs("pyarrow")
    project.run("check", "--", GOOD)
    assert "inside a workspace" not in project.run("export", "--parquet", "-o", tmp_path / "out").err
    assert "inside a workspace" in project.run("export", "--parquet", "-o", "out").err


def test_an_export_removes_what_a_killed_one_left_and_spares_one_that_runs(project, ledger, tmp_path):
    needs("pyarrow")
    imported(ledger, call("a"))
    with project.start("--version") as ended:
        ended.communicate()
    (folder := tmp_path / "out" / "steps").mkdir(parents=True)
    own = log_of(ledger).ledger_id()
    left = [folder / f".{name}.{pid}.swp" for name, pid in ((own, ended.pid), (own, os.getppid()), ("f00", ended.pid))]
    for path in left:
        path.touch()
    assert project.run("export", "--parquet", "-o", tmp_path / "out").code == 0
    assert [path.exists() for path in left] == [False, True, True]


def test_a_report_on_older_tables_gets_its_remedy(project, ledger, fleet):
    imported(ledger, call("a"))
    pushed(project, fleet)
    fleet.rows("ALTER TABLE steps DROP COLUMN tool")
    assert "--set-up" in project.run("report", "tools", "--from", fleet.url).err


@pytest.fixture
def ask(project, ledger, fleet):
    imported(ledger, call("a"))
    pushed(project, fleet)
    return lambda sql, *flags: project.run("query", sql, "--from", fleet.url, *flags)


def test_a_query_gives_plain_values(ask):
    sql = "SELECT sum(tool_calls) AS n, avg(tool_calls) AS n, 'a%s?' AS t, '\\x01'::bytea AS b FROM runs; -- done"
    assert ask(sql, "--json").json == [{"n": 1, "n:1": 1.0, "t": "a%s?", "b": "01"}]
    assert ask("SELECT ARRAY[sum(tool_calls), 1.5] AS a FROM runs", "--json").json == [{"a": [1, 1.5]}]
    assert ask("SELECT ledger, run FROM runs WHERE false", "--csv").out == '"ledger","run"\n'
    assert "Perhaps you meant" in ask("SELECT modle FROM runs").err


def test_a_query_cannot_write_or_run_for_ever(ask, fleet):
    before = fleet.everything()
    for sql in (
        "DELETE FROM runs",
        "SELECT 1; COMMIT; DELETE FROM runs",
        "WITH gone AS (DELETE FROM runs RETURNING run) SELECT * FROM gone",
        "SELECT * INTO copy FROM runs",
        "SELECT * FROM runs FOR UPDATE",
    ):
        done = ask(sql)
        assert done.code == 2 and "can only read" in done.err, done.err
    assert fleet.everything() == before
    done = ask("SELECT set_config('statement_timeout', '0', false), pg_sleep(20)", "--timeout", "0.2")
    assert done.code == 2 and "raise --timeout" in done.err


def test_a_database_without_this_ledger_vouches_for_nothing(project, fleet):
    project.run("check", "--", GOOD)
    assert "Nothing has been pushed" in project.run("report", "--from", fleet.url).err
    project.run("push", "--set-up", fleet.url)
    assert [project.run("verify", "--against", url).code for url in (fleet.url, "")] == [2, 2]


def test_long_arguments_and_commands_arrive_whole(project, ledger, fleet, tmp_path):
    command = "echo " + "x" * 300 + " zebra"
    imported(ledger, shell(command))
    share(project, fleet, tmp_path / "out", "--with-text")
    whole = [(command, f'{{"command":"{command}"}}')]
    assert fleet.rows("SELECT command, arguments FROM steps") == whole
    assert over_parquet(tmp_path / "out")("SELECT command, arguments FROM steps", []) == whole


def test_a_change_after_a_run_has_ended_is_pushed_once(project, ledger, fleet):
    ledger.run().check(command="false")
    pushed(project, fleet)
    project.write("value.txt", "by hand\n")
    project.run("scan")
    assert [pushed(project, fleet)["runs"] for _ in range(2)] == [1, 0]
    assert fleet.rows("SELECT path, made_by FROM changes") == [("value.txt", "unknown")]
