"""Expands words as far as the text allows. What it does not give becomes `UNKNOWN`."""

from collections.abc import Callable, Mapping

from .syntax import CLOSE_BRACE, OPEN_BRACE, UNKNOWN, Substitution, Variable, Word

MAX_FIELDS = 64
MAX_VALUE_LENGTH = 200_000  # `x=$x$x`, repeated, doubles without end.

Substitute = Callable[[Substitution], str]
_BREAK = "\x04"


def expand(word: Word, variables: Mapping[str, str], substitute: Substitute) -> list[str]:
    """The arguments that a word becomes."""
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
