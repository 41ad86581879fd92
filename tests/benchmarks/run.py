"""Runs the benchmarks, and prints a Markdown table. Exits 1 if a target is missed.

Each bench_NAME.py beside this file has `measure(bench)`, which yields rows.
"""

import argparse
import importlib
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from measuring import Bench


def main():
    names = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(names)}")
    parser.add_argument("--full", action="store_true", help="use the full sizes, up to ten million events")
    parser.add_argument("--transcripts", type=Path, metavar="DIR", help="real transcripts, for the import benchmark")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    missed = False
    with tempfile.TemporaryDirectory(prefix="runcard-bench-") as folder:
        bench = Bench(Path(folder).resolve(), arguments.full, arguments.transcripts and arguments.transcripts.resolve())
        os.environ["BENCH_PYTHON"] = bench.python  # Installs while pip can still find the user's settings.
        for name in [name for name in os.environ if name.startswith(("CLAUDE", "CODEX", "GEMINI", "RUNCARD", "XDG_"))]:
            del os.environ[name]
        os.environ["HOME"] = folder
        print("| Work | Measured | Target | Detail |\n|---|---|---|---|")
        for name in arguments.names or names:
            (bench.folder / name).mkdir()
            for row in importlib.import_module(f"bench_{name}").measure(replace(bench, folder=bench.folder / name)):
                print(row, flush=True)
                missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
