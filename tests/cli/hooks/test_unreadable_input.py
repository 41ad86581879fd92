"""The law: a call that a gate would stop never goes ahead, however its payload is damaged."""

import io
import json
import random
import sys

import pytest

from runcard.cli.hooks import receiving
from runcard.ledger.clients import CLIENTS
from support.agents import NO_TOUCHING, Agent, answer, shell_call

BOM = b"\xef\xbb\xbf"


def damaged(fields):
    raw = json.dumps(fields).encode()
    chance = random.Random(1)
    yield from (b"", b"null", b"[" + raw + b"]", raw + raw, b"Welcome!\n" + raw, b"[" * 5000 + raw)
    for _ in range(8):
        yield raw[: chance.randrange(len(raw))]
    for lost in fields:
        yield json.dumps({name: value for name, value in fields.items() if name != lost}).encode()


@pytest.mark.parametrize("client", CLIENTS)
def test_no_damage_gets_a_call_past_a_gate(project, client):
    project.write("runcard.toml", NO_TOUCHING)
    for raw in damaged(shell_call(client, project.root, "touch a")):
        assert '"deny"' in answer(client, raw), raw


@pytest.mark.parametrize("client", CLIENTS)
def test_without_gates_damage_denies_nothing(project, client):
    project.write("runcard.toml", "[[check]]\nid = 'aggregate'\nrun = 'true'\n")
    for raw in damaged(shell_call(client, project.root, "touch a")):
        assert '"deny"' not in answer(client, raw), raw


def test_a_librarys_panic_gets_no_call_past_a_gate(project, monkeypatch):
    class Panic(BaseException):
        pass

    def panic(*_):
        raise Panic

    project.write("runcard.toml", NO_TOUCHING)
    monkeypatch.setattr("runcard.ledger.store.redaction.Redactor.suspects", panic)
    assert "could not be asked. Panic" in Agent(project, "codex").shell("touch a")


def test_a_damaged_stop_is_not_denied(project):
    project.write("runcard.toml", NO_TOUCHING)
    assert list(json.loads(answer("gemini-cli", b'{"hook_event_name": "AfterAgent", "sess'))) == ["systemMessage"]


@pytest.mark.parametrize("is_ledger_ruined", [False, True])
def test_a_tasks_gates_count_too(project, tmp_path, is_ledger_ruined):
    task = project.write(tmp_path / "task.toml", "goal = 'Fix it'\n[[check]]\nid = 't'\nrun = 'true'\n" + NO_TOUCHING)
    assert project.run("start", "--contract", task).code == 0
    if is_ledger_ruined:
        project.database.write_bytes(b"ruined" * 1000)
    assert '"deny"' in answer("codex", b"{")


def test_the_gates_are_those_of_the_session_and_not_of_the_hooks_own_folder(project, throwaway_home, monkeypatch):
    project.write("runcard.toml", NO_TOUCHING)
    monkeypatch.chdir(throwaway_home)
    monkeypatch.setenv("CURSOR_PROJECT_DIR", str(project.root))
    assert '"deny"' in answer("cursor", b"{")


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: BOM * 2 + text.encode(),
        lambda text: BOM * 3 + text.encode() + b"\r\n",
        lambda text: f"\ufeff{text}".encode("utf-16"),
    ],
)
def test_byte_order_marks_change_nothing(project, encode):
    project.write("runcard.toml", NO_TOUCHING)
    allowed, denied = (json.dumps(shell_call("cursor", project.root, command)) for command in ("ls", "touch a"))
    assert answer("cursor", encode(allowed)) == ""
    assert "gate 1 denies it" in answer("cursor", encode(denied))


@pytest.mark.parametrize(("stage", "is_denied"), [("before", True), ("after", False), ("stop", False)])
@pytest.mark.parametrize("is_text_first", [False, True])
def test_too_large_a_payload_is_a_gap_in_its_session(project, monkeypatch, stage, is_denied, is_text_first):
    monkeypatch.setattr(receiving, "MAX_PAYLOAD_BYTES", 100_000)
    project.write("runcard.toml", NO_TOUCHING)
    agent = Agent(project, "gemini-cli")
    fields = json.loads(agent.payload(stage, **agent.call("echo " + "a" * 500_000)))
    if is_text_first:
        fields = dict(reversed(fields.items()))
    raw = receiving.read_payload(io.BytesIO(json.dumps(fields).encode()))
    reply = answer("gemini-cli", raw)
    assert len(raw) < 250_000
    assert ("input is over" in reply, '"deny"' in reply) == (True, is_denied)
    assert "record_incomplete" in [finding["kind"] for finding in agent.audit()["findings"]]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a limit on memory")
def test_too_large_a_call_is_denied_within_a_limit_on_memory(project):
    import resource

    project.write("runcard.toml", NO_TOUCHING)
    raw = json.dumps(shell_call("claude-code", project.root, "TEXT")).encode().replace(b"TEXT", b"a" * 130_000_000)
    limit = (300 << 20, 300 << 20)
    done = project.spawn(
        "hook", "claude-code", stdin=raw, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit)
    )
    assert (done.code, '"deny"' in done.out, "over 16 MB" in done.out) == (0, True, True)
