import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from fuzz.targets import importers

from runcard.ledger.clients import CLIENTS, agent_names, load_client
from support.agents import FAILED
from support.transcripts import save

ROOT = Path(__file__).parents[3]
RUN = {"id": "c1", "sh": "pytest -q", "out": FAILED, "code": 1}
WITH_THE_TOY = """
from runcard.ledger.clients import CLIENTS
CLIENTS["toy"] = "support.toy_client"  # The one line.
from runcard.cli.main import main
main()
"""


def runcard(*words, stdin=None):
    command = [sys.executable, "-c", WITH_THE_TOY, *map(str, words)]
    # The inherited path may be what selects the copy of runcard that is under test.
    folders = filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    done = subprocess.run(command, input=json.dumps(stdin), capture_output=True, text=True, env=environment)
    assert "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout or "null") if "--json" in words or stdin else done.stdout


def test_a_new_client_is_discovered_and_imported(project, throwaway_home):
    for chat, folder in (("here", project.root), ("elsewhere", "/srv/other")):
        rows = [{"toy_chat": chat, "dir": str(folder)}, RUN, {"say": "All tests pass."}]
        save(throwaway_home / f".toy/chats/{chat}.jsonl", rows)
    assert [(run["format"], run["claim"]) for run in runcard("audit", "--json")] == [("toy", "contradicted")]
    assert sorted(run["added"] for run in runcard("import", throwaway_home / ".toy/chats", "--json")) == [0, 4]


def test_a_new_clients_agent_is_named_for_the_last_part_of_its_package(monkeypatch):
    built_in = agent_names()
    monkeypatch.setitem(CLIENTS, "toy", "support.toy_client")
    assert agent_names() - built_in == {"toy", "toy_client"}


def test_a_new_client_is_installed_examined_and_removed(project, throwaway_home):
    runcard("hooks", "install", "toy")
    assert list(json.loads((project.root / "toy.json").read_text("utf-8"))["hooks"]) == ["pre", "post", "bye"]
    save(throwaway_home / ".toy/asleep", {})
    assert "the toy is asleep" in " ".join(runcard("doctor").split())
    runcard("hooks", "uninstall", "toy")
    assert not (project.root / "toy.json").exists()


def test_a_new_client_is_recorded_gated_and_sent_back_in_its_own_words(project):
    def hook(event, **fields):
        return runcard("hook", "toy", stdin={"on": event, "chat": "one", "dir": str(project.root), **fields})

    project.write("runcard.toml", '[[gate]]\ntool = "shell"\nwhere = { command = "git push" }\ndecision = "deny"\n')
    assert list(hook("pre", id="c0", sh="git push")) == ["no"]
    assert hook("pre", **RUN) is hook("post", **RUN) is None
    assert list(hook("bye", say="All tests pass.")) == ["again"]
    not_understood = {"session_id": "another client's"}
    assert list(runcard("hook", "toy", stdin=not_understood)) == ["no"]
    project.write("runcard.toml", "")
    assert list(runcard("hook", "toy", stdin=not_understood)) == ["warn"]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_hook_loads_no_reader_and_no_other_client(project, client):
    event = next(name for name, stage in load_client(client).hooks().events.items() if stage == "after")
    payload = json.dumps({"session_id": "s", "hook_event_name": event, "tool_name": "Bash", "cwd": str(project.root)})
    code = f"""import sys; from runcard.cli.hooks.entry import handle
handle({client!r}, {payload.encode()!r}, None, guard=True); print(*sys.modules)"""
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    packages = {name: f"runcard.ledger.clients{package}" for name, package in CLIENTS.items()}
    assert [name for name, package in packages.items() if package in loaded] == [client]
    assert not {f"{packages[client]}.settings", "runcard.ledger.transcripts.conversation"} & set(loaded)


def test_no_code_outside_its_folder_names_a_client():
    names, found = agent_names(), []
    for path in (path for top in ("ledger", "projections", "cli") for path in (ROOT / top).rglob("*.py")):
        if path.is_relative_to(ROOT / "ledger/clients"):
            continue
        text = path.read_text("utf-8")
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Constant) and node.value in names:
                found.append((path.name, node.value))
            elif isinstance(node, ast.ImportFrom):
                parts = {*(node.module or "").split("."), *(alias.name for alias in node.names)}
                found += [(path.name, name) for name in parts & names]
        if path.is_relative_to(ROOT / "cli"):  # Not even in its help.
            found += [(path.name, name) for name in re.findall("|".join(names), text, re.IGNORECASE)]
    assert found == []


def test_the_fuzz_target_for_hooks_reaches_each_clients_results(tmp_path, monkeypatch):
    sealed = []
    monkeypatch.setattr(importers, "seal", lambda draft, _: sealed.append(draft.event))
    payload = {
        "session_id": "s",
        "hook_event_name": "PostToolUse",
        "tool_name": "Bash",
        "tool_response": {"stdout": "a"},
    }
    importers.build(tmp_path).feed(b"hook\n" + json.dumps(payload).encode())
    assert len(sealed) == 2 * len(CLIENTS)
    assert (sealed[1].status, sealed[1].output) == ("ok", "a")
