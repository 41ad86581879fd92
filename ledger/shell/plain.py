"""A short cut for the commonest shell text: literal words joined by pipes, `&&` and `;`.

It gives the same tree as the grammar does, several times sooner, and declines anything else.
"""

import re

from .syntax import Chain, Pipeline, Script, Simple

_BARE = r"[\w./:,=+@%*-]++"
_WORD = rf"""{_BARE}|'[^']*+'|"(?:[^"$`\\]|\\[^"$`\\\n])*+\""""
_COMMAND = rf"[A-Za-z./][\w./-]*+(?: (?!2>&1)(?:{_WORD}))*+(?: 2>&1)?"
_PLAIN = re.compile(rf"{_COMMAND}(?:(?: \| | && |; ){_COMMAND})*+", re.ASCII)
_TOKEN = re.compile(rf"2>&1|&&|[|;]|{_WORD}", re.ASCII)
_KEYWORD = re.compile(
    r"if|then|else|elif|fi|for|while|until|do|done|case|esac|function|select|export|declare|typeset|local|readonly"
)


def parse_plain(text: str) -> Script | None:
    if not _PLAIN.fullmatch(text):
        return None
    command = Simple([])
    script = [Chain([Pipeline([command])])]
    for token in _TOKEN.findall(text):
        if token in ("|", "&&", ";"):
            command = Simple([])
            if token == "|":
                script[-1].pipelines[-1].stages.append(command)
            elif token == "&&":
                script[-1].pipelines.append(Pipeline([command], "&&"))
            else:
                script.append(Chain([Pipeline([command])]))
        elif not command.words and _KEYWORD.fullmatch(token):
            return None
        elif token != "2>&1":
            command.words.append((token[1:-1] if token[0] in "'\"" else token,))
    return script
