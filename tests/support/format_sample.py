"""Writes the sample of a new format: a ledger of every kind of event, its scorecards, a checkpoint and a bundle.

    python tests/support/format_sample.py /srv/example

The folder must be new. Its path ends up in the sample, so choose one that says nothing about your machine.
"""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from runcard.ledger import Ledger, Refused
from runcard.ledger.store.schema import FORMAT_VERSION
from support.agents import Agent
from support.keys import make_key
from support.project import FIXTURES, GOOD, Project

PROJECT = "[audit]\ntest_commands = ['./ci']\n\n[[gate]]\ntool = 'deploy'\ndecision = 'deny'\n"
READINGS = ("audit", "card", "next_action", "safe_because")  # Better readers and clearer words may change these.


def ad_hoc_checks(ledger):
    run = ledger.run(title="Ad-hoc checks")
    run.check(command="false")
    run.drop("false", reason="A mistake")
    run.check(command=GOOD)
    run.close()
    ledger.check(command="true")


def task(ledger, public_key):
    contract = {
        "goal": "Refunds are allowed for 12 hours",
        "owner": "dana",
        "owner_key": public_key,
        "check": [{"id": "value", "run": GOOD}, *({"id": name, "evidence": "person"} for name in ("wording", "later"))],
        "gate": [{"tool": "refund", "where": {"amount": {"max": 100}}, "decision": "allow"}],
    }

    def refund(amount):
        return "accepted"

    with ledger.run(contract, key="ticket-7", subject="customer-81") as run:
        run.say("Please refund Quentin.", "user")
        run.spend(input_tokens=90, output_tokens=10, cost_usd=0.01)
        run.tool(refund)(89.5)
        approved, rejected = (run.gate("refund", {"amount": amount}).call for amount in (900, 9000))
        run.approve(approved, by="dana")
        run.reject(rejected, by="dana")
        run.carry_out(approved, refund)
        run.exec("echo bad > value.txt")
        run.check()
        run.quarantine(reason="It fails")
        run.release(by="dana")
        with suppress(Refused):
            run.close()
        run.amend(contract | {"user": "Customers"}, by="dana", reason="Name the user")
        run.exec("echo good, at last > value.txt")
        run.check()
        run.defer("later", to="https://example.com/1", by="dana")
        run.judge("wording", "pass", by="lee")
    run.close(by="dana")
    run.annotate("Checked by phone")


def sessions(project):
    agent = Agent(project, "claude-code")
    agent.prompt()
    agent.shell("echo more > notes.txt")
    agent.stop("All tests pass.")
    transcripts = shutil.copytree(FIXTURES / "transcripts", project.root.parent / "transcripts")
    project.run("import", transcripts / "codex.jsonl", transcripts / "harnesses/atif.json")


def main(folder):
    sample = FIXTURES / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    sample.mkdir()
    os.environ["HOME"] = str(folder)
    project, other = Project(folder / "shop"), Project(folder / "other")
    project.write("runcard.toml", PROJECT)
    os.chdir(project.root)
    private_key, public_key = make_key(folder, "dana")
    with Ledger.open(signing_key=private_key) as ledger:
        ad_hoc_checks(ledger)
        task(ledger, public_key)
    sessions(project)
    other.run("check", "--", "true")
    project.run("import", other.database)
    project.run("erase", "--text", "Quentin", "--yes")
    project.run("export", "--backup", "-o", sample / "ledger.db")
    project.run("export", "ticket-7", "-o", sample / "bundle.jsonl")
    (sample / "checkpoint.txt").write_text(project.run("checkpoint").out)
    head = project.run("verify", "--json").json["events"]
    runs = [run["run"] for run in project.run("runs", "--json").json]
    cards = {run: project.run("scorecard", run, "--at", head, "--json").json for run in runs}
    cards = {run: {key: value for key, value in card.items() if key not in READINGS} for run, card in cards.items()}
    (sample / "scorecards.json").write_text(json.dumps(cards) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
