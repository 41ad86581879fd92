"""Gathers the checks of every kind of project."""

import re
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from . import builds, javascript, python, scripting
from .survey import ROOT, DraftedCheck, Survey

_SUITES = (
    python.suites,
    javascript.suites,
    builds.go,
    builds.cargo,
    builds.maven,
    builds.gradle,
    builds.dotnet,
    builds.cmake,
    scripting.rspec,
    scripting.phpunit,
)


def find_checks(root: Path) -> list[DraftedCheck]:
    survey = Survey(root)
    suites = [check for find in _SUITES for check in find(survey)]
    has_root_suite = any(check.cwd == "." for check in suites)
    if not has_root_suite and re.search(r"(?m)^test *:(?!=)", survey.text(ROOT / "Makefile")):
        suites.append(DraftedCheck("make-tests", "The tests pass", "make test"))
    if len(suites) == 1:
        suites = [replace(suites[0], id="tests")]
    return _with_distinct_ids([*suites, *javascript.linters(survey), *python.linters(survey)])


def _with_distinct_ids(checks: list[DraftedCheck]) -> list[DraftedCheck]:
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    renamed = []
    for check in checks:
        name = plain = re.sub(r"[^A-Za-z0-9_-]", "-", check.id)[:50]
        while name in taken:
            repeats[plain] += 1
            name = f"{plain}-{repeats[plain] + 1}"
        taken.add(name)
        renamed.append(replace(check, id=name))
    return renamed
