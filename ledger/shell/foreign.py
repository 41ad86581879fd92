"""Text for cmd and PowerShell. Its exit codes cannot be noted, so this only tells which of them could be hidden."""

import re

from .exits import Failure, ShellCommand
from .wrappers import unwrap

_SHELL = re.compile(r"(?i)(?:.*[/\\])?(cmd|pwsh|powershell)(?:\.exe)?")
# In both shells a token is a redirection such as `2>&1`, a separator, or a word with any quoted parts.
_CMD_TOKEN = re.compile(r'\d?>&\d|&&|[&|\n]|(?:"[^"]*"|[^\s&|])+')
_POWERSHELL_TOKEN = re.compile(r"""\d?>&\d|&&|[&|\n;(){}]|(?:"[^"$]*"|'[^']*'|[^\s&|;(){}])+""")
# A closing `; exit $LASTEXITCODE`, which hides nothing.
_HANDS_ON_ITS_CODE = re.compile(r"(?i)[;\n]\s*exit \$LASTEXITCODE[;\s]*$")
# How the options of PowerShell that take a value start, such as `-ExecutionPolicy`.
_VALUE_OPTIONS = ("-ex", "-ep", "-wo", "-wd", "-wi", "-in", "-ou", "-v", "-conf")
# These run another command, and do not pass on its exit code.
_LOSE_THE_CODE = ("start", "start-process", "start-job", "invoke-expression", "iex", "for", "if")
_SEPARATORS = frozenset("&|\n;(){}")


def with_hidden_commands(commands: list[ShellCommand]) -> list[ShellCommand]:
    """The commands, followed by those inside their `cmd /c` or PowerShell text whose failure would be hidden."""
    result = list(commands)
    for command in commands:
        if command.failure < Failure.HANDLED:
            for argv in _hidden_by(command.argv):
                result.append(ShellCommand(argv, Failure.PASSED_OVER))
    return result


def _hidden_by(argv: list[str]) -> list[list[str]]:
    commands: list[list[str]] = [[]]
    start_of_last_chain = 0  # Only the last chain of commands joined by `&&` gives the text its exit code.
    for token in _tokens_of_text(argv):
        if token == "&&":
            commands.append([])
        elif token in _SEPARATORS:
            start_of_last_chain = len(commands)
            commands.append([])
        else:
            commands[-1].append(token.strip("\"'"))

    hidden = []
    for index, words in enumerate(commands):
        if not words:
            continue
        if index < start_of_last_chain or words[0].lower() in _LOSE_THE_CODE:
            hidden.append(words)
        else:
            hidden += _hidden_by(words)
    return hidden


def _tokens_of_text(argv: list[str]) -> list[str]:
    """Empty unless the command gives text to cmd or PowerShell, perhaps through wrappers."""
    shell = _SHELL.fullmatch(argv[0])
    while shell is None:
        wrapped = unwrap(argv)
        if wrapped is None or not wrapped.argv:
            return []
        argv = wrapped.argv
        shell = _SHELL.fullmatch(argv[0])
    if shell[1].lower() == "cmd":
        return _cmd_tokens(argv[1:])
    return _powershell_tokens(argv[1:])


def _cmd_tokens(arguments: list[str]) -> list[str]:
    """The text is all that follows `/c` or `/k`, with or without a blank."""
    for index, word in enumerate(arguments):
        switch = word.lstrip("/")
        if switch.lower().startswith(("c", "k")):
            text = " ".join([switch[1:], *arguments[index + 1 :]])
            return _CMD_TOKEN.findall(text.strip())
    return []


def _powershell_tokens(arguments: list[str]) -> list[str]:
    """The text starts after `-Command`, or at the first word that is no option. Options may be abbreviated."""
    words = iter(arguments)
    for word in words:
        if not word.startswith(("-", "/")):
            return _split_powershell_text([word, *words])
        option = "-" + word.lower()[1:]
        if option in ("-e", "-ec") or option.startswith("-en"):
            return ["-EncodedCommand", ";"]  # Text that cannot be read may hide anything.
        if option != "-" and "-file".startswith(option):
            return []
        if option.startswith(_VALUE_OPTIONS):
            next(words, None)
        elif "-command".startswith(option):
            return _split_powershell_text(list(words))
    return []


def _split_powershell_text(words: list[str]) -> list[str]:
    text = " ".join(words).strip().rstrip(";")
    return _POWERSHELL_TOKEN.findall(_HANDS_ON_ITS_CODE.sub("", text))
