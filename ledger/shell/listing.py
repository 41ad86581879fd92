"""Every command that shell text could run, for gates. Nothing is assumed about what succeeds."""

import re
import shlex

from .options import Options
from .parse import parse
from .syntax import LAST_STATUS, UNKNOWN, Choice, Loop, Script, Simple, Stage, Substitution, Variable, Word, expand
from .wrappers import SHELLS, find_commands, program_of, shell_text, unwrap, xargs_command

_MAX_NESTING = 16
_SSH_VALUED = "-p -i -o -l -F -J -L -R -D -b -c -E -S -W"
# A program's name that an expansion or a glob decides. A lone `[` is the test command.
_COMPUTED_NAME = re.compile(f"[{UNKNOWN}{LAST_STATUS}*?]|\\[.")


class _Computed(Exception):
    """The text alone does not say what runs."""


def simple_commands(text: str) -> list[str] | None:
    """Each command as shell-quoted words, with its program by base name.

    A wrapper is listed as well as what it runs. An argument that is computed reads `$NAME` or `$(...)`. The answer
    is None if the text cannot be parsed, or if a program's name or a shell's text is computed.
    """
    listing = _Listing()
    try:
        listing.add_text(text, depth=0)
    except (_Computed, RecursionError):
        return None
    return list(listing.found)


class _Listing:
    """`depth` counts the wrappers and shells around a command."""

    def __init__(self) -> None:
        self.found: dict[str, None] = {}  # A set that keeps its order.

    def add_text(self, text: str, depth: int) -> None:
        if UNKNOWN in text:
            raise _Computed
        script = parse(text)
        if script is None:
            raise _Computed
        self._add_script(script, depth)

    def _add_script(self, script: Script, depth: int) -> None:
        for chain in script:
            for pipeline in chain.pipelines:
                for stage in pipeline.stages:
                    self._add_stage(stage, depth)

    def _add_stage(self, stage: Stage, depth: int) -> None:
        stdin = UNKNOWN
        for redirect in stage.redirects:
            fields = self._expand(redirect.target, depth)
            if redirect.mode == "text":
                stdin = " ".join(fields)

        if isinstance(stage, Simple):
            for _, value in stage.assignments:
                self._expand(value, depth)
            argv = []
            for word in stage.words:
                argv += self._expand(word, depth)
            if argv:
                self._add_command(argv, stdin, depth)
        elif isinstance(stage, Choice):
            self._add_script(stage.condition, depth)
            for branch in stage.branches:
                self._add_script(branch, depth)
        elif isinstance(stage, Loop):
            for value in stage.values:
                self._expand(value, depth)
            self._add_script(stage.condition, depth)
            self._add_script(stage.body, depth)
        else:
            self._add_script(stage.body, depth)

    def _expand(self, word: Word, depth: int) -> list[str]:
        """The arguments that the word becomes. The commands of its substitutions are listed on the way."""
        parts = []
        for part in word:
            if isinstance(part, Substitution):
                self._add_script(part.script, depth)
                parts.append(f"{UNKNOWN}$(...)")
            elif isinstance(part, Variable):
                if part.default:
                    self._expand(part.default, depth)
                parts.append(f"{UNKNOWN}${part.name}")
            else:
                parts.append(part)
        return expand(tuple(parts), {}, lambda _: UNKNOWN)

    def _add_command(self, argv: list[str], stdin: str, depth: int) -> None:
        """Lists the command, and then whatever it runs."""
        program = program_of(argv[0])
        if depth > _MAX_NESTING or _COMPUTED_NAME.search(program) or _is_computed_path(argv[0]):
            raise _Computed
        self.found[_shown(program, argv[1:])] = None

        if given := shell_text(argv):
            text, _arguments = given
            self.add_text(text, depth + 1)
        elif wrapped := unwrap(argv):
            self._add_command(wrapped.argv, stdin, depth + 1)
        elif program in SHELLS or program in ("source", "."):
            self._add_script_input(argv, stdin, depth + 1)
        elif program == "ssh":
            host_and_command = Options(argv[1:], _SSH_VALUED, stop=True).operands
            self.add_text(" ".join(host_and_command[1:]), depth + 1)
        elif program in ("xargs", "parallel"):
            self._add_command(xargs_command(argv, [UNKNOWN]), UNKNOWN, depth + 1)
        elif program in ("find", "fd"):
            for inner in find_commands(argv, UNKNOWN):
                self._add_command(inner, UNKNOWN, depth + 1)

    def _add_script_input(self, argv: list[str], stdin: str, depth: int) -> None:
        """For a shell without `-c`, which runs its standard input or a file. A file is not looked into."""
        options = Options(argv[1:], "-o -O", stop=True)
        script = "-"
        if options.operands and not options.has("-s"):
            script = options.operands[0]
        if script in ("-", "/dev/stdin") and not options.has("--version --help"):
            self.add_text(stdin, depth)
        elif _is_computed_path(script):
            raise _Computed


def _is_computed_path(path: str) -> bool:
    """`$DIR/run` could be anything, but `~/bin/run` is known well enough."""
    return path.startswith(UNKNOWN) and "$HOME/" not in path


def _shown(program: str, arguments: list[str]) -> str:
    words = [program]
    for argument in arguments:
        words.append(argument.replace(UNKNOWN + "$", "$").replace(UNKNOWN, "$(...)"))
    return shlex.join(words).replace(LAST_STATUS, "$?")
