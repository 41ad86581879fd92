"""Mutates a part of runcard with mutmut, and fails if a mutant survives that part's tests with no explanation.

The rules are mutated whole. The other parts' tests run real programs, so a seeded sample of their mutants is tried.
"""

import argparse
import ast
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXPLANATIONS = ROOT / "tests/ledger/rules/pure/survivors.toml"


@dataclass(frozen=True)
class Part:
    modules: tuple[str, ...]
    tests: tuple[str, ...]
    sample: int | None = None


PARTS = {
    "rules": Part(("core/rules/*.py",), ("tests/ledger/rules/pure",)),
    "trials": Part(
        ("checks/against/*.py", "checks/trials/engine.py", "checks/trials/change.py", "checks/trials/selection.py"),
        ("tests/ledger/trials/test_against.py", "tests/ledger/trials/test_isolation.py"),
        sample=40,
    ),
    "standing": Part(
        ("runs/*_standing.py", "runs/other_runs.py", "runs/input_changes.py", "inputs/*.py"),
        ("tests/ledger/standing", "tests/ledger/checks/test_false_passes.py", "tests/cli/test_repository.py"),
        sample=40,
    ),
    "scan": Part(
        ("workspace/scan.py", "workspace/scan_cache.py", "workspace/snapshot.py", "workspace/listing.py"),
        ("tests/ledger/workspace", "tests/ledger/checks/test_false_passes.py"),
        sample=100,
    ),
}
SETTINGS = """
[tool.mutmut]
source_paths = ["runcard"]
only_mutate = {modules}
also_copy = ["fixtures"]
pytest_add_cli_args_test_selection = {tests}
disable_mutation_types = ["string.lower", "string.upper"]  # Each string is already mutated once.
use_git_change_detection = false

[tool.pytest.ini_options]
addopts = "--assert=plain -p no:cacheprovider --import-mode=importlib"
pythonpath = ["tests"]
markers = ["posix"]
"""
SURVIVED = (0, 5, 33)  # The tests passed, or none reaches it.
KILLED = (1, 3, -24, 24, 36, 152, 255)  # A test failed, or ran out of time.


def lay_out(folder, part):
    """In the installed shape, since mutmut names a module after its path."""
    left_out = shutil.ignore_patterns("test_every_*", "__pycache__")
    for name in ("ledger", "projections", "cli"):
        shutil.copytree(ROOT / name, folder / "runcard" / name, ignore=left_out)
    for name in ("tests", "fixtures"):
        shutil.copytree(ROOT / name, folder / name, ignore=left_out)
    (folder / "runcard/__init__.py").touch()
    modules = [f"runcard/ledger/{pattern}" for pattern in part.modules]
    (folder / "pyproject.toml").write_text(SETTINGS.format(modules=json.dumps(modules), tests=json.dumps(part.tests)))


def mutants(part):
    """Each one's name, exit code, file and place."""
    from mutmut.mutation.data import SourceFileMutationData

    for pattern in part.modules:
        for path in sorted(Path("runcard/ledger").glob(pattern)):
            data = SourceFileMutationData(path=path)
            data.load()
            for name, code in data.exit_code_by_key.items():
                yield name, code, path, data.source_span_by_key[name]


def run_mutmut(*names):
    command = [sys.executable, "-m", "mutmut", "run", "--max-children", str(os.cpu_count()), *names]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def sample_of(part, size):
    run_mutmut("none")  # It writes the mutants, and then finds none by that name to run.
    names = [name for name, _, path, span in mutants(part) if not is_wording(path, span)]
    return random.Random(0).sample(names, min(size, len(names)))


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


def main(folder, part, sample):
    lay_out(folder, part)
    os.chdir(folder)
    done = run_mutmut(*sample_of(part, sample)) if sample else run_mutmut()
    if done.returncode:
        return f"mutmut failed:\n{done.stdout[-4000:]}"
    explained = tomllib.loads(EXPLANATIONS.read_text())
    unused = set()
    if part is PARTS["rules"] and not sample:
        unused = {(function, text) for function, texts in explained.items() for text in texts}
    counts = Counter()
    for name, code, path, span in mutants(part):
        if code is None:  # It is not in the sample.
            continue
        if code in KILLED or (code in SURVIVED and is_wording(path, span)):
            counts["killed" if code in KILLED else "change only a message's wording"] += 1
            continue
        function, change = change_of(name, path)
        parts = {(function, text) for text in explained.get(function, ()) if text in change and code in SURVIVED}
        counts["explained" if parts else "unexplained"] += 1
        unused -= parts
        if not parts:
            print(f"{function}, line {span.start_line}{'' if code in SURVIVED else f' (exit {code})'}: {change}")
    for function, text in sorted(unused):
        print(f"{function}: no survivor has {text!r}. Take it out of {EXPLANATIONS.name}.")
    print(f"{counts.total():,} mutants: " + ", ".join(f"{number:,} {what}" for what, number in counts.most_common()))
    return int(bool(counts["unexplained"] or unused or not counts["killed"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", default="rules", choices=PARTS)
    parser.add_argument("--sample", type=int, help="How many mutants to try.")
    given = parser.parse_args()
    chosen = PARTS[given.part]
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary).resolve(), chosen, given.sample or chosen.sample))
