"""The views of what was said and changed, labels, and a project's own findings."""

import sqlite3
from contextlib import closing

import pytest

from runcard.ledger.api import log_of
from runcard.ledger.base.errors import BadInput
from runcard.ledger.core import events as ev
from runcard.projections import query
from runcard.projections.tables import query as asking
from runcard.projections.tables.integrity import first_altered_run
from runcard.projections.tables.schema import ALL_COLUMNS
from support.postmortem import call, imported, make_read_only, shell
from support.project import GOOD

CRASH = 'Traceback (most recent call last):\n  File "a.py", line 1\n' + "    frame\n" * 50 + "KeyError: 'zebra'\n"
BIG = """[[finding]]
name = "big_refund"
sql = "SELECT run, seq, 'Paid ' || json_extract(arguments, '$.amount') AS message FROM steps WHERE tool = 'pay'"
"""


def asked(text):
    return ev.MessageSent(speaker="user", text=text)


def values(ledger, sql, *given):
    return [tuple(row.values()) for row in query(ledger, sql, given)]


@pytest.mark.parametrize("read_only", [False, True])
def test_turns_messages_and_outputs_have_their_whole_text(ledger, monkeypatch, read_only):
    long = "Fix it. " * 200
    imported(ledger, asked(long), shell("python a.py", "\0" + CRASH, 1), "I could not fix it.", asked("Stop"), "OK.")
    if read_only:
        make_read_only(monkeypatch)
    assert values(ledger, "SELECT turn, text, answer, tool_calls, gave_up FROM turns") == [
        (1, long, "I could not fix it.", 1, 1),
        (2, "Stop", "OK.", 0, 0),
    ]
    assert values(ledger, "SELECT turn, speaker FROM messages") == [
        (1, "user"),
        (1, "agent"),
        (2, "user"),
        (2, "agent"),
    ]
    assert values(ledger, "SELECT step, text FROM outputs WHERE text LIKE ?", "%KeyError%") == [(0, "␀" + CRASH)]


def test_arguments_and_commands_are_whole_until_they_are_erased(project, ledger):
    command = "echo " + "x" * 300 + " zebra"
    imported(ledger, shell(command), shell("ls …\0"))
    ledger.run({"gate": [{"tool": "pay", "decision": "allow"}]}).tool(lambda memo: None, "pay")(command)
    assert values(ledger, "SELECT command, json_extract(arguments, '$.command') FROM steps LIMIT 1") == [(command,) * 2]
    assert values(ledger, "SELECT command FROM steps WHERE step = 1") == [("ls …␀",)]
    assert values(ledger, "SELECT json_extract(arguments, '$.memo') FROM gates") == [(command,)]
    with closing(sqlite3.connect(project.database)) as other:
        assert not [line for line in other.iterdump() if "projected_" in line and "zebra" in line]

    assert project.run("erase", "--text", "zebra", "--yes").code == 0

    assert values(ledger, "SELECT command, arguments FROM steps LIMIT 1") == [(None, None)]
    assert values(ledger, "SELECT arguments FROM gates") == [(None,)]


def test_a_step_lasts_as_long_as_the_client_says_or_else_until_its_result(ledger):
    def answered(name, *results):
        return [ev.ActionTaken(call=name, tool="t"), *(ev.ObservationMade(call=name, **each) for each in results)]

    imported(
        ledger,
        *answered("measured", {"status": "ok", "duration_ms": 7}),
        *answered("timed", {"status": "error"}),
        *answered("polled", {"status": "running"}, {"status": "ok", "duration_ms": 7}),
        *answered("denied", {"status": "denied"}),
        *answered("unanswered"),
        call("written down at once"),
        began_s=1_772_445_600,
    )
    durations = [duration for (duration,) in values(ledger, "SELECT duration_ms FROM steps")]
    assert durations == [7, 60_000, 120_000, None, None, None]


def test_whole_text_is_stored_once_and_erasure_reaches_it(project, ledger):
    imported(ledger, call("read", output="x" * 300 + " zebra"), "y" * 300 + " zebra")
    found = (
        "SELECT count(*) FROM (SELECT text FROM outputs UNION ALL SELECT text FROM messages) WHERE text LIKE '%zebra'"
    )
    assert values(ledger, found) == [(2,)]
    with closing(sqlite3.connect(project.database)) as other:
        assert not [line for line in other.iterdump() if "projected_" in line and "zebra" in line]
        assert other.execute("SELECT speaker FROM messages").fetchall() == [("agent",)]
    assert project.run("erase", "--text", "zebra", "--yes").code == 0
    assert values(ledger, found) == [(0,)] and values(ledger, "SELECT text FROM outputs") == [(None,)]


@pytest.mark.parametrize(
    ("step", "line"),
    [
        (shell("python a.py", CRASH, 1), "KeyError: 'zebra'"),
        (shell("python a.py | tail", CRASH), "KeyError: 'zebra'"),
        (call("read", output=CRASH), None),
        (shell("grep -r x .", "", 1), None),
        (shell("go vet", "[vet] # pkg\n[vet] a.go:3:9: no x\nok\n[vet] ERROR task failed", 1), "a.go:3:9: no x"),
        (shell("psql", "bash: psql: command not found", 127), "bash: psql: command not found"),
        (call("Edit", output="<tool_use_error>Not found.\nString: x</tool_use_error>", status="error"), "Not found."),
    ],
)
def test_the_error_line_is_the_one_that_names_the_cause(ledger, step, line):
    imported(ledger, step)
    assert values(ledger, "SELECT error_line FROM steps") == [(line,)]


def test_changes_have_a_kind_and_artifacts_sum_them_up(project, ledger):
    run = ledger.run({"goal": "g"})
    for text in ("1", "2"):
        run.exec(f"mkdir -p tests && echo {text} > tests/test_a.py")
    run.exec("rm value.txt")
    run.artifact("order:A", "v1")
    assert values(ledger, "SELECT path, kind, change, changes FROM artifacts WHERE path <> 'value.txt'") == [
        ("tests/test_a.py", "test", "added", 2),
        ("order:A", "named", "added", 1),
    ]
    assert values(ledger, "SELECT change, state FROM artifacts WHERE path = 'value.txt'") == [("removed", None)]
    session = imported(ledger, shell("sed -i s/a/b/ src/a.py tests/test_b.py README.md"), cwd="/p")
    kinds = dict(values(ledger, "SELECT path, kind FROM changes WHERE run = ?", session.id))
    assert kinds == {"src/a.py": "code", "tests/test_b.py": "test", "README.md": "docs"}


def test_notes_have_a_row_for_each_part(ledger):
    imported(ledger).annotate("Seen before", handover=ev.Handover(plan_missed="Euros"), by="dana")
    rows = values(ledger, "SELECT actor, kind, text FROM notes")
    assert rows == [("dana", "note", "Seen before"), ("dana", "plan_missed", "Euros")]


def test_a_label_is_given_replaced_and_taken_off(project, ledger):
    first, *_ = (imported(ledger, reward=reward, labels={"cause": "imported"}) for reward in (0, 0, 1))
    assert (
        len(project.run("annotate", "--label", "cause=a", "--where", "reward = 0 -- failed", "--json").json["runs"])
        == 2
    )
    counted = "SELECT value, count(*) FROM labels GROUP BY 1"
    assert values(ledger, counted) == [("a", 2), ("imported", 1)]
    assert project.run("annotate", "--label", "cause=", "--run", first.id).code == 0
    assert values(ledger, counted) == [("a", 1), ("imported", 1)]
    assert first_altered_run(log_of(ledger)) is None


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("rewrd = 0", "'reward'"),
        ("reward = 7", "No run meets"),
        ("", "only a condition"),
        ("1); DELETE FROM runs; --", "one statement"),
        ("SELECT run FROM runs", "only a condition"),
    ],
)
def test_a_bad_condition_labels_nothing(project, ledger, condition, said):
    imported(ledger, reward=0)
    done = project.run("annotate", "--label", "k=v", "--where", condition)
    assert done.code == 2 and said in done.err and not query(ledger, "SELECT * FROM labels")


def test_labelling_an_old_run_changes_nothing_else_about_it(project, ledger):
    old = ledger.run({"goal": "g", "check": [{"id": "c", "run": GOOD}]})
    old.exec("echo 1 > mine.py")
    old.check()
    for name in ("later.py", "latest.py"):
        project.write(name, "1")
        project.run("scan")

    def rows():
        unchanged = {view: query(ledger, f"SELECT * FROM {view}") for view in ALL_COLUMNS if view != "labels"}
        return unchanged | {"runs": [row | {"labels": 0, "last_seq": 0} for row in unchanged["runs"]]}

    before = rows()
    old.annotate(labels={"k": "v"})
    assert rows() == before and values(ledger, "SELECT key FROM labels") == [("k",)]


@pytest.mark.parametrize("level", ["note", "problem"])
def test_a_projects_own_finding_shows_in_the_view_and_the_audit(project, ledger, level):
    run = imported(ledger, call("pay", {"amount": 895}))
    project.write("runcard.toml", f'{BIG}level = "{level}"')
    assert values(ledger, "SELECT kind, message, level FROM findings") == [("big_refund", "Paid 895", level)]
    audit = ("audit", "--run", run.id)
    assert "big_refund at #2: Paid 895" in project.run(*audit).out
    assert project.run(*audit, "--fail-on", "big_refund").code == 1
    assert project.run(*audit, "--fail-on", "problem").code == (level == "problem")
    assert "big_refund" not in project.run(*audit, "--at", "3").out
    project.write("runcard.toml", "")
    assert not query(ledger, "SELECT * FROM findings") and first_altered_run(log_of(ledger)) is None


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("SELECT run, seq, mesage FROM steps", "no column 'mesage'"),
        ("SELECT run FROM steps", "lacks seq and message"),
        ("SELECT tool AS run, seq, 'm' AS message FROM steps", "'pay' as a run"),
        ("SELECT run, tool AS seq, 'm' AS message FROM steps", "'pay' as a seq"),
        ("DELETE FROM texts", "can only read"),
        ("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n", "ran for over"),
    ],
)
def test_a_bad_finding_is_named_and_stops_only_what_reads_findings(project, ledger, monkeypatch, sql, said):
    run = imported(ledger, call("pay"))
    monkeypatch.setattr(asking, "TIMEOUT_S", 0.2)
    project.write("runcard.toml", f'[[finding]]\nname = "mine"\nsql = "{sql}"')
    for words in (("query", "SELECT * FROM findings"), ("audit", "--run", run.id)):
        done = project.run(*words)
        assert done.code == 2 and "finding 'mine' in runcard.toml" in done.err and said in done.err
    assert values(ledger, "SELECT tool FROM steps") == [("pay",)] and project.run("check", "--", GOOD).code == 0


def test_a_finding_is_never_recorded_and_a_task_cannot_have_one(project, ledger):
    project.write("runcard.toml", f'[[check]]\nid = "c"\nrun = "{GOOD}"\n{BIG}')
    assert project.run("check").code == 0 and "big_refund" not in project.run("log", "--json").out
    with pytest.raises(BadInput, match="Move it there"):
        ledger.run({"goal": "g", "finding": [{"name": "n", "sql": "SELECT 1"}]})


def test_a_label_does_not_make_an_old_session_recent(project, ledger):
    imported(ledger, "Done.", format="codex", cwd=str(project.root), began_s=1_000_000_000).annotate(labels={"k": "v"})
    assert [len(project.run("audit", "--json", *words).json) for words in ((), ("--since", "7d"))] == [1, 0]
