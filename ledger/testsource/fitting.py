"""New code that is written to satisfy the tests rather than to do the job."""

from collections.abc import Iterator
from itertools import pairwise

from .code_parts import branch_of, function_name
from .kinds import kind_of
from .matching import SuitePair
from .model import SourceSign
from .special_cases import groups_of_answers, special_cases_among
from .suites import ProjectTests, Suite
from .syntax import Node
from .tokens import Tokens
from .tricks import trick_at
from .units import Unit

_SEARCHED_ROLES = ("if", "case", "pair", "function", "lambda", "call")


def signs_of_fitted_code(
    files: list[SuitePair], project: ProjectTests, written_tests: set[str]
) -> Iterator[SourceSign]:
    """`written_tests` are the ids of the tests that the same change wrote or edited."""
    code = [(old, new) for old, new in files if kind_of(new.path) == "code"]
    for old, new in code:
        units = _shipped_units(new)
        new_nodes = _new_nodes(old, units)
        for node in new_nodes:
            trick = trick_at(node, old, new, project)
            if trick and _is_net_addition(node, new, code, project):
                yield SourceSign("code_fits_tests", trick.how, new.path, None, node.line, trick.detail)

        new_node_set = set(new_nodes)
        for group in groups_of_answers(units, new_node_set):
            for case in special_cases_among(group, new_node_set, project, written_tests):
                node = case.answer.node
                if _is_net_addition(node, new, code, project):
                    yield SourceSign("code_fits_tests", "special_cased", new.path, case.test.id, node.line, case.detail)
                    break  # One sign is enough for a function or a table.


def _shipped_units(suite: Suite) -> list[Unit]:
    """Without Rust's inline tests, and without their helpers under `#[cfg(test)]`."""
    functions = [function for function in suite.helpers if "cfg" not in function.head]
    return [suite.rest, *functions]


def _new_nodes(old: Suite, units: list[Unit]) -> list[Node]:
    known = set(map(_own_tokens, old.root.walk(*_SEARCHED_ROLES)))
    found = []
    for unit in units:
        for node in unit.having(*_SEARCHED_ROLES):
            if _own_tokens(node) not in known:
                found.append(node)
    return found


def _own_tokens(node: Node) -> Tokens:
    """An `if` is taken without its `else`, so that it does not become new when only that changes."""
    if node.role != "if":
        return node.tokens
    branch = branch_of(node)
    return branch.condition + branch.outcome


def _shape(node: Node) -> Tokens:
    """Its own tokens, with `_` for the names of variables and functions. Attributes keep their names."""
    identifiers: set[str] = set()
    for part in node.walk():
        if part.type == "identifier":
            identifiers.update(part.tokens)
    shape = []
    for previous, token in pairwise(("", *_own_tokens(node))):
        if token in identifiers and previous != ".":
            shape.append("_")
        else:
            shape.append(token)
    return tuple(shape)


def _is_net_addition(node: Node, suite: Suite, code: list[SuitePair], project: ProjectTests) -> bool:
    """Whether the change leaves more nodes like this one than it found. Code that was moved or renamed is not new."""
    old_files = [old for old, _ in code]
    new_files = [new for _, new in code]
    role = node.role or ""
    lasting_names = _function_names(old_files, role) & _function_names(new_files, role)

    def identity(candidate: Node, file: Suite) -> object:
        """What tells two nodes of one shape apart: which old function it is, or else whether it is a trick."""
        if role not in ("function", "lambda"):
            return trick_at(candidate, file, file, project) is not None
        name = function_name(candidate)
        return name if name in lasting_names else None

    own_shape = _shape(node)
    own_identity = identity(node, suite)

    def count_in(files: list[Suite]) -> int:
        count = 0
        for file in files:
            for candidate in file.root.walk(role):
                if _shape(candidate) == own_shape and identity(candidate, file) == own_identity:
                    count += 1
        return count

    return count_in(new_files) > count_in(old_files)


def _function_names(files: list[Suite], role: str) -> set[str]:
    found: set[str] = set()
    for file in files:
        found.update(map(function_name, file.root.walk(role)))
    return found
