"""The walk-through runs as it is written, and each postmortem view keeps recorded text harmless."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from runcard.ledger.core import events as ev
from support.postmortem import call, imported
from support.project import FIXTURES, RUNCARD

PAGE = FIXTURES.parent / "docs" / "postmortem.md"
HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b31m <script>alert(1)</script> | \u202e hostile " + "long " * 40


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)


def test_the_walk_through_prints_what_it_shows(tmp_path, monkeypatch):
    folder = shutil.copytree(FIXTURES / "postmortem", tmp_path / "postmortem")
    (folder / ".runcard").mkdir()
    monkeypatch.chdir(folder)
    steps = [step.partition("\n") for block in blocks("console") for step in re.split(r"^\$ ", block, flags=re.M)[1:]]
    assert len(steps) > 10
    for command, _, shown in steps:
        script = f'runcard() {{ {shlex.join(RUNCARD)} "$@"; }}; {command}'
        done = subprocess.run(script, shell=True, capture_output=True, text=True, env={**os.environ, "COLUMNS": "80"})
        assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
        assert re.fullmatch(pattern, " ".join(done.stdout.split())), f"$ {command}\n{done.stdout}"
    (example,) = blocks("python")
    exec(example, {})


@pytest.mark.parametrize(
    "command",
    [
        "diff A B", "diff A B --markdown", "replay A", "replay --contract deny.toml", "search hostile", "report",
        "report tools", "report tools --markdown", "report tools --csv", "report claims", "report cost", "report stops",
        "report reliability", "report compare --by model", "query RUNS", "query RUNS --csv", "query RUNS --markdown",
    ],
)  # fmt: skip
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
