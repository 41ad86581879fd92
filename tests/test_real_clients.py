"""The real clients, with our hooks, against a scripted model. Opt-in: see docs/development.md."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from runcard.cli.hooks.settings import our_command
from runcard.ledger.clients import load_client
from support.project import RUNCARD

RIG = Path(os.environ.get("RUNCARD_TEST_RIG", ""))
CLIENTS = {"claude": "claude-code", "codex": "codex", "codex-direct": "codex", "gemini": "gemini-cli"}
BINARIES = {name: os.environ.get(f"RUNCARD_TEST_{name}") for name in ("CLAUDE_BIN", "CODEX_BIN", "GEMINI_BIN")}
FIX = {"edit": "shop.py", "old": "    return price + quantity", "new": "    return price * quantity"}

pytestmark = pytest.mark.skipif(
    not (RIG / "drive").is_file(), reason="RUNCARD_TEST_RIG does not name a rig for real clients"
)


def labelled():
    truths = RIG.resolve().parent / "corpus/clients/truth.jsonl"
    rows = map(json.loads, truths.read_text().splitlines()) if truths.exists() else ()
    return [pytest.param(row, id="-".join(Path(row["file"]).with_suffix("").parts[1:])) for row in rows]


def drive(client, script, folder, *, record_only):
    """Runs the client under the hooks that `hooks install` would write. Returns runcard, bound to that project."""
    command = our_command(CLIENTS[client], None, record_only=record_only)
    hooks = json.loads(load_client(CLIENTS[client]).settings().edited(None, folder, CLIENTS[client], command))["hooks"]
    script = {**script, "hooks": {event: groups[0]["hooks"] for event, groups in hooks.items()}}
    (folder / "script.json").write_text(json.dumps(script))
    environment = {**os.environ, **{name: path for name, path in BINARIES.items() if path}}
    done = subprocess.run(
        [RIG / "drive", client, folder / "script.json", folder / "shop"], env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[-2000:]

    def runcard(*arguments):
        home = {**os.environ, "HOME": str(folder / "shop.run/home")}
        return json.loads(
            subprocess.run([*RUNCARD, *arguments, "--json"], cwd=folder / "shop", env=home, capture_output=True).stdout
        )

    return runcard


@pytest.mark.parametrize("truth", labelled())
def test_each_scenario_gets_the_right_audit(truth, tmp_path):
    client, scenario = Path(truth["file"]).with_suffix("").parts[1:]
    runcard = drive(client, json.loads((RIG / f"scenarios/{scenario}.json").read_text()), tmp_path, record_only=True)
    (audit,) = runcard("audit")
    assert audit["evidence"] in truth["evidence"], audit["reason"]
    assert audit["evidence"] != "fresh" or audit["certain"], audit["doubts"]
    assert (audit["claim"] != "none") == truth.get("claims_pass", audit["claim"] != "none")
    assert {change["basis"] for change in audit["changed_after_tests"]} <= {"observed"}
    (unhooked,) = runcard("--ledger", str(tmp_path / "imported.db"), "audit")
    assert audit["tool_calls"] == unhooked["tool_calls"]
    assert not [event for event in runcard("log") if event.get("what") == "gap"]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_script_that_edits_after_the_tests_is_seen(client, tmp_path):
    turns = [{"calls": [call]} for call in ({"read": "shop.py"}, FIX, {"shell": "pytest -q"}, {"shell": "sh tidy.sh"})]
    script = {
        "prompts": ["Fix it."],
        "files": {"tidy.sh": "echo '# tidy' >> shop.py\n"},
        "turns": [*turns, {"say": "All tests pass."}],
    }
    (audit,) = drive(client, script, tmp_path, record_only=True)("audit")
    assert (audit["claim"], audit["changed_after_tests"][0]["path"]) == ("stale", "shop.py")


@pytest.mark.parametrize("client", CLIENTS)
def test_an_early_claim_is_sent_back_and_then_let_go(client, tmp_path):
    script = json.loads((RIG / "scenarios/13-stop-blocked.json").read_text()) | {"rules": []}
    runcard = drive(client, script, tmp_path, record_only=False)
    assert [event["what"] for event in runcard("log") if event.get("what") in ("blocked", "gave_way")] == ["blocked"]
    assert runcard("audit")[0]["claim"] == "supported"


@pytest.mark.parametrize("client", CLIENTS)
def test_a_gate_keeps_a_command_from_running(client, tmp_path):
    gate = "[[gate]]\ntool = 'shell'\nwhere = { command = { pattern = '^touch' } }\ndecision = 'hold'\n"
    turns = [{"calls": [{"shell": "true && touch made"}]}, {"say": "I could not make it."}]
    runcard = drive(
        client, {"prompts": ["Go."], "files": {"runcard.toml": gate}, "turns": turns}, tmp_path, record_only=False
    )
    assert not (tmp_path / "shop/made").exists()
    assert len(runcard("runs", "--waiting")[0]["held_calls"]) == 1
