"""Sends each command to the reader that knows its program."""

import re
from collections.abc import Container
from itertools import pairwise

from msgspec.structs import replace

from runcard.ledger.shell.options import Options, names
from runcard.ledger.shell.syntax import UNKNOWN
from runcard.ledger.shell.wrappers import Wrapped, find_commands, shell_text, subcommand_of, unwrap, xargs_command
from runcard.ledger.testoutput import runner_of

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
_NEVER_TESTS = names("ls gh wc sort mkdir test [ true : sleep jq cut tr diff which date")  # Too common to ask about.
_ASKS = names("--version --help -version -help")
_ASKS_ALONE = (["-h"], ["version"], ["help"])
_SETS_UP_SHELL = re.compile(r"(?:^|/)(?:activate(?:\.\w+)?|\.?env[\w.]*|\.\w+rc|\.?\w*profile|conda\.sh|nvm\.sh)$")
_SAVES_BY_NAME = re.compile(r"-[fsSLkJ#]*O[fsSLkJ#]*|--remote-name")
_GIVES_CODE = re.compile(r"\A(?:-e|--eval)\Z|\.(?:[cm]?[jt]sx?|py|sh|rb)$")
_UPDATES_SNAPSHOTS = names("--updateSnapshot --update-snapshots --snapshot-update -update --update --force-regen")
_UPDATE_WITH_U = names("jest vitest bun playwright npm pnpm yarn bun-run")


def read_command(command: ReadCommand, scene: Scene) -> str:
    """Note the command's effects, and return what it printed, as far as that is known."""
    settings = scene.settings
    scene.commands.append((len(scene.effects), command))
    if settings.test_commands and _is_declared(command, settings.test_commands):
        scene.effects.append(MayTest(command, runner_of(command.argv), declared=True))
        return UNKNOWN
    if settings.read_only_commands and _is_declared(command, settings.read_only_commands):
        return UNKNOWN
    program, argv = command.program, command.argv
    if program in PRINTERS:
        return PRINTERS[program](command, scene)
    if argv == ["git", "rev-parse", "--show-toplevel"]:
        return scene.project.root
    if command.status == NOT_FOUND:
        if invocation := runner_of(argv):
            scene.effects.append(MayTest(command, invocation))
    elif program in _READERS:
        if len(argv) != 2 or argv[1] not in _ASKS:
            _READERS[program](command, scene)
    elif given := shell_text(argv):
        if not (program == "eval" and given[0] == UNKNOWN):  # As in `eval "$(pyenv init -)"`, read already.
            scene.run_text(given[0], command, given[1])
    elif (wrapped := unwrap(argv)) and not (wrapped.may_be_task and is_task_name(wrapped.argv[0])):
        return read_command(_inner(command, wrapped, scene), scene)
    elif program == "xargs":
        read_command(replace(command, argv=xargs_command(argv, command.stdin.split()[:64]), stdin=UNKNOWN), scene)
    elif program in ("find", "fd"):
        return _find(command, scene)
    else:
        _run_tool(command, scene)
    return command.stdin if program == "tee" else UNKNOWN


def _is_declared(command: ReadCommand, prefixes: tuple[str, ...]) -> bool:
    words = [command.argv[0].removeprefix("./"), *command.argv[1:]]
    return any(start and words[: len(start)] == start for start in (p.removeprefix("./").split() for p in prefixes))


def _inner(command: ReadCommand, wrapped: Wrapped, scene: Scene) -> ReadCommand:
    inner = replace(command, argv=wrapped.argv, contained=command.contained or wrapped.contained)
    inner.cwd = resolve(wrapped.chdir, command.cwd) if wrapped.chdir else command.cwd
    inner.interruptible |= command.program.endswith("timeout") and any(w.endswith("INT") for w in command.argv[:4])
    inner.status = NOT_FOUND if inner.argv[0] in scene.not_found else inner.status
    return inner


def _find(command: ReadCommand, scene: Scene) -> str:
    argv = command.argv
    found = found_pattern(argv) if command.program == "find" else UNKNOWN
    for words in find_commands(argv, found) + ([["rm", found]] if "-delete" in argv else []):
        read_command(replace(command, argv=words, status=None), scene)
    for option, name in pairwise(argv):
        if option.startswith(("-fprint", "-fls")):
            scene.wrote(command, name, "put", captured=True)
    return found


def _longest(table: Container[str], words: list[str]) -> tuple[str, list[str]] | None:
    """The longest key that the words begin with, and the words after it."""
    for length in (3, 2, 1):
        if length <= len(words) and (key := " ".join(words[:length])) in table:
            return key, words[length:]
    return None


def _tool_words(command: ReadCommand) -> list[str]:
    """A Python module, or a script that is known by name, is a program like any other."""
    words = [command.program, *command.argv[1:]]
    if not PYTHON.fullmatch(words[0]):
        return words
    if "-m" in words and Options(words[1:4], PYTHON_VALUED, stop=True).has("-m"):
        return words[words.index("-m") + 1 :] or words
    return words[1:] if words[1:2] in (["manage.py"], ["setup.py"]) else words


def _run_tool(command: ReadCommand, scene: Scene) -> None:
    words = _tool_words(command)
    own_script = "/" in command.argv[0] and scene.text_of(command, command.argv[0]) != UNKNOWN
    invocation = None if own_script or command.argv[0] in _NEVER_TESTS else runner_of(command.argv)
    if invocation and invocation.runs_tests:
        scene.effects.append(MayTest(command, invocation))
        if _UPDATES_SNAPSHOTS.intersection(words) or ("-u" in words and invocation.runner in _UPDATE_WITH_U):
            scene.unseen(command, "may have rewritten the expected results")
    elif (invocation and invocation.direct) or _ASKS.intersection(words[1:]) or words[1:] in _ASKS_ALONE:
        return
    elif own_script:
        read_script(command, scene, command.argv[0], command.argv[1:])
    elif words[0] != command.program and unwrap(words):  # As in `python -m coverage run`.
        read_command(replace(command, argv=words), scene)
    elif (given := subcommand_of(words[0], words[1:])).arguments != words[1:]:
        cwd = resolve(given.chdir, command.cwd) if given.chdir else command.cwd
        sure = command.sure and not given.in_packages  # Its paths are then those of a folder that we do not know.
        read_command(replace(command, argv=[words[0], *given.arguments], cwd=cwd, sure=sure), scene)
    elif not _known_tool(words, command, scene):
        _unknown_tool(words, command, scene)


def _known_tool(words: list[str], command: ReadCommand, scene: Scene) -> bool:
    if words[0] in ("yarn", "pnpm") and len(words) > 1 and (words[1] in FORMATTERS or words[1] in ("tsc", "vue-tsc")):
        words = words[1:]
    if _longest(tables.UNPREDICTABLE, words):
        scene.unseen(command)
    elif words[0] in FILE_PROGRAMS:
        FILE_PROGRAMS[words[0]](replace(command, argv=words), scene)
    elif words[:2] == ["gh", "pr"]:
        pull_request(command, scene)
    elif _longest(tables.HARMLESS, words):
        _harmless(words, command, scene)
    elif found := _longest(FORMATTERS, words):
        read_formatter(FORMATTERS[found[0]], command, scene, found[1])
    elif found := _longest(tables.MANIFEST_WRITERS, words) or _longest(tables.INSTALLERS, words):
        read_install(command, scene, found[1], tables.MANIFEST_WRITERS.get(found[0], ()))
    elif words[0] in HOOK_RUNNERS:
        read_hooks(command, scene)
        if "Passed" not in scene.output and command.status != 0:
            scene.unseen(command, "runs hooks that may change files")
    elif found := _longest(tables.TASK_RUNNERS, words):
        if words[0] == "bun" and found[1] and _GIVES_CODE.search(found[1][0]):
            return False
        scene.effects.append(MayTest(command, otherwise=read_task(found[0], command, scene, found[1])))
    else:
        return False
    return True


def _harmless(words: list[str], command: ReadCommand, scene: Scene) -> None:
    """It changes nothing unless an option tells it to."""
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
        for name in Options(words[1:], valued).values(valued):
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
        argv = [word for index, word in enumerate(command.argv) if (index, word) != (1, "run") or name != "bun"]
        if is_interpreter(command.program):
            read_interpreter(replace(command, argv=argv), scene)
        else:
            read_script(command, scene, name, argv[1:])
    elif "/" in name and UNKNOWN not in name:
        read_script(command, scene, name, command.argv[1:])
    else:
        doubt = scene.doubt(command, "is a program that runcard does not know")
        scene.effects.append(MayTest(command, otherwise=doubt))
