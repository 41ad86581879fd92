"""Whether a call's arguments meet a gate's conditions: yes, no, or None for cannot tell."""

import math
from collections.abc import Mapping
from numbers import Number
from typing import Any

from ..contract.model import Condition
from ..matching import CaselessPath, Matcher

_MISSING = object()


def values_at(arguments: object, path: str) -> list[Any]:
    """Follows a dotted path. A number picks one item of a list, and `*` picks them all."""
    if isinstance(arguments, Mapping) and path in arguments and "." in path:
        # A key that spells the whole path must not stand in for what the tool will read.
        return [arguments[path], *(value for value in _follow(arguments, path) if value is not _MISSING)]
    return _follow(arguments, path)


def _follow(arguments: object, path: str) -> list[Any]:
    values = [arguments]
    for part in path.split("."):
        found: list[Any] = []
        for value in values:
            if isinstance(value, Mapping):
                found += (list(value.values()) or [_MISSING]) if part == "*" else [value.get(part, _MISSING)]
            elif isinstance(value, list | tuple) and part == "*":
                found += value or [_MISSING]
            elif isinstance(value, list | tuple) and _is_index(part) and int(part) < len(value):
                found.append(value[int(part)])
            else:
                found.append(_MISSING)
        values = found
    return values


def _is_index(part: str) -> bool:
    return part.isdecimal() and len(part) < 20  # `int` refuses a very long numeral.


def amount(value: object, condition: Condition) -> float | None:
    """A value that limits can be applied to. A negative one is not, unless the limits themselves are negative."""
    if isinstance(value, bool | complex) or not isinstance(value, Number):
        return None
    try:
        number = float(value)  # type: ignore[arg-type]
    except (OverflowError, ValueError):
        return None
    signed = any(bound is not None and bound < 0 for bound in (condition.min, condition.max))
    return number if math.isfinite(number) and (number >= 0 or signed) else None


def is_numeric(condition: Condition) -> bool:
    return (condition.min, condition.max, condition.max_total) != (None, None, None)


def is_met(condition: Condition, values: list[Any], matcher: Matcher, *, allowing: bool, total: float) -> bool | None:
    """To allow, every value must meet the condition; to hold or deny, one is enough. None if that cannot be told."""
    answers = [_meets(condition, value, matcher, allowing) for value in values]
    if not allowing and True in answers:
        return True
    if None in answers:
        return None
    if not allowing or False in answers:
        return False
    added = sum(amount(value, condition) or 0 for value in values)
    return condition.max_total is None or round(total + added, 9) <= condition.max_total


def _meets(condition: Condition, value: object, matcher: Matcher, allowing: bool) -> bool | None:
    if value is _MISSING:
        return None
    if is_numeric(condition):
        number = amount(value, condition)
        if number is None:
            return None
        if condition.min is not None and number < condition.min:
            return False
        if condition.max is not None and number > condition.max:
            return False
    if condition.one_of is not None:
        is_listed = _is_one_of(condition.one_of, value, matcher)
        if not is_listed:
            return is_listed
    if condition.pattern is None:
        return True
    if not isinstance(value, str):
        return None
    return matcher.matches(condition.pattern, value, whole=allowing)


def _is_one_of(choices: tuple[Any, ...], value: object, matcher: Matcher) -> bool | None:
    alike = [choice for choice in choices if _kind(choice) is _kind(value)]
    if not alike:  # "true" and 1 are not true, but a tool might well take them for it.
        return None
    answer: bool | None = False
    for choice in alike:
        real = matcher.real(choice) if isinstance(choice, str) else choice
        is_same_path = isinstance(value, CaselessPath) and isinstance(real, str) and real.lower() == value.lower()
        if real == value or is_same_path:
            return True
        if real is None:  # It held a secret, which is no longer known.
            answer = None
    return answer


def _kind(value: object) -> type:
    if isinstance(value, str):
        return str
    return Number if isinstance(value, Number) and not isinstance(value, bool) else type(value)
