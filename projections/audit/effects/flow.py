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

# `presumed`: nothing shows that it failed. `open`: it asks a question, and either answer is ordinary.
Likely = Literal["ok", "failed", "presumed", "open"]
Walked = tuple[Likely, str]  # With what it printed.


class _TooMuch(Exception):
    pass


class _Walker:
    """Each method takes `outer`, a command without words that carries what the surrounding script has settled."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.budget = MAX_COMMANDS
        self.nesting = 0
        self.exported = {"HOME": scene.project.home, "TMPDIR": "/tmp", "CLAUDE_PROJECT_DIR": scene.project.root}
        self.previous: ReadCommand | None = None  # The latest pipeline's test command, for an `echo $?` to settle.

    def run_text(self, text: str, outer: ReadCommand, arguments: list[str]) -> None:
        if (script := parse(text.replace(UNKNOWN, "${runcard_unknown}"))) is None:
            self.scene.effects.append(MayTest(outer, otherwise=Unseen(str(outer), "cannot be parsed", UNKNOWN, True)))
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
        printed = []
        for chain in script:
            if shell.exited:
                break
            step = outer
            if chain.background:
                waits = any(words_of(each.pipelines[0].stages[0])[:1] == ["wait"] for each in script[-MAX_ITERATIONS:])
                step = replace(outer, status=None, background=not waits)
            elif chain is not script[-1] and not (shell.errexit and outer.status == 0 and len(chain.pipelines) == 1):
                step = replace(outer, status=None)  # `set -e` vouches for a lone pipeline, but lets a list fail.
            result, text = self._chain(chain, shell, step)
            printed.append(text)
            if shell.errexit and outer.status and result != "ok":
                outer = replace(outer, sure=False)
        return UNKNOWN if UNKNOWN in printed else "".join(printed)

    def _chain(self, chain: sh.Chain, shell: Shell, outer: ReadCommand) -> Walked:
        pipelines = chain.pipelines
        if len(pipelines) == 1:
            return self._pipeline(pipelines[0], shell, outer)
        statuses = chain_statuses(pipelines, outer.status, self.scene, pipefail=shell.pipefail)
        result: Likely = "ok"
        reached, printed = True, ""
        for index, (pipeline, status) in enumerate(zip(pipelines, statuses, strict=True)):
            link = pipeline.joined_by
            if shell.exited or (link, result) in (("&&", "failed"), ("||", "ok")):
                continue
            proved = index > 0 and (statuses[index - 1] == 0 or announced(pipeline, self.scene))
            if proved and (reached or link == "||"):
                self._settle(0 if link == "&&" else FAILED)
            if link == "||":
                reached = proved or result == "failed"
            elif link == "&&":
                reached = proved or (reached and (result == "ok" or (result == "presumed" and not outer.status)))
            outcome, text = self._pipeline(pipeline, shell, replace(outer, status=status, sure=outer.sure and reached))
            printed = text if index == 0 or not printed else UNKNOWN
            if link == "||" and not reached:  # One side or the other succeeded.
                reached, result = True, "ok" if outcome == "ok" else "presumed"
            elif not (link == "&&" and result == "presumed" and outcome == "ok" and not proved):
                result = outcome if reached or outcome == "failed" else "open"
        return result, printed

    def _settle(self, status: int, *, through_pipes: bool = False) -> None:
        command = self.previous
        if command and command.status is None and (through_pipes or not command.filters):
            command.status = status

    def _pipeline(self, pipeline: sh.Pipeline, shell: Shell, outer: ReadCommand) -> Walked:
        stages, status, first = pipeline.stages, outer.status, len(self.scene.effects)
        if pipeline.negated:
            status = None if status is None else 0 if status else FAILED
            outer = replace(outer, status=status)
        result, text = self._stage(stages[0], shell, outer) if len(stages) == 1 else self._piped(stages, shell, outer)
        if not (pipeline.joined_by == "&&" and words_of(stages[0])[:1] == ["echo"]):  # That would leave `$?` as it was.
            tests = [effect.command for effect in self.scene.effects[first:] if isinstance(effect, MayTest)]
            self.previous = tests[-1] if tests else None
        return ("open" if pipeline.negated else result), text

    def _piped(self, stages: list[Stage], shell: Shell, outer: ReadCommand) -> Walked:
        readers = tuple(tuple(words_of(stage)) for stage in stages[1 : MAX_ITERATIONS + 1])
        files = [value(r.target, shell.variables, lambda _: UNKNOWN) for r in stages[-1].redirects if r.stdout]
        target = resolve(files[-1], shell.cwd) if files else outer.stdout_to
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
        argv = self._expand(stage.words, shell, outer) if isinstance(stage, sh.Simple) else outer.argv
        command = replace(outer, cwd=cwd, argv=argv)
        if not stage.redirects:
            return self._body(stage, shell, command)
        writes = []
        for redirect in stage.redirects:
            target = self._value(redirect.target, shell, outer)
            if redirect.mode == "text":
                command.stdin = target
            elif target in self.scene.not_found:
                return "failed", ""
            elif redirect.mode == "read":
                command.stdin = self.scene.text_of(command, target)
                self.scene.looked(command, target)
            elif target not in ("/dev/stdout", "/dev/stderr"):
                writes.append((redirect, target))
                command.stdout_to = resolve(target, shell.cwd) if redirect.stdout else command.stdout_to
        effects = self.scene.effects
        opener, start = replace(command, argv=command.argv or [">"]), len(effects)
        result, text = self._body(stage, shell, command)
        end = len(effects)
        for redirect, target in writes:
            self._redirected(opener, redirect, target, text if redirect.stdout else UNKNOWN)
        effects[start:] = effects[end:] + effects[start:end]  # The shell opens its files before the command starts.
        return result, "" if any(redirect.stdout for redirect, _ in writes) else text

    def _redirected(self, command: ReadCommand, redirect: sh.Redirect, target: str, text: str) -> None:
        if target.startswith("/dev/"):
            return
        if redirect.mode == "write":
            self.scene.wrote(command, target, "put", text=text, captured=text == UNKNOWN)
        else:
            before = self.scene.text_of(command, target)
            self.scene.wrote(command, target, text=UNKNOWN if UNKNOWN in (before, text) else before + text)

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
        items = items if 0 < len(items) <= MAX_ITERATIONS else [UNKNOWN]
        is_counted = not any(mark in item for item in items for mark in (UNKNOWN, "*", ".."))
        outer.in_cut_loop |= not is_counted and any(words[:1] in (("head",), ("tail",)) for words in outer.filters)
        for item in items:
            shell.variables[loop.variable or "_"] = item
            self._script([*loop.condition, *loop.body], shell, replace(outer))

    def _choice(self, choice: sh.Choice, shell: Shell, outer: ReadCommand) -> None:
        self._script(choice.condition, shell, outer)
        branches = [branch for branch in choice.branches if branch]
        taken = [b for b in branches if any(announced(chain.pipelines[0], self.scene) for chain in b)]
        for branch in taken if len(taken) == 1 else branches:
            self._script(branch, shell, outer if len(taken) == 1 else replace(outer, sure=False))

    def _simple(self, stage: sh.Simple, shell: Shell, command: ReadCommand) -> Walked:
        assigned = {name: self._value(w, shell, command) for name, w in stage.assignments} if stage.assignments else {}
        argv = command.argv
        if not argv or argv[0] in _DECLARATIONS:
            shell.variables.update(assigned if command.sure else dict.fromkeys(assigned, UNKNOWN))
            self.exported.update(assigned if argv[:1] == ["export"] else {})
            return "ok", ""
        name = argv[0]
        if name in _BUILTINS:
            return self._builtin(shell, command), ""
        if name == "trap" and argv[1:] and argv[1] in shell.functions:
            self._call(shell.functions[argv[1]], shell.fork(), replace(command, status=None, sure=False), [])
            return "ok", ""
        if name in ("echo", "printf") and (echoed := echoed_status(argv[1:], self.scene.output)):
            status, from_pipestatus = echoed
            self._settle(status, through_pipes=from_pipestatus or shell.pipefail)
        if name in self.scene.not_found:
            command.status = NOT_FOUND
        if name in shell.functions:
            self._call(shell.functions[name], shell, command, argv[1:])
            return _known(command.status) or "presumed", UNKNOWN
        text = read_command(command, self.scene)
        if name in ("true", ":", "false"):
            return "failed" if name == "false" else "ok", ""
        if command.status is not None or command.program in PREDICATES:
            return _known(command.status) or "open", text
        return "ok" if is_dependable(argv, self.scene) else "presumed", text

    def _builtin(self, shell: Shell, command: ReadCommand) -> Likely:
        name, *arguments = command.argv
        if name == "set":
            shell.errexit = is_mode_on("errexit", arguments, shell.errexit)
            shell.pipefail = is_mode_on("pipefail", arguments, shell.pipefail)
        elif name in ("read", "unset"):
            shell.variables.update(dict.fromkeys(arguments, UNKNOWN))
        elif name == "exit":
            shell.exited = command.sure
            if command.status is not None and arguments[:1] in ([], [LAST_STATUS]):
                self._settle(command.status)
        else:
            target = next((word for word in arguments if word not in ("-P", "-L", "--")), self.scene.project.home)
            if any(f": {target}" in f":{line}" for line in self.scene.complaints(name)):
                return "failed"
            if name == "popd" or target == "-":
                shell.cwd, shell.folders = shell.folders[-1] if shell.folders else UNKNOWN, shell.folders[:-1]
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
        del scene.run_text  # Without this cycle, it and the walker are freed at once, and the collector has less to do.
    return scene.effects


def _known(status: int | None) -> Likely | None:
    return None if status is None else "failed" if status else "ok"
