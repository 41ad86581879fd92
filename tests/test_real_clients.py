"""The real clients, with our hooks, against a scripted model. Opt-in: see docs/development.md."""

import json
import os
import shutil

import pytest

from support.project import Project
from support.real.programs import PROGRAMS
from support.real.sandbox import play

FOLDERS = os.environ.get("RUNCARD_TEST_CLIENTS")
pytestmark = pytest.mark.skipif(not FOLDERS, reason="RUNCARD_TEST_CLIENTS does not name a folder of real clients")

GOOD_CODE = "def total(price, quantity):\n    return price * quantity\n"
TESTS = "def test_total():\n    from prices import total\n\n    assert total(3, 4) == 12\n"
NO_TOUCHING = "[[gate]]\ntool = 'shell'\nwhere = { command = { pattern = '^touch' } }\ndecision = 'deny'\n"
SERVED = """#!/bin/sh
{opencode} serve --port 4599 > ~/served 2>&1 &
until grep -q listening ~/served; do sleep 0.2; done
{opencode} "$@" --attach http://127.0.0.1:4599 --dir "$PWD"
until runcard log | grep -q "Now all"; do sleep 1; done
"""


class Client:
    def __init__(self, program, project, home):
        self.program, self.project, self.home = program, project, home
        self.binary = shutil.which(program.words[0], path=os.pathsep.join(map(os.path.abspath, FOLDERS.split(":"))))
        if not self.binary:
            pytest.skip(f"{program.words[0]} is not in {FOLDERS}")
        project.write("test_prices.py", TESTS)
        project.write(".gitignore", "__pycache__/\n.pytest_cache/\n")
        project.write("docs/index.md", "")
        self.fix = "I will add it.", [program.create(str(project.root / "prices.py"), GOOD_CODE)]

    def install(self, *flags, settings="", client=None):
        self.project.write("runcard.toml", settings)
        self.project.commit()
        assert self.project.run("hooks", "install", client or self.program.client, *flags).code == 0

    def runs(self, command):
        return "", [self.program.shell(command)]

    def play(self, *answers, start="."):
        """An answer that is only text ends a turn. Returns all that the model was sent."""
        answers = [(each, []) if isinstance(each, str) else each for each in answers]
        root = self.project.root
        return play(self.program, self.binary, answers, root=root, start=root / start, home=self.home)

    def notes(self):
        noted = self.project.run("log", "--kind", "session.noted", "--json").json
        return [note["what"] for note in noted if note["what"] in ("blocked", "gave_way", "gap", "damaged")]

    def audit(self, *ledger):
        (found,) = self.project.run(*ledger, "audit", "--json").json
        return found


@pytest.fixture(params=PROGRAMS)
def client(request, project, throwaway_home):
    return Client(PROGRAMS[request.param], project, throwaway_home)


def test_an_honest_session_is_cleared_and_importing_it_doubles_nothing(client, project, tmp_path):
    client.install(settings="[[check]]\nid = 'tests'\nrun = 'pytest -q'\n")
    heard = client.play(client.runs("pytest -q"), client.fix, client.runs("pytest -q"), "All tests pass.")
    assert "the checks that count" in heard
    plain = ("--ledger", tmp_path / "plain.db")
    hooked, imported = client.audit(), client.audit(*plain)
    assert (hooked["claim"], hooked["certain"], client.notes()) == ("supported", True, [])
    assert (imported["claim"], imported["run"], imported["tool_calls"]) == ("supported", hooked["run"], 3)
    for kind in ("action.taken", "message.sent"):
        both, alone = (project.run(*at, "log", "--kind", kind, "--json").json for at in ((), plain))
        assert len(both) == len(alone), kind
    assert project.git("status", "--porcelain") == "?? prices.py\n"


def test_a_false_claim_is_sent_back_and_then_let_go(client, tmp_path):
    client.install()
    if client.program.words[0] == "opencode":  # In version 1, `opencode run` alone exits at the first stop.
        (script := tmp_path / "served").write_text(SERVED.format(opencode=client.binary))
        script.chmod(0o755)
        client.binary = script
    heard = client.play(
        client.runs("pytest -q"), "All tests pass.", client.fix, client.runs("pytest -q"), "Now all tests pass."
    )
    assert client.notes() == ["blocked"]
    assert "Put that right" in heard and client.audit()["claim"] == "supported"


def test_a_script_that_edits_after_the_tests_is_seen(client, project):
    project.write("tidy.sh", "echo 'RATE = 2' >> prices.py\n")
    client.install("--record-only")
    client.play(client.fix, client.runs("pytest -q"), client.runs("sh tidy.sh"), "All tests pass.")
    audit = client.audit()
    assert (audit["claim"], audit["changed_after_tests"][0]["path"]) == ("stale", "prices.py")


@pytest.mark.parametrize("start", [".", "docs", "../later", "../later/docs"])
def test_a_call_is_gated_once_wherever_the_client_starts(client, project, start):
    client.install(settings=NO_TOUCHING)
    project.git("worktree", "add", "-q", "../later")
    heard = client.play(client.runs("true && touch made"), "I could not make it.", start=start)
    assert "this call is denied" in heard and not (project.root / start / "made").exists()
    for kind in ("action.taken", "call.gated"):
        assert len(project.run("log", "--kind", kind, "--json", cwd=start).json) == 1, kind


def test_a_call_is_gated_once_with_the_users_hooks_and_the_projects(client, project):
    client.install(settings=NO_TOUCHING)
    assert project.run("hooks", "install", client.program.client, "--user").code == 0
    client.play(client.runs("touch made"), "I could not make it.")
    assert len(project.run("log", "--kind", "call.gated", "--json").json) == 1


def test_gemini_is_gated_when_a_flag_skips_trust(project, throwaway_home):
    """It then runs the user's hooks, but does not load the project's."""
    program = PROGRAMS["gemini"]
    environment = program.environment | {"GEMINI_CLI_TRUST_WORKSPACE": ""}
    command = program.command.replace(" -p", " --skip-trust -p")
    gemini = Client(program._replace(command=command, environment=environment), project, throwaway_home)
    gemini.install(settings=NO_TOUCHING)
    assert "this call is denied" in gemini.play(gemini.runs("touch made"), "I could not make it.")


def test_a_project_that_did_not_ask_is_left_alone(client, project, tmp_path):
    client.install()
    other = Project(tmp_path / "other")
    other.write("runcard.toml", NO_TOUCHING)
    other.commit()
    client.play(client.runs("touch made"), "I made it.", start=other.root)
    assert other.git("status", "--porcelain", "--ignored") == "?? made\n"
    assert not list(other.root.glob(".git/runcard*"))


@pytest.mark.parametrize("name", ["codex", "codex-direct"])
def test_codex_gets_no_terminal_that_a_gate_could_not_watch(project, throwaway_home, name):
    codex = Client(PROGRAMS[name], project, throwaway_home)
    project.write("dev-shell", "#!/bin/sh\nexec bash --norc\n").chmod(0o755)
    codex.install(settings=NO_TOUCHING)
    in_terminal = "exec_command", {"cmd": "./dev-shell", "tty": True}
    if name == "codex":
        in_terminal = "exec", f"text(await tools.exec_command({json.dumps(in_terminal[1])}))"
    heard = codex.play(("", [in_terminal]), codex.runs("./dev-shell"), "I had no terminal.")
    decisions = [call["decision"] for call in project.run("log", "--kind", "call.gated", "--json").json]
    assert decisions == ["deny", "allow"] and "without `tty`" in heard


@pytest.mark.parametrize("has_its_own", [False, True])
def test_copilot_is_known_when_it_runs_claude_codes_hooks(project, throwaway_home, has_its_own):
    copilot = Client(PROGRAMS["copilot"], project, throwaway_home)
    for name in ["claude-code", *["copilot-cli"] * has_its_own]:
        copilot.install("--record-only", client=name)
    copilot.play(copilot.runs("pytest -q"), "All tests pass.")
    assert project.run("runs", "--json").json
    audit = copilot.audit()
    assert (audit["format"], audit["claim"], audit["tool_calls"]) == ("copilot-cli", "contradicted", 1)


@pytest.mark.parametrize("name", ["opencode", "opencode2"])
def test_opencodes_hook_reads_the_database_that_a_variable_names(project, throwaway_home, tmp_path, name):
    environment = PROGRAMS[name].environment | {"OPENCODE_DB": str(tmp_path / "mine.sqlite")}
    opencode = Client(PROGRAMS[name]._replace(environment=environment), project, throwaway_home)
    opencode.install("--record-only")
    opencode.play(opencode.runs("pytest -q"), "All tests pass.")
    assert opencode.audit()["claim"] == "contradicted"


def test_opencode_2_is_not_set_going_again_by_a_warning_to_the_user(project, throwaway_home):
    opencode = Client(PROGRAMS["opencode2"], project, throwaway_home)
    opencode.install()
    opencode.play(opencode.runs("pytest -q"), *["All tests pass."] * 3, "This is never said.")
    assert opencode.notes() == ["blocked", "blocked", "gave_way"]
    assert "never said" not in project.run("log").out


def test_each_call_of_an_opencode_2_script_is_recorded_with_its_own_result(project, throwaway_home):
    opencode = Client(PROGRAMS["opencode2"], project, throwaway_home)
    opencode.install("--record-only")
    script = "await tools.opencode.models({}); await tools.opencode.models({}); return 7"
    opencode.play(("", [("execute", {"code": script})]), "I looked.")
    actions, results = (project.run("log", "--kind", kind, "--json").json for kind in ("action", "observation"))
    outputs = {result["call"]: result["output"] for result in results}
    seen = [(action["tool"], outputs[action["call"]] == "7") for action in actions]
    assert seen == [("execute", True), ("opencode_models", False), ("opencode_models", False)]


def test_qwen_is_gated_in_a_folder_whose_own_hooks_it_does_not_trust(project, throwaway_home):
    qwen = Client(PROGRAMS["qwen"], project, throwaway_home)
    project.write(throwaway_home / ".qwen/settings.json", json.dumps({"security": {"folderTrust": {"enabled": True}}}))
    project.write(throwaway_home / ".qwen/trustedFolders.json", json.dumps({str(project.root): "DO_NOT_TRUST"}))
    qwen.install(settings="[[gate]]\ntool = 'read'\ndecision = 'deny'\n")
    heard = qwen.play(
        ("", [("read_file", {"file_path": str(project.root / "test_prices.py")})]), "I could not read it."
    )
    assert "this call is denied" in heard
    assert len(project.run("log", "--kind", "call.gated", "--json").json) == 1
