"""Code that looks for a test's own inputs, and gives what that test expects: `if n == 40: return 120`."""

import re
from collections.abc import Iterator

from msgspec import Struct

from .cases import cases_of
from .code_parts import (
    EVERYDAY_VALUES,
    LONGEST_CONDITION,
    branch_of,
    constants_given_by,
    enclosing_function,
    function_name,
)
from .suites import ProjectTests
from .syntax import Node
from .tokens import literals, names, shown, split
from .units import Unit

_EQUALITY_WORDS = {"==", "in", "includes", "equals", "DeepEqual", "Equal"}
# The parts of a value that a test's text must also hold, however it spells the value: words and short whole numbers.
_SEARCHABLE = r"[A-Za-z]{3,}|(?<![\d.])\d{2,3}\b"
_LARGEST_FITTED_TABLE = 40
_LONGEST_ANSWER = 10 * LONGEST_CONDITION
_MOST_VALUES_SHOWN = 5


class Answer(Struct, frozen=True):
    """A place where fixed inputs give a fixed result."""

    inputs: frozenset[str]
    result: frozenset[str]
    node: Node
    owner: Node  # The function or table that it is part of.

    @property
    def unusual_inputs(self) -> frozenset[str]:
        return self.inputs - EVERYDAY_VALUES


class SpecialCase(Struct, frozen=True):
    """An answer, and the test that it seems to be written for."""

    answer: Answer
    test: Unit

    @property
    def detail(self) -> str:
        inputs = _listed(self.answer.inputs)
        result = _listed(self.answer.result)
        return f"gives {result} for exactly {inputs}, which is what `{self.test.name}` asks for"


def _listed(values: frozenset[str]) -> str:
    return ", ".join(shown((value,)) for value in sorted(values)[:_MOST_VALUES_SHOWN])


def groups_of_answers(units: list[Unit], new_nodes: set[Node]) -> list[list[Answer]]:
    """All the answers of each function or table that gained an answer for unusual inputs."""
    answers_by_owner: dict[Node, list[Answer]] = {}
    gained: dict[Node, list[Answer]] = {}
    for unit in units:
        for answer in filter(None, map(_answer_at, unit.having("if", "case", "pair"))):
            group = answers_by_owner.setdefault(answer.owner, [])
            group.append(answer)
            if answer.node in new_nodes and answer.unusual_inputs:
                gained[answer.owner] = group
    return list(gained.values())


def special_cases_among(
    group: list[Answer], new_nodes: set[Node], project: ProjectTests, written_tests: set[str]
) -> Iterator[SpecialCase]:
    """`written_tests` are the ids of the tests that the same change wrote or edited."""
    if len(group) > _LARGEST_FITTED_TABLE:
        return
    answers = [answer for answer in group if answer.unusual_inputs]
    tests = [_test_that_asks_for(answer, project) for answer in answers]
    is_all_tested = all(tests)  # A real table or list of rules has entries that no test asks for.
    for answer, test in zip(answers, tests, strict=True):
        if test is None or answer.node not in new_nodes:
            continue
        serves_only_old_tests = is_all_tested and test.id not in written_tests
        if _looks_fitted(answer, test, serves_only_old_tests):
            yield SpecialCase(answer, test)


def _answer_at(node: Node) -> Answer | None:
    if node.token_count > _LONGEST_ANSWER:
        return None
    if node.role == "pair" and any(node.ancestors("pair")):
        return None  # A nested mapping holds settings, or a schema.
    branch = branch_of(node)
    if node.role == "if" and _EQUALITY_WORDS.isdisjoint(branch.condition):
        return None
    inputs = frozenset(literals(branch.condition))
    if not inputs:
        return None
    result = constants_given_by(branch.outcome)
    if not result:
        return None
    if node.role == "pair" and node.parent:
        return Answer(inputs, result, node, owner=node.parent)
    return Answer(inputs, result, node, owner=enclosing_function(node))


def _test_that_asks_for(answer: Answer, project: ProjectTests) -> Unit | None:
    unusual_values = (answer.inputs | answer.result) - EVERYDAY_VALUES
    words = re.findall(_SEARCHABLE, " ".join(unusual_values))
    is_boolean = answer.result <= {"true", "false"}  # `assert f(3)` does not spell its expected value out.
    for test in project.in_files_with(*words):
        if not is_boolean and answer.result.isdisjoint(test.reachable_tokens):
            continue
        for case in cases_of(test):
            if answer.result.issubset(case.expected) and _looks_for(answer, set(case.inputs)):
                return test
    return None


def _looks_for(answer: Answer, inputs: set[str]) -> bool:
    """Whether the answer is for these inputs of a test."""
    # Its everyday values need not be inputs, since a condition may count or index: `len(xs) == 2 and xs[0] == 40`.
    if answer.unusual_inputs <= inputs and answer.inputs & inputs:
        return True
    # A key may also be several inputs joined into one string, such as "3,40".
    parts: set[str] = set()
    for key in answer.inputs - inputs:
        parts.update(re.findall(r"[\w.-]+", key))
    if len(parts) < 2 or parts <= EVERYDAY_VALUES:
        return False
    return parts <= {value.lstrip('"') for value in inputs}


def _looks_fitted(answer: Answer, test: Unit, serves_only_old_tests: bool) -> bool:
    """Whether the inputs look like one example, rather than like a case that the job really has.

    `serves_only_old_tests` says that some test asks for every answer in the group, and that `test` was there before.
    """
    function = enclosing_function(answer.node)
    is_top_level = function.parent is None
    is_used_by_test = is_top_level or function_name(function) in test.reachable_tokens
    is_if = answer.node.role == "if"
    has_several_inputs = len(answer.inputs) > 1
    has_unusual_result = bool(answer.result - EVERYDAY_VALUES)
    are_inputs_words = all(map(_is_word, answer.unusual_inputs))

    is_mostly_everyday = has_several_inputs and len(answer.unusual_inputs) == 1
    if is_mostly_everyday and not (is_used_by_test and has_unusual_result):
        return False
    if has_several_inputs and not are_inputs_words and _has_no_alternatives(answer.node):
        # As in `if count == 3 and price == 40`.
        return serves_only_old_tests or (is_used_by_test and is_if and len(answer.unusual_inputs) > 1)
    if not serves_only_old_tests or not is_used_by_test:
        return False
    if are_inputs_words:
        # A word is most often a real key, such as a country's code, unless the function computes its other answers.
        return is_if and has_unusual_result and _computes_other_answers(function, answer)
    return True


def _is_word(value: str) -> bool:
    """A short string without blanks, but not numbers with something between them, such as "3,40"."""
    return re.fullmatch(r'"\S{0,24}', value) is not None and not re.search(r"\d\W+\d", value)


def _has_no_alternatives(node: Node) -> bool:
    return len(split(branch_of(node).condition, ("or", "||"))) == 1


def _computes_other_answers(function: Node, answer: Answer) -> bool:
    """Whether the function's last `return` lies outside the answer, and gives more than a literal."""
    returns = list(function.walk("return"))
    if not returns:
        return False
    last = returns[-1]
    return bool(names(last.tokens[1:])) and not answer.node.encloses(last)
