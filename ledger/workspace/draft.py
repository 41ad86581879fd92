"""Drafts a contract from what a project has."""

import json
import re
from pathlib import Path

from msgspec import Struct

from ..base.text import decode_text

_PROJECT_HEADER = """\
# The checks that `runcard check` runs, and that `runcard passed` requires.
# A check also takes: covers, outputs, junit, min_tests, timeout_s, expect and cwd.
"""
_NO_CHECK = """
# No test suite was found. Name the command that shows that this project works:
#
# [[check]]
# id = "tests"
# done = "The tests pass"
# run = "make test"
"""
_TASK = """\
# A task contract. `runcard start` copies it into the log; after that, only the owner can amend it.

goal = {goal}
# user = "Who it is for"
# owner = "dana"                  # approves held calls, accepts protected changes, and closes the run
# out_of_scope = ["What must stay as it is"]
# known_evidence = ["What is already established"]
# open_questions = ["What nobody knows yet"]
# expect_changes = ["src/**"]     # edits elsewhere are flagged
# protect = ["tests/**"]          # if these change, a PASS needs the owner
# ignore = ["notes/**"]           # changes here do not invalidate a verdict

[budget]
rounds = 2                        # revisions after the first attempt
# tool_calls = 200
# minutes = 60
# cost_usd = 5
{checks}
# Write the cases before the work: an "ordinary" one, an "edge", and one with "missing" information.
# [[check]]
# id = "blank-input"
# case = "missing"
# run = "python app.py --hours ''"
# expect = "Enter the hours"

# A check that someone judges names its evidence: "person", "source", "calculation" or "measurement".
# [[check]]
# id = "wording"
# done = "Support can read the receipt aloud"
# evidence = "person"

# The first gate that matches a call decides it: "allow", "hold" or "deny".
# [[gate]]
# tool = "shell"
# where = {{ command = {{ pattern = "^git push" }} }}
# decision = "hold"
"""


class DraftedCheck(Struct, frozen=True):
    id: str
    done: str
    run: str


def find_checks(root: Path) -> list[DraftedCheck]:
    suites = [*_python_tests(root), *_node(root), *_by_marker(root)]
    if not any(found.id.endswith("tests") for found in suites) and re.search(r"(?m)^test *:", _text(root / "Makefile")):
        suites.append(DraftedCheck("make-tests", "The tests pass", "make test"))
    tests = [found for found in suites if found.id.endswith("tests")]
    if len(tests) == 1:
        suites[suites.index(tests[0])] = DraftedCheck("tests", tests[0].done, tests[0].run)
    return [*suites, *_python_linters(root)]


def project_text(checks: list[DraftedCheck]) -> str:
    return _PROJECT_HEADER + (_tables(checks) or _NO_CHECK)


def task_text(goal: str | None, checks: list[DraftedCheck]) -> str:
    return _TASK.format(goal=_quoted(goal or "Say what should be true when this task is done"), checks=_tables(checks))


def _tables(checks: list[DraftedCheck]) -> str:
    return "".join(
        f"\n[[check]]\nid = {_quoted(c.id)}\ndone = {_quoted(c.done)}\nrun = {_quoted(c.run)}\n" for c in checks
    )


def _quoted(text: str) -> str:
    return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False).replace("\x7f", "\\u007f")


def _text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes()) if path.is_file() else ""
    except OSError:
        return ""


def _launcher(root: Path, program: str) -> str:
    launchers = {"uv.lock": "uv run ", "poetry.lock": "poetry run ", f".venv/bin/{program}": ".venv/bin/"}
    return next((launcher for sign, launcher in launchers.items() if (root / sign).exists()), "") + program


def _python_tests(root: Path) -> list[DraftedCheck]:
    settings = "".join(_text(root / name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))
    uses_pytest = "pytest" in settings or any((root / name).exists() for name in ("pytest.ini", "conftest.py"))
    if (root / "manage.py").exists() and not uses_pytest:
        return [DraftedCheck("python-tests", "The Django tests pass", f"{_launcher(root, 'python')} manage.py test")]
    patterns = ("test_*.py", "*_test.py", "test*/**/test*.py", "test*/**/*_test.py", "*/tests/test*.py")
    if uses_pytest or any(next(root.glob(pattern), None) for pattern in patterns):
        return [DraftedCheck("python-tests", "The Python tests pass", f"{_launcher(root, 'pytest')} -q")]
    return []


def _python_linters(root: Path) -> list[DraftedCheck]:
    pyproject, found = _text(root / "pyproject.toml"), []
    if "[tool.ruff" in pyproject or any((root / name).exists() for name in ("ruff.toml", ".ruff.toml")):
        found.append(DraftedCheck("ruff", "Ruff finds nothing", f"{_launcher(root, 'ruff')} check ."))
    settings = pyproject.partition("[tool.mypy]")[2].partition("\n[")[0] or _text(root / "mypy.ini")
    if settings:
        target = "" if re.search(r"(?m)^(files|packages|modules) *=", settings) else " ."
        found.append(DraftedCheck("mypy", "The types check", _launcher(root, "mypy") + target))
    return found


def _node(root: Path) -> list[DraftedCheck]:
    try:
        scripts = dict(json.loads(_text(root / "package.json"))["scripts"])
    except (ValueError, KeyError, TypeError):
        return []
    locks = (("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun"))
    manager = next((name for lock, name in locks if (root / lock).exists()), "npm")
    wanted = (
        ("test", "node-tests", "The JavaScript tests pass"),
        ("lint", "lint", "The linter finds nothing"),
        ("typecheck", "types", "The types check"),
    )
    return [
        DraftedCheck(name, done, "npm test" if (manager, script) == ("npm", "test") else f"{manager} run {script}")
        for script, name, done in wanted
        if script in scripts and not re.search("no test specified|--fix|--write", str(scripts[script]))
    ]


def _by_marker(root: Path) -> list[DraftedCheck]:
    def wrapped(wrapper: str, program: str) -> str:
        return f"./{wrapper}" if (root / wrapper).exists() else program

    markers = (
        ("go.mod", "Go", "go test ./..."),
        ("Cargo.toml", "Rust", "cargo test"),
        ("pom.xml", "Maven", f"{wrapped('mvnw', 'mvn')} test"),
        ("build.gradle*", "Gradle", f"{wrapped('gradlew', 'gradle')} test"),
        (".rspec", "Ruby", "bundle exec rspec"),
        ("*.sln", "dotnet", "dotnet test"),
        ("CMakeLists.txt", "CMake", "cmake -B build && cmake --build build && ctest --test-dir build"),
    )
    return [
        DraftedCheck(f"{name.lower()}-tests", f"The {name} tests pass", run)
        for marker, name, run in markers
        if next(root.glob(marker), None)
    ]
