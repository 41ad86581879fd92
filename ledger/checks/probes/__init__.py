"""Learns each test's result from inside the runner, with nothing for the user to install or configure.

The `python` folder goes on a check's PYTHONPATH. If the check drops that, no probe loads, and only its output is read.
"""

import os
import re
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct, field

from ...base.process import Command
from ...core.events import ErrorSeen
from ...inputs.observing import Loaded
from ...testoutput.report import TestResult, worst_results
from ..errors_seen import shortened

NODE_PROBE = Path(__file__).with_name("node.cjs")
ONLY_TESTS = "RUNCARD_ONLY_TESTS"
UNTIL_A_FAILURE = "RUNCARD_UNTIL_A_FAILURE"
_FOLDER = "RUNCARD_PROBE_FOLDER"
PASSED_ON = ("PYTHONPATH", _FOLDER, ONLY_TESTS, UNTIL_A_FAILURE)  # What a launcher such as tox must let through.
_PYTHON_PROBES = Path(__file__).with_name("python")
_SETS_PYTHONPATH = r"(?:^|[;&|(\n]) *(?:env |export )?(?:\w+=[^\s;&|]* +)*?PYTHONPATH=(?![\s;&|]|\"\"|''|$)"


class _Line(Struct, frozen=True):
    """What a probe writes: a test's result, or one of the other facts."""

    test: str | None = None
    result: TestResult = "skipped"
    error: str | None = None
    line: int | None = None
    deselected: int = 0
    seconds: float | None = None
    retried: str | None = None  # A test that failed, and that the runner is about to try again.


class Probed(Struct):
    tests: dict[str, TestResult] = {}
    errors: dict[str, ErrorSeen] = {}
    deselected: int = 0
    seconds: dict[str, float] = {}
    retried: set[str] = set()
    loaded: Loaded = field(default_factory=Loaded)


def variables_for(folder: str) -> dict[str, str]:
    """With these, the probes write to `folder`."""
    path = os.pathsep.join(filter(None, (str(_PYTHON_PROBES), os.environ.get("PYTHONPATH"))))
    return {"PYTHONPATH": path, _FOLDER: folder}


def with_probes_kept(command: Command) -> Command:
    """A command that sets PYTHONPATH itself would drop the probes, so they are put into its value."""
    folder = str(_PYTHON_PROBES)
    if not re.fullmatch(r"[\w/.+-]+", folder):  # It would need quoting.
        return command
    if isinstance(command, str):
        return re.sub(_SETS_PYTHONPATH, rf"\g<0>{folder}:", command)
    if command[0] != "env":
        return command
    return [re.sub(r"^PYTHONPATH=(?=.)", rf"\g<0>{folder}:", word) for word in command]


def read_probes(folder: str) -> Probed:
    lines = []
    for file in sorted(Path(folder).glob("*.jsonl")):
        for text in file.read_bytes().splitlines():
            try:
                lines.append(msgspec.json.decode(text, type=_Line))
            except msgspec.DecodeError:
                continue  # Its process was killed while it wrote.
    probed = Probed(
        tests=worst_results((line.test, line.result) for line in lines if line.test), loaded=_loaded(folder)
    )
    for line in lines:
        probed.deselected += line.deselected
        if line.test and line.seconds is not None:
            probed.seconds[line.test] = line.seconds
        if line.retried and probed.tests.get(line.retried) == "passed":
            probed.retried.add(line.retried)
        if line.test and line.error:
            probed.errors.setdefault(line.test, ErrorSeen(message=shortened(line.error), line=line.line))
    return probed


def _loaded(folder: str) -> Loaded:
    loaded = Loaded()
    real_folder = cache(os.path.realpath)
    for file in Path(folder).glob("*.modules"):
        role, *lines = os.fsdecode(file.read_bytes()).split("\0")
        for line in lines:
            kind, _, place = line.partition(" ")
            if kind == "site":
                loaded.site_folders.add(place)
                continue
            # An installer may link each file to its cache, so only the folders are followed.
            module = os.path.join(real_folder(os.path.dirname(place)), os.path.basename(place))
            loaded.modules.add(module)
            if role == "tests":
                loaded.by_tests.add(module)
    return loaded
