"""Compares an assertion with the one that took its place."""

import re
from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from .assertions import Demand, cannot_fail
from .model import Weakening
from .surroundings import Surroundings
from .tokens import Tokens, called, contains, is_literal, is_number, literals, names, shown
from .units import Assertion, Unit

_DECIMAL = re.compile(r"-?\d+(\.\d+)?(e[+-]\d+)?")
_ANY_ERROR = {"Exception", "BaseException", "Error", "Throwable"}
_ANY_VALUE = {"ANY", "anything", "any", "objectContaining", "arrayContaining", "stringContaining"}
# The relations that many different values satisfy.
_VAGUE_RELATION = re.compile(
    r"true|either|less|more|close|in|contain|defined|instance.*|match(?:es|object)?|regexp?|empty|zero|haveproperty"
)
# The tolerance that is assumed where an assertion gives none.
_TOLERANCE_OF_APPROX = 1e-6
_TOLERANCE_OF_OTHERS = 1e-2


class Difference(Struct, frozen=True):
    how: Weakening
    detail: str


def shown_subject(assertion: Assertion) -> str:
    if not assertion.written.subject:
        return "the error that is raised"
    return f"`{shown(assertion.written.subject)}`"


def describe_changed_input(old: Tokens, new: Tokens) -> str:
    was, now = _first_difference(old, new)
    return f"an input of `{shown(old)}` changed from `{shown((was,))}` to `{shown((now,))}`"


def _first_difference(old: Tokens, new: Tokens) -> tuple[str, str]:
    for was, now in zip(old, new, strict=False):
        if was != now:
            return was, now
    return old[-1], new[-1]


def _shape(tokens: Tokens) -> Tokens:
    """`f(1, "a")` and `f(2, "b")` have the same shape."""
    return tuple("0" if is_literal(token) else token for token in tokens)


def counterpart_of(before: Assertion, candidates: list[Assertion]) -> Assertion | None:
    """The new assertion that is about the same thing, if there is one."""
    written = before.written
    resolved = before.resolved
    is_about_a_call = bool(called(written.subject))
    shape = _shape(written.subject)

    def has_same_subject(after: Assertion) -> bool:
        return after.resolved.subject == resolved.subject

    def has_same_written_subject(after: Assertion) -> bool:
        return after.written.subject == written.subject

    def makes_same_call(after: Assertion) -> bool:
        return is_about_a_call and after.written.relation == written.relation and _shape(after.written.subject) == shape

    def mentions_the_subject(after: Assertion) -> bool:
        return bool(written.subject) and contains(after.resolved.subject + after.resolved.expected, resolved.subject)

    likenesses: list[Callable[[Assertion], bool]] = [
        lambda after: after.written == written,
        lambda after: has_same_subject(after) and after.written.relation == resolved.relation,
        has_same_subject,
        lambda after: has_same_written_subject(after) and after.written.expected == written.expected,
        has_same_written_subject,
        makes_same_call,
        mentions_the_subject,
    ]
    # The first likeness that any candidate has decides, and the later ones break ties.
    best: list[Assertion] = []
    for is_alike in likenesses:
        alike = list(filter(is_alike, best or candidates))
        if alike:
            best = alike
    return best[0] if best else None


def difference_between(before: Assertion, after: Assertion, unit: Unit, around: Surroundings) -> Difference | None:
    """None if the new assertion is as strict as the old, or the two cannot be compared. `unit` holds the new one."""
    old, new = before.resolved, after.resolved
    subject = shown_subject(before)
    if after.obstacle:
        return Difference("errors_swallowed", f"a failure of the assertion on {subject} is now ignored")
    if _can_no_longer_fail(before, after):
        return Difference("assertion_loosened", f"the assertion on {subject} can no longer fail")
    is_opposite = old.relation == new.relation and old.expected == new.expected and old.negated != new.negated
    if is_opposite:
        if not _has_same_subject(before, after):
            return None
        return Difference("expected_changed", f"now asserts the opposite about {subject}")
    if _became_vague(old, new):
        if _passes_the_value_to_a_predicate(old, new):
            return None
        return Difference("assertion_loosened", f"{subject} no longer has to be exactly as before")
    if old.relation != new.relation or old.negated != new.negated:
        return None
    if new.tolerance > (old.tolerance or _default_tolerance(unit)):
        return Difference("assertion_loosened", f"the tolerance for {subject} is wider")
    return _difference_in_values(before, after, around)


def _difference_in_values(before: Assertion, after: Assertion, around: Surroundings) -> Difference | None:
    """For two assertions with the same relation."""
    old, new = before.resolved, after.resolved
    has_same_shape = _shape(old.subject) == _shape(new.subject)
    has_other_inputs = has_same_shape and old.subject != new.subject and bool(called(old.subject))
    if has_other_inputs and old.expected == new.expected:
        return Difference("input_changed", describe_changed_input(old.subject, new.subject))

    subject = shown_subject(before)
    has_same_subject = _has_same_subject(before, after)
    change = _describe_change(old.expected, new.expected)
    if old.relation in ("less", "more"):
        if _is_wider_bound(old, new) and has_same_subject:
            return Difference("assertion_loosened", f"the bound on {subject} went {change}")
        now_allows_the_limit = old.expected == new.expected and new.inclusive and not old.inclusive
        if now_allows_the_limit and has_same_subject:
            return Difference("assertion_loosened", f"the bound on {subject} now includes `{shown(new.expected)}`")
        return None
    if _expects_less_detail(old, new):
        return Difference("assertion_loosened", f"what {subject} is compared with changed {change}")
    if _expects_another_value(old, new, around) and (has_same_subject or has_same_shape):
        return Difference("expected_changed", f"the expected value of {subject} changed {change}")
    return None


def _describe_change(old: Tokens, new: Tokens) -> str:
    was, now = shown(old), shown(new)
    if was == now:
        return f"within `{was}`"  # The difference lies in the part that is cut off.
    return f"from `{was}` to `{now}`"


def _has_same_subject(before: Assertion, after: Assertion) -> bool:
    return before.resolved.subject == after.resolved.subject or before.written.subject == after.written.subject


def _can_no_longer_fail(before: Assertion, after: Assertion) -> bool:
    if cannot_fail(after.written):
        return True
    # As when `want = 120` becomes `want = total(3, 40)`, and `assert total(3, 40) == want` stays.
    expected_a_literal = bool(literals(before.resolved.expected))
    return expected_a_literal and cannot_fail(after.resolved) and not cannot_fail(before.resolved)


def _became_vague(old: Demand, new: Demand) -> bool:
    if new.relation == "either" and old.relation != "either":
        return True
    was_exact = old.relation == "equal" and not old.negated and old.expected != ("null",)
    is_inequality = new.relation == "equal" and new.negated
    return was_exact and (is_inequality or _VAGUE_RELATION.fullmatch(new.relation) is not None)


def _passes_the_value_to_a_predicate(old: Demand, new: Demand) -> bool:
    """As when `assert x == 3` becomes `assert same(x, 3)`."""
    values = set(literals(old.expected))
    return new.relation == "true" and bool(values) and values <= set(new.subject)


def _default_tolerance(unit: Unit) -> float:
    if "approx" in unit.reachable_tokens:
        return _TOLERANCE_OF_APPROX
    return _TOLERANCE_OF_OTHERS


def _is_wider_bound(old: Demand, new: Demand) -> bool:
    if not _is_decimal(old.expected) or not _is_decimal(new.expected):
        return False
    growth = float(new.expected[0]) - float(old.expected[0])
    if old.relation == "less":
        return growth > 0
    return growth < 0


def _is_decimal(tokens: Tokens) -> bool:
    return len(tokens) == 1 and _DECIMAL.fullmatch(tokens[0]) is not None


def _expects_less_detail(old: Demand, new: Demand) -> bool:
    """As when `raises(KeyError, match="id")` loses its message or becomes `raises(Exception)`."""
    was, now = set(old.expected), set(new.expected)
    if old.relation == "raises" and now < was:
        return True
    wildcards = _ANY_ERROR if old.relation == "raises" else _ANY_VALUE
    gained_a_wildcard = bool((now - was) & wildcards)
    lost_something = bool(was - now)
    return gained_a_wildcard and lost_something


def _expects_another_value(old: Demand, new: Demand, around: Surroundings) -> bool:
    """False for the same value under a new name, or built in another way."""
    if called(old.expected) and len(old.subject) == 1:
        return False  # As in `assertEqual(x, f(1))`: the sides are the other way round, so the literals are inputs.
    old_names, new_names = names(old.expected), names(new.expected)
    old_values, new_values = literals(old.expected), literals(new.expected)
    if old_names == new_names:
        is_stricter = old.relation in ("contain", "raises") and _keeps_every_text(old_values, new_values)
        return old_values != new_values and not is_stricter

    lost = Counter(old_values) - Counter(new_values)
    gained = Counter(new_values) - Counter(old_values)
    if lost and gained:
        is_built_alike = bool(old_names) == bool(new_names)
        return is_built_alike or all(map(is_number, new_values))
    if not _is_another_constant(old.expected, new.expected):
        return False
    constant = old.expected[-1]
    is_renamed = constant in around.gone_from_code
    return not is_renamed and constant not in _ANY_ERROR


def _keeps_every_text(old_values: Tokens, new_values: Tokens) -> bool:
    """To look for "not found: id" is stricter than to look for "not found"."""
    for old_value in old_values:
        text = old_value.lstrip('"')
        if not any(text in new_value for new_value in new_values):
            return False
    return True


def _is_another_constant(old: Tokens, new: Tokens) -> bool:
    """As when `Status.OPEN` becomes `Status.CLOSED`, or `KeyError` becomes `ValueError`."""
    if not old or not new or old[:-1] != new[:-1]:
        return False
    return old[-1][0].isupper() and new[-1][0].isupper()
