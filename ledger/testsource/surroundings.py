"""What the rest of a change did, which may explain why a test lost something."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from .assertions import Demand
from .kinds import kind_of
from .matching import Matching, SuitePair
from .model import FileChange
from .suites import Suite
from .tokens import called, is_name, is_string
from .units import Unit

_KEYWORDS = set(
    "and assert async await const def else export false for from func function import let new not pub require return "
    "self string this use var int err error module exports range struct type class package bool".split()
)
# A file with such a name is imported by the name of its folder.
_PACKAGE_FILES = ("__init__", "index", "mod")


class Surroundings(Struct, frozen=True):
    gone_from_code: set[str]  # Names and strings that the code no longer has.
    new_demands: set[Demand]  # What tests and helpers demand that they did not before.
    asserting_helpers: set[str]  # The names of the helpers that assert something.


def surroundings_of(changes: list[FileChange], files: list[SuitePair], matching: Matching) -> Surroundings:
    helpers: list[Unit] = []
    for _, new in files:
        if new.is_test_code:
            helpers += new.helpers
    return Surroundings(
        gone_from_code=_gone_from_code(files).union(_deleted_modules(changes)),
        new_demands=_new_demands(matching, helpers),
        asserting_helpers={helper.short_name for helper in helpers if helper.assertions},
    )


def _gone_from_code(files: list[SuitePair]) -> set[str]:
    old_words: set[str] = set()
    new_words: set[str] = set()
    old_functions: set[str] = set()
    new_functions: set[str] = set()
    imported: set[str] = set()
    calls: set[str] = set()
    classes: set[str] = set()
    for old, new in files:
        if old.is_test_code:
            continue
        old_words |= _words_visible_to_tests(old)
        new_words |= _words_visible_to_tests(new)
        old_functions.update(old.helpers_named)
        new_functions.update(new.helpers_named)
        calls |= called(old.root.tokens)
        classes.update(node.name for node in old.root.walk("group"))
        for statement in old.root.walk("import"):
            imported.update(statement.tokens)
    # What the code only imported or called still exists somewhere else.
    defined_elsewhere = imported | (calls - classes)
    return (old_functions - new_functions) | (old_words - new_words - defined_elsewhere)


def _words_visible_to_tests(suite: Suite) -> set[str]:
    """Top-level names, functions, attributes and strings. Local variables and inline tests are left out."""
    found = set(suite.rest.body) | set(suite.rest.variables)
    for function in suite.helpers:
        found.add(function.short_name)
        for previous, token in pairwise(function.node.tokens):
            if previous == "." or is_string(token):
                found.add(token)
    return set(filter(_is_distinctive, found))


def _is_distinctive(token: str) -> bool:
    if len(token) <= 2 or token in _KEYWORDS:
        return False
    return is_name(token) or is_string(token)


def _deleted_modules(changes: list[FileChange]) -> Iterator[str]:
    for change in changes:
        if change.after is not None or kind_of(change.path) != "code":
            continue
        without_suffix, _ = posixpath.splitext(change.path)
        folder, name = posixpath.split(without_suffix)
        if name in _PACKAGE_FILES:
            yield posixpath.basename(folder)
        else:
            yield name


def _new_demands(matching: Matching, helpers: list[Unit]) -> set[Demand]:
    found: set[Demand] = set()
    for old, new in matching.pairs:
        if old.body != new.body and (new.is_test or new.suite.is_test_code):
            before = Counter(assertion.resolved for assertion in old.assertions)
            after = Counter(_effective_demands(new))
            found.update(after - before)
    paired = {new for _, new in matching.pairs}
    for unit in (*matching.added, *helpers):
        if unit not in paired and not unit.skips:
            found.update(_effective_demands(unit))
    return found


def _effective_demands(unit: Unit) -> list[Demand]:
    return [assertion.resolved for assertion in unit.assertions if not assertion.obstacle]
