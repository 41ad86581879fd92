"""The suites and linters of Python projects."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import PurePosixPath

from .python_tools import in_own_environment, interpreter
from .survey import ROOT, DraftedCheck, Survey, nearest, suite

_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_PYTEST_FILES = ("pytest.ini", "pytest.toml", "conftest.py")
_FROM_INSTALLING = ("*.egg-info",)


def suites(survey: Survey) -> Iterator[DraftedCheck]:
    projects = [ROOT]
    for folder in survey.folders_with("pyproject.toml", "setup.py", "manage.py"):
        is_test_data = any(part in ("test", "tests") for part in folder.parts)
        if folder != ROOT and not is_test_data and not survey.has(folder / "__init__.py"):
            projects.append(folder)
    tests: dict[PurePosixPath, list[PurePosixPath]] = {}
    for path in survey.own_files("test*.py", "*_test.py"):
        is_named_as_one = path.name.startswith("test_") or path.name.endswith("_test.py")
        if is_named_as_one or re.search(r"(?m)^[ \t]+def test", survey.text(path)):
            tests.setdefault(nearest(projects, path) or ROOT, []).append(path)
    for folder in sorted(tests):
        members = [each.relative_to(folder) for each in sorted(tests) if folder in each.parents]
        for run in _commands(survey, folder, tests[folder], members):
            installs = run.startswith(("uv ", "tox", "nox"))
            yield suite("Python", run, folder, _FROM_INSTALLING if installs else ())


def _commands(
    survey: Survey, folder: PurePosixPath, tests: list[PurePosixPath], members: list[PurePosixPath]
) -> list[str]:
    settings = "".join(survey.text(folder / name) for name in (*_SETTINGS, *_PYTEST_FILES))
    sources = [survey.text(path) for path in tests]
    needs_packages = _needs_packages(survey, folder, sources)
    has_pytest_file = any(survey.has(folder / name) for name in _PYTEST_FILES)
    sets_pytest_up = has_pytest_file or re.search(r"(?m)^\[(?:tool[.:])?pytest", settings) is not None
    # Tests that need nothing installed run as well without the pytest that a list of requirements names.
    names_pytest = sets_pytest_up or ("pytest" in settings and needs_packages)
    needs_pytest = names_pytest or not _are_for_unittest(sources)
    if survey.has(folder / "manage.py") and not names_pytest:
        return [f"{interpreter(survey, folder)} manage.py test"]
    own = in_own_environment(survey, folder, "pytest" if needs_pytest else "python")
    if needs_pytest:
        is_ready = own or _is_activated("pytest")
    else:
        is_ready = own or _is_activated("python") or not needs_packages
    if not is_ready and (run := _task_runner(survey, folder)):
        return [run]
    if not needs_pytest:
        return _unittest(survey, folder, tests, is_installed=bool(own))

    options = ["-q", *(f"--ignore={member}" for member in members)]
    if "pythonpath" not in settings and (path := _import_path(survey, folder, tests, is_installed=bool(own))):
        options += ["-o", f"pythonpath={path}"]
    return [f"{own or 'pytest'} {shlex.join(options)}"]


def _are_for_unittest(sources: list[str]) -> bool:
    """unittest passes over plain functions and classes without a word."""
    for source in sources:
        if re.search(r"(?m)^(?:(?:async )?def test|class Test\w*(?:\((?:object)?\))?:|(?:import|from) pytest)", source):
            return False
    return any("TestCase" in source for source in sources)


def _is_activated(program: str) -> bool:
    """Elsewhere on PATH, a program may well lack the project's packages."""
    environment = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    found = shutil.which(program)
    return bool(environment and found and found.startswith(environment))


def _needs_packages(survey: Survey, folder: PurePosixPath, tests: list[str]) -> bool:
    if survey.table(folder / "pyproject.toml", "project").get("dependencies") or survey.has(
        folder / "requirements.txt"
    ):
        return True
    if "install_requires" in survey.text(folder / "setup.py") + survey.text(folder / "setup.cfg"):
        return True
    modules = survey.files("*.py", under=folder)
    own = {path.stem for path in modules} | {path.parent.name for path in modules}
    imported = {name for source in tests for name in re.findall(r"(?m)^(?:import|from) (\w+)", source)}
    return bool(imported - own - sys.stdlib_module_names)


def _task_runner(survey: Survey, folder: PurePosixPath) -> str | None:
    """These install what the tests need. tox's other environments may be Pythons that the user lacks."""
    has_tox = (
        "[testenv]" in survey.text(folder / "tox.ini")
        or survey.has(folder / "tox.toml")
        or survey.table(folder / "pyproject.toml", "tool", "tox")
    )
    if has_tox and shutil.which("tox"):
        return "tox -e py"
    session = re.search(r"(?m)^def (tests?)\(", survey.text(folder / "noxfile.py"))
    if session and shutil.which("nox"):
        return f"nox -s {session[1]}"
    return None


def _import_path(survey: Survey, folder: PurePosixPath, tests: list[PurePosixPath], is_installed: bool) -> str | None:
    """Where the code is, if pytest would not look there."""
    if _has_src_layout(survey, folder):
        return None if is_installed else "src"
    if all(_import_root(survey, path, folder) == folder for path in tests):
        return None
    return "."


def _has_src_layout(survey: Survey, folder: PurePosixPath) -> bool:
    return bool(survey.files("*.py", under=folder / "src")) and not survey.has(folder / "src/__init__.py")


def _import_root(survey: Survey, test: PurePosixPath, folder: PurePosixPath) -> PurePosixPath:
    """The first folder above a test that is no package."""
    return next(each for each in test.parents if each == folder or not survey.has(each / "__init__.py"))


def _unittest(survey: Survey, folder: PurePosixPath, tests: list[PurePosixPath], is_installed: bool) -> list[str]:
    """Discovery takes one pattern and enters only packages, so it may take several runs to reach every test."""
    program = interpreter(survey, folder)
    if _has_src_layout(survey, folder) and not is_installed:
        program = f'PYTHONPATH="src{os.pathsep}$PYTHONPATH" {program}'
    commands = set()
    for path in tests:
        if "class " not in survey.text(path):
            continue
        options = ["discover"]
        start = _import_root(survey, path, folder)
        if start != folder:
            options += ["-s", str(start.relative_to(folder))]
        if not path.name.startswith("test"):
            options += ["-p", "*_test.py"]
        commands.add(f"{program} -m unittest {shlex.join(options)}")
    return sorted(commands)


def linters(survey: Survey) -> Iterator[DraftedCheck]:
    """Only those that are installed: many projects leave theirs to pre-commit."""
    pyproject = ROOT / "pyproject.toml"
    has_ruff = (
        "[tool.ruff" in survey.text(pyproject) or survey.has(ROOT / "ruff.toml") or survey.has(ROOT / ".ruff.toml")
    )
    ruff = in_own_environment(survey, ROOT, "ruff")
    if has_ruff and (ruff or shutil.which("ruff")):
        yield DraftedCheck("ruff", "Ruff finds nothing", f"{ruff or 'ruff'} check --no-fix .")
    settings = survey.text(pyproject).partition("[tool.mypy]")[2].partition("\n[")[0] or survey.text(ROOT / "mypy.ini")
    mypy = in_own_environment(survey, ROOT, "mypy")
    if settings and (mypy or _is_activated("mypy")):
        mypy = mypy or "mypy"
        if not re.search(r"(?m)^(files|packages|modules) *=", settings):
            mypy += " src" if _has_src_layout(survey, ROOT) else " ."
        yield DraftedCheck("mypy", "The types check", mypy)
