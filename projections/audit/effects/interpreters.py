"""Code that a command hands to an interpreter: inline, on its input, or in a script that the run wrote."""

import re

from msgspec.structs import replace

from runcard.ledger.shell.options import Options, names
from runcard.ledger.shell.syntax import UNKNOWN
from runcard.ledger.shell.wrappers import SHELLS

from ..places import resolve
from .python import acts_of
from .scene import Executed, MayTest, ReadCommand, Scene

PYTHON = re.compile(r"(?:python|pypy|ipython)[\d.]*|py")
PYTHON_VALUED = "-c -m -W -X"
# The options that give each its code.
INLINE_OPTIONS = {
    **dict.fromkeys(names("node nodejs tsx ts-node bun"), "-e --eval -p --print"),
    **dict.fromkeys(names("ruby Rscript lua osascript"), "-e"),
    "perl": "-e -E",
    "php": "-r",
}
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
    if program in SHELLS or program in ("source", "."):
        language, inline, valued = "shell", "", "-o -O"
    elif program in INLINE_OPTIONS:
        language, inline = "other", INLINE_OPTIONS[program]
        valued = inline + " -I -M -r --require --import --loader"
    else:
        language, inline, valued = "python", "-c", PYTHON_VALUED
    arguments = ["-p" if word == "-pe" and program == "node" else word for word in command.argv[1:]]
    options = Options(arguments, valued, stop=True)
    if options.has({"shell": "-n", "python": "-V", "other": "-c --check -v"}[language]) and not options.has(inline):
        return  # A syntax check, or a request for the version.
    operands = options.operands
    if options.has(inline):
        _read_source(language, "\n".join(options.values(inline)), None, command, scene, operands)
    elif not operands or operands[0] == "-" or (language == "shell" and options.has("-s")):
        _read_source(language, command.stdin, None, command, scene, operands[1:])
    else:
        read_script(command, scene, operands[0], operands[1:], language)


def read_script(command: ReadCommand, scene: Scene, name: str, arguments: list[str], language: str = "") -> None:
    path, source = resolve(name, command.cwd), scene.text_of(command, name)
    if "can't open file" in scene.output and f"{name.removeprefix('./')}'" in scene.output:
        return
    scene.effects.append(Executed(path))
    if not language:
        first = source.partition("\n")[0] if source.startswith("#!") else "sh"
        language = "python" if "python" in first else "shell" if first.rstrip().endswith("sh") else "other"
    _read_source(language, source, path, command, scene, arguments)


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
    if (acts := acts_of(source, path, arguments)) is None:
        if not re.search(r"^(?:Syntax|Indentation|Tab)Error", scene.output, re.MULTILINE):
            scene.unseen(command, "runs code that cannot be read")
        return
    stopped = _crash_line(path, command, scene)
    for act in acts:
        if stopped and act.line is not None and act.line > stopped:
            continue
        # A function may or may not have been reached before a crash, or a deliberate exit.
        sure = not ((stopped and act.line in (None, stopped)) or (command.status and not stopped))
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


def _crash_line(path: str | None, command: ReadCommand, scene: Scene) -> int | None:
    """The top-level line at which a traceback says that this source stopped."""
    if command.status == 0 or "Traceback (most recent call last)" not in scene.output:
        return None
    name = re.escape(path.rpartition("/")[2]) if path else "<(?:stdin|string)>"
    found = re.search(rf'{name}", line (\d{{1,7}}), in <module>', scene.output)
    return int(found[1]) if found else None


def _read_other(source: str, command: ReadCommand, scene: Scene) -> None:
    targets = [found["path"] or UNKNOWN for pattern in _WRITES for found in pattern.finditer(source)]
    for target in targets + _PERL_OPEN.findall(source):
        scene.wrote(command, UNKNOWN if "$" in target or "#{" in target else target, sure=not command.status)
    if _OPAQUE.search(source):
        scene.effects.append(MayTest(command, otherwise=scene.doubt(command, "may have changed files")))


def _edits_in_place(command: ReadCommand, scene: Scene) -> bool:
    if (flag := next(filter(None, map(_IN_PLACE.fullmatch, command.argv[1:])), None)) is None:
        return False
    options = Options([word for word in command.argv[1:] if word != flag[0]], "-e -E -I -M -r")
    files = options.operands if options.has("-e -E") else options.operands[1:]
    for name in () if command.status else files:
        if f"Can't open {name}:" not in scene.output:
            scene.wrote(command, name)
    return True
