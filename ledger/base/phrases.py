"""Small pieces of English that messages share."""

import time
from collections.abc import Iterable

SHORT_ID = 8
# Control characters, line separators, and the marks that reorder text.
_CONTROLS = (*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))


def single_line(text: str) -> str:
    """With control characters spelt out, so that text from a user cannot pose as a line of runcard's."""
    return text if text.isprintable() else text.translate({code: ascii(chr(code))[1:-1] for code in _CONTROLS})


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str], most: int = 3, joiner: str = "and") -> str:
    names = list(items)
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return f" {joiner} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def moment(at_us: int) -> str:
    """ISO 8601, in UTC."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(at_us, 0) // 1_000_000, 253_402_300_799)))


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about a name that does not exist."""
    from difflib import get_close_matches

    names = list(choices)
    if close := get_close_matches(word, names, n=1, cutoff=0.55):
        return f"Did you mean '{close[0]}'?"
    return f"The choices are: {', '.join(names)}." if names else "There are none yet."
