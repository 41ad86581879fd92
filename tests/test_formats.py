"""Every released format keeps opening. The files in fixtures/format-N are never written again."""

import json
import shutil

import pytest

from runcard.ledger.store.schema import FORMAT_VERSION
from support.project import FIXTURES

pytestmark = pytest.mark.skipif(
    not shutil.which("ssh-keygen"), reason="the ledger has signed acts, which need ssh-keygen"
)


def within(then, now):
    """`now` without the keys that later versions have added."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: within(then[key], now[key]) for key in then if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [within(*pair) for pair in zip(then, now, strict=True)]
    return now


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_old_ledger_verifies_shows_the_same_scorecards_and_grows(project, version):
    kept = FIXTURES / f"format-{version}"
    shutil.copy(kept / "ledger.db", project.database)
    cards = json.loads((kept / "scorecards.json").read_text())
    for run, card in cards.items():
        assert within(card, project.run("scorecard", run, "--at", card["as_of"], "--json").json) == card
    assert {run["run"] for run in project.run("runs", "--json").json} == set(cards)
    assert project.run("check", "--", "true").code == 0
    assert project.run("verify", "--against", kept / "checkpoint.txt").code == 0
    assert project.run("verify", kept / "bundle.jsonl").code == 0
