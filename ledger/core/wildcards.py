"""Git's path patterns, as regular expressions that never go back over a choice, so that no pattern is slow."""

import re
from collections.abc import Sequence
from functools import cached_property

_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}
# Left as text: every hook imports this, and most never read a pattern.
_TOKEN = r"(?s)\*++|\\.|\[[!^]?+\]?+(?>(?:\[:[^\]]*:\]|\\.|[^\]])*)\]|."
_MEMBER = r"(?s)\[:([^\]]*):\]|(\\.|.)(?:-(\\.|.))?"
_FOLDERS = "(?:[^/]*+/)*"


class PatternList:
    """The lines of one ignore file. A line that git could not read matches nothing, as in git."""

    def __init__(self, lines: Sequence[str], *, ignores_case: bool = False) -> None:
        self._flags = re.DOTALL | re.IGNORECASE | re.ASCII if ignores_case else re.DOTALL
        self._lines = [_trimmed(line) for line in lines if not line.startswith("#")]

    def last_match(self, path: str, is_folder: bool) -> tuple[int, bool] | None:
        """The last line that names this very path: its place in the list, and False if it starts with `!`."""
        found = (self._for_folders if is_folder else self._for_files).fullmatch(path)
        if found is None:
            return None
        place = len(self._lines) - (found.lastindex or 0)
        return place, not self._lines[place].startswith("!")

    @cached_property
    def _for_files(self) -> re.Pattern[str]:
        return _any_of([None if line.endswith("/") else _expression(line) for line in self._lines], self._flags)

    @cached_property
    def _for_folders(self) -> re.Pattern[str]:
        return _any_of([_expression(line) for line in self._lines], self._flags)


def is_readable(line: str) -> bool:
    return line.startswith("#") or not line.strip() or _expression(_trimmed(line)) is not None


def _any_of(expressions: list[str | None], flags: re.RegexFlag) -> re.Pattern[str]:
    # The empty group comes last, so that it is entered only by the line that matches.
    return re.compile("|".join(rf"{each or '(?!)'}\Z()" for each in reversed(expressions)) or "(?!)", flags)


def _trimmed(line: str) -> str:
    """Spaces at the end do not count, apart from one behind a backslash. Tabs do."""
    kept = line.rstrip(" ")
    is_escaped = (len(kept) - len(kept.rstrip("\\"))) % 2
    return line[: len(kept) + is_escaped]


def _expression(line: str) -> str | None:
    pattern = line.removeprefix("!").removesuffix("/")
    names: list[list[str]] = [[]]
    for token in re.findall(_TOKEN, pattern.removeprefix("/")):
        if token in ("/", "\\/"):
            names.append([])
        elif token in ("[", "\\"):  # Never closed, or escaping nothing.
            return None
        else:
            names[-1].append(token)
    try:
        if "/" not in pattern:
            return f"{_FOLDERS}+{_name(names[0])}" if pattern else None
        stretches = [""]
        for name in names[:-1]:
            if _is_any_depth(name):
                stretches.append("")
            else:
                stretches[-1] += _name(name) + "/"
        stretches[-1] += ".+" if _is_any_depth(names[-1]) else _name(names[-1])
    except KeyError:  # No such [:class:].
        return None
    return _spaced(stretches, _FOLDERS)


def _is_any_depth(name: list[str]) -> bool:
    return len(name) == 1 and name[0].startswith("**")


def _name(tokens: list[str]) -> str:
    stretches = [""]
    for token in tokens:
        if token[0] == "*":
            stretches.append("")
        elif token == "?":
            stretches[-1] += "[^/]"
        elif token[0] == "[":
            stretches[-1] += _bracket(token)
        else:
            stretches[-1] += re.escape(token[-1])
    return _spaced(stretches, "[^/]*")


def _spaced(stretches: list[str], gap: str) -> str:
    """The earliest place for a stretch leaves the most room for the rest, so no other needs trying."""
    first, *rest = stretches
    return first + "".join(f"(?>{gap}?{each})" for each in rest[:-1]) + "".join(gap + each for each in rest[-1:])


def _bracket(token: str) -> str:
    is_negated = token[1] in "!^"
    members = ""
    for named, first, last in re.findall(_MEMBER, token[1 + is_negated : -1]):
        if not first:
            members += _CLASSES[named]
        else:
            members += re.escape(first[-1]) + (f"-{re.escape(last[-1])}" if last[-1:] > first[-1] else "")
    return f"(?!/)[{'^' * is_negated}{members}]"
