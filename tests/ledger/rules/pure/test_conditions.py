from decimal import Decimal

import pytest

from runcard.ledger.core.contract.model import Condition
from runcard.ledger.core.matching import CaselessPath, Matcher
from runcard.ledger.core.rules.conditions import is_met, values_at

NOT_AMOUNTS = (-1, "3", True, 1j, None, float("nan"), float("inf"), 10**400, Decimal("sNaN"))
STORED = "key=[REDACTED] #sha256:0"


def answers(parts, arguments, path="it", original=None):
    """Whether the condition is met for a gate that allows, and for one that stops."""
    values = values_at(arguments, path)
    return tuple(
        is_met(Condition(**parts), values, Matcher(original), allowing=each, total=0) for each in (True, False)
    )


@pytest.mark.parametrize(
    ("parts", "value", "then"),
    [
        *[({"min": 1, "max": 5}, value, True) for value in (1, 5, Decimal("2.5"))],
        *[({"min": 1, "max": 5}, value, False) for value in (0, 0.5, 5.5)],
        *[({"max": 5}, value, None) for value in NOT_AMOUNTS],
        ({"min": 0}, -1, None),
        ({"min": 0.5}, -1, None),
        ({"min": -5}, -1, True),
        ({"max": -5}, -9, True),
        ({"max_total": 5}, "3", None),
        ({"one_of": ("a", 1)}, "a", True),
        ({"one_of": ("a", 1)}, 1.0, True),
        ({"one_of": ("a", 1)}, "b", False),
        ({"one_of": (True,)}, False, False),
        ({"one_of": (True,)}, 1, None),
        ({"one_of": (True,)}, "true", None),
        ({"one_of": (True,)}, None, None),
        ({"one_of": (True,)}, [True], None),
        ({"one_of": (STORED, "a")}, "a", True),
        ({"one_of": (STORED, "a")}, STORED, None),
        ({"pattern": "a+"}, "aa", True),
        ({"pattern": "a+"}, "b", False),
        ({"pattern": "1"}, 1, None),
        ({"pattern": STORED}, "b", None),
        ({"one_of": (".env",)}, ".ENV", False),
        ({"one_of": (".Env",)}, CaselessPath(".ENV"), True),
        ({"one_of": ("a", ".env")}, CaselessPath("b"), False),
        ({"one_of": (STORED,)}, CaselessPath("b"), None),
        ({"one_of": ("a",), "pattern": "b"}, "a", False),
    ],
    ids=lambda each: repr(each)[:30],
)
def test_one_value_meets_a_condition_or_does_not_or_cannot_be_read(parts, value, then):
    assert answers(parts, {"it": value}) == (then, then)


@pytest.mark.parametrize(
    ("values", "then"),
    [
        (["a", "a"], (True, True)),
        (["a", "b"], (False, True)),
        (["ab"], (False, True)),
        (["a", 1], (None, True)),
        (["b", 1], (None, None)),
        ([], (None, None)),
    ],
)
def test_allowing_needs_all_of_every_value_and_stopping_needs_a_part_of_one(values, then):
    assert answers({"pattern": "a"}, {"it": values}, "it.*") == then


def test_a_total_adds_every_value():
    assert [answers({"max_total": 5}, {"it": each}, "it.*")[0] for each in ([2, 3, 0], [3, 3])] == [True, False]


def test_a_secret_is_compared_as_it_was_really_written():
    for parts in ({"one_of": (STORED,)}, {"pattern": STORED}):
        assert answers(parts, {"it": "key=real"}, original={STORED: "key=real"}.get) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "path", "then"),
    [
        ({"a": {"b": 1}}, "a.b", [1]),
        ({"a": 1}, "a", [1]),
        ({"a": [1, 2]}, "a.1", [2]),
        ({"a": [[1, 2], (3,)]}, "a.*.0", [1, 3]),
        ({"a": [[1, 2], (3,)]}, "a.*.*", [1, 2, 3]),
        ({"a": {"x": {"b": 1}, "y": {"b": 2}}}, "a.*.b", [1, 2]),
        ({"a.b": 1}, "a.b", [1]),
        ({"a.b": 1, "a": {"b": 2}}, "a.b", [1, 2]),
    ],
)
def test_a_path_finds_its_values(arguments, path, then):
    assert values_at(arguments, path) == then


@pytest.mark.parametrize(
    ("arguments", "path"),
    [
        ({}, "a"),
        (None, "a"),
        (["a.b"], "a.b"),
        ({"a": {}}, "a.*"),
        ({"a": "xy"}, "a.*"),
        ({"a": "xy"}, "a.0"),
        ({"a": [1]}, "a.1"),
        ({"a": [1]}, "a.b"),
        ({"a": [1]}, "a." + "9" * 5000),
    ],
    ids=lambda each: repr(each)[:30],
)
def test_what_a_path_does_not_find_cannot_be_read(arguments, path):
    assert answers({}, arguments, path) == (None, None)
