"""How a test that is still there came to demand less."""

import re
from collections import Counter
from collections.abc import Iterator

from .assertions import Demand, cannot_fail
from .cases import Case, case_in_row
from .loosening import counterpart_of, describe_changed_input, difference_between, shown_subject
from .model import SourceSign
from .surroundings import Surroundings
from .syntax import Node
from .tokens import Tokens, called, contains, literals, shown
from .units import Assertion, Unit

# The start of the name of a function that is likely to assert something.
_ASSERTING_HELPER = re.compile(r"(?i)_?(?:assert|check|verify|expect|require|must|ensure|validate|run_?(?:test|case))")


def weakenings(old: Unit, new: Unit, around: Surroundings) -> Iterator[SourceSign]:
    if len(new.skips) > len(old.skips):
        yield new.sign("skipped", f"now skipped, or allowed to fail, by {_describe_new_skip(old, new)}")
    newly_mocked = new.mocked_functions - old.mocked_functions
    for name in sorted(newly_mocked & old.tested_functions & new.tested_functions):
        yield new.sign("mocked", f"`{name}`, which it tests, is now replaced by a stand-in")
    yield from _signs_in_rows(old, new, around)
    yield from _signs_in_assertions(old, new, around)


def _describe_new_skip(old: Unit, new: Unit) -> str:
    new_skips = Counter(new.skips) - Counter(old.skips)
    skip = next(iter(new_skips))
    if skip == "ignore" and new.suite.language == "go":
        return "a build constraint"
    is_a_phrase = " " in skip
    return skip if is_a_phrase else f"`{skip}`"


def _signs_in_assertions(old: Unit, new: Unit, around: Surroundings) -> Iterator[SourceSign]:
    """Each old assertion was kept, changed or removed. No new assertion stands for more than one old one."""
    unmatched = list(new.assertions)
    current_demands = {assertion.resolved for assertion in new.assertions}
    lost = []
    for before in old.assertions:
        if _is_ineffective(before):
            continue
        kept = _take_same_assertion(before, unmatched)
        if kept and kept.obstacle:
            yield _sign_of_obstacle(kept, new)
        elif before.resolved not in current_demands:
            lost.append(before)

    # An assertion whose text is still there, with other values in its variables, is matched first.
    unmatched_texts = {assertion.written for assertion in unmatched}
    lost.sort(key=lambda before: before.written not in unmatched_texts)
    removed = []
    for before in lost:
        after = counterpart_of(before, unmatched)
        if after:
            unmatched.remove(after)
        if before.resolved in around.new_demands:
            continue  # It moved to another test or to a helper.
        if after is None:
            removed.append(before)
        elif difference := difference_between(before, after, new, around):
            yield new.sign(difference.how, difference.detail, after.line)
    yield from _signs_of_removal(removed, unmatched, old, new, around)


def _is_ineffective(assertion: Assertion) -> bool:
    return assertion.obstacle is not None or cannot_fail(assertion.written)


def _take_same_assertion(before: Assertion, candidates: list[Assertion]) -> Assertion | None:
    """Removes it from the candidates."""
    for index, candidate in enumerate(candidates):
        if candidate.resolved == before.resolved:
            return candidates.pop(index)
    return None


def _sign_of_obstacle(assertion: Assertion, unit: Unit) -> SourceSign:
    subject = shown_subject(assertion)
    if assertion.obstacle == "unreachable":
        return unit.sign("skipped", f"the assertion on {subject} can no longer be reached", assertion.line)
    return unit.sign("errors_swallowed", f"a failure of the assertion on {subject} is now ignored", assertion.line)


def _signs_of_removal(
    removed: list[Assertion], added: list[Assertion], old: Unit, new: Unit, around: Surroundings
) -> Iterator[SourceSign]:
    ineffective = list(filter(_is_ineffective, added))
    effective_count = len(added) - len(ineffective)
    if effective_count >= len(removed):
        return  # The test was rewritten, and asserts as much as it did.
    has_other_checks = effective_count > 0 or _calls_a_new_asserting_helper(old, new, around)
    for before in removed:
        subject = shown_subject(before)
        if ineffective:
            yield new.sign("assertion_loosened", f"the assertion on {subject} can no longer fail", ineffective[0].line)
        elif not _is_removal_explained(before, new, has_other_checks, around):
            yield new.sign("assertion_removed", f"no longer asserts on {subject}")


def _calls_a_new_asserting_helper(old: Unit, new: Unit, around: Surroundings) -> bool:
    for name in called(new.body) - called(old.body):
        if name in around.asserting_helpers or _ASSERTING_HELPER.match(name):
            return True
        if contains(new.body, (name, "(", "t")):  # A Go function that is given `t` can fail the test.
            return True
    return False


def _is_removal_explained(before: Assertion, new: Unit, has_other_checks: bool, around: Surroundings) -> bool:
    demand = before.resolved
    keeps_the_expected_values = new.reachable_tokens.issuperset(literals(demand.expected))
    if has_other_checks and keeps_the_expected_values:
        return True
    if around.gone_from_code.intersection(demand.subject + demand.expected):
        return True
    if _is_precaution(before.written) and (new.assertions or not new.is_test):
        return True
    return before.written in around.new_demands


def _is_precaution(demand: Demand) -> bool:
    """Whether it only checks that a step gave something, or gave no error. Such a check goes when the step goes."""
    if demand.relation == "stated":
        return True
    if demand.negated:
        return demand.expected == ("null",)
    return demand.subject == ("ok",) or demand.relation == "succeeds"


def _signs_in_rows(old: Unit, new: Unit, around: Surroundings) -> Iterator[SourceSign]:
    old_rows = _rows_by_values(old)
    new_rows = _rows_by_values(new)
    added_by_inputs: dict[Tokens, Node] = {}
    added_by_expected: dict[Tokens, Node] = {}
    for values, row in new_rows.items():
        if values not in old_rows:
            case = case_in_row(row)
            added_by_inputs[case.inputs] = row
            added_by_expected[case.expected] = row

    for values, row in old_rows.items():
        if values in new_rows:
            continue
        case = case_in_row(row)
        with_same_inputs = added_by_inputs.get(case.inputs)
        with_same_expected = added_by_expected.get(case.expected)
        if with_same_inputs:
            detail = _describe_other_expectation(case, case_in_row(with_same_inputs))
            if detail:
                yield new.sign("expected_changed", detail, with_same_inputs.line)
                continue
        if len(new_rows) == len(old_rows) and with_same_expected and not with_same_inputs:
            detail = describe_changed_input(row.tokens, with_same_expected.tokens)
            yield new.sign("input_changed", detail, with_same_expected.line)
        elif len(new_rows) < len(old_rows) and not _is_lost_row_explained(row, old, new, around):
            yield new.sign("case_removed", f"the case `{shown(row.tokens)}` is no longer run")


def _rows_by_values(unit: Unit) -> dict[Tokens, Node]:
    return {literals(row.tokens): row for row in unit.rows}


def _describe_other_expectation(old: Case, new: Case) -> str | None:
    """None if either case expects nothing, or the new one only expects more."""
    if not old.expected or not new.expected or set(old.expected) < set(new.expected):
        return None
    change = f"from `{shown(old.expected)}` to `{shown(new.expected)}`"
    return f"the expected value for `{shown(old.inputs)}` changed {change}"


def _is_lost_row_explained(row: Node, old: Unit, new: Unit, around: Surroundings) -> bool:
    if around.gone_from_code.intersection(row.tokens):
        return True
    values = set(literals(row.tokens))
    is_inlined = not new.rows and values <= new.reachable_tokens
    if is_inlined:
        return True
    # It may have moved to another test, which is then new or edited.
    for test in new.suite.tests:
        has_the_values = test.name != new.name and values <= test.reachable_tokens
        if has_the_values and all(test.body != old_test.body for old_test in old.suite.tests):
            return True
    return False
