"""What a test demands, in one form for every language and assertion library."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from .syntax import Node
from .tokens import Tokens, chain, is_literal, is_name, is_number, literals, names, outermost, split, unwrapped


class Demand(Struct, frozen=True):
    """`subject` stands in `relation` to `expected`: `equal`, `close`, `less`, `more`, `true`, `raises` or another."""

    subject: Tokens
    relation: str
    expected: Tokens = ()
    negated: bool = False
    tolerance: float = 0


_ASSERTS = re.compile(r"(?i)_?(?:assert|expect(?:That)?$|require$|should$|raises$|warns$|verify$)|.*_assert")
_FAILS = re.compile(r"Errorf?|Fatalf?|Fail(?:Now)?|fail")
_TESTERS = ("t", "b", "tb", "tt", "pytest", "self", "assert")
# By a matcher's name, in lower case and without words such as `assert`, `to`, `be` and `not`.
_RELATIONS = {
    "equal": r"(?:deep|strict|dict|list|tuple|set|sequence|multiline|array|json)*(?:equals?|eq|eql)(?:to|values)?"
    r"|be|is|same|ne|matchinlinesnapshot",
    "close": r"almostequals?|closeto|allclose|indelta|inepsilon",
    "less": r"(?:less|below|atmost).*",
    "more": r"(?:greater|above|atleast).*",
    "raises": r"(?:raises|throws?|rejects|panics|warns).*",
    "true": r"ok|true|truthy|false|falsy|that|",
}
_OPERATORS = {"==": "equal", "!=": "equal", "is": "equal", "is not": "equal", "in": "in", "not in": "in"}
_OPERATORS |= {"<": "less", "<=": "less", ">": "more", ">=": "more"}
_TOLERANCES = {"abs", "rel", "delta", "atol", "rtol", "abs_tol", "rel_tol", "places"}
EXPECTED_NAME = re.compile(r"(?i)want|expect|exp$|golden")


def demands_of(node: Node) -> list[Demand]:
    """Empty unless the node is an assertion."""
    if node.role == "assert":
        return [each for part in split(node.tokens[1:], (",", ":"))[:1] for each in _condition(part)]
    if node.role == "if":  # Go's way: `if got != want { t.Errorf(...) }`.
        condition, body = node.child("condition"), node.child("consequence")
        failures = filter(is_failure, body.walk("call") if body else ())
        fails = any(next(call.ancestors("if", "case", "lambda")) is node for call in failures)
        return list(_condition(condition.tokens, negated=True)) if condition and fails else []
    is_statement = node.role == "member" and node.parent and node.parent.type == "expression_statement"
    return list(_call(node.tokens)) if node.role == "call" or is_statement else []


def is_failure(call: Node) -> bool:
    words = call.tokens[:4]
    return words[:2] == ("fail", "(") or (len(words) > 3 and words[0] in _TESTERS and bool(_FAILS.fullmatch(words[2])))


def _condition(tokens: Tokens, negated: bool = False) -> Iterator[Demand]:
    both, either = (("or", "||"), ("and", "&&")) if negated else (("and", "&&"), ("or", "||"))
    for part in split(unwrapped(tokens), both):
        operator = next(((at, token) for at, token in outermost(part) if token in _OPERATORS), None)
        if len(choices := split(part, either)) > 1:
            is_settled = ("false" if negated else "true",) in choices or (not negated and ("1",) in choices)
            yield Demand(("true",), "true") if is_settled else Demand(part, "either", negated=negated)
        elif operator:
            at, symbol = operator
            left, right, relation = unwrapped(part[:at]), unwrapped(part[at + 1 :]), _OPERATORS[symbol]
            yield _oriented(Demand(left, relation, right, negated != (symbol in ("!=", "is not", "not in"))))
        else:
            is_denial = part[0] in ("not", "!")
            name, arguments = (chain(part) or [("", None)])[-1]
            if name in ("DeepEqual", "Equal", "isclose") and arguments and len(arguments) > 1:
                relation = "close" if name == "isclose" else "equal"
                yield _oriented(Demand(arguments[0], relation, arguments[1], negated != is_denial, _tolerance(part)))
            else:
                yield Demand(unwrapped(part[is_denial:]), "true", negated=negated != is_denial)


def _call(tokens: Tokens) -> Iterator[Demand]:
    head = tokens[: tokens.index("(")] if "(" in tokens else tokens
    is_tape = head[:2] == ("t", ".") and re.fullmatch(r"(?i:.*equals?)|is|same|match|ok|true|false|throws", head[-1])
    if not is_tape and not any(_ASSERTS.match(word) for word in head if is_name(word)):
        return
    links = chain(tokens)
    calls = [arguments for _, arguments in links if arguments is not None]
    is_method = any(name in ("expect", "require") and arguments is not None for name, arguments in links[1:])
    if not calls or (is_method and len(calls) == 1) or (len(links) == 1 and links[0][0] in ("require", "verify")):
        return  # Rust's `result.expect("...")`, or an import.
    if links[0][0] == "require" and links[0][1] is not None:
        return
    is_fluent = links[-1][1] is None or len(calls) > 1
    arguments = [*calls[0][:1], *(links[-1][1] or [])] if is_fluent else calls[0]
    arguments = arguments[1:] if arguments[:1] == [("t",)] else arguments
    words = re.findall(r"[a-z]+|[A-Z][a-z]*", links[-1][0])
    words = [word.lower() for word in words if word.lower() not in ("assert", "to", "expect")]
    negated = bool({"not", "no", "ne", "false", "falsy"} & {*words, *(name for name, _ in links[:-1])})
    words = [word for word in words if word not in ("not", "no", "does")]
    matcher = "".join(words[1:] if words[1:] and words[0] in ("be", "is") else words)
    relation = next((name for name, pattern in _RELATIONS.items() if re.fullmatch(pattern, matcher)), matcher)
    if links[-1][0].startswith("assert_") and links[-1][0].endswith(("_with", "_once", "_called", "_calls")):
        yield Demand(head[:-2], "equal" if arguments else matcher, sum(arguments, ()), negated)  # A mock's own.
    elif not arguments:
        return
    elif relation == "true":
        yield from _condition(arguments[0], negated)
    elif relation == "raises":
        expected = [each for each in arguments if not {"=>", "->", "function", "lambda"} & set(each)]
        yield Demand((), relation, sum(expected, ()), negated)
    elif matcher in ("none", "null", "nil"):
        yield _oriented(Demand(arguments[0], "equal", ("null",), negated))
    elif matcher in ("error", "iferror"):
        yield Demand(arguments[0], "succeeds", negated=matcher == "error" and not negated)
    else:
        tolerance = _tolerance(tokens)
        if relation == "close" and not tolerance and len(arguments) > 2 and is_number(arguments[2][0]):
            tolerance = _amount(arguments[2][0], counts_digits=not matcher.startswith("in"))
        yield _oriented(Demand(arguments[0], relation, sum(arguments[1:2], ()), negated, tolerance))


def _amount(number: str, counts_digits: bool) -> float:
    value = float(number) if re.fullmatch(r"-?\d+\.?\d*(?:e[+-]?\d+)?", number) else 0
    return 10 ** -max(min(value, 30), -30) if counts_digits else value


def _tolerance(tokens: Tokens) -> float:
    triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
    found = (_amount(value, key == "places") for key, sign, value in triples if key in _TOLERANCES and sign == "=")
    return max(found, default=0)


def _is_expectation(tokens: Tokens) -> bool:
    is_constant = bool(literals(tokens)) and not names(tokens)
    return is_constant or "approx" in tokens or (0 < len(tokens) < 4 and bool(EXPECTED_NAME.match(tokens[-1])))


def _oriented(demand: Demand) -> Demand:
    """With the expected value on the right, and one spelling for demands that mean the same."""
    subject, relation, expected, negated = demand.subject, demand.relation, demand.expected, demand.negated
    if expected and _is_expectation(subject) and not _is_expectation(expected):
        subject, expected = expected, subject
        relation = {"less": "more", "more": "less", "in": "contain"}.get(relation, relation)
    if negated and relation in ("less", "more"):
        relation, negated = "less" if relation == "more" else "more", False
    if relation == "equal" and expected == ("null",) and subject and re.search(r"^err|Err$", subject[-1]):
        return Demand(subject, "succeeds", negated=negated)
    if relation == "equal" and expected in (("true",), ("false",)):
        return Demand(subject, "true", negated=negated != (expected == ("false",)))
    demand = Demand(subject, relation.replace("contains", "contain"), expected, negated, demand.tolerance)
    if approximate := dict(chain(expected)).get("approx"):
        return replace(demand, relation="close", expected=approximate[0], tolerance=_tolerance(expected))
    return demand


def cannot_fail(demand: Demand) -> bool:
    is_constant = all(is_literal(token) for token in demand.subject + demand.expected) and demand.relation == "true"
    return is_constant or (demand.relation == "equal" and demand.subject == demand.expected and not demand.negated)
