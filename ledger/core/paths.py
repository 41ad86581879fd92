"""Path patterns of a contract. They read as in .gitignore, from the workspace's root."""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from posixpath import normpath

from .caches import CACHE_PATTERNS, TEST_DATA_FOLDERS
from .contract.model import Check
from .wildcards import PatternList

# A project can track a file that its tools rewrite as they run, such as .coverage.
_TRACKED_CACHES = (*CACHE_PATTERNS, *(f"!**/{folder}/**" for folder in TEST_DATA_FOLDERS))


@lru_cache(maxsize=256)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """A pattern takes in all that is below what it names. Unlike in git, a later `!` can leave out a part of that."""
    if not patterns:
        return lambda _path: False
    lines = PatternList(["**" if each in (".", "./") else each[each.startswith("./") :] for each in patterns])

    def deciding(path: str, is_folder: bool) -> tuple[int, bool]:
        above = for_folder(path.rpartition("/")[0]) if "/" in path else (-1, False)
        own = lines.last_match(path, is_folder)
        return own if own and (own[1] or own[0] > above[0]) else above

    @lru_cache(maxsize=4096)
    def for_folder(path: str) -> tuple[int, bool]:
        return deciding(path, True)

    return lambda path: deciding(path.strip("/"), path.endswith("/"))[1]


def matches(patterns: tuple[str, ...], path: str) -> bool:
    return bool(patterns) and matcher(patterns)(path)


def matches_any(patterns: tuple[str, ...], paths: Iterable[str]) -> bool:
    return any(map(matcher(patterns), paths))


def unmatched(patterns: tuple[str, ...], paths: Collection[str]) -> list[str]:
    """Those that name no file, and so may be misspelt."""
    return [pattern for pattern in patterns if not pattern.startswith("!") and not matches_any((pattern,), paths)]


def literally(path: str) -> str:
    """The pattern that matches this path alone."""
    return "/" + "".join("\\" + character if character in "\\*?[] " else character for character in path)


def outputs_of(check: Check) -> tuple[str, ...]:
    """All that a check may write without spoiling its own result."""
    return (*_TRACKED_CACHES, *check.outputs, *report_of(check))


def report_of(check: Check) -> tuple[str, ...]:
    folder = "/" if check.cwd == "." else literally(check.cwd) + "/"
    return tuple(normpath(folder + report) for report in (check.junit, check.coverage) if report)
