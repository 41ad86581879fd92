"""Sessions that share a folder, wait on a check, or move between worktrees."""

import pytest

from runcard.ledger.recording.authorship import only_reads
from support.agents import PASSED, Agent
from support.project import GOOD, Project

CHECK = f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n"
NO_SOURCE = "[[gate]]\ntool = 'edit'\nwhere = { path = { pattern = '^src/' } }\ndecision = 'deny'\n"


@pytest.fixture
def agent(project, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project.root))
    project.write("runcard.toml", CHECK + NO_SOURCE)
    project.commit()
    made = Agent(project, "claude-code")
    made.prompt()
    return made


def write(path):
    return {"tool_name": "Write", "tool_input": {"file_path": str(path), "content": ""}, "tool_use_id": str(path)}


def enter(agent, project):
    """Only the payload's folder follows the agent."""
    project.git("worktree", "add", "-q", ".claude/worktrees/w")
    agent.project = Project.__new__(Project)
    vars(agent.project).update(vars(project), root=project.root / ".claude/worktrees/w")
    return agent.project


@pytest.mark.parametrize("command", ["grep -n '->' a.py 2>&1 | head", "cd a && git diff", "sed -n 1p a 2>/dev/null"])
def test_commands_that_only_read(command):
    assert only_reads(command)


@pytest.mark.parametrize(
    "command",
    [
        "cat a > b",
        "ls; x",
        "echo $(rm a)",
        "sed -n 1p -i a",
        "find . -delete",
        "find . -exec rm {} +",
        "sort -uo a a",
        "git diff --output=a",
        "echo \"it's\" > a; echo 'b'",
        "catalog",
        "cat a | tee b",
    ],
)
def test_commands_that_may_write(command):
    assert not only_reads(command)


@pytest.mark.parametrize("seen_first_by_another", [False, True])
def test_a_reader_is_not_blamed_for_a_change_during_its_call(project, agent, seen_first_by_another):
    agent.before(call := agent.call("grep -rn total ."))
    project.write("shop.py", "x = 1\n")
    if seen_first_by_another:
        project.run("scan")
    agent.after(call)
    assert agent.stop("It multiplies.") is None
    assert project.run("query", "SELECT path FROM changes WHERE call IS NOT NULL", "--json").json == []


@pytest.mark.parametrize(("reading", "edits_by_tool"), [("cat value.txt", False), ("pytest -q", True)])
def test_a_change_goes_to_the_session_that_made_it_whoever_scans_first(project, agent, reading, edits_by_tool):
    writer = Agent(project, "claude-code", "session-2")
    writer.prompt()
    writing = write(project.root / "shop.py") if edits_by_tool else writer.call("sh tidy.sh")
    agent.before(call := agent.call(reading))
    writer.before(writing)
    project.write("shop.py", "x = 1\n")
    agent.after(call, PASSED)
    writer.after(writing)
    assert agent.stop("It multiplies.") is None
    assert "have not passed" in writer.stop("Done.")


@pytest.mark.parametrize(
    ("command", "status", "message", "is_sent_back"),
    [
        ("runcard check", "running", "The checks are running.", False),
        (f"{GOOD} 2>&1", "running", "The checks are running.", False),
        ("runcard check", "completed", "The checks are running.", True),
        ("npm run dev", "running", "Done.", True),
        ("runcard check", "running", "All tests pass.", True),
    ],
)
def test_an_agent_may_wait_for_its_own_check(agent, command, status, message, is_sent_back):
    agent.shell("echo >> shop.py")
    tasks = [{"id": "b1", "type": "shell", "status": status, "command": command}]
    assert ("reason" in agent.send("stop", last_assistant_message=message, background_tasks=tasks)) is is_sent_back


def test_the_guard_follows_the_agent_into_a_worktree(project, agent):
    enter(agent, project)
    agent.shell("echo x = 1 >> shop.py")
    assert "have not passed" in agent.stop("Done.")
    agent.shell("runcard check")
    assert agent.stop("Done.") is None


def test_a_path_gate_holds_in_every_worktree_from_every_worktree(project, agent):
    main = Agent(project, "claude-code", "session-2")
    roots = project.root, enter(agent, project).root
    assert all(each.before(write(root / "src/a.py")) for each in (main, agent) for root in roots)
    assert agent.before(write(roots[1] / "lib/a.py")) is None


def test_a_worktree_is_no_way_round_a_stop(project, agent):
    project.run("stop", "--all")
    enter(agent, project)
    assert "was stopped" in agent.shell("ls")
