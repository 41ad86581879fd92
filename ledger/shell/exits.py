"""Which commands of shell text can fail without the text failing."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from . import syntax as sh
from .options import Options, is_mode_on, names
from .parse import parse_with_spans
from .syntax import LAST_STATUS, UNKNOWN, Chain, Pipeline, Script, Stage, literal
from .wrappers import SHELLS, program_of, shell_text, unwrap

# These fail as a way of answering.
PREDICATES = names("grep egrep fgrep rg test [ diff cmp which command type pgrep hash read")
FILTERS = names("tee cat less more sort uniq tr cut ts nl fold col tail head sed awk wc column grep egrep fgrep rg")
# Whether these succeed says nothing about the work.
_HOUSEKEEPING = names(
    ": true echo printf date sleep yes pwd ls rm rmdir mkdir kill pkill killall wait trap set unset export local shift "
    "exit return break continue exec popd deactivate"
)
_JUMPS = names("break continue exit return")
_LEAVES_LOOP = (["break"], ["exit", "0"], ["return", "0"])
_SET_UP = names("cd pushd source .")
_SIGNALS = re.compile(r"%|\bp?kill|\bjobs\b")
_MOST_NESTED = 8

Filters = tuple[tuple[str, ...], ...]  # The commands that some output is piped through.


class Failure(IntEnum):
    """What becomes of a command's failure. Of two that apply to one command, the later member wins."""

    SHOWN = 0  # The whole text fails with it.
    PRINTED_OVER = 1  # Only filters and prints come after it, as in `cmd | tail` or `cmd; echo done`.
    PASSED_OVER = 2  # Other work goes on as if it had not happened.
    HANDLED = 3  # The text asks about it, and acts on the answer.
    EXPECTED = 4  # It is meant to fail: `! cmd`, or `if cmd; then exit 1; fi`.


class ShellCommand(Struct, frozen=True):
    argv: list[str]
    failure: Failure
    span: tuple[int, int] | None = None  # Its place in the text, if it can be watched there.
    piped_to: Filters = ()
    writes: tuple[str, ...] = ()
    is_retried: bool = False  # As in `cmd && break`, so only its last status counts.
    ends_no_script: bool = False  # Even under `set -e`.
    must_fail: bool = False  # It stands after a `!`, and the shell would hide its success.

    @property
    def program(self) -> str:
        return program_of(self.argv[0])

    @property
    def is_housekeeping(self) -> bool:
        return self.program in _HOUSEKEEPING and not (self.program in ("wait", "exec") and self.argv[1:])

    @property
    def is_predicate(self) -> bool:
        return _is_predicate(self.argv)


def commands_in(text: str, given_to: Sequence[str] = ()) -> list[ShellCommand] | None:
    """None if the text cannot be parsed. `given_to` are the words before it, such as `uv run sh -ec`."""
    commands = _Walk(text, given_to, 0).commands(Failure.SHOWN)
    if not commands or all(c.is_housekeeping or c.is_predicate or c.program in FILTERS | _SET_UP for c in commands):
        return commands
    # Beside real work, a question whose answer is only printed may be the check itself, or just for show.
    for at, each in enumerate(commands):
        if each.is_predicate and each.failure == Failure.PRINTED_OVER:
            commands[at] = replace(each, failure=Failure.PASSED_OVER)
    return commands


class _Walk:
    def __init__(self, text: str, given_to: Sequence[str], depth: int) -> None:
        self.text = text
        self.depth = depth
        self.errexit = self.pipefail = False
        self.on_exit = Failure.SHOWN  # What becomes of a failure at which `set -e` ends the shell.
        self.at_least = Failure.SHOWN  # A trap can turn every later failure into exit 0.
        self.work_follows = self.work_precedes = False  # In this script, or in one around it.
        self.uncalled: dict[str, Script] = {}
        self.functions: set[str] = set()
        shells = [at for at, word in enumerate(given_to) if program_of(word) in SHELLS]
        self._set(given_to[shells[-1] :] if shells else ())  # A wrapper's `-e` is not the shell's.

    def commands(self, failure: Failure) -> list[ShellCommand] | None:
        self.on_exit = failure
        if (script := parse_with_spans(self.text)) is None:
            return None
        commands = list(self._script(script, failure))
        while self.uncalled:
            commands += self._script(self.uncalled.popitem()[1], Failure.HANDLED)
        return commands

    def _set(self, arguments: Sequence[str]) -> None:
        self.errexit = is_mode_on("errexit", arguments, self.errexit)
        self.pipefail = is_mode_on("pipefail", arguments, self.pipefail)

    def _script(self, script: Script, failure: Failure) -> Iterator[ShellCommand]:
        last_work = max((at for at, chain in enumerate(script) if not _only_prints(chain.pipelines)), default=-1)
        first_work = next((at for at, chain in enumerate(script) if _does_work(chain)), len(script))
        outer = self.work_follows, self.work_precedes
        for index, chain in enumerate(script):
            self.work_follows, self.work_precedes = outer[0] or index < last_work, outer[1] or index > first_work
            after = Failure.PASSED_OVER if index < last_work else Failure.PRINTED_OVER
            is_forgiven = chain.pipelines[1:] and _words(chain.pipelines[-1].stages[0]) in (["true"], [":"])
            if self.work_precedes and is_forgiven:
                yield from self._chain(chain, Failure.HANDLED, Failure.HANDLED)  # Clearing up: `...; cmd || true`.
            elif chain.background:
                yield from self._background(chain, max(failure, after), script[index + 1 :])
            elif index == len(script) - 1:
                yield from self._chain(chain, failure, failure)
            else:
                is_handled = self.work_follows and _takes_status(script[index + 1])
                after = max(failure, Failure.HANDLED if is_handled else after)
                ends_shell = self.errexit and failure < Failure.HANDLED
                yield from self._chain(chain, after, self.on_exit if ends_shell else after)
        self.work_follows, self.work_precedes = outer

    def _background(self, chain: Chain, failure: Failure, rest: Script) -> Iterator[ShellCommand]:
        """A job that is waited for is work like any other. One that is left running, or is signalled, is a server."""
        is_awaited = any(_words(later.pipelines[0].stages[0]) == ["wait"] for later in rest)
        can_watch = is_awaited and not _SIGNALS.search(self.text)
        if not (can_watch or (failure == Failure.PRINTED_OVER and "$!" not in self.text)):
            failure = Failure.HANDLED
        for command in self._chain(chain, failure, failure):
            yield command if can_watch else ShellCommand(command.argv, command.failure)

    def _chain(self, chain: Chain, failure: Failure, of_last: Failure) -> Iterator[ShellCommand]:
        pipelines = chain.pipelines
        for index, pipeline in enumerate(pipelines):
            rest = pipelines[index + 1 :]
            fallback = next((rest[at:] for at, later in enumerate(rest) if later.joined_by == "||"), None)
            own = failure if rest else of_last
            is_retried = bool(rest) and rest[0].joined_by == "&&" and _words(rest[0].stages[0]) in _LEAVES_LOOP
            if pipeline.negated or (rest and rest[0].joined_by == "&&" and _fails(rest[0])):
                own = Failure.EXPECTED
            elif fallback and _fails(fallback[0]):
                own = of_last
            elif fallback:
                is_last_work = _only_prints(fallback) and failure <= Failure.PRINTED_OVER and not self.work_follows
                own = Failure.PRINTED_OVER if is_last_work else max(failure, Failure.HANDLED)
            elif rest and own > Failure.SHOWN and _is_predicate(_words(pipeline.stages[-1])):
                acts_on_answer = not _only_prints(rest) or _program(rest[0].stages[0]) in _JUMPS
                own = max(own, Failure.HANDLED) if acts_on_answer else own  # As in `[ -d build ] && make`.
            for command in self._pipeline(pipeline.stages, max(own, self.at_least)):
                is_denied = pipeline.negated and not rest and command.argv == _words(pipeline.stages[-1])
                must_fail = command.must_fail or (is_denied and Failure.SHOWN < failure < Failure.HANDLED)
                yield replace(command, is_retried=is_retried or command.is_retried, must_fail=must_fail)

    def _pipeline(self, stages: list[Stage], failure: Failure) -> Iterator[ShellCommand]:
        for index, stage in enumerate(stages):
            readers, own = stages[index + 1 :], failure
            if index and _is_filter(stage) and (readers or failure > Failure.SHOWN):
                own = max(own, Failure.HANDLED)
            elif readers and not self.pipefail:
                is_asked = _is_predicate(_words(stage)) or any(map(_judges_text, readers))
                hidden = Failure.PRINTED_OVER if all(map(_is_filter, readers)) else Failure.PASSED_OVER
                own = max(own, Failure.HANDLED if is_asked else hidden)
            yield from self._stage(stage, own, tuple(tuple(_words(reader)) for reader in readers))

    def _stage(self, stage: Stage, failure: Failure, readers: Filters) -> Iterator[ShellCommand]:
        outer = self.on_exit, self.errexit
        if is_subshell := bool(readers) or (isinstance(stage, sh.Group) and stage.subshell):
            self.on_exit = failure
        match stage:
            case sh.Simple():
                yield from self._simple(stage, failure, readers)
            case sh.Group():
                yield from self._script(stage.body, failure)
                if Failure.SHOWN < failure < Failure.HANDLED and stage.span and _can_fail_itself(stage):
                    yield ShellCommand(["{", UNKNOWN, "}"], failure, stage.span)
            case sh.Choice():
                yield from self._condition(stage, failure)
                for branch in stage.branches:
                    yield from self._script(branch, failure)
            case sh.Loop():  # Only its last turn gives it a status.
                if any(_words(chain.pipelines[0].stages[0]) == ["break"] for chain in stage.body):  # It is an `if`.
                    yield from self._condition(sh.Choice(stage.condition, [stage.body]), failure)
                else:
                    yield from self._script(_without_negation(stage.condition), Failure.HANDLED)
                yield from self._script(stage.body, max(failure, Failure.PASSED_OVER))
            case sh.Function():
                self.uncalled[stage.name] = stage.body
                self.functions.add(stage.name)
        self.on_exit = outer[0]
        self.errexit = outer[1] if is_subshell else self.errexit

    def _condition(self, stage: sh.Choice, failure: Failure) -> Iterator[ShellCommand]:
        """Where the branches only print, or succeeding makes the text fail, the condition is itself the check."""
        condition, then = stage.condition, stage.branches[0]
        tests = [pipeline for chain in condition for pipeline in chain.pipelines]
        is_negated = any(each.negated for each in tests)
        is_idle = all(_only_prints(chain.pipelines) for branch in stage.branches for chain in branch)
        only_asks = all(_is_predicate(_words(each.stages[-1])) for each in tests)
        is_aside = only_asks and (is_negated or (self.work_precedes and not stage.branches[1:]))
        if then and _fails(then[-1].pipelines[0]) and not is_negated:
            own = Failure.EXPECTED
        elif is_idle and failure <= Failure.PRINTED_OVER and not (self.work_follows or is_aside):
            own = Failure.PRINTED_OVER
        else:
            own = Failure.HANDLED
        return self._script(_without_negation(condition), own)

    def _simple(self, stage: sh.Simple, failure: Failure, readers: Filters) -> Iterator[ShellCommand]:
        argv = _words(stage)
        for word in (*stage.words, *(value for _, value in stage.assignments)):
            for part in word:
                if isinstance(part, sh.Substitution):
                    yield from self._substituted(part, argv, failure)
        if not argv:
            return
        if argv[0] == "set":
            self._set(argv[1:])
        elif argv[0] == "trap" and re.search(r"\bexit 0\b.* (EXIT|ERR|0)\b", " ".join(argv), re.DOTALL):
            self.at_least = Failure.PRINTED_OVER
        elif argv[0] == "wait" and _SIGNALS.search(self.text):
            failure = max(failure, Failure.HANDLED)
        elif (body := self.uncalled.pop(argv[0], None)) is not None:  # The call shows its status, or is watched.
            yield from self._script(body, failure if failure >= Failure.HANDLED else Failure.SHOWN)
        writes = tuple(literal(each.target) for each in stage.redirects if each.mode in ("write", "append"))
        reads_status = stage.span and "pipestatus" in self.text[slice(*stage.span)].lower()  # Watching resets that.
        is_script = argv[0] in self.functions or argv[0] in (".", "source", "eval")
        ends_no_script = not is_script and (bool(readers) or failure == Failure.EXPECTED)
        span = None if reads_status or (argv[0] == "exec" and argv[1:]) else stage.span
        yield ShellCommand(argv, failure, span, readers, writes, ends_no_script=ends_no_script)
        if self.depth < _MOST_NESTED and (given := text_given_to(argv)):
            inner = _Walk(argv[given], argv[:given], self.depth + 1).commands(failure)
            yield from (ShellCommand(each.argv, each.failure, None, each.piped_to, each.writes) for each in inner or ())

    def _substituted(self, part: sh.Substitution, argv: list[str], failure: Failure) -> Iterator[ShellCommand]:
        """Only a bare assignment takes on the status of `$(...)`."""
        if argv:
            failure = max(failure, Failure.PRINTED_OVER if argv[0] in ("echo", "printf") else Failure.PASSED_OVER)
        for command in self._script(part.script, failure):
            # Bash 5.2 misreads a heredoc in braces within `$(...)`, so such a command cannot be watched.
            has_heredoc = command.span and "<<" in self.text[slice(*command.span)]
            is_asked = command.is_predicate or (has_heredoc and command.program in FILTERS)
            if is_asked and command.failure > Failure.SHOWN:
                yield ShellCommand(command.argv, Failure.HANDLED)
            else:
                yield replace(command, span=None) if has_heredoc else command


def text_given_to(argv: Sequence[str]) -> int | None:
    """Which argument is shell text, in a command such as `uv run sh -c TEXT`."""
    words = list(argv)
    while not (given := shell_text(words)) and (wrapped := unwrap(words)):
        words = wrapped.argv
    return argv.index(given[0]) if given and given[0] in argv[1:] and words[0] != "trap" else None


def _words(stage: Stage) -> list[str]:
    return [literal(word) for word in stage.words] if isinstance(stage, sh.Simple) else []


def _program(stage: Stage) -> str:
    return program_of(next(iter(_words(stage)), ""))


def _is_predicate(argv: list[str]) -> bool:
    program = program_of(next(iter(argv), ""))
    return program in PREDICATES and (program != "command" or argv[1:2] in (["-v"], ["-V"]))


def _without_negation(condition: Script) -> Script:
    """In a condition, `!` only chooses what happens next. It does not say that the command should fail."""
    return [replace(c, pipelines=[replace(each, negated=False) for each in c.pipelines]) for c in condition]


def _can_fail_itself(stage: sh.Group) -> bool:
    """A file that it opens may be missing, or it may end with `exit 1`."""
    if stage.subshell and any(_fails(pipeline) for chain in stage.body for pipeline in chain.pipelines):
        return True
    return any(each.mode != "text" and not literal(each.target).startswith("/dev/") for each in stage.redirects)


def _judges_text(stage: Stage) -> bool:
    """`cmd | grep -q usage` is about what `cmd` prints, whatever it exits with."""
    if _program(stage) in ("grep", "egrep", "fgrep", "rg"):
        return Options(_words(stage)[1:], "-e -f").has("-q --quiet --silent")
    return _program(stage) in ("diff", "cmp")


def _is_filter(stage: Stage) -> bool:
    return _program(stage) in FILTERS and not _judges_text(stage)


def _fails(pipeline: Pipeline) -> bool:
    stage = pipeline.stages[-1]
    if isinstance(stage, sh.Group):
        return bool(body := _without_idle_exit(stage)) and _fails(body[-1].pipelines[0])
    words = _words(stage)
    return words == ["false"] or (words[:1] in (["exit"], ["return"]) and words[1:] != ["0"])


def _without_idle_exit(group: sh.Group) -> Script:
    """After another command, `exit` and `exit $?` only hand on the status of that one."""
    words = _words(group.body[-1].pipelines[0].stages[0]) if group.body[1:] else []
    return group.body[:-1] if words[:1] in (["exit"], ["return"]) and words[1:] in ([], [LAST_STATUS]) else group.body


def _only_prints(pipelines: list[Pipeline]) -> bool:
    def is_idle(stage: Stage) -> bool:
        if isinstance(stage, sh.Group):
            return all(_only_prints(chain.pipelines) for chain in _without_idle_exit(stage))
        if isinstance(stage, sh.Choice):
            only_tests = all(_program(e.stages[-1]) == "test" for chain in stage.condition for e in chain.pipelines)
            return only_tests and all(_only_prints(chain.pipelines) for branch in stage.branches for chain in branch)
        if isinstance(stage, sh.Simple) and not stage.words:
            return not any(isinstance(part, sh.Substitution) for _, value in stage.assignments for part in value)
        return _program(stage) in _HOUSEKEEPING or _is_filter(stage)

    return not any(map(_fails, pipelines)) and all(is_idle(each) for pipeline in pipelines for each in pipeline.stages)


def _does_work(chain: Chain) -> bool:
    is_set_up = all(_program(each.stages[0]) in _SET_UP or not _words(each.stages[0]) for each in chain.pipelines)
    return not (is_set_up or _only_prints(chain.pipelines) or any(each.joined_by == "||" for each in chain.pipelines))


def _takes_status(chain: Chain) -> bool:
    """It keeps or tests `$?`, and does not just print it."""
    stage = chain.pipelines[0].stages[0]
    if isinstance(stage, sh.Choice):
        return bool(stage.condition) and _takes_status(stage.condition[0])
    if not isinstance(stage, sh.Simple) or _program(stage) in ("echo", "printf"):
        return False
    return any(LAST_STATUS in literal(word) for word in (*stage.words, *(value for _, value in stage.assignments)))
