"""Text for cmd and PowerShell. Its exit codes cannot be noted, so this only tells which of them could be hidden."""

import re

from .exits import Failure, ShellCommand
from .wrappers import unwrap

_SHELL = re.compile(r"(?i)(?:.*[/\\])?(cmd|pwsh|powershell)(?:\.exe)?")
_CMD_TOKEN = re.compile(r'\d?>&\d|&&|[&|\n]|(?:"[^"]*"|[^\s&|])+')
_POWERSHELL_TOKEN = re.compile(r"""\d?>&\d|&&|[&|\n;(){}]|(?:"[^"$]*"|'[^']*'|[^\s&|;(){}])+""")
_HANDS_ON_ITS_CODE = re.compile(r"(?i)[;\n]\s*exit \$LASTEXITCODE[;\s]*$")
_VALUE_OPTIONS = ("-ex", "-ep", "-wo", "-wd", "-wi", "-in", "-ou", "-v", "-conf")
_LOSE_THE_CODE = ("start", "start-process", "start-job", "invoke-expression", "iex", "for", "if")
_SEPARATORS = frozenset("&|\n;(){}")


def with_hidden_commands(commands: list[ShellCommand]) -> list[ShellCommand]:
    """The commands, and after them each one whose failure they have cmd or PowerShell hide."""
    counted = (command for command in commands if command.failure < Failure.HANDLED)
    return commands + [ShellCommand(argv, Failure.PASSED_OVER) for each in counted for argv in _hidden(each.argv)]


def _hidden(argv: list[str]) -> list[list[str]]:
    while not (shell := _SHELL.fullmatch(argv[0])):
        if not (wrapped := unwrap(argv)) or not wrapped.argv:
            return []
        argv = wrapped.argv
    tokens = _cmd_tokens(argv[1:]) if shell[1].lower() == "cmd" else _powershell_tokens(argv[1:])
    commands: list[list[str]] = [[]]
    shown_from = 0  # Only a last chain of commands joined by `&&` gives the text its exit code.
    for token in tokens:
        if token == "&&" or token in _SEPARATORS:
            commands.append([])
            shown_from = shown_from if token == "&&" else len(commands) - 1
        else:
            commands[-1].append(token.strip("\"'"))
    hidden = []
    for at, words in enumerate(commands):
        if words:
            hidden += [words] if at < shown_from or words[0].lower() in _LOSE_THE_CODE else _hidden(words)
    return hidden


def _cmd_tokens(arguments: list[str]) -> list[str]:
    at = next((at for at, word in enumerate(arguments) if word.lower().lstrip("/")[:1] in ("c", "k")), None)
    if at is None:
        return []
    return _CMD_TOKEN.findall(" ".join([arguments[at].lstrip("/")[1:], *arguments[at + 1 :]]).strip())


def _powershell_tokens(arguments: list[str]) -> list[str]:
    words = iter(arguments)
    for word in words:
        option = "-" + word.lower()[1:] if word.startswith(("-", "/")) else ""
        if option in ("-e", "-ec") or option.startswith("-en"):
            return ["-EncodedCommand", ";"]  # Text that cannot be read may hide anything.
        if option[1:] and "-file".startswith(option):
            return []
        if option.startswith(_VALUE_OPTIONS):
            next(words, None)
        elif not option or "-command".startswith(option):
            text = " ".join([*([] if option else [word]), *words]).strip().rstrip(";")
            return _POWERSHELL_TOKEN.findall(_HANDS_ON_ITS_CODE.sub("", text))
    return []
