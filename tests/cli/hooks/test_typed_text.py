"""Codex runs no hook for text that it types into a terminal, so gates judge the call that opens one."""

import json
import re

import pytest

from runcard.ledger.base.lock import FileLock
from support.agents import NO_TOUCHING, Agent

ANSWERED = {"type": "custom_tool_call_output", "call_id": "earlier", "output": "Script completed"}


def direct(call="call-1", **arguments):
    return {"type": "function_call", "name": "exec_command", "arguments": json.dumps(arguments), "call_id": call}


def script(options):
    return {"type": "custom_tool_call", "name": "exec", "input": f"await tools.exec_command({options})"}


def denial(project, *records, command="make shell"):
    agent = Agent(project, "codex")
    agent.transcript.write_text("".join(json.dumps({"type": "response_item", "payload": x}) + "\n" for x in records))
    return agent.before(agent.call(command))


@pytest.mark.parametrize(
    ("records", "is_denied"),
    [
        ([direct(tty=True)], True),
        ([direct(tty=True), direct("call-2")], True),
        ([direct(), direct("call-2", tty=True)], False),
        ([direct(tty=False)], False),
        ([script('{cmd: "make shell", tty: true}')], True),
        ([script('{"tty":true,"cmd":"make shell"}')], True),
        ([script("{cmd, tty}")], True),
        ([script("{cmd, tty: wanted}"), script("{cmd}")], True),
        ([script("{cmd, tty: true}"), ANSWERED], True),  # A script may run on after its first answer.
        ([script("{cmd, tty: true}"), ANSWERED, script("{cmd}")], False),
        ([script("{cmd, tty:  false}")], False),
        ([script('{cmd: "docker run --tty a | grep tty: > /dev/tty"}')], False),
        ([], False),
    ],
)
def test_a_terminal_is_a_command_that_no_gate_can_evaluate(project, records, is_denied):
    project.write("runcard.toml", NO_TOUCHING)
    assert ("without `tty`" in (denial(project, *records) or "")) == is_denied
    (action,) = project.run("log", "--kind", "action.taken", "--json").json
    assert action["command"] == "make shell"


@pytest.mark.parametrize("gates", ["", "[[gate]]\ntool = 'edit'\ndecision = 'deny'\n"])
def test_a_terminal_is_allowed_where_no_gate_reads_commands(project, gates):
    project.write("runcard.toml", gates)
    assert denial(project, direct(tty=True)) is None


def test_a_terminal_that_is_held_can_be_approved(project):
    project.write("runcard.toml", NO_TOUCHING.replace("deny", "hold"))
    call = re.search(r"runcard approve (\w+)", denial(project, direct(tty=True)))[1]
    assert project.run("approve", call, "--as", "dana").code == 0
    assert denial(project, direct(tty=True)) is None


def test_a_terminal_does_not_hide_a_persons_decision(project):
    assert "owner's decision" in denial(project, direct(tty=True), command="runcard approve 1 --as dana")


def test_a_terminal_is_denied_when_the_hook_fails(project, monkeypatch):
    project.write("runcard.toml", NO_TOUCHING)
    Agent(project, "codex").prompt()
    monkeypatch.setenv("RUNCARD_LOCK_TIMEOUT", "0.01")
    with FileLock(f"{project.database}.lock", 1):
        assert denial(project, direct()) is None
        assert "could not be asked" in denial(project, direct(tty=True))
