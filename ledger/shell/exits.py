"""Which commands of shell text can fail without the text failing, and how to learn whether they did."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from enum import IntEnum

from msgspec import Struct

from .options import Options, names
from .parse import parse_with_spans
from .syntax import (
    LAST_STATUS,
    Chain,
    Choice,
    Function,
    Group,
    Loop,
    Pipeline,
    Script,
    Simple,
    Stage,
    Substitution,
    literal,
)
from .wrappers import program_of, shell_text, unwrap

# These fail as a way of answering.
PREDICATES = names("grep egrep fgrep rg test [ diff cmp which command type pgrep hash read")
FILTERS = names("tee cat less more sort uniq tr cut ts nl fold col tail head sed awk wc column grep egrep fgrep rg")
# Whether these succeed says nothing about the work.
_HOUSEKEEPING = names(
    ": true echo printf date sleep yes pwd ls rm rmdir mkdir kill pkill killall wait trap set unset export local shift "
    "exit return break continue exec popd deactivate"
)
_JUMPS = names("break continue exit return")
_SET_UP = names("cd pushd source .")
_MOST_NESTED = 8


class Failure(IntEnum):
    """What becomes of a command's failure. Of two that apply to one command, the later member wins."""

    SHOWN = 0  # The whole text fails with it.
    PRINTED_OVER = 1  # Only filters and prints come after it, as in `cmd | tail` or `cmd; echo done`.
    PASSED_OVER = 2  # Other work goes on as if it had not happened.
    HANDLED = 3  # The text asks about it, and acts on the answer.
    EXPECTED = 4  # `! cmd`


class ShellCommand(Struct, frozen=True):
    argv: list[str]
    failure: Failure
    span: tuple[int, int] | None = None  # In bytes of the text, if it can be watched there.
    piped_to: tuple[tuple[str, ...], ...] = ()
    writes: tuple[str, ...] = ()

    @property
    def program(self) -> str:
        return program_of(self.argv[0])

    @property
    def is_housekeeping(self) -> bool:
        return self.program in _HOUSEKEEPING


def commands_in(text: str, options: str = "") -> list[ShellCommand] | None:
    """None if the text cannot be parsed. `options` are the shell's own, such as `-e -o pipefail`."""
    return _Walk(text, options.split(), 0).commands(Failure.SHOWN)


def watched(text: str, commands: Sequence[ShellCommand], notes: str) -> str:
    """The same script, which also notes in a file when each command with a hidden failure begins, and its status."""
    source = text.encode("utf-8", "surrogateescape")
    additions = []
    for number, command in enumerate(commands):
        if command.span and command.failure != Failure.SHOWN and not command.is_housekeeping:
            # `_runcard` hands on the status that it found, and `&& :` keeps `set -e` from acting on an earlier one.
            additions += [
                (command.span[0], f"{{ _runcard +{number} && :; "),
                (command.span[1], f"; _runcard {number}; }}"),
            ]
    for at, addition in sorted(additions, reverse=True):
        source = source[:at] + addition.encode() + source[at:]
    note = f'_runcard() {{ set -- "$1" "$?"; echo "$1 $2" >> {shlex.quote(notes)}; return "$2"; }}; '
    return note + source.decode("utf-8", "surrogateescape") if additions else text


def statuses_in(notes: str) -> dict[int, int]:
    """For each command that began, its first failure or else 0. One that never ended was cut short by `set -e`."""
    statuses: dict[int, int] = {}
    running: dict[int, int] = {}
    for begins, number, status in re.findall(r"^(\+?)(\d{1,9}) (\d{1,3})$", notes, re.MULTILINE):
        running[int(number)] = running.get(int(number), 0) + (1 if begins else -1)
        statuses[int(number)] = statuses.get(int(number), 0) or (0 if begins else int(status))
    return {number: status or int(running[number] > 0) for number, status in statuses.items()}


class _Walk:
    def __init__(self, text: str, options: list[str], depth: int) -> None:
        self.text = text
        self.depth = depth
        self.errexit = self.pipefail = False
        self.on_exit = Failure.SHOWN  # What becomes of a failure at which `set -e` ends the shell.
        self._set(options)

    def commands(self, failure: Failure) -> list[ShellCommand] | None:
        self.on_exit = failure
        script = parse_with_spans(self.text)
        return None if script is None else list(self._script(script, failure))

    def _set(self, arguments: list[str]) -> None:
        for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
            if re.fullmatch(r"[-+][a-z]+", word):
                named = following if word.endswith("o") else ""
                self.errexit = word[0] == "-" if "e" in word or named == "errexit" else self.errexit
                self.pipefail = word[0] == "-" if named == "pipefail" else self.pipefail

    def _script(self, script: Script, failure: Failure) -> Iterator[ShellCommand]:
        last_work = max((at for at, chain in enumerate(script) if not _only_prints(chain.pipelines)), default=-1)
        first_work = next((at for at, chain in enumerate(script) if _does_work(chain)), len(script))
        for index, chain in enumerate(script):
            after = Failure.PASSED_OVER if index < last_work else Failure.PRINTED_OVER
            if (
                index > first_work
                and _words(chain.pipelines[-1].stages[0]) in (["true"], [":"])
                and chain.pipelines[1:]
            ):
                yield from self._chain(chain, Failure.HANDLED, Failure.HANDLED)  # Clearing up: `...; cmd || true`.
            elif chain.background:
                yield from self._background(chain, max(failure, after), script[index + 1 :])
            elif index == len(script) - 1:
                yield from self._chain(chain, failure, failure)
            else:
                after = max(failure, Failure.HANDLED if _takes_status(script[index + 1]) else after)
                yield from self._chain(
                    chain, after, self.on_exit if self.errexit and failure < Failure.HANDLED else after
                )

    def _background(self, chain: Chain, failure: Failure, rest: Script) -> Iterator[ShellCommand]:
        """A job that is waited for is work like any other. One that is left running, or is signalled, is a server."""
        is_awaited = any(_words(later.pipelines[0].stages[0]) == ["wait"] for later in rest)
        can_watch = is_awaited and not re.search(r"\$\{?!|%|\bp?kill|\bjobs\b", self.text)
        failure = (
            failure if can_watch or (failure == Failure.PRINTED_OVER and "$!" not in self.text) else Failure.HANDLED
        )
        for command in self._chain(chain, failure, failure):
            yield command if can_watch else ShellCommand(command.argv, command.failure)

    def _chain(self, chain: Chain, failure: Failure, of_last: Failure) -> Iterator[ShellCommand]:
        pipelines = chain.pipelines
        for index, pipeline in enumerate(pipelines):
            rest = pipelines[index + 1 :]
            fallback = next((rest[at:] for at, later in enumerate(rest) if later.joined_by == "||"), None)
            own = failure if rest else of_last
            if pipeline.negated:
                own = Failure.EXPECTED
            elif fallback and _fails(fallback[0]):
                own = of_last
            elif fallback:
                is_last_work = _only_prints(fallback) and failure <= Failure.PRINTED_OVER
                own = Failure.PRINTED_OVER if is_last_work else max(failure, Failure.HANDLED)
            elif (
                rest
                and own > Failure.SHOWN
                and _program(pipeline.stages[-1]) in PREDICATES
                and (not _only_prints(rest) or _program(rest[0].stages[0]) in _JUMPS)
            ):
                own = max(own, Failure.HANDLED)  # As in `[ -d build ] && make`.
            yield from self._pipeline(pipeline.stages, own)

    def _pipeline(self, stages: list[Stage], failure: Failure) -> Iterator[ShellCommand]:
        for index, stage in enumerate(stages):
            readers, own = stages[index + 1 :], failure
            if index and _is_filter(stage) and (readers or failure > Failure.SHOWN):
                own = max(own, Failure.HANDLED)
            elif readers and not self.pipefail:
                is_asked = _program(stage) in PREDICATES or any(map(_judges_text, readers))
                hidden = Failure.PRINTED_OVER if all(map(_is_filter, readers)) else Failure.PASSED_OVER
                own = max(own, Failure.HANDLED if is_asked else hidden)
            yield from self._stage(stage, own, tuple(tuple(_words(reader)) for reader in readers))

    def _stage(self, stage: Stage, failure: Failure, readers: tuple[tuple[str, ...], ...]) -> Iterator[ShellCommand]:
        outer = self.on_exit, self.errexit
        if readers or (isinstance(stage, Group) and stage.subshell):
            self.on_exit = failure
        match stage:
            case Simple():
                yield from self._simple(stage, failure, readers)
            case Group():
                yield from self._script(stage.body, failure)
            case Choice():
                is_idle = all(_only_prints(chain.pipelines) for branch in stage.branches for chain in branch)
                is_last_work = is_idle and failure <= Failure.PRINTED_OVER
                yield from self._script(stage.condition, Failure.PRINTED_OVER if is_last_work else Failure.HANDLED)
                for branch in stage.branches:
                    yield from self._script(branch, failure)
            case Loop():  # Only its last turn gives it a status.
                yield from self._script(stage.condition, Failure.HANDLED)
                yield from self._script(stage.body, max(failure, Failure.PASSED_OVER))
            case Function():
                yield from self._script(stage.body, Failure.HANDLED)
        self.on_exit = outer[0]
        self.errexit = outer[1] if readers or (isinstance(stage, Group) and stage.subshell) else self.errexit

    def _simple(self, stage: Simple, failure: Failure, readers: tuple[tuple[str, ...], ...]) -> Iterator[ShellCommand]:
        argv = _words(stage)
        for word in (*stage.words, *(value for _, value in stage.assignments)):
            for part in word:
                if isinstance(part, Substitution):
                    yield from self._substituted(part, argv, failure)
        if not argv:
            return
        if argv[0] == "set":
            self._set(argv[1:])
        writes = tuple(literal(each.target) for each in stage.redirects if each.mode in ("write", "append"))
        reads_status = any(LAST_STATUS * 2 in word for word in argv)  # Watching it would reset PIPESTATUS.
        yield ShellCommand(argv, failure, None if reads_status else stage.span, readers, writes)
        if self.depth < _MOST_NESTED and (given := text_given_to(argv)):
            inner = _Walk(argv[given], argv[1:given], self.depth + 1).commands(failure)
            yield from (ShellCommand(each.argv, each.failure, None, each.piped_to, each.writes) for each in inner or ())

    def _substituted(self, part: Substitution, argv: list[str], failure: Failure) -> Iterator[ShellCommand]:
        """Only a bare assignment takes on the status of `$(...)`."""
        hidden = (
            Failure.SHOWN
            if not argv
            else Failure.PRINTED_OVER
            if argv[0] in ("echo", "printf")
            else Failure.PASSED_OVER
        )
        for command in self._script(part.script, max(failure, hidden)):
            is_asked = command.program in PREDICATES and command.failure > Failure.SHOWN
            yield ShellCommand(command.argv, Failure.HANDLED) if is_asked else command


def text_given_to(argv: Sequence[str]) -> int | None:
    """Which argument is shell text, in a command such as `uv run sh -c TEXT`."""
    words = list(argv)
    while not (given := shell_text(words)) and (wrapped := unwrap(words)):
        words = wrapped.argv
    return argv.index(given[0]) if given and given[0] in argv[1:] and words[0] != "trap" else None


def can_be_watched(argv: Sequence[str]) -> bool:
    """The text goes to a POSIX shell on this machine."""
    words = list(argv)
    while (wrapped := unwrap(words)) and not wrapped.contained:
        words = wrapped.argv
    return program_of(words[0]) in names("sh bash dash ash zsh ksh")


def _words(stage: Stage) -> list[str]:
    return [literal(word) for word in stage.words] if isinstance(stage, Simple) else []


def _program(stage: Stage) -> str:
    return program_of(next(iter(_words(stage)), ""))


def _judges_text(stage: Stage) -> bool:
    """`cmd | grep -q usage` is about what `cmd` prints, whatever it exits with."""
    if _program(stage) in ("grep", "egrep", "fgrep", "rg"):
        return Options(_words(stage)[1:], "-e -f").has("-q --quiet --silent")
    return _program(stage) in ("diff", "cmp")


def _is_filter(stage: Stage) -> bool:
    return _program(stage) in FILTERS and not _judges_text(stage)


def _fails(pipeline: Pipeline) -> bool:
    stage = pipeline.stages[-1]
    if isinstance(stage, Group):
        return bool(stage.body) and _fails(stage.body[-1].pipelines[0])
    words = _words(stage)
    return words == ["false"] or (words[:1] in (["exit"], ["return"]) and words[1:] != ["0"])


def _only_prints(pipelines: list[Pipeline]) -> bool:
    def is_idle(stage: Stage) -> bool:
        if isinstance(stage, Group):
            return all(_only_prints(chain.pipelines) for chain in stage.body)
        return _program(stage) in _HOUSEKEEPING or _is_filter(stage)

    return not any(map(_fails, pipelines)) and all(is_idle(each) for pipeline in pipelines for each in pipeline.stages)


def _does_work(chain: Chain) -> bool:
    is_set_up = all(_program(each.stages[0]) in _SET_UP or not _words(each.stages[0]) for each in chain.pipelines)
    return not (is_set_up or _only_prints(chain.pipelines) or any(each.joined_by == "||" for each in chain.pipelines))


def _takes_status(chain: Chain) -> bool:
    """It keeps or tests `$?`, and does not just print it."""
    stage = chain.pipelines[0].stages[0]
    if isinstance(stage, Choice):
        return bool(stage.condition) and _takes_status(stage.condition[0])
    if not isinstance(stage, Simple) or _program(stage) in ("echo", "printf"):
        return False
    return any(LAST_STATUS in literal(word) for word in (*stage.words, *(value for _, value in stage.assignments)))
