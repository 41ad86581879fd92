"""How to start a Python program in the environment that a project uses."""

import os
import re
import shlex
import shutil
from pathlib import PurePosixPath

from .survey import Survey

_LAUNCHERS = {"poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile.lock": "pipenv"}


def in_own_environment(survey: Survey, folder: PurePosixPath, program: str) -> str | None:
    """None if the project has no environment with that program."""
    if survey.upwards(folder, "uv.lock") and shutil.which("uv"):
        options = [] if program == "python" else _uv_options(survey, folder, program)
        if options is not None:
            return shlex.join(["uv", "run", "--frozen", *options, program])  # It must not rewrite uv.lock.
    for environment in (".venv", "venv"):
        for name in (f"bin/{program}", f"Scripts/{program}.exe"):
            if found := survey.upwards(folder, f"{environment}/{name}"):
                steps_up = len(folder.parts) - len(found.parents[2].parts)
                return "../" * steps_up + f"{environment}/{name}"
    for lock, launcher in _LAUNCHERS.items():
        # Tests need the project's packages, so they run there even if their runner is not locked.
        runs_tests = program in ("python", "pytest") and survey.has(folder / lock)
        if runs_tests or f'"{program}"' in survey.text(folder / lock):
            return f"{launcher} run {program}"
    return None


def interpreter(survey: Survey, folder: PurePosixPath) -> str:
    return in_own_environment(survey, folder, "python") or ("python" if os.name == "nt" else "python3")


def _uv_options(survey: Survey, folder: PurePosixPath, program: str) -> list[str] | None:
    """Those that make uv install the program. A member may get it from its workspace's root."""

    def has_it(requirements: object) -> bool:
        return re.search(rf"'{program}(?![a-z])", str(requirements)) is not None

    for each in (folder, *folder.parents):
        manifest = each / "pyproject.toml"
        options = [] if each == folder else ["--all-packages", "--project", "../" * len(folder.relative_to(each).parts)]
        groups = survey.table(manifest, "dependency-groups")
        always = (
            survey.table(manifest, "project").get("dependencies"),
            survey.table(manifest, "tool", "uv").get("dev-dependencies"),
            groups.get("dev"),
        )
        if has_it(always):
            return options
        extras = survey.table(manifest, "project", "optional-dependencies")
        for option, lists in (("--group", groups), ("--extra", extras)):
            names = [name for name in lists if has_it(lists[name])]
            if names:
                # A list for tests is likelier than one for benchmarks or docs to have all that they need.
                return [*options, option, min(names, key=lambda name: ("test" not in name, len(name)))]
    return None
