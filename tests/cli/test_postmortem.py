"""The walk-through runs as it is written, and each postmortem view keeps recorded text harmless."""

import re
import shutil

import pytest

from runcard.ledger.core import events as ev
from support.pages import blocks, follow
from support.postmortem import call, imported
from support.project import FIXTURES

HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b31m <script>alert(1)</script> | \u202e hostile " + "long " * 40


def test_the_walk_through_prints_what_it_shows(tmp_path, monkeypatch):
    folder = shutil.copytree(FIXTURES / "postmortem", tmp_path / "postmortem")
    (folder / ".runcard").mkdir()
    monkeypatch.chdir(folder)
    assert follow("postmortem", COLUMNS="80") > 10
    (example,) = blocks("postmortem", "python")
    exec(example, {})


@pytest.mark.parametrize(
    "command",
    [
        "diff A B",
        "diff A B --markdown",
        "replay A",
        "replay --contract deny.toml",
        "search hostile",
        "report",
        "report tools",
        "report tools --markdown",
        "report tools --csv",
        "report claims",
        "report cost",
        "report stops",
        "report reliability",
        "report compare --by model",
        "query RUNS",
        "query RUNS --csv",
        "query RUNS --markdown",
    ],
)
def test_recorded_text_stays_text_and_fits_80_columns(project, ledger, monkeypatch, command):
    told = {"task": HOSTILE, "stop_reason": HOSTILE}
    steps = [ev.MessageSent(speaker="user", text=HOSTILE), call(HOSTILE, {HOSTILE: HOSTILE}, HOSTILE, "error"), HOSTILE]
    a, b = imported(ledger, *steps, model=HOSTILE, reward=0, **told), imported(ledger, model="m", reward=1, **told)
    project.write("deny.toml", "allowed_tools = []")
    monkeypatch.setenv("COLUMNS", "80")
    done = project.run(*({"A": a.id, "B": b.id, "RUNS": "SELECT * FROM runs"}.get(w, w) for w in command.split()))
    assert done.code == 0 and done.out and not re.search("[\x07\x1b\x9b\u202e]", done.out + done.err)
    if "--markdown" in command:
        assert "<script" not in done.out
    elif "--csv" not in command:
        assert max(map(len, done.out.splitlines())) <= 80


@pytest.mark.parametrize(("kind", "meant"), [("verdicts", "verdict"), ("check.finish", "check.finished")])
def test_log_points_out_a_kind_that_does_not_exist(project, kind, meant):
    project.run("check", "--", "true")
    done = project.run("log", "--kind", kind)
    assert done.code == 0 and f"Did you mean '{meant}'?" in done.err
    assert project.run("log", "--kind", "text.*", "--json").json == []
