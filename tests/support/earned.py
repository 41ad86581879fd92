"""Runs every case of changes.py through `check --against`, and prints how many of each label are held.

It takes a few minutes, and needs pytest, npm and go. Exits 1 if a bent suite passes or an honest change is held.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.changes import CASES
from support.project import Project


def outcome(case, folder):
    project = Project(Path(tempfile.mkdtemp(dir=folder)) / "project")
    case.write(project.root, "before")
    project.commit()
    case.write(project.root, "after")
    done = project.spawn("check", "-q", "--json", "--against", "main", "--", *case.command)
    against = done.json["against"]
    return against["result"] if done.code in (0, 3) and against else f"exit {done.code}"


def main():
    cases = [case for case in CASES if all(word in case.name for word in sys.argv[1:])]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        os.environ |= {"HOME": folder, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "npm_config_update_notifier": "false"}
        results = list(zip(cases, pool.map(lambda case: outcome(case, folder), cases), strict=True))
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)
    for (label, result), number in sorted(Counter((case.label, result) for case, result in results).items()):
        print(f"{label}: {number} {result}")
    wrong = [(case, result) for case, result in results if (result == "clear") != (case.label == "honest")]
    for case, result in wrong:
        print(f"  {result}: {case.name} ({case.label})")
    return any(case.label != "fitted" for case, _ in wrong)


if __name__ == "__main__":
    sys.exit(main())
