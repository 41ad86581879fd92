"""Which commands of shell text can fail without the text failing."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from . import syntax as sh
from .options import is_mode_on, names
from .parse import parse_with_spans
from .stages import (
    FILTERS,
    HOUSEKEEPING,
    PREDICATES,
    SET_UP,
    argv_of,
    branches_only_print,
    can_fail_itself,
    ends_in_predicate,
    ends_in_true,
    fails_on_purpose,
    first_argv_of,
    is_filter,
    is_main_work,
    is_predicate,
    judges_text,
    only_prints,
    pipelines_of,
    program_in,
    substitutions_in,
    uses_last_status,
    words_and_values,
)
from .syntax import UNKNOWN, Chain, Pipeline, Script, Stage, literal
from .wrappers import SHELLS, program_of, shell_text, unwrap

__all__ = ["FILTERS", "PREDICATES", "Failure", "Filters", "ShellCommand", "commands_in", "text_given_to"]

_JUMPS = names("break continue exit return")
_LEAVES_LOOP = (["break"], ["exit", "0"], ["return", "0"])
# Text that may signal or list its own jobs, as `kill %1` does.
_CONTROLS_JOBS = re.compile(r"%|\bp?kill|\bjobs\b")
# As in `trap 'exit 0' EXIT`.
_TRAP_THAT_SUCCEEDS = re.compile(r"\bexit 0\b.* (EXIT|ERR|0)\b", re.DOTALL)
_MOST_NESTED = 8

Filters = tuple[tuple[str, ...], ...]  # The commands that some output is piped through.


class Failure(IntEnum):
    """What becomes of a command's failure. Of two that apply to one command, the later member wins."""

    SHOWN = 0  # The whole text fails with it.
    PRINTED_OVER = 1  # Only filters and prints come after it, as in `cmd | tail` or `cmd; echo done`.
    PASSED_OVER = 2  # Other work goes on as if it had not happened.
    HANDLED = 3  # The text asks about it, and acts on the answer.
    EXPECTED = 4  # It is meant to fail: `! cmd`, or `if cmd; then exit 1; fi`.

    @property
    def is_ignored(self) -> bool:
        """The text neither fails with it nor deals with it."""
        return Failure.SHOWN < self < Failure.HANDLED


class ShellCommand(Struct, frozen=True):
    argv: list[str]
    failure: Failure
    span: tuple[int, int] | None = None  # Its place in the text, if it can be watched there.
    piped_to: Filters = ()
    writes: tuple[str, ...] = ()  # The files that its output is redirected to.
    is_retried: bool = False  # As in `cmd && break`, so only its last status counts.
    ends_no_script: bool = False  # Its failure does not end the script, even under `set -e`.
    must_fail: bool = False  # It stands after a `!`, and the shell would hide its success.

    @property
    def program(self) -> str:
        return program_of(self.argv[0])

    @property
    def is_housekeeping(self) -> bool:
        if self.program in ("wait", "exec") and len(self.argv) > 1:
            return False  # It has the status of the job or the program that it is given.
        return self.program in HOUSEKEEPING

    @property
    def is_predicate(self) -> bool:
        return is_predicate(self.argv)


def commands_in(text: str, given_to: Sequence[str] = ()) -> list[ShellCommand] | None:
    """None if the text cannot be parsed, or is nested too deeply to follow.

    `given_to` are the words before the text, such as `uv run sh -ec`.
    """
    try:
        commands = _Walk(text, given_to, depth=0).commands(Failure.SHOWN)
    except RecursionError:  # The parser limits nesting, but not a chain of functions that call one another.
        return None
    if commands is None or not any(map(_is_work, commands)):
        return commands
    # Beside real work, a question whose answer is only printed may be the check itself, or just for show.
    for index, command in enumerate(commands):
        if command.is_predicate and command.failure == Failure.PRINTED_OVER:
            commands[index] = replace(command, failure=Failure.PASSED_OVER)
    return commands


def _is_work(command: ShellCommand) -> bool:
    if command.is_housekeeping or command.is_predicate:
        return False
    return command.program not in FILTERS and command.program not in SET_UP


def text_given_to(argv: Sequence[str]) -> int | None:
    """Which argument is shell text, in a command such as `uv run sh -c TEXT`."""
    words = list(argv)
    given = shell_text(words)
    while given is None:
        wrapped = unwrap(words)
        if wrapped is None:
            return None
        words = wrapped.argv
        given = shell_text(words)
    text, _arguments = given
    if words[0] == "trap" or text not in argv[1:]:  # A trap's text runs later, and `eval` may join several words.
        return None
    return argv.index(text)


class _Walk:
    """Goes through one text in order, and keeps track of the shell's modes.

    Each method is given a `failure`: what becomes of a failure of the whole part that the method goes through.
    """

    def __init__(self, text: str, given_to: Sequence[str], depth: int) -> None:
        self.text = text
        self.depth = depth
        self.errexit = False
        self.pipefail = False
        self.on_errexit = Failure.SHOWN  # What becomes of a failure at which `set -e` ends the shell.
        self.at_least = Failure.SHOWN  # A trap can turn every later failure into exit 0.
        self.work_precedes = False  # In this script, or in one around it.
        self.work_follows = False
        self.functions: set[str] = set()
        self.uncalled_functions: dict[str, Script] = {}
        self._set_modes(_from_last_shell(given_to))

    def commands(self, failure: Failure) -> list[ShellCommand] | None:
        script = parse_with_spans(self.text)
        if script is None:
            return None
        self.on_errexit = failure
        commands = list(self._script(script, failure))
        while self.uncalled_functions:
            _name, body = self.uncalled_functions.popitem()
            commands += self._script(body, Failure.HANDLED)
        return commands

    def _set_modes(self, arguments: Sequence[str]) -> None:
        self.errexit = is_mode_on("errexit", arguments, self.errexit)
        self.pipefail = is_mode_on("pipefail", arguments, self.pipefail)

    def _script(self, script: Script, failure: Failure) -> Iterator[ShellCommand]:
        first_work = _index_of_first_work(script)
        last_work = _index_of_last_work(script)
        outer_work_precedes = self.work_precedes
        outer_work_follows = self.work_follows
        for index, chain in enumerate(script):
            self.work_precedes = outer_work_precedes or index > first_work
            self.work_follows = outer_work_follows or index < last_work
            # What becomes of a failure when the script goes on after it.
            if_going_on = max(failure, Failure.PRINTED_OVER)
            if index < last_work:
                if_going_on = max(failure, Failure.PASSED_OVER)

            if self.work_precedes and ends_in_true(chain):  # Clearing up: `...; cmd || true`.
                yield from self._chain(chain, Failure.HANDLED, of_last=Failure.HANDLED)
            elif chain.background:
                yield from self._background(chain, if_going_on, later=script[index + 1 :])
            elif index == len(script) - 1:
                yield from self._chain(chain, failure, of_last=failure)
            else:
                if self.work_follows and uses_last_status(script[index + 1]):
                    if_going_on = max(failure, Failure.HANDLED)
                of_last = if_going_on
                if self.errexit and failure < Failure.HANDLED:
                    of_last = self.on_errexit  # `set -e` heeds only the last pipeline of a chain.
                yield from self._chain(chain, if_going_on, of_last)
        self.work_precedes = outer_work_precedes
        self.work_follows = outer_work_follows

    def _background(self, chain: Chain, failure: Failure, later: Script) -> Iterator[ShellCommand]:
        """A job that is waited for is work like any other. One that is left running, or is signalled, is a server."""
        is_awaited = any(first_argv_of(each) == ["wait"] for each in later)
        if is_awaited and not _CONTROLS_JOBS.search(self.text):
            yield from self._chain(chain, failure, of_last=failure)
            return
        is_abandoned_work = failure == Failure.PRINTED_OVER and "$!" not in self.text  # As in `pytest & echo done`.
        if not is_abandoned_work:
            failure = Failure.HANDLED
        for command in self._chain(chain, failure, of_last=failure):
            yield ShellCommand(command.argv, command.failure)  # It has no span, since it cannot be watched.

    def _chain(self, chain: Chain, failure: Failure, of_last: Failure) -> Iterator[ShellCommand]:
        """`of_last` is what becomes of a failure of the chain's last pipeline."""
        for index, pipeline in enumerate(chain.pipelines):
            later = chain.pipelines[index + 1 :]
            own = self._failure_in_chain(pipeline, later, failure, of_last)
            on_success = _run_on_success(later)
            is_retried = on_success is not None and argv_of(on_success.stages[0]) in _LEAVES_LOOP
            is_ignored_negation = pipeline.negated and not later and failure.is_ignored
            for command in self._pipeline(pipeline.stages, max(own, self.at_least)):
                if is_retried:
                    command = replace(command, is_retried=True)
                if is_ignored_negation and command.argv == argv_of(pipeline.stages[-1]):
                    command = replace(command, must_fail=True)
                yield command

    def _failure_in_chain(
        self, pipeline: Pipeline, later: list[Pipeline], failure: Failure, of_last: Failure
    ) -> Failure:
        if pipeline.negated:
            return Failure.EXPECTED
        if not later:
            return of_last
        on_success = _run_on_success(later)
        if on_success and fails_on_purpose(on_success):  # `cmd && exit 1`
            return Failure.EXPECTED

        fallback = _run_on_failure(later)
        if fallback:
            if fails_on_purpose(fallback[0]):  # `cmd || exit 1`
                return of_last
            if only_prints(fallback) and failure <= Failure.PRINTED_OVER and not self.work_follows:
                return Failure.PRINTED_OVER
            return max(failure, Failure.HANDLED)

        if failure > Failure.SHOWN and ends_in_predicate(pipeline):  # `[ -d build ] && make`
            acts_on_answer = not only_prints(later) or program_in(later[0].stages[0]) in _JUMPS
            if acts_on_answer:
                return max(failure, Failure.HANDLED)
        return failure

    def _pipeline(self, stages: list[Stage], failure: Failure) -> Iterator[ShellCommand]:
        for index, stage in enumerate(stages):
            readers = stages[index + 1 :]
            decides_the_exit_code = not readers and failure == Failure.SHOWN
            own = failure
            if index > 0 and is_filter(stage) and not decides_the_exit_code:
                own = max(failure, Failure.HANDLED)
            elif readers and not self.pipefail:
                own = max(failure, _failure_before_a_pipe(stage, readers))
            piped_to = tuple(tuple(argv_of(reader)) for reader in readers)
            yield from self._stage(stage, own, piped_to)

    def _stage(self, stage: Stage, failure: Failure, piped_to: Filters) -> Iterator[ShellCommand]:
        outer_on_errexit = self.on_errexit
        outer_errexit = self.errexit
        is_subshell = bool(piped_to) or (isinstance(stage, sh.Group) and stage.subshell)
        if is_subshell:
            self.on_errexit = failure
        match stage:
            case sh.Simple():
                yield from self._simple(stage, failure, piped_to)
            case sh.Group():
                yield from self._script(stage.body, failure)
                if failure.is_ignored and stage.span and can_fail_itself(stage):
                    yield ShellCommand(["{", UNKNOWN, "}"], failure, stage.span)
            case sh.Choice():
                yield from self._script(_without_negation(stage.condition), self._failure_of_condition(stage, failure))
                for branch in stage.branches:
                    yield from self._script(branch, failure)
            case sh.Loop():
                of_condition = self._failure_of_loop_condition(stage, failure)
                yield from self._script(_without_negation(stage.condition), of_condition)
                # Only its last turn gives a loop its status.
                yield from self._script(stage.body, max(failure, Failure.PASSED_OVER))
            case sh.Function():
                self.functions.add(stage.name)
                self.uncalled_functions[stage.name] = stage.body
        self.on_errexit = outer_on_errexit
        if is_subshell:
            self.errexit = outer_errexit

    def _failure_of_loop_condition(self, loop: sh.Loop, failure: Failure) -> Failure:
        always_breaks = any(first_argv_of(chain) == ["break"] for chain in loop.body)
        if always_breaks:  # Such a loop is an `if`.
            return self._failure_of_condition(sh.Choice(loop.condition, [loop.body]), failure)
        return Failure.HANDLED

    def _failure_of_condition(self, choice: sh.Choice, failure: Failure) -> Failure:
        """Where succeeding makes the text fail, or the branches only print, the condition is itself the check."""
        tests = pipelines_of(choice.condition)
        is_negated = any(test.negated for test in tests)
        then = choice.branches[0]
        if then and fails_on_purpose(then[-1].pipelines[0]) and not is_negated:
            return Failure.EXPECTED
        if self.work_follows or failure > Failure.PRINTED_OVER or not branches_only_print(choice):
            return Failure.HANDLED
        # As in `make; if [ -f log ]; then cat log; fi`, which only adds a remark.
        is_afterthought = self.work_precedes and len(choice.branches) == 1
        if all(map(ends_in_predicate, tests)) and (is_negated or is_afterthought):
            return Failure.HANDLED
        return Failure.PRINTED_OVER

    def _simple(self, stage: sh.Simple, failure: Failure, piped_to: Filters) -> Iterator[ShellCommand]:
        argv = argv_of(stage)
        for substitution in substitutions_in(words_and_values(stage)):
            yield from self._substitution(substitution, argv, failure)
        if not argv:
            return
        program = argv[0]
        if program == "set":
            self._set_modes(argv[1:])
        elif program == "trap" and _TRAP_THAT_SUCCEEDS.search(" ".join(argv)):
            self.at_least = Failure.PRINTED_OVER
        elif program == "wait" and _CONTROLS_JOBS.search(self.text):
            failure = max(failure, Failure.HANDLED)
        elif program in self.uncalled_functions:
            body = self.uncalled_functions.pop(program)
            # An ignored failure is reported for the call itself, so the body need not report it again.
            yield from self._script(body, Failure.SHOWN if failure.is_ignored else failure)
        yield self._command(stage, argv, failure, piped_to)
        yield from self._commands_in_argument(argv, failure)

    def _command(self, stage: sh.Simple, argv: list[str], failure: Failure, piped_to: Filters) -> ShellCommand:
        writes = []
        for redirect in stage.redirects:
            if redirect.mode in ("write", "append"):
                writes.append(literal(redirect.target))
        span = stage.span
        reads_pipe_status = "pipestatus" in self._text_at(span).lower()  # Watching would reset that.
        replaces_the_shell = argv[0] == "exec" and len(argv) > 1
        if reads_pipe_status or replaces_the_shell:
            span = None
        runs_a_script = argv[0] in self.functions or argv[0] in (".", "source", "eval")
        ends_no_script = not runs_a_script and (bool(piped_to) or failure == Failure.EXPECTED)
        return ShellCommand(argv, failure, span, piped_to, tuple(writes), ends_no_script=ends_no_script)

    def _commands_in_argument(self, argv: list[str], failure: Failure) -> Iterator[ShellCommand]:
        """For `sh -c TEXT` and the like. Their spans are in another text, so they are dropped."""
        if self.depth >= _MOST_NESTED:
            return
        index = text_given_to(argv)
        if not index:
            return
        inner = _Walk(argv[index], argv[:index], self.depth + 1).commands(failure)
        for command in inner or ():
            yield ShellCommand(command.argv, command.failure, piped_to=command.piped_to, writes=command.writes)

    def _substitution(self, part: sh.Substitution, argv: list[str], failure: Failure) -> Iterator[ShellCommand]:
        """Only a bare assignment takes on the status of `$(...)`. `argv` is the command that it is part of."""
        if argv and argv[0] in ("echo", "printf"):
            failure = max(failure, Failure.PRINTED_OVER)
        elif argv:
            failure = max(failure, Failure.PASSED_OVER)
        for command in self._script(part.script, failure):
            has_heredoc = "<<" in self._text_at(command.span)
            only_gives_a_value = command.is_predicate or (has_heredoc and command.program in FILTERS)
            if only_gives_a_value and command.failure > Failure.SHOWN:
                yield ShellCommand(command.argv, Failure.HANDLED)
            elif has_heredoc:
                # Bash 5.2 misreads a heredoc in braces within `$(...)`, so such a command cannot be watched.
                yield replace(command, span=None)
            else:
                yield command

    def _text_at(self, span: tuple[int, int] | None) -> str:
        if span is None:
            return ""
        start, end = span
        return self.text[start:end]


def _from_last_shell(words: Sequence[str]) -> Sequence[str]:
    """`docker run -e X sh -c` gives `sh -c`, since a wrapper's `-e` is not the shell's."""
    for index in reversed(range(len(words))):
        if program_of(words[index]) in SHELLS:
            return words[index:]
    return ()


def _index_of_first_work(script: Script) -> int:
    """The script's length if there is none."""
    for index, chain in enumerate(script):
        if is_main_work(chain):
            return index
    return len(script)


def _index_of_last_work(script: Script) -> int:
    """The last chain that does more than print, or -1."""
    for index in reversed(range(len(script))):
        if not only_prints(script[index].pipelines):
            return index
    return -1


def _run_on_success(later: list[Pipeline]) -> Pipeline | None:
    """The next pipeline, if `&&` leads to it."""
    if later and later[0].joined_by == "&&":
        return later[0]
    return None


def _run_on_failure(later: list[Pipeline]) -> list[Pipeline]:
    """The pipelines from the first `||` on."""
    for index, pipeline in enumerate(later):
        if pipeline.joined_by == "||":
            return later[index:]
    return []


def _failure_before_a_pipe(stage: Stage, readers: list[Stage]) -> Failure:
    """Without `pipefail`, the stage's own status is lost."""
    if is_predicate(argv_of(stage)) or any(map(judges_text, readers)):
        return Failure.HANDLED
    if all(map(is_filter, readers)):
        return Failure.PRINTED_OVER
    return Failure.PASSED_OVER


def _without_negation(condition: Script) -> Script:
    """In a condition, `!` only chooses what happens next. It does not say that the command should fail."""
    script = []
    for chain in condition:
        pipelines = [replace(pipeline, negated=False) for pipeline in chain.pipelines]
        script.append(replace(chain, pipelines=pipelines))
    return script
