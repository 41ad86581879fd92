"""Every command that shell text could run, for gates. Nothing is assumed about what succeeds."""

import re
import shlex

from .options import Options
from .parse import parse
from .syntax import LAST_STATUS, UNKNOWN, Choice, Loop, Script, Simple, Stage, Substitution, Variable, Word, expand
from .wrappers import SHELLS, find_commands, program_of, shell_text, unwrap, xargs_command

_MAX_NESTING = 16
_SSH_VALUED = "-p -i -o -l -F -J -L -R -D -b -c -E -S -W"
_COMPUTED = re.compile(f"[{UNKNOWN}{LAST_STATUS}*?]|\\[.")


class _Computed(Exception):
    pass


def simple_commands(text: str) -> list[str] | None:
    """Each command as shell-quoted words, with its program by base name.

    A wrapper is listed as well as what it runs. An argument that is computed reads `$NAME` or `$(...)`. The answer
    is None if the text cannot be parsed, or if a program's name or a shell's text is computed.
    """
    listing = _Listing()
    try:
        listing.text(text, 0)
    except (_Computed, RecursionError):
        return None
    return list(listing.found)


class _Listing:
    def __init__(self) -> None:
        self.found: dict[str, None] = {}

    def text(self, text: str, depth: int) -> None:
        if UNKNOWN in text or (script := parse(text)) is None:
            raise _Computed
        self._script(script, depth)

    def _script(self, script: Script, depth: int) -> None:
        for chain in script:
            for pipeline in chain.pipelines:
                for stage in pipeline.stages:
                    self._stage(stage, depth)

    def _stage(self, stage: Stage, depth: int) -> None:
        targets = [" ".join(self._fields(redirect.target, depth)) for redirect in stage.redirects]
        if isinstance(stage, Simple):
            for _, word in stage.assignments:
                self._fields(word, depth)
            argv = [field for word in stage.words for field in self._fields(word, depth)]
            fed = [text for text, redirect in zip(targets, stage.redirects, strict=True) if redirect.mode == "text"]
            if argv:
                self._command(argv, fed[-1] if fed else UNKNOWN, depth)
        elif isinstance(stage, Choice):
            for script in (stage.condition, *stage.branches):
                self._script(script, depth)
        else:
            for word in stage.values if isinstance(stage, Loop) else ():
                self._fields(word, depth)
            self._script([*stage.condition, *stage.body] if isinstance(stage, Loop) else stage.body, depth)

    def _fields(self, word: Word, depth: int) -> list[str]:
        parts = []
        for part in word:
            if isinstance(part, Substitution):
                self._script(part.script, depth)
                parts.append(f"{UNKNOWN}$(...)")
            elif isinstance(part, Variable):
                self._fields(part.default or (), depth)
                parts.append(f"{UNKNOWN}${part.name}")
            else:
                parts.append(part)
        return expand(tuple(parts), {}, lambda _: UNKNOWN)

    def _command(self, argv: list[str], stdin: str, depth: int) -> None:
        program = program_of(argv[0])
        if depth > _MAX_NESTING or _COMPUTED.search(program) or (argv[0][:1] == UNKNOWN and "$HOME/" not in argv[0]):
            raise _Computed
        shown = [word.replace(UNKNOWN + "$", "$").replace(UNKNOWN, "$(...)") for word in argv[1:]]
        self.found[shlex.join([program, *shown]).replace(LAST_STATUS, "$?")] = None
        if given := shell_text(argv):
            self.text(given[0], depth + 1)
        elif wrapped := unwrap(argv):
            self._command(wrapped.argv, stdin, depth + 1)
        elif program in SHELLS or program in ("source", "."):
            options = Options(argv[1:], "-o -O", stop=True)
            script = "-" if options.has("-s") or not options.operands else options.operands[0]
            if script in ("-", "/dev/stdin") and not options.has("--version --help"):
                self.text(stdin, depth + 1)
            elif script.startswith(UNKNOWN) and "$HOME/" not in script:
                raise _Computed
        elif program == "ssh":
            self.text(" ".join(Options(argv[1:], _SSH_VALUED, stop=True).operands[1:]), depth + 1)
        elif program in ("xargs", "parallel"):
            self._command(xargs_command(argv, [UNKNOWN]), UNKNOWN, depth + 1)
        elif program in ("find", "fd"):
            for inner in find_commands(argv, UNKNOWN):
                self._command(inner, UNKNOWN, depth + 1)
