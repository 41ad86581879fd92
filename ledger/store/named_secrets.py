"""Finds a secret by the name that it is given, as in `DB_PASSWORD=...`, and tells it from code and prose."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

_KEYS = "api access secret private signing encryption master account license auth app client subscription"
_LOGINS = "db database mysql pg postgres redis mongo smtp mail ftp ssh admin user root proxy key store"
# A password can be any text. The other secrets are made by machines, and their names also have harmless uses.
_PASSWORDS = (
    *("password", "passwd", "passphrase", "_pwd", ";pwd", "; pwd", "sshpass", "storepass", "keypass"),
    *(f"{login}_pass" for login in _LOGINS.split()),
)
NAMES = (*_PASSWORDS, "secret", "token", "_auth", *(f"{kind}{gap}key" for kind in _KEYS.split() for gap in ("", *"_-")))

_TAIL = r"(?:[_-]?(?:base(?:64)?|b64|hex|data|value|prod(?:uction)?|staging|dev|live|confirm(?:ation)?|\d{1,2}))?"
_QUOTE = r"\\?[\"']"
# What stands between a name and its value.
_LINK = rf"""(?ix) {_TAIL} (?:
      (?P<assigned> (?:{_QUOTE}\]?)? (?: :\ ?[\w&\[\]|\ ]{{1,24}}\ (?==) | \ string\ (?==) )?
                    [ \t]{{0,40}} (?: := | => | [:?]?=(?![=~]) | :(?!:) ) [ \t]{{0,40}} )
    | (?P<entry> (?:{_QUOTE})? ,? (?:\s|\\n){{1,40}} (?:{_QUOTE})? value (?:{_QUOTE})? [:=]\ ? )
    | (?P<argument> {_QUOTE} ,\ ? (?={_QUOTE}) )
    | (?P<element> > (?=[^<\n]{{1,256}}</) )
    | (?P<spaced> [ \t] (?![-=\s]) ) )"""
_QUOTED = r"""[bru]?(\\?["'])((?>(?:(?!\1)(?:[^\\\n]|\\[^n\n])){1,256}))"""
_REST_OF_WORD = r"[^\s\"'`\\]"
_PLACEHOLDER = (
    r"[<{%*\[(#]|\.\.\.|…|\$(?:[{(]|[A-Z0-9_]+\b|[a-z0-9_]+\b|[A-Za-z_]+\b)|~?\.{0,2}/[a-z.]+/|\w+://"
    r"|(?i:true|false|none|null|nil|undefined|string|required|optional|x+|-+)$"
)
_RANDOM = r"\d[A-Za-z]{0,30}[a-z]\d"
_EXPRESSION = r"[&*!@]?[A-Za-z_][\w-]*(?:(?:\??\.|::|->)[A-Za-z_]|[(\[<{}])"
_IDENTIFIER = r"[&*]?(?:[A-Z]?[a-z]+(?:[A-Z][a-z]*|_[a-z]+)+|[A-Z][a-z]+|[A-Z_]+|_\w+|u?int\d+|bytes\d+)$"
_LINE_START = r"(?:^|\n|\\n)[ \t\d→+-]*$"
_COMMAND = r"(?:\blogin\s+\S+\s+password|(?:\bENV|\bsetx|\bsetenv|\b(?:config|configure) set|\bset -g?x) \S+)$"


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Only when first needed, since a hook seldom meets a secret."""
    return re.compile(pattern, re.ASCII)


def is_secret_name(name: str) -> bool:
    ending = compiled(_TAIL + "$").sub("", name[-64:].lower())
    return ending.endswith(NAMES) or ending in ("authorization", "proxy-authorization", "cookie", "set-cookie")


def values_after(text: str, ends: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Where the secrets are, given where each of NAMES ends. A value is judged by its start, so time is linear."""
    done = 0
    for end in sorted(set(ends)):
        if end > done and (link := compiled(_LINK).match(text, end)) and (span := _value(text, end, link)):
            done = span[1]
            yield span


def _value(text: str, end: int, link: re.Match[str]) -> tuple[int, int] | None:
    before = text[max(0, end - 128) : end]
    lead = before.rstrip("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")
    name, how = before[len(lead) :], link.lastgroup
    is_password, is_flag = before.lower().endswith(_PASSWORDS), name.startswith("-")
    quoted = compiled(_QUOTED).match(text, link.end())
    if how == "spaced" and not (is_flag or compiled(_COMMAND).search(before) or (quoted and name == "PASSWORD")):
        return None
    if how == "argument" and not compiled(r"(?i)(?:set|put|add|env|get)\w*\(\\?[\"']$").search(lead):
        return None
    if how == "element":
        stop = text.index("<", link.end())
        return (link.end(), stop) if lead.endswith("<") and _is_literal(text[link.end() : stop], is_password) else None
    if quoted:
        start, stop = quoted.span(2)
        if not text.startswith(quoted[1], stop):  # It is very long, or the quote was the end of a string.
            stop = _end_of(_REST_OF_WORD, text, start) if stop - start >= 256 and " " not in quoted[2] else start
        return (start, stop) if _is_literal(text[start:stop], is_password) else None

    in_url, in_list = lead.endswith(("?", "&")), lead.rstrip(" ").endswith(";") or name == "pwd"
    letters = r"[^\s\"'`\\&;#)]" if in_url else r"[^\s\"'`\\;]" if in_list else _REST_OF_WORD
    start = link.end()
    stop = _end_of(letters, text, start, 256)
    value = text[start:stop].rstrip(",;:.)]}")
    is_setting = how == "spaced" or (link[0].endswith("=") and " " not in link[0] and (name.isupper() or is_flag))
    is_whole_line = text[stop : stop + 1] in "\r\n" and compiled(_LINE_START).search(lead) is not None
    stands_alone = stop == start + len(value) and (is_whole_line or link[0] == "=")  # No comma or bracket follows.
    if compiled(r"[A-Z_]+$").match(value) and (
        (is_flag and how == "spaced") or name.upper().replace("-", "_").endswith(value)
    ):
        return None  # A name in the value's place, as in `--token TOKEN` or `API_KEY=API_KEY`.
    if not _is_bare_secret(value, is_password, is_setting or in_url or (in_list and link[0] == "="), stands_alone):
        return None
    return start, _end_of(letters, text, start) if stop - start == 256 else start + len(value)


def _end_of(letters: str, text: str, start: int, most: int | None = None) -> int:
    word = compiled(f"{letters}{{0,{most or ''}}}").match(text, start)
    return word.end() if word else start


def _is_literal(value: str, is_password: bool) -> bool:
    """Whether quoted text is a secret, and not a label, a message or the name of a variable that holds one."""
    if len(value) < (4 if is_password else 8) or compiled(_PLACEHOLDER).match(value):
        return False
    if " " in value:
        return is_password and not compiled(r"(?i:passw|\bmust\b|\brequired\b)|^[A-Z][a-z]+ |^[ ,)+]|\.$").search(value)
    return not compiled(r"(?i:password:?)$|[A-Z]+(?:_[A-Z]+)+$|[a-z_]*(?:\.[a-z_]+){2,}$").match(value)


def _is_bare_secret(value: str, is_password: bool, is_setting: bool, stands_alone: bool) -> bool:
    """`token=token` is code. In an environment variable, a flag or a URL, the same word is a value."""
    if len(value) < (4 if is_password and is_setting else 6) or compiled(_PLACEHOLDER).match(value):
        return False
    if value.isdigit():
        return is_password
    if compiled(_EXPRESSION).match(value):
        return bool(compiled(_RANDOM).search(value[:32])) or (is_setting and not compiled(r"[(\[]|env\.").search(value))
    if is_setting:
        return True
    if compiled(_IDENTIFIER).match(value) or not value.isascii():
        return False
    return any(map(str.isdigit, value)) or (is_password and stands_alone and not is_secret_name(value))
