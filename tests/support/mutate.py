"""Mutates the rules with mutmut, and fails if a mutant survives the pure tests with no explanation."""

import ast
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TESTS = "tests/ledger/rules/pure"
EXPLANATIONS = ROOT / TESTS / "survivors.toml"
SETTINGS = f"""
[tool.mutmut]
source_paths = ["runcard"]
only_mutate = ["runcard/ledger/core/rules/*"]
pytest_add_cli_args_test_selection = ["{TESTS}"]
disable_mutation_types = ["string.lower", "string.upper"]  # Each string is already mutated once.
use_git_change_detection = false

[tool.pytest.ini_options]
addopts = "--assert=plain -p no:cacheprovider"
pythonpath = ["tests"]
"""
SURVIVED = (0, 5, 33)  # The tests passed, or none reaches it.
KILLED = (1, 3, -24, 24, 36, 152, 255)  # A test failed, or ran out of time.


def lay_out(folder):
    """In the installed shape, since mutmut names a module after its path."""
    shutil.copytree(ROOT / "ledger", folder / "runcard/ledger")
    shutil.copytree(ROOT / TESTS, folder / TESTS, ignore=shutil.ignore_patterns("test_every_*"))
    (folder / "runcard/__init__.py").touch()
    (folder / "tests/support").mkdir()
    shutil.copy(ROOT / "tests/support/given.py", folder / "tests/support")
    (folder / "pyproject.toml").write_text(SETTINGS)


def mutants():
    """Each one's name, exit code, file and place."""
    from mutmut.mutation.data import SourceFileMutationData

    for path in sorted(Path("runcard/ledger/core/rules").glob("*.py")):
        data = SourceFileMutationData(path=path)
        data.load()
        for name, code in data.exit_code_by_key.items():
            yield name, code, path, data.source_span_by_key[name]


def is_wording(path, span):
    """It lies within a string of several words. A refusal's rule is no such string, since programs read it."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    rules = [node.args[0] for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "Refused"]
    return any(
        (node.lineno, node.col_offset) <= (span.start_line, span.start_column)
        and (span.end_line, span.end_column) <= (node.end_lineno, node.end_col_offset)
        for node in nodes
        if isinstance(node, ast.Constant) and " " in str(node.value) and node not in rules
    )


def change_of(name, path):
    """Its function, and the lines that it puts there."""
    from mutmut.mutation.diff_apply import get_diff_for_mutant

    lines = get_diff_for_mutant(name, path=path).splitlines()[2:]
    added, removed = ([line[1:].strip() for line in lines if line.startswith(sign)] for sign in "+-")
    function = name.rpartition(".")[2].partition("__mutmut")[0].removeprefix("x_").rpartition("ǁ")[2]
    return f"{path.stem}.{function}", " ".join(added) or f"without {' '.join(removed)}"


def main(folder):
    lay_out(folder)
    os.chdir(folder)
    command = [sys.executable, "-m", "mutmut", "run", "--max-children", "1"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        return f"mutmut failed:\n{done.stdout[-4000:]}"
    explained = tomllib.loads(EXPLANATIONS.read_text())
    unused = {(function, part) for function, parts in explained.items() for part in parts}
    counts = Counter()
    for name, code, path, span in mutants():
        if code in KILLED or (code in SURVIVED and is_wording(path, span)):
            counts["killed" if code in KILLED else "change only a message's wording"] += 1
            continue
        function, change = change_of(name, path)
        parts = {(function, part) for part in explained.get(function, ()) if part in change and code in SURVIVED}
        counts["explained" if parts else "unexplained"] += 1
        unused -= parts
        if not parts:
            print(f"{function}, line {span.start_line}{'' if code in SURVIVED else f' (exit {code})'}: {change}")
    for function, part in sorted(unused):
        print(f"{function}: no survivor has {part!r}. Take it out of {EXPLANATIONS.name}.")
    print(f"{counts.total():,} mutants: " + ", ".join(f"{number:,} {what}" for what, number in counts.most_common()))
    return int(bool(counts["unexplained"] or unused or not counts["killed"]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary).resolve()))
