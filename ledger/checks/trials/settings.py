"""The variables that a trial adds to the user's own. Each extends what is set, or moves a cache."""

import os
import shutil
import subprocess
from pathlib import Path

from ...base.process import users_environment
from ..probes import NODE_PROBE, PASSED_ON, UNTIL_A_FAILURE
from .copy import Copy

# A server outside the trial would see the real files, and a replayed task would not run at all.
_NO_SERVERS_OR_REPLAYS = {
    "NX_DAEMON": "false",
    "NX_SKIP_NX_CACHE": "true",
    "TURBO_DAEMON": "false",
    "TURBO_FORCE": "true",
    "RUSTC_WRAPPER": "",
}
_CACHES = (
    "GOCACHE",
    "CARGO_TARGET_DIR",
    "UV_CACHE_DIR",
    "PIP_CACHE_DIR",
    "VIRTUALENV_OVERRIDE_APP_DATA",
    "npm_config_cache",
    "TMPDIR",
)


def for_any_trial(root: str, files: list[bytes]) -> dict[str, str]:
    """Nobody reads a trial's output, so each runner is asked to name every test."""
    variables = dict(_NO_SERVERS_OR_REPLAYS)
    if "sccache" not in os.environ.get("RUSTC_WRAPPER", "sccache"):
        del variables["RUSTC_WRAPPER"]
    variables["RUNCARD_COPY_ROOT"] = root
    variables["NX_DEFAULT_OUTPUT_STYLE"] = "static"
    variables["GRADLE_OPTS"] = _extended("GRADLE_OPTS", "-Dorg.gradle.daemon=false")
    variables["PYTEST_ADDOPTS"] = _extended("PYTEST_ADDOPTS", "-o verbosity_test_cases=2")
    variables["NODE_OPTIONS"] = _extended("NODE_OPTIONS", f'--require "{NODE_PROBE}"')
    names = {os.path.basename(path) for path in files}
    if b"go.mod" in names:
        variables["GOFLAGS"] = f"{_answer_of(['go', 'env', 'GOFLAGS'], root)} -v".strip()  # `go env -w` counts too.
    if b"tox.ini" in names or b"tox.toml" in names or b"pyproject.toml" in names:
        table = "testenv" if b"tox.ini" in names else "env_run_base"
        passed = [f"{table}.pass_env+={name}" for name in (*PASSED_ON, "PYTEST_ADDOPTS")]
        variables["TOX_OVERRIDE"] = ";".join(filter(None, [os.environ.get("TOX_OVERRIDE"), *passed]))
    return variables


def stopping_at_a_failure(variables: dict[str, str]) -> dict[str, str]:
    """The probes read this for pytest, unittest and Node's runners."""
    variables = variables | {UNTIL_A_FAILURE: "1"}
    if "GOFLAGS" in variables:
        variables["GOFLAGS"] += " -failfast"
    return variables


def for_a_copy(copy: Copy, folder: str) -> dict[str, str]:
    """Paths lead into the copy, and caches go to `folder`, since nothing else can be written."""
    variables = {name: copy.moved(value) for name, value in users_environment().items()}
    for name in _CACHES:
        cache = Path(folder, name.lower())
        cache.mkdir()
        variables[name] = str(cache)
    variables["RUNCARD_REAL_ROOT"] = str(copy.real)
    # Poetry finds an environment by the project's path.
    is_poetrys = (copy.real / "poetry.lock").exists() and "VIRTUAL_ENV" not in variables
    if is_poetrys and (environment := _answer_of(["poetry", "env", "info", "--path"], str(copy.real))):
        variables["VIRTUAL_ENV"] = copy.moved(environment)
    return variables


def _extended(name: str, words: str) -> str:
    return f"{os.environ.get(name, '')} {words}".strip()


def _answer_of(command: list[str], cwd: str) -> str:
    if not shutil.which(command[0]):
        return ""
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True)
    return os.fsdecode(done.stdout).strip()
