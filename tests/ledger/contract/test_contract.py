import pytest

from runcard.ledger import BadInput
from runcard.ledger.core.contract.model import Condition
from runcard.ledger.core.contract.parse import parse_contract, read_contract

CHECK = "[[check]]\nid = 'a'\nrun = 'true'\n"
GATE = "[[gate]]\ntool = 't'\ndecision = 'allow'\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("gaol = 'x'", "Did you mean 'goal'"),
        (CHECK + "timeout = 5", "Did you mean 'timeout_s'"),
        (CHECK + "protect = ['tests']", "Move it above"),
        (CHECK + CHECK, "two checks have the id 'a'"),
        (CHECK + "min_tests = 'many'", "check 1.min_tests"),
        ("[check]\nid = 'a'", "double brackets"),
        ("[[check]]\nid = 'a'", "needs either `run`"),
        ("[[check]]\nid = 'a'\nrun = ' '", "could never fail"),
        ("[budget]\nminutes = nan", "out of range"),
        ("[budget]\nrounds = -1", "out of range"),
        (GATE.replace("allow", "alow"), "Did you mean 'allow'"),
        (GATE + "where = { amount = { mx = 5 } }", "Did you mean 'max'"),
        (GATE + "where = { name = { pattern = '(' } }", "not a regular expression"),
        (GATE + "where.name.pattern = '(?a)(?u)'", "not a regular expression"),
        (GATE + "where.amount = { min = 0, max = -1 }", "min above its max"),
        pytest.param(GATE + "where.amount = 0x" + "f" * 5000, "out of range", id="endless number"),
        pytest.param("goal" + ".a" * 5000 + " = 1", "over 100 parts", id="endless key"),
        pytest.param("goal = " + "{ a.a.a.a = " * 50 + "1" + " }" * 50, "nested over 100", id="deep tables"),
        ("ignore = ['src/[a-z']", "cannot be read"),
        ("goal = x\n", "line 1"),
    ],
)
def test_a_broken_contract_names_its_fault(text, said):
    with pytest.raises(BadInput, match=said):
        parse_contract(text.encode(), "task.toml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_contract_as_editors_save_it_reads_the_same(encoding):
    text = "goal = 'Déjà vu'\n" + CHECK
    assert parse_contract(text.replace("\n", "\r\n").encode(encoding), "a") == parse_contract(text.encode(), "b")


def test_short_forms_of_conditions():
    (gate,) = parse_contract(
        (GATE + "where = { order = { total = { max = 5 } }, to = ['a'], dry = true }").encode(), ""
    ).gate
    assert gate.where == {
        "order.total": Condition(max=5),
        "to": Condition(one_of=("a",)),
        "dry": Condition(one_of=(True,)),
    }


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"test_a.py": "", "ruff.toml": "", ".venv/bin/ruff": ""}, ["pytest -q", ".venv/bin/ruff check --no-fix ."]),
        (
            {"package.json": '{"scripts": {"test": "vitest", "lint": "eslint --fix"}}', "pnpm-lock.yaml": ""},
            ["pnpm run test"],
        ),
        (
            {"go.mod": "", "a_test.go": "", "Cargo.toml": "", "a.rs": "#[test]"},
            ["go test ./...", "cargo test --workspace"],
        ),
        ({"go.mod": "", "Cargo.toml": "[broken", "CMakeLists.txt": "", "testdata/test_a.py": ""}, []),
        ({"Makefile": "test:\n\t./go"}, ["make test"]),
        ({"package.json": "{broken"}, []),
    ],
)
def test_init_drafts_checks_from_what_the_project_has(project, files, commands):
    for name, text in files.items():
        project.write(name, text)
    assert project.run("init").code == 0
    assert [check.run for check in read_contract("runcard.toml").check] == commands
    assert project.run("init").code == 2


def test_a_drafted_task_starts_and_its_comments_are_valid(project):
    project.run("init")
    project.run("init", "--goal", 'Say "hello"')
    assert project.run("start", "--contract", "task.toml", "--json").json["goal"] == 'Say "hello"'
    lines = (project.root / "task.toml").read_text().splitlines()
    uncommented = [line[2:] if line.startswith("# ") and (" = " in line or "[[" in line) else line for line in lines]
    assert len(parse_contract("\n".join(uncommented).encode(), "").check) == 2
