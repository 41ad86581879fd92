"""Shell text as a tree, reduced to what decides which commands run and with which words, and what those expand to."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias

from msgspec import Struct

# Control characters that stand in a word for what its text alone does not give.
UNKNOWN = "\x05"  # Not NUL, at which `normpath` cuts a path short before Python 3.11.5.
LAST_STATUS = "\x01"  # `$?`. It is doubled for `PIPESTATUS`.
OPEN_BRACE = "\x02"  # Unquoted, so it may expand.
CLOSE_BRACE = "\x03"
_BREAK = "\x04"  # Where an unquoted variable splits a word into several arguments.

MAX_FIELDS = 64
MAX_VALUE_LENGTH = 200_000  # `x=$x$x`, repeated, doubles without end.


class Variable(Struct, frozen=True):
    name: str
    quoted: bool
    default: Word | None = None  # As in `${name:-default}`.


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
    """A program with its arguments, or only assignments."""

    words: list[Word]
    assignments: list[tuple[str, Word]] = []
    redirects: list[Redirect] = []
    span: tuple[int, int] | None = None  # Its place in the text, with its redirections. From `parse_with_spans`.


class Group(Struct):
    """`{ ...; }`, or the subshell `( ... )`."""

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
    variable: str | None = None  # Of `for variable in values`.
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
    """Pipelines joined by `&&` and `||`."""

    pipelines: list[Pipeline]
    background: bool = False


Script: TypeAlias = list[Chain]
Substitute: TypeAlias = Callable[[Substitution], str]


def literal(word: Word) -> str:
    """The word as far as its text gives it."""
    if len(word) == 1 and isinstance(word[0], str):
        return word[0]
    text = ""
    for part in word:
        if isinstance(part, str):
            text += part
        else:
            text += UNKNOWN
    return text


def expand(word: Word, variables: Mapping[str, str], substitute: Substitute) -> list[str]:
    """The arguments that a word becomes. What the text does not give becomes `UNKNOWN`."""
    text = _joined(word, variables, substitute, split=True)
    fields = [text]
    if _BREAK in text:
        fields = [field for field in text.split(_BREAK) if field]
    if OPEN_BRACE not in text and CLOSE_BRACE not in text:
        return fields
    arguments = []
    for field in fields:
        arguments += _expand_braces(field)
    return arguments


def value(word: Word, variables: Mapping[str, str], substitute: Substitute) -> str:
    """A word where the shell does not split it, as in an assignment."""
    return _plain_braces(_joined(word, variables, substitute, split=False))


def _joined(word: Word, variables: Mapping[str, str], substitute: Substitute, split: bool) -> str:
    """The word with its variables and substitutions put in. With `split`, `_BREAK` marks where it falls apart."""
    pieces = []
    for part in word:
        if isinstance(part, str):
            pieces.append(part)
        elif isinstance(part, Variable):
            default = UNKNOWN
            if part.default is not None:
                default = value(part.default, variables, substitute)
            text = variables.get(part.name, default)
            if split and (not part.quoted or part.name == "@"):
                text = _BREAK.join(text.split()) or _BREAK  # An empty value gives no argument at all.
            pieces.append(text)
        else:
            pieces.append(substitute(part))
    if sum(map(len, pieces)) > MAX_VALUE_LENGTH:
        return UNKNOWN
    return "".join(pieces)


def _plain_braces(text: str) -> str:
    return text.replace(OPEN_BRACE, "{").replace(CLOSE_BRACE, "}")


def _expand_braces(field: str) -> list[str]:
    """`a.{js,ts}` becomes `a.js` and `a.ts`."""
    if field.count(OPEN_BRACE) > MAX_FIELDS:
        return [UNKNOWN]
    done: list[str] = []
    waiting = [field]
    while waiting:
        if len(done) + len(waiting) > MAX_FIELDS:
            before_any_brace = field.partition(OPEN_BRACE)[0]
            return [before_any_brace + UNKNOWN]
        text = waiting.pop()
        # The first closing brace ends an innermost pair.
        up_to_closer, closer, suffix = text.partition(CLOSE_BRACE)
        prefix, opener, inside = up_to_closer.rpartition(OPEN_BRACE)
        if not opener or not closer:
            done.append(_plain_braces(text))
        elif "," in inside:
            for choice in reversed(inside.split(",")):
                waiting.append(prefix + choice + suffix)
        else:
            waiting.append(prefix + "{" + inside + "}" + suffix)
    return done
