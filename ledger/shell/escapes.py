"""What a backslash means in each kind of shell quoting."""

import re

_ANY_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
# In double quotes, a backslash only joins lines or escapes one of four characters.
_DOUBLE_QUOTED_ESCAPE = re.compile(r'\\(?:\n|([$`"\\]))')
# `\x41`, `\u0041`, `\101`, or a backslash before any one character.
_ANSI_C_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|[0-7]{1,3}|.)", re.DOTALL)
_CONTROL_CHARACTERS = {"n": "\n", "t": "\t", "r": "\r"}
_ESCAPE_OR_QUOTE = re.compile(r'\\.|"')


def unescape_bare(text: str) -> str:
    """For text outside any quotes."""
    if "\\" not in text:
        return text
    return _ANY_ESCAPE.sub(r"\1", text)


def unescape_double_quoted(source: bytes) -> str:
    text = source.decode("utf-8", "replace")
    if "\\" not in text:
        return text
    return _DOUBLE_QUOTED_ESCAPE.sub(r"\1", text)


def unescape_ansi_c(text: str) -> str:
    """For the inside of `$'...'`."""
    return _ANSI_C_ESCAPE.sub(_ansi_c_character, text)


def _ansi_c_character(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "xu" and len(code) > 1:
        return chr(int(code[1:], 16))
    if code[0] in "01234567":
        return chr(int(code, 8))
    return _CONTROL_CHARACTERS.get(code, code)


def escape_double_quotes(text: str) -> str:
    """Puts a backslash before each double quote that has none."""

    def escape(found: re.Match[str]) -> str:
        return '\\"' if found[0] == '"' else found[0]

    return _ESCAPE_OR_QUOTE.sub(escape, text)
