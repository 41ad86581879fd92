"""Path patterns of a contract. They read as in .gitignore, from the workspace's root."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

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


def stars_in_a_name(pattern: str) -> int:
    return max(name.count("*") for name in pattern.replace("\\\\", "").replace("\\*", "").split("/"))


def literally(path: str) -> str:
    """The pattern that matches this path alone."""
    return "/" + "".join("\\" + character if character in "\\*?[] " else character for character in path)
