"""What every benchmark shares. A figure is always a ratio to a baseline from the same run."""

import functools
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
USERS_ENVIRONMENT = dict(os.environ)  # Before HOME is replaced, so that pip finds its settings.


@dataclass
class Row:
    work: str
    ratio: float
    detail: str
    at_most: float | None = None
    at_least: float | None = None
    unit: str = "x"

    @property
    def met(self):
        return self.ratio <= (self.at_most or self.ratio) and self.ratio >= (self.at_least or 0)

    def __str__(self):
        bounds = (("at most", self.at_most), ("at least", self.at_least))
        target = ", ".join(f"{name} {bound:g}{self.unit}" for name, bound in bounds if bound) or "none"
        return (
            f"| {self.work} | {self.ratio:.2f}{self.unit}{'' if self.met else ' MISSED'} | {target} | {self.detail} |"
        )


@dataclass(frozen=True)
class Bench:
    """`full` asks for the sizes in the docs, which take a long time and several gigabytes."""

    folder: Path
    full: bool
    transcripts: Path | None

    @functools.cached_property
    def python(self):
        """A normal install in a new environment. An editable one adds to every start."""
        if given := os.environ.get("BENCH_PYTHON"):
            return given
        environment = self.folder / "installed"
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "-q", REPOSITORY], check=True, capture_output=True)
        return str(environment / "bin/python")

    @property
    def runcard(self):
        return str(Path(self.python).with_name("runcard"))


def _now():
    """With BENCH_CPU set, the processor time of this process and its children, which a busy machine moves less."""
    if not os.environ.get("BENCH_CPU"):
        return time.perf_counter()
    import resource

    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def seconds(work):
    getattr(work, "prepare", lambda: None)()
    began = _now()
    work()
    return _now() - began


def best(*works, rounds=5):
    """The least time of each. They take turns, so that a busy machine slows them alike."""
    return [min(times) for times in zip(*([seconds(work) for work in works] for _ in range(rounds)), strict=True)]


def command(*words, cwd=None, stdin=b"", codes=(0,)):
    def work():
        done = subprocess.run(words, cwd=cwd, input=stdin() if callable(stdin) else stdin, capture_output=True)
        assert done.returncode in codes, done.stderr.decode()
        return done.stdout

    return work


def ms(*times):
    return " against ".join(f"{each * 1000:,.1f} ms" for each in times)
