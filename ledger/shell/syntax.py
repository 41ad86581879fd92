"""Shell text as a tree, reduced to what decides which commands run and with which words, and what those expand to."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias

from msgspec import Struct

# Control characters that stand in a word for what its text alone does not give.
UNKNOWN = "\x00"
LAST_STATUS = "\x01"
OPEN_BRACE = "\x02"  # Unquoted, so it may expand.
CLOSE_BRACE = "\x03"
_BREAK = "\x04"

MAX_FIELDS = 64
MAX_VALUE_LENGTH = 200_000  # `x=$x$x`, repeated, doubles without end.


class Variable(Struct, frozen=True):
    name: str
    quoted: bool
    default: Word | None = None


class Substitution(Struct, frozen=True):
    """`$(...)`. Where `opaque`, the commands run but the value is something else, as in `<(...)` or `${x%$(y)}`."""

    script: Script
    opaque: bool = False


Word: TypeAlias = tuple[str | Variable | Substitution, ...]


class Redirect(Struct, frozen=True):
    """`text` feeds the word itself to the command: a heredoc or a here-string."""

    mode: Literal["write", "append", "read", "text"]
    target: Word
    stdout: bool = False


class Simple(Struct):
    words: list[Word]
    assignments: list[tuple[str, Word]] = []
    redirects: list[Redirect] = []
    span: tuple[int, int] | None = None  # Its place in the text, with its redirections. From `parse_with_spans`.


class Group(Struct):
    body: Script
    subshell: bool = False
    redirects: list[Redirect] = []
    span: tuple[int, int] | None = None


class Choice(Struct):
    """`if` or `case`: the condition runs, and any of the branches may."""

    condition: Script
    branches: list[Script]
    redirects: list[Redirect] = []


class Loop(Struct):
    body: Script
    variable: str | None = None
    values: list[Word] = []
    redirects: list[Redirect] = []
    condition: Script = []  # Of `while` or `until`.


class Function(Struct):
    name: str
    body: Script
    redirects: list[Redirect] = []


Stage: TypeAlias = Simple | Group | Choice | Loop | Function


class Pipeline(Struct):
    stages: list[Stage]
    joined_by: Literal["", "&&", "||"] = ""  # What links it to the pipeline before.
    negated: bool = False


class Chain(Struct):
    pipelines: list[Pipeline]
    background: bool = False


Script: TypeAlias = list[Chain]
Substitute: TypeAlias = Callable[[Substitution], str]


def literal(word: Word) -> str:
    """The word as far as its text gives it."""
    if len(word) == 1 and isinstance(word[0], str):
        return word[0]
    return "".join([part if isinstance(part, str) else UNKNOWN for part in word])


def expand(word: Word, variables: Mapping[str, str], substitute: Substitute) -> list[str]:
    """The arguments that a word becomes. What the text does not give becomes `UNKNOWN`."""
    text = _joined(word, variables, substitute, split=True)
    fields = [field for field in text.split(_BREAK) if field] if _BREAK in text else [text]
    if OPEN_BRACE not in text and CLOSE_BRACE not in text:
        return fields
    return [choice for field in fields for choice in _braces(field)]


def value(word: Word, variables: Mapping[str, str], substitute: Substitute) -> str:
    """A word where the shell does not split it, as in an assignment."""
    return _plain_braces(_joined(word, variables, substitute, split=False))


def _joined(word: Word, variables: Mapping[str, str], substitute: Substitute, split: bool) -> str:
    pieces = []
    for part in word:
        if isinstance(part, str):
            pieces.append(part)
        elif isinstance(part, Variable):
            fallback = value(part.default, variables, substitute) if part.default is not None else UNKNOWN
            text = variables.get(part.name, fallback)
            splits = split and (not part.quoted or part.name == "@")
            pieces.append((_BREAK.join(text.split()) or _BREAK) if splits else text)
        else:
            pieces.append(substitute(part))
    return "".join(pieces) if sum(map(len, pieces)) <= MAX_VALUE_LENGTH else UNKNOWN


def _plain_braces(text: str) -> str:
    return text.replace(OPEN_BRACE, "{").replace(CLOSE_BRACE, "}")


def _braces(field: str) -> list[str]:
    if field.count(OPEN_BRACE) > MAX_FIELDS:
        return [UNKNOWN]
    done: list[str] = []
    waiting = [field]
    while waiting:
        if len(done) + len(waiting) > MAX_FIELDS:
            return [field.partition(OPEN_BRACE)[0] + UNKNOWN]
        text = waiting.pop()
        end = text.find(CLOSE_BRACE)
        start = text.rfind(OPEN_BRACE, 0, max(end, 0))
        if start < 0:
            done.append(_plain_braces(text))
            continue
        inner = text[start + 1 : end]
        choices = inner.split(",") if "," in inner else ["{" + inner + "}"]
        waiting += (text[:start] + choice + text[end + 1 :] for choice in reversed(choices))
    return done
