import pytest

from runcard.projections.audit import load_readers
from runcard.projections.audit.language.rules import RULES

load_readers()


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.finds[0])
def test_each_language_rule_agrees_with_its_examples(rule):
    assert [each for each in rule.finds if not rule(each)] == []
    assert [each for each in rule.leaves if rule(each)] == []
