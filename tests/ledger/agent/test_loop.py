import asyncio

import pytest

from runcard.ledger import Act, Finish, route, run_loop, run_loop_async
from runcard.projections import scorecard
from support.project import GOOD, wait_for

TASK = f"goal = 'Make it good'\nowner = 'dana'\n[[check]]\nid = 'value'\nrun = 'cat value.txt; {GOOD}'\n"


def echo(text: str):
    return {"said": text}


@pytest.mark.parametrize("is_async", [False, True])
def test_the_goal_is_met_only_when_the_checks_say_so(project, ledger, is_async):
    project.write("runcard.toml", TASK)
    project.write("value.txt", "bad\n")
    run, tools = ledger.run(), {"fix": lambda: project.write("value.txt", "good\n").name}

    def policy(seen):
        return Act("fix") if seen.history and seen.history[-1].status == "revise" else Finish("Done.")

    ending = asyncio.run(run_loop_async(run, policy, tools)) if is_async else run_loop(run, policy, tools)
    assert (ending.cause, scorecard(run).rounds_used, bool(ledger.passed())) == ("goal", 1, True)


@pytest.mark.parametrize(
    ("policy", "cause", "state"),
    [
        (lambda seen: Act("echo", {"text": "again"}), "budget", "partial"),
        (lambda seen: Finish("Done."), "budget", "partial"),
        (lambda seen: Act("ecko"), "error", "failed"),
        (lambda seen: Act("echo", {"text": 5}), "error", "failed"),
        (lambda seen: "call echo", "error", "failed"),
        (lambda seen: 1 / 0, "error", "failed"),
    ],
)
def test_no_policy_can_keep_the_loop_going(ledger, policy, cause, state):
    run = ledger.run({"goal": "g", "check": [{"id": "never", "run": "false"}]}, workspace=None)
    assert (run_loop(run, policy, [echo], max_steps=6).cause, run.state) == (cause, state)


def test_a_loop_resumes_after_an_approval_with_its_history(ledger):
    def policy(seen):
        steps = [Act("echo", {"text": seen.prompt}), Act("send", {"text": "x"})]
        return steps[len(seen.history)] if len(seen.history) < 2 else Finish(seen.history[0].value["said"])

    run = ledger.run({"goal": "g", "gate": [{"tool": "send", "decision": "hold"}]}, workspace=None)
    tools = {"echo": echo, "send": echo}
    run.approve(run_loop(run, policy, tools, "hello").detail, by="dana")
    ending = run_loop(ledger.resume(run.id), policy, tools)
    assert (ending.cause, ending.detail, scorecard(run).work.tool_calls) == ("message", "hello", 2)


def test_rules_come_before_the_chooser_whose_choice_must_be_allowed(ledger):
    run, workflows = ledger.run(workspace=None), {"a": echo, "b": echo}
    rules = [(lambda job: job["text"] == "ruled", "a")]
    assert route(run, {"text": "ruled"}, workflows, rules, lambda *_: 1 / 0).workflow == "a"
    assert route(run, {"text": "other"}, workflows, rules, lambda *_: "b").result == {"said": "other"}
    assert route(run, {"text": "other"}, workflows, rules, lambda *_: "shell").status == "unrouted"


def test_supervise_hands_back_the_discrepancy_and_leaves_the_run_open(project):
    project.write("runcard.toml", TASK)
    worker = "if grep -q 'first try'; then echo good; else echo first try; fi > ../next; mv ../next value.txt"
    done = project.run("supervise", "--json", "--", worker)
    assert (done.code, done.json["rounds_used"], done.json["state"]) == (0, 1, "running")


@pytest.mark.parametrize("worker", ["echo $$ > value.txt", "echo I did it"])
def test_supervise_stops_when_the_rounds_are_spent(project, tmp_path, worker):
    project.write("runcard.toml", TASK)
    project.write("value.txt", "bad\n")
    done = project.run("supervise", "--json", "--", f"{worker}; echo >> {tmp_path}/turns")
    assert (done.code, done.json["verdict"]["value"], (tmp_path / "turns").read_text()) == (1, "timebox", "\n" * 3)


def test_supervise_ends_a_worker_at_the_budget(project):
    project.write("runcard.toml", TASK + "[budget]\nminutes = 0.01\n")
    assert project.run("supervise", "--json", "--", "sleep", "600").json["verdict"]["value"] == "timebox"


def test_the_kill_switch_ends_a_supervised_worker(project, tmp_path):
    project.write("runcard.toml", TASK)
    process = project.start("supervise", "--", f"touch {tmp_path}/began; sleep 600")
    wait_for((tmp_path / "began").exists)
    project.run("stop")
    assert process.wait(30) == 1


def test_supervise_without_a_command_suggests_an_agent(project):
    assert "`runcard supervise -- ./agent.sh`" in project.run("supervise").err
