"""The cases of a test: inputs, each with the values that they are expected to give."""

from collections.abc import Iterator

from msgspec import Struct

from .assertions import EXPECTED_NAME
from .syntax import Node, assignments_in
from .tokens import Tokens, joined, literals
from .units import Unit


class Case(Struct, frozen=True):
    """Only the literals: `assert total(3, 40) == 120` has the inputs 3 and 40, and expects 120."""

    inputs: Tokens
    expected: Tokens


def cases_of(test: Unit) -> Iterator[Case]:
    """One for each assertion that demands a certain value, and one for each row."""
    for assertion in test.assertions:
        demand = assertion.resolved
        if demand.relation in ("equal", "close") and not demand.negated:
            yield Case(literals(demand.subject), literals(demand.expected))
        elif demand.relation == "true":
            truth = "false" if demand.negated else "true"
            yield Case(literals(demand.subject), (truth,))
    for row in test.rows:
        yield case_in_row(row)


def case_in_row(row: Node) -> Case:
    """The expected values are those with a name such as `want`, or else the last."""
    expected = _named_as_expected(row) or _last_cell(row)
    inputs = []
    for node in row.walk():
        is_leaf = not node.children
        if is_leaf and not any(value.encloses(node) for value in expected):
            inputs.append(node)
    return Case(_literals_in(inputs), _literals_in(expected))


def _named_as_expected(row: Node) -> list[Node]:
    found = []
    for field in assignments_in(row.walk("pair")):
        if field.target and EXPECTED_NAME.match(field.target[0].lstrip('"')):
            found.append(field.value)
    return found


def _last_cell(row: Node) -> list[Node]:
    """The last of two or more unnamed cells. Empty if the row has no such cells."""
    while len(row.children) == 1 or row.role == "call":  # The cells may be wrapped, as in `pytest.param(1, 2)`.
        row = row.children[-1]
    if any(cell.role == "pair" for cell in row.children):
        return []
    cells = [cell for cell in row.children if cell.type != "keyword_argument"]
    if len(cells) < 2:
        return []
    return [cells[-1]]


def _literals_in(nodes: list[Node]) -> Tokens:
    return literals(joined(node.tokens for node in nodes))
