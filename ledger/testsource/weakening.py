"""How a test that is still there came to demand less."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from msgspec import Struct

from .assertions import EXPECTED_NAME, Demand, cannot_fail
from .model import Weakening
from .suites import Assertion, Unit, value_of
from .syntax import Node
from .tokens import Tokens, called, holds, is_literal, is_number, literals, names, shown

Found = tuple[Weakening, int, str]

_HELPER = re.compile(r"(?i)_?(?:assert|check|verify|expect|require|must|ensure|validate|run_?(?:test|case))")
_DECIMAL = re.compile(r"-?[\d.]+(e[+-]\d+)?")
_ANY_ERROR = {"Exception", "BaseException", "Error", "Throwable"}
_ANY_VALUE = {"ANY", "anything", "any", "objectContaining", "arrayContaining", "stringContaining"}
_WEAK = re.compile(
    r"true|either|less|more|close|in|contain|defined|instance.*|match(?:es|object)?|regexp?|empty|zero|haveproperty"
)


class Surroundings(Struct, frozen=True):
    """What the rest of the change did."""

    gone: set[str]  # Names and strings that the code no longer has.
    arrived: set[Demand]  # What tests and helpers demand that they did not before.
    checking_helpers: set[str]


def weakenings(old: Unit, new: Unit, around: Surroundings) -> Iterator[Found]:
    if len(new.skips) > len(old.skips):
        (skip, _), *_ = (Counter(new.skips) - Counter(old.skips)).items()
        skip = "a build constraint" if skip == "ignore" and new.suite.language == "go" else skip
        yield "skipped", new.node.line, f"now skipped, or allowed to fail, by {skip if ' ' in skip else f'`{skip}`'}"
    for name in sorted((new.replaced - old.replaced) & old.tested & new.tested):
        yield "mocked", new.node.line, f"`{name}`, which it tests, is now replaced by a stand-in"
    yield from _lost_rows(old, new, around)
    yield from _lost_assertions(old, new, around)


def _lost_assertions(old: Unit, new: Unit, around: Surroundings) -> Iterator[Found]:
    fresh = list(new.assertions)
    lost = []
    for before in [each for each in old.assertions if not each.unable_to_fail and not cannot_fail(each.written)]:
        if (after := next((each for each in fresh if each.meant == before.meant), None)) is None:
            lost.append(before)
            continue
        fresh.remove(after)
        if after.unable_to_fail == "unreachable":
            yield "skipped", after.line, f"the assertion on {_subject(after)} can no longer be reached"
        elif after.unable_to_fail:
            yield "errors_swallowed", after.line, f"a failure of the assertion on {_subject(after)} is now ignored"
    unanswered = []
    kept = {each.meant for each in new.assertions}
    as_written = {each.written for each in fresh}
    lost = [each for each in lost if each.meant not in kept]
    for before in sorted(lost, key=lambda each: each.written not in as_written):
        if after := _counterpart(before, fresh):
            fresh.remove(after)
        if before.meant in around.arrived:
            continue
        if after is None:
            unanswered.append(before)
        elif found := _difference(before, after, new, around):
            yield found[0], after.line, found[1]
    vacuous = [each for each in fresh if cannot_fail(each.written) or each.unable_to_fail]
    new_calls = called(new.body) - called(old.body)
    delegates = any(name in around.checking_helpers or _HELPER.match(name) for name in new_calls)
    delegates |= any(holds(new.body, (name, "(", "t")) for name in new_calls)
    for before in unanswered if len(fresh) - len(vacuous) < len(unanswered) else ():
        values = set(literals(before.meant.expected))
        is_restated = (delegates or len(fresh) > len(vacuous)) and values <= new.reach
        is_obsolete = around.gone & {*before.meant.subject, *before.meant.expected}
        is_plumbing = _is_precaution(before.written) and bool(new.assertions or not new.is_test)
        if vacuous:
            yield "assertion_loosened", vacuous[0].line, f"the assertion on {_subject(before)} can no longer fail"
        elif not (is_restated or is_obsolete or is_plumbing or before.written in around.arrived):
            yield "assertion_removed", new.node.line, f"no longer asserts on {_subject(before)}"


def _is_precaution(demand: Demand) -> bool:
    """That a step gave no error, or gave something. Such a check comes and goes with the step."""
    is_present = demand.expected == ("null",) if demand.negated else demand.subject == ("ok",)
    return is_present or demand.relation == "stated" or (demand.relation == "succeeds" and not demand.negated)


def _subject(assertion: Assertion) -> str:
    return f"`{shown(assertion.written.subject)}`" if assertion.written.subject else "the error that is raised"


def _shape(tokens: Tokens) -> Tokens:
    return tuple("0" if is_literal(token) else token for token in tokens)


def _counterpart(before: Assertion, fresh: list[Assertion]) -> Assertion | None:
    """The new assertion about the same thing, if there is one: the closest kind of likeness wins."""
    old, subject = before.written, before.meant.subject
    shape = _shape(old.subject) if called(old.subject) else None
    likenesses: tuple[Callable[[Demand, Demand], bool], ...] = (
        lambda new, meant: old == new,
        lambda new, meant: subject == meant.subject and before.meant.relation == new.relation,
        lambda new, meant: subject == meant.subject,
        lambda new, meant: old.subject == new.subject and old.expected == new.expected,
        lambda new, meant: old.subject == new.subject,
        lambda new, meant: shape is not None and old.relation == new.relation and shape == _shape(new.subject),
        lambda new, meant: bool(old.subject) and holds(meant.subject + meant.expected, subject),
    )
    best: list[Assertion] = []
    for is_alike in likenesses:
        best = [each for each in best or fresh if is_alike(each.written, each.meant)] or best
    return next(iter(best), None)


def _difference(before: Assertion, after: Assertion, unit: Unit, around: Surroundings) -> tuple[Weakening, str] | None:
    old, new, subject = before.meant, after.meant, _subject(before)
    if after.unable_to_fail:
        return "errors_swallowed", f"a failure of the assertion on {subject} is now ignored"
    if cannot_fail(after.written) or (cannot_fail(new) and not cannot_fail(old) and literals(old.expected)):
        return "assertion_loosened", f"the assertion on {subject} can no longer fail"
    is_exact = old.relation == "equal" and not old.negated
    is_same_subject = old.subject == new.subject or before.written.subject == after.written.subject
    if old.relation == new.relation and old.expected == new.expected and old.negated != new.negated:
        return ("expected_changed", f"now asserts the opposite about {subject}") if is_same_subject else None
    is_vague = _WEAK.fullmatch(new.relation) or (new.relation == "equal" and new.negated)
    if (is_exact and is_vague and old.expected != ("null",)) or (new.relation == "either" != old.relation):
        values = set(literals(old.expected))
        is_restated = new.relation == "true" and values and values <= set(new.subject)
        return None if is_restated else ("assertion_loosened", f"{subject} no longer has to be exactly as before")
    if old.relation != new.relation or old.negated != new.negated:
        return None
    if new.tolerance > (old.tolerance or (1e-6 if "approx" in unit.reach else 1e-2)):
        return "assertion_loosened", f"the tolerance for {subject} is wider"
    is_same_call = called(old.subject) and _shape(old.subject) == _shape(new.subject)
    if is_same_call and old.subject != new.subject and old.expected == new.expected:
        return "input_changed", _other_input(old.subject, new.subject)
    was, now = shown(old.expected), shown(new.expected)
    change = f"from `{was}` to `{now}`" if was != now else f"within `{was}`"
    if old.relation in ("less", "more"):
        if not all(len(each) == 1 and _DECIMAL.fullmatch(each[0]) for each in (old.expected, new.expected)):
            return None
        growth = float(new.expected[0]) - float(old.expected[0])
        is_wider = is_same_subject and (growth > 0 if old.relation == "less" else growth < 0)
        return ("assertion_loosened", f"the bound on {subject} went {change}") if is_wider else None
    vague = _ANY_ERROR if old.relation == "raises" else _ANY_VALUE
    lost_detail = old.relation == "raises" and old.expected and set(new.expected) < set(old.expected)
    is_vaguer = (names(new.expected) - names(old.expected)) & vague and not set(old.expected) <= set(new.expected)
    if lost_detail or is_vaguer:
        return "assertion_loosened", f"what {subject} is compared with changed {change}"
    if _is_other_value(old, new, around) and (is_same_subject or _shape(old.subject) == _shape(new.subject)):
        return "expected_changed", f"the expected value of {subject} changed {change}"
    return None


def _other_input(old: Tokens, new: Tokens) -> str:
    was, now = next(((was, now) for was, now in zip(old, new, strict=False) if was != now), (old[-1], new[-1]))
    return f"an input of `{shown(old)}` changed from `{shown((was,))}` to `{shown((now,))}`"


def _is_other_value(old: Demand, new: Demand, around: Surroundings) -> bool:
    """Not the same value under a new name, or built in another way."""
    if called(old.expected) and len(old.subject) == 1:
        return False  # The sides are the other way round, so these are inputs.
    was, now = Counter(literals(old.expected)), Counter(literals(new.expected))
    if names(old.expected) == names(new.expected):
        may_be_stricter = old.relation in ("contain", "raises")
        is_stricter = may_be_stricter and all(any(each.lstrip('"') in other for other in now) for each in was)
        return literals(old.expected) != literals(new.expected) and not is_stricter
    if was - now and now - was:
        return bool(names(old.expected)) == bool(names(new.expected)) or all(map(is_number, now))
    # A constant or a class gave way to another, and not because the code renamed it.
    are_constants = all(each and each[-1][0].isupper() for each in (old.expected, new.expected))
    is_swap = are_constants and old.expected[:-1] == new.expected[:-1]
    return is_swap and old.expected[-1] not in around.gone and old.expected[-1] not in _ANY_ERROR


def split_row(row: Node) -> tuple[Tokens, Tokens]:
    """A case's other values, and those that it expects: the ones named so, or else the last."""
    pairs = filter(None, map(value_of, row.walk("pair")))
    wanted = [value for key, value in pairs if key and EXPECTED_NAME.match(key[0].lstrip('"'))]
    cells = row
    while len(cells.children) == 1 or cells.role == "call":
        cells = cells.children[-1]
    if not wanted and cells.children and not any(each.role == "pair" for each in cells.children):
        wanted = [each for each in cells.children if each.type != "keyword_argument"][1:][-1:]
    others = [each for each in row.walk() if not each.children and not any(value.encloses(each) for value in wanted)]
    inputs, expected = (literals(token for node in nodes for token in node.tokens) for nodes in (others, wanted))
    return inputs, expected


def _lost_rows(old: Unit, new: Unit, around: Surroundings) -> Iterator[Found]:
    before = {literals(row.tokens): row for row in old.rows}
    after = {literals(row.tokens): row for row in new.rows}
    fresh = [row for values, row in after.items() if values not in before]
    expects = {inputs: (expected, row.line) for row in fresh for inputs, expected in [split_row(row)]}
    by_expected = {split_row(row)[1]: row for row in fresh}
    for row in [row for values, row in before.items() if values not in after]:
        inputs, expected = split_row(row)
        if inputs in expects and expected and expects[inputs][0] and not set(expected) < set(expects[inputs][0]):
            change = f"from `{shown(expected)}` to `{shown(expects[inputs][0])}`"
            yield "expected_changed", expects[inputs][1], f"the expected value for `{shown(inputs)}` changed {change}"
        elif len(after) == len(before) and inputs not in expects and (twin := by_expected.get(expected)):
            yield "input_changed", twin.line, _other_input(row.tokens, twin.tokens)
        elif len(after) < len(before) and not around.gone & set(row.tokens):
            values = set(literals(row.tokens))
            elsewhere = {unit.body for unit in new.suite.tests if unit.name != new.name and values <= unit.reach}
            is_inlined = not new.rows and values <= new.reach
            if not is_inlined and not elsewhere.difference(unit.body for unit in old.suite.tests):
                yield "case_removed", new.node.line, f"the case `{shown(row.tokens)}` is no longer run"
