"""Free text stays at home unless it is asked for, and an erasure follows it."""

import re

import pytest
from msgspec.structs import fields

from runcard.ledger.api import log_of
from runcard.ledger.core import events as ev
from runcard.ledger.core.contract.model import Check
from runcard.ledger.core.events import against
from runcard.ledger.store.codec import Draft
from runcard.projections.fleet import withholding
from runcard.projections.run_view import RunView
from runcard.projections.tables.schema import VIEWS
from support.fleet import needs, pushed
from support.postmortem import call, imported, shell
from support.project import GOOD

MARK = "zebra"
# A value for each field that must be given, and for each erasable one that is not a plain string.
REQUIRED = {
    "tree": "sha256:00",
    "check": "c",
    "started": 1,
    "result": "pass",
    "to": "notes",
    "call": "c",
    "tool": "t",
    "decision": "hold",
    "why": "gate 1",
    "value": "revise",
    "request": "r",
    "rule": "r",
    "verdict": "fail",
    "cause": "finished",
    "format": "runcard",
    "session": "s",
    "speaker": "user",
    "status": "error",
    "what": "gap",
    "ledger": "l",
    "original": "o",
    "as_of": 1,
    "head": "00",
    "base": "@1",
    "changes": (),
    "identity": "00",
    "purpose": "on main",
    "outcome": "flaky",
}
SHAPES = {
    "failures": lambda text: (text,),
    "retried": lambda text: (text,),
    "other_tests": lambda text: (text,),
    "lines": lambda text: (against.LinesRun(path=text, why=text),),
    "mutants": lambda text: (against.MutantTried(path=text, line=1, change=text, noticed=False),),
    "paths": lambda text: (text,),
    "edits": lambda text: (ev.Edit(path=text, op="write", new=text),),
    "old_tests": lambda text: against.OldTests(result="unknown", why=text),
    "new_tests": lambda text: against.NewTests(result="unknown", why=text),
    "failed_before": lambda text: (against.EarlierFailure(check="c", answer="unknown", why=text),),
    "findings": lambda text: (
        against.SourceFinding(
            kind="tests_weakened", level="problem", how="", path=text, test=text, line=1, message=text
        ),
    ),
    "checks": lambda text: (ev.TrialCheck(check="c", result="fail", actual=text),),
    "working": lambda text: ev.WorkingNote(evidence=text, question=text, next_action=text, revised=text),
    "criteria": lambda text: {"name": text},
    "handover": lambda text: ev.Handover(uncertainty=text),
}


def marked(kind):
    given = {field.name: REQUIRED[field.name] for field in fields(kind) if field.required}
    given |= {"check": Check(id="c")} if kind is ev.CheckAdded else {}
    given |= {"result": "held"} if kind is against.BaseCompared else {}
    shapes = SHAPES | {"tests": SHAPES["failures"] if kind is ev.BisectFinished else lambda text: {text: "failed"}}
    return kind(**given, **{name: shapes.get(name, str)(f"{MARK}-{kind.__name__}-{name}") for name in kind.ERASABLE})


@pytest.fixture
def planted(ledger):
    """Every erasable field of every kind of event, and then a session that the audit has plenty to say about."""
    kinds = [kind for kind in ev.KINDS.values() if kind.ERASABLE and kind not in (ev.RunStarted, ev.SessionOpened)]
    for run, opening in (("a" * 16, ev.RunStarted), ("b" * 16, ev.SessionOpened)):
        events = [
            marked(opening),
            *map(marked, sorted(kinds, key=lambda kind: kind in (ev.CheckDropped, ev.RunClosed))),
        ]
        log_of(ledger).append(Draft(each, run, None if isinstance(each, ev.Step) else f"run:{run}") for each in events)
    testing = shell(f"pytest -k {MARK}", "=== 3 passed in 0.1s ===")
    prompt, editing = ev.MessageSent(speaker="user", text=MARK), shell(f"sed -i s/a/b/ {MARK}.py")
    imported(ledger, prompt, testing, editing, f"All tests pass for {MARK}.", cwd=f"/{MARK}")
    return {f"{MARK}-{kind.__name__}-{name}" for kind in ev.KINDS.values() for name in kind.ERASABLE}


def exported(project, folder, *flags):
    parquet = needs("pyarrow.parquet")
    done = project.run("export", "--parquet", "-o", folder, *flags)
    assert done.code == 0, done.err
    return {each.name: parquet.read_table(each).to_pylist() for each in folder.iterdir()}


def test_no_erasable_field_reaches_the_server_unasked(project, fleet, planted):
    pushed(project, fleet)
    assert MARK not in fleet.everything()
    assert fleet.rows("SELECT evidence, claim FROM runs WHERE format = 'tau-bench'") == [("stale", "stale")]
    pushed(project, fleet, "--with-text")
    assert set(re.findall(rf"{MARK}-\w+-\w+", fleet.everything())) == planted


def test_no_erasable_field_reaches_parquet_unasked(project, planted, tmp_path):
    views = exported(project, tmp_path / "out", "--with-text")
    leaking = {f"{view}.{name}" for view in VIEWS for row in views[view] for name in row if MARK in str(row[name])}
    assert leaking >= {
        "runs.goal",
        "runs.project",
        "runs.source",
        "steps.arguments",
        "steps.command",
        "steps.error",
        "checks.label",
        "checks.actual",
        "changes.path",
        "claims.text",
        "findings.message",
        "gates.arguments",
        "messages.text",
        "outputs.text",
        "turns.text",
        "turns.answer",
        "notes.text",
    }
    assert MARK not in repr(exported(project, tmp_path / "out"))


def test_a_column_that_is_added_later_stays_at_home(ledger, monkeypatch):
    run, rows_of = imported(ledger, call("a")), withholding.rows_of

    def with_more(*given):
        return {view: [row | {"new": MARK} for row in rows] for view, rows in rows_of(*given).items()} | {"new": [{}]}

    monkeypatch.setattr(withholding, "rows_of", with_more)
    rows = withholding.without_text(RunView(log_of(ledger), run.id))
    assert rows["steps"] and not rows["new"] and MARK not in repr(rows)


def test_what_is_permanent_travels(project, ledger, fleet):
    ledger.run({"goal": "Refunds", "owner": "dana", "check": [{"id": "suite", "run": GOOD}]}).check()
    pushed(project, fleet)
    assert fleet.rows("SELECT goal, project, label FROM runs JOIN checks USING (ledger, run)") == [
        ("Refunds", str(project.root), "suite")
    ]


@pytest.mark.parametrize("flags", [(), ("--with-text",)])
def test_an_erasure_follows_whatever_the_next_push_asks_for(project, ledger, fleet, flags):
    imported(ledger, call("pay", {"to": MARK}, f"no such {MARK}", "error"), call("look", {"at": "sibling"}))
    imported(ledger, call("look", {"at": "bystander"}))
    pushed(project, fleet, "--with-text")
    assert fleet.rows("SELECT count(*) FROM steps WHERE arguments LIKE %s", f"%{MARK}%") == [(1,)]
    assert project.run("erase", "--text", MARK, "--yes").code == 0

    assert pushed(project, fleet, *flags)["runs"] == 1
    assert MARK not in fleet.everything()
    assert fleet.rows("SELECT count(*) FROM texts WHERE data ~ 'sibling|bystander'") == [(2,)]
    assert project.run("verify", "--against", fleet.url).code == 0
