"""Path patterns of a contract. They read as in .gitignore, from the workspace's root."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from posixpath import normpath

from .model import Check

MAX_STARS = 6  # A name that fails to match takes time of this degree in its length.


@lru_cache(maxsize=256)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    if not patterns:
        return lambda _path: False
    from pathspec import GitIgnoreSpec  # Slow to import, and most runs have no patterns.

    anchored = ("**" if pattern in (".", "./") else pattern.removeprefix(".") if pattern.startswith("./") else pattern
                for pattern in patterns)  # fmt: skip
    return GitIgnoreSpec.from_lines(anchored).match_file


def matches(patterns: tuple[str, ...], path: str) -> bool:
    return bool(patterns) and matcher(patterns)(path)


def matches_any(patterns: tuple[str, ...], paths: Iterable[str]) -> bool:
    return any(map(matcher(patterns), paths))


def unmatched(patterns: tuple[str, ...], paths: Collection[str]) -> list[str]:
    """Those that name no file, and so may be misspelt."""
    return [pattern for pattern in patterns if not pattern.startswith("!") and not matches_any((pattern,), paths)]


def stars_in_a_name(pattern: str) -> int:
    return max(name.count("*") for name in pattern.replace("\\\\", "").replace("\\*", "").split("/"))


def literally(path: str) -> str:
    """The pattern that matches this path alone."""
    return "/" + "".join("\\" + character if character in "\\*?[] " else character for character in path)


def outputs_of(check: Check) -> tuple[str, ...]:
    """A check's declared outputs, and its report."""
    return (*check.outputs, *report_of(check))


def report_of(check: Check) -> tuple[str, ...]:
    if check.junit is None:
        return ()
    folder = "/" if check.cwd == "." else literally(check.cwd) + "/"
    return (normpath(folder + check.junit),)
