"""Reports, and the statistics behind them."""

import json
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runcard.ledger import CallDenied, CallHeld
from runcard.projections.reports.catalogue import REPORTS
from runcard.projections.reports.model import share
from runcard.projections.reports.statistics import paired_interval, pass_k, sign_test, wilson
from support.postmortem import call, imported, make_read_only, shell
from support.project import FIXTURES, GOOD

MONDAY = 1_772_445_600  # 2026-03-02, in week 10.


def report(project, *words):
    done = project.run("report", *words, "--json")
    assert done.code == 0, done.err
    return done.json


def picked(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def trials(ledger, rewards, **described):
    for task, each in rewards.items():
        for reward in each:
            imported(ledger, task=task, reward=reward, **described)


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=8), min_size=1, max_size=6))
def test_pass_k_is_its_definition(tasks):
    found = pass_k([(sum(task), len(task)) for task in tasks])
    assert len(found) == max(map(len, tasks))
    for k, (chance, size) in enumerate(found, 1):
        each = [comb(sum(task), k) / comb(len(task), k) for task in tasks if len(task) >= k]
        assert (chance, size) == (pytest.approx(sum(each) / len(each)), len(each))


def test_the_intervals_and_the_sign_test_give_known_values():
    assert wilson(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert (sign_test(9, 1), sign_test(0, 0)) == (pytest.approx(22 / 1024), 1)
    assert 0 < sign_test(3000, 2800) < 0.01
    up, down, size = 10.5, 4.5, 52  # The four cells of 50 pairs, with half a pair added to each.
    spread = 1.959964 * (up + down - (up - down) ** 2 / size) ** 0.5 / size
    assert paired_interval([1] * 10 + [-1] * 4 + [0] * 36) == pytest.approx((6 / size - spread, 6 / size + spread))


def test_rounding_never_turns_some_into_none_or_all():
    assert (share(1, 1000), share(999, 1000)) == ("1 of 1,000 (<1%)", "999 of 1,000 (>99%)")


def test_reliability_keeps_models_and_suites_apart_and_says_what_it_left_out(project, ledger):
    trials(ledger, {"1": [1, 1], "2": [1, 0.5], "3": [None]}, model="m")
    trials(ledger, {"1": [0]}, model="n")
    trials(ledger, {"1": [1]}, model="n", labels={"domain": "retail"})
    rows = picked(report(project, "reliability"), "model", "suite", "k", "pass_k")
    assert rows == [("m", None, 1, 0.75), ("m", None, 2, 0.5), ("n", "retail", 1, 1), ("n", None, 1, 0)]
    assert "a result: 1 run" in project.run("report", "reliability").out


def test_a_pass_succeeds_unless_the_runs_own_later_work_ended_it(project, ledger):
    first = ledger.run(task="t")
    first.check(command=GOOD)
    second = ledger.run(task="t")
    second.check(command=GOOD)
    second.exec("echo bad > value.txt")
    ledger.run(task="t").check(command=GOOD)
    rows = project.run("query", "SELECT success FROM runs ORDER BY first_seq", "--json").json
    assert [row["success"] for row in rows] == [1, None, 0]


def test_compare_pairs_by_task_and_names_the_flips(project, ledger):
    trials(ledger, {**{str(task): [0] for task in range(9)}, "down": [1], "alone": [1]}, labels={"prompt": "old"})
    trials(ledger, {**{str(task): [1] for task in range(9)}, "down": [1, 0]}, labels={"prompt": "new"})
    (row,) = report(project, "compare", "--by", "prompt")
    assert picked([row], "a", "b", "tasks", "unpaired_tasks", "regressed") == [("old", "new", 10, 1, ["down"])]
    assert (row["difference"], row["finding"]) == (0.85, "better")
    command = next(
        line for line in project.run("report", "compare", "--by", "prompt").out.splitlines() if "1/2" in line
    )
    reward = project.run(*command.split()[-3:], "--json").json["outcomes"][0]
    assert (reward["a"], reward["b"]) == (1, 0)


@pytest.mark.parametrize("other", [{"1": [1], "2": [1], "3": [1]}, {"4": [1]}])
def test_a_few_tasks_or_none_in_common_prove_nothing(project, ledger, other):
    trials(ledger, {"1": [0], "2": [0], "3": [0]}, model="m")
    trials(ledger, other, model="n")
    assert report(project, "compare", "--by", "model")[0]["finding"] == "unknown"
    assert "unknown" in project.run("report", "compare", "--by", "model").out


def test_claims_are_split_by_evidence_over_all_runs(project, ledger):
    passing, failing = shell("pytest", "=== 3 passed in 0.1s ==="), shell("pytest", "=== 1 failed in 0.1s ===", 1)
    for steps in ([passing, "All tests pass."], [failing, "All tests pass."], [failing, "I could not fix it."]):
        imported(ledger, *steps, model="m", began_s=MONDAY, cwd="/w")
    rows = picked(report(project, "claims"), "model", "week", "runs", "claims", "supported", "contradicted")
    assert rows == [("m", "2026-W10", 3, 2, 1, 1)]


def test_filters_narrow_every_view_and_undated_runs_are_owned_up_to(project, ledger):
    imported(ledger, call("a", {}), model="m", began_s=MONDAY, labels={"team": "x' OR '1"})
    imported(ledger, call("b", {}), format="codex")
    for words, tool in (
        ("--model=m", "a"),
        ("--format=codex", "b"),
        ("--label=team=x' OR '1", "a"),
        ("--since=2026-03-01", "a"),
    ):
        assert picked(report(project, "tools", words), "tool") == [(tool,)]
    assert "lack of a clock: 1 run" in project.run("report", "--since=2026-03-01").out


def test_tools_stops_and_cost_count_only_what_was_recorded(project, ledger):
    steps = [call("f", {}, text, "error") for text in ("rare", "full", "full")] + [call("f", {}, status="running")]
    imported(ledger, *steps, cost_usd=3, reward=1, stop_reason="submitted")
    imported(ledger, cost_usd=1, reward=0, stop_reason="submitted")
    imported(ledger, reward=1)
    assert picked(report(project, "tools"), "calls", "errors", "unfinished", "commonest_error") == [(4, 3, 1, "full")]
    assert picked(report(project, "stops"), "stop_reason", "runs", "succeeded") == [("submitted", 2, 1), (None, 1, 1)]
    costs = picked(report(project, "cost"), "runs", "priced_runs", "mean_usd", "usd_per_success", "input_tokens")
    assert costs == [(3, 2, 2, 4, None)]


def test_gates_count_what_became_of_held_calls(project, ledger):
    run = ledger.run({"gate": [{"tool": "pay", "decision": "hold"}, {"tool": "drop", "decision": "deny"}]})
    with pytest.raises(CallHeld) as held:
        run.tool(lambda amount: None, "pay")(1)
    run.approve(held.value.call, by="dana")
    with pytest.raises(CallDenied):
        run.tool(lambda: None, "drop")()
    assert picked(report(project, "gates"), "tool", "denied", "held", "approved") == [
        ("drop", 1, 0, 0),
        ("pay", 0, 1, 1),
    ]


@pytest.mark.parametrize("read_only", [False, True])
def test_invalidations_scan_first(project, monkeypatch, read_only):
    project.run("check", "--", GOOD)
    assert report(project)[0]["invalidated"] == 0
    project.write("value.txt", "bad\n")
    if read_only:
        make_read_only(monkeypatch)
    assert picked(report(project, "invalidations"), "path", "invalidated", "passes") == [("value.txt", 1, 1)]


def test_only_the_same_check_on_the_same_bytes_is_flaky(project, ledger, tmp_path):
    for command in ("true", "false"):
        ledger.run({"check": [{"id": "c", "run": command}]}).check()
    for text in ("good\n", "bad\n"):
        project.write("value.txt", text)
        ledger.run().check(command=GOOD)
    assert report(project, "flaky") == []
    for _ in range(2):
        ledger.run().check(command=["mkdir", str(tmp_path / "once")])
    assert picked(report(project, "flaky"), "passed", "failed") == [(1, 1)]
    assert "mkdir" in project.run("report", "flaky").out


@pytest.mark.parametrize("name", [name for name in REPORTS if name != "compare"])
def test_an_empty_ledger_is_reported_on_and_not_created(project, name):
    done = project.run("report", name)
    assert done.code == 0 and len(done.out.splitlines()) > 2 and not project.database.exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("flakey", "'flaky'"),
        ("compare", "--by"),
        ("compare --by modle", "'model'"),
        ("compare --by model", "--grades"),
        ("tools --by model", "--label"),
    ],
)
def test_a_mistake_gets_its_remedy(project, words, said):
    done = project.run("report", *words.split())
    assert done.code == 2 and said in done.err


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_keeps_its_columns(project, ledger, name):
    """Programs read them by name. Add a new one to the fixture, and take none away."""
    for model in "ab":
        imported(ledger, task="t", reward=1, model=model)
    by = ("--by", "model") if name == "compare" else ()
    columns = project.run("report", name, *by, "--csv").out.splitlines()[0].replace('"', "").split(",")
    released = json.loads((FIXTURES / "columns.json").read_text())["reports"]
    assert set(released[name].split()) == set(columns)


def test_a_call_that_ended_without_a_status_is_not_unfinished(project, ledger):
    imported(ledger, *(call("f", {}, status=status) for status in ("unknown", "unknown", "running", "ok")))
    assert picked(report(project, "tools"), "calls", "unfinished", "unknown") == [(4, 1, 2)]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("--model=opus", "No run has the model 'opus'. It is part of opus-4 and opus-5."),
        ("--model=hai", "Did you mean 'haiku'?"),
        ("--format=code", "Did you mean 'codex'?"),
        ("--label=team=re", "Did you mean 'team=red'?"),
    ],
)
def test_a_filter_that_no_run_matches_names_those_that_would(project, ledger, given, said):
    for model in ("opus-4", "opus-5", "haiku"):
        imported(ledger, model=model, format="codex", labels={"team": "red"})
    for name in ("overview", "cost"):
        out = project.run("report", name, given).out
        assert said in out and "import" not in out
    assert "No run" not in project.run("report", "--model=haiku", "--format=codex", "--label=team=red").out


def test_comparing_runs_without_results_asks_for_grades(project, ledger):
    for model in "ab":
        imported(ledger, model=model)
    for sides in (["--by=model"], ["--a=a", "--b=b"]):
        assert "import --grades" in project.run("report", "compare", *sides).err
    imported(ledger, model="a", task="t", reward=1)
    assert "--label model=VALUE" in project.run("report", "compare", "--by=model").err


def test_the_tests_that_an_agent_ran_have_a_history_too(project, ledger):
    passing = "tests/test_a.py::test_one PASSED\ntests/test_a.py::test_two PASSED\n=== 2 passed in 0.1s ===\n"
    failing = "tests/test_a.py::test_one PASSED\ntests/test_a.py::test_two FAILED\n=== 1 failed, 1 passed in 0.1s ===\n"
    imported(ledger, shell("pytest -v", passing), shell("pytest -v", failing, 1))
    imported(ledger, shell("pytest -v", passing), shell("pytest -v", failing, 1), shell("pytest", "2 passed in 0.1s"))
    assert picked(report(project, "failing"), "test", "failed") == [("tests/test_a.py::test_two", 1)]
    assert report(project, "flaky") == []  # No scan saw that the files were the same.


def test_a_test_that_its_runner_tried_again_is_flaky(project):
    case = '<testcase classname="Cart" name="pays" time="1.5"><flakyFailure message="3"/></testcase>'
    project.write("saved.xml", f'<testsuite tests="1">{case}</testsuite>')
    done = project.run("check", "-q", "--junit", "report.xml", "--", "cp", "saved.xml", "report.xml")
    assert done.code == 0 and "passed only on a retry" in done.out
    ((test, retried),) = picked(report(project, "flaky"), "test", "retried")
    assert test.endswith("pays") and retried == 1
    assert picked(report(project, "slowest"), "mean_seconds") == [(1.5,)]


def test_errors_says_what_it_leaves_out(project, ledger):
    piped = shell("pytest | tail", "=== 1 failed in 0.1s ===")
    imported(ledger, shell("grep x a", "", 1), piped, call("pay", status="denied"), call("wait", status="running"))
    said = " ".join(project.run("report", "errors").out.split())
    for part in ("an error: 1 failed call.", "exited 0: 1 failing test run.", "1 denied call.", "not known: 1 call."):
        assert part in said


@pytest.mark.parametrize("cost_usd", [None, 0])
def test_cost_shows_tokens_when_nothing_is_priced(project, ledger, cost_usd):
    imported(ledger, input_tokens=1234, output_tokens=567, cost_usd=cost_usd)
    assert {"1,234", "567"} <= set(project.run("report", "cost").out.split())
    imported(ledger, cost_usd=2.5)
    assert "2.50" in project.run("report", "cost").out
