import ast
import re
from pathlib import Path

import pytest

from runcard.ledger.base.errors import StorageError
from runcard.ledger.core.events import USER, WHOLE_LEDGER, MessageSent, TreeReleased
from runcard.ledger.store import schema
from runcard.ledger.store.codec import Draft
from runcard.ledger.store.database import Database
from runcard.ledger.store.log import Log
from runcard.ledger.store.query import Between, Glob, Not, Prefix
from runcard.ledger.store.redaction import Redactor

ROOT = Path(__file__).parents[3]
TABLES = re.findall(r"CREATE TABLE (\w+)", " ".join(schema.STATEMENTS))
LOG_SQL = re.compile(rf"\b(FROM|JOIN|INTO|UPDATE|TABLE)\s+({'|'.join(TABLES)})\b|json_extract\(body|events_by_")
# These speak to the fleet's PostgreSQL server, which has tables of the same names.
POSTGRES = ("projections/fleet/schema.py", "projections/fleet/reading.py")


def files_with_log_sql():
    for path in (path for part in ("ledger", "projections", "cli") for path in (ROOT / part).rglob("*.py")):
        nodes = ast.walk(ast.parse(path.read_bytes()))
        if any(isinstance(node, ast.Constant) and LOG_SQL.search(str(node.value)) for node in nodes):
            yield path.relative_to(ROOT).as_posix()


def test_only_the_store_names_the_logs_tables():
    found = set(files_with_log_sql())

    assert "ledger/store/log.py" in found
    assert {path for path in found if not path.startswith("ledger/store/")} <= set(POSTGRES)


@pytest.fixture
def log(tmp_path):
    log = Log(Database(str(tmp_path / "ledger.db"), "normal"), Redactor())
    log.append(
        [
            Draft(MessageSent(speaker="user", text="one"), "b", None, USER, "say:1", 10),
            Draft(MessageSent(speaker="agent", text="two"), "a", None, USER, None, 20),
            Draft(TreeReleased(tree="t"), None, WHOLE_LEDGER, USER, "other", 30),
        ]
    )
    yield log
    log.database.close()


@pytest.mark.parametrize(
    ("filters", "seqs"),
    [
        ({}, [1, 2, 3]),
        ({"run": "a"}, [2]),
        ({"run": None}, [3]),
        ({"run": ()}, []),
        ({"run": Not("a")}, [1, 3]),
        ({"run": Not(None), "after": 1}, [2]),
        ({"key": Not(Prefix("say:"))}, [2, 3]),
        ({"kind": Glob("message.*"), "until": 1}, [1]),
        ({"time_us": Between(20, 30)}, [2, 3]),
        ({"body": {"speaker": "agent"}}, [2]),
        ({"any_of": [{"run": "b"}, {"key": "other"}], "has_text": True}, [1]),
    ],
)
def test_filters_pick_events(log, filters, seqs):
    assert log.find(**filters).seqs() == [record.seq for record in log.find(**filters).records()] == seqs


@pytest.mark.parametrize("filters", [{"run": ()}, {"workspace": []}, {"body": {"tree": set()}}, {"any_of": []}])
def test_an_empty_choice_matches_nothing_through_a_partial_index(log, filters):
    assert log.by_kind("tree.released", run=Not(())).seqs() == [3]
    assert log.by_kind("tree.released", **filters).seqs() == log.by_kind().seqs() == []


def test_a_faulty_statement_is_not_called_damage(log):
    with pytest.raises(StorageError, match=r"no such column.*runcard doctor") as raised:
        log.find().rows("colour")
    assert "damaged" not in str(raised.value)


def test_a_query_gives_columns_and_summaries(log):
    said = log.find(kind="message.sent")

    assert (said.first("run"), said.last("$.speaker"), said.min("run"), said.count()) == ("b", "agent", "a", 2)
    assert (log.find().distinct("run"), said.last_by("run")) == (["b", "a"], {"a": 2, "b": 1})
    assert log.find(run="c").last() is None


@pytest.mark.parametrize(
    ("ask", "index"),
    [
        (lambda log: log.find(run="a").last(), "events_by_run"),
        (lambda log: log.find(run=Prefix("a")).max("run"), "events_by_run"),
        (lambda log: log.find(run="a", key=Prefix("say:")).count(), "events_by_key"),
        (lambda log: log.find(workspace="w", run=Not("a")).rows("kind"), "events_by_workspace"),
        (lambda log: log.by_kind("run.closed", workspace="w", run="a").first(), "events_by_kind"),
        (lambda log: log.find(after=2).distinct("run"), "INTEGER PRIMARY KEY"),
    ],
)
def test_questions_are_answered_from_an_index(log, ask, index):
    asked = []
    log.database.connection().set_trace_callback(asked.append)
    ask(log)

    assert index in log.database.rows(f"EXPLAIN QUERY PLAN {asked[0]}")[0][3]
