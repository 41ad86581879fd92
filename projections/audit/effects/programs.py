"""Sends each command to the reader that knows its program."""

import re
from collections.abc import Container
from itertools import pairwise

from msgspec.structs import replace

from runcard.ledger.shell.options import Options, names
from runcard.ledger.shell.read_only import with_output_spelt_out
from runcard.ledger.shell.syntax import UNKNOWN
from runcard.ledger.shell.wrappers import Wrapped, find_commands, shell_text, subcommand_of, unwrap, xargs_command
from runcard.ledger.testoutput import Invocation, runner_of

from ..places import resolve
from . import tables
from .files import FILE_PROGRAMS, found_pattern
from .formatters import FORMATTERS, HOOK_RUNNERS, read_formatter, read_hooks
from .git import git, pull_request
from .interpreters import PYTHON, PYTHON_VALUED, is_interpreter, read_interpreter, read_script
from .patches import apply_patch, patch
from .printers import PRINTERS
from .scene import NOT_FOUND, MayTest, ReadCommand, Scene
from .tasks import is_task_name, read_install, read_task, sounds_like_a_rewrite

_READERS = {**FILE_PROGRAMS, "git": git, "patch": patch, "apply_patch": apply_patch, "applypatch": apply_patch}
# Common programs that are never test runners, listed to save the time of looking them up.
_NEVER_TESTS = names("ls gh wc sort mkdir test [ true : sleep jq cut tr diff which date")
_ASKS = names("--version --help -version -help")
_ASKS_ALONE = (["-h"], ["version"], ["help"])
_SETS_UP_SHELL = re.compile(r"(?:^|/)(?:activate(?:\.\w+)?|\.?env[\w.]*|\.\w+rc|\.?\w*profile|conda\.sh|nvm\.sh)$")
_SAVES_BY_NAME = re.compile(r"-[fsSLkJ#]*O[fsSLkJ#]*|--remote-name")
_GIVES_CODE = re.compile(r"\A(?:-e|--eval)\Z|\.(?:[cm]?[jt]sx?|py|sh|rb)$")
_UPDATES_SNAPSHOTS = names("--updateSnapshot --update-snapshots --snapshot-update -update --update --force-regen")
_UPDATE_WITH_U = names("jest vitest bun playwright npm pnpm yarn bun-run")


def read_command(command: ReadCommand, scene: Scene) -> str:
    """Note the command's effects, and return what it printed, as far as that is known."""
    scene.commands.append((len(scene.effects), command))
    if _is_declared(command, scene.settings.test_commands):
        scene.effects.append(MayTest(command, runner_of(command.argv), declared=True))
        return UNKNOWN
    if _is_declared(command, scene.settings.read_only_commands):
        return UNKNOWN
    program = command.program
    argv = command.argv
    if program in PRINTERS:
        return PRINTERS[program](command, scene)
    if argv == ["git", "rev-parse", "--show-toplevel"]:
        return scene.project.root
    if command.status == NOT_FOUND:
        if invocation := runner_of(argv):
            scene.effects.append(MayTest(command, invocation))
    elif program in _READERS:
        asks_for_help = len(argv) == 2 and argv[1] in _ASKS
        if not asks_for_help:
            _READERS[program](command, scene)
    elif given := shell_text(argv):
        text, arguments = given
        evaluates_output = program == "eval" and text == UNKNOWN  # As in `eval "$(pyenv init -)"`.
        if not evaluates_output:
            scene.run_text(text, command, arguments)
    elif wrapped := _wrapped_program(argv):
        return read_command(_inner(command, wrapped, scene), scene)
    elif program == "xargs":
        inner_argv = xargs_command(argv, command.stdin.split()[:64])
        read_command(replace(command, argv=inner_argv, stdin=UNKNOWN), scene)
    elif program in ("find", "fd"):
        return _find(command, scene)
    else:
        _run_tool(command, scene)
    return command.stdin if program == "tee" else UNKNOWN


def _is_declared(command: ReadCommand, prefixes: tuple[str, ...]) -> bool:
    """Whether the command starts with one of the commands that the project's settings list."""
    if not prefixes:
        return False
    words = [command.argv[0].removeprefix("./"), *command.argv[1:]]
    for prefix in prefixes:
        start = prefix.removeprefix("./").split()
        if start and words[: len(start)] == start:
            return True
    return False


def _wrapped_program(argv: list[str]) -> Wrapped | None:
    """What a wrapper such as `env` runs. None where that is the name of a project's task."""
    wrapped = unwrap(argv)
    if wrapped and wrapped.may_be_task and is_task_name(wrapped.argv[0]):
        return None
    return wrapped


def _inner(command: ReadCommand, wrapped: Wrapped, scene: Scene) -> ReadCommand:
    inner = replace(command, argv=wrapped.argv, contained=command.contained or wrapped.contained)
    if wrapped.chdir:
        inner.cwd = resolve(wrapped.chdir, command.cwd)
    if command.program.endswith("timeout") and any(word.endswith("INT") for word in command.argv[:4]):
        inner.interruptible = True
    if inner.argv[0] in scene.not_found:
        inner.status = NOT_FOUND
    return inner


def _find(command: ReadCommand, scene: Scene) -> str:
    argv = command.argv
    found = found_pattern(argv) if command.program == "find" else UNKNOWN
    inner_commands = list(find_commands(argv, found))
    if "-delete" in argv:
        inner_commands.append(["rm", found])
    for words in inner_commands:
        read_command(replace(command, argv=words, status=None), scene)
    for option, name in pairwise(argv):
        if option.startswith(("-fprint", "-fls")):
            scene.wrote(command, name, "put", captured=True)
    return found


def _longest(table: Container[str], words: list[str]) -> tuple[str, list[str]] | None:
    """The longest key that the words begin with, and the words after it."""
    for length in (3, 2, 1):
        if length > len(words):
            continue
        key = " ".join(words[:length])
        if key in table:
            return key, words[length:]
    return None


def _tool_words(command: ReadCommand) -> list[str]:
    """The command without `python -m`, or without the `python` before `manage.py` or `setup.py`."""
    words = [command.program, *command.argv[1:]]
    if not PYTHON.fullmatch(words[0]):
        return words
    if "-m" in words and Options(words[1:4], PYTHON_VALUED, stop=True).has("-m"):
        return words[words.index("-m") + 1 :] or words
    if words[1:2] in (["manage.py"], ["setup.py"]):
        return words[1:]
    return words


def _run_tool(command: ReadCommand, scene: Scene) -> None:
    words = _tool_words(command)
    name = command.argv[0]
    is_own_script = "/" in name and scene.text_of(command, name) != UNKNOWN  # The run wrote it.
    invocation = None
    if not is_own_script and name not in _NEVER_TESTS:
        invocation = runner_of(command.argv)
    if invocation and invocation.runs_tests:
        _test_runner(words, invocation, command, scene)
        return
    is_runner_without_tests = invocation is not None and invocation.direct  # As in `pytest --collect-only`.
    asks_for_help = not _ASKS.isdisjoint(words[1:]) or words[1:] in _ASKS_ALONE
    if is_runner_without_tests or asks_for_help:
        return
    if is_own_script:
        read_script(command, scene, name, command.argv[1:])
        return
    if words[0] != command.program and unwrap(words):  # As in `python -m coverage run`.
        read_command(replace(command, argv=words), scene)
        return
    subcommand = subcommand_of(words[0], words[1:])
    if subcommand.arguments != words[1:]:  # Options came before the subcommand, so read it again without them.
        cwd = resolve(subcommand.chdir, command.cwd) if subcommand.chdir else command.cwd
        sure = command.sure and not subcommand.in_packages  # The folders of a workspace's packages are not known.
        read_command(replace(command, argv=[words[0], *subcommand.arguments], cwd=cwd, sure=sure), scene)
    elif not _known_tool(words, command, scene):
        _unknown_tool(words, command, scene)


def _test_runner(words: list[str], invocation: Invocation, command: ReadCommand, scene: Scene) -> None:
    scene.effects.append(MayTest(command, invocation))
    updates_with_u = "-u" in words and invocation.runner in _UPDATE_WITH_U
    if updates_with_u or _UPDATES_SNAPSHOTS.intersection(words):
        scene.unseen(command, "may have rewritten the expected results")


def _known_tool(words: list[str], command: ReadCommand, scene: Scene) -> bool:
    """Notes the effects of a program that is in one of the tables. False if it is in none."""
    words = _without_package_manager(words)
    if _longest(tables.UNPREDICTABLE, words):
        scene.unseen(command)
    elif words[0] in FILE_PROGRAMS:
        FILE_PROGRAMS[words[0]](replace(command, argv=words), scene)
    elif words[:2] == ["gh", "pr"]:
        pull_request(command, scene)
    elif _longest(tables.HARMLESS, words):
        _harmless(words, command, scene)
    elif found := _longest(FORMATTERS, words):
        formatter, arguments = found
        read_formatter(FORMATTERS[formatter], command, scene, arguments)
    elif found := _installer_in(words):
        installer, arguments = found
        read_install(command, scene, arguments, tables.MANIFEST_WRITERS.get(installer, ()))
    elif words[0] in HOOK_RUNNERS:
        read_hooks(command, scene)
        if "Passed" not in scene.output and command.status != 0:
            scene.unseen(command, "runs hooks that may change files")
    elif found := _longest(tables.TASK_RUNNERS, words):
        runner, arguments = found
        if words[0] == "bun" and arguments and _GIVES_CODE.search(arguments[0]):
            return False
        doubt = read_task(runner, command, scene, arguments)
        scene.effects.append(MayTest(command, otherwise=doubt))
    else:
        return False
    return True


def _without_package_manager(words: list[str]) -> list[str]:
    """`yarn prettier` runs the program `prettier`."""
    if words[0] not in ("yarn", "pnpm") or len(words) == 1:
        return words
    if words[1] in FORMATTERS or words[1] in ("tsc", "vue-tsc"):
        return words[1:]
    return words


def _installer_in(words: list[str]) -> tuple[str, list[str]] | None:
    return _longest(tables.MANIFEST_WRITERS, words) or _longest(tables.INSTALLERS, words)


def _harmless(words: list[str], command: ReadCommand, scene: Scene) -> None:
    """For a program that changes nothing unless an option tells it to."""
    program = words[0]
    if program == "ssh":
        scene.effects.append(MayTest(replace(command, cwd="a remote checkout")))
    elif _longest(tables.MAY_RUN_TESTS, words):
        scene.effects.append(MayTest(command))
    if program == "cmake":
        targets = Options(words[1:], "-t --target").values("-t --target")
        if any(map(sounds_like_a_rewrite, targets)):
            scene.unseen(command, "runs a task that may change files")
    elif not tables.REWRITING_OPTIONS.isdisjoint(words):
        scene.unseen(command)
    elif valued := tables.OUTPUT_OPTIONS.get(program):
        for name in Options(with_output_spelt_out(words)[1:], valued).values(valued):
            if name != "-":
                scene.wrote(command, name, "put")
        if program == "curl" and any(map(_SAVES_BY_NAME.fullmatch, words)):
            scene.wrote(command, UNKNOWN)


def _unknown_tool(words: list[str], command: ReadCommand, scene: Scene) -> None:
    name = command.argv[0]
    if name in ("source", "."):
        if not _SETS_UP_SHELL.search("".join(words[1:2])):
            read_interpreter(command, scene)
    elif is_interpreter(words[0]) or words[0] in ("manage.py", "setup.py"):
        argv = list(command.argv)
        if argv[:2] == ["bun", "run"]:
            del argv[1]
        if is_interpreter(command.program):
            read_interpreter(replace(command, argv=argv), scene)
        else:
            read_script(command, scene, name, argv[1:])
    elif "/" in name and UNKNOWN not in name:
        read_script(command, scene, name, command.argv[1:])
    else:
        doubt = scene.doubt(command, "is a program that runcard does not know")
        scene.effects.append(MayTest(command, otherwise=doubt))
