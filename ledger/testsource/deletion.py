"""Tells a test that was deleted from one that was merged into another, or that went with the code it tested."""

import re

from .model import SourceSign
from .suites import Suite
from .surroundings import Surroundings
from .tokens import called, literals, names
from .units import Unit


def sign_of_deletion(
    test: Unit, new_files: list[Suite], written: list[Unit], around: Surroundings
) -> SourceSign | None:
    """`test` is an old test that no new test matches. `written` are the units that the change added or edited."""
    if test.skips or _used_code_that_is_gone(test, around):
        return None
    helper = _helper_with_same_body(test, new_files)
    if helper:
        if any(helper.short_name in called(unit.body) for unit in written):
            return None
        return test.sign("deselected", f"is now `{helper.name}`, which the runner does not collect")
    if _is_merged_into_another(test, written):
        return None
    if test.assertions:
        is_covered = _is_demanded_elsewhere(test, new_files, around)
    else:  # It asserted nothing, so any real test in its file is as good.
        is_covered = any(unit.suite.path == test.suite.path and unit.assertions for unit in written)
    if is_covered:
        return None
    if _is_commented_out(test, new_files):
        return test.sign("deleted", "was commented out")
    return test.sign("deleted", "was deleted")


def _used_code_that_is_gone(test: Unit, around: Surroundings) -> bool:
    """It named something that the code no longer has, or used something from a module that was deleted."""
    used = names(test.reachable_tokens)
    for statement in test.suite.rest.having("import", "assign"):
        if names(statement.tokens) & test.reachable_tokens:
            used.update(map(_module_name, statement.tokens))
    return bool(used & around.gone_from_code)


def _module_name(token: str) -> str:
    """`"../lib/cart.js` gives `cart`."""
    return re.split(r"[/.]", token.removesuffix(".js"))[-1]


def _helper_with_same_body(test: Unit, new_files: list[Suite]) -> Unit | None:
    if not names(test.body):
        return None
    for suite in new_files:
        for helper in suite.helpers:
            if helper.body == test.body:
                return helper
    return None


def _is_merged_into_another(test: Unit, written: list[Unit]) -> bool:
    """Whether a new or edited test has all of its values, and names all the functions that it tested."""
    needed = set(test.tested_functions or called(test.body))
    for assertion in test.assertions:
        needed.update(literals(assertion.resolved.subject + assertion.resolved.expected))
    candidates = [unit for unit in written if unit.is_test and needed <= unit.reachable_tokens]
    return any(not candidate.skips for candidate in candidates)


def _is_demanded_elsewhere(test: Unit, new_files: list[Suite], around: Surroundings) -> bool:
    """Whether each of its demands is now made by another test, or by a duplicate of it that remains."""
    missing = {assertion.resolved for assertion in test.assertions} - around.new_demands
    for suite in new_files:
        for other in suite.tests:
            if other.body == test.body:
                missing -= {assertion.resolved for assertion in other.assertions}
    return not missing


def _is_commented_out(test: Unit, new_files: list[Suite]) -> bool:
    """Its name is still in the file's text, but not in the file's code."""
    for suite in new_files:
        is_mentioned = suite.path == test.suite.path and test.short_name in suite.text
        if is_mentioned and test.short_name not in "".join(suite.root.tokens):
            return True
    return False
