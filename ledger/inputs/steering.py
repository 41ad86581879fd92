"""What the shell that starts a check decides: which programs run, and the variables that steer them."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from glob import escape, glob

from ..base.files import read_small
from ..core.events import Tally
from .groups import Reader

_STEERING = (
    r"PYTEST_(?:ADDOPTS|PLUGINS|DISABLE_PLUGIN_AUTOLOAD)|PYTHON(?:PATH|WARNINGS|OPTIMIZE|DEVMODE|HOME)"
    r"|DJANGO_SETTINGS_MODULE|TOXENV|TOX_SKIP_ENV|NOXSESSION|UV_PYTHON|PYENV_VERSION|HYPOTHESIS_PROFILE"
    r"|NODE_(?:OPTIONS|ENV|PATH)|MOCHA_OPTIONS|GO(?:FLAGS|OS|ARCH|WORK|EXPERIMENT)|CGO_ENABLED"
    r"|RUST(?:FLAGS|UP_TOOLCHAIN)|NEXTEST_PROFILE|MAVEN_ARGS|JAVA_HOME|RAILS_ENV|SPEC_OPTS|MAKEFLAGS|SKIP"
)
# For each variable, the options that leave tests out, and the runners that obey it.
_NARROWING = {
    "PYTEST_ADDOPTS": (r"--ignore|--(?:lf|last-failed|sw|stepwise)\b|::|\.py\b", ("pytest",)),
    "GOFLAGS": (r"(?:^| )--?(?:run|skip|short)\b", ("go",)),
    "NODE_OPTIONS": (r"--test-(?:name-pattern|skip-pattern|only|shard)", ("node", "tap")),
    "MOCHA_OPTIONS": (r"--(?:f?grep|ignore|exclude)|(?:^| )-[gf]\b", ("mocha",)),
    "SPEC_OPTS": (r"--(?:tag|example|only-failures|pattern)|(?:^| )-[te]\b", ("rspec",)),
}
_DESELECTS = r"(?:^| )(?:-[km]|--deselect)"


def programs_behind(names: Iterable[str], cwd: str, environment: Mapping[str, str]) -> list[str]:
    """Where each is found, with the interpreter of each script."""
    found: list[str] = []
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        place = shutil.which(os.path.join(cwd, name) if "/" in name else name, path=environment.get("PATH"))
        if place is None:
            continue
        # A version manager gives each shell a folder of its own, which is a link.
        folder, program = os.path.split(os.path.abspath(place))
        place = os.path.join(os.path.realpath(folder), program)
        if place not in found:
            found.append(place)
            waiting += _interpreter_of(place)
    return sorted(found)


def _interpreter_of(script: str) -> list[str]:
    try:
        with open(script, "rb") as file:
            first_line = file.readline(300)
    except OSError:
        return []
    if not first_line.startswith(b"#!"):
        return []
    words = [word for word in os.fsdecode(first_line[2:]).split() if not word.startswith("-")]
    is_by_env = bool(words) and os.path.basename(words[0]) == "env"
    return words[1:2] if is_by_env else words[:1]


def site_folders_of(programs: Iterable[str]) -> set[str]:
    """Of the virtual environments that these programs are in."""
    found: set[str] = set()
    for program in programs:
        environment = os.path.dirname(os.path.dirname(program))
        if read_small(os.path.join(environment, "pyvenv.cfg")):
            found.update(glob(os.path.join(escape(environment), "[Ll]ib", "python*", "site-packages")))
            found.update(glob(os.path.join(escape(environment), "Lib", "site-packages")))
    return found


def steering_digest(reader: Reader, text: str, programs: Iterable[str], environment: Mapping[str, str]) -> str:
    """`text` is the command. The variables that it names steer it too."""
    named = set(re.findall(r"\$\{?([A-Za-z_]\w*)", text)) - {"PWD", "PATH"}
    values = {}
    for name, value in sorted(environment.items()):
        if value and (name in named or re.fullmatch(_STEERING, name)):
            values[name] = value.replace(reader.root, ".")
    return reader.digest(ascii((values, [reader.name_of(program) for program in programs])).encode())


def narrowing_variable(tally: Tally | None, output: str, environment: Mapping[str, str]) -> str | None:
    """A variable that kept some of a check's tests from running."""
    if environment.get("SKIP") and re.search(r"(?m)\.{3}(?:\x1b\[[\d;]*m)?Skipped", output):
        return "SKIP"  # pre-commit's.
    if tally is None:
        return None
    if tally.deselected and re.search(_DESELECTS, environment.get("PYTEST_ADDOPTS", "")):
        return "PYTEST_ADDOPTS"
    for name, (options, runners) in _NARROWING.items():
        if tally.runner.startswith(runners) and re.search(options, environment.get(name, "")):
            return name
    return None
