"""Fuzzes one family of parsers: python tests/fuzz/run.py TARGET --seconds N [--seeds DIR]

It needs the `fuzz` extra. It keeps going after a finding, saves the smallest input of each under --out, and exits 1
if there was any. A finding is an error other than LedgerError, a crash, or an input that takes seconds.
"""

from __future__ import annotations

import argparse
import importlib
import mmap
import os
import pkgutil
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

sys.path.insert(0, str(Path(__file__).parents[1]))

if TYPE_CHECKING:
    from fuzz.targets import Target

TARGETS = ("importers", "contract", "shell", "testoutput", "testsource", "bundles")
MAX_INPUT_BYTES = 48 << 10
SLOW_CPU_S = 2.0
HANG_WALL_S = 40  # Native code cannot be interrupted, so libFuzzer ends the worker.


class TooSlow(BaseException):
    """Not an Exception, so that no reader can take it for bad input."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--seeds", type=Path, action="append", default=[], help="a folder of more samples")
    parser.add_argument("--out", type=Path, help="where the corpus and findings go; give it again to continue")
    parser.add_argument("--replay", type=Path, nargs="+", help="run these saved inputs, and nothing else")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        work(options.target, options.out, options.seeds, options.seconds)
    if options.replay:
        return replay(options.target, options.replay)
    out = options.out or Path(tempfile.mkdtemp(prefix=f"fuzz-{options.target}-"))
    return supervise(options.target, out.resolve(), options.seeds, options.seconds)


def load(name: str, scratch: Path) -> Target:
    target: Target = importlib.import_module(f"fuzz.targets.{name}").build(scratch)
    return target


def replay(name: str, paths: list[Path]) -> int:
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        target = load(name, Path(scratch))
        for path in paths:
            began = time.process_time()
            finding = attempt(target.feed, path.read_bytes())
            print(f"{path.name}: {finding[1] if finding else 'fine'} ({time.process_time() - began:.2f} s)")
            failures += finding is not None
    return int(failures > 0)


def supervise(name: str, out: Path, seeds: list[Path], seconds: int) -> int:
    """Starts a worker, and another whenever one dies, until the time has been spent on fuzzing."""
    for folder in ("corpus", "findings"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    began, left_s, executions, workers = time.monotonic(), float(seconds), 0, 0
    while left_s >= 1:
        (out / "progress").write_bytes(bytes(16))
        command = [sys.executable, os.path.abspath(__file__), name, "--worker", f"--out={out}"]
        command += [f"--seconds={left_s:.0f}", *(f"--seeds={folder.resolve()}" for folder in seeds)]
        with tempfile.TemporaryDirectory() as home, open(out / "log", "ab") as log:
            alone = {"PATH": os.environ.get("PATH", ""), "HOME": home, "TMPDIR": home}
            code = subprocess.run(command, cwd=home, env=alone, stdout=log, stderr=log).returncode
        count, fuzzed_ms = memoryview((out / "progress").read_bytes()).cast("Q")
        if not count:
            print(f"The fuzzer did not start. Install the `fuzz` extra, and see {out / 'log'}.", file=sys.stderr)
            return 2
        executions, workers = executions + count, workers + 1
        left_s = left_s - max(fuzzed_ms / 1000, 1) if code else 0
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    findings = sorted(path for path in (out / "findings").iterdir() if path.suffix != ".txt")
    print(
        f"{name}: {executions:,} executions, {time.monotonic() - began:.0f} s of wall time, "
        f"{used.ru_utime + used.ru_stime:.0f} s of CPU, {workers - 1} restarts, {len(findings)} findings in {out}",
        *findings,
        sep="\n",
    )
    return int(bool(findings) or workers > 1)


def work(name: str, out: Path, seed_folders: list[Path], seconds: int) -> NoReturn:
    atheris = importlib.import_module("atheris")
    with atheris.instrument_imports(include=["runcard"], enable_loader_override=False):
        import_readers()
    from fuzz.mutation import Mutator

    target = load(name, Path.home())
    seeds = [seed for seed in target.seeds(seed_folders) if len(seed) <= MAX_INPUT_BYTES]
    for seed in seeds:
        (out / "corpus" / sha256(seed).hexdigest()[:16]).write_bytes(seed)
    mutator = Mutator(seeds, target.words, lambda data: atheris.Mutate(data, len(data) + 32))
    with open(out / "progress", "r+b") as file:  # Mapped, so that the figures outlive a crash.
        progress = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
    began = time.monotonic()

    def feed(data: bytes) -> None:
        progress[0] += 1
        progress[1] = round((time.monotonic() - began) * 1000)
        if finding := attempt(target.feed, data):
            keep(out / "findings" / finding[0], data, finding[1])

    def mutate(data: bytes, max_size: int, seed: int) -> bytes:
        return mutator.mutate(data, random.Random(seed))[:max_size]

    flags = [f"-max_total_time={seconds}", f"-max_len={MAX_INPUT_BYTES}", f"-timeout={HANG_WALL_S}", "-mutate_depth=3"]
    flags += [f"-artifact_prefix={out}/findings/", "-report_slow_units=3600", "-entropic_scale_per_exec_time=1"]
    atheris.Setup([sys.argv[0], *flags, str(out / "corpus")], feed, custom_mutator=mutate)
    atheris.Fuzz()
    raise AssertionError("libFuzzer ends the process itself")


def import_readers() -> None:
    """Many are imported lazily, which would be too late to instrument them."""
    for name in ("runcard.ledger", "runcard.projections"):
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            if not any(part in module.name for part in (".adapters.", ".windows.")):
                importlib.import_module(module.name)


def attempt(feed: Callable[[bytes], None], data: bytes) -> tuple[str, str] | None:
    """The name and traceback of what went wrong, if anything did."""
    from runcard.ledger.base.errors import LedgerError

    def interrupt(*_: object) -> None:
        raise TooSlow

    signal.signal(signal.SIGVTALRM, interrupt)
    try:
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, SLOW_CPU_S)
            feed(data)
        except LedgerError as error:
            str(error)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except (Exception, TooSlow) as error:
        frames = [
            f"{Path(frame.f_code.co_filename).stem}.{frame.f_code.co_name}"
            for frame, _ in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").startswith("runcard.")
        ]
        place = frames[-1] if frames else "harness"
        return f"{type(error).__name__}-{place}", "".join(traceback.format_exception(error, limit=-12))
    return None


def keep(path: Path, data: bytes, report: str) -> None:
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        Path(f"{path}.txt").write_text(report, errors="backslashreplace")


if __name__ == "__main__":
    sys.exit(main())
