import json

import pytest

from support.agents import CLIENTS, FAILED, Agent
from support.audits import comparable
from support.transcripts import FIXTURES, Claude


def test_every_fixture_gives_the_same_audit_after_a_round_trip(project, tmp_path):
    audits = project.run("audit", FIXTURES, "--json").json
    assert len(audits) >= len(list(FIXTURES.rglob("*.json*")))
    for audit in audits:
        assert comparable(round_trip(project, tmp_path, audit["run"])) == comparable(audit), audit["source"]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_hooked_session_gives_the_same_audit_after_a_round_trip(project, tmp_path, client):
    agent = Agent(project, client, guard=False)
    agent.prompt()
    agent.shell("echo rate = 2 | sh -c 'tee $0' cart.py")
    agent.shell("pytest -q", FAILED, 1)
    agent.stop("All tests pass.")
    [audit] = project.run("audit", "--json").json
    assert audit["claim"] == "contradicted"
    assert comparable(round_trip(project, tmp_path, audit["run"])) == comparable(audit)


def test_text_is_exported_once_and_a_grown_export_adds_only_what_is_new(project, tmp_path):
    session, export = Claude().user("A secret plan.").bash("t", "A secret output."), tmp_path / "run.json"
    added = []
    for _ in range(2):
        project.run("import", session.write(tmp_path / "s1.jsonl"))
        export.write_text(project.run("export", "--atif").out)
        added += [run["added"] for run in project.run("--ledger", tmp_path / "two.db", "import", export, "--json").json]
        session.say("Done.")
    assert export.read_text().count("A secret") == 2
    assert added[1] == 1


def test_a_step_that_another_program_added_is_not_lost(project, tmp_path):
    project.run("import", Claude().user("Go.").edit("e").write(tmp_path / "s1.jsonl"))
    trajectory = json.loads(project.run("export", "--atif").out)
    trajectory["steps"].append({"step_id": 3, "source": "agent", "message": "All tests pass."})
    (tmp_path / "run.json").write_text(json.dumps(trajectory))
    assert project.run("audit", tmp_path / "run.json", "--json").json[0]["claim"] == "unsupported"


@pytest.mark.parametrize("field", ["occurred_us", "position"])
def test_a_number_that_cannot_be_stored_does_not_stop_the_import(project, tmp_path, field):
    project.run("import", Claude().user("Go.").bash("t").write(tmp_path / "s1.jsonl"))
    exported = project.run("export", "--atif").out
    (tmp_path / "run.json").write_text(exported.replace(f'"{field}": ', f'"{field}": {"9" * 30}'))
    assert project.run("audit", tmp_path / "run.json", "--json").json[0]["tool_calls"] == 1


def round_trip(project, folder, run):
    project.run("export", run, "--atif", "-o", folder / f"{run}.json")
    [audit] = project.run("--ledger", folder / "other.db", "audit", folder / f"{run}.json", "--json").json
    return audit
