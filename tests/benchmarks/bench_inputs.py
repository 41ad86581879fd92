"""What a check's inputs add to `passed`."""

import subprocess
import sys
import time

from measuring import USERS_ENVIRONMENT, Row, best, command, ms

PACKAGES, FILES_IN_EACH, READ_IN_EACH = 1000, 30, 2


def project(bench, name, check):
    root = bench.folder / name
    root.mkdir()
    (root / ".gitignore").write_text("node_modules\n.venv\n__pycache__\n.pytest_cache\n")
    (root / "package.json").write_text("{}")
    (root / "test_one.py").write_text("def test_one():\n    assert 1\n")
    (root / "runcard.toml").write_text(f"[[check]]\nid = 'tests'\nrun = '{check}'\n")
    git = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    for words in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Start"]):
        command(*git, *words, cwd=root)()
    return root


def install(root):
    for number in range(PACKAGES):
        package = root / f"node_modules/package{number}"
        (package / "lib").mkdir(parents=True)
        (package / "package.json").write_text('{"version": "1.0.0"}')
        for file in range(FILES_IN_EACH - 1):
            (package / f"lib/{'read' if file < READ_IN_EACH else 'other'}{file}.js").write_text(f"// {file}\n" * 200)
    subprocess.run([sys.executable, "-m", "venv", root / ".venv"], check=True)
    subprocess.run(
        [root / ".venv/bin/pip", "install", "-q", "pytest", "requests", "flask"], check=True, env=USERS_ENVIRONMENT
    )


def measure(bench):
    bare = project(bench, "bare", "true")
    full = project(bench, "full", "cat node_modules/*/lib/read*.js > /dev/null && .venv/bin/pytest -q")
    install(full)
    for root in (bare, full):
        time.sleep(0.1)
        command(bench.runcard, "check", "-q", cwd=root)()
    without, with_them = best(*(command(bench.runcard, "passed", cwd=root) for root in (bare, full)), rounds=15)
    work = "`passed` with a virtual environment and 30,000 files of node_modules, 2,000 of them read, over neither"
    yield Row(work, with_them / without, ms(with_them, without), at_most=1.3)
