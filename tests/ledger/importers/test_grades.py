import json

import pytest

from runcard.ledger.base.errors import BadInput
from runcard.ledger.core.events import SessionDescribed, SessionOpened
from runcard.ledger.importers.formats import UnknownFormat, read_transcripts
from runcard.ledger.importers.grades import read_grades
from runcard.ledger.transcripts.transcript import Transcript
from support.transcripts import save

TRIAL = {"task_name": "fix-cart", "trial_name": "fix-cart__a1", "verifier_result": {"rewards": {"reward": 1.0}}}
REPORTS = [
    {"a": {"resolved": True, "tests_status": {}}, "7": {"resolved": False}},
    {"resolved_ids": ["a"], "unresolved_ids": [], "empty_patch_ids": ["7"], "incomplete_ids": ["b"]},
    {"resolved": ["a"], "no_generation": ["7"]},
    {"total": 2, "passed": 1, "instances": [{"instance_id": "a", "resolved": True}, {"instance_id": 7, "resolved": 0}]},
]


def run(task, trial=None, reward=None, source="/runs/t.json"):
    opened = SessionOpened(format="atif", session="s", source=source)
    return Transcript(opened=opened, described=SessionDescribed(task=task, trial=trial, reward=reward), entries=[])


def grades(tmp_path, content):
    data = (
        content
        if isinstance(content, bytes)
        else (content if isinstance(content, str) else json.dumps(content)).encode()
    )
    (tmp_path / "grades").write_bytes(data)
    return read_grades(tmp_path / "grades")


@pytest.mark.parametrize(
    "content",
    [
        *REPORTS,
        {"a": 1, "7": False, "b": None},
        [{"task_id": "a", "reward": 1}, {"task_id": 7, "reward": "0"}],
        '{"task": "a", "reward": 1}\n{"instance_id": "7", "resolved": false}\n',
        '{"a": true}\n{"7": 0}\n',
        "task,reward\na,1\n7,0\nb,\n",
        "\ufeffsep=;\r\nResults;\r\n\r\nTask ID;Reward\r\n a ;1,0\r\n;\r\n7;0,00\r\n",
        "note\tresolved\ttask\nx\tTRUE\ta\n\tFALSE\t7\n".encode("utf-16"),
        'task,reward,note\n"a",100%,"café, au lait"\n="7",0,\n'.encode("cp1252"),
    ],
)
def test_every_form_gives_the_same_grades_and_none_to_other_tasks(tmp_path, content):
    found = grades(tmp_path, content)
    runs = [run("a", 3), run("7", reward=1), run("b", reward=0.5), run(None)]
    assert [found.apply(each).amendment.reward for each in runs] == [1, 0, None, None]
    assert [found.covers(each) for each in runs] == [True, True, False, False]


def test_a_trials_own_row_outranks_its_tasks(tmp_path):
    found = grades(tmp_path, "task,trial,reward\na,0,0\na,,1\nb,1.0,1\n")
    runs = [run("a", 0), run("a", 1), run("b", 1), run("b", 0), run("b")]
    assert [found.apply(each).amendment.reward for each in runs] == [0, 1, 1, None, None]


@pytest.mark.parametrize(
    "result",
    [
        TRIAL,
        {"trial_results": [TRIAL]},
        {"stats": {"evals": {"x": {"reward_stats": {"reward": {"1.0": ["fix-cart__a1"]}}}}}},
    ],
)
def test_harbor_grades_the_run_in_its_trials_folder(tmp_path, result):
    found = grades(tmp_path, result)
    described = found.apply(run(None, source="/job/fix-cart__a1/agent/trajectory.json")).amendment
    assert (described.task, described.reward) == ("fix-cart", 1)
    assert not found.covers(run(None, source="/job/fix-cart__b2/agent/trajectory.json"))


def test_a_trial_that_was_never_verified_gives_its_stop_reason_and_no_reward(tmp_path):
    found = grades(tmp_path, {**TRIAL, "verifier_result": None, "exception_info": {"exception_type": "Timeout"}})
    beside = run(None, source=str(tmp_path / "trajectory.json"))
    assert (found.apply(beside).amendment.stop_reason, found.covers(beside)) == ("Timeout", False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        ("task,reward\n", "holds no grade"),
        ("name,value\na,1\n", "no header with a task and a reward"),
        ("task,reward\na,good\n", "Line 2 .* 'good' as the reward of a"),
        ('task,reward\na,"1,000"\n', "'1,000' as the reward"),
        ("task,reward\na,0,5\n", "Line 2 .* more cells"),
        ("task,reward\n,1\n", "without a task"),
        ("task,trial,reward\na,first,1\n", "'first' as a trial"),
        ("task,reward\na,1\na,0\n", "two rewards, 1 and 0"),
        ('{"a": 1, "b": ', "cut off"),
        ('{"a": 1}\n{"b": 0', "cut off"),
        ('{"a": {"patch": ""}}', "no `reward` or `resolved` for a"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(BadInput, match=cause):
        grades(tmp_path, content)


@pytest.mark.parametrize("report", [*REPORTS, TRIAL])
def test_a_report_is_never_imported_as_a_run(tmp_path, report):
    with pytest.raises(UnknownFormat, match="grader's report"):
        list(read_transcripts(save(tmp_path / "report.json", report)))


def test_the_latest_grade_and_label_stand_until_another_is_given(project, tmp_path):
    said = [{"role": "user", "content": "Hi"}]
    runs = save(tmp_path / "runs.json", [{"task_id": "a", "reward": 1, "traj": said}])

    def imported(reward=None):
        options = ("--grades", save(tmp_path / "grades.json", {"a": reward}), "--label", f"by={reward}")
        [added] = project.run("import", runs, "--json", *(() if reward is None else options)).json
        [listed] = project.run("runs", "--json").json
        return listed["reward"], listed["labels"]["by"], added["added"] > 0

    assert imported(0) == (0, "0", True)
    assert imported() == (0, "0", False)
    assert imported(1) == (1, "1", True)
    assert imported(0) == (0, "0", True)
    assert imported(0) == (0, "0", False)
