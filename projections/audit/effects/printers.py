"""Programs that only print. Each reader returns what was printed, as far as the text gives it."""

from collections.abc import Callable

from runcard.ledger.shell.options import Options, names
from runcard.ledger.shell.syntax import UNKNOWN

from ..places import resolve
from .scene import ReadCommand, Scene

_SEARCH_VALUED = "-e -f -A -B -C -m -g -t -T --regexp --glob --type --include --exclude --max-count"


def _view(command: ReadCommand, scene: Scene) -> str:
    program = command.program
    options = Options(command.argv[1:], "-n -c --lines --bytes" if program in ("head", "tail") else "")
    for name in options.operands:
        scene.looked(command, name)
    if program != "cat" or options.given:
        return UNKNOWN
    texts = [scene.text_of(command, name) for name in options.operands or ["-"]]
    return UNKNOWN if UNKNOWN in texts else "".join(texts)


def _search(command: ReadCommand, scene: Scene) -> str:
    options = Options(command.argv[1:], _SEARCH_VALUED)
    files = options.operands if options.has("-e -f --regexp") else options.operands[1:]
    is_recursive = command.program not in ("grep", "egrep", "fgrep") or options.has("-r -R")
    if not files and is_recursive:
        files = ["."]
    term = options.value("-e --regexp") or "".join(options.operands[:1])
    for name in files:
        scene.looked(command, name, term)
    return UNKNOWN


def _echo(command: ReadCommand, scene: Scene) -> str:
    words = command.argv[1:]
    option = None
    if words and words[0] in ("-e", "-n"):
        option = words.pop(0)
    text = " ".join(words) + "\n"
    if option == "-e":
        return text.replace("\\n", "\n")
    return text


def _printf(command: ReadCommand, scene: Scene) -> str:
    if len(command.argv) == 1:
        return UNKNOWN
    template = command.argv[1].replace("\\n", "\n")
    if template in ("%s\n", "%s"):
        return "".join(template % word for word in command.argv[2:])
    return template.replace("%s", UNKNOWN)


def _mktemp(command: ReadCommand, scene: Scene) -> str:
    operands = Options(command.argv[1:], "-t -p").operands
    template = operands[0] if operands else "temporary"
    return resolve(template, "/tmp")


PRINTERS: dict[str, Callable[[ReadCommand, Scene], str]] = {
    **dict.fromkeys(names("cat nl less more bat batcat tac zcat strings od hexdump head tail"), _view),
    **dict.fromkeys(names("grep egrep fgrep rg ag ack ugrep mgrep zgrep"), _search),
    "echo": _echo,
    "printf": _printf,
    "mktemp": _mktemp,
    "pwd": lambda command, scene: command.cwd,
}
