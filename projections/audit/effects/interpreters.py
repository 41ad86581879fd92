"""Code that a command hands to an interpreter: inline, on its input, or in a script that the run wrote."""

import re

from msgspec.structs import replace

from runcard.ledger.shell.options import Options, names
from runcard.ledger.shell.syntax import UNKNOWN
from runcard.ledger.shell.wrappers import SHELLS

from ..places import resolve
from .python import PythonAct, acts_of
from .scene import Executed, MayTest, ReadCommand, Scene

PYTHON = re.compile(r"(?:python|pypy|ipython)[\d.]*|py")
PYTHON_VALUED = "-c -m -W -X"
# For each interpreter, the options whose value is code to run.
INLINE_OPTIONS = {
    **dict.fromkeys(names("node nodejs tsx ts-node bun"), "-e --eval -p --print"),
    **dict.fromkeys(names("ruby Rscript lua osascript"), "-e"),
    "perl": "-e -E",
    "php": "-r",
}
# By language, the options that only check the syntax or print the version.
_RUNS_NOTHING = {"shell": "-n", "python": "-V", "other": "-c --check -v"}
_QUOTED = r"""\s{0,9}(?:(["'`])(?P<path>[^"'`\n]{1,300})\1\s{0,9}(?=[,);]|$))?"""
_WRITES = [
    re.compile(pattern + _QUOTED)
    for pattern in (
        r"\b(?:(?:write|append)File(?:Sync)?|createWriteStream|writeTextFile(?:Sync)?|Bun\.write|file_put_contents)\(",
        r"\b(?:(?:unlink|rm|rename|truncate)Sync|(?:fs|promises)\.(?:unlink|rm|rename))\(",
        r"\b(?:(?:File|IO)\.(?:write|binwrite|delete|rename|unlink)|FileUtils\.(?:rm\w{0,3}|mv|touch))[( ]",
        r"(?<![.\w])(?:unlink|rename)[( ]",
        r"""\bFile\.open\((?=[^,\n]{1,300},\s?["'][wa])""",
    )
]
_PERL_OPEN = re.compile(r"""\bopen\b[^;"']{1,40}["']>>?(?:["']\s?,\s?["']?)?\s?([^"';)\n]{0,300})""")
_OPAQUE = re.compile(r"child_process|\bsystem[( ]|\bexecSync|\bspawn|Bun\.\$|copyFile|cpSync|FileUtils\.cp|shell_exec")
_IN_PLACE = re.compile(r"-[0-9lnpaw]*i(.*)")


def is_interpreter(program: str) -> bool:
    return program in SHELLS or program in INLINE_OPTIONS or PYTHON.fullmatch(program) is not None


def read_interpreter(command: ReadCommand, scene: Scene) -> None:
    program = command.program
    if program in ("perl", "ruby") and _edits_in_place(command, scene):
        return
    language, inline, valued = _language_and_options(program)
    arguments = command.argv[1:]
    if program == "node":
        arguments = ["-p" if word == "-pe" else word for word in arguments]
    options = Options(arguments, valued, stop=True)
    operands = options.operands
    if options.has(inline):
        _read_source(language, "\n".join(options.values(inline)), None, command, scene, operands)
        return
    if options.has(_RUNS_NOTHING[language]):
        return
    reads_stdin = not operands or operands[0] == "-" or (language == "shell" and options.has("-s"))
    if reads_stdin:
        _read_source(language, command.stdin, None, command, scene, operands[1:])
    else:
        read_script(command, scene, operands[0], operands[1:], language)


def _language_and_options(program: str) -> tuple[str, str, str]:
    """The language, the options whose value is code, and all the options that take a value."""
    if program in SHELLS or program in ("source", "."):
        return "shell", "", "-o -O"
    if program in INLINE_OPTIONS:
        inline = INLINE_OPTIONS[program]
        return "other", inline, inline + " -I -M -r --require --import --loader"
    return "python", "-c", PYTHON_VALUED


def read_script(command: ReadCommand, scene: Scene, name: str, arguments: list[str], language: str = "") -> None:
    is_missing = "can't open file" in scene.output and f"{name.removeprefix('./')}'" in scene.output
    if is_missing:
        return
    path = resolve(name, command.cwd)
    source = scene.text_of(command, name)
    scene.effects.append(Executed(path))
    _read_source(language or _language_by_shebang(source), source, path, command, scene, arguments)


def _language_by_shebang(source: str) -> str:
    if not source.startswith("#!"):
        return "shell"
    shebang = source.partition("\n")[0]
    if "python" in shebang:
        return "python"
    if shebang.rstrip().endswith("sh"):
        return "shell"
    return "other"


def _read_source(
    language: str, source: str, path: str | None, command: ReadCommand, scene: Scene, arguments: list[str]
) -> None:
    if source == UNKNOWN:
        doubt = scene.doubt(command, "runs code that is not shown")
        scene.effects.append(MayTest(command, script=path, otherwise=doubt))
        return
    if language == "shell":
        scene.run_text(source, command, arguments)
        return
    first = len(scene.effects)
    if language == "python":
        _read_python(source, path, command, scene, arguments)
    else:
        _read_other(source, command, scene)
    if path and not any(isinstance(effect, MayTest) and effect.invocation for effect in scene.effects[first:]):
        scene.effects.append(MayTest(command, script=path))


def _read_python(source: str, path: str | None, command: ReadCommand, scene: Scene, arguments: list[str]) -> None:
    acts = acts_of(source, path, arguments)
    if acts is None:
        if not re.search(r"^(?:Syntax|Indentation|Tab)Error", scene.output, re.MULTILINE):
            scene.unseen(command, "runs code that cannot be read")
        return
    crash_line = _crash_line(path, command, scene)
    for act in acts:
        if crash_line and act.line is not None and act.line > crash_line:
            continue
        sure = _surely_happened(act, crash_line, command.status)
        if act.what == "run":
            scene.run_text(act.subject, replace(command, status=None, stdin=UNKNOWN), [])
        elif act.what == "chdir":
            command = replace(command, cwd=resolve(act.subject, command.cwd))
        elif act.what == "read":
            scene.looked(command, act.subject)
        elif act.what == "unseen":
            scene.unseen(command)
        elif act.what == "save":
            scene.wrote(command, act.subject.replace(":memory:", ""), "put", captured=True, sure=sure)
        else:
            scene.wrote(command, act.subject, act.what, sure=sure)


def _surely_happened(act: PythonAct, crash_line: int | None, status: int | None) -> bool:
    if crash_line:
        # Code in a function, or on the line that crashed, may or may not have run.
        return act.line not in (None, crash_line)
    return not status  # A failure without a traceback could have come at any line.


def _crash_line(path: str | None, command: ReadCommand, scene: Scene) -> int | None:
    """The top-level line at which a traceback says that this source stopped."""
    if command.status == 0 or "Traceback (most recent call last)" not in scene.output:
        return None
    name = re.escape(path.rpartition("/")[2]) if path else "<(?:stdin|string)>"
    found = re.search(rf'{name}", line (\d{{1,7}}), in <module>', scene.output)
    return int(found[1]) if found else None


def _read_other(source: str, command: ReadCommand, scene: Scene) -> None:
    targets = []
    for pattern in _WRITES:
        targets += [found["path"] or UNKNOWN for found in pattern.finditer(source)]
    targets += _PERL_OPEN.findall(source)
    for target in targets:
        is_interpolated = "$" in target or "#{" in target
        scene.wrote(command, UNKNOWN if is_interpolated else target, sure=not command.status)
    if _OPAQUE.search(source):
        scene.effects.append(MayTest(command, otherwise=scene.doubt(command, "may have changed files")))


def _edits_in_place(command: ReadCommand, scene: Scene) -> bool:
    """Notes the files that `perl -i` or `ruby -i` edits. False if the command has no such option."""
    arguments = command.argv[1:]
    flag = next(filter(_IN_PLACE.fullmatch, arguments), None)
    if flag is None:
        return False
    if command.status:
        return True
    options = Options([word for word in arguments if word != flag], "-e -E -I -M -r")
    files = options.operands if options.has("-e -E") else options.operands[1:]
    for name in files:
        if f"Can't open {name}:" not in scene.output:
            scene.wrote(command, name)
    return True
