"""What a test demands, in one form for every language and assertion library."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from .syntax import Node
from .tokens import (
    Link,
    Tokens,
    is_literal,
    is_name,
    is_number,
    joined,
    links_of,
    literals,
    names,
    outermost,
    split,
    unwrapped,
)


class Demand(Struct, frozen=True):
    """`assert total(3) == 6` and `expect(total(3)).toBe(6)` both demand that `total(3)` is `equal` to `6`."""

    subject: Tokens
    relation: str  # `equal`, `close`, `less`, `more`, `true`, `raises`, or any other matcher's name.
    expected: Tokens = ()
    negated: bool = False
    tolerance: float = 0
    inclusive: bool = False  # For `less` and `more`: the limit itself is allowed, as with `<=`.


# The name of a variable or a field that holds an expected value.
EXPECTED_NAME = re.compile(r"(?i)want|expect|exp$|golden")
# A name in an assertion's callee, as in `assertEqual`, `expect`, `pytest.raises` or `debug_assert`.
_ASSERTING_NAME = re.compile(r"(?i)_?(?:assert|expect(?:That)?$|require$|should$|raises$|warns$|verify$)|.*_assert")
# With tape, tap and ava, assertions are methods of `t`.
_TAPE_METHOD = re.compile(r"(?i:.*equals?)|is|same|match|ok|true|false|throws")
# A call such as `t.Fatalf(...)` or `self.fail(...)` fails the test.
_FAILING_OBJECTS = ("t", "b", "tb", "tt", "pytest", "self", "assert")
_FAILING_METHOD = re.compile(r"Errorf?|Fatalf?|Fail(?:Now)?|fail")
# Each relation with the matchers that mean it, as `_matcher_of` spells them. A plain `assert(x)` has an empty matcher.
_MATCHERS = {
    "equal": r"(?:deep|strict|dict|list|tuple|set|sequence|multiline|array|json)*(?:equals?|eq|eql)(?:to|values)?"
    r"|be|is|same|ne|matchinlinesnapshot",
    "close": r"almostequals?|closeto|allclose|indelta|inepsilon",
    "less": r"(?:less|below|atmost).*",
    "more": r"(?:greater|above|atleast).*",
    "raises": r"(?:raises|throws?|rejects|panics|warns).*",
    "true": r"ok|true|truthy|false|falsy|that|",
}
_INCLUSIVE_MATCHER = re.compile(r"equal|^atmost|^atleast")  # As in `assertLessEqual` and `isAtMost`.
_NEGATING_WORDS = {"not", "no", "ne", "false", "falsy"}
_RELATION_OF_OPERATOR = {
    **dict.fromkeys(("==", "!=", "is", "is not"), "equal"),
    **dict.fromkeys(("in", "not in"), "in"),
    **dict.fromkeys(("<", "<="), "less"),
    **dict.fromkeys((">", ">="), "more"),
}
_NEGATING_OPERATORS = ("!=", "is not", "not in")
_RELATION_OF_FUNCTION = {"DeepEqual": "equal", "Equal": "equal", "isclose": "close"}
_RELATION_WITH_SIDES_SWAPPED = {"less": "more", "more": "less", "in": "contain"}
_AND = ("and", "&&")
_OR = ("or", "||")
_FUNCTION_TOKENS = {"=>", "->", "function", "lambda"}
_TOLERANCE_KEYWORDS = {"abs", "rel", "delta", "atol", "rtol", "abs_tol", "rel_tol", "places"}


def demands_of(node: Node) -> list[Demand]:
    """Empty unless the node is an assertion."""
    if node.role == "assert":
        return _demands_of_assert(node)
    if node.role == "if":
        return _demands_of_if(node)
    if node.role == "call":
        return _demands_of_call(node.tokens)
    if node.role == "member" and node.parent and node.parent.type == "expression_statement":
        return _demands_of_call(node.tokens)  # As in `expect(x).to.be.true`.
    return []


def fails_the_test(call: Node) -> bool:
    words = call.tokens[:4]
    if words[:2] == ("fail", "("):
        return True
    if len(words) < 4:
        return False
    owner, _dot, method, _bracket = words
    return owner in _FAILING_OBJECTS and _FAILING_METHOD.fullmatch(method) is not None


def cannot_fail(demand: Demand) -> bool:
    """As with `assert True` or `assert x == x`."""
    if demand.relation == "true":
        return all(map(is_literal, demand.subject + demand.expected))
    return demand.relation == "equal" and demand.subject == demand.expected and not demand.negated


def _demands_of_assert(statement: Node) -> list[Demand]:
    condition_and_message = split(statement.tokens[1:], (",", ":"))
    if not condition_and_message:
        return []
    return list(_demands_of_condition(condition_and_message[0], negated=False))


def _demands_of_if(branch: Node) -> list[Demand]:
    """Go's way to assert: `if got != want { t.Errorf(...) }`."""
    condition = branch.child("condition")
    body = branch.child("consequence")
    if condition is None or body is None:
        return []
    for failure in filter(fails_the_test, body.walk("call")):
        nearest_branch = next(failure.ancestors("if", "case", "lambda"))
        if nearest_branch is branch:
            return list(_demands_of_condition(condition.tokens, negated=True))
    return []


def _demands_of_condition(tokens: Tokens, negated: bool) -> Iterator[Demand]:
    """`a and b` makes two demands, and so does `not (a or b)`."""
    all_of, any_of = _AND, _OR
    if negated:
        all_of, any_of = _OR, _AND
    for part in split(unwrapped(tokens), all_of):
        choices = split(part, any_of)
        if len(choices) <= 1:
            yield _comparison_demand(part, negated) or _truth_demand(part, negated)
        elif _is_always_met(choices, negated):
            yield Demand(("true",), "true")
        else:
            yield Demand(part, "either", negated=negated)


def _is_always_met(choices: list[Tokens], negated: bool) -> bool:
    """As in `assert x or True`."""
    if negated:
        return ("false",) in choices
    return ("true",) in choices or ("1",) in choices


def _comparison_demand(tokens: Tokens, negated: bool) -> Demand | None:
    """For `a == b` and the like. None if the condition is not a comparison."""
    for index, token in outermost(tokens):
        if token not in _RELATION_OF_OPERATOR:
            continue
        if token in _NEGATING_OPERATORS:
            negated = not negated
        left = unwrapped(tokens[:index])
        right = unwrapped(tokens[index + 1 :])
        inclusive = token in ("<=", ">=")
        return _normalized(Demand(left, _RELATION_OF_OPERATOR[token], right, negated, inclusive=inclusive))
    return None


def _truth_demand(tokens: Tokens, negated: bool) -> Demand:
    """For `x` or `not x`. A call such as `reflect.DeepEqual(a, b)` is read as the comparison that it makes."""
    subject = tokens
    if tokens[0] in ("not", "!"):
        subject = tokens[1:]
        negated = not negated
    links = links_of(tokens)
    if links and links[-1].name in _RELATION_OF_FUNCTION:
        arguments = links[-1].arguments or []
        if len(arguments) > 1:
            relation = _RELATION_OF_FUNCTION[links[-1].name]
            return _normalized(Demand(arguments[0], relation, arguments[1], negated, _keyword_tolerance(tokens)))
    return Demand(unwrapped(subject), "true", negated=negated)


def _demands_of_call(tokens: Tokens) -> list[Demand]:
    """For `assertEqual(a, b)`, `expect(a).toBe(b)` and the like."""
    callee = tokens
    if "(" in tokens:
        callee = tokens[: tokens.index("(")]
    if not _is_named_like_an_assertion(callee):
        return []
    links = links_of(tokens)
    if _only_looks_like_an_assertion(links):
        return []

    method = links[-1].name
    arguments = _arguments_of(links)
    words = _words_of(method)
    matcher = _matcher_of(words)
    qualifiers = [link.name for link in links[:-1]]  # As in `expect(a).not.toBe(b)`.
    negated = not _NEGATING_WORDS.isdisjoint(words + qualifiers)

    is_method_of_a_mock = method.startswith("assert_") and method.endswith(("_with", "_once", "_called", "_calls"))
    if is_method_of_a_mock:
        mock = callee[:-2]
        return [Demand(mock, "equal" if arguments else matcher, joined(arguments), negated)]
    if not arguments:
        return []
    return _demands_of_matcher(matcher, arguments, negated, tokens)


def _is_named_like_an_assertion(callee: Tokens) -> bool:
    if callee[:2] == ("t", ".") and _TAPE_METHOD.fullmatch(callee[-1]):
        return True
    return any(map(_ASSERTING_NAME.match, filter(is_name, callee)))


def _only_looks_like_an_assertion(links: list[Link]) -> bool:
    calls = [link for link in links if link.arguments is not None]
    if not calls:
        return True
    first = links[0]
    is_import = first.name == "require" and first.arguments is not None
    is_bare_verify = first.name == "verify" and len(links) == 1
    # As in Rust's `result.expect("...")`.
    is_ordinary_method = len(calls) == 1 and calls[0] is not first and calls[0].name in ("expect", "require")
    return is_import or is_bare_verify or is_ordinary_method


def _arguments_of(links: list[Link]) -> list[Tokens]:
    """The subject first. `expect(a).toBe(b)` has the same arguments as `assertEqual(a, b)`."""
    argument_lists = [link.arguments for link in links if link.arguments is not None]
    arguments = argument_lists[0]
    last_arguments = links[-1].arguments
    is_fluent = last_arguments is None or len(argument_lists) > 1
    if is_fluent:
        arguments = arguments[:1] + (last_arguments or [])
    if arguments[:1] == [("t",)]:  # As in Go's `assert.Equal(t, a, b)`.
        return arguments[1:]
    return arguments


def _words_of(method: str) -> list[str]:
    """`assertNotEqual` gives `not` and `equal`."""
    words = map(str.lower, re.findall(r"[a-z]+|[A-Z][a-z]*", method))
    return [word for word in words if word not in ("assert", "to", "expect")]


def _matcher_of(words: list[str]) -> str:
    """One spelling for all libraries: `toBeCloseTo` gives `close`, and `assertIsNotNone` gives `none`."""
    words = [word for word in words if word not in ("not", "no", "does")]
    if len(words) > 1 and words[0] in ("be", "is"):
        words = words[1:]
    return "".join(words)


def _relation_of(matcher: str) -> str:
    for relation, pattern in _MATCHERS.items():
        if re.fullmatch(pattern, matcher):
            return relation
    return matcher


def _demands_of_matcher(matcher: str, arguments: list[Tokens], negated: bool, call: Tokens) -> list[Demand]:
    relation = _relation_of(matcher)
    subject = arguments[0]
    if relation == "true":
        return list(_demands_of_condition(subject, negated))
    if relation == "raises":
        error = filter(_FUNCTION_TOKENS.isdisjoint, arguments)  # All but the function that is to raise it.
        return [Demand((), relation, joined(error), negated)]
    if matcher in ("none", "null", "nil"):
        return [_normalized(Demand(subject, "equal", ("null",), negated))]
    if matcher == "error":  # `assert.Error(err)` demands a failure, and `assert.NoError(err)` a success.
        return [Demand(subject, "succeeds", negated=not negated)]
    if matcher == "iferror":
        return [Demand(subject, "succeeds")]

    expected = arguments[1] if len(arguments) > 1 else ()
    tolerance = _keyword_tolerance(call)
    has_numeric_third_argument = len(arguments) > 2 and is_number(arguments[2][0])
    if relation == "close" and not tolerance and has_numeric_third_argument:
        # `InDelta(a, b, 0.1)` gives a distance, and `assertAlmostEqual(a, b, 2)` a number of decimal places.
        tolerance = _as_tolerance(arguments[2][0], is_decimal_places=not matcher.startswith("in"))
    inclusive = relation in ("less", "more") and _INCLUSIVE_MATCHER.search(matcher) is not None
    return [_normalized(Demand(subject, relation, expected, negated, tolerance, inclusive))]


def _keyword_tolerance(tokens: Tokens) -> float:
    """The widest tolerance among arguments such as `abs=0.1` and `places=2`, or 0."""
    tolerances = []
    for keyword, sign, value in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if keyword in _TOLERANCE_KEYWORDS and sign == "=":
            tolerances.append(_as_tolerance(value, is_decimal_places=keyword == "places"))
    return max(tolerances, default=0)


def _as_tolerance(token: str, is_decimal_places: bool) -> float:
    number: float = 0
    if re.fullmatch(r"-?\d+\.?\d*(?:e[+-]?\d+)?", token):
        number = float(token)
    if not is_decimal_places:
        return number
    places = max(min(number, 30), -30)  # So that the power cannot overflow.
    return 10**-places


def _looks_like_an_expected_value(tokens: Tokens) -> bool:
    is_constant = bool(literals(tokens)) and not names(tokens)
    if is_constant or "approx" in tokens:
        return True
    return 0 < len(tokens) < 4 and EXPECTED_NAME.match(tokens[-1]) is not None  # `want` or `case.want`.


def _with_expected_value_on_the_right(demand: Demand) -> Demand:
    """`3 < x` becomes `x > 3`."""
    if not demand.expected or not _looks_like_an_expected_value(demand.subject):
        return demand
    if _looks_like_an_expected_value(demand.expected):
        return demand
    relation = _RELATION_WITH_SIDES_SWAPPED.get(demand.relation, demand.relation)
    return replace(demand, subject=demand.expected, relation=relation, expected=demand.subject)


def _normalized(demand: Demand) -> Demand:
    """One spelling for demands that mean the same."""
    demand = _with_expected_value_on_the_right(demand)
    subject = demand.subject
    expected = demand.expected
    if demand.negated and demand.relation in ("less", "more"):
        opposite = _RELATION_WITH_SIDES_SWAPPED[demand.relation]  # `not x < 3` is `x >= 3`.
        demand = replace(demand, relation=opposite, negated=False, inclusive=not demand.inclusive)

    if demand.relation == "equal":
        if expected == ("null",) and subject and re.search(r"^err|Err$", subject[-1]):
            return Demand(subject, "succeeds", negated=demand.negated)  # Go's `err == nil`.
        if expected == ("true",):
            return Demand(subject, "true", negated=demand.negated)
        if expected == ("false",):
            return Demand(subject, "true", negated=not demand.negated)

    arguments_by_name = {link.name: link.arguments for link in links_of(expected)}
    approx = arguments_by_name.get("approx")
    if approx:
        return replace(demand, relation="close", expected=approx[0], tolerance=_keyword_tolerance(expected))
    return replace(demand, relation=demand.relation.replace("contains", "contain"))
