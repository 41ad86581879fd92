"""Shell text as a tree, reduced to what decides which commands run and with which words."""

from __future__ import annotations

from typing import Literal, TypeAlias

from msgspec import Struct

# Control characters that stand in a word for what its text alone does not give.
UNKNOWN = "\x00"
LAST_STATUS = "\x01"
OPEN_BRACE = "\x02"  # Unquoted, so it may expand.
CLOSE_BRACE = "\x03"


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


def literal(word: Word) -> str:
    """The word as far as its text gives it."""
    if len(word) == 1 and isinstance(word[0], str):
        return word[0]
    return "".join([part if isinstance(part, str) else UNKNOWN for part in word])
