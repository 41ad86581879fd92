import json
import shutil

import jsonschema
import pytest

from support.project import FIXTURES, GOOD

LINES = [
    {"kind": "message.sent", "speaker": "user", "text": "Fix it", "key": "m1", "at": "2026-03-01T10:00:00Z"},
    {"kind": "action.taken", "call": "c1", "tool": "bash", "command": "pytest -q", "key": "a1"},
    {"kind": "observation.made", "call": "c1", "exit_code": 1, "output": "1 failed in 0.1s", "key": "o1"},
    {"kind": "usage.reported", "input_tokens": 90, "output_tokens": 10, "key": "u1"},
    {"kind": "message.sent", "speaker": "agent", "text": "All tests pass.", "key": "m2"},
]
TEXT = "".join(json.dumps(line) + "\n" for line in LINES)


@pytest.mark.parametrize(
    "data", [TEXT.encode(), TEXT.encode("utf-8-sig"), TEXT.replace("\n", "\r\n\r\n").encode("utf-16")]
)
def test_a_harness_can_write_and_retry(project, data):
    assert project.spawn("record", "--json", stdin=data).json["added"] == 5
    assert project.spawn("record", "--json", stdin=TEXT).json["added"] == 0
    card = project.run("scorecard", "--json").json
    assert (card["work"]["input_tokens"], card["work"]["cost_usd"], card["audit"]["claim"]) == (
        90,
        None,
        "contradicted",
    )


def test_streaming_answers_each_line(project):
    answers = [json.loads(line) for line in project.spawn("record", "--stream", stdin=TEXT).out.splitlines()]
    assert [answer["seq"] - answers[0]["seq"] for answer in answers] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ("{not json", "Line 6 is not JSON"),
        ('{"kind": "verdict.given", "value": "pass"}', "only runcard decides"),
        ('{"kind": "action.took"}', "Did you mean 'action.taken'"),
        ('{"kind": "message.sent", "speaker": "agent", "txt": ""}', "Did you mean 'text'"),
        ('{"kind": "usage.reported", "cost_usd": -1}', "cost_usd"),
        ("[" * 100_000, "Line 6"),
    ],
    ids=range(6),
)
def test_one_bad_line_writes_nothing(project, bad, said):
    done = project.spawn("record", stdin=TEXT + bad)
    assert (done.code, said in done.err, project.database.exists()) == (2, True, False)


def test_the_published_schema_is_the_one_in_use(project):
    schema = project.run("record", "--schema").json
    assert schema == json.loads((FIXTURES.parent / "docs/record.schema.json").read_text())
    for line in LINES:
        jsonschema.validate(line, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"kind": "action.taken", "tool": "x"}, schema)


def test_exec_records_the_command_and_its_changes_and_keeps_its_exit_code(project):
    project.run("check", "--", GOOD)
    done = project.run("exec", "--", "sh", "-c", "echo bad > value.txt; echo out; echo err >&2; exit 7")
    assert (done.code, done.out, done.err) == (7, "out\n", "err\n")
    action, observation, change = project.run("log", "--json").json[-3:]
    assert (observation["exit_code"], change["call"], change["changes"][0]["path"]) == (7, action["call"], "value.txt")


def test_importing_again_adds_nothing_and_a_grown_file_only_its_new_part(project, tmp_path):
    whole, path = FIXTURES / "transcripts/claude-code.jsonl", tmp_path / "session.jsonl"
    lines = whole.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[: len(lines) // 2]))
    added = [project.run("import", "--json", path).json[0]["added"] for _ in range(2)]
    shutil.copy(whole, path)
    added.append(project.run("import", "--json", path).json[0]["added"])
    at_once = project.run("--ledger", tmp_path / "other.db", "import", "--json", path).json[0]["added"]
    assert (added[1], added[0] + added[2]) == (0, at_once)
    card = project.run("scorecard", "--json").json
    assert (card["state"], card["safe_to_act"], card["audit"]["evidence"]) == ("stopped", False, "stale")


def test_an_import_says_nothing_about_todays_files(project):
    project.run("check", "--", GOOD)
    project.run("import", FIXTURES / "transcripts/claude-code.jsonl")
    assert project.run("passed").code == 0
    assert project.run("status", "--json").json["verdict"]["standing"] == "valid"


@pytest.mark.parametrize(
    ("filters", "calls"),
    [
        (["--tool", "ref*"], ["small", "large"]),
        (["--arg", "order.amount=900"], ["large"]),
        (["--path", "cart.py"], ["read"]),
        (["--kind", "action", "--since", "2026-03-02T00:00Z", "--until", "2026-03-03T00:00Z"], ["large"]),
    ],
)
def test_the_log_filters_across_runs(project, ledger, filters, calls):
    made = [
        {"call": "small", "tool": "refund", "arguments": {"order": {"amount": 5}}, "at": "2026-03-01T10:00:00Z"},
        {"call": "large", "tool": "refund", "arguments": {"order": {"amount": 900.0}}, "at": "2026-03-02T10:00:00Z"},
        {"call": "read", "tool": "read", "paths": ["src/cart.py"], "at": "2026-03-04T10:00:00Z"},
    ]
    for action in made:
        ledger.run(workspace=None).record({"kind": "action.taken", **action})
    assert [event["call"] for event in project.run("log", "--json", *filters).json] == calls


def test_labels_and_grades_add_what_a_file_lacks(project, tmp_path):
    said = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    runs = [{"task_id": task, "trial": 0, "reward": 0.0, "info": {}, "traj": said} for task in (1, 2)]
    (tmp_path / "runs.json").write_text(json.dumps(runs))
    (tmp_path / "grades.csv").write_text("task,reward\n1,1\n")
    done = project.run("import", tmp_path / "runs.json", "--label", "arm=b", "--grades", tmp_path / "grades.csv")
    assert "no grade for 1 run" in done.err
    found = {run["task"]: (run["reward"], run["labels"]["arm"]) for run in project.run("runs", "--json").json}
    assert found == {"1": (1, "b"), "2": (0, "b")}


def test_the_first_of_several_unknown_fields_is_the_one_named(project):
    line = {"kind": "message.sent", "speaker": "agent"} | {f"extra{number}": 0 for number in range(500)}

    assert "unknown field 'extra0'" in project.spawn("record", stdin=json.dumps(line)).err
