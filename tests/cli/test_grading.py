"""`import --grades`, with a folder of reports and with no transcripts."""

import json

import pytest

from runcard.projections import query
from support.postmortem import imported

FAILED = {"resolved": False, "tests_status": {"FAIL_TO_PASS": {"success": [], "failure": ["test_zebra", "test_b"]}}}


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def rewards(ledger):
    return [row["reward"] for row in query(ledger, "SELECT reward FROM runs ORDER BY first_seq")]


def test_a_folder_with_a_report_for_each_task_grades_the_ledger_once(project, ledger, tmp_path):
    for task in "abc":
        imported(ledger, task=task)
    save(tmp_path / "logs/a/report.json", {"a": {"resolved": True}})
    save(tmp_path / "logs/b/report.json", {"b": FAILED})
    (tmp_path / "logs/b/cut.json").write_text('{"b": ')
    done = project.run("import", "--grades", tmp_path / "logs")
    assert done.code == 0 and "no grade for 1 run" in done.err and "cut.json" in done.err
    assert rewards(ledger) == [1, 0, None]
    assert project.run("import", "--grades", tmp_path / "logs", "--json").json["changed"] == []


@pytest.mark.parametrize("layout", ["logs/{}/report.json", "logs/run-1/{}/report.json", "logs/{}.json"])
def test_a_report_that_names_no_task_is_of_the_task_in_its_path(project, ledger, tmp_path, layout):
    for task in ("o__r-1", "o__r-2", "o__r-3"):
        imported(ledger, task=task)
    save(tmp_path / layout.format("o__r-1"), {"patch_exists": True, "resolved": True})
    save(tmp_path / layout.format("o__r-2"), FAILED)

    assert project.run("import", "--grades", tmp_path / "logs").code == 0
    assert rewards(ledger) == [1, 0, None]
    assert len(project.run("search", "test_zebra", "--json").json) == 1


def test_criteria_are_searchable_erasable_and_go_with_their_grade(project, ledger, tmp_path):
    imported(ledger, task="b")
    criteria = "SELECT name, text FROM notes WHERE kind = 'criterion'"
    project.run("import", "--grades", failed := save(tmp_path / "r.json", {"b": FAILED}))
    assert query(ledger, criteria) == [{"name": "tests_status.FAIL_TO_PASS.failure", "text": "test_zebra\ntest_b"}]
    assert len(project.run("search", "test_zebra", "--json").json) == 1
    project.run("import", "--grades", save(tmp_path / "later.json", {"b": 1}))
    assert query(ledger, criteria) == []
    project.run("import", "--grades", failed)
    project.run("erase", "--text", "test_zebra", "--yes")
    assert "zebra" not in repr(query(ledger, criteria)) and rewards(ledger) == [0]


def test_a_report_that_is_named_for_some_runs_grades_no_others(project, ledger, tmp_path):
    for model in ("org/alpha", "beta", "gamma"):
        imported(ledger, task="t", model=model)
    save(tmp_path / "r/org__alpha.run1.json", {"t": 1})
    save(tmp_path / "r/beta/t/report.json", {"t": 0})
    assert project.run("import", "--grades", tmp_path / "r").code == 0 and rewards(ledger) == [1, 0, None]


@pytest.mark.parametrize("other", [{"task": "t", "model": "m"}, {"task": "u", "model": "n"}])
def test_a_report_that_could_be_of_two_sets_of_runs_needs_where(project, ledger, tmp_path, other):
    first, _ = imported(ledger, task="t", model="m"), imported(ledger, **other)
    grade = ("import", "--grades", save(tmp_path / "r.json", {"t": 1, "u": 1}))
    done = project.run(*grade)
    assert done.code == 2 and "--where" in done.err and rewards(ledger) == [None, None]
    assert project.run(*grade, "--where", f"run = '{first.id}'").code == 0 and rewards(ledger) == [1, None]


def test_reports_that_disagree_grade_nothing(project, ledger, tmp_path):
    imported(ledger, task="t")
    for reward in (0, 1):
        save(tmp_path / f"r/{reward}.json", {"t": reward})
    done = project.run("import", "--grades", tmp_path / "r")
    assert done.code == 2 and "disagree on 1 run" in done.err and rewards(ledger) == [None]


def test_a_benchmarks_own_criteria_are_kept(project, ledger, tmp_path):
    info = {"reward_info": {"info": {"r_actions": 0.0}}}
    path = save(
        tmp_path / "t.json", [{"task_id": 1, "reward": 0, "info": info, "traj": [{"role": "user", "content": "Hi"}]}]
    )
    assert [project.run("import", path, "--json").json[0]["added"] > 0 for _ in range(2)] == [True, False]
    assert query(ledger, "SELECT name, text FROM notes") == [{"name": "r_actions", "text": "0.0"}]


def test_a_secret_in_a_criterion_is_not_stored_nor_graded_again(project, ledger, tmp_path):
    imported(ledger, task="t")
    report = save(tmp_path / "r.json", {"t": {"reward": 0, "log": "token ghp_" + "a1B2" * 9}})
    assert [len(project.run("import", "--grades", report, "--json").json["changed"]) for _ in range(2)] == [1, 0]
    assert "a1B2" not in query(ledger, "SELECT text FROM notes")[0]["text"]
