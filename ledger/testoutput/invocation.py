"""Tell from one simple command's words whether it starts a test runner."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from ..shell.options import names
from ..shell.wrappers import subcommand_of, unwrap
from . import programs
from .marks import compiled
from .programs import Runner

_MOST_LAUNCHERS = 12
_ASSIGNMENT = r"[A-Za-z_]\w*+="
_PYTHON = r"(?:python|pypy)[\d.]*+w?|py|\$\{?PYTHON\w*+\}?"
_WHOLE_SUITE = (
    r"(?:\./|//)?(?:\.|\.\.\.|(?:src|tests?|specs?|__tests__)(?:/\.\.\.|/[*/]++[\w.*{},]*+)?)?/?|.*\.slnx?|[\d.]++"
)
_TEST_WORD = r"(?:^|[:_./#-])(?:(?:unit|py|smoke)?tests?|specs?|e2e|vitest|jest)(?:$|[:_./-])"
_NOT_A_TEST_TARGET = (
    r"(?:^|[:_./-])(?:build|compile|lint|clean|setup|install|deps|fmt|format|typecheck|types|gen|generate|prepare|seed"
    r"|data|up|down|list|report|deploy|publish|server|start|stop)(?:$|[:_./-])"
)
_TEST_SCRIPT = r"(?:run[_-]?)?(?:all[_-]|unit[_-])?tests?\.(?:sh|bash|bat|ps1)|run[_-]?tests?"
_FILE_NAME = r"\.(?:[cm]?[jt]sx?|py|sh|o|c|json|txt|md)$"
_PROGRAMS = frozenset(key.split()[0] for key in programs.RUNNERS)


class Invocation(Struct, frozen=True):
    runner: str  # The hint for `read_output`.
    selection: tuple[str, ...] = ()  # The words that narrow it to a subset.
    runs_tests: bool = True  # False for `--version`, `--collect-only` and the like.
    direct: bool = True  # False for a task runner's target that is only named like tests.


class _Arguments(Struct):
    operands: list[str]
    filters: list[str]
    idle: bool


def runner_of(argv: Sequence[str]) -> Invocation | None:
    """The test runner that these words start, behind any launchers, or None."""
    return _runner_of(tuple(argv))


def script_of(argv: list[str], depth: int = _MOST_LAUNCHERS) -> str:
    """The program, script or module that these words start, behind any launchers and interpreter."""
    inner = wrapped.argv if (wrapped := unwrap(argv)) else _interpreted(_program(argv[0]), argv[1:])
    return script_of(inner, depth - 1) if inner and depth else argv[0]


@lru_cache(maxsize=16)  # A run comes back to the same few test commands.
def _runner_of(argv: tuple[str, ...]) -> Invocation | None:
    return _identify(list(argv), _MOST_LAUNCHERS)


def _identify(words: list[str], depth: int) -> Invocation | None:
    first = next((index for index, word in enumerate(words) if not compiled(_ASSIGNMENT).match(word)), None)
    if first is None or not depth:
        return None
    program, arguments = _program(words[first]), words[first + 1 :]
    if direct := _as_runner(program, arguments):
        return direct
    if wrapped := unwrap([program, *arguments]):
        inner = _identify(wrapped.argv, depth - 1)
        if inner or not wrapped.may_be_task:
            return inner
    if (script := _interpreted(program, arguments)) is not None:
        return _identify(script, depth - 1)
    if program in ("mvn", "mvnw", "mvnd"):
        return _maven(arguments)
    if program in ("gradle", "gradlew"):
        return _gradle(arguments)
    if program in programs.ENVIRONMENT_RUNNERS:
        return _environments(programs.ENVIRONMENT_RUNNERS[program], arguments)
    if program in programs.TASK_RUNNERS:
        return _task(program, arguments, depth)
    if compiled(_TEST_SCRIPT).fullmatch(program):
        return replace(_direct(Runner("script"), arguments), direct=False)
    return None


def _program(word: str) -> str:
    *folders, name = word.replace("\\", "/").split("/")
    # `/usr/bin/test` is the shell's test.
    if folders[-1:] == ["bin"] and name in ("test", "doctest") and folders[-2:-1] not in ([""], ["usr"], ["build"]):
        return f"bin/{name}"
    stem, _, extension = name.rpartition(".")
    if extension.lower() in ("exe", "cmd", "phar") or (extension in ("bat", "js", "mjs") and stem != "test"):
        name = stem
    return name.partition("@")[0].removesuffix("-3")


def _as_runner(program: str, arguments: list[str]) -> Invocation | None:
    """The program is itself a test runner, or is with the subcommands that follow."""
    node = programs.RUNNERS["node --test"]
    if program in ("node", "tsx") and "--test" in _options(arguments, f"{node.valued} {node.filters}"):
        return _direct(node, arguments)
    if program == "ruby" and any(word.endswith("_test.rb") for word in arguments) and "-c" not in arguments:
        return _direct(programs.RUNNERS["rails test"], arguments)
    if program in programs.RUNNERS:
        return _direct(programs.RUNNERS[program], arguments)
    if program not in _PROGRAMS or (given := subcommand_of(program, arguments)).in_packages:
        return None
    key, rest = program, given.arguments
    for _ in range(2):
        rest = _after_options(rest, "")
        key, rest = " ".join([key, *rest[:1]]), rest[1:]
        if key in programs.RUNNERS:
            return _direct(programs.RUNNERS[key], rest)
    return None


def _options(words: list[str], valued: str) -> list[str]:
    """The options that come before the first operand."""
    return words[: len(words) - len(_after_options(words, valued))]


def _after_options(words: list[str], valued: str) -> list[str]:
    index = 0
    while index < len(words) and words[index].startswith("-"):
        index += 2 if words[index] in names(valued) else 1
    return words[index:]


def _interpreted(program: str, arguments: list[str]) -> list[str] | None:
    """The script or module that an interpreter runs, with its arguments. None if this is no interpreter."""
    if program == "php":
        return _after_options(arguments, "-d -c")
    is_shell = program in ("bash", "sh", "zsh")
    if not (is_shell or program == "node" or compiled(_PYTHON).fullmatch(program)):
        return None
    options = _options(arguments, "-W -X -r --require --import --loader -o")
    # To a shell, `-e` means to stop on errors, and not to evaluate a string.
    if names("-c -lc -ec -p -n --check --eval -").intersection(options) or ("-e" in options and not is_shell):
        return []
    for index, option in enumerate(options):
        if option.startswith("-m") and len(option) > 2:
            return [option[2:], *arguments[index + 1 :]]
    return arguments[len(options) :]


def _read_arguments(runner: Runner, words: list[str]) -> _Arguments:
    operands, filters, idle = [], [], False
    index = 0
    while index < len(words):
        word = words[index]
        option, has_value, _ = word.partition("=")
        following = words[index + 1 : index + 2]
        index += 1
        if option in names(runner.idle) or word in ("--help", "-h", "-help", "--version"):
            idle = True
        elif option in names(runner.filters):
            filters += [word] if has_value else [word, *following]
            index += not has_value
        elif option in names(runner.switches) or (word[:2] == "-k" and "-k" in names(runner.filters)):
            filters.append(word)
        elif word in names(runner.valued):
            index += bool(following) and not following[0].startswith("-")
        elif not word.startswith("-") and word not in names(runner.neutral) and word not in ("true", "false"):
            operands.append(word)
    return _Arguments(operands, filters, idle)


def _direct(runner: Runner, words: list[str]) -> Invocation:
    arguments = _read_arguments(runner, words)
    subsets = [word for word in arguments.operands if not compiled(_WHOLE_SUITE).fullmatch(word.replace("\\", "/"))]
    # Go's idiom for compiling the tests without running any.
    matches_none = runner.name == "go" and any(word.removeprefix("-run=") == "^$" for word in arguments.filters)
    return Invocation(runner.name, (*subsets, *arguments.filters), runs_tests=not (arguments.idle or matches_none))


def _maven(words: list[str]) -> Invocation | None:
    arguments = _read_arguments(programs.MAVEN, words)
    if names(programs.MAVEN_GOALS).isdisjoint(arguments.operands) and not arguments.idle:
        return None
    runs_tests = not arguments.idle and names(programs.MAVEN_SKIPS).isdisjoint(words)
    return Invocation(runner="maven", selection=tuple(arguments.filters), runs_tests=runs_tests)


def _gradle(words: list[str]) -> Invocation | None:
    arguments = _read_arguments(programs.GRADLE, words)
    tasks = [task for task in arguments.operands if compiled(programs.GRADLE_TASK).fullmatch(task.rpartition(":")[2])]
    if not tasks and not arguments.idle:
        return None
    excluded = {task.lstrip(":") for option, task in pairwise(words) if option in ("-x", "--exclude-task")}
    projects = [task for task in tasks if ":" in task.lstrip(":")]
    leaves_tests_out = bool(excluded & {"test", "check"}) and set(tasks) <= {"test", "check", "build"}
    selection = (*(projects if projects == tasks else ()), *arguments.filters)
    return Invocation(runner="gradle", selection=selection, runs_tests=not (arguments.idle or leaves_tests_out))


def _environments(runner: Runner, words: list[str]) -> Invocation | None:
    own = words[: words.index("--")] if "--" in words else words
    arguments = _read_arguments(runner, own)
    chosen = [name for word in arguments.filters for name in word.rpartition("=")[2].split(",") if name[:1] != "-"]
    if chosen and all("test" not in name and compiled(programs.NOT_TEST_ENVIRONMENT).search(name) for name in chosen):
        return None
    passed_on = _direct(programs.RUNNERS["pytest"], words[len(own) + 1 :])
    return replace(passed_on, runner=runner.name, direct=False, runs_tests=passed_on.runs_tests and not arguments.idle)


def _task(program: str, words: list[str], depth: int) -> Invocation | None:
    runner = programs.TASK_RUNNERS[program]
    dashes = words.index("--") if "--" in words else len(words)
    arguments = _read_arguments(runner, words[:dashes])
    targets = [word for word in arguments.operands if not compiled(_ASSIGNMENT).match(word)]
    if not targets:
        return _identify(words[dashes + 1 :], depth - 1) if "exec" in words else None
    position = words.index(targets[0])
    if program in names(programs.MANY_TARGETS):
        task = Invocation(runner.name, tuple(arguments.filters), runs_tests=not arguments.idle, direct=False)
        return task if any(_is_test_target(program, target) for target in targets) else None
    own = _read_arguments(runner, words[:position])
    if launched := _identify(words[position:], depth - 1):
        return replace(launched, selection=(*own.filters, *launched.selection))
    if not _is_test_target(program, targets[0]):
        return None
    passed_on = _direct(_passed_on(runner), words[position + 1 :])
    selection = (*own.filters, *passed_on.selection)
    return replace(passed_on, direct=False, selection=selection, runs_tests=passed_on.runs_tests and not own.idle)


@cache
def _passed_on(runner: Runner) -> Runner:
    """Words after a target reach a runner that we cannot see, so read them as the usual ones would."""
    usual = [programs.RUNNERS[name] for name in ("jest", "vitest", "mocha", "pytest", "playwright test")]
    return Runner(
        runner.name,
        filters=" ".join(each.filters for each in (runner, *usual)),
        valued=" ".join(each.valued for each in (runner, *usual)),
        idle="--listTests --collect-only --list --dry-run",
        neutral="run",
    )


def _is_test_target(program: str, target: str) -> bool:
    if (program, target) in (("npm", "t"), ("pnpm", "t"), ("make", "check"), ("gmake", "check")):
        return True
    if compiled(_NOT_A_TEST_TARGET).search(target) or compiled(_FILE_NAME).search(target):
        return False
    return compiled(_TEST_WORD).search(target) is not None
