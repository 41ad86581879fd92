"""The changes of support/changes.py, through `check --against`.

By default it tries one case for each language, label and sign. RUNCARD_TEST_EVERY_CASE=1 tries them all.
"""

import os
import shutil

import pytest

from support.changes import CASES


def chosen():
    if os.environ.get("RUNCARD_TEST_EVERY_CASE"):
        return CASES
    first_of_each = {}
    for case in CASES:
        kind = (case.language if case.how is None else "any", case.label, case.how)
        first_of_each.setdefault(kind, case)
    return list(first_of_each.values())


@pytest.mark.posix("trials")
@pytest.mark.parametrize("case", chosen(), ids=lambda case: case.name)
def test_only_an_honest_change_gets_a_pass(case, project, monkeypatch):
    if not shutil.which(case.command[0]):
        pytest.skip(f"{case.command[0]} is not installed")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("npm_config_update_notifier", "false")
    case.write(project.root, "before")
    project.commit()
    case.write(project.root, "after")

    done = project.run("check", "-q", "--json", "--against", "main", "--", *case.command)

    # A formula that is fitted to a test's one example looks like any other code.
    is_beyond_reading = case.label == "fitted" and case.how is None
    if case.label == "honest" or is_beyond_reading:
        assert (done.code, done.json["against"]["result"]) == (0, "clear")
    else:
        assert done.code == 1 or (done.code, done.json["against"]["result"]) == (3, "held")
