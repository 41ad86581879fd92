"""Programs whose job is to run another, or a subcommand of their own."""

import re
from functools import lru_cache
from itertools import dropwhile

from msgspec import Struct

from .options import Options, names
from .syntax import UNKNOWN

SHELLS = names("bash sh zsh dash ksh ash fish")
_DOCKER_GLOBAL_OPTIONS = "-f --file -p --project-name --project-directory --profile --env-file -c --context -H --host"
# The options that may stand before a subcommand and take a value.
_BEFORE_SUBCOMMAND = {
    **dict.fromkeys(("docker", "docker-compose", "podman"), _DOCKER_GLOBAL_OPTIONS),
    "uv": "--directory --project --cache-dir",
    "poetry": "-C --directory -P --project",
    "go": "-C",
    "cargo": "--color --config -Z -C",
    "bun": "--cwd --env-file -F --filter",
    "npm": "--prefix -w --workspace --loglevel",
    "pnpm": "-C --dir -F --filter --reporter",
    "yarn": "--cwd",
}
_FOLDER_OPTIONS = "-C --directory --dir --cwd --prefix"
_PACKAGE_OPTIONS = "-F --filter -w --workspace --workspaces -r --recursive"


class Wrapper(Struct, frozen=True):
    """How to find the command among the arguments of a program such as `sudo` or `uv run`."""

    valued: str = ""  # Options that take a value.
    skips: int = 0  # Operands that come before the command.
    chdir: str = ""  # Options that name the folder to run in.
    asks: str = ""  # Options with which it runs nothing.
    contained: bool = False  # The command runs in a container, or under another root.
    versioned: bool = False  # The program may be given as `name@version`.
    runs_tasks: bool = False  # It may be given the name of a project's task in place of a program.


class Wrapped(Struct, frozen=True):
    """The command that a wrapper runs."""

    argv: list[str]
    chdir: str | None = None
    contained: bool = False
    may_be_task: bool = False


_UV_OPTIONS = (
    "--with --with-requirements --with-editable --python -p --project --directory --package --extra --group "
    "--only-group --from --env-file --index"
)
_DOCKER_RUN_OPTIONS = (
    "-e --env --env-file -w --workdir -u --user -v --volume --mount -p --publish --name --network --platform "
    "--entrypoint --cpus -m --memory -l --label --add-host --gpus"
)
_CONTAINER = Wrapper(_DOCKER_RUN_OPTIONS, skips=1, contained=True)
_CONDA = Wrapper("-n --name -p --prefix --cwd", chdir="--cwd")
_NODE_EXEC = Wrapper("-p --package -w --workspace --filter --prefix", versioned=True)
WRAPPERS: dict[str, Wrapper] = {
    **dict.fromkeys(names("nohup builtin setsid unbuffer chronic caffeinate noglob winpty busybox rtk"), Wrapper()),
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "rye run", "hatch run"), Wrapper(runs_tasks=True)),
    **dict.fromkeys(("rtk proxy", "asdf exec", "pyenv exec", "rbenv exec", "opam exec", "stack exec"), Wrapper()),
    **dict.fromkeys(("npx", "bunx", "pnpx", "bun x"), _NODE_EXEC),
    **dict.fromkeys(("npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx"), _NODE_EXEC),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _CONDA),
    **dict.fromkeys(("docker exec", "podman exec", "docker compose exec", "docker-compose exec"), _CONTAINER),
    **dict.fromkeys(("docker run", "podman run", "docker compose run", "docker-compose run"), _CONTAINER),
    **dict.fromkeys(("timeout", "gtimeout"), Wrapper("-s --signal -k --kill-after", skips=1)),
    **dict.fromkeys(("sudo", "doas"), Wrapper("-u --user -g --group -D --chdir -p -h", chdir="-D --chdir")),
    **dict.fromkeys(("cross-env", "coproc", "corepack", "bundle exec", "dotenv run", "valgrind"), Wrapper()),
    **dict.fromkeys(("taskset", "direnv exec", "rustup run"), Wrapper(skips=1)),
    **dict.fromkeys(("nyc", "c8"), Wrapper("-r --reporter")),
    **dict.fromkeys(("uvx", "uv tool run", "pipx run"), Wrapper(_UV_OPTIONS + " --spec", versioned=True)),
    "uv run": Wrapper(_UV_OPTIONS, chdir="--directory"),
    "coverage run": Wrapper("--source --rcfile --include --omit --data-file --context --concurrency"),
    "env": Wrapper("-u --unset -C --chdir", chdir="-C --chdir"),
    "command": Wrapper(asks="-v -V"),
    "exec": Wrapper("-a"),
    "time": Wrapper("-f --format -o --output"),
    "nice": Wrapper("-n --adjustment"),
    "ionice": Wrapper("-c -n"),
    "stdbuf": Wrapper("-i -o -e"),
    "flock": Wrapper("-w --timeout -E", skips=1),
    "chroot": Wrapper(skips=1, contained=True),
    "strace": Wrapper("-o -e -p -s"),
    "xvfb-run": Wrapper("-s --server-args -n -e -f"),
    "dotenv": Wrapper("-e -f -c -v"),
    "kubectl exec": Wrapper("-n --namespace -c --container", skips=1, contained=True),
}
# These take options of their own, then `--` or the like, then the command.
_AFTER_SEPARATOR = {
    "mise exec": "--",
    "mise x": "--",
    "op run": "--",
    "doppler run": "--",
    "aws-vault exec": "--",
    "nix develop": "-c --command",
    "nix shell": "-c --command",
    "runcard check": "--",
    "runcard exec": "--",
    "dotenvx run": "--",
}
_FIRST_WORDS = frozenset(name.split()[0] for name in (*WRAPPERS, *_AFTER_SEPARATOR))
# The options whose value is shell text.
_TEXT_OPTIONS = {"su": "-c --command", "script": "-c --command", "flock": "-c", "nix-shell": "--run --command"}
_TAKE_TEXT = SHELLS.union(_TEXT_OPTIONS, names("eval watch trap env npx"))
# `-`, `--` or `NAME=value`.
_PRECEDES_COMMAND = re.compile(r"--?\Z|[A-Za-z_]\w*=")
_XARGS_VALUED = "-I -J -n -P -L -d -E -s -a --max-args --max-procs --delimiter --arg-file"


@lru_cache(maxsize=256)  # Every reader asks, and a run uses few programs.
def program_of(word: str) -> str:
    """`/usr/bin/git` and `C:\\Git\\GIT.EXE` are both `git`."""
    name = word.rpartition("/")[2].rpartition("\\")[2]
    if name.endswith((".exe", ".EXE", ".cmd", ".CMD")):
        return name[:-4].lower()
    return name


def unwrap(argv: list[str]) -> Wrapped | None:
    """The command inside one wrapper."""
    program = program_of(argv[0])
    if program not in _FIRST_WORDS:
        return None
    subcommand = subcommand_of(program, argv[1:])
    if subcommand.in_packages:  # Which packages is part of what it does, so it stays one command.
        return None
    words = [program, *subcommand.arguments]
    for length in (3, 2, 1):  # The longest name wins, as `rtk proxy` does over `rtk`.
        name = " ".join(words[:length])
        arguments = words[length:]
        if name in _AFTER_SEPARATOR:
            return _command_after(names(_AFTER_SEPARATOR[name]), arguments)
        if name in WRAPPERS:
            return _command_inside(name, arguments, subcommand.chdir)
    return None


def _command_after(separators: frozenset[str], arguments: list[str]) -> Wrapped | None:
    for index, word in enumerate(arguments[:-1]):
        if word in separators:
            return Wrapped(arguments[index + 1 :])
    return None


def _command_inside(name: str, arguments: list[str], chdir: str | None) -> Wrapped | None:
    wrapper = WRAPPERS[name]
    options = Options(arguments, wrapper.valued, stop=True)
    inner = list(dropwhile(_PRECEDES_COMMAND.match, options.operands[wrapper.skips :]))
    if not inner or options.has(wrapper.asks):
        return None
    if wrapper.versioned:
        inner[0] = _without_version(inner[0])
    elif name in ("uv run", "coverage run") and options.has("-m --module"):
        inner = ["python", "-m", *inner]
    elif name == "coverage run":
        inner = ["python", *inner]
    return Wrapped(inner, options.value(wrapper.chdir) or chdir, wrapper.contained, wrapper.runs_tasks)


def _without_version(package: str) -> str:
    """`@scope/tool@2` becomes `@scope/tool`."""
    version_at = package.find("@", 1)
    if version_at < 0:
        return package
    return package[:version_at]


def shell_text(argv: list[str]) -> tuple[str, list[str]] | None:
    """The shell text that a command is given as an argument, and that text's own arguments."""
    program = program_of(argv[0])
    if program not in _TAKE_TEXT:
        return None
    if program in SHELLS:
        options = Options(argv[1:], "-o -O --rcfile", stop=True)
        if not options.has("-c") or not options.operands:
            return None
        return options.operands[0], options.operands[2:]  # The operand between them is `$0`.
    text = _text_given_to_program(program, argv[1:])
    if text is None:
        return None
    return text, []


def _text_given_to_program(program: str, arguments: list[str]) -> str | None:
    """For the programs that take shell text, but are not shells."""
    if program == "eval":
        return " ".join(arguments)
    if program == "watch":
        return " ".join(Options(arguments, "-n --interval", stop=True).operands)
    if program == "trap":
        sets_a_trap = len(arguments) > 1 and not arguments[0].startswith("-")
        return arguments[0] if sets_a_trap else None
    if program == "env":
        return _text_from_option_on("-S --split-string", arguments)
    if program == "npx":
        return _text_from_option_on("-c --call", arguments)
    flags = _TEXT_OPTIONS[program]
    return Options(arguments, flags).value(flags)


def _text_from_option_on(flags: str, arguments: list[str]) -> str | None:
    """The option's value with the operands after it: `env -S "a b" c` gives `a b c`."""
    if not arguments or not arguments[0].startswith("-"):
        return None
    options = Options(arguments, flags, stop=True)
    if not options.has(flags):
        return None
    return " ".join(options.values(flags) + options.operands)


def xargs_command(argv: list[str], items: list[str]) -> list[str]:
    """The command that `xargs` runs when it reads these items."""
    options = Options(argv[1:], _XARGS_VALUED + " -j", stop=True)
    inner = options.operands or ["echo"]
    placeholder = options.value("-I -J")
    if not placeholder and options.has("-i --replace"):
        placeholder = "{}"
    if not placeholder:
        return inner + items
    item = items[0] if len(items) == 1 else UNKNOWN
    return [word.replace(placeholder, item) for word in inner]


def find_commands(argv: list[str], found: str) -> list[list[str]]:
    """The commands of each `-exec`, with `found` in place of `{}`."""
    exec_options = ["-exec", "-execdir", "-ok", "-okdir"]
    if argv[:1] == ["fd"]:
        exec_options += ["-x", "-X", "--exec"]
    commands: list[list[str]] = []
    is_in_command = False
    for word in argv[1:]:
        if is_in_command and word in (";", "+"):
            is_in_command = False
        elif is_in_command:
            commands[-1].append(word.replace("{}", found))
        elif word in exec_options:
            commands.append([])
            is_in_command = True
    return [command for command in commands if command]


class Subcommand(Struct, frozen=True):
    arguments: list[str]  # From the subcommand on.
    chdir: str | None = None
    in_packages: bool = False  # It runs in packages of a workspace, whose folders the words do not give.


def subcommand_of(program: str, arguments: list[str]) -> Subcommand:
    """Finds the subcommand behind the options that may stand before it, as in `docker compose -f ci.yml run`."""
    valued = _BEFORE_SUBCOMMAND.get(program)
    if valued is None or not arguments:
        return Subcommand(arguments)
    if program == "cargo" and arguments[0].startswith("+"):  # A toolchain.
        arguments = arguments[1:]
    options = Options(arguments, valued, stop=True)
    rest = options.operands
    if not rest:
        return Subcommand(arguments)
    if program == "yarn" and rest[0] == "workspace" and len(rest) > 2:
        return Subcommand(rest[2:], in_packages=True)
    if rest[0] == "compose":
        rest = ["compose", *Options(rest[1:], valued, stop=True).operands]
    return Subcommand(rest, options.value(_FOLDER_OPTIONS), options.has(_PACKAGE_OPTIONS))
