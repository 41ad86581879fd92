"""Takes known shapes of secret out of anything that is about to be stored."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from ahocorasick_rs import BytesAhoCorasick, Implementation

from ..base.errors import BadInput
from ..core.events import TextErased, Tombstone
from .tombstones import spans_of

MARK = "[REDACTED]"

_SECRET_WORD = r"(?:password|passwd|passphrase|secret|token|api[_-]?key|access[_-]?key|secret[_-]?key|private[_-]?key)"
_SECRET_CLUES = ("passw", "passphrase", "secret", "token", "apikey", "_key", "-key", "accesskey", "privatekey")
_NOT_A_VALUE = r"(?![$<{%*\[(])"  # A variable, a placeholder, or an earlier redaction.

# Each shape: lower-case clues, one of which the text must hold, and a pattern. Its group, or else all of it, goes.
# One pass finds every clue, so most text meets no pattern at all. Patterns start with a literal where they
# can, and look behind afterwards, because `re` then skips ahead instead of trying each position.
_SHAPES: tuple[tuple[tuple[str, ...], str], ...] = (
    (("private key",), r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----((?:[\w\s+/=:,.\\]|-(?!----)){16,})"),
    (("akia", "asia"), r"A(?<![A-Z0-9]A)[KS]IA[A-Z0-9]{16}(?![A-Z0-9])"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{30,}"),
    (("github_pat_",), r"github_pat_\w{22,}"),
    (("glpat-",), r"glpat-[\w-]{20,}"),
    (("sk-",), r"sk-(?<![A-Za-z0-9]sk-)(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|[A-Za-z0-9]{20,})"),
    (("k_live_", "k_test_"), r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    (("whsec_",), r"whsec_[A-Za-z0-9+/=]{24,}"),
    (("xox",), r"xox[abeprs]-[A-Za-z0-9-]{10,}"),
    (("hooks.slack.com",), r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})"),
    (("aiza",), r"AIza[\w-]{35}"),
    (("ya29.",), r"ya29\.[\w-]{20,}"),
    (("npm_",), r"npm_[A-Za-z0-9]{36}"),
    (("pypi-age",), r"pypi-AgE[\w-]{50,}"),
    (("hf_",), r"hf_[A-Za-z0-9]{34,}"),
    (("eyj",), r"eyJ(?<![\w-]eyJ)[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    (("://",), rf"://[^\s/:@]{{0,256}}:{_NOT_A_VALUE}([^\s/\"']{{1,256}})@(?=[\w\[])"),
    (("bearer ",), r"(?i:bearer) +((?=[A-Za-z_.~+/-]{0,64}\d)[\w.~+/=-]{12,})"),
    (("authorization",), r"(?i:authorization)[\"']?: *[\"']?(?i:basic|bearer|token) +([\w.~+/=-]{8,})"),
    (("mysql", "mariadb"), rf"(?:mysql|mariadb)\w{{0,8}} (?:[^\n|;&]{{0,300}}? )?-p[\"']?{_NOT_A_VALUE}([^\s\"']+)"),
    (("sshpass",), rf"sshpass -p ?[\"']?{_NOT_A_VALUE}([^\s\"']+)"),
    (("redis-cli",), rf"redis-cli (?:[^\n|;&]{{0,300}}? )?-a [\"']?{_NOT_A_VALUE}([^\s\"']+)"),
    (("docker",), rf"docker login (?:[^\n|;&]{{0,300}}? )?-p [\"']?{_NOT_A_VALUE}([^\s\"']+)"),
    (("curl",), rf"curl [^\n]{{0,300}}?(?:-u|--user)[ =][\"']?[^\s:]{{1,128}}:{_NOT_A_VALUE}([^\s\"']+)"),
)
# These follow a word such as `password`, and are tried only where one stands.
_NAME_TAIL = r"(?:phrase|or?d|d|[_-]?key)?"
_ASSIGNED = rf"{_NAME_TAIL}(?:\\?[\"'])? *(?::|=|:=|=>) *\\?[\"']{_NOT_A_VALUE}([^\s\"'\\]{{8,}})\\?[\"']"
_IN_A_WORD = r"[^\s\"'&;,()\[\]\\]"
_MOST_NAMES_IN_A_WORD = 32
_MOST_WORDS = 64
_UNQUOTED = rf"{_NAME_TAIL}(?:=|: +| = ){_NOT_A_VALUE}({_IN_A_WORD}{{6,}}+)(?![^\s\"'&;,\\])"
_FLAG = rf"{_NAME_TAIL} +{_NOT_A_VALUE}(?!-)[\"']?([^\s\"']{{6,}})"
_GIVEN_A_VALUE = rf"{_NAME_TAIL}(?:\\?[\"'])?(?: *[:=]| +\S{{6}})"
_SECRET_NAME = rf"(?i)(?:^|[\w.-]*?){_SECRET_WORD}$|^authorization$|^cookie$"


@cache
def _compiled(pattern: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(pattern, flags | re.ASCII)


_CLUES = (*(clue for clues, _ in _SHAPES for clue in clues), *_SECRET_CLUES, "cookie")
_PATTERNS_OF = {clue: [pattern for clues, pattern in _SHAPES if clue in clues] for clue in _CLUES}
_find_clues = BytesAhoCorasick(
    [clue.encode() for clue in _CLUES], implementation=Implementation.DFA
).find_matches_as_indexes


class Redactor:
    """The built-in shapes, and a project's own patterns."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._own = [re.compile(pattern) for pattern in patterns]
        self._tombstones: list[Tombstone] = []
        self.erased_until_us: dict[str | None, int] = {}  # By run.

    def learn(self, erased: TextErased) -> None:
        self._tombstones += filter(None, [erased.tombstone])
        for run in erased.runs:
            self.erased_until_us[run] = max(erased.until_us or 0, self.erased_until_us.get(run, 0))

    def for_permanent_text(self) -> Redactor:
        """Without the erased texts: taking a common word out of a contract could change what it means."""
        return Redactor(pattern.pattern for pattern in self._own)

    def suspects(self, data: bytes) -> bool:
        """False only if nothing in this text, or in the data that this JSON stands for, can be a secret."""
        return bool(self._own or self._tombstones or _find_clues(data.lower()))

    def text(self, text: str) -> str:
        """The same object comes back if nothing changed."""
        spans = self._spans(text)
        return _blank(text, spans) if spans else text

    def _spans(self, text: str) -> list[tuple[int, int]]:
        spans = [_span(match) for pattern in self._own for match in pattern.finditer(text)] if self._own else []
        for tombstone in self._tombstones:
            spans += spans_of(tombstone, text)
        plain = text.encode("ascii", "replace").lower()  # A byte for each character, so that positions agree.
        if found := _find_clues(plain, True):
            clues, lowered = {_CLUES[index] for index, _, _ in found}, plain.decode()
            for pattern in {pattern for clue in clues for pattern in _PATTERNS_OF[clue]}:
                spans += map(_span, _compiled(pattern).finditer(text))
            spans += _values_after(text, lowered, [end for index, _, end in found if _CLUES[index] in _SECRET_CLUES])
        return spans

    def _words(self, words: list[str]) -> list[str]:
        """A command line, in which it is the words around a secret that give it away."""
        spans, start, clean = self._spans(" ".join(words)), 0, []
        for word in words:
            inside = [(max(first - start, 0), min(last - start, len(word))) for first, last in spans]
            clean.append(_blank(word, inside))
            start += len(word) + 1
        return clean

    def value(self, value: Any) -> Any:
        """Plain data with its strings redacted. The same object comes back if nothing changed."""
        try:
            return self._value(value)
        except RecursionError:
            raise BadInput("The data is nested too deeply, or holds itself. Record plainer data.") from None

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            fields = {self._value(name): MARK if _is_secret(name, v) else self._value(v) for name, v in value.items()}
            return value if fields == value else fields
        if isinstance(value, list | tuple):
            items = [MARK if at and _is_flag(value[at - 1], v) else self._value(v) for at, v in enumerate(value)]
            if 1 < len(items) <= _MOST_WORDS and all(isinstance(item, str) and len(item) < 1000 for item in items):
                items = self._words(items)
            return value if items == list(value) else items
        if self._tombstones and isinstance(value, int | float) and MARK in self.text(str(value)):
            return MARK
        return value

    def content(self, data: bytes) -> bytes:
        try:
            return self.text(data.decode()).encode()
        except UnicodeDecodeError:
            encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") and len(data) % 2 == 0 else "latin-1"
        text = data.decode(encoding, "replace")
        redacted = self.text(text)
        return data if redacted is text else redacted.encode(encoding)


def _span(match: re.Match[str]) -> tuple[int, int]:
    return match.span(1 if match.lastindex else 0)


def _values_after(text: str, lowered: str, ends: list[int]) -> list[tuple[int, int]]:
    """In `token=token=...` each value runs to the end of the word. Past a few, the rest of that word goes unread."""
    spans, word_end, names = [], 0, 0
    for end in ends:
        if not (given := _compiled(_GIVEN_A_VALUE).match(lowered, end)):
            continue
        if end >= word_end and (word := _compiled(_IN_A_WORD + "*").match(text, end)):
            word_end, names = word.end(), 0
        names += 1
        if names > _MOST_NAMES_IN_A_WORD and given.end() + 1 < word_end:
            spans.append((given.end(), word_end))
        else:
            spans += _value_after(text, lowered, end)
    return spans


def _value_after(text: str, lowered: str, end: int) -> list[tuple[int, int]]:
    """Where the value is, if the name that ends near `end` is a secret's."""
    name = _compiled(r"[\w-]*").match(lowered[max(0, end - 64) : end][::-1])
    start = end - (name.end() if name else 0)
    for pattern in (_ASSIGNED, _UNQUOTED, _FLAG):
        match = _compiled(pattern, re.IGNORECASE).match(text, end)
        whole_name = match and _compiled(r"[\w-]*").match(lowered, start)
        if not match or not whole_name or not _compiled(_SECRET_WORD + "$").search(whole_name[0]):
            continue
        # Unquoted, `token=token` is code; an environment variable, flag or URL parameter is not.
        literal = text[start:end].isupper() or text[start] == "-" or text[start - 1 : start] in ("?", "&")
        random = any(map(str.isdigit, match[1])) and not match[1].isdigit() and "." not in match[1]
        if pattern is _ASSIGNED or (text.startswith("--", start) if pattern is _FLAG else literal or random):
            return [match.span(1)]
    return []


def _is_secret(name: object, value: object) -> bool:
    if not (isinstance(name, str) and isinstance(value, str) and len(value) >= 4):
        return False
    return _compiled(_SECRET_NAME).match(name[-64:]) is not None


def _is_flag(flag: object, value: object) -> bool:
    return isinstance(flag, str) and flag.startswith("--") and _is_secret(flag, value)


def _blank(text: str, spans: list[tuple[int, int]]) -> str:
    parts, at = [], 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if start >= at:
            parts += [text[at:start], MARK]
        at = max(at, end)
    return "".join(parts) + text[at:]
