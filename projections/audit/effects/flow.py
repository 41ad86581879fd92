"""Follows a script as the shell did: which commands ran, where, and with what status.

A call has one exit code, which belongs to its last command. The rest is worked out from the shape of the script and
from what the output shows. Where neither decides, a command is marked as one that may have run.
"""

from functools import partial
from typing import Literal

from msgspec.structs import replace

from runcard.ledger.shell import syntax as sh
from runcard.ledger.shell.exits import PREDICATES
from runcard.ledger.shell.options import is_mode_on, names
from runcard.ledger.shell.parse import parse
from runcard.ledger.shell.syntax import LAST_STATUS, UNKNOWN, Script, Stage, Word, expand, value

from ..places import resolve
from .programs import read_command
from .scene import FAILED, NOT_FOUND, MayTest, ReadCommand, Scene, Shell, ShellEffect, Unseen
from .status import announced, chain_statuses, echoed_status, is_dependable, words_of

MAX_COMMANDS = 2_000
MAX_NESTING = 8
MAX_ITERATIONS = 24

_DECLARATIONS = names("export local declare readonly typeset")
_BUILTINS = names("cd pushd popd set read unset exit")

# How a command ended. `presumed`: nothing shows that it failed. `open`: it is a condition, such as `grep -q`,
# for which success and failure are equally likely.
Likely = Literal["ok", "failed", "presumed", "open"]
Walked = tuple[Likely, str]  # How a part of the script ended, and what it printed.


class _TooMuch(Exception):
    pass


class _Walker:
    """Each method takes `outer`, a template with the folder, status and redirections that its commands inherit."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.budget = MAX_COMMANDS
        self.nesting = 0
        self.exported = {"HOME": scene.project.home, "TMPDIR": "/tmp", "CLAUDE_PROJECT_DIR": scene.project.root}
        self.previous: ReadCommand | None = None  # The last pipeline's test command. `echo $?` may show its status.

    def run_text(self, text: str, outer: ReadCommand, arguments: list[str]) -> None:
        script = parse(text.replace(UNKNOWN, "${runcard_unknown}"))
        if script is None:
            doubt = Unseen(str(outer), "cannot be parsed", UNKNOWN, is_code=True)
            self.scene.effects.append(MayTest(outer, otherwise=doubt))
            return
        self._call(script, Shell(outer.cwd, dict(self.exported)), outer, arguments)

    def _call(self, script: Script, shell: Shell, outer: ReadCommand, arguments: list[str]) -> None:
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise _TooMuch
        shell.variables["@"] = " ".join(arguments)
        shell.variables |= {str(number): word for number, word in enumerate(arguments, 1)}
        self._script(script, shell, outer)
        self.nesting -= 1

    def _script(self, script: Script, shell: Shell, outer: ReadCommand) -> str:
        """Returns what the script printed."""
        printed = []
        for chain in script:
            if shell.exited:
                break
            result, text = self._chain(chain, shell, _template_for(chain, script, shell, outer))
            printed.append(text)
            may_have_ended_script = shell.errexit and outer.status and result != "ok"
            if may_have_ended_script:
                outer = replace(outer, sure=False)
        if UNKNOWN in printed:
            return UNKNOWN
        return "".join(printed)

    def _chain(self, chain: sh.Chain, shell: Shell, outer: ReadCommand) -> Walked:
        """Pipelines joined by `&&` and `||`."""
        pipelines = chain.pipelines
        if len(pipelines) == 1:
            return self._pipeline(pipelines[0], shell, outer)
        statuses = chain_statuses(pipelines, outer.status, self.scene, pipefail=shell.pipefail)
        result: Likely = "ok"  # Of the chain so far.
        reached = True  # The current pipeline is taken to have run.
        printed = ""
        for index, pipeline in enumerate(pipelines):
            link = pipeline.joined_by
            is_skipped = (link, result) in (("&&", "failed"), ("||", "ok"))
            if shell.exited or is_skipped:
                continue
            # The statuses or the output show that this pipeline ran.
            proved = index > 0 and (statuses[index - 1] == 0 or announced(pipeline, self.scene))
            if proved and (reached or link == "||"):
                self._settle(0 if link == "&&" else FAILED)
            if link == "||":
                reached = proved or result == "failed"
            elif link == "&&":
                follows_success = result == "ok" or (result == "presumed" and not outer.status)
                reached = proved or (reached and follows_success)

            step = replace(outer, status=statuses[index], sure=outer.sure and reached)
            outcome, text = self._pipeline(pipeline, shell, step)
            printed = UNKNOWN if printed else text

            stays_presumed = link == "&&" and result == "presumed" and outcome == "ok" and not proved
            if link == "||" and not reached:  # One side or the other succeeded.
                reached = True
                result = "ok" if outcome == "ok" else "presumed"
            elif not stays_presumed:
                result = outcome if reached or outcome == "failed" else "open"
        return result, printed

    def _settle(self, status: int, *, through_pipes: bool = False) -> None:
        """Gives the previous test command a status that a later command revealed."""
        command = self.previous
        if command is None or command.status is not None:
            return
        if through_pipes or not command.filters:
            command.status = status

    def _pipeline(self, pipeline: sh.Pipeline, shell: Shell, outer: ReadCommand) -> Walked:
        stages = pipeline.stages
        first_effect = len(self.scene.effects)
        if pipeline.negated:
            outer = replace(outer, status=_negated(outer.status))
        if len(stages) == 1:
            result, text = self._stage(stages[0], shell, outer)
        else:
            result, text = self._piped(stages, shell, outer)
        keeps_last_status = pipeline.joined_by == "&&" and _starts_with(pipeline, "echo")
        if not keeps_last_status:
            self.previous = _last_test_command(self.scene.effects[first_effect:])
        if pipeline.negated:
            return "open", text
        return result, text

    def _piped(self, stages: list[Stage], shell: Shell, outer: ReadCommand) -> Walked:
        readers = tuple(tuple(words_of(stage)) for stage in stages[1 : MAX_ITERATIONS + 1])
        target = outer.stdout_to
        for redirect in stages[-1].redirects:
            if redirect.stdout:
                name = value(redirect.target, shell.variables, lambda _: UNKNOWN)
                target = resolve(name, shell.cwd)
        status = 0 if shell.pipefail and outer.status == 0 else None
        text = outer.stdin
        for index, stage in enumerate(stages[:-1]):
            step = replace(outer, stdin=text, filters=readers[index:] + outer.filters, status=status, stdout_to=target)
            _, text = self._stage(stage, shell.fork(), step)
        return self._stage(stages[-1], shell.fork(), replace(outer, stdin=text))

    def _stage(self, stage: Stage, shell: Shell, outer: ReadCommand) -> Walked:
        self.budget -= 1
        if self.budget < 0:
            raise _TooMuch
        cwd = self.scene.project.spelt(shell.cwd)
        argv = outer.argv
        if isinstance(stage, sh.Simple):
            argv = self._expand(stage.words, shell, outer)
        command = replace(outer, cwd=cwd, argv=argv)
        if not stage.redirects:
            return self._body(stage, shell, command)
        writes = self._open_redirects(stage, shell, outer, command)
        if writes is None:
            return "failed", ""

        effects = self.scene.effects
        opener = replace(command, argv=command.argv or [">"])
        start = len(effects)
        result, text = self._body(stage, shell, command)
        end = len(effects)
        for redirect, target in writes:
            self._redirected(opener, redirect, target, text if redirect.stdout else UNKNOWN)
        effects[start:] = effects[end:] + effects[start:end]  # The shell opens its files before the command starts.
        if any(redirect.stdout for redirect, _ in writes):
            return result, ""
        return result, text

    def _open_redirects(
        self, stage: Stage, shell: Shell, outer: ReadCommand, command: ReadCommand
    ) -> list[tuple[sh.Redirect, str]] | None:
        """Sets the command's input and output. Returns the files to write, or None if one could not be opened."""
        writes = []
        for redirect in stage.redirects:
            target = self._value(redirect.target, shell, outer)
            if redirect.mode == "text":
                command.stdin = target
            elif target in self.scene.not_found:
                return None
            elif redirect.mode == "read":
                command.stdin = self.scene.text_of(command, target)
                self.scene.looked(command, target)
            elif target not in ("/dev/stdout", "/dev/stderr"):
                writes.append((redirect, target))
                if redirect.stdout:
                    command.stdout_to = resolve(target, shell.cwd)
        return writes

    def _redirected(self, command: ReadCommand, redirect: sh.Redirect, target: str, text: str) -> None:
        if target.startswith("/dev/"):
            return
        if redirect.mode == "write":
            self.scene.wrote(command, target, "put", text=text, captured=text == UNKNOWN)
            return
        before = self.scene.text_of(command, target)
        after = UNKNOWN if UNKNOWN in (before, text) else before + text
        self.scene.wrote(command, target, text=after)

    def _body(self, stage: Stage, shell: Shell, command: ReadCommand) -> Walked:
        text = UNKNOWN
        match stage:
            case sh.Simple():
                return self._simple(stage, shell, command)
            case sh.Group():
                text = self._script(stage.body, shell.fork() if stage.subshell else shell, command)
            case sh.Function():
                shell.functions[stage.name] = stage.body
            case sh.Choice():
                self._choice(stage, shell, replace(command, status=None))
            case sh.Loop():
                self._loop(stage, shell, replace(command, status=None, stdin=UNKNOWN))
        return _known(command.status) or "presumed", text

    def _loop(self, loop: sh.Loop, shell: Shell, outer: ReadCommand) -> None:
        items = self._expand(loop.values, shell, outer)
        if not items or len(items) > MAX_ITERATIONS:
            items = [UNKNOWN]
        is_counted = not any(map(_may_be_several_items, items))
        is_output_cut = any(words[:1] in (("head",), ("tail",)) for words in outer.filters)
        if is_output_cut and not is_counted:
            outer.in_cut_loop = True
        for item in items:
            shell.variables[loop.variable or "_"] = item
            self._script([*loop.condition, *loop.body], shell, replace(outer))

    def _choice(self, choice: sh.Choice, shell: Shell, outer: ReadCommand) -> None:
        self._script(choice.condition, shell, outer)
        taken = [branch for branch in choice.branches if self._shows_in_output(branch)]
        if len(taken) == 1:
            self._script(taken[0], shell, outer)
            return
        for branch in choice.branches:
            self._script(branch, shell, replace(outer, sure=False))

    def _shows_in_output(self, branch: Script) -> bool:
        return any(announced(chain.pipelines[0], self.scene) for chain in branch)

    def _simple(self, stage: sh.Simple, shell: Shell, command: ReadCommand) -> Walked:
        assigned = {}
        for variable, word in stage.assignments:
            assigned[variable] = self._value(word, shell, command)
        argv = command.argv
        if not argv or argv[0] in _DECLARATIONS:
            self._assign(assigned, shell, command)
            return "ok", ""
        name = argv[0]
        if name in _BUILTINS:
            return self._builtin(shell, command), ""
        if name == "trap" and argv[1:] and argv[1] in shell.functions:
            self._call(shell.functions[argv[1]], shell.fork(), replace(command, status=None, sure=False), [])
            return "ok", ""
        if name in ("echo", "printf"):
            self._settle_from_echo(argv[1:], shell)
        if name in self.scene.not_found:
            command.status = NOT_FOUND
        if name in shell.functions:
            self._call(shell.functions[name], shell, command, argv[1:])
            return _known(command.status) or "presumed", UNKNOWN
        return self._program(command)

    def _assign(self, assigned: dict[str, str], shell: Shell, command: ReadCommand) -> None:
        if command.sure:
            shell.variables.update(assigned)
        else:
            shell.variables.update(dict.fromkeys(assigned, UNKNOWN))
        if command.argv[:1] == ["export"]:
            self.exported.update(assigned)

    def _settle_from_echo(self, arguments: list[str], shell: Shell) -> None:
        echoed = echoed_status(arguments, self.scene.output)
        if echoed:
            status, from_pipestatus = echoed
            self._settle(status, through_pipes=from_pipestatus or shell.pipefail)

    def _program(self, command: ReadCommand) -> Walked:
        text = read_command(command, self.scene)
        name = command.argv[0]
        if name == "false":
            return "failed", ""
        if name in ("true", ":"):
            return "ok", ""
        if known := _known(command.status):
            return known, text
        if command.program in PREDICATES:
            return "open", text
        if is_dependable(command.argv, self.scene):
            return "ok", text
        return "presumed", text

    def _builtin(self, shell: Shell, command: ReadCommand) -> Likely:
        name, *arguments = command.argv
        if name == "set":
            shell.errexit = is_mode_on("errexit", arguments, shell.errexit)
            shell.pipefail = is_mode_on("pipefail", arguments, shell.pipefail)
        elif name in ("read", "unset"):
            shell.variables.update(dict.fromkeys(arguments, UNKNOWN))
        elif name == "exit":
            shell.exited = command.sure
            passes_on_last_status = arguments[:1] in ([], [LAST_STATUS])
            if command.status is not None and passes_on_last_status:
                self._settle(command.status)
        else:
            return self._change_folder(name, arguments, shell)
        return "ok"

    def _change_folder(self, name: str, arguments: list[str], shell: Shell) -> Likely:
        """For `cd`, `pushd` and `popd`."""
        operands = [word for word in arguments if word not in ("-P", "-L", "--")]
        target = operands[0] if operands else self.scene.project.home
        if any(f": {target}" in f":{line}" for line in self.scene.complaints(name)):
            return "failed"
        if name == "popd" or target == "-":
            shell.cwd = shell.folders[-1] if shell.folders else UNKNOWN
            shell.folders = shell.folders[:-1]
        else:
            shell.folders += (shell.cwd,)
            shell.cwd = UNKNOWN if target.startswith(UNKNOWN) else resolve(target, shell.cwd)
        return "ok"

    def _substitute(self, shell: Shell, outer: ReadCommand, part: sh.Substitution) -> str:
        previous = self.previous
        # Its output goes to the shell, which may print it later, changed or not.
        step = replace(outer, status=None, stdin=UNKNOWN, filters=(("$(...)",),), stdout_to=None)
        text = self._script(part.script, shell.fork(), step)
        self.previous = previous
        return UNKNOWN if part.opaque else text.rstrip("\n")

    def _expand(self, words: list[Word], shell: Shell, outer: ReadCommand) -> list[str]:
        shell.variables["PWD"] = shell.cwd
        fields = []
        substitute = partial(self._substitute, shell, outer)
        for word in words:
            if len(word) == 1 and isinstance(word[0], str):
                fields.append(word[0])
            else:
                fields += expand(word, shell.variables, substitute)
        return fields

    def _value(self, word: Word, shell: Shell, outer: ReadCommand) -> str:
        shell.variables["PWD"] = shell.cwd
        return value(word, shell.variables, partial(self._substitute, shell, outer))


def read_call(text: str, cwd: str, status: int | None, scene: Scene) -> list[ShellEffect]:
    """What one shell call did, in order, given its exit status and the output that `scene` holds."""
    scene.run_text = _Walker(scene).run_text
    try:
        scene.run_text(text, ReadCommand(argv=[text], cwd=cwd, status=status), [])
    except (_TooMuch, RecursionError):
        scene.effects.append(Unseen(text, "is too long or too deeply nested to follow", UNKNOWN, is_code=True))
    finally:
        del scene.run_text  # Breaks the cycle between scene and walker, so that both are freed at once.
    return scene.effects


def _known(status: int | None) -> Likely | None:
    if status is None:
        return None
    return "failed" if status else "ok"


def _negated(status: int | None) -> int | None:
    if status is None:
        return None
    return 0 if status else FAILED


def _template_for(chain: sh.Chain, script: Script, shell: Shell, outer: ReadCommand) -> ReadCommand:
    """`outer`, without the script's exit status unless that is also this chain's."""
    if chain.background:
        is_awaited = any(_starts_with(each.pipelines[0], "wait") for each in script[-MAX_ITERATIONS:])
        return replace(outer, status=None, background=not is_awaited)
    if chain is script[-1]:
        return outer
    # Under `set -e`, a script that exits 0 had no failing pipeline, except within a list such as `a && b`.
    must_have_succeeded = shell.errexit and outer.status == 0 and len(chain.pipelines) == 1
    if must_have_succeeded:
        return outer
    return replace(outer, status=None)


def _starts_with(pipeline: sh.Pipeline, program: str) -> bool:
    return words_of(pipeline.stages[0])[:1] == [program]


def _last_test_command(effects: list[ShellEffect]) -> ReadCommand | None:
    for effect in reversed(effects):
        if isinstance(effect, MayTest):
            return effect.command
    return None


def _may_be_several_items(item: str) -> bool:
    """A computed word, a glob, or a range such as `{1..9}`."""
    return UNKNOWN in item or "*" in item or ".." in item
