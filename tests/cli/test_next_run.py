"""What one run leaves to the next, and what a task takes from its project."""

import pytest

from support.agents import Agent
from support.project import GOOD

PROJECT = f"[[check]]\nid = 'value'\nrun = '{GOOD}'\n"


def task(goal, command="true", more=""):
    return f"goal = '{goal}'\nowner = 'dana'\n{more}\n[[check]]\nid = 'own'\nrun = '{command}'\n"


def finish(project, *start):
    assert project.run("start", *start).code == project.run("check").code == 0
    assert project.run("close", "--as", "dana").code == 0


@pytest.mark.parametrize("checks_between", [0, 1])
def test_a_new_goal_in_the_file_follows_a_task_that_is_done(project, checks_between):
    project.write("runcard.toml", task("First", more="protect = ['value.txt']"))
    finish(project)
    assert [project.run("check").code for _ in range(checks_between)] == [0] * checks_between
    project.write("runcard.toml", task("Second", "false"))
    card = project.run("check", "--json")
    assert (card.code, card.json["goal"], project.run("passed").code) == (1, "Second", 1)


def test_a_finished_task_does_not_keep_a_project_check_that_was_replaced(project):
    project.write("runcard.toml", PROJECT)
    project.write("task.toml", task("First"))
    finish(project, "--contract", "task.toml")
    project.write("value.txt", "fine\n")
    project.write("runcard.toml", PROJECT.replace("good", "fine"))
    assert project.run("check").code == project.run("passed").code == 0


def test_a_finished_task_ends_with_its_file(project):
    project.write("runcard.toml", PROJECT)
    contract = project.write("task.toml", task("First", more="protect = ['tests/**']"))
    finish(project, "--contract", "task.toml")
    contract.unlink()
    project.write("tests/new.txt", "more")
    card = project.run("check", "--json")
    assert (card.code, card.json["goal"]) == (0, None)


def test_a_linked_run_on_the_same_task_still_protects(project):
    project.write("task.toml", task("First", more="protect = ['tests/**']"))
    finish(project, "--contract", "task.toml")
    project.write("tests/new.txt", "more")
    assert project.run("check").code == 3


@pytest.mark.parametrize(("starter", "code"), [((), 3), (("--as", "dana"), 0)])
def test_only_the_owner_leaves_a_tasks_protection_behind(project, starter, code):
    project.write("task.toml", task("First", more="protect = ['tests/**']"))
    project.run("start", "--contract", "task.toml")
    project.write("tests/weakened.txt", "skip")
    assert project.run("start", *starter).code == 0
    assert project.run("check", "--", "true").code == code


@pytest.mark.parametrize("starts_again", [False, True])
def test_a_project_without_a_goal_can_protect_too(project, starts_again):
    project.write("runcard.toml", "protect = ['value.txt']\n" + PROJECT)
    project.write("value.txt", "bad\n")
    assert project.run("check").code == 1
    project.write("value.txt", "good\n")
    if starts_again:
        project.run("start")
    assert project.run("check").code == 3
    assert project.run("verdict", "pass", "--as", "dana").code == project.run("passed").code == 0


def test_passed_names_a_task_that_its_pass_is_not_about(project):
    project.write("task.toml", task("First"))
    assert project.run("check", "--", "true").code == 0
    assert "task" not in project.run("passed").out
    run = project.run("start", "--contract", "task.toml").out
    assert f"not about the task of run {run[:8]}, which is still open" in project.run("passed").out


def test_passed_names_ignored_files_that_have_changed(project):
    project.write("task.toml", task("First", more="ignore = ['value.txt']"))
    project.run("start", "--contract", "task.toml")
    project.run("check")
    assert "ignores" not in project.run("passed").out
    project.write("value.txt", "bad\n")
    assert "The contract ignores value.txt, which changed since." in project.run("passed").out


@pytest.mark.parametrize(
    ("projects", "tasks", "codes"),
    [
        ("[[gate]]\ntool = 'deploy'\ndecision = 'deny'", "[[gate]]\ntool = '*'\ndecision = 'allow'", [1, 0]),
        ("[[gate]]\ntool = '*'\ndecision = 'allow'", "[[gate]]\ntool = 'deploy'\ndecision = 'hold'", [3, 0]),
        ("allowed_tools = ['re*']", "", [1, 0]),
        ("allowed_tools = ['re*']", "allowed_tools = ['deploy', 'read']", [1, 0]),
    ],
)
def test_the_stricter_of_a_task_and_its_project_decides_a_call(project, projects, tasks, codes):
    project.write("runcard.toml", projects)
    project.write("task.toml", task("First", more=tasks))
    assert project.run("start", "--contract", "task.toml").code == 0
    assert [project.run("gate", tool).code for tool in ("deploy", "read")] == codes


def test_the_cards_doubt_what_passed_doubts(project):
    project.run("check", "--covers", "value.txt", "--", GOOD)
    project.write("runcard.toml", "[[check]]\nid = 'lint'\nrun = 'false'\n")
    assert project.run("verdict", "pass").code == 0
    card = project.run("scorecard", "--json").json
    assert (project.run("passed").code, card["safe_to_act"]) == (3, False)
    assert "lacks the project's check 'lint'" in card["next_action"]


def test_a_call_past_the_budget_is_denied_and_leaves_a_pass_standing(project):
    project.write("runcard.toml", task("First", more="[budget]\ntool_calls = 1"))
    assert project.run("exec", "--", "true").code == project.run("check").code == 0
    assert project.run("exec", "--", "touch", "made").code == 1
    assert project.run("passed").code == project.run("close", "--as", "dana").code == 0


@pytest.mark.parametrize("failures", [0, 1, 3])
def test_a_follow_up_stands_in_nobodys_way_once_its_file_has_gone(project, failures):
    project.write("runcard.toml", PROJECT)
    gate = "[[gate]]\ntool = 'shell'\ndecision = 'deny'"
    contract = project.write("task.toml", task("First", "test ! -e broken", f"protect = ['tests/**']\n{gate}"))
    finish(project, "--contract", "task.toml")
    agent = Agent(project, "claude-code")
    agent.prompt()
    assert project.run("check").code == 0
    for number in range(failures):
        project.write("broken", str(number))
        assert project.run("check").code == 1
    contract.unlink()
    assert agent.shell("mkdir tests; echo more > tests/new.txt; runcard check") is None
    assert agent.stop("Done.") is None
    assert (project.run("passed").code, "task" in project.run("passed").out) == (0, False)


def test_a_new_goal_after_a_task_is_a_task_in_its_own_right(project):
    project.write("runcard.toml", task("First"))
    finish(project)
    project.write("runcard.toml", task("Second", "false", "[[gate]]\ntool = 'shell'\ndecision = 'deny'"))
    assert project.run("check").code == 1
    assert "denied" in Agent(project, "claude-code").shell("true")
    project.write("runcard.toml", task("Third"))
    assert project.run("check", "--json").json["goal"] == "Second"


@pytest.mark.parametrize(("starter", "code"), [((), 3), (("--as", "dana"), 0)])
@pytest.mark.parametrize("contract", [(), ("--contract", "task.toml")])
def test_only_the_owners_start_accepts_a_projects_protected_changes(project, starter, code, contract):
    project.write("runcard.toml", "protect = ['tests/**']\n" + PROJECT)
    project.write("task.toml", task("First"))
    assert project.run("check").code == project.run("close").code == 0
    project.write("tests/new.txt", "more")
    assert project.run("start", *contract, *starter).code == 0
    assert project.run("check").code == code


def test_a_task_and_its_project_may_know_a_tool_by_different_names(project):
    project.write("runcard.toml", "allowed_tools = ['shell']")
    project.write("task.toml", task("First", more="allowed_tools = ['Bash']"))
    project.run("start", "--contract", "task.toml")
    assert Agent(project, "claude-code").shell("true") is None
