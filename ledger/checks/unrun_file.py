"""A Python test file that is run as a script, and so only defines its tests."""

import os
import re
from pathlib import Path

from ..shell.exits import ShellCommand
from ..testoutput.invocation import script_of

_MAY_RUN_TESTS = r"(?:assert\w*|\b(?:run\w*|\w*main|exec|exit|globals|locals|vars|dir|getmembers|testmod)) \("
_PREPARES = {"print", "path", "environ", "logging", "warnings"}


def unrun_test_file(parts: list[ShellCommand], cwd: str, *, has_printed: bool) -> str | None:
    folder = Path(cwd)
    for part in parts:
        if part.program == "cd":
            folder /= part.argv[-1]
        name = script_of(part.argv)
        if "-m" in part.argv and not name.endswith(".py"):
            name = name.replace(".", "/") + ".py"
        if name.endswith(".py") and os.path.isfile(folder / name) and _only_defines(name, folder / name, has_printed):
            return name
    return None


def _only_defines(name: str, path: Path, has_printed: bool) -> bool:
    from ..testsource.suites import Suite  # Slow to load, and most checks never need it.

    try:
        suite = Suite(name, path.read_text(errors="replace"))
    except OSError:
        return False
    tests, calls = {test.short_name for test in suite.tests}, list(suite.rest.having("call"))
    # What a helper gives to an assignment is the tests' data. Any other use of one may be what runs them.
    used = [call.tokens for call in calls if not any(call.ancestors("assign"))]
    if has_printed and any(not _PREPARES.intersection(tokens[:5]) for tokens in used):
        return False  # That call may have found the tests by itself, and reported on them.
    used += [test.head[1:2] for test in suite.tests]  # Its decorator.
    may_run = tests & set(suite.rest.body) or any(suite.helpers_named.keys() & set(tokens) for tokens in used)
    may_run = may_run or any(re.search(_MAY_RUN_TESTS, " ".join(call.tokens)) for call in calls)
    return bool(tests) and not may_run and not any(suite.rest.having("assert"))
