"""A short cut for the commonest shell text: literal words joined by pipes, `&&` and `;`.

It gives the same tree as the grammar does, several times sooner, and declines anything else.
"""

import re

from .syntax import Chain, Pipeline, Script, Simple

_BARE = r"[\w./:,=+@%*-]++"
# A bare word, or a quoted one in which nothing expands and no backslash has a meaning.
_WORD = rf"""{_BARE}|'[^']*+'|"(?>(?:[^"$`\\]|\\[^"$`\\\n])*)\""""
# A program, its words with one blank before each, and perhaps a closing `2>&1`.
_COMMAND = rf"[A-Za-z./][\w./-]*+(?>(?: (?!2>&1)(?:{_WORD}))*)(?: 2>&1)?"
_PLAIN = re.compile(rf"{_COMMAND}(?>(?:(?: \| | && |; ){_COMMAND})*)", re.ASCII)
_TOKEN = re.compile(rf"2>&1|&&|[|;]|{_WORD}", re.ASCII)
_KEYWORD = re.compile(
    r"if|then|else|elif|fi|for|while|until|do|done|case|esac|function|select|export|declare|typeset|local|readonly"
)


def parse_plain(text: str) -> Script | None:
    """None if the text is not that simple."""
    if not _PLAIN.fullmatch(text):
        return None
    command = Simple([])
    script = [Chain([Pipeline([command])])]
    for token in _TOKEN.findall(text):
        if token == "|":
            command = Simple([])
            script[-1].pipelines[-1].stages.append(command)
        elif token == "&&":
            command = Simple([])
            script[-1].pipelines.append(Pipeline([command], joined_by="&&"))
        elif token == ";":
            command = Simple([])
            script.append(Chain([Pipeline([command])]))
        elif not command.words and _KEYWORD.fullmatch(token):
            return None
        elif token[0] in "'\"":
            command.words.append((token[1:-1],))
        elif token != "2>&1":
            command.words.append((token,))
    return script
